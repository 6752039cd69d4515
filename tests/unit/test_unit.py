"""Runs each C unit test program, built under ASan and UBSan."""

import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT


@pytest.mark.parametrize("name", sorted(p.stem for p in Path(__file__).parent.glob("*_test.c")))
def test_unit(name):
    subprocess.run([BUILD / "unit" / name], cwd=ROOT, check=True, timeout=300)
