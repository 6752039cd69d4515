"""The daemon under a steady stream of short-lived processes: nothing of it may grow."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from serving import Daemon, Metrics
from support import MIB, Cost, Meter, crowd, family, mib, progress, table

SECONDS = int(os.environ.get("SOAK_SECONDS", 600))
STARTS_PER_SECOND = 100
ROWS = 10
# Most end at once, and some are there for several snapshots.
COMMANDS = [["true"]] * 8 + [["sleep", "0.5"], ["sleep", "7"]]


@dataclass(frozen=True)
class Reading:
    started: int
    cost: Cost
    descriptors: int
    series: int


class Churn(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.started = 0
        self.done = threading.Event()

    def run(self) -> None:
        running: list[subprocess.Popen[bytes]] = []
        start = time.monotonic()
        while not self.done.wait(start + self.started / STARTS_PER_SECOND - time.monotonic()):
            running.append(subprocess.Popen(COMMANDS[self.started % len(COMMANDS)]))
            running = [child for child in running if child.poll() is None]
            self.started += 1
        for child in running:
            child.wait()


def counters(metrics: Metrics) -> dict[str, float]:
    return {f"{name}{labels}": value for name, labels, value in metrics.samples
            if name.endswith("_total")}


def scrape_for(daemon: Daemon, seconds: int, last: Metrics) -> Metrics:
    for _ in range(seconds):
        time.sleep(1 - time.monotonic() % 1)
        before, last = counters(last), daemon.metrics()
        fallen = [key for key, value in counters(last).items() if value < before.get(key, 0)]
        assert not fallen, f"counters fell: {fallen}"
    return last


def verdict(readings: list[Reading]) -> str:
    """Workers come and go, so the halves are compared by their highest readings."""
    def rise(figure: Callable[[Reading], int]) -> int:
        return max(map(figure, readings[ROWS // 2:])) - max(map(figure, readings[:ROWS // 2]))
    growth = rise(lambda reading: reading.cost.memory_bytes)
    descriptors = rise(lambda reading: reading.descriptors)
    series = rise(lambda reading: reading.series)
    flat = growth < MIB and descriptors <= 8 and series <= readings[0].series / 10
    return (f"{'Flat' if flat else 'Not flat'}: from the first half's peak to the second's, memory "
            f"changed by {mib(growth)}, descriptors by {descriptors} and series by {series}.")


def run() -> list[str]:
    readings = []
    with crowd(1000), tempfile.TemporaryDirectory() as folder:
        daemon, churn = Daemon(folder), Churn()
        metrics = daemon.metrics()
        churn.start()
        try:
            for row in range(ROWS):
                progress(f"soak: {row * SECONDS // ROWS} of {SECONDS} s")
                meter = Meter(daemon.pid)
                metrics = scrape_for(daemon, SECONDS // ROWS, metrics)
                descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in family(daemon.pid))
                readings.append(Reading(churn.started, meter.read(), descriptors,
                                        len(metrics.samples)))
        finally:
            churn.done.set()
            churn.join()
        daemon.stop()
    return [f"1,000 idle processes, {STARTS_PER_SECOND} starts a second and a scrape every second. "
            f"No counter fell; {metrics.sum('lost_total'):.0f} events were lost.", "",
            *table(["Seconds", "Processes started", "CPU, of one core", "Resident", "BPF maps",
                    "Descriptors", "Series"],
                   [[row * SECONDS // ROWS, f"{reading.started:,}",
                     f"{reading.cost.cpu_percent:.2f}%", mib(reading.cost.resident_bytes),
                     mib(reading.cost.map_bytes), reading.descriptors, reading.series]
                    for row, reading in enumerate(readings, 1)]),
            verdict(readings)]
