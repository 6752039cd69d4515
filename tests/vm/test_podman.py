"""A leak in a real container, seen by the daemon as a unit and as a container of its own."""

import json
import os
import re
import shutil
import subprocess
import tarfile

import pytest

from guest import Guest
from harness import MIB, build, functions
from serving import Metrics
from shell import INSTALL_UNIT, SHELL_HELPERS

pytestmark = pytest.mark.skipif("KERNELS" not in os.environ,
                                reason="slow: make test-kernels runs it")
# How the manual starts each, how it is stopped, and where it keeps its reports.
DAEMONS = {
    "unit": ("systemctl start memwatch", "systemctl stop memwatch", "/var/lib/memwatch"),
    "container": ("podman run -d --name memwatch --privileged --pid=host --network=host "
                  "-v memwatch:/var/lib/memwatch programs /memwatch serve", "podman stop memwatch",
                  "/var/lib/containers/storage/volumes/memwatch/_data"),
}


def write_image(path, *programs):
    """A root file system with the programs at its top, and their libraries."""
    needed = subprocess.check_output(["ldd", *programs], text=True)
    with tarfile.open(path, "w", dereference=True) as image:
        for library in sorted(set(re.findall(r"(/\S+) \(0x", needed))):
            image.add(library)
        for program in programs:
            image.add(program, os.path.basename(program))


@pytest.fixture(scope="module")
def host(x86_kernel):
    with Guest(x86_kernel, systemd=True) as own:
        write_image(own.folder / "image.tar", build("service.c"),
                    shutil.copy(own.memwatch, own.folder / "memwatch"))
        own.run(f"{INSTALL_UNIT}\npodman import {own.folder}/image.tar programs")
        yield own


@pytest.mark.parametrize("daemon", DAEMONS)
def test_a_leaking_container_is_shown_by_name_with_its_function(host, daemon):
    start, stop, state = DAEMONS[daemon]
    run = host.run(f"""{SHELL_HELPERS}
        {start} >&2
        trap '{stop} >&2; podman rm -f cart >&2' EXIT
        await '^memwatch_processes'
        echo | podman run -i --name cart --network=none --memory=96m programs \\
            /service leak 30000 >/dev/null &
        await '^memwatch_leak_bytes_per_second.*container="cart"'
        await '^memwatch_cgroup_findings.*container="cart".*near-limit'
        metrics >metrics
        wait $! || echo "status $?"
        await 'oom_reports_total.*"saved". 1'
        cp {state}/oom-* report.json
        podman inspect --format '{{{{.Id}}}}' cart >id
    """)
    metrics = Metrics((run.folder / "metrics").read_text())
    assert metrics.sum("leak_bytes_per_second", container="cart", function="remember_request") > 0
    limits = metrics.series("cgroup_limit_bytes", container="cart")
    assert {value for _, value in limits} == {96 * MIB}

    assert run.stdout == "status 137\n"
    report = json.loads((run.folder / "report.json").read_text())
    process = report["processes"][0]
    cgroup, = [each for each in report["cgroups"] if each["path"] == process["cgroup"]]
    assert (cgroup["name"], cgroup["container_id"]) == (
        "cart", (run.folder / "id").read_text().strip())
    assert process["state"] == "oom-killed"
    assert "remember_request" in functions(process["sites"][0])
