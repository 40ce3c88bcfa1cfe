#include "fs/fs_type.h"

#include "base/text.h"
#include "base/util.h"
#include "fs/protocols.h"

#define DECLARE(name) extern const struct fs_type fs_##name;
FOR_EACH_PROTOCOL(DECLARE)

#define READABLE(name) &fs_##name,
#define ROW(...) (&(const struct fs_type){__VA_ARGS__})
#define LOCAL(type, ...) ROW(.mounts = {{type}}, .inodes_flush = true, __VA_ARGS__)
#define REMOTE(type, ...) ROW(.mounts = {{type}}, .remote = true, __VA_ARGS__)

/* A filesystem whose traffic is not read needs only a row here. The order does not matter. */
static const struct fs_type *const types[] = {
    FOR_EACH_PROTOCOL(READABLE) /* and all others: */
    ROW("saunafs", {{"fuse", .daemon = "sfsmount"}}, .remote = true),
    ROW("fuse.fsprism", {{"fuse.fsprism"}, {"fuseblk.fsprism"}}, .remote = true, .stacked = true),
    REMOTE("virtiofs", .nouns = {"virtiofs", "host", "host", "host"},
           .kernel_client = KERNEL_CLIENT_VIRTIO),
    REMOTE("fuse"),
    REMOTE("cifs"),
    REMOTE("smb3"),
    REMOTE("9p"),
    REMOTE("lustre"),
    REMOTE("beegfs"),
    REMOTE("gpfs"),
    LOCAL("fuseblk"),
    LOCAL("overlay", .stacked = true),
    LOCAL("ecryptfs", .stacked = true),
    LOCAL("tmpfs", .in_memory = true),
    LOCAL("ramfs", .in_memory = true),
    LOCAL("bcachefs", .may_have_reflinks = true),
    LOCAL("btrfs", .may_have_reflinks = true),
    LOCAL("ocfs2", .may_have_reflinks = true),
    LOCAL("xfs", .may_have_reflinks = true),
    LOCAL("zfs", .may_have_reflinks = true, .own_cache = true),
};

static bool fits(const char *text, const char *prefix)
{
    return !prefix || (text && starts_with(text, prefix));
}

/* A daemon says more than a source, and that more than a type: LizardFS's source is MooseFS's. */
static size_t precision(const struct mount_pattern *pattern)
{
    return (pattern->daemon ? 2000 : 0) + (pattern->source ? 1000 : 0) + strlen(pattern->type);
}

const struct fs_type *fs_type_of_mount(const char *type, const char *source, const char *daemon)
{
    static const struct fs_type plain = {.inodes_flush = true};
    const struct fs_type *found = &plain;
    size_t best = 0;
    for (size_t i = 0; i < LENGTH(types); i++)
        for (size_t j = 0; j < LENGTH(plain.mounts) && types[i]->mounts[j].type; j++) {
            const struct mount_pattern *pattern = &types[i]->mounts[j];
            if (fits(type, pattern->type) && fits(source, pattern->source) &&
                fits(daemon, pattern->daemon) && precision(pattern) > best) {
                found = types[i];
                best = precision(pattern);
            }
        }
    return found;
}

const struct fs_type *fs_fork_of(const struct fs_type *fs)
{
    for (size_t i = 0; fs->name && i < LENGTH(types); i++)
        if (types[i]->fork.original && equal(types[i]->fork.original, fs->name))
            return types[i];
    return NULL;
}

/* Their names start like those of network filesystems, but they stay on this host. */
#define LOCAL_NAMESAKES                                                                            \
    "nfsd fusectl fuse.lxcfs fuse.portal fuse.gvfsd-fuse fuse.snapfuse fuse.squashfuse "           \
    "fuse.squashfuse_ll fuse.fuse-overlayfs fuse.vmware-vmblock"

bool fs_is_networked(const char *type, const char *source)
{
    const struct fs_type *fs = fs_type_of_mount(type, source, NULL);
    return fs->remote && !fs->stacked && text_place_among(LOCAL_NAMESAKES, type) < 0;
}

const struct fs_type *fs_type_named(const char *name)
{
    for (size_t i = 0; name && i < LENGTH(types); i++)
        if (types[i]->name && equal(types[i]->name, name))
            return types[i];
    return fs_type_of_mount(name, NULL, NULL);
}

const struct fs_type *fs_type_of_daemon(const char *program, const struct daemon_type **type)
{
    for (size_t i = 0; i < LENGTH(types); i++) {
        const struct server_side *side = types[i]->servers;
        for (size_t j = 0; side && j < LENGTH(side->daemons) && side->daemons[j].program; j++)
            if (equal(side->daemons[j].program, program)) {
                *type = &side->daemons[j];
                return types[i];
            }
    }
    return NULL;
}

uint32_t fs_protocol(const struct fs_type *fs)
{
#define NUMBER_IF_SAME(name)                                                                       \
    if (fs == &fs_##name)                                                                          \
        return PROTOCOL_##name;
    FOR_EACH_PROTOCOL(NUMBER_IF_SAME)
    return PROTOCOL_OPAQUE;
}

enum role fs_role_of_port(const struct fs_type *fs, uint16_t port)
{
    return port && port == fs->monitor_port ? ROLE_MONITOR : ROLE_UNKNOWN;
}
