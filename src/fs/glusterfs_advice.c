/* What to do about each trouble on GlusterFS. */
#include "fs/advice.h"

static bool forgets_missing_names(const struct run *run, const struct trouble *trouble)
{
    return option_number(run, "negative-timeout", 0) < 60;
}

const struct advice glusterfs_advice[] = {
    {TROUBLE_MISSING_NAMES,
     "Mount with `-o negative-timeout=60`. A file that another host creates can then seem missing "
     "here for 60 s. Or shorten the search path of {process|the program}.",
     SAVES_THE_CAUSE, .fits = forgets_missing_names},
    {0},
};
