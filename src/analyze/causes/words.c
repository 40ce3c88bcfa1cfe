/* The phrases and names that several causes need. */
#include "analyze/causes/causes.h"

#include <arpa/inet.h>

/* A mean is given only where it is true of the calls: none waited several times as long. */
#define MOST_SPREAD 3

char *describe_waits(const struct symptom *symptom)
{
    struct label longest = show_duration((double)symptom->longest);
    if (symptom->calls == 1)
        return format("One %s call waited %s", op_name(symptom->op), longest.text);
    if (symptom->longest / MOST_SPREAD <= mean_wait(symptom))
        return format("%" PRIu64 " calls waited about %s each", symptom->calls,
                      show_duration((double)mean_wait(symptom)).text);
    return format("%" PRIu64 " calls waited %s in all (one of them %s)", symptom->calls,
                  show_duration((double)symptom->waited).text, longest.text);
}

static bool is_same_server(const struct server_stats *server, const struct symptom *symptom)
{
    if (symptom->address && equal(server->address, symptom->address))
        return true;
    return symptom->daemon && symptom->host && equal(server->name, symptom->daemon) &&
           equal(server->host, symptom->host);
}

static const char *or_null(const char *text)
{
    return text[0] ? text : NULL;
}

struct suspect suspect_of(const struct examination *exam, const struct symptom *symptom)
{
    /* A server that the client never asked is one that another server keeps its data on. */
    struct suspect suspect = {ROLE_DATA, symptom->address, symptom->daemon, symptom->host};
    FOR_EACH (server, exam->run->profile.servers)
        if (is_same_server(server, symptom)) {
            suspect.role = server->role;
            suspect.address = suspect.address ?: server->address;
            suspect.daemon = suspect.daemon ?: or_null(server->name);
            suspect.host = suspect.host ?: or_null(server->host);
        }
    suspect.has_agent = suspect.host;
    struct address address;
    if (!suspect.address || address_parse(suspect.address, &address) < 0)
        return suspect;
    bool mapped = IN6_IS_ADDR_V4MAPPED(&address.ip);
    inet_ntop(mapped ? AF_INET : AF_INET6, address.ip.s6_addr + (mapped ? 12 : 0), suspect.ip,
              sizeof(suspect.ip));
    return suspect;
}

/* Ceph's daemons have names of their own. MooseFS's are only called after their program. */
static bool has_own_name(const struct suspect *suspect)
{
    return suspect->daemon && strchr(suspect->daemon, '.');
}

char *describe_suspect(const struct examination *exam, const struct suspect *suspect)
{
    const char *word = server_word(exam->run, suspect->role);
    const char *place = suspect->host ?: suspect->address;
    if (!place)
        return has_own_name(suspect) ? COPY_TEXT(suspect->daemon) : format("one %s", word);
    return format("%s%s %s %s", has_own_name(suspect) ? "" : "the ",
                  has_own_name(suspect) ? suspect->daemon : word, suspect->host ? "on" : "at",
                  place);
}

char *name_suspect(const struct examination *exam, const struct suspect *suspect)
{
    if (suspect->address && !suspect->host && !has_own_name(suspect))
        return COPY_TEXT(suspect->address);
    const char *name = suspect->daemon ?: server_word(exam->run, suspect->role);
    AUTO_FREE char *named =
        suspect->host ? format("%s on %s", name, suspect->host) : COPY_TEXT(name);
    return suspect->address ? format("%s (%s)", named, suspect->address) : COPY_TEXT(named);
}

struct trouble trouble_with(enum trouble_kind kind, const struct suspect *suspect)
{
    return (struct trouble){kind, suspect->role, suspect->address, suspect->daemon, suspect->host};
}

char *suggest_agent(const struct suspect *suspect, const char *what)
{
    if (suspect->has_agent)
        return COPY_TEXT("");
    return format(" An agent on %s would show %s.", suspect->ip[0] ? suspect->ip : "the servers",
                  what);
}

char *name_client_daemon(const struct run *run)
{
    const char *name = run->client ?: "the client daemon";
    return run->client_pid ? format("%s (pid %" PRIu32 ")", name, run->client_pid)
                           : COPY_TEXT(name);
}

char *name_process_and_file(const struct symptom *symptom)
{
    return format("%s%s%s", symptom->actor ?: "a process", symptom->object ? " on " : "",
                  symptom->object ?: "");
}
