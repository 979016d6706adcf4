"""The C code and an independent reading of docs/trace-format.md agree."""

import pytest
import vrsfile as vrs
from harness import built, functions, only, report, vramscope
from traces import Scene, counts, peaks, record_raw, seal

TOP = vrs.WORD


def stated(record):
    """Without the time, and the fields that say nothing."""
    return {name: value for name, value in record.items() if value and name != "time"}


@pytest.fixture(params=["raw", "unmapped", "sealed"])
def recorded(request, tmp_path):
    unmapped = int(request.param == "unmapped")
    path = record_raw(tmp_path / "t", built("every_event"), VRAMSCOPE_NO_MAPPING=unmapped)
    file = vrs.File(seal(path) if request.param == "sealed" else path)
    flags = {"raw": 0, "sealed": 1, "unmapped": 2}[request.param]
    assert file.flags & flags == flags and bool(file.flags & vrs.SEALED) == (flags == 1)
    return file


def test_the_recorder_writes_the_documented_definitions(recorded):
    assert (recorded.version, recorded.ending, recorded.errno, recorded.dropped) == (1, 1, 0, 0)
    assert only(recorded.defined("process"))["program"] == "every_event"
    assert only(recorded.defined("notice"))["text"] == "A notice."
    assert only(recorded.defined("function"))["parameters"] == "grid:u,where:p"
    assert stated(only(recorded.defined("device"))) == {
        **{"kind": "device", "id": 1, "runtime": "cuda", "name": "Test GPU", "uuid": "GPU-1234"},
        **{"pci_address": "0000:3b:00.0", "ordinal": 3, "capacity": 1 << 30},
    }
    heaps = [
        (
            heap["name"],
            heap["runtime"],
            heap["device"],
            heap["ordinal"],
            heap["parent"],
            heap["flags"],
        )
        for heap in recorded.defined("heap")
    ]
    assert heaps == [
        ("driver", "cuda", 1, 3, 0, vrs.DRIVER),
        ("pool", None, 1, None, 1, vrs.CACHING),
    ]


def test_the_recorder_writes_the_documented_events(recorded):
    names = {name["text"]: name["id"] for name in recorded.defined("name")}
    pid = only(recorded.defined("process"))["pid"]
    lanes = [chunk.records for chunk in recorded.chunks if chunk.lane]
    assert [records[0]["kind"] for records in lanes] == ["thread"] * 3
    events = only([records for records in lanes if records[0]["thread"] == pid])[1:]
    stack = events[1]["stack"]
    assert [
        tuple(value for name, value in event.items() if name != "time") for event in events
    ] == [
        ("range_begin", "step", 0),
        ("alloc", 1, TOP, 4096, stack, 9, vrs.HANDLE),
        ("map", 1, TOP, 0x10000, 4096, 0),
        ("alloc", 2, 0x10800, 1000, stack, 0, 0),
        ("range_end", 0),
        ("call", 1, 5, 77, -30, stack, 9, vrs.LAUNCHED, [64, TOP]),
        (
            "activity",
            vrs.COPY,
            1,
            100,
            1 << 40,
            names["upload"],
            77,
            stack,
            9,
            512,
            5,
            0xA000,
            0xB000,
            1,
            2,
        ),
        ("lost", 4, 10),
        ("totals", 2, 7, 1000, 4096, 2048, 6),
        ("sample", 1, 15, 1 << 30, 5000, 6000, 7000),
        ("failure", 2, 9000, stack, vrs.LIMIT, 8000, names["the cap"], names["OUT_OF_MEMORY"]),
        ("heap_end", 2),
        ("unmap", 1, TOP, 0x10000, 4096, 0),
        ("free", 1, TOP, 9, vrs.HANDLE),
    ]
    in_order = [event["kind"] for event in recorded.events if event["kind"] != "thread"]
    assert in_order[4:10] == ["range_end", "alloc", "alloc", "free", "free", "call"]


def test_sealing_adds_symbols_and_changes_nothing_else(tmp_path):
    path = record_raw(tmp_path / "t", built("every_event"))
    raw, raw_report = vrs.File(path), report(path)
    sealed = vrs.File(seal(path))
    assert (sealed.events, report(path)) == (raw.events, raw_report)
    assert sealed.definitions == raw.definitions + sealed.defined("symbol")
    assert {"main", "use_pool"} <= {symbol["function"] for symbol in sealed.defined("symbol")}


@pytest.mark.parametrize("form", [{}, {"unused_bytes": 13}, {"codec": 1}, {"events_per_chunk": 1}])
def test_the_reader_takes_what_python_makes_of_a_real_trace(tmp_path, form):
    path = seal(record_raw(tmp_path / "t", built("every_event")))
    file, expected = vrs.File(path), only(report(path)["processes"])
    copy = vrs.Trace()
    copy.definitions = file.definitions
    for chunk in file.chunks:
        copy.lanes[chunk.lane] += chunk.records[1:]
    del copy.lanes[0]
    path.write_bytes(vrs.assemble(copy.chunks(**form)))
    found = only(report(path)["processes"])
    assert found | {"events": None} == expected | {"events": None}


def test_records_and_fields_from_a_later_version_are_skipped_and_survive_sealing(tmp_path):
    scene = Scene(tmp_path, rest=[1, 2])
    scene.definitions.append({"kind": 200, "rest": [TOP] * 40})
    heap = scene.heap(rest=[3])
    scene.alloc(heap, 0x1000, 10, "first", time=100, rest=[TOP] * 40)
    scene.event(99, time=5000, rest=[4, 5])
    scene.alloc(heap, 0x2000, 20, "second", time=5001)
    scene.event("heap_end", heap=heap, rest=[6])
    process = scene.process()
    memory = only(process["memories"])
    assert (process["complete"], process["warnings"], process["lost_events"]) == (True, [], 0)
    assert (peaks(memory), memory["peak_time_ns"]) == ((30, 30), 5001)

    raw, sealed = vrs.File(scene.path), vrs.File(seal(scene.path))
    assert (sealed.definitions, sealed.events) == (raw.definitions, raw.events)
    assert only(report(scene.path)["processes"]) == process


def test_fields_missing_at_the_end_are_zero(tmp_path):
    scene = Scene(tmp_path)
    scene.alloc(scene.heap(), 0, 10)
    scene.alloc(1, 64, 20)
    free_of_block_0 = bytes([2]) + vrs.varint(2) + vrs.varint(1) + vrs.varint(1)
    chunks = [vrs.encode(scene.definitions), vrs.encode(scene.lanes[1]) + free_of_block_0]
    scene.path.write_bytes(vrs.assemble(vrs.chunk(*lane) for lane in enumerate(chunks)))
    memory = only(only(report(scene.path)["processes"])["memories"])
    assert (counts(memory), only(memory["outstanding"])["bytes"]) == ((2, 1), 20)


def test_inlined_and_interrupted_frames_and_cut_stacks(tmp_path):
    scene = Scene(tmp_path)
    module, offset = scene.define("module", path="/no/such/lib.so", build_id="abcd"), 1 << 63 | 16
    for function, inlined in [("inner", 1), ("outer", 0)]:
        symbol = {"module": module, "offset": offset, "function": function, "inlined": inlined}
        scene.definitions.append({"kind": "symbol"} | symbol)
    scene.alloc(
        scene.heap(), 1, 1, stack=scene.define("stack", end=2, rest=[module, offset, 0, 99])
    )
    site = only(scene.memory()["at_peak"])
    assert (functions(site), site["stack_cut"]) == (["inner", "outer", None], "unwalkable")
    assert [(frame["module"], frame["offset"], frame["inlined"]) for frame in site["stack"]] == [
        ("lib.so", 16, True),
        ("lib.so", 16, False),
        (None, 99, False),
    ]


@pytest.mark.parametrize("command", ["report", "seal"])
@pytest.mark.parametrize(
    ("version", "codec", "words"), [(2, 0, "format version 2"), (1, 99, "compressed in a way")]
)
def test_what_needs_a_later_version_is_refused(tmp_path, command, version, codec, words):
    data = vrs.assemble(vrs.Trace().chunks(codec=codec), version=version)
    (path := tmp_path / "new.vrs").write_bytes(data)
    result = vramscope(command, path)
    assert (result.returncode, result.stdout, path.read_bytes()) == (2, "", data)
    assert words in result.stderr and "Upgrade" in result.stderr


@pytest.mark.parametrize(
    ("header", "ending", "complete", "words"),
    [
        ({"ending": vrs.EXEC}, "exec", True, ""),
        ({"ending": vrs.KILLED}, "killed", False, "killed or crashed"),
        ({"errno": 28}, "exited", False, "No space left on device"),
        ({"dropped": 3}, "exited", True, "3 events could not be recorded"),
    ],
)
def test_the_gauges_say_how_the_recording_ended(tmp_path, header, ending, complete, words):
    scene = Scene(tmp_path)
    scene.alloc(scene.heap(), 1, 10)
    process = scene.process(**header)
    assert (process["ending"], process["complete"]) == (ending, complete)
    assert process["lost_events"] == header.get("dropped", 0)
    assert words in only(process["warnings"]) if words else not process["warnings"]
    assert peaks(only(process["memories"])) == (10, 10)
