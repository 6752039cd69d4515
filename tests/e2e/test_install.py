"""`make install` and `make uninstall`."""

import json
import os
import shutil
import subprocess

import pytest

from harness import ROOT, needs_root, process_in
from watching import compiled, live, saved


def make(checkout, *arguments):
    subprocess.run(["make", "-sC", checkout, f"-j{os.cpu_count()}", *arguments], check=True,
                   env={"PATH": os.environ["PATH"]})


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@needs_root
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_installed_from_a_clone_it_works_once_the_clone_is_gone(tmp_path):
    subprocess.run(["git", "clone", "-q", "--depth=1", ROOT.as_uri(), tmp_path / "clone"],
                   check=True)
    make(tmp_path / "clone", "install", f"DESTDIR={tmp_path}/root")
    shutil.rmtree(tmp_path / "clone")
    result = subprocess.run(
        [tmp_path / "root/usr/local/bin/memwatch", "--exact", "-o", tmp_path / "run.json", "--",
         compiled("counting.c"), "keep", "100", "640"],
        input=b"\n", stdout=subprocess.PIPE, cwd="/", check=True, timeout=60)
    pid = json.loads(result.stdout.splitlines()[0])["pid"]
    assert live(process_in(saved(tmp_path / "run.json"), pid), "keep_blocks") == (100, 64000)


def test_uninstall_removes_what_install_put_there(tmp_path):
    root = tmp_path / "with space"
    make(ROOT, "install", f"DESTDIR={root}", "PREFIX=/opt/tools")
    assert {"opt/tools/bin/memwatch", "opt/tools/share/man/man8/memwatch.8",
            "opt/tools/etc/memwatch/memwatch.conf"} <= files(root)
    assert [path.name for path in root.iterdir()] == ["opt"]
    unit = (root / "opt/tools/lib/systemd/system/memwatch.service").read_text()
    assert "=/opt/tools/bin/memwatch serve --config /opt/tools/etc/memwatch/memwatch.conf\n" in unit
    make(ROOT, "uninstall", f"DESTDIR={root}", "PREFIX=/opt/tools")
    assert not files(root)


def test_an_edited_config_file_outlives_install_and_uninstall(tmp_path):
    config = tmp_path / "etc/memwatch/memwatch.conf"
    config.parent.mkdir(parents=True)
    config.write_text("overhead = 2\n")
    for target in "install", "uninstall":
        make(ROOT, target, f"DESTDIR={tmp_path}")
        assert config.read_text() == "overhead = 2\n"
