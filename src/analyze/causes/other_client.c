/* Another client uses the same files or folder, so the server has to pass them back and forth. */
#include "analyze/causes/causes.h"

#define SHARING (OF(SHARED_SIZE) | OF(SHARED_FILE) | OF(SHARED_FOLDER))

static const struct {
    enum symptom_kind symptom;
    enum trouble_kind trouble;
    const char *headline;
} ways[] = {
    {SYMPTOM_SHARED_SIZE, TROUBLE_SIZES_OF_WRITTEN,
     "another client is writing the files that you read the sizes of"},
    {SYMPTOM_SHARED_FILE, TROUBLE_SHARED_FILE, "another client is using the same files"},
    {SYMPTOM_SHARED_FOLDER, TROUBLE_SHARED_FOLDER, "another client is using the same folder"},
};

/* A stat of a folder in which names come and go waits for those, and for no file's writer. */
static bool is_size_of_shared_folder(const struct examination *exam)
{
    const char *examined = worst_of(exam, OF(SHARED_SIZE), TEXT_OBJECT).object;
    const char *folder = worst_of(exam, OF(SHARED_FOLDER), TEXT_OBJECT).object;
    return examined && folder && equal(examined, folder);
}

static size_t commonest_way(const struct examination *exam)
{
    size_t best = is_size_of_shared_folder(exam) ? 1 : 0; /* which skips the row for sizes */
    for (size_t i = best + 1; i < LENGTH(ways); i++)
        if (sum_of(exam, (symptom_set)1 << ways[i].symptom).waited >
            sum_of(exam, (symptom_set)1 << ways[best].symptom).waited)
            best = i;
    return best;
}

static char *name_files(const struct examination *exam, symptom_set kind, const char *worst)
{
    size_t count = count_of(exam, kind, TEXT_OBJECT);
    if (count <= 1)
        return COPY_TEXT(worst ?: "some files");
    return format("%s and %zu more", worst, count - 1);
}

/* The size of a file is read by its own name, or with a listing of its folder. */
static char *listed_folder(const struct symptom *worst)
{
    const char *slash =
        worst->object && worst->op != OP_READDIR ? strrchr(worst->object, '/') : NULL;
    return slash ? format("%.*s", (int)MAX(slash - worst->object, 1), worst->object) : NULL;
}

void find_other_client(struct examination *exam)
{
    struct symptom all = sum_of(exam, SHARING);
    if (!is_worth_naming(exam, all.waited) || (all.calls < FEWEST_SUFFERERS && all.waited < SECOND))
        return;
    size_t way = commonest_way(exam);
    symptom_set kind = (symptom_set)1 << ways[way].symptom;
    struct symptom worst = worst_of(exam, kind, TEXT_OBJECT);
    const char *path = worst.object;
    AUTO_FREE char *folder = kind == OF(SHARED_SIZE) ? listed_folder(&worst) : NULL;
    const char *client = worst_of(exam, SHARING, TEXT_ACTOR).actor;
    AUTO_FREE char *files = name_files(exam, kind, path);
    AUTO_FREE char *waits = describe_waits(&all);
    const char *server = nouns_of(exam->run).metadata;
    char *evidence =
        client ? format("%s while the %s took %s back from %s.", waits, server, files, client)
               : format("%s while the %s passed %s back and forth. An agent on the %s would name "
                        "the other client.",
                        waits, server, files, server);
    name_cause(exam,
               (struct diagnosis){"other-client",
                                  SPECIFIC_CAUSE,
                                  COPY_TEXT(ways[way].headline),
                                  evidence,
                                  client ? format("%s, on %s", client, files) : COPY_TEXT(files),
                                  all,
                                  {ways[way].trouble, .client = client, .path = folder ?: path},
                                  {"slow-server", "server-busy", "slow-journal", "folder-lock"}});
}
