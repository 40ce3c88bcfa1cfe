/* The metadata server has to read from the data servers what it does not have in its cache. */
#include "analyze/causes/causes.h"

void find_metadata_cache_misses(struct examination *exam)
{
    struct symptom all = sum_of(exam, OF(FETCH)), worst = worst_of(exam, OF(FETCH), TEXT_DAEMON);
    if (all.calls < FEWEST_SUFFERERS || !is_worth_naming(exam, all.waited))
        return;
    struct suspect suspect = suspect_of(exam, &worst);
    AUTO_FREE char *server = describe_suspect(exam, &suspect);
    AUTO_FREE char *waits = describe_waits(&worst);
    name_cause(exam, (struct diagnosis){"metadata-cache-misses",
                                        SPECIFIC_CAUSE,
                                        format("%s does not have these files in its cache", server),
                                        format("%s while it read their metadata from the %ss.",
                                               waits, nouns_of(exam->run).data),
                                        name_suspect(exam, &suspect),
                                        all,
                                        trouble_with(TROUBLE_CACHE_MISSES, &suspect),
                                        {"slow-server", "slow-journal", "folder-lock"}});
}
