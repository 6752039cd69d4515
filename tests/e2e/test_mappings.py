"""The footprint, mapping sites and failed calls agree with the kernel's own account."""

import errno
import mmap

import pytest

from harness import MIB, Watch, needs_root, sites_in, status_bytes, total
from watching import (compiled, expect_true_footprint, findings, launch, live, only_on_x86, start,
                      watch)

# Without fexit, most failures go unseen while another test makes very many syscalls.
pytestmark = [needs_root, pytest.mark.alone]


def mapped(process, function):
    return live(process, function, "mapping")[1]


def failures(process):
    return {(failure["call"], failure["errno"]): failure for failure in process["failures"]}


def test_a_terabyte_of_aliased_memfds_is_mapped_but_little_is_resident():
    program = start("address_space.c", "terabyte")
    watcher = watch(program)
    assert program.go() == {"empty": errno.EINVAL, "vast": errno.ENOMEM}
    expect_true_footprint(watcher)

    def judge(process):
        assert (mapped(process, "map_region"), mapped(process, "map_alias")) == (1 << 40, 48 * MIB)
        assert process["footprint"]["proportional_bytes"] == pytest.approx(
            status_bytes(program.pid, "Pss", "smaps_rollup"), abs=MIB)
        assert process["footprint"]["proportional_bytes"] < 20 * MIB
        return failures(process)
    failed = watcher.until(judge)
    assert {key: failure["count"] for key, failure in failed.items()} == {
        ("mmap", "EINVAL"): 1, ("mmap", "ENOMEM"): 1}
    assert "length" in failed["mmap", "EINVAL"]["cause"]
    assert "address space" in failed["mmap", "ENOMEM"]["cause"]


def test_half_used_superblocks_show_by_site_and_as_a_finding():
    program = start("address_space.c", "superblocks")
    watcher = watch(program)
    program.go()

    def judge(process):
        sites = sites_in(process, "map_superblock", "mapping")
        assert total(sites, "live_bytes") == 400 * MIB
        assert total(sites, "resident_bytes") == pytest.approx(250 * MIB, rel=0.02)
        assert any("map_superblock" in text for text in findings(process, "sparse-mapping"))
    watcher.until(judge, 20)


@pytest.mark.skipif(mmap.PAGESIZE != 4096, reason="the program counts in 4 KiB pages")
def test_sites_follow_overlays_holes_moves_and_shared_segments():
    program = start("address_space.c", "reshape")
    watcher = watch(program, "--overhead", 0)
    before = status_bytes(program.pid, "VmSize")
    program.go()
    pages = {"map_region": 100 - 30 - 9, "map_overlay": 30, "map_holed": 50 - 8, "map_odd": 3,
             "attach_segment": 6}

    def judge(process):
        assert {name: mapped(process, name) / 4096 for name in pages} == pages
        assert sum(mapped(process, name) for name in ("map_to_", "remap")) == (9 + 5 + 5) * 4096
        assert total(process["sites"], "live_bytes") == status_bytes(program.pid, "VmSize") - before
    watcher.until(judge)
    process = expect_true_footprint(watcher)
    assert [process["syscalls"][call] for call in ("mmap", "munmap", "mremap")] == [6, 2, 3]
    assert set(failures(process)) == {("mremap", "ENOMEM"), ("munmap", "EINVAL")}


@only_on_x86
@pytest.mark.parametrize("options", [[], ["--exact"]], ids=["default", "exact"])
def test_a_ptraced_child_that_clears_its_address_space_comes_to_no_harm(options):
    program = launch(compiled("address_space.c", "-static"), "ptraced")
    watcher = Watch(program.greeting["pid"], *options)
    assert program.go() == {"refusal": errno.EPERM}
    assert "mmap_min_addr" in failures(expect_true_footprint(watcher))["mmap", "EPERM"]["cause"]
    assert program.go() == {"intact_bytes": 4096}
    assert program.go() == {"child_status": 0}


@only_on_x86
def test_a_32_bit_process_has_a_footprint_and_no_made_up_syscall_counts():
    program = launch(compiled("address_space.c", "-m32", "-w"), "mappings", 20)
    watcher = watch(program)
    program.go()
    process = expect_true_footprint(watcher)
    assert process["footprint"]["resident_bytes"] > 19 * MIB
    assert (process["syscalls"] or {}).get("mmap") is None
    assert "32-bit" in process["unavailable"]["syscalls"]
