#include "record/archive.h"

#include "base/clock.h"
#include "base/units.h"
#include "record/chunk.h"
#include "record/codec.h"
#include "record/period_codec.h"

#include <zstd.h>

#define MOST_PACKED (16 * MIB) /* about an hour of a busy mount */
#define LONGEST_SECOND (5 * SECOND)

struct range range_of_second(uint64_t previous_end, uint64_t end)
{
    bool follows = elapsed(previous_end, end) < 2 * SECOND;
    return (struct range){follows ? MIN(previous_end, end) : end - SECOND, end};
}

bool is_mostly_within(struct range range, struct range window)
{
    uint64_t middle = range.from + (range.to - range.from) / 2;
    return middle >= window.from && middle < window.to;
}

void window_sum_add(struct window_sum *sum, const struct profile *more, struct range range)
{
    profile_merge(&sum->profile, more);
    sum->range = (struct range){sum->range.to ? MIN(sum->range.from, range.from) : range.from,
                                MAX(sum->range.to, range.to)};
    sum->covered += elapsed(range.from, range.to);
}

static struct archive_entry *add_entry(struct archive *archive, const struct profile *second)
{
    const struct interval *intervals = second->intervals.items;
    size_t with_calls = 0;
    for (size_t i = 0; i < second->intervals.count; i++)
        with_calls += intervals[i].tally.count > 0;
    archive->only_totals |= !archive->entries.count && !archive->forgotten_until &&
                            with_calls * second->interval_length > LONGEST_SECOND;
    uint64_t last =
        archive->entries.count ? archive->entries.items[archive->entries.count - 1].range.to : 0;
    timeline_add_second(&archive->timeline, second);
    struct archive_entry *entry = PUSH(archive->entries);
    entry->range = range_of_second(last, second->end);
    return entry;
}

static uint64_t most_packed(const struct archive *archive)
{
    return MOST_PACKED / MAX(archive->sharers, 1);
}

static void forget_oldest(struct archive *archive)
{
    size_t count = 0;
    for (;
         count + 1 < archive->entries.count && archive->packed_bytes > most_packed(archive) * 3 / 4;
         count++) {
        struct archive_entry *entry = &archive->entries.items[count];
        archive->packed_bytes -= entry->packed_size + sizeof(*entry);
        archive->forgotten_until = entry->range.to;
        free(entry->packed);
    }
    archive->entries.count -= count;
    memmove(archive->entries.items, archive->entries.items + count,
            archive->entries.count * sizeof(archive->entries.items[0]));
    timeline_forget_before(&archive->timeline, archive->forgotten_until);
}

void archive_add_second(struct archive *archive, const struct profile *second)
{
    if (!second->phases.count && !second->servers.count && !second->waiting.count &&
        !second->loads.count && !second->lost_events && !archive->had_waiting)
        return;
    archive->had_waiting = second->waiting.count;
    json_auto_t *json = json_pack("{so}", "profile", encode_profile(second));
    AUTO_FREE char *text = must(json_dumps(json, JSON_COMPACT));
    size_t room = ZSTD_compressBound(strlen(text));
    AUTO_FREE char *frame = must(malloc(room));
    size_t size = ZSTD_compress(frame, room, text, strlen(text), 1);
    if (ZSTD_isError(size))
        must(NULL);
    struct archive_entry *entry = add_entry(archive, second);
    entry->packed = memcpy(must(malloc(size)), frame, entry->packed_size = size);
    archive->packed_bytes += size + sizeof(*entry);
    if (archive->packed_bytes > most_packed(archive))
        forget_oldest(archive);
}

void archive_add_chunk(struct archive *archive, const struct profile *second, const char *path,
                       long offset)
{
    if (!archive->files.count)
        *PUSH(archive->files) = COPY_TEXT(path);
    add_entry(archive, second)->offset = offset;
}

bool archive_add_period(struct archive *archive, const struct period_head *head, const char *path,
                        long offset)
{
    if (!archive->files.count)
        *PUSH(archive->files) = COPY_TEXT(path);
    archive->only_totals |= offset < 0; /* a pipe cannot be read again */
    *PUSH(archive->entries) = (struct archive_entry){head->range, .offset = offset};
    return period_unpack_timeline(head, 0, &archive->timeline);
}

struct summing {
    const struct archive *archive;
    struct range window;
    enum window_edges edges;
    struct window_sum sum;
    FILE *file; /* the last that was needed, or NULL */
    size_t file_number;
    struct allowance allowance; /* for that */
};

static bool is_wanted(const struct summing *summing, struct range range)
{
    if (summing->edges == EDGES_TOUCHING)
        return range.from < summing->window.to && range.to > summing->window.from;
    return is_mostly_within(range, summing->window);
}

static void add_json(struct summing *summing, const char *text, size_t size, struct range range,
                     int64_t shift)
{
    struct window_sum *sum = &summing->sum;
    struct allowance *allowance = &summing->allowance;
    CLEANUP(profile_free) struct profile profile = {0};
    allowance->memory = 0;
    json_auto_t *json = parse_allowed(text, size, allowance);
    if (!json || !decode_profile(json_object_get(json, "profile"), &profile, allowance) ||
        !allow_merge(allowance, &sum->profile, &profile)) {
        sum->unsound = true;
        return;
    }
    if (shift)
        profile_shift(&profile, shift);
    window_sum_add(sum, &profile, range);
}

static void add_packed(struct summing *summing, const struct archive_entry *entry)
{
    size_t size = ZSTD_getFrameContentSize(entry->packed, entry->packed_size);
    AUTO_FREE char *text = must(malloc(size));
    ZSTD_decompress(text, size, entry->packed, entry->packed_size);
    allowance_free(&summing->allowance);
    summing->allowance = (struct allowance){GIB}; /* we packed it ourselves */
    add_json(summing, text, size, entry->range, 0);
}

static bool go_to(struct summing *summing, const struct archive_entry *entry, long offset)
{
    if (!summing->file || summing->file_number != entry->file) {
        close_file(&summing->file);
        allowance_free(&summing->allowance);
        summing->file_number = entry->file;
        if (open_recording(&summing->file, summing->archive->files.items[entry->file],
                           &(struct error){0}) < 0)
            return false;
        summing->allowance = allowance_for(summing->file);
    }
    return !offset || fseek(summing->file, offset, SEEK_SET) == 0;
}

static void add_chunk(struct summing *summing, const struct archive_entry *entry)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    struct period_head head;
    if (!go_to(summing, entry, entry->offset) ||
        read_chunk(summing->file, &summing->allowance, &text, &size) != CHUNK_READ)
        summing->sum.unsound = true;
    else if (text[0] == '{')
        add_json(summing, text, size, entry->range, entry->shift);
    else if (period_unpack_head(text, size, &head))
        add_json(summing, head.json, head.json_size, entry->range, entry->shift);
}

/* A segment that is being written may have grown since it was listed. What is new is left out. */
static void add_periods(struct summing *summing, const struct archive_entry *entry)
{
    uint64_t reached = 0, last = MIN(entry->range.to, summing->window.to);
    for (bool open = go_to(summing, entry, 0); open && reached < last;) {
        AUTO_FREE char *text = NULL;
        size_t size = 0;
        struct period_head head;
        if (read_chunk(summing->file, &summing->allowance, &text, &size) != CHUNK_READ)
            break;
        if (text[0] != PERIOD_MARK || !period_unpack_head(text, size, &head))
            continue;
        struct range range = {shifted(head.range.from, entry->shift),
                              shifted(head.range.to, entry->shift)};
        if (is_wanted(summing, range))
            add_json(summing, head.json, head.json_size, range, entry->shift);
        reached = range.to;
    }
    summing->sum.unsound |= reached < last;
}

static void add_segment(struct summing *summing, const struct archive_entry *entry)
{
    struct range shared = range_within(entry->range, summing->window);
    if (entry->offset && shared.from == entry->range.from && shared.to == entry->range.to)
        add_chunk(summing, entry);
    else if (shared.from < shared.to)
        add_periods(summing, entry);
}

struct window_sum archive_sum(const struct archive *archive, struct range window,
                              enum window_edges edges)
{
    struct summing summing = {archive, window, edges};
    FOR_EACH (entry, archive->entries)
        if (entry->segment)
            add_segment(&summing, entry);
        else if (is_wanted(&summing, entry->range))
            (entry->packed ? add_packed : add_chunk)(&summing, entry);
    close_file(&summing.file);
    allowance_free(&summing.allowance);
    return summing.sum;
}

void archive_free(struct archive *archive)
{
    timeline_free(&archive->timeline);
    FOR_EACH (entry, archive->entries)
        free(entry->packed);
    free(archive->entries.items);
    texts_free(&archive->files);
    *archive = (struct archive){0};
}
