"""What version 0.1.0 offered is all still there. The files in released/ are its own output,
but for the name of the source folder, and are never made again."""

import json
import re
from pathlib import Path

import pytest

from harness import memwatch, needs_root, require_own_pid_namespace
from saved_runs import OUTPUTS, holds, report
from serving import Daemon, Metrics

RELEASED = Path(__file__).with_name("released")
CONFIG = {"pid": 1, "name": "^app$", "cgroup": "/", "exclude": "^vault$", "overhead": 1,
          "exact": "false", "max-blocks": 1000, "max-stacks": 1000, "max-processes": 1000,
          "interval": "200ms", "top": 5, "group": "name", "listen": "127.0.0.1:0",
          "state-dir": "/nowhere", "state-limit": "1M", "max-groups": 9, "token-file": "/nowhere",
          "tls-cert": "/nowhere", "tls-key": "/nowhere"}


def usages(text):
    """Such as "-p, --pid PID[,PID...]"."""
    return set(re.findall(r"^ +((?:-\w, )?--[a-z-]+(?: [A-Z]\S*)?)", text, re.MULTILINE))


def test_every_command_and_flag_is_there():
    released, current = (RELEASED / "help.txt").read_text(), memwatch("--help").stdout
    assert len(usages(released)) == 28 and usages(released) <= usages(current)
    for command in re.findall(r"^  memwatch [a-z]+", released, re.MULTILINE):
        assert command in current


@pytest.mark.parametrize("name", ["run.json", "oom-report.json"])
def test_a_saved_file_opens_whole(name, tmp_path):
    report(RELEASED / name, *(word for output in OUTPUTS for word in ("-o", tmp_path / output)))
    assert holds(json.loads((tmp_path / "run.json").read_text()),
                 json.loads((RELEASED / name).read_text()))
    assert "remember_request" in (tmp_path / "run.folded").read_text()
    assert "remember_request" in report(RELEASED / name)


def test_every_config_key_is_read(tmp_path):
    """A bad last line shows that each key before it was accepted, and starts no daemon."""
    config = tmp_path / "memwatch.conf"
    lines = [f"{key} = {value}" for key, value in CONFIG.items()]
    config.write_text("\n".join([*lines, "the-end = 1"]))
    assert "unknown key 'the-end'" in memwatch("serve", "--config", config).stderr


@needs_root
def test_every_route_metric_and_label_is_served(tmp_path):
    require_own_pid_namespace()
    daemon = Daemon(tmp_path, "-i", "200ms")
    for route in re.findall(r"^/\S+", (RELEASED / "routes.txt").read_text(), re.MULTILINE):
        assert daemon.get(route, daemon.token())
    released = Metrics((RELEASED / "metrics.txt").read_text())
    current = daemon.until(lambda metrics: metrics.series("heap_in_use_bytes"))
    types = [set(re.findall(r"^# TYPE .*", page.text, re.MULTILINE))
             for page in (released, current)]
    assert len(types[0]) > 25 and types[0] <= types[1]
    for name, labels, _ in released.samples:
        assert all(labels.keys() <= now.keys() for now, _ in current.series(name)), name
