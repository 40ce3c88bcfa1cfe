/* What to do about each trouble on NFS. The kernel shows these options only where they are set. */
#include "fs/advice.h"

static bool has_noac(const struct run *run, const struct trouble *trouble)
{
    return has_option(run, "noac");
}

static bool limits_lookup_cache(const struct run *run, const struct trouble *trouble)
{
    const char *kept = settings_get(&run->options, "lookupcache");
    return kept && (equal(kept, "none") || trouble->kind == TROUBLE_MISSING_NAMES);
}

/* The defaults are 3 to 60 s for files, and 30 to 60 s for folders. */
static bool has_short_cache(const struct run *run, const struct trouble *trouble)
{
    return has_kernel_client(run, trouble) && option_number(run, "acregmin", 3) < 60 &&
           option_number(run, "acregmax", 60) <= 60 && option_number(run, "acdirmax", 60) <= 60;
}

#define DROP_NOAC                                                                                  \
    "Mount without noac, which asks the server at each stat and write. Other hosts' changes can "  \
    "then take 60 s to show here, and a crash can lose writes that were not synced."
#define CACHE_LOOKUPS                                                                              \
    "Mount with `-o lookupcache=all`. A name that another host creates or deletes can then take "  \
    "60 s to show here."

const struct advice nfs_advice[] = {
    {TROUBLE_REPEATED_NAMES, DROP_NOAC, .fits = has_noac},
    {TROUBLE_REPEATED_NAMES, CACHE_LOOKUPS, .fits = limits_lookup_cache},
    {TROUBLE_REPEATED_NAMES,
     "Mount with `-o actimeo=60`. Other hosts' changes can then take 60 s to show here. Each open "
     "still asks the server, so have {process|the program} keep its files open.",
     .fits = has_short_cache},
    {TROUBLE_MISSING_NAMES, DROP_NOAC, .fits = has_noac},
    {TROUBLE_MISSING_NAMES, CACHE_LOOKUPS, .fits = limits_lookup_cache},
    {TROUBLE_MANY_SYNCS, DROP_NOAC, .fits = has_noac},
    {TROUBLE_SMALL_WRITES, DROP_NOAC, .fits = has_noac},
    {0},
};
