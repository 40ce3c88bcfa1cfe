/* Requests wait for a server's disk. */
#include "analyze/causes/causes.h"

static bool is_same_disk(const struct symptom *a, const struct symptom *b)
{
    return equal(a->host ?: "", b->host ?: "") && equal(a->object ?: "", b->object ?: "");
}

static size_t count_disks_as_slow(const struct examination *exam, const struct symptom *worst)
{
    size_t count = 0;
    FOR_EACH (row, exam->symptoms)
        count += row->kind == SYMPTOM_DISK && row->object && !is_same_disk(row, worst) &&
                 2 * row->waited >= worst->waited;
    return count;
}

void find_slow_disk(struct examination *exam)
{
    struct symptom all = sum_of(exam, OF(DISK)), worst = {0};
    FOR_EACH (row, exam->symptoms)
        if (row->kind == SYMPTOM_DISK && row->waited > worst.waited)
            worst = *row;
    if (!is_worth_naming(exam, all.waited) || (all.calls < FEWEST_SUFFERERS && all.waited < SECOND))
        return;
    struct suspect suspect = suspect_of(exam, &worst);
    AUTO_FREE char *server = describe_suspect(exam, &suspect);
    AUTO_FREE char *waits = describe_waits(&worst);
    size_t others = count_disks_as_slow(exam, &worst);
    AUTO_FREE char *too =
        others ? format(" %zu more disk%s cost about as much.", others, others == 1 ? "" : "s")
               : COPY_TEXT("");
    struct trouble trouble = trouble_with(TROUBLE_SLOW_DISK, &suspect);
    trouble.device = worst.object;
    name_cause(exam, (struct diagnosis){
                         "slow-disk",
                         SPECIFIC_CAUSE,
                         format("the disk%s%s of %s is slow", worst.object ? " " : "",
                                worst.object ?: "", server),
                         format("%s for that disk.%s", waits, too),
                         format("%s on %s", worst.object ?: "a disk", worst.host ?: "a server"),
                         all,
                         trouble,
                         {"slow-server", "slow-replica", "dirty-throttle", "folder-lock"}});
}
