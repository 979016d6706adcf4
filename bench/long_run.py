"""A long run through a ring, beside plain recording."""

import json
import os
import shutil
import statistics
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scores import Scores, show

EVENTS = int(os.environ.get("VRS_RING_EVENTS", "500000000"))
PLAIN_PAIRS = 10_000_000  # all of the events would take 8 GB
DEPTH = 8
SIZE_MIB = 64
MIB = 1 << 20


@dataclass
class Run:
    figures: dict[str, float]
    disk_bytes: list[int]
    memory_bytes: list[int]
    folder_seconds: float


def resident_bytes(pid: int | str) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def record(build: Path, trace: Path, pairs: int, *flags: str) -> Run:
    """Samples the disk, and the memory of `run` and the program, while the program lives."""
    shutil.rmtree(trace, ignore_errors=True)
    command = [build / "bin" / "vramscope", "run", "-o", trace, *flags, "--"]
    workload = [build / "bench" / "workload", "counted", DEPTH, 1, pairs]
    words = [str(word) for word in (*command, *workload)]
    run = Run({}, [], [], 0)
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            time.sleep(0.05)
            with suppress(OSError, ValueError):  # the program has not begun, or has ended
                (child,) = (
                    Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                )
                memory_bytes = resident_bytes(process.pid) + resident_bytes(child)
                run.disk_bytes.append(sum(path.stat().st_size for path in trace.iterdir()))
                run.memory_bytes.append(memory_bytes)
                run.folder_seconds = cpu_seconds(process.pid)
        lines = process.communicate()[0].decode().splitlines()
    run.figures = {name: float(figure) for name, figure in map(str.split, lines)}
    return run


def check_figures(scores: Scores, build: Path, trace: Path, counted: dict[str, float]) -> None:
    command = [str(build / "bin" / "vramscope"), "report", "--json", str(trace)]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    (process,) = report["processes"]
    (memory,) = process["memories"]
    reported = {
        "allocations": memory["allocations"],
        "frees": memory["frees"],
        "peak_bytes": memory["peak_allocated_bytes"].get("value"),
        "final_bytes": memory["final_allocated_bytes"].get("value"),
    }
    scores.at_most("events lost", process["lost_events"], 0)
    wrong = sum(figure != counted[name] for name, figure in reported.items())
    scores.at_most("figures that differ from the program's count", wrong, 0)


def growth(samples: list[int]) -> float:
    half = len(samples) // 2
    return max(samples[half:]) / max(samples[:half])


def measure(scores: Scores, build: Path, trace: Path) -> None:
    print(f"{EVENTS:,} events through --ring {SIZE_MIB}M")
    plain = [record(build, trace, PLAIN_PAIRS).figures["pair_ns"] for _ in range(2)]
    ring = record(build, trace, EVENTS // 2, "--ring", f"{SIZE_MIB}M")
    check_figures(scores, build, trace, ring.figures)
    plain += [record(build, trace, PLAIN_PAIRS).figures["pair_ns"] for _ in range(2)]

    show("an allocation and its free, plain", plain, "ns")
    ring_ns = show("the same into the ring", [ring.figures["pair_ns"]], "ns")
    show("folding them, in `run`", [ring.folder_seconds * 2e9 / EVENTS], "ns")
    scores.at_most("ring / plain", ring_ns / statistics.median(plain), 1.25)
    show("disk", [size / MIB for size in ring.disk_bytes], "MiB")
    show("memory of `run` and the program", [size / MIB for size in ring.memory_bytes], "MiB")
    scores.at_most("most disk / the ring's size", max(ring.disk_bytes) / (SIZE_MIB * MIB), 1.1)
    scores.at_most("most disk, second half / first", growth(ring.disk_bytes), 1.05)
    scores.at_most("most memory, second half / first", growth(ring.memory_bytes), 1.05)
