#include "probe/echo_turns.h"

#include "model/ledger.h"
#include "split/thresholds.h"

#include "check.h"

#define MOST_HOSTS 2000

static struct echo_turn turns[MOST_HOSTS];
static uint64_t longest_gaps[MOST_HOSTS], now;

static int forget_all(void **state)
{
    now = 1000 * SECOND;
    for (size_t i = 0; i < MOST_HOSTS; i++)
        turns[i] = (struct echo_turn){now};
    return 0;
}

/* Calls wait for the hosts in `awaited` all the time. */
static void send_echoes(size_t hosts, struct range awaited, uint64_t length)
{
    memset(longest_gaps, 0, sizeof(longest_gaps));
    for (uint64_t end = now + length; (now += ECHO_SPACING) < end;) {
        struct echo_choice choice = {now};
        size_t chosen = hosts;
        for (size_t i = awaited.from; i < awaited.to; i++)
            echo_turn_add_wait(&turns[i], ECHO_SPACING, now);
        for (size_t i = 0; i < hosts; i++)
            echo_choice_count(&choice, &turns[i]);
        for (size_t i = 0; i < hosts; i++) {
            chosen = echo_choice_prefers(&choice, &turns[i]) ? i : chosen;
            longest_gaps[i] = MAX(longest_gaps[i], now - turns[i].since);
        }
        assert_true(chosen < hosts);
        turns[chosen].since = now;
    }
}

static void assert_gaps_within(struct range hosts, uint64_t longest)
{
    for (size_t i = hosts.from; i < hosts.to; i++)
        assert_in_range(longest_gaps[i], 0, longest);
}

TEST(a_few_hosts_take_equal_turns_whichever_is_awaited)
{
    send_echoes(5, (struct range){0, 1}, 10 * SECOND);
    assert_gaps_within((struct range){0, 5}, 5 * ECHO_SPACING);
}

TEST(among_thousands_the_awaited_hosts_stay_fresh_and_the_others_get_their_turn)
{
    struct range awaited = {1000, 1010};
    send_echoes(MOST_HOSTS, awaited, 300 * SECOND);
    assert_gaps_within(awaited, FRESH_SAMPLE);
    assert_gaps_within((struct range){0, MOST_HOSTS}, MOST_HOSTS * STALE_SAMPLE_A_HOST);
}

TEST(the_echoes_follow_when_calls_turn_to_other_hosts)
{
    struct range later = {100, 110};
    send_echoes(200, (struct range){0, 10}, 30 * SECOND);
    send_echoes(200, later, 3 * SECOND);
    send_echoes(200, later, 10 * SECOND);
    assert_gaps_within(later, FRESH_SAMPLE);
}

#define FRESH(name) cmocka_unit_test_setup(name, forget_all)

RUN(FRESH(a_few_hosts_take_equal_turns_whichever_is_awaited),
    FRESH(among_thousands_the_awaited_hosts_stay_fresh_and_the_others_get_their_turn),
    FRESH(the_echoes_follow_when_calls_turn_to_other_hosts))
