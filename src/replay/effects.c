/* What an operation shows of the files that it found, and what it does to them. */
#include "replay/script.h"

#include <fcntl.h>
#include <sys/stat.h>

static bool follows_link(const struct operation *operation)
{
    enum op op = operation->op;
    int flags = is_open(op) ? open_flags_unpack(operation->detail.flags) : 0;
    return !(operation->detail.traits & TRAIT_NO_FOLLOW) && !(flags & (O_NOFOLLOW | O_EXCL)) &&
           !changes_names(op) && op != OP_READLINK;
}

static enum presence presence_shown(const struct operation *operation)
{
    bool made = makes_name(operation->op) ||
                (operation->op == OP_CREATE && operation->detail.traits & TRAIT_CREATED);
    switch (-MAX(MIN(operation->result, 0), -INT32_MAX)) {
    case 0:
        return made ? FOLDER_IS_THERE : IS_THERE;
    case EEXIST:
    case EISDIR:
    case ENOTEMPTY:
    case ENODATA:
    case ELOOP:
    case EINVAL:
    case ERANGE:
    case EOPNOTSUPP:
        return IS_THERE;
    default:
        return MAY_BE_MISSING;
    }
}

/* What is moved or linked into the tree, or out of it, gets a stand-in for its other end. */
static bool find_both(struct tree *tree, struct scene *scene)
{
    const struct operation *operation = scene->operation;
    const char *paths[] = {operation->path ?: "", operation->detail.other ?: ""};
    struct spot *spots[] = {&scene->spot, &scene->other};
    enum presence presences[] = {presence_shown(operation), MAY_BE_MISSING};
    bool done = operation->result == 0,
         taken = operation->result == -EEXIST || operation->result == -ENOTEMPTY;
    if (done || taken)
        presences[1] =
            operation->op == OP_LINK || taken || operation->detail.flags & RENAME_EXCHANGE
                ? IS_THERE
                : FOLDER_IS_THERE;
    bool inside[2];
    for (size_t i = 0; i < 2; i++)
        inside[i] = tree_find(tree, paths[i], false, presences[i], spots[i]);
    if (inside[0] != inside[1])
        tree_stand_in(tree, paths[inside[0]], presences[inside[0]], spots[inside[0]]);
    return inside[0] || inside[1];
}

bool find_spots(struct script *script, struct scene *scene)
{
    const struct operation *operation = scene->operation;
    bool inside = operation->op == OP_RENAME || operation->op == OP_LINK
                      ? find_both(&script->tree, scene)
                      : tree_find(&script->tree, operation->path, follows_link(operation),
                                  presence_shown(operation), &scene->spot);
    scene->node = inside ? scene->spot.node : 0;
    return inside;
}

static void learn_from_result(struct tree *tree, const struct scene *scene)
{
    const struct operation *operation = scene->operation;
    enum op op = operation->op;
    struct relic *relic = relic_of(tree, scene->node);
    int64_t result = operation->result;
    bool folder = result == -EISDIR || (op == OP_MKDIR && result == -EEXIST && !relic->reached) ||
                  (op == OP_RMDIR && (result == 0 || result == -ENOTEMPTY));
    bool link = (op == OP_READLINK && result >= 0) || result == -ELOOP;
    tree_learn(tree, scene->node,
               folder || link ? &(struct file_facts){.mode = link ? S_IFLNK : S_IFDIR}
                              : &operation->detail.file);
    tree_learn(tree, scene->source_node, &operation->detail.source);
    relic->not_empty |= op == OP_RMDIR && result == -ENOTEMPTY;
    if (result >= 0 && (op == OP_EXEC || (op == OP_ACCESS && operation->detail.mode & X_OK)))
        relic->mode = (relic->mode ?: 0644) | 0111;
    relic->has_data |= op_moves_bytes(op) || op == OP_MMAP || op == OP_FAULT;
    relic_of(tree, scene->source_node)->has_data = true;
    if (op == OP_READ && result > 0) /* a client may not have known the size yet */
        tree_learn(tree, scene->node,
                   &(struct file_facts){.size = operation->detail.offset + (uint64_t)result,
                                        .mode = S_IFREG});
    if (result >= 0 && op >= OP_GETXATTR && op <= OP_REMOVEXATTR && operation->detail.other)
        tree_note_xattr(tree, scene->node, operation->detail.other, op != OP_SETXATTR,
                        (uint64_t)result);
}

static void note_listing(struct script *script, const struct scene *scene)
{
    struct actor *file = &script->files.actors.items[scene->cue.slot - 1];
    struct relic *relic = relic_of(&script->tree, scene->node);
    file->listed = (scene->operation->detail.offset ? file->listed : 0) +
                   MIN((uint64_t)scene->operation->result, LARGEST_TRANSFER);
    int64_t at_first = (int64_t)(file->listed - node_at(&script->tree, scene->node)->size);
    if (relic->is_folder && at_first > 0)
        relic->size = MAX(relic->size, (uint64_t)at_first);
}

/* Even a call that failed is allowed for, since it may not fail again. */
static void change_size(struct script *script, const struct scene *scene)
{
    const struct cue *cue = &scene->cue;
    uint64_t size = node_at(&script->tree, scene->node)->size;
    bool writes =
        cue->op == OP_WRITE || (cue->op == OP_COPY && !(cue->detail.traits & TRAIT_READS));
    bool appends = writes && script->files.actors.items[cue->slot - 1].appends;
    uint64_t end =
        MIN(appends ? size : cue->detail.offset, INT64_MAX) + MIN(cue->detail.size, INT64_MAX);
    bool grows = writes || cue->op == OP_TRUNCATE ||
                 (cue->op == OP_FALLOCATE && !(cue->detail.flags & FALLOC_FL_PUNCH_HOLE));
    if (is_open(cue->op) && cue->recorded >= 0 && open_flags_unpack(cue->detail.flags) & O_TRUNC)
        tree_resize(&script->tree, scene->node, 0);
    else if ((grows && end > size) || (cue->op == OP_TRUNCATE && cue->recorded == 0))
        tree_resize(&script->tree, scene->node, end);
}

static void change_names(struct tree *tree, struct scene *scene)
{
    const struct operation *operation = scene->operation;
    enum op op = operation->op;
    uint32_t first = scene->spot.node, second = scene->other.node;
    if (is_open(op) && (open_flags_unpack(operation->detail.flags) & O_TMPFILE) == O_TMPFILE) {
        scene->node = tree_make(tree, false, NULL);
    } else if (op == OP_LINK) {
        tree_put(tree, &scene->spot, second);
    } else if (makes_name(op) || (op == OP_CREATE && !first)) {
        scene->node = tree_make(tree, op == OP_MKDIR,
                                op == OP_SYMLINK ? operation->detail.other ?: "" : NULL);
        tree_put(tree, &scene->spot, scene->node);
    } else if (op == OP_DELETE || op == OP_RMDIR) {
        tree_put(tree, &scene->spot, 0);
    } else if (op == OP_RENAME && first != second) {
        tree_put(tree, &scene->other, first);
        tree_put(tree, &scene->spot, operation->detail.flags & RENAME_EXCHANGE ? second : 0);
    }
}

void apply_to_tree(struct script *script, struct scene *scene)
{
    const struct operation *operation = scene->operation;
    learn_from_result(&script->tree, scene);
    if (operation->result >= 0 && !(operation->detail.traits & TRAIT_BY_HANDLE))
        change_names(&script->tree, scene);
    if (scene->node)
        change_size(script, scene);
    if (scene->node && operation->op == OP_READDIR && operation->result >= 0)
        note_listing(script, scene);
}
