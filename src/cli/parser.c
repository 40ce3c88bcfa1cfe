#include "cli/parser.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/option_table.h"
#include "output/wrap.h"

#include <getopt.h>

#define FIRST_LONG 256
#define USAGE_WIDTH 26

static void print_option(const char *usage, const char *help)
{
    /* A passage indents its lines by two. */
    CLEANUP(passage_free)
    struct passage passage = passage_of(help, SCREEN_WIDTH - USAGE_WIDTH, true);
    bool beside = strlen(usage) <= USAGE_WIDTH;
    if (!beside)
        puts(usage);
    FOR_EACH (line, passage.lines)
        printf("%-*s%s\n", USAGE_WIDTH, beside && line == passage.lines.items ? usage : "", *line);
}

static void print_help(const struct command *command)
{
    printf("Usage: fsprism %s [OPTION]... %s\n%s\n\n", command->name, command->arguments,
           command->summary);
    FOR_EACH (spec, option_table) {
        char letter[] = {'-', spec->letter, ',', '\0'};
        AUTO_FREE char *usage = format(" %3s --%s%s%s", spec->letter ? letter : "", spec->name,
                                       spec->value ? " " : "", spec->value ?: "");
        if (spec->group & command->groups)
            print_option(usage, spec->help);
    }
    print_option(" -h, --help", "show this");
    printf("\nExample:\n  %s\n", command->example);
}

static int refuse_option(const struct command *command, const char *word, struct error *error)
{
    AUTO_FREE char *name =
        must(strndup(word + strspn(word, "-"), strcspn(word + strspn(word, "-"), "=")));
    const struct option_spec *nearest = NULL;
    unsigned best = 3;
    FOR_EACH (spec, option_table)
        if (spec->group & command->groups && text_distance(name, spec->name) < best) {
            best = text_distance(name, spec->name);
            nearest = spec;
        }
    if (nearest && best == 0 && starts_with(word, "--"))
        return fail(error, -EINVAL, "--%s takes no value", nearest->name);
    if (nearest)
        return fail(error, -EINVAL, "%s has no option %s; did you mean --%s?", command->name, word,
                    nearest->name);
    return fail(error, -EINVAL, "%s has no option %s; `fsprism %s --help` lists them",
                command->name, word, command->name);
}

static const struct option_spec *spec_for(int key)
{
    FOR_EACH (spec, option_table)
        if (key == spec->letter || key == FIRST_LONG + (spec - option_table.items))
            return spec;
    return NULL;
}

static void describe_to_getopt(const struct command *command, struct option *longs, char *letters)
{
    letters = stpcpy(letters, "-:h");
    *longs++ = (struct option){"help", no_argument, NULL, 'h'};
    FOR_EACH (spec, option_table) {
        if (!(spec->group & command->groups))
            continue;
        *longs++ = (struct option){spec->name, spec->value ? required_argument : no_argument, NULL,
                                   FIRST_LONG + (int)(spec - option_table.items)};
        if (spec->letter)
            letters += sprintf(letters, "%c%s", spec->letter, spec->value ? ":" : "");
    }
}

static int check_arguments(const struct options *options, const struct command *command,
                           struct error *error)
{
    size_t count = options->arguments.count;
    if (options->trace.all && count)
        return fail(error, -EINVAL,
                    "--all follows every network filesystem; leave out either it or '%s'",
                    options->arguments.items[0]);
    if (options->trace.all)
        return 0;
    if (count > command->most_arguments)
        return fail(error, -EINVAL, "'%s' is one argument too many; usage: fsprism %s %s",
                    options->arguments.items[command->most_arguments], command->name,
                    command->arguments);
    if (count < command->least_arguments ||
        (command->runs_command == RUNS_COMMAND && !options->command))
        return fail(error, -EINVAL, "something is missing; usage: fsprism %s %s", command->name,
                    command->arguments);
    return 0;
}

/* Before anything is opened, so that a mistake makes no folder. */
static int check_retention(const struct session_config *session, struct error *error)
{
    if (!retains(session->retain))
        return 0;
    if (!session->record)
        return fail(error, -EINVAL, "--retain needs a folder to keep; add --record DIR");
    if (session->capture)
        return fail(error, -EINVAL,
                    "--retain keeps the evidence around each stall by itself; leave out --capture, "
                    "or capture to one file without --retain");
    if (session->anonymize)
        return fail(error, -EINVAL,
                    "after a restart, --anonymize would give other files the same names; leave it "
                    "out, or record to one file without --retain");
    return 0;
}

/* getopt takes any unique start of a name, which would then have to stay unique for ever. */
static bool is_abbreviated(const char *word, const struct option_spec *spec)
{
    return starts_with(word, "--") && strcspn(word + 2, "=") != strlen(spec->name);
}

/* fio has --direct, --timeout and --cgroup too, with meanings of its own. */
static const struct option_spec *own_spec(const char *word)
{
    FOR_EACH (spec, option_table)
        if (starts_with(word, "--") && !is_abbreviated(word, spec) &&
            starts_with(word + 2, spec->name) &&
            spec->group & (bench_command.groups | sweep_command.groups) &&
            !equal(spec->name, "direct") && !equal(spec->name, "timeout") &&
            !equal(spec->name, "cgroup"))
            return spec;
    return NULL;
}

/* After --fio, takes out the words that are fio's. One word may hold a whole command line. */
static int set_fio_flags_aside(struct options *options, int count, char **words)
{
    int kept = 0;
    bool after = false;
    for (int i = 0; i < count; i++) {
        const struct option_spec *spec = own_spec(words[i]);
        if (!after || spec) {
            after |= equal(words[i], "--fio");
            words[kept++] = words[i];
            if (spec && spec->value && !strchr(words[i], '=') && i + 1 < count)
                words[kept++] = words[++i];
        } else if (strstr(words[i], " -")) {
            for (char *rest = words[i], *word; (word = strsep(&rest, " \t\n"));)
                if (word[0] && !equal(word, "\\"))
                    *PUSH(options->workload.fio_flags) = word;
        } else {
            *PUSH(options->workload.fio_flags) = words[i];
        }
    }
    return kept;
}

/* The options after -o, as people type them and as mount(8) passes them on from /etc/fstab. */
static const char *const for_kernel[] = {
    "ro",     "rw",   "suid",  "nosuid",  "nodev",       "exec",
    "noexec", "sync", "async", "noatime", "allow_other", "default_permissions",
};

/* These are meant for mount(8) itself, or ask for what the layer does anyway or cannot do. */
static const char *const ignored[] = {
    "",      "defaults", "auto",    "noauto", "user",  "nouser",   "users",   "owner",
    "group", "nofail",   "_netdev", "dev",    "atime", "relatime", "comment", "auto_unmount",
};

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (equal(name, names[i]))
            return true;
    return false;
}

static void pass_to_kernel(struct options *options, const char *name)
{
    AUTO_FREE char *before = (char *)options->session.layer.mount_options;
    options->session.layer.mount_options = before ? format("%s,%s", before, name) : COPY_TEXT(name);
}

static int apply_mount_option(struct options *options, char *option, struct error *error)
{
    char *value = option, *name = strsep(&value, "=");
    if (is_among(name, ignored, LENGTH(ignored)) || starts_with(name, "x-"))
        return 0;
    if (!value && is_among(name, for_kernel, LENGTH(for_kernel))) {
        pass_to_kernel(options, name);
        return 0;
    }
    AUTO_FREE char *flag = COPY_TEXT(name);
    for (char *at = flag; (at = strchr(at, '_'));)
        *at = '-';
    int result = options_apply(options,
                               FOR_LAYER | FOR_RECORDING | FOR_REPORTS | FOR_PROBES |
                                   (options->of_mount ? FOR_METRICS | FOR_RETAINING : 0),
                               flag, value, error);
    if (result == -ENOENT)
        return fail(error, -EINVAL,
                    "there is no mount option '%s'; `fsprism mount --help` lists them", name);
    return result;
}

/* -o is a list of other options, so its row has no setter. */
static int take_option(struct options *options, const struct option_spec *spec, char *value,
                       struct error *error)
{
    int result = option_set(options, spec, value, error);
    for (char *option; result == 0 && !spec->set && (option = strsep(&value, ","));)
        result = apply_mount_option(options, option, error);
    return result;
}

int options_parse(struct options *options, const struct command *command, int count, char **words,
                  struct error *error)
{
    AUTO_FREE struct option *longs = must(calloc(option_table.count + 2, sizeof(*longs)));
    AUTO_FREE char *letters = must(malloc(2 * option_table.count + 4));
    describe_to_getopt(command, longs, letters);
    *options = (struct options){
        .session.command = command->name,
        .playback = {.pace = 1, .copies = 1},
        .sweep = {.session = &options->session, .workload = &options->workload},
        .of_mount = command->groups & FOR_MOUNT,
    };
    if (command->groups & FOR_WORKLOADS)
        count = set_fio_flags_aside(options, count, words);
    optind = 0;
    for (int key, at = 1; (key = getopt_long(count, words, letters, longs, NULL)) != -1;
         at = optind) {
        const struct option_spec *spec = spec_for(key == ':' ? optopt : key);
        int result = 0;
        if (key == 'h') {
            print_help(command);
            return 1;
        }
        if (key == 1)
            *PUSH(options->arguments) = optarg;
        else if (!spec || is_abbreviated(words[at], spec))
            result = refuse_option(command, words[at], error);
        else
            result = take_option(options, spec, key == ':' ? NULL : optarg, error);
        if (result < 0)
            return result;
    }
    if (command->runs_command && optind < count)
        options->command = words + optind;
    for (int rest = optind; !command->runs_command && rest < count; rest++)
        *PUSH(options->arguments) = words[rest];
    options->trace.program = options->command ? options->command[0] : NULL;
    options->format = options->format ?: report_format_for_file(options->output);
    return check_arguments(options, command, error) ?: check_retention(&options->session, error);
}
