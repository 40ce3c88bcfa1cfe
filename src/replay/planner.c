#include "replay/planner.h"

#include "base/clock.h"
#include "base/units.h"
#include "replay/safety.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/stat.h>

#define STOP_READING 1
#define FREE_BYTES (32 * MIB)
#define MEMORY_PER_BYTE 256 /* of the recording */
#define FOLLOWED_PER_BYTE 1024

static bool is_surveying(const struct planner *planner)
{
    return planner->recorded;
}

static struct entity *entity_at(const struct entity_table *table, uint32_t number)
{
    assert(number > 0 && number <= table->entities.count);
    return &table->entities.items[number - 1];
}

static bool is_last_use(const struct planner *planner, enum party party)
{
    return !is_surveying(planner) && planner->survey->uses.items[planner->index] & LAST_USE(party);
}

/* Each use is taken for the last, until there is another. */
static void note_use(struct planner *planner, struct entity *entity, enum party party, bool first)
{
    uint8_t *uses = planner->survey->uses.items;
    if (!is_surveying(planner))
        return;
    if (!first)
        uses[entity->last] &= (uint8_t)~LAST_USE(entity->last_as);
    uses[planner->index] |= LAST_USE(party) | (first ? FIRST_USE(party) : 0);
    entity->last = planner->index;
    entity->last_as = party;
}

static uint32_t add_entity(struct planner *planner, struct entity_table *table, uint64_t key,
                           enum party party)
{
    uint32_t number = map_get(&table->numbers, key);
    if (!number && table->idle.count)
        number = table->idle.items[--table->idle.count];
    if (!number) {
        (void)PUSH(table->entities);
        number = (uint32_t)table->entities.count;
    }
    free(entity_at(table, number)->ends.items);
    *entity_at(table, number) = (struct entity){key};
    map_set(&table->numbers, key, number);
    note_use(planner, entity_at(table, number), party, true);
    return number;
}

static void remove_entity(struct entity_table *table, uint32_t number)
{
    map_set(&table->numbers, entity_at(table, number)->key, 0);
    *PUSH(table->idle) = number;
}

static uint32_t count_in_flight(struct entity *thread, const struct operation *operation)
{
    size_t kept = 0;
    FOR_EACH (end, thread->ends)
        if (*end > operation->start && kept < DEEPEST_QUEUE - 1)
            thread->ends.items[kept++] = *end;
    thread->ends.count = kept;
    if (operation->detail.traits & TRAITS_ASYNCHRONOUS)
        *PUSH(thread->ends) = operation->start + operation->length;
    return (uint32_t)kept;
}

static struct lifetime *lifetime_of(const struct planner *planner, uint32_t thread)
{
    return &planner->survey->lifetimes.items[entity_at(&planner->threads, thread)->lifetime];
}

/*
 * The kernel gives a thread id out again once the ids wrap, and a recording does not say when a
 * thread ended. So an id that was silent while more threads began than a replay can run is taken
 * for a new thread. That is harmless if it is the same one: the two are played in order.
 */
static bool may_be_reused(const struct planner *planner, uint32_t thread)
{
    return is_surveying(planner) &&
           planner->threads_seen - entity_at(&planner->threads, thread)->threads_seen >
               REPLAY_MAX_THREADS;
}

static uint32_t begin_thread(struct planner *planner, const struct operation *operation,
                             bool reused)
{
    uint32_t thread = add_entity(planner, &planner->threads, operation->thread, PARTY_THREAD);
    entity_at(&planner->threads, thread)->lifetime = planner->threads_seen++;
    if (is_surveying(planner))
        *PUSH(planner->survey->lifetimes) =
            (struct lifetime){operation->start, .shares_id = reused};
    return thread;
}

static void survey_thread(struct planner *planner, const struct draft *draft)
{
    const struct operation *operation = draft->operation;
    struct entity *thread = entity_at(&planner->threads, draft->thread);
    struct lifetime *lifetime = lifetime_of(planner, draft->thread);
    note_use(planner, thread, PARTY_THREAD, false);
    thread->threads_seen = planner->threads_seen;
    lifetime->start = MIN(lifetime->start, operation->start);
    lifetime->end = MAX(lifetime->end, operation->start + operation->length);
    planner->survey->deepest = MAX(planner->survey->deepest, (uint32_t)thread->ends.count);
}

static int find_thread(struct planner *planner, struct draft *draft)
{
    uint32_t known = map_get(&planner->threads.numbers, draft->operation->thread);
    bool reused = known && may_be_reused(planner, known);
    if (reused) {
        lifetime_of(planner, known)->shares_id = true;
        remove_entity(&planner->threads, known);
    }
    draft->thread = known && !reused ? known : begin_thread(planner, draft->operation, reused);
    if (planner->threads_seen > planner->survey->lifetimes.count)
        return -EBADMSG; /* the file has changed since the survey */
    draft->call.lane = lifetime_of(planner, draft->thread)->lane;
    draft->call.most_in_flight =
        count_in_flight(entity_at(&planner->threads, draft->thread), draft->operation);
    if (is_surveying(planner))
        survey_thread(planner, draft);
    return 0;
}

static int give(struct planner *planner, struct planned_call *call)
{
    call->turns = planner->turns.items;
    call->turn_count = planner->turns.count;
    planner->turns.count = 0;
    return planner->give(planner->context, call);
}

/* Page faults and io_uring's registered files have no handle, so each file has one for them. */
static uint64_t key_of(const struct file_facts *file)
{
    return file->handle ?: map_key(file->flags, &file->inode, sizeof(file->inode));
}

static uint32_t open_slot(struct planner *planner, const struct file_facts *file, uint32_t node,
                          enum party party)
{
    uint32_t slot = add_entity(planner, &planner->files, key_of(file), party);
    struct entity *entity = entity_at(&planner->files, slot);
    entity->inode = file->inode;
    entity->node = node;
    entity->appends = open_flags_unpack(file->flags) & O_APPEND;
    return slot;
}

static uint32_t known_slot(const struct planner *planner, const struct file_facts *file)
{
    uint32_t slot = map_get(&planner->files.numbers, key_of(file));
    return slot && entity_at(&planner->files, slot)->inode == file->inode ? slot : 0;
}

/* For a file that was opened before the recording began, or by a process that is not in it. */
static int imply_open(struct planner *planner, const struct draft *draft, enum party party,
                      uint32_t *slot)
{
    const struct detail *detail = &draft->operation->detail;
    const struct file_facts *file = party == PARTY_FILE ? &detail->file : &detail->source;
    const char *path = (party == PARTY_FILE ? draft->operation->path : detail->other) ?: "";
    struct place place;
    if (!tree_find(&planner->tree, path, true, IS_THERE, &place) || !place.node)
        tree_stand_in(&planner->tree, path, IS_THERE, &place);
    *slot = open_slot(planner, file, place.node, party);
    if (is_surveying(planner))
        return 0;
    int flags = open_flags_unpack(file->flags) & ~(O_CREAT | O_EXCL | O_TRUNC | O_TMPFILE);
    order_by_path(planner, place.path, false);
    order_by_slot(planner, *slot, EXCLUSIVE);
    struct planned_call call = {OP_OPEN,
                                true,
                                .lane = draft->call.lane,
                                .slot = *slot,
                                .most_in_flight = ANY_IN_FLIGHT,
                                .path = place.path,
                                .detail.flags = open_flags_pack((uint64_t)flags)};
    return give(planner, &call);
}

static int find_slot(struct planner *planner, const struct draft *draft, enum party party,
                     uint32_t *slot, uint32_t *node)
{
    const struct detail *detail = &draft->operation->detail;
    *slot = known_slot(planner, party == PARTY_FILE ? &detail->file : &detail->source);
    int result = *slot ? 0 : imply_open(planner, draft, party, slot);
    note_use(planner, entity_at(&planner->files, *slot), party, false);
    *node = entity_at(&planner->files, *slot)->node;
    return result;
}

/* As when its process ends. */
static int imply_close(struct planner *planner, const struct draft *draft, enum party party,
                       uint32_t slot)
{
    if (!slot || !is_last_use(planner, party))
        return 0;
    remove_entity(&planner->files, slot);
    if (draft->call.op == OP_CLOSE)
        return 0;
    order_by_slot(planner, slot, EXCLUSIVE);
    return give(planner,
                &(struct planned_call){OP_CLOSE, true, .lane = draft->call.lane, .slot = slot,
                                       .most_in_flight = ANY_IN_FLIGHT, .path = draft->call.path});
}

/* Played, it might succeed here, and leave the files otherwise than later calls expect. */
static bool was_refused_a_change(const struct operation *operation)
{
    static const int codes[] = {ENOSPC, EDQUOT, EFBIG,  EINVAL, EOPNOTSUPP,
                                EXDEV,  EPERM,  EACCES, EROFS,  EBUSY};
    enum op op = operation->op;
    bool changes = changes_names(op) || op == OP_CREATE || op == OP_WRITE || op == OP_COPY ||
                   op == OP_TRUNCATE || op == OP_FALLOCATE;
    for (size_t i = 0; changes && i < LENGTH(codes); i++)
        if (operation->result == -codes[i])
            return true;
    return false;
}

static bool is_playable(const struct operation *operation)
{
    const struct detail *detail = &operation->detail;
    enum op op = operation->op;
    bool by_handle = detail->traits & TRAIT_BY_HANDLE;
    bool special = by_handle && detail->file.mode && !S_ISREG(detail->file.mode) &&
                   !S_ISDIR(detail->file.mode);

    if (!(detail->traits & TRAIT_DETAILED) || operation->result == -EINTR ||
        was_refused_a_change(operation) || (special && op_moves_bytes(op)))
        return false;
    bool changes_xattr = op == OP_SETXATTR || op == OP_REMOVEXATTR;
    return can_perform(op, by_handle) && (!changes_xattr || is_safe_xattr(detail->other ?: ""));
}

static bool lies_inside(struct planner *planner, struct draft *draft)
{
    const struct operation *operation = draft->operation;
    if (!(operation->detail.traits & TRAIT_BY_HANDLE))
        return find_places(planner, draft);
    if (tree_find(&planner->tree, operation->path, false, MAY_BE_MISSING, &draft->place))
        return true;
    draft->place.path[0] = '\0';
    return known_slot(planner, &operation->detail.file);
}

/* A call walks only the names that it was given, as it did in the recording. */
static void find_base(struct planner *planner, struct draft *draft)
{
    const char *path = draft->place.path, *slash = strchr(path, '\0');
    uint32_t given = draft->place.through_link ? 0 : draft->operation->detail.given_names;
    for (uint32_t names = 0; slash && names < given; names++)
        slash = memrchr(path, '/', (size_t)(slash - path));
    if (!given || !slash)
        return;
    struct place base;
    AUTO_FREE char *whole = format("%s/%.*s", planner->tree.root, (int)(slash - path), path);
    if (tree_find(&planner->tree, whole, false, MAY_BE_MISSING, &base) && base.node) {
        draft->call.base = base.node;
        draft->call.base_length = (uint32_t)(slash - path);
    }
}

static void count_recorded(struct planner *planner, const struct operation *operation)
{
    struct survey *survey = planner->survey;
    struct op_stats *stats = profile_op(planner->recorded, 0, operation->op);
    histogram_add(&stats->latency, operation->length);
    split_add(&stats->split, &operation->split);
    op_stats_count_errors(stats, operation->result, 1);
    stats->bytes += op_moves_bytes(operation->op) ? (uint64_t)MAX(operation->result, 0) : 0;
    stats->estimated += operation->estimated;
    stats->estimated_time += operation->estimated ? operation->length : 0;
    survey->first_start =
        survey->played++ ? MIN(survey->first_start, operation->start) : operation->start;
    survey->last_end = MAX(survey->last_end, operation->start + operation->length);
}

static void begin_call(const struct planner *planner, struct draft *draft)
{
    const struct operation *operation = draft->operation;
    struct planned_call *call = &draft->call;
    *call = (struct planned_call){operation->op,
                                  .keeps_open = !is_last_use(planner, PARTY_FILE),
                                  .detail = operation->detail,
                                  .recorded = operation->result,
                                  .start = elapsed(planner->survey->first_start, operation->start),
                                  .path = draft->place.path};
    bool wrote = (call->op == OP_WRITE || call->op == OP_COPY) && call->recorded > 0;
    if (op_moves_bytes(call->op))
        call->detail.size =
            MIN(wrote ? (uint64_t)call->recorded : call->detail.size, LARGEST_TRANSFER);
    if (call->op == OP_COPY && call->recorded <= 0 && !call->detail.source.handle)
        call->detail.size = 0;
    if (call->op == OP_CHMOD && draft->node && node_at(&planner->tree, draft->node)->is_folder)
        call->detail.file.mode = S_IFDIR;
    if (call->op == OP_RENAME || call->op == OP_LINK)
        call->detail.other = draft->other.path;
}

static int give_draft(struct planner *planner, struct draft *draft)
{
    struct planned_call *call = &draft->call;
    AUTO_FREE char *target = call->op == OP_SYMLINK ? COPY_TEXT(call->detail.other ?: "") : NULL;
    if (target)
        make_link_safe(call->detail.other = target);
    if (!(call->detail.traits & TRAIT_BY_HANDLE))
        find_base(planner, draft);
    int result = give(planner, call) ?: imply_close(planner, draft, PARTY_FILE, call->slot)
                     ?: imply_close(planner, draft, PARTY_SOURCE, call->source_slot);
    if (is_last_use(planner, PARTY_THREAD))
        remove_entity(&planner->threads, draft->thread);
    return result;
}

static int plan_operation(struct planner *planner, struct draft *draft)
{
    const struct operation *operation = draft->operation;
    const struct detail *detail = &operation->detail;
    struct planned_call *call = &draft->call;
    begin_call(planner, draft);
    int result = find_thread(planner, draft);
    if (result < 0)
        return result;
    if (detail->traits & TRAIT_BY_HANDLE)
        result = find_slot(planner, draft, PARTY_FILE, &call->slot, &draft->node);
    if (result == 0 && call->op == OP_COPY && detail->source.handle)
        result = find_slot(planner, draft, PARTY_SOURCE, &call->source_slot, &draft->source_node);
    bool opens = is_open(call->op) && operation->result >= 0 && detail->file.handle;
    if (opens)
        call->slot = open_slot(planner, &detail->file, 0, PARTY_FILE);
    if (!is_surveying(planner))
        order_call(planner, draft);
    if (!is_surveying(planner) && lifetime_of(planner, draft->thread)->shares_id)
        order_by_thread(planner, operation);
    apply_to_tree(planner, draft);
    if (opens)
        entity_at(&planner->files, call->slot)->node = draft->node;
    if (is_surveying(planner))
        count_recorded(planner, operation);
    return result < 0 || is_surveying(planner) ? result : give_draft(planner, draft);
}

/* A few bytes of a recording can name thousands of folders, or lead through dozens of links. */
static bool is_beyond_limits(const struct planner *planner)
{
    return planner->tree.memory > FREE_BYTES + MEMORY_PER_BYTE * planner->recording_size ||
           planner->tree.followed > FREE_BYTES + FOLLOWED_PER_BYTE * planner->recording_size;
}

int planner_add(void *context, const struct operation *operation)
{
    struct planner *planner = context;
    struct survey *survey = planner->survey;
    if (is_surveying(planner))
        (void)PUSH(survey->uses);
    else if (planner->index == survey->uses.count) /* a recording that is still being written */
        return STOP_READING;
    if (is_surveying(planner) && is_beyond_limits(planner))
        return -E2BIG;
    struct draft draft;
    draft.operation = operation;
    draft.node = draft.source_node = draft.place.node = draft.other.node = 0;
    bool inside = is_playable(operation) ? lies_inside(planner, &draft)
                                         : tree_find(&planner->tree, operation->path, false,
                                                     MAY_BE_MISSING, &draft.place);
    int result = inside && is_playable(operation) ? plan_operation(planner, &draft) : 0;
    if (is_surveying(planner)) {
        survey->outside += !inside;
        survey->unplayable += inside && !is_playable(operation);
    }
    planner->index++;
    return result;
}

static void entity_table_free(struct entity_table *table)
{
    FOR_EACH (entity, table->entities)
        free(entity->ends.items);
    free(table->entities.items);
    free(table->idle.items);
    map_free(&table->numbers);
}

void planner_free(struct planner *planner)
{
    tree_free(&planner->tree);
    entity_table_free(&planner->threads);
    entity_table_free(&planner->files);
    free(planner->keeper);
    free(planner->turns.items);
}
