"""vramscope's memory resources beside the real RMM's. See docs/benchmarks.md.

Alone, it runs a chosen part, with fewer and shorter rounds if asked:

    python3 bench/resources.py build stacks --live 1000 --depth 32 --threads 1 --quick
"""

import argparse
import csv
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from scores import Scores, show

SIDES = ("vramscope", "rmm")
PARTS = ("tracking", "stacks", "pool", "logging")
POOL_LIVE_BLOCKS = 1000
RESERVING_LIVE_BLOCKS = (30, 100, 300, 700, 1000, 1500, 2000, 3000)
ROW = re.compile(r"\d+,\d\d:\d\d:\d\d\.\d{6},(.*)")


@dataclass
class Result:
    peak_bytes: int
    pair_ns: list[float]


def threads_text(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


@dataclass
class Comparison:
    build: Path
    scores: Scores
    live: Sequence[int] = (1000, 1_000_000)
    depths: Sequence[int] = (8, 32)
    threads: Sequence[int] = (1, 2)
    pairs: int = 50_000
    rounds: int = 9

    def contest(
        self, kinds: Sequence[str], *shape: int, folder: str | None = None
    ) -> dict[str, Result]:
        """`shape` is the depth, the threads and the live blocks."""
        names = [f"{side}:{kind}" for kind in kinds for side in SIDES]
        numbers = map(str, (*shape, self.pairs, self.rounds))
        command = [str(self.build / "bench" / "resources"), *numbers, *names]
        output = subprocess.check_output(command, text=True, cwd=folder)
        return {
            name: Result(int(peak), [float(ns) for ns in rounds])
            for name, peak, *rounds in map(str.split, output.splitlines())
        }

    def added_ns(self, kinds: Sequence[str], *shape: int) -> dict[str, float]:
        results = self.contest(["bare", *kinds], *shape)
        added = {}
        for kind, side in product(kinds, SIDES):
            name = f"{side}:{kind}"
            rounds = zip(results[name].pair_ns, results[f"{side}:bare"].pair_ns, strict=True)
            added[name] = show(name, [ns - bare_ns for ns, bare_ns in rounds], "ns")
        return added

    def tracking(self) -> None:
        for live, threads in product(self.live, self.threads):
            print(f"Added CPU time of tracking: {live:,} live blocks, {threads_text(threads)}")
            ns = self.added_ns(["tracking"], 0, threads, live)
            self.scores.at_least(
                "RMM / vramscope", ns["rmm:tracking"] / ns["vramscope:tracking"], 8
            )

    def stacks(self) -> None:
        for live, depth, threads in product(self.live, self.depths, self.threads):
            print(f"With stacks of depth {depth}: {live:,} live blocks, {threads_text(threads)}")
            ns = self.added_ns(["tracking", "stacks"], depth, threads, live)
            ours = ns["vramscope:stacks"]
            self.scores.at_least("RMM / vramscope, both with stacks", ns["rmm:stacks"] / ours, 25)
            what, ratio = "RMM without stacks / vramscope with them", ns["rmm:tracking"] / ours
            self.scores.judge(what, ratio, lambda value: value > 1, "> 1 ")

    def pool(self) -> None:
        for threads in self.threads:
            print(f"CPU time of a pool: {POOL_LIVE_BLOCKS:,} live blocks, {threads_text(threads)}")
            results = self.contest(["pool"], 0, threads, POOL_LIVE_BLOCKS)
            ours, theirs = (show(name, result.pair_ns, "ns") for name, result in results.items())
            self.scores.at_least("RMM / vramscope", theirs / ours, 2)
        print("Peak bytes that a pool reserves, vramscope / RMM")
        for live in RESERVING_LIVE_BLOCKS:
            ours, theirs = (r.peak_bytes for r in self.contest(["pool"], 0, 1, live).values())
            what = f"{live:,} live blocks: {ours / 2**20:,.0f} MiB / {theirs / 2**20:,.0f} MiB"
            self.scores.at_most(what, ours / theirs, 1)

    def read_log(self, path: Path) -> list[str]:
        """Returns its lines less their threads and times, having checked its report against it."""
        header, *lines = path.read_text().splitlines()
        actions = [row["Action"] for row in csv.DictReader([header, *lines])]
        command = [str(self.build / "bin" / "vramscope"), "report", "--json", str(path)]
        report: Any = json.loads(subprocess.check_output(command))
        (process,) = report["processes"]
        (memory,) = process["memories"]
        seen = (memory["allocations"], memory["frees"], len(memory["failures"]))
        if seen != tuple(map(actions.count, ("allocate", "free", "allocate failure"))):
            raise SystemExit(f"the report of {path.name} is not what the log says: {seen}")
        return [header, *(row[1] if (row := ROW.fullmatch(line)) else line for line in lines)]

    def logging(self) -> None:
        print("The logs of the same requests, apart from threads and times")
        with tempfile.TemporaryDirectory() as folder:
            brief = Comparison(self.build, self.scores, pairs=1000, rounds=1)
            brief.contest(["logging"], 0, 1, 100, folder=folder)
            ours, theirs = (self.read_log(Path(folder, f"{side}.csv")) for side in SIDES)
        differing = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
        for a, b in differing[:3]:
            print(f"  vramscope: {a}\n  RMM:       {b}")
        self.scores.at_most(f"lines that differ, of {len(ours):,}", len(differing), 0)

    def run(self, parts: Sequence[str] = PARTS) -> None:
        for part in parts:
            getattr(self, part)()


def main() -> int:
    parser = argparse.ArgumentParser(description="Compares memory resources with RMM's.")
    parser.add_argument("build", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--live", type=int, nargs="+", default=Comparison.live)
    parser.add_argument("--depth", type=int, nargs="+", default=Comparison.depths)
    parser.add_argument("--threads", type=int, nargs="+", default=Comparison.threads)
    parser.add_argument("--quick", action="store_true", help="five rounds of 20,000 pairs")
    given = parser.parse_args()
    scores = Scores()
    comparison = Comparison(given.build.resolve(), scores, given.live, given.depth, given.threads)
    if given.quick:
        comparison.pairs, comparison.rounds = 20_000, 5
    comparison.run(given.parts)
    return scores.conclude()


if __name__ == "__main__":
    sys.exit(main())
