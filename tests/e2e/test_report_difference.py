"""`memwatch report NEW --base OLD`."""

import json
import resource

import pytest

from saved_runs import (cgroup, convert, frame, holder, moment, pprof_top, process, refusal, report,
                        site, view, write_run)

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


def test_a_site_keeps_its_headline(compare):
    def run(live_bytes):
        return [process(site(live_bytes, "get_buffer", "handle", wrapper_frames=1))]
    [changed] = compare(run(100), run(150))
    assert changed["sites"][0]["wrapper_frames"] == 1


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


def test_calls_that_the_compiler_duplicated_are_one_site(compare):
    def sites(first, second):
        return site(first, frame("f", offset=16)), site(second, frame("f", offset=32))
    [changed] = compare([process(*sites(100, 500))], [process(*sites(900, 0))])
    assert live(changed) == [("f", 7, 300)]


def test_frames_of_a_script_match_by_name(compare):
    def script(function, offset):
        return frame(function, module=None, language="python", offset=offset)
    [changed] = compare([process(site(100, script("f", 1)), site(50, script("g", 2)))],
                        [process(site(400, script("f", 2)), site(50, script("g", 1)))])
    assert live(changed) == [("f", 7, 300)]


def test_thirty_thousand_unmatched_processes_take_linear_time(compare):
    def crowd(prefix):
        return [process(pid=pid, started=moment(len(prefix)), executable=f"/bin/{prefix}{pid}")
                for pid in range(30_000)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    assert len(compare(crowd("old"), crowd("newer"))) == 60_000
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 10


def test_each_heap_and_each_holder_is_subtracted(compare):
    def service(malloc, objects, *holders):
        heaps = [{"allocator": "glibc", "in_use_bytes": malloc},
                 {"allocator": "pymalloc", "in_use_bytes": objects,
                  "types": [{"name": "Session", "bytes": objects}]}]
        return process(heap=heaps[0], heaps=heaps[::-1] if malloc > 100 else heaps, holders=holders)
    old = service(100, 10, holder(640, "cache", types=["A", "B"]), holder(64, block_bytes=48))
    new = service(150, 90, holder(6400, "cache", types=["B", "A"]), holder(192, block_bytes=48))
    [changed] = compare([old], [new])
    assert [each["in_use_bytes"] for each in [changed["heap"], *changed["heaps"]]] == [50, 80, 50]
    assert changed["heaps"][0]["types"][0]["bytes"] == 80
    assert [(each["path"], each["bytes"], each["block_bytes"]) for each in changed["holders"]] == [
        (["cache"], 5760, None), ([], 128, 48)]
    [changed] = compare([service(100, 10)], [new])
    assert changed["holders"] is None and "--holders always" in changed["unavailable"]["holders"]


def test_the_host_and_its_cgroups_are_subtracted(tmp_path):
    def run(name, available, *cgroups):
        return write_run(tmp_path / name, cgroups=cgroups,
                         system={"total_bytes": 1000, "available_bytes": available})
    old = run("old.json", 900, cgroup("/a", 10, 5), cgroup("/gone", 7), cgroup("/steady", 1))
    new = run("new.json", 600, cgroup("/a", 10, 95), cgroup("/new", 300), cgroup("/steady", 1))
    changed = json.loads(report(new, "--base", old, "--json"))
    assert (changed["system"]["total_bytes"], changed["system"]["available_bytes"]) == (1000, -300)
    assert [(each["path"], each["parts"]["anon_bytes"], each["parts"]["shared_bytes"])
            for each in changed["cgroups"]] == [("/a", 0, 90), ("/gone", -7, 0), ("/new", 300, 0)]


def between(folder, *runs):
    """Each run is a process, and the seconds at which its watch began and ended."""
    old, new = (write_run(folder / f"{end}.json", each, time=moment(end),
                          observer={"started": moment(start)}) for each, start, end in runs)
    return json.loads(report(new, "--base", old, "--json"))["processes"][0]


def test_a_heap_that_was_not_read_again_has_no_known_change(tmp_path):
    changed = between(tmp_path, (process(heap={"in_use_bytes": 9, "age_seconds": 5}), 0, 10),
                      (process(heap={"in_use_bytes": 9, "age_seconds": 25}), 0, 30))
    assert changed["heap"]["in_use_bytes"] is None
    assert "not been read" in changed["unavailable"]["heap"]


def watched(seconds, heap_bytes):
    """A process that leaks 100 B/s beside a cache whose entries are replaced."""
    return process(site(100 * seconds, "leak", growth_bytes_per_second=100), site(5000, "cache"),
                   heap={"in_use_bytes": heap_bytes}, syscalls={"mmap": seconds},
                   tracing={"mode": "sampled", "allocations": 100})


@pytest.mark.parametrize("gap", [0, 600])
def test_two_attaches_give_a_site_what_it_gained_between_them(tmp_path, gap):
    gain = 100 * (gap + 20)
    changed = between(tmp_path, (watched(40, 9000), 0, 40),
                      (watched(20, 9000 + gain), 40 + gap, 60 + gap))
    assert live(changed) == [("leak", 7, gain), ("cache", 7, None)]
    assert changed["sites"][0]["estimated"] and changed["syscalls"]["mmap"] == 20
    assert "two attaches" in changed["unavailable"]["sites.live_bytes"]


def test_between_two_attaches_sites_gain_no_more_than_the_heap(tmp_path):
    changed = between(tmp_path, (watched(40, 9000), 0, 40), (watched(20, 12_000), 640, 660))
    assert live(changed)[0] == ("leak", 7, 3000)


def test_one_watch_is_subtracted_exactly(tmp_path):
    changed = between(tmp_path, (watched(40, 9000), 0, 40), (watched(60, 11_000), 0, 60))
    assert live(changed) == [("leak", 7, 2000)] and not changed["sites"][0]["estimated"]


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
