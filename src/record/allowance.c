#include "record/allowance.h"

#include "base/units.h"

#include <inttypes.h>

#define FREE_MEMORY (64 * MIB)
#define MEMORY_PER_BYTE 256
/* A job with thousands of threads that did nothing makes a small file of many like values. */
#define FIRST_BYTES (96 * KIB)
#define MEMORY_PER_FIRST_BYTE 2048
#define FREE_WORK (128 * MIB)
#define WORK_PER_BYTE 2048
#define FREE_OPERATIONS 16384
#define OPERATIONS_PER_BYTE 4
#define WORK_PER_CHARACTER 6 /* of the JSON parser, even for a blank */
#define MOST_REQUEST_TYPES 1024
#define MOST_REAL_PHASES 1024   /* no workload has more jobs */
#define REPORTED_JOB (64 * KIB) /* a phase in fio's format */

void allowance_free(struct allowance *allowance)
{
    map_free(&allowance->request_types);
}

static bool is_within(const struct allowance *allowance)
{
    return !allowance->exceeded[0];
}

#define EXCEED(allowance, ...)                                                                     \
    snprintf((allowance)->exceeded, sizeof((allowance)->exceeded), __VA_ARGS__)

bool allow(struct allowance *allowance, uint64_t memory, uint64_t work)
{
    uint64_t size = allowance->file_size;
    uint64_t most_memory =
        FREE_MEMORY + MEMORY_PER_BYTE * size + MEMORY_PER_FIRST_BYTE * MIN(size, FIRST_BYTES);
    uint64_t most_work = FREE_WORK + WORK_PER_BYTE * size;
    allowance->memory += memory;
    allowance->work += work;
    if (allowance->memory > most_memory)
        EXCEED(allowance, "%s of memory", show_size((double)most_memory).text);
    else if (allowance->work > most_work)
        EXCEED(allowance, "%s of values in all", show_size((double)most_work).text);
    return is_within(allowance);
}

bool allow_operations(struct allowance *allowance, uint64_t count)
{
    uint64_t most = FREE_OPERATIONS + OPERATIONS_PER_BYTE * allowance->file_size;
    allowance->operations += count;
    if (allowance->operations > most)
        EXCEED(allowance, "%" PRIu64 " operations", most);
    return is_within(allowance);
}

/* Lists of requests are searched from end to end whenever they are added up. */
bool allow_request_type(struct allowance *allowance, const char *type, enum role role)
{
    map_set(&allowance->request_types, map_key(role, type, strlen(type)), 1);
    if (allowance->request_types.count > MOST_REQUEST_TYPES)
        EXCEED(allowance, "%d types of request", MOST_REQUEST_TYPES);
    return allow(allowance, 0, 2 * allowance->request_types.count);
}

/* Each table that gains a group is sorted and hashed anew. */
bool allow_merge(struct allowance *allowance, const struct profile *sum, const struct profile *more)
{
    uint64_t work = 0;
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        if (more->groups[by].first)
            FOR_GROUPS (group, sum->groups[by])
                work += 8 + group->hh.keylen / 8;
    return allow(allowance, 0, work);
}

/* Some formats repeat these in every row. */
static uint64_t heading_bytes(const struct run *run)
{
    uint64_t bytes = 0;
    FOR_EACH (phase, run->phases)
        bytes = MAX(bytes, strlen(phase->name));
    FOR_EACH (setting, run->point)
        bytes += strlen(setting->name) + strlen(setting->value);
    return bytes + strlen(run->path ?: "") + strlen(run->filesystem ?: "") +
           strlen(run->label ?: "");
}

/* A report compares each server with every other, and gives each key of a sweep a column. */
bool allow_report(struct allowance *allowance, const struct run *run)
{
    uint64_t servers = run->profile.servers.count,
             rows = run->phases.count + run->clients.count + servers;
    FOR_EACH (phase, run->profile.phases)
        for (enum op op = 0; op < OP_COUNT; op++)
            rows += phase->ops[op] != NULL;
    uint64_t memory =
        rows * heading_bytes(run) + (run->notes.count + 4 * run->point.count) * REPORTED_ROW;
    if (run->phases.count > MOST_REAL_PHASES)
        memory += run->phases.count * REPORTED_JOB;
    return allow(allowance, memory, memory + 16 * servers * servers);
}

/* The sizes are jansson's, with malloc's overhead. A comma stands for the value after it. */
static uint64_t parsed_json_memory(const char *text, size_t size)
{
    static const uint16_t costs[UINT8_MAX + 1] = {
        ['{'] = 256, ['['] = 160, [','] = 48, [':'] = 48, ['"'] = 48};
    uint64_t memory = size;
    bool in_string = false;
    for (size_t at = 0; at < size; at++) {
        memory += in_string ? 1 : costs[(uint8_t)text[at]];
        in_string ^= text[at] == '"';
        at += in_string && text[at] == '\\';
    }
    return memory;
}

json_t *parse_allowed(const char *text, size_t size, struct allowance *allowance)
{
    uint64_t parsed = parsed_json_memory(text, size);
    bool allowed = allow(allowance, parsed, parsed + WORK_PER_CHARACTER * size);
    return allowed ? json_loadb(text, size, 0, NULL) : NULL;
}

uint64_t op_stats_memory(const struct op_stats *owner)
{
    uint64_t memory = sizeof(*owner) + REPORTED_ROW;
    OP_FIGURES(MEASURE_FIGURE)
    return memory;
}

uint64_t server_stats_memory(const struct server_stats *owner)
{
    uint64_t memory = sizeof(*owner) + REPORTED_ROW;
    SERVER_FIGURES(MEASURE_FIGURE)
    return memory;
}

uint64_t group_memory(const struct group *owner)
{
    uint64_t memory = sizeof(*owner) + strlen(owner->name);
    GROUP_FIGURES(MEASURE_FIGURE)
    return memory;
}

uint64_t symptom_memory(const struct symptom *symptom)
{
    uint64_t memory = 2 * sizeof(*symptom);
    for (enum symptom_text text = 0; text < TEXT_COUNT; text++)
        memory += strlen(symptom->texts[text] ?: "");
    return memory;
}

static uint64_t kept_operations_memory(const slow_calls *list)
{
    uint64_t memory = list->capacity * sizeof(struct slow_call);
    FOR_EACH (each, *list)
        memory += strlen(each->path ?: "") + strlen(each->workload ?: "") +
                  each->steps.capacity * sizeof(struct step);
    return memory;
}

uint64_t profile_memory(const struct profile *owner)
{
    uint64_t memory = owner->phases.count * sizeof(struct phase_stats) +
                      owner->intervals.capacity * sizeof(struct interval) +
                      kept_operations_memory(&owner->slowest) +
                      kept_operations_memory(&owner->waiting);
    FOR_EACH (phase, owner->phases)
        for (enum op op = 0; op < OP_COUNT; op++)
            memory += phase->ops[op] ? op_stats_memory(phase->ops[op]) : 0;
    FOR_EACH (server, owner->servers)
        memory += server_stats_memory(server);
    FOR_EACH (symptom, owner->symptoms)
        memory += symptom_memory(symptom);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        FOR_GROUPS (group, owner->groups[by])
            memory += group_memory(group);
    PROFILE_FIGURES(MEASURE_FIGURE)
    return memory;
}
