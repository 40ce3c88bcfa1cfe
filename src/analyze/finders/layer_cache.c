/* The layer hides calls from the filesystem by caching. */
#include "analyze/finders/finders.h"

void find_layer_cache(struct examination *exam)
{
    if (exam->run->cache)
        warn(exam, "layer-cache",
             format("fsprism's own mount lets the kernel cache names and attributes for %s, so the "
                    "filesystem sees less than the application does.",
                    show_duration((double)exam->run->cache).text),
             "Leave out -o cache to measure the filesystem itself.");
}
