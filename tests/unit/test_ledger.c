#include "model/ledger.h"
#include "split/history.h"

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

/* Each span's start is its place in the order of arrival, which also breaks ties. */
static int by_end(const void *a, const void *b)
{
    const struct span *first = a, *second = b;
    return COMPARE(first->end, second->end) ?: COMPARE(first->start, second->start);
}

/* `kept` is sorted, and `thread` is -1 for all. */
static void assert_search(struct search search, const struct span *kept, size_t count,
                          int64_t thread)
{
    for (const struct span *span = kept + count; span-- > kept;)
        if (span->end > search.from && span->end <= search.to &&
            (thread < 0 || span->thread == thread)) {
            const struct entry *found = search_next(&search);
            assert_true(found && found->span.start == span->start);
        }
    assert_null(search_next(&search));
}

static void assert_history_of(size_t total, uint64_t seed)
{
    struct history *history = NEW(struct history);
    AUTO_FREE struct span *spans = must(calloc(total, sizeof(*spans)));
    for (uint64_t i = 0; i < total; i++) {
        uint64_t late = random_below(&seed, 10) ? 0 : random_below(&seed, 20);
        late = random_below(&seed, 5000) ? late : random_below(&seed, i / 2 + 1);
        /* Among so many other threads, some share the chains of the first three. */
        uint32_t thread = random_below(&seed, i % 2 ? 3 : UINT32_MAX);
        spans[i] = (struct span){i, 20 + i / 2 - late, thread};
        history_add(history, &spans[i]);
    }
    qsort(spans, total, sizeof(*spans), by_end);
    size_t count = MIN(total, HISTORY_SIZE);
    const struct span *kept = spans + total - count;
    assert_int_equal(history->forgotten, total > count ? kept[-1].end : 0);
    for (int round = 0; round < 60; round++) {
        uint64_t from =
            elapsed(50, kept->end + random_below(&seed, round % 2 ? 100 : count / 2 + 99));
        uint64_t to = round % 10 ? from + random_below(&seed, 100) : UINT64_MAX;
        uint32_t thread = round % 3;
        assert_search(search_all(history, from, to), kept, count, -1);
        assert_search(search_thread(history, thread, from, to), kept, count, thread);
    }
    history_free(history);
    free(history);
}

TEST(a_search_finds_what_a_scan_would_though_spans_come_late)
{
    const size_t totals[] = {1, 2, 300, HISTORY_SIZE, HISTORY_SIZE + 1, 2 * HISTORY_SIZE + 17};
    for (size_t i = 0; i < LENGTH(totals); i++)
        assert_history_of(totals[i], i);
}

TEST(a_confined_history_keeps_what_is_needed_and_shrinks_afterwards)
{
    enum { TOTAL = 20000, NEEDED = 3000 };
    struct history *history = NEW(struct history);
    AUTO_FREE struct span *spans = must(calloc(TOTAL, sizeof(*spans)));
    for (uint64_t i = 0; i < TOTAL; i++) {
        if (i % 1000 == 0)
            history_confine(history, elapsed(NEEDED, i), FEWEST_SPANS);
        spans[i] = (struct span){i, i + 1, i % 3};
        history_add(history, &spans[i]);
    }
    assert_in_range(history->capacity, NEEDED, 2 * NEEDED);
    assert_search(search_all(history, TOTAL - NEEDED, UINT64_MAX), spans, TOTAL, -1);
    assert_search(search_thread(history, 1, TOTAL - NEEDED, UINT64_MAX), spans, TOTAL, 1);
    history_confine(history, TOTAL, FEWEST_SPANS);
    assert_int_equal(history->capacity, FEWEST_SPANS);
    assert_int_equal(history->forgotten, TOTAL - FEWEST_SPANS);
    assert_search(search_thread(history, 2, 0, UINT64_MAX), spans + TOTAL - FEWEST_SPANS,
                  FEWEST_SPANS, 2);
    history_free(history);
    free(history);
}

TEST(a_history_grows_to_cover_its_reach)
{
    enum { REACH = 2 * HISTORY_SIZE, TOTAL = 3 * HISTORY_SIZE };
    CLEANUP(history_free) struct history history = {.reach = REACH};
    AUTO_FREE struct span *spans = must(calloc(TOTAL, sizeof(*spans)));
    for (uint64_t i = 0; i < TOTAL; i++) {
        spans[i] = (struct span){i, i + 1, i % 1000};
        history_add(&history, &spans[i]);
    }
    assert_in_range(history.capacity, REACH, REACH + REACH / 4);
    assert_search(search_thread(&history, 7, TOTAL - REACH, UINT64_MAX), spans, TOTAL, 7);
}

TEST(a_search_for_several_keys_finds_each_span_once_and_in_order)
{
    CLEANUP(history_free) struct history history = {0};
    history_confine(&history, 0, FEWEST_SPANS); /* so that there are few chains at first */
    struct span spans[1000];
    for (uint64_t i = 0, seed = 1; i < LENGTH(spans); i++) {
        spans[i] = (struct span){i, i + 1, random_below(&seed, 9), SPAN_FUSE,
                                 .fuse.handler = random_below(&seed, 9)};
        history_add(&history, &spans[i]);
    }
    struct search search = search_thread(&history, 1, 0, UINT64_MAX);
    search_add_key(&search, key_of_thread(1));
    search_add_key(&search, key_of_thread(2));
    search_add_key(&search, key_of_handler(3));
    for (const struct span *span = spans + LENGTH(spans); span-- > spans;)
        if (span->thread == 1 || span->thread == 2 || span->fuse.handler == 3)
            assert_int_equal(search_next(&search)->span.start, span->start);
    assert_null(search_next(&search));
}

RUN(CASE(a_history_grows_to_cover_its_reach),
    CASE(a_search_for_several_keys_finds_each_span_once_and_in_order),
    CASE(a_confined_history_keeps_what_is_needed_and_shrinks_afterwards),
    CASE(a_moment_is_claimed_exactly_once),
    CASE(a_search_finds_what_a_scan_would_though_spans_come_late))
