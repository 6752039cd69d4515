"""The allocator is found unasked, in the very file that the process has mapped."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import MEMWATCH, MIB, PROGRAMS, Watch, functions, needs_root, process_in, sites_in
from watching import (PRELOADS, children, compiled, exactly, expect_live, expect_true_footprint,
                      launch, live, saved, watch)

pytestmark = needs_root


def expect_counted(program, allocator, function="keep_blocks", size=640):
    watcher = exactly(program)
    blocks = program.go().get("blocks", 100)
    process = expect_live(watcher, function, blocks, size)
    assert process["heap"]["allocator"] == allocator
    assert process["tracing"]["allocations"] == blocks
    assert "malloc" in process["tracing"]["hooked"]
    program.go()
    assert expect_live(watcher, function, 0, 0)["tracing"]["unmatched_frees"] == 0
    return process


def library_path(name):
    found = subprocess.run(["gcc", f"-print-file-name={name}"], capture_output=True, text=True)
    return Path(found.stdout.strip())


@pytest.mark.parametrize("allocator", ["glibc", *PRELOADS])
def test_every_form_of_new_counts_once_with_a_preloaded_allocator(allocator):
    program = launch(compiled("allocators.cpp"), "standard", LD_PRELOAD=PRELOADS.get(allocator, ""))
    expect_counted(program, allocator, "allocate_all")


@pytest.mark.parametrize("allocator, allocate, release", [
    ("jemalloc", "mallocx", "sdallocx"), ("jemalloc", "mallocx", "dallocx"),
    ("tcmalloc", "tc_malloc", "tc_free_sized"), ("mimalloc", "mi_malloc", "mi_free_size"),
    ("mimalloc", "mi_zalloc", "mi_free")])
def test_a_linked_allocators_own_entry_points_count(allocator, allocate, release):
    binary = compiled("allocators.cpp", "-Wl,--no-as-needed", f"-l:{PRELOADS[allocator]}")
    expect_counted(launch(binary, "own", allocate, release), allocator, "allocate_all")


@pytest.mark.parametrize("allocator, compiler, flags", [
    ("glibc", "gcc", ["-static"]), ("jemalloc", "gcc", ["-l:libjemalloc.a", "-lm"]),
    ("tcmalloc", "gcc", ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"]),
    ("musl", "musl-gcc", []), ("musl", "musl-gcc", ["-static"])],
    ids=["static-glibc", "static-jemalloc", "static-tcmalloc", "musl", "static-musl"])
def test_musl_and_allocators_inside_the_binary_are_found(allocator, compiler, flags):
    binary = compiled("counting.c", *flags, compiler=compiler)
    expect_counted(launch(binary, "keep", 100, 640), allocator)


def test_a_static_jemalloc_with_a_prefix_is_found(tmp_path):
    names = ["malloc", "calloc", "realloc", "free", "posix_memalign", "aligned_alloc", "memalign",
             "valloc", "mallocx", "rallocx", "dallocx", "sdallocx", "mallctl"]
    archive = tmp_path / "libprefixed.a"
    subprocess.run(["objcopy", *(f"--redefine-sym={name}=je_{name}" for name in names),
                    library_path("libjemalloc.a"), archive], check=True)
    binary = compiled("counting.c", "-Dmalloc=je_malloc", "-Dfree=je_free", archive, "-lm")
    expect_counted(launch(binary, "keep", 100, 640), "jemalloc")


def expect_every_size_counted(program):
    watcher = exactly(program)
    truth = program.go()

    def judge(process):
        assert live(process, "allocate_every_way") == (truth["blocks"], truth["bytes"])
    watcher.until(judge)
    program.go()
    assert expect_live(watcher, "allocate_every_way", 0, 0)["tracing"]["unmatched_frees"] == 0


@pytest.mark.parametrize("allocator", ["glibc", *PRELOADS])
def test_calls_of_every_size_are_counted_whichever_exit_they_take(allocator):
    expect_every_size_counted(
        launch(compiled("allocators.cpp"), "sizes", LD_PRELOAD=PRELOADS.get(allocator, "")))


def expect_recycled_blocks_counted(program):
    watcher = exactly(program)
    truth = program.go()

    def judge(process):
        assert live(process, "allocate_recycled") == (truth["blocks"], truth["bytes"])
        assert process["tracing"]["allocations"] == truth["calls"]
        for site in sites_in(process, "allocate_in_variable_frame"):
            assert "main" in functions(site) and not site["truncated"]
    watcher.until(judge)


@pytest.mark.parametrize("allocator", ["glibc", *PRELOADS])
def test_blocks_from_a_threads_cache_have_their_exact_sizes_and_whole_stacks(allocator):
    expect_recycled_blocks_counted(
        launch(compiled("allocators.cpp"), "recycled", LD_PRELOAD=PRELOADS.get(allocator, "")))


def test_strings_that_mimalloc_copies_itself_count_at_their_length():
    program = launch(compiled("allocators.cpp", "-Dstrdup=mi_strdup", "-Dstrndup=mi_strndup",
                              f"-l:{PRELOADS['mimalloc']}"), "texts")
    expect_counted(program, "mimalloc", "allocate_all")


@pytest.mark.parametrize("allocator, names", [
    ("mimalloc", ["-DALLOCATE=mi_malloc_aligned", "-DRELEASE=mi_free"]),
    ("tcmalloc", ["-DALLOCATE=__size_returning_new", "-DRELEASE=sdallocx",
                  "-DMARK=TCMallocInternalMalloc"])], ids=["rust-mimalloc", "google-tcmalloc"])
def test_an_allocator_is_known_by_the_few_functions_that_a_linker_keeps(allocator, names):
    stand_in = compiled("stand_in.c", "-c", *names)
    allocate, release = (name.split("=")[1] for name in names[:2])
    binary = compiled("counting.c", f"-Dmalloc={allocate}", f"-Dfree={release}", stand_in)
    expect_counted(launch(binary, "keep", 100, 640), allocator)


def expect_no_allocator_traced(process):
    assert process["tracing"]["mode"] == "off"
    assert process["tracing"]["reason"]
    assert process["tracing"]["allocations"] is None


def test_a_stripped_static_binary_has_mappings_and_a_heap_that_is_not_traced():
    program = launch(compiled("address_space.c", "-static", "-s"), "mappings", 20)
    watcher = watch(program)
    program.go()
    expect_no_allocator_traced(expect_true_footprint(watcher))

    def judge(process):
        assert process["heap"]["allocator"] == "glibc"
        assert live(process, "", "mapping")[1] == 20 * MIB
    watcher.until(judge)


def test_a_go_program_has_mappings_and_an_unknown_heap(tmp_path):
    subprocess.run(["go", "build", "-o", tmp_path / "garbage", PROGRAMS / "garbage.go"], check=True,
                   env={**os.environ, "CGO_ENABLED": "0", "GOCACHE": str(tmp_path / "cache")})
    program = launch(tmp_path / "garbage")
    watcher = exactly(program)
    program.go()
    process = expect_true_footprint(watcher)
    assert (process["heap"] or {}).get("in_use_bytes") is None
    assert process["unavailable"]["heap"]
    expect_no_allocator_traced(process)
    assert process["syscalls"]["mmap"] > 0
    assert live(process, "", "mapping")[1] >= 90 * MIB
    assert program.go() == {}


def start_container(image, scratch, *arguments):
    """Runs the image's /app on an overlay, as PID 1. Returns the launcher and the app's PID."""
    scratch.mkdir()
    script = ('mount -t tmpfs tmpfs "$1" && cd "$1" && mkdir upper work root && '
              'mount -t overlay overlay -o "lowerdir=$0,upperdir=upper,workdir=work" root && '
              'shift && exec chroot root /app "$@"')
    launcher = launch("unshare", "--mount", "--pid", "--fork", "--kill-child",
                      "sh", "-c", script, image, scratch, *arguments)
    assert launcher.greeting["pid"] == 1
    return launcher, children(launcher.pid)[0]


def test_containers_that_share_a_lower_libc_are_each_counted_once(tmp_path):
    image, binary = tmp_path / "image", compiled("counting.c")
    for library in re.findall(r"/\S+", subprocess.check_output(["ldd", binary], text=True)):
        copy = image / library.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    shutil.copy(binary, image / "app")
    containers = {count: start_container(image, tmp_path / str(count), "keep", count, 640)
                  for count in (30, 70)}
    watcher = Watch(",".join(str(pid) for _, pid in containers.values()), "--exact")
    for launcher, _ in containers.values():
        launcher.go()
    for count, (launcher, pid) in containers.items():
        process = expect_live(watcher, "keep_blocks", count, 640, pid)
        assert process["tracing"]["allocations"] == count
        launcher.child.stdin.close()


def test_in_a_pid_namespace_memwatch_sees_only_that_namespace_by_its_pids(tmp_path):
    outsider = launch(compiled("counting.c"), "keep", 1, 1)
    subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                    'sleep 600 & "$0" -d 0.3 -o "$1" >/dev/null', MEMWATCH, tmp_path / "run.json"],
                   check=True, timeout=120)
    run = saved(tmp_path / "run.json")
    assert (process_in(run, 2)["name"], process_in(run, 2)["parent_pid"]) == ("sleep", 1)
    assert outsider.name not in [process["name"] for process in run["processes"]]


def test_files_that_were_replaced_or_deleted_are_still_probed_and_named(tmp_path):
    binary = shutil.copy(compiled("counting.c"), tmp_path)
    libc = shutil.copy(library_path("libc.so.6"), tmp_path)
    program = launch(binary, "keep", 100, 640, LD_LIBRARY_PATH=str(tmp_path))
    os.unlink(binary)
    os.replace(shutil.copy(library_path("libm.so.6"), tmp_path), libc)
    assert f"{libc} (deleted)" in Path(f"/proc/{program.pid}/maps").read_text()
    expect_counted(program, "glibc")
