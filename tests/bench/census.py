"""Heaps of 1 to 10 GiB: how soon and how well they are measured, and what that costs."""

import time
from pathlib import Path
from typing import Any

from support import MEMWATCH, Meter, Program, build, mib, process_in, progress, stop_all, table

GIBIBYTES = (1, 3, 10)
WATCH_SECONDS = 45
STALL_SECONDS = 10


def available_gibibytes() -> float:
    lines = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    return int(lines["MemAvailable"].split()[0]) / 1024**2


def next_in_use(watch: Any, pid: int) -> int | None:
    in_use: int | None = (process_in(watch.next(), pid)["heap"] or {}).get("in_use_bytes")
    return in_use


def stalls(work: Any) -> str:
    work.go()
    time.sleep(STALL_SECONDS)
    figures = work.go()
    return f"{figures['stalled']:.1%}, {1000 * figures['longest']:.1f} ms"


def start_watch(pid: int) -> Any:
    return Program(MEMWATCH, "-p", pid, "--json", "-i", "100ms")


def measure(gibibytes: int) -> list[object]:
    progress(f"census: {gibibytes} GiB")
    work = Program(build("heaps.c"), "large", gibibytes * 1024)
    truth = work.next(300)["in_use"]

    started = time.monotonic()
    watch = start_watch(work.pid)
    first = None
    while first is None:
        assert time.monotonic() < started + WATCH_SECONDS, "the heap was never measured"
        first = next_in_use(watch, work.pid)
    first_seconds = time.monotonic() - started
    meter, last = Meter(watch.pid), first
    while time.monotonic() < started + WATCH_SECONDS:
        last = next_in_use(watch, work.pid) or last
    cost = meter.read()
    watch.stop()

    alone = stalls(work)
    start_watch(work.pid).next()
    watched = stalls(work)
    stop_all()
    return [f"{gibibytes} GiB", f"{first_seconds:.2f} s", f"{first / truth - 1:+.2%}",
            f"{last / truth - 1:+.2%}", f"{cost.cpu_percent:.1f}%", mib(cost.memory_bytes),
            alone, watched]


def run() -> list[str]:
    sizes = [size for size in GIBIBYTES if 1.2 * size < available_gibibytes()]
    lines = table(["Heap", "First estimate", "Its error", f"Error after {WATCH_SECONDS} s",
                   "memwatch CPU", "memwatch memory", "Stalls alone", "Stalls watched"],
                  [measure(size) for size in sizes])
    lines.append("Errors are of bytes in use, against mallinfo2, on a heap that is about half free."
                 " Stalls are the share of time lost, and the longest pause, in a thread that calls"
                 " mmap and munmap nonstop: the worst case.")
    if len(sizes) < len(GIBIBYTES):
        lines.append("Larger heaps did not fit in this machine's memory.")
    return lines
