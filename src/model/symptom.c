#include "model/symptom.h"

#include <assert.h>

#define NAME_SYMPTOM(kind, name) name,
static const char *const names[SYMPTOM_COUNT] = {SYMPTOMS(NAME_SYMPTOM)};

const char *symptom_name(enum symptom_kind kind)
{
    return names[kind];
}

enum symptom_kind symptom_named(const char *name)
{
    enum symptom_kind kind = 0;
    while (kind < SYMPTOM_COUNT && !equal(names[kind], name))
        kind++;
    return kind;
}

void symptom_merge(struct symptom *sum, const struct symptom *more)
{
    sum->start = sum->calls ? MIN(sum->start, more->start) : more->start;
    sum->end = MAX(sum->end, more->end);
    sum->calls += more->calls;
    sum->waited += more->waited;
    sum->in_requests += more->in_requests;
    sum->amount += more->amount;
    if (more->longest > sum->longest) {
        sum->longest = more->longest;
        sum->op = more->op;
    }
}

static bool has_text(const struct symptom *row, enum symptom_text text)
{
    return row->texts[text] && row->texts[text][0];
}

static uint64_t key_of(const struct symptom *row)
{
    uint64_t key = map_key(0, names[row->kind], strlen(names[row->kind]));
    for (enum symptom_text text = 0; text < TEXT_COUNT; text++)
        if (has_text(row, text))
            key = map_key(key + text, row->texts[text], strlen(row->texts[text]));
    return key;
}

static void add_row(struct symptoms *list, const struct symptom *more)
{
    uint64_t key = key_of(more);
    uint32_t number = map_get(&list->numbers, key);
    if (!number) {
        struct symptom *row = PUSH(*list);
        row->kind = more->kind;
        for (enum symptom_text text = 0; text < TEXT_COUNT; text++)
            row->texts[text] = has_text(more, text) ? COPY_TEXT(more->texts[text]) : NULL;
        map_set(&list->numbers, key, number = (uint32_t)list->count);
    }
    assert(list->items);
    symptom_merge(&list->items[number - 1], more);
}

/* Most go at once, so that a new row has time to grow before it is judged. */
void symptoms_add(struct symptoms *list, const struct symptom *more)
{
    if (list->count >= PROFILE_MAX_SYMPTOMS)
        symptoms_trim(list, PROFILE_MAX_SYMPTOMS / 4);
    add_row(list, more);
}

static int longest_first(const void *first, const void *second)
{
    const struct symptom *a = first, *b = second;
    return COMPARE(b->waited, a->waited) ?: COMPARE(key_of(a), key_of(b));
}

/* Paths are what there are many of, so those go first. The process or server then still shows. */
void symptoms_trim(struct symptoms *list, size_t most)
{
    struct symptoms kept = {0};
    if (list->count <= most)
        return;
    SORT(*list, longest_first);
    FOR_EACH (each, *list) {
        struct symptom row = *each;
        if (kept.count >= most)
            row.object = NULL;
        if (kept.count >= 2 * most && !map_get(&kept.numbers, key_of(&row)))
            memset(row.texts, 0, sizeof(row.texts));
        add_row(&kept, &row);
    }
    symptoms_free(list);
    *list = kept;
}

void symptoms_free(struct symptoms *list)
{
    FOR_EACH (row, *list)
        for (enum symptom_text text = 0; text < TEXT_COUNT; text++)
            free((char *)row->texts[text]);
    free(list->items);
    map_free(&list->numbers);
    *list = (struct symptoms){0};
}
