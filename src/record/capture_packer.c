#include "record/capture.h"

#include "base/clock.h"
#include "base/units.h"
#include "record/capture_layout.h"
#include "record/codec.h"

#include <assert.h>

#define ENOUGH_OBSERVATIONS (MOST_OBSERVATIONS / 4) /* compressing them holds the collector up */
#define LONGEST_NUMBER ((size_t)10)
#define ENOUGH_TEXT (2 * MIB)

struct capture_packer {
    column_bytes types, texts, columns[ENTRY_TYPE_COUNT][MOST_FIELDS];
    struct map text_numbers;
    struct predictions predictions;
};

static uint64_t load_number(const void *member, size_t size)
{
    switch (size) {
    case sizeof(uint8_t):
        return *(const uint8_t *)member;
    case sizeof(uint16_t):
        return *(const uint16_t *)member;
    case sizeof(uint32_t):
        return *(const uint32_t *)member;
    default:
        assert(size == sizeof(uint64_t));
        return *(const uint64_t *)member;
    }
}

static void put_text(struct capture_packer *packer, column_bytes *column, const char *text)
{
    column_put_number(column, column_put_text(&packer->texts, &packer->text_numbers, text));
}

static void put_sized(column_bytes *column, const void *bytes, size_t size)
{
    column_put_number(column, size);
    column_put_bytes(column, bytes, size);
}

static void put_profile(column_bytes *column, const struct profile *profile)
{
    json_auto_t *json = profile ? encode_profile(profile) : NULL;
    AUTO_FREE char *text = json ? must(json_dumps(json, JSON_COMPACT)) : NULL;
    put_sized(column, text, text ? strlen(text) : 0);
}

static void put_against(column_bytes *column, uint64_t *prediction, uint64_t value)
{
    column_put_change(column, *prediction, value);
    *prediction = value;
}

static void put_entry(struct capture_packer *packer, enum entry_type type, const void *entry)
{
    struct predictions *predictions = &packer->predictions;
    size_t context = 0;
    column_put_number(&packer->types, type);
    FOR_FIELDS (field, type) {
        size_t index = (size_t)(field - entry_layouts[type].fields);
        column_bytes *column = &packer->columns[type][index];
        const void *member = (const char *)entry + field->offset;
        switch (field->coding) {
        case FIELD_KEY:
            put_against(column, &predictions->keys[type][index], load_number(member, field->size));
            context = context_with(context, predictions->keys[type][index]);
            break;
        case FIELD_COUNTER:
            put_against(column, counter_of(predictions, type, context, index),
                        load_number(member, field->size));
            break;
        case FIELD_TIME:
            put_against(column, &predictions->time, load_number(member, field->size));
            break;
        case FIELD_MOMENT:
            column_put_change(column, predictions->time, load_number(member, field->size));
            break;
        case FIELD_NUMBER:
        case FIELD_FLAG:
            column_put_change(column, 0, load_number(member, field->size));
            break;
        case FIELD_TEXT:
            put_text(packer, column, *(const char *const *)member);
            break;
        case FIELD_OP:
            put_text(packer, column, op_name(*(const enum op *)member));
            break;
        case FIELD_ROLE:
            put_text(packer, column, role_name(*(const enum role *)member));
            break;
        case FIELD_BYTES:
            column_put_bytes(column, member, field->size);
            break;
        case FIELD_HEAD:
            column_put_bytes(column, member, ((const struct message_event *)entry)->message.kept);
            break;
        case FIELD_PROFILE:
            put_profile(column, *(const struct profile *const *)member);
            break;
        }
    }
}

/* A hop's times are on another host's clock, so only its length is kept. */
static void put_stage(struct capture_packer *packer, struct stage stage)
{
    stage.hop.end = elapsed(stage.hop.start, stage.hop.end);
    put_entry(packer, ENTRY_STAGE, &stage);
}

static enum entry_type type_of(struct observation observation)
{
    enum entry_type type = 0;
    while (type == ENTRY_DETAIL || type == ENTRY_STAGE ||
           entry_layouts[type].kind != observation.kind ||
           (observation.kind == OBSERVED_SPAN &&
            entry_layouts[type].span_kind != observation.span->kind)) {
        type++;
        assert(type < ENTRY_TYPE_COUNT);
    }
    return type;
}

bool capture_packer_add(struct capture_packer *packer, struct observation observation)
{
    enum entry_type type = type_of(observation);
    if (type == ENTRY_CALL && observation.span->call.detail)
        put_entry(packer, ENTRY_DETAIL, observation.span->call.detail);
    for (size_t i = 0; type == ENTRY_VISIT && i < observation.visit->stage_count; i++)
        put_stage(packer, observation.visit->stages[i]);
    put_entry(packer, type, observation.data);
    /* An interval's totals can be large, so a chunk holds at most one set of them. */
    return packer->types.count < ENOUGH_OBSERVATIONS && packer->texts.count < ENOUGH_TEXT &&
           (type != ENTRY_INTERVAL_END || !observation.interval_end->totals);
}

/* No more than this many bytes. */
static size_t chunk_size(const struct capture_packer *packer)
{
    size_t size = packer->types.count + packer->texts.count + 4 * LONGEST_NUMBER;
    for (enum entry_type type = 0; type < ENTRY_TYPE_COUNT; type++)
        for (size_t i = 0; i < MOST_FIELDS; i++)
            size += packer->columns[type][i].count ? packer->columns[type][i].count + LONGEST_NUMBER
                                                   : 0;
    return size + (size_t)ENTRY_TYPE_COUNT * LONGEST_NUMBER;
}

static void move_column(column_bytes *chunk, column_bytes *column)
{
    column_put_column(chunk, column);
    column->count = 0;
}

char *capture_packer_take_into(struct capture_packer *packer, char *spare, size_t *size)
{
    size_t room = chunk_size(packer);
    column_bytes chunk = {must(realloc(spare, room)), .capacity = room};
    column_put_number(&chunk, CAPTURE_MARK);
    move_column(&chunk, &packer->types);
    move_column(&chunk, &packer->texts);
    for (enum entry_type type = 0; type < ENTRY_TYPE_COUNT; type++) {
        size_t count = 0;
        FOR_FIELDS (field, type)
            count += packer->columns[type][0].count > 0;
        column_put_number(&chunk, count);
        for (size_t i = 0; i < count; i++)
            move_column(&chunk, &packer->columns[type][i]);
    }
    predictions_free(&packer->predictions);
    map_free(&packer->text_numbers);
    *size = chunk.count;
    return (char *)chunk.items;
}

char *capture_packer_take(struct capture_packer *packer, size_t *size)
{
    return packer->types.count ? capture_packer_take_into(packer, NULL, size) : NULL;
}

struct capture_packer *capture_packer_new(void)
{
    return NEW(struct capture_packer);
}

void capture_packer_free(struct capture_packer *packer)
{
    for (enum entry_type type = 0; type < ENTRY_TYPE_COUNT; type++)
        for (size_t i = 0; i < MOST_FIELDS; i++)
            free(packer->columns[type][i].items);
    free(packer->types.items);
    free(packer->texts.items);
    map_free(&packer->text_numbers);
    predictions_free(&packer->predictions);
    free(packer);
}
