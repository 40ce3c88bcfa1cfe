/* For a build without libmicrohttpd. */
#include "output/metrics.h"

int metrics_listen(struct metrics **out, const struct address *address, struct error *error)
{
    return fail(error, -ENOTSUP,
                "this fsprism was built without --metrics; use the Debian package, or install "
                "libmicrohttpd-dev and build "
                "it with -Dmetrics=enabled");
}

void metrics_serve(struct metrics *metrics, struct live_mounts source)
{
}

void metrics_stop(struct metrics **metrics)
{
}
