/* The client held requests back, because the cluster could not take them. */
#include "analyze/causes/causes.h"

#define BLOCKS (OF(PAUSED) | OF(BACKOFF) | OF(NO_DATA_SERVER))

static struct diagnosis of_data_servers(const struct examination *exam, const char *waits)
{
    struct fs_nouns nouns = nouns_of(exam->run);
    return (struct diagnosis){
        .headline = format("no %s could serve or take the data", nouns.data),
        .evidence =
            format("%s while the %s answered that it had no %s with the chunk, or with room.",
                   waits, nouns.metadata, nouns.data),
        .culprit = format("no %s available", nouns.data),
        .trouble = {TROUBLE_NO_DATA_SERVER}};
}

static struct diagnosis of_pool(const struct symptom *sum, bool inactive, const char *waits)
{
    AUTO_FREE char *pool = sum->object ? format("pool %s", sum->object) : COPY_TEXT("a pool");
    if (inactive)
        return (struct diagnosis){
            .headline = format("a placement group of %s was inactive", pool),
            .evidence = format(
                "%s, until the OSD that had told the client to back off let it send.", waits),
            .culprit = format("%s (inactive PG)", pool),
            .trouble = {TROUBLE_GROUP_INACTIVE, .pool = sum->object}};
    return (struct diagnosis){
        .headline = format("%s was paused, full or without an active OSD", pool),
        .evidence = format("%s. The client could send nothing to the pool until a new map of the "
                           "cluster came.",
                           waits),
        .culprit = format("%s (paused, full or inactive)", pool),
        .trouble = {TROUBLE_POOL_PAUSED, .pool = sum->object}};
}

void find_cluster_blocked(struct examination *exam)
{
    struct symptom sum = sum_of(exam, BLOCKS);
    if (!is_worth_naming(exam, sum.waited))
        return;
    AUTO_FREE char *waits = describe_waits(&sum);
    struct diagnosis found = sum.kind == SYMPTOM_NO_DATA_SERVER
                                 ? of_data_servers(exam, waits)
                                 : of_pool(&sum, sum.kind == SYMPTOM_BACKOFF, waits);
    name_cause(exam, (struct diagnosis){
                         "cluster-blocked",
                         SPECIFIC_CAUSE,
                         found.headline,
                         found.evidence,
                         found.culprit,
                         sum,
                         found.trouble,
                         {"server-stalled", "slow-journal", "dirty-throttle", "folder-lock"}});
}
