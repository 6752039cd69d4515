"""Named processes of known size, and cgroups to put them in."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import PROGRAMS, Program, build, stop_all

HIERARCHIES = {"": ["/sys/fs/cgroup/unified", "/sys/fs/cgroup"],
               "memory": ["/sys/fs/cgroup/memory"]}


def named_copy(name):
    """The tenant program under a name, which may be bytes that are not UTF-8."""
    binary = Path(build("tenant.cpp"))
    return shutil.copy(binary, Path(tempfile.mkdtemp(dir=binary.parent)) / os.fsdecode(name))


def tenant(name, mib=0):
    program = Program(named_copy(name), mib)
    program.next()
    return program


def line_of(source, text):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def require_guest():
    if not Path("/guest/agent").exists():
        pytest.skip("it makes cgroups, so make test-kernels runs it in a guest")


class Cgroup:
    """A new cgroup inside our own, in the unified hierarchy and in version 1's for memory."""

    def __init__(self, name):
        require_guest()
        self.folders, self.paths = [], []
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, own = line.split(":", 2)
            for root in HIERARCHIES.get(controller, []):
                if Path(root + own, "cgroup.procs").exists():
                    with contextlib.suppress(OSError):
                        Path(root + own, name).mkdir()
                        self.folders.append(Path(root + own, name))
                        self.paths.append(str(Path(own, name)))
        if not self.folders:
            pytest.skip("cgroups are read-only here")

    def add(self, program):
        for folder in self.folders:
            (folder / "cgroup.procs").write_text(str(program.pid))
        return program

    def __enter__(self):
        return self

    def __exit__(self, *_):
        stop_all()
        for folder in self.folders:
            folder.rmdir()
