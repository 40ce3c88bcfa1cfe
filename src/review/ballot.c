#include "review/ballot.h"

void ballot_cast(struct ballot *ballot, uint32_t client, const struct blame *blame)
{
    struct blame words = *blame;
    words.hosts = 0;
    blames_add(&ballot->words, &words);
    *PUSH(ballot->votes) = (struct vote){blame_key(blame), blame->longest_wait, client};
}

void ballot_merge(struct ballot *sum, const struct ballot *more)
{
    FOR_EACH (blame, more->words)
        blames_add(&sum->words, blame);
    FOR_EACH (vote, more->votes)
        *PUSH(sum->votes) = *vote;
}

bool ballot_has_client(const struct ballot *ballot, uint32_t client)
{
    FOR_EACH (vote, ballot->votes)
        if (vote->client == client)
            return true;
    return false;
}

bool ballot_has_key(const struct ballot *ballot, uint64_t key)
{
    FOR_EACH (blame, ballot->words)
        if (blame_key(blame) == key)
            return true;
    return false;
}

static int by_client_and_key(const void *a, const void *b)
{
    const struct vote *first = a, *second = b;
    return COMPARE(first->client, second->client) ?: COMPARE(first->key, second->key);
}

static void count_one_more(struct map *counts, uint64_t key)
{
    map_set(counts, key, map_get(counts, key) + 1);
}

/* Having found no cause is nothing to agree on, so it has no backers. */
static struct map count_backers(const struct ballot *ballot)
{
    struct map backers = {0};
    uint64_t no_cause = blame_key(&(struct blame){0});
    FOR_EACH (vote, ballot->votes)
        if (vote->key != no_cause &&
            (vote == ballot->votes.items || by_client_and_key(vote - 1, vote) != 0))
            count_one_more(&backers, vote->key);
    return backers;
}

static bool is_preferred(const struct map *backers, const struct vote *vote,
                         const struct vote *other)
{
    return (COMPARE(map_get(backers, vote->key), map_get(backers, other->key))
                ?: COMPARE(vote->waited, other->waited)) > 0;
}

blames ballot_count(struct ballot *ballot)
{
    SORT(ballot->votes, by_client_and_key);
    CLEANUP(map_free) struct map backers = count_backers(ballot);
    CLEANUP(map_free) struct map hosts = {0};
    for (size_t i = 0, count = ballot->votes.count; i < count;) {
        const struct vote *votes = ballot->votes.items, *best = &votes[i];
        for (; i < count && votes[i].client == best->client; i++)
            best = is_preferred(&backers, &votes[i], best) ? &votes[i] : best;
        count_one_more(&hosts, best->key);
    }
    blames counted = {0};
    FOR_EACH (words, ballot->words) {
        struct blame blame = *words;
        blame.hosts = map_get(&hosts, blame_key(words));
        if (blame.hosts)
            blames_add(&counted, &blame);
    }
    return counted;
}

void ballot_free(struct ballot *ballot)
{
    blames_free(&ballot->words);
    free(ballot->votes.items);
    *ballot = (struct ballot){0};
}
