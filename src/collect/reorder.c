#include "collect/reorder.h"

#define SMALL 256
#define LARGE 65536 /* spans, beyond which memory matters more than copying */
#define SWING 6     /* under a steady load, the capacity can be this many times what is queued */

/* Of two spans that end together, evidence comes before the call that it explains. */
static bool comes_before(struct sort_key first, struct sort_key second)
{
    return first.end != second.end ? first.end < second.end : first.is_call < second.is_call;
}

void reorder_add(struct reorder_queue *queue, const struct span *span)
{
    APPEND(queue->keys,
           ((struct sort_key){span->end, (uint32_t)queue->spans.count, span->kind == SPAN_CALL}));
    APPEND(queue->spans, *span);
}

static struct sort_key *make_room(struct reorder_queue *queue, size_t count)
{
    return queue->room.items = vector_reserve(queue->room.items, &queue->room.capacity, count,
                                              sizeof(struct sort_key));
}

/*
 * Merges the ordered keys before and from `middle`. It works from the back, so that the many which
 * are in place already cost nothing. Ties keep their order of arrival.
 */
static void merge(struct reorder_queue *queue, struct sort_key *first, struct sort_key *middle,
                  struct sort_key *end)
{
    while (end > middle && !comes_before(end[-1], middle[-1]))
        end--;
    size_t left = (size_t)(end - middle);
    const struct sort_key *room = memcpy(make_room(queue, left), middle, left * sizeof(*room));
    while (left)
        *--end =
            middle > first && comes_before(room[left - 1], middle[-1]) ? *--middle : room[--left];
}

/* Most are nearly in order, of which qsort() makes no use. */
static void sort(struct reorder_queue *queue, struct sort_key *keys, size_t count)
{
    for (size_t width = 1; width < count; width *= 2)
        for (size_t at = 0; at + width < count; at += 2 * width)
            if (comes_before(keys[at + width], keys[at + width - 1]))
                merge(queue, keys + at, keys + at + width, keys + MIN(at + 2 * width, count));
}

static void put_in_order(struct reorder_queue *queue)
{
    struct sort_key *keys = queue->keys.items;
    size_t fresh = queue->keys.count - queue->ordered;
    sort(queue, keys + queue->ordered, fresh);
    if (queue->released < queue->ordered)
        merge(queue, keys + queue->released, keys + queue->ordered, keys + queue->keys.count);
    queue->ordered = queue->keys.count;
}

/* The spans that are left move to the front, in their order of arrival. */
static void drop_released(struct reorder_queue *queue)
{
    if (!queue->released)
        return;
    struct sort_key *keys = queue->keys.items;
    size_t size = queue->spans.count * sizeof(uint32_t);
    uint32_t *places = memset(make_room(queue, howmany(size, sizeof(*keys))), 0, size);
    queue->keys.count -= queue->released;
    queue->ordered -= queue->released;
    memmove(keys, keys + queue->released, queue->keys.count * sizeof(*keys));
    queue->released = 0;
    FOR_EACH (key, queue->keys)
        places[key->place] = 1;
    uint32_t kept = 0;
    for (size_t place = 0; place < queue->spans.count; place++)
        if (places[place])
            queue->spans.items[places[place] = kept++] = queue->spans.items[place];
    queue->spans.count = kept;
    FOR_EACH (key, queue->keys)
        key->place = places[key->place];
}

void reorder_release(struct reorder_queue *queue, uint64_t time, const struct span_sink *to)
{
    if (queue->ordered < queue->keys.count)
        put_in_order(queue);
    while (queue->released < queue->ordered && queue->keys.items[queue->released].end <= time)
        sink_put(to, &queue->spans.items[queue->keys.items[queue->released++].place]);
    if (queue->released > queue->ordered / (queue->ordered < LARGE ? 2 : 6))
        drop_released(queue);
}

bool span_list_shrink(span_list *list)
{
    size_t enough = MAX(list->count + list->count / 2, SMALL);
    if (list->capacity < 2 * enough)
        return false;
    list->items = must(reallocarray(list->items, enough, sizeof(struct span)));
    list->capacity = enough;
    return true;
}

bool reorder_shrink(struct reorder_queue *queue)
{
    drop_released(queue);
    if (queue->spans.capacity < SWING * queue->spans.count || !span_list_shrink(&queue->spans))
        return false;
    free(queue->room.items);
    queue->room = (__typeof__(queue->room)){0};
    queue->keys.capacity = queue->spans.capacity;
    queue->keys.items =
        must(reallocarray(queue->keys.items, queue->keys.capacity, sizeof(struct sort_key)));
    return true;
}

void span_discard(const struct span *span)
{
    if (span->kind == SPAN_CALL || span->kind == SPAN_WAITING)
        call_free(&span->call);
}

void reorder_free(struct reorder_queue *queue)
{
    drop_released(queue);
    FOR_EACH (span, queue->spans)
        span_discard(span);
    free(queue->spans.items);
    free(queue->keys.items);
    free(queue->room.items);
}
