#include "record/folder.h"

#include "base/file.h"
#include "base/units.h"

#include "check.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#define YEAR (INT64_C(1) * 366 * 24 * 3600)
#define MOUNTS 3
#define OLD_NAME "20200101T000000Z-00000001-0.fsprism"

static const char zeros[256 * KIB];

static char *new_folder(void)
{
    return must(mkdtemp(COPY_TEXT("/var/tmp/fsprism-test-XXXXXX")));
}

static void remove_folder(char **path)
{
    assert_int_equal(remove_tree(AT_FDCWD, *path), 0);
    free(*path);
}

static void put_file(const char *folder, const char *name, const char *text)
{
    AUTO_FREE char *path = format("%s/%s", folder, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_int_equal(write_all(fd, text, strlen(text)), 0);
}

static void assert_holds(const char *folder, const char *name, const char *expected)
{
    char text[256];
    AUTO_FREE char *path = format("%s/%s", folder, name);
    assert_true(read_text_at(AT_FDCWD, path, text, sizeof(text)) >= 0);
    assert_string_equal(text, expected);
}

static struct folder opened(const char *path, struct retention limit)
{
    struct folder folder;
    assert_int_equal(folder_open(&folder, path, limit, &(struct error){0}), 0);
    return folder;
}

/* As du counts, and with none of the code under test. */
static uint64_t disk_usage(const char *path)
{
    uint64_t blocks = 0;
    struct stat about;
    DIR *entries = must(opendir(path));
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (!equal(entry->d_name, "..") && fstatat(dirfd(entries), entry->d_name, &about, 0) == 0)
            blocks += (uint64_t)about.st_blocks;
    closedir(entries);
    return blocks * 512;
}

static struct segment random_segment(uint64_t *seed)
{
    return (struct segment){random_below(seed, 2), (uint32_t)random_next(seed),
                            (int64_t)random_below(seed, UINT64_C(1) << random_below(seed, 38)),
                            random_below(seed, UINT64_C(1) << random_below(seed, 43)) *
                                MILLISECOND};
}

TEST(a_name_says_all_that_it_was_made_of)
{
    struct segment first = {SEGMENT_EVIDENCE, 0xa1, 1798772532, 5250 * MILLISECOND}, read;
    assert_string_equal(segment_name(&first).text,
                        "20270101T030212Z-000000a1-5250.evidence.fsprism");
    for (uint64_t seed = 1, round = 0; round < 5000; round++) {
        struct segment made = random_segment(&seed);
        assert_true(segment_parse_name(segment_name(&made).text, &read));
        assert_true(read.kind == made.kind && read.mount == made.mount &&
                    read.begins == made.begins && read.odometer == made.odometer);
    }
}

TEST(only_our_very_spelling_is_ours)
{
    static const char *const foreign[] = {
        "",
        OLD_NAME ".bak",
        "x" OLD_NAME,
        " " OLD_NAME,
        "20200101T000000Z-1-0.fsprism",
        "20200101T000000Z-0000000A-0.fsprism",
        "20200101T000000Z-00000001-00.fsprism",
        "20200101T000000Z-00000001--1.fsprism",
        "20200231T000000Z-00000001-0.fsprism",
        "20200101T000000Z-00000001-99999999999999999999.fsprism",
        "20200101T000000Z-00000001",
    };
    struct segment read;
    assert_true(segment_parse_name(OLD_NAME, &read));
    for (size_t i = 0; i < LENGTH(foreign); i++)
        assert_false(segment_parse_name(foreign[i], &read));
    for (uint64_t seed = 2, round = 0; round < 20000; round++) {
        struct segment made = random_segment(&seed);
        struct segment_name name = segment_name(&made);
        name.text[random_below(&seed, strlen(name.text))] = (char)random_below(&seed, 256);
        if (segment_parse_name(name.text, &read))
            assert_string_equal(segment_name(&read).text, name.text);
    }
}

TEST(a_limit_is_a_time_or_a_size_and_never_a_guess)
{
    static const struct {
        const char *text;
        struct retention limit;
        const char *refusal;
    } cases[] = {
        {"24h", {SECOND * 24 * 3600}},
        {"7d", {SECOND * 7 * 24 * 3600}},
        {"5min", {300 * SECOND}},
        {"16s", {16 * SECOND}},
        {"5M", {0, 5 * MIB}},
        {"5mb", {0, 5 * MIB}},
        {"1.5G", {0, 1536 * MIB}},
        {"5m", .refusal = "write 5min or 5M"},
        {"500", .refusal = "give a time"},
        {"", .refusal = "give a time"},
        {"-1h", .refusal = "give a time"},
        {"9999999999d", .refusal = "give a time"},
        {"0h", .refusal = "16s or more"},
        {"500ms", .refusal = "16s or more"},
        {"1023k", .refusal = "1M or more"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct retention limit = {0};
        struct error error = {0};
        int result = retention_parse(cases[i].text, &limit, &error);
        assert_int_equal(result, cases[i].refusal ? -EINVAL : 0);
        if (cases[i].refusal)
            assert_non_null(strstr(error.text, cases[i].refusal));
        else
            assert_memory_equal(&limit, &cases[i].limit, sizeof(limit));
    }
}

/* A few mounts that write as a flight recorder does, while the clock jumps about. */
struct simulation {
    uint64_t seed, now, written;
    int64_t clock;
    struct folder folder;
    struct folder_write open[MOUNTS][2];
    uint64_t written_before[MOUNTS][2];
};

static void write_something(struct simulation *all)
{
    struct retention limit = all->folder.limit;
    uint32_t mount = (uint32_t)random_below(&all->seed, MOUNTS);
    enum segment_kind kind = random_below(&all->seed, 4) ? SEGMENT_FIGURES : SEGMENT_EVIDENCE;
    struct folder_write *write = &all->open[mount][kind];
    size_t size = 1 + random_below(&all->seed, KIB << random_below(&all->seed, kind ? 8 : 6));
    all->now += MILLISECOND * (1 + random_below(&all->seed, 300));
    if (!write->offset || all->now - write->file.odometer > retention_segment_time(limit) ||
        all->written - all->written_before[mount][kind] > retention_segment_size(limit)) {
        *write = (struct folder_write){{kind, mount, all->clock, all->now}};
        all->written_before[mount][kind] = all->written;
    }
    write->now = all->now;
    int result = folder_write(&all->folder, write, zeros, size);
    assert_true(result == 0 || (result == -EIDRM && kind == SEGMENT_EVIDENCE));
    write->offset = result ? 0 : write->offset + size;
    all->written += size;
}

/* Segments go strictly in their order, and only when a limit calls for it. */
static void check_what_went(const struct simulation *all, const segment_list *before,
                            const segment_list *after, uint64_t used_before)
{
    struct retention limit = all->folder.limit;
    const struct segment *oldest = NULL;
    uint64_t evidence = 0;
    FOR_EACH (file, *after) {
        oldest = oldest ?: (file->kind == SEGMENT_FIGURES ? file : NULL);
        evidence += file->kind == SEGMENT_EVIDENCE ? file->disk_size : 0;
        assert_true(!limit.time || all->now - file->odometer <= limit.time);
    }
    assert_true(evidence <= retention_evidence_size(limit) + 16 * KIB);
    size_t newer = 0, newer_now = 0;
    FOR_EACH (file, *before) {
        bool went = file->kind == SEGMENT_FIGURES && (!oldest || file->odometer < oldest->odometer);
        newer += file->kind == SEGMENT_FIGURES && !went;
        assert_true(!went || (limit.time && all->now - file->odometer > limit.time) ||
                    (limit.size && used_before + 256 * KIB > limit.size));
    }
    FOR_EACH (file, *after)
        newer_now += file->kind == SEGMENT_FIGURES;
    assert_in_range(newer_now, newer, newer + 1);
}

static void simulate(uint64_t seed, struct retention limit)
{
    CLEANUP(remove_folder) char *path = new_folder();
    struct simulation all = {seed, .clock = INT64_C(57) * YEAR, .folder = opened(path, limit)};
    segment_list before = {0};
    uint64_t used = 0;
    put_file(path, OLD_NAME ".kept", "mine");
    for (unsigned round = 0; round < 500; round++) {
        all.clock +=
            random_below(&all.seed, 20) ? 1 : (int64_t)random_below(&all.seed, 3) * YEAR - YEAR;
        if (!random_below(&all.seed, 60)) {
            folder_close(&all.folder);
            all.folder = opened(path, limit);
            memset(all.open, 0, sizeof(all.open));
            assert_in_range(folder_odometer(&all.folder), elapsed(60 * SECOND, all.now),
                            all.now + MILLISECOND);
        }
        write_something(&all);
        segment_list after = {0};
        assert_int_equal(segments_list(path, &after, &(struct error){0}), 0);
        check_what_went(&all, &before, &after, used);
        used = disk_usage(path);
        assert_true(!limit.size || used <= limit.size);
        free(before.items);
        before = after;
    }
    assert_true(all.written > 2 * limit.size && all.now > 2 * limit.time);
    assert_holds(path, OLD_NAME ".kept", "mine");
    free(before.items);
    folder_close(&all.folder);
}

TEST(a_folder_keeps_to_its_limit_through_restarts_and_steps_of_the_clock)
{
    for (uint64_t seed = 1; seed <= 3; seed++) {
        simulate(seed, (struct retention){.size = MIB + seed * 77777});
        simulate(seed, (struct retention){.time = (16 + seed) * SECOND});
        simulate(seed, (struct retention){20 * SECOND, MIB});
    }
}

static void assert_refused(const char *path, int code, const char *words)
{
    struct folder folder;
    struct error error;
    assert_int_equal(folder_open(&folder, path, (struct retention){SECOND}, &error), code);
    assert_non_null(strstr(error.text, words));
}

TEST(a_folder_that_is_not_ours_is_left_alone)
{
    CLEANUP(remove_folder) char *path = new_folder();
    AUTO_FREE char *marker = format("%s/" FOLDER_MARKER, path),
                   *file = format("%s/" OLD_NAME, path);
    struct error error;
    put_file(path, OLD_NAME, "mine");
    assert_refused(path, -ENOTEMPTY, "has other files in it");
    assert_int_equal(access(marker, F_OK), -1);
    assert_int_equal(segments_list(path, &(segment_list){0}, &error), -EINVAL);
    assert_non_null(strstr(error.text, "is not a folder of fsprism's"));
    assert_refused(file, -ENOTDIR, "name a new or empty folder");
    put_file(path, FOLDER_MARKER, "");
    assert_refused(path, -ENOTEMPTY, "has other files in it");
    put_file(path, FOLDER_MARKER, "fsprism folder 2\n");
    assert_refused(path, -EPROTO, "a later fsprism");
    assert_holds(path, OLD_NAME, "mine");
}

TEST(a_link_with_one_of_our_names_is_neither_written_nor_removed)
{
    CLEANUP(remove_folder) char *path = new_folder();
    CLEANUP(folder_close) struct folder folder = opened(path, (struct retention){SECOND});
    struct folder_write soft = {{.mount = 1}}, hard = {{.mount = 2, .odometer = 9 * SECOND}};
    put_file(path, "precious", "mine");
    assert_int_equal(symlinkat("precious", folder.fd, segment_name(&soft.file).text), 0);
    assert_int_equal(linkat(folder.fd, "precious", folder.fd, segment_name(&hard.file).text, 0), 0);
    assert_int_equal(folder_write(&folder, &soft, "ours", 4), -EIDRM);
    hard.now = hard.file.odometer;
    assert_int_equal(folder_write(&folder, &hard, "ours", 4), -EIDRM);
    assert_holds(path, segment_name(&soft.file).text, "mine");
}

TEST(a_write_can_be_repeated_but_never_leaves_a_hole)
{
    CLEANUP(remove_folder) char *path = new_folder();
    CLEANUP(folder_close) struct folder folder = opened(path, (struct retention){.size = MIB});
    for (int again = 0; again < 2; again++) {
        assert_int_equal(folder_write(&folder, &(struct folder_write){0}, "one ", 4), 0);
        assert_int_equal(folder_write(&folder, &(struct folder_write){.offset = 4}, "two", 3), 0);
    }
    assert_int_equal(folder_write(&folder, &(struct folder_write){.offset = 8}, "!", 1), -EIDRM);
    assert_holds(path, segment_name(&(struct segment){0}).text, "one two");
}

RUN(CASE(a_name_says_all_that_it_was_made_of), CASE(only_our_very_spelling_is_ours),
    CASE(a_limit_is_a_time_or_a_size_and_never_a_guess),
    CASE(a_folder_keeps_to_its_limit_through_restarts_and_steps_of_the_clock),
    CASE(a_folder_that_is_not_ours_is_left_alone),
    CASE(a_link_with_one_of_our_names_is_neither_written_nor_removed),
    CASE(a_write_can_be_repeated_but_never_leaves_a_hole))
