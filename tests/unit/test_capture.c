#include "record/capture.h"
#include "record/capture_layout.h"

#include "collect/reorder.h"

#include "check.h"

#define ENTRIES 5000

struct invented {
    enum entry_type type;
    union entry entry, detail; /* the second may also be a visit's only stage */
};

struct checking {
    struct invented *all;
    size_t count;
};

static uint64_t invent_value(uint64_t *seed, const struct field *field)
{
    static const char *const texts[] = {"/a", "/a/b", "", "/caf\xc3\xa9", NULL};
    uint64_t any = random_mix(++*seed) >> random_below(seed, 64);
    switch (field->coding) {
    case FIELD_TIME:
    case FIELD_MOMENT:
        return any >> 9;
    case FIELD_FLAG:
        return any % 2;
    case FIELD_TEXT:
        return (uintptr_t)texts[random_below(seed, LENGTH(texts))];
    case FIELD_OP:
        return 1 + any % (OP_COUNT - 1);
    case FIELD_ROLE:
        return any % ROLE_COUNT;
    case FIELD_PROFILE:
    case FIELD_HEAD:
        return 0;
    default:
        return any;
    }
}

static void invent_entry(uint64_t *seed, enum entry_type type, union entry *entry)
{
    FOR_FIELDS (field, type) {
        uint64_t value = invent_value(seed, field);
        memcpy((char *)entry + field->offset, &value, MIN(field->size, sizeof(value)));
    }
    struct message *message = &entry->message.message;
    if (entry_layouts[type].kind == OBSERVED_SPAN)
        entry->span.kind = entry_layouts[type].span_kind;
    if (type == ENTRY_CALL || type == ENTRY_WAITING)
        entry->span.call.phase %= PROFILE_MAX_PHASES;
    if (type == ENTRY_START)
        entry->start.filesystem = "moosefs";
    if (type == ENTRY_STAGE) {
        entry->stage.kind %= STAGE_COUNT;
        entry->stage.length >>= 9;
        entry->stage.hop.end >>= 9;
        entry->stage.into_hop >>= 9;
    }
    if (type == ENTRY_PACKET)
        entry->packet.packet.direction %= 2;
    if (type == ENTRY_MESSAGE) {
        message->direction %= 2;
        message->kept %= HEAD_MAX + 1;
        for (size_t i = 0; i < message->kept; i++)
            message->head[i] = (uint8_t)random_below(seed, 256);
    }
}

static char *pack_invented(uint64_t seed, struct invented *all, size_t count, size_t *size)
{
    struct capture_packer *packer = capture_packer_new();
    for (struct invented *each = all; each < all + count; each++) {
        enum entry_type type = (enum entry_type)random_below(&seed, ENTRY_TYPE_COUNT);
        each->type = type == ENTRY_DETAIL ? ENTRY_CALL : type;
        each->type = type == ENTRY_STAGE ? ENTRY_VISIT : each->type;
        invent_entry(&seed, each->type, &each->entry);
        if (type == ENTRY_STAGE) {
            invent_entry(&seed, type, &each->detail);
            each->entry.visit.stages = &each->detail.stage;
            each->entry.visit.stage_count = 1;
        }
        if (type == ENTRY_DETAIL) {
            invent_entry(&seed, type, &each->detail);
            each->entry.span.call.detail = &each->detail.detail;
        }
        capture_packer_add(packer,
                           (struct observation){entry_layouts[each->type].kind, {&each->entry}});
    }
    char *chunk = capture_packer_take(packer, size);
    capture_packer_free(packer);
    return chunk;
}

static void expect_same_fields(enum entry_type type, const void *wanted, const void *got)
{
    FOR_FIELDS (field, type) {
        const void *first = (const char *)wanted + field->offset,
                   *second = (const char *)got + field->offset;
        if (field->coding == FIELD_TEXT)
            assert_string_equal(*(char *const *)first ?: "none", *(char *const *)second ?: "none");
        else
            assert_memory_equal(first, second, field->size);
    }
}

static void expect_next(void *context, struct observation observation)
{
    struct checking *checking = context;
    const struct invented *wanted = &checking->all[checking->count++];
    assert_int_equal(observation.kind, entry_layouts[wanted->type].kind);
    expect_same_fields(wanted->type, &wanted->entry, observation.data);
    if (observation.kind == OBSERVED_VISIT)
        assert_int_equal(observation.visit->stage_count, wanted->entry.visit.stage_count);
    if (observation.kind == OBSERVED_VISIT && observation.visit->stage_count)
        expect_same_fields(ENTRY_STAGE, &wanted->detail, observation.visit->stages);
    if (observation.kind != OBSERVED_SPAN)
        return;
    const struct span *span = observation.span;
    assert_int_equal(span->kind, wanted->entry.span.kind);
    if (span->kind == SPAN_CALL)
        assert_int_equal(!span->call.detail, !wanted->entry.span.call.detail);
    if (span->kind == SPAN_CALL && span->call.detail)
        expect_same_fields(ENTRY_DETAIL, &wanted->detail, span->call.detail);
    span_discard(span);
}

static bool unpack(const char *chunk, size_t size, struct observer observer)
{
    CLEANUP(allowance_free) struct allowance allowance = {size};
    return capture_unpack(chunk, size, &allowance, &observer);
}

TEST(every_field_of_every_observation_comes_back)
{
    for (uint64_t seed = 1; seed <= 5; seed++) {
        AUTO_FREE struct invented *all = must(calloc(ENTRIES, sizeof(*all)));
        struct checking checking = {all};
        size_t size = 0;
        AUTO_FREE char *chunk = pack_invented(seed << 32, all, ENTRIES, &size);
        assert_true(unpack(chunk, size, (struct observer){expect_next, &checking}));
        assert_int_equal(checking.count, ENTRIES);
    }
}

static void ignore(void *context, struct observation observation)
{
    if (observation.kind == OBSERVED_SPAN)
        span_discard(observation.span);
}

TEST(a_chunk_that_is_cut_anywhere_is_unsound)
{
    AUTO_FREE struct invented *all = must(calloc(100, sizeof(*all)));
    size_t size = 0;
    AUTO_FREE char *chunk = pack_invented(7, all, 100, &size);
    for (size_t cut = 1; cut < size; cut += 3)
        assert_false(unpack(chunk, cut, (struct observer){ignore}));
}

RUN(CASE(every_field_of_every_observation_comes_back),
    CASE(a_chunk_that_is_cut_anywhere_is_unsound))
