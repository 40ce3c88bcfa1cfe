/*
 * What a capture keeps of each kind of observation. Only the fields listed here reach the file.
 * Packing and unpacking both follow this table, and man/fsprism-recording.5.scd describes it.
 * Private to this folder.
 */
#pragma once

#include "model/observation.h"
#include "record/column.h"

#define MOST_OBSERVATIONS 65536 /* in one chunk */
#define MOST_FIELDS 20
#define CONTEXTS 64

enum field_coding {
    FIELD_KEY,     /* a number that tells interleaved streams apart, such as a thread or a socket */
    FIELD_NUMBER,  /* most often 0, or unlike the one before */
    FIELD_COUNTER, /* near the one before it with the same keys */
    FIELD_FLAG,
    FIELD_TIME,   /* when it was observed, which is near the time of the observation before */
    FIELD_MOMENT, /* another time, not long before that one */
    FIELD_TEXT,   /* a pointer, which may be NULL */
    FIELD_OP,     /* by its name, as are roles */
    FIELD_ROLE,
    FIELD_BYTES,   /* an array */
    FIELD_HEAD,    /* the bytes that a message keeps */
    FIELD_PROFILE, /* a pointer; the chunk has its JSON */
};

struct field {
    enum field_coding coding;
    uint16_t offset, size;
};

/* Files hold these numbers, so they never change. */
enum entry_type {
    ENTRY_NAMED_ROLE = 0,
    ENTRY_START = 1,
    ENTRY_WATERMARK = 2,
    ENTRY_LISTING = 3,
    ENTRY_INTERVAL_END = 4,
    ENTRY_CALL = 5,
    ENTRY_DETAIL = 6, /* of the call that follows */
    ENTRY_WAITING = 7,
    ENTRY_BACKING = 8,
    ENTRY_FUSE = 9,
    ENTRY_SLEEP = 10,
    ENTRY_DISK = 11,
    ENTRY_GAP = 12,
    ENTRY_ECHO = 13,
    ENTRY_SOCKET = 14,
    ENTRY_SOCKET_CLOSED = 15,
    ENTRY_PACKET = 16,
    ENTRY_MESSAGE = 17,
    ENTRY_STAGE = 18, /* of the visit that follows */
    ENTRY_VISIT = 19,
    ENTRY_TYPE_COUNT,
};

/* Room for an entry of any type. */
union entry {
    struct named_role named_role;
    struct run_start start;
    struct span span;
    struct detail detail;
    struct echo_reply echo;
    struct socket_event socket;
    struct packet_event packet;
    struct message_event message;
    struct interval_end interval_end;
    struct stage stage;
    struct visit visit;
};

struct entry_layout {
    enum observation_kind kind;
    enum span_kind span_kind; /* of OBSERVED_SPAN */
    /* Keys come first. A new field goes last, and reads as 0 from older files. */
    struct field fields[MOST_FIELDS + 1];
};

extern const struct entry_layout entry_layouts[ENTRY_TYPE_COUNT];

#define FOR_FIELDS(field, type)                                                                    \
    for (const struct field *(field) = entry_layouts[type].fields; (field)->size; (field)++)

/* What the next entry's numbers are written against. Each chunk starts with zeros. */
struct predictions {
    uint64_t time;
    uint64_t keys[ENTRY_TYPE_COUNT][MOST_FIELDS];
    struct counters {
        uint64_t of[CONTEXTS][MOST_FIELDS];
    } * counters[ENTRY_TYPE_COUNT]; /* NULL until a type needs them, since they are large */
};

static inline uint64_t *counter_of(struct predictions *predictions, enum entry_type type,
                                   size_t context, size_t field)
{
    if (!predictions->counters[type])
        predictions->counters[type] = NEW(struct counters);
    return &predictions->counters[type]->of[context][field];
}

/* It is then as at the start of a chunk. */
static inline void predictions_free(struct predictions *predictions)
{
    for (enum entry_type type = 0; type < ENTRY_TYPE_COUNT; type++)
        free(predictions->counters[type]);
    *predictions = (struct predictions){0};
}

/* Which row of counters an entry uses, given each of its keys in turn. It starts at 0. */
static inline size_t context_with(size_t context, uint64_t key)
{
    return (context * 2 + key) % CONTEXTS;
}
