#include "load/inventory.h"

#include "load/content.h"

#include <inttypes.h>
#include <jansson.h>
#include <pthread.h>

#define STRIPES 251

struct inventory {
    pthread_mutex_t lock, stripes[STRIPES];
    json_t *entries;
};

/* Keys hold file names, which JSON cannot always. */
struct digest {
    char text[17];
};

static struct digest digest_of(const char *key)
{
    struct digest digest;
    snprintf(digest.text, sizeof(digest.text), "%016" PRIx64, content_key(key));
    return digest;
}

struct inventory *inventory_new(void)
{
    struct inventory *inventory = NEW(struct inventory);
    pthread_mutex_init(&inventory->lock, NULL);
    for (size_t i = 0; i < STRIPES; i++)
        pthread_mutex_init(&inventory->stripes[i], NULL);
    inventory->entries = must(json_object());
    return inventory;
}

void inventory_free(struct inventory *inventory)
{
    if (inventory)
        json_decref(inventory->entries);
    free(inventory);
}

struct stock inventory_get(struct inventory *inventory, const char *key)
{
    json_int_t from = 0, to = 0, mark = 0;
    pthread_mutex_lock(&inventory->lock);
    json_unpack(json_object_get(inventory->entries, digest_of(key).text), "[III]", &from, &to,
                &mark);
    pthread_mutex_unlock(&inventory->lock);
    return (struct stock){(uint64_t)from, (uint64_t)to, (uint64_t)mark};
}

void inventory_put(struct inventory *inventory, const char *key, struct stock stock)
{
    pthread_mutex_lock(&inventory->lock);
    json_object_set_new(
        inventory->entries, digest_of(key).text,
        json_pack("[III]", (json_int_t)stock.from, (json_int_t)stock.to, (json_int_t)stock.mark));
    pthread_mutex_unlock(&inventory->lock);
}

void inventory_lock(struct inventory *inventory, const char *key)
{
    pthread_mutex_lock(&inventory->stripes[content_key(key) % STRIPES]);
}

void inventory_unlock(struct inventory *inventory, const char *key)
{
    pthread_mutex_unlock(&inventory->stripes[content_key(key) % STRIPES]);
}

bool inventory_load(struct inventory *inventory, const char *text)
{
    json_auto_t *saved = json_loads(text, 0, NULL);
    return json_object_update(inventory->entries, json_object_get(saved, "fsprism-kept")) == 0;
}

char *inventory_text(struct inventory *inventory)
{
    json_auto_t *saved = json_pack("{sO}", "fsprism-kept", inventory->entries);
    return must(json_dumps(saved, JSON_COMPACT));
}
