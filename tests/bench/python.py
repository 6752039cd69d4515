"""What a Python service loses to memwatch, to memray and to tracemalloc. It needs micromamba.

Copies of the service take turns, so that the machine's drift hits all alike.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support import MEMWATCH, PROGRAMS, Program, Watch, progress, table

SECONDS = 110
# The budget is for any 10 s. In a shorter turn, memwatch would spend what it saved in between.
LONG_TURN_SECONDS = 10
LONG_TURNS = ("unwatched", "unwatched again", "memwatch")
ENVIRONMENT = Path(MEMWATCH).parent / "pythons" / "memray"
PYTHON = ENVIRONMENT / "bin" / "python3"


def start_services(folder: str) -> dict[str, Program]:
    options = {"unwatched": [], "unwatched again": [], "memwatch": [],
               "memray": ["-m", "memray", "run", "--quiet", "--no-compress", "-o", f"{folder}/out"],
               "tracemalloc, 1 frame": ["-X", "tracemalloc=1"],
               "tracemalloc, 25 frames": ["-X", "tracemalloc=25"]}
    services = {name: Program(PYTHON, "-B", *flags, PROGRAMS / "orders.py")
                for name, flags in options.items()}
    for service in services.values():
        service.next(120)
    return services


def take_turn(service: Program, seconds: float) -> float:
    """The mean time of a batch of requests."""
    batches = [float(service.go()["seconds"])]
    while sum(batches) < seconds:
        batches.append(service.go()["seconds"])
    return statistics.mean(batches)


def take_turns(services: dict[str, Program]) -> list[dict[str, float]]:
    """Each round goes the other way, so that no service always follows the same one."""
    rounds: list[dict[str, float]] = []
    order, deadline = list(services), time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        rounds.append({name: take_turn(services[name], LONG_TURN_SECONDS * (name in LONG_TURNS))
                       for name in order})
        order.reverse()
    return rounds


def row(name: str, rounds: list[dict[str, float]]) -> list[str]:
    ratios = [times[name] / times["unwatched"] for times in rounds]
    return [name, f"{statistics.median(ratios):.3f}", f"{min(ratios):.2f} to {max(ratios):.2f}"]


def run() -> list[str]:
    if not PYTHON.exists():
        progress("installing memray")
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", str(ENVIRONMENT), "-c",
                        "conda-forge", "python=3.12", "memray"], check=True, capture_output=True)
    with tempfile.TemporaryDirectory(prefix="memwatch-memray-") as folder:
        services = start_services(folder)
        watch = Watch(services["memwatch"].pid, interval="1s")
        rounds = take_turns(services)
        process = watch.process()
    samples = sum(site["samples"] for site in process["sites"]
                  if any(frame["language"] for frame in site["stack"]))
    assert samples, f"memwatch saw no Python frames: {process['tracing']}"
    return [*table(["Tool", "Time, as a multiple of the unwatched", "Range of the rounds"],
                   [row(name, rounds) for name in list(services)[1:]]),
            f"{len(rounds)} rounds. memwatch's mode was {process['tracing']['mode']}, and it took "
            f"{samples:,} samples with Python frames."]
