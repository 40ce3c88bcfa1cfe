/* A profile in a recording. Its figures follow from their lists in model/. */
#include "record/codec.h"

#include "base/clock.h"
#include "record/coder.h"

#define MAX_SERVERS 65536
#define MAX_REQUEST_TYPES 256

static void code_request_count(struct coder coder, const char *key, struct request_count *count)
{
    coder = code_object(coder, key);
    CODE_CHARS(coder, "type", count->type);
    code_role(coder, "role", &count->role);
    code_integer(coder, "count", &count->count);
    if (coder.reading)
        coder_require(coder,
                      allow_request_type(coder.reading->allowance, count->type, count->role));
}

static void code_requests(struct coder coder, const char *key, request_counts *counts)
{
    CODE_LIST(coder, key, *counts, SIZE_MAX, code_request_count);
    coder_require(coder, counts->count <= MAX_REQUEST_TYPES);
}

static void code_errnos(struct coder coder, const char *key, errno_counts *counts)
{
    if (!coder_has(coder, key, counts->count))
        return;
    for (struct coder list = code_array(coder, key);
         coder_has_item(list, coder.reading ? 0 : counts->count); list.index++) {
        struct coder item = code_object(list, NULL);
        struct errno_count row =
            coder.reading ? (struct errno_count){0} : counts->items[list.index];
        code_integer(item, "errno", &row.code);
        code_integer(item, "count", &row.count);
        if (coder.reading)
            errnos_add(counts, row.code, row.count);
    }
}

/* Its two keys stand among its owner's. */
static void code_tally(struct coder coder, const char *key, struct tally *tally)
{
    code_integer(coder, "count", &tally->count);
    code_split(coder, key, &tally->split);
}

// clang-format off
#define CODE_FIGURE(member, key)                                                                   \
    _Generic(member,                                                                               \
        uint64_t: code_counter,                                                                    \
        enum role: code_role,                                                                      \
        struct histogram: code_histogram,                                                          \
        struct sketch: code_sketch,                                                                \
        struct split: code_split,                                                                  \
        struct tally: code_tally,                                                                  \
        errno_counts: code_errnos,                                                                 \
        request_counts: code_requests)(coder, key, &(member))
// clang-format on

/* A recording has an owner's counters after its other figures, so each list is expanded twice. */
#define CODE_COMPOUND(type, member, key, ...)                                                      \
    if (!__builtin_types_compatible_p(type, uint64_t))                                             \
        CODE_FIGURE(owner->member, key);
#define CODE_COUNTER(type, member, key, ...)                                                       \
    if (__builtin_types_compatible_p(type, uint64_t))                                              \
        CODE_FIGURE(owner->member, key);

static void charge_for(struct coder coder, uint64_t memory)
{
    coder_charge(coder, memory, memory);
}

static void code_op_stats(struct coder coder, enum op op, uint64_t phase, struct op_stats *owner)
{
    code_op(coder, "op", &op);
    OP_FIGURES(CODE_COMPOUND)
    code_counter(coder, "phase", &phase);
    OP_FIGURES(CODE_COUNTER)
    charge_for(coder, op_stats_memory(owner));
}

static void code_ops(struct coder coder, struct profile *profile)
{
    struct coder list = code_array(coder, "ops");
    for (; coder_has_item(list, 0); list.index++) {
        struct coder item = code_object(list, NULL);
        enum op op = op_named(coder_text(item, "op"));
        uint64_t phase = coder_number(item, "phase");
        if (op != OP_NONE && phase < PROFILE_MAX_PHASES)
            code_op_stats(item, op, phase, profile_op(profile, phase, op));
        else
            coder_require(item, false);
    }
    for (size_t phase = 0; !coder.reading && phase < profile->phases.count; phase++)
        for (enum op op = 0; op < OP_COUNT; op++)
            if (profile_find_op(profile, phase, op))
                code_op_stats(code_object(list, NULL), op, phase, profile_op(profile, phase, op));
}

static void code_fetched(struct coder coder, struct profile *profile)
{
    struct coder list = code_array(coder, "fetched");
    for (; coder_has_item(list, 0); list.index++) {
        struct coder item = code_object(list, NULL);
        profile_phase(profile, coder_number(item, "phase") % PROFILE_MAX_PHASES)->fetched +=
            coder_number(item, "bytes");
    }
    for (uint64_t phase = 0; !coder.reading && phase < profile->phases.count; phase++)
        if (profile->phases.items[phase].fetched) {
            struct coder item = code_object(list, NULL);
            code_integer(item, "phase", &phase);
            code_integer(item, "bytes", &profile->phases.items[phase].fetched);
        }
}

static void code_server(struct coder coder, const char *key, struct server_stats *owner)
{
    coder = code_object(coder, key);
    CODE_CHARS(coder, "address", owner->address);
    CODE_NAME(coder, "name", owner->name);
    CODE_NAME(coder, "host", owner->host);
    SERVER_FIGURES(CODE_COMPOUND)
    SERVER_FIGURES(CODE_COUNTER)
    charge_for(coder, server_stats_memory(owner));
}

static void code_group(struct coder coder, struct group *owner)
{
    GROUP_FIGURES(CODE_COMPOUND)
    GROUP_FIGURES(CODE_COUNTER)
    charge_for(coder, group_memory(owner));
}

static void code_groups(struct coder coder, const char *key, struct groups *groups)
{
    struct coder list = code_array(coder, key);
    for (; coder_has_item(list, 0); list.index++) {
        struct coder item = code_object(list, NULL);
        const char *name = coder_text(item, "name");
        code_group(item, groups_get(groups, name, strlen(name)));
    }
    for (struct group *group = groups->first; !coder.reading && group; group = group->hh.next) {
        struct coder item = code_object(list, NULL);
        code_text(item, "name", &(char *){group->name});
        code_group(item, group);
    }
}

/* Reading goes through profile_interval(), which keeps them in order and bounds their number. */
static void code_intervals(struct coder coder, struct profile *profile)
{
    uint64_t length = coder.reading ? coder_number(coder, "interval_length") : 0;
    if (length > SECOND && length <= INT64_MAX)
        profile->interval_length = length;
    for (struct coder list = code_array(coder, "intervals");
         coder_has_item(list, profile->intervals.count); list.index++) {
        struct coder item = code_object(list, NULL);
        uint64_t start = coder.reading ? 0 : profile->intervals.items[list.index].start;
        code_integer(item, "start", &start);
        code_tally(item, "split",
                   coder.reading ? profile_interval(profile, start & INT64_MAX)
                                 : &profile->intervals.items[list.index].tally);
    }
    if (!coder.reading && profile->interval_length > SECOND)
        code_integer(coder, "interval_length", &profile->interval_length);
}

static void code_place(struct coder coder, struct server_place *place)
{
    char stage[16];
    SET_TEXT(stage, stage_name(place->kind));
    CODE_CHARS(coder, "stage", stage);
    CODE_NAME(coder, "host", place->host);
    CODE_NAME(coder, "daemon", place->daemon);
    CODE_NAME(coder, "culprit", place->culprit);
    CODE_AS(code_counter, coder, "depth", place->depth);
    if (coder.reading)
        place->kind = stage_named(stage);
    coder_require(coder, place->depth <= VISIT_MAX_HOPS);
    charge_for(coder, sizeof(*place) + REPORTED_ROW);
}

static void code_inner_stage(struct coder coder, const char *key, struct inner_stage *stage)
{
    coder = code_object(coder, key);
    code_place(coder, &stage->place);
    CODE_AS(code_counter, coder, "start", stage->start);
    code_counter(coder, "length", &stage->length);
}

static void code_culprit(struct coder coder, const char *key, struct culprit *culprit)
{
    char cause[32];
    coder = code_object(coder, key);
    SET_TEXT(cause, cause_name(culprit->cause));
    code_place(coder, &culprit->place);
    CODE_CHARS(coder, "cause", cause);
    code_counter(coder, "waited", &culprit->waited);
    if (coder.reading)
        culprit->cause = cause_named(cause);
}

/* Reading goes through culprits_add(), which keeps the index and bounds their number. */
static void code_culprits(struct coder coder, const char *key, struct culprits *culprits)
{
    if (!coder_has(coder, key, culprits->count))
        return;
    for (struct coder list = code_array(coder, key);
         coder_has_item(list, coder.reading ? 0 : culprits->count); list.index++) {
        struct culprit row = coder.reading ? (struct culprit){0} : culprits->items[list.index];
        code_culprit(list, NULL, &row);
        if (coder.reading)
            culprits_add(culprits, &row);
    }
}

static void code_symptom(struct coder coder, struct symptom *symptom)
{
    static const char *const keys[TEXT_COUNT] = {[TEXT_ADDRESS] = "address",
                                                 [TEXT_DAEMON] = "daemon",
                                                 [TEXT_HOST] = "host",
                                                 [TEXT_OBJECT] = "object",
                                                 [TEXT_ACTOR] = "actor"};
    if (coder.reading)
        symptom->kind = symptom_named(coder_text(coder, "kind"));
    else
        code_text(coder, "kind", &(char *){(char *)symptom_name(symptom->kind)});
    for (enum symptom_text text = 0; text < TEXT_COUNT; text++)
        if (coder.reading)
            symptom->texts[text] = coder_text(coder, keys[text]);
        else
            code_text_or_null(coder, keys[text], &(char *){(char *)symptom->texts[text]});
    code_op(coder, "op", &symptom->op);
    code_counter(coder, "calls", &symptom->calls);
    code_counter(coder, "waited", &symptom->waited);
    code_counter(coder, "in_requests", &symptom->in_requests);
    code_counter(coder, "amount", &symptom->amount);
    code_counter(coder, "longest", &symptom->longest);
    code_counter(coder, "start", &symptom->start);
    code_counter(coder, "end", &symptom->end);
    charge_for(coder, symptom_memory(symptom));
}

/* Reading goes through symptoms_add(), which copies the texts and bounds the number of rows. */
static void code_symptoms(struct coder coder, const char *key, struct symptoms *symptoms)
{
    if (!coder_has(coder, key, symptoms->count))
        return;
    for (struct coder list = code_array(coder, key);
         coder_has_item(list, coder.reading ? 0 : symptoms->count); list.index++) {
        struct symptom row = coder.reading ? (struct symptom){0} : symptoms->items[list.index];
        code_symptom(code_object(list, NULL), &row);
        if (coder.reading && row.kind != SYMPTOM_COUNT)
            symptoms_add(symptoms, &row);
    }
}

static void code_client_load(struct coder coder, const char *key, struct client_load *client)
{
    coder = code_object(coder, key);
    CODE_CHARS(coder, "name", client->name);
    CODE_AS(code_counter, coder, "own", client->own);
    code_counter(coder, "requests", &client->requests);
    code_counter(coder, "bytes", &client->bytes);
    code_counter(coder, "time", &client->time);
    charge_for(coder, sizeof(*client) + REPORTED_ROW);
}

static void code_work_load(struct coder coder, const char *key, struct work_load *work)
{
    coder = code_object(coder, key);
    code_counter(coder, "messages", &work->messages);
    code_counter(coder, "bytes", &work->bytes);
    code_counter(coder, "time", &work->time);
}

static void code_recovery_load(struct coder coder, const char *key, struct recovery_load *load)
{
    coder = code_object(coder, key);
    for (enum work_kind kind = 0; kind < WORK_COUNT; kind++) {
        struct work_load *work = &load->work[kind];
        if (coder_has(coder, work_name(kind), work->messages || work->bytes || work->time))
            code_work_load(coder, work_name(kind), work);
    }
    code_counter(coder, "requests", &load->requests);
    code_counter(coder, "bytes", &load->bytes);
    code_counter(coder, "time", &load->time);
    code_counter(coder, "held", &load->held);
}

static void code_daemon_load(struct coder coder, const char *key, struct daemon_load *daemon)
{
    coder = code_object(coder, key);
    CODE_CHARS(coder, "host", daemon->host);
    CODE_CHARS(coder, "name", daemon->name);
    code_role(coder, "role", &daemon->role);
    code_counter(coder, "watched", &daemon->watched);
    code_counter(coder, "cpu", &daemon->cpu);
    code_counter(coder, "run_queue", &daemon->run_queue);
    code_counter(coder, "disk", &daemon->disk);
    if (coder_has(coder, "recovery", has_recovery(&daemon->recovery)))
        code_recovery_load(coder, "recovery", &daemon->recovery);
    CODE_LIST(coder, "clients", daemon->clients, 2 * DAEMON_MAX_CLIENTS + 1, code_client_load);
    charge_for(coder, sizeof(*daemon) + REPORTED_ROW);
}

static void code_step(struct coder coder, const char *key, struct step *step)
{
    coder = code_object(coder, key);
    CODE_CHARS(coder, "server", step->server);
    CODE_CHARS(coder, "type", step->type);
    code_role(coder, "role", &step->role);
    code_split(coder, "split", &step->split);
    code_counter(coder, "id", &step->id);
    CODE_AS(code_counter, coder, "start", step->start);
    code_counter(coder, "length", &step->length);
    CODE_NAME(coder, "name", step->name);
    if (coder_has(coder, "inside", step->inside.count))
        CODE_LIST(coder, "inside", step->inside, STEP_MAX_INSIDE, code_inner_stage);
}

static void code_slow_call(struct coder coder, const char *key, struct slow_call *slow)
{
    coder = code_object(coder, key);
    code_op(coder, "op", &slow->op);
    CODE_CHARS(coder, "process", slow->process);
    code_text_or_null(coder, "path", &slow->path);
    if (coder_has(coder, "workload", slow->workload))
        code_text_or_null(coder, "workload", &slow->workload);
    code_split(coder, "split", &slow->split);
    CODE_LIST(coder, "steps", slow->steps, PROFILE_MAX_STEPS, code_step);
    CODE_AS(code_counter, coder, "pid", slow->pid);
    CODE_AS(code_counter, coder, "thread", slow->thread);
    CODE_AS(code_counter, coder, "phase", slow->phase);
    code_counter(coder, "start", &slow->start);
    code_counter(coder, "length", &slow->length);
    CODE_AS(code_counter, coder, "result", slow->result);
    code_counter(coder, "requests", &slow->requests);
}

static void code_layer_differences(struct coder coder, const char *key, uint64_t *counts)
{
    bool any = false;
    for (enum layer_difference each = 0; each < DIFFERS_COUNT; each++)
        any |= counts[each] != 0;
    if (!coder_has(coder, key, any))
        return;
    coder = code_object(coder, key);
    for (enum layer_difference each = 0; each < DIFFERS_COUNT; each++)
        code_counter(coder, layer_difference_name(each), &counts[each]);
}

static void code_profile(struct coder coder, struct profile *owner)
{
    code_ops(coder, owner);
    CODE_LIST(coder, "servers", owner->servers, SIZE_MAX, code_server);
    coder_require(coder, owner->servers.count <= MAX_SERVERS);
    code_intervals(coder, owner);
    CODE_LIST(coder, "slowest", owner->slowest, PROFILE_MAX_WAITING, code_slow_call);
    CODE_LIST(coder, "waiting", owner->waiting, PROFILE_MAX_WAITING, code_slow_call);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        if (coder_has(coder, grouping_plural(by), owner->groups[by].first))
            code_groups(coder, grouping_plural(by), &owner->groups[by]);
    code_fetched(coder, owner);
    code_culprits(coder, "culprits", &owner->culprits);
    code_symptoms(coder, "symptoms", &owner->symptoms);
    if (coder_has(coder, "loads", owner->loads.count))
        CODE_LIST(coder, "loads", owner->loads, MOST_DAEMON_LOADS, code_daemon_load);
    coder_charge(coder, 0, owner->loads.count * MOST_DAEMON_LOADS);
    code_counter(coder, "end", &owner->end);
    PROFILE_FIGURES(CODE_COMPOUND)
    PROFILE_FIGURES(CODE_COUNTER)
    code_layer_differences(coder, "layer_differences", owner->layer_differences);
    uint64_t of_phases = owner->phases.count * sizeof(struct phase_stats);
    coder_charge(coder, of_phases, of_phases / 4);
}

json_t *encode_profile(const struct profile *profile)
{
    struct coder coder = {json_object()};
    code_profile(coder, (struct profile *)profile);
    return coder.json;
}

bool decode_profile(json_t *json, struct profile *profile, struct allowance *allowance)
{
    struct decoding reading = {allowance};
    code_profile((struct coder){json, .reading = &reading}, profile);
    return !reading.unsound;
}
