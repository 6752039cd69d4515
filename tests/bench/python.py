"""What a Python service loses to memwatch, to memray and to tracemalloc. It needs micromamba."""

import statistics
import subprocess
from pathlib import Path

from support import MEMWATCH, PROGRAMS, Program, Watch, progress, table

ROUNDS = 15
ENVIRONMENT = Path(MEMWATCH).parent / "pythons" / "memray"
PYTHON = ENVIRONMENT / "bin" / "python3"
OPTIONS = {"unwatched": [], "unwatched again": [], "memwatch": [],
           "memray": ["-m", "memray", "run", "--quiet", "--force", "-o", "/dev/null"],
           "tracemalloc, 25 frames": ["-X", "tracemalloc=25"]}


def run() -> list[str]:
    if not PYTHON.exists():
        progress("installing memray")
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", str(ENVIRONMENT), "-c",
                        "conda-forge", "python=3.12", "memray"], check=True, capture_output=True)
    services = {name: Program(PYTHON, "-B", *options, PROGRAMS / "orders.py")
                for name, options in OPTIONS.items()}
    for service in services.values():
        service.next(120)
    watch = Watch(services["memwatch"].pid, interval="1s")
    rounds = [{name: service.go()["seconds"] for name, service in services.items()}
              for _ in range(ROUNDS)]
    rows = []
    for name in list(OPTIONS)[1:]:
        low, middle, high = statistics.quantiles(
            [times[name] / times["unwatched"] for times in rounds])
        rows.append([name, f"{middle:.2f}", f"{low:.2f} to {high:.2f}"])
    sites = watch.process()["sites"]
    named = sum(site["samples"] for site in sites
                if any(frame["language"] for frame in site["stack"]))
    return [*table(["Tool", "Time, as a multiple of the unwatched run", "Quartiles"], rows),
            f"memwatch took {named:,} samples with Python frames."]
