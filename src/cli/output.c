#include "cli/output.h"

#include "base/file.h"
#include "record/recording.h"
#include "report/comparison.h"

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
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool made = fd >= 0;
    if (!made && errno == EEXIST)
        fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, -errno,
                    "cannot write to %s: %m; name a file in a folder that you may write to", path);
    if (is_same_file(path, precious))
        return fail(error, -EINVAL,
                    "the report would overwrite the recording %s; give --output another file",
                    path);
    *output = (struct output){must(fdopen(take_fd(&fd), "w")), path, precious, made, false};
    return 0;
}

int output_report(struct output *output, const struct options *options, const study *runs,
                  struct error *error)
{
    struct stat about;
    int fd = fileno(output->file);
    bool replaces = output->path && fstat(fd, &about) == 0 && S_ISREG(about.st_mode);
    output->written = true;
    if (!replaces || ftruncate(fd, 0) == 0) {
        struct report_options wanted = options->report;
        if (runs->items->events)
            wanted.operations = recording_operations(output->recording);
        else if (options->format->write == report_perfetto)
            log_line("the timeline has only the slowest operations; for all, record with --events");
        if (options->format->write_study)
            options->format->write_study(output->file, runs, &wanted);
        else
            options->format->write(output->file, runs->items, &wanted);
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

/* Of several runs, the first is only what the others are held against. */
enum exit_status judge_runs(const struct options *options, const study *runs)
{
    enum exit_status status = EXIT_DONE;
    FOR_EACH (condition, options->fail_if) {
        unsigned cases = 0;
        for (size_t i = runs->count > 1; i < runs->count; i++) {
            struct judgement judgement = condition_judge(condition, &runs->items[i], runs->items);
            cases += judgement.cases;
            if (judgement.holding) {
                log_line("%s fails %s: %s", label_of(&runs->items[i]), condition->text,
                         judgement.example);
                status = MAX(status, EXIT_FAILED);
            }
        }
        if (!cases) {
            log_line(
                "%s is about nothing that was measured; name a phase or an operation of the report",
                condition->text);
            status = EXIT_USAGE;
        }
    }
    return status;
}
