/*
 * An input is a recording's chunks, with an empty line between each two. They are compressed here,
 * since no mutation would get past the checksum.
 */
#pragma once

#include "base/file.h"
#include "record/format.h"
#include "record/period_codec.h"

#include <zstd.h>

static inline void write_recording(int fd, uint32_t version, const uint8_t *data, size_t size)
{
    write_all(fd, RECORDING_MAGIC, strlen(RECORDING_MAGIC));
    write_all(fd, &version, sizeof(version));
    for (const uint8_t *at = data, *end; at < data + size; at = end + 2) {
        end = memmem(at, (size_t)(data + size - at), "\n\n", 2) ?: data + size;
        size_t room = ZSTD_compressBound((size_t)(end - at));
        AUTO_FREE char *frame = must(malloc(room));
        uint32_t packed = (uint32_t)ZSTD_compress(frame, room, at, (size_t)(end - at), -5);
        uint32_t length = packed + (*at == SUMMARY_MARK ? sizeof(struct summary_trailer) : 0);
        struct summary_trailer trailer = {ZSTD_MAGIC_SKIPPABLE_START, sizeof(uint32_t), length};
        write_all(fd, &length, sizeof(length));
        write_all(fd, frame, packed);
        write_all(fd, &trailer, length - packed);
    }
}
