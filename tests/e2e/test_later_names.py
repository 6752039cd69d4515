"""Names that come later: from a real debuginfod on loopback, and for a saved run."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from debug_forms import CC, DWZ, SEPARATE, WHOLE_NAMES, build_id, make, names
from harness import MEMWATCH, Program, eventually, memwatch, needs_root, process_in
from saved_runs import frame, process, site, write_run
from watching import finish, launch

NOTHING = [(None, None, None)]


@pytest.fixture
def app(tmp_path):
    """A stripped program. Its debug files, one of them from dwz, are in the folder `served`."""
    return make(tmp_path / "build", f"{DWZ} /nowhere app twin && {SEPARATE} && "
                                    "mkdir ../served && mv app.debug shared.debug ../served")


def using(port, tmp_path):
    """The words to put before memwatch."""
    return ["env", "-i", f"DEBUGINFOD_URLS=http://127.0.0.1:{port}",
            f"DEBUGINFOD_CACHE_PATH={tmp_path}/cache"]


@pytest.fixture
def server(app, tmp_path):
    """debuginfod listens on every address, so it gets a network with nothing but loopback."""
    script = 'ip link set lo up && echo {} && exec debuginfod -d index -F served >log 2>&1'
    daemon = Program("unshare", "--net", "sh", "-c", script, cwd=tmp_path,
                     env={"PATH": os.environ["PATH"] + ":/usr/sbin"})
    daemon.next()
    inside = ["nsenter", f"--net=/proc/{daemon.pid}/ns/net"]

    def has_both():
        for file in (tmp_path / "served").iterdir():
            url = f"http://127.0.0.1:8002/buildid/{build_id(file)}/debuginfo"
            assert subprocess.call([*inside, "curl", "--noproxy", "*", "-sfo/dev/null", url]) == 0
    eventually(has_both, 60)
    return [*inside, *using(8002, tmp_path)]


def watch(app, within, *options):
    program = launch(app)
    watcher = Program(*within, MEMWATCH, "-p", program.pid, "--exact", "--json", "-i", "100ms",
                      *options)
    watcher.next()
    program.go()

    def until(judge):
        return eventually(lambda: judge(process_in(watcher.next(), program.pid)), 30)
    return watcher, until


def lacks_names(reason):
    def judge(seen):
        assert names(seen) == NOTHING and reason in seen["unavailable"]["names.app"]
    return judge


def report(path, *options, within=()):
    output = subprocess.check_output([*within, MEMWATCH, "report", path, "--json", *options])
    return json.loads(output)["processes"][0]


@needs_root
def test_debuginfod_names_a_live_process(app, server):
    def judge(seen):
        assert names(seen) == WHOLE_NAMES and "names.app" not in seen["unavailable"]
    _, until = watch(app, server, "--debuginfod")
    until(judge)


@needs_root
def test_a_server_that_never_answers_holds_nothing_up(app, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        watcher, until = watch(app, using(silent.getsockname()[1], tmp_path), "--debuginfod")
        silent.settimeout(30)
        with silent.accept()[0]:
            for _ in range(5):
                until(lacks_names("debuginfod is being asked"))
            watcher.child.terminate()
            assert finish(watcher) == 0


@needs_root
def test_a_saved_run_is_named_where_its_program_has_never_been(app, server, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    run = tmp_path / "elsewhere/run.json"
    watcher, until = watch(app, server, "-o", run)
    until(lacks_names("try --debuginfod"))
    watcher.child.terminate()
    assert finish(watcher) == 0
    app.unlink()
    assert names(report(run, within=server)) == NOTHING
    assert not (tmp_path / "cache").exists(), "nothing is fetched unless that is asked for"

    named = report(run, "--debuginfod", within=server)
    assert names(named) == WHOLE_NAMES and "names.app" not in named["unavailable"]
    shutil.copy(make(tmp_path / "other", f"{CC} -g -O1 -o app"), run.parent)
    assert names(report(run)) == NOTHING
    shutil.copy(tmp_path / "served/app.debug", run.parent)
    assert names(report(run)) == WHOLE_NAMES[1:], "the inlined name is in the dwz file"


def test_a_finding_that_blames_an_offset_comes_to_blame_its_function(tmp_path):
    app = make(tmp_path / "build", f"{CC} -g -o app")
    symbols = subprocess.check_output(["nm", app], text=True).splitlines()
    offset = next(int(line.split()[0], 16) for line in symbols if line.endswith(" take_order"))
    blamed = f"app+{offset:#x}"
    run = write_run(tmp_path / "run.json", process(
        site(100, frame(None, module="app", offset=offset, file=None, line=None)),
        modules=[{"name": "app", "path": str(app), "build_id": build_id(app)}],
        findings=[{"kind": "leak", "function": blamed, "message": f"{blamed} leaks"}]))
    [finding] = report(run)["findings"]
    assert (finding["function"], finding["message"]) == ("take_order", "take_order leaks")


def test_debuginfod_with_no_server_named_is_refused_with_the_remedy(tmp_path):
    result = memwatch("report", write_run(tmp_path / "run.json"), "--debuginfod", env={})
    assert result.returncode == 1 and "DEBUGINFOD_URLS=" in result.stderr
