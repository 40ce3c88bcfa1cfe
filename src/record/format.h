/* The constants of the file format, which man/fsprism-recording.5.scd describes. */
#pragma once

#define RECORDING_MAGIC "fsprism\n"
/* Each file has the lowest version that it needs, so that earlier releases read all they can. */
#define PLAIN_VERSION 1
#define CAPTURE_VERSION 2
#define SEGMENT_VERSION 3
#define RECORDING_MAX_CHUNK (16U << 20)
