"""Frames are named, and stacks are whole, whatever a distribution has done to the debug info."""

import json
import os

import pytest

from debug_forms import (CC, DWZ, LINKED, NOTE_BYTES, ORDER_BYTES, SEPARATE, WHOLE_NAMES, make,
                         names, site_of)
from harness import MEMWATCH, Program, functions, needs_root, process_in
from watching import finish, only_on_x86

pytestmark = needs_root
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
MUSL = CC.replace("gcc", "musl-gcc", 1)
CLANG = CC.replace("gcc", "clang", 1)
ONLY_THE_FUNCTION, NOTHING = [("take_order", None, None)], [(None, None, None)]
UNTOLD_INLINING = [("take_order", *WHOLE_NAMES[0][1:])]

# How it is built, its innermost frames, and part of the reason for what they lack.
FORMS = {
    "debug link": (f"{CC} -g -o app && {LINKED}", WHOLE_NAMES, None),
    "debug link, no build id": (
        f"{CC} -g -Wl,--build-id=none -o app && {LINKED} && mkdir .debug && mv app.debug .debug",
        WHOLE_NAMES, None),
    "debug link, a stale file before the right one": (
        f"{CC} -g -o app && {LINKED} && mkdir .debug && mv app.debug .debug && "
        f"{CC} -g -O0 -o app.debug", WHOLE_NAMES, None),
    "stale debug link, no build id": (
        f"{CC} -g -Wl,--build-id=none -o app && {LINKED} && "
        f"{CC} -g -O0 -Wl,--build-id=none -o app.debug", NOTHING, "another build"),
    "stripped": (f"{CC} -s -o app", NOTHING, "/usr/lib/debug/.build-id/"),
    "symbols only": (f"{CC} -o app", ONLY_THE_FUNCTION, "build it with -g"),
    "MiniDebugInfo": (
        f"{CC} -o app && {SEPARATE} && xz app.debug && "
        "objcopy --add-section .gnu_debugdata=app.debug.xz app",
        ONLY_THE_FUNCTION, "no debug info"),
    "zlib": (f"{CC} -g -gz -o app", WHOLE_NAMES, None),
    "zstd": (f"{CC} -g -o app && objcopy --compress-debug-sections=zstd app", WHOLE_NAMES, None),
    "split DWARF 4": (f"{CC} -gdwarf-4 -gsplit-dwarf -o app", WHOLE_NAMES, None),
    "split DWARF 5": (f"{CC} -gdwarf-5 -gsplit-dwarf -o app", WHOLE_NAMES, None),
    "split DWARF by clang": (f"{CLANG} -g -gsplit-dwarf -c && clang named.o -o app", WHOLE_NAMES,
                             None),
    "split DWARF, built elsewhere": (
        f"{CC} -g -gsplit-dwarf -ffile-prefix-map=$PWD=build -o app", WHOLE_NAMES, None),
    "split DWARF, lost": (f"{CC} -g -gsplit-dwarf -o app && rm *.dwo", UNTOLD_INLINING, ".dwo"),
    "split DWARF, in another build's package": (
        f"{CC} -gdwarf-4 -gsplit-dwarf -O0 -o app && dwp *.dwo -o app.dwp && "
        f"{CC} -gdwarf-4 -gsplit-dwarf -o app && rm *.dwo", UNTOLD_INLINING, ".dwp"),
    "dwz": (f"{DWZ} shared.debug app twin && {LINKED}", WHOLE_NAMES, None),
    "dwz, lost": (f"{DWZ} /nowhere app twin", [WHOLE_NAMES[1]], "dwz"),
    "damaged": (f"{CC} -g -o app && echo x >x && objcopy --update-section .debug_info=x app",
                ONLY_THE_FUNCTION, "damaged"),
}
UNWINDING = {
    "only .debug_frame": f"{CC} -g {NO_TABLES} -o app",
    ".debug_frame in a debug file": f"{CC} -g {NO_TABLES} -o app && {LINKED}",
    "frame pointers": f"{CC} {NO_TABLES} -fno-omit-frame-pointer -o app",
    "frame pointers, stripped": f"{CC} {NO_TABLES} -fno-omit-frame-pointer -s -o app",
    "neither": f"{CC} {NO_TABLES} -o app",
    "musl": f"{MUSL} -o app",
    "static musl": f"{MUSL} -static -o app",
}
# Its program and debug files exist only in a mount namespace of its own.
CONTAINER = """
    mount -t tmpfs private /usr/lib/debug
    mount -t tmpfs private private
    id=$(readelf -n app | sed -n 's|.*Build ID: \\(..\\)|\\1/|p')
    mkdir -p /usr/lib/debug/.dwz "/usr/lib/debug/.build-id/${id%/*}"
    mv shared.debug /usr/lib/debug/.dwz/app
    mv app.debug /usr/lib/debug/app.debug
    ln -s /usr/lib/debug/app.debug "/usr/lib/debug/.build-id/$id.debug"
    mv app private
    exec private/app"""


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    """The saved run of one process of each form."""
    root = tmp_path_factory.mktemp("forms")
    scripts = {name: form[0] for name, form in FORMS.items()} | UNWINDING
    programs = {name: Program(make(root / str(number), script))
                for number, (name, script) in enumerate(scripts.items())}
    make(root / "container",
         f"{DWZ} /usr/lib/debug/.dwz/app app twin && {SEPARATE} && mkdir private")
    programs["container"] = Program("unshare", "--mount", "sh", "-ec", CONTAINER,
                                    cwd=root / "container")
    for program in programs.values():
        program.next()
    watcher = Program(MEMWATCH, "--exact", "--json", "-i", "200ms", "-o", root / "run.json",
                      *(word for program in programs.values() for word in ("-p", program.pid)))
    while {process["tracing"]["mode"] for process in watcher.next()["processes"]} != {"exact"}:
        pass
    for program in programs.values():
        program.go()
    watcher.fresh()
    watcher.child.terminate()
    assert finish(watcher) == 0
    run = json.loads((root / "run.json").read_text())
    return {name: process_in(run, program.pid) for name, program in programs.items()}


@pytest.mark.parametrize("form", FORMS)
def test_frames_have_their_names_or_the_reason(form, processes):
    _, expected, reason = FORMS[form]
    assert names(processes[form]) == expected
    given = processes[form]["unavailable"].get("names.app")
    assert reason in given if reason else given is None


def test_debug_files_are_found_in_a_container(processes):
    assert not os.path.exists("/usr/lib/debug/.dwz/app")
    assert names(processes["container"]) == WHOLE_NAMES


@only_on_x86
@pytest.mark.parametrize("form", UNWINDING)
def test_stacks_are_whole_without_eh_frame(form, processes):
    for size, caller in (ORDER_BYTES, "take_order"), (NOTE_BYTES, "copy_note"):
        site = site_of(processes[form], size)
        assert not site["truncated"], functions(site)
        if "stripped" in form:
            named = site_of(processes["frame pointers"], size)
            assert [frame["offset"] for frame in site["stack"]] == [
                frame["offset"] for frame in named["stack"]]
        else:
            assert functions(site)[functions(site).index(caller):][:3] == [caller, "serve", "main"]
