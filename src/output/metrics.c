#include "output/metrics.h"

#include "output/prometheus.h"

#include <microhttpd.h>
#include <utlist.h>

#define MAX_CLIENTS 64
#define MAX_CONNECTIONS (2 * MAX_CLIENTS) /* with those that are being closed */
#define IDLE_SECONDS 30

struct client {
    int socket;
    bool listed;
    struct client *prev, *next;
};

struct metrics {
    int listener;
    struct MHD_Daemon *server;
    struct live_mounts source;
    mount_series_list last_scrape; /* only the server's thread uses this and the rest */
    struct client *clients;        /* oldest first */
    unsigned client_count;
};

int metrics_listen(struct metrics **out, const struct address *address, struct error *error)
{
    union socket_address local = socket_address(&address->ip, address->port, 0);
    char name[ADDRESS_TEXT_SIZE];
    address_show(address, name);
    AUTO_CLOSE int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &local.any, sizeof(local)) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail(error, -errno,
                    "cannot serve metrics on %s: %m; give --metrics a free port on an address of "
                    "this host",
                    name);
    *out = NEW(struct metrics);
    (*out)->listener = take_fd(&fd);
    return 0;
}

static void unlist(struct metrics *metrics, struct client *client)
{
    if (!client->listed)
        return;
    DL_DELETE(metrics->clients, client);
    client->listed = false;
    metrics->client_count--;
}

/*
 * A newcomer takes the place of the oldest client. No timeout could do this job, since a client
 * that sends or reads a byte now and then never meets one.
 */
static struct client *admit(struct metrics *metrics, int socket)
{
    if (metrics->client_count == MAX_CLIENTS) {
        shutdown(metrics->clients->socket, SHUT_RDWR);
        unlist(metrics, metrics->clients);
    }
    struct client *client = NEW(struct client);
    *client = (struct client){socket, .listed = true};
    DL_APPEND(metrics->clients, client);
    metrics->client_count++;
    return client;
}

static void follow_connection(void *metrics, struct MHD_Connection *connection, void **client,
                              enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *client = admit(
            metrics,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    } else if (*client) {
        unlist(metrics, *client);
        free(*client);
    }
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static void read_mount(void *context, struct metrics_feed *feed)
{
    mount_series_list *mounts = context;
    *PUSH(*mounts) = metrics_feed_read(feed);
}

static char *scrape(struct metrics *metrics)
{
    mount_series_list mounts = {0};
    metrics->source.visit_each(metrics->source.context,
                               (struct mount_visitor){read_mount, &mounts});
    number_twins(&mounts, &metrics->last_scrape);
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    prometheus_write(out, &mounts);
    fclose(out);
    mount_series_list_free(&metrics->last_scrape);
    metrics->last_scrape = mounts;
    return text;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *body,
                              size_t *body_size, void **state)
{
    struct metrics *metrics = context;
    if (!equal(method, "GET") && !equal(method, "HEAD"))
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    if (!equal(url, "/metrics"))
        return reply(connection, MHD_HTTP_NOT_FOUND, "The metrics are at /metrics.\n");
    AUTO_FREE char *text = scrape(metrics);
    return reply(connection, MHD_HTTP_OK, text);
}

void metrics_serve(struct metrics *metrics, struct live_mounts source)
{
    metrics->source = source;
    metrics->server =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, metrics,
                         MHD_OPTION_LISTEN_SOCKET, metrics->listener, MHD_OPTION_CONNECTION_LIMIT,
                         MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
                         MHD_OPTION_NOTIFY_CONNECTION, follow_connection, metrics, MHD_OPTION_END);
    if (metrics->server)
        take_fd(&metrics->listener);
    else
        log_line("cannot start the metrics server; all else goes on");
}

void metrics_stop(struct metrics **metrics)
{
    if (!*metrics)
        return;
    if ((*metrics)->server)
        MHD_stop_daemon((*metrics)->server);
    close_fd(&(*metrics)->listener);
    mount_series_list_free(&(*metrics)->last_scrape);
    free(*metrics);
    *metrics = NULL;
}
