"""Every allocator call is counted once, with the size that it asked for."""

import pytest

from harness import Watch, eventually, needs_root, sites_in, total
from watching import exactly, expect_live, expect_mode, is_running, live, start, watch

pytestmark = needs_root
FORMS = ["malloc", "calloc", "realloc_of_null", "reallocarray", "memalign", "lax_memalign",
         "aligned_alloc", "posix_memalign", "lax_posix_memalign", "valloc"]


def calls(process):
    return [process["tracing"][field] for field in ("allocations", "frees", "unmatched_frees")]


def test_nested_aligned_and_aliased_calls_count_once_at_full_size():
    program = start("counting.c", "forms")
    watcher = exactly(program)
    program.go()
    process = expect_live(watcher, "_form", 1000, 1024)
    for form in FORMS:
        sites = sites_in(process, f"by_{form}_form")
        assert [total(sites, field) for field in ("samples", "sampled_bytes", "live_bytes")] == [
            100, 102400, 102400], form
        assert not any(site["estimated"] for site in sites)
    assert calls(process) == [1000, 0, 0]
    program.go()
    assert calls(expect_live(watcher, "_form", 0, 0)) == [1000, 1000, 0]


def test_thirty_threads_that_free_each_others_blocks_give_exact_totals():
    program = start("counting.c", "threads")
    watcher = exactly(program)
    program.go()
    expect_live(watcher, "pass_blocks", 64, 96)
    program.go()

    def judge(process):
        lost = watcher.snapshot["observer"]["lost"]
        assert not any(lost.values()), lost
        assert total(sites_in(process, "pass_blocks"), "samples") == 30000
        assert live(process, "pass_blocks") == (0, 0)
        # As a thread ends, glibc may free() its cache and, again, the up to 7 blocks in it.
        assert process["tracing"]["unmatched_frees"] <= 30 * (1 + 7)
    watcher.until(judge)


def test_failed_calls_change_nothing_and_realloc_to_zero_frees():
    program = start("counting.c", "edges")
    watcher = exactly(program)
    program.go()
    process = expect_live(watcher, "keep_blocks", 2, 700)
    assert live(process, "refused") == (0, 0)
    assert total([site for site in process["sites"] if site["kind"] == "heap"],
                 "live_blocks") == 2
    assert calls(process)[1:] == [1, 0]


def test_both_blocks_live_when_another_thread_takes_the_old_address_of_a_moving_realloc():
    program = start("counting.c", "moving-realloc", MALLOC_ARENA_MAX="1")
    watcher = exactly(program)
    assert program.go()["overlaps"] > 0
    expect_live(watcher, "move_block", 100, 3 * 16384)
    assert calls(expect_live(watcher, "take_old_blocks", 100, 16384))[2] == 0


def test_a_free_of_a_block_from_before_the_attach_is_unmatched():
    program = start("counting.c", "keep", 40, 100)
    program.go()
    watcher = exactly(program)
    program.go()
    process = watcher.process()
    assert process["tracing"]["unmatched_frees"] == 40
    assert total(process["sites"], "live_bytes") == 0


def test_large_blocks_that_the_allocator_maps_are_heap_and_not_mapping_sites():
    program = start("counting.c", "keep", 10, 1 << 22)
    watcher = exactly(program)
    program.go()
    process = expect_live(watcher, "keep_blocks", 10, 1 << 22)
    assert process["syscalls"]["mmap"] == 10
    assert live(process, "keep_blocks", "mapping") == (0, 0)


@pytest.mark.parametrize("attach_first", [True, False])
def test_threads_are_traced_after_the_main_thread_has_ended(attach_first):
    program = start("counting.c", "leaderless", 25, 800)
    watcher = exactly(program) if attach_first else None
    program.go()

    def main_thread_ended():
        assert not is_running(program.pid)
    eventually(main_thread_ended)
    watcher = watcher or exactly(program)
    expect_mode(watcher, "exact")
    program.go()
    process = expect_live(watcher, "keep_blocks", 25, 800)
    assert process["state"] == "running"
    assert process["footprint"]["resident_bytes"] > 0


def test_more_blocks_than_the_map_holds_keep_the_totals_and_show_the_loss():
    program = start("counting.c", "keep", 5000, 48)
    watcher = exactly(program, "--max-blocks", 1024)
    program.go()

    def judge(process):
        sites = sites_in(process, "keep_blocks")
        assert (total(sites, "samples"), total(sites, "sampled_bytes")) == (5000, 5000 * 48)
        assert process["tracing"]["allocations"] == 5000
        assert watcher.snapshot["observer"]["lost"]["blocks"] >= 5000 - 1024
    watcher.until(judge)
    program.go()
    expect_live(watcher, "keep_blocks", 0, 0)


def test_more_stacks_than_the_map_holds_keep_the_totals_and_show_the_loss():
    program = start("counting.c", "stacks", 11)
    watcher = exactly(program, "--max-stacks", 256)
    program.go()

    def judge(process):
        assert total(process["sites"], "live_bytes") == 2048 * 40
        assert any(not site["stack"] for site in process["sites"])
        assert watcher.snapshot["observer"]["lost"]["stacks"] >= 2048 - 256
    watcher.until(judge)


def test_more_processes_than_the_map_holds_show_the_loss():
    crowd = start("crowd.c", 40)
    watcher = Watch(crowd.pid, "--max-processes", 16)

    def judge():
        snapshot = watcher.fresh()
        lost = snapshot["observer"]["lost"]["processes"]
        assert lost > 0
        assert len(snapshot["processes"]) + lost >= 41
    eventually(judge)


def test_top_sums_the_other_sites_in_one_with_an_empty_stack():
    program = start("counting.c", "stacks", 5)
    watcher = watch(program, "--top", 3)
    program.go()

    def judge(process):
        assert [bool(site["stack"]) for site in process["sites"]] == [True, True, True, False]
        assert total(process["sites"], "live_blocks") == 32
    watcher.until(judge)
