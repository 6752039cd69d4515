"""One guest at a time, shared by the tests that ask for `guest`."""

import os

import pytest

from guest import Guest
from kernels import KERNELS

CHOSEN = os.environ.get("KERNELS", "6.1")


@pytest.fixture(scope="session", params=KERNELS if CHOSEN == "all" else CHOSEN.split())
def guest(request):
    with Guest(request.param) as running:
        yield running
