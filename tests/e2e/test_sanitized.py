"""The observer's threads, at real work, under AddressSanitizer and ThreadSanitizer."""

import json
import os
import subprocess

import pytest

from harness import BUILD, MEMWATCH, PATIENCE, PROGRAMS, needs_root, require_own_pid_namespace
from watching import compiled, launch, start

pytestmark = [needs_root, pytest.mark.parametrize("sanitizer", ["asan", "tsan"])]


def run(sanitizer, *arguments):
    """The last snapshot. Without address randomisation, which older runtimes cannot bear."""
    done = subprocess.run(
        ["setarch", "-R", BUILD / f"memwatch-{sanitizer}", "--json", "-i", "100ms",
         *map(str, arguments)], capture_output=True, text=True, timeout=120 * PATIENCE,
        env={**os.environ, "PLAIN_MEMWATCH": MEMWATCH})
    assert done.returncode == 0 and not done.stderr, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def start_workloads():
    return [start("restless.cpp", compiled("plugin.c", "-shared", "-fPIC")),
            launch("/usr/bin/python3", "-B", PROGRAMS / "keeper.py", 1000, "holders")]


@pytest.mark.parametrize("options", [["--exact"], ["--holders", "always"]], ids=" ".join)
def test_processes_that_fork_load_code_and_allocate(sanitizer, options, tmp_path):
    pids = ",".join(str(program.pid) for program in start_workloads())
    run(sanitizer, "-p", pids, "-d", 4, "-o", tmp_path / "run.json", *options)
    processes = json.loads((tmp_path / "run.json").read_text())["processes"]
    assert any(process["sites"] for process in processes)


def test_the_whole_host(sanitizer):
    require_own_pid_namespace()
    pids = {program.pid for program in start_workloads()}
    assert pids <= {process["pid"] for process in run(sanitizer, "-d", 3)["processes"]}
