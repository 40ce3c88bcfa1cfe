/* Sums over a run's symptoms. */
#include "analyze/causes/causes.h"

static void add_unreturned(struct symptoms *list, const struct slow_call *call)
{
    const struct step *step = call->steps.count ? call->steps.items : NULL;
    struct symptom symptom = {.calls = 1, .op = call->op, .start = call->start};
    symptom.end = call->start + call->length;
    if (step && (step->split.ns[CAUSE_METADATA] || step->split.ns[CAUSE_DATA])) {
        bool passed_on = step->role == ROLE_DATA && !starts_with(step->type, "read");
        symptom.kind = passed_on ? SYMPTOM_STALL_OR_WAIT : SYMPTOM_STALL;
        symptom.address = step->server;
        symptom.waited = MIN(split_total(&step->split), call->length);
    } else if (call->op == OP_LOCK && step && step->split.ns[CAUSE_LOCK]) {
        symptom.kind = SYMPTOM_FILE_LOCK;
        symptom.object = call->path;
        symptom.waited = call->length;
    }
    symptom.longest = symptom.waited;
    if (symptom.waited)
        symptoms_add(list, &symptom);
}

/* All that a recording without symptoms has of a stall is its slowest calls. */
static void add_if_stalled(struct symptoms *list, const struct slow_call *call)
{
    FOR_EACH (step, call->steps) {
        uint64_t unseen = step->split.ns[CAUSE_METADATA] + step->split.ns[CAUSE_DATA];
        if (unseen >= SECOND)
            symptoms_add(list, &(struct symptom){SYMPTOM_STALL_OR_WAIT, .address = step->server,
                                                 .calls = 1, .waited = unseen, .longest = unseen,
                                                 .op = call->op, .start = call->start,
                                                 .end = call->start + call->length});
    }
}

struct symptoms gather_symptoms(const struct run *run)
{
    struct symptoms list = {0};
    FOR_EACH (symptom, run->profile.symptoms)
        symptoms_add(&list, symptom);
    FOR_EACH (call, run->profile.waiting)
        add_unreturned(&list, call);
    FOR_EACH (call, run->profile.slowest)
        if (run->unexamined)
            add_if_stalled(&list, call);
    return list;
}

static bool is_among(symptom_set kinds, const struct symptom *row)
{
    return kinds >> row->kind & 1;
}

/* With `value` NULL, of all rows. A row that has more of its texts speaks for the others. */
static struct symptom sum_with(const struct examination *exam, symptom_set kinds,
                               enum symptom_text by, const char *value)
{
    struct symptom sum = {0};
    const struct symptom *largest = NULL;
    FOR_EACH (row, exam->symptoms) {
        if (!is_among(kinds, row) || (value && !equal(row->texts[by] ?: "", value)))
            continue;
        symptom_merge(&sum, row);
        if (!largest || (COMPARE(!!row->object, !!largest->object)
                             ?: COMPARE(row->waited, largest->waited)) > 0)
            largest = row;
    }
    if (largest) {
        sum.kind = largest->kind;
        memcpy(sum.texts, largest->texts, sizeof(sum.texts));
    }
    return sum;
}

struct symptom sum_of(const struct examination *exam, symptom_set kinds)
{
    return sum_with(exam, kinds, 0, NULL);
}

static bool is_first_with_text(const struct examination *exam, symptom_set kinds,
                               const struct symptom *row, enum symptom_text by)
{
    if (!is_among(kinds, row) || !row->texts[by])
        return false;
    for (const struct symptom *earlier = exam->symptoms.items; earlier < row; earlier++)
        if (is_among(kinds, earlier) && equal(earlier->texts[by] ?: "", row->texts[by]))
            return false;
    return true;
}

struct symptom worst_of(const struct examination *exam, symptom_set kinds, enum symptom_text by)
{
    struct symptom worst = {0};
    FOR_EACH (row, exam->symptoms)
        if (is_first_with_text(exam, kinds, row, by)) {
            struct symptom sum = sum_with(exam, kinds, by, row->texts[by]);
            worst = sum.waited > worst.waited ? sum : worst;
        }
    return worst.waited ? worst : sum_of(exam, kinds);
}

size_t count_of(const struct examination *exam, symptom_set kinds, enum symptom_text by)
{
    size_t count = 0;
    FOR_EACH (row, exam->symptoms)
        count += is_first_with_text(exam, kinds, row, by);
    return count;
}

double share_of(const struct examination *exam, uint64_t ns)
{
    return MIN(ratio((double)ns, (double)exam->waited), 1);
}

uint64_t mean_wait(const struct symptom *symptom)
{
    return symptom->waited / MAX(symptom->calls, 1);
}
