"""What keeps rising is growth; a warm-up, a sawtooth and noise are not."""

import random

import pytest
from harness import MIB, only, vramscope
from traces import new_scene
from vrsfile import PREEXISTING

scene = pytest.fixture(new_scene, name="scene")
MS = 1_000_000


class Loop:
    """A program of steps, each of which makes large temporaries in `work`."""

    def __init__(self, scene, temporaries=5):
        self.scene, self.temporaries = scene, temporaries
        self.heap = scene.heap()
        self.last = 0
        self.time = 0

    def alloc(self, size, site):
        self.last += 1
        self.scene.alloc(self.heap, self.last << 32, size, site, time=self.time)
        return self.last << 32

    def free(self, blocks):
        while blocks:
            self.scene.free(self.heap, blocks.pop(), time=self.time)

    def steps(self, count, name=None):
        for step in range(count):
            self.time += 10 * MS
            if name:
                self.scene.event("range_begin", text=name.format(step), time=self.time)
            temporaries = [self.alloc(8 * MIB, "work") for _ in range(self.temporaries)]
            yield step
            self.free(temporaries)
            if name:
                self.scene.event("range_end", time=self.time)


def growing(scene, **header):
    return [entry["stack"][0]["function"] for entry in scene.memory(**header)["growth"]]


@pytest.mark.parametrize("steps", [6, 13, 100, 3000])
@pytest.mark.parametrize("is_freed_at_exit", [False, True])
def test_a_small_leak_under_large_temporaries_is_found_with_its_rate(
    scene, steps, is_freed_at_exit
):
    loop = Loop(scene)
    kept = [loop.alloc(4, "leak") for _ in loop.steps(steps)]
    if is_freed_at_exit:
        loop.free(kept)
    entry = only(scene.memory()["growth"])
    assert entry["stack"][0]["function"] == "leak"
    assert entry["bytes_per_second"] == pytest.approx(400, rel=0.1)
    assert entry["blocks_per_second"] == pytest.approx(100, rel=0.1)
    assert entry["bytes_per_step"] is None
    assert entry["bytes"] == 4 * entry["blocks"]
    assert (0.8 * steps if is_freed_at_exit else steps) <= entry["blocks"] <= steps


@pytest.mark.parametrize("steps", [8, 100, 1000])
@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("step", "step"),
        ("ProfilerStep#{}", "ProfilerStep"),
        ("frame {}/9, draw", "frame N/N, draw"),
    ],
)
def test_ranges_give_the_exact_rate_for_each_step(scene, steps, name, family):
    loop = Loop(scene)
    loop.alloc(100 * MIB, "weights")
    for _ in loop.steps(steps, name):
        for _ in range(3):
            scene.event("range_begin", text="layer", time=loop.time)
            loop.alloc(4, "leak")
            scene.event("range_end", time=loop.time)
    memory = scene.memory()
    entry = only(memory["growth"])
    assert memory["step_range"] == family
    assert (entry["bytes_per_step"], entry["blocks_per_step"]) == (12, 3)


def test_steps_are_preferred_to_epochs_and_to_the_ranges_of_a_phase_that_is_over(scene):
    loop = Loop(scene)
    for _ in loop.steps(10, "load batch {}"):
        pass
    for epoch in range(5):
        scene.event("range_begin", text=f"epoch {epoch}", time=loop.time)
        for _ in loop.steps(40, "iteration"):
            loop.alloc(7, "leak")
        scene.event("range_end", time=loop.time)
    memory = scene.memory()
    assert (memory["step_range"], only(memory["growth"])["bytes_per_step"]) == ("iteration", 7)


def test_a_leak_from_the_stack_of_the_temporaries_is_found(scene):
    loop = Loop(scene)
    for _ in loop.steps(500):
        loop.alloc(16, "work")
    assert only(scene.memory()["growth"])["bytes_per_second"] == pytest.approx(1600, rel=0.05)


def test_one_block_that_is_replaced_by_ever_larger_ones_is_growth(scene):
    loop, held = Loop(scene), []
    for step in loop.steps(200):
        larger = loop.alloc(1000 * (step + 1), "concatenate")
        loop.free(held)
        held = [larger]
    loop.free(held)
    entry = only(scene.memory()["growth"])
    assert entry["bytes_per_second"] == pytest.approx(100_000, rel=0.05)
    assert entry["blocks_per_second"] == 0


def test_a_rising_count_of_empty_blocks_is_growth(scene):
    loop = Loop(scene)
    for _ in loop.steps(200):
        loop.alloc(0, "handles")
    entry = only(scene.memory()["growth"])
    assert (entry["bytes"], entry["blocks"]) == (0, 200)


@pytest.mark.parametrize("share", [0.02, 0.3, 0.7])
def test_a_warm_up_is_not_growth(scene, share):
    loop = Loop(scene)
    for step in loop.steps(400):
        if step < 400 * share:
            loop.alloc(MIB, "cache")
    assert growing(scene) == []


def test_a_cache_that_fills_ever_more_slowly_is_not_growth(scene):
    loop, generator, seen = Loop(scene), random.Random(1), set()
    for _ in loop.steps(1500):
        key = generator.randrange(300)
        if key not in seen:
            loop.alloc(MIB, "cache")
        seen.add(key)
    assert growing(scene) == []


def test_a_warm_up_does_not_count_towards_the_rate_of_a_leak_after_it(scene):
    loop = Loop(scene)
    for step in loop.steps(400):
        loop.alloc(MIB if step < 20 else 8, "cache")
    assert only(scene.memory()["growth"])["bytes_per_second"] == pytest.approx(800, rel=0.05)


@pytest.mark.parametrize("period", [2, 7, 30, 100, 170, 260])
@pytest.mark.parametrize("steps", [400, 499])
@pytest.mark.parametrize("ending", [0, 1])
def test_a_steady_sawtooth_is_not_growth(scene, period, steps, ending):
    loop, held = Loop(scene), []
    for step in loop.steps(steps):
        if step % period == 0:
            loop.free(held)
        held.append(loop.alloc(MIB, "epoch"))
    assert growing(scene, ending=ending) == []


def test_a_sawtooth_that_climbs_is_growth(scene):
    loop, held = Loop(scene), []
    for step in loop.steps(600):
        if step % 40 == 0:
            held[-1:] = []
            loop.free(held)
        held.append(loop.alloc(MIB, "epoch"))
    rate = only(scene.memory()["growth"])["bytes_per_second"]
    assert rate == pytest.approx(2.5 * MIB, rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_queues_of_random_sizes_are_not_growth(scene, seed):
    loop, generator = Loop(scene, temporaries=0), random.Random(seed)
    queues = {f"queue{i}": ([], generator.randint(1, 20)) for i in range(40)}
    for _ in loop.steps(300):
        for site, (queue, length) in queues.items():
            queue.append(loop.alloc(generator.randint(1, MIB), site))
            if len(queue) > length:
                loop.free([queue.pop(0)])
    assert growing(scene) == []


@pytest.mark.parametrize(
    ("size", "ends_badly", "expected"),
    [(9, False, []), (9, True, ["last"]), (MIB, False, ["last"])],
)
def test_a_short_last_rise_counts_if_it_is_large_or_ends_badly(scene, size, ends_badly, expected):
    loop = Loop(scene)
    for step in loop.steps(1000):
        if step >= 930:
            loop.alloc(size, "last")
    if ends_badly:
        scene.failure(loop.heap, MIB, time=loop.time)
    assert growing(scene) == expected


def test_stacks_are_grouped_by_their_innermost_line_and_listed_largest_first(scene):
    loop = Loop(scene)
    stacks = [scene.stack(*names) for names in (["a", "x"], ["a", "y"], ["b", "x"])]
    for step in loop.steps(50, "step"):
        for index, (stack, size) in enumerate(zip(stacks, (20, 30, 40), strict=True)):
            scene.alloc(loop.heap, 1000 * (3 * step + index + 1), size, stack=stack, time=loop.time)
    assert [
        ([frame["function"] for frame in entry["stack"]], entry["bytes"], entry["bytes_per_step"])
        for entry in scene.memory()["growth"]
    ] == [(["a", "y"], 2500, 50), (["b", "x"], 2000, 40)]
    text = vramscope("report", scene.path).stdout
    assert "where it was allocated, not what holds it" in text
    assert '+50 B for each "step"' in text


@pytest.mark.parametrize(("blocks", "is_growth"), [(15, False), (50, True)])
def test_without_stacks_a_few_blocks_are_a_set_up(scene, blocks, is_growth):
    heap = scene.heap()
    for index in range(1, blocks + 1):
        scene.alloc(heap, index * MIB, MIB, time=index * 1000)
    assert bool(scene.memory()["growth"]) == is_growth
    assert "came from" not in vramscope("report", scene.path).stdout


def test_blocks_from_before_the_trace_are_not_churn(scene):
    heap = scene.heap()
    for index in range(1, 21):
        scene.alloc(heap, index * MIB, MIB, flags=PREEXISTING, time=index)
    for index in range(1, 21):
        scene.free(heap, index * MIB, time=100 + index)
    assert scene.memory()["churn"] == []
