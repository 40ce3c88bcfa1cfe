#include "host/forks.h"

#include "base/util.h"
#include "host/daemon.h"
#include "host/mounts.h"

struct question {
    pid_t daemon;
    const char *mark;
};

static void print_if_marked(int out, const void *context)
{
    const struct question *question = context;
    struct code code = daemon_map_code(question->daemon, NULL);
    if (code.bytes && memmem(code.bytes, code.size, question->mark, strlen(question->mark)))
        dprintf(out, "marked");
}

/* The program may lie on a mount that hangs. */
const struct fs_type *fork_or_original(const struct fs_type *fs, pid_t daemon)
{
    const struct fs_type *fork = fs && daemon ? fs_fork_of(fs) : NULL;
    if (!fork)
        return fs;
    AUTO_FREE char *answer =
        output_unless_it_hangs(print_if_marked, &(struct question){daemon, fork->fork.mark});
    return answer && answer[0] ? fork : fs;
}
