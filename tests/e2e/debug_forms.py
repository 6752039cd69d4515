"""Builds programs/named.c with its debug info in each form that distributions ship."""

import re
import shlex
import subprocess

from harness import PROGRAMS

ORDER_BYTES, NOTE_BYTES = 4248, 201
CC = f"gcc -O2 -fno-builtin -D_GNU_SOURCE {shlex.quote(str(PROGRAMS / 'named.c'))}"
SEPARATE = "objcopy --only-keep-debug app app.debug && strip app"
LINKED = f"{SEPARATE} && objcopy --add-gnu-debuglink=app.debug app"
# dwz needs two files with something in common.
DWZ = f"{CC} -g -o app && cp app twin && dwz -m shared.debug -M"


def make(folder, script):
    """Runs `script` in a new `folder`, and returns the program that it leaves there."""
    folder.mkdir()
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    return folder / "app"


def build_id(path):
    notes = subprocess.check_output(["readelf", "-n", path], text=True, stderr=subprocess.DEVNULL)
    return re.search(r"Build ID: (\w+)", notes)[1]


def line_with(file, mark):
    lines = (PROGRAMS / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line)


WHOLE_NAMES = [("new_order", "named.h", line_with("named.h", "allocates")),
               ("take_order", "named.c", line_with("named.c", "inlines"))]


def site_of(process, size):
    sites = [site for site in process["sites"] if site["live_bytes"] == size and site["stack"]]
    assert len(sites) == 1, (size, process["sites"])
    return sites[0]


def names(process):
    """The function, file and line of the innermost frames that allocate the order."""
    stack = site_of(process, ORDER_BYTES)["stack"]
    return [(frame["function"], frame["file"] and frame["file"].rpartition("/")[2], frame["line"])
            for frame in stack if frame["offset"] == stack[0]["offset"]]
