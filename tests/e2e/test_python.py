"""CPython's objects, holders and frames, against what the interpreter says of itself.

Debian's Python is tested, or each of those that MEMWATCH_PYTHONS lists.
"""

import json
import os

import pytest

from harness import PROGRAMS, eventually, needs_root, sites_in, total
from languages import alarms
from tenants import line_of
from watching import exactly, launch, watch

pytestmark = needs_root
DEBIANS = "/usr/bin/python3"
every_python = pytest.mark.parametrize(
    "python", os.environ.get("MEMWATCH_PYTHONS", DEBIANS).split())


def keeper(python, *arguments, **environment):
    return launch(python, "-B", PROGRAMS / "keeper.py", *arguments, **environment)


def pymalloc(process):
    found = [heap for heap in process["heaps"] if heap["allocator"] == "pymalloc"]
    assert found and found[0]["in_use_bytes"], process["unavailable"]
    return found[0]


@every_python
@pytest.mark.parametrize("sessions, error", [(20_000, 0), (600_000, 0.05)])
def test_the_census_counts_blocks_and_objects_by_class(python, sessions, error):
    program = keeper(python, sessions)

    def judge(process):
        heap = pymalloc(process)
        assert process["runtime"] == {"name": "python", "version": program.greeting["version"]}
        # The interpreter also counts the few blocks that are too large for pymalloc.
        assert total(heap["sizes"], "blocks") == pytest.approx(
            program.greeting["blocks"], rel=max(error, 0.03))
        counts = {kind["name"]: kind["blocks"] for kind in heap["types"]}
        assert counts["__main__.Session"] == pytest.approx(sessions, rel=3 * error)
        assert heap["estimated"] or not error
    watch(program, "--overhead", 0).until(judge, 20)


@every_python
def test_holders_are_named_through_every_kind_of_scope_and_no_key_leaves(python):
    program = keeper(python, 20_000, "holders")
    watcher = watch(program, "--overhead", 0, "--holders", "always")

    def judge(process):
        held = {".".join(holder["path"]): holder for holder in process["holders"]}
        for path, size in program.greeting["holders"].items():
            assert path in held, list(held)
            assert held[path]["bytes"] == pytest.approx(size, rel=0.1), path
        assert held["main.backlog"]["root"] == "stack"
        assert "__main__.Session" in held["__main__.SESSIONS"]["types"]
        # The list, and each session with its string; before 3.11, with a dict too.
        each = 3 if program.greeting["version"].startswith(("3.9.", "3.10.")) else 2
        assert held["__main__.SESSIONS"]["blocks"] == 1 + 20_000 * each
    watcher.until(judge, 40)
    assert "secret" not in json.dumps(watcher.snapshot)


@every_python
def test_a_holder_that_fills_both_heaps_is_one_finding_with_its_whole_rate(python):
    program = launch(python, "-B", PROGRAMS / "carts.py")

    def judge(process):
        found = alarms(process)
        assert [finding["kind"] for finding in found] == ["leak"], found
        assert "__main__.CARTS holds" in found[0]["message"]
        assert "blocks come from log_in (carts.py:" in found[0]["message"]
        assert found[0]["bytes_per_second"] == pytest.approx(
            program.greeting["bytes_per_second"], rel=0.2)
    watch(program).until(judge, 120)


def python_frames(site):
    return [(frame["function"], frame["line"]) for frame in site["stack"]
            if frame["language"] == "python"]


def sites_once_traced(program, watcher, function):
    """Calls made before BPF has been told of the interpreter have native frames only."""
    def attempt():
        program.go()
        sites = sites_in(watcher.process(), function)
        assert sites
        return sites
    return eventually(attempt, 30)


@every_python
def test_a_thread_that_allocates_in_c_has_its_python_frames_among_the_native_ones(python):
    program = keeper(python, 0)
    site = max(sites_once_traced(program, exactly(program), "open_stream"),
               key=lambda site: site["live_bytes"])
    assert python_frames(site)[:2] == [("open_stream", line_of("keeper.py", "# allocates")),
                                       ("handle_requests", line_of("keeper.py", "# calls"))]
    languages = [frame["language"] for frame in site["stack"]]
    assert languages[0] is None and languages[-1] is None
    assert all(frame["file"].endswith(("keeper.py", "threading.py"))
               for frame in site["stack"] if frame["language"])


def test_what_numpy_and_lxml_allocate_leads_to_the_calling_line():
    program = launch(DEBIANS, "-B", PROGRAMS / "columns.py")
    watcher = exactly(program)
    for function, mark, size in ("load_column", "# array", 40_000), ("load_document", "# tree", 1):
        sites = sites_once_traced(program, watcher, function)
        assert all((function, line_of("columns.py", mark)) in python_frames(site)
                   for site in sites)
        assert total(sites, "live_bytes") >= size


def test_without_pymalloc_the_heap_is_unknown_and_says_why():
    program = keeper(DEBIANS, 1000, "holders", PYTHONMALLOC="malloc")

    def judge(process):
        assert process["heap"]["in_use_bytes"] > 10_000_000
        assert any("PYTHONMALLOC" in reason for reason in process["unavailable"].values())
    watch(program, "--overhead", 0).until(judge, 20)
