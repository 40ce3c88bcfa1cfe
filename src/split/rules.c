#include "split/rules.h"

/* An id is a promise to users: add freely, but rename none. */
const struct rule split_rules[RULE_COUNT] = {
    [RULE_ON_CPU] =
        {"on-cpu", CAUSE_KERNEL,
         "The thread that made the call, or fsprism's worker for it, was running in the kernel."},
    [RULE_RUN_QUEUE] = {"run-queue", CAUSE_RUN_QUEUE,
                        "A thread that the call depended on could run, and was waiting for a CPU."},
    [RULE_MUTEX] =
        {"mutex", CAUSE_LOCK,
         "A thread slept in a way that this client uses for its mutexes and not for replies."},
    [RULE_KERNEL_LOCK] = {"kernel-lock", CAUSE_LOCK,
                          "The caller slept until another thread woke it, and not for the client "
                          "or a disk, so it waited for a lock in the kernel."},
    [RULE_LAYER_OVERHEAD] = {"layer-overhead", CAUSE_LAYER,
                             "The call went through fsprism's mount, which was not in a call to "
                             "the backing directory."},
    [RULE_DIRTY_THROTTLE] = {"dirty-throttle", CAUSE_VARIES,
                             "The kernel paused the caller, which had dirtied pages faster than "
                             "they were written back."},
    [RULE_BLOCK_REQUEST] = {"block-request", CAUSE_DISK,
                            "A block request that the thread itself had issued was at the device."},
    [RULE_IO_WAIT] = {"io-wait", CAUSE_DISK,
                      "A thread slept in what the kernel counts as a wait for I/O."},
    [RULE_JOURNAL_IO] = {"journal-io", CAUSE_DISK,
                         "The caller slept while a kernel thread, such as the journal's, had a "
                         "request at the filesystem's disk."},
    [RULE_FUSE_QUEUE] = {"fuse-queue", CAUSE_FUSE_QUEUE,
                         "The FUSE request had been sent, and the daemon's thread that would "
                         "answer it had yet to pick it up."},
    [RULE_FUSE_HAND_OVER] = {"fuse-hand-over", CAUSE_FUSE_QUEUE,
                             "The call waited for FUSE while the daemon had none of its requests, "
                             "so one was on its way there or back."},
    [RULE_DAEMON_ON_CPU] = {"daemon-on-cpu", CAUSE_DAEMON,
                            "The daemon's thread that answered the FUSE request was running."},
    [RULE_DAEMON_TIMER] =
        {"daemon-timer", CAUSE_DAEMON,
         "The daemon's thread chose to sleep for a set time, as it does before it tries again."},
    [RULE_DAEMON_STOPPED] = {"daemon-stopped", CAUSE_DAEMON,
                             "A signal or a debugger had stopped the daemon."},
    [RULE_AROUND_REQUEST] =
        {"around-request", CAUSE_DAEMON,
         "A request explains part of this sleep, and in the brief rest the client's "
         "other threads were sending it or reading the reply."},
    [RULE_CAPABILITY_WAIT] =
        {"capability-wait", CAUSE_LOCK,
         "The daemon's thread slept until the metadata server granted a capability for the file."},
    [RULE_FILE_LOCK] = {"file-lock", CAUSE_LOCK,
                        "The call asked for a file lock, and slept with no request in flight."},
    [RULE_SHORT_SLEEP] = {"short-sleep", CAUSE_LOCK,
                          "The daemon's thread slept briefly, and no reply but another of its "
                          "threads woke it, as happens with a lock."},
    [RULE_CLIENT_WAKE_UP] =
        {"client-wake-up", CAUSE_DAEMON,
         "The client, whose threads are not followed here, ended a brief wait."},
    [RULE_OWN_REQUEST] =
        {"own-request", CAUSE_VARIES,
         "A request that was sent for this very call was on its way or at the server."},
    [RULE_BEST_FIT_REQUEST] = {"best-fit-request", CAUSE_VARIES,
                               "A kernel client's requests name no caller, and this one began and "
                               "ended nearest to the caller's sleep."},
    [RULE_FILE_UPLOAD] =
        {"file-upload", CAUSE_TRANSFER,
         "The call was blocked while the link was carrying its file's data to a server."},
    [RULE_FILE_REQUEST] = {"file-request", CAUSE_VARIES,
                           "The call was blocked while read-ahead, writeback or another request "
                           "for its file was in flight."},
    [RULE_SOCKET_QUEUE] =
        {"socket-queue", CAUSE_TRANSFER,
         "A request that the call waited for was still in the socket, behind other data."},
    [RULE_SHARED_REQUEST] = {"shared-request", CAUSE_VARIES,
                             "The call was blocked during a request that names no file and that no "
                             "other call has counted, such as a TCP handshake."},
    [RULE_EARLIER_REQUEST] = {"earlier-request", CAUSE_VARIES,
                              "The call was in the FUSE queue, and the daemon's thread that would "
                              "answer it was waiting for this request of another call."},
    [RULE_QUEUE_SAMPLE] = {"queue-sample", CAUSE_VARIES,
                           "The call was in the FUSE queue behind many others. This time is "
                           "divided as the daemon's thread spent it on one of them."},
    [RULE_WAKING_REPLY] = {"waking-reply", CAUSE_VARIES,
                           "The reply to this request came just before the sleeping thread woke."},
    [RULE_OUTAGE] = {"outage", CAUSE_VARIES,
                     "The call slept for long while a server that it may need had broken or "
                     "refused a connection and not answered since."},
    [RULE_HELD_BACK] = {"held-back", CAUSE_VARIES,
                        "The call was blocked before a request that the client could not send any "
                        "sooner, because the cluster could not take it."},
    [RULE_FAILOVER] = {"failover", CAUSE_METADATA_HELD_BACK,
                       "The call slept for long, and meanwhile the client had to connect anew to a "
                       "metadata server."},
    [RULE_BEHIND_STALL] = {"behind-stall", CAUSE_VARIES,
                           "The call waited for a metadata server that needs the data servers, and "
                           "this request to one of those stalled just as long."},
    [RULE_BEHIND_HOLD] = {"behind-hold", CAUSE_DATA_HELD_BACK,
                          "The call waited for a metadata server that needs the data servers, "
                          "until a new map let requests go to those again."},
    [RULE_LOCK_REQUEST] = {"lock-request", CAUSE_VARIES,
                           "A running server kept a request for a file lock waiting, as it does "
                           "while another owner has the lock."},
    [RULE_PARKED_FOR_CHUNK] = {"parked-for-chunk", CAUSE_VARIES,
                               "A running master kept a request for a new chunk waiting, as it "
                               "does until the chunkservers have made that."},
    [RULE_PARKED_OR_STOPPED] = {"parked-or-stopped", CAUSE_VARIES,
                                "The server may have kept this request waiting for a lock or for "
                                "another server, and nothing shows whether it did, or for which."},
    [RULE_VIRTIO_HOST] = {"virtio-host", CAUSE_VARIES,
                          "The call waited for the host that serves this virtual machine's mount."},
    [RULE_ASYNC_BLOCK_REQUEST] =
        {"async-block-request", CAUSE_DISK,
         "A block request that may have been for this asynchronous call was at the device."},
    [RULE_ASYNC_IN_KERNEL] =
        {"async-in-kernel", CAUSE_KERNEL,
         "An asynchronous call needed no request to a daemon, a server or a disk at that moment."},
    [RULE_BACKLOG] = {"backlog", CAUSE_BACKLOG,
                      "A paced call was due, but earlier calls had not made way for it."},
    [RULE_ALREADY_BLOCKED] =
        {"already-blocked", CAUSE_ALREADY_BLOCKED,
         "The call was blocked before the probes began, so they missed what it waited for."},
    [RULE_UNMATCHED_WAIT] =
        {"unmatched-wait", CAUSE_UNEXPLAINED,
         "The call waited, and no request, disk or lock that the probes saw accounts for it."},
    [RULE_PROBE_MISSING] = {"probe-missing", CAUSE_UNEXPLAINED,
                            "The probe that would show what happened here was not attached."},
    [RULE_EVIDENCE_GAP] = {"evidence-gap", CAUSE_UNEXPLAINED,
                           "Events were lost or a connection broke, so the evidence for this time "
                           "may be incomplete."},
    [RULE_HISTORY_FULL] =
        {"history-full", CAUSE_UNEXPLAINED,
         "The call lasted so long that the evidence for its beginning was no longer kept."},
};
