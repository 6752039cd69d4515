"""Programs that lose memory, and what LeakSanitizer says that they lose."""

import os
import re
import subprocess
import sys

from harness import Watch, build, eventually, process_in, total
from watching import launch

MODES = ["strings", "lists", "cycles", "maps", "buffers", "threads", "directories", "patterns",
         "deflaters", "decoders", "documents", "elf_files"]
PRELOADS = {"glibc": "", "jemalloc": "libjemalloc.so.2"}
LIBRARIES = ("-lz", "-llzma", "-ljansson", "-lelf")
# It lists the blocks of only 5,000 stacks, so these are cut short.
SANITIZER_OPTIONS = "report_objects=1:symbolize=0:malloc_context_size=2"


def lost(process):
    return [holder for holder in process["holders"] if holder["root"] == "none"]


def with_holders(process):
    assert process["holders"], process["unavailable"]
    return process


def sanitizer_sizes(mode):
    """The size asked for of each block that LeakSanitizer finds lost."""
    done = subprocess.run([build("holders/losses.cpp", "-fsanitize=leak", *LIBRARIES), mode],
                          input="\n", capture_output=True, text=True,
                          env={**os.environ, "LSAN_OPTIONS": SANITIZER_OPTIONS})
    sizes = list(map(int, re.findall(r"^0x\w+ \((\d+) bytes\)", done.stderr, re.MULTILINE)))
    assert sizes, done.stderr
    return sizes


def usable_bytes(sizes, allocator):
    """What the allocator hands out for these requests. The allocator itself is asked."""
    script = ("import ctypes, sys; c = ctypes.CDLL(None); c.malloc.restype = ctypes.c_void_p; "
              "print(sum(c.malloc_usable_size(ctypes.c_void_p(c.malloc(int(size)))) "
              "for size in sys.stdin.read().split()))")
    return int(subprocess.run([sys.executable, "-c", script], input=" ".join(map(str, sizes)),
                              env={**os.environ, "LD_PRELOAD": PRELOADS[allocator]}, text=True,
                              capture_output=True, check=True).stdout)


def watch_all(allocator):
    """Starts every mode, and one memwatch for them all."""
    binary = build("holders/losses.cpp", *LIBRARIES)
    pids = {mode: launch(binary, mode, LD_PRELOAD=PRELOADS[allocator]).pid for mode in MODES}
    return Watch(",".join(map(str, pids.values())), "--holders", "always", interval="500ms"), pids


def found_lost(watcher, pids):
    """Lost blocks and bytes of each mode."""
    def judge():
        snapshot = watcher.fresh()
        processes = {mode: with_holders(process_in(snapshot, pid)) for mode, pid in pids.items()}
        return {mode: (total(lost(process), "blocks"), total(lost(process), "bytes"))
                for mode, process in processes.items()}
    return eventually(judge, 180)
