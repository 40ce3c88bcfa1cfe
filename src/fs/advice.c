/* The advice that holds on any filesystem, and the questions that all tables ask of a run. */
#include "fs/advice.h"

bool has_fuse_client(const struct run *run, const struct trouble *trouble)
{
    return run->client || (run->client_kind && equal(run->client_kind, CLIENT_FUSE));
}

bool has_kernel_client(const struct run *run, const struct trouble *trouble)
{
    return run->client_kind && equal(run->client_kind, CLIENT_KERNEL);
}

bool has_option(const struct run *run, const char *name)
{
    return settings_get(&run->options, name) != NULL;
}

double option_number(const struct run *run, const char *name, double otherwise)
{
    const char *value = settings_get(&run->options, name);
    return value ? strtod(value, NULL) : otherwise;
}

static bool is_mounted_sync(const struct run *run, const struct trouble *trouble)
{
    return has_option(run, "sync");
}

static bool is_local(const struct run *run, const struct trouble *trouble)
{
    return !run->remote;
}

static bool overlaps_already(const struct run *run, const struct trouble *trouble)
{
    return trouble->amount > CALLS_AT_ONCE / 2;
}

static bool changes_files(const struct run *run, const struct trouble *trouble)
{
    return trouble->changes;
}

#define ASK_AN_AGENT "Trace again with `--agent 'ssh {machine|SERVER} sudo fsprism agent'`"
#define MOUNT_WITHOUT_SYNC                                                                         \
    "Mount without the option sync, which makes each write wait until it is stored. A crash can "  \
    "then lose what a program has not synced itself."

const struct advice general_advice[] = {
    {TROUBLE_SERVER_FROZE,
     "On {machine|that server}, read `journalctl -e` for that time, and look in `vmstat 1` for "
     "swapping or a paused VM. If {daemon|its daemon} is stopped (state T in `ps`), `kill -CONT` "
     "resumes it."},
    {TROUBLE_SERVER_AWAY,
     "On {machine|that server}, read `journalctl -e` for a crash, a restart or the OOM killer, and "
     "start {daemon|its daemon} if it is down. If it never went down, look at the firewall."},
    {TROUBLE_FAILOVER, "Read the log of the server that went away, to learn why. The takeover "
                       "itself needs no cure."},
    {TROUBLE_POOL_PAUSED,
     "Check that the data servers are up and not paused, and with `df -h` that they have room."},
    {TROUBLE_GROUP_INACTIVE, "Start the data servers that are down."},
    {TROUBLE_NO_DATA_SERVER,
     "Start the data servers that are down, and check with `df -h` that they have room."},
    {TROUBLE_STARVED_SERVER,
     "Give {daemon|the daemon} more CPU. On {machine|its host}, `top` shows what competes with it, "
     "and cpu.max of its cgroup any limit. Others there then get less."},
    {TROUBLE_SLOW_SERVER, "Add `--details` to see the stages in which requests wait on {host}."},
    {TROUBLE_SLOW_SERVER, ASK_AN_AGENT " to learn whether its disk, its CPU or a queue is slow."},
    {TROUBLE_BUSY_FOR_OTHER,
     "Pause the job on {client|the busiest client}, or give it fewer threads. That job will take "
     "longer."},
    {TROUBLE_BUSY_FOR_US,
     "Run fewer threads or jobs on this host: more only lengthen the server's queue. Each call "
     "will wait less, but the whole job will end no sooner."},
    {TROUBLE_BUSY_FOR_UNKNOWN,
     ASK_AN_AGENT " to name the busiest client. Then pause its job, or give it fewer threads."},
    {TROUBLE_SLOW_DISK,
     "On {host|its host}, `iostat -x 1 {device}` shows whether the disk is overloaded, and "
     "`smartctl -a /dev/{device}` whether it is failing. Move work off it, or replace it."},
    {TROUBLE_SLOW_DISK, "On {host|its host}, `iostat -x 1` shows which disk is slow and whether "
                        "it is overloaded. Move work off it, or replace it."},
    {TROUBLE_SLOW_REPLICA,
     ASK_AN_AGENT " to learn whether that replica or the link to it is slow."},
    {TROUBLE_SLOW_BACK_LINK,
     "On {host|the server that sends}, `ss -ti dst {peer|REPLICA}` shows that link's round trip "
     "and resent packets, and `ip -s link` its errors. Repair that link; the client's is not at "
     "fault."},
    {TROUBLE_SLOW_JOURNAL,
     "Put the metadata server's journal on a faster disk, which nothing else uses."},
    {TROUBLE_JOURNAL_TICK, "Sync less often: once after a batch of files, and not after each. A "
                           "crash can then lose the last batch."},
    {TROUBLE_CACHE_MISSES, "Give {daemon|the metadata server} more memory for its cache. That "
                           "helps only with files that are visited again."},
    {TROUBLE_RECOVERY, "Wait for the recovery on {host|the servers} to end, or slow it down. Data "
                       "then stays short of copies for longer."},
    {TROUBLE_SIZES_OF_WRITTEN,
     "List {path|that folder} without sizes or colours (`ls -1 --color=never`), or have "
     "{client|the other client} write in a folder of its own and move finished files in.",
     SAVES_THE_CAUSE},
    {TROUBLE_SHARED_FILE,
     "Give each host a file of its own in place of {path|the shared one}, and join them "
     "afterwards. Or run all that uses the file on one host.",
     SAVES_THE_CAUSE},
    {TROUBLE_SHARED_FOLDER,
     "Give each host a subfolder of its own in {path|the shared folder}. Readers must then look "
     "in all of them.",
     SAVES_THE_CAUSE},
    {TROUBLE_FILE_LOCK,
     "Let {process} finish, or have it hold the lock for less time; `lslocks` shows its process "
     "id. Do not delete the file: two programs could then each hold a lock."},
    {TROUBLE_FILE_LOCK,
     "Run `lslocks` on the hosts that use {path|the file} to find the holder, and let it finish. "
     "Do not delete the file: two programs could then each hold a lock."},
    {TROUBLE_FOLDER_LOCK,
     "Give each thread of {process|the program} a subfolder of its own in {path|that folder}. "
     "Linux lets only one thread at a time create, rename or delete in a folder.",
     SAVES_THE_CAUSE},
    {TROUBLE_JITTER,
     "Run `mtr {ip|SERVER}` to find the hop where the delay varies, and `tc -s qdisc` to see "
     "this host's queues. Move bulk transfers off that link, or limit their rate."},
    {TROUBLE_LOSS,
     "Run `ip -s link` here and on {ip|the server}, and read the switch ports' counters. Growing "
     "errors mean a bad cable or port; growing drops mean a full queue."},
    {TROUBLE_LOSS_OF_LARGE,
     "Make the MTU the same on every hop to {ip|the server}. Until then, `ip link set DEVICE mtu "
     "1400` here avoids large packets, at some cost in throughput; `ip route get {ip|SERVER}` "
     "names the device."},
    {TROUBLE_LINK_LIMIT,
     "Check the link's speed with `ethtool DEVICE`, and look for a rate limit with `tc qdisc`; "
     "`ip route get {ip|SERVER}` names the device. Use a faster link, or compress the data."},
    {TROUBLE_ROUND_TRIPS,
     "Run the work on a host nearer to {ip|the servers}, or pack small files into one archive. "
     "Faster servers would change little.",
     .fits = overlaps_already},
    {TROUBLE_ROUND_TRIPS,
     "Work on 8 files at a time, in different folders (`xargs -P 8`, `make -j 8`), which loads the "
     "servers more. Or run the work on a host nearer to them.",
     SAVES_BY_OVERLAP},
    {TROUBLE_CLIENT_STOPPED,
     "If `ps -o stat {pid}` still shows T, resume {process|the daemon} with `kill -CONT {pid}`. "
     "Then find what stopped it, such as a debugger or a paused container. Do not kill it: "
     "unwritten data would be lost."},
    {TROUBLE_CLIENT_STOPPED,
     "If `ps` still shows {process|the client daemon} in state T, resume it with `kill -CONT`. "
     "Then find what stopped it, such as a debugger or a paused container. Do not kill it: "
     "unwritten data would be lost."},
    {TROUBLE_CLIENT_THROTTLED,
     "Lift the CPU limit of {process|the client daemon}: cpu.max of the cgroup in "
     "/proc/{pid|PID}/cgroup, which systemd calls CPUQuota and Kubernetes limits.cpu. Others get "
     "less CPU.",
     SAVES_THE_CAUSE},
    {TROUBLE_CLIENT_CPU,
     "Find what keeps this host's CPUs busy with `top`, and run that with `nice -n 19` or fewer "
     "threads. It will take longer. Or give the host more CPUs."},
    {TROUBLE_DIRTY_PAGES,
     "Have {process|the program} write less, as by compressing first, or use faster storage. "
     "A higher vm.dirty_bytes absorbs only bursts, and "
     "a crash then loses more."},
    {TROUBLE_TREE_WALK,
     "In the pod's securityContext, set `fsGroupChangePolicy: OnRootMismatch`. Files inside the "
     "volume that have the wrong group will then keep it.",
     .process = "kubelet"},
    {TROUBLE_TREE_WALK, "Run {process|the walk} less often, or on fewer folders.",
     .fits = is_local},
    {TROUBLE_TREE_WALK,
     "Keep the working tree on a local disk, and push to a repository here. Other hosts then see "
     "only what is pushed.",
     .process = "git"},
    {TROUBLE_TREE_WALK,
     "Change only the files that need it, as with `find DIR ! -user NAME -exec chown -h NAME {} "
     "+`. Or run one {process|walk} for each subfolder, 8 at a time (`xargs -P 8`), which loads "
     "the servers more.",
     .fits = changes_files},
    {TROUBLE_TREE_WALK,
     "Run one {process|walk} for each subfolder, 8 at a time (`xargs -P 8`), which loads the "
     "servers more. Or leave out the folders that it does not need.",
     SAVES_BY_OVERLAP},
    {TROUBLE_REPEATED_NAMES,
     "Have {process|the program} keep its files open or remember what it found, or copy "
     "{path|them} to a local disk. It will then miss others' changes."},
    {TROUBLE_MISSING_NAMES,
     "Take the folders on this mount out of the search path of {process|the program} (PATH, "
     "PYTHONPATH, LD_LIBRARY_PATH, -I), or put them last if no name is in two of them.",
     SAVES_THE_CAUSE},
    {TROUBLE_MANY_SYNCS, MOUNT_WITHOUT_SYNC, .fits = is_mounted_sync},
    {TROUBLE_MANY_SYNCS,
     "Put 10 or more statements between `BEGIN` and `COMMIT`, so that they share their syncs. A "
     "crash then loses the whole open transaction.",
     .process = "sqlite3"},
    {TROUBLE_MANY_SYNCS,
     "Put more rows in each transaction, or `SET synchronous_commit = off`. With that, a crash "
     "loses the last 0.6 s of commits, but leaves the database sound.",
     .process = "postgres postmaster"},
    {TROUBLE_MANY_SYNCS,
     "Have {process|the program} sync once for 10 or more writes; in a database, use larger "
     "transactions. A crash then loses the writes since the last sync.",
     SAVES_BY_BATCHES},
    {TROUBLE_SMALL_READS,
     "Have {process|the program} read 1 MiB at a time (`bs=1M` for dd, or a larger buffer), and "
     "without O_DIRECT. That helps only if it needs the neighbouring bytes too.",
     SAVES_THE_CAUSE},
    {TROUBLE_SMALL_WRITES, MOUNT_WITHOUT_SYNC, .fits = is_mounted_sync},
    {TROUBLE_SMALL_WRITES,
     "Have {process|the program} gather its writes into 1 MiB (`bs=1M` for dd, or a larger "
     "buffer). If it crashes, what is still in the buffer is lost.",
     SAVES_THE_CAUSE},
    {0},
};
