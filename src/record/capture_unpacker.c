/* A capture may come from anywhere, so nothing in it is taken on trust. */
#include "record/capture.h"

#include "base/clock.h"
#include "record/capture_layout.h"
#include "record/codec.h"

#define MOST_TEXTS ((size_t)3 * MOST_OBSERVATIONS)
#define LONGEST_SPAN (UINT64_C(1) << 56)
#define OBSERVATION_WEIGHT 4 /* in operations of events: it may take as many times their memory */

struct unpacker {
    struct allowance *allowance;
    struct column_cursor columns[ENTRY_TYPE_COUNT][MOST_FIELDS];
    size_t column_counts[ENTRY_TYPE_COUNT];
    text_list texts;
    struct predictions predictions;
    struct profile totals;                 /* of the latest entry that had any */
    struct stage stages[VISIT_MAX_STAGES]; /* of the next visit */
    size_t stage_count;
    bool unsound;
};

static void get_columns(struct unpacker *unpacker, struct column_cursor *chunk)
{
    for (enum entry_type type = 0; type < ENTRY_TYPE_COUNT && chunk->at < chunk->end; type++) {
        uint64_t count = column_get_number(chunk, &unpacker->unsound);
        unpacker->unsound |= count > MOST_FIELDS;
        for (size_t i = 0; i < count && !unpacker->unsound; i++)
            unpacker->columns[type][unpacker->column_counts[type]++] =
                column_get_column(chunk, &unpacker->unsound);
    }
}

static void store_number(void *member, size_t size, uint64_t value)
{
    if (size == sizeof(uint8_t))
        *(uint8_t *)member = (uint8_t)value;
    else if (size == sizeof(uint16_t))
        *(uint16_t *)member = (uint16_t)value;
    else if (size == sizeof(uint32_t))
        *(uint32_t *)member = (uint32_t)value;
    else
        *(uint64_t *)member = value;
}

static char *get_text(struct unpacker *unpacker, struct column_cursor *column)
{
    uint64_t number = column_get_number(column, &unpacker->unsound);
    unpacker->unsound |= number > unpacker->texts.count;
    return number && !unpacker->unsound ? unpacker->texts.items[number - 1] : NULL;
}

static void get_bytes(struct unpacker *unpacker, struct column_cursor *column, void *to,
                      size_t size, size_t room)
{
    unpacker->unsound |= size > room || size > (size_t)(column->end - column->at);
    if (unpacker->unsound)
        return;
    memcpy(to, column->at, size);
    column->at += size;
}

static const struct profile *get_profile(struct unpacker *unpacker, struct column_cursor *column)
{
    struct column_cursor text = column_get_column(column, &unpacker->unsound);
    if (text.at == text.end)
        return NULL;
    uint64_t held = unpacker->allowance->memory;
    json_auto_t *json =
        parse_allowed((const char *)text.at, (size_t)(text.end - text.at), unpacker->allowance);
    profile_free(&unpacker->totals);
    unpacker->unsound |= !json || !decode_profile(json, &unpacker->totals, unpacker->allowance);
    unpacker->allowance->memory = held;
    return &unpacker->totals;
}

static uint64_t get_time(struct unpacker *unpacker, struct column_cursor *column)
{
    uint64_t time = column_get_changed(column, unpacker->predictions.time, &unpacker->unsound);
    unpacker->unsound |= time > LATEST_TIME;
    return time;
}

static uint64_t get_against(struct unpacker *unpacker, struct column_cursor *column,
                            uint64_t *prediction)
{
    return *prediction = column_get_changed(column, *prediction, &unpacker->unsound);
}

/* Its texts are the chunk's. */
static void get_entry(struct unpacker *unpacker, enum entry_type type, union entry *entry)
{
    struct predictions *predictions = &unpacker->predictions;
    size_t context = 0;
    memset(entry, 0, sizeof(*entry));
    FOR_FIELDS (field, type) {
        size_t index = (size_t)(field - entry_layouts[type].fields);
        struct column_cursor *column = &unpacker->columns[type][index];
        void *member = (char *)entry + field->offset;
        if (index >= unpacker->column_counts[type])
            break;
        switch (field->coding) {
        case FIELD_KEY:
            store_number(member, field->size,
                         get_against(unpacker, column, &predictions->keys[type][index]));
            context = context_with(context, predictions->keys[type][index]);
            break;
        case FIELD_COUNTER:
            store_number(
                member, field->size,
                get_against(unpacker, column, counter_of(predictions, type, context, index)));
            break;
        case FIELD_TIME:
            store_number(member, field->size, predictions->time = get_time(unpacker, column));
            break;
        case FIELD_MOMENT:
            store_number(member, field->size, get_time(unpacker, column));
            break;
        case FIELD_NUMBER:
            store_number(member, field->size, column_get_changed(column, 0, &unpacker->unsound));
            break;
        case FIELD_FLAG:
            *(bool *)member = column_get_number(column, &unpacker->unsound);
            break;
        case FIELD_TEXT:
            *(char **)member = get_text(unpacker, column);
            break;
        case FIELD_OP:
            *(enum op *)member = op_named(get_text(unpacker, column) ?: "");
            break;
        case FIELD_ROLE:
            *(enum role *)member = role_named(get_text(unpacker, column) ?: "");
            break;
        case FIELD_BYTES:
            get_bytes(unpacker, column, member, field->size, field->size);
            break;
        case FIELD_HEAD:
            get_bytes(unpacker, column, member, entry->message.message.kept, field->size);
            break;
        case FIELD_PROFILE:
            *(const struct profile **)member = get_profile(unpacker, column);
            break;
        }
    }
}

static bool fits_name(const char *text)
{
    return !text || strlen(text) < AGENT_NAME_SIZE;
}

/* What the probes guarantee, and the split relies on. */
static bool is_sound(enum entry_type type, const union entry *entry)
{
    const struct span *span = &entry->span;
    if (entry_layouts[type].kind == OBSERVED_SPAN && elapsed(span->start, span->end) > LONGEST_SPAN)
        return false;
    switch (type) {
    case ENTRY_START:
        return entry->start.filesystem;
    case ENTRY_CALL:
    case ENTRY_WAITING:
        return span->call.op != OP_NONE && span->call.phase < PROFILE_MAX_PHASES &&
               memchr(span->call.process, '\0', PROCESS_NAME_SIZE);
    case ENTRY_PACKET:
        return entry->packet.packet.direction <= INBOUND;
    case ENTRY_MESSAGE:
        return entry->message.message.direction <= INBOUND &&
               entry->message.message.kept <= HEAD_MAX;
    case ENTRY_STAGE:
        return entry->stage.kind < STAGE_COUNT && fits_name(entry->stage.culprit) &&
               (entry->stage.length | entry->stage.hop.end | entry->stage.into_hop) <= LONGEST_SPAN;
    case ENTRY_VISIT:
        return fits_name(entry->visit.host) && fits_name(entry->visit.daemon);
    default:
        return true;
    }
}

static char *own_text(struct unpacker *unpacker, const char *text)
{
    allow(unpacker->allowance, 0, strlen(text ?: ""));
    return text ? COPY_TEXT(text) : NULL;
}

/* Gives a call its own copies of what its receiver takes over. */
static void detach_call(struct unpacker *unpacker, struct call *call, const struct detail *detail)
{
    call->path = own_text(unpacker, call->path);
    call->cgroup = own_text(unpacker, call->cgroup);
    call->workload = own_text(unpacker, call->workload);
    if (!detail)
        return;
    call->detail = NEW(struct detail);
    *call->detail = *detail;
    call->detail->other = detail->other ? COPY_TEXT(detail->other) : NULL;
}

/* False for a stage, which is kept for its visit. */
static bool gather_stages(struct unpacker *unpacker, enum entry_type type, union entry *entry)
{
    if (type == ENTRY_STAGE) {
        unpacker->unsound |= unpacker->stage_count == VISIT_MAX_STAGES;
        unpacker->stages[unpacker->stage_count++ % VISIT_MAX_STAGES] = entry->stage;
        return false;
    }
    if (type == ENTRY_VISIT) {
        entry->visit.stages = unpacker->stages;
        entry->visit.stage_count = unpacker->stage_count;
    }
    unpacker->stage_count = 0;
    return true;
}

static void hand_over_all(struct unpacker *unpacker, struct column_cursor types,
                          const struct observer *to)
{
    union entry entry = {0}, detail = {0};
    for (bool detailed = false; types.at < types.end; types.at++) {
        enum entry_type type = *types.at;
        unpacker->unsound |=
            type >= ENTRY_TYPE_COUNT || !allow_operations(unpacker->allowance, OBSERVATION_WEIGHT);
        unpacker->unsound = unpacker->unsound || !unpacker->column_counts[type];
        if (!unpacker->unsound)
            get_entry(unpacker, type, type == ENTRY_DETAIL ? &detail : &entry);
        if (unpacker->unsound || (unpacker->unsound = !is_sound(type, &entry)))
            return;
        if (entry_layouts[type].kind == OBSERVED_SPAN)
            entry.span.kind = entry_layouts[type].span_kind;
        if (type == ENTRY_CALL || type == ENTRY_WAITING)
            detach_call(unpacker, &entry.span.call, detailed ? &detail.detail : NULL);
        detailed = type == ENTRY_DETAIL;
        if (!detailed && gather_stages(unpacker, type, &entry))
            observe(to, entry_layouts[type].kind, &entry);
    }
}

bool capture_unpack(const char *chunk, size_t size, struct allowance *allowance,
                    const struct observer *to)
{
    AUTO_FREE struct unpacker *unpacker = NEW(struct unpacker);
    struct column_cursor rest = {(const uint8_t *)chunk + 1, (const uint8_t *)chunk + size};
    struct column_cursor types = column_get_column(&rest, &unpacker->unsound);
    unpacker->allowance = allowance;
    unpacker->unsound |=
        types.end - types.at > MOST_OBSERVATIONS || !allow(allowance, 0, sizeof(*unpacker));
    column_get_texts(column_get_column(&rest, &unpacker->unsound), &unpacker->texts, MOST_TEXTS,
                     &unpacker->unsound);
    get_columns(unpacker, &rest);
    hand_over_all(unpacker, types, to);
    texts_free(&unpacker->texts);
    predictions_free(&unpacker->predictions);
    profile_free(&unpacker->totals);
    return !unpacker->unsound;
}
