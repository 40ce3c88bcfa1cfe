#include "record/folder.h"

#include "base/file.h"
#include "base/own_file.h"
#include "base/units.h"
#include "record/recording.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define MARKER_NOTE                                                                                \
    "fsprism keeps its recordings here, and removes the oldest. `fsprism report` reads them.\n"
#define LOCK_PATIENCE (2 * SECOND) /* for the writer of a killed fsprism to finish */
#define LIST_EVERY (300 * SECOND)  /* since others may remove files too */
#define HEADROOM (64 * KIB) /* for the marker, and what a filesystem adds to a file or folder */
#define MOST_UNREPAID (256 * KIB)
#define WRITE_BACK_FROM 512
#define OPEN_SAFELY (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* Whoever owns the folder may read what is in it. */
static int make_file(const struct folder *folder, const char *name)
{
    struct stat about;
    int fd = (int)or_errno(openat(folder->fd, name, O_RDWR | O_CREAT | O_EXCL | OPEN_SAFELY, 0600));
    if (fd >= 0 && fstat(folder->fd, &about) == 0 && about.st_uid != geteuid())
        (void)!fchown(fd, about.st_uid, about.st_gid);
    return fd;
}

/* A second name may be a hard link to somebody's file. */
static int open_file(const struct folder *folder, const char *name, uint64_t least_size)
{
    struct stat about;
    AUTO_CLOSE int fd = openat(folder->fd, name, O_RDWR | OPEN_SAFELY);
    if (fd < 0 || fstat(fd, &about) < 0)
        return errno == ENOENT || errno == ELOOP || errno == EISDIR ? -EIDRM : -errno;
    bool ours =
        S_ISREG(about.st_mode) && about.st_nlink == 1 && (uint64_t)about.st_size >= least_size;
    return ours ? take_fd(&fd) : -EIDRM;
}

static int make_or_open_file(const struct folder *folder, const char *name)
{
    int fd = make_file(folder, name);
    return fd == -EEXIST ? open_file(folder, name, 0) : fd;
}

static int write_marker(const struct folder *folder)
{
    static const char text[] = FOLDER_MARKER_TEXT MARKER_NOTE;
    AUTO_CLOSE int fd = make_or_open_file(folder, FOLDER_MARKER);
    int result = fd < 0 ? fd : write_all(fd, text, strlen(text));
    if (result == 0)
        fsync(fd); /* or a crash could leave segments in a folder that is not ours */
    return result ?: take_fd(&fd);
}

/* A start that failed may have left an empty marker, and a disk of its own has lost+found. */
static bool is_unused(int folder)
{
    struct stat about;
    DIR *entries = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    bool unused = entries;
    for (const struct dirent *entry; unused && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        unused = equal(name, ".") || equal(name, "..") || equal(name, "lost+found") ||
                 (equal(name, FOLDER_MARKER) &&
                  fstatat(folder, name, &about, AT_SYMLINK_NOFOLLOW) == 0 && !about.st_size);
    }
    if (entries)
        closedir(entries);
    return unused;
}

static int take_marker(struct folder *folder, const char *path, struct error *error)
{
    bool unused = is_unused(folder->fd);
    int result = unused ? 0 : segments_check_marker(folder->fd, path, error);
    if (result == -EINVAL)
        return fail(error, -ENOTEMPTY,
                    "%s is not fsprism's, and has other files in it; name a new or empty folder",
                    path);
    if (result < 0)
        return result;
    folder->marker = unused ? write_marker(folder) : open_file(folder, FOLDER_MARKER, 0);
    if (folder->marker == -EIDRM)
        return fail(error, -EPERM, "%s/" FOLDER_MARKER " is a link; name another folder", path);
    if (folder->marker < 0)
        return fail(error, folder->marker, "cannot write to %s: %s; name another folder", path,
                    strerror(-folder->marker));
    return 0;
}

static int lock(const struct folder *folder, const char *path, struct error *error)
{
    uint64_t until = clock_now() + LOCK_PATIENCE;
    while (flock(folder->marker, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (clock_now() > until)
            return fail(error, -EBUSY,
                        "another fsprism is recording to %s; stop it, or name another folder",
                        path);
        clock_sleep(20 * MILLISECOND);
    }
    return 0;
}

int folder_open(struct folder *folder, const char *path, struct retention limit,
                struct error *error)
{
    *folder = (struct folder){own_folder_open(path, error), -1, limit};
    int result = MIN(folder->fd, 0) ?: take_marker(folder, path, error) ?: lock(folder, path, error);
    if (result < 0)
        folder_close(folder);
    return result;
}

static uint64_t length_held(const struct folder *folder, const struct segment *file)
{
    CLEANUP(run_free) struct run run = {0};
    AUTO_FREE char *path = format("/proc/self/fd/%d/%s", folder->fd, segment_name(file).text);
    if (file->kind != SEGMENT_FIGURES || recording_read(path, &run, &(struct error){0}) < 0)
        return 0;
    return MIN(elapsed(run.begin, run.profile.end), SEGMENT_LONGEST);
}

uint64_t folder_odometer(const struct folder *folder)
{
    segment_list files = {0};
    uint64_t end = 0;
    segments_list_at(folder->fd, &files);
    for (size_t i = files.count; i-- && files.items[i].odometer + SEGMENT_LONGEST > end;) {
        uint64_t length = length_held(folder, &files.items[i]);
        end = MAX(end, files.items[i].odometer + MAX(length, MILLISECOND));
    }
    free(files.items);
    return end;
}

/* Some filesystems count blocks only once they have written them. */
static uint64_t room_of(const struct segment *file)
{
    return MAX(file->disk_size, roundup(file->size, PAGE));
}

static bool is_same_segment(const struct segment *one, const struct segment *other)
{
    return one->odometer == other->odometer && one->mount == other->mount &&
           one->kind == other->kind;
}

static struct segment *find(const struct folder *folder, const struct segment *file)
{
    for (size_t i = folder->files.count; i--;)
        if (is_same_segment(&folder->files.items[i], file))
            return &folder->files.items[i];
    return NULL;
}

/* Evidence begins in the past, so a new file need not be the last. */
static struct segment *insert(struct folder *folder, const struct segment *file)
{
    struct segment *place = PUSH(folder->files);
    for (; place > folder->files.items && place[-1].odometer > file->odometer; place--)
        place[0] = place[-1];
    *place = (struct segment){file->kind, file->mount, file->begins, file->odometer};
    return place;
}

static bool remove_file(struct folder *folder, size_t index)
{
    struct segment *file = &folder->files.items[index];
    if (unlinkat(folder->fd, segment_name(file).text, 0) < 0 && errno != ENOENT)
        return false;
    memmove(file, file + 1, (--folder->files.count - index) * sizeof(*file));
    return true;
}

static void remove_expired(struct folder *folder, uint64_t now)
{
    for (size_t i = 0; folder->limit.time && i < folder->files.count &&
                       elapsed(folder->files.items[i].odometer, now) > folder->limit.time;)
        i += !remove_file(folder, i);
}

/* Removes the oldest of all files, or of the evidence, until the rest fit. `spared` stays. */
static bool shrink_to(struct folder *folder, uint64_t most, bool only_evidence,
                      const struct segment *spared)
{
    uint64_t used = 0;
    FOR_EACH (file, folder->files)
        used += !only_evidence || file->kind == SEGMENT_EVIDENCE ? room_of(file) : 0;
    for (size_t i = 0; used > most && i < folder->files.count;) {
        struct segment file = folder->files.items[i];
        if ((!only_evidence || file.kind == SEGMENT_EVIDENCE) && !is_same_segment(&file, spared) &&
            remove_file(folder, i))
            used -= room_of(&file);
        else
            i++;
    }
    return used <= most;
}

/* False, with nothing removed, if the file alone would be too large. */
static bool make_room(struct folder *folder, const struct folder_write *write, size_t size)
{
    struct stat own = {0};
    fstat(folder->fd, &own);
    uint64_t whole = roundup(write->offset + size, PAGE);
    uint64_t growth = whole - roundup(write->offset, PAGE);
    uint64_t most = elapsed(HEADROOM + (uint64_t)own.st_blocks * S_BLKSIZE, folder->limit.size);
    uint64_t most_evidence = retention_evidence_size(folder->limit);
    if (write->file.kind == SEGMENT_EVIDENCE &&
        (whole > most_evidence || !shrink_to(folder, most_evidence - growth, true, &write->file)))
        return false;
    return !folder->limit.size ||
           (whole <= most && shrink_to(folder, most - growth, false, &write->file));
}

static bool is_finished(const struct folder *folder, const struct segment *file, uint64_t now)
{
    FOR_EACH (later, folder->files)
        if (later > file && later->mount == file->mount && later->kind == SEGMENT_FIGURES)
            return true;
    return elapsed(file->odometer, now) > 2 * SEGMENT_LONGEST;
}

/*
 * On a full disk the oldest file makes way for the newest. If another program takes the room
 * instead, that stops, or a runaway log would eat all of the past.
 */
static bool recycle(struct folder *folder, const struct folder_write *write)
{
    for (size_t i = 0; folder->unrepaid < MOST_UNREPAID && i < folder->files.count; i++) {
        const struct segment *file = &folder->files.items[i];
        uint64_t room = MAX(room_of(file), PAGE);
        if (!is_same_segment(file, &write->file) && is_finished(folder, file, write->now) &&
            remove_file(folder, i)) {
            folder->unrepaid += room;
            return true;
        }
    }
    return false;
}

static void note_size(struct folder *folder, const struct segment *written, int fd)
{
    struct stat about = {0};
    struct segment *file = find(folder, written) ?: insert(folder, written);
    uint64_t before = room_of(file);
    fstat(fd, &about);
    file->size = (uint64_t)about.st_size;
    file->disk_size = (uint64_t)about.st_blocks * S_BLKSIZE;
    folder->unrepaid = elapsed(elapsed(before, room_of(file)), folder->unrepaid);
}

static int put(struct folder *folder, const struct folder_write *write, const void *bytes,
               size_t size)
{
    struct segment_name name = segment_name(&write->file);
    if (!write->offset && !make_room(folder, write, size))
        return -EIDRM;
    AUTO_CLOSE int fd = write->offset ? open_file(folder, name.text, write->offset)
                                      : make_or_open_file(folder, name.text);
    if (fd < 0)
        return fd;
    if (write->offset && !make_room(folder, write, size))
        return -EIDRM;
    /* Or XFS would set aside as much again as the file has, which du counts. */
    fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)write->offset, (off_t)size);
    int result = (int)MIN(or_errno(lseek(fd, (off_t)write->offset, SEEK_SET)), 0)
                     ?: write_all(fd, bytes, size);
    if (size >= WRITE_BACK_FROM) /* so that a crash of the host loses little */
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    note_size(folder, &write->file, fd);
    return result ?: (int)or_errno(close(take_fd(&fd)));
}

/* A folder that somebody has emptied is still ours. */
static void restore_marker(struct folder *folder)
{
    if (faccessat(folder->fd, FOLDER_MARKER, F_OK, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT)
        return;
    AUTO_CLOSE int fd = write_marker(folder);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        dup3(fd, folder->marker, O_CLOEXEC);
}

static int list_if_due(struct folder *folder, uint64_t now)
{
    if (folder->listed && elapsed(folder->listed_at, now) < LIST_EVERY)
        return 0;
    folder->files.count = 0;
    int result = segments_list_at(folder->fd, &folder->files);
    folder->listed = result == 0;
    folder->listed_at = now;
    return result;
}

int folder_write(struct folder *folder, const struct folder_write *write, const void *bytes,
                 size_t size)
{
    int result = list_if_due(folder, write->now);
    if (result < 0)
        return result;
    if (!write->offset)
        restore_marker(folder);
    remove_expired(folder, write->now);
    do
        result = put(folder, write, bytes, size);
    while ((result == -ENOSPC || result == -EDQUOT) && recycle(folder, write));
    return result;
}

void folder_close(struct folder *folder)
{
    close_fd(&folder->fd);
    close_fd(&folder->marker);
    free(folder->files.items);
    folder->files = (segment_list){0};
}
