"""What each export holds, as its own tools read it."""

import math
import pickle
import random
import re

import pytest
from exporting import (
    KERNELS_QUERY,
    MANUAL,
    Timeline,
    export,
    folded,
    pprof,
    query,
    read_snapshot,
    tangle,
    training,
)
from harness import TORCH_PYTHON, only, report, run, vramscope
from traces import Scene, peaks
from vrsfile import (
    CACHING,
    DRIVER,
    HANDLE,
    HANDLES,
    JOINED_LATE,
    KERNEL,
    NO_TIMES,
    PINNED,
    PREEXISTING,
    SEGMENT,
)

EPOCH = 1_800_000_000 * 10**9
NO_HISTORY = 1 << 3


def two_ranks(folder):
    """On two hosts, with one pid."""
    for rank in range(2):
        scene = training(folder, rank=rank, host=f"node{rank}", unix_ns=EPOCH + 500 * rank)
        scene.write(folder / f"{rank}.vrs")
    return folder


def test_perfetto_has_counters_calls_work_and_failures(tmp_path):
    timeline = Timeline(export(tmp_path, "perfetto", training(tmp_path).save()))
    allocated = [value for _, value in timeline.counters["app", "cuda device 0: allocated"]]
    assert allocated == [1000, 3000, 3300, 1300, 1800, 1300, 1300]
    reserved = timeline.counters["app", "cuda device 0: reserved"]
    assert reserved == [(2000, 4096), (5000, 4396), (14000, 4396)]
    assert timeline.counters["app", "cuda device 0: driver's total"] == [(10000, 5000)]

    stream = "app", "cuda device 0: work", "stream 7"
    assert [(one.name, one.track, one.start, one.end) for one in timeline.slices] == [
        ("step", ("app", 1), 1000, 12000),
        ("launch", ("app", 1, "API calls"), 5500, 6000),
        ("gemm", stream, 7000, 9000),
        ("copy", stream, 9000, 9500),
        ("allocation failed: capacity", ("app", "cuda device 0: failures"), 11000, None),
    ]
    _, call, kernel, copy, failure = timeline.slices
    assert call.args == {
        "kernel": "gemm",
        "grid": 64,
        "bias": -2,
        "to": 0xFF00000000001000,
        "result": 0,
    }
    assert only(call.flows) == only(kernel.ending_flows)
    assert copy.args == {"bytes": 64, "direction": "device_to_host"}
    assert failure.args["requested_bytes"] == 1 << 30
    assert failure.args["stack"] == "backward (app.py:6)"


def test_perfetto_keeps_overlapping_slices_apart(tmp_path):
    chance, scene, wanted = random.Random(1), Scene(tmp_path), set()
    ends = []
    for number in range(900):
        name, start = f"slice {number}", chance.randrange(40)
        end = start + chance.randint(1, 40)
        wanted.add((name, start, end))
        if number % 3 == 0:
            work = {"work": KERNEL, "device": scene.gpu, "name": scene.name(name)}
            ends.append((chance.randrange(80), "activity", work | {"start": start, "end": end}))
        elif number % 3 == 1:
            ends.append(
                (end, "call", {"function": scene.define("function", name=name), "start": start})
            )
        else:
            ends.append((start, "range_begin", {"text": name, "range": number}))
            ends.append((end, "range_end", {"range": number}))
    for time, kind, values in sorted(ends, key=lambda event: event[0]):
        scene.event(kind, time, **values)
    slices = Timeline(export(tmp_path, "perfetto", scene.save())).slices
    assert {(one.name, one.start, one.end) for one in slices} == wanted
    assert {one.depth for one in slices} == {0}


def test_perfetto_puts_work_that_arrives_backwards_on_one_track(tmp_path):
    scene = Scene(tmp_path)
    for start in range(500, 0, -1):
        scene.event("activity", work=KERNEL, device=scene.gpu, start=start, end=start + 1)
    timeline = Timeline(export(tmp_path, "perfetto", scene.save()))
    assert (len(timeline.slices), len(timeline.tracks)) == (500, 3)


def test_perfetto_has_ranks_on_one_clock_with_their_own_pids_and_arrows(tmp_path):
    timeline = Timeline(export(tmp_path, "perfetto", two_ranks(tmp_path)))
    assert list(timeline.pids.values()) == [("app rank 0",), ("app rank 1 (pid 4242)",)]
    kernels = [one for one in timeline.slices if one.name == "gemm"]
    assert [one.start - EPOCH for one in kernels] == [7000, 7500]
    assert kernels[0].ending_flows != kernels[1].ending_flows


def test_what_is_not_known_is_not_zero(tmp_path):
    scene = Scene(tmp_path, flags=NO_TIMES)
    scene.alloc(scene.heap(flags=CACHING), 0x1000, 64, time=3)
    timeline = Timeline(export(tmp_path, "perfetto", scene.save()))
    assert timeline.counters == {("app", "cuda device 0: allocated"): [(3000, 64), (3000, 64)]}
    sql = "SELECT peak_reserved_bytes, reserved_bytes, stack FROM memories, levels, blocks"
    assert set(only(query(export(tmp_path, "sqlite", scene.path), sql)).values()) == {None}


@pytest.mark.parametrize(
    ("show", "in_bytes", "in_blocks"),
    [
        ("peak", {"weights": 1000, "forward": 2000, "workspace": 300}, [1, 1, 1]),
        ("outstanding", {"weights": 1000, "workspace": 300}, [1, 1]),
        ("total", {"weights": 1000, "forward": 2500, "workspace": 300}, [1, 2, 1]),
    ],
)
def test_profiles_weigh_sites(tmp_path, show, in_bytes, in_blocks):
    source = training(tmp_path).save()
    for flags, wanted in [
        ([], in_bytes),
        (["--blocks"], dict(zip(in_bytes, in_blocks, strict=True))),
    ]:
        lines = folded(export(tmp_path, "folded", "--show", show, *flags, source))
        assert {frames[-1].split()[0]: weight for frames, weight in lines.items()} == wanted
        assert ("app (pid 4242)", "cuda device 0", "main (app.py:3)", "weights (app.py:2)") in lines
        profile = export(tmp_path, "pprof", "--show", show, *flags, source)
        top = pprof(profile, "-top", *([] if flags else ["-unit=B"]))
        assert f"Type: {show}_{'blocks' if flags else 'bytes'}" in top
        flat = re.findall(r"^ *([1-9]\d*)B? .* (\w+)$", top, re.M)
        assert {name: int(weight) for weight, name in flat} == wanted


def test_pprof_labels_part_the_ranks(tmp_path):
    path = tmp_path / "all.pb.gz"
    assert (
        "adds up the profile's 2 memories"
        in vramscope("export", "-o", path, two_ranks(tmp_path)).stderr
    )

    assert "3300B, 50.00% of 6600B" in pprof(path, "-top", "-unit=B", "-tagfocus=process=rank 1")
    assert "cuda device 0" in pprof(path, "-tags")
    assert "of 3300B total" in pprof(
        export(tmp_path, "pprof", "--rank=1", tmp_path), "-top", "-unit=B"
    )


def test_a_source_with_no_history_has_no_totals(tmp_path):
    scene = Scene(tmp_path, flags=NO_HISTORY)
    scene.alloc(scene.heap(), 0x1000, 64, flags=PREEXISTING)
    result = vramscope("export", "-o", tmp_path / "a.folded", "--show=total", scene.save())
    assert result.returncode == 2 and "has no history, so the totals leave it out" in result.stderr
    assert "the input has no newly allocated blocks" in result.stderr


def test_one_moment_does_not_become_a_history(tmp_path):
    scene = Scene(tmp_path, flags=NO_HISTORY)
    scene.alloc(scene.heap(), 0x1000, 64, flags=PREEXISTING)
    snapshot = export(tmp_path, "torch-snapshot", scene.save())
    peak = only(only(report(snapshot)["processes"])["memories"])["peak_allocated_bytes"]
    assert (peak["value"], peak["kind"]) == (64, "observational")
    sql = "SELECT peak_ns, peak_allocated_kind, peak_may_be_higher FROM memories"
    row = only(query(export(tmp_path, "sqlite", scene.path), sql))
    assert list(row.values()) == [None, "observational", 1]


@pytest.mark.parametrize(("flags", "kind"), [(0, "exact"), (JOINED_LATE, "estimated")])
def test_a_peak_that_may_be_higher_is_marked(tmp_path, flags, kind):
    scene, path = Scene(tmp_path), tmp_path / "out.db"
    scene.alloc(scene.heap(flags=flags), 0x1000, 64)
    said = vramscope("export", "-o", path, scene.save()).stderr
    assert ("real peak of cuda device 0 may be higher" in said) == bool(flags)
    row = only(query(path, "SELECT peak_allocated_kind, peak_may_be_higher FROM memories"))
    assert list(row.values()) == [kind, bool(flags)]


def test_work_shorter_than_a_tick_keeps_its_place(tmp_path):
    scene = Scene(tmp_path)
    times = [(5, 9), (9, 9), (9, 12)]
    for start, end in [*times, (0, 0), (7, 3)]:
        scene.event("activity", work=KERNEL, device=scene.gpu, start=start, end=end)
    slices = Timeline(export(tmp_path, "perfetto", scene.save())).slices
    assert sorted((one.start, one.end) for one in slices) == times
    rows = query(export(tmp_path, "sqlite", scene.path), "SELECT start_ns, end_ns FROM activity")
    assert [tuple(row.values()) for row in rows] == times + [(None, None)] * 2


def test_a_stack_ends_with_what_its_folded_frames_were_doing(tmp_path):
    inner = {"filename": "/env/site-packages/torch/nn/functional.py", "line": 1, "name": "relu"}
    frames = [inner, {"filename": "train.py", "line": 7, "name": "main"}]
    block = {"address": 4096, "size": 512, "requested_size": 512, "state": "active_allocated"}
    segment = {"device": 0, "address": 4096, "total_size": 512, "stream": 0}
    source = tmp_path / "in.pickle"
    segments = [segment | {"blocks": [block | {"frames": frames}]}]
    source.write_bytes(pickle.dumps({"segments": segments, "device_traces": [[]]}))

    assert only(list(folded(export(tmp_path, "folded", source))))[2:] == (
        "main (train.py:7)",
        "relu",
    )
    assert re.search(r"relu\n +main\n", pprof(export(tmp_path, "pprof", source), "-traces"))
    snapshot, _ = read_snapshot(export(tmp_path, "torch-snapshot", source))
    shown = snapshot["segments"][0]["blocks"][0]["frames"]
    assert [frame["name"] for frame in shown] == ["relu", "main"]


def test_profiles_name_odd_stacks(tmp_path):
    scene = Scene(tmp_path)
    heap = scene.heap()
    scene.alloc(heap, 0x1000, 1)
    scene.alloc(heap, 0x2000, 2, stack=scene.stack("<module>", end=1))
    lines = folded(export(tmp_path, "folded", scene.save()))
    assert {frames[2:] for frames in lines} == {
        ("(no stack)",),
        ("(stack cut)", "<module> (app.py:1)"),
    }
    assert "<module>" in pprof(export(tmp_path, "pprof", scene.path), "-top")


def test_the_database_is_as_the_manual_says(tmp_path):
    database = export(tmp_path, "sqlite", two_ranks(tmp_path))
    assert query(
        database, "SELECT * FROM pragma_application_id, pragma_user_version, pragma_integrity_check"
    ) == [{"application_id": 0x56525331, "user_version": 1, "integrity_check": "ok"}]
    assert not query(database, "PRAGMA foreign_key_check")
    tables = {}
    for row in query(
        database, "SELECT t.name AS t, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    ):
        tables.setdefault(row["t"], []).append(row["name"])
    for name, columns in tables.items():
        listed = ", ".join(f"`{column}`" for column in columns)
        assert re.search(rf"^\| `{name}` \|.*\| {listed} \|$", MANUAL, re.M), name

    kernels = [one for process in report(tmp_path)["processes"] for one in process["activity"]]
    runs = sum(one["kernels"] for one in kernels)
    assert query(database, KERNELS_QUERY) == [
        {"name": "gemm", "runs": runs, "total_ns": 4000, "mean_wait_ns": 1500}
    ]


def test_the_database_has_lifetimes_calls_ranges_and_failures(tmp_path):
    database = export(tmp_path, "sqlite", training(tmp_path).save())

    def rows(sql):
        return [tuple(row.values()) for row in query(database, f"SELECT {sql}")]

    assert rows("role, bytes, segment, outermost, start_ns, end_ns, fate FROM blocks") == [
        ("segment", 4096, None, 1, 2000, None, "live"),
        ("allocated", 1000, 1, 0, 3000, None, "live"),
        ("allocated", 2000, 1, 0, 4000, 7000, "freed"),
        ("allocated", 300, None, 1, 5000, None, "live"),
        ("allocated", 500, 1, 0, 8000, 9000, "freed"),
    ]
    frames = rows(
        "function, line FROM blocks JOIN frames USING (stack) WHERE id = 2 ORDER BY depth"
    )
    assert frames == [("weights", 2), ("main", 3)]
    assert rows("name, value FROM arguments LIMIT 3") == [
        ("kernel", "gemm"),
        ("grid", 64),
        ("bias", -2),
    ]
    assert rows("printf('0x%x', value) FROM arguments WHERE name = 'to'") == [
        ("0xff00000000001000",)
    ]
    assert rows("name, start_ns, end_ns FROM ranges") == [("step", 1000, 12000)]
    assert rows("requested_bytes, verdict, free_bytes FROM failures") == [(1 << 30, "capacity", 10)]
    assert rows("kind, bytes, direction FROM activity") == [
        ("kernel", None, None),
        ("copy", 64, "device_to_host"),
    ]


def snapshot_of(tmp_path, scene):
    """Which has the report's peaks, for the viewer and for our own importer."""
    wanted = peaks(scene.memory())
    path = export(tmp_path, "torch-snapshot", scene.path)
    snapshot, found = read_snapshot(path)
    assert only(list(found.values())) == wanted
    assert peaks(only(only(report(path)["processes"])["memories"])) == wanted
    return snapshot


def places(snapshot):
    return [
        (segment["address"], [(block["size"], block["state"][0]) for block in segment["blocks"]])
        for segment in snapshot["segments"]
    ]


def test_a_snapshot_keeps_the_real_layout(tmp_path):
    snapshot = snapshot_of(tmp_path, training(tmp_path, unix_ns=EPOCH))
    assert places(snapshot) == [(0x10000, [(1000, "a"), (3096, "i")]), (0x20000, [(300, "a")])]
    assert snapshot["device_traces"][0][-1] == {
        "action": "oom",
        "size": 1 << 30,
        "device_free": 10,
        "stream": 0,
        "time_us": EPOCH // 1000 + 11,
        "frames": [{"name": "backward", "filename": "/src/app.py", "line": 6}],
    }


def test_a_snapshot_follows_handles_to_where_they_are_mapped(tmp_path):
    scene = Scene(tmp_path)
    driver, pool, base = scene.heap(flags=DRIVER), scene.heap(flags=CACHING), 0xFF00 << 48
    for handle in (1, 2):
        scene.alloc(driver, handle, 1024, flags=HANDLE)
        scene.event("map", heap=driver, block=handle, address=base + 1024 * handle, bytes=1024)
    scene.alloc(pool, base + 1536, 1024)
    assert places(snapshot_of(tmp_path, scene)) == [
        (base + 1024, [(512, "i"), (1024, "a"), (512, "i")])
    ]


def test_a_snapshot_places_blocks_that_have_no_address(tmp_path):
    scene = Scene(tmp_path)
    pool = scene.heap(flags=HANDLES)
    scene.alloc(pool, 1, 4096, flags=SEGMENT)
    scene.alloc(pool, 1, 1000)
    assert places(snapshot_of(tmp_path, scene)) == [
        (1 << 51, [(3096, "i")]),
        (1 << 52, [(1000, "a")]),
    ]


def test_a_snapshot_reserves_what_a_pools_totals_say(tmp_path):
    scene = Scene(tmp_path)
    pool = scene.heap(flags=CACHING)
    scene.totals(pool, reserved=5000)
    scene.alloc(pool, 0x1000, 3000)
    scene.totals(pool, reserved=4000)
    scene.failure(pool, 9000)
    snapshot = snapshot_of(tmp_path, scene)
    assert places(snapshot) == [(0x1000, [(3000, "a")]), (1 << 51, [(1000, "i")])]
    assert math.isnan(snapshot["device_traces"][0][-1]["device_free"])


def test_a_snapshot_holds_one_process_and_one_space(tmp_path):
    path = tmp_path / "one.pickle"
    result = vramscope("export", "-o", path, two_ranks(tmp_path))
    assert result.returncode == 2 and "Choose one with --rank" in result.stderr
    assert vramscope("export", "-o", path, "--rank=1", tmp_path).returncode == 0

    scene = Scene(tmp_path)
    scene.alloc(scene.heap(device=scene.device(ordinal=2)), 0x1000, 10)
    scene.alloc(scene.heap(space=PINNED), 0x2000, 20)
    assert "Left out: pinned memory" in vramscope("export", "-o", path, scene.save()).stderr
    assert read_snapshot(path)[1] == {2: (10, 10)}
    assert read_snapshot(export(tmp_path, "torch-snapshot", "--space=pinned", scene.path))[1] == {
        0: (20, 20)
    }


def test_a_snapshot_leaves_out_workers_that_have_no_device_memory(tmp_path):
    training(tmp_path).save()
    worker = Scene(tmp_path, pid=4243)
    worker.alloc(worker.heap(space=PINNED), 0x1000, 20)
    worker.save()
    result = vramscope("export", "-o", tmp_path / "one.pickle", tmp_path)
    assert "Left out: app (pid 4243), which has no device memory" in result.stderr
    assert read_snapshot(tmp_path / "one.pickle")[1] == {0: (3300, 4396)}


# `segments` would download flamegraph.pl, so it is asked for the lines that it would draw.
VIEWER = """
import importlib.util, pickle, sys
sys.path.append(importlib.util.find_spec("torch").submodule_search_locations[0] + "/cuda")
import _memory_viz as viz  # on its own, since torch takes seconds to import
for path in sys.argv[1:]:
    data = pickle.load(open(path, "rb"))
    print(viz.segsum(data), viz.trace(data), viz.segments(data, format_flamegraph=str))
    assert "add_local_files" in viz.trace_plot(data, filter_freed=True) + viz.segment_plot(data)
"""


@pytest.mark.torch
def test_pytorch_reads_snapshots(tmp_path):
    paths = []
    for seed in range(10):
        scene = tangle(tmp_path, seed) if seed else training(tmp_path)
        scene.failure(1, 1 << 20)
        paths.append(export(tmp_path, "torch-snapshot", scene.save()).rename(tmp_path / str(seed)))
    result = run(TORCH_PYTHON, "-c", VIEWER, *paths)
    assert result.returncode == 0, result.stderr
    assert "total_reserved: 4.3KiB\ntotal_allocated: 1.3KiB" in result.stdout
    assert "seg_65536;active_allocated;app.py:3:main;app.py:2:weights 1000" in result.stdout
    assert "raise OutOfMemoryError # 1.0GiB requested, 10.0B free" in result.stdout
