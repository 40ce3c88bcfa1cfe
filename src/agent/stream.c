#include "agent/stream.h"

#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <endian.h>

#define GREETING "fsprism agent protocol "
#define OFFER_OF_RECOVERY " recovery"
#define LONGEST_GREETING 128
#define HEAD_SIZE 4 /* the kind, and three bytes of length */
#define MOST_TEXTS ((size_t)STREAM_MAX_QUERIES * (VISIT_MAX_STAGES + 2))

_Static_assert(STAGE_COUNT == 11 && ROLE_METADATA == 1 && ROLE_DATA == 2 && ROLE_MONITOR == 3 &&
                   ROLE_BOTH == 4 && ROLE_COUNT == 5 && WORK_COUNT == 3,
               "a change to these needs a new STREAM_VERSION");

/* Returns where the frame starts, for end_frame(). */
static size_t begin_frame(column_bytes *out, enum agent_frame_kind kind)
{
    column_put_bytes(out, (uint8_t[HEAD_SIZE]){(uint8_t)kind}, HEAD_SIZE);
    return out->count - HEAD_SIZE;
}

static void end_frame(column_bytes *out, size_t start)
{
    size_t size = out->count - start - HEAD_SIZE;
    assert(size <= STREAM_MAX_FRAME);
    for (size_t i = 1; i < HEAD_SIZE; i++, size >>= 8)
        out->items[start + i] = (uint8_t)size;
}

static void put_amount(column_bytes *out, uint64_t amount)
{
    column_put_number(out, MIN(amount, STREAM_MAX_AMOUNT));
}

static void put_text(column_bytes *out, const char *text, size_t size)
{
    char fitted[STREAM_SENTENCE_SIZE];
    text_fit(fitted, size, text ?: "");
    column_put_bytes(out, fitted, strlen(fitted) + 1);
}

/* `last` is the query before it in the frame. Most have its server, and nearly its time. */
static void put_query(column_bytes *out, const struct query *query, const struct query *last)
{
    const struct request_identity *identity = &query->identity;
    uint32_t words[] = {htole32(identity->stream), htole32(identity->sequence),
                        htole32(identity->fingerprint)};
    bool other_host = !IN6_ARE_ADDR_EQUAL(&query->server.ip, &last->server.ip);
    column_put_bytes(out, words, sizeof(words));
    column_put_number(out, (uint64_t)query->server.port << 2 | query->of_server << 1 | other_host);
    if (other_host)
        column_put_bytes(out, &query->server.ip, sizeof(query->server.ip));
    column_put_change(out, last->start, query->start);
    put_amount(out, query->end > query->start ? query->end - query->start : 0);
}

void stream_put_greeting(column_bytes *out)
{
    AUTO_FREE char *line = format(GREETING "%d" OFFER_OF_RECOVERY "\n", STREAM_VERSION);
    column_put_bytes(out, line, strlen(line));
}

void stream_put_facts(column_bytes *out, const struct agent_facts *facts)
{
    size_t start = begin_frame(out, FRAME_FACTS);
    size_t daemons = MIN(facts->daemons.count, STREAM_MAX_DAEMONS);
    put_text(out, facts->host, AGENT_NAME_SIZE);
    column_put_number(out, daemons);
    for (size_t i = 0; i < daemons; i++)
        put_text(out, facts->daemons.items[i], AGENT_NAME_SIZE);
    for (size_t i = 0; i < MIN(facts->gaps.count, STREAM_MAX_GAPS); i++) {
        put_text(out, facts->gaps.items[i].reason, STREAM_SENTENCE_SIZE);
        put_text(out, facts->gaps.items[i].cure, STREAM_SENTENCE_SIZE);
    }
    end_frame(out, start);
}

void stream_put_failure(column_bytes *out, const char *reason, const char *cure)
{
    size_t start = begin_frame(out, FRAME_FAILURE);
    put_text(out, reason, STREAM_SENTENCE_SIZE);
    put_text(out, cure, STREAM_SENTENCE_SIZE);
    end_frame(out, start);
}

void stream_put_queries(column_bytes *out, const struct query *queries, size_t count)
{
    assert(count <= STREAM_MAX_QUERIES);
    size_t start = begin_frame(out, FRAME_QUERIES);
    for (size_t i = 0; i < count; i++)
        put_query(out, &queries[i], i ? &queries[i - 1] : &(struct query){0});
    end_frame(out, start);
}

/* Names come again and again, so a frame of answers has each once, and refers to it by number. */
static void put_name(struct answers *answers, const char *name)
{
    uint64_t number = name ? map_get(&answers->known, map_key(0, name, strlen(name))) : 0;
    if (name && !number) {
        char fitted[AGENT_NAME_SIZE];
        text_fit(fitted, sizeof(fitted), name);
        number = column_put_text(&answers->texts, &answers->known, fitted);
    }
    column_put_number(&answers->visits, number);
}

static void put_stage(struct answers *answers, const struct stage *stage)
{
    column_bytes *out = &answers->visits;
    bool hops = stage->hop.identity.stream;
    column_put_number(out, (uint64_t)stage->kind << 1 | hops);
    put_amount(out, stage->length);
    put_name(answers, stage->culprit);
    if (hops) {
        put_query(out, &stage->hop, &(struct query){0});
        put_amount(out, stage->into_hop);
    }
}

void answers_add(struct answers *answers, const struct visit *visit)
{
    assert(answers->covered < STREAM_MAX_QUERIES);
    size_t query = answers->covered++;
    if (!visit)
        return;
    assert(visit->stage_count <= VISIT_MAX_STAGES);
    column_put_number(&answers->visits, query);
    put_name(answers, visit->host ?: "");
    put_name(answers, visit->daemon ?: "");
    column_put_number(&answers->visits, visit->stage_count);
    for (size_t i = 0; i < visit->stage_count; i++)
        put_stage(answers, &visit->stages[i]);
}

void stream_put_answers(column_bytes *out, struct answers *answers)
{
    size_t start = begin_frame(out, FRAME_ANSWERS);
    column_put_number(out, answers->covered);
    column_put_column(out, &answers->texts);
    column_put_bytes(out, answers->visits.items, answers->visits.count);
    end_frame(out, start);
    free(answers->texts.items);
    free(answers->visits.items);
    map_free(&answers->known);
    *answers = (struct answers){0};
}

void stream_put_dropped(column_bytes *out, uint64_t count)
{
    size_t start = begin_frame(out, FRAME_DROPPED);
    put_amount(out, count);
    end_frame(out, start);
}

static void put_load(column_bytes *out, const struct daemon_load *daemon)
{
    size_t clients = MIN(daemon->clients.count, STREAM_MAX_CLIENTS);
    put_text(out, daemon->host, AGENT_NAME_SIZE);
    put_text(out, daemon->name, AGENT_NAME_SIZE);
    column_put_number(out, daemon->role);
    put_amount(out, daemon->watched);
    put_amount(out, daemon->cpu);
    put_amount(out, daemon->run_queue);
    put_amount(out, daemon->disk);
    column_put_number(out, clients);
    for (size_t i = 0; i < clients; i++) {
        const struct client_load *client = &daemon->clients.items[i];
        put_text(out, client->name, AGENT_NAME_SIZE);
        column_put_number(out, client->own);
        put_amount(out, client->requests);
        put_amount(out, client->bytes);
        put_amount(out, client->time);
    }
}

static void put_recovery(column_bytes *out, const struct recovery_load *load)
{
    for (enum work_kind kind = 0; kind < WORK_COUNT; kind++) {
        put_amount(out, load->work[kind].messages);
        put_amount(out, load->work[kind].bytes);
        put_amount(out, load->work[kind].time);
    }
    put_amount(out, load->requests);
    put_amount(out, load->bytes);
    put_amount(out, load->time);
    put_amount(out, load->held);
}

void stream_put_loads(column_bytes *out, const daemon_loads *loads, bool with_recovery)
{
    size_t count = MIN(loads->count, STREAM_MAX_DAEMONS), next = 0;
    do {
        size_t start = begin_frame(out, with_recovery ? FRAME_LOADS_WITH_RECOVERY : FRAME_LOADS);
        for (size_t end = MIN(next + STREAM_MAX_LOADS, count); next < end; next++) {
            put_load(out, &loads->items[next]);
            if (with_recovery)
                put_recovery(out, &loads->items[next].recovery);
        }
        end_frame(out, start);
    } while (next < count);
}

void stream_put_mark(column_bytes *out)
{
    end_frame(out, begin_frame(out, FRAME_MARK));
}

void stream_ask_for_recovery(column_bytes *out)
{
    end_frame(out, begin_frame(out, FRAME_LOADS_WITH_RECOVERY));
}

/* Within one frame. Once it is unsound, all that is read is zero or empty. */
struct reading {
    struct column_cursor in;
    bool unsound;
};

static size_t size_of(struct column_cursor cursor)
{
    return (size_t)(cursor.end - cursor.at);
}

static uint64_t get_number(struct reading *reading, uint64_t most)
{
    uint64_t number = column_get_number(&reading->in, &reading->unsound);
    reading->unsound |= number > most;
    return reading->unsound ? 0 : number;
}

static uint64_t get_amount(struct reading *reading)
{
    return get_number(reading, STREAM_MAX_AMOUNT);
}

static void get_bytes(struct reading *reading, void *bytes, size_t size)
{
    reading->unsound |= size > size_of(reading->in);
    if (reading->unsound)
        return;
    memcpy(bytes, reading->in.at, size);
    reading->in.at += size;
}

static void get_text(struct reading *reading, char *text, size_t size)
{
    const uint8_t *end = memchr(reading->in.at, '\0', MIN(size, size_of(reading->in)));
    reading->unsound |= !end;
    text_fit(text, size, reading->unsound ? "" : (const char *)reading->in.at);
    reading->in.at = end ? end + 1 : reading->in.end;
}

static char *get_new_text(struct reading *reading, size_t size)
{
    char text[STREAM_SENTENCE_SIZE];
    get_text(reading, text, size);
    return COPY_TEXT(text);
}

/* For a list that goes on to the end of the frame, and has `count` items so far. */
static bool has_more(struct reading *reading, size_t count, size_t most)
{
    reading->unsound |= size_of(reading->in) && count == most;
    return size_of(reading->in) && !reading->unsound;
}

static struct query get_query(struct reading *reading, const struct query *last)
{
    uint32_t words[3] = {0};
    get_bytes(reading, words, sizeof(words));
    uint64_t port = get_number(reading, UINT16_MAX << 2 | 3);
    struct query query = {{le32toh(words[0]), le32toh(words[1]), le32toh(words[2])},
                          {last->server.ip, (uint16_t)(port >> 2)},
                          .of_server = port & 2};
    if (port & 1)
        get_bytes(reading, &query.server.ip, sizeof(query.server.ip));
    query.start = column_get_changed(&reading->in, last->start, &reading->unsound);
    reading->unsound |= query.start > INT64_MAX;
    query.end = query.start + get_amount(reading);
    return query;
}

static void get_queries(struct reading *reading, struct agent_frame *frame)
{
    for (struct query last = {0}; has_more(reading, frame->queries.count, STREAM_MAX_QUERIES);) {
        last = get_query(reading, &last);
        *PUSH(frame->queries) = last;
    }
}

static struct agent_gap get_gap(struct reading *reading)
{
    char *reason = get_new_text(reading, STREAM_SENTENCE_SIZE);
    return (struct agent_gap){reason, get_new_text(reading, STREAM_SENTENCE_SIZE)};
}

static void get_facts(struct reading *reading, struct agent_facts *facts)
{
    facts->host = get_new_text(reading, AGENT_NAME_SIZE);
    for (uint64_t left = get_number(reading, STREAM_MAX_DAEMONS); left; left--)
        *PUSH(facts->daemons) = get_new_text(reading, AGENT_NAME_SIZE);
    while (has_more(reading, facts->gaps.count, STREAM_MAX_GAPS))
        *PUSH(facts->gaps) = get_gap(reading);
}

static const char *get_name(struct reading *reading, const text_list *texts)
{
    uint64_t number = get_number(reading, texts->count);
    return number ? texts->items[number - 1] : NULL;
}

static void get_stage(struct reading *reading, const text_list *texts, struct stage *stage)
{
    uint64_t kind = get_number(reading, 2 * STAGE_COUNT - 1);
    stage->kind = (enum stage_kind)(kind >> 1);
    stage->length = get_amount(reading);
    stage->culprit = get_name(reading, texts);
    if (kind & 1) {
        stage->hop = get_query(reading, &(struct query){0});
        stage->into_hop = get_amount(reading);
    }
}

static void get_visit(struct reading *reading, const text_list *texts, struct visit *visit)
{
    visit->host = get_name(reading, texts);
    visit->daemon = get_name(reading, texts);
    reading->unsound |= !visit->host || !visit->daemon;
    visit->stage_count = get_number(reading, VISIT_MAX_STAGES);
    struct stage *stages = must(calloc(visit->stage_count ?: 1, sizeof(*stages)));
    for (size_t i = 0; i < visit->stage_count; i++)
        get_stage(reading, texts, &stages[i]);
    visit->stages = stages;
}

static void get_answers(struct reading *reading, struct agent_frame *frame)
{
    frame->covered = get_number(reading, STREAM_MAX_QUERIES);
    struct reading names = {column_get_column(&reading->in, &reading->unsound)};
    while (has_more(&names, frame->texts.count, MOST_TEXTS))
        *PUSH(frame->texts) = get_new_text(&names, AGENT_NAME_SIZE);
    reading->unsound |= names.unsound;
    for (size_t least = 0; has_more(reading, frame->answers.count, frame->covered);) {
        struct answer *answer = PUSH(frame->answers);
        answer->query = get_number(reading, frame->covered - 1);
        reading->unsound |= answer->query < least;
        least = answer->query + 1;
        get_visit(reading, &frame->texts, &answer->visit);
    }
}

static void get_load(struct reading *reading, struct daemon_load *daemon)
{
    get_text(reading, daemon->host, sizeof(daemon->host));
    get_text(reading, daemon->name, sizeof(daemon->name));
    daemon->role = (enum role)get_number(reading, ROLE_COUNT - 1);
    daemon->watched = get_amount(reading);
    daemon->cpu = get_amount(reading);
    daemon->run_queue = get_amount(reading);
    daemon->disk = get_amount(reading);
    for (uint64_t left = get_number(reading, STREAM_MAX_CLIENTS); left; left--) {
        struct client_load *client = PUSH(daemon->clients);
        get_text(reading, client->name, sizeof(client->name));
        client->own = get_number(reading, 1);
        client->requests = get_amount(reading);
        client->bytes = get_amount(reading);
        client->time = get_amount(reading);
    }
}

static void get_recovery(struct reading *reading, struct recovery_load *load)
{
    for (enum work_kind kind = 0; kind < WORK_COUNT; kind++) {
        load->work[kind].messages = get_amount(reading);
        load->work[kind].bytes = get_amount(reading);
        load->work[kind].time = get_amount(reading);
    }
    load->requests = get_amount(reading);
    load->bytes = get_amount(reading);
    load->time = get_amount(reading);
    load->held = get_amount(reading);
}

static void get_loads(struct reading *reading, struct agent_frame *frame)
{
    while (has_more(reading, frame->loads.count, STREAM_MAX_LOADS)) {
        struct daemon_load *daemon = PUSH(frame->loads);
        get_load(reading, daemon);
        if (frame->kind == FRAME_LOADS_WITH_RECOVERY)
            get_recovery(reading, &daemon->recovery);
    }
}

static void get_body(struct reading *reading, struct agent_frame *frame)
{
    switch (frame->kind) {
    case FRAME_FACTS:
        get_facts(reading, &frame->facts);
        break;
    case FRAME_FAILURE:
        frame->failure = get_gap(reading);
        break;
    case FRAME_QUERIES:
        get_queries(reading, frame);
        break;
    case FRAME_ANSWERS:
        get_answers(reading, frame);
        break;
    case FRAME_DROPPED:
        frame->covered = get_amount(reading);
        break;
    case FRAME_LOADS:
    case FRAME_LOADS_WITH_RECOVERY:
        get_loads(reading, frame);
        break;
    case FRAME_MARK:
        break;
    }
}

int stream_get_frame(struct column_cursor *in, struct agent_frame *frame)
{
    if (size_of(*in) < HEAD_SIZE)
        return 0;
    const uint8_t *head = in->at;
    size_t size = (size_t)head[1] | (size_t)head[2] << 8 | (size_t)head[3] << 16;
    if (head[0] < FRAME_FACTS || head[0] > FRAME_LOADS_WITH_RECOVERY || size > STREAM_MAX_FRAME)
        return -EPROTO;
    if (size_of(*in) < HEAD_SIZE + size)
        return 0;
    struct reading reading = {{head + HEAD_SIZE, head + HEAD_SIZE + size}};
    in->at = reading.in.end;
    frame->kind = head[0];
    get_body(&reading, frame);
    return reading.unsound || size_of(reading.in) ? -EPROTO : 1;
}

/* Words after the number offer more, and a client passes over those that it does not know. */
int stream_get_greeting(struct column_cursor *in, struct greeting *greeting)
{
    size_t size = size_of(*in), reach = STREAM_MAX_BANNER + strlen(GREETING);
    const uint8_t *at = size ? memmem(in->at, MIN(size, reach), GREETING, strlen(GREETING)) : NULL;
    if (!at)
        return size < reach ? 0 : -EPROTO;
    at += strlen(GREETING);
    size_t rest = (size_t)(in->end - at);
    const uint8_t *end = memchr(at, '\n', MIN(rest, LONGEST_GREETING));
    if (!end)
        return rest < LONGEST_GREETING ? 0 : -EPROTO;
    if (!isdigit(*at))
        return -EPROTO;
    for (greeting->version = 0; isdigit(*at) && greeting->version < UINT16_MAX; at++)
        greeting->version = greeting->version * 10 + (unsigned)(*at - '0');
    greeting->offers_recovery =
        memmem(at, (size_t)(end - at), OFFER_OF_RECOVERY, strlen(OFFER_OF_RECOVERY));
    in->at = end + 1;
    return 1;
}

void agent_frame_free(struct agent_frame *frame)
{
    agent_facts_free(&frame->facts);
    free(frame->failure.reason);
    free(frame->failure.cure);
    free(frame->queries.items);
    FOR_EACH (answer, frame->answers)
        free((void *)answer->visit.stages);
    free(frame->answers.items);
    daemon_loads_free(&frame->loads);
    texts_free(&frame->texts);
    *frame = (struct agent_frame){0};
}
