/* fio's options. Each is a row of the table at the end, in the list of harmless ones, or refused.
 */
#include "job/fio_private.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

struct form;

/* Returns NULL, or what the value should have been like. */
typedef const char *setter(struct fio_draft *draft, const struct form *form, char *value);

struct form {
    const char *names; /* with spaces between */
    setter *set;
    size_t field;
    uint64_t limit; /* the most of a number, the unit of a time, or the size of a text */
};

#define DRAFT(member) offsetof(struct fio_draft, member)
#define BLOCKS(member) DRAFT(job.blocks.member)

static void *field_of(struct fio_draft *draft, const struct form *form)
{
    return (char *)draft + form->field;
}

/* The place of `word` among `words`, or -1. */
static int place_among(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (int place = 0; *words; place++) {
        size_t each = strcspn(words, " ");
        if (each == length && strncasecmp(words, word, length) == 0)
            return place;
        words += each + (words[each] == ' ');
    }
    return -1;
}

static const char *set_flag(struct fio_draft *draft, const struct form *form, char *value)
{
    int place = place_among("0 1 false true no yes", value[0] ? value : "1");
    *(bool *)field_of(draft, form) = place % 2;
    return place < 0 ? "give 0 or 1" : NULL;
}

static const char *clear_flag(struct fio_draft *draft, const struct form *form, char *value)
{
    const char *wanted = set_flag(draft, form, value);
    *(bool *)field_of(draft, form) ^= true;
    return wanted;
}

static const char *read_size(const struct fio_draft *draft, const char *text, uint64_t most,
                             uint64_t *size)
{
    if (strchr(text, '%') && !strchr(text, '('))
        return "a share of a device has no meaning in a fresh folder, so give a size such as 1g";
    if (!fio_size(text, draft->decimal_kilo, size))
        return "give a whole number, perhaps with a suffix, such as 8, 4k or 1536m";
    return *size > most ? "that is over the limit, which jobs.md states" : NULL;
}

static const char *set_number(struct fio_draft *draft, const struct form *form, char *value)
{
    return read_size(draft, value, form->limit, field_of(draft, form));
}

static const char *set_count(struct fio_draft *draft, const struct form *form, char *value)
{
    return set_number(draft, form, value)
               ?: (*(uint64_t *)field_of(draft, form) ? NULL : "give 1 or more");
}

/* For reading and for writing; one value is for both. A third, for trimming, is of no use here. */
static const char *set_each(struct fio_draft *draft, const struct form *form, char *value,
                            const char *(*set)(struct fio_draft *, const struct form *, char *,
                                               int))
{
    char *reading = strsep(&value, ",");
    AUTO_FREE char *writing = COPY_TEXT(value ? strsep(&value, ",") : reading);
    return (reading[0] ? set(draft, form, reading, READING) : NULL)
               ?: (writing[0] ? set(draft, form, writing, WRITING) : NULL);
}

static const char *set_one_number(struct fio_draft *draft, const struct form *form, char *value,
                                  int way)
{
    return read_size(draft, value, form->limit, (uint64_t *)field_of(draft, form) + way);
}

static const char *set_pair(struct fio_draft *draft, const struct form *form, char *value)
{
    return set_each(draft, form, value, set_one_number);
}

static const char *read_range(struct fio_draft *draft, char *value, uint64_t most,
                              struct span_of_values *range)
{
    char *first = strsep(&value, value[0] == '(' ? "" : "-:");
    uint64_t a = 0, b = 0;
    const char *wanted =
        read_size(draft, first, most, &a) ?: read_size(draft, value ?: first, most, &b);
    *range = (struct span_of_values){MIN(a, b), MAX(a, b)};
    return wanted ?: (range->least ? NULL : "give 1 or more");
}

static const char *set_range(struct fio_draft *draft, const struct form *form, char *value)
{
    return read_range(draft, value, form->limit, field_of(draft, form));
}

/* As in fio, a range or a split prevails over a plain size, whichever comes first. */
static const char *set_one_block(struct fio_draft *draft, const struct form *form, char *value,
                                 int way)
{
    struct block_sizes *sizes = &draft->job.blocks.blocks[way], given = {0};
    const char *wanted = read_range(draft, value, MAX_BLOCK_SIZE, &given.range);
    if (form->limit || (!sizes->count && sizes->range.least == sizes->range.most))
        *sizes = given;
    return wanted;
}

static const char *set_block(struct fio_draft *draft, const struct form *form, char *value)
{
    return set_each(draft, form, value, set_one_block);
}

static const char *set_one_split(struct fio_draft *draft, const struct form *form, char *value,
                                 int way)
{
    static const char usage[] =
        "give up to 16 sizes and shares of at most 100 in all, as in 4k/70:64k/30";
    struct block_sizes sizes = {{UINT64_MAX, 0}};
    uint64_t given = 0, blank = 0;
    for (char *share; (share = strsep(&value, ":"));) {
        char *size = strsep(&share, "/");
        uint64_t bytes = 0, percent = UINT64_MAX;
        if (sizes.count == MAX_BLOCK_CHOICES || read_size(draft, size, MAX_BLOCK_SIZE, &bytes) ||
            !bytes || (share && share[0] && read_size(draft, share, 100, &percent)))
            return usage;
        blank += percent == UINT64_MAX;
        given += percent == UINT64_MAX ? 0 : percent;
        sizes.choices[sizes.count].size = bytes;
        sizes.choices[sizes.count++].percent = percent;
        sizes.range =
            (struct span_of_values){MIN(sizes.range.least, bytes), MAX(sizes.range.most, bytes)};
    }
    for (unsigned i = 0; i < sizes.count && blank; i++)
        if (sizes.choices[i].percent == UINT64_MAX)
            sizes.choices[i].percent = (100 - MIN(given, 100)) / blank;
    draft->job.blocks.blocks[way] = sizes;
    return given > 100 ? usage : NULL;
}

static const char *set_split(struct fio_draft *draft, const struct form *form, char *value)
{
    return set_each(draft, form, value, set_one_split);
}

static const char *read_time(const char *text, uint64_t unit, uint64_t *ns)
{
    return fio_time(text, unit, ns) ? NULL : "give a whole time such as 60, 500ms or 2m";
}

static const char *set_time(struct fio_draft *draft, const struct form *form, char *value)
{
    return read_time(value, form->limit, field_of(draft, form));
}

static const char *set_delay(struct fio_draft *draft, const struct form *form, char *value)
{
    struct span_of_values *delay = field_of(draft, form);
    char *first = strsep(&value, "-:");
    return read_time(first, SECOND, &delay->least)
               ?: read_time(value ?: first, SECOND, &delay->most);
}

static const char *set_size_or_share(struct fio_draft *draft, const struct form *form, char *value)
{
    bool of_offset = form->field == BLOCKS(offset);
    uint64_t *percent = of_offset ? &draft->offset_percent : &draft->io_percent;
    *percent = 0;
    if (!value[0] || strchr(value, '\0')[-1] != '%')
        return set_number(draft, form, value);
    return read_size(draft, strsep(&value, "%"), of_offset ? 100 : 1000000, percent);
}

static const char *set_text(struct fio_draft *draft, const struct form *form, char *value)
{
    bool fits = (size_t)snprintf(field_of(draft, form), form->limit, "%s", value) < form->limit;
    draft->names_origin = draft->line->origin;
    return fits ? NULL : "that is too long";
}

static const char *set_name(struct fio_draft *draft, const struct form *form, char *value)
{
    free(draft->job.name);
    draft->job.name = text_as_utf8(value);
    return NULL;
}

static const char *set_pattern_of_access(struct fio_draft *draft, const struct form *form,
                                         char *value)
{
    int place = place_among("read write rw readwrite randread randwrite randrw", value);
    struct block_job *blocks = &draft->job.blocks;
    blocks->random = place >= 4;
    blocks->reads = place % 4 != 1;
    blocks->writes = place % 4 != 0;
    return place < 0 ? "give read, write, rw, randread, randwrite or randrw, with nothing after it"
                     : NULL;
}

static const char *set_write_share(struct fio_draft *draft, const struct form *form, char *value)
{
    const char *wanted = set_number(draft, form, value);
    draft->job.blocks.read_percent = 100 - draft->job.blocks.read_percent;
    return wanted;
}

static const char *set_engine(struct fio_draft *draft, const struct form *form, char *value)
{
    int place =
        place_among("psync io_uring libaio mmap sync falloc filecreate filestat filedelete", value);
    if (place_among("pvsync pvsync2", value) >= 0) {
        workload_note(draft->workload, "psync stands in for %s, with one buffer for each call.",
                      value);
        place = 0;
    }
    draft->job.blocks.engine = (enum engine)(ENGINE_PSYNC + place);
    return place >= 0 ? NULL
                      : "give sync, psync, libaio, io_uring, mmap, falloc, filecreate, filestat or "
                        "filedelete";
}

static const char *set_service(struct fio_draft *draft, const struct form *form, char *value)
{
    int place = place_among("roundrobin random sequential", strsep(&value, ":"));
    draft->job.blocks.service = (enum service)place;
    if (place < 0)
        return "give roundrobin, random or sequential";
    return value ? read_size(draft, value, UINT32_MAX, &draft->job.blocks.service_run) : NULL;
}

static const char *set_reservation(struct fio_draft *draft, const struct form *form, char *value)
{
    int place = place_among("native none keep truncate posix 0 1", value);
    draft->job.blocks.reservation = (enum reservation)(place < 4 ? place : place == 5);
    return place < 0 ? "give none, native, posix, keep or truncate" : NULL;
}

static const char *set_sync(struct fio_draft *draft, const struct form *form, char *value)
{
    int place = place_among("0 1 none sync dsync", value[0] ? value : "1");
    draft->sync_flag = place == 4 ? O_DSYNC : place % 2 * O_SYNC;
    return place < 0 ? "give none, sync or dsync" : NULL;
}

static const char *set_advice(struct fio_draft *draft, const struct form *form, char *value)
{
    static const int advice[] = {-1, -1, POSIX_FADV_RANDOM, POSIX_FADV_SEQUENTIAL,
                                 POSIX_FADV_NOREUSE};
    int place = place_among("0 1 random sequential noreuse", value[0] ? value : "1");
    draft->advises = place == 1;
    draft->job.blocks.advice = advice[MAX(place, 0)];
    return place < 0 ? "give 0, 1, random, sequential or noreuse" : NULL;
}

static const char *set_process(struct fio_draft *draft, const struct form *form, char *value)
{
    int place = place_among("linear poisson", value);
    draft->job.blocks.poisson = place == 1;
    return place < 0 ? "give linear or poisson" : NULL;
}

static const char *set_base(struct fio_draft *draft, const struct form *form, char *value)
{
    int place = place_among("1024 1000", value);
    draft->decimal_kilo = place == 1;
    return place < 0 ? "give 1024 or 1000" : NULL;
}

static const char *set_verify(struct fio_draft *draft, const struct form *form, char *value)
{
    int place = place_among("0 null md5 crc64 crc32c crc32c-intel crc32 crc16 crc7 xxhash sha512 "
                            "sha256 sha1 sha3-224 sha3-256 sha3-384 sha3-512 meta pattern",
                            value);
    draft->job.blocks.verifies = place > 1;
    if (place > 1)
        workload_note(draft->workload,
                      "Verification compares every byte with what was written, in place of %s.",
                      value);
    return place < 0 ? "give a method such as crc32c, or 0" : NULL;
}

static const char *set_fill(struct fio_draft *draft, const struct form *form, char *value)
{
    struct block_job *blocks = &draft->job.blocks;
    size_t length = strlen(value);
    bool hexadecimal = strncasecmp(value, "0x", 2) == 0;
    if (!hexadecimal && isdigit((unsigned char)value[0])) {
        uint32_t number = htole32((uint32_t)strtoul(value, &value, 10));
        memcpy(blocks->pattern, &number, blocks->pattern_size = sizeof(number));
        return value[0] ? "give one number, one text or one run of hexadecimal digits" : NULL;
    }
    blocks->pattern_size = hexadecimal ? (length - 1) / 2 : length;
    if (!blocks->pattern_size || blocks->pattern_size > sizeof(blocks->pattern) ||
        strpbrk(value, "\"'%") ||
        (hexadecimal && strspn(value + 2, "0123456789abcdefABCDEF") < length - 2))
        return "give one text or one run of hexadecimal digits, of 1 to 64 bytes";
    for (size_t i = 0; i < blocks->pattern_size; i++)
        blocks->pattern[i] =
            hexadecimal
                ? (uint8_t)strtoul((char[]){value[2 + 2 * i], value[3 + 2 * i], 0}, NULL, 16)
                : (uint8_t)value[i];
    return NULL;
}

static const char *set_directory(struct fio_draft *draft, const struct form *form, char *value)
{
    workload_note(draft->workload, "A subfolder of DIR takes the place of the job's directory, %s.",
                  value);
    return NULL;
}

#define ANY (UINT64_C(1) << 62)

static const struct form forms[] = {
    {"name", set_name},
    {"kb_base", set_base},
    {"rw readwrite", set_pattern_of_access},
    {"ioengine", set_engine},
    {"numjobs", set_count, DRAFT(job.threads), MAX_THREADS},
    {"iodepth", set_count, BLOCKS(depth), MAX_DEPTH},
    {"direct", set_flag, DRAFT(direct)},
    {"buffered", clear_flag, DRAFT(direct)},
    {"bs blocksize", set_block},
    {"bsrange blocksize_range", set_block, .limit = true},
    {"bssplit", set_split},
    {"ba blockalign", set_pair, BLOCKS(alignment), MAX_BLOCK_SIZE},
    {"rwmixread", set_number, BLOCKS(read_percent), 100},
    {"rwmixwrite", set_write_share, BLOCKS(read_percent), 100},
    {"percentage_random", set_pair, BLOCKS(random_percent), 100},
    {"norandommap", set_flag, BLOCKS(repeats_blocks)},
    {"randrepeat allrandrepeat", clear_flag, DRAFT(unrepeatable)},
    {"randseed", set_number, DRAFT(job.seed), ANY},
    {"directory", set_directory},
    {"filename", set_text, DRAFT(filename), MAX_NAME_BYTES},
    {"filename_format", set_text, BLOCKS(names), MAX_NAME_BYTES},
    {"nrfiles nr_files", set_count, BLOCKS(files), MAX_FILES},
    {"openfiles", set_number, BLOCKS(open_files), MAX_FILES},
    {"file_service_type", set_service},
    {"size", set_number, BLOCKS(size), ANY},
    {"filesize", set_range, BLOCKS(file_size), MAX_FILE_SIZE},
    {"offset fileoffset", set_size_or_share, BLOCKS(offset), MAX_FILE_SIZE},
    {"offset_increment", set_number, BLOCKS(offset_step), MAX_FILE_SIZE},
    {"io_size io_limit", set_size_or_share, BLOCKS(io_size), ANY},
    {"number_ios", set_number, BLOCKS(io_count), ANY},
    {"loops", set_count, BLOCKS(loops), UINT32_MAX},
    {"file_append", set_flag, BLOCKS(appends)},
    {"overwrite", set_flag, BLOCKS(overwrites)},
    {"create_on_open", set_flag, BLOCKS(creates_on_open)},
    {"create_only", set_flag, BLOCKS(only_lays_out)},
    {"unlink", set_flag, BLOCKS(unlinks)},
    {"fallocate", set_reservation},
    {"runtime timeout", set_time, DRAFT(job.time_limit), SECOND},
    {"time_based", set_flag, BLOCKS(time_based)},
    {"ramp_time", set_time, BLOCKS(ramp), SECOND},
    {"startdelay", set_delay, BLOCKS(start_delay)},
    {"rate", set_pair, BLOCKS(rate), ANY},
    {"rate_iops", set_pair, BLOCKS(rate_iops), UINT32_MAX},
    {"rate_process", set_process},
    {"thinktime", set_time, BLOCKS(think), MICROSECOND},
    {"thinktime_blocks", set_count, BLOCKS(think_blocks), ANY},
    {"sync", set_sync},
    {"fsync", set_number, BLOCKS(fsync_every), ANY},
    {"fdatasync", set_number, BLOCKS(fdatasync_every), ANY},
    {"end_fsync", set_flag, BLOCKS(fsync_at_end)},
    {"fsync_on_close", set_flag, BLOCKS(fsync_on_close)},
    {"invalidate", set_flag, BLOCKS(invalidates)},
    {"fadvise_hint", set_advice},
    {"verify", set_verify},
    {"do_verify", clear_flag, DRAFT(no_read_back)},
    {"buffer_compress_percentage", set_number, BLOCKS(zero_percent), 100},
    {"buffer_compress_chunk", set_number, BLOCKS(zero_chunk), MAX_BLOCK_SIZE},
    {"buffer_pattern", set_fill},
    {"zero_buffers", set_flag, DRAFT(zeros)},
    {"stonewall wait_for_previous", set_flag, DRAFT(stonewall)},
    {"new_group", set_flag, DRAFT(new_group)},
    {"group_reporting", set_flag, DRAFT(group_reporting)},
    {"exitall", set_flag, DRAFT(job.ends_stage)},
};

/* These shape fio's own output or bookkeeping, or ask for what is done anyway. */
static const char harmless[] =
    "description thread percentile_list clat_percentiles lat_percentiles slat_percentiles "
    "disable_lat disable_clat disable_slat disable_bw disable_bw_measurement disk_util gtod_reduce "
    "clocksource unified_rw_reporting significant_figures unit_base stats write_bw_log "
    "write_lat_log write_iops_log write_hist_log log_avg_msec log_hist_msec log_hist_coarseness "
    "log_max_value log_offset log_unix_epoch log_compression log_store_compressed per_job_logs "
    "bwavgtime iopsavgtime refill_buffers scramble_buffers random_generator softrandommap "
    "create_serialize create_fsync allow_file_create allow_mounted_write unique_filename "
    "exitall_on_error error_dump verify_fatal verify_dump verify_state_save verify_pattern "
    "verify_interval iomem_align mem_align fixedbufs registerfiles userspace_reap eta eta_newline "
    "eta_interval minimal status_interval terse_version append_terse output_format alloc_size "
    "max_jobs warnings_fatal";

/* These are harmless only as they are by default. */
static const char defaults[] =
    "random_distribution=random dedupe_percentage=0 continue_on_error=none continue_on_error=0 "
    "lockfile=none pre_read=0 hipri=0 sqthread_poll=0 atomic=0 fill_device=0 fill_fs=0 "
    "zonemode=none "
    "rw_sequencer=sequential io_submit_mode=inline iodepth_batch=1 iodepth_batch_submit=1 "
    "iodepth_batch_complete=1 iodepth_batch_complete_min=1 mem=malloc iomem=malloc verify_only=0 "
    "verify_backlog=0 verify_async=0 unlink_each_loop=0 stat_type=stat nice=0 bs_unaligned=0";

static int refuse(const struct fio_line *line, struct error *error)
{
    if (starts_with(line->name, "exec_") || strstr(line->name, "trigger"))
        return fail_at(error, line->origin,
                       "%s would run a command, which no job may; run it yourself", line->name);
    for (const struct form *form = forms; form < forms + LENGTH(forms); form++) {
        AUTO_FREE char *name = must(strndup(form->names, strcspn(form->names, " ")));
        if (strlen(line->name) > 3 && text_distance(line->name, name) <= 1)
            return fail_at(error, line->origin, "there is no option %s; did you mean %s?",
                           line->name, name);
    }
    return fail_at(
        error, line->origin,
        "%.80s is not supported, and could change the result; remove it, or run this job "
        "with `fsprism trace DIR -- fio ...`",
        line->name);
}

int fio_apply(struct fio_draft *draft, setting_list *ignored, struct error *error)
{
    const struct fio_line *line = draft->line;
    AUTO_FREE char *value = COPY_TEXT(line->value ?: "");
    for (const struct form *form = forms; form < forms + LENGTH(forms); form++) {
        if (place_among(form->names, line->name) < 0)
            continue;
        const char *wanted = form->set(draft, form, value);
        settings_put(&draft->job.settings, line->name, line->value ?: "1");
        if (wanted)
            return fail_at(error, line->origin, "%s cannot be '%.80s'; %s", line->name,
                           line->value ?: "", wanted);
        return 0;
    }
    AUTO_FREE char *whole = format("%s=%s", line->name, value);
    if (place_among(harmless, line->name) < 0 && place_among(defaults, whole) < 0)
        return refuse(line, error);
    settings_put(ignored, line->name, "");
    return 0;
}
