"""Leaks too rare for windows are found by watchpoints on the size that grows."""

import os
import time

import pytest

from harness import PATIENCE, Watch, functions, needs_root, sites_in
from probing import holds_perf_event
from watching import PRELOADS, only_on_x86, start

pytestmark = [needs_root, only_on_x86, pytest.mark.alone]
# Windows see a few thousand calls a second, so they would need minutes for one of these.
ONE_IN = 1_000_000


def test_one_block_in_a_million_is_named_with_its_rate():
    cases = [("thread", 900, ""), ("calloc", 5000, ""), ("malloc", 5000, PRELOADS["jemalloc"])]
    programs = [start("needle.c", how, size, ONE_IN, LD_PRELOAD=preload)
                for how, size, preload in cases]
    began = time.monotonic()
    for program in programs:
        for thread in os.listdir(f"/proc/{program.pid}/task"):
            os.setpriority(os.PRIO_PROCESS, int(thread), 5)
    watchers = [Watch(program.pid, "--holders", "never", interval="500ms") for program in programs]

    for program, watcher, (_, size, _) in zip(programs, watchers, cases):
        def judge(process):
            # jemalloc's flushes of the watched bin run inside this caller's calls.
            if any(site["growth_bytes_per_second"] for site in sites_in(process, "use_scratch")):
                pytest.fail("a site that keeps nothing was given a rate")
            suspects = [site for site in process["sites"] if site["suspect"]]
            assert suspects, process["findings"]
            return suspects
        suspects = watcher.until(judge, 150)
        assert {functions(site)[0] for site in suspects} == {"keep_needle"}
        true_rate = program.go()["kept"] * size / (time.monotonic() - began)
        process = watcher.process()
        assert sum(site["growth_bytes_per_second"] for site in sites_in(process, "keep_needle")
                   ) == pytest.approx(true_rate, rel=0.6)


@pytest.mark.parametrize("chore", ["fill", "sleep"])
def test_watchpoints_are_mostly_out_of_a_thread_that_they_would_slow(chore):
    program = start("needle.c", chore, 5000, ONE_IN)
    watcher = Watch(program.pid, "--holders", "never", interval="1s")
    deadline = time.monotonic() + 90 * PATIENCE
    while not holds_perf_event(watcher.pid):
        assert time.monotonic() < deadline
        time.sleep(0.002)

    looks = []
    for _ in range(1000):
        looks.append(bool(holds_perf_event(watcher.pid)))
        time.sleep(0.005)
    assert sum(looks) < 0.3 * len(looks)
