/* A program syncs after each small write. */
#include "analyze/causes/causes.h"

#define FEWEST_SYNCS 30
#define LEAST_WAIT (200 * MILLISECOND)
#define LARGEST_MEAN_SIZE (64 * KIB)

/* The kernel adds up writes that do not wait, so only the file's own total has all its bytes. */
static uint64_t bytes_of_file(const struct examination *exam, const char *path)
{
    FOR_GROUPS (group, exam->run->profile.groups[BY_FILE])
        if (path && equal(group->name, path))
            return group->bytes;
    return 0;
}

void find_sync_heavy(struct examination *exam)
{
    struct symptom syncs = worst_of(exam, OF(SYNC), TEXT_ACTOR);
    if (syncs.calls < FEWEST_SYNCS || syncs.waited < LEAST_WAIT ||
        !is_worth_naming(exam, syncs.waited))
        return;
    uint64_t bytes = syncs.amount;
    if (!exam->run->client || exam->run->passthrough)
        bytes = MAX(bytes, bytes_of_file(exam, syncs.object));
    uint64_t size = bytes / syncs.calls;
    if (size > LARGEST_MEAN_SIZE)
        return;
    AUTO_FREE char *waits = describe_waits(&syncs);
    name_cause(exam, (struct diagnosis){
                         "sync-heavy",
                         HABIT_CAUSE,
                         format("%s syncs after each small write", syncs.actor ?: "a process"),
                         format("%s to make about %s durable at a time, most of all in %s.", waits,
                                show_size((double)size).text, syncs.object ?: "one file"),
                         name_process_and_file(&syncs),
                         syncs,
                         {TROUBLE_MANY_SYNCS, .process = syncs.actor, .path = syncs.object,
                          .amount = size},
                         {"round-trips-dominate", "small-io"}});
}
