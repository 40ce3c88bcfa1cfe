#include "cli/output.h"

#include "analyze/comparison.h"
#include "base/file.h"
#include "base/own_file.h"
#include "base/path.h"
#include "base/text.h"
#include "record/segments.h"

#include <fcntl.h>
#include <sys/stat.h>

int output_open(struct output *output, const struct options *options, FILE *usual,
                const char *precious, struct error *error)
{
    const char *path = options->output;
    *output = (struct output){.file = usual, .recording = precious};
    if (!path || equal(path, "-")) {
        output->file = path ? stdout : usual;
        return 0;
    }
    /* Root's report may name the files of all users. */
    bool made;
    AUTO_CLOSE int fd = own_file_open(path, O_WRONLY, geteuid() ? 0666 : 0600, &made, error);
    if (fd < 0)
        return fd;
    if (is_same_file(path, precious))
        return fail(error, -EINVAL,
                    "the report would overwrite the recording %s; give --output another file",
                    path);
    *output = (struct output){must(fdopen(take_fd(&fd), "w")), path, precious, made, false};
    return 0;
}

int output_check_recording(const struct options *options, struct error *error)
{
    const struct session_config *session = &options->session;
    if (session->events && !session->record)
        return fail(error, -EINVAL, "--events needs somewhere to keep them; add --record FILE");
    if (session->capture && !session->record)
        return fail(error, -EINVAL,
                    "--capture needs somewhere to keep the evidence; add --record FILE");
    return 0;
}

int output_open_with_recorder(struct output *output, const struct options *options,
                              struct error *error)
{
    const char *record = options->session.record;
    struct recorder *recorder = NULL;
    int result = output_check_recording(options, error)
                     ?: (record ? recorder_open(&recorder, record, error) : 0);
    result = result ?: output_open(output, options, stdout, record, error);
    output->recorder = recorder;
    return result;
}

int output_check_inputs(const struct options *options, struct error *error)
{
    const char *slash = strrchr(options->output ?: "", '/');
    AUTO_FREE char *folder =
        slash ? format("%.*s/", (int)(slash - options->output), options->output) : COPY_TEXT(".");
    struct segment segment;
    bool named_as_ours =
        options->output && segment_parse_name(slash ? slash + 1 : options->output, &segment);
    FOR_EACH (path, options->arguments)
        if (is_same_file(*path, options->output) || (named_as_ours && is_same_file(*path, folder)))
            return fail(error, -EINVAL,
                        "the report would overwrite the recording %s; give --output another file",
                        options->output);
    return 0;
}

char *chosen_path(const struct options *options)
{
    AUTO_FREE char *path =
        options->trace.filter.path ? path_absolute(options->trace.filter.path) : NULL;
    return path ? text_as_utf8(path) : NULL;
}

int window_of(const struct options *options, size_t number, size_t count, struct window_wish *wish,
              struct error *error)
{
    const text_list *froms = &options->froms, *tos = &options->tos;
    if ((froms->count > 1 && froms->count != count) || (tos->count > 1 && tos->count != count))
        return fail(error, -EINVAL,
                    count > 1
                        ? "give --from and --to once for each run, or once for all"
                        : "give --from and --to only once; `fsprism compare` takes two windows");
    *wish = (struct window_wish){froms->count ? froms->items[number % froms->count] : NULL,
                                 tos->count ? tos->items[number % tos->count] : NULL};
    return 0;
}

/* Each directory's points stand together in a sweep. */
static bool takes_next_label(const study *runs, const struct run *run)
{
    return run == runs->items || !is_sweep(runs) || !equal(label_of(run), label_of(run - 1));
}

size_t count_labels(const study *runs)
{
    size_t count = 0;
    FOR_EACH (run, *runs)
        count += takes_next_label(runs, run);
    return count;
}

int output_check_labels(const struct options *options, size_t count, struct error *error)
{
    size_t given = options->labels.count;
    if (given && given != count)
        return fail(error, -EINVAL,
                    "--label is given %zu time%s, for %zu %s; give one for each, in order", given,
                    given == 1 ? "" : "s", count, count == 1 ? "run" : "runs or directories");
    return 0;
}

/* The runs under the names from --label. The copies borrow all that they point to. */
static study with_labels(const struct options *options, const study *runs)
{
    study named = {0};
    size_t used = 0;
    FOR_EACH (run, *runs) {
        struct run *copy = PUSH(named);
        *copy = *run;
        used += takes_next_label(runs, run);
        if (used <= options->labels.count)
            copy->label = options->labels.items[used - 1];
    }
    return named;
}

static void copies_free(study *copies)
{
    free(copies->items);
}

int output_report(struct output *output, const struct options *options, const study *runs,
                  struct error *error)
{
    CLEANUP(copies_free) study named = with_labels(options, runs);
    struct stat about;
    int fd = fileno(output->file);
    bool replaces = output->path && fstat(fd, &about) == 0 && S_ISREG(about.st_mode);
    output->written = true;
    if (!replaces || ftruncate(fd, 0) == 0) {
        struct report_options wanted = options->report;
        if (output->operations.read)
            wanted.operations = output->operations;
        else if (runs->items->events && output->recording && !retains(options->session.retain))
            wanted.operations = recording_operations(output->recording);
        if (options->format->timeline && !runs->items->events)
            log_line("the timeline %s; for all, record with --events",
                     wanted.operations.read ? "lacks the short calls that were only added up"
                                            : "has only the slowest operations");
        if (options->format->write_study)
            options->format->write_study(output->file, &named, &wanted);
        else if (named.items->among_mounts && options->format->write_mounts)
            options->format->write_mounts(output->file, &named);
        else
            options->format->write(output->file, named.items, &wanted);
        if (fflush(output->file) == 0 && !ferror(output->file))
            return 0;
    }
    return errno == EPIPE ? 0
                          : fail(error, -EIO, "cannot write the report to %s: %m",
                                 output->path ?: "the output");
}

void output_close(struct output *output)
{
    if (output->made && !output->written)
        unlink(output->path);
    if (output->path)
        fclose(output->file);
    if (output->recorder)
        recorder_close(output->recorder);
    *output = (struct output){0};
}

int output_check_runs(const struct options *options, size_t count, struct error *error)
{
    if (count > 1 && !options->format->write_study)
        return fail(error, -EINVAL,
                    "--format %s holds one run, and there are %zu; use text, json, csv or html",
                    options->format->name, count);
    return 0;
}

int output_check_study(const struct options *options, const study *runs, struct error *error)
{
    const struct report_format *format = options->format;
    if (!runs->items->among_mounts)
        return output_check_runs(options, runs->count, error);
    if (format->write_study || format->write_mounts)
        return 0;
    AUTO_FREE char *worst = text_for_terminal(runs->items->path);
    return fail(error, -EINVAL,
                "--format %s holds one mount, and there are %zu; choose one with --path, such as "
                "the worst, %s",
                format->name, runs->count, worst);
}

/* A check that could not be made must not pass for one that was. */
static enum exit_status judge_run(const struct condition *condition, const struct run *run,
                                  const struct run *first)
{
    struct judgement judgement = condition_judge(condition, run, first);
    const char *label = label_of(run);
    if (judgement.holding)
        log_line("%s fails %s: %s", label, condition->text, judgement.example);
    if (judgement.obstacle[0])
        log_line("cannot judge %s for %s: %s; measure it again", condition->text, label,
                 judgement.obstacle);
    if (judgement.holding || judgement.obstacle[0])
        return EXIT_FAILED;
    if (!judgement.cases) {
        log_line("%s is about nothing that was measured in %s; name a phase or an operation of the "
                 "report",
                 condition->text, label);
        return EXIT_USAGE;
    }
    if (judgement.excused[0])
        log_line("%s passes %s only because the difference is within noise: %s; take more samples "
                 "to be sure",
                 label, condition->text, judgement.excused);
    return EXIT_DONE;
}

enum exit_status judge_runs(const struct options *options, const study *runs)
{
    CLEANUP(copies_free) study named = with_labels(options, runs);
    enum exit_status status = EXIT_DONE;
    FOR_EACH (condition, options->fail_if) {
        /* The first of several is what the others are compared with, unless it is a sweep's. */
        size_t from = condition->relative ||
                      (runs->count > 1 && !is_sweep(runs) && !runs->items->among_mounts);
        if (from >= runs->count) {
            log_line("%s needs a first run to compare another with; give `fsprism compare` two "
                     "recordings",
                     condition->text);
            status = EXIT_USAGE;
        }
        for (size_t i = from; i < runs->count; i++) {
            enum exit_status own = judge_run(condition, &named.items[i], named.items);
            status = MAX(status, own);
        }
    }
    return status;
}
