/* What to do about each trouble on GlusterFS. */
#include "fs/advice.h"

static bool forgets_missing_names(const struct run *run, const struct trouble *trouble)
{
    return option_number(run, "negative-timeout", 0) < 60;
}

static bool has_short_caches(const struct run *run, const struct trouble *trouble)
{
    double entry = option_number(run, "entry-timeout", 1);
    double attribute = option_number(run, "attribute-timeout", 1);
    return MIN(entry, attribute) < 60 && MAX(entry, attribute) <= 60;
}

const struct advice glusterfs_advice[] = {
    {TROUBLE_REPEATED_NAMES,
     "Mount with `-o entry-timeout=60,attribute-timeout=60`. Other hosts' changes to names and "
     "sizes can then take 60 s to show here.",
     .fits = has_short_caches},
    {TROUBLE_MISSING_NAMES,
     "Mount with `-o negative-timeout=60`. A file that another host creates can then seem missing "
     "here for 60 s. Or shorten the search path of {process|the program}.",
     SAVES_THE_CAUSE, .fits = forgets_missing_names},
    {0},
};
