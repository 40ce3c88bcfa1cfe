#include "job/workload.h"

#include "base/clock.h"
#include "base/units.h"

#define SECTOR 512
#define DEFAULT_FILES 2000
#define DEFAULT_SMALL_FILE (4 * KIB)
#define DEFAULT_LARGE_FILE (64 * MIB)
#define DEFAULT_RANDOM_BLOCK (4 * KIB)
#define DEFAULT_SEQUENTIAL_BLOCK MIB
#define DEFAULT_TIME_LIMIT (4 * SECOND)

/* The first phase of each workload makes the files that the others use. */
static const struct preset {
    const char *workload, *name;
    enum action action;
} presets[] = {
    {"smallfile", "create", ACTION_CREATE},
    {"smallfile", "stat", ACTION_STAT},
    {"smallfile", "chmod", ACTION_CHMOD},
    {"smallfile", "read", ACTION_READ},
    {"smallfile", "delete", ACTION_DELETE},
    {"direct", "seq-write", ACTION_SEQUENTIAL_WRITE},
    {"direct", "seq-read", ACTION_SEQUENTIAL_READ},
    {"direct", "rand-write", ACTION_RANDOM_WRITE},
    {"direct", "rand-read", ACTION_RANDOM_READ},
};

static bool belongs(const struct preset *preset, const char *workload)
{
    return !workload || equal(workload, "default") || equal(workload, preset->workload);
}

/* A bit for each preset to measure. */
static int choose_presets(const struct workload_options *options, unsigned *chosen,
                          struct error *error)
{
    unsigned offered = 0;
    for (size_t i = 0; i < LENGTH(presets); i++)
        offered |= (unsigned)belongs(&presets[i], options->name) << i;
    if (!offered)
        return fail(error, -EINVAL, "there is no workload '%s'; use smallfile, direct or default",
                    options->name);
    *chosen = options->phases ? 0 : offered;
    AUTO_FREE char *list = options->phases ? COPY_TEXT(options->phases) : NULL;
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        size_t i = 0;
        while (i < LENGTH(presets) && !(offered >> i & 1 && equal(presets[i].name, name)))
            i++;
        if (i == LENGTH(presets))
            return fail(error, -EINVAL,
                        "this workload has no phase '%s'; smallfile has create, stat, chmod, read "
                        "and delete, and direct has seq-write, seq-read, rand-write and rand-read",
                        name);
        *chosen |= 1U << i;
    }
    return 0;
}

/* An explicit number of files is met however long it takes, unless a duration is given too. */
static void size_small_file_phase(struct workload_phase *phase,
                                  const struct workload_options *options)
{
    phase->files = options->files ?: DEFAULT_FILES;
    phase->file_size = options->file_size ?: DEFAULT_SMALL_FILE;
    phase->block_size = MIN(options->block_size ?: DEFAULT_SEQUENTIAL_BLOCK, phase->file_size);
    if (phase->action == ACTION_CREATE)
        phase->time_limit = options->duration ?: (options->files ? 0 : DEFAULT_TIME_LIMIT);
}

static int size_direct_phase(struct workload_phase *phase, const struct workload_options *options,
                             struct error *error)
{
    bool random = phase->action == ACTION_RANDOM_WRITE || phase->action == ACTION_RANDOM_READ;
    uint64_t size = options->file_size ?: MAX(DEFAULT_LARGE_FILE, options->block_size);
    uint64_t usual = random ? DEFAULT_RANDOM_BLOCK : DEFAULT_SEQUENTIAL_BLOCK;
    phase->files = 1;
    phase->block_size = options->block_size ?: MIN(usual, roundup(size, DEFAULT_RANDOM_BLOCK));
    phase->file_size =
        roundup(size, options->block_size
                          ?: MIN(DEFAULT_SEQUENTIAL_BLOCK, roundup(size, DEFAULT_RANDOM_BLOCK)));
    phase->depth = (unsigned)(options->depth ?: 1);
    phase->engine = options->engine ?: (phase->depth > 1 ? ENGINE_IO_URING : ENGINE_SYNC);
    phase->repeats = options->duration && phase->measured;
    if (phase->repeats || !options->file_size)
        phase->time_limit = phase->repeats ? options->duration : DEFAULT_TIME_LIMIT;
    if (phase->block_size % SECTOR)
        return fail(
            error, -EINVAL,
            "O_DIRECT needs a block size that is a multiple of %d bytes; try --block-size 4k",
            SECTOR);
    if (phase->block_size > roundup(size, DEFAULT_RANDOM_BLOCK))
        return fail(
            error, -EINVAL,
            "the block size is larger than the file; lower --block-size or raise --file-size");
    if (phase->engine == ENGINE_SYNC && phase->depth > 1)
        return fail(
            error, -EINVAL,
            "the sync engine does one thing at a time; use --engine io_uring, or --threads");
    return 0;
}

static int check_limits(const struct workload *workload, struct error *error)
{
    FOR_EACH (phase, workload->phases) {
        if (phase->block_size * workload->threads * MAX(phase->depth, 1) > MAX_BUFFER_BYTES)
            return fail(error, -E2BIG,
                        "threads x depth x block size is over %s of buffers; lower one of them",
                        show_size(MAX_BUFFER_BYTES).text);
        if ((double)workload->threads * (double)phase->files * (double)phase->file_size > 1e18)
            return fail(error, -E2BIG,
                        "threads x files x file size is over an exabyte; lower one of them");
    }
    return 0;
}

int workload_plan(struct workload *workload, const struct workload_options *options,
                  struct error *error)
{
    unsigned chosen;
    *workload = (struct workload){.threads = (unsigned)(options->threads ?: 1)};
    int result = choose_presets(options, &chosen, error);
    for (size_t i = 0; i < LENGTH(presets) && result == 0; i++) {
        bool first = i == 0 || !equal(presets[i].workload, presets[i - 1].workload),
             needed = chosen >> i & 1;
        for (size_t later = i + 1; first && later < LENGTH(presets); later++)
            needed |= chosen >> later & 1 && equal(presets[later].workload, presets[i].workload);
        if (!needed)
            continue;
        struct workload_phase *phase = PUSH(workload->phases);
        *phase = (struct workload_phase){presets[i].name, presets[i].action,
                                         .measured = chosen >> i & 1};
        if (is_small_file_action(phase->action))
            size_small_file_phase(phase, options);
        else
            result = size_direct_phase(phase, options, error);
    }
    return result ?: check_limits(workload, error);
}

uint64_t workload_space(const struct workload *workload)
{
    uint64_t small = 0, large = 0, most = 0;
    FOR_EACH (phase, workload->phases) {
        uint64_t bytes = workload->threads * phase->files * roundup(phase->file_size, 4 * KIB);
        if (is_small_file_action(phase->action))
            small = phase->action == ACTION_DELETE ? 0 : bytes;
        else
            large = bytes;
        most = MAX(most, small + large);
    }
    return most;
}

void workload_free(struct workload *workload)
{
    free(workload->phases.items);
}
