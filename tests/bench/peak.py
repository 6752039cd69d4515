"""A launched program's peak heap, and its large callers, at the default budget and by massif.

PEAK=name,... picks programs. It takes some minutes, nearly all of them massif's.
"""

import json
import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import MEMWATCH, mib, table

DEPTH = 6
LARGE_SHARE = 0.1
# A stack, innermost first, by where each call lies in its page: both tools agree on that.
Stack = tuple[int, ...]

SQL = """
    CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, score REAL);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500000)
        INSERT INTO t SELECT i, hex(randomblob(16)), random() FROM n;
    CREATE INDEX by_name ON t (name);
    SELECT count(*) FROM t GROUP BY substr(name, 1, 1);"""
CPP = "#include <bits/stdc++.h>\n" + "".join(f"""
    struct S{n} {{ int id; std::string name; }};
    int f{n}(std::map<std::string, std::vector<S{n}>> &m, std::unordered_map<int, S{n}> &u) {{
        for (auto &[key, rows] : m) {{
            std::sort(rows.begin(), rows.end(), [](auto &a, auto &b) {{ return a.id < b.id; }});
            rows.push_back(u[{n}]);
        }}
        return m["{n}"].size();
    }}""" for n in range(40))
PERL = 'my %h; for my $i (1..5000000) { push @{$h{"key" . $i * 7919 % 600011}}, "value $i" }'
JQ = '[range(900000) | {id: ., name: "user \\(.)"}] | group_by(.id % 1000) | map(length) | add'
COMMANDS = {
    "sqlite3": ["sqlite3", ":memory:", SQL],
    "clang": ["clang++", "-std=c++17", "-O2", "-c", "source.cpp", "-o", "/dev/null"],
    "perl": ["perl", "-e", PERL],
    "jq": ["jq", "-n", JQ],
}


def shares(stacks: Counter[Stack], whole: int) -> dict[Stack, float]:
    """Of each caller, at each depth."""
    callers: Counter[Stack] = Counter()
    for stack, size in stacks.items():
        callers.update({stack[:depth + 1]: size for depth in range(min(len(stack), DEPTH))})
    return {caller: size / whole for caller, size in callers.items()}


def by_massif(name: str, folder: str) -> tuple[int, int, dict[Stack, float]]:
    """The peak with the allocator's overhead, the peak without, and the callers' shares."""
    out = Path(folder, f"{name}.massif")
    subprocess.run(["valgrind", "-q", "--tool=massif", f"--depth={DEPTH}", "--read-inline-info=no",
                    f"--massif-out-file={out}", *COMMANDS[name]],
                   cwd=folder, stdout=subprocess.DEVNULL, check=True)
    peak = next(part for part in out.read_text().split("snapshot=") if "heap_tree=peak" in part)
    useful, extra = map(int, re.findall(r"mem_heap(?:_extra)?_B=(\d+)", peak))
    callers: dict[Stack, float] = {}
    stack: Stack = ()
    for indent, size, address in re.findall(r"(?m)^( +)n\d+: (\d+) 0x(\w+)", peak):
        stack = (*stack[:len(indent) - 1], int(address, 16) % 4096)
        callers[stack] = callers.get(stack, 0) + int(size) / useful
    return useful + extra, useful, callers


def by_memwatch(name: str, folder: str) -> tuple[float, int, int, Counter[Stack]]:
    out = Path(folder, f"{name}.json")
    began = time.monotonic()
    subprocess.run([MEMWATCH, "-o", out, "--", *COMMANDS[name]], cwd=folder, capture_output=True,
                   check=True)
    seconds = time.monotonic() - began
    process = max((each for each in json.loads(out.read_text())["processes"] if each["peak"]),
                  key=lambda each: int(each["peak"]["heap_bytes"]))
    peak = process["peak"]
    stacks: Counter[Stack] = Counter()
    for site in peak["sites"]:
        # To massif, operator new is a part of the allocator.
        offsets = [int(str(frame["offset"]), 0) % 4096 for frame in site["stack"]
                   if not (frame["function"] or "").startswith("operator new(")]
        # Inlined frames share an offset.
        stacks[tuple(offset for index, offset in enumerate(offsets)
                     if offsets[index - 1:index] != [offset])] += site["live_bytes"] or 0
    return seconds, peak["heap_bytes"], process["footprint"]["peak_resident_bytes"], stacks


def run() -> list[str]:
    names = os.environ.get("PEAK", "").replace(",", " ").split() or list(COMMANDS)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        Path(folder, "source.cpp").write_text(CPP)
        ours = [by_memwatch(name, folder) for name in names]
        theirs = list(pool.map(lambda name: by_massif(name, folder), names))
    rows = []
    for name, (seconds, peak, resident, stacks), massif in zip(names, ours, theirs):
        true_peak, useful, truth = massif
        found = shares(stacks, useful * peak // true_peak)
        errors = [abs(found.get(caller, 0) - truth.get(caller, 0)) for caller in {*found, *truth}
                  if max(found.get(caller, 0), truth.get(caller, 0)) >= LARGE_SHARE]
        rows.append([name, f"{seconds:.0f} s", mib(resident), mib(true_peak),
                     f"{peak / true_peak - 1:+.1%}", len(errors),
                     f"{100 * max(errors):.0f} points"])
    return table(["Program", "Runs for", "Peak resident", "massif's peak", "Error", "Large callers",
                  "Worst share"], rows)
