# Alerts on fsprism's metrics. Name this file under `rule_files` in prometheus.yml, and scrape every
# minute or more often. A client is an `instance`; give each cluster a `job` of its own.
#
# In the annotations, DIR is the folder that the client's trace records to, and docs/ is installed
# as share/doc/fsprism. `promtool test rules alerts_test.yml` tests this file.
groups:
  - name: fsprism
    rules:
      # A fault that explains a fifth of a mount's waiting, on average over five minutes. What
      # programs do to themselves is no fault: their locks, their habits, and filling the link.
      # A sound hard disk is the verdict too, so disks count only where requests take 50 ms.
      - record: mount:fsprism_fault:share5m
        expr: |
          sum without (culprit) (
              sum_over_time(fsprism_cause_share{cause=~"server-stalled|cluster-blocked|slow-server|server-busy|recovery|other-client|network-jitter|packet-loss|client-stalled|client-throttled|client-cpu-bound"}[5m])
            or
              sum_over_time(fsprism_cause_share{cause=~"slow-disk|slow-replica|slow-journal|metadata-cache-misses"}[5m])
              and ignoring (cause, culprit, server)
              rate(fsprism_server_wait_seconds_total[5m]) / rate(fsprism_server_requests_total[5m]) > 0.05
          )
          / ignoring (cause, server) group_left count_over_time(fsprism_waiting_operations[5m])
          > 0.2

      # The first question of an outage: is it one client or all, and do they agree on the server?
      - record: server:fsprism_blaming_clients:count
        expr: |
          count by (job, filesystem, server) (
            group by (job, filesystem, server, instance) (mount:fsprism_fault:share5m{server!=""})
          )
      - record: server:fsprism_clients:count
        expr: |
          count by (job, filesystem, server) (
            group by (job, filesystem, server, instance) (
              rate(fsprism_server_requests_total[5m]) > 0 or mount:fsprism_fault:share5m{server!=""}
            )
          )
      # Of the clients whose fault is not with a server that they agree on.
      - record: cause:fsprism_scattered_clients:count
        expr: |
          count by (job, filesystem, cause) (
            group by (job, filesystem, cause, instance) (
              mount:fsprism_fault:share5m
              unless on (job, filesystem, server) server:fsprism_blaming_clients:count > 1
            )
          )
      - record: filesystem:fsprism_busy_clients:count
        expr: |
          count by (job, filesystem) (
            group by (job, filesystem, instance) (rate(fsprism_wait_seconds_total[5m]) > 0)
          )

      # Each fault raises just one of the next three.
      - alert: FsprismClientsBlameOneServer
        expr: server:fsprism_blaming_clients:count > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} of the {{ printf "server:fsprism_clients:count{job=%q,filesystem=%q,server=%q}"
            $labels.job $labels.filesystem $labels.server | query | first | value }} clients that
            report on the {{ $labels.filesystem }} server {{ $labels.server }} blame it.
          run: On one of them, run `fsprism report DIR --from -10m`.
          docs: >-
            docs/causes.md#{{ printf "topk(1, sum by (cause) (mount:fsprism_fault:share5m{job=%q,filesystem=%q,server=%q}))"
            $labels.job $labels.filesystem $labels.server | query | first | label "cause" }}

      - alert: FsprismManyClientsSlow
        expr: cause:fsprism_scattered_clients:count > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} of {{ printf "filesystem:fsprism_busy_clients:count{job=%q,filesystem=%q}"
            $labels.job $labels.filesystem | query | first | value }} busy {{ $labels.filesystem }}
            clients suffer from {{ $labels.cause }}, and do not agree on a server.
          run: Copy their recordings to one host, and run `fsprism report DIR... --from -10m`.
          docs: docs/causes.md#{{ $labels.cause }}

      - alert: FsprismOneClientSlow
        expr: |
          mount:fsprism_fault:share5m
          unless on (job, filesystem, server) server:fsprism_blaming_clients:count > 1
          unless on (job, filesystem, cause) cause:fsprism_scattered_clients:count > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.mount }} on {{ $labels.instance }} suffers from {{ $labels.cause }}{{ with
            $labels.server }} at {{ . }}{{ end }} ({{ humanizePercentage $value }} of the waiting).
            No other client reports that.
          run: On that host, run `fsprism report DIR --from -10m`.
          docs: docs/causes.md#{{ $labels.cause }}

      # Some causes can be named only once the calls return. A wait for a file lock may be meant.
      - alert: FsprismCallsStuck
        expr: max without (op, server) (fsprism_longest_wait_seconds{op!="lock"}) > 5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            Calls on {{ $labels.mount }} on {{ $labels.instance }} do not return. The oldest has
            waited {{ humanizeDuration $value }}.
          run: On that host, run `fsprism report DIR --from -10m`, or `fsprism top` on the mount.
          docs: docs/causes.md#still-waiting

      # Silence from such a client does not mean that all is well.
      - alert: FsprismCannotSee
        expr: |
          label_replace(
            count without (probe) (fsprism_probe_attached{probe=~"syscalls|sched|wire"} == 0),
            "finding", "probes-missing", "", ""
          )
          or label_replace(rate(fsprism_lost_events_total[5m]) > 0, "finding", "lost-events", "", "")
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            fsprism may miss faults of {{ $labels.mount }} on {{ $labels.instance }}
            ({{ $labels.finding }}).
          run: On that host, run `fsprism doctor`, and `fsprism report DIR --from -10m --details`.
          docs: docs/causes.md#{{ $labels.finding }}
