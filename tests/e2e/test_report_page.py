"""The HTML page, in headless Chromium."""

import pytest

from browser import Browser
from saved_runs import FIXTURE, convert, frame, moment, process, report, site, write_run

ROW = 19
MARKUP = '</script><!--<script><img src=x onerror="window.hacked=1">\x1b\u202e'
SITE_ROWS = "[...document.querySelectorAll('#sites tbody summary')].map(row => row.innerText)"


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.seen("Runtime.exceptionThrown") == chromium.seen("Log.entryAdded") == []
    assert len(chromium.seen("Network.requestWillBeSent")) == 1, "the page must load nothing"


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


def selection(browser):
    return browser.text("#selection")


def test_the_page_shows_the_run(browser, run):
    browser.open(convert(run, "run.html"))
    assert "cache_put leaks." in browser.text(".finding")
    assert "~40.0 MiB\t80.0%\tHeap in use" in browser.text("#breakdown")
    assert "–\t–\tThread stacks" in browser.text("#breakdown")
    assert "~2.00 KiB\t~32\t–\t64 B" in browser.text("#sizes")
    assert "it is not a C++ program" in browser.text("#types")
    assert browser.evaluate("document.querySelectorAll('path[data-series]').length") == 3
    browser.click("#timeline svg", browser.evaluate("timeline.clientWidth") - 50, 50)
    assert "Resident: 8.00 MiB\nHeap in use: 8.00 KiB\nMapped: 1.00 TiB" in browser.text("#tooltip")


def test_the_flame_graph_zooms_searches_and_changes_measure(browser, run):
    browser.open(convert(run, "run.html"))
    assert selection(browser) == "~4.00 KiB (100.0%) from 2 sites"
    browser.click("canvas", 100, 2.5 * ROW)
    assert selection(browser) == "3.00 KiB (75.0%) from 1 site through parse"
    assert browser.evaluate(SITE_ROWS) == ["parse app.c:7 ← main"]
    browser.click("#sites summary")
    assert browser.text(".stack").split()[::2] == ["xmalloc", "parse", "main"]
    browser.press("Reset zoom")
    browser.press("Innermost first")
    browser.click("canvas", 100, 1.5 * ROW)
    assert selection(browser).endswith("through xmalloc")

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
    assert browser.evaluate(SITE_ROWS) == []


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


def test_processes_can_be_chosen(browser, tmp_path):
    crowd = [process(pid=n, name=f"worker-{n}", footprint={"resident_bytes": n}) for n in range(40)]
    browser.open(convert(write_run(tmp_path / "saved.json", *crowd), "run.html"))
    assert browser.text("h1") == "worker-39"
    browser.press("Show more (25 left)")
    browser.click("#processes tr:nth-child(30)")
    assert browser.text("h1") == "worker-10"


def test_a_difference_shows_gains_and_losses(browser, tmp_path):
    old = write_run(tmp_path / "old.json", process(site(100, "grew"), site(900, "shrank")))
    new = write_run(tmp_path / "new.json", process(site(400, "grew"), site(200, "shrank")))
    browser.open(convert(new, "run.html", "--base", old))
    assert "changes since old.json" in browser.text(".notice")
    assert selection(browser) == "+300 B (100.0%) from 1 site"
    browser.press("Heap lost")
    assert selection(browser) == "-700 B (100.0%) from 1 site"


def test_the_schema_1_fixture_draws(browser, tmp_path):
    report(FIXTURE, "-o", tmp_path / "run.html")
    browser.open(tmp_path / "run.html")
    assert browser.evaluate(SITE_ROWS)
    assert not any(word in browser.text() for word in ("NaN", "undefined", "null"))
