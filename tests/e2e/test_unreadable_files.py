"""A file that cannot be read costs other processes nothing, and is read once it can be."""

import os
import signal
import subprocess
import time

import pytest

from debug_forms import WHOLE_NAMES, names
from harness import MEMWATCH, PATIENCE, Program, build, eventually, needs_root, process_in
from test_sandbox import workers_of
from watching import compiled, exactly, launch, start

pytestmark = needs_root
STALLED_PROCESSES = 40


def watch_all(programs, **environment):
    return Program(MEMWATCH, "--exact", "--json", "-i", "200ms",
                   *(word for program in programs for word in ("-p", program.pid)),
                   env={**os.environ, **environment})


def expect_names(watcher, program):
    """Waits until it is traced, then lets it allocate."""
    def is_traced():
        assert process_in(watcher.next(), program.pid)["tracing"]["mode"] == "exact"

    def is_named():
        assert names(process_in(watcher.next(), program.pid)) == WHOLE_NAMES
    eventually(is_traced, 60)
    program.go()
    eventually(is_named, 60)


@pytest.fixture
def mount(tmp_path):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this kernel has no FUSE")
    server = launch(build("stalling_mount.c", "-lfuse3"), compiled("named.c"), tmp_path)
    yield server
    server.child.kill()
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize("stalled", ["everything", "reading"])
def test_a_stalled_mount_holds_up_no_other_process(stalled, mount, tmp_path):
    stuck = [launch(tmp_path / f"app{number}") for number in range(STALLED_PROCESSES)]
    healthy = start("named.c")
    if stalled == "reading":
        mount.go()
    else:
        mount.child.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    watcher = watch_all([*stuck, healthy])
    expect_names(watcher, healthy)
    # Waiting for each file would take a second or more.
    assert time.monotonic() - began < 0.75 * STALLED_PROCESSES * PATIENCE

    if stalled == "reading":
        mount.go()
    else:
        mount.child.send_signal(signal.SIGCONT)

    def is_read():
        modules = process_in(watcher.next(), stuck[0].pid)["modules"]
        assert any(module["name"] == "app0" and module["build_id"] for module in modules)
    eventually(is_read, 60)
    expect_names(watcher, stuck[0])


def test_libc_is_read_once_a_worker_can_start(tmp_path):
    (tmp_path / "failing").touch()
    program = start("named.c")
    watcher = watch_all([program], LD_PRELOAD=build("failing_spawn.c", "-shared", "-fPIC"),
                        FAIL_WHILE=str(tmp_path / "failing"))
    assert "could not be read" in process_in(watcher.next(), program.pid)["tracing"]["reason"]
    (tmp_path / "failing").unlink()
    expect_names(watcher, program)


@pytest.mark.parametrize("mishap", [signal.SIGKILL, signal.SIGSTOP], ids=lambda each: each.name)
def test_a_worker_that_does_not_answer_is_replaced(mishap):
    program = start("named.c")
    watcher = exactly(program)
    workers = workers_of(watcher.pid)
    assert workers
    for worker in workers:
        os.kill(worker, mishap)
    expect_names(watcher, program)
