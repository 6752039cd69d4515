"""A watched program behaves as it does unwatched."""

from pathlib import Path

import pytest

from harness import needs_root
from watching import PRELOADS, exactly, expect_live, finish, only_on_x86, start, watch

pytestmark = needs_root


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "tcmalloc"])
def test_throwing_jumping_and_switching_stacks_inside_new_work_and_are_counted_after(allocator):
    program = start("escapes.cpp", LD_PRELOAD=PRELOADS.get(allocator, ""))
    watcher = exactly(program)
    assert program.go() == {"caught": 100, "jumps": 100, "switches": 100}
    expect_live(watcher, "afterwards", 10, 1234)
    assert finish(program) == 0


@pytest.mark.parametrize("attach_first", [True, False])
def test_a_seccomp_filter_that_kills_on_unknown_syscalls_is_never_tripped(attach_first):
    program = start("sandboxed.c")
    watcher = exactly(program) if attach_first else None
    program.go()
    watcher = watcher or exactly(program)
    program.go()
    expect_live(watcher, "allocate_inside", 100, 500)
    assert finish(program) == 0


@only_on_x86
@pytest.mark.skipif("sha_ni" not in Path("/proc/cpuinfo").read_text(), reason="no SHA-NI here")
def test_instructions_that_valgrind_cannot_decode_run_natively_and_almost_unprobed():
    unwatched = start("reassembler.c").go()
    program = start("reassembler.c")
    watcher = watch(program)
    assert program.go() == unwatched
    assert 0 < watcher.process()["tracing"]["allocations"] < unwatched["packets"] / 100
