"""A short seeded pass of each fuzzer, or FUZZ_SECONDS of each. Seeds are in seeds/NAME."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import BUILD

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", sorted(p.stem[:-len("_fuzz")] for p in HERE.glob("*_fuzz.c")))
def test_fuzz(name, tmp_path):
    seconds = os.environ.get("FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-max_total_time=4"]
    seeds = [folder for folder in (HERE / "seeds" / name, BUILD / "seeds" / name)
             if folder.exists()]
    subprocess.run([BUILD / "fuzz" / f"{name}_fuzz", *length, "-timeout=20", "-verbosity=0",
                    f"-artifact_prefix={BUILD}/fuzz/{name}-", tmp_path, *seeds], check=True)
