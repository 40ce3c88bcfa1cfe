#include "review/chosen_calls.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "record/recording.h"

struct choosing {
    const struct call_source *source;
    int64_t shift;
    operation_visitor *visit;
    void *context;
};

static int visit_if_chosen(void *context, const struct operation *found)
{
    const struct choosing *choosing = context;
    const struct call_source *source = choosing->source;
    struct operation operation = *found;
    operation.start = shifted(found->start, choosing->shift);
    uint64_t end = operation.start + operation.length;
    if (end < source->window.from || end >= source->window.to ||
        !chooses_call(&source->choice, operation.op, operation.path, operation.length))
        return 0;
    return choosing->visit(choosing->context, &operation);
}

static int read_chosen(void *call_source, operation_visitor *visit, void *context)
{
    const struct call_source *source = call_source;
    int result = 0;
    FOR_EACH (file, source->files) {
        struct operation_source all =
            source->captured ? resplit_operations(file->path) : recording_operations(file->path);
        result = result
                     ?: all.read(all.source, visit_if_chosen,
                                 &(struct choosing){source, file->shift, visit, context});
    }
    return result;
}

struct operation_source chosen_operations(const struct call_source *source)
{
    return (struct operation_source){read_chosen, (void *)source};
}

struct adding {
    const struct run *run;
    struct profile *sum;
};

static enum role role_at(const struct run *run, const char *address)
{
    FOR_EACH (server, run->profile.servers)
        if (equal(server->address, address ?: ""))
            return server->role;
    return ROLE_UNKNOWN;
}

static struct slow_call slow_call_of(const struct run *run, const struct operation *operation)
{
    struct slow_call call = {operation->op,
                             operation->pid,
                             operation->thread,
                             .path = operation->path ? COPY_TEXT(operation->path) : NULL,
                             .start = operation->start,
                             .length = operation->length,
                             .result = operation->result,
                             .split = operation->split};
    text_fit(call.process, sizeof(call.process), operation->process);
    FOR_EACH (phase, run->phases)
        if (phase->start <= operation->start)
            call.phase = (uint32_t)(phase - run->phases.items);
    for (size_t i = 0; i < operation->subrequest_count; i++) {
        const struct subrequest *request = &operation->subrequests[i];
        if (request->kind != SUBREQUEST_SERVER || call.requests++ >= PROFILE_MAX_STEPS)
            continue;
        struct step *step = PUSH(call.steps);
        *step = (struct step){.role = role_at(run, request->server),
                              .id = request->id,
                              .start = request->start,
                              .length = request->length};
        text_fit(step->server, sizeof(step->server), request->server ?: "");
        text_fit(step->type, sizeof(step->type), request->type);
    }
    return call;
}

static void add_to_group(struct profile *sum, enum grouping by, const char *name, size_t length,
                         const struct slow_call *call)
{
    group_add_call(groups_get(&sum->groups[by], name, length), call->op, call->result, call->length,
                   &call->split);
}

static int add_operation(void *context, const struct operation *operation)
{
    const struct adding *adding = context;
    struct profile *sum = adding->sum;
    CLEANUP(slow_call_free) struct slow_call call = slow_call_of(adding->run, operation);
    struct op_stats *stats = profile_op(sum, call.phase, call.op);
    histogram_add(&stats->latency, call.length);
    split_add(&stats->split, &call.split);
    op_stats_count_errors(stats, call.result, 1);
    stats->bytes += op_moves_bytes(call.op) && call.result > 0 ? (uint64_t)call.result : 0;
    stats->local += !call.requests && !call.split.ns[CAUSE_DISK];
    stats->estimated += operation->estimated;
    stats->estimated_time += operation->estimated ? call.length : 0;
    FOR_EACH (step, call.steps)
        requests_add(&stats->requests, step->type, step->role, 1);
    add_to_group(sum, BY_PROCESS, call.process, strlen(call.process), &call);
    const char *slash = call.path ? strrchr(call.path, '/') : NULL;
    if (slash) {
        add_to_group(sum, BY_DIRECTORY, call.path, (size_t)MAX(slash - call.path, 1), &call);
        add_to_group(sum, BY_FILE, call.path, strlen(call.path), &call);
    }
    profile_add_to_intervals(sum, 1, call.start + call.length, call.length, &call.split);
    profile_keep_if_slow(sum, &call);
    return 0;
}

int sum_operations(const struct call_source *source, const struct run *run, struct profile *sum)
{
    FOR_EACH (server, run->profile.servers)
        server_stats_merge(profile_server(sum, server->address), server);
    sum->lost_events = run->profile.lost_events;
    int result = read_chosen((void *)source, add_operation, &(struct adding){run, sum});
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        groups_trim(&sum->groups[by], PROFILE_MAX_GROUPS);
    return result;
}

static void add_excerpt(struct window_sum *sum, struct window_sum *more, const struct excerpt *file)
{
    struct range range = {MAX(shifted(more->range.from, file->shift), file->begin),
                          shifted(more->range.to, file->shift)};
    if (file->shift)
        profile_shift(&more->profile, file->shift);
    window_sum_add(sum, &more->profile, range);
}

int sum_captures(const struct call_source *source, struct resplit_options options,
                 struct window_sum *sum, struct error *error)
{
    int result = 0;
    FOR_EACH (file, source->files) {
        struct window_sum own = {0};
        /* The evidence of a stall may begin with seconds that the last one's has too. */
        uint64_t from = MAX(source->window.from, sum->range.to);
        options.choice = source->choice;
        options.window =
            (struct range){shifted(from, -file->shift), shifted(source->window.to, -file->shift)};
        int outcome = resplit_window(file->path, &options, &own, error);
        if (outcome == 0 && own.range.to)
            add_excerpt(sum, &own, file);
        profile_free(&own.profile);
        result = outcome ?: result;
    }
    sum->unsound = result < 0;
    return sum->range.to ? 0 : result;
}

static void keep_calls(slow_calls *to, const slow_calls *from, const struct call_choice *choice)
{
    FOR_EACH (call, *from)
        if (chooses_op(choice, call->op))
            *PUSH(*to) = slow_call_copy(call);
}

void keep_chosen_ops(struct profile *profile, const struct call_choice *choice)
{
    struct profile kept = {profile->end, .lost_events = profile->lost_events};
    for (size_t phase = 0; phase < profile->phases.count; phase++)
        FOR_OPS (op, stats, profile, phase)
            if (chooses_op(choice, op))
                op_stats_merge(profile_op(&kept, phase, op), stats);
    FOR_EACH (server, profile->servers)
        server_stats_merge(profile_server(&kept, server->address), server);
    keep_calls(&kept.slowest, &profile->slowest, choice);
    keep_calls(&kept.waiting, &profile->waiting, choice);
    profile_free(profile);
    *profile = kept;
}

char *describe_choice(const struct call_choice *choice)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    if (choice->path)
        fprintf(out, ", beneath %s", choice->path);
    for (enum op op = 0; op < OP_COUNT; op++)
        if (choice->ops >> op & 1)
            fprintf(out, ", %s", op_name(op));
    if (choice->min_latency)
        fprintf(out, ", %s or slower", show_duration((double)choice->min_latency).text);
    fclose(out);
    return text_as_utf8(size ? text + strlen(", ") : "");
}
