/* A probe, or the layer, could not be used. */
#include "analyze/finders/finders.h"

#include "analyze/words.h"

static const char *loss_without(const struct run *run, enum probe probe)
{
    switch (probe) {
    case PROBE_SYSCALLS:
        return is_bench(run) ? "the filesystem's time is not divided"
                             : "requests to fsprism's own mount stand in for system calls, "
                               "and the filesystem's time is not divided";
    case PROBE_SCHED:
        return "the filesystem's time is not divided";
    case PROBE_FUSE:
        return run->remote ? "requests are matched to operations by time alone" : "nothing is lost";
    case PROBE_WIRE:
        return "waits for the network and the servers are unknown";
    case PROBE_BLOCK:
        return "waits for the journal are not told from locks";
    case PROBE_AIO:
        return "libaio's calls are not counted";
    case PROBE_IO_URING:
        return "io_uring's calls are not counted";
    case PROBE_FAULTS:
        return "page faults are not counted";
    case PROBE_ECHO:
        return "round trips are known only where handshakes and ACKs show them";
    default:
        return "nothing is measured through it";
    }
}

/* Probes that are missing for one reason share one finding, which tells what the first costs. */
void find_probes_missing(struct examination *exam)
{
    const struct probe_status *probes = exam->run->probes;
    bool told[PROBE_COUNT] = {0};
    for (enum probe first = 0; first < PROBE_COUNT; first++) {
        if (!probes[first].reason || told[first])
            continue;
        char names[192] = "";
        for (enum probe probe = first; probe < PROBE_COUNT; probe++)
            if (probes[probe].reason && equal(probes[probe].reason, probes[first].reason)) {
                size_t used = strlen(names);
                snprintf(names + used, sizeof(names) - used, "%s%s", used ? ", " : "",
                         probe_words(probe));
                told[probe] = true;
            }
        AUTO_FREE char *advice = format("To get it: %s.", probes[first].cure);
        warn(exam, first == PROBE_LAYER ? "layer-missing" : "probes-missing",
             format("Missing: %s (%s). Without that, %s.", names, probes[first].reason,
                    loss_without(exam->run, first)),
             advice);
    }
}
