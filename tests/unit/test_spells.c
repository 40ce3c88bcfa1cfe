/* Which seconds of a timeline are a spell, and which are only another kind of work. */
#include "analyze/spells.h"

#include "analyze/incidents.h"
#include "check.h"

#define END (600 * SECOND)

/* What one thread does in a second. */
typedef struct timeline_row pace_at(uint64_t second);

static struct timeline_row calls_of(enum op op, uint64_t length)
{
    return (struct timeline_row){SECOND - SECOND % length, length, (uint32_t)(SECOND / length),
                                 (uint16_t)op};
}

static spells spells_with(pace_at *pace)
{
    CLEANUP(timeline_free) struct timeline timeline = {0};
    for (uint64_t second = 0; second < END / SECOND; second++) {
        struct timeline_row row = pace(second);
        if (!row.op)
            continue;
        timeline_begin_second(&timeline, (second + 1) * SECOND, 0);
        timeline_add_row(&timeline, row);
    }
    return spells_of(&timeline, END);
}

static void assert_no_spell(pace_at *pace)
{
    spells found = spells_with(pace);
    assert_int_equal(found.count, 0);
    free(found.items);
}

static void assert_one_spell(pace_at *pace, uint64_t from, uint64_t to)
{
    spells found = spells_with(pace);
    assert_int_equal(found.count, 1);
    assert_in_range(found.items->time.from, (from - 1) * SECOND, (from + 1) * SECOND);
    assert_in_range(found.items->time.to, (to - 1) * SECOND, (to + 1) * SECOND);
    assert_int_equal(found.items->ongoing, to * SECOND == END);
    free(found.items);
}

static struct timeline_row steady(uint64_t second)
{
    return calls_of(OP_STAT, MILLISECOND + random_below(&second, MILLISECOND / 2));
}

static struct timeline_row other_work(uint64_t second)
{
    return second < 400 ? steady(second) : calls_of(OP_FSYNC, 50 * MILLISECOND);
}

static struct timeline_row one_stall(uint64_t second)
{
    struct timeline_row row =
        second < 100 || second >= 104 ? steady(second) : (struct timeline_row){0};
    if (second == 104)
        row.time += row.longest = 4 * SECOND;
    return row;
}

static struct timeline_row long_spell(uint64_t second)
{
    return second < 100 || second >= 500 ? steady(second) : calls_of(OP_STAT, 20 * MILLISECOND);
}

static struct timeline_row slow_to_the_end(uint64_t second)
{
    return second < 590 ? steady(second) : calls_of(OP_STAT, 20 * MILLISECOND);
}

TEST(steady_work_has_none)
{
    assert_no_spell(steady);
}

TEST(a_change_to_calls_that_are_slower_by_nature_is_none)
{
    assert_no_spell(other_work);
}

TEST(one_stall_is_one_spell)
{
    assert_one_spell(one_stall, 100, 104);
}

TEST(a_spell_that_lasts_most_of_the_time_does_not_become_the_usual)
{
    assert_one_spell(long_spell, 100, 500);
}

TEST(a_spell_at_the_end_is_still_going_on)
{
    assert_one_spell(slow_to_the_end, 590, 600);
}

TEST(a_call_that_was_listed_as_stuck_and_then_returned_counts_once)
{
    CLEANUP(timeline_free) struct timeline timeline = {0};
    timeline_begin_second(&timeline, 4 * SECOND, 3 * SECOND);
    timeline_begin_second(&timeline, 6 * SECOND, 0);
    timeline_add_row(&timeline, (struct timeline_row){4 * SECOND, 4 * SECOND, 1, OP_MKDIR});
    spells found = spells_of(&timeline, END);
    assert_int_equal(found.count, 1);
    assert_int_equal(found.items->excess, 4 * SECOND);
    free(found.items);
}

static void add_process(struct incident *incident, const char *name, uint64_t calls,
                        uint64_t waited)
{
    struct group *group = groups_get(&incident->profile.groups[BY_PROCESS], name, strlen(name));
    tally_add(&group->tally, calls, &(struct split){.ns[CAUSE_UNEXPLAINED] = waited});
}

TEST(a_busy_process_that_went_on_as_usual_was_not_held_up)
{
    CLEANUP(incident_free) struct incident incident = {.expected = 4 * SECOND};
    add_process(&incident, "dd", 5000, 4 * SECOND + 100 * MILLISECOND);
    add_process(&incident, "mkdir", 1, 3 * SECOND);
    AUTO_FREE char *names = name_sufferers(&incident, BY_PROCESS);
    assert_string_equal(names, "mkdir");
}

RUN(CASE(a_busy_process_that_went_on_as_usual_was_not_held_up),
    CASE(a_call_that_was_listed_as_stuck_and_then_returned_counts_once), CASE(steady_work_has_none),
    CASE(a_change_to_calls_that_are_slower_by_nature_is_none), CASE(one_stall_is_one_spell),
    CASE(a_spell_that_lasts_most_of_the_time_does_not_become_the_usual),
    CASE(a_spell_at_the_end_is_still_going_on))
