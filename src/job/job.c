/* The names and sizes of a job's files. They are worked out when needed, and never stored. */
#include "job/job.h"

#include "base/random.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>

#define LARGEST_OF_MEAN 8
#define TREE_OBJECTS 3263
#define OBJECT_TO_SOURCE 20

static const char *const small_ops[SMALL_OP_COUNT] = {
    "create",       "stat",     "chmod",     "read",
    "delete",       "append",   "overwrite", "truncate-overwrite",
    "readdir",      "ls-l",     "rename",    "delete-renamed",
    "cleanup",      "symlink",  "mkdir",     "rmdir",
    "setxattr",     "getxattr", "swift-get", "swift-put",
    "await-create",
};

const char *small_op_name(enum small_op op)
{
    return small_ops[op];
}

enum small_op small_op_named(const char *name)
{
    enum small_op op = 0;
    while (op < SMALL_OP_COUNT && strcasecmp(small_ops[op], name) != 0)
        op++;
    return op;
}

const char *tree_step_name(enum tree_step step)
{
    static const char *const names[] = {"create", "patch", "compile", "read", "stat", "delete"};
    return names[step];
}

bool job_only_reads(const struct job *job)
{
    const struct block_job *blocks = &job->blocks;
    enum small_op op = job->small.op;
    if (job->kind == JOB_TREE)
        return job->tree.step == TREE_READ || job->tree.step == TREE_STAT;
    if (job->kind == JOB_BLOCKS)
        return !blocks->unlinks &&
               (engine_visits_files(blocks->engine) ? blocks->engine == ENGINE_FILE_STAT
                                                    : blocks->reads && !blocks->reads_back);
    return op == SMALL_STAT || op == SMALL_READ || op == SMALL_READDIR || op == SMALL_LS_L ||
           op == SMALL_GETXATTR || op == SMALL_SWIFT_GET;
}

uint64_t job_smallest_block(const struct block_job *blocks)
{
    uint64_t reading = blocks->blocks[READING].range.least,
             writing = blocks->blocks[WRITING].range.least;
    return blocks->reads && blocks->writes ? MIN(reading, writing)
                                           : (blocks->reads ? reading : writing);
}

uint64_t job_largest_block(const struct job *job)
{
    const struct block_job *blocks = &job->blocks;
    if (job->kind != JOB_BLOCKS)
        return job->kind == JOB_TREE ? 256 * KIB : job->small.record_size;
    return MAX(blocks->reads ? blocks->blocks[READING].range.most : 0,
               blocks->writes ? blocks->blocks[WRITING].range.most : 0);
}

struct extent job_extent(const struct job *job, uint64_t thread, uint64_t file)
{
    const struct block_job *blocks = &job->blocks;
    uint64_t block = job_smallest_block(blocks);
    uint64_t offset = blocks->offset + thread * blocks->offset_step;
    if (!blocks->file_size.least) {
        uint64_t each = blocks->size / blocks->files;
        return (struct extent){offset,
                               each + (file < blocks->size % blocks->files / block ? block : 0)};
    }
    uint64_t choice = random_mix(file), size = blocks->file_size.least;
    if (blocks->file_size.most > size) {
        size += random_below(&choice, blocks->file_size.most - size + 1);
        size = MAX(size - size % block, block);
    }
    return (struct extent){offset, size > offset ? size - offset : 0};
}

static bool listed_name(const char *list, uint64_t file, char name[MAX_NAME_BYTES])
{
    size_t length = 0;
    for (const char *at = list; *at; at++) {
        bool escaped = at[0] == '\\' && at[1] == ':';
        at += escaped;
        if (*at == ':' && !escaped && file-- == 0)
            break;
        if (file == 0 && (*at != ':' || escaped))
            name[length++] = *at;
    }
    name[length] = '\0';
    return true;
}

bool job_file_name(const struct job *job, uint64_t thread, uint64_t file, char name[MAX_NAME_BYTES])
{
    if (job->blocks.listed && file != UINT64_MAX)
        return listed_name(job->blocks.names, file, name);
    size_t used = 0;
    for (const char *at = job->blocks.names; *at && used < MAX_NAME_BYTES;) {
        char *out = name + used;
        size_t room = MAX_NAME_BYTES - used;
        const char *keyword = job->blocks.listed || *at != '$' ? "" : at;
        if (strncasecmp(keyword, "$jobname", 8) == 0) {
            used += (size_t)snprintf(out, room, "%s", job->name);
            at += 8;
        } else if (strncasecmp(keyword, "$jobnum", 7) == 0) {
            used += (size_t)snprintf(out, room, "%" PRIu64, thread);
            at += 7;
        } else if (strncasecmp(keyword, "$filenum", 8) == 0 && file != UINT64_MAX) {
            used += (size_t)snprintf(out, room, "%" PRIu64, file);
            at += 8;
        } else {
            name[used++] = *at++;
        }
    }
    name[MIN(used, MAX_NAME_BYTES - 1)] = '\0';
    return used < MAX_NAME_BYTES;
}

static double uniform(uint64_t seed, uint64_t key)
{
    uint64_t state = random_mix(seed) + key;
    return random_fraction(&state);
}

uint64_t small_file_size(const struct job *job, uint64_t thread, uint64_t file)
{
    const struct small_job *small = &job->small;
    if (!small->exponential || !small->file_size)
        return small->file_size;
    double size = -log(1 - uniform(job->seed + thread, file)) * (double)small->file_size;
    uint64_t unit = small->direct ? 4 * KIB : KIB;
    return MAX(MIN((uint64_t)size, LARGEST_OF_MEAN * small->file_size) / unit, 1) * unit;
}

/* The median and the 90th and 99th percentiles are those of compilebench's tree. */
static uint64_t size_at(double share)
{
    static const struct {
        double share, size;
    } points[] = {{0, 64},      {0.1, 520},    {0.5, 4055},   {0.75, 9500},
                  {0.9, 26112}, {0.95, 40000}, {0.99, 96959}, {1, 340000}};
    size_t i = 0;
    while (points[i + 1].share < share)
        i++;
    double between = (share - points[i].share) / (points[i + 1].share - points[i].share);
    return (uint64_t)(points[i].size * pow(points[i + 1].size / points[i].size, between));
}

uint64_t tree_source_size(const struct job *job, uint64_t file)
{
    return size_at(uniform(job->seed, file));
}

uint64_t tree_object_size(const struct job *job, uint64_t file)
{
    bool has_one = file * TREE_OBJECTS % TREE_FILES < TREE_OBJECTS;
    return has_one ? OBJECT_TO_SOURCE * tree_source_size(job, file) : 0;
}
