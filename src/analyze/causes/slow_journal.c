/* The metadata server waits for its journal, which it keeps on the data servers. */
#include "analyze/causes/causes.h"

/* That finding has the journal's time, and a better cure than moving the pool. */
static bool is_named_as_starved(const struct examination *exam, const struct suspect *suspect)
{
    FOR_EACH (finding, exam->list)
        if (equal(finding->id, "slow-server") && equal(finding->server, suspect->address ?: ""))
            return is_short_of_cpu(load_of(exam, suspect));
    return false;
}

static void name_slow_write(struct examination *exam, struct symptom all)
{
    struct fs_nouns nouns = nouns_of(exam->run);
    struct symptom worst = worst_of(exam, OF(JOURNAL), TEXT_ADDRESS);
    /* A call has a row for the disk and one for the rest, so only one row counts its calls. */
    struct symptom largest = {0};
    FOR_EACH (row, exam->symptoms)
        if (row->kind == SYMPTOM_JOURNAL && row->waited > largest.waited &&
            equal(row->address ?: "", worst.address ?: ""))
            largest = *row;
    struct suspect suspect = suspect_of(exam, &largest);
    if (!largest.object && is_named_as_starved(exam, &suspect))
        return;
    AUTO_FREE char *server = describe_suspect(exam, &suspect);
    AUTO_FREE char *waits = describe_waits(&largest);
    AUTO_FREE char *where = largest.object ? format("that %s's disk %s", nouns.data, largest.object)
                                           : format("that %s", nouns.data);
    struct trouble trouble = trouble_with(TROUBLE_SLOW_JOURNAL, &suspect);
    trouble.device = largest.object;
    name_cause(exam,
               (struct diagnosis){
                   "slow-journal",
                   SPECIFIC_CAUSE,
                   format("the %s waits for its journal on %s", nouns.metadata, server),
                   format("%s for %s. A faster %s would not help.", waits, where, nouns.metadata),
                   name_suspect(exam, &suspect),
                   all,
                   trouble,
                   {"slow-server", "folder-lock"}});
}

static void name_late_write(struct examination *exam, struct symptom all)
{
    struct suspect suspect = suspect_of(exam, &all);
    AUTO_FREE char *server = describe_suspect(exam, &suspect);
    AUTO_FREE char *waits = describe_waits(&all);
    name_cause(exam, (struct diagnosis){"slow-journal",
                                        SPECIFIC_CAUSE,
                                        format("%s put off writing its journal", server),
                                        format("%s before it began the write. No %s was slow.",
                                               waits, nouns_of(exam->run).data),
                                        name_suspect(exam, &suspect),
                                        all,
                                        trouble_with(TROUBLE_JOURNAL_TICK, &suspect),
                                        {"slow-server", "folder-lock"}});
}

void find_slow_journal(struct examination *exam)
{
    struct symptom writes = sum_of(exam, OF(JOURNAL)), ticks = sum_of(exam, OF(JOURNAL_TICK));
    if (ticks.waited > writes.waited && is_worth_naming(exam, ticks.waited))
        name_late_write(exam, ticks);
    else if (is_worth_naming(exam, writes.waited) &&
             (writes.calls >= FEWEST_SUFFERERS || writes.waited >= SECOND))
        name_slow_write(exam, writes);
}
