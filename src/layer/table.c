#include "layer/table.h"

#include "base/util.h"

#define SMALLEST 1024

static struct table_link **bucket_of(const struct table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->size - 1)];
}

static void link_in(struct table *table, struct table_link *item)
{
    struct table_link **bucket = bucket_of(table, table->hash(item));
    item->next = *bucket;
    *bucket = item;
}

static int resize(struct table *table, size_t size)
{
    struct table old = *table;
    struct table_link **buckets = calloc(size, sizeof(struct table_link *));
    if (!buckets)
        return -ENOMEM;
    table->buckets = buckets;
    table->size = size;
    for (size_t i = 0; i < old.size; i++)
        for (struct table_link *item = old.buckets[i], *next; item; item = next) {
            next = item->next;
            link_in(table, item);
        }
    free(old.buckets);
    return 0;
}

int table_init(struct table *table, uint64_t (*hash)(const struct table_link *item))
{
    *table = (struct table){.hash = hash};
    return resize(table, SMALLEST);
}

struct table_link *table_first(const struct table *table, uint64_t hash)
{
    return *bucket_of(table, hash);
}

void table_add(struct table *table, struct table_link *item)
{
    if (++table->count > table->size)
        resize(table, 2 * table->size);
    link_in(table, item);
}

void table_remove(struct table *table, struct table_link *item)
{
    struct table_link **link = bucket_of(table, table->hash(item));
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    if (--table->count < table->size / 8 && table->size > SMALLEST)
        resize(table, table->size / 4);
}
