"""The whole-system view beside top and smem, and what other processes lose while it runs."""

import contextlib
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator

from support import MEMWATCH, Meter, Program, build, crowd, mib, progress, table

CROWDS = (100, 1000, 10000)
REFRESHES = 10
LIVE_TOOLS = {"memwatch": [MEMWATCH, "--batch", "-i", "1"], "top": ["top", "-b", "-d", "1"]}
OPERATIONS = ("getppid", "mmap and munmap", "fork, exit and wait")
ROUNDS = 9


@contextlib.contextmanager
def printing(argv: list[str]) -> Iterator[tuple[int, float]]:
    """Runs a tool. Gives its PID and the seconds that it took to print something."""
    with tempfile.TemporaryFile() as output:
        start = time.monotonic()
        with subprocess.Popen(argv, stdout=output, stdin=subprocess.DEVNULL) as tool:
            try:
                while os.fstat(output.fileno()).st_size == 0:
                    if tool.poll() is not None or time.monotonic() - start > 60:
                        raise RuntimeError(f"{argv[0]} printed nothing")
                    time.sleep(0.005)
                yield tool.pid, time.monotonic() - start
            finally:
                tool.terminate()


def live_cost(argv: list[str]) -> list[str]:
    with printing(argv) as (pid, first_seconds):
        time.sleep(2)
        meter = Meter(pid)
        time.sleep(REFRESHES)
        cost = meter.read()
    return [f"{first_seconds:.2f} s", f"{cost.cpu_percent * 10:.1f} ms", mib(cost.memory_bytes)]


def smem_cost() -> list[str]:
    """smem prints one table and ends, so that a refresh is a whole run."""
    start = time.monotonic()
    with subprocess.Popen(["smem"], stdout=subprocess.DEVNULL) as smem:
        usage: resource.struct_rusage = os.wait4(smem.pid, 0)[2]
    return [f"{time.monotonic() - start:.2f} s",
            f"{(usage.ru_utime + usage.ru_stime) * 1000:.1f} ms", mib(usage.ru_maxrss * 1024)]


def refresh_rows() -> Iterator[list[object]]:
    for count in CROWDS:
        progress(f"{count} processes")
        with crowd(count):
            for name, argv in LIVE_TOOLS.items():
                yield [f"{count:,}", name, *live_cost(argv)]
            yield [f"{count:,}", "smem", *smem_cost()]


def operation_ns(bystander: Program) -> list[float]:
    times = [bystander.go(), bystander.next(), bystander.next()]
    bystander.next()
    return [answer["ns"] for answer in times]


def bystander_rows() -> Iterator[list[object]]:
    """Each watched run is compared with the unwatched runs just before and after it."""
    bystander, other = Program(build("bystander.c")), Program("cat")
    bystander.next()
    watchers = {"another process": [MEMWATCH, "--batch", "-p", str(other.pid)],
                "every process": [MEMWATCH, "--batch"]}
    alone = [operation_ns(bystander)]
    ratios: dict[str, list[list[float]]] = {name: [] for name in watchers}
    for _ in range(ROUNDS):
        for name, argv in watchers.items():
            with printing(argv):
                watched = operation_ns(bystander)
            alone.append(operation_ns(bystander))
            ratios[name].append([2 * during / (before + after)
                                 for during, before, after in zip(watched, *alone[-2:])])
    for index, operation in enumerate(OPERATIONS):
        yield [operation, f"{statistics.median(times[index] for times in alone):,.0f} ns",
               *(slowdown([ratio[index] for ratio in rounds]) for rounds in ratios.values())]


def slowdown(ratios: list[float]) -> str:
    low, middle, high = statistics.quantiles(ratios)
    return f"{middle - 1:+.1%} ({low - 1:+.1%} to {high - 1:+.1%})"


def run() -> list[str]:
    return [*table(["Processes", "Tool", "First table", "CPU per refresh", "Memory"],
                   refresh_rows()),
            f"Time per operation of a bystander: the median of {ROUNDS} rounds, and its quartiles.",
            "",
            *table(["Loop", "Alone", "memwatch watches another process",
                    "memwatch watches every process"], bystander_rows())]
