#include "split/history.h"
#include "split/ledger.h"

#include "check.h"

#define WHOLE 300

TEST(a_moment_is_claimed_exactly_once)
{
    struct ledger ledger = {0};
    for (uint64_t seed = 1, round = 0; round < 300; round++) {
        bool taken[WHOLE + 50] = {0};
        ledger_reset(&ledger, (struct range){10, WHOLE});
        for (int claim = 0; claim < 60; claim++) {
            uint64_t from = 5 + random_below(&seed, WHOLE), to = from + random_below(&seed, 30) - 5;
            uint64_t expected = 0;
            for (uint64_t moment = MAX(from, 10); moment < MIN(to, WHOLE); moment++) {
                expected += !taken[moment];
                taken[moment] = true;
            }
            assert_int_equal(ledger_unclaimed(&ledger, (struct range){from, to}), expected);
            assert_int_equal(ledger_claim(&ledger, (struct range){from, to}), expected);
        }
    }
    free(ledger.open.items);
}

TEST(a_search_finds_what_a_scan_would)
{
    static struct history history;
    const uint64_t total = 2 * HISTORY_SIZE + 17, oldest = total - HISTORY_SIZE + 1;
    for (uint64_t end = 1; end <= total; end++)
        history_add(&history, &(struct span){.end = end, .thread = end % 3 * HISTORY_CHAINS});
    assert_int_equal(history.forgotten, oldest - 1);
    for (uint64_t seed = 2, round = 0; round < 200; round++) {
        uint64_t from = oldest - 50 + random_below(&seed, round % 2 ? 100 : HISTORY_SIZE + 100);
        uint64_t to = from + random_below(&seed, 100), all = 0, own = 0;
        for (uint64_t end = MAX(from + 1, oldest); end <= MIN(to, total); end++) {
            all++;
            own += end % 3 == 0;
        }
        FOR_SPANS (entry, search_all(&history, from, to))
            all--;
        FOR_SPANS (entry, search_thread(&history, 0, from, to))
            own--;
        assert_int_equal(all, 0);
        assert_int_equal(own, 0);
    }
    history_free(&history);
}

RUN(CASE(a_moment_is_claimed_exactly_once), CASE(a_search_finds_what_a_scan_would))
