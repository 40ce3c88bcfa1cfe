"""The metrics, the alert rules and the dashboard, as promtool and a real Prometheus see them."""

import json
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlencode

import pytest

from fsbench.common import agents_on
from fsbench.stages import LAB_OPTIONS
from fsbench.tracers import Trace
from fslab.system import REPOSITORY, run, wait_for
from support import fsprism, report_of, stopped
from timing import timing

RULES = REPOSITORY / "contrib/prometheus/alerts.yml"
DASHBOARD = json.loads((REPOSITORY / "tools/grafana/dashboard.json").read_text())
TARGETS = ["127.0.0.1:9750", "127.0.0.1:9751"]
NO_FAULTS = """file-lock folder-lock dirty-throttle link-limit round-trips-dominate
    tree-walk repeated-lookups sync-heavy small-io"""


def test_the_rules_pass_their_own_tests():
    run(["promtool", "test", "rules", RULES.with_name("alerts_test.yml")])


def test_each_cause_raises_an_alert_or_is_known_to_be_no_fault():
    causes = (REPOSITORY / "docs/causes.md").read_text().split("## Other findings")[0]
    faults = "|".join(re.findall(r'cause=~"(.*?)"', RULES.read_text())).split("|")
    assert sorted(faults + NO_FAULTS.split()) == sorted(re.findall(r"^### (.*)", causes, re.M))


@pytest.mark.parametrize("name", ["agents/agent-cephfs18-disk", "moosefs-stopped-metadata"])
def test_a_recordings_metrics_have_its_verdict_and_are_all_in_the_manual(name):
    words = ("report", REPOSITORY / f"tests/corpus/{name}.fsprism", "--resplit")
    page, verdict = fsprism(*words, "--format=prometheus").stdout, report_of(*words)["verdict"]
    run(["promtool", "check", "metrics"], stdin=page)
    assert f'cause="{verdict["id"]}",culprit="{verdict["culprit"]}"' in page
    manual = (REPOSITORY / "man/fsprism-metrics.5.scd").read_text()
    families = re.findall(r"^# TYPE fsprism_(\w+)", page, re.M)
    assert families and [each for each in families if f"*{each}*" not in manual] == []


@contextmanager
def background(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield
        finally:
            process.kill()


class Prometheus:
    """On the loopback of the lab's client. A minute of the rules is a second here."""

    def __init__(self, lab, folder):
        self.inside, self.folder = lab.network.inside("client", []), folder
        (folder / "rules").write_text(re.sub(r"(?<=\[|\s)(\d+)m\b", r"\1s", RULES.read_text()))
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["rules"],
            "scrape_configs": [{"job_name": "lab", "static_configs": [{"targets": TARGETS}]}],
        }
        (folder / "config").write_text(json.dumps(config))

    def running(self):
        files = f"--config.file={self.folder}/config", f"--storage.tsdb.path={self.folder}/data"
        return background(*self.inside, "prometheus", *files, "--web.listen-address=127.0.0.1:9090")

    def fetch(self, url):
        command = [*self.inside, "curl", "--silent", "--noproxy", "*", url]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def get(self, path, **parameters):
        answer = self.fetch(f"http://127.0.0.1:9090/api/v1/{path}?{urlencode(parameters)}")
        assert json.loads(answer)["status"] == "success", (answer, parameters)
        return json.loads(answer)["data"]

    def is_ready(self):
        return "is Ready" in self.fetch("http://127.0.0.1:9090/-/ready")

    def ask(self, query):
        return self.get("query", query=query)["result"]

    def firing(self, name):
        alerts = (each for each in self.get("alerts")["alerts"] if each["state"] == "firing")
        return [each for each in alerts if each["labels"]["alertname"] == name]

    def ever_fired(self):
        rows = self.ask('count_over_time(ALERTS{alertstate="firing"}[1h])')
        return {(row["metric"]["alertname"], row["metric"].get("cause")) for row in rows}

    def draw(self, query, start):
        """The numbers of a panel, with Grafana's variables filled in."""
        query = re.sub(r"\$(mount|instance)", ".+", query).replace("$__rate_interval", "3s")
        rows = self.get("query_range", query=query, start=start, end=time.time(), step=0.5)
        return [value for row in rows["result"] for _, value in row["values"] if value != "NaN"]


def working_in(mount):
    """Not from within it, or a monitor of the host that looks at /proc/PID/cwd would hang too."""
    loop = 'while :; do echo data > "$0"; sync "$0"; rm "$0"; sleep 0.05; done'
    return background("sh", "-c", loop, f"{tempfile.mkdtemp(dir=mount)}/file")


@contextmanager
def two_clients(lab, folder):
    """Each is traced with agents and kept busy, and a Prometheus scrapes both."""
    prometheus = Prometheus(lab, folder)
    with ExitStack() as stack:
        stack.enter_context(prometheus.running())
        mounts = lab.mount, lab.add_client("second")
        stack.callback(lab.remove_client, "second")
        for mount, target in zip(mounts, TARGETS, strict=True):
            words = mount, "--metrics", target, *agents_on(lab)
            stack.enter_context(Trace(*words, prefix=prometheus.inside))
            stack.enter_context(working_in(mount))
        wait_for("Prometheus", prometheus.is_ready)
        busy = "min(rate(fsprism_server_requests_total[3s]) > 0) by (instance)"
        wait_for("both clients' work", lambda: len(prometheus.ask(busy)) == 2, 40)
        yield prometheus
        rules = prometheus.get("rules")["groups"][0]["rules"]
        assert [each for each in rules if each["health"] != "ok"] == []


def test_a_frozen_server_fills_the_dashboard_and_raises_its_alerts(labs, folder):
    lab, start = labs.get("moosefs"), time.time()
    with two_clients(lab, folder) as prometheus:
        with stopped(lab.pid("metadata0")):
            wait_for("stuck calls", lambda: len(prometheus.firing("FsprismCallsStuck")) == 2, 30)
            wait_for("agreement", lambda: prometheus.firing("FsprismClientsBlameOneServer"), 10)
            (alert,) = prometheus.firing("FsprismClientsBlameOneServer")
            page = prometheus.fetch(f"http://{TARGETS[0]}/metrics")
            waiting = prometheus.ask("rate(fsprism_wait_seconds_total[4s])")
        assert alert["labels"]["server"] == f"{lab.address('metadata0')}:9421"
        assert alert["annotations"]["summary"].startswith("2 of the 2 clients ")
        assert alert["annotations"]["docs"] == "docs/causes.md#server-stalled"
        run(["promtool", "check", "metrics"], stdin=page)

        queries = [each["expr"] for panel in DASHBOARD["panels"] for each in panel["targets"]]
        assert [each for each in queries if not prometheus.draw(each, start)] == []
        for variable in DASHBOARD["templating"]["list"][1:]:
            metric, label = re.fullmatch(
                r"label_values\((\w+), (\w+)\)", variable["query"]
            ).groups()
            assert len(prometheus.get(f"label/{label}/values", **{"match[]": metric})) == 2

        stall = 'fsprism_cause_share{cause="server-stalled"} or fsprism_waiting_operations > 0'
        wait_for("the cause to clear", lambda: not prometheus.ask(stall), 30)
        fired = prometheus.ever_fired()
    with timing():
        assert fired == {("FsprismClientsBlameOneServer", None), ("FsprismCallsStuck", None)}
        assert [float(row["value"][1]) for row in waiting] == pytest.approx([1, 1], abs=0.4)


@pytest.mark.long
def test_a_fault_of_one_client_is_told_from_one_of_all(labs, folder):
    lab = labs.get("moosefs")
    with two_clients(lab, folder) as prometheus:

        def stutter():
            with stopped(lab.pid("second")):
                time.sleep(0.7)
            time.sleep(0.2)
            return prometheus.ask('ALERTS{alertstate="firing", cause="client-stalled"}')

        wait_for("the alert", stutter, 30)
        alerts = [each["metric"] for each in stutter()]
        fired = prometheus.ever_fired()
    assert [each["instance"] for each in alerts] == [TARGETS[1]]
    with timing():
        assert fired == {("FsprismOneClientSlow", "client-stalled")}


@pytest.mark.long
def test_clients_agree_on_a_slow_disk_behind_the_servers(labs, folder):
    lab = labs.get("cephfs", *LAB_OPTIONS["cephfs"])
    with two_clients(lab, folder) as prometheus:
        lab.set_faults(disk1=100)
        wait_for("agreement", lambda: prometheus.firing("FsprismClientsBlameOneServer"), 40)
        (alert,) = prometheus.firing("FsprismClientsBlameOneServer")
        (stage,) = prometheus.ask(
            'topk(1, rate(fsprism_daemon_stage_seconds_total{stage="disk"}[5s]))'
        )
    with timing():
        assert alert["labels"]["server"].startswith(f"{lab.address('data1')}:")
        assert alert["annotations"]["docs"] == "docs/causes.md#slow-disk"
        assert stage["metric"]["culprit"] == lab.disk_of("data1").name
