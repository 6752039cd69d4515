"""The daemon's cost beside prometheus-process-exporter's, over the same scrapes."""

import socket
import statistics
import subprocess
import tempfile
import time
from http.client import HTTPConnection

from serving import Daemon
from support import Cost, Meter, Program, build, crowd, eventually, mib, progress, table

SCRAPE_INTERVAL_SECONDS = 5
SCRAPES = 6
SETTLE_SECONDS = 15


def scrape_seconds(address: str) -> float:
    start = time.monotonic()
    connection = HTTPConnection(address, timeout=120)
    try:
        connection.request("GET", "/metrics")
        response = connection.getresponse()
        assert response.status == 200 and response.read()
    except ConnectionError as error:
        raise AssertionError(f"{address} does not answer") from error
    finally:
        connection.close()
    return time.monotonic() - start


def start_exporter() -> tuple[Program, str]:
    """With its defaults, and one group for each program, as memwatch has."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with tempfile.NamedTemporaryFile("w") as config:
        config.write('process_names: [{name: "{{.ExeBase}}", cmdline: [".+"]}]\n')
        config.flush()
        exporter = Program("prometheus-process-exporter", "-config.path", config.name,
                           "-web.listen-address", address, stderr=subprocess.DEVNULL)
        eventually(lambda: scrape_seconds(address), 120)
    return exporter, address


def measure(*tools: tuple[int, str]) -> list[tuple[Cost, float]]:
    """Each tool's cost and median scrape, while all are scraped in turn."""
    meters = [Meter(pid) for pid, _ in tools]
    rounds = []
    for _ in range(SCRAPES):
        rounds.append([scrape_seconds(address) for _, address in tools])
        time.sleep(max(0, SCRAPE_INTERVAL_SECONDS - sum(rounds[-1])))
    return [(meter.read(), statistics.median(times)) for meter, times in zip(meters, zip(*rounds))]


def row(count: int, tool: str, measured: tuple[Cost, float], peer: Cost | None) -> list[object]:
    cost, scrape = measured
    return [f"{count:,}", tool, f"{cost.cpu_percent:.2f}%",
            peer and f"{cost.cpu_percent / peer.cpu_percent:.3f}", mib(cost.resident_bytes),
            mib(cost.map_bytes), f"{1000 * scrape:.1f} ms"]


def measure_with_a_leak(daemon: Daemon) -> tuple[Cost, float]:
    leaking = Program(build("leaking.c"), "same-size")
    leaking.next()
    leaking.go()
    measured, = measure((daemon.pid, daemon.address))
    daemon.until(lambda metrics: metrics.sum("leak_bytes_per_second", name="leaking"), 30)
    leaking.stop()
    return measured


def rows_at(count: int, with_leak: bool) -> list[list[object]]:
    progress(f"the daemon and the exporter at {count:,} processes")
    with crowd(count), tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder)
        time.sleep(SETTLE_SECONDS)
        assert daemon.metrics().sum("processes", name="crowd") == count + 1
        exporter, address = start_exporter()
        ours, theirs = measure((daemon.pid, daemon.address), (exporter.pid, address))
        exporter.stop()
        rows = [row(count, "prometheus-process-exporter", theirs, None),
                row(count, "memwatch serve", ours, theirs[0])]
        if with_leak:
            rows.append(row(count, "memwatch serve, finding a leak in a malloc-bound process",
                            measure_with_a_leak(daemon), theirs[0]))
        daemon.stop()
    return rows


def run() -> list[str]:
    return [f"Idle processes; both tools have their defaults, and are scraped {SCRAPES} times, "
            f"every {SCRAPE_INTERVAL_SECONDS} s or as fast as the exporter answers.", "",
            *table(["Processes", "Tool", "CPU, of one core", "CPU / exporter's", "Resident",
                    "BPF maps", "Median scrape"],
                   [*rows_at(1000, with_leak=True), *rows_at(10000, with_leak=False)])]
