"""`vramscope pack` on published problems, with a verifier that shares nothing with the packer."""

import bisect
import csv
import json
import os
import random
import subprocess
from pathlib import Path

from scores import Scores
from usage import usage_of

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = Path(os.environ.get("VRS_SAMPLES", ROOT.parent / "shared" / "data")) / "packing"
CAPACITY = 1 << 20
SECONDS = 10
HARD = [f"{letter}.{CAPACITY}" for letter in "ABCDEFGH"]
REAL = ["iopddl_G_1", "somas_tensors_resnet50", "somas_tensors_pangu_2.6B", "iopddl_S_1"]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def verify(problem: Path, solution: Path) -> tuple[int, int]:
    """Returns the height and the lower bound, or raises ValueError if the packing is wrong."""
    rows = read_rows(solution)
    offsets = [int(row.pop("offset")) for row in rows]
    if rows != read_rows(problem):
        raise ValueError(f"{solution} does not have the rows of {problem}")
    events = []
    for row, offset in zip(rows, offsets, strict=True):
        lower, upper, size = int(row["lower"]), int(row["upper"]), int(row["size"])
        if offset < 0 or offset % (int(row.get("alignment") or 0) or 1):
            raise ValueError(f"{row} may not be at {offset}")
        if size and lower < upper:
            events += [(lower, True, offset, offset + size), (upper, False, offset, offset + size)]

    live: list[tuple[int, int]] = []
    height = bound = load = 0
    for time, begins, bottom, top in sorted(events):
        at = bisect.bisect_left(live, (bottom, top))
        if not begins:
            del live[at]
        elif (at and live[at - 1][1] > bottom) or (at < len(live) and live[at][0] < top):
            raise ValueError(f"the buffer at {bottom} overlaps another at time {time}")
        else:
            live.insert(at, (bottom, top))
        load += top - bottom if begins else bottom - top
        height, bound = max(height, top), max(bound, load)
    return height, bound


def write_variants(problem: Path, scratch: Path) -> list[Path]:
    """The problem, its rows shuffled, and those with time running backwards."""
    rows = [[row[name] for name in ("id", "lower", "upper", "size")] for row in read_rows(problem)]
    random.Random(1).shuffle(rows)
    end = max(int(upper) for _, _, upper, _ in rows)
    mirrored = [[name, str(end - int(b)), str(end - int(a)), size] for name, a, b, size in rows]
    paths = [scratch / "shuffled.csv", scratch / "mirrored.csv"]
    for path, table in zip(paths, (rows, mirrored), strict=True):
        path.write_text("\n".join(["id,lower,upper,size", *map(",".join, table)]) + "\n")
    return [problem, *paths]


def measure(vramscope: str, problem: Path, scratch: Path, *flags: object) -> tuple[float, int, int]:
    """Returns the CPU seconds, the height and the lower bound."""
    solution = scratch / "packed.csv"
    try:
        usage = usage_of(vramscope, "pack", "--json", *flags, "-o", solution, problem)
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"{problem} was not packed: {error.stdout + error.stderr!r}") from error
    height, bound = verify(problem, solution)
    summary = json.loads(usage.output)
    if (summary["height_bytes"], summary["lower_bound_bytes"]) != (height, bound):
        raise SystemExit(f"{problem} has height {height} and bound {bound}, but: {summary}")
    return usage.cpu_seconds, height, bound


def run(vramscope: str, scratch: Path, scores: Scores) -> None:
    print("Packing: the worst of each problem as it is, shuffled, and with time reversed")
    for name in HARD + REAL:
        problem = SAMPLES / f"{name}.csv"
        if not problem.exists():
            print(f"  skipped: there is no {problem}; VRS_SAMPLES names the samples' folder")
            continue
        flags = ["--capacity", CAPACITY] if name in HARD else []
        runs = [
            measure(vramscope, each, scratch, *flags) for each in write_variants(problem, scratch)
        ]
        scores.at_most(f"{name}, CPU seconds", max(seconds for seconds, _, _ in runs), SECONDS)
        if name in HARD:
            scores.at_most("  height / capacity", max(run[1] for run in runs) / CAPACITY, 1)
        else:
            gap = max(100 * height / bound - 100 for _, height, bound in runs)
            scores.at_most("  percent over the lower bound", gap, 1)
