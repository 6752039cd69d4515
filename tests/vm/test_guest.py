"""The guests are what the other tests take them for."""

import pytest

from guest import Guest


def test_a_guest_runs_its_kernel_and_hands_back_files_and_status(guest):
    result = guest.run("uname -r; echo kept >file; exit 3", check=False)
    assert result.stdout.startswith(guest.name.split("-")[0] + ".")
    assert (result.folder / "file").read_text() == "kept\n"
    assert result.status == 3


def test_a_kernel_panic_fails_the_test():
    with Guest() as guest, pytest.raises(RuntimeError, match="(?s)stopped.*Kernel panic"):
        guest.run("echo c >/proc/sysrq-trigger")
