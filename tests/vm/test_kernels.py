"""The end-to-end tests that depend most on the kernel, run inside each guest."""

import os
import shlex
from xml.etree import ElementTree

import pytest

from guest import ROOT

# Words from the names of the chosen tests. `make test` has time only for the first list.
QUICK = ["whole_through_recursion", "overlays_holes_moves", "a_forked_child", "seccomp_filter",
         "swapped_out", "doctor_finds", "kernel_thread", "windows_are_short", "after_sigkill"]
FURTHER = ["nested_aligned", "main_thread_has_ended", "terabyte_of_aliased", "stacks_inside_new",
           "share_a_lower_libc", "two_memwatches_each", "unshares_nothing", "moves_its_code",
           "signals_that_interrupt", "threads_before_it", "loaded_again", "kinds_of_failure",
           "for_a_debugger", "sanitizers_suppression", "allocator_has_moved", "flood_of_children",
           "threads_cache"]
# Only a kernel without fexit has the syscall hook.
WITHOUT_FEXIT = ["busy_bystander", "keeps_the_tracepoint"]
WORDS = QUICK + FURTHER + WITHOUT_FEXIT if "KERNELS" in os.environ else QUICK
FILES = ["vm/inside.py", *(f"e2e/test_{name}.py" for name in (
    "counting stacks mappings descendants harmlessness allocators faults census governor "
    "neighbours syscall_hook").split())]


def words_for(guest):
    return [word for word in WORDS if guest.is_arm64 or word not in WITHOUT_FEXIT]


@pytest.fixture(scope="session")
def outcomes(guest):
    """Python starts slowly under emulation, so one pytest runs them all."""
    files = shlex.join(str(ROOT / "tests" / file) for file in FILES)
    guest.run("mkswap -q /dev/vda; swapon /dev/vda")
    # Unpacking libc's debug files would add seconds to every test.
    guest.run("test ! -d /usr/lib/debug || mount -t tmpfs empty /usr/lib/debug")
    result = guest.run(f"MEMWATCH_TEST_PATIENCE=3 /usr/bin/python3 -B -m pytest -v --tb=short "
                       f"--junitxml=results.xml {files} -k '{' or '.join(words_for(guest))}'",
                       seconds=200 * len(WORDS), check=False)
    assert result.status in (0, 1), result.stdout + result.stderr
    return list(ElementTree.parse(result.folder / "results.xml").iter("testcase"))


@pytest.mark.parametrize("word", WORDS)
def test_in_the_guest(guest, outcomes, word):
    if word not in words_for(guest):
        pytest.skip("this kernel has fexit, and so no syscall hook")
    cases = [case for case in outcomes if word in case.get("name")]
    assert cases, f"no test has {word} in its name"
    problems = [f"{case.get('name')}: {problem.get('message')}\n{problem.text}" for case in cases
                for problem in case if problem.tag in ("failure", "error", "skipped")]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
