/* Whose work a call is: cgroups' paths, the node's files, and the words that are made of them. */
#include "check.h"

#include "base/errand.h"
#include "base/file.h"
#include "base/text.h"
#include "host/pod.h"
#include "host/workloads.h"
#include "model/anonymize.h"

#include <fcntl.h>
#include <malloc.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define ID "8618d3540ce713dd59ed0549719643a71dd482c40c21685773e7ac1291b004f5"
#define UID "1858680e-b044-4fd5-9dd4-f137e30e2180"
#define UID_ "1858680e_b044_4fd5_9dd4_f137e30e2180"
#define STATIC_UID "0e7607597576c0b89d0bf5c9539026e1"
#define IN_POD "pod 1858680e, container 8618d3540ce7"
#define CONTAINER "container 8618d3540ce7"
#define POD_CGROUP "/kubepods/burstable/pod" UID "/" ID
#define USER_MANAGER "/user.slice/user-1000.slice/user@1000.service"

static void assert_words(const struct workload_name *workload, const char *expected)
{
    AUTO_FREE char *words = workload_name_words(workload);
    assert_string_equal(words, expected);
}

static const char *const layouts[][2] = {
    /* The kubelet's cgroupfs driver, as in MicroK8s and older k3s, for each QoS class. */
    {POD_CGROUP, IN_POD},
    {"/kubepods/besteffort/pod" UID "/" ID, IN_POD},
    {"/kubepods/pod" UID "/crio-" ID, IN_POD},
    /* Its systemd driver. */
    {"/kubepods.slice/kubepods-pod" UID_ ".slice/docker-" ID ".scope", IN_POD},
    {"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" UID_
     ".slice/cri-containerd-" ID ".scope",
     IN_POD},
    {"/kubepods.slice/kubepods-pod" UID_ ".slice/crio-" ID ".scope/container", IN_POD},
    {"/kubepods.slice/kubepods-pod" UID_ ".slice/crio-conmon-" ID ".scope", "pod 1858680e"},
    {"/system.slice/containerd.service/kubepods-besteffort-pod" UID_ ".slice:cri-containerd:" ID,
     IN_POD},
    {"/kubepods.slice/kubepods-pod" STATIC_UID ".slice/cri-containerd-" ID ".scope",
     "pod 0e760759, " CONTAINER},
    /* kind, seen from the host; and a pod seen from another's cgroup namespace. */
    {"/system.slice/docker-" STATIC_UID STATIC_UID
     ".scope/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod" UID_
     ".slice/cri-containerd-" ID ".scope",
     IN_POD},
    {"/../../pod" UID "/" ID, IN_POD},
    {"/docker/" ID, CONTAINER},
    {"/system.slice/docker-" ID ".scope/system.slice/cron.service", CONTAINER},
    {"/system.slice/nerdctl-" ID ".scope", CONTAINER},
    {"/machine.slice/libpod-" ID ".scope/container", CONTAINER},
    {"/libpod_parent/libpod-" ID, CONTAINER},
    {USER_MANAGER "/user.slice/libpod-" ID ".scope", CONTAINER},
    {"/lxc.payload.web/system.slice/nginx.service", "container web"},
    {"/lxc/101/ns/init.scope", "container 101"},
    {"/lxc.monitor.web", ""},
    {"/system.slice/slurmstepd.scope/job_4711/step_0/user/task_3", "Slurm job 4711.0"},
    {"/system.slice/node7_slurmstepd.scope/job_4711/step_batch/slurm", "Slurm job 4711.batch"},
    {"/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_extern/user/task_special",
     "Slurm job sEKNKTV3WPV500.extern"},
    {"/system.slice/slurmstepd.scope/job_4711/step_0/user/task_0/libpod-" ID, "Slurm job 4711.0"},
    {"/system.slice/slurmstepd.scope/system", "unit slurmstepd.scope"},
    {"/slurm/uid_1000/job_4711/step_2", "Slurm job 4711.2"},
    {"/slurm_node7/uid_1000/job_4711", "Slurm job 4711"},
    {"/system.slice/backup.service", "unit backup.service"},
    {"/system.slice/system-getty.slice/getty@tty1.service", "unit getty@tty1.service"},
    {"/system.slice/systemd-udevd.service/udev", "unit systemd-udevd.service"},
    {"/machine.slice/machine-qemu\\x2d1\\x2ddb.scope/libvirt/emulator",
     "unit machine-qemu\\x2d1\\x2ddb.scope"},
    {USER_MANAGER "/app.slice/syncthing.service", "unit syncthing.service"},
    {USER_MANAGER "/app.slice/vte-spawn-" UID ".scope", ""},
    {"/user.slice/user-1000.slice/session-3.scope", ""},
    /* These only look like something. */
    {"/batch/job_12/step_0", ""},
    {"/podcasts/pod1234", ""},
    {"/system.slice/sync-" ID ".scope", "unit sync-" ID ".scope"},
    {"/", ""},
    {"(removed)", ""},
};

TEST(each_layout_names_its_owner)
{
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        struct cgroup_owner owner = cgroup_owner_of(layouts[i][0]);
        assert_words(&owner.workload, layouts[i][1]);
        if (starts_with(layouts[i][1], "pod 1858680e"))
            assert_string_equal(owner.pod_uid, UID);
        assert_string_equal(owner.container_id, strstr(layouts[i][1], CONTAINER) ? ID : "");
        assert_int_equal(owner.job_user, strstr(layouts[i][0], "uid_1000") ? 1000 : 0);
        workload_name_free(&owner.workload);
    }
}

static char *hostile_text(uint64_t *seed)
{
    static const char *const pieces[] = {"/",
                                         "/",
                                         ", ",
                                         " ",
                                         ".",
                                         "pod ",
                                         "pod",
                                         UID,
                                         ID,
                                         "lxc.payload.",
                                         ".scope",
                                         ".service",
                                         " of ",
                                         "user ",
                                         "\xff",
                                         "\x1b[2J",
                                         "\n",
                                         "%s",
                                         "\\x2c",
                                         "é",
                                         "slurmstepd.scope/job_1/step_",
                                         "kubepods-pod",
                                         "Slurm job ",
                                         "x"};
    char *text = COPY_TEXT("");
    for (uint64_t count = 1 + random_below(seed, 8); count; count--) {
        AUTO_FREE char *before = text;
        text = format("%s%s", before, pieces[random_below(seed, LENGTH(pieces))]);
    }
    return text;
}

static void assert_reads_back(const struct workload_name *workload)
{
    AUTO_FREE char *words = workload_name_words(workload);
    AUTO_FREE char *as_text = text_as_utf8(words);
    CLEANUP(workload_name_free) struct workload_name read = workload_name_parse(words);
    assert_string_equal(words, as_text);
    assert_words(&read, words);
    for (enum workload_part part = 0; part < WORKLOAD_PART_COUNT; part++)
        assert_int_equal(!read.parts[part], !workload->parts[part]);
}

TEST(no_name_can_pass_for_another_part)
{
    uint64_t seed = 17;
    for (int round = 0; round < 5000; round++) {
        AUTO_FREE char *path = hostile_text(&seed);
        struct cgroup_owner owner = cgroup_owner_of(path);
        assert_reads_back(&owner.workload);
        workload_name_free(&owner.workload);

        CLEANUP(workload_name_free) struct workload_name any = workload_name_parse(path);
        for (enum workload_part part = 0; part < WORKLOAD_PART_COUNT; part++) {
            AUTO_FREE char *name = hostile_text(&seed);
            if (random_below(&seed, 2) || (part == WORKLOAD_POD && any.parts[WORKLOAD_NAMESPACE]))
                workload_name_set(&any, part, name, SIZE_MAX);
        }
        assert_reads_back(&any);
    }
}

TEST(anonymizing_keeps_only_the_kinds_and_what_is_shared)
{
    static const char *const cases[][2] = {
        {"pod shop/db-0, container postgres, volume pvc-1", "pod b/c, container d, volume e"},
        {"pod shop/db-1, container postgres", "pod b/f, container d"},
        {"Slurm job 4711.batch of alice", "Slurm job g.h of i"},
        {"unit cron.service, user alice", "unit j, user i"}};
    struct anonymizer anonymizer = {0};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct call call = {.workload = COPY_TEXT(cases[i][0]), .process = "sh"};
        anonymize_call(&anonymizer, &call);
        assert_string_equal(call.workload, cases[i][1]);
        call_free(&call);
    }
    map_free(&anonymizer.numbers);
}

#define POD_FOLDER "/var/snap/microk8s/common/var/lib/kubelet/pods/" UID
#define CEPH " rw - ceph 10.0.0.1:/ rw\n"
#define EXT4 " rw - ext4 /dev/sda1 rw\n"

static const char node_table[] =
    "1 0 8:1 / /" EXT4 "2 1 0:50 / /home rw - nfs4 server:/home rw\n"
    "3 1 0:60 /volumes/a /var/lib/kubelet/plugins/kubernetes.io/csi/cephfs/1/globalmount" CEPH
    "4 1 0:60 /volumes/a " POD_FOLDER "/volumes/kubernetes.io~csi/pvc-data/mount" CEPH
    "5 1 0:60 /volumes/b " POD_FOLDER "/volumes/kubernetes.io~csi/pvc-wal/mount" CEPH
    "6 1 0:60 /volumes/a/etc " POD_FOLDER "/volume-subpaths/pvc-data/postgres/2" CEPH
    "7 1 0:61 / " POD_FOLDER "/volumes/kubernetes.io~nfs/backups rw - nfs4 server:/b rw\n"
    "9 1 0:63 / " POD_FOLDER "/volumes/kubernetes.io~nfs/one rw - nfs4 other:/one rw\n"
    "10 1 0:63 / " POD_FOLDER "/volumes/kubernetes.io~nfs/two rw - nfs4 other:/two rw\n"
    "8 1 0:62 / /var/lib/kubelet/pods/" STATIC_UID "/volumes/kubernetes.io~csi/theirs/mount" CEPH;

static const char container_table[] =
    "20 0 0:70 / / rw - overlay overlay rw\n"
    "21 20 8:1 " POD_FOLDER "/containers/postgres/5e0f3a1c /dev/termination-log" EXT4
    "22 20 0:60 /volumes/a /data" CEPH "23 22 0:60 /volumes/b /data/wal" CEPH
    "24 20 0:60 /volumes/a/etc /etc/postgres" CEPH "25 20 0:60 /shared /host-path" CEPH
    "26 20 0:61 / /backups rw - nfs4 server:/b rw\n"
    "27 20 0:63 / /two rw - nfs4 other:/two rw\n";

static struct mounts mounts_from(const char *text)
{
    AUTO_FCLOSE FILE *stream = must(fmemopen((void *)text, strlen(text), "r"));
    struct mounts mounts = {mnt_new_table(), mnt_new_iter(MNT_ITER_FORWARD)};
    assert_int_equal(mnt_table_parse_stream(mounts.table, stream, "mountinfo"), 0);
    return mounts;
}

static struct node make_node(void)
{
    return (struct node){must(mkdtemp(COPY_TEXT("/tmp/fsprism-node-XXXXXX"))),
                         mounts_from(node_table)};
}

static void remove_node(struct node *node)
{
    AUTO_CLOSE int parent = open("/tmp", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert_int_equal(remove_tree(parent, node->root + strlen("/tmp/")), 0);
    free((char *)node->root);
    node_free(node);
}

/* With the folders above it. The caller frees the whole path. */
static char *make_room(const struct node *node, const char *path)
{
    char *whole = format("%s%s", node->root, path);
    for (char *slash = whole + strlen(node->root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(whole, 0700);
    }
    return whole;
}

static void put_file(const struct node *node, const char *path, const char *text)
{
    AUTO_FREE char *whole = make_room(node, path);
    AUTO_FCLOSE FILE *file = must(fopen(whole, "we"));
    fputs(text, file);
}

static void put_link(const struct node *node, const char *path, const char *target)
{
    AUTO_FREE char *whole = make_room(node, path);
    assert_int_equal(symlink(target, whole), 0);
}

static void assert_pod(struct node *node, struct mounts *inside, bool whole, const char *words)
{
    struct cgroup_owner owner = cgroup_owner_of(POD_CGROUP);
    assert_int_equal(pod_find_names(&owner, node, inside), whole);
    assert_words(&owner.workload, words);
    workload_name_free(&owner.workload);
}

TEST(a_pod_has_as_many_names_as_the_node_shows)
{
    CLEANUP(remove_node) struct node node = make_node();
    CLEANUP(mounts_free) struct mounts inside = mounts_from(container_table);
    put_file(&node, "/var/log/pods/kube-system_etcd_" STATIC_UID "/etcd/0.log", "");
    assert_pod(&node, NULL, false, IN_POD);
    put_file(&node, "/var/log/pods/shop_db-0_" UID "/postgres/0.log", "");
    assert_pod(&node, NULL, false, "pod shop/db-0, " CONTAINER);
    assert_pod(&node, &inside, true, "pod shop/db-0, container postgres");
    put_link(&node, "/var/log/containers/db-0_shop_log-shipper-" ID ".log", "/nowhere");
    assert_pod(&node, NULL, true, "pod shop/db-0, container log-shipper");
}

static void assert_volume(const volume_mounts *mounts, int device, const char *path,
                          const char *name)
{
    assert_string_equal(volume_of_call(mounts, makedev(0, device), path) ?: "none", name);
}

TEST(the_volume_is_the_one_that_the_call_was_on)
{
    CLEANUP(remove_node) struct node node = make_node();
    CLEANUP(mounts_free) struct mounts inside = mounts_from(container_table);
    struct cgroup_owner owner = cgroup_owner_of(POD_CGROUP);
    assert_true(pod_has_mounts(&owner, &inside));
    assert_false(pod_has_mounts(&owner, &node.mounts));
    CLEANUP(volume_mounts_free) volume_mounts seen = pod_find_volumes(&owner, &node, &inside);
    assert_volume(&seen, 60, "/data/base/1", "pvc-data");
    assert_volume(&seen, 60, "/data/wal/0001", "pvc-wal");
    assert_volume(&seen, 60, "/data/wallet", "pvc-data");
    assert_volume(&seen, 60, "/etc/postgres/conf", "pvc-data");
    assert_volume(&seen, 60, "/host-path/f", "none");
    assert_volume(&seen, 60, NULL, "none");
    assert_volume(&seen, 61, "/data/link-to-backups/f", "backups");
    assert_volume(&seen, 63, "/two/f", "two");
    assert_volume(&seen, 62, "/data/f", "none");

    CLEANUP(volume_mounts_free) volume_mounts ended = pod_find_volumes(&owner, &node, NULL);
    assert_volume(&ended, 60, "/data/base/1", "none");
    assert_volume(&ended, 61, "/backups/f", "backups");
    workload_name_free(&owner.workload);
}

static void assert_name(char *name, const char *expected)
{
    assert_string_equal(name ?: "none", expected);
    free(name);
}

TEST(containers_and_users_are_named_by_local_files)
{
    CLEANUP(remove_node) struct node node = make_node();
    const char *podman = "/var/lib/containers/storage/overlay-containers/volatile-containers.json";
    put_file(&node, podman, "[{\"id\": \"" ID "\", \"names\": [");
    assert_name(node_container_name(&node, ID), "none");
    put_file(&node, podman,
             "[7, {\"id\": \"86\", \"names\": [\"no\"]}, {\"id\": \"" ID
             "\", \"names\": [\"db\"]}]");
    assert_name(node_container_name(&node, ID), "db");
    put_file(&node, "/data/docker/containers/" ID "/config.v2.json", "{\"Name\": \"/web\"}");
    put_link(&node, "/var/lib/docker", "../../data/docker");
    assert_name(node_container_name(&node, ID), "web");
    put_file(&node, "/etc/passwd", "+::::::\nbroken\nalice:x:1000:1000::/home/alice:/bin/sh\n");
    assert_name(node_user_name(&node, 1000), "alice");
    assert_name(node_user_name(&node, 0), "none");
}

TEST(nothing_on_a_network_filesystem_is_opened)
{
    CLEANUP(remove_node) struct node node = make_node();
    put_file(&node, "/home/logs/f", "");
    put_link(&node, "/var/log", "/home/logs");
    put_link(&node, "/var/up", "../home");
    put_link(&node, "/var/loop", "loop");
    assert_int_equal(node_open(&node, "/home/logs/f"), -EREMOTE);
    assert_int_equal(node_open(&node, "/var/log/f"), -EREMOTE);
    assert_int_equal(node_open(&node, "/var/up"), -EREMOTE);
    assert_int_equal(node_open(&node, "/var/loop/f"), -ELOOP);
}

/* Under a sanitizer the counts are 0, and its own check for leaks takes over. */
TEST(memory_stays_level_as_cgroups_come_and_go)
{
    CLEANUP(workloads_free) struct workloads workloads = {0};
    size_t when_full = 0;
    for (int i = 0; i < 10 * WORKLOADS_REMEMBERED; i++) {
        AUTO_FREE char *cgroup = format("/system.slice/run-%06d.service", i);
        AUTO_FREE char *expected = format("unit run-%06d.service, user %d", i, 100000 + i);
        assert_name(workloads_name(&workloads, &(struct caller){cgroup, "sh", .uid = 100000 + i}),
                    expected);
        if (i == 2 * WORKLOADS_REMEMBERED)
            when_full = mallinfo2().uordblks;
    }
    assert_true(mallinfo2().uordblks <= when_full + 65536);
}

struct held_errand {
    sem_t released;
    int discards;
};

static void *wait_for_release(void *errand)
{
    sem_wait(&((struct held_errand *)errand)->released);
    return NULL;
}

static void count_discard(void *errand)
{
    ((struct held_errand *)errand)->discards++;
}

TEST(a_look_up_that_hangs_is_left_behind_and_no_other_joins_it)
{
    struct errand_runner runner = {0};
    struct held_errand stuck = {0}, quick = {0};
    sem_init(&stuck.released, 0, 0);
    sem_init(&quick.released, 0, 1);
    assert_false(errand_run(&runner, wait_for_release, &stuck, count_discard, MILLISECOND));
    assert_false(errand_run(&runner, wait_for_release, &quick, count_discard, 60 * SECOND));
    assert_int_equal(stuck.discards, 0);
    assert_int_equal(quick.discards, 1);
    sem_post(&stuck.released);
    while (!errand_run(&runner, wait_for_release, &quick, count_discard, 60 * SECOND))
        clock_sleep(MILLISECOND);
    assert_int_equal(stuck.discards, 1);
    errand_runner_free(&runner);
}

RUN(CASE(each_layout_names_its_owner), CASE(no_name_can_pass_for_another_part),
    CASE(anonymizing_keeps_only_the_kinds_and_what_is_shared),
    CASE(a_pod_has_as_many_names_as_the_node_shows),
    CASE(the_volume_is_the_one_that_the_call_was_on),
    CASE(containers_and_users_are_named_by_local_files),
    CASE(nothing_on_a_network_filesystem_is_opened),
    CASE(memory_stays_level_as_cgroups_come_and_go),
    CASE(a_look_up_that_hangs_is_left_behind_and_no_other_joins_it))
