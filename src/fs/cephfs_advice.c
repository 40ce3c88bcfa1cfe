/* What to do about each trouble on CephFS. */
#include "fs/advice.h"

#define NAME_THE_OSD "`ceph osd dump | grep -F {address}` names the OSD. "
#define SPARE_THE_OSD(osd)                                                                         \
    "`ceph osd primary-affinity " osd " 0` sends reads to other copies. Writes wait for it until " \
    "`ceph osd out " osd "`, which moves all its data and needs room elsewhere."
#define MARK_DOWN(osd)                                                                             \
    "If it still hangs, `ceph osd down " osd "` lets other copies serve, with one copy fewer. "

const struct advice cephfs_advice[] = {
    {TROUBLE_SERVER_FROZE,
     "If it still hangs and `ceph mds stat` shows a standby, `ceph mds fail {mds|RANK}` replaces "
     "it; all clients wait for the takeover. Then look on {machine|its host} for swapping or a "
     "paused VM.",
     .role = ROLE_METADATA},
    {TROUBLE_SERVER_FROZE,
     MARK_DOWN("{osd}") "Then read `dmesg` on {machine|its host} for disk errors, and look for "
                        "swapping or a paused VM.",
     .role = ROLE_DATA},
    {TROUBLE_SERVER_FROZE,
     NAME_THE_OSD MARK_DOWN("ID") "Then read `dmesg` on its host for disk errors.",
     .role = ROLE_DATA},
    {TROUBLE_SERVER_AWAY,
     "`ceph health detail` shows what is still down, and `ceph log last 100` when it went. On "
     "{machine|its host}, read `journalctl -e` for a crash or the OOM killer, and start "
     "{daemon|the daemon} again."},
    {TROUBLE_FAILOVER,
     "`ceph log last 100` shows when the MDS was replaced; the old one's log says why. Start it "
     "again, so that `ceph mds stat` shows a standby for the next time."},
    {TROUBLE_POOL_PAUSED,
     "Run `ceph health detail`. If it shows pauserd or pausewr, learn who set that and why, then "
     "run `ceph osd unpause`. If {pool|the pool} is full, free space or raise its quota. If OSDs "
     "are down, start them."},
    {TROUBLE_GROUP_INACTIVE,
     "Start the OSDs that `ceph osd tree down` lists. `ceph osd pool ls detail` shows how many "
     "copies {pool|the pool} needs to serve (min_size). Lowering that risks losing data."},
    {TROUBLE_SLOW_SERVER, SPARE_THE_OSD("{osd}"), .role = ROLE_DATA},
    {TROUBLE_SLOW_SERVER, NAME_THE_OSD SPARE_THE_OSD("ID"), .role = ROLE_DATA},
    {TROUBLE_BUSY_FOR_UNKNOWN,
     "In `ceph tell mds.{mds|0} session ls`, the busiest client has the highest request_load_avg. "
     "Pause its job, or give it fewer threads.",
     .role = ROLE_METADATA},
    {TROUBLE_SLOW_DISK,
     "Check `smartctl -a /dev/{device}` on {host|its host}. " SPARE_THE_OSD("{osd}")},
    {TROUBLE_SLOW_DISK, SPARE_THE_OSD("{osd}")},
    {TROUBLE_SLOW_REPLICA,
     "Trace again with an agent on {machine|its host} to learn why. If it stays slow, `ceph osd "
     "out {osd}` takes it out of the writes; that moves all its data and needs room elsewhere."},
    {TROUBLE_SLOW_JOURNAL,
     "Move the metadata pool off {daemon|that OSD}, to SSDs of its own: `ceph osd pool set POOL "
     "crush_rule RULE`, with a rule for those. `ceph fs ls` names the pool. All metadata is then "
     "copied once."},
    {TROUBLE_CACHE_MISSES,
     "If `ceph tell mds.{mds|0} cache status` is near the limit, raise it: `ceph config set mds "
     "mds_cache_memory_limit SIZE`. The MDS needs half as much again in RAM. A first visit to a "
     "file misses anyway."},
    {TROUBLE_RECOVERY,
     "`ceph status` shows what runs. Until the busy hours end, `ceph osd set nobackfill` holds "
     "backfill, and `noscrub` and `nodeep-scrub` hold scrubs. Data stays short of copies or "
     "unchecked until `ceph osd unset`."},
    {TROUBLE_TREE_WALK,
     "Ask the MDS for a folder's size, with no walk: `getfattr -n ceph.dir.rbytes DIR`. It adds "
     "up lengths and not blocks, and can lag some seconds behind writes.",
     SAVES_THE_CAUSE, .process = "du ncdu"},
    {0},
};
