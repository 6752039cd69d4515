"""The HTML page, in headless Chromium and Firefox."""

import pytest

from browser import Chromium, Firefox
from saved_runs import (FIXTURE, convert, frame, moment, process, report, site, write_run,
                        write_shop)

ROW = 19
MARKUP = '</script><!--<script><img src=x onerror="window.hacked=1">\x1b\u202e'
SITE_ROWS = "#sites tbody summary"
FOUND_PIXELS = """{ const canvas = document.querySelector('canvas');
    const pen = canvas.getContext('2d');
    [...pen.getImageData(0, %d, canvas.width, 1).data].filter((level, at, all) =>
        at %% 4 == 0 && level > all[at + 1] + 50 && all[at + 2] > all[at + 1] + 50)
    .length / canvas.width }"""


@pytest.fixture(scope="module", params=[Chromium, Firefox])
def started(request):
    browser = request.param()
    yield browser
    browser.close()


@pytest.fixture
def browser(started):
    yield started
    assert not any(word in started.text() for word in ("NaN", "undefined", "null", "false"))
    if isinstance(started, Chromium):
        assert started.seen("Runtime.exceptionThrown") == started.seen("Log.entryAdded") == []
        assert len(started.seen("Network.requestWillBeSent")) == 1, "the page must load nothing"


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "saved.json", process(
        site(3072, "xmalloc", "parse", "main"),
        site(1024, "cache_put", "main", estimated=True, suspect=True, growth_bytes_per_second=512),
        site(1 << 30, "map_arena", "main", kind="mapping", resident_bytes=4096),
        findings=[{"kind": "leak", "message": "cache_put leaks."}],
        resident_breakdown={"heap_in_use_bytes": 40 << 20, "other_bytes": 10 << 20},
        heap={"estimated": True, "sizes": [{"size_bytes": 64, "blocks": 32}], "types": None},
        unavailable={"heap.types": "it is not a C++ program"},
        timeline=[{"time": moment(n), "resident_bytes": n << 20, "mapped_bytes": 1 << 40,
                   "heap_bytes": n << 10 if n else None} for n in range(9)]))


def page_of(folder, *processes):
    return convert(write_run(folder / "saved.json", *processes), "run.html")


def selection(browser):
    return browser.text("#selection")


def test_the_page_shows_the_run(browser, run):
    browser.open(convert(run, "run.html"))
    assert "cache_put leaks." in browser.text(".finding")
    parts = browser.texts("#breakdown tr")
    assert "~40.0 MiB 80.0% Heap in use, the resident part" in parts
    assert "– – Thread stacks" in parts
    assert "~2.00 KiB ~32 – 64 B" in browser.texts("#sizes tr")
    assert "It is not a C++ program" in browser.text("#types")
    assert browser.evaluate("document.querySelectorAll('path[data-series]').length") == 3
    width = browser.evaluate("document.getElementById('timeline').clientWidth")
    browser.click("#timeline svg", width - 50, 50)
    assert "Resident: 8.00 MiB\nHeap in use: 8.00 KiB\nMapped: 1.00 TiB" in browser.text("#tooltip")


def test_the_flame_graph_zooms_searches_and_changes_measure(browser, run):
    browser.open(convert(run, "run.html"))
    assert selection(browser) == "~4.00 KiB (100.0%) from 2 sites"
    browser.click("canvas", 100, 2.5 * ROW)
    assert selection(browser) == "3.00 KiB (75.0%) from 1 site through parse"
    assert browser.texts(SITE_ROWS) == ["parse app.c:7 ← main"]
    browser.click("#sites summary")
    assert browser.text(".stack").split()[::2] == ["xmalloc", "parse", "main"]
    browser.press("Innermost first")
    assert selection(browser) == "3.00 KiB (75.0%) from 1 site through parse"
    browser.click("canvas", 100, 1.5 * ROW)
    assert selection(browser).endswith("through parse and xmalloc")

    browser.press("Reset zoom")
    browser.press("Growth")
    assert selection(browser) == "~+512 B/s (100.0%) from 1 site"
    browser.press("Mappings")
    assert selection(browser) == "1.00 GiB (100.0%) from 1 site"
    browser.press("Live heap")
    plain = browser.evaluate("document.querySelector('canvas').toDataURL()")
    browser.type("input", "^CACHE_")
    assert selection(browser) == "~1.00 KiB (25.0%) from 1 site matching the search"
    assert browser.evaluate("document.querySelector('canvas').toDataURL()") != plain
    browser.type("input", "(unclosed")
    assert browser.texts(SITE_ROWS) == []


def test_names_stay_text(browser, tmp_path):
    browser.open(convert(write_run(tmp_path / "saved.json", process(
        site(9, frame(MARKUP, file=MARKUP, module=MARKUP)), name=MARKUP, cgroup=MARKUP,
        heap={"types": [{"name": MARKUP}]}, findings=[{"kind": "leak", "message": MARKUP}],
        failures=[{"call": MARKUP, "cause": MARKUP}], unavailable={MARKUP: MARKUP})), "run.html"))
    browser.click("canvas", 100, 1.5 * ROW)
    shown = MARKUP[:-2] + "\\x1b\\x202e"
    for place in ("h1", ".finding", "#selection", "#types", "#failures", "#watching"):
        assert shown in browser.text(place)
    assert browser.evaluate("[document.images.length, 'hacked' in window]") == [0, False]


def test_the_address_carries_the_view_through_back_and_a_link(browser, tmp_path):
    page = page_of(tmp_path, process(site(1, "other")), process(
        site(300, "parse", "main"), site(100, "load", "main"), pid=43, name="second"))
    browser.open(page)
    browser.click(".choice[data-key='43']")
    browser.press("Allocated")
    browser.click("canvas", 20, 2.5 * ROW)
    browser.type("input", "main")
    chosen, link = selection(browser), browser.evaluate("location.hash")
    assert chosen == "8.58 MiB (50.0%) from 1 site through parse matching the search"
    for expected in ("8.58 MiB (50.0%) from 1 site through parse", "17.2 MiB (100.0%) from 2 sites",
                     "400 B (100.0%) from 2 sites", "1 B (100.0%) from 1 site"):
        browser.back()
        assert selection(browser) == expected
    browser.open(page, link)
    assert (browser.text("h1").strip(), selection(browser)) == ("second", chosen)
    browser.open(page, "#show=9&measure=x&outer=999.y&inner=-1&search=%28&sort=z&inverted=1")
    assert browser.text("h1").strip() == "app"


def test_a_stack_is_numbered_and_can_be_copied(browser, tmp_path):
    browser.open(page_of(tmp_path, process(site(9, "parse", frame("main", 30, file=None)))))
    browser.evaluate("""addEventListener('copy', event => {
        document.body.dataset.copied = event.clipboardData.getData('text/plain') })""")
    browser.click("#sites summary")
    assert browser.evaluate("getComputedStyle(document.querySelector('.stack')).listStyleType"
                            ) == "decimal"
    browser.click(".copy")
    assert browser.text(".copy") == "Copied"
    assert browser.evaluate("document.body.dataset.copied") == (
        "#0 parse at src/app.c:7\n#1 main in app\n")


def test_the_graph_and_the_timeline_work_by_keyboard(browser, run):
    browser.open(convert(run, "run.html"))
    browser.focus("input")
    browser.keys("Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowRight")
    assert browser.text("#tooltip").startswith("cache_put")
    browser.keys("Enter")
    assert selection(browser).endswith("through cache_put")
    browser.keys("Escape")
    assert selection(browser).endswith("2 sites through main")
    browser.focus("#timeline svg")
    browser.keys("Home", "ArrowRight", "ArrowRight")
    assert "12:00:02 UTC\nResident: 2.00 MiB" in browser.text("#tooltip")


def test_a_heap_reading_is_shown_as_of_its_own_time(browser, tmp_path):
    browser.open(page_of(tmp_path, process(timeline=[
        {"time": moment(n), "resident_bytes": 9, "heap_bytes": 5 if n < 3 else None}
        for n in range(9)])))
    browser.focus("#timeline svg")
    browser.keys("End")
    assert "Heap in use: 5 B, read 6 s earlier" in browser.text("#tooltip")
    resident, heap = browser.evaluate(
        "[...document.querySelectorAll('path[data-series]')].map(line => line.getBBox().width)")
    assert heap == pytest.approx(resident / 4, rel=0.01)


def test_names_can_be_read_on_a_phone(browser, tmp_path):
    name = "shop::checkout::Basket<shop::Item>::add_with_discount(shop::Item const&, int)"
    page = page_of(tmp_path, process(site(9, name, "main"), name="a-rather-long-service-name"),
                   process(pid=43))
    browser.resize(390, 800)
    try:
        browser.open(page)
        assert browser.evaluate("""[...document.querySelectorAll(
            '.choice .name, .headline .function, .headline .quiet, html')].every(node => {
                const {left, right} = node.getBoundingClientRect();
                return left >= 0 && right <= innerWidth && node.scrollWidth <= right - left + 1 })
            && innerWidth <= 500""")
    finally:
        browser.resize(1280, 900)


def test_a_program_that_has_ended_opens_on_its_peak(browser, tmp_path):
    browser.open(page_of(tmp_path, process(
        site(10, "leftover"), state="exited", timeline=[{"time": moment(0), "heap_bytes": 1}],
        peak={"time": moment(12), "heap_bytes": 900, "sites": [site(800, "load")]})))
    assert browser.texts(SITE_ROWS) == ["load app.c:7"]
    assert "2026-01-31 12:00:12 UTC, 12 s into the watch" in browser.text("#sites")


def test_rows_with_the_same_inner_frames_show_where_they_differ(browser, tmp_path):
    shared = ["grow", "insert", "put", "store", "dispatch"]
    browser.open(page_of(tmp_path, process(site(20, *shared, frame("handle", 40), "main"),
                                           site(10, *shared, frame("handle", 55), "main"))))
    assert browser.texts(SITE_ROWS) == [f"grow app.c:7 ← insert ← … ← handle app.c:{line}"
                                        for line in (40, 55)]
    browser.open(page_of(tmp_path, process(site(20, "xmalloc", "put"), site(10, "strdup", "put"))))
    assert browser.texts(SITE_ROWS) == ["put app.c:7 via xmalloc", "put app.c:7 via strdup"]


@pytest.mark.parametrize("text", ["app.c:12", "libdb", "put (app.c:12)", "put (app.c:12) leaks."])
def test_a_search_marks_the_same_in_the_graph_and_the_table(browser, tmp_path, text):
    browser.open(page_of(tmp_path, process(site(100, frame("put", 12, module="libdb.so")),
                                           site(300, frame("put", 120)))))
    browser.type("input", text)
    assert selection(browser) == "100 B (25.0%) from 1 site matching the search"
    assert browser.texts(".found") == ["put app.c:12"]
    assert browser.evaluate(FOUND_PIXELS % (ROW + 1)) == pytest.approx(0.25, abs=0.01)


def test_the_process_list_sorts_and_stays_beside_the_details(browser, tmp_path):
    browser.open(page_of(tmp_path, *(process(pid=n, name=f"worker-{n}", footprint={
        "resident_bytes": n, "growth_bytes_per_second": 200 - n}) for n in range(200))))
    assert browser.text("h1").strip() == "worker-199"
    browser.focus("select")
    browser.keys(*["ArrowDown"] * 3)
    assert browser.texts(".choice")[0] == "worker-0 0 +200 B/s"
    browser.click(".choice[data-key='190']")
    assert browser.text("h1").strip() == "worker-190"
    assert 0 <= browser.evaluate("document.querySelector('h1').getBoundingClientRect().top") < 200


def test_a_difference_shows_gains_and_losses_together(browser, tmp_path):
    old = write_run(tmp_path / "old.json", process(site(100, "grew"), site(900, "shrank")))
    new = write_run(tmp_path / "new.json", process(site(400, "grew"), site(200, "shrank")))
    browser.open(convert(new, "run.html", "--base", old))
    assert "changes since old.json" in browser.text(".notice")
    assert selection(browser) == "+300 B and -700 B from 2 sites"
    assert browser.texts(SITE_ROWS) == ["shrank app.c:7", "grew app.c:7"]


def test_holders_heaps_and_cgroups_are_there(browser, tmp_path):
    browser.open(convert(write_shop(tmp_path / "saved.json"), "run.html"))
    assert browser.text("h1").strip() == "gunicorn"
    assert "python 3.11.2" in browser.text("main header")
    assert browser.texts("#holders tbody tr") == [
        "80.0 MiB 1.31 M +25.0 KiB/s app.SEEN (runtime): Session",
        "3.00 MiB 49.2 k – lost blocks of 48 B"]
    assert "Heap in use 110 MiB read 42 s earlier" in browser.texts(".tile")
    assert "80.0 MiB 1.00 MiB – pymalloc read 42 s earlier" in browser.texts("#heaps tr")
    assert "60.0 MiB 400 k +400 blocks/s Session pymalloc" in browser.texts("#types tr")
    browser.press("Show its stacks")
    assert browser.texts(".found") == ["render views.py:31 [python]"]

    browser.click(".choice")
    assert "2.00 GiB 50.0% – Free" in browser.texts("#host tr")
    assert "dentry 90.0 MiB" in browser.text("#host")
    assert "fills its limit in 41 s" in browser.text("#cgroup")
    assert "200 MiB 81.6% +1.00 MiB/s Tmpfs and shared memory" in browser.texts("#cgroup tr")
    browser.press("shop.service")
    assert browser.text("#cgroup h2") == "Cgroup shop.service"


def test_the_schema_1_fixture_draws(browser, tmp_path):
    report(FIXTURE, "-o", tmp_path / "run.html")
    browser.open(tmp_path / "run.html")
    assert browser.texts(SITE_ROWS)
