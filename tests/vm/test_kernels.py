"""The end-to-end tests that depend most on the kernel, run inside each guest."""

import shlex
from xml.etree import ElementTree

import pytest

from guest import ROOT

# For each file, words from the names of its chosen tests.
CHOSEN = {
    "e2e/test_counting.py": ["nested_aligned", "main_thread_has_ended"],
    "e2e/test_stacks.py": ["whole_through_recursion"],
    "e2e/test_mappings.py": ["terabyte", "overlays_holes_moves"],
    "e2e/test_descendants.py": ["a_forked_child"],
    "e2e/test_harmlessness.py": ["inside_new", "seccomp"],
    "e2e/test_allocators.py": ["share_a_lower_libc"],
    "e2e/test_faults.py": ["two_memwatches"],
    "e2e/test_census.py": ["unshares_nothing", "swapped_out"],
    "vm/inside.py": ["doctor_finds", "kernel_thread", "windows_are_short", "after_sigkill"],
}
WORDS = [word for words in CHOSEN.values() for word in words]


@pytest.fixture(scope="session")
def outcomes(guest):
    """Python starts slowly under emulation, so one pytest runs them all."""
    files = shlex.join(str(ROOT / "tests" / file) for file in CHOSEN)
    guest.run("mkswap -q /dev/vda; swapon /dev/vda")
    # Unpacking libc's debug files would add seconds to every test.
    guest.run("test ! -d /usr/lib/debug || mount -t tmpfs empty /usr/lib/debug")
    result = guest.run(f"MEMWATCH_TEST_PATIENCE=6 /usr/bin/python3 -B -m pytest -v --tb=short "
                       f"--junitxml=results.xml {files} -k '{' or '.join(WORDS)}'",
                       seconds=1800, check=False)
    assert result.status in (0, 1), result.stdout + result.stderr
    return list(ElementTree.parse(result.folder / "results.xml").iter("testcase"))


@pytest.mark.parametrize("word", WORDS)
def test_in_the_guest(outcomes, word):
    cases = [case for case in outcomes if word in case.get("name")]
    assert cases, f"no test has {word} in its name"
    problems = [f"{case.get('name')}: {problem.get('message')}\n{problem.text}" for case in cases
                for problem in case if problem.tag in ("failure", "error", "skipped")]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
