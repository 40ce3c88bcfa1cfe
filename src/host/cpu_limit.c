#include "host/cpu_limit.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/util.h"
#include "host/mounts.h"

#include <fcntl.h>

/* A line is "3:cpu,cpuacct:/name" in version 1, which comes first, or "0::/name" in version 2. */
static char *find_group(const char *membership, bool *of_version_1)
{
    AUTO_FREE char *lines = COPY_TEXT(membership);
    const char *found = NULL;
    for (char *rest = lines, *line; !*of_version_1 && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        *of_version_1 = line && controllers[0] && mnt_match_options(controllers, "cpu");
        found = *of_version_1 || (line && !controllers[0]) ? line : found;
    }
    return found ? COPY_TEXT(found) : NULL;
}

static void find_folder(struct throttle_meter *meter)
{
    bool of_version_1 = false;
    AUTO_FREE char *group = find_group(meter->membership, &of_version_1);
    CLEANUP(mounts_free) struct mounts mounts = mounts_of(0);
    for (struct libmnt_fs *mount; group && !meter->folder && (mount = mounts_next(&mounts));) {
        const char *rest = path_beneath(group, mnt_fs_get_root(mount));
        if (rest && equal(mnt_fs_get_fstype(mount), of_version_1 ? "cgroup" : "cgroup2") &&
            (!of_version_1 || mnt_fs_match_options(mount, "cpu"))) {
            meter->folder = format("%s%s", mnt_fs_get_target(mount), rest);
            meter->root_length = strlen(mnt_fs_get_target(mount));
        }
    }
}

static uint64_t number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

static uint64_t read_total(const struct throttle_meter *meter)
{
    uint64_t ns = 0;
    AUTO_FREE char *folder = COPY_TEXT(meter->folder ?: "");
    for (char *slash; (slash = strrchr(folder, '/')) && strlen(folder) >= meter->root_length;
         *slash = '\0') {
        char text[1024] = "";
        AUTO_FREE char *path = format("%s/cpu.stat", folder);
        read_text_at(AT_FDCWD, path, text, sizeof(text));
        ns += number_after(text, "\nthrottled_time ") +
              number_after(text, "\nthrottled_usec ") * MICROSECOND;
    }
    return ns;
}

uint64_t throttle_meter_read(struct throttle_meter *meter, pid_t pid)
{
    char membership[4096] = "";
    AUTO_FREE char *path = format("/proc/%d/cgroup", pid);
    read_text_at(AT_FDCWD, path, membership, sizeof(membership));
    uint64_t before = meter->total, since = 0;
    bool moved = !meter->membership || !equal(meter->membership, membership);
    if (meter->membership)
        since = elapsed(before, meter->total = read_total(meter));
    if (moved) {
        throttle_meter_free(meter);
        meter->membership = COPY_TEXT(membership);
        find_folder(meter);
        meter->total = read_total(meter);
    }
    return since;
}

void throttle_meter_free(struct throttle_meter *meter)
{
    free(meter->membership);
    free(meter->folder);
    *meter = (struct throttle_meter){0};
}
