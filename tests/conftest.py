"""What every test shares: cleanup of started processes, skips, and the closing count."""

import os

import pytest

import harness


@pytest.fixture(autouse=True)
def stop_what_the_test_started():
    yield
    harness.stop_all()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and harness.NEEDS_ROOT in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"CI may not skip the BPF tests: {report.longrepr}"


def pytest_terminal_summary(terminalreporter):
    def count(*outcomes):
        return sum(len(terminalreporter.stats.get(outcome, [])) for outcome in outcomes)
    if os.access(harness.BUILD, os.W_OK):
        (harness.BUILD / "test-summary").write_text(
            f"{count('passed')} passed, {count('failed', 'error')} failed\n")
