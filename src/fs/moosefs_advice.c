/* What to do about each trouble on MooseFS. */
#include "fs/advice.h"

#define CACHE_SECONDS 60 /* as the rows say */

static const char *const entry_caches[] = {"mfsentrycacheto", "mfsdirentrycacheto",
                                           "mfsattrcacheto"};

/* Whether the advised time would lengthen a cache, as far as is known, and shorten none. */
static bool has_short_caches(const struct run *run, const struct trouble *trouble)
{
    double least = CACHE_SECONDS, most = 0;
    for (size_t i = 0; i < LENGTH(entry_caches); i++) {
        double seconds = option_number(run, entry_caches[i], 0);
        least = MIN(least, seconds);
        most = MAX(most, seconds);
    }
    return least < CACHE_SECONDS && most <= CACHE_SECONDS;
}

static bool forgets_missing_names(const struct run *run, const struct trouble *trouble)
{
    return option_number(run, "mfsnegentrycacheto", 0) < CACHE_SECONDS;
}

static bool is_chunkserver(const struct run *run, const struct trouble *trouble)
{
    return trouble->daemon && starts_with(trouble->daemon, "mfschunkserver");
}

static bool hides_options(const struct run *run, const struct trouble *trouble)
{
    return !has_option(run, "mfsattrcacheto");
}

#define UNLESS_IT_HAS "Unless its caches are as long already, mount with "
#define MISSING_NAME_CACHE                                                                         \
    "`-o mfsnegentrycacheto=60`. A file that another host creates can then seem missing here for " \
    "60 s."
#define ENTRY_CACHES                                                                               \
    "`-o mfsentrycacheto=60,mfsdirentrycacheto=60,mfsattrcacheto=60`. Other hosts' "               \
    "changes to names and sizes can then take 60 s to show here."
#define STOP_IT                                                                                    \
    "If `mfsfileinfo FILE` shows other copies, `mfschunkserver stop` there lets those serve. A "   \
    "chunk with no other copy is unreadable until it is back."

const struct advice moosefs_advice[] = {
    {TROUBLE_SERVER_FROZE, FOR_A_FROZEN_MASTER, .role = ROLE_METADATA},
    {TROUBLE_SERVER_AWAY,
     "On {machine|the master}, read `journalctl -t mfsmaster` for why it went. After a crash, "
     "start it with `mfsmaster -a`, which replays its change logs; copy its data folder first.",
     .role = ROLE_METADATA},
    {TROUBLE_NO_DATA_SERVER,
     "Run `mfschunkserver start` where one is down, and `df -h` to see whether they have room. "
     "`mfsfileinfo FILE` shows a file's copies. Avoid mfsfilerepair: it turns missing chunks into "
     "zeros."},
    {TROUBLE_SLOW_SERVER, "Look at its disk and CPU on {machine|its host}. " STOP_IT,
     .role = ROLE_DATA},
    {TROUBLE_SLOW_DISK, "Check `smartctl -a /dev/{device}` on {host|its host}. " STOP_IT,
     .fits = is_chunkserver},
    {TROUBLE_SLOW_REPLICA, "An agent on {machine|its host} would say why. " STOP_IT},
    {TROUBLE_RECOVERY,
     "Lower CHUNKS_WRITE_REP_LIMIT and CHUNKS_READ_REP_LIMIT in mfsmaster.cfg, and run `mfsmaster "
     "reload`. Chunks then stay short of copies for longer."},
    {TROUBLE_TREE_WALK,
     "Ask the master for a folder's size, with no walk: `mfsdirinfo -h DIR`. Its length is the "
     "sum of the files' sizes, and counts a file once for each hard link.",
     SAVES_THE_CAUSE, .process = "du ncdu"},
    {TROUBLE_TREE_WALK, UNLESS_IT_HAS ENTRY_CACHES, .process = "git", .fits = hides_options},
    {TROUBLE_TREE_WALK, "Mount with " ENTRY_CACHES " Only a repeated walk gains.", .process = "git",
     .fits = has_short_caches},
    {TROUBLE_REPEATED_NAMES, UNLESS_IT_HAS ENTRY_CACHES, .fits = hides_options},
    {TROUBLE_REPEATED_NAMES, "Mount with " ENTRY_CACHES, SAVES_THE_CAUSE, .fits = has_short_caches},
    {TROUBLE_MISSING_NAMES, UNLESS_IT_HAS MISSING_NAME_CACHE, .fits = hides_options},
    {TROUBLE_MISSING_NAMES,
     "Mount with " MISSING_NAME_CACHE " Or shorten the search path of {process|the program}.",
     SAVES_THE_CAUSE, .fits = forgets_missing_names},
    {0},
};
