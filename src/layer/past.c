#include "layer/past.h"

#include "base/clock.h"

#define LOOKUPS_LAST SECOND
#define MOST_IDENTITIES 4096

static bool groups_changed(struct past *past, const struct identity *identity)
{
    if (identity->uid == 0) /* whose groups decide nothing */
        return false;
    uint64_t ids = (uint64_t)identity->uid << 32 | identity->gid;
    uint32_t digest =
        (uint32_t)map_key(0, identity->groups, identity->group_count * sizeof(gid_t)) | 1;
    uint32_t before = map_get(&past->groups, ids);
    if (!before)
        map_set(&past->groups, ids, digest);
    return (before && before != digest) || past->groups.count > MOST_IDENTITIES;
}

bool past_misleads(struct past *past, const struct identity *identity, uint32_t caller,
                   bool stats_folder)
{
    if (caller && caller != past->caller) {
        past->caller_since = past->caller ? clock_now() : 0;
        past->caller = caller;
    }
    past->spent |= groups_changed(past, identity);
    return past->spent ||
           (stats_folder && past->caller_since && clock_now() < past->caller_since + LOOKUPS_LAST);
}

void past_free(struct past *past)
{
    map_free(&past->groups);
}
