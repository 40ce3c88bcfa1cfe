#include "agent/daemons.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "host/forks.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#define MOST_ARGUMENTS 256
#define PROXY_NAME "/proxy" /* which no program has */
#define MOST_PROXIES 32

static ssize_t read_of(pid_t pid, const char *file, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
    text[0] = '\0';
    return read_text_at(AT_FDCWD, path, text, size);
}

static bool read_program(pid_t pid, char program[PROCESS_NAME_SIZE + 1])
{
    bool found = read_of(pid, "comm", program, PROCESS_NAME_SIZE + 1) > 0;
    program[strcspn(program, "\n")] = '\0';
    return found;
}

/* MooseFS's master forks to save its metadata, and the child serves nobody. */
static bool is_fork_of_daemon(pid_t pid, const char *program)
{
    char status[1024], parent[PROCESS_NAME_SIZE + 1];
    read_of(pid, "status", status, sizeof(status));
    const char *line = strstr(status, "\nPPid:");
    return line && read_program((pid_t)strtol(line + strlen("\nPPid:"), NULL, 10), parent) &&
           equal(parent, program);
}

static void read_name(const struct daemon *daemon, const char *program, char name[AGENT_NAME_SIZE])
{
    char line[8192], *arguments[MOST_ARGUMENTS + 1] = {0}, given[AGENT_NAME_SIZE];
    ssize_t size = read_of(daemon->pid, "cmdline", line, sizeof(line));
    size_t count = 0;
    for (ssize_t at = 0; at < size && count < MOST_ARGUMENTS; at += (ssize_t)strlen(line + at) + 1)
        arguments[count++] = line + at;
    SET_TEXT(given, program);
    if (daemon->fs && daemon->fs->servers->name)
        daemon->fs->servers->name(daemon->type, arguments, given);
    text_fit(name, AGENT_NAME_SIZE, given);
}

static struct daemon *find_named(struct daemons *daemons, const char *name)
{
    FOR_DAEMONS (daemon, daemons)
        if (equal(daemon->name, name))
            return daemon;
    return NULL;
}

/* A name that a running daemon has already gets a number after it. */
static struct daemon *place_for(struct daemons *daemons, char name[AGENT_NAME_SIZE])
{
    char plain[AGENT_NAME_SIZE];
    struct daemon *same;
    SET_TEXT(plain, name);
    for (uint16_t copy = 2; (same = find_named(daemons, name)) && same->pid; copy++)
        snprintf(name, AGENT_NAME_SIZE, "%.80s#%u", plain, copy);
    if (same)
        return same;
    daemons->overflowed |= daemons->last == MAX_DAEMONS - 1;
    return daemons->last == MAX_DAEMONS - 1 ? NULL : &daemons->list[++daemons->last];
}

static bool is_listed(const struct daemons *daemons, pid_t pid)
{
    FOR_DAEMONS (daemon, daemons)
        if (daemon->pid == pid)
            return true;
    return false;
}

static const struct daemon_type any = {"", ROLE_UNKNOWN};

/* It takes over `process` if there is room. */
static void list_daemon(struct daemons *daemons, struct daemon found, int *process)
{
    struct daemon *place = place_for(daemons, found.name);
    if (!place)
        return;
    found.number = (uint16_t)(place - daemons->list);
    found.process = take_fd(process);
    found.is_new = true;
    *place = found;
}

void daemons_add_proxy(struct daemons *daemons, pid_t pid, const struct daemon *daemon)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    char program[PROCESS_NAME_SIZE + 1];
    size_t proxies = 0;
    FOR_DAEMONS (each, daemons)
        proxies += each->is_proxy && each->pid;
    if (process >= 0 && daemon->fs && proxies < MOST_PROXIES && !is_listed(daemons, pid) &&
        read_program(pid, program) && !fs_type_of_daemon(program, &(const struct daemon_type *){0}))
        list_daemon(
            daemons,
            (struct daemon){
                .pid = pid, .fs = daemon->fs, .type = &any, .name = PROXY_NAME, .is_proxy = true},
            &process);
}

int daemons_add(struct daemons *daemons, pid_t pid, struct error *error)
{
    char program[PROCESS_NAME_SIZE + 1];
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0 || !read_program(pid, program))
        return fail(error, -ESRCH,
                    "there is no process %d; give a process id as `ps` shows it on that server",
                    pid);
    if (is_listed(daemons, pid))
        return 0;
    struct daemon found = {.pid = pid, .type = &any};
    found.fs = fork_or_original(fs_type_of_daemon(program, &found.type), pid);
    read_name(&found, program, found.name);
    list_daemon(daemons, found, &process);
    return 0;
}

static bool shares_our_network(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
    return is_same_file(path, "/proc/self/ns/net");
}

void daemons_discover(struct daemons *daemons)
{
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        char program[PROCESS_NAME_SIZE + 1];
        const struct daemon_type *type;
        if (pid > 0 && !is_listed(daemons, pid) && read_program(pid, program) &&
            fs_type_of_daemon(program, &type) && shares_our_network(pid) &&
            !is_fork_of_daemon(pid, program))
            daemons_add(daemons, pid, &(struct error){0});
    }
    if (processes)
        closedir(processes);
}

bool daemon_has_ended(const struct daemon *daemon)
{
    return daemon->pid && poll(&(struct pollfd){daemon->process, POLLIN}, 1, 0) > 0;
}

void daemon_forget_process(struct daemon *daemon)
{
    if (daemon->pid)
        close_fd(&daemon->process);
    daemon->pid = 0;
}

uint64_t daemon_cpu_time(const struct daemon *daemon)
{
    clockid_t clock;
    struct timespec time;
    bool known = daemon->pid && clock_getcpuclockid(daemon->pid, &clock) == 0 &&
                 clock_gettime(clock, &time) == 0;
    return known ? from_timespec(time) : 0;
}

/* This leads to the very file, also in a container and after an upgrade has replaced it. */
char *daemon_mapped_file(const struct daemon *daemon, const char *part)
{
    AUTO_FREE char *path = format("/proc/%d/maps", daemon->pid);
    AUTO_FREE char *line = NULL;
    AUTO_FCLOSE FILE *maps = fopen(path, "re");
    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;)
        if (strstr(line, part)) {
            char *end;
            unsigned long from = strtoul(line, &end, 16);
            return format("/proc/%d/map_files/%lx-%lx", daemon->pid, from,
                          strtoul(end + 1, NULL, 16));
        }
    return NULL;
}
