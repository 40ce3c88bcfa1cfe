# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: Habits, locks, a sound hard disk and a hiccup raise nothing
    interval: 1m
    input_series:
      - &a0
        series: fsprism_waiting_operations{job="j",instance="a",mount="/m",filesystem="cephfs"}
        values: 0x30
      - &a1
        series: fsprism_wait_seconds_total{job="j",instance="a",mount="/m",filesystem="cephfs"}
        values: 0+30x30
      - &a2
        series: fsprism_server_requests_total{job="j",instance="a",mount="/m",filesystem="cephfs",server="10.0.0.7:6800"}
        values: 0+600x30
      - &b0
        series: fsprism_waiting_operations{job="j",instance="b",mount="/m",filesystem="cephfs"}
        values: 0x30
      - &b1
        series: fsprism_wait_seconds_total{job="j",instance="b",mount="/m",filesystem="cephfs"}
        values: 0+30x30
      - &b2
        series: fsprism_server_requests_total{job="j",instance="b",mount="/m",filesystem="cephfs",server="10.0.0.7:6800"}
        values: 0+600x30
      - &c0
        series: fsprism_waiting_operations{job="j",instance="c",mount="/m",filesystem="cephfs"}
        values: 0x30
      - &c1
        series: fsprism_wait_seconds_total{job="j",instance="c",mount="/m",filesystem="cephfs"}
        values: 0+30x30
      - &c2
        series: fsprism_server_requests_total{job="j",instance="c",mount="/m",filesystem="cephfs",server="10.0.0.7:6800"}
        values: 0+600x30
      - series: fsprism_cause_share{job="j",instance="a",mount="/m",filesystem="cephfs",cause="sync-heavy"}
        values: 0.9x30
      - series: fsprism_cause_share{job="j",instance="b",mount="/m",filesystem="cephfs",cause="file-lock"}
        values: 1x30
      - series: fsprism_longest_wait_seconds{job="j",instance="b",mount="/m",filesystem="cephfs",op="lock"}
        values: 0+60x30
      - series: fsprism_cause_share{job="j",instance="c",mount="/m",filesystem="cephfs",cause="slow-disk",server="10.0.0.7:6800"}
        values: 0.8x30
      - series: fsprism_server_wait_seconds_total{job="j",instance="c",mount="/m",filesystem="cephfs",server="10.0.0.7:6800"}
        values: 0+6x30
      - series: fsprism_cause_share{job="j",instance="a",mount="/m",filesystem="cephfs",cause="server-stalled",server="10.0.0.7:6800"}
        values: _x9 0.9 stale
      - series: fsprism_longest_wait_seconds{job="j",instance="a",mount="/m",filesystem="cephfs",op="write"}
        values: _x9 8 stale
      - series: fsprism_probe_attached{job="j",instance="a",mount="/m",filesystem="cephfs",probe="wire"}
        values: 1x30
      - series: fsprism_probe_attached{job="j",instance="a",mount="/m",filesystem="cephfs",probe="echo"}
        values: 0x30
      - series: fsprism_lost_events_total{job="j",instance="a",mount="/m",filesystem="cephfs"}
        values: 0x9 500x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: Clients agree on a server, although only one has an agent there, and it mends
    interval: 1m
    input_series:
      - *a0
      - *a1
      - *a2
      - *b0
      - *b1
      - *b2
      - *c0
      - *c1
      - *c2
      - series: fsprism_cause_share{job="j",instance="a",mount="/m",filesystem="cephfs",cause="slow-disk",culprit="sdb on osd1",server="10.0.0.7:6800"}
        values: _x5 0.9x10 stale
      - series: fsprism_server_wait_seconds_total{job="j",instance="a",mount="/m",filesystem="cephfs",server="10.0.0.7:6800"}
        values: 0+60x30
      - series: fsprism_cause_share{job="j",instance="b",mount="/m",filesystem="cephfs",cause="slow-server",culprit="10.0.0.7:6800",server="10.0.0.7:6800"}
        values: _x5 0.7x10 stale
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="FsprismClientsBlameOneServer"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 22m
        exp_samples: []
    alert_rule_test:
      - eval_time: 12m
        alertname: FsprismClientsBlameOneServer
        exp_alerts:
          - exp_labels: {severity: warning, job: j, filesystem: cephfs, server: "10.0.0.7:6800"}
            exp_annotations:
              summary: 2 of the 3 clients that report on the cephfs server 10.0.0.7:6800 blame it.
              run: On one of them, run `fsprism report DIR --from -10m`.
              docs: docs/causes.md#slow-disk

  - name: Clients share a cause, and no server
    interval: 1m
    input_series:
      - *a0
      - *a1
      - *a2
      - *b0
      - *b1
      - *b2
      - *c0
      - *c1
      - *c2
      - series: fsprism_cause_share{job="j",instance="a",mount="/m",filesystem="cephfs",cause="packet-loss",server="10.0.0.7:6800"}
        values: 0.6x30
      - series: fsprism_cause_share{job="j",instance="b",mount="/m",filesystem="cephfs",cause="packet-loss",server="10.0.0.8:6800"}
        values: 0.6x30
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FsprismManyClientsSlow"}', value: 1}
    alert_rule_test:
      - eval_time: 10m
        alertname: FsprismManyClientsSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: j, filesystem: cephfs, cause: packet-loss}
            exp_annotations:
              summary: 2 of 3 busy cephfs clients suffer from packet-loss, and do not agree on a server.
              run: Copy their recordings to one host, and run `fsprism report DIR... --from -10m`.
              docs: docs/causes.md#packet-loss

  - name: Two mounts of one host are one client
    interval: 1m
    input_series:
      - *a0
      - *a1
      - *a2
      - *b0
      - *b1
      - *b2
      - *c0
      - *c1
      - *c2
      - series: fsprism_cause_share{job="j",instance="a",mount="/m",filesystem="cephfs",cause="slow-server",server="10.0.0.7:6800"}
        values: 0.5x30
      - series: fsprism_cause_share{job="j",instance="a",mount="/m",twin="2",filesystem="cephfs",cause="slow-server",server="10.0.0.7:6800"}
        values: 0.5x30
      - series: fsprism_waiting_operations{job="j",instance="a",mount="/m",twin="2",filesystem="cephfs"}
        values: 0x30
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FsprismOneClientSlow"}', value: 2}

  - name: One client blames a server, with a culprit that keeps changing
    interval: 1m
    input_series:
      - *a0
      - *a1
      - *a2
      - *b0
      - *b1
      - *b2
      - *c0
      - *c1
      - *c2
      - series: fsprism_cause_share{job="j",instance="a",mount="/m",filesystem="cephfs",cause="server-busy",culprit="x",server="10.0.0.7:6800"}
        values: 0.5 stale 0.5 stale 0.5 stale 0.5 stale 0.5 stale 0.5 stale 0.5 stale 0.5 stale 0.5
      - series: fsprism_cause_share{job="j",instance="a",mount="/m",filesystem="cephfs",cause="server-busy",culprit="y",server="10.0.0.7:6800"}
        values: _ 0.5 stale 0.5 stale 0.5 stale 0.5 stale 0.5 stale 0.5 stale 0.5 stale 0.5
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FsprismOneClientSlow"}', value: 1}
    alert_rule_test:
      - eval_time: 10m
        alertname: FsprismOneClientSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: j, filesystem: cephfs, instance: a, mount: /m, cause: server-busy, server: "10.0.0.7:6800"}
            exp_annotations:
              summary: /m on a suffers from server-busy at 10.0.0.7:6800 (50% of the waiting). No other client reports that.
              run: On that host, run `fsprism report DIR --from -10m`.
              docs: docs/causes.md#server-busy

  - name: Calls are stuck, with no cause yet
    interval: 1m
    input_series:
      - series: fsprism_longest_wait_seconds{job="j",instance="a",mount="/m",filesystem="cephfs",op="write",server="10.0.0.7:6800"}
        values: _x3 30+60x5 stale
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="FsprismCallsStuck"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
    alert_rule_test:
      - eval_time: 6m
        alertname: FsprismCallsStuck
        exp_alerts:
          - exp_labels: {severity: critical, job: j, filesystem: cephfs, instance: a, mount: /m}
            exp_annotations:
              summary: Calls on /m on a do not return. The oldest has waited 3m 30s.
              run: On that host, run `fsprism report DIR --from -10m`, or `fsprism top` on the mount.
              docs: docs/causes.md#still-waiting

  - name: A probe is missing, and events keep being lost
    interval: 1m
    input_series:
      - series: fsprism_probe_attached{job="j",instance="a",mount="/m",filesystem="cephfs",probe="wire"}
        values: 0x30
      - series: fsprism_lost_events_total{job="j",instance="a",mount="/m",filesystem="cephfs"}
        values: 0+100x30
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FsprismCannotSee"}', value: 2}
    alert_rule_test:
      - eval_time: 20m
        alertname: FsprismCannotSee
        exp_alerts:
          - exp_labels: {severity: info, job: j, filesystem: cephfs, instance: a, mount: /m, finding: probes-missing}
            exp_annotations:
              summary: fsprism may miss faults of /m on a (probes-missing).
              run: On that host, run `fsprism doctor`, and `fsprism report DIR --from -10m --details`.
              docs: docs/causes.md#probes-missing
          - exp_labels: {severity: info, job: j, filesystem: cephfs, instance: a, mount: /m, finding: lost-events}
            exp_annotations:
              summary: fsprism may miss faults of /m on a (lost-events).
              run: On that host, run `fsprism doctor`, and `fsprism report DIR --from -10m --details`.
              docs: docs/causes.md#lost-events
