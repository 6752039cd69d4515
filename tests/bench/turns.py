"""How long eight growing services wait for a verdict when the whole host shares one budget."""

import time

from support import MEMWATCH, Program, build, process_in, table

SERVICES = 8
LONGEST_SECONDS = 240


def run() -> list[str]:
    services = [Program(build("verdicts.c"), "statements") for _ in range(SERVICES)]
    for service in services:
        service.next()
        service.go()
    host = Program(MEMWATCH, "--json", "-i", "1s")
    began = time.monotonic()
    standing: dict[int, float] = {}
    while len(standing) < SERVICES and (seconds := time.monotonic() - began) < LONGEST_SECONDS:
        snapshot = host.next()
        standing = {service.pid: standing.get(service.pid, seconds) for service in services
                    if any(finding["kind"] == "leak"
                           for finding in process_in(snapshot, service.pid)["findings"])}
    return table(["Services", "With a verdict", "After"],
                 [[SERVICES, len(standing),
                   ", ".join(f"{at:.0f} s" for at in sorted(standing.values()))]])
