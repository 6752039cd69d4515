"""Whatever happens to memwatch, the target goes on and nothing stays in the kernel."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time

import pytest

from harness import (MEMWATCH, PATIENCE, Program, eventually, needs_root, process_in, sites_in,
                     stop_all)
from watching import (Traces, breakpoints, compiled, exactly, expect_live, finish, launch, start,
                      watch)

pytestmark = needs_root
ROUNDS = int(os.environ.get("STRESS_ROUNDS", 16))
SEED = int(os.environ.get("STRESS_SEED", 1))


def expect_unprobed(program):
    def judge():
        assert breakpoints(program.pid) == 0
    eventually(judge)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL],
                         ids=lambda ending: ending.name)
def test_nothing_is_left_in_the_kernel_or_the_target(ending):
    program = start("throttle.c")
    watcher = exactly(program)
    traces = Traces(watcher.pid)
    assert traces.objects and breakpoints(program.pid) > 0
    watcher.child.send_signal(ending)
    status = finish(watcher)
    if ending in (signal.SIGINT, signal.SIGTERM):
        assert status == 0
    traces.expect_gone()
    expect_unprobed(program)
    assert finish(program) == 0


def test_when_its_helpers_are_killed_memwatch_does_not_claim_to_trace():
    program = start("counting.c", "keep", 100, 64)
    watcher = watch(program)
    for helper in Traces(watcher.pid).pids[1:]:
        os.kill(helper, signal.SIGKILL)
    program.go()

    def judge():
        if watcher.child.poll() is not None:
            assert watcher.child.returncode == 1
            return
        tracing = watcher.process()["tracing"]
        assert tracing["allocations"] == 100 or tracing["reason"]
    eventually(judge)
    assert finish(program) == 0


def test_two_memwatches_each_count_once_and_one_outlives_the_other():
    program = start("counting.c", "keep", 100, 64)
    first, second = exactly(program), exactly(program)
    program.go()
    for watcher in (first, second):
        expect_live(watcher, "keep_blocks", 100, 64)
    traces = Traces(first.pid)
    first.child.kill()
    traces.expect_gone()
    program.go()
    program.go()
    assert expect_live(second, "keep_blocks", 100, 64)["tracing"]["allocations"] == 200


@pytest.mark.parametrize("restriction", [
    *(f"prlimit --nofile={count}" for count in (8, 24, 48, 96)),
    *(f"prlimit --as={mebibytes << 20}" for mebibytes in (48, 128, 400)),
    "prlimit --memlock=0",
    *(f"setpriv --bounding-set={capabilities}" for capabilities in (
        "-sys_admin", "-sys_admin,-bpf", "-sys_admin,-perfmon", "-sys_ptrace",
        "-sys_admin,-checkpoint_restore", "-sys_resource", "-dac_override,-dac_read_search"))])
def test_short_of_a_resource_or_capability_it_works_or_says_why_not(restriction):
    program = launch("setpriv", "--reuid=65534", compiled("throttle.c"))
    result = subprocess.run([*restriction.split(), MEMWATCH, "-p", str(program.pid), "--json",
                             "-i", "200ms", "-d", "1s"], capture_output=True, text=True,
                            timeout=60 * PATIENCE)
    assert result.returncode in (0, 1), result.stderr
    assert "libbpf:" not in result.stderr
    if result.returncode == 1:
        assert len(result.stderr.splitlines()) == 1, result.stderr
    else:
        process = process_in(json.loads(result.stdout.splitlines()[-1]), program.pid)
        assert process["footprint"]["resident_bytes"] > 0
        assert (sites_in(process, "make_pairs") or process["tracing"]["reason"]
                or process["unavailable"].get("sites") or result.stderr), process
    expect_unprobed(program)
    assert finish(program) == 0


def stress_round(chance):
    restless = ["restless.cpp", compiled("plugin.c", "-shared", "-fPIC")]
    interrupted = [["interrupted.c", mode]
                   for mode in ("alternate-stack", "fibers", "self-profiling")]
    target = start(*chance.choice([restless] * 3 + interrupted))
    options = chance.choice([[], ["--exact"], ["--exact"], ["--overhead", 20]])
    watchers = [Program(MEMWATCH, "-p", target.pid, "--json", "-i", "100ms", *options)
                for _ in range(chance.choice([1, 1, 1, 2]))]
    if chance.random() < 0.8:
        watchers[0].next()
    time.sleep(chance.uniform(0, 0.3))
    traces = [Traces(watcher.pid) for watcher in watchers]

    ending = chance.choice([None, signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGKILL])
    for held in traces if ending else []:
        for pid in held.pids if chance.random() < 0.3 else held.pids[:1]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, ending)
    time.sleep(chance.uniform(0, 0.05))
    assert (target.go(), finish(target)) == ({"failed": None}, 0)
    for watcher in watchers:
        # It fails with 1 if the target, or a helper of its own, went first.
        assert finish(watcher) in (0, 1, -(ending or 0))
    return traces


def test_attaching_detaching_and_killing_at_random_harms_no_target():
    traces = []
    for number in range(ROUNDS):
        print(f"seed {SEED}, round {number}")
        traces += stress_round(random.Random(f"{SEED} {number}"))
        stop_all()
        if len(traces) >= 50 or number == ROUNDS - 1:
            while traces:
                traces.pop().expect_gone()
