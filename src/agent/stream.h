/*
 * What passes between an agent and its client: a line of greeting, and then frames. The format is
 * in fsprism-agent(1). Neither end trusts the other, so reading refuses whatever is beyond the
 * limits here, and writing keeps within them. This does no I/O and keeps no state.
 */
#pragma once

#include "model/agents.h"
#include "record/column.h"

#define STREAM_VERSION 1

#define STREAM_MAX_BANNER 65536 /* bytes before the greeting */
#define STREAM_MAX_FRAME (512 << 10)
#define STREAM_MAX_QUERIES 64 /* in a frame, and so also answers */
#define STREAM_MAX_LOADS 64   /* in a frame */
#define STREAM_MAX_DAEMONS 256
#define STREAM_MAX_CLIENTS (2 * DAEMON_MAX_CLIENTS + 1)
#define STREAM_MAX_GAPS 32
#define STREAM_SENTENCE_SIZE 1024
#define STREAM_MAX_AMOUNT (UINT64_C(1) << 46) /* of any length or counter; this is 19 hours */

enum agent_frame_kind {
    FRAME_FACTS = 1,   /* the first says that the agent is ready */
    FRAME_FAILURE = 2, /* the agent's last */
    FRAME_QUERIES = 3, /* from the client */
    FRAME_ANSWERS = 4, /* to the oldest queries that have had none */
    FRAME_DROPPED = 5, /* in place of those, when the client has not been reading */
    FRAME_LOADS = 6,
    FRAME_MARK = 7, /* from the client; the agent sends its loads up to now, and then the same */
    /*
     * From the client, with no body, if the greeting offers it. The agent then sends its loads in
     * these. Neither end could pass over a kind of frame that its release does not know.
     */
    FRAME_LOADS_WITH_RECOVERY = 8,
};

struct answer {
    size_t query;       /* among those that its frame covers */
    struct visit visit; /* without its identity, which the client knows */
};

/* A frame that has been read. It owns all that it points to. Zeroed, it is empty. */
struct agent_frame {
    enum agent_frame_kind kind;
    struct agent_facts facts;
    struct agent_gap failure;
    VECTOR(struct query) queries;
    uint64_t covered; /* how many queries are answered or dropped */
    VECTOR(struct answer) answers;
    daemon_loads loads;
    text_list texts;
};

/* A frame of answers in the making. Zeroed, it is empty. */
struct answers {
    column_bytes texts, visits;
    struct map known;
    size_t covered;
};

/* The next query's, or NULL if it is not known here. A frame takes STREAM_MAX_QUERIES. */
void answers_add(struct answers *answers, const struct visit *visit);

void stream_put_greeting(column_bytes *out);
void stream_put_facts(column_bytes *out, const struct agent_facts *facts);
void stream_put_failure(column_bytes *out, const char *reason, const char *cure);
void stream_put_queries(column_bytes *out, const struct query *queries, size_t count);
void stream_put_answers(column_bytes *out, struct answers *answers); /* and empties them */
void stream_put_dropped(column_bytes *out, uint64_t count);
void stream_put_mark(column_bytes *out);
void stream_ask_for_recovery(column_bytes *out);

/* In one frame or more. */
void stream_put_loads(column_bytes *out, const daemon_loads *loads, bool with_recovery);

struct greeting {
    unsigned version;
    bool offers_recovery;
};

/*
 * These two return 1 and move the cursor on, or 0 if more bytes are needed, or -EPROTO. The caller
 * frees the frame, whatever the result.
 */
int stream_get_greeting(struct column_cursor *in, struct greeting *greeting);
int stream_get_frame(struct column_cursor *in, struct agent_frame *frame);

void agent_frame_free(struct agent_frame *frame);
