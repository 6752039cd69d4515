"""Leaks, fragmentation and a near limit are named; healthy programs are not accused."""

import os
import time
from pathlib import Path

import pytest

from harness import MIB, Watch, build, eventually, functions, needs_root, process_in, total
from watching import PRELOADS, findings, launch, start

pytestmark = needs_root


def suspects(process):
    return [site for site in process["sites"] if site["suspect"]]


def begin(source, *arguments, **environment):
    program = launch(build(source), *arguments, **environment)
    watcher = Watch(program.pid, interval="500ms")
    program.go()
    return program, watcher


@pytest.mark.parametrize("command, allocator", [
    ("leaking.c same-size", "glibc"), ("leaking.c mapping", "glibc"), ("leaking.c slow", "glibc"),
    ("leaking.c rare 1048576 0.5 1", "glibc"), ("leaking.c growing-buffer", "glibc"),
    ("containers.cpp sessions", "jemalloc")])
def test_the_leaking_stack_is_the_only_suspect_with_its_rate(command, allocator):
    program, watcher = begin(*command.split(), LD_PRELOAD=PRELOADS.get(allocator, ""))

    def judge(process):
        for site in suspects(process):
            if not any("guilty_" in name for name in functions(site)):
                pytest.fail(f"an innocent stack is a suspect: {functions(site)}")
        truth = program.go()
        assert total(suspects(process), "growth_bytes_per_second") == pytest.approx(
            truth["leaked_bytes"] / truth["seconds"], rel=0.35)
        assert any("guilty_" in message for message in findings(process, "leak"))
    watcher.until(judge, 45)


def test_churn_warm_up_a_filled_cache_and_a_sawtooth_raise_no_alarm():
    watchers = {command: begin("healthy.c", *command.split())[1]
                for command in ("warm-up", "cache 3", "sawtooth 2")}
    deadline = time.monotonic() + 20
    sampled = set()
    while time.monotonic() < deadline:
        for command, watcher in watchers.items():
            process = process_in(watcher.next(), watcher.target)
            assert (suspects(process), findings(process, "leak")) == ([], []), command
            if process["sites"]:
                sampled.add(command)
    assert sampled == set(watchers)


def test_a_heap_that_a_few_blocks_pin_is_called_fragmented():
    program = start("fragmented.c")
    watcher = Watch(program.pid)

    def full(process):
        assert process["heap"]["in_use_bytes"] > 190 * MIB
        return process
    assert not findings(watcher.until(full), "fragmentation")
    program.go()

    def fragmented(process):
        assert process["heap"]["free_bytes"] == pytest.approx(190_000 * 1008, rel=0.02)
        assert findings(process, "fragmentation")
    watcher.until(fragmented, 30)


def limit_file_of_a_new_cgroup():
    """Where a memory limit can be set inside our own cgroup, in either version."""
    name = f"memwatch-test-{os.urandom(4).hex()}"
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "memory":
            return Path(f"/sys/fs/cgroup/memory{path}") / name / "memory.limit_in_bytes"
    own = Path(f"/sys/fs/cgroup{path}")
    for folder in (own, *own.parents):
        enabled = folder / "cgroup.subtree_control"
        if enabled.exists() and "memory" in enabled.read_text():
            return folder / name / "memory.max"
    pytest.skip("no memory controller is enabled")


def test_a_growing_process_is_told_how_soon_it_meets_its_cgroups_limit():
    limit = limit_file_of_a_new_cgroup()
    if not os.access(limit.parents[1], os.W_OK):
        pytest.skip("cgroups are read-only here")
    program = launch(build("leaking.c"), "mapping")
    limit.parent.mkdir()
    try:
        limit.write_text(str(512 * MIB))  # minutes away at 2.5 MiB/s
        limit.with_name("cgroup.procs").write_text(str(program.pid))
        watcher = Watch(program.pid, interval="500ms")
        assert not findings(watcher.process(), "near-limit")
        program.go()

        def judge():
            assert any("512" in message for message in findings(watcher.process(), "near-limit"))
        eventually(judge, 30)
    finally:
        program.stop()
        limit.parent.rmdir()
