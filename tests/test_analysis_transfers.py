"""Copies: the blocks that they are tied to, their host memory, and the report's lists of them."""

import gzip
import json
import random
import sqlite3
from collections import Counter
from contextlib import closing

import cuda_harness
import opencl_harness
import pytest
import vrsfile as vrs
from harness import only, report, sample, vramscope
from opencl_harness import over, place, place_of
from traces import Scene

UP, DOWN, WITHIN = 1, 2, 3
PAGEABLE, PINNED, DEVICE, MANAGED = 1, 2, 3, 4
HOST_AT, PINNED_AT, DEVICE_AT = 1 << 30, 2 << 30, 3 << 30
KEPT = 1 << 16


class Copying(Scene):
    def __init__(self, folder, traces_pinned=True, **process):
        super().__init__(folder, **process)
        self.gpu = self.device(1, flags=vrs.PINNED_TRACED * traces_pinned)
        self.driver = self.heap("driver", flags=vrs.DRIVER)
        self.pinned = self.heap("pinned", space=vrs.PINNED, flags=vrs.DRIVER)
        self.memcpy = self.define("function", runtime="cuda", name="memcpy", parameters="")
        self.calls = 0

    def call(self, source, destination, size, site="copy", direction=UP, length=100, **values):
        """Returns the fields of the copy's record, which the caller delivers when it likes."""
        self.calls += 1
        start = self.time + 500
        self.event("call", function=self.memcpy, start=start, call=self.calls, site=site)
        record = {"work": vrs.COPY, "device": self.gpu, "call": self.calls, "site": site}
        record |= {"source": source, "destination": destination, "direction": direction}
        return record | {"bytes": size, "start": start, "end": start + length} | values

    def copy(self, *arguments, **values):
        self.event("activity", **self.call(*arguments, **values))

    def transfers(self):
        return {name_of(site): site for site in self.process()["transfers"]}

    def text(self, *flags):
        result = vramscope("report", *flags, self.save())
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(name="scene")
def new_scene(tmp_path):
    return Copying(tmp_path)


def name_of(site):
    return site["stack"][0]["function"]


def origins(site, end="destinations"):
    return {name_of(blocks): blocks["bytes"] for blocks in site[end]}


def habits(site):
    return site["repeats"]["copies"], site["round_trips"]["copies"]


def by_kind(processes):
    found = Counter()
    for site in (site for process in processes for site in process.get("transfers", [])):
        found[site["direction"], site["host_memory"]] += site["copies"]
    return found


def test_a_copy_belongs_to_the_block_that_was_live_when_it_was_called(scene):
    scene.alloc(scene.driver, DEVICE_AT, 4096, "first")
    record = scene.call(HOST_AT, DEVICE_AT + 4095, 1, "early")
    scene.free(scene.driver, DEVICE_AT)
    scene.copy(HOST_AT, DEVICE_AT, 2, "between")
    scene.alloc(scene.driver, DEVICE_AT, 4096, "second")
    scene.copy(HOST_AT, DEVICE_AT + 4096, 3, "beyond")
    scene.event("activity", **record | {"start": scene.time, "end": scene.time + 10})
    found = {name: origins(site) for name, site in scene.transfers().items()}
    assert found == {"early": {"first": 1}, "between": {}, "beyond": {}}


def test_a_record_may_overtake_its_call(scene):
    scene.alloc(scene.driver, DEVICE_AT, 4096, "block")
    record = scene.call(HOST_AT, DEVICE_AT, 8, length=0)
    scene.event("activity", time=scene.time - 100, lane=2, **record)
    assert origins(scene.transfers()["copy"]) == {"block": 8}


def test_with_no_call_a_copy_is_not_tied_to_a_block_that_a_pool_may_have_handed_on(scene):
    pool = scene.heap("pool", flags=vrs.CACHING)
    scene.alloc(scene.driver, DEVICE_AT, 4096, "segment")
    scene.alloc(pool, DEVICE_AT + 512, 512, "tensor")
    scene.copy(HOST_AT, DEVICE_AT + 600, 8, "called")
    scene.copy(HOST_AT, DEVICE_AT + 600, 8, "uncalled", call=0)
    scene.copy(HOST_AT, DEVICE_AT + 600, 8, "untimed", call=0, length=0)
    found = {name: list(origins(site)) for name, site in scene.transfers().items()}
    assert found == {"called": ["tensor"], "uncalled": ["segment"], "untimed": []}


def test_handles_and_mappings(scene):
    scene.alloc(scene.driver, 0x500, 4096, "physical", flags=vrs.HANDLE)
    scene.copy(HOST_AT, 0x500, 1, "by_handle")
    scene.copy(HOST_AT, 0x501, 1, "near_handle")
    scene.event("map", heap=scene.driver, block=0x500, address=DEVICE_AT, bytes=4096)
    scene.event("unmap", heap=scene.driver, block=0x500, address=DEVICE_AT + 1024, bytes=1024)
    for name, offset in [("before", 1023), ("hole", 1024), ("after", 2048)]:
        scene.copy(HOST_AT, DEVICE_AT + offset, 1, name)
    tied = {name for name, site in scene.transfers().items() if site["destinations"]}
    assert tied == {"by_handle", "before", "after"}


def test_each_kind_of_host_memory(scene):
    managed = scene.heap("managed", space=vrs.MANAGED)
    scene.alloc(scene.driver, DEVICE_AT, 4096, "block")
    scene.alloc(scene.pinned, PINNED_AT, 4096, "pin")
    scene.alloc(managed, 4 << 30, 4096, "manage")
    scene.alloc(scene.heap("cpu", space=vrs.HOST), PINNED_AT + 64, 64, "tensor")
    scene.alloc(scene.pinned, HOST_AT, 4096, "register", flags=vrs.BORROWED)
    scene.copy(HOST_AT + 8, DEVICE_AT, 8, "registered")
    scene.free(scene.pinned, HOST_AT)
    scene.copy(HOST_AT + 8, DEVICE_AT, 8, "unregistered")
    scene.copy(DEVICE_AT, PINNED_AT + 70, 8, "tensor_in_pinned", DOWN)
    scene.copy(4 << 30, DEVICE_AT, 8, "managed")
    scene.copy(0, DEVICE_AT, 8, "no_address")
    scene.copy(HOST_AT, DEVICE_AT, 8, "stated", source_kind=PINNED)
    scene.copy(PINNED_AT, DEVICE_AT, 8, "no_direction", 0)
    scene.copy(HOST_AT, DEVICE_AT, 8, "anywhere", 0, source_kind=99)
    found = scene.transfers()
    assert {name: site["host_memory"] for name, site in found.items()} == {
        "registered": "pinned",
        "unregistered": "pageable",
        "tensor_in_pinned": "pinned",
        "managed": "managed",
        "no_address": None,
        "stated": "pinned",
        "no_direction": "pinned",
        "anywhere": None,
    }
    assert found["no_direction"]["direction"] == "host_to_device"
    assert origins(found["registered"], "sources") == {"register": 8}


@pytest.mark.parametrize("doubt", ["untraced", "forked", "lost", "late"])
def test_memory_is_not_called_pageable_if_a_pinned_block_may_be_missing(tmp_path, doubt):
    scene = Copying(tmp_path, doubt != "untraced", flags=vrs.FORKED * (doubt == "forked"))
    scene.heap("pool", space=vrs.PINNED, flags=32 * (doubt == "late"))
    scene.alloc(scene.driver, DEVICE_AT, 4096, "block")
    scene.copy(HOST_AT, DEVICE_AT, 8)
    if doubt == "lost":
        scene.event("lost", count=1)
    assert scene.transfers()["copy"]["host_memory"] is None
    assert "to the device: not known to be pinned or pageable" in scene.text()


def test_what_is_unknown_is_null_and_stays_out_of_the_rate(scene):
    for size, length in [(1000, 100), (5000, 0), (0, 700)]:
        scene.copy(0, 0, size, "mixed", length=length)
    scene.copy(0, 0, 0, "blank", length=0)
    keys = [
        "copies",
        "bytes",
        "total_ns",
        "bytes_per_second",
        "unsized_copies",
        "untimed_copies",
        "repeats",
    ]
    found = {name: [site[key] for key in keys] for name, site in scene.transfers().items()}
    assert found == {
        "mixed": [3, 6000, 800, 1e10, 1, 1, None],
        "blank": [1, None, None, None, 1, 1, None],
    }
    assert "in 3 copies (1 of unknown size), at least 800 ns at 9.31 GiB/s" in scene.text()


def test_the_text_leads_with_what_can_be_mended(scene):
    scene.alloc(scene.driver, DEVICE_AT, 4096, "make_weights")
    scene.alloc(scene.driver, DEVICE_AT + 4096, 4096, "make_state")
    scene.alloc(scene.pinned, PINNED_AT, 4096, "pin")
    for _ in range(4):
        scene.copy(HOST_AT, DEVICE_AT, 1024, "send")
        scene.copy(DEVICE_AT + 4096, PINNED_AT, 2048, "fetch", DOWN)
        scene.copy(PINNED_AT, DEVICE_AT + 4096, 2048, "send_back")
    found = scene.transfers()
    assert (habits(found["send"]), habits(found["send_back"])) == ((3, 0), (0, 4))
    totals, pageable, back, again, rest = (
        scene.text().split("Between host and device\n")[1].split("\n\n")[:5]
    )
    assert "to the device: 4.00 KiB pageable, 8.00 KiB pinned" in totals
    for words in ["cudaMallocHost", "copied in send (", "allocated in make_weights ("]:
        assert words in pageable
    assert "sent back" in back and "copied in send_back" in back and "make_state" in back
    assert "again and again" in again and "3.00 KiB  in 3 copies" in again
    assert "copied in fetch" in rest and "copied in send (" not in rest
    assert "and 1 other site" in scene.text("--top", "1").split("Other copies")[1]


def test_a_trace_with_no_copies_has_no_such_section(scene):
    scene.alloc(scene.driver, DEVICE_AT, 4096)
    assert "transfers" not in scene.process()
    assert "Between host" not in scene.text()


def play_at_random(scene, choose, steps):
    """Returns (site, direction, host memory, bytes, host block, device block) for each copy."""
    pool = scene.heap("pool", flags=vrs.CACHING)
    segments, tensors, pins, due, copies = {}, {}, {}, [], []
    scene.alloc(scene.driver, DEVICE_AT, 4096, "segment")
    scene.alloc(pool, DEVICE_AT + 4000, 96, "anchor")
    kinds = [(scene.driver, segments, DEVICE_AT + 4096), (pool, tensors, DEVICE_AT)]
    kinds.append((scene.pinned, pins, PINNED_AT))

    def block_at(blocks, address):
        return next((n for at, (size, n) in blocks.items() if at <= address < at + size), None)

    for _ in range(steps):
        if choose.random() < 0.5:
            heap, blocks, base = choose.choice(kinds)
            at = base + 512 * choose.randrange(7)
            if blocks.pop(at, None):
                scene.free(heap, at)
            else:
                blocks[at] = choose.randint(1, 512), f"make{heap}_{choose.randrange(4)}"
                scene.alloc(heap, at, *blocks[at])
        elif choose.random() < 0.6:
            host, device = PINNED_AT + choose.randrange(4000), DEVICE_AT + choose.randrange(4000)
            device += choose.choice([0, 4096])
            site, size = f"copy{choose.randrange(5)}", choose.randint(1, 99)
            direction = choose.choice([UP, DOWN])
            due.append(
                scene.call(*[host, device][:: 1 if direction == UP else -1], size, site, direction)
            )
            pin = block_at(pins, host)
            outer = "segment" if device < DEVICE_AT + 4096 else block_at(segments, device)
            kind = "pinned" if pin else "pageable"
            copies.append((site, direction, kind, size, pin, block_at(tensors, device) or outer))
        elif due:
            scene.event("activity", lane=2, **due.pop(choose.randrange(len(due))))
    for record in due:
        scene.event("activity", lane=2, **record)
    return copies


@pytest.mark.parametrize("seed", range(5))
def test_random_copies_match_a_simple_model(scene, seed):
    expected, found = Counter(), Counter()
    copies = play_at_random(scene, random.Random(seed), 3000)
    for *key, size, host_block, device_block in copies:
        expected[*key, "all"] += size
        for block in filter(None, [host_block, device_block]):
            expected[*key, block] += size
    for site in scene.process()["transfers"]:
        key = name_of(site), UP if site["direction"] == "host_to_device" else DOWN
        assert site["total_ns"] == 100 * site["copies"]
        for name, size in (
            {"all": site["bytes"]} | origins(site) | origins(site, "sources")
        ).items():
            found[*key, site["host_memory"], name] += size
    assert found == expected

    database = scene.path.with_suffix(".sqlite")
    assert vramscope("export", "-o", database, scene.path).returncode == 0
    name = "(SELECT function FROM blocks JOIN frames USING (stack) WHERE blocks.id = {}_block)"
    query = f"SELECT host_memory, bytes, {name.format('source')}, {name.format('destination')}"
    with closing(sqlite3.connect(database)) as connection:
        rows = connection.execute(f"{query} FROM activity ORDER BY correlation").fetchall()
    assert rows == [
        (kind, size, *ends[:: 1 if direction == UP else -1])
        for _, direction, kind, size, *ends in copies
    ]


@pytest.mark.unsanitized
def test_a_long_trace_is_tied_through_a_window_and_a_record_beyond_it_is_not_guessed(scene):
    scene.alloc(scene.driver, DEVICE_AT, 64, "gone")
    straggler, due = scene.call(HOST_AT, DEVICE_AT, 7, "straggler"), []
    rounds = KEPT * 3 // 4
    for number in range(rounds):
        scene.free(scene.driver, DEVICE_AT)
        scene.alloc(scene.driver, DEVICE_AT, 64, f"make{number % 2}")
        due.append(scene.call(HOST_AT, DEVICE_AT, 1 + number % 2))
        if len(due) == rounds // 8:
            for record in reversed(due):
                scene.event("activity", **record)
            due.clear()
    scene.event("activity", **straggler)
    process = scene.process()
    found = {name_of(site): (site["bytes"], origins(site)) for site in process["transfers"]}
    assert found == {
        "copy": (rounds * 3 // 2, {"make0": rounds // 2, "make1": rounds}),
        "straggler": (7, {}),
    }
    assert "1 copy record came too long after" in only(process["warnings"])


@pytest.mark.parametrize("is_discrete", [True, False], ids=["discrete", "host memory"])
def test_opencl_buffers_and_their_host_memory(record, is_discrete):
    env = over("discrete-gpu") if is_discrete else {}
    process = opencl_harness.play(record, "transfers", "kinds", env=env).process
    found = {site["bytes"]: site for site in process["transfers"]}
    kinds = {1000: "pageable", 2000: "pinned", 3000: None, 4000: "pinned"}
    assert {size: site["host_memory"] for size, site in found.items()} == (
        kinds if is_discrete else dict.fromkeys(kinds)
    )
    for site in found.values():
        frame = only(site["destinations"])["stack"][1]
        assert (frame["file"], frame["line"]) == place_of("whole = make_buffer", "transfers.c")
    staging = found[2000 if is_discrete else 4000]["sources"]
    assert place(only(staging)) == place_of("staging = MAKE", "transfers.c")


def test_opencl_habits(record):
    process = opencl_harness.play(record, "transfers", "habits").process
    uploads = [site for site in process["transfers"] if site["direction"] == "host_to_device"]
    found = {site["bytes"] // 10240: habits(site) for site in uploads}
    assert found == {8: (9, 0), 4: (0, 10), 1: (0, 0)}


def test_cuda_copies(record):
    process = cuda_harness.play(record, "every_command").process
    found = {site["bytes"]: site for site in process["transfers"]}
    pageable = {size for size, site in found.items() if site["host_memory"] == "pageable"}
    assert pageable == {700, 1000, 1100, 1200, 1400, 1600}
    block = cuda_harness.line_of("a = ALLOCATE(16 * KIB), b", "tour.c")
    assert place(found[1000]) == cuda_harness.line_of("cuMemcpyHtoD(a, own, 1000)", "tour.c")
    assert place(only(found[1000]["destinations"])) == block
    assert place(only(found[1200]["sources"])) == block
    assert [only(found[1500][end])["device"] for end in ["sources", "destinations"]] == [0, 1]


def test_kinetos_names_state_the_host_memory(tmp_path):
    names = ["HtoD (Pageable -> Device)", "DtoH (Device -> Pinned)", "HtoD (Host -> Device)"]
    event = {"ph": "X", "cat": "gpu_memcpy", "pid": 0, "tid": 7, "ts": 100, "dur": 5}
    events = [event | {"name": f"Memcpy {name}", "args": {"bytes": 8}} for name in names]
    (tmp_path / "t.json").write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    assert by_kind(report(tmp_path / "t.json")["processes"]) == {
        ("host_to_device", "pageable"): 1,
        ("device_to_host", "pinned"): 1,
        ("host_to_device", None): 1,
    }


def test_a_real_kineto_trace():
    path = sample("kineto/v100_resnet50_2021_memory.json.gz")
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    sizes = [e["args"]["bytes"] for e in events if "(Pageable -> Device)" in e.get("name", "")]
    sites = only(report(path)["processes"])["transfers"]
    assert sum(s["bytes"] for s in sites if s["host_memory"] == "pageable") == sum(sizes) > 0


def test_a_real_nsight_export():
    assert by_kind(report(sample("nsys/gemm_memory_events.sqlite"))["processes"]) == {
        ("host_to_device", "pageable"): 101,
        ("host_to_device", "pinned"): 100,
        ("device_to_host", "pageable"): 101,
    }


def test_a_real_roctracer_log_has_blocks_but_does_not_say_what_was_pinned():
    process = only(report(sample("rocprof/roctracer_matrixtranspose_hip.txt"))["processes"])
    assert {site["direction"] for site in process["transfers"]} == {
        "host_to_device",
        "device_to_host",
    }
    for site in process["transfers"]:
        blocks = only(site["sources"] + site["destinations"])
        assert (blocks["space"], blocks["copies"]) == ("device", site["copies"])
        assert site["host_memory"] is None
