#include "cli/output.h"

#include "base/file.h"
#include "record/recording.h"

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

int output_report(struct output *output, const struct options *options, const struct run *run,
                  struct error *error)
{
    struct stat about;
    int fd = fileno(output->file);
    bool replaces = output->path && fstat(fd, &about) == 0 && S_ISREG(about.st_mode);
    output->written = true;
    if (!replaces || ftruncate(fd, 0) == 0) {
        struct report_options wanted = options->report;
        if (run->events)
            wanted.operations = recording_operations(output->recording);
        else if (options->format->write == report_perfetto)
            log_line("the timeline has only the slowest operations; for all, record with --events");
        options->format->write(output->file, run, &wanted);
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
