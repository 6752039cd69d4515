"""How much longer work takes that is bound by syscalls or by starting processes.

Each workload runs unwatched and watched in alternating rounds.
"""

import math
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from support import PROGRAMS, Meter, Program, Redis, Watch, build, progress, table

ROUNDS = 12
SHELL_LOOP = 'i=0; while [ $i -lt 3000 ]; do /bin/true; i=$((i + 1)); done'
OBJECTS = 30


@dataclass(frozen=True)
class Workload:
    name: str
    watched_pid: int
    work: Callable[[], object]


def shell(command: str) -> Program:
    """Runs `command` for each line, and ends if it fails."""
    return Program("sh", "-c", f'while read -r _; do {command} || exit; echo "{{}}"; done')


def workloads(folder: Path) -> Iterator[Workload]:
    echo = Program(build("echo.c"), 500_000)
    echo.next()
    yield Workload("A syscall-bound target", echo.pid, echo.go)
    yield Workload("A syscall-bound bystander", Program("sleep", 3600).pid, echo.go)

    server = Redis()
    load = server.benchmark("-t", "set", "-r", 100_000, "-d", 200, "-c", 4, "-n", 75_000)
    yield Workload("redis, unpipelined", server.pid,
                   lambda: subprocess.run(load, check=True, capture_output=True))

    loop = shell(SHELL_LOOP)
    yield Workload("A shell loop", loop.pid, loop.go)

    (folder / "Makefile").write_text(
        f".PHONY: all\nall: {' '.join(f'{number}.o' for number in range(OBJECTS))}\n"
        f"%.o:\n\tgcc -O2 -D_GNU_SOURCE -c {PROGRAMS}/stalls.c -o /dev/null\n")
    make = shell(f"make -s -j2 -C {folder} </dev/null")
    yield Workload("`make -j2`", make.pid, make.go)


def seconds_of(workload: Workload) -> float:
    began = time.monotonic()
    workload.work()
    return time.monotonic() - began


def mean_change(ratios: list[float]) -> str:
    """With two standard errors."""
    error = 2 * statistics.stdev(ratios) / math.sqrt(len(ratios))
    return f"{statistics.mean(ratios) - 1:+.1%} ± {error:.1%}"


def row(workload: Workload) -> list[str]:
    progress(workload.name)
    workload.work()
    alone, at_first, later, own_cpu = [seconds_of(workload)], [], [], []
    for _ in range(ROUNDS):
        watch = Watch(workload.watched_pid, interval="1s")
        first = seconds_of(workload)
        meter = Meter(watch.pid)
        second = seconds_of(workload)
        own_cpu.append(meter.read().cpu_percent)
        watch.stop()
        # The machine's speed drifts, so each round is compared with the runs on both sides.
        alone.append(seconds_of(workload))
        at_first.append(first / statistics.mean(alone[-2:]))
        later.append(second / statistics.mean(alone[-2:]))
    return [workload.name, f"{statistics.median(alone):.1f} s", mean_change(at_first),
            mean_change(later), f"{statistics.median(own_cpu):.1f}%"]


def run() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(workload) for workload in workloads(Path(folder))]
    return [f"At the default budget, in {ROUNDS} rounds. The work is done twice under memwatch: "
            "the first time pays the bursts that the budget allows as it attaches.", "",
            *table(["Workload", "Unwatched", "First time", "Second time", "Own CPU"], rows)]
