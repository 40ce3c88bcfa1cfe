/* Calls that did something else through the layer than they would have beneath it. */
#include "analyze/finders/finders.h"

#define WITHOUT_LAYER "No option cures it; `fsprism trace` measures without that mount."
#define WITH_PASSTHROUGH                                                                           \
    "If others change these files, use --passthrough always, which needs root and Linux 6.9."

static const struct {
    const char *call, *effect, *cure;
} differences[DIFFERS_COUNT] = {
    [DIFFERS_SYNCFS] = {"syncfs", "returned without syncing the filesystem beneath",
                        "Run `sync` now. Then mount with -o sync, or as root on Linux 6.18 or "
                        "newer."},
    [DIFFERS_DIRECT_FLAG] =
        {"fcntl(F_SETFL) that changes O_DIRECT",
         "had no effect: reads and writes stayed cached or uncached, as the file "
         "was opened",
         "Use --passthrough never."},
    [DIFFERS_NOATIME_FLAG] = {"fcntl(F_SETFL) that changes O_NOATIME", "had no effect on reads",
                              "Use --passthrough never."},
    [DIFFERS_ASYNCHRONOUS_APPEND] =
        {"a write by libaio or io_uring with RWF_APPEND or RWF_NOAPPEND",
         "lost that flag, so it may have landed in the wrong place",
         "Choose with O_APPEND at the open instead. On a local "
         "filesystem or CephFS, --passthrough always carries "
         "RWF_APPEND."},
    [DIFFERS_ASYNCHRONOUS_END] = {"a read by libaio or io_uring past the end of a file",
                                  "ended at the size that the kernel last heard of, and would have "
                                  "missed what was appended past that mount since",
                                  WITH_PASSTHROUGH},
    [DIFFERS_SPLICE] =
        {"sendfile or splice",
         "may have read from that mount's page cache, and so missed changes that were "
         "made past that mount since the file was opened",
         WITH_PASSTHROUGH},
    [DIFFERS_REFUSED_FLAG] = {"a read or write with RWF_NOWAIT, RWF_ATOMIC or RWF_DONTCACHE",
                              "was refused by FUSE, whatever the filesystem beneath allows",
                              WITHOUT_LAYER},
    [DIFFERS_CACHE_ADVICE] = {"sync_file_range, readahead or posix_fadvise",
                              "did not reach the page cache beneath, so nothing was written back, "
                              "read ahead or dropped there",
                              WITHOUT_LAYER},
    [DIFFERS_LEASE] = {"fcntl(F_SETLEASE) or fcntl(F_NOTIFY)",
                       "covered only what is done through that mount", WITHOUT_LAYER},
    [DIFFERS_FOLDER_LOCK] = {"a lock on a folder",
                             "excluded only those who lock it through that mount",
                             "Lock a file instead, if others take this lock too."},
    [DIFFERS_IOCTL] = {"an ioctl for a file's flags or extents",
                       "failed, whatever the filesystem beneath allows", WITHOUT_LAYER},
    [DIFFERS_REFLINK] = {"an ioctl for a reflink", "failed, though the filesystem may have them",
                         WITHOUT_LAYER},
};

void find_layer_differs(struct examination *exam)
{
    /* cp tries a reflink for every file, which elsewhere fails beneath the layer as well. */
    bool reflinks = fs_type_named(exam->run->filesystem)->may_have_reflinks;
    for (enum layer_difference each = 0; each < DIFFERS_COUNT; each++) {
        uint64_t count = exam->run->profile.layer_differences[each];
        if (count && (each != DIFFERS_REFLINK || reflinks))
            warn(exam, "layer-differs",
                 format("Through fsprism's own mount, %s %s (%" PRIu64 " call%s).",
                        differences[each].call, differences[each].effect, count,
                        count == 1 ? "" : "s"),
                 differences[each].cure);
    }
}
