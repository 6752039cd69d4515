"""Descendants are followed through fork, exec and daemonising, each with its own figures."""

from harness import PATIENCE, needs_root, process_in
from watching import exactly, expect_live, expect_mode, live, saved, start

pytestmark = needs_root


def traced_child(program, watcher):
    """Lets the program go on until a child speaks, and waits until that child is traced."""
    pid = program.go()["pid"]
    expect_mode(watcher, "exact", pid)
    return pid


def test_a_forked_child_starts_anew_and_leaves_its_parent_unchanged():
    program = start("family.c", "fork")
    watcher = exactly(program)
    child = traced_child(program, watcher)
    program.go()
    process = expect_live(watcher, "child_blocks", 20, 300, child)
    assert process["parent_pid"] == program.pid
    assert live(process, "parent_blocks") == (0, 0)
    assert process["tracing"]["unmatched_frees"] == 50

    assert traced_child(program, watcher) == child
    program.go()
    expect_live(watcher, "child_blocks", 7, 300, child)
    parent = expect_live(watcher, "parent_blocks", 50, 1000)
    assert (parent["tracing"]["allocations"], parent["tracing"]["frees"]) == (50, 0)


def test_a_vforked_child_leaves_its_parent_unchanged_and_traced():
    program = start("family.c", "vfork")
    watcher = exactly(program)
    child = traced_child(program, watcher)
    program.go()
    expect_live(watcher, "child_blocks", 7, 300, child)
    program.go()
    assert live(expect_live(watcher, "parent_blocks", 100, 1000), "child_blocks") == (0, 0)


def test_a_pid_that_is_used_again_is_another_process():
    program = start("family.c", "reuse-pid")
    watcher = exactly(program)
    child = traced_child(program, watcher)
    program.go()
    first = expect_live(watcher, "child_blocks", 20, 300, child)
    assert traced_child(program, watcher) == child
    program.go()
    second = expect_live(watcher, "child_blocks", 7, 300, child)
    assert second["started"] > first["started"]
    assert second["tracing"]["allocations"] == 7


def test_a_threaded_daemon_that_frees_its_parents_blocks_at_exit_is_reported(tmp_path):
    program = start("family.c", "daemon")
    watcher = exactly(program, "-o", tmp_path / "run.json")
    daemon = traced_child(program, watcher)
    program.go()
    print(file=program.child.stdin, flush=True)
    assert watcher.child.wait(20 * PATIENCE) == 0

    run = saved(tmp_path / "run.json")
    process = process_in(run, daemon)
    assert process["state"] == "exited"
    # glibc may also free() each thread's cache, which no public call allocated.
    assert process["tracing"]["unmatched_frees"] in (50, 50 + 4)
    assert live(process, "child_blocks") == (40, 40 * 300)
    assert live(process_in(run, program.pid), "parent_blocks") == (50, 50 * 1000)
