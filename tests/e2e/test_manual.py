"""The man page and each shell's completions have exactly the options of `memwatch --help`."""

import re
import subprocess

import pytest

from harness import ROOT, memwatch

MAN_PAGE = ROOT / "docs/memwatch.8"
COMPLETIONS = ROOT / "packaging/completions"
OPTION = r"(?<![\w-])(--[a-z][a-z-]+|-[a-zA-Z]\b)"


def output(*command):
    return subprocess.check_output(command, text=True, timeout=60)


def options_heading_lines(text):
    heads = re.findall(r"^ +((?:-\w, )?--[a-z-]+)(?: |$)", text, re.MULTILINE)
    return set(re.findall(OPTION, " ".join(heads)))


def by_bash(line):
    return output("bash", "-c", 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
                  '_memwatch; echo "${COMPREPLY[@]}"', COMPLETIONS / "memwatch.bash",
                  *line.split(" ")).split()


def by_fish(line):
    offered = output("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                     COMPLETIONS / "memwatch.fish", line)
    return [row.split("\t")[0] for row in offered.splitlines()]


@pytest.fixture(scope="module")
def options():
    found = options_heading_lines(memwatch("--help").stdout)
    assert {"-p", "--exact", "--tls-key"} <= found
    return found


def test_the_man_page_is_well_formed_and_has_every_option(options):
    assert output("mandoc", "-Tlint", "-Wwarning", MAN_PAGE) == ""
    page = re.sub(".\b", "", output("mandoc", "-Tascii", MAN_PAGE))
    section = page.split("\nOPTIONS\n")[1].split("\nENVIRONMENT\n")[0]
    assert options_heading_lines(section) == options


def test_bash_offers_every_long_option(options):
    assert set(by_bash("memwatch --")) == {option for option in options if option[1] == "-"}


def test_fish_offers_every_option(options):
    assert {offer.rstrip("=") for offer in by_fish("memwatch -")} == options


def test_zsh_is_told_of_every_option(options):
    rows = output("zsh", "-fc", '_arguments() { print -l -- "$@" }; CURRENT=0; source "$0"',
                  COMPLETIONS / "memwatch.zsh").splitlines()
    heads = " ".join(row.split("[")[0] for row in rows if "[" in row)
    assert set(re.findall(OPTION, heads)) == options


@pytest.mark.parametrize("complete", [by_bash, by_fish])
@pytest.mark.parametrize("line, offer", [("memwatch do", "doctor"), ("memwatch -p ", "1"),
                                         ("memwatch --group t", "tree"),
                                         ("memwatch --holders n", "never"),
                                         ("memwatch -- slee", "sleep")])
def test_commands_and_values_are_completed(complete, line, offer):
    assert offer in complete(line)
