"""One guest at a time, shared by the tests that ask for `guest`."""

import os

import pytest

from guest import Guest
from kernels import ARM64, KERNELS

CHOSEN = os.environ.get("KERNELS", "6.1")


@pytest.fixture(scope="session", params=KERNELS if CHOSEN == "all" else CHOSEN.split())
def kernel(request):
    return request.param


@pytest.fixture(scope="session")
def guest(kernel):
    with Guest(kernel) as running:
        yield running


@pytest.fixture(scope="session")
def x86_kernel(kernel):
    """For tests that run this machine's programs in the guest."""
    if KERNELS[kernel].machine is ARM64:
        pytest.skip("the test's programs are built for the host")
    return kernel
