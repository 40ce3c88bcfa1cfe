#include "analyze/advice.h"

#include "base/text.h"
#include "base/units.h"
#include "fs/advice.h"
#include "fs/fs_type.h"

#include <assert.h>

#define LEAST_SAVING 0.05 /* that is worth a sentence */
#define MOST_SAVING 0.99  /* some waiting always stays */

/* A name that would not show as it is, or that a command would take for an option, is left out. */
static void put_name(setting_list *names, const char *key, const char *name)
{
    AUTO_FREE char *shown = name ? text_for_terminal(name) : NULL;
    if (shown && name[0] && name[0] != '-' && equal(shown, name) && !strchr(name, '`'))
        settings_put(names, key, name);
}

static const char *after(const char *prefix, const char *text)
{
    return text && starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Of 10.0.0.7:6800 or [2001:db8::7]:6800, with or without the port. The caller frees it. */
static char *without_port(const char *address)
{
    if (!address)
        return NULL;
    if (address[0] == '[')
        return must(strndup(address + 1, strcspn(address + 1, "]")));
    const char *colon = strchr(address, ':');
    bool has_port = colon && colon == strrchr(address, ':');
    return has_port ? must(strndup(address, (size_t)(colon - address))) : COPY_TEXT(address);
}

/* All that a row's text can ask for. */
static setting_list names_of(const struct trouble *trouble)
{
    setting_list names = {0};
    AUTO_FREE char *ip = without_port(trouble->address);
    AUTO_FREE char *peer = ip && strchr(ip, ':') ? format("[%s]", ip) : NULL;
    AUTO_FREE char *pid = trouble->pid ? format("%u", trouble->pid) : NULL;
    AUTO_FREE char *pool = trouble->pool ? format("pool %s", trouble->pool) : NULL;
    put_name(&names, "address", trouble->address);
    put_name(&names, "ip", ip);
    put_name(&names, "peer", peer ?: ip); /* as ss wants it */
    put_name(&names, "host", trouble->host);
    put_name(&names, "machine", trouble->host ?: ip);
    put_name(&names, "daemon", trouble->daemon);
    put_name(&names, "osd", after("osd.", trouble->daemon) ? trouble->daemon : NULL);
    put_name(&names, "mds", after("mds.", trouble->daemon));
    put_name(&names, "device", after("/dev/", trouble->device) ?: trouble->device);
    put_name(&names, "pool", pool);
    put_name(&names, "client", trouble->client);
    put_name(&names, "process", trouble->process);
    put_name(&names, "pid", pid);
    put_name(&names, "path", trouble->path);
    return names;
}

static bool is_plain_word(const char *word)
{
    return !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                              "0123456789_-.:/")];
}

static void print_for_shell(FILE *out, const char *word)
{
    if (is_plain_word(word)) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    fputc('\'', out);
}

/* Where a row's text is: its quotes are a shell's only within a command. */
struct place {
    bool in_command, in_quotes;
};

/* `field` is "host" or "host|its host". Names over `longest` count as unknown if they may. */
static bool print_field(FILE *out, char *field, const setting_list *names, size_t longest,
                        struct place place)
{
    char *otherwise = field;
    const char *name = settings_get(names, strsep(&otherwise, "|"));
    /* A second shell reads what is in quotes. */
    if (name &&
        ((otherwise && strlen(name) > longest) || (place.in_quotes && !is_plain_word(name))))
        name = NULL;
    if (name && place.in_command)
        print_for_shell(out, name);
    else if (name || otherwise)
        fputs(name ?: otherwise, out);
    return name || otherwise;
}

/* NULL if it needs a name that is not known. The caller frees it. */
static char *fill_in(const char *pattern, const setting_list *names, size_t longest)
{
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    struct place place = {0};
    bool known = true;
    for (const char *at = pattern; *at; at++)
        if (at[0] == '{' && at[1] != '}') {
            AUTO_FREE char *field = must(strndup(at + 1, strcspn(at + 1, "}")));
            at += strlen(field) + 1;
            known &= print_field(out, field, names, longest, place);
        } else {
            place.in_command ^= *at == '`';
            place.in_quotes ^= place.in_command && *at == '\'';
            fputc(*at, out);
        }
    fclose(out);
    if (known)
        return text;
    free(text);
    return NULL;
}

/* As a share of the time in calls. */
static double projected_saving(enum saving saving, const struct trouble *trouble)
{
    double at_once = trouble->kind == TROUBLE_ROUND_TRIPS ? (double)MAX(trouble->amount, 1) : 1;
    switch (saving) {
    case SAVES_THE_CAUSE:
        return trouble->share;
    case SAVES_BY_OVERLAP:
        return trouble->share_in_requests * (1 - at_once / CALLS_AT_ONCE);
    case SAVES_BY_BATCHES:
        return trouble->share * (1 - 1.0 / CALLS_PER_BATCH);
    default:
        return 0;
    }
}

/* A sentence with a space before it, or "". The caller frees it. */
static char *projection(enum saving saving, const struct trouble *trouble)
{
    double saved = projected_saving(saving, trouble);
    if (!(saved >= LEAST_SAVING))
        return COPY_TEXT("");
    return format(" Projected: about %.0f%% less waiting.", 100 * MIN(saved, MOST_SAVING));
}

static bool is_for(const struct advice *row, const struct run *run, const struct trouble *trouble)
{
    return row->kind == trouble->kind && (!row->role || row->role == trouble->role) &&
           (!row->process ||
            (trouble->process && text_place_among(row->process, trouble->process) >= 0)) &&
           (!row->fits || row->fits(run, trouble));
}

/* Long names give way to general words, which the cause's own text makes up for. */
static char *text_of(const struct advice *row, const struct trouble *trouble,
                     const setting_list *names)
{
    static const size_t longest_name[] = {LONGEST_ADVICE, 40, 16, 0};
    AUTO_FREE char *saving = projection(row->saving, trouble);
    for (size_t i = 0; i < LENGTH(longest_name); i++) {
        AUTO_FREE char *text = fill_in(row->text, names, longest_name[i]);
        if (text && strlen(text) + strlen(saving) <= LONGEST_ADVICE)
            return format("%s%s", text, saving);
    }
    return NULL;
}

static char *first_that_fits(const struct advice *table, const struct run *run,
                             const struct trouble *trouble, const setting_list *names)
{
    char *text = NULL;
    for (const struct advice *row = table; row && row->text && !text; row++)
        if (is_for(row, run, trouble))
            text = text_of(row, trouble, names);
    return text;
}

char *advice_on(const struct run *run, const struct trouble *trouble)
{
    CLEANUP(settings_free) setting_list names = names_of(trouble);
    const struct fs_type *fs = fs_type_named(run->filesystem ?: "");
    char *text = first_that_fits(fs->advice, run, trouble, &names)
                     ?: first_that_fits(general_advice, run, trouble, &names);
    assert(text);
    return text;
}
