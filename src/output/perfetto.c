/* A timeline in the Trace Event format, which Perfetto opens. It is written as it is read. */
#include "output/report.h"

#include "analyze/figures.h"
#include "analyze/incidents.h"
#include "base/map.h"
#include "base/when.h"
#include "output/run_words.h"

#include <inttypes.h>
#include <jansson.h>

#define MOST_TRACKS 256 /* for one kind of one thread */
#define NOTES_ID                                                                                   \
    INT32_MAX /* of the process and track of incidents and gaps; no real one has it                \
               */
#define LEVELS (1 + SUBREQUEST_KIND_COUNT)

static const char *const level_names[LEVELS] = {
    "calls", [1 + SUBREQUEST_LAYER] = "layer", [1 + SUBREQUEST_FUSE] = "FUSE",
    [1 + SUBREQUEST_SERVER] = "servers", [1 + SUBREQUEST_STAGE] = "stages"};

/* Slices on one track may not overlap, so what does gets a track of its own beneath the first. */
struct track {
    int64_t end;
    uint32_t next; /* counted from 1 */
};

struct timeline {
    FILE *out;
    struct map first_tracks, processes;
    VECTOR(struct track) tracks;
    const char *separator;
};

static void write_event(struct timeline *timeline, json_t *event)
{
    fputs(timeline->separator, timeline->out);
    json_dumpf(event, timeline->out, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
    timeline->separator = ",\n";
}

static void write_fact(struct timeline *timeline, const char *name, uint32_t pid, uint32_t track,
                       json_t *arguments)
{
    write_event(timeline, json_pack("{ss ss sI sI so}", "ph", "M", "name", name, "pid",
                                    (json_int_t)pid, "tid", (json_int_t)track, "args", arguments));
}

/* Perfetto orders a process's tracks by their ids, so a thread's are given ids that lie together.
 */
static uint32_t id_of(struct timeline *timeline, const struct operation *operation, unsigned level,
                      unsigned depth)
{
    uint64_t key = (uint64_t)operation->thread << 8 | LEVELS;
    uint32_t number = map_get(&timeline->first_tracks, key);
    if (!number)
        map_set(&timeline->first_tracks, key, number = (uint32_t)timeline->first_tracks.count + 1);
    return ((number * LEVELS + level) * MOST_TRACKS + depth) % INT32_MAX;
}

static uint32_t add_track(struct timeline *timeline, const struct operation *operation,
                          unsigned level, unsigned depth)
{
    uint32_t id = id_of(timeline, operation, level, depth);
    AUTO_FREE char *name =
        format("%s %" PRIu32 " %s", operation->process, operation->thread, level_names[level]);
    if (!map_get(&timeline->processes, operation->pid))
        write_fact(timeline, "process_name", operation->pid, id,
                   json_pack("{ss}", "name", operation->process));
    map_set(&timeline->processes, operation->pid, 1);
    write_fact(timeline, "thread_name", operation->pid, id, json_pack("{ss}", "name", name));
    write_fact(timeline, "thread_sort_index", operation->pid, id,
               json_pack("{sI}", "sort_index", (json_int_t)id));
    PUSH(timeline->tracks)->end = INT64_MIN;
    return (uint32_t)timeline->tracks.count;
}

static uint32_t free_track(struct timeline *timeline, const struct operation *operation,
                           unsigned level, int64_t start, int64_t end)
{
    uint64_t key = (uint64_t)operation->thread << 8 | level;
    uint32_t number = map_get(&timeline->first_tracks, key), depth = 0;
    if (!number || !timeline->tracks.items)
        map_set(&timeline->first_tracks, key, number = add_track(timeline, operation, level, 0));
    while (timeline->tracks.items[number - 1].end > start && depth + 1 < MOST_TRACKS) {
        depth++;
        uint32_t next =
            timeline->tracks.items[number - 1].next ?: add_track(timeline, operation, level, depth);
        number = timeline->tracks.items[number - 1].next = next;
    }
    timeline->tracks.items[number - 1].end = end;
    return id_of(timeline, operation, level, depth);
}

static void write_slice(struct timeline *timeline, const struct operation *operation,
                        unsigned level, const struct subrequest *slice, json_t *arguments)
{
    uint64_t start = operation->start + (uint64_t)slice->start;
    uint32_t track =
        free_track(timeline, operation, level, (int64_t)start, (int64_t)(start + slice->length));
    write_event(timeline,
                json_pack("{ss ss ss sI sI sf sf so*}", "ph", "X", "name", slice->type, "cat",
                          level_names[level], "pid", (json_int_t)operation->pid, "tid",
                          (json_int_t)track, "ts", (double)MAX((int64_t)start, 0) / 1e3, "dur",
                          (double)slice->length / 1e3, "args", arguments));
}

static json_t *arguments_of(const struct operation *operation)
{
    const struct detail *detail = &operation->detail;
    json_t *json = json_pack("{ss* ss* sI}", "path", operation->path, "other", detail->other,
                             "result", (json_int_t)operation->result);
    if (detail->traits && op_moves_bytes(operation->op))
        json_object_update_new(json, json_pack("{sI sI}", "offset", (json_int_t)detail->offset,
                                               "size", (json_int_t)detail->size));
    if (detail->traits && (operation->op == OP_OPEN || operation->op == OP_CREATE))
        json_object_set_new(json, "flags", json_integer(open_flags_unpack(detail->flags)));
    for (enum part part = 0; part < PART_COUNT; part++) {
        char key[32];
        snprintf(key, sizeof(key), "%s_us", part_name(part));
        if (split_part(&operation->split, part))
            json_object_set_new(json, key,
                                json_real((double)split_part(&operation->split, part) / 1e3));
    }
    return json;
}

static void write_call(struct timeline *timeline, const struct operation *operation,
                       const char *name, json_t *arguments)
{
    write_slice(timeline, operation, 0,
                &(struct subrequest){.type = name, .length = operation->length}, arguments);
    for (const struct subrequest *subrequest = operation->subrequests;
         subrequest && subrequest < operation->subrequests + operation->subrequest_count;
         subrequest++) {
        char id[24]; /* as text, since it may not fit a double */
        snprintf(id, sizeof(id), "%" PRIu64, subrequest->id);
        write_slice(timeline, operation, 1 + subrequest->kind, subrequest,
                    subrequest->server ? json_pack("{ss ss*}", "server", subrequest->server, "id",
                                                   subrequest->kind == SUBREQUEST_STAGE ? NULL : id)
                                       : NULL);
    }
}

static int write_operation(void *context, const struct operation *operation)
{
    struct timeline *timeline = context;
    write_call(timeline, operation, op_name(operation->op), arguments_of(operation));
    return ferror(timeline->out);
}

static void write_slow_call(struct timeline *timeline, const struct slow_call *slow, bool returned)
{
    VECTOR(struct subrequest) subrequests = {0};
    CLEANUP(texts_free) text_list places = {0};
    FOR_EACH (step, slow->steps) {
        *PUSH(subrequests) = (struct subrequest){SUBREQUEST_SERVER, step->type,  step->server,
                                                 step->id,          step->start, step->length};
        FOR_EACH (stage, step->inside) {
            char *place = *PUSH(places) = must(malloc(PLACE_TEXT_SIZE));
            place_show(&stage->place, place);
            *PUSH(subrequests) = (struct subrequest){
                SUBREQUEST_STAGE, stage_word(&stage->place), place, 0, stage->start, stage->length};
        }
    }
    struct operation operation = {slow->op,
                                  slow->pid,
                                  slow->thread,
                                  slow->process,
                                  slow->path,
                                  slow->start,
                                  slow->length,
                                  slow->result,
                                  .split = slow->split,
                                  .subrequests = subrequests.items,
                                  .subrequest_count = subrequests.count};
    AUTO_FREE char *name = format("%s%s", op_name(slow->op), returned ? "" : " (has not returned)");
    write_call(timeline, &operation, name,
               returned ? arguments_of(&operation) : json_pack("{ss*}", "path", slow->path));
    free(subrequests.items);
}

static void write_note(struct timeline *timeline, const struct run *run, const char *category,
                       const char *name, struct range time)
{
    uint64_t start = MIN(time.from, time.to);
    write_event(timeline,
                json_pack("{ss ss ss si si sf sf s{ss ss}}", "ph", "X", "name", name, "cat",
                          category, "pid", NOTES_ID, "tid", NOTES_ID - equal(category, "gaps"),
                          "ts", (double)start / 1e3, "dur",
                          (double)(MAX(time.from, time.to) - start) / 1e3, "args", "from",
                          show_run_time(run, time.from, CLOCK_WITH_DATE | CLOCK_WITH_ZONE).text,
                          "to",
                          show_run_time(run, time.to, CLOCK_WITH_DATE | CLOCK_WITH_ZONE).text));
}

/* Without these, a time that was not recorded would look idle. */
static void write_hindsight(struct timeline *timeline, const struct run *run)
{
    const struct hindsight *hindsight = &run->hindsight;
    if (hindsight->incidents.count || hindsight->gaps.count)
        write_fact(timeline, "process_name", NOTES_ID, NOTES_ID,
                   json_pack("{ss}", "name", "Incidents and gaps"));
    FOR_EACH (incident, hindsight->incidents) {
        CLEANUP(incident_view_free) struct incident_view view = view_incident(run, incident);
        AUTO_FREE char *headline = describe_incident(&view, incident);
        write_note(timeline, run, "incidents", headline, incident->time);
    }
    FOR_EACH (gap, hindsight->gaps)
        write_note(timeline, run, "gaps", gap->clock_step ? "a step of the clock" : "not recorded",
                   (struct range){gap->from, gap->to});
}

void report_perfetto(FILE *out, const struct run *run, const struct report_options *options)
{
    struct timeline timeline = {out, .separator = "\n"};
    fputs("{\"displayTimeUnit\":\"ns\",", out);
    if (run->started > 0)
        fprintf(out, "\"metadata\":{\"time_zero\":\"%s\"},",
                show_iso_time(run_clock_time(run, 0)).text);
    fputs("\"traceEvents\":[", out);
    if (options->operations.read)
        options->operations.read(options->operations.source, write_operation, &timeline);
    else
        FOR_EACH (slow, run->profile.slowest)
            write_slow_call(&timeline, slow, true);
    FOR_EACH (call, run->profile.waiting)
        write_slow_call(&timeline, call, false);
    write_hindsight(&timeline, run);
    fputs("\n]}\n", out);
    map_free(&timeline.first_tracks);
    map_free(&timeline.processes);
    free(timeline.tracks.items);
}
