"""Leaks found, wrong suspects, false alarms and time to verdict, at the default budget.

LEAKS=name,... picks programs. LEAK_SECONDS sets how long each is watched at most.
"""

import contextlib
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from support import (PROGRAMS, Program, Redis, Watch, build, functions, process_in, progress,
                     table)

WATCH_SECONDS = float(os.environ.get("LEAK_SECONDS", 30))
# A verdict has to stand this long, and its rate is read at the end.
CONFIRM_SECONDS = 5
AT_A_TIME = 2


@dataclass
class Target:
    pid: int
    begin: Callable[[], object]
    leaked_bytes: Callable[[], int]


Start = Callable[[contextlib.ExitStack], Target]


@dataclass(frozen=True)
class Case:
    name: str
    shape: str
    start: Start
    # A right suspect has one of these in its stack. A healthy program has none.
    guilty: tuple[str, ...] = ()
    # Until then the program really grows, so that an alarm is not false.
    settled_seconds: float = 0


def speaking(cleanup: contextlib.ExitStack, *argv: str, preload: str = "") -> Target:
    child = Program(*argv, env={**os.environ, "LD_PRELOAD": preload})
    cleanup.callback(child.stop)
    child.next()
    return Target(child.pid, child.go, lambda: int(child.go()["leaked_bytes"]))


def program(command: str, preload: str = "") -> Start:
    source, *arguments = command.split()
    return lambda cleanup: speaking(cleanup, build(source), *arguments, preload=preload)


def python_appending(cleanup: contextlib.ExitStack) -> Target:
    return speaking(cleanup, sys.executable, PROGRAMS / "appending.py")


def redis_filling(cleanup: contextlib.ExitStack) -> Target:
    server = Redis()
    cleanup.callback(server.stop)
    before = server.info("used_memory")
    return Target(server.pid, lambda: cleanup.callback(server.load(keys=10**9).stop),
                  lambda: int(server.info("used_memory") - before))


def leak(name: str, shape: str, command: str = "", preload: str = "") -> Case:
    return Case(name, shape, program(command or f"leaking.c {name}", preload), ("guilty_",))


def healthy(name: str, shape: str, command: str = "", preload: str = "",
            settled_seconds: float = 0) -> Case:
    return Case(name, shape, program(command or f"healthy.c {name}", preload), (), settled_seconds)


CASES = [
    leak("same-size", "1 call in 1,000, among churn of the same size"),
    leak("mixed-sizes", "1 call in 1,000, among churn of the same mixed sizes"),
    leak("some-calls", "a site that frees 199 of its 200 blocks"),
    leak("rare-heap", "96 KiB ten times a second, malloc-bound", "leaking.c rare 98304 0.1 1"),
    leak("rare-mapped", "1 MiB twice a second, malloc-bound", "leaking.c rare 1048576 0.5 1"),
    leak("batches", "5,000 small blocks every 2 s, malloc-bound", "leaking.c rare 400 2 5000"),
    leak("growing-buffer", "one buffer that realloc grows, malloc-bound"),
    leak("mapping", "1 mmap in 11 is never unmapped"),
    leak("slow", "2 kB/s in a quiet process"),
    leak("light-server", "a strdup per request in a mostly sleeping server"),
    leak("late-in-request", "after the 2,000th call of each request, in a mostly sleeping server"),
    leak("threads", "one of four busy threads"),
    leak("thread-per-job", "threads that each live for one job"),
    leak("leaking-pool", "1 call in 200, beside a churning 130 MB pool", "leaking.c large-pool"),
    leak("sessions", "a std::map of objects", "containers.cpp sessions"),
    leak("history", "a std::deque of strings", "containers.cpp history"),
    leak("jemalloc", "as same-size", "leaking.c same-size", "libjemalloc.so.2"),
    leak("tcmalloc", "as mixed-sizes", "leaking.c mixed-sizes", "libtcmalloc_minimal.so.4"),
    leak("mimalloc", "as sessions", "containers.cpp sessions", "libmimalloc.so"),
    Case("redis", "Debian's redis-server being filled", redis_filling,
         ("setGenericCommand", "processMultibulkBuffer")),
    Case("python", "Debian's python3 appending to a list", python_appending,
         ("PyByteArray_Resize",)),
    healthy("steady", "malloc-bound churn"),
    healthy("quiet", "200 calls a second"),
    healthy("warm-up", "loads 30 MB in 3 s, then churns"),
    healthy("cache", "fills in 4 s, then evicts its oldest", "healthy.c cache 4"),
    healthy("slow-cache", "fills in 12 s; judged from 22 s on", "healthy.c cache 12",
            settled_seconds=22),
    healthy("sawtooth", "frees everything every 2 s", "healthy.c sawtooth 2"),
    healthy("slow-sawtooth", "frees everything every 6 s", "healthy.c sawtooth 6"),
    healthy("bursts", "30 MB at random times, idle between"),
    healthy("large-pool", "a churning 130 MB pool"),
    healthy("compaction", "merges small blocks into large ones"),
    healthy("producer", "one thread allocates, another frees"),
    healthy("mappings", "a ring of 64 mappings"),
    healthy("rebuilt-buffer", "a buffer that realloc grows, again and again"),
    healthy("bounded", "a std::map of 20,000 objects", "containers.cpp bounded"),
    healthy("jemalloc-pool", "as large-pool", "healthy.c large-pool", "libjemalloc.so.2"),
]


@dataclass
class Outcome:
    case: Case
    verdict_seconds: float | None = None
    true_rate: float = 0
    reported_rate: float = 0
    mode: str = ""
    # The innermost functions of each wrong suspect, and when it was first named.
    wrong: dict[str, float] = field(default_factory=dict)

    def judge(self, process: Any, seconds: float) -> None:
        self.mode = process["tracing"]["mode"]
        rates = []
        for site in process["sites"]:
            if not site["suspect"]:
                continue
            names = functions(site)
            if any(guilty in name for guilty in self.case.guilty for name in names):
                rates.append(site["growth_bytes_per_second"] or 0)
            elif seconds >= self.case.settled_seconds:
                self.wrong.setdefault(" < ".join(name[:40] for name in names[:3]), seconds)
        self.reported_rate = sum(rates)
        if not rates:
            self.verdict_seconds = None
        elif self.verdict_seconds is None:
            self.verdict_seconds = seconds

    def deadline(self) -> float:
        if self.verdict_seconds is None:
            return WATCH_SECONDS
        return self.verdict_seconds + CONFIRM_SECONDS

    def rate_error(self) -> float:
        return self.reported_rate / self.true_rate - 1

    def wrong_suspects(self) -> str:
        return "; ".join(f"`{name}` at {at:.0f} s" for name, at in self.wrong.items()) or "none"


def observe(case: Case) -> Outcome:
    outcome = Outcome(case)
    with contextlib.ExitStack() as cleanup:
        target = case.start(cleanup)
        watch = Watch(target.pid, interval="1s")
        cleanup.callback(watch.stop)
        target.begin()
        start = time.monotonic()
        while time.monotonic() - start < outcome.deadline():
            outcome.judge(process_in(watch.next(), target.pid), time.monotonic() - start)
        outcome.true_rate = target.leaked_bytes() / (time.monotonic() - start)
    progress(" | ".join(map(str, leak_row(outcome) if case.guilty else healthy_row(outcome))))
    return outcome


def leak_row(outcome: Outcome) -> list[object]:
    found = outcome.verdict_seconds is not None
    return [outcome.case.name, outcome.case.shape, outcome.mode,
            f"{outcome.verdict_seconds:.0f} s" if found else "missed",
            f"{outcome.true_rate / 1000:,.0f} kB/s",
            f"{outcome.rate_error():+.0%}" if found else None, outcome.wrong_suspects()]


def healthy_row(outcome: Outcome) -> list[object]:
    return [outcome.case.name, outcome.case.shape, outcome.mode, outcome.wrong_suspects()]


def summary(leaking: list[Outcome], sound: list[Outcome]) -> Iterator[str]:
    found = [outcome for outcome in leaking if outcome.verdict_seconds is not None]
    yield (f"Found {len(found)} of {len(leaking)} leaks within {WATCH_SECONDS:.0f} s, with a wrong "
           f"suspect in {sum(bool(outcome.wrong) for outcome in leaking)}. False alarms in "
           f"{sum(bool(outcome.wrong) for outcome in sound)} of {len(sound)} healthy programs.")
    if found:
        seconds = statistics.median(outcome.verdict_seconds or 0 for outcome in found)
        errors = [abs(outcome.rate_error()) for outcome in found]
        yield (f"Median time to verdict {seconds:.0f} s. Rate error: median "
               f"{statistics.median(errors):.0%}, worst {max(errors):.0%}.")


def chosen() -> list[Case]:
    by_name = {case.name: case for case in CASES}
    names = os.environ.get("LEAKS", "").replace(",", " ").split()
    for name in set(names) - set(by_name):
        sys.exit(f"There is no program {name}: choose from {', '.join(by_name)}.")
    return [by_name[name] for name in names] or CASES


def run() -> list[str]:
    with ThreadPoolExecutor(AT_A_TIME) as pool:
        outcomes = list(pool.map(observe, chosen()))
    leaking = [outcome for outcome in outcomes if outcome.case.guilty]
    sound = [outcome for outcome in outcomes if not outcome.case.guilty]
    return [*table(["Leaking", "Shape", "Mode", "Verdict", "True rate", "Rate error",
                    "Wrong suspects"], map(leak_row, leaking)),
            *table(["Healthy", "Shape", "Mode", "False alarms"], map(healthy_row, sound)),
            *summary(leaking, sound)]
