"""What a watched process loses, measured inside it, and what memwatch itself uses."""

import contextlib
import os
import statistics
import time
from collections.abc import Iterator
from typing import Any

from support import Meter, Program, Redis, Watch, build, crowd, mib, progress, table

SECONDS = 14
BINS_IN_10_SECONDS = 100
SEVERAL = min(max(os.cpu_count() or 1, 2), 4)
TRIALS = 5


def loop(*arguments: object) -> Program:
    program = Program(build("stalls.c"), *arguments)
    program.next()
    return program


def losses(program: Program, threads: int) -> list[Any]:
    return [program.go(), *(program.next() for _ in range(threads - 1))]


def worst_10_seconds(threads: list[Any], kind: str) -> float:
    lost = max(sum(thread[kind][first:first + BINS_IN_10_SECONDS])
               for thread in threads for first in range(len(thread[kind])))
    return float(lost / 10)


def stall_cells(alone: list[Any], threads: list[Any]) -> list[object]:
    """The machine's own noise stalls an unwatched run too."""
    noise, lost = (worst_10_seconds(run, "running") for run in (alone, threads))
    waited = worst_10_seconds(threads, "all") - worst_10_seconds(alone, "all")
    pauses = [pause * 1000 for thread in threads for pause in thread["pauses"]] or [0]
    return [f"{noise:.2%}", f"{lost:.2%}", f"{lost - noise:.2%}", f"{waited:.2%}",
            f"{statistics.median(pauses):.1f} ms", f"{max(pauses):.1f} ms"]


def stall_rows() -> Iterator[list[object]]:
    for threads, others in ((1, 0), (SEVERAL, 0), (1, 1000)):
        progress(f"stalls of {threads} threads among {others} processes")
        with crowd(others):
            alone = losses(loop("stalls", threads, SECONDS), threads)
            program = loop("stalls", threads, SECONDS)
            watch = Watch(program.pid, interval="1s")
            meter = Meter(watch.pid)
            watched = losses(program, threads)
            cost, tracing = meter.read(), watch.process()["tracing"]
            watch.stop()
            yield [threads, others, *stall_cells(alone, watched),
                   f"{tracing['allocations'] / SECONDS:,.0f}", f"{cost.cpu_percent:.1f}%",
                   mib(cost.memory_bytes)]


@contextlib.contextmanager
def traced_exactly(program: Program, *options: str) -> Iterator[Watch]:
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(program.stop)
        watch = Watch(program.pid, *options, interval="1s")
        cleanup.callback(watch.stop)
        if watch.snapshot["processes"][0]["tracing"]["mode"] != "exact":
            raise RuntimeError("an idle process is not traced exactly")
        yield watch


def burst_ms() -> float:
    program = loop("stalls", 1, 0.5)
    with traced_exactly(program):
        time.sleep(2)
        return float(max(program.go()["pauses"]) * 1000)


def pair_us(program: Program) -> float:
    times = []
    for _ in range(TRIALS):
        start = time.monotonic()
        program.go()
        times.append((time.monotonic() - start) * 10)
    return statistics.median(times)


def exact_rows() -> Iterator[list[str]]:
    program = loop("pairs", 1)
    alone = pair_us(program)
    with traced_exactly(program, "--exact") as watch:
        yield ["`--exact`, added to a malloc and free", f"{pair_us(program) - alone:.2f} us"]
        seen = watch.process()["tracing"]["allocations"]
        yield ["`--exact`, allocations seen", f"{seen:,} of {TRIALS * 100_000:,}"]


def redis_rows() -> Iterator[list[str]]:
    server = Redis()
    server.load(keys=100_000)
    times = []
    for trial in range(TRIALS):
        start = time.monotonic()
        watch = Watch(server.pid, interval="1s")
        times.append(time.monotonic() - start)
        if trial < TRIALS - 1:
            watch.stop()
    yield ["First table on a loaded redis", spread(times, "s")]
    meter = Meter(watch.pid)
    time.sleep(10)
    cost = meter.read()
    yield ["memwatch on a loaded redis", f"{cost.cpu_percent:.1f}% of a core, "
           f"{mib(cost.resident_bytes)} resident, {mib(cost.map_bytes)} of maps"]


def spread(values: list[float], unit: str) -> str:
    return f"median {statistics.median(values):.2f} {unit}, worst {max(values):.2f} {unit}"


def run() -> list[str]:
    stalls = table(["Threads", "Others mapping libc", "Lost unwatched", "Lost watched",
                    "Difference", "With waits for a core", "Median pause", "Longest pause",
                    "Samples a second", "Own CPU", "Own memory"], stall_rows())
    burst = ["A sudden burst, until the probes are out",
             spread([burst_ms() for _ in range(TRIALS)], "ms")]
    return ["A malloc-bound loop at the default budget: the worst 10 s of its worst thread.", "",
            *stalls, *table(["Measure", "Result"], [burst, *exact_rows(), *redis_rows()])]
