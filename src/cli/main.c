#include "cli/commands.h"
#include "cli/parser.h"

#include "base/text.h"

#include <fcntl.h>
#include <locale.h>

static const struct command *const commands[] = {
    &bench_command, &run_command,    &mount_command,   &trace_command,
    &top_command,   &report_command, &compare_command, &replay_command,
    &sweep_command, &agent_command,  &doctor_command,
};

static void print_usage(FILE *out)
{
    fputs("\"My mount is slow.\" While it is, run this for the cause and what to try:\n\n"
          "  sudo fsprism trace /mnt/cephfs --duration 30s\n\n"
          "Usage: fsprism COMMAND [OPTION]...\n\n",
          out);
    for (size_t i = 0; i < LENGTH(commands); i++)
        fprintf(out, "  %-7s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`fsprism COMMAND --help` lists its options.\n", out);
}

static const struct command *nearest_command(const char *name, unsigned *distance)
{
    const struct command *nearest = commands[0];
    for (size_t i = 1; i < LENGTH(commands); i++)
        if (text_distance(name, commands[i]->name) < text_distance(name, nearest->name))
            nearest = commands[i];
    *distance = text_distance(name, nearest->name);
    return nearest;
}

static void put_quoted(FILE *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    bool quoted = !word[0] || word[strspn(word, plain)];
    fputs(quoted ? " '" : " ", out);
    for (; *word; word++)
        fprintf(out, *word == '\'' ? "'\\''" : "%c", *word);
    fputs(quoted ? "'" : "", out);
}

/* A COMMAND's arguments may hold a password, and are left out. */
static char *describe_invocation(const struct command *command, int count, char **words)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    fprintf(out, "fsprism %s", command->name);
    for (int i = 1; i < count; i++) {
        if (command->runs_command && i > 2 && equal(words[i - 2], "--")) {
            fputs(" ...", out);
            break;
        }
        put_quoted(out, words[i]);
    }
    fclose(out);
    return text_as_utf8(text);
}

static enum exit_status run(const struct command *command, int count, char **words)
{
    static struct options options;
    struct error error;
    char *invocation = describe_invocation(command, count, words);
    int parsed = options_parse(&options, command, count, words, &error);
    options.session.invocation = invocation;
    if (parsed)
        return parsed < 0 ? complain(EXIT_USAGE, &error) : EXIT_DONE;
    return command->run(&options);
}

/* A file that took the place of a closed standard stream would get our messages written into it. */
static void fill_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            exit(EXIT_FAILED);
}

int main(int count, char **words)
{
    fill_standard_streams();
    setlocale(LC_CTYPE, "");
    if (count < 2 || equal(words[1], "--help") || equal(words[1], "-h") ||
        equal(words[1], "help")) {
        print_usage(count < 2 ? stderr : stdout);
        return count < 2 ? EXIT_USAGE : EXIT_DONE;
    }
    if (equal(words[1], "--version")) {
        puts("fsprism " FSPRISM_VERSION);
        return EXIT_DONE;
    }
    /* mount(8) runs its helper as `fsprism SOURCE MOUNTPOINT -o OPTIONS`. */
    if (words[1][0] == '/' && count > 3 && equal(words[3], "-o"))
        return (int)run(&mount_command, count, words);
    unsigned distance;
    const struct command *command = nearest_command(words[1], &distance);
    if (distance == 0)
        return (int)run(command, count - 1, words + 1);
    if (distance <= 2)
        log_line("there is no command '%s'; did you mean %s?", words[1], command->name);
    else
        log_line("there is no command '%s'; `fsprism --help` lists them", words[1]);
    return EXIT_USAGE;
}
