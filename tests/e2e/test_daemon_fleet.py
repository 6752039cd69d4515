"""Three hosts in namespaces of their own, and a real Prometheus with the files of deploy/."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import ROOT, Program, build, eventually, needs_root
from serving import Daemon

pytestmark = needs_root
DEPLOY = ROOT / "deploy"
HOSTS = {"web-1": "192.0.2.2", "web-2": "192.0.2.6", "web-3": "192.0.2.10"}
VARIABLES = {"$instance": ".*", "$name": ".*", "$cgroup": ".*", "$__rate_interval": "10s",
             "$__range": "1m"}


class Machine(Program):
    """A PID, mount and network namespace; `within` is the command that enters it."""

    def __init__(self):
        super().__init__("unshare", "--pid", "--net", "--mount-proc", "--fork", "--kill-child",
                         "sh", "-c", "ip link set lo up; echo {}; read -r _")
        self.next()
        self.within = ["nsenter", "--target", str(self.pid), "--net", "--mount",
                       f"--pid=/proc/{self.pid}/ns/pid_for_children"]

    def run(self, *command):
        done = subprocess.run([*self.within, *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def connect(self, name, other, address):
        network, last = address.rsplit(".", 1)
        subprocess.run(["nsenter", "--target", str(self.pid), "--net", "ip", "link", "add", name,
                        "type", "veth", "peer", "name", "uplink", "netns", str(other.pid)],
                       check=True)
        for machine, link, own in (self, name, int(last) - 1), (other, "uplink", last):
            machine.run("ip", "address", "add", f"{network}.{own}/30", "dev", link)
            machine.run("ip", "link", "set", link, "up")


@pytest.fixture
def machines():
    made = {name: Machine() for name in ["monitor", *HOSTS]}
    yield made
    for machine in made.values():
        machine.child.stdin.close()
        machine.child.wait()


def show_a_memory_limit(machine):
    """Covers the machine's cgroup files with ones that state a limit; nothing is limited."""
    files = {"memory.max": 1 << 34, "memory.current": 1 << 30,
             "memory.limit_in_bytes": 1 << 34, "memory.usage_in_bytes": 1 << 30,
             "memory.stat": f"anon {1 << 30}\ntotal_rss {1 << 30}"}
    machine.run("mount", "-t", "tmpfs", "limits", "/sys/fs/cgroup")
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):
            folder = Path(f"/proc/{machine.pid}/root/sys/fs/cgroup/{controllers}")
            # The root is no cgroup to show, and may be the machine's own.
            for cgroup in folder, folder / "app", folder / path.lstrip("/"):
                cgroup.mkdir(parents=True, exist_ok=True)
                for name, content in files.items():
                    (cgroup / name).write_text(f"{content}\n")


def start_prometheus(monitor, folder):
    """As deploy/ has it, but for the targets, and with minutes cut to seconds."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"] = [
        {"targets": [f"{address}:9847"], "labels": {"instance": name}}
        for name, address in HOSTS.items()]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    rules = (DEPLOY / "prometheus/alerts.yml").read_text()
    (folder / "alerts.yml").write_text(re.sub(r"for: \w+", "for: 3s", rules))
    Program(*monitor.within, "prometheus", f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data", "--web.listen-address=127.0.0.1:9090",
            "--log.level=error")

    def ask(route, *query):
        return json.loads(monitor.run("curl", "-sS", "--noproxy", "*", "--fail-with-body", "-G",
                                      f"http://127.0.0.1:9090/api/v1/{route}", *query))["data"]
    return ask


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana-dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [re.sub(r"label_values\((.*), (\w+)\)", r"count by (\2) (\1)", variable["query"])
                for variable in dashboard["templating"]["list"] if variable["type"] == "query"]
    return [re.sub(r"\$\w+", lambda found: VARIABLES[found.group()], query) for query in queries]


def test_an_alert_names_the_host_and_function_and_the_dashboard_has_data(machines, tmp_path):
    show_a_memory_limit(machines["web-1"])
    for name, address in HOSTS.items():
        machine = machines[name]
        machines["monitor"].connect(name, machine, address)
        (tmp_path / name).mkdir()
        Program(*machine.within, build("service.c"), "hold", 5).next()
        Daemon(tmp_path / name, "-i", "1", listen=f"{address}:9847", within=machine.within)
    ask = start_prometheus(machines["monitor"], tmp_path)
    leaking = Program(*machines["web-2"].within, build("service.c"), "leak", 20000)
    leaking.next()
    leaking.go()

    def query(text):
        return ask("query", "--data-urlencode", f"query={text}")["result"]

    def firing_leaks():
        alerts = [alert for alert in ask("alerts")["alerts"]
                  if alert["labels"]["alertname"] == "MemoryLeak" and alert["state"] == "firing"]
        assert alerts
        return alerts
    alert, = eventually(firing_leaks, 90)
    assert re.fullmatch(r"service on web-2 leaks \S+B/s in remember_request",
                        alert["annotations"]["summary"])
    assert {row["metric"]["instance"]: row["value"][1]
            for row in query('memwatch_processes{name="service"}')} == {
                "web-1": "1", "web-2": "2", "web-3": "1"}

    def every_query_has_data():
        assert not [text for text in dashboard_queries() if not query(text)]
    eventually(every_query_has_data, 20)

    described = set(re.findall(r"# TYPE (\w+)", machines["monitor"].run(
        "curl", "-sS", "--noproxy", "*", f"http://{HOSTS['web-1']}:9847/metrics")))
    for file in DEPLOY / "prometheus/alerts.yml", ROOT / "docs/daemon.md":
        assert set(re.findall(r"memwatch_\w+", file.read_text())) <= described
