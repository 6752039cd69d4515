"""What it costs to account for memory outside the heap: large processes, and many cgroups."""

import os
import shutil
import time
from pathlib import Path

from guest import Guest
from support import MIB, Meter, Program, Watch, build, mib, progress, table

WATCH_SECONDS = 12
# Descriptors, mappings and MiB.
SHAPES = [(0, 0, 200), (0, 0, 2048), (100_000, 0, 0), (0, 60_000, 0)]
CGROUPS = [int(count) for count in os.environ.get("CGROUPS", "200").split()]
SETTLE_SECONDS = 30
DAEMON_SECONDS = 30


def asleep_percent(pid: int, seconds: float) -> float:
    """Time that it neither ran nor waited for a CPU. It never sleeps but to wait for a lock."""
    def awake() -> float:
        return sum(map(int, Path(f"/proc/{pid}/schedstat").read_text().split()[:2])) / 1e9
    start, before = time.monotonic(), awake()
    time.sleep(seconds)
    return 100 * (1 - (awake() - before) / (time.monotonic() - start))


def process_row(descriptors: int, mappings: int, size_mib: int) -> list[object]:
    progress(f"a process with {descriptors:,} descriptors, {mappings:,} mappings, {size_mib} MiB")
    program = Program(build("outside.c"), "busy", descriptors, mappings, size_mib)
    opened = program.next(120)["descriptors"]
    alone = asleep_percent(program.pid, WATCH_SECONDS / 3)
    watcher = Watch(program.pid, "--overhead", 0, interval="1s")
    meter = Meter(watcher.pid)
    watched = asleep_percent(program.pid, WATCH_SECONDS)
    cost = meter.read()
    footprint = watcher.process()["footprint"]
    assert footprint["private_bytes"] >= 0.95 * size_mib * MIB
    assert footprint["open_file_bytes"] == 0
    watcher.stop()
    program.stop()
    return [f"{opened:,}", f"{mappings:,}", mib(size_mib * MIB), f"{alone:.2f}%",
            f"{watched:.2f}%", f"{cost.cpu_percent:.2f}%"]


def daemon_row(cgroups: int) -> list[object]:
    progress(f"the daemon in a guest with {cgroups:,} cgroups")
    with Guest(memory_mib=768 + cgroups) as guest:
        program = shutil.copy(build("outside.c", "-static"), guest.folder)
        said = guest.run(f"""
            cp {program} $MEMWATCH /run
            (cd /sys/fs/cgroup; /run/outside tenants {cgroups}) >/dev/null
            /run/{guest.memwatch.name} serve --config /dev/null --state-dir /run/state 2>log &
            spent() {{ cat /proc/$!/task/*/schedstat | /guest/busybox awk '{{n += $1}}
                END {{printf "%.0f\\n", n}}'; cut -d' ' -f1 /proc/uptime; }}
            scrape() {{
                for _ in $(seq $(($1 / 15))); do
                    sleep 15
                    /guest/busybox wget -qO/run/metrics http://127.0.0.1:9847/metrics
                done
            }}
            scrape {SETTLE_SECONDS}
            spent
            scrape {DAEMON_SECONDS}
            spent
            grep VmRSS /proc/$!/status | tr -dc '0-9\\n'
            $MEMWATCH --json -d 2 --overhead 0 | tail -1 | grep -o '"unit":"tenant' | wc -l
        """, seconds=3000).stdout
    cpu_before, began, cpu_after, ended, resident_kib, listed = map(float, said.split())
    return [f"{5 * cgroups:,}", f"{cgroups:,}", f"{listed:,.0f}",
            f"{100 * (cpu_after - cpu_before) / 1e9 / (ended - began):.2f}%",
            mib(resident_kib * 1024)]


def run() -> list[str]:
    return ["A process that makes mapping calls without a pause, and so waits whenever memwatch "
            "holds its mmap lock. No probes are placed.", "",
            *table(["Descriptors", "Mappings", "Touched", "Asleep, alone", "Asleep, watched",
                    "memwatch's CPU"], [process_row(*shape) for shape in SHAPES]),
            "The daemon, scraped every 15 s, in an emulated guest whose clock gives each "
            "instruction 2 ns: several times slower than a real core. `CGROUPS='200 2000'` adds "
            "the larger size.", "",
            *table(["Processes", "Cgroups", "Listed in 2 s", "CPU, of that core", "Resident"],
                   map(daemon_row, CGROUPS))]
