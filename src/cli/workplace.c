#include "cli/workplace.h"

#include "base/file.h"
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

int workplace_check_space(const char *directory, double needed, bool keep, const char *cure,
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
static int take_over_kept(struct workplace *workplace, struct error *error)
{
    struct stat about;
    if (fstat(workplace->fd, &about) < 0 || about.st_uid != geteuid() || about.st_mode & 077)
        return fail(error, -EPERM,
                    "%s is not this user's alone; remove it, or name another directory",
                    workplace->path);
    if (workplace->borrowed)
        return 0;
    AUTO_FREE char *list = must(malloc(LONGEST_INVENTORY));
    if (read_text_at(workplace->fd, INVENTORY, list, LONGEST_INVENTORY) < 0 ||
        !inventory_load(workplace->inventory, list) || unlinkat(workplace->fd, INVENTORY, 0) < 0)
        return fail(error, -EBUSY,
                    "%s is in use by another run, was left by one that was killed, or is not "
                    "fsprism's; wait, or remove it",
                    workplace->path);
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
static int check_fresh(struct workplace *workplace, struct error *error)
{
    struct stat about;
    int fd = openat(workplace->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    bool fresh = folder && fstat(fd, &about) == 0;
    for (const struct dirent *entry; fresh && (entry = readdir(folder));)
        fresh = equal(entry->d_name, ".") || equal(entry->d_name, "..");
    if (folder)
        closedir(folder);
    workplace->borrowed = !fresh || !is_ours(workplace->fd, &about);
    return workplace->borrowed ? fail(error, -EPERM,
                                      "%s is not the folder that was just made; name a DIR that "
                                      "others cannot write to",
                                      workplace->path)
                               : 0;
}

int workplace_cover(struct workplace *workplace, dev_t layer, struct error *error)
{
    struct stat above, beneath;
    workplace->covered = open(workplace->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fstat(workplace->covered, &above) < 0 || fstat(workplace->fd, &beneath) < 0 ||
        above.st_dev != layer || above.st_ino != beneath.st_ino)
        return fail(
            error, -EPERM,
            "%s was replaced as the layer was mounted; name a DIR that others cannot write to",
            workplace->path);
    return 0;
}

int workplace_open(struct workplace *workplace, const char *directory, bool keep, bool borrow,
                   struct error *error)
{
    *workplace = (struct workplace){path_in(directory, keep ? KEPT : "fsprism-XXXXXX"),
                                    -1,
                                    -1,
                                    inventory_new(),
                                    keep,
                                    keep && borrow};
    bool made =
        keep ? !borrow && mkdir(workplace->path, 0700) == 0 : mkdtemp(workplace->path) != NULL;
    if (!made && (!keep || (!borrow && errno != EEXIST)))
        return fail(error, -errno, "cannot make a folder in %s: %m; %s", directory,
                    errno == ENOSPC || errno == EDQUOT ? "free some space there"
                                                       : "name a directory that you may write to");
    workplace->fd = open(workplace->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (workplace->fd < 0)
        return fail(error, -errno, "cannot open %s: %m; %s", workplace->path,
                    borrow ? "start the run that creates the files first, with --keep"
                           : "remove it");
    return made ? check_fresh(workplace, error) : take_over_kept(workplace, error);
}

int workplace_open_within(struct workplace *workplace, const char *folder, int rank, bool make,
                          struct error *error)
{
    *workplace = (struct workplace){format("%s/r%03d", folder, rank), -1, -1, inventory_new(),
                                    .borrowed = !make};
    AUTO_CLOSE int shared = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    const char *name = strrchr(workplace->path, '/') + 1;
    if (shared >= 0 && (!make || mkdirat(shared, name, 0700) == 0))
        workplace->fd = openat(shared, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    workplace->borrowed |= workplace->fd < 0;
    struct stat about;
    if (workplace->fd >= 0 && make &&
        (fstat(shared, &about) < 0 || !is_ours(workplace->fd, &about)))
        return fail(error, -EPERM, "%s is not this user's; run all ranks as one user", folder);
    return workplace->fd >= 0 ? 0
                              : fail(error, -errno,
                                     "cannot use %s: %m; every rank's DIR must be the same folder "
                                     "of one filesystem",
                                     workplace->path);
}

int workplace_reset(struct workplace *workplace, struct error *error)
{
    if (workplace->kept)
        return 0;
    inventory_free(workplace->inventory);
    workplace->inventory = inventory_new();
    int result = empty_folder(workplace->fd, ".");
    return result < 0 ? fail(error, result, "cannot empty %s: %s; check the filesystem",
                             workplace->path, strerror(-result))
                      : 0;
}

static int note_what_is_kept(const struct workplace *workplace)
{
    AUTO_CLOSE int list =
        openat(workplace->fd, INVENTORY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    AUTO_FREE char *text = inventory_text(workplace->inventory);
    return list < 0 ? -errno : write_all(list, text, strlen(text)) ?: (int)or_errno(close(take_fd(&list)));
}

bool workplace_leave(struct workplace *workplace, bool stuck)
{
    if (workplace->borrowed || workplace->left)
        return true;
    int result = -ETIMEDOUT;
    if (!stuck)
        result =
            workplace->kept ? note_what_is_kept(workplace) : empty_folder(workplace->fd, ".") ?: (int)or_errno(rmdir(workplace->path));
    if (result < 0)
        log_line("could not %s %s: %s; delete it once the filesystem answers",
                 workplace->kept ? "note what is kept in" : "remove", workplace->path,
                 strerror(-result));
    return result == 0;
}

void workplace_free(struct workplace *workplace)
{
    if (workplace->path)
        close_fd(&workplace->fd);
    inventory_free(workplace->inventory);
    free(workplace->path);
}
