"""Makes exports, and reads them back with other people's readers."""

import json
import pickle
import random
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field

import pytest
from harness import ROOT, VENDOR, run, vramscope
from traces import Scene
from vrsfile import (
    BORROWED,
    CACHING,
    COPY,
    DRIVER,
    HANDLE,
    HANDLES,
    KERNEL,
    LAUNCHED,
    PREEXISTING,
    RECLAIMED,
    SEGMENT,
    STATIC,
)

SUFFIXES = {
    "perfetto": "pftrace",
    "pprof": "pb.gz",
    "folded": "folded",
    "sqlite": "sqlite",
    "torch-snapshot": "pickle",
}
MANUAL = (ROOT / "docs" / "exporting.md").read_text()
PEAK_QUERY, HOLDERS_QUERY, LEAKS_QUERY, KERNELS_QUERY = re.findall(
    r"```sql\n(.*?)```", MANUAL, re.S
)


def export(folder, format_, *arguments):
    path = folder / f"out.{SUFFIXES[format_]}"
    result = vramscope("export", "--format", format_, "-o", path, *arguments)
    assert result.returncode == 0 and not result.stdout, result.stderr
    return path


def query(path, sql):
    result = run("sqlite3", "-readonly", "-json", path, sql)
    assert result.returncode == 0 and not result.stderr, result.stderr
    return json.loads(result.stdout or "[]")


def pprof(path, *options):
    result = run("go", "tool", "pprof", *options, path, errors="strict")
    assert result.returncode == 0 and not result.stderr, result.stderr
    return result.stdout


def folded(path):
    """{frames: weight}"""
    weights = defaultdict(int)
    for line in path.read_text().splitlines():
        frames, weight = line.rsplit(" ", 1)
        weights[tuple(frames.split(";"))] += int(weight)
    return dict(weights)


@dataclass
class Slice:
    name: str
    track: tuple  # the names from its process's down to its own track's
    start: int
    end: int | None
    depth: int
    args: dict
    flows: list = field(compare=False)
    ending_flows: list = field(compare=False)


class Timeline:
    """A Perfetto trace, decoded by Perfetto's classes. As in its trace processor, events are
    sorted by time, and an end closes the latest open slice of its track."""

    def __init__(self, path):
        if not (VENDOR / "perfetto").exists():
            pytest.skip("Perfetto's classes are not installed; `make test-setup` does that")
        if str(VENDOR / "perfetto") not in sys.path:
            sys.path.insert(0, str(VENDOR / "perfetto"))
        from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

        trace = Trace.FromString(path.read_bytes())
        size = trace.ByteSize()
        trace.DiscardUnknownFields()
        assert trace.ByteSize() == size
        self.tracks, self.pids, self.texts, events = {}, {}, {}, []
        for packet in trace.packet:
            for table, entries in packet.interned_data.ListFields():
                for entry in entries:
                    text = entry.str.decode() if hasattr(entry, "str") else entry.name
                    self.texts[table.name, entry.iid] = text
            if packet.HasField("track_descriptor"):
                self.add_track(packet.track_descriptor)
            else:
                assert packet.track_event.track_uuid in self.tracks
                events.append((packet.timestamp, packet.track_event))
        self.slices, self.counters, self.open = [], defaultdict(list), defaultdict(list)
        for time, event in sorted(events, key=lambda pair: pair[0]):
            self.add_event(time, event)

    def add_track(self, track):
        assert track.uuid not in self.tracks
        if track.HasField("process"):
            assert track.process.pid not in self.pids
            names = self.pids[track.process.pid] = (track.process.process_name,)
        elif track.HasField("thread"):
            names = (*self.pids[track.thread.pid], track.thread.tid)
        else:
            names = (*self.tracks[track.parent_uuid], track.name)
        self.tracks[track.uuid] = names

    def argument(self, annotation):
        value = getattr(annotation, annotation.WhichOneof("value"))
        if annotation.HasField("string_value_iid"):
            value = self.texts["debug_annotation_string_values", value]
        return self.texts["debug_annotation_names", annotation.name_iid], value

    def add_event(self, time, event):
        track, stack = self.tracks[event.track_uuid], self.open[event.track_uuid]
        if event.type == event.TYPE_COUNTER:
            self.counters[track].append((time, event.counter_value))
        elif event.type == event.TYPE_SLICE_END:
            stack.pop().end = time
        else:
            name = self.texts["event_names", event.name_iid]
            args = dict(map(self.argument, event.debug_annotations))
            flows = list(event.flow_ids), list(event.terminating_flow_ids)
            self.slices.append(Slice(name, track, time, None, len(stack), args, *flows))
            if event.type == event.TYPE_SLICE_BEGIN:
                stack.append(self.slices[-1])

    def peaks(self, title):
        return sorted(
            max(value for _, value in points)
            for track, points in self.counters.items()
            if track[-1].endswith(f": {title}")
        )


def read_snapshot(path):
    """Gives the snapshot and each device's peaks. It undoes the history from the final state, as
    PyTorch's JavaScript viewer does, and insists on all that the viewer takes for granted."""
    snapshot = pickle.loads(path.read_bytes())
    peaks = {}
    for device, history in enumerate(snapshot["device_traces"]):
        segments, blocks = {}, {}
        for segment in (one for one in snapshot["segments"] if one["device"] == device):
            at = segment["address"]
            segments[at] = segment["total_size"]
            for block in segment["blocks"]:
                assert block["address"] == at and block["size"] > 0
                if block["state"] == "active_allocated":
                    blocks[at] = block["requested_size"]
                at += block["size"]
            assert at == segment["address"] + segment["total_size"]
        if history:
            peaks[device] = undo(history, segments, blocks)
    return snapshot, peaks


def around(pieces, address, size):
    return [at for at, length in pieces.items() if at < address + size and address < at + length]


def undo(history, segments, blocks):
    peak = [0, 0]
    for entry in reversed(history):
        peak = [max(peak[0], sum(blocks.values())), max(peak[1], sum(segments.values()))]
        action, at, size = entry["action"], entry.get("addr"), entry["size"]
        if action == "alloc":
            assert blocks.pop(at) == size
        elif action == "free_completed":
            (home,) = around(segments, at, size)
            assert home <= at and at + size <= home + segments[home]
            assert not around(blocks, at, size)
            blocks[at] = size
        elif action == "segment_alloc":
            assert segments.pop(at) == size and not around(blocks, at, size)
        elif action == "segment_map":
            (home,) = around(segments, at, size)
            rest = {home: at - home, at + size: home + segments.pop(home) - at - size}
            assert min(rest.values()) >= 0 and not around(blocks, at, size)
            segments.update({start: length for start, length in rest.items() if length})
        elif action in ("segment_free", "segment_unmap"):
            assert not around(segments, at, size)
            for other in around(segments, at - 1, size + 2) if action == "segment_unmap" else ():
                at, size = min(at, other), size + segments.pop(other)
            segments[at] = size
    assert not segments and not blocks
    return tuple(peak)


def training(folder, **process):
    """A pool inside a driver's block, a block beside it, a failure, and some device work."""
    scene = Scene(folder, **process)
    driver, pool = scene.heap("driver", flags=DRIVER), scene.heap("pool", flags=CACHING)
    launch = scene.define("function", name="launch", parameters="kernel:s,grid:u,bias:i,to:p")
    scene.event("range_begin", text="step")
    scene.alloc(driver, 0x10000, 4096, "grow")
    scene.alloc(pool, 0x10000, 1000, stack=scene.stack("weights", "main"))
    scene.alloc(pool, 0x10400, 2000, stack=scene.stack("forward", "main"))
    scene.alloc(driver, 0x20000, 300, "workspace")
    gemm = scene.name("gemm")
    arguments = [gemm, 64, (1 << 64) - 2, 0xFF00000000001000]
    scene.event("call", function=launch, start=5500, call=9, flags=LAUNCHED, rest=arguments)
    scene.free(pool, 0x10400)
    scene.alloc(pool, 0x10400, 500, stack=scene.stack("forward", "main"))
    scene.free(pool, 0x10400)
    scene.sample(scene.gpu, free=10, process=5000)
    scene.failure(driver, 1 << 30, "backward")
    scene.event("range_end")
    work = {"device": scene.gpu, "stream": 7}
    scene.event("activity", work=KERNEL, start=7000, end=9000, name=gemm, call=9, **work)
    scene.event("activity", work=COPY, start=9000, end=9500, bytes=64, direction=2, **work)
    return scene


def tangle(folder, seed):
    """Random events, sensible or not, on heaps of the kinds that the ledger treats differently."""
    chance = random.Random(seed)
    scene = Scene(folder)
    driver = scene.heap("driver", flags=DRIVER)
    pools = [{"flags": CACHING}, {"parent": driver}, {"flags": HANDLES}, {}]
    heaps = [driver, *(scene.heap(**pool) for pool in chance.sample(pools, chance.randint(0, 2)))]
    flags = [0] * 8 + chance.sample([SEGMENT, HANDLE, BORROWED, STATIC, PREEXISTING], 2)
    scene.alloc(driver, 1 << 30, 1, "first")
    live = []
    for _ in range(chance.choice([10, 40, 150])):
        heap, roll = chance.choice(heaps), chance.random()
        time = scene.time + chance.choice([0, 1000])
        if roll < 0.55 or not live:
            flag = chance.choice(flags)
            unit = 1024 if heap == driver or flag == SEGMENT else 128
            block = 0x10000 + unit * chance.randrange(6144 // unit)
            size = chance.choice([unit, unit, unit // 2, 2 * unit])
            scene.alloc(heap, block, size, chance.choice("abc"), flags=flag, time=time)
            live.append((heap, block, flag & SEGMENT))
        elif roll < 0.9:
            heap, block, flag = live.pop(chance.randrange(len(live)))
            scene.free(heap, block, flags=flag | chance.choice([0, 0, 0, RECLAIMED]), time=time)
        elif roll < 0.94:
            heap, block, flag = chance.choice(live)
            where = {"address": 0x10000 + 1024 * chance.randrange(8), "bytes": 1024}
            scene.event(
                chance.choice(["map", "unmap"]), heap=heap, block=block, flags=flag, **where
            )
        elif roll < 0.99:
            as_of = chance.choice([0, chance.randint(0, scene.time)])
            scene.totals(heaps[-1], reserved=chance.randrange(20000), as_of=as_of)
        else:
            scene.event("heap_end", heap=heap)
    return scene
