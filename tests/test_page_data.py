"""The data in `report --html`, against `report --json` and a model that shares no code with it."""

import json
import random
import re
from collections import Counter
from itertools import accumulate, pairwise

import pytest
from exporting import tangle, training
from harness import BUILD, only, report, sample, value, vramscope
from opencl_harness import MAY_LEAK
from traces import Scene
from vrsfile import CACHING, COPY, DRIVER, HANDLE, HANDLES, KERNEL, SEGMENT

MAX_BYTES = 10_000_000
LISTS = ["at_peak", "outstanding", "outstanding_segments", "growth", "churn", "freed_twice"]


def data_in(html):
    assert len(html.encode()) < MAX_BYTES
    text = re.search(r'id="page-data">(.*?)</script>', html, re.DOTALL)[1]
    assert "<" not in text
    return json.loads(text)


def page_of(*inputs):
    result = vramscope("report", "--html", "-", *inputs)
    assert result.returncode == 0, result.stderr
    return data_in(result.stdout)


def stack_at(page, index):
    """A stack's keys, as the JSON report has them."""
    stack = page["stacks"][index]
    frames = [page["frames"][frame] for frame in stack["frames"]]
    return {key: stack[key] for key in ["stack_cut", "callee", "autograd_node"]} | {
        "stack": [{key: frame[key] for key in frame if key != "label"} for frame in frames]
    }


def assert_abridges(page, short, whole, key=None):
    if key == "stack":
        return
    if isinstance(short, dict):
        short = short | (stack_at(page, short["stack"]) if "stack" in short else {})
        assert short.keys() == whole.keys() - {"job"}
        assert short.get("stack") == whole.get("stack")
        for name in short.keys() - {"timeline", "held_sites_omitted"}:
            assert_abridges(page, short[name], whole[name], name)
    elif isinstance(short, list):
        assert len(whole) >= len(short) >= min(len(whole), 4)
        whole = whole[len(whole) - len(short) :] if key == "failures" else whole
        for one, other in zip(short, whole, strict=False):
            assert_abridges(page, one, other)
    else:
        assert short == whole, key


def rows(flat, width):
    return [tuple(flat[i : i + width]) for i in range(0, len(flat), width)]


def moments(memory):
    """Yields each moment's column and {site: (bytes, blocks)}."""
    live = {}
    for moment in memory["moments"]:
        for site, size, blocks in rows(moment["changes"], 3):
            live[site] = (size, blocks)
            if not blocks:
                del live[site]
        yield moment["column"], live


def check_map(drawn, site_count):
    segments, omitted = drawn["segments"], drawn["omitted"]
    allocated = sum(segment["allocated_bytes"] for segment in segments)
    reserved = sum(segment["bytes"] for segment in segments) + omitted["bytes"]
    elsewhere = omitted["allocated_bytes"] + drawn["unplaced_bytes"]
    assert allocated + elsewhere == drawn["allocated_bytes"]
    assert reserved + drawn["hidden_bytes"] == drawn["reserved_bytes"]
    for segment in (one for one in segments if one["pieces"] is not None):
        pieces = rows(segment["pieces"], 5)
        assert sum(piece[2] for piece in pieces) == segment["allocated_bytes"]
        assert all(at + span <= segment["bytes"] and s < site_count for at, span, *_, s in pieces)


def check_memory(memory, whole, short):
    columns, sites = memory["columns"], memory["sites"]
    allocated = columns["allocated_bytes"]
    assert {key: len(short[key]) + memory["omitted"][key] for key in [*LISTS, "failures"]} == {
        key: len(whole[key]) for key in [*LISTS, "failures"]
    }
    if not allocated:
        assert not whole["at_peak"]
        return
    times = [t for pair in zip(columns["start_ns"], columns["time_ns"], strict=True) for t in pair]
    assert times == sorted(times)
    assert memory["is_exact"] == (memory["changes"] == len(allocated))
    peak = whole["peak_allocated_bytes"].get("value", 0)
    assert max(allocated) == allocated[memory["peak_column"]] == peak
    assert not peak or allocated.index(peak) == memory["peak_column"]
    assert allocated[-1] == whole["final_allocated_bytes"].get("value", 0)
    if "value" in whole["peak_reserved_bytes"]:
        assert max(columns["high_reserved_bytes"]) == value(whole["peak_reserved_bytes"])
    assert sum(site["allocations"] for site in sites) == (whole["allocations"] or 0)

    marked = {memory["peak_column"], memory["end_column"], *memory["failure_columns"]} - {None}
    kept = {}
    for column, live in moments(memory):
        assert sum(size for size, _ in live.values()) == allocated[column]
        for band in memory["bands"]:
            assert band["bytes"][column] == live.get(band["site"], (0, 0))[0]
        if column in marked:
            kept[column] = dict(live)
    assert kept.keys() == marked
    for name, column in [("at_peak", memory["peak_column"]), ("end", memory["end_column"])]:
        tallies = [(site[f"{name}_bytes"], site[f"{name}_blocks"]) for site in sites]
        assert {i: tally for i, tally in enumerate(tallies) if tally[1]} == kept[column]
    if peak and not memory["sites_omitted"]:
        expected = sorted((site["bytes"], site["blocks"]) for site in whole["at_peak"])
        assert sorted(kept[memory["peak_column"]].values()) == expected

    assert [one["failure"] for one in memory["maps"]] == [None, *range(len(short["failures"]))]
    for drawn in memory["maps"]:
        check_map(drawn, len(sites))
    assert memory["maps"][0]["allocated_bytes"] == peak
    for failure, column in zip(short["failures"], memory["failure_columns"], strict=True):
        assert failure["allocated_bytes"] == (0 if column is None else allocated[column])


def check_lanes(process, whole):
    for lane in process["lanes"]:
        assert lane["start_ns"] == sorted(lane["start_ns"])
        assert max(lane["name"]) < len(process["names"])
        assert (
            max(map(sum, zip(lane["start_ns"], lane["length_ns"], strict=True)))
            <= (process["end_ns"])
        )
    for device, activity in enumerate(whole.get("activity", [])):
        for kind, key in [("kernel", "kernels"), ("copy", "copies"), ("memset", "memsets")]:
            lanes = [x for x in process["lanes"] if (x["kind"], x["device"]) == (kind, device)]
            missing = (activity[key] or 0) - sum(sum(lane["count"]) for lane in lanes)
            assert 0 <= missing <= process["spans_omitted"]
            busy = sum(sum(lane["busy_ns"]) for lane in lanes)
            assert busy == sum(work["total_ns"] for work in activity[f"top_{key}"])


def checked(*inputs):
    """The page's data, once all that it shares with the report is seen to agree."""
    page, whole = page_of(*inputs), report(*inputs)
    assert_abridges(page, page["report"], whole)
    three = zip(page["processes"], whole["processes"], page["report"]["processes"], strict=True)
    for process, full, short in three:
        check_lanes(process, full)
        for memory in zip(process["memories"], full["memories"], short["memories"], strict=True):
            check_memory(*memory)
    return page


def memory_in(page):
    return only(only(page["processes"])["memories"])


def site_names(page, memory):
    stacks = [site["stack"] for site in memory["sites"]]
    return [None if i is None else stack_at(page, i)["stack"][0]["function"] for i in stacks]


def wander(scene, seed, count, site_count, live_limit=40):
    """Random blocks, one event to a time, with some long pauses. Returns (time, site, bytes)."""
    chance, heap, live, log = random.Random(seed), scene.heap(flags=DRIVER), [], []
    stacks = [scene.stack(f"site{i}") for i in range(site_count)]
    for number in range(count):
        time = scene.time + (10**9 if chance.random() < 5 / count else chance.randint(1, 50))
        if chance.randrange(live_limit) >= len(live):
            site = chance.randrange(site_count)
            size = chance.randint(1, 10**9 if chance.random() < 0.001 else 10**6)
            scene.alloc(heap, (number + 1) << 32, size, stack=stacks[site], time=time)
            live.append(((number + 1) << 32, f"site{site}", size))
            log.append((time, f"site{site}", size))
        else:
            block, name, size = live.pop(chance.randrange(len(live)))
            scene.free(heap, block, time=time)
            log.append((time, name, -size))
    return log


def assert_follows(page, memory, log):
    """Each column is the first highest moment of its run, and each snapshot is the true one."""
    columns, names = memory["columns"], site_names(page, memory)
    levels = list(accumulate(size for *_, size in log))
    place = {time: i for i, (time, *_) in enumerate(log)}
    starts = [place[time] for time in columns["start_ns"]]
    assert starts[0] == 0
    for column, (first, end) in enumerate(pairwise([*starts, len(log)])):
        run = levels[first:end]
        assert (columns["low_bytes"][column], columns["allocated_bytes"][column]) == (
            min(run),
            max(run),
        )
        assert place[columns["time_ns"][column]] == first + run.index(max(run))
        if end < len(log) and log[end][0] - log[end - 1][0] == 10**9:
            assert len(run) == 1, "a level that held for long has a column of its own"

    index, done, sizes, blocks = {name: i for i, name in enumerate(names)}, 0, Counter(), Counter()
    for column, live in moments(memory):
        end = place[columns["time_ns"][column]] + 1
        for _, name, size in log[done:end]:
            site = index.get(name, len(names) - 1)
            sizes[site] += size
            blocks[site] += 1 if size > 0 else -1
            if not blocks[site]:
                del blocks[site]
        done = end
        assert live == {site: (sizes[site], count) for site, count in blocks.items()}


@pytest.mark.parametrize("seed", range(40))
def test_the_data_agrees_with_the_report_on_random_traces(tmp_path, seed):
    assert memory_in(checked(tangle(tmp_path, seed).save()))["is_exact"]


def test_the_data_agrees_with_the_report_on_a_recorded_run(record):
    assert memory_in(checked(record(BUILD / "examples/leak", env=MAY_LEAK).folder))["sites"]


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "name",
    [
        "kineto/h100_bert_memory.json.gz",
        "kineto/two_ranks",
        "nsys/gemm_memory_events.sqlite",
        "rmm/spark_doc_excerpt.csv",
        "rocprof/v3_rocpd_mi300x.db",
        "torch_snapshot/cs336_small_2026.pickle",
        "torch_snapshot/legacy_2023_oom_observer.pickle",
        "torch_snapshot/oom_expandable_3gpu.pickle",
    ],
)
def test_the_data_agrees_with_the_report_on_other_tools_files(name):
    page = checked(sample(name))
    for process, short in zip(page["processes"], page["report"]["processes"], strict=True):
        for memory, told in zip(process["memories"], short["memories"], strict=True):
            for drawn, failure in zip(memory["maps"][1:], told["failures"], strict=True):
                if "value" in failure["largest_free_bytes"]:
                    hole = max(segment["largest_hole_bytes"] for segment in drawn["segments"])
                    assert hole == value(failure["largest_free_bytes"])


@pytest.mark.parametrize(("count", "is_exact"), [(500, True), (20_000, False)])
def test_every_column_and_moment_is_a_real_one(tmp_path, count, is_exact):
    scene = Scene(tmp_path)
    log = wander(scene, count, count, 30)
    page = checked(scene.save())
    memory = memory_in(page)
    assert (memory["is_exact"], memory["changes"]) == (is_exact, count)
    assert len(memory["moments"]) == len(memory["columns"]["time_ns"])
    assert_follows(page, memory, log)


@pytest.mark.unsanitized
def test_many_long_processes_are_thinned_until_they_fit(tmp_path):
    scene = Scene(tmp_path)
    log = wander(scene, 1, 12_000, 1500, live_limit=400)
    first = scene.save()
    for copy in range(127):
        first.with_name(f"{copy}.vrs").write_bytes(first.read_bytes())
    page, whole = page_of(tmp_path), only(only(report(first)["processes"])["memories"])
    assert (len(page["processes"]), page["processes_omitted"]) == (128, 0)
    for place in [0, -1]:  # the first was thinned after it was read, and the last as it was
        memory = only(page["processes"][place]["memories"])
        assert memory["sites_omitted"] + len(memory["sites"]) - 1 == len({s for _, s, _ in log})
        assert len(memory["moments"]) < len(memory["columns"]["time_ns"]) < len(log)
        check_memory(memory, whole, only(page["report"]["processes"][place]["memories"]))
        assert_follows(page, memory, log)


@pytest.mark.unsanitized
def test_processes_that_failed_or_held_most_are_the_last_to_go(tmp_path):
    for pid in range(1, 41):
        scene = Scene(tmp_path, pid=pid)
        heap = scene.heap(flags=DRIVER)
        scene.alloc(heap, 0x1000, pid, f"{pid}{'<' * 40_000}")
        if pid == 1:
            scene.failure(heap, 1 << 40, "fail")
        scene.save()
    page = page_of(tmp_path)
    pids = [process["pid"] for process in page["report"]["processes"]]
    assert page["processes_omitted"] == 40 - len(pids) > 0
    assert pids == [1, *range(42 - len(pids), 41)]


def shape(segment):
    pieces = segment["pieces"] and [piece[:2] for piece in rows(segment["pieces"], 5)]
    return segment["kind"], segment["address"], segment["bytes"], pieces


def test_maps_show_blocks_and_holes_at_the_peak_and_at_a_failure(tmp_path):
    peak, failure = memory_in(checked(training(tmp_path).save()))["maps"]
    beside = ("block", "0x20000", 300, [(0, 300)])
    pool = ("pool", "0x10000", 4096)
    assert [*map(shape, peak["segments"])] == [(*pool, [(0, 1000), (1024, 2000)]), beside]
    assert [*map(shape, failure["segments"])] == [(*pool, [(0, 1000)]), beside]
    assert [one["segments"][0]["largest_hole_bytes"] for one in (peak, failure)] == [1072, 3096]


def test_handles_that_are_mapped_side_by_side_are_one_segment(tmp_path):
    scene = Scene(tmp_path)
    pool = scene.heap(flags=CACHING)
    for handle, address in enumerate([0x1000, 0x2000, 0x5000, None], 1):
        scene.alloc(pool, handle, 0x1000, flags=SEGMENT | HANDLE)
        if address:
            scene.event("map", heap=pool, block=handle, address=address, bytes=4096, flags=SEGMENT)
    scene.alloc(pool, 0x1800, 0x1000, "across")
    assert [*map(shape, only(memory_in(checked(scene.save()))["maps"])["segments"])] == [
        ("pool", "0x1000", 0x2000, [(0x800, 0x1000)]),
        ("pool", "0x5000", 0x1000, []),
        ("pool", None, 0x1000, []),
    ]


def test_blocks_with_no_address_are_not_given_a_place(tmp_path):
    scene = Scene(tmp_path)
    pool = scene.heap(flags=CACHING | HANDLES)
    scene.alloc(pool, 1, 4096, flags=SEGMENT)
    scene.alloc(pool, 2, 100, "somewhere")
    segment = only(only(memory_in(checked(scene.save()))["maps"])["segments"])
    assert (shape(segment), segment["allocated_bytes"]) == (("pool", None, 4096, None), 100)


def test_a_crowded_map_is_merged_and_keeps_its_sums(tmp_path):
    scene = Scene(tmp_path)
    pool, stack = scene.heap(flags=CACHING), scene.stack("small")
    scene.alloc(pool, 1 << 30, 34_000 * 512, flags=SEGMENT)
    for i in range(33_000):
        scene.alloc(pool, (1 << 30) + i * 512, 256, stack=stack)
    drawn = only(memory_in(checked(scene.save()))["maps"])
    segment = only(drawn["segments"])
    assert drawn["grain_bytes"] == 1024
    assert (segment["blocks"], segment["largest_hole_bytes"]) == (33_000, 1000 * 512 + 256)


def test_the_end_is_before_the_teardown(tmp_path):
    scene = Scene(tmp_path)
    heap = scene.heap(flags=DRIVER)
    scene.alloc(heap, 0x1000, 100, "leak")
    scene.alloc(heap, 0x2000, 50, "scratch")
    scene.free(heap, 0x2000)
    scene.event("heap_end", heap=heap)
    memory = memory_in(checked(scene.save()))
    assert (memory["columns"]["allocated_bytes"], memory["end_column"]) == ([100, 150, 100, 0], 2)


def test_the_last_failures_are_kept(tmp_path):
    scene = Scene(tmp_path)
    heap = scene.heap(flags=DRIVER)
    for i in range(1, 26):
        scene.alloc(heap, i << 20, 1, "hold")
        scene.failure(heap, i << 30, "fail")
    memory = memory_in(checked(scene.save()))
    assert (memory["omitted"]["failures"], memory["failure_columns"]) == (5, [*range(5, 25)])


def test_lanes_hold_ranges_and_work(tmp_path):
    scene = training(tmp_path)
    for depth in range(10):
        scene.event("range_begin", text=f"open {depth}")
    process = only(checked(scene.save())["processes"])
    *ranges, kernels, copies = process["lanes"]
    assert [[process["names"][name] for name in lane["name"]] for lane in ranges] == [
        ["step", "open 0"],
        *([f"open {depth}"] for depth in range(1, 8)),
    ]
    assert process["spans_omitted"] == 2
    assert (kernels["start_ns"], kernels["length_ns"]) == ([7000], [2000])
    assert process["names"][only(kernels["name"])] == "gemm"
    assert (copies["direction"], copies["bytes"]) == ("device_to_host", [64])


def test_a_crowded_lane_is_merged_around_its_long_spans(tmp_path):
    scene = Scene(tmp_path)
    short, long = scene.name("short"), scene.name("long")
    starts = random.Random(1).sample(range(1, 10**6), 34_000)
    for start in starts:
        scene.event(
            "activity", work=KERNEL, device=scene.gpu, start=start, end=start + 3, name=short
        )
    scene.event("activity", work=KERNEL, device=scene.gpu, start=500, end=90_500, name=long)
    scene.event("activity", work=COPY, device=scene.gpu)
    process = only(checked(scene.save())["processes"])
    lane = only(process["lanes"])
    at = lane["name"].index(process["names"].index("long"))
    assert (lane["start_ns"][at], lane["length_ns"][at], lane["count"][at]) == (500, 90_000, 1)
    assert sum(lane["count"]) == 34_001 > len(lane["count"])
    assert (bool(lane["grain_ns"]), process["spans_omitted"]) == (True, 1)


def test_names_never_leave_their_strings(tmp_path):
    name = '</script><!--<script>"\\\n\u2028<!--data-->'
    scene = Scene(tmp_path, program=name)
    scene.event("range_begin", text=name)
    scene.alloc(scene.heap(name), 0x1000, 64, name)
    scene.event("activity", work=KERNEL, device=scene.gpu, start=1, end=2, name=scene.name(name))
    page = checked(scene.save())
    assert only(page["processes"])["names"] == site_names(page, memory_in(page)) == [name]


def test_the_page_is_one_file_that_forbids_requests(tmp_path):
    path, source = tmp_path / "page.html", training(tmp_path).save()
    result = vramscope("report", "--html", path, source)
    assert (result.returncode, result.stdout) == (0, "")
    assert f"wrote {path}" in result.stderr
    html = path.read_text()
    assert html.index("Content-Security-Policy\" content=\"default-src 'none'") < html.index(
        "<link"
    )
    both = vramscope("report", "--json", "--html", path, source)
    assert (json.loads(both.stdout), path.read_text()) == (report(source), html)


def test_a_failure_leaves_every_file_as_it_was(tmp_path):
    source, other = training(tmp_path).save(), training(tmp_path, pid=7).save()
    old, junk = tmp_path / "old.html", tmp_path / "junk"
    old.write_text("old")
    junk.write_text("junk")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, words in [
        ([source, source], "is one of the inputs"),
        ([other, source], "is a trace, and the page would replace it"),
        ([tmp_path / "none" / "page.html", source], "No such file"),
        ([old, junk], "junk"),
        (["-", "--json", source], "--json needs standard output for itself"),
    ]:
        result = vramscope("report", "--html", *arguments)
        assert (result.returncode, words in result.stderr) == (2, True), result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
