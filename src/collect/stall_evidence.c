#include "collect/stall_evidence.h"

#include "base/units.h"
#include "record/capture.h"

#define SECONDS_KEPT 5 /* a stuck call is noticed within two */
#define SECONDS_AFTER 2
#define MEMORY_OF_ALL_MOUNTS (16 * MIB)
#define MEMORY_OF_ANY_MOUNT (128 * KIB) /* so that a busy one does not crowd a quiet one out */

static const struct profile_limits kept_of_profile = {
    .paths = 8, .groups = 16, .symptoms = 32, .calls = PROFILE_MAX_SLOWEST};

struct chunk {
    char *bytes;
    size_t size;
};

struct second {
    uint64_t number, begin;
    VECTOR(struct chunk) chunks;
    struct profile profile;
};

/* With the numbers of the seconds in which it was opened and closed. */
struct known_socket {
    struct socket_event event;
    uint64_t opened, closed;
};

struct stall_evidence {
    struct flight_recorder *folder;
    struct run_start start;
    VECTOR(struct named_role) named_roles;
    VECTOR(struct known_socket) sockets;
    struct map open_sockets;       /* their places in that list, from 1 */
    struct capture_packer *packer; /* or NULL, since it is large and most mounts are idle */
    bool packed;                   /* it holds some */
    VECTOR(struct second) kept;    /* on end, and up to the present one */
    struct second present;
    struct second spare; /* the last to be forgotten, whose memory the present one takes over */
    bool overflowed;     /* the present second does not fit in memory */
    uint64_t memory;

    struct folder_file file;
    uint64_t file_begin;                   /* since the run began */
    uint64_t next_to_write, wanted_before; /* numbers of seconds */
    bool gave_up;                          /* on this spell */
};

struct stall_evidence *stall_evidence_new(struct flight_recorder *folder)
{
    struct stall_evidence *evidence = NEW(struct stall_evidence);
    evidence->folder = folder;
    return evidence;
}

static bool is_over_budget(const struct stall_evidence *evidence)
{
    return evidence->memory > MEMORY_OF_ANY_MOUNT &&
           flight_recorder_hold(evidence->folder, 0) > MEMORY_OF_ALL_MOUNTS;
}

static void hold(struct stall_evidence *evidence, int64_t bytes)
{
    evidence->memory += (uint64_t)bytes;
    flight_recorder_hold(evidence->folder, bytes);
}

static void empty_second(struct stall_evidence *evidence, struct second *second)
{
    FOR_EACH (chunk, second->chunks) {
        hold(evidence, -(int64_t)chunk->size);
        free(chunk->bytes);
    }
    free(second->chunks.items);
    profile_free(&second->profile);
    *second = (struct second){second->number, second->begin};
}

static void forget_oldest(struct stall_evidence *evidence)
{
    struct second *oldest = evidence->kept.items;
    empty_second(evidence, &evidence->spare);
    evidence->spare = *oldest;
    memmove(oldest, oldest + 1, --evidence->kept.count * sizeof(*oldest));
}

static void keep_to_budget(struct stall_evidence *evidence)
{
    while (is_over_budget(evidence) && (evidence->kept.count || evidence->spare.chunks.count))
        if (evidence->spare.chunks.count)
            empty_second(evidence, &evidence->spare);
        else
            forget_oldest(evidence);
    evidence->overflowed = is_over_budget(evidence);
    if (evidence->overflowed)
        empty_second(evidence, &evidence->present);
}

static void forget_closed_sockets(struct stall_evidence *evidence)
{
    uint64_t first = evidence->present.number - evidence->kept.count;
    size_t kept = 0;
    FOR_EACH (socket, evidence->sockets) {
        if (socket->closed == UINT64_MAX && socket != &evidence->sockets.items[kept])
            map_set(&evidence->open_sockets, socket->event.socket, (uint32_t)kept + 1);
        if (socket->closed >= first)
            evidence->sockets.items[kept++] = *socket;
    }
    evidence->sockets.count = kept;
}

static void end_chunk(struct stall_evidence *evidence)
{
    size_t place = evidence->present.chunks.count;
    struct chunk none = {0}, *chunk = PUSH(evidence->present.chunks);
    struct chunk *spare =
        place < evidence->spare.chunks.count ? &evidence->spare.chunks.items[place] : &none;
    chunk->bytes = capture_packer_take_into(evidence->packer, spare->bytes, &chunk->size);
    hold(evidence, (int64_t)chunk->size - (int64_t)spare->size);
    *spare = (struct chunk){0};
    evidence->packed = false;
    keep_to_budget(evidence);
}

static void free_packer(struct stall_evidence *evidence)
{
    if (evidence->packer)
        capture_packer_free(evidence->packer);
    evidence->packer = NULL;
}

static void pack(struct stall_evidence *evidence, struct observation observation)
{
    if (evidence->overflowed)
        return;
    evidence->packer = evidence->packer ?: capture_packer_new();
    evidence->packed = true;
    if (!capture_packer_add(evidence->packer, observation))
        end_chunk(evidence);
}

/* The calls that needed no split can name thousands of files, which are no evidence. */
static void pack_end(struct stall_evidence *evidence, struct interval_end end)
{
    CLEANUP(profile_free) struct profile totals = {0};
    if (end.totals) {
        profile_merge(&totals, end.totals);
        profile_trim(&totals, &kept_of_profile);
        end.totals = &totals;
    }
    pack(evidence, (struct observation){OBSERVED_INTERVAL_END, {&end}});
}

static void note_socket(struct stall_evidence *evidence, const struct socket_event *event,
                        bool opens)
{
    uint64_t now = evidence->present.number;
    uint32_t place = map_get(&evidence->open_sockets, event->socket);
    if (opens == (place != 0))
        return;
    if (opens)
        *PUSH(evidence->sockets) = (struct known_socket){*event, now, UINT64_MAX};
    else
        evidence->sockets.items[place - 1].closed = now;
    map_set(&evidence->open_sockets, event->socket, opens ? (uint32_t)evidence->sockets.count : 0);
}

void stall_evidence_add(struct stall_evidence *evidence, struct observation observation)
{
    if (observation.kind == OBSERVED_SOCKET || observation.kind == OBSERVED_SOCKET_CLOSED)
        note_socket(evidence, observation.socket, observation.kind == OBSERVED_SOCKET);
    if (observation.kind == OBSERVED_NAMED_ROLE)
        *PUSH(evidence->named_roles) = *observation.named_role;
    else if (observation.kind == OBSERVED_START)
        evidence->start.conditions = observation.start->conditions;
    else if (observation.kind == OBSERVED_INTERVAL_END)
        pack_end(evidence, *observation.interval_end);
    else
        pack(evidence, observation);
}

void stall_evidence_end_second(struct stall_evidence *evidence, const struct profile *second,
                               bool bad)
{
    struct second *present = &evidence->present;
    if (evidence->packed)
        end_chunk(evidence);
    if (!present->chunks.count || present->chunks.items[0].size < MEMORY_OF_ANY_MOUNT)
        free_packer(evidence);
    if (!evidence->overflowed) {
        profile_merge(&present->profile, second);
        profile_trim(&present->profile, &kept_of_profile);
        *PUSH(evidence->kept) = *present;
    }
    *present = (struct second){present->number + 1, second->end};
    evidence->overflowed = false;
    if (evidence->kept.count > SECONDS_KEPT)
        forget_oldest(evidence);
    forget_closed_sockets(evidence);
    if (bad)
        evidence->wanted_before = present->number + SECONDS_AFTER;
}

static int write_observation(struct stall_evidence *evidence, enum observation_kind kind,
                             const void *data)
{
    return recorder_add_observation(evidence->file.recorder, (struct observation){kind, {data}});
}

/* What a pipeline must know of the time before the first second. */
static int write_opening(struct stall_evidence *evidence, const struct second *first)
{
    uint64_t origin = evidence->start.conditions.origin, begin = origin + first->begin;
    int result = 0;
    FOR_EACH (named, evidence->named_roles)
        result = result ?: write_observation(evidence, OBSERVED_NAMED_ROLE, named);
    result = result ?: write_observation(evidence, OBSERVED_START, &evidence->start);
    FOR_EACH (socket, evidence->sockets)
        if (socket->opened < first->number && socket->closed >= first->number)
            result = result ?: write_observation(evidence, OBSERVED_SOCKET, &socket->event);
    struct span unseen = {.kind = SPAN_GAP, .start = origin, .end = begin};
    return result ?: (first->number ? write_observation(evidence, OBSERVED_SPAN, &unseen) : 0);
}

static int write_new_seconds(struct stall_evidence *evidence)
{
    struct recorder *recorder = evidence->file.recorder;
    int result = 0;
    FOR_EACH (second, evidence->kept) {
        if (second->number != evidence->next_to_write)
            continue;
        FOR_EACH (chunk, second->chunks)
            result = result ?: recorder_add_packed(recorder, chunk->bytes, chunk->size);
        result = result ?: recorder_add_profile(recorder, &second->profile);
        evidence->next_to_write++;
    }
    return result ?: (evidence->next_to_write == evidence->present.number ? 0 : -ENOMEM);
}

/* It borrows all that `run` points to. */
static struct run as_capture(const struct stall_evidence *evidence, const struct run *run)
{
    struct run capture = *run;
    capture.begin = evidence->file_begin;
    capture.captured = true;
    capture.segment = capture.continues = capture.events = false;
    return capture;
}

static int begin_file(struct stall_evidence *evidence, const struct run *run, uint32_t mount)
{
    const struct second *first = evidence->kept.items;
    evidence->file_begin = first->begin;
    evidence->next_to_write = first->number;
    evidence->start.filesystem = run->filesystem;
    struct run capture = as_capture(evidence, run);
    if (!folder_file_open(&evidence->file, evidence->folder, mount, &capture,
                          evidence->start.conditions.origin + first->begin))
        return -ENOBUFS;
    return write_opening(evidence, first);
}

static bool is_long_enough(const struct stall_evidence *evidence)
{
    struct retention limit = flight_recorder_limit(evidence->folder);
    return evidence->file.segment.size > retention_evidence_size(limit) / 4 ||
           elapsed(evidence->file_begin, evidence->present.begin) > SEGMENT_LONGEST;
}

void stall_evidence_update(struct stall_evidence *evidence, const struct run *run, uint32_t mount,
                           bool finished)
{
    bool wanted = evidence->present.number < evidence->wanted_before;
    evidence->gave_up &= wanted;
    if (!evidence->file.recorder && (!wanted || evidence->gave_up || !evidence->kept.count))
        return;
    int result = (evidence->file.recorder ? 0 : begin_file(evidence, run, mount))
                     ?: write_new_seconds(evidence);
    evidence->gave_up = wanted && (result < 0 || is_long_enough(evidence));
    if (wanted && !evidence->gave_up && !finished)
        return;
    struct run capture = as_capture(evidence, run);
    if (evidence->gave_up)
        capture.incomplete = "the spell went on, but its evidence had used up its budget";
    if (evidence->file.recorder)
        recorder_add_run(evidence->file.recorder, &capture, true);
    folder_file_close(&evidence->file);
}

void stall_evidence_free(struct stall_evidence *evidence)
{
    free_packer(evidence);
    while (evidence->kept.count)
        forget_oldest(evidence);
    empty_second(evidence, &evidence->spare);
    empty_second(evidence, &evidence->present);
    folder_file_close(&evidence->file);
    free(evidence->kept.items);
    free(evidence->sockets.items);
    map_free(&evidence->open_sockets);
    free(evidence->named_roles.items);
    free(evidence);
}
