#!/usr/bin/python3 -B
"""Runs one shell command in a guest: tests/vm/run.py -k 5.10 '$MEMWATCH doctor'"""

import argparse
import sys

from guest import ROOT, Guest
from kernels import KERNELS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", "--kernel", choices=KERNELS, default="6.1")
    parser.add_argument("--systemd", action="store_true", help="boot systemd as init")
    parser.add_argument("--share", action="append", default=[], metavar="FOLDER",
                        help="an absolute path to show in the guest, read-only")
    parser.add_argument("--seconds", type=float, default=600, help="the time limit")
    parser.add_argument("command", help="run in the checkout, which is read-only")
    options = parser.parse_args()
    try:
        with Guest(options.kernel, systemd=options.systemd, share=options.share) as guest:
            result = guest.run(f"cd '{ROOT}'\n{options.command}", seconds=options.seconds,
                               check=False)
    except RuntimeError as error:
        sys.exit(str(error))
    print(result.stdout, end="")
    print(result.stderr, end="", file=sys.stderr)
    return result.status


if __name__ == "__main__":
    sys.exit(main())
