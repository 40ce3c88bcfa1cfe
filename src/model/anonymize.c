#include "model/anonymize.h"

#include "model/workload_name.h"

#define LONGEST_NAME 7

static char *add_name(struct anonymizer *anonymizer, char *out, const char *name, size_t length)
{
    if (length <= 2 && strncmp(name, "..", length) == 0)
        return mempcpy(out, name, length);
    uint64_t key = map_key(0, name, length);
    uint32_t number = map_get(&anonymizer->numbers, key);
    if (!number)
        map_set(&anonymizer->numbers, key, number = (uint32_t)anonymizer->numbers.count + 1);
    for (; number; number = (number - 1) / 26)
        *out++ = (char)('a' + (number - 1) % 26);
    return out;
}

/* The first `kept` bytes stay as they are. The caller frees the result. NULL gives NULL. */
static char *made_up_path(struct anonymizer *anonymizer, const char *path, size_t kept)
{
    if (!path)
        return NULL;
    AUTO_FREE char *fresh = must(malloc(strlen(path) * LONGEST_NAME + 1));
    char *out = mempcpy(fresh, path, kept);
    for (const char *name = path + kept;; name++) {
        size_t length = strcspn(name, "/");
        out = add_name(anonymizer, out, name, length);
        name += length;
        if (!(*out++ = *name))
            break;
    }
    return COPY_TEXT(fresh);
}

/* The kernel gives an xattr's namespace a meaning, and in two of them the whole name. */
static size_t fixed_part(enum op op, const char *name)
{
    if (!name || (op != OP_GETXATTR && op != OP_SETXATTR && op != OP_REMOVEXATTR))
        return 0;
    if (starts_with(name, "system.") || starts_with(name, "security."))
        return strlen(name);
    return starts_with(name, "user.") || starts_with(name, "trusted.") ? strcspn(name, ".") + 1 : 0;
}

#define KEEP(member) .member = from->member

static struct file_facts anonymous_file(const struct file_facts *from)
{
    return (struct file_facts){KEEP(inode), KEEP(size), KEEP(handle), KEEP(flags), KEEP(mode)};
}

static struct detail *anonymous_detail(struct anonymizer *anonymizer, enum op op,
                                       const struct detail *from)
{
    struct detail *detail = NEW(struct detail);
    *detail = (struct detail){
        KEEP(traits),
        KEEP(flags),
        KEEP(mode),
        KEEP(given_names),
        KEEP(offset),
        KEEP(size),
        KEEP(source_offset),
        .file = anonymous_file(&from->file),
        .source = anonymous_file(&from->source),
        .other = made_up_path(anonymizer, from->other, fixed_part(op, from->other))};
    return detail;
}

/* What kind of workload it is stays, and which calls share a namespace, a pod or a user. */
static char *made_up_workload(struct anonymizer *anonymizer, const char *words)
{
    if (!words)
        return NULL;
    CLEANUP(workload_name_free) struct workload_name workload = workload_name_parse(words);
    for (enum workload_part part = 0; part < WORKLOAD_PART_COUNT; part++) {
        char made_up[LONGEST_NAME + 1] = "";
        const char *name = workload.parts[part];
        if (name)
            add_name(anonymizer, made_up, name, strlen(name));
        workload_name_set(&workload, part, made_up, sizeof(made_up));
    }
    return workload_name_words(&workload);
}

void anonymize_call(struct anonymizer *anonymizer, struct call *call)
{
    const struct call *from = call;
    struct call kept = {KEEP(op),           KEEP(pid),       KEEP(result), KEEP(inode),
                        KEEP(offset),       KEEP(backlog),   KEEP(unseen), KEEP(phase),
                        KEEP(asynchronous), KEEP(estimated), KEEP(direct), KEEP(stands_for)};
    add_name(anonymizer, kept.process, from->process, strnlen(from->process, PROCESS_NAME_SIZE));
    kept.path = made_up_path(anonymizer, from->path, 0);
    kept.workload = made_up_workload(anonymizer, from->workload);
    kept.detail = from->detail ? anonymous_detail(anonymizer, from->op, from->detail) : NULL;
    call_free(call);
    *call = kept;
}

static bool is_impersonal(const char *word)
{
    const char *number = strchr(word, '.');
    bool numbered = number && number[1] && !number[1 + strspn(number + 1, "0123456789")];
    return (numbered && (starts_with(word, "osd.") || starts_with(word, "mds.") ||
                         starts_with(word, "client."))) ||
           equal(word, OTHERS) || address_parse(word, &(struct address){0}) == 0;
}

/* A name is one word, or two as in "builder7 (client.4312)". `to` may be `from`. */
static const char *made_up_name(struct anonymizer *anonymizer, const char *from,
                                char to[AGENT_NAME_SIZE])
{
    char first[AGENT_NAME_SIZE], made_up[LONGEST_NAME + 1] = "";
    if (!from)
        return NULL;
    SET_TEXT(first, from);
    char *second = strstr(first, " (");
    if (second) {
        *second = '\0';
        second += strlen(" (");
        second[strcspn(second, ")")] = '\0';
    }
    if (!is_impersonal(first))
        add_name(anonymizer, made_up, first, strlen(first));
    AUTO_FREE char *name = second && is_impersonal(second)
                               ? format("%s (%s)", made_up[0] ? made_up : first, second)
                               : COPY_TEXT(made_up[0] ? made_up : first);
    snprintf(to, AGENT_NAME_SIZE, "%s", name);
    return to;
}

void anonymize_visit(struct anonymizer *anonymizer, const struct visit *from,
                     struct anonymous_visit *kept)
{
    kept->visit = (struct visit){KEEP(identity), KEEP(stage_count), .stages = kept->stages};
    kept->visit.host = made_up_name(anonymizer, from->host, kept->names[0]);
    kept->visit.daemon = made_up_name(anonymizer, from->daemon, kept->names[1]);
    for (size_t i = 0; i < from->stage_count; i++) {
        struct stage *stage = &kept->stages[i];
        *stage = from->stages[i];
        if (stage->kind != STAGE_DISK)
            stage->culprit = made_up_name(anonymizer, stage->culprit, kept->names[2 + i]);
    }
}

void anonymize_loads(struct anonymizer *anonymizer, daemon_loads *loads)
{
    FOR_EACH (daemon, *loads) {
        made_up_name(anonymizer, daemon->host, daemon->host);
        made_up_name(anonymizer, daemon->name, daemon->name);
        FOR_EACH (client, daemon->clients)
            made_up_name(anonymizer, client->name, client->name);
    }
}

void anonymize_agents(struct anonymizer *anonymizer, agent_statuses *agents)
{
    static const char hidden[] = "--anonymize hides what", cure[] = "run it without --anonymize";
    char name[AGENT_NAME_SIZE];
    FOR_EACH (agent, *agents) {
        struct agent_status kept = {format("agent %td", agent - agents->items + 1)};
        if (agent->facts.host)
            kept.facts.host = COPY_TEXT(made_up_name(anonymizer, agent->facts.host, name));
        FOR_EACH (daemon, agent->facts.daemons)
            *PUSH(kept.facts.daemons) = COPY_TEXT(made_up_name(anonymizer, *daemon, name));
        if (agent->facts.gaps.count)
            agent_facts_add_gap(&kept.facts, "everything, and --anonymize hides what it missed",
                                cure);
        kept.reason = agent->reason ? format("%s went wrong", hidden) : NULL;
        kept.cure = agent->reason ? COPY_TEXT(cure) : NULL;
        agent_status_free(agent);
        *agent = kept;
    }
}

/* The options of a job that give the shape of its load, and that reports read. None holds a name.
 */
static setting_list anonymous_settings(const setting_list *from)
{
    static const char *const kept[] = {"bs",
                                       "bsrange",
                                       "bssplit",
                                       "direct",
                                       "fdatasync",
                                       "file_size",
                                       "file_size_distr",
                                       "files_per_dir",
                                       "files_per_thread",
                                       "filesize",
                                       "fsync",
                                       "iodepth",
                                       "ioengine",
                                       "loops",
                                       "nrfiles",
                                       "numjobs",
                                       "operation",
                                       "percentile_list",
                                       "ramp_time",
                                       "randseed",
                                       "rate",
                                       "rate_iops",
                                       "record_size",
                                       "runtime",
                                       "rw",
                                       "rwmixread",
                                       "rwmixwrite",
                                       "size",
                                       "stonewall",
                                       "sync",
                                       "threads",
                                       "time_based",
                                       "unified_rw_reporting",
                                       "verify"};
    setting_list settings = {0};
    FOR_EACH (setting, *from)
        for (size_t i = 0; i < LENGTH(kept); i++)
            if (equal(setting->name, kept[i]))
                settings_put(&settings, setting->name, setting->value);
    return settings;
}

static struct phase anonymous_phase(const struct phase *from)
{
    struct phase phase = {KEEP(start),
                          KEEP(length),
                          KEEP(files),
                          KEEP(counts_files),
                          KEEP(joins_stage),
                          KEEP(group),
                          .name = COPY_TEXT(from->name), /* --fail-if and compare go by it */
                          .settings = anonymous_settings(&from->settings)};
    FOR_EACH (sample, from->samples)
        *PUSH(phase.samples) = *sample;
    FOR_EACH (thread, from->threads)
        *PUSH(phase.threads) = *thread;
    job_stats_merge(&phase.stats, from->stats, ONE_AFTER_ANOTHER);
    return phase;
}

static void replace_paths(struct anonymizer *anonymizer, struct run *run)
{
    char **paths[] = {&run->path, &run->root, &run->alias};
    for (size_t i = 0; i < LENGTH(paths); i++) {
        AUTO_FREE char *real = *paths[i];
        *paths[i] = made_up_path(anonymizer, real, 0);
    }
}

/* The run that was replayed may have been recorded with its real names. */
static struct replayed *anonymous_replay(struct anonymizer *anonymizer, const struct replayed *from)
{
    struct replayed *replayed = NEW(struct replayed);
    const struct profile *played = &from->original->profile;
    *replayed = (struct replayed){KEEP(pace),    KEEP(copies),     KEEP(threads),
                                  KEEP(outside), KEEP(unplayable), .original = NEW(struct run)};
    memcpy(replayed->differed, from->differed, sizeof(from->differed));
    histogram_merge(&replayed->lateness, &from->lateness);
    FOR_EACH (example, from->examples)
        *PUSH(replayed->examples) =
            (struct difference){example->op, made_up_path(anonymizer, example->path, 0),
                                example->recorded, example->replayed};
    *replayed->original = anonymous_copy(anonymizer, from->original);
    replace_paths(anonymizer, replayed->original);
    profile_merge(&replayed->original->profile,
                  &(struct profile){.end = played->end,
                                    .lost_events = played->lost_events,
                                    .phases = played->phases});
    return replayed;
}

static char *copy_or_null(const char *text)
{
    return text ? COPY_TEXT(text) : NULL;
}

/* The rest of a kernel's release can name whoever built it. */
static char *version_number(const char *version)
{
    return version ? must(strndup(version, strspn(version, "0123456789."))) : NULL;
}

#define KEEP_TEXT(member) .member = copy_or_null(from->member)
/* For sentences that may quote a name. That there is one still matters. */
#define REWORD(member, words) .member = from->member ? COPY_TEXT(words) : NULL

struct run anonymous_copy(struct anonymizer *anonymizer, const struct run *from)
{
    struct run run = {KEEP(client_pid),
                      KEEP(remote),
                      KEEP(disks_unseen),
                      KEEP(via_layer),
                      KEEP(passthrough),
                      KEEP(cache),
                      KEEP(started),
                      KEEP(started_ns),
                      KEEP(begin),
                      KEEP(segment),
                      KEEP(continues),
                      KEEP(events),
                      KEEP(captured),
                      KEEP(anonymized),
                      KEEP_TEXT(command),
                      KEEP_TEXT(filesystem),
                      KEEP_TEXT(client),
                      KEEP_TEXT(client_kind),
                      .client_version = version_number(from->client_version),
                      .options = settings_copy(&from->options), /* none holds a name */
                      KEEP_TEXT(unseen_reason),
                      KEEP_TEXT(unseen_cure),
                      KEEP_TEXT(path),
                      KEEP_TEXT(root),
                      KEEP_TEXT(alias), /* anonymize_run() has replaced them */
                      REWORD(filter, "the calls that were chosen"),
                      REWORD(incomplete, "it was cut short, for a reason that --anonymize hides"),
                      .replayed =
                          from->replayed ? anonymous_replay(anonymizer, from->replayed) : NULL,
                      .job_globals = anonymous_settings(&from->job_globals)};
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
        const struct probe_status *status = &from->probes[probe];
        run.probes[probe].attached = status->attached;
        /* Only a failure to mount quotes a path. */
        if (status->reason && probe == PROBE_LAYER)
            run_probe_missing(&run, probe, "--anonymize hides the reason", "run `fsprism doctor`");
        else if (status->reason)
            run_probe_missing(&run, probe, status->reason, status->cure);
    }
    FOR_EACH (phase, from->phases)
        *PUSH(run.phases) = anonymous_phase(phase);
    if (from->anonymized) /* so they have been through anonymize_agents() */
        agent_statuses_merge(&run.agents, &from->agents);
    if (from->notes.count)
        *PUSH(run.notes) = COPY_TEXT("The job was not taken just as it was written. Run it without "
                                     "--anonymize to see how.");
    return run;
}

void anonymize_outcome(struct anonymizer *anonymizer, struct run *run)
{
    struct run kept = anonymous_copy(anonymizer, run);
    kept.profile = run->profile;
    run->profile = (struct profile){0};
    run_free(run);
    *run = kept;
}

void anonymize_run(struct anonymizer *anonymizer, struct run *run)
{
    replace_paths(anonymizer, run);
    anonymize_outcome(anonymizer, run);
}
