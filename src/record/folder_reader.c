#include "record/folder_reader.h"

#include "base/when.h"
#include "record/chunk.h"
#include "record/codec.h"
#include "record/period_codec.h"
#include "record/recording.h"

#include <endian.h>
#include <zstd.h>

/* What is usual is judged on this much before and after a window. */
#define CONTEXT HOUR
#define LONGEST_FILE (SEGMENT_LONGEST + MINUTE)
#define LONGEST_OVERLAP                                                                            \
    (4 * SECOND) /* of a mount's last seconds, and the first after a remount                       \
                  */
#define SHORTEST_GAP (100 * MILLISECOND)
#define NEWEST_TRIED 4 /* the very newest may be empty, or of a mount that soon went */

/* What a file says of itself. */
struct outline {
    struct range range; /* on the folder's axis; `to` is 0 if it holds no period */
    int64_t shift;
    long summary; /* its offset, or 0 */
    bool continues, damaged;
};

struct segment_reading {
    FILE *file;
    struct allowance allowance;
    uint64_t origin;
    struct timeline *timeline; /* to add to; or NULL */
    struct run *run;           /* to fill; or NULL */
    struct outline outline;
};

static char *path_of(const struct folder_reader *reader, const struct segment *file)
{
    return format("%s/%s", reader->path, segment_name(file).text);
}

static void take_period(struct segment_reading *reading, const struct period_head *head)
{
    struct outline *outline = &reading->outline;
    if (!outline->range.to)
        outline->range.from = shifted(head->range.from, outline->shift);
    outline->range.to = MAX(shifted(head->range.to, outline->shift), outline->range.from);
    if (reading->timeline)
        outline->damaged |= !allow(&reading->allowance, period_timeline_memory(head), 0) ||
                            !period_unpack_timeline(head, outline->shift, reading->timeline);
}

static bool take_run(struct segment_reading *reading, const char *text, size_t size,
                     struct run *run)
{
    json_auto_t *json = parse_allowed(text, size, &reading->allowance);
    return json && decode_run(json_object_get(json, "run"), run, &(bool){0}, &reading->allowance) &&
           run->path && run_clock_time(run, 0) <= LATEST_TIME;
}

static long find_summary(FILE *file)
{
    struct summary_trailer trailer;
    if (fseek(file, -(long)sizeof(trailer), SEEK_END) < 0 ||
        fread(&trailer, sizeof(trailer), 1, file) != 1 ||
        le32toh(trailer.magic) != ZSTD_MAGIC_SKIPPABLE_START)
        return 0;
    return MAX(ftell(file) - (long)le32toh(trailer.chunk_length) - (long)sizeof(uint32_t), 0);
}

static bool read_summary(struct segment_reading *reading)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    struct period_head head;
    long offset = find_summary(reading->file);
    if (!offset || fseek(reading->file, offset, SEEK_SET) < 0 ||
        read_chunk(reading->file, &reading->allowance, &text, &size) != CHUNK_READ ||
        text[0] != SUMMARY_MARK || !period_unpack_head(text, size, &head) ||
        (reading->run && !take_run(reading, head.json, head.json_size, reading->run)))
        return false;
    reading->outline = (struct outline){.shift = (int64_t)head.started - (int64_t)reading->origin,
                                        .summary = offset,
                                        .continues = head.continues};
    take_period(reading, &head);
    return true;
}

/* For a segment that is being written, or whose writer was killed. */
static void read_periods(struct segment_reading *reading)
{
    CLEANUP(run_free) struct run own = {0};
    struct run *run = reading->run ?: &own;
    struct outline *outline = &reading->outline;
    for (bool placed = false; !outline->damaged;) {
        AUTO_FREE char *text = NULL;
        size_t size = 0;
        struct period_head head;
        enum outcome outcome = read_chunk(reading->file, &reading->allowance, &text, &size);
        if (outcome != CHUNK_READ) {
            outline->damaged = outcome == CHUNK_DAMAGED;
            break;
        }
        if (has_mark(text, size, RUN_MARK) && (!placed || reading->run)) {
            placed = take_run(reading, text, size, run);
            outline->damaged = !placed;
            outline->shift = (int64_t)run_clock_time(run, 0) - (int64_t)reading->origin;
            outline->continues = run->continues;
        } else if (placed && text[0] == PERIOD_MARK && period_unpack_head(text, size, &head)) {
            take_period(reading, &head);
        }
    }
}

/* A file that is gone, or still empty, holds no period. */
static struct outline read_segment(const struct folder_reader *reader,
                                   const struct segment *segment, struct timeline *timeline,
                                   struct run *run)
{
    AUTO_FREE char *path = path_of(reader, segment);
    AUTO_FCLOSE FILE *file = NULL;
    int result = open_recording(&file, path, &(struct error){0});
    if (result < 0)
        return (struct outline){.damaged = result != -ENOENT && segment->size};
    struct segment_reading reading = {file, allowance_for(file), reader->origin, timeline, run};
    long first_chunk = ftell(file);
    if (!read_summary(&reading) && fseek(file, first_chunk, SEEK_SET) == 0)
        read_periods(&reading);
    allowance_free(&reading.allowance);
    return reading.outline;
}

uint64_t folder_origin(const segment_list *files)
{
    uint64_t seconds = LATEST_TIME / SECOND;
    FOR_EACH (file, *files)
        seconds = MIN(seconds, (uint64_t)file->begins);
    return seconds * SECOND;
}

static void list_mounts(struct folder_reader *reader)
{
    CLEANUP(map_free) struct map seen = {0};
    FOR_EACH (file, reader->files) {
        if (file->kind == SEGMENT_FIGURES && !map_get(&seen, file->mount)) {
            map_set(&seen, file->mount, 1);
            *PUSH(reader->mounts) = file->mount;
        }
    }
}

static int check_readable(const struct folder_reader *reader, struct error *error)
{
    if (!reader->files.count)
        return 0;
    AUTO_FREE char *path = path_of(reader, &reader->files.items[reader->files.count - 1]);
    AUTO_FCLOSE FILE *file = NULL;
    return open_recording(&file, path, error) == -EACCES ? -EACCES : 0;
}

int folder_reader_open(struct folder_reader *reader, const char *path, struct error *error)
{
    *reader = (struct folder_reader){path};
    int result = segments_list(path, &reader->files, error) ?: check_readable(reader, error);
    if (result < 0)
        return result;
    reader->origin = folder_origin(&reader->files);
    list_mounts(reader);
    for (size_t i = reader->files.count, found = 0; i-- > 0 && found < NEWEST_TRIED;) {
        const struct segment *file = &reader->files.items[i];
        struct outline outline = file->kind == SEGMENT_FIGURES
                                     ? read_segment(reader, file, NULL, NULL)
                                     : (struct outline){0};
        uint64_t end = reader->origin + outline.range.to;
        /* An older file that ends much later is from before the clock was set back. */
        if (outline.range.to && (!found++ || elapsed(reader->latest, end) < LONGEST_FILE))
            reader->latest = MAX(reader->latest, end);
    }
    if (!reader->latest)
        return fail(error, -ENOMSG,
                    "%s holds no recording yet; try again once fsprism has recorded a mount there "
                    "for a few seconds",
                    path);
    return 0;
}

void folder_reader_close(struct folder_reader *reader)
{
    free(reader->files.items);
    free(reader->mounts.items);
}

static bool may_overlap(const struct folder_reader *reader, const struct segment *file,
                        struct range window, uint64_t margin)
{
    uint64_t begin = elapsed(reader->origin, (uint64_t)file->begins * SECOND);
    return elapsed(window.to, begin) <= margin &&
           elapsed(begin + LONGEST_FILE, window.from) <= margin;
}

/* Only the clock jumped if the run's own axis goes straight on. Or else a file is missing. */
static void note_gap(struct run *run, struct range window, const struct outline *last,
                     const struct outline *next)
{
    uint64_t from = last->range.to, to = next->range.from;
    bool goes_on = next->continues && shifted(from, -last->shift) == shifted(to, -next->shift);
    bool is_gap = MAX(from, to) - MIN(from, to) >= SHORTEST_GAP &&
                  (goes_on || to > from || from - to > LONGEST_OVERLAP);
    if (is_gap && MIN(from, to) < window.to && MAX(from, to) > window.from)
        *PUSH(run->hindsight.gaps) = (struct gap){from, to, goes_on || to < from};
}

/* Decoding a run replaces all of it but the profile. */
static bool describe_mount(const struct folder_reader *reader, const struct segment *newest,
                           struct run *run)
{
    __auto_type gaps = run->hindsight.gaps;
    memset(&run->hindsight.gaps, 0, sizeof(run->hindsight.gaps));
    read_segment(reader, newest, NULL, run);
    run->hindsight.gaps = gaps;
    run->started = (int64_t)(reader->origin / SECOND);
    run->started_ns = 0;
    return run->path;
}

/* One mount's segments, as they are read in order. */
struct mount_reading {
    const struct folder_reader *reader;
    struct range window;
    struct run *run;
    struct archive *archive;
    const struct segment *newest; /* that has a part in the window; or NULL */
    struct outline last;          /* of the segment before, if that was read */
    bool damaged;
};

static void add_segment(struct mount_reading *reading, const struct segment *file)
{
    struct archive *archive = reading->archive;
    struct range window = reading->window;
    struct outline outline = read_segment(reading->reader, file, &archive->timeline, NULL);
    reading->damaged |= outline.damaged && may_overlap(reading->reader, file, window, 0);
    if (!outline.range.to)
        return;
    if (reading->last.range.to)
        note_gap(reading->run, window, &reading->last, &outline);
    reading->last = outline;
    *PUSH(archive->entries) =
        (struct archive_entry){outline.range, .file = archive->files.count,
                               .offset = outline.summary, .segment = true, .shift = outline.shift};
    *PUSH(archive->files) = path_of(reading->reader, file);
    if (outline.range.from < window.to && outline.range.to > window.from)
        reading->newest = file;
}

/* The neighbours of the segments near the window show where a long gap began and ended. */
static void add_segments(struct mount_reading *reading, uint32_t mount)
{
    const struct segment *skipped = NULL;
    bool was_near = false;
    FOR_EACH (file, reading->reader->files) {
        if (file->kind != SEGMENT_FIGURES || file->mount != mount)
            continue;
        bool is_near = may_overlap(reading->reader, file, reading->window, CONTEXT);
        if (skipped && is_near)
            add_segment(reading, skipped);
        else if (skipped)
            reading->last = (struct outline){0};
        skipped = is_near || was_near ? NULL : file;
        if (!skipped)
            add_segment(reading, file);
        was_near = is_near;
    }
}

bool folder_read_mount(const struct folder_reader *reader, uint32_t mount, struct range window,
                       struct run *run, struct archive *archive)
{
    struct mount_reading reading = {reader, window, run, archive};
    add_segments(&reading, mount);
    timeline_sort(&archive->timeline);
    if (!reading.newest || !describe_mount(reader, reading.newest, run))
        return false;
    free(run->incomplete);
    run->incomplete = reading.damaged ? COPY_TEXT(SEGMENT_UNSOUND) : NULL;
    return true;
}

excerpts folder_excerpts(const struct folder_reader *reader, uint32_t mount, enum segment_kind kind,
                         struct range window)
{
    excerpts list = {0};
    FOR_EACH (file, reader->files) {
        if (file->kind != kind || file->mount != mount || !may_overlap(reader, file, window, 0))
            continue;
        CLEANUP(run_free) struct run run = {0};
        char *path = path_of(reader, file);
        if (recording_peek(path, &run, &(struct error){0}) < 0) {
            free(path);
            continue;
        }
        int64_t shift = (int64_t)run_clock_time(&run, 0) - (int64_t)reader->origin;
        *PUSH(list) = (struct excerpt){path, shift, shifted(run.begin, shift)};
    }
    return list;
}

void excerpts_free(excerpts *list)
{
    FOR_EACH (excerpt, *list)
        free(excerpt->path);
    free(list->items);
}
