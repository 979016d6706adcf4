"""`make bench`: vramscope beside heaptrack, memray and RMM, in one run. See docs/benchmarks.md."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import browser
import checkpoint
import hip
import kineto
import long_run
import packing
import resources
import snapshot
from scores import Scores, show
from usage import Usage, usage_of

ROUNDS = 9
PAIRS = 1_000_000
LIVE_BLOCKS = 1024
STACKS = 256
DEPTHS = {8: 1 / 3, 32: 1 / 5}  # each with its largest allowed share of heaptrack's cost
MODEL_STEPS = 150
HERE = Path(__file__).resolve().parent


class Bench(Scores):
    def __init__(self, build: Path, vendor: Path, scratch: Path) -> None:
        self.vramscope = str(build / "bin" / "vramscope")
        self.workload = str(build / "bench" / "workload")
        self.blocks = build / "bench" / "libblocks.so"
        self.build = build
        self.vendor = vendor
        self.scratch = scratch
        self.trace = scratch / "trace"

    def pair_ns(self, *command: object) -> float:
        words = [str(word) for word in command]
        output = subprocess.run(words, capture_output=True, text=True, check=True).stdout
        found = re.search(r"^pair_ns (\S+)$", output, re.MULTILINE)
        if not found:
            raise SystemExit(f"no figure from {words}:\n{output}")
        return float(found[1])

    def recorded(self, *command: object) -> list[object]:
        shutil.rmtree(self.trace, ignore_errors=True)
        return [self.vramscope, "run", "-o", self.trace, "--", *command]

    def bare(self, tool: str, *shape: int) -> float:
        return self.pair_ns(self.workload, tool, *shape)

    def under_vramscope(self, *shape: int) -> float:
        return self.pair_ns(*self.recorded(self.workload, "vramscope", *shape))

    def under_heaptrack(self, *shape: int) -> float:
        output = self.scratch / "heaptrack"
        return self.pair_ns("heaptrack", "-o", output, self.workload, "heaptrack", *shape)

    def process(self, *flags: str) -> Any:
        command = [self.vramscope, "report", "--json", *flags, str(self.trace)]
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        (process,) = report["processes"]
        return process

    def check_trace(self, pairs: int) -> int:
        """Returns the number of events, having made sure that the fast path lost nothing."""
        process = self.process("--all-frames")
        (memory,) = process["memories"]
        seen = (memory["allocations"], memory["frees"], len(memory["churn"]), process["complete"])
        if seen != (pairs + LIVE_BLOCKS, pairs, STACKS, True):
            raise SystemExit(f"the trace is not what the workload did: {seen}")
        return 2 * pairs + LIVE_BLOCKS


def recording(bench: Bench, depth: int, share: float) -> None:
    print(f"Added CPU time for an allocation and its free, at depth {depth}")
    one, two, theirs = [], [], []
    for _ in range(ROUNDS):  # interleaved, because the machine's speed drifts
        alone, together = (depth, 1, PAIRS), (depth, 2, PAIRS)
        one.append(bench.under_vramscope(*alone) - bench.bare("vramscope", *alone))
        two.append(bench.under_vramscope(*together) - bench.bare("vramscope", *together))
        theirs.append(bench.under_heaptrack(*alone) - bench.bare("heaptrack", *alone))
    one_ns = show("vramscope", one, "ns")
    two_ns = show("vramscope, in each of two threads", two, "ns")
    their_ns = show("heaptrack", theirs, "ns")
    bench.at_most("vramscope / heaptrack", one_ns / their_ns, share)
    bench.at_most("two threads / one", two_ns / one_ns, 1.15)


def python_stacks(bench: Bench, depth: int) -> None:
    print(f"Added CPU time for an allocation and its free, under {depth} Python frames")
    python = bench.vendor / "memray" / "bin" / "python"
    script = [HERE / "python_workload.py", bench.blocks, depth, PAIRS]
    memray = [python, "-m", "memray", "run", "--native", "-qfo", bench.scratch / "memray"]
    ours, theirs = [], []
    for _ in range(ROUNDS):
        bare = bench.pair_ns(python, *script)
        ours.append(bench.pair_ns(*bench.recorded(python, *script)) - bare)
        theirs.append(bench.pair_ns(*memray, *script) - bare)
    (memory,) = bench.process()["memories"]
    if (seen := (memory["allocations"], len(memory["churn"]))) != (PAIRS, STACKS):
        raise SystemExit(f"the trace is not what the workload did: {seen}")
    ratio = show("vramscope", ours, "ns") / show("memray --native", theirs, "ns")
    bench.at_most("vramscope / memray", ratio, 1 / 3)


def side_by_side(*commands: list[object]) -> list[int]:
    """Starts the timed parts together, to share one core and so every change in its speed."""
    pipes: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "stderr": DEVNULL, "text": True}
    runs = [subprocess.Popen([str(word) for word in words], **pipes) for words in commands]
    for run in runs:
        if not run.stdout or run.stdout.readline() != "ready\n":
            raise SystemExit(f"this did not start: {run.args!r}")
    for run in runs:
        print(file=run.stdin, flush=True)
    return [int(run.communicate()[0]) for run in runs]


def model(bench: Bench) -> None:
    """A goal and not a target, because identical runs may differ by more than it allows."""
    print("Added CPU time for training a tiny transformer (goal: 2%)")
    python, core = bench.vendor / "torch" / "bin" / "python", max(os.sched_getaffinity(0))
    command = [python, HERE / "transformer.py", MODEL_STEPS, core]
    rounds = [side_by_side(command, command, bench.recorded(*command)) for _ in range(ROUNDS)]
    (memory,) = bench.process()["memories"]
    show("allocations a second", [memory["allocations"] / a * 1e6 for a, _, _ in rounds], "k")
    show("recorded", [200 * recorded / (a + b) - 100 for a, b, recorded in rounds], "%")
    show("one unrecorded run against the other", [100 * b / a - 100 for a, b, _ in rounds], "%")


def idle(bench: Bench) -> None:
    print("An annotation while nothing records")
    samples = [bench.bare("idle", 100 * PAIRS) / 2 for _ in range(ROUNDS)]
    bench.judge("ns for each", statistics.median(samples), lambda ns: ns < 3, "< 3 ")


def reading(bench: Bench) -> None:
    print("Reading 10M events of depth 32")
    shape = (32, 1, 5 * PAIRS)
    bench.under_vramscope(*shape)
    bench.under_heaptrack(*shape)
    events = bench.check_trace(shape[2])
    (their_trace,) = bench.scratch.glob("heaptrack.*")
    ours, theirs = [], []
    for _ in range(5):
        ours.append(usage_of(bench.vramscope, "report", bench.trace))
        theirs.append(usage_of("heaptrack_print", their_trace))

    def rate(name: str, runs: list[Usage]) -> float:
        return show(name, [events / run.cpu_seconds / 1e6 for run in runs], "M events/s")

    speed_up = rate("vramscope report", ours) / rate("heaptrack_print", theirs)
    bench.at_least("vramscope / heaptrack_print", speed_up, 3)
    size = sum(file.stat().st_size for file in bench.trace.iterdir())
    bench.at_most("bytes of sealed trace for each event", size / events, 8)

    print("Peak memory of `vramscope report`")
    short = show("10M events", [run.peak_kib / 1024 for run in ours], "MiB")
    bench.under_vramscope(32, 1, 50 * PAIRS)
    bench.check_trace(50 * PAIRS)
    peaks = [usage_of(bench.vramscope, "report", bench.trace).peak_kib / 1024 for _ in range(3)]
    bench.at_most("100M / 10M", show("100M events", peaks, "MiB") / short, 1.1)


def many_ranks(bench: Bench, ranks: int = 1024) -> None:
    print(f"Reporting {ranks:,} ranks of 100k events")
    loop = 'for rank in $(seq 0 "$1"); do OMPI_COMM_WORLD_RANK=$rank "$0" vramscope 8 1 50000; done'
    usage_of(*bench.recorded("sh", "-c", loop, bench.workload, ranks - 1))
    start = time.monotonic()
    usage = usage_of(bench.vramscope, "report", bench.trace)
    seconds = time.monotonic() - start
    if not usage.output.startswith(f"Across {ranks:,} ranks".encode()):
        raise SystemExit("the report does not count every rank")
    bench.at_most("seconds", seconds, 15)
    show("CPU time of all threads", [usage.cpu_seconds], "s")
    bench.at_most("MB of memory", usage.peak_kib * 1024 / 1e6, 500)


def importing(bench: Bench) -> None:
    print("Reporting a torch.profiler trace of 1 GB")
    trace = bench.scratch / "trace.json"
    facts = kineto.write_trace(trace)
    ours, theirs = kineto.measure(bench.vramscope, trace, facts)
    trace.unlink()
    for name, usage in (("vramscope report", ours), ("json.load", theirs)):
        print(f"  {name:<52}{usage.cpu_seconds:8.1f} s  in {usage.peak_kib // 1024} MiB")
    bench.at_least("speed, over json.load's", theirs.cpu_seconds / ours.cpu_seconds, 4)
    bench.at_most("memory, over json.load's", ours.peak_kib / theirs.peak_kib, 0.1)

    print("Reporting a memory snapshot of 1M events")
    ratios = snapshot.compare(bench.vramscope, bench.scratch)
    bench.judge("time, over pickle.load's", ratios.cpu_time, lambda ratio: ratio < 1, "< 1 ")
    print(f"  {'memory, over that of pickle.load':<52}{ratios.peak_memory:8.2f}")


def planning(bench: Bench) -> None:
    for shape in ("layers", "training", "tangle"):
        print(f"Planning a graph of 100,000 nodes: {shape}")
        program = bench.build / "bench" / "planning"
        runs = [json.loads(usage_of(program, shape, 100_000).output) for _ in range(3)]
        show("building and planning", [1000 * run["plan_seconds"] for run in runs], "ms")
        show("packing the arena", [1000 * run["arena_seconds"] for run in runs], "ms")
        waste = runs[0]["arena_bytes"] / runs[0]["lower_bound_bytes"] - 1
        print(f"  {'the arena, over its lower bound':<52}{100 * waste:8.1f} %")
        seconds = statistics.median(run["plan_seconds"] + run["arena_seconds"] for run in runs)
        bench.judge("seconds in all", seconds, lambda figure: figure < 1, "< 1 ")


def all_recording(bench: Bench) -> None:
    for depth, share in DEPTHS.items():
        recording(bench, depth, share)
    for depth in DEPTHS:
        python_stacks(bench, depth)
    model(bench)
    idle(bench)


def all_resources(bench: Bench) -> None:
    resources.Comparison(bench.build, bench).run()


def hip_calls(bench: Bench) -> None:
    hip.compare(bench.build, bench.trace, bench)


def all_packing(bench: Bench) -> None:
    packing.run(bench.vramscope, bench.scratch, bench)


def html_page(bench: Bench) -> None:
    browser.run(bench.build, bench.vendor, bench.scratch, bench)


def fitting(bench: Bench) -> None:
    checkpoint.run(bench.vramscope, bench.scratch, bench)


def long_ring(bench: Bench) -> None:
    long_run.measure(bench, bench.build, bench.trace)


PARTS = {
    "recording": all_recording,
    "reading": reading,
    "ring": long_ring,
    "job": many_ranks,
    "importing": importing,
    "resources": all_resources,
    "planning": planning,
    "packing": all_packing,
    "fit": fitting,
    "hip": hip_calls,
    "page": html_page,
}


def main() -> int:
    build, vendor = (Path(path).resolve() for path in sys.argv[1:3])
    if unknown := set(sys.argv[3:]) - set(PARTS):
        raise SystemExit(f"there is no part {unknown.pop()}; the parts are {', '.join(PARTS)}")
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{os.cpu_count()} cores, {processor[1] if processor else 'unknown processor'}")
    with tempfile.TemporaryDirectory(dir=build) as scratch:
        bench = Bench(build, vendor, Path(scratch))
        for part in sys.argv[3:] or PARTS:
            PARTS[part](bench)
    return bench.conclude()


if __name__ == "__main__":
    sys.exit(main())
