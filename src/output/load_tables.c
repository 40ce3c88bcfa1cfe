#include "output/load_tables.h"

#include "analyze/loads.h"
#include "base/units.h"
#include "output/cells.h"

/* REQ/S MiB/s MEAN */
static void add_requests(struct grid *grid, const struct daemon_load *daemon,
                         const struct client_load *load)
{
    add_rate(grid, per_second(daemon, load->requests));
    grid_cell(grid, "%.1f", per_second(daemon, load->bytes) / MIB);
    grid_cell(grid, load->requests ? "%s" : "-",
              show_duration(ratio((double)load->time, (double)load->requests)).text);
}

static void add_use(struct grid *grid, const struct daemon_load *daemon, uint64_t ns)
{
    grid_cell(grid, ns ? "%s" : "-", show_percent((double)ns, (double)daemon->watched).text);
}

static bool has_several_hosts(const daemon_loads *loads)
{
    FOR_EACH (daemon, *loads)
        if (!equal(daemon->host, loads->items[0].host))
            return true;
    return false;
}

/* CPU and RUN-QUEUE are shares of one CPU, as top gives them. */
void print_daemons(FILE *out, const daemon_loads *loads)
{
    daemon_list list = daemons_by_load(loads);
    bool hosts = has_several_hosts(loads);
    AUTO_FREE char *headings =
        format("<DAEMON %s REQ/S MiB/s MEAN CPU RUN-QUEUE DISK-BUSY", hosts ? "<HOST" : "");
    struct grid grid = grid_begin(headings);
    for (size_t i = 0; i < list.count; i++) {
        const struct daemon_load *daemon = list.items[i];
        struct client_load total = daemon_total(daemon);
        grid_row(&grid);
        grid_cell(&grid, "%s", daemon->name);
        if (hosts)
            grid_cell(&grid, "%s", daemon->host);
        add_requests(&grid, daemon, &total);
        add_use(&grid, daemon, daemon->cpu);
        add_use(&grid, daemon, daemon->run_queue);
        add_use(&grid, daemon, daemon->disk);
    }
    grid_end(&grid, out);
    free(list.items);
}

static void add_clients(struct grid *grid, const struct daemon_load *daemon, const char *name,
                        size_t most)
{
    double requests = (double)daemon_total(daemon).requests;
    FOR_EACH (client, daemon->clients) {
        if (!client->requests || ((size_t)(client - daemon->clients.items) >= most && !client->own))
            continue;
        grid_row(grid);
        grid_cell(grid, "%s", name);
        grid_cell(grid, "%s", show_percent((double)client->requests, requests).text);
        add_requests(grid, daemon, client);
        grid_cell(grid, "%s%s", client->name, client->own ? ", this client" : "");
        name = "";
    }
}

void print_busiest_clients(FILE *out, const daemon_loads *loads, size_t most_clients)
{
    daemon_list list = daemons_by_load(loads);
    struct grid grid = grid_begin("<DAEMON SHARE REQ/S MiB/s MEAN <BUSIEST-CLIENTS");
    for (size_t i = 0; i < list.count; i++) {
        const struct daemon_load *daemon = list.items[i];
        AUTO_FREE char *name = daemon_label(loads, daemon->host, daemon->name);
        add_clients(&grid, daemon, name, most_clients);
    }
    grid_end(&grid, out);
    free(list.items);
}
