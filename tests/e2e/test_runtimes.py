"""Go, HotSpot, Node, Ruby, Perl and PHP, against their own figures.

Growth takes half a minute to judge, so the programs of one test run side by side.
"""

import re
import subprocess
from pathlib import Path

import pytest

from harness import functions, needs_root, sites_in, total
from languages import (SOURCES, Watched, frames_of, go_build, heap_of, java, line_of,
                       suspects, toolchains)
from watching import expect_mode

pytestmark = needs_root
STRIPPED = "-ldflags=-s -w"
PRETOUCHED = ("-Xms400m", "-Xmx400m", "-Xmn16m", "-XX:+AlwaysPreTouch")
NAMED_JAVASCRIPT = ("--perf-basic-prof", "--interpreted-frames-native-stack")
QUIET_SNAPSHOTS = 50


def expect_runtime(watched, name):
    def judge(process):
        assert process["runtime"] == {"name": name, "version": version}
    version = watched.program.greeting["version"].split("-")[0]
    watched.until(judge, 20)


def expect_close(watched, figure, truth):
    def judge(process):
        assert figure(process) == pytest.approx(truth, rel=0.05)
    watched.until(judge, 30)


def never_suspected(watched, innocent):
    for process in watched.history:
        for site in suspects(process):
            assert not [name for name in functions(site) if re.search(innocent, name)]


def check_go_map(watched, holder):
    """With no heap profile, the variable is named."""
    process, finding = watched.one_alarm("leak", holder)
    assert finding["function"] == "main.remember"
    assert f"server.go:{line_of('server.go', 'keeps a session')}" in finding["message"]
    assert "net/http/pprof" in finding["message"]
    assert not suspects(process)
    truth = watched.program.go()
    expect_close(watched, lambda process: heap_of(process, "go")["in_use_bytes"],
                 truth["in_use_bytes"])
    # A session takes a block of 1,024 bytes, and its key and its place in the map a few dozen.
    expect_close(watched, lambda process: process["holders"][0]["bytes"], truth["sessions"] * 1080)


def check_go_profile(watched):
    process, finding = watched.one_alarm("leak", "keeps about")
    assert finding["function"] == "main.remember"
    stack = frames_of(suspects(process)[0], "go")
    assert stack[0] == ("main.remember", line_of("server.go", "keeps a session"))
    assert [name for name, _ in stack[1:3]] == ["main.handle", "net/http.HandlerFunc.ServeHTTP"]
    never_suspected(watched, "main.render|sysMmap")


def check_goroutines(watched):
    process, finding = watched.one_alarm("leak", "starts goroutines")
    assert finding["function"] == "main.fetch"
    assert frames_of(suspects(process)[0], "go") == [
        ("main.fetch", line_of("server.go", "never ends"))]
    never_suspected(watched, "main.render|sysMmap")
    expect_close(watched, lambda process: total(sites_in(process, "main.fetch"), "live_blocks"),
                 watched.program.go()["goroutines"])


@pytest.mark.parametrize("go", toolchains("go"))
def test_go_names_the_line_the_variable_or_the_goroutines_that_grow(go):
    plain, stripped = go_build(go, "server.go"), go_build(go, "server.go", STRIPPED)
    profiled = go_build(go, "server.go profiled.go", STRIPPED)
    named, nameless = Watched(plain, "sessions"), Watched(stripped, "sessions")
    sampled, blocked = Watched(profiled, "sessions"), Watched(stripped, "goroutines")
    healthy = Watched(profiled, "nothing")
    expect_runtime(nameless, "go")
    check_goroutines(blocked)
    check_go_map(named, "the variable main.sessions")
    check_go_map(nameless, "a variable that main.remember")
    check_go_profile(sampled)
    healthy.stay_quiet(QUIET_SNAPSHOTS)


def jstat(command, pid):
    """In bytes."""
    names, values = subprocess.run([command.removesuffix("java") + "jstat", "-gc", str(pid)],
                                   capture_output=True, text=True, check=True).stdout.splitlines()
    return {name: float(value.replace("-", "0")) * 1024
            for name, value in zip(names.split(), values.split())}


def check_java_heap(command, watched):
    process, finding = watched.one_alarm("growth", "The Java heap has grown")
    assert f"jcmd {process['pid']} GC.class_histogram" in finding["message"]
    assert not [state for state in watched.history if suspects(state)]
    own, counters = watched.program.go(), jstat(command, process["pid"])
    for allocator, truth in (("jvm", sum(counters[name] for name in ("S0U", "S1U", "EU", "OU"))),
                             ("jvm-metaspace", counters["MU"]),
                             ("jvm-code-cache", own["code_bytes"])):
        expect_close(watched, lambda state: heap_of(state, allocator)["in_use_bytes"], truth)


@pytest.mark.parametrize("command", toolchains("java"))
def test_java_tells_a_growing_heap_from_a_native_leak(command):
    def start(leak, collector):
        return Watched(*java(command, *PRETOUCHED, collector, "Service", leak))
    entries, healthy = start("entries", "-XX:+UseG1GC"), start("nothing", "-XX:+UseParallelGC")
    inflaters = start("inflaters", "-XX:+UseSerialGC")
    check_java_heap(command, entries)
    process, finding = inflaters.one_alarm("leak", "Service.open")
    assert ("Service.readRecord", line_of("Service.java", "opens a stream")) in frames_of(
        suspects(process)[0], "java")
    healthy.stay_quiet(QUIET_SNAPSHOTS)


@pytest.mark.parametrize("command", toolchains("java"))
def test_a_java_stack_is_the_same_interpreted_and_compiled(command):
    watched = Watched(*java(command, "-Xbatch", "-XX:+UseSerialGC", "Tiers"),
                      options=["--exact"])
    expect_runtime(watched, "jvm")
    expect_mode(watched.watch, "exact")

    def ten_more(kept):
        def judge(process):
            sites = [site for site in sites_in(process, "inflateInit2_")
                     if "Tiers.main" in functions(site)]
            assert [site["live_blocks"] for site in sites] == [kept]
            assert frames_of(sites[0], "java")[-3:] == [
                (f"Tiers.{method}", line_of("Tiers.java", comment)) for method, comment in (
                    ("open", "makes an inflater"), ("readRecord", "opens a record"),
                    ("main", "reads records"))]
            assert not sites[0]["truncated"]
        watched.until(judge, 30)
    ten_more(watched.program.go()["kept"])
    ten_more(watched.program.go()["kept"])


@pytest.mark.parametrize("node", toolchains("node"))
def test_node_tells_its_heap_from_its_buffers(node, tmp_path):
    def start(leak, *flags):
        return Watched(node, "--expose-gc", f"--logfile={tmp_path}/log", "--no-logfile-per-isolate",
                       *flags, SOURCES / "service.js", leak)
    objects, healthy = start("objects", "--max-semi-space-size=1"), start("nothing")
    named, nameless = start("buffers", *NAMED_JAVASCRIPT), start("buffers")
    try:
        process, finding = named.one_alarm("leak", "service.js")
    finally:
        Path(f"/tmp/perf-{named.program.pid}.map").unlink()
    assert ("keepHeader", line_of("service.js", "keeps a header")) in frames_of(
        suspects(process)[0], "javascript")
    assert not suspects(process)[0]["truncated"]
    never_suspected(named, "checksum")
    nameless.one_alarm("leak", "--perf-basic-prof")

    expect_runtime(objects, "node")
    process, finding = objects.one_alarm("growth", "The V8 heap has grown")
    assert not suspects(process)
    truth = objects.program.go()
    expect_close(objects, lambda process: heap_of(process, "v8")["in_use_bytes"], truth["heapUsed"])
    expect_close(objects, lambda process: sum(heap_of(process, "v8")[field] for field in (
        "in_use_bytes", "free_bytes")), truth["heapTotal"])
    healthy.stay_quiet(QUIET_SNAPSHOTS)


def test_ruby_perl_and_php_are_told_their_own_tool():
    programs = [(Watched(command, SOURCES / source), command, words) for command, source, words in (
        ("ruby", "hoard.rb", "ObjectSpace.dump_all"), ("perl", "hoard.pl", "Devel::MAT"),
        ("php", "hoard.php", "memprof"))]
    for watched, name, words in programs:
        expect_runtime(watched, name)
        watched.one_alarm("growth", words)
        assert not [process for process in watched.history if suspects(process)]
