/* What to do about each trouble on LizardFS, whose tools are not MooseFS's. */
#include "fs/advice.h"

const struct advice lizardfs_advice[] = {
    {TROUBLE_SERVER_FROZE, FOR_A_FROZEN_MASTER, .role = ROLE_METADATA},
    {TROUBLE_SERVER_AWAY,
     "On {machine|the master}, read `journalctl -t mfsmaster` for why it went. After a crash, copy "
     "its data folder, and start it with `mfsmaster -o auto-recovery`, which replays its change "
     "logs.",
     .role = ROLE_METADATA},
    {TROUBLE_NO_DATA_SERVER,
     "Run `mfschunkserver start` where one is down, and `df -h` to see whether they have room. "
     "`lizardfs fileinfo FILE` shows a file's copies. Avoid filerepair: it turns missing chunks "
     "into zeros."},
    {TROUBLE_TREE_WALK,
     "Ask the master for a folder's size, with no walk: `lizardfs dirinfo -h DIR`. Its length is "
     "the sum of the files' sizes, and counts a file once for each hard link.",
     SAVES_THE_CAUSE, .process = "du ncdu"},
    {0},
};
