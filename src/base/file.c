#include "base/file.h"

#include "base/util.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/stat.h>

ssize_t read_text_at(int directory, const char *path, char *buffer, size_t size)
{
    buffer[0] = '\0';
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t length = or_errno(read(fd, buffer, size - 1));
    buffer[MAX(length, 0)] = '\0';
    return length;
}

int write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return -errno;
        done += (size_t)MAX(written, 0);
    }
    return 0;
}

int write_text(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -errno : write_all(fd, text, strlen(text));
}

static int remove_entries(DIR *folder)
{
    int result = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (equal(entry->d_name, ".") || equal(entry->d_name, ".."))
            continue;
        if (entry->d_type != DT_DIR && unlinkat(dirfd(folder), entry->d_name, 0) == 0)
            continue;
        int removed = entry->d_type == DT_DIR || errno == EISDIR
                          ? remove_tree(dirfd(folder), entry->d_name)
                          : -errno;
        if (removed < 0 && removed != -ENOENT)
            result = removed;
    }
    return result;
}

int empty_folder(int parent, const char *name)
{
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct statx about;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &about) < 0)
        return -errno;
    if (about.stx_attributes & STATX_ATTR_MOUNT_ROOT && !equal(name, "."))
        return -EBUSY;
    DIR *folder = fdopendir(fd);
    if (!folder)
        return -errno;
    take_fd(&fd);
    int result = remove_entries(folder);
    closedir(folder);
    return result;
}

int remove_tree(int parent, const char *name)
{
    return empty_folder(parent, name) ?: (int)or_errno(unlinkat(parent, name, AT_REMOVEDIR));
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

void keep_only_descriptors(int *fds, size_t count)
{
    qsort(fds, count, sizeof(*fds), by_number);
    if (close_range((unsigned)fds[count - 1] + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0)
        return;
    for (size_t i = 0; i < count; i++) /* an empty range is refused, and that is all */
        close_range((unsigned)(i ? fds[i - 1] : STDERR_FILENO) + 1, (unsigned)fds[i] - 1, 0);
}

void reserve_descriptors(int fd, size_t count)
{
    int highest = fcntl(fd, F_DUPFD_CLOEXEC, (int)MIN(count, (size_t)getdtablesize()) - 1);
    close_fd(&highest);
}

void forget_cached(int fd)
{
    sync_file_range(
        fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
}

bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return one && other && stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

char *descriptor_path(int fd)
{
    char path[PATH_MAX];
    AUTO_FREE char *link = format("/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, sizeof(path));
    return length > 0 ? must(strndup(path, (size_t)length)) : NULL;
}
