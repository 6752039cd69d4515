"""`memwatch report NEW --base OLD`."""

import json

import pytest

from saved_runs import (convert, frame, pprof_top, process, refusal, report, site, view,
                        write_run)

REBUILT = [{"name": "app", "path": "/usr/bin/app", "build_id": "decade"}]


@pytest.fixture
def compare(tmp_path):
    def changes(old, new):
        return json.loads(report(write_run(tmp_path / "new.json", *new), "--json", "--base",
                                 write_run(tmp_path / "old.json", *old)))["processes"]
    return changes


def live(changed):
    return [(each["stack"][0]["function"], each["stack"][0]["line"], each["live_bytes"])
            for each in changed["sites"]]


def test_the_same_build_matches_call_by_call(compare):
    def sites(first, second):
        return site(first, frame("f", 1)), site(second, frame("f", 2)), site(5, "steady")
    [changed] = compare([process(*sites(100, 500), site(30, "gone"))],
                        [process(*sites(900, 400), site(20, "new"), pid=77)])
    assert live(changed) == [("f", 1, 800), ("f", 2, -100), ("gone", 7, -30), ("new", 7, 20)]


def test_a_rebuilt_program_matches_function_by_function(compare):
    [changed] = compare(
        [process(site(100, frame("f", 1)), site(500, frame("f", 2)), site(5, frame("g", 3)))],
        [process(site(900, frame("f", 2)), site(400, frame("f", 3)), site(9, frame("g", 4)),
                 modules=REBUILT)])
    assert live(changed) == [("f", None, 700), ("g", 4, 4)]


def test_stacks_match_with_debug_files_and_without(compare):
    bare = frame(None, file=None, offset=64)
    named = [frame("inlined", offset=64), frame("outer", offset=64)]
    [changed] = compare([process(site(100, bare))], [process(site(150, *named))])
    assert live(changed) == [("inlined", 7, 50)]


def test_processes_match_by_program_and_the_rest_count_in_full(compare):
    def program(name, pid, resident):
        return process(pid=pid, name=name, executable=f"/bin/{name}",
                       footprint={"resident_bytes": resident})
    changed = compare([program("db", 1, 100), program("web", 2, 10), program("old", 3, 7)],
                      [program("web", 11, 15), program("db", 12, 300), program("new", 13, 4)])
    assert {each["name"]: each["footprint"]["resident_bytes"] for each in changed} == {
        "web": 5, "db": 200, "new": 4, "old": -7}


def test_sizes_and_types_are_subtracted(compare):
    def heap(sizes, types):
        return process(heap={
            "sizes": [{"size_bytes": size, "blocks": n} for size, n in sizes.items()],
            "types": [{"name": name, "blocks": n, "bytes": 8 * n} for name, n in types.items()]})
    [changed] = compare([heap({16: 5, 32: 9, 48: 1}, {"A": 1, "B": 9})],
                        [heap({16: 6, 48: 1}, {"A": 3, "C": 1})])
    assert [(each["size_bytes"], each["blocks"]) for each in changed["heap"]["sizes"]] == [
        (32, -9), (16, 1)]
    assert [(each["name"], each["bytes"]) for each in changed["heap"]["types"]] == [
        ("B", -72), ("A", 16), ("C", 8)]


def test_what_the_base_did_not_know_stays_unknown(compare):
    [changed] = compare(
        [process(tracing={"mode": "off"}, unavailable={"heap": "it was stripped"})],
        [process(site(100, "f"), heap={"in_use_bytes": 9, "sizes": [{"blocks": 1}]})])
    assert live(changed) == [("f", 7, None)]
    assert changed["heap"]["in_use_bytes"] is changed["heap"]["sizes"] is None
    assert changed["unavailable"] == {"heap": "in the base run, it was stripped"}


def test_every_format_holds_the_difference(tmp_path):
    old = write_run(tmp_path / "old.json", process(site(100, "grew"), site(900, "shrank")))
    new = write_run(tmp_path / "new.json", process(site(400, "grew"), site(200, "shrank")))
    tables = report(new, "--base", old)
    assert "changes since old.json" in tables and "+300 B" in tables and "-700 B" in tables
    assert report(convert(new, "change.json", "--base", old)) == tables
    assert pprof_top(convert(new, "change.pb.gz", "--base", old)) == {
        "grew": (300, 300), "shrank": (-700, -700)}
    assert convert(new, "change.folded", "--base", old).read_text() == (
        "app;shrank -700\napp;grew 300\n")
    assert "(300B)" in view("ms_print", convert(new, "massif.out", "--base", old))
    assert "is a difference already" in refusal(tmp_path / "change.json", "--base", old)
