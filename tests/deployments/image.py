"""The Containerfile, built on a base from debootstrap so that no registry is needed."""

import shutil

import pytest

import archive
from debug_forms import CC, LINKED, WHOLE_NAMES, make, names
from harness import ROOT, Program, eventually, needs_root, process_in

pytestmark = needs_root
STORE = archive.CACHE / "containers"
CAPABILITIES = "CAP_BPF,CAP_PERFMON,CAP_SYS_ADMIN,CAP_SYS_PTRACE,CAP_DAC_READ_SEARCH,CAP_SYS_NICE"


def buildah(*arguments):
    return ["buildah", "--root", STORE, "--storage-driver", "vfs", *arguments]


def output(*arguments):
    return archive.output(*buildah(*arguments)).strip()


def bootstrap(folder):
    archive.output("debootstrap", "--variant=minbase", "bookworm", folder, archive.mirror())
    (folder / "etc/apt/apt.conf.d/network").write_text(
        archive.output("apt-config", "dump", "Acquire::http", "Acquire::https"))


@pytest.fixture(scope="module")
def container():
    """A container of the image, as buildah names it."""
    shutil.rmtree(STORE, ignore_errors=True)
    base = output("from", "scratch")
    output("add", base, archive.cached("base-bookworm", bootstrap), "/")
    output("commit", "--rm", base, "base")
    output("build", "--isolation", "chroot", "--pull-never", "--build-arg", "BASE=localhost/base",
           "-f", ROOT / "deploy/Containerfile", "-t", "memwatch", ROOT)
    yield output("from", "--pull-never", "localhost/memwatch")
    shutil.rmtree(STORE)


def test_from_the_image_it_names_the_lines_of_a_process_outside(container, tmp_path):
    program = Program(make(tmp_path / "app", f"{CC} -g -o app && {LINKED}"))
    program.next()
    run = buildah("run", "--isolation", "chroot", "--cap-add", CAPABILITIES, "-v", "/sys:/sys",
                  container)
    watcher = Program(*run, "--", "memwatch", "-p", program.pid, "--exact", "--json")
    assert process_in(watcher.next(120), program.pid)["tracing"]["mode"] == "exact"
    program.go()

    def judge():
        assert names(process_in(watcher.next(), program.pid)) == WHOLE_NAMES
    eventually(judge, 30)
