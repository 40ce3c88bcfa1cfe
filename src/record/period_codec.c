#include "record/period_codec.h"

#include "base/clock.h"

#define MOST_SERIES 4096

/* A row names its series: an operation with its phase, or else a server. */
static void put_row(column_bytes *numbers, column_bytes *texts, struct map *known,
                    const struct timeline *timeline, const struct timeline_row *row)
{
    const char *name = row->op ? op_name(row->op) : names_text(&timeline->servers, row->of);
    column_put_number(numbers, column_put_text(texts, known, name ?: ""));
    column_put_number(numbers, row->op ? row->of + 1U : 0);
    column_put_number(numbers, row->time / MICROSECOND);
    if (!row->op)
        return;
    column_put_number(numbers, row->longest / MICROSECOND);
    column_put_number(numbers, row->work);
}

static void put_timeline(column_bytes *chunk, const struct timeline *timeline)
{
    column_bytes texts = {0}, numbers = {0}, both = {0};
    CLEANUP(map_free) struct map known = {0};
    uint64_t end = 0;
    FOR_EACH (second, timeline->seconds) {
        column_put_change(&numbers, end, second->end / MILLISECOND);
        end = second->end / MILLISECOND;
        column_put_number(&numbers, second->stuck / MILLISECOND);
        column_put_number(&numbers, second->row_count);
        FOR_ROWS (row, timeline, second)
            put_row(&numbers, &texts, &known, timeline, row);
    }
    column_put_column(&both, &texts);
    column_put_column(&both, &numbers);
    column_put_column(chunk, &both);
    free(texts.items);
    free(numbers.items);
    free(both.items);
}

column_bytes period_pack(const struct period *period, const struct run *run)
{
    column_bytes chunk = {0};
    *PUSH(chunk) = run ? SUMMARY_MARK : PERIOD_MARK;
    column_put_number(&chunk, period->begin);
    column_put_number(&chunk, elapsed(period->begin, period->profile.end));
    if (run) {
        column_put_number(&chunk, run_clock_time(run, 0));
        column_put_number(&chunk, run->continues);
    }
    put_timeline(&chunk, &period->timeline);
    return chunk;
}

bool period_unpack_head(const char *chunk, size_t size, struct period_head *head)
{
    struct column_cursor cursor = {(const uint8_t *)chunk + 1, (const uint8_t *)chunk + size};
    bool unsound = false;
    *head = (struct period_head){.range.from = column_get_number(&cursor, &unsound)};
    uint64_t length = column_get_number(&cursor, &unsound);
    head->range.to = head->range.from + length;
    if (chunk[0] == SUMMARY_MARK) {
        head->started = column_get_number(&cursor, &unsound);
        head->continues = column_get_number(&cursor, &unsound);
    }
    head->timeline = column_get_column(&cursor, &unsound);
    head->json = (const char *)cursor.at;
    head->json_size = (size_t)(cursor.end - cursor.at);
    return !unsound && (head->range.from | length | head->started) <= LATEST_TIME;
}

/* What each text of a chunk stands for, found when a row first needs it. */
struct series {
    text_list texts;
    uint16_t ops[MOST_SERIES], servers[MOST_SERIES];
};

static uint64_t get_time(struct column_cursor *numbers, uint64_t unit, bool *unsound)
{
    uint64_t number = column_get_number(numbers, unsound);
    *unsound |= number > LATEST_TIME / unit;
    return number * unit;
}

static void get_row(struct column_cursor *numbers, struct series *series, struct timeline *sum,
                    bool *unsound)
{
    uint64_t text = column_get_number(numbers, unsound) - 1;
    uint64_t phase = column_get_number(numbers, unsound);
    struct timeline_row row = {get_time(numbers, MICROSECOND, unsound)};
    if ((*unsound |= text >= series->texts.count || phase > IN_TROUBLE + 1))
        return;
    const char *name = series->texts.items[text];
    if (phase) {
        row.op = series->ops[text] = series->ops[text] ?: (uint16_t)op_named(name);
        row.of = (uint16_t)(phase - 1);
        row.longest = get_time(numbers, MICROSECOND, unsound);
        row.work = (uint32_t)column_get_number(numbers, unsound);
    } else {
        row.of = series->servers[text] = series->servers[text] ?: names_number(&sum->servers, name);
    }
    if (!*unsound && (row.op || !phase)) /* an operation of a later release is left out */
        timeline_add_row(sum, row);
}

bool period_unpack_timeline(const struct period_head *head, int64_t shift, struct timeline *sum)
{
    struct column_cursor both = head->timeline;
    struct series series = {0};
    bool unsound = false;
    column_get_texts(column_get_column(&both, &unsound), &series.texts, MOST_SERIES, &unsound);
    struct column_cursor numbers = column_get_column(&both, &unsound);
    for (uint64_t end = 0; !unsound && numbers.at < numbers.end;) {
        end = column_get_changed(&numbers, end, &unsound);
        uint64_t stuck = get_time(&numbers, MILLISECOND, &unsound);
        if ((unsound |= end > head->range.to / MILLISECOND))
            break;
        timeline_begin_second(sum, shifted(end * MILLISECOND, shift), stuck);
        for (uint64_t rows = column_get_number(&numbers, &unsound); rows && !unsound; rows--)
            get_row(&numbers, &series, sum, &unsound);
    }
    texts_free(&series.texts);
    return !unsound;
}

/* A row or a second is at least three numbers, of a byte each. */
uint64_t period_timeline_memory(const struct period_head *head)
{
    return (uint64_t)(head->timeline.end - head->timeline.at) / 3 * sizeof(struct timeline_row);
}
