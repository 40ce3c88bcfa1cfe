/* Requests and replies of each protocol, laid out as real clients and servers send them. */
#pragma once

#include "base/util.h"
#include "shared/packet.h"

/* The protocols' numbers are stated again here, so that a wrong one in a decoder shows. */
enum { MFS_WRITE_STATUS = 211, MFS_WRITE_DATA = 212 };
enum { CEPH_MSGR1 = 1, CEPH_MSGR2 = 2, CEPH_MDS_REQUEST = 24, CEPH_OSD_REQUEST = 42 };
enum { MSGR1_MESSAGE = 7, MSGR1_ACK = 8, MSGR1_FOOTER = 21, MSGR2_MESSAGE = 17, MSGR2_FRONT = 77 };
enum { RPC_CALL = 0, RPC_REPLY = 1, NFS_PROGRAM = 100003, NFS4_PUTFH = 22, NFS4_SEQUENCE = 53 };

#define SECRET 0xa5 /* every byte of a file's contents */

typedef VECTOR(uint8_t) bytes;

static inline void put_bytes(bytes *out, uint8_t value, size_t count)
{
    while (count--)
        *PUSH(*out) = value;
}

static inline void put_big(bytes *out, uint64_t value, int size)
{
    while (size--)
        put_bytes(out, (uint8_t)(value >> 8 * size), 1);
}

static inline void put_little(bytes *out, uint64_t value, int size)
{
    for (int i = 0; i < size; i++)
        put_bytes(out, (uint8_t)(value >> 8 * i), 1);
}

static inline void put_all(bytes *out, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        put_bytes(out, ((const uint8_t *)from)[i], 1);
}

/* The inode of request `id` is id + INODE_BASE. */
#define INODE_BASE 0x1000

typedef void composer(bytes *out, enum direction direction, uint32_t id, uint32_t contents);

static inline void compose_mfs_lookup(bytes *out, enum direction direction, uint32_t id,
                                      uint32_t contents)
{
    put_big(out, 406 + direction, 4);
    put_big(out, 8 + contents % 90, 4);
    put_big(out, id, 4);
    put_big(out, id + INODE_BASE, 4);
    put_bytes(out, 'n', contents % 90);
}

static inline void compose_mfs_write(bytes *out, enum direction direction, uint32_t id,
                                     uint32_t contents)
{
    put_big(out, direction == OUTBOUND ? MFS_WRITE_DATA : MFS_WRITE_STATUS, 4);
    put_big(out, direction == OUTBOUND ? 24 + contents : 13, 4);
    put_big(out, id, 8); /* the chunk */
    put_big(out, id, 4);
    put_bytes(out, 0, direction == OUTBOUND ? 12 : 1);
    put_bytes(out, SECRET, direction == OUTBOUND ? contents : 0);
}

/* LizardFS adds 1000 to the type, and has a version before the body. */
static inline void put_lizardfs_header(bytes *out, uint32_t type, uint32_t size)
{
    put_big(out, 1000 + type, 4);
    put_big(out, 4 + size, 4);
    put_big(out, 0, 4);
}

static inline void compose_lizardfs_lookup(bytes *out, enum direction direction, uint32_t id,
                                           uint32_t contents)
{
    put_lizardfs_header(out, 583 + direction, 8 + contents % 90);
    put_big(out, id, 4);
    put_big(out, id + INODE_BASE, 4);
    put_bytes(out, 'n', contents % 90);
}

static inline void compose_lizardfs_write(bytes *out, enum direction direction, uint32_t id,
                                          uint32_t contents)
{
    put_lizardfs_header(out, direction == OUTBOUND ? MFS_WRITE_DATA : MFS_WRITE_STATUS,
                        direction == OUTBOUND ? 26 + contents : 13);
    put_big(out, id, 8); /* the chunk */
    put_big(out, id, 4);
    put_bytes(out, 0, direction == OUTBOUND ? 14 : 1);
    put_bytes(out, SECRET, direction == OUTBOUND ? contents : 0);
}

/* Odd ids go to an MDS, in each version of the request's head, and even ones to an OSD. */
static inline uint16_t compose_ceph_front(bytes *front, enum direction direction, uint32_t id)
{
    if (direction == INBOUND) {
        put_bytes(front, 0, 40);
        return id % 2 ? 26 : 43;
    }
    if (id % 2) {
        unsigned version = 1 + id % 3;
        put_little(front, version, 2);
        put_bytes(front, 0, 20);
        put_little(front, 0x1301, 4);
        put_bytes(front, 0, version == 1 ? 72 : 80);
        put_little(front, 118, version == 3 ? 4 : 0);
        put_bytes(front, 0, version == 3 ? 8 : 0);
        put_bytes(front, 1, 1);
        put_little(front, id + INODE_BASE, 8);
        put_bytes(front, 0, 60);
        return CEPH_MDS_REQUEST;
    }
    AUTO_FREE char *object = format("%x.00000002", id + INODE_BASE);
    put_bytes(front, 0xff, 133);
    put_little(front, strlen(object), 4);
    put_all(front, object, strlen(object));
    put_little(front, 1, 2);
    put_little(front, 0x2201, 2);
    put_bytes(front, 0, 68);
    return CEPH_OSD_REQUEST;
}

static inline void put_ceph_header(bytes *out, uint32_t id, uint16_t type)
{
    put_little(out, id, 8);
    put_little(out, id, 8);
    put_little(out, type, 2);
    put_little(out, 127, 2);
    put_little(out, 5, 2);
}

static inline void compose_msgr2(bytes *out, enum direction direction, uint32_t id,
                                 uint32_t contents)
{
    bytes front = {0};
    uint16_t type = compose_ceph_front(&front, direction, id);
    const uint64_t segments[] = {41, front.count, 0, contents};
    put_bytes(out, MSGR2_MESSAGE, 1);
    put_bytes(out, 4, 1);
    for (size_t i = 0; i < LENGTH(segments); i++)
        put_little(out, segments[i] | (uint64_t)8 << 32, 6);
    put_bytes(out, 0, 6);
    put_ceph_header(out, id, type);
    put_bytes(out, 0, 19 + 4);
    put_all(out, front.items, front.count);
    put_bytes(out, SECRET, contents);
    put_bytes(out, 0x0e, 13);
    free(front.items);
}

static inline void compose_msgr1(bytes *out, enum direction direction, uint32_t id,
                                 uint32_t contents)
{
    bytes front = {0};
    uint16_t type = compose_ceph_front(&front, direction, id);
    put_bytes(out, MSGR1_MESSAGE, 1);
    put_ceph_header(out, id, type);
    put_little(out, front.count, 8);
    put_little(out, contents, 6);
    put_bytes(out, direction == OUTBOUND ? 8 : 4, 1);
    put_bytes(out, 0, 16);
    put_all(out, front.items, front.count);
    put_bytes(out, SECRET, contents);
    put_bytes(out, 0, MSGR1_FOOTER);
    put_bytes(out, MSGR1_ACK, id % 3 ? 0 : 9);
    free(front.items);
}

static inline void compose_gluster(bytes *out, enum direction direction, uint32_t id,
                                   uint32_t contents)
{
    const uint32_t call[] = {id, RPC_CALL, 2, 1298437, 400, 13, 390040, 4, 77, 0, 0};
    const uint32_t reply[] = {id, RPC_REPLY, 0, 0, 0, 0};
    size_t words = direction == OUTBOUND ? LENGTH(call) : LENGTH(reply);
    put_big(out, 0x80000000U | (4 * words + contents), 4);
    for (size_t i = 0; i < words; i++)
        put_big(out, direction == OUTBOUND ? call[i] : reply[i], 4);
    put_bytes(out, SECRET, contents);
}

/* A write, with credentials and a file handle of any length. */
static inline void compose_nfs(bytes *out, enum direction direction, uint32_t id, uint32_t contents,
                               uint32_t version)
{
    if (direction == INBOUND) {
        const uint32_t reply[] = {0x80000000U | (28 + contents), id, RPC_REPLY, 0, 0, 0, 0, 0};
        for (size_t i = 0; i < LENGTH(reply); i++)
            put_big(out, reply[i], 4);
        put_bytes(out, SECRET, contents);
        return;
    }
    bytes call = {0};
    const uint32_t header[] = {id, RPC_CALL, 2, NFS_PROGRAM, version, version == 4 ? 1 : 7, 1};
    for (size_t i = 0; i < LENGTH(header); i++)
        put_big(&call, header[i], 4);
    put_big(&call, 20 + id, 4);
    put_bytes(&call, 1, roundup(20 + id, 4));
    put_bytes(&call, 0, 8); /* the verifier */
    if (version == 4) {
        put_bytes(&call, 0, 4); /* the tag */
        put_big(&call, UINT64_C(1) << 32 | 3, 8);
        put_big(&call, NFS4_SEQUENCE, 4);
        put_bytes(&call, 2, 32);
        put_big(&call, NFS4_PUTFH, 4);
    }
    put_big(&call, 3 * id % 128, 4);
    put_bytes(&call, 3, roundup(3 * id % 128, 4));
    if (version == 4)
        put_big(&call, 38, 4);
    put_bytes(&call, SECRET, contents);
    put_big(out, 0x80000000U | call.count, 4);
    put_all(out, call.items, call.count);
    free(call.items);
}

static inline void compose_nfs3(bytes *out, enum direction direction, uint32_t id,
                                uint32_t contents)
{
    compose_nfs(out, direction, id, contents, 3);
}

static inline void compose_nfs4(bytes *out, enum direction direction, uint32_t id,
                                uint32_t contents)
{
    compose_nfs(out, direction, id, contents, 4);
}
