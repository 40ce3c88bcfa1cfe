/*
 * The subfolder of DIR that our own load goes to: a fresh one, or the one whose files --keep keeps.
 * Nothing outside it is ever written or removed. It owns its descriptors and its inventory, which
 * the load's threads borrow while they run. Its functions are for the main thread.
 */
#pragma once

#include "base/error.h"
#include "load/inventory.h"

struct workdir {
    char *path;
    int fd;      /* from before any layer covers it */
    int covered; /* through the layer, or -1 */
    struct inventory *inventory;
    bool kept, borrowed; /* a borrowed one is another run's, and is only looked at */
    bool cached;         /* the kernel caches names and sizes above the layer */
    bool left;           /* a fresh one that is not to be removed */
};

/* Refuses a workload that cannot fit in DIR. */
int workdir_check_space(const char *directory, double needed, bool keep, const char *cure,
                        struct error *error);

int workdir_open(struct workdir *workdir, const char *directory, bool keep, bool borrow,
                 struct error *error);

/* Once the layer is mounted on it. From here on nothing goes by its path, which others may change.
 */
int workdir_cover(struct workdir *workdir, dev_t layer, struct error *error);

static inline int workdir_top(const struct workdir *workdir)
{
    return workdir->covered < 0 ? workdir->fd : workdir->covered;
}

/* Before the layer is unmounted. */
void workdir_uncover(struct workdir *workdir);

enum rank_folder { RANK_FOLDER_FRESH, RANK_FOLDER_KEPT, RANK_FOLDER_BORROWED };

/* One rank's, in the folder of all. The second takes that folder as a layer shows it. */
int workdir_open_within(struct workdir *workdir, const char *folder, int rank,
                        enum rank_folder kind, struct error *error);
int workdir_cover_within(struct workdir *workdir, const char *covered_folder, struct error *error);

/* Between samples, so that each starts as the first did. Kept files stay. */
int workdir_reset(struct workdir *workdir, struct error *error);

/* Removes the files, or notes which are kept. False after a failure, which it has logged. */
bool workdir_leave(struct workdir *workdir, bool stuck);
void workdir_free(struct workdir *workdir);
