"""Stacks are whole and named, on code with no frame pointers."""

import subprocess

from harness import Watch, functions, memwatch, needs_root, process_in, sites_in
from redis_server import Redis
from watching import compiled, exactly, finish, launch, saved, start

pytestmark = needs_root


def site_of(process, size):
    sites = [site for site in process["sites"] if site["live_bytes"] == size and site["stack"]]
    assert len(sites) == 1, f"no one site holds {size} bytes"
    return sites[0]


def expect_path(site, *names):
    """The stack has these functions, in this order, and reaches main."""
    remaining = iter(functions(site))
    for name in (*names, "main"):
        assert any(name in function for function in remaining), (name, functions(site))
    assert not site["truncated"]


def test_stacks_are_whole_through_recursion_alloca_libc_signals_and_new():
    program = start("call_paths.cpp", "paths")
    watcher = exactly(program)
    line = program.go()["line"]

    def judge(process):
        inlined = site_of(process, 111)
        assert functions(inlined)[:3] == ["inlined_helper", "holds_inlined", "walk_paths"]
        assert inlined["stack"][0]["file"].endswith("call_paths.cpp")
        assert inlined["stack"][0]["line"] == line
        expect_path(site_of(process, 222), *["descend"] * 31, "walk_paths")
        assert site_of(process, 333)["truncated"]
        expect_path(site_of(process, 555), "compare", "qsort", "walk_paths")
        expect_path(site_of(process, 666), "on_signal", "walk_paths")
        expect_path(site_of(process, 777), "shop::Basket<char>::add", "walk_paths")
        expect_path(site_of(process, 444), "descend", "variable_frame", "walk_paths")
    watcher.until(judge)


def test_a_stripped_binary_gives_module_and_offset_that_addr2line_can_name(tmp_path):
    binary = compiled("call_paths.cpp")
    subprocess.run(["strip", binary, "-o", tmp_path / "bare"], check=True)
    program = launch(tmp_path / "bare", "paths")
    watcher = exactly(program)
    program.go()
    frames = watcher.until(lambda process: site_of(process, 222))["stack"][29:32]
    assert [(frame["function"], frame["module"]) for frame in frames] == [(None, "bare")] * 3
    named = subprocess.check_output(
        ["addr2line", "-f", "-e", binary, *(hex(frame["offset"]) for frame in frames)], text=True)
    assert named.splitlines()[::2] == ["descend", "descend", "walk_paths"]


def test_plugins_loaded_in_turn_at_one_address_keep_their_own_names_after_the_end(tmp_path):
    sizes = {"first_worker": 1111, "other_worker": 2222}
    plugins = [compiled("plugin.c", "-shared", "-fPIC", f"-DWORKER={name}", f"-DSIZE={size}")
               for name, size in sizes.items()]
    program = start("call_paths.cpp", "plugins", *plugins)
    watcher = exactly(program, "-o", tmp_path / "run.json")
    for _ in range(3):
        program.go()
        watcher.process()
    assert (finish(program), finish(watcher)) == (0, 0)
    process = process_in(saved(tmp_path / "run.json"), program.pid)
    assert process["state"] == "exited"
    for name, size in sizes.items():
        expect_path(site_of(process, size), name, "plugin_entry", "call_plugin")


def test_the_table_headlines_a_site_by_the_caller_of_operator_new():
    result = memwatch("--exact", "--batch", "--top", 50, "--", compiled("call_paths.cpp"), "paths",
                      input="\n")
    assert result.returncode == 0
    assert "shop::Basket<char>::add" in result.stderr


def test_redis_under_load_shows_stacks_through_its_own_functions():
    server = Redis()
    server.load(keys=10000)
    watcher = Watch(server.pid)

    def judge(process):
        assert process["heap"]["allocator"] == "jemalloc"
        sites = sites_in(process, "processInputBuffer")
        assert sites
        for site in sites:
            expect_path(site, "processInputBuffer", "readQueryFromClient", "aeMain")
    watcher.until(judge, 20)
