#include "model/axis.h"

#include "base/units.h"
#include "base/util.h"

#include <math.h>

static const struct axis axes[] = {
    {"threads", "numjobs", AXIS_PARALLEL, "1,4,16"},
    {"depth", "iodepth", AXIS_PARALLEL, "1,8,32"},
    {"block-size", "bs", AXIS_WORK, "4k,1M"},
    {"file-size", "size", AXIS_WORK, "64k,1G"},
    {"read-share", "rwmixread", AXIS_WORK, "0,70,100"},
    {"files", "", AXIS_WORK, "1000,10000"},
    {"engine", "ioengine", AXIS_WORK, "libaio,io_uring"},
    {"clients", "ranks", AXIS_CLIENTS, "1,2,4"},
    {"cpu", "cores", AXIS_CPU, "0.5,1,max"},
    {"memory", "", AXIS_MEMORY, "2G,4G,max"},
    {"disk-bandwidth", "disk-bw", AXIS_DISK_BANDWIDTH, "50M,200M,max"},
    {"disk-iops", "", AXIS_DISK_IOPS, "500,3000,max"},
    {"link", "link-bandwidth", AXIS_LINK, "100Mbit,1Gbit,max"},
    {NULL, NULL, AXIS_OTHER, "1,2"},
};

const struct axis *axis_named(const char *name)
{
    const struct axis *axis = axes;
    while (axis->name && !equal(axis->name, name) && !(name[0] && equal(axis->alias, name)))
        axis++;
    return axis;
}

double axis_quantity(const struct axis *axis, const char *value)
{
    char *end;
    uint64_t size;
    double number = strtod(value, &end);
    if (equal(value, "max"))
        return INFINITY;
    if (axis->kind == AXIS_LINK)
        return parse_bandwidth(value) ?: -1;
    if (end > value && isfinite(number) && (!*end || equal(end, "%")))
        return number;
    AUTO_FREE char *bytes = must(strndup(value, strcspn(value, "/")));
    bool whole = equal(value + strlen(bytes), "") || equal(value + strlen(bytes), "/s");
    return axis->kind != AXIS_CPU && whole && parse_bytes(bytes, &size) == 0 ? (double)size : -1;
}
