"""Tests that need a whole machine to themselves. test_kernels.py runs them inside each guest."""

import os
import signal
import statistics
import subprocess
from pathlib import Path

import pytest

from harness import Watch, eventually, memwatch
from watching import Traces, breakpoints, exactly, finish, start

WITNESS = Path(__file__).with_name("programs") / "witness.c"


@pytest.fixture(autouse=True)
def only_in_a_guest():
    assert Path("/guest/agent").exists(), "these tests change the machine: run them in a guest"


def test_doctor_finds_what_memwatch_needs():
    program = start(WITNESS)
    result = memwatch("doctor", "-p", program.pid)
    assert (result.returncode, result.stderr) == (0, "")
    assert "glibc" in result.stdout


def test_a_kernel_thread_is_refused_in_one_line():
    result = memwatch("-p", 2)
    assert result.returncode == 1
    assert "kernel thread" in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_sampling_windows_are_short():
    """Emulated time is noisy, so a window's length is its hits times the cost of the fastest."""
    program = start(WITNESS)
    Watch(program.pid, "--overhead", 5, interval="1s")
    program.go()  # the exact trace, which ends when the loop starts
    windows = [program.next() for _ in range(9)]
    pair_seconds = min(window["fastest_seconds"] for window in windows)
    probed_pairs = statistics.median(window["probed_pairs"] for window in windows)
    print(f"{probed_pairs} pairs of {pair_seconds} s in the median of {windows}")
    # A breakpoint that waits for the kernel to unregister its probe stays for over 0.1 s.
    assert 0 < probed_pairs * pair_seconds < 0.02


def uprobe_events():
    return subprocess.check_output(
        ["unshare", "--mount", "sh", "-c", "mount -t tracefs none /tmp && cat /tmp/uprobe_events"],
        text=True)


def test_after_sigkill_and_the_next_start_nothing_is_left():
    program = start(WITNESS)
    traces = Traces(exactly(program).pid)
    assert traces.objects and breakpoints(program.pid) > 0
    # Removing a held event that has several probes would corrupt the kernel's memory.
    names = [line.split()[0] for line in uprobe_events().splitlines()]
    assert len(set(names)) == len(names)
    # Stopped first, so that none of them can clean up after another.
    for ending in signal.SIGSTOP, signal.SIGKILL:
        for pid in traces.pids:
            os.kill(pid, ending)
    traces.expect_gone()
    assert breakpoints(program.pid) == 0

    assert memwatch("-p", program.pid, "-d", "0.1").returncode == 0

    def judge():
        assert uprobe_events() == ""
    eventually(judge)
    assert "tracefs" not in Path("/proc/mounts").read_text()
    assert finish(program) == 0
