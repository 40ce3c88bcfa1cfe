fsprism-metrics(5)

# NAME

fsprism-metrics - the Prometheus metrics of fsprism

# DESCRIPTION

With *--metrics*, *fsprism-trace*(1) and *fsprism-mount*(1) serve these metrics at /metrics. The
values are at most about a second old, and the cause three seconds. The server keeps 64
connections. A new one takes the place of the oldest, so idle or slow clients cannot keep a
scraper out.

*--format prometheus* writes the same text, with the verdict on the whole run as the cause.

# LABELS

Every metric has the labels *mount* and *filesystem*. If two mount namespaces each have a mount at
one path, the later one also has *twin="2"*.

A label whose value is not known is left out. No label holds a file or a user's process, so a
*culprit* that would is left out too. The report has it.

# METRICS

Each name starts with *fsprism\_*. Its type and its further labels follow it.

*cause_share*, a gauge by *cause*, *culprit* and *server*
	The verdict on the last ten seconds, as in *fsprism-top*(1), and the share of their waiting
	that it explains. While there is no cause, there is no series.

*wait_seconds_total*, a counter
	The time in all calls. It grows while a call is stuck. The other counters take a call only
	when it returns.

*waiting_operations*, a gauge
	The number of calls that have taken a second or more and not returned, up to 64.

*longest_wait_seconds*, a gauge by *op* and *server*
	The age of the oldest of those calls, and the server that owes it an answer.

*operation_duration_seconds*, a histogram by *op*
	The latency of the calls.

*operation_part_seconds_total*, a counter by *op* and *part*
	Who spent the calls' time. A part that is not measured is left out.

*operation_errors_total*, *operation_bytes_total*, *operation_estimates_total*, counters by *op*
	The calls that failed, the bytes that were moved, and the calls whose division is an estimate.

*server_service_seconds*, *server_round_trip_seconds*, histograms by *server*
	A server's own time for each request, and the network's round trip to its host.

*server_requests_total*, *server_retransmissions_total*, counters by *server*
	The requests to a server, and how often TCP sent packets again.

*server_wait_seconds_total*, a counter by *server*
	How long calls waited for the server itself.

*server_info*, a gauge by *server*, *role*, *daemon* and *daemon_host*
	It is always 1, and is there for its labels.

*stage_seconds_total*, a counter by *part* and *stage*
	The parts metadata and data, divided into stages. Without agents, most is in the stage unseen.

*daemon_stage_seconds_total*, a counter by *daemon*, *daemon_host*, *stage*, *culprit* and *depth*
	The stages that agents saw. A server at depth 1 is one that a server at depth 0 waited for,
	so add up only one depth.

*workload_wait_seconds_total*, *workload_operations_total*, counters by *workload*
	The waiting and the calls of each pod, container, unit, job or user.

*lost_events_total*, a counter
	The events that the probes could not deliver.

*probe_attached*, a gauge by *probe*
	It is 1 if that probe is attached, and otherwise 0.

# LIMITS

A mount has series for at most 64 servers, the stages of 64 daemons, and 32 workloads. They are those
with the most waiting, and waiting counts half after five minutes. What the other servers and workloads
do is counted as *(others)*.

A newcomer takes the place of another when it has twice as much waiting, and a second more. So a server
that turns bad gets a series, and equal servers do not take turns. A series that comes back has gone on
counting meanwhile, so add up rates, and not the counters themselves.

# SEE ALSO

*fsprism*(1), *fsprism-trace*(1)
