"""vramscope replay, on traces and snapshots that the tests make, and on other people's."""

import json
import os
import pickle
import random
import shlex

import pytest
from harness import MIB, VRAMSCOPE, functions, only, report, sample, value, vramscope
from traces import Scene
from vrsfile import CACHING, DRIVER, JOINED_LATE, LAUNCHED, PINNED, ROUNDED, TENSORS

NAMES = ["pytorch", "pytorch-expandable", "pool", "arena", "binning", "lower-bound"]
BASE = 1 << 40
SEEDS = int(os.environ.get("VRS_REPLAY_SEEDS", "2"))


def replay(*arguments, status=0):
    result = vramscope("replay", "--json", *arguments)
    assert result.returncode == status, result.stderr
    assert result.stdout.endswith("}\n")
    return json.loads(result.stdout)


def allocators(result):
    return {entry["name"]: entry for entry in result["allocators"]}


def column(result, key):
    return [entry[key] for entry in result["allocators"]]


def peaks_mib(result):
    return [peak / MIB for peak in column(result, "peak_reserved_bytes")]


def growing(tmp_path):
    """Each block is freed before the next, which is too large for its segment."""
    scene = Scene(tmp_path)
    heap = scene.heap()
    for mib in 30, 50, 70:
        scene.alloc(heap, BASE, mib * MIB, site=f"make{mib}")
        scene.free(heap, BASE)
    return scene.save()


def test_each_allocator_has_its_own_peak(tmp_path):
    result = replay(growing(tmp_path))
    assert column(result, "name") == NAMES
    assert peaks_mib(result) == [150, 80, 160, 160, 70, 70]
    assert (column(result, "fits"), column(result, "kind")) == ([None] * 6, ["exact"] * 6)
    assert (result["model_check"], value(result["recorded_peak_reserved_bytes"])) == (
        None,
        70 * MIB,
    )


def test_they_really_run_under_the_capacity(tmp_path):
    path = growing(tmp_path)
    result = replay("--capacity", "75M", path)
    assert column(result, "fits") == [True, False, True, True, True, True]
    torch, expandable = result["allocators"][:2]
    assert torch["peak_reserved_bytes"] == 70 * MIB
    assert torch["unlimited_peak_reserved_bytes"] == 150 * MIB
    failure = expandable["failure"]
    assert (failure["request"], failure["requested_bytes"]) == (3, 70 * MIB)
    assert functions(failure) == ["make70"] and expandable["peak_reserved_bytes"] == 80 * MIB
    text = vramscope("replay", "--capacity", "75M", path).stdout
    assert "request 3: 70.0 MiB" in text and "in make70" in text

    assert not any(column(replay("--capacity", 70 * MIB - 1, path, status=1), "fits"))
    alone = replay("--capacity", "75M", "--allocator", "pytorch-expandable", path, status=1)
    assert alone["allocators"] == [expandable]


@pytest.mark.parametrize(
    ("options", "answer"),
    [
        ("", "With binning the run would reserve 70.0 MiB, and with no other allocator less."),
        ("--allocator pool", "With pool the run would reserve 160 MiB."),
        ("--capacity 1G", "The run fits in 1.00 GiB with every allocator."),
        ("--capacity 75M", "The run fits in 75.0 MiB with pytorch, pool, arena or binning."),
        ("--capacity 60M", "The run does not fit in 60.0 MiB with any allocator."),
        ("--capacity 60M --allocator pool", "The run does not fit in 60.0 MiB with pool."),
    ],
)
def test_the_text_leads_with_the_answer(tmp_path, options, answer):
    assert vramscope("replay", *options.split(), growing(tmp_path)).stdout.startswith(
        answer + "\n\n"
    )


def test_an_unknown_start_is_not_shown_as_nothing(tmp_path):
    keys = "initial_allocated_bytes", "initial_reserved_bytes"
    result = replay(growing(tmp_path))
    assert [result[key] for key in keys] == [0, 0]
    scene = Scene(tmp_path)
    scene.alloc(scene.heap(flags=JOINED_LATE), BASE, MIB)
    result = replay(scene.save())
    assert [result[key] for key in keys] == [None, None]
    text = vramscope("replay", "--capacity", "1G", scene.path).stdout
    assert text.startswith("The run probably fits") and "an unknown amount that was live" in text


def test_a_device_comes_before_more_pinned_memory(tmp_path):
    scene = Scene(tmp_path)
    scene.alloc(scene.heap(space=PINNED), BASE, 9 * MIB)
    scene.alloc(scene.heap(), 2 * BASE, MIB)
    result = replay(scene.save())
    assert (result["space"], only(result["other_memories"])["space"]) == ("device", "pinned")


def test_pytorch_keeps_streams_apart_and_a_pool_does_not(tmp_path):
    scene = Scene(tmp_path)
    heap = scene.heap()
    for stream in 1, 2, 3:
        scene.alloc(heap, BASE, 40 * MIB, stream=stream)
        scene.free(heap, BASE, stream=stream)
    assert peaks_mib(replay(scene.save())) == [120, 120, 40, 40, 40, 40]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_allocator_beats_the_bound_or_passes_the_capacity(tmp_path, seed):
    chance, scene, live = random.Random(seed), Scene(tmp_path), []
    heap = scene.heap()
    for number in range(1, 1500):
        if live and chance.random() < len(live) / 100:
            scene.free(heap, live.pop(chance.randrange(len(live))))
        else:
            live.append(number << 32)
            size = chance.randint(0, chance.choice([300, MIB, 40 * MIB]))
            scene.alloc(heap, live[-1], size, stream=chance.randrange(3))
    bound = value(scene.memory()["peak_allocated_bytes"])
    result = replay("--capacity", bound * 5 // 4, scene.path)
    assert allocators(result)["lower-bound"]["peak_reserved_bytes"] == bound
    for entry in result["allocators"]:
        assert entry["peak_reserved_bytes"] >= bound
        assert entry["fits"] == (entry["peak_reserved_bytes"] <= bound * 5 // 4)


def test_the_default_capacity_leaves_out_what_shares_the_device(tmp_path):
    scene = Scene(tmp_path)
    driver, pool = scene.heap(flags=DRIVER), scene.heap(flags=TENSORS | CACHING | ROUNDED)
    scene.alloc(driver, BASE, 50 * MIB)  # a library's
    scene.alloc(driver, 2 * BASE, 100 * MIB)
    scene.alloc(pool, 2 * BASE, 100 * MIB)
    figures = {"capacity": 1000, "free": 250, "process": 250, "others": 500}
    scene.sample(scene.gpu, **{name: mib * MIB for name, mib in figures.items()})
    result = replay(scene.save())
    keys = ["capacity", "device_capacity", "unexplained", "other_processes"]
    assert [value(result[f"{key}_bytes"]) / MIB for key in keys] == [400, 1000, 100, 500]
    assert (result["peak_bypassing_bytes"], peaks_mib(result)) == (50 * MIB, [150] * 6)
    assert column(result, "reason") == ["the recorded sizes are rounded"] * 6
    assert "other processes (500 MiB)" in vramscope("replay", scene.path).stdout


def segment(address_mib, *blocks, **more):
    """Blocks in MiB, of which the negative ones are free."""
    return {
        "device": 0,
        "address": BASE + address_mib * MIB,
        "total_size": sum(map(abs, blocks)) * MIB,
        "stream": 0,
        "blocks": [
            {
                "size": abs(mib) * MIB,
                "requested_size": abs(mib) * MIB,
                "state": "active_allocated" if mib > 0 else "inactive",
            }
            for mib in blocks
        ],
    } | more


def entry(action, address_mib, mib):
    return {"action": action, "addr": BASE + address_mib * MIB, "size": mib * MIB, "stream": 0}


def snapshot(tmp_path, segments, history, name="run.pickle"):
    path = tmp_path / name
    path.write_bytes(pickle.dumps({"segments": segments, "device_traces": [history]}))
    return path


def test_it_starts_from_the_blocks_and_segments_that_were_there(tmp_path):
    path = snapshot(
        tmp_path, [segment(0, 20, 30, -10, 40), segment(200, -300)], [entry("alloc", 20, 30)]
    )
    result = replay(path)
    assert (result["initial_allocated_bytes"], result["initial_reserved_bytes"]) == (
        60 * MIB,
        400 * MIB,
    )
    assert (peaks_mib(result)[:2], peaks_mib(result)[-1]) == ([400, 100], 90)
    assert (result["model_check"]["error_bytes"], result["model_check"]["equal_requests"]) == (0, 1)
    assert column(result, "reason") == ["the history starts late"] * 6
    assert "starts with all of that, and needs no more" in vramscope("replay", path).stdout

    assert peaks_mib(replay("--capacity", "100M", path))[0] == 100
    failure = replay("--capacity", "99M", path)["allocators"][0]["failure"]
    assert (failure["request"], failure["reserved_bytes"]) == (None, 100 * MIB)


def test_it_starts_from_the_pages_of_an_expandable_segment(tmp_path):
    """The hole between the two runs of pages is filled, and the block begins before it."""
    history = [entry("segment_map", 40, 20), entry("alloc", 30, 35)]
    result = replay(snapshot(tmp_path, [segment(0, 30, 35, -5, 10, is_expandable=True)], history))
    assert (result["model_check"]["name"], result["model_check"]["error_bytes"]) == (
        "pytorch-expandable",
        0,
    )
    assert (result["initial_reserved_bytes"], peaks_mib(result)[1]) == (60 * MIB, 80)


def test_the_cache_is_released_where_the_run_released_it(tmp_path):
    history = [
        entry(action, 0, 100)
        for action in ("segment_alloc", "alloc", "free_completed", "segment_free")
    ]
    history += [entry("segment_alloc", 0, 120), entry("alloc", 0, 120)]
    result = replay(snapshot(tmp_path, [segment(0, 120)], history))
    assert (peaks_mib(result), column(result, "kind")) == ([120] * 6, ["exact"] * 6)


@pytest.mark.parametrize("by_age", [False, True])
def test_ties_are_broken_as_the_recorded_version_broke_them(tmp_path, by_age):
    """Two segments have 20 MiB free, and the older is the higher. If 15 MiB goes to the wrong one,
    the other does not become whole, and the last request needs a new segment."""
    history = []
    for at in 100, 0:
        history += [
            entry(action, at, 60) for action in ("segment_alloc", "alloc", "free_completed")
        ]
        history += [entry("alloc", at, 40)]
    taken, other = (100, 0) if by_age else (0, 100)
    history += [entry("alloc", taken + 40, 15), entry("free_completed", other, 40)]
    history += [entry("alloc", other, 60)]
    result = replay(snapshot(tmp_path, [segment(taken, 40, 15, -5), segment(other, 60)], history))
    assert (peaks_mib(result)[0], result["model_check"]["error_bytes"]) == (120, 0)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_segments_and_blocks_that_make_no_sense_do_no_harm(tmp_path, seed):
    chance = random.Random(seed)

    def size():
        return chance.randint(0, chance.choice([600, 3 * MIB, 90 * MIB]))

    segments = [segment(0, 1, -1, 1, is_expandable=seed % 2 == 1) for _ in range(12)]
    for part in segments:
        part |= {"address": BASE + 3 * size(), "total_size": size(), "stream": chance.randrange(2)}
        for block in part["blocks"]:
            block |= {"address": part["address"] + size(), "requested_size": size()}
    actions = ["alloc", "free_completed", *["segment_map", "segment_unmap"] * (seed % 2)]
    history = [
        {"action": chance.choice(actions), "addr": BASE + 200 * size(), "size": size()}
        for _ in range(60)
    ]
    result = replay("--capacity", "1T", snapshot(tmp_path, segments, history))
    assert column(result, "fits") == [True] * 6


def test_a_model_that_misses_says_by_how_much(tmp_path):
    history = [entry("segment_alloc", 0, 128), entry("alloc", 0, 100)]
    path = snapshot(tmp_path, [segment(0, 100, -28)], history)
    result = replay(path)
    assert result["model_check"]["error_bytes"] == -28 * MIB
    assert column(result, "kind") == ["estimated"] * 6
    assert "28.0 MiB too low (-21.88%)" in vramscope("replay", path).stdout


def test_a_verdict_of_fragmentation_cites_a_command_that_works(tmp_path):
    history = [
        entry("segment_alloc", 0, 300),
        entry("alloc", 0, 300),
        entry("free_completed", 0, 300),
    ]
    history += [entry("alloc", at, 100) for at in (0, 100, 200)]
    history += [entry("free_completed", at, 100) for at in (0, 200)]
    history += [{"action": "oom", "size": 160 * MIB, "device_free": 10 * MIB}]
    path = snapshot(tmp_path, [segment(0, -100, 100, -100)], history, "it's $HOME.pickle")
    failure = only(only(only(report(path)["processes"])["memories"])["failures"])
    assert failure["verdict"] == "fragmentation" and failure["replay"]["expandable_segments_fit"]
    assert failure["replay"]["command"] in vramscope("report", path).stdout

    result = replay(*shlex.split(failure["replay"]["command"])[2:])
    assert (value(result["capacity_bytes"]), result["failed_requests"]) == (310 * MIB, 1)
    assert column(result, "fits") == [False, True, False, False, True, True]
    torch = result["allocators"][0]
    assert (torch["peak_reserved_bytes"], result["model_check"]["error_bytes"]) == (460 * MIB, 0)
    assert (torch["failure"]["request"], torch["failure"]["failed_when_recorded"]) == (5, True)
    assert torch["kind"] == "estimated" and "a failure ended the run" in torch["reason"]


def test_an_absurd_request_that_failed_fits_nowhere(tmp_path):
    scene = Scene(tmp_path)
    heap = scene.heap()
    scene.alloc(heap, BASE, MIB)
    scene.failure(heap, (1 << 64) - 1)
    assert column(replay("--capacity", "1T", scene.save(), status=1), "fits") == [False] * 6


def test_the_memory_that_failed_comes_first_and_the_rest_are_named(tmp_path):
    for pid, sizes in (1, [10, 40]), (2, [20, 30]):
        scene = Scene(tmp_path, pid=pid)
        heaps = [scene.heap(), scene.heap(device=scene.device(1))]
        for heap, mib in zip(heaps, sizes, strict=True):
            scene.alloc(heap, BASE, mib * MIB)
        scene.save()
    result = replay(tmp_path)
    assert (result["pid"], result["device"], len(result["other_memories"])) == (1, 1, 3)
    for other in result["other_memories"]:
        chosen = replay(*shlex.split(other["command"])[2:])
        assert (chosen["pid"], chosen["device"]) == (other["pid"], other["device"])
    assert peaks_mib(replay("--pid", 2, tmp_path))[-1] == 30

    scene.failure(heaps[0], MIB)
    scene.save()
    result = replay(tmp_path)
    assert (result["pid"], result["device"], peaks_mib(result)[-1]) == (2, 0, 21)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--allocator", "malloc"], ", ".join(NAMES[:-1])),
        (["--capacity", "lots"], "--capacity"),
        (["--space", "gpu"], "device, managed"),
        (["--device", "7"], "no memory matches"),
    ],
)
def test_bad_options(tmp_path, options, words):
    result = vramscope("replay", *options, growing(tmp_path))
    assert (result.returncode, result.stdout) == (2, "") and words in result.stderr


def test_only_the_warnings_that_bear_on_the_replay_are_given(tmp_path):
    for pid in 1, 2:
        scene = Scene(tmp_path, pid=pid)
        heap = scene.heap()
        for _ in range(pid + 1):
            scene.alloc(heap, BASE, pid * MIB)
        scene.event("call", function=scene.define("function", name="launch"), flags=LAUNCHED)
        scene.save()
    assert vramscope("report", tmp_path).stdout.count("had not finished") == 2
    said = only(vramscope("replay", tmp_path).stderr.splitlines())
    assert "(pid 2): 2 allocations came at the address of a block" in said


def test_a_trace_with_no_allocations(tmp_path):
    result = vramscope("replay", Scene(tmp_path).save())
    assert result.returncode == 2 and "no allocations" in result.stderr


@pytest.mark.unsanitized
def test_a_recorder_sees_nothing_of_the_replayed_pools(tmp_path, record):
    recording = record(VRAMSCOPE, "replay", "--capacity", "75M", growing(tmp_path))
    assert "binning" in recording.result.stdout
    assert not list(recording.folder.glob("*.vrs"))


@pytest.mark.parametrize(
    ("name", "device", "model", "peak", "kind"),
    [
        ("tiny_linear_3steps", 0, "pytorch", 4_439_670_784, "exact"),
        ("forward_cpp_frames", 0, "pytorch", 47_234_154_496, "estimated"),
        ("cs336_small_2026", 0, "pytorch", 14_180_941_824, "estimated"),
        ("legacy_2023_oom_observer", 0, "pytorch", 11_844_714_496, "estimated"),
        ("oom_expandable_3gpu", 0, "pytorch-expandable", 8_541_700_096, "exact"),
        ("oom_expandable_3gpu", 2, "pytorch-expandable", 21_883_781_120, "exact"),
    ],
)
def test_real_snapshots(name, device, model, peak, kind):
    result = replay("--device", device, sample(f"torch_snapshot/{name}.pickle"))
    outcome, check = allocators(result)[model], result["model_check"]
    assert (outcome["peak_reserved_bytes"], outcome["kind"]) == (peak, kind)
    assert (check["name"], check["error_bytes"]) == (model, 0)
    assert check["equal_requests"] == check["compared_requests"]


def test_a_real_failure_happens_again():
    result = replay(sample("torch_snapshot/oom_expandable_3gpu.pickle"))
    failure = allocators(result)["pytorch-expandable"]["failure"]
    assert (result["device"], result["model_check"]["error_bytes"]) == (1, 0)
    assert (failure["requested_bytes"], failure["failed_when_recorded"]) == (5_308_694_528, True)
    assert failure["reserved_bytes"] == 84_202_749_952
