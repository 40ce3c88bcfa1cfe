#include "load/workdir.h"

#include "base/file.h"
#include "base/thread.h"
#include "base/units.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define LONGEST_INVENTORY (64 * MIB)
#define KEPT "fsprism-kept"
#define INVENTORY ".fsprism-inventory"

static char *path_in(const char *directory, const char *name)
{
    return format("%s/%s", equal(directory, "/") ? "" : directory, name);
}

int workdir_check_space(const char *directory, double needed, bool keep, const char *cure,
                        struct error *error)
{
    struct statvfs space;

    if (statvfs(directory, &space) < 0)
        return fail(error, -errno, "cannot examine %s: %m; check that its filesystem is working",
                    directory);
    if (space.f_flag & ST_RDONLY)
        return fail(
            error, -EROFS,
            "%s is on a read-only filesystem; remount it read-write, or name another directory",
            directory);
    /* Files that were kept may be the very ones that it needs. */
    AUTO_FREE char *kept = path_in(directory, KEPT);
    uint64_t room =
        (keep && access(kept, F_OK) == 0 ? space.f_blocks : space.f_bavail) * space.f_frsize;
    /* Some filesystems do not know their size. */
    if (space.f_blocks && (double)room < needed)
        return fail(
            error, -ENOSPC,
            "not enough space in %s: %s is free and the workload needs %s; free some, or %s",
            directory, show_size((double)(space.f_bavail * space.f_frsize)).text,
            show_size(needed).text, cure);
    return 0;
}

/* The inventory is there only while no run is at work, so a killed run leaves none to be trusted.
 */
static int take_over_kept(struct workdir *workdir, struct error *error)
{
    struct stat about;
    if (fstat(workdir->fd, &about) < 0 || about.st_uid != geteuid() || about.st_mode & 077)
        return fail(error, -EPERM,
                    "%s is not this user's alone; remove it, or name another directory",
                    workdir->path);
    if (workdir->borrowed)
        return 0;
    AUTO_FREE char *list = must(malloc(LONGEST_INVENTORY));
    if (read_text_at(workdir->fd, INVENTORY, list, LONGEST_INVENTORY) < 0 ||
        !inventory_load(workdir->inventory, list) || unlinkat(workdir->fd, INVENTORY, 0) < 0)
        return fail(error, -EBUSY,
                    "%s is in use by another run, was left by one that was killed, or is not "
                    "fsprism's; wait, or remove it",
                    workdir->path);
    return 0;
}

/* Some filesystems give our files to another user, which a new file then shows. */
static bool is_ours(int folder, const struct stat *about)
{
    struct stat new;
    if (about->st_uid == geteuid())
        return true;
    AUTO_CLOSE int fd = openat(folder, "owner", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && unlinkat(folder, "owner", 0) == 0 && fstat(fd, &new) == 0 &&
           new.st_uid == about->st_uid;
}

/* In a DIR that others may write to, one of them could have put another folder in its place. */
static int check_fresh(struct workdir *workdir, struct error *error)
{
    struct stat about;
    int fd = openat(workdir->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    bool fresh = folder && fstat(fd, &about) == 0;
    for (const struct dirent *entry; fresh && (entry = readdir(folder));)
        fresh = equal(entry->d_name, ".") || equal(entry->d_name, "..");
    if (folder)
        closedir(folder);
    workdir->borrowed = !fresh || !is_ours(workdir->fd, &about);
    return workdir->borrowed ? fail(error, -EPERM,
                                    "%s is not the folder that was just made; name a DIR that "
                                    "others cannot write to",
                                    workdir->path)
                             : 0;
}

int workdir_cover(struct workdir *workdir, dev_t layer, struct error *error)
{
    struct stat above, beneath;
    workdir->covered = open(workdir->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fstat(workdir->covered, &above) < 0 || fstat(workdir->fd, &beneath) < 0 ||
        above.st_dev != layer || above.st_ino != beneath.st_ino)
        return fail(
            error, -EPERM,
            "%s was replaced as the layer was mounted; name a DIR that others cannot write to",
            workdir->path);
    return 0;
}

void workdir_uncover(struct workdir *workdir)
{
    if (workdir->path)
        close_fd(&workdir->covered);
}

/* What could not be taken over must be left as it is. */
static int take_over_or_leave(struct workdir *workdir, struct error *error)
{
    int result = take_over_kept(workdir, error);
    workdir->borrowed |= result < 0;
    return result;
}

int workdir_open(struct workdir *workdir, const char *directory, bool keep, bool borrow,
                 struct error *error)
{
    *workdir = (struct workdir){path_in(directory, keep ? KEPT : "fsprism-XXXXXX"),
                                -1,
                                -1,
                                inventory_new(),
                                keep,
                                keep && borrow};
    bool made = keep ? !borrow && mkdir(workdir->path, 0700) == 0 : mkdtemp(workdir->path) != NULL;
    if (!made && (!keep || (!borrow && errno != EEXIST)))
        return fail(error, -errno, "cannot make a folder in %s: %m; %s", directory,
                    errno == ENOSPC || errno == EDQUOT ? "free some space there"
                                                       : "name a directory that you may write to");
    workdir->fd = open(workdir->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (workdir->fd < 0)
        return fail(error, -errno, "cannot open %s: %m; %s", workdir->path,
                    borrow ? "start the run that creates the files first, with --keep"
                           : "remove it");
    return made ? check_fresh(workdir, error) : take_over_or_leave(workdir, error);
}

int workdir_open_within(struct workdir *workdir, const char *folder, int rank,
                        enum rank_folder kind, struct error *error)
{
    *workdir = (struct workdir){format("%s/r%03d", folder, rank),
                                -1,
                                -1,
                                inventory_new(),
                                .kept = kind == RANK_FOLDER_KEPT,
                                .borrowed = true};
    AUTO_CLOSE int shared = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    const char *name = strrchr(workdir->path, '/') + 1;
    bool made = shared >= 0 && kind != RANK_FOLDER_BORROWED && mkdirat(shared, name, 0700) == 0;
    if (made ||
        (shared >= 0 && (kind == RANK_FOLDER_BORROWED || (workdir->kept && errno == EEXIST))))
        workdir->fd = openat(shared, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (workdir->fd < 0)
        return fail(error, -errno,
                    "cannot use %s: %m; every rank's DIR must be the same folder of one filesystem",
                    workdir->path);
    workdir->borrowed = kind == RANK_FOLDER_BORROWED;
    struct stat about;
    if (made && (fstat(shared, &about) < 0 || !is_ours(workdir->fd, &about)))
        return fail(error, -EPERM, "%s is not this user's; run all ranks as one user", folder);
    return made || workdir->borrowed ? 0 : take_over_or_leave(workdir, error);
}

int workdir_cover_within(struct workdir *workdir, const char *covered_folder, struct error *error)
{
    AUTO_FREE char *path = format("%s%s", covered_folder, strrchr(workdir->path, '/'));
    struct stat above, beneath;
    workdir->covered = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (workdir->covered < 0 || fstat(workdir->covered, &above) < 0 ||
        fstat(workdir->fd, &beneath) < 0)
        return fail(error, -errno,
                    "cannot reach %s through the layer of the first rank on this mount: %m; run "
                    "all ranks as one user, or leave out --via layer",
                    workdir->path);
    if (above.st_dev == beneath.st_dev || above.st_ino != beneath.st_ino)
        return fail(
            error, -EPERM,
            "%s was replaced as the layer was mounted; name a DIR that others cannot write to",
            workdir->path);
    return 0;
}

struct emptying {
    int folder, result;
};

/* Only a thread with descriptors of its own may wait for the layer: see base/file.h. */
static void *empty_through_layer(void *argument)
{
    struct emptying *emptying = argument;
    keep_only_descriptors(&emptying->folder, 1);
    emptying->result = empty_folder(emptying->folder, ".");
    return NULL;
}

int workdir_reset(struct workdir *workdir, struct error *error)
{
    if (workdir->kept)
        return 0;
    inventory_free(workdir->inventory);
    workdir->inventory = inventory_new();
    struct emptying emptying = {workdir->covered};
    int result = workdir->cached ? thread_run(empty_through_layer, &emptying) ?: emptying.result
                                 : empty_folder(workdir->fd, ".");
    return result < 0 ? fail(error, result, "cannot empty %s: %s; check the filesystem",
                             workdir->path, strerror(-result))
                      : 0;
}

static int note_what_is_kept(const struct workdir *workdir)
{
    AUTO_CLOSE int list =
        openat(workdir->fd, INVENTORY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    AUTO_FREE char *text = inventory_text(workdir->inventory);
    return list < 0 ? -errno : write_all(list, text, strlen(text)) ?: (int)or_errno(close(take_fd(&list)));
}

bool workdir_leave(struct workdir *workdir, bool stuck)
{
    if (workdir->borrowed || workdir->left)
        return true;
    int result = -ETIMEDOUT;
    if (!stuck)
        result =
            workdir->kept ? note_what_is_kept(workdir) : empty_folder(workdir->fd, ".") ?: (int)or_errno(rmdir(workdir->path));
    if (result < 0)
        log_line("could not %s %s: %s; delete it once the filesystem answers",
                 workdir->kept ? "note what is kept in" : "remove", workdir->path,
                 strerror(-result));
    return result == 0;
}

void workdir_free(struct workdir *workdir)
{
    if (workdir->path)
        close_fd(&workdir->fd);
    inventory_free(workdir->inventory);
    free(workdir->path);
}
