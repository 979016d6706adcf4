"""A PyTorch memory snapshot of a long training run, and its report beside `pickle.load`."""

import json
import pickle
import random
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from usage import usage_of

EVENTS = 1_000_000
ROUNDS = 3
LAYERS = 24
OPERATORS = 20
SEGMENT_BYTES = 20 << 20
BASE_ADDRESS = 0x7F00_0000_0000

Record = dict[str, Any]


class Ratios(NamedTuple):
    """`vramscope report --json` over `pickle.load`."""

    cpu_time: float
    peak_memory: float


def make_stacks(chance: random.Random) -> list[list[Record]]:
    """One for each operator of each layer, 30 to 70 deep, as with C++ frames in real files."""

    def pool(count: int, file: str, function: str, is_python: bool) -> list[Record]:
        return [
            {"name": function % i, "filename": file, "line": 10 + i if is_python else 0}
            for i in range(count)
        ]

    native = pool(400, "??", "at::_ops::op%d::call(at::Tensor const&, at::Tensor const&)", False)
    package = pool(60, "/opt/env/lib/python3.12/site-packages/torch/nn/module.py", "call%d", True)
    own = pool(LAYERS + OPERATORS, "/home/user/project/model.py", "forward%d", True)
    return [
        [
            *chance.sample(native, chance.randint(20, 45)),
            own[LAYERS + operator],
            *chance.sample(package, chance.randint(8, 23)),
            own[layer],
        ]
        for layer in range(LAYERS)
        for operator in range(OPERATORS)
    ]


def history(
    stacks: list[list[Record]], sizes: list[int]
) -> Iterator[tuple[str, int, list[Record]]]:
    """Endless steps. As in PyTorch, every call has its own list of the shared frames."""
    while True:
        for slot in range(len(sizes)):
            yield "alloc", slot, list(stacks[slot])
        for slot in reversed(range(len(sizes))):
            frames = list(stacks[slot])
            yield "free_requested", slot, frames
            yield "free_completed", slot, frames


def write(path: Path, events: int = EVENTS) -> int:
    """Returns the number of allocations in the file."""
    chance = random.Random(0)
    stacks = make_stacks(chance)
    sizes = [chance.randint(1, SEGMENT_BYTES // 512) * 512 for _ in stacks]
    entries, live = [], {}
    for number, (action, slot, frames) in zip(range(events), history(stacks, sizes), strict=False):
        entries.append(
            {
                "action": action,
                "addr": BASE_ADDRESS + slot * SEGMENT_BYTES,
                "size": sizes[slot],
                "stream": 0,
                "time_us": 1_760_000_000_000_000 + 7 * number,
                "compile_context": "N/A",
                "user_metadata": "",
                "frames": frames,
            }
        )
        live[slot] = action != "free_completed"
    segments = []
    for slot, size in enumerate(sizes):
        place = {"address": BASE_ADDRESS + slot * SEGMENT_BYTES, "frames": []}
        state = "active_allocated" if live.get(slot) else "inactive"
        block = place | {"size": SEGMENT_BYTES, "requested_size": size, "state": state}
        segments.append(place | {"device": 0, "total_size": SEGMENT_BYTES, "blocks": [block]})
    with path.open("wb") as file:
        pickle.dump({"segments": segments, "device_traces": [entries]}, file, protocol=4)
    return sum(entry["action"] == "alloc" for entry in entries)


def compare(vramscope: str, scratch: Path, events: int = EVENTS) -> Ratios:
    """Medians of interleaved rounds. Python is at its best: no collector, and no tearing down."""
    path = scratch / "snapshot.pickle"
    allocations = write(path, events)
    load = "import gc, os, pickle, sys; gc.disable(); "
    load += "kept = pickle.load(open(sys.argv[1], 'rb')); os._exit(0)"
    times, peaks = [], []
    for _ in range(ROUNDS):
        ours = usage_of(vramscope, "report", "--json", path)
        theirs = usage_of(sys.executable, "-c", load, path)
        seen = json.loads(ours.output)["processes"][0]["memories"][0]["allocations"]
        if seen != allocations:
            raise SystemExit(f"the report has {seen} of the snapshot's {allocations} allocations")
        times.append(ours.cpu_seconds / theirs.cpu_seconds)
        peaks.append(ours.peak_kib / theirs.peak_kib)
    path.unlink()
    return Ratios(statistics.median(times), statistics.median(peaks))
