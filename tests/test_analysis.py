"""The account of one heap: peak, leaks, misuse, churn and ranges."""

import random
from collections import Counter

import pytest
import vrsfile as vrs
from harness import functions, only, report, value
from traces import Scene, counts, finals, new_scene, peaks, sites

scene = pytest.fixture(new_scene, name="scene")

MS = 1_000_000


def by_site(blocks):
    sizes, numbers = Counter(), Counter()
    for size, site in blocks.values():
        sizes[site] += size
        numbers[site] += 1
    return {site: (sizes[site], numbers[site]) for site in numbers}


@pytest.mark.parametrize("seed", range(12))
def test_random_runs_match_a_simple_model(scene, seed):
    """Few addresses and sizes, so that addresses pass between threads and the peak recurs."""
    choose = random.Random(seed)
    heaps = [scene.heap(flags=vrs.DRIVER) for _ in range(2)]
    addresses = [choose.getrandbits(63) for _ in range(choose.choice([3, 40, 400]))]
    live, allocations, frees, peak, peak_time, at_peak = {}, 0, 0, 0, None, {}
    for _ in range(1500):
        key, lane = (choose.choice(heaps), choose.choice(addresses)), choose.randint(1, 1 + seed)
        if live.pop(key, None):
            scene.free(*key, lane=lane)
            frees += 1
            continue
        live[key] = choose.choice([0, 256, 512, 5 << 30]), f"site{choose.randrange(9)}"
        scene.alloc(*key, *live[key], lane=lane)
        allocations += 1
        if (total := sum(size for size, _ in live.values())) > peak:
            peak, peak_time, at_peak = total, scene.time, by_site(live)

    memory = scene.memory()
    assert (counts(memory), peaks(memory)) == ((allocations, frees), (peak, peak))
    assert finals(memory) == (sum(size for size, _ in live.values()),) * 2
    assert (sites(memory["at_peak"]), memory["peak_time_ns"]) == (at_peak, peak_time)
    assert sites(memory["outstanding"]) == by_site(live)
    assert max(memory["timeline"]["allocated_bytes"]) == peak
    sizes = [site["bytes"] for site in memory["at_peak"]]
    assert sizes == sorted(sizes, reverse=True)


def test_the_peak_is_the_first_of_equals(scene):
    heap = scene.heap()
    for site in ["first", "second"]:
        scene.alloc(heap, 1, 100, site)
        scene.free(heap, 1)
    assert sites(scene.memory()["at_peak"]) == {"first": (100, 1)}


def test_blocks_that_are_not_ordinary_allocations(scene):
    heap = scene.heap()
    scene.alloc(heap, 0x100, 1, "preexisting", flags=vrs.PREEXISTING)
    scene.alloc(heap, 0x200, 2, "static", flags=vrs.STATIC)
    scene.alloc(heap, 0x300, 4, "borrowed", flags=vrs.BORROWED)
    scene.alloc(heap, 0x400, 8, "reclaimed")
    scene.free(heap, 0x400, flags=vrs.RECLAIMED)
    scene.free(heap, 0x300)
    memory = scene.memory()
    assert (counts(memory), peaks(memory), finals(memory)) == ((2, 0), (11, 11), (3, 3))
    assert sites(memory["outstanding"]) == {"reclaimed": (8, 1), "preexisting": (1, 1)}
    assert (memory["reclaimed_bytes"], memory["borrowed_bytes"]) == (8, 4)
    assert memory["unknown_frees"] == 0


def test_a_teardown_reclaims_only_its_own_heap(scene):
    ended, other = scene.heap(flags=vrs.DRIVER), scene.heap(flags=vrs.DRIVER)
    for block in range(1, 501):
        scene.alloc(ended, block, 2, "ended")
        scene.alloc(other, block, 1, "other")
    scene.event("heap_end", heap=ended)
    memory = scene.memory()
    assert (counts(memory), finals(memory), memory["reclaimed_bytes"]) == (
        (1000, 0),
        (500, 500),
        1000,
    )
    assert sites(memory["outstanding"]) == {"ended": (1000, 500), "other": (500, 500)}


def misuse(scene):
    heap = scene.heap()
    for site in ["innocent", "guilty"]:
        scene.alloc(heap, 0x1000, 64, site)
        scene.free(heap, 0x1000)
    scene.free(heap, 0x1000)
    scene.free(heap, 0x9000)
    scene.alloc(heap, 0x9000, 1, "later")
    return scene


def strays(memory):
    return memory["double_frees"], memory["unknown_frees"], memory["untracked_frees"]


def test_double_and_unknown_frees(scene):
    memory = misuse(scene).memory()
    assert (strays(memory), counts(memory), finals(memory)) == ((1, 1, 0), (3, 2), (1, 1))
    assert sites(memory["freed_twice"]) == {"guilty": (64, 1)}


def test_the_program_is_not_blamed_for_what_the_trace_lacks(tmp_path):
    assert strays(misuse(Scene(tmp_path, flags=vrs.FORKED)).memory()) == (1, 0, 1)
    assert strays(misuse(Scene(tmp_path)).memory(dropped=1)) == (0, 0, 2)


@pytest.mark.parametrize(("lost_type", "kind"), [(0, "estimated"), (2, "estimated"), (10, "exact")])
def test_only_lost_memory_events_make_figures_estimates(scene, lost_type, kind):
    scene.alloc(scene.heap(), 1, 1)
    scene.event("lost", count=5, type=lost_type)
    process = scene.process()
    assert process["lost_events"] == 5
    assert only(process["memories"])["peak_allocated_bytes"]["kind"] == kind


@pytest.mark.parametrize(("lost_type", "kind"), [(0, "estimated"), (10, "exact")])
def test_a_loss_of_unknown_size_is_not_given_a_number(scene, lost_type, kind):
    scene.alloc(scene.heap(), 1, 1)
    scene.event("lost", count=0, type=lost_type)
    scene.event("lost", count=2, type=10)
    process = scene.process()
    assert process["lost_events"] is None
    assert "2 events could not be recorded, nor could an unknown" in only(process["warnings"])
    assert only(process["memories"])["peak_allocated_bytes"]["kind"] == kind


@pytest.mark.parametrize(
    ("second", "peak", "words"), [((1, 30), 30, "still live"), ((2, vrs.WORD), 10, "4 PiB")]
)
def test_impossible_allocations_are_warned_of(scene, second, peak, words):
    heap = scene.heap()
    scene.alloc(heap, 1, 10)
    scene.alloc(heap, *second)
    process = scene.process()
    assert words in only(process["warnings"])
    assert peaks(only(process["memories"])) == (peak, peak)


def churn(scene):
    heap = scene.heap()
    for site, blocks, lifetime in [
        ("brief", 10, 10 * MS - 1),
        ("rare", 9, 1),
        ("slow", 20, 10 * MS),
    ]:
        for _ in range(blocks):
            scene.alloc(heap, 1, 100, site)
            scene.free(heap, 1, time=scene.time + lifetime)
    return scene.memory()


def test_churn_is_many_short_lives(scene):
    assert sites(churn(scene)["churn"]) == {"brief": (1000, 10)}


def test_a_source_with_no_times_gets_no_figure_that_needs_them(tmp_path):
    memory = churn(Scene(tmp_path, flags=vrs.NO_TIMES))
    assert (memory["churn"], memory["peak_time_ns"], memory["timeline"]["bucket_ns"]) == (
        [],
        None,
        None,
    )
    assert peaks(memory) == (100, 100)


def test_the_peak_names_the_ranges_of_its_own_thread(scene):
    scene.event("range_end")
    for name in ["epoch", "forward"]:
        scene.event("range_begin", text=name)
    scene.event("range_end")
    scene.event("range_begin", text="backward")
    scene.event("range_begin", text="another thread's", lane=2)
    scene.alloc(scene.heap(), 1, 1)
    scene.event("range_end")
    assert scene.memory()["peak_range"] == "epoch > backward"


def test_ranges_that_never_end_keep_the_name_short(scene):
    for number in range(1000):
        scene.event("range_begin", text=str(number))
    scene.alloc(scene.heap(), 1, 1)
    assert scene.memory()["peak_range"] == "... > 994 > 995 > 996 > 997 > 998 > 999"


def test_equal_stacks_are_one_site_and_different_callers_two(scene):
    heap, words = scene.heap(), [*scene.frame("make"), *scene.frame("load")]
    for block, stack in enumerate([scene.define("stack", rest=words) for _ in range(2)]):
        scene.alloc(heap, block, 10, stack=stack)
    scene.alloc(heap, 9, 5, stack=scene.stack("make", "train"))
    found = [(site["bytes"], functions(site)) for site in scene.memory()["at_peak"]]
    assert found == [(20, ["make", "load"]), (5, ["make", "train"])]


def places(process):
    return [
        (memory["space"], memory["device"], value(memory["peak_allocated_bytes"]))
        for memory in process["memories"]
    ]


def test_each_space_and_device_is_a_memory_and_pinned_is_no_devices(scene):
    second = scene.device(1)
    for size, space, device in [
        (1, vrs.PINNED, scene.gpu),
        (2, vrs.PINNED, second),
        (4, vrs.DEVICE, second),
        (8, vrs.DEVICE, scene.gpu),
        (16, vrs.MANAGED, scene.gpu),
        (32, vrs.HOST, 0),
    ]:
        scene.alloc(scene.heap(space=space, device=device), size << 12, size)
    scene.alloc(scene.heap(device=0, ordinal=1), 1, 64)
    assert places(scene.process()) == [
        ("device", 0, 8),
        ("device", 1, 68),
        ("managed", 0, 16),
        ("pinned", None, 3),
        ("host", None, 32),
    ]


def test_a_device_is_known_by_its_uuid_before_its_address(scene):
    for size, runtime, uuid in [(1, "cuda", "MIG-a"), (2, "opencl", "MIG-a"), (4, "cuda", "MIG-b")]:
        device = scene.device(size, runtime, uuid=uuid, pci_address="0000:3b:00.0")
        scene.alloc(scene.heap(device=device, flags=vrs.DRIVER), 1, size)
    assert places(scene.process()) == [("device", 1, 3), ("device", 4, 4)]


def test_ranks_come_in_order_and_each_file_once(tmp_path):
    for pid, rank in enumerate([10, None, 2, 0], 1):
        scene = Scene(tmp_path, pid=pid, rank=rank)
        scene.alloc(scene.heap(), 1, pid)
        scene.save()
    processes = report(tmp_path, scene.path)["processes"]
    assert [(process["rank"], only(places(process))[2]) for process in processes] == [
        (0, 4),
        (2, 3),
        (10, 1),
        (None, 2),
    ]


def test_a_runtimes_frames_are_folded_unless_they_are_all_there_is(scene):
    heap = scene.heap()
    runtime = [scene.define("module", path="/gone/libgpu.so", flags=vrs.RUNTIME_MODULE), 16]
    scene.alloc(heap, 1, 2, stack=scene.define("stack", rest=[*runtime, *scene.frame("main")]))
    scene.alloc(heap, 2, 1, stack=scene.define("stack", rest=runtime))
    for options, stacks in [([], [["main"], [None]]), (["--all-frames"], [[None, "main"], [None]])]:
        process = only(report(*options, scene.save())["processes"])
        assert [functions(site) for site in only(process["memories"])["at_peak"]] == stacks
        assert process["warnings"] == []
