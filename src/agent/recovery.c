#include "agent/recovery.h"

#include "base/clock.h"

/* Between two messages, a daemon reads or writes one object. A scrub reads up to 25 of them. */
#define LASTS_FOR SECOND
#define LONGEST_SCRUB_CHUNK (20 * SECOND)

static void count_time(struct recovery_watch *watch, enum work_kind kind, uint64_t now)
{
    __auto_type spell = &watch->spells[kind];
    watch->load.work[kind].time += elapsed(spell->counted, MIN(now, spell->until));
    spell->counted = MAX(spell->counted, now);
}

void recovery_note_message(struct recovery_watch *watch, enum work_kind kind, uint32_t bytes,
                           uint64_t time)
{
    count_time(watch, kind, time);
    watch->spells[kind].until = MAX(watch->spells[kind].until, time + LASTS_FOR);
    watch->spells[kind].last_message = time;
    watch->load.work[kind].messages++;
    watch->load.work[kind].bytes += kind == WORK_SCRUB ? 0 : bytes;
}

void recovery_note_disk_read(struct recovery_watch *watch, uint32_t bytes, uint64_t time)
{
    __auto_type spell = &watch->spells[WORK_SCRUB];
    if (!bytes || time >= spell->until)
        return;
    watch->load.work[WORK_SCRUB].bytes += bytes;
    spell->until =
        MAX(spell->until, MIN(time + LASTS_FOR, spell->last_message + LONGEST_SCRUB_CHUNK));
}

static uint64_t time_held(const struct served *served)
{
    uint64_t held = 0;
    for (size_t i = 0; i < served->mark_count; i++)
        if (served->marks[i].held)
            held += elapsed(served->marks[i].time,
                            i + 1 < served->mark_count ? served->marks[i + 1].time : served->left);
    return held;
}

void recovery_note_served(struct recovery_watch *watch, const struct served *served, uint64_t time)
{
    uint64_t held = MIN(time_held(served), time);
    bool beside = held;
    for (enum work_kind kind = 0; kind < WORK_COUNT; kind++)
        beside |= served->arrived < watch->spells[kind].until;
    if (!beside)
        return;
    watch->load.requests++;
    watch->load.bytes += served->bytes;
    watch->load.time += time;
    watch->load.held += held;
}

struct recovery_load recovery_take_load(struct recovery_watch *watch, uint64_t now)
{
    for (enum work_kind kind = 0; kind < WORK_COUNT; kind++)
        count_time(watch, kind, now);
    struct recovery_load load = watch->load;
    watch->load = (struct recovery_load){0};
    return load;
}
