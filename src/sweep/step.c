#include "sweep/step.h"

#include "base/child.h"
#include "base/exit_status.h"
#include "base/signals.h"

#include <ctype.h>

#define DEFAULT_LAUNCHER "mpirun -n {}"

/* Gives its exit status, or -EINTR. */
static int run_program(text_list *words, struct error *error)
{
    *PUSH(*words) = NULL;
    struct child child = child_start(words->items, NULL);
    while (!child_wait(&child, -1))
        continue;
    return child.signalled || wait_for(-1, 0).signal ? fail(error, -EINTR, "interrupted")
                                                     : child.status;
}

static void add_words(text_list *words, const char *const *more)
{
    for (; *more; more++)
        *PUSH(*words) = COPY_TEXT(*more);
}

#define ADD_WORDS(words, ...) add_words(words, (const char *const[]){__VA_ARGS__, NULL})

/* Its output must not get into the report. */
static int run_hook(const struct sweep_step *step, const char *name, const char *script,
                    struct error *error)
{
    if (!script)
        return 0;
    CLEANUP(texts_free) text_list words = {0};
    ADD_WORDS(&words, "env");
    *PUSH(words) = format("FSPRISM_DIR=%s", step->directory);
    FOR_EACH (setting, *step->point) {
        char *variable = *PUSH(words) = format("FSPRISM_%s=%s", setting->name, setting->value);
        for (char *at = variable; *at != '='; at++)
            *at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
    }
    ADD_WORDS(&words, "sh", "-c");
    *PUSH(words) = format("exec >&2\n%s", script);
    int status = run_program(&words, error);
    return status <= 0
               ? status
               : fail(error, -EIO, "the %s hook ended with status %d; fix it", name, status);
}

static void add_launcher(text_list *words, const char *launcher, const char *clients)
{
    const char *place = strstr(launcher, "{}");
    ADD_WORDS(words, "sh", "-c");
    *PUSH(*words) = place ? format("exec %.*s%s%s \"$@\"", (int)(place - launcher), launcher,
                                   clients, place + 2)
                          : format("exec %s -n %s \"$@\"", launcher, clients);
    ADD_WORDS(words, "sh");
}

static int run_bench(const struct sweep_step *step, struct error *error)
{
    const struct sweep_config *config = step->config;
    const char *clients = settings_get(step->point, "clients");
    CLEANUP(texts_free) text_list words = {0};
    if (clients)
        add_launcher(&words, config->launcher ?: DEFAULT_LAUNCHER, clients);
    *PUSH(words) = realpath("/proc/self/exe", NULL) ?: COPY_TEXT("fsprism");
    ADD_WORDS(&words, "bench", step->directory);
    FOR_EACH (word, config->bench_flags)
        ADD_WORDS(&words, *word);
    FOR_EACH (setting, *step->point)
        if (is_bench_option(axis_named(setting->name)))
            *PUSH(words) = format("--%s=%s", setting->name, setting->value);
    if (config->session->layer.mount_options)
        ADD_WORDS(&words, "-o", config->session->layer.mount_options);
    if (clients) /* also for one, to be like the others */
        ADD_WORDS(&words, "--via=direct");
    ADD_WORDS(&words, "--samples=1", "--output=/dev/null", "--record", step->recording);
    if (config->workload->from_fio_flags)
        ADD_WORDS(&words, "--fio");
    FOR_EACH (word, config->workload->fio_flags)
        ADD_WORDS(&words, *word);
    int status = run_program(&words, error);
    return status <= 0 ? status
                       : fail(error, status == EXIT_USAGE ? -EINVAL : -EIO,
                              "a run on %s failed, as it says above", step->directory);
}

static int run_limited(const struct sweep_step *step, struct error *error)
{
    struct limits limits = {0};
    FOR_EACH (setting, *step->point) {
        const struct axis *axis = axis_named(setting->name);
        if (axis->name)
            limits.amounts[axis->kind] = axis_quantity(axis, setting->value);
    }
    int result =
        step->journal ? limits_apply(step->journal, &step->points->targets, &limits, error) : 0;
    result = result ?: run_bench(step, error);
    if (step->journal && !journal_undo(step->journal) && result == 0)
        return fail(error, -EBUSY, "a limit could not be put back; remove it by hand");
    return result;
}

int step_measure(const struct sweep_step *step, struct error *error)
{
    const struct sweep_config *config = step->config;
    int result = run_hook(step, "--before", config->before, error) ?: run_limited(step, error);
    struct error later;
    int undone = run_hook(step, "--after", config->after, result ? &later : error);
    if (result && undone)
        log_line("%s", later.text);
    return result ?: undone;
}
