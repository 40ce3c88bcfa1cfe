/* Where each small file lies. */
#include "load/small.h"

#include "base/random.h"

#include <inttypes.h>

uint64_t small_folder_number(const struct small_job *job, uint64_t file)
{
    if (!job->files_per_dir)
        return 0;
    return job->hashed ? random_mix(file) % howmany(job->files, job->files_per_dir)
                       : file / job->files_per_dir;
}

/* The folder's number, with a level for each of its digits in base `dirs_per_dir`. */
static int write_folders(char *out, uint64_t number, uint64_t base)
{
    int length = number >= base ? write_folders(out, number / base, base) : 0;
    return length + sprintf(out + length, "d_%03" PRIu64 "/", number % base);
}

char *small_folder_name(const struct small_job *job, enum small_tree tree, uint64_t folder,
                        char name[MAX_NAME_BYTES])
{
    char *out = stpcpy(name, tree == TREE_OF_SOURCES ? "src/" : "dst/");
    return out + write_folders(out, folder, job->dirs_per_dir);
}

void small_name(const struct runner *runner, enum small_tree tree, uint64_t file,
                const char *ending, char name[MAX_NAME_BYTES])
{
    const struct small_job *job = &runner->job->small;
    if (!job->files_per_dir) {
        /* By hand, since printf would take a tenth of a stat's time. */
        char digits[24], *first = digits + sizeof(digits);
        for (*--first = '\0'; file || first > digits + sizeof(digits) - 8; file /= 10)
            *--first = (char)('0' + file % 10);
        *name = tree == TREE_OF_SOURCES ? 'f' : 'r';
        stpcpy(stpcpy(name + 1, first), ending);
        return;
    }
    char *out = small_folder_name(job, tree, small_folder_number(job, file), name);
    sprintf(out, "%s_%02" PRIu64 "_%" PRIu64 "_%s%s", job->prefix, runner->number, file,
            job->suffix, ending);
}
