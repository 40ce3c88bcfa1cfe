#include "host/client.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "host/daemon.h"
#include "host/mounts.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#define LONGEST_VALUE 16
#define VERSION_KEY "version"
#define OPTIONS_OF_ANY_MOUNT                                                                       \
    "ro sync dirsync noatime nodiratime relatime lazytime default_permissions max_read"

static bool is_plain_value(const char *value)
{
    size_t length = 0;
    while (isalnum((unsigned char)value[length]) || (value[length] && strchr("._-", value[length])))
        length++;
    return !value[length] && length <= LONGEST_VALUE;
}

static bool is_listed(const struct client_type *type, const char *name)
{
    return name[0] && !strchr(name, ' ') &&
           (text_place_among(OPTIONS_OF_ANY_MOUNT, name) >= 0 ||
            (type->options && text_place_among(type->options, name) >= 0));
}

/* Ceph takes a dash in a name for an underscore. */
static void add(setting_list *options, const struct client_type *type, char *name,
                const char *value)
{
    if (!is_listed(type, name))
        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
    if (is_listed(type, name) && is_plain_value(value))
        settings_put(options, name, value);
}

void client_add_options(setting_list *options, const struct client_type *type, const char *text)
{
    AUTO_FREE char *copy = COPY_TEXT(text);
    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        char *name = strsep(&value, "=");
        add(options, type, name, value ?: "");
    }
}

/* Any other word after a flag may be a path or a name. */
static bool is_value(const char *word)
{
    return (isdigit((unsigned char)word[0]) && strlen(word + strspn(word, "0123456789.")) <= 1) ||
           equal(word, "true") || equal(word, "false");
}

void client_add_arguments(setting_list *options, const struct client_type *type, const char *words,
                          size_t size)
{
    for (const char *word = words, *next; word < words + size; word = next) {
        next = word + strlen(word) + 1;
        const char *following = next < words + size ? next : "";
        if (starts_with(word, "-o")) {
            client_add_options(options, type, word[2] ? word + 2 : following);
        } else if (starts_with(word, "--")) {
            AUTO_FREE char *name = COPY_TEXT(word + 2);
            char *value = name;
            strsep(&value, "=");
            add(options, type, name, value ?: is_value(following) ? following : "");
        }
    }
}

/* MooseFS 3 shows a flag as "(defined)" or "(not defined)", and MooseFS 4 as TRUE or FALSE. */
void client_add_parameters(setting_list *options, const struct client_type *type, const char *text)
{
    AUTO_FREE char *copy = COPY_TEXT(text);
    for (char *rest = copy, *value; (value = strsep(&rest, "\n"));) {
        char *name = strsep(&value, ":");
        if (!value || *value++ != ' ' || equal(value, "FALSE"))
            continue;
        add(options, type, name, equal(value, "(defined)") || equal(value, "TRUE") ? "" : value);
    }
}

/* The number around the dot at `dot`, if it stands where the version would. */
static bool read_version(const struct client_type *type, const char *bytes, const char *dot,
                         const char *end, char version[LONGEST_VALUE + 1])
{
    const char *start = dot, *stop = dot;
    while (start > bytes && dot - start < LONGEST_VALUE && isdigit((unsigned char)start[-1]))
        start--;
    size_t before = strlen(type->before_version) ?: 1; /* or else its zero byte */
    if (start == dot || (size_t)(start - bytes) < before ||
        memcmp(start - before, type->before_version, before) != 0)
        return false;
    while (stop < end && (isdigit((unsigned char)*stop) || *stop == '.'))
        stop++;
    if (stop - start > LONGEST_VALUE || stop[-1] == '.')
        return false;
    *(char *)mempcpy(version, start, (size_t)(stop - start)) = '\0';
    return fnmatch(type->version, version, 0) == 0;
}

char *client_version_in(const struct client_type *type, const char *bytes, size_t size)
{
    char found[LONGEST_VALUE + 1] = "", version[LONGEST_VALUE + 1];
    const char *end = bytes + size;
    for (const char *dot = bytes; (dot = memchr(dot, '.', (size_t)(end - dot))); dot++) {
        if (!read_version(type, bytes, dot, end, version))
            continue;
        if (found[0] && !equal(found, version))
            return NULL;
        memcpy(found, version, sizeof(found));
    }
    return found[0] ? COPY_TEXT(found) : NULL;
}

static void print_version(int out, const struct target *target)
{
    const struct client_type *type = &target->fs->client;
    struct code code =
        type->version ? daemon_map_code(target->client, type->library) : (struct code){0};
    AUTO_FREE char *version = code.bytes ? client_version_in(type, code.bytes, code.size) : NULL;
    if (version)
        dprintf(out, VERSION_KEY "=%s\n", version);
}

static bool is_stopped(pid_t daemon)
{
    char line[512];
    AUTO_FREE char *path = format("/proc/%d/stat", daemon);
    read_text_at(AT_FDCWD, path, line, sizeof(line));
    const char *state = strrchr(line, ')');
    return state && (starts_with(state, ") T") || starts_with(state, ") t"));
}

/* Beneath the root, a file of that name would be anyone's. */
static void add_parameters_file(setting_list *options, const struct target *target)
{
    const struct client_type *type = &target->fs->client;
    if (!type->parameters || target->untouched || !equal(target->mount_root, "/") ||
        is_stopped(target->client))
        return;
    AUTO_CLOSE int root = open_as_seen_by(target->viewer, target->mountpoint, 0);
    struct statx about;
    if (root < 0 || statx(root, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &about) < 0 ||
        makedev(about.stx_dev_major, about.stx_dev_minor) != target->device)
        return;
    char text[16 * KIB] = "";
    AUTO_CLOSE int fd = openat(root, type->parameters, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (read(fd, text, sizeof(text) - 1) > 0)
        client_add_parameters(options, type, text);
}

/* In the child, so that a password among the options never enters the process that records. */
static void print_facts(int out, const void *context)
{
    const struct target *target = context;
    CLEANUP(settings_free) setting_list options = {0};
    print_version(out, target);
    char words[16 * KIB];
    AUTO_FREE char *path = format("/proc/%d/cmdline", target->client);
    ssize_t size = read_text_at(AT_FDCWD, path, words, sizeof(words));
    client_add_arguments(&options, &target->fs->client, words, (size_t)MAX(size, 0));
    add_parameters_file(&options, target);
    FOR_EACH (option, options)
        dprintf(out, "%s=%s\n", option->name, option->value);
}

static void add_facts_of_daemon(const struct target *target, struct run *run)
{
    AUTO_FREE char *facts = output_unless_it_hangs(print_facts, target);
    for (char *rest = facts, *line; (line = strsep(&rest, "\n")) && rest;)
        if (starts_with(line, VERSION_KEY "=") && !run->client_version)
            run->client_version = COPY_TEXT(line + strlen(VERSION_KEY "="));
        else
            client_add_options(&run->options, &target->fs->client, line);
}

void client_describe(const struct target *target, struct run *run)
{
    struct utsname system;
    run->client_kind = COPY_TEXT(target->fuse ? CLIENT_FUSE : CLIENT_KERNEL);
    client_add_options(&run->options, &target->fs->client, target->options);
    if (!target->fuse && uname(&system) == 0)
        run->client_version = text_as_utf8(system.release);
    else if (target->fuse && target->fs->client.options)
        add_facts_of_daemon(target, run);
}
