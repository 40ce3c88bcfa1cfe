#include "record/segments.h"

#include "base/map.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define CLOCK_FORMAT "%Y%m%dT%H%M%SZ"
#define LAST_SECOND INT64_C(253402300799) /* of the year 9999 */
#define MARKER_STEM "fsprism folder "

static const char *const endings[] = {
    [SEGMENT_FIGURES] = ".fsprism", [SEGMENT_EVIDENCE] = ".evidence.fsprism"};

struct segment_name segment_name(const struct segment *segment)
{
    struct segment_name name;
    time_t begins = MIN(MAX(segment->begins, 0), LAST_SECOND);
    size_t length =
        strftime(name.text, sizeof(name.text), CLOCK_FORMAT, gmtime_r(&begins, &(struct tm){0}));
    snprintf(name.text + length, sizeof(name.text) - length, "-%08" PRIx32 "-%" PRIu64 "%s",
             segment->mount, segment->odometer / MILLISECOND, endings[segment->kind]);
    return name;
}

bool segment_parse_name(const char *name, struct segment *segment)
{
    struct tm clock = {0};
    char *rest = strptime(name, CLOCK_FORMAT "-", &clock);
    if (!rest)
        return false;
    *segment = (struct segment){.begins = timegm(&clock)};
    segment->mount = (uint32_t)strtoul(rest, &rest, 16);
    if (*rest != '-')
        return false;
    segment->odometer = strtoull(rest + 1, &rest, 10) * MILLISECOND;
    segment->kind = equal(rest, endings[SEGMENT_EVIDENCE]) ? SEGMENT_EVIDENCE : SEGMENT_FIGURES;
    /* Files are removed on the strength of their names, so only our very spelling will do. */
    return segment->odometer <= INT64_MAX && equal(segment_name(segment).text, name);
}

uint32_t segment_mount_key(const char *path, const char *filesystem)
{
    uint64_t key = map_key(map_key(0, path, strlen(path)), filesystem, strlen(filesystem));
    return (uint32_t)(key ^ key >> 32);
}

int segments_check_marker(int folder, const char *path, struct error *error)
{
    char text[sizeof(FOLDER_MARKER_TEXT)] = "";
    AUTO_CLOSE int fd =
        openat(folder, FOLDER_MARKER, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == EACCES)
        return fail(error, -EACCES, "cannot read %s: %m; only its owner may, so use sudo", path);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0 || !starts_with(text, MARKER_STEM))
        return fail(error, -EINVAL,
                    "%s is not a folder of fsprism's recordings; name one that was made with "
                    "--record DIR --retain LIMIT",
                    path);
    if (!equal(text, FOLDER_MARKER_TEXT))
        return fail(error, -EPROTO, "%s was made by a later fsprism; upgrade this one", path);
    return 0;
}

static int oldest_first(const void *a, const void *b)
{
    const struct segment *first = a, *second = b;
    return COMPARE(first->odometer, second->odometer)
               ?: strcmp(segment_name(first).text, segment_name(second).text);
}

int segments_list_at(int folder, segment_list *list)
{
    AUTO_CLOSE int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return -errno;
    take_fd(&fd);
    for (const struct dirent *entry; errno = 0, (entry = readdir(entries));) {
        struct segment segment;
        struct stat about;
        if (!segment_parse_name(entry->d_name, &segment) ||
            fstatat(folder, entry->d_name, &about, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(about.st_mode))
            continue;
        segment.size = (uint64_t)about.st_size;
        segment.disk_size = (uint64_t)about.st_blocks * S_BLKSIZE;
        *PUSH(*list) = segment;
    }
    int result = -errno;
    closedir(entries);
    SORT(*list, oldest_first);
    return result;
}

int segments_list(const char *folder, segment_list *list, struct error *error)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, -errno, "cannot open %s: %m; %s", folder,
                    errno == EACCES ? "only its owner may read it, so use sudo"
                                    : "name a folder that was made with --retain");
    int result = segments_check_marker(fd, folder, error);
    if (result == 0 && (result = segments_list_at(fd, list)) < 0)
        error_describe(error, "cannot list %s: %s; check its disk", folder, strerror(-result));
    return result;
}
