"""The Containerfile, built on a base from debootstrap so that no registry is needed."""

import json
import shutil

import pytest

import archive
from debug_forms import CC, LINKED, WHOLE_NAMES, make, names
from guest import Guest
from harness import ROOT, Program, build, eventually, functions, needs_root, process_in

pytestmark = needs_root
STORE = archive.CACHE / "containers"


def buildah(*arguments):
    return ["buildah", "--root", STORE, "--storage-driver", "vfs", *arguments]


def output(*arguments):
    return archive.output(*buildah(*arguments)).strip()


def bootstrap(folder):
    archive.output("debootstrap", "--variant=minbase", "bookworm", folder, archive.mirror())
    (folder / "etc/apt/apt.conf.d/network").write_text(
        archive.output("apt-config", "dump", "Acquire::http", "Acquire::https"))


@pytest.fixture(scope="module")
def container():
    """A container of the image, as buildah names it."""
    shutil.rmtree(STORE, ignore_errors=True)
    base = output("from", "scratch")
    output("add", base, archive.cached("base-bookworm", bootstrap), "/")
    output("commit", "--rm", base, "base")
    output("build", "--isolation", "chroot", "--pull-never", "--build-arg", "BASE=localhost/base",
           "-f", ROOT / "deploy/Containerfile", "-t", "memwatch", ROOT)
    yield output("from", "--pull-never", "localhost/memwatch")
    shutil.rmtree(STORE)


def test_from_the_image_it_names_the_lines_of_a_process_outside(container, tmp_path):
    program = Program(make(tmp_path / "app", f"{CC} -g -o app && {LINKED}"))
    program.next()
    run = buildah("run", "--isolation", "chroot", "--cap-add", "ALL", "-v", "/sys:/sys", container)
    watcher = Program(*run, "--", "memwatch", "-p", program.pid, "--exact", "--json")
    assert process_in(watcher.next(120), program.pid)["tracing"]["mode"] == "exact"
    program.go()

    def judge():
        assert names(process_in(watcher.next(), program.pid)) == WHOLE_NAMES
    eventually(judge, 30)


def test_under_podman_the_daemon_records_an_oom_kill_in_another_cgroup(container):
    """With the options of docs/deployment.md, and the DaemonSet's limit and read-only root."""
    with Guest(memory_mib=1536) as guest:
        program = shutil.copy(build("service.c"), guest.folder)
        run = guest.run(f"""
            podman() {{ command podman --cgroup-manager cgroupfs --events-backend none \\
                        --storage-driver vfs --runtime crun "$@"; }}
            await() {{ until /guest/busybox wget -qO- http://127.0.0.1:9847/metrics 2>/dev/null |
                       grep -q "$1"; do sleep 1; done; }}
            mkdir -p /run/state /dev/shm /run/image /run/upper /run/work
            mount -t tmpfs shm /dev/shm
            mount -t overlay -o lowerdir={output("mount", container)},upperdir=/run/upper \\
                -o workdir=/run/work image /run/image
            podman run -d --name memwatch --privileged --pid=host --network=host --no-hosts \\
                --memory 512m --read-only -v /run/state:/var/lib/memwatch \\
                --rootfs /run/image /usr/bin/memwatch serve
            trap 'podman logs memwatch >&2' EXIT
            await '^memwatch_processes'
            mkdir /sys/fs/cgroup/tight
            echo 48M >/sys/fs/cgroup/tight/memory.max
            sh -c 'echo $$ >/sys/fs/cgroup/tight/cgroup.procs; echo | {program} leak 80000' || true
            await 'oom_reports_total.*"saved". 1'
            cp /run/state/oom-* report.json
            podman stop memwatch
            podman inspect --format 'status {{{{.State.ExitCode}}}}' memwatch
        """, seconds=900)
        assert "status 0" in run.stdout
        process, = json.loads((run.folder / "report.json").read_text())["processes"]
        assert (process["state"], process["cgroup"]) == ("oom-killed", "/tight")
        assert "remember_request" in functions(process["sites"][0])
