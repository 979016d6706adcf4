"""What the HIP back end adds to a call, over a hollow runtime. See docs/benchmarks.md."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from scores import Scores, show

ROUNDS = 9
CALLS = 500_000
LIMIT_NS = 300
# Each kind of call, and how often the trace must hold each of its functions.
KINDS = {
    "launch": {"hipLaunchKernel": CALLS},
    "copy": {"hipMemcpyAsync": CALLS},
    "allocation": {"hipMalloc": CALLS // 2, "hipFree": CALLS // 2},
}
SETTINGS = {"DOUBLE_HIP_HOLLOW": "1", "LD_LIBRARY_PATH": ""}


def output_of(*command: object, **settings: str) -> str:
    words = [str(word) for word in command]
    env = os.environ | SETTINGS | settings
    return subprocess.run(words, env=env, capture_output=True, text=True, check=True).stdout


def added_ns(build: Path, trace: Path, kind: str, times: str) -> list[float]:
    vramscope = build / "bin" / "vramscope"
    workload = [build / "bench" / "hip_calls", kind, CALLS]
    recorded = [vramscope, "run", "--backends=hip", "-o", trace, "--", *workload]
    added = []
    for _ in range(ROUNDS):
        shutil.rmtree(trace, ignore_errors=True)
        recorded_ns = float(output_of(*recorded, VRAMSCOPE_HIP_TIMES=times))
        added.append(recorded_ns - float(output_of(*workload)))
    rows = output_of(vramscope, "calls", "--summary", "--json", trace).splitlines()
    seen = {row["function"]: row["count"] for row in map(json.loads, rows)}
    if not KINDS[kind].items() <= seen.items():
        raise SystemExit(f"the trace is not what the workload did: {seen}")
    return added


def compare(build: Path, trace: Path, scores: Scores) -> None:
    print("Added CPU time for a HIP call, apart from device timing")
    for kind in KINDS:
        scores.at_most("ns for each", show(kind, added_ns(build, trace, kind, "0"), "ns"), LIMIT_NS)
    print("The same with the back end's own part in device timing")
    for kind in ("launch", "copy"):
        show(kind, added_ns(build, trace, kind, "1"), "ns")
