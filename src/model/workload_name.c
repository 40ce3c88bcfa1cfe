#include "model/workload_name.h"

#include "base/text.h"
#include "base/util.h"

#define OPENING_SIZE 16

static const char *const part_names[WORKLOAD_PART_COUNT] = {
    [WORKLOAD_NAMESPACE] = "namespace", [WORKLOAD_POD] = "pod",
    [WORKLOAD_CONTAINER] = "container", [WORKLOAD_VOLUME] = "volume",
    [WORKLOAD_UNIT] = "unit",           [WORKLOAD_JOB] = "slurm_job",
    [WORKLOAD_STEP] = "slurm_step",     [WORKLOAD_USER] = "user",
};

/* In the order of the words. Each is left out if the workload lacks its part. */
static const struct phrase {
    enum workload_part part;
    const char *before, *after;
    const char *ends;   /* the characters that end the name */
    const char *joiner; /* in place of `before` when it follows the part `follows` */
    enum workload_part follows;
} phrases[] = {
    {WORKLOAD_NAMESPACE, "pod ", "/", " ,/"},
    {WORKLOAD_POD, "pod ", "", " ,/", "", WORKLOAD_NAMESPACE},
    {WORKLOAD_CONTAINER, "container ", "", " ,"},
    {WORKLOAD_VOLUME, "volume ", "", " ,"},
    {WORKLOAD_UNIT, "unit ", "", " ,"},
    {WORKLOAD_JOB, "Slurm job ", "", " ,."},
    {WORKLOAD_STEP, "step ", "", " ,", ".", WORKLOAD_JOB},
    {WORKLOAD_USER, "user ", "", " ,", " of ", WORKLOAD_JOB},
};

const char *workload_part_name(enum workload_part part)
{
    return part_names[part];
}

void workload_name_set(struct workload_name *workload, enum workload_part part, const char *name,
                       size_t length)
{
    if (!length || !name[0])
        return;
    char *copy = must(strndup(name, length));
    free(workload->parts[part]);
    workload->parts[part] = copy;
}

/* What stands before a part, given the parts before it. */
static void write_opening(char opening[static OPENING_SIZE], const struct phrase *phrase,
                          const struct workload_name *workload, bool first)
{
    if (phrase->joiner && workload->parts[phrase->follows])
        snprintf(opening, OPENING_SIZE, "%s", phrase->joiner);
    else
        snprintf(opening, OPENING_SIZE, "%s%s", first ? "" : ", ", phrase->before);
}

char *workload_name_words(const struct workload_name *workload)
{
    AUTO_FREE char *words = NULL;
    size_t size;
    FILE *out = must(open_memstream(&words, &size));
    for (const struct phrase *phrase = phrases; phrase < phrases + LENGTH(phrases); phrase++) {
        const char *name = workload->parts[phrase->part];
        char opening[OPENING_SIZE];
        if (!name)
            continue;
        write_opening(opening, phrase, workload, ftell(out) == 0);
        fputs(opening, out);
        for (; *name; name++)
            fprintf(out, strchr(phrase->ends, *name) ? "\\x%02x" : "%c", *name);
        fputs(phrase->after, out);
    }
    fclose(out);
    return text_as_utf8(words);
}

struct workload_name workload_name_parse(const char *words)
{
    struct workload_name workload = {0};
    const char *rest = words;
    for (const struct phrase *phrase = phrases; phrase < phrases + LENGTH(phrases); phrase++) {
        char opening[OPENING_SIZE];
        write_opening(opening, phrase, &workload, rest == words);
        if (!starts_with(rest, opening))
            continue;
        const char *name = rest + strlen(opening);
        size_t length = strcspn(name, phrase->ends);
        if (!length || !starts_with(name + length, phrase->after))
            continue;
        workload_name_set(&workload, phrase->part, name, length);
        rest = name + length + strlen(phrase->after);
    }
    if (*rest)
        workload_name_free(&workload);
    return workload;
}

bool workload_is_only_a_user(const char *words)
{
    return starts_with(words, "user ");
}

void workload_name_free(struct workload_name *workload)
{
    for (enum workload_part part = 0; part < WORKLOAD_PART_COUNT; part++)
        free(workload->parts[part]);
    *workload = (struct workload_name){0};
}
