"""Root writes only where the caller of sudo could, trusts no stranger's file, and loses no run."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import Program, memwatch, needs_root, process_in
from saved_runs import FIXTURE

pytestmark = needs_root
CALLER, CALLERS_GROUP, STRANGER = 61001, 61003, 61002
SUDO = {**os.environ, "SUDO_UID": str(CALLER), "SUDO_GID": str(CALLERS_GROUP)}


def made(path, owner, mode=0o755, group=None):
    path.mkdir()
    os.chown(path, owner, owner if group is None else group)
    path.chmod(mode)
    return path


def link(path, target, owner):
    path.symlink_to(target)
    os.lchown(path, owner, owner)
    return path


@pytest.fixture
def shared():
    """A folder that anyone can write, in the place where --stream once trusted every path."""
    folder = Path(tempfile.mkdtemp(dir="/dev/shm"))
    folder.chmod(0o1777)
    yield folder
    shutil.rmtree(folder)


def refused(result):
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1, result
    return result.stderr


def stream_to(path, **options):
    return memwatch("-p", Program("cat").pid, "--json", "-d", "100ms", "--stream", path, **options)


def test_files_belong_to_the_caller_who_alone_may_redirect_them(shared):
    home = made(shared / "home", CALLER)
    planted, own = link(shared / "planted", home, STRANGER), link(shared / "own", home, CALLER)
    assert "another user's symbolic link" in refused(
        memwatch("report", FIXTURE, "-o", planted / "other.json", env=SUDO))
    assert memwatch("report", FIXTURE, "-o", own / "run.json", env=SUDO).returncode == 0
    assert stream_to(own / "lines", env=SUDO).returncode == 0
    assert {(path.name, path.stat().st_uid, path.stat().st_gid) for path in home.iterdir()} == {
        ("run.json", CALLER, CALLERS_GROUP), ("lines", CALLER, CALLERS_GROUP)}


def test_the_caller_gets_no_file_where_they_could_not_make_one(shared):
    roots = made(shared / "roots", 0, 0o775)
    hidden = made(made(shared / "hidden", 0, 0o700) / "open", 0, 0o777)
    (shared / "precious.json").write_text("earlier")
    for path in roots / "run.json", hidden / "run.json", shared / "precious.json":
        for result in memwatch("report", FIXTURE, "-o", path, env=SUDO), stream_to(path, env=SUDO):
            assert "who called sudo, has no permission" in refused(result)
    assert [*roots.iterdir(), *hidden.iterdir()] == []
    assert (shared / "precious.json").read_text() == "earlier"
    groups = made(shared / "groups", 0, 0o770, group=CALLERS_GROUP)
    assert memwatch("report", FIXTURE, "-o", groups / "run.json", env=SUDO).returncode == 0


def test_saving_as_the_caller_leaves_root_its_own_rights(shared):
    target = Program("setpriv", f"--reuid={STRANGER}", "cat")
    result = memwatch("-p", target.pid, "-d", 1, "-o", shared / "run.json", env=SUDO)
    assert result.returncode == 0, result.stderr
    process = process_in(json.loads((shared / "run.json").read_text()), target.pid)
    assert process["heap"]["allocator"] == "glibc"


def test_a_stream_goes_through_no_strangers_link_or_fifo(shared):
    (shared / "precious").write_text("earlier")
    os.mkfifo(shared / "fifo")
    os.chown(shared / "fifo", STRANGER, STRANGER)
    for target in "precious", "missing", "/dev/null":
        planted = link(shared / f"to-{Path(target).name}", target, STRANGER)
        assert "another user's symbolic link" in refused(stream_to(planted))
    assert "it is another user's" in refused(stream_to(shared / "fifo"))
    assert (shared / "precious").read_text() == "earlier" and not (shared / "missing").exists()


def test_a_stream_goes_to_our_own_fifo_device_or_descriptor(shared):
    os.mkfifo(shared / "fifo")
    os.chown(shared / "fifo", CALLER, CALLER)
    reader = Program("cat", shared / "fifo")
    assert stream_to(shared / "fifo", env=SUDO).returncode == 0
    assert reader.next()["processes"]
    assert stream_to("/dev/null", env=SUDO).returncode == 0
    for path in "/dev/stdout", "/dev/fd/1":
        assert json.loads(stream_to(path, env=SUDO).stdout.splitlines()[0])["processes"]
