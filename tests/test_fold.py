"""A folded part and the later events give the report that the whole trace gives."""

import json
import random
import re
import sqlite3

import pytest
from exporting import tangle
from harness import MIB, SAMPLES, built, only, report, run, sample, value, vramscope
from traces import Scene, counts, finals, new_scene, peaks, sites
from vrsfile import (
    BORROWED,
    CACHING,
    COPY,
    DRIVER,
    HANDLE,
    HANDLES,
    RECLAIMED,
    RECOVERED,
    SEGMENT,
    STATIC,
    TENSORS,
    assemble,
    chunk,
    decode,
    encode,
)

LOOKAHEAD = 4096  # at most this many events wait unfolded, where blocks may nest
MAY_RETRY = 4

scene = pytest.fixture(new_scene)


def fold(path, out, *steps):
    result = run(built("fold_trace"), path, out, *steps)
    assert result.returncode == 0, result.stderr
    return only(json.loads(result.stdout)["processes"])


def folded_file(scene, *steps, change=bytes):
    path = scene.path.with_name("folded.vrs")
    fold(scene.save(), path, *steps)
    events = change(path.read_bytes())
    path.write_bytes(assemble([chunk(0, encode(scene.definitions)), chunk(1, events)]))
    return path


def random_steps(seed, events):
    chance = random.Random(seed)
    ends = [chance.randint(1, events) for _ in range(5)] + [chance.randint(events // 2, events)]
    return [f"{end}{chance.choice(['', 'r'])}" for end in sorted(ends)]


def length(scene):
    return sum(map(len, scene.lanes.values()))


def comparable(process):
    """A fold tells a double free from an unknown one only if the first free was recent."""
    for memory in process["memories"]:
        del memory["freed_twice"]
        for failure in memory["failures"]:
            failure.pop("replay", None)  # which names the trace, and needs the single events
        memory["bad_frees"] = memory.pop("double_frees") + memory.pop("unknown_frees")
    warnings = [text for text in process["warnings"] if "were folded away" not in text]
    return process["memories"], process["lost_events"], process["range_entries_omitted"], warnings


def assert_same(whole, folded):
    assert folded["folded_events"] and whole["folded_until_ns"] is None
    expected, found = comparable(whole), comparable(folded)
    for wanted, got in zip(expected[0], found[0], strict=True):
        for key in wanted:
            assert got[key] == wanted[key], key
    assert found == expected


def pad(scene, count):
    """Events that change nothing, and push those before them out of the lookahead."""
    for _ in range(count):
        scene.event("range_end", range=999)


class Program:
    """Threads that use a driver, pools and ranges at random, and sometimes run out."""

    def __init__(self, folder, seed):
        self.chance, self.scene = random.Random(seed), Scene(folder)
        scene = self.scene
        self.driver = scene.heap("driver", flags=DRIVER)
        self.other = scene.heap("second", device=scene.device(1), flags=DRIVER | HANDLES)
        kinds = [{"flags": CACHING | TENSORS}, {"parent": self.driver}, {"flags": CACHING}]
        self.pools = [scene.heap("pool", **kind) for kind in self.chance.sample(kinds, seed % 4)]
        self.opaque = scene.native_stack(("/lib/libtensorflow.so", "tsl::BFCAllocator::Extend"))
        self.blas = scene.native_stack(("/lib/libcublas.so", "cublasCreate"))
        self.live, self.segments, self.address = [], [], 0
        self.actions = {
            self.plain: 20,
            self.pooled: 20 * bool(self.pools),
            self.release: 38 if self.pools else 19,
            self.cross: 8,
            self.observe: 2,
            self.fail: self.chance.choice([0, 0.2, 2]),
            self.mishap: 0.3,
        }

    def play(self, steps):
        for action in self.chance.choices(list(self.actions), self.actions.values(), k=steps):
            self.scene.time += self.chance.choice([0, 1000, 300_000])
            action(lane=self.chance.choice([1, 2, 4242]))
        return self.scene

    def take(self, heap, size, site, block=None, flags=0, **rest):
        self.address += 0 if block else 16 * MIB
        self.scene.alloc(heap, block or self.address, size, site, flags=flags, **rest)
        self.live.append((heap, block or self.address, flags & SEGMENT))

    def plain(self, lane):
        chance = self.chance
        heap, size = chance.choice([self.driver, self.other]), chance.randrange(1, MIB)
        if chance.random() < 0.1:
            self.take(heap, size, None, stack=chance.choice([self.opaque, self.blas]), lane=lane)
        else:
            flags = chance.choice([0] * 20 + [STATIC, BORROWED])
            self.take(heap, size, chance.choice("abcdefgh"), flags=flags, lane=lane, stream=lane)

    def pooled(self, lane):
        chance, pool = self.chance, self.chance.choice(self.pools)
        if chance.random() < 0.1 or not any(owner == pool for owner, _ in self.segments):
            kind = chance.choice([0, 0, HANDLE, SEGMENT])
            heap = pool if kind == SEGMENT else self.driver
            self.take(heap, 8 * MIB, "grow", flags=kind, lane=lane)
            if kind == HANDLE:
                where = {"block": self.address, "address": self.address, "bytes": 8 * MIB}
                self.scene.event("map", heap=heap, lane=lane, **where)
            self.segments = [*self.segments[-8:], (pool, self.address)]
            base = self.address
        else:
            base = chance.choice([base for owner, base in self.segments if owner == pool])
        block = base + chance.randrange(64) * (MIB // 8)
        self.take(pool, chance.randrange(1, MIB // 8), chance.choice("tuvw"), block, lane=lane)

    def release(self, lane):
        if self.live:
            heap, block, flags = self.live.pop(self.chance.randrange(len(self.live)))
            flags |= self.chance.choice([0] * 30 + [RECLAIMED])
            self.scene.free(heap, block, flags=flags, lane=lane)

    def cross(self, lane):
        pair = self.chance.choice([0, 0, 1, 2, 3])
        if self.chance.random() < 0.48:
            name = self.chance.choice(["step 1", "step 2", "forward", "load"])
            self.scene.event("range_begin", text=name, range=pair, lane=lane)
        else:
            self.scene.event("range_end", range=pair, lane=lane)

    def observe(self, lane):
        chance, scene = self.chance, self.scene
        used = chance.randrange(900 * MIB)
        if self.pools and chance.random() < 0.5:
            as_of = chance.choice([0, max(scene.time - chance.randrange(10**6), 0)])
            scene.totals(chance.choice(self.pools), reserved=used // 9, as_of=as_of, lane=lane)
        else:
            scene.sample(scene.gpu, capacity=1 << 30, free=(1 << 30) - used, process=used)

    def fail(self, lane):
        heap = self.chance.choice([self.driver, self.other, *self.pools])
        flags = self.chance.choice([0, 0, 0, RECOVERED, MAY_RETRY])
        size = self.chance.choice([1000, 4 * MIB, 500 * MIB])
        self.scene.failure(heap, size, "hungry", flags=flags, lane=lane)

    def mishap(self, lane):
        roll = self.chance.random()
        if roll < 0.1:
            self.scene.event("heap_end", heap=self.chance.choice([self.driver, *self.pools]))
        elif roll < 0.2:
            self.scene.event("lost", count=3, type=10, lane=lane)
        elif self.live:
            heap, block, flags = self.chance.choice(self.live)
            self.scene.free(heap, block, flags=flags, lane=lane)


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_fold_to_the_same_report(tmp_path, seed):
    scene = Program(tmp_path, seed).play(12_000)
    folded = folded_file(scene, *random_steps(seed, length(scene)))
    assert_same(scene.process(), only(report(folded)["processes"]))


@pytest.mark.parametrize("seed", range(30))
def test_tangles_fold_to_the_same_report(tmp_path, seed):
    scene = tangle(tmp_path, seed)
    events = scene.lanes[1]
    # The lookahead has room for all of them, and the horizon falls somewhere in their midst.
    scene.lanes[1] = []
    for step in range(LOOKAHEAD // 2 - random.Random(seed).randrange(len(events))):
        scene.event("range_end", time=step // 4, range=999)
    for event in events:
        event["time"] += 1000
        event |= {"as_of": event["as_of"] + 1000} if event.get("as_of") else {}
    scene.lanes[1] += events
    scene.time = events[-1]["time"]
    pad(scene, LOOKAHEAD // 2 + 50)
    folded = folded_file(scene, f"{length(scene) + 100}r")
    assert_same(scene.process(), only(report(folded)["processes"]))


REAL = [*SAMPLES.glob("torch_snapshot/*"), *SAMPLES.glob("kineto/*_memory.*")]
REAL += [*SAMPLES.glob("nsys/*"), *SAMPLES.glob("rocprof/*.db"), *SAMPLES.glob("rocprof/*alloc*")]


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", sorted(str(path.relative_to(SAMPLES)) for path in REAL) or ["any"])
def test_real_traces_fold_to_the_same_report(tmp_path, name):
    whole = only(report(sample(name))["processes"])
    folded = fold(sample(name), tmp_path / "out", *random_steps(name, whole["events"]))
    if folded["folded_events"]:
        assert_same(whole, folded)
    else:
        assert comparable(folded) == comparable(whole)


def train(scene, steps, leaks_every=0):
    heap = scene.heap(flags=DRIVER)
    scene.alloc(heap, 1, 100 * MIB, "weights")
    for step in range(steps):
        scene.event("range_begin", text=f"step {step}")
        scene.alloc(heap, 2, (1 + step % 7) * MIB, "activations")
        if leaks_every and step % leaks_every == 0:
            scene.alloc(heap, 10 + step, 512, "leak")
        scene.free(heap, 2)
        scene.event("range_end")


@pytest.mark.parametrize("leaks_every", [0, 50])
def test_a_slow_leak_is_growth_and_a_clean_run_is_not(scene, leaks_every):
    train(scene, 5000, leaks_every)
    steps = [f"{end}r" for end in range(500, length(scene), 500)]
    memory = only(only(report(folded_file(scene, *steps))["processes"])["memories"])
    assert list(sites(memory["growth"])) == (["leak"] if leaks_every else [])
    assert memory == scene.memory()


def test_the_folded_part_does_not_grow_with_the_run(tmp_path):
    sizes = []
    for steps in (2000, 16_000):
        scene = Scene(tmp_path)
        train(scene, steps)
        scene.lanes[1] += [{"kind": "range_begin", "time": scene.time, "text": "x"}] * 5 * steps
        sizes.append(folded_file(scene, 10**9).stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]


def test_a_storm_of_failures_keeps_the_evidence_of_the_last(scene):
    heap = scene.heap(flags=DRIVER)
    for step in range(11_000):
        scene.alloc(heap, step + 1, 10, "holder")
        scene.failure(heap, 1 << 30, "hungry")
    pad(scene, LOOKAHEAD)
    folded = only(report(folded_file(scene, "9000r", length(scene) + 500))["processes"])
    assert_same(scene.process(), folded)


def test_a_double_free_is_told_from_an_unknown_one(scene):
    heap = scene.heap(flags=DRIVER)
    scene.alloc(heap, 1, 10, "twice")
    for block in (1, 1, 2):
        scene.free(heap, block)
    memory = only(only(report(folded_file(scene, 99))["processes"])["memories"])
    assert (sites(memory["freed_twice"]), memory["unknown_frees"]) == ({"twice": (10, 1)}, 1)


@pytest.mark.parametrize("folds_the_use", [False, True])
def test_a_segment_that_was_folded_as_allocated_is_taken_out_again(scene, folds_the_use):
    driver, pool = scene.heap(flags=DRIVER), scene.heap(flags=CACHING)
    scene.alloc(driver, 1 << 40, 7, "early")
    scene.alloc(driver, 1 << 30, 1 << 30, "reserve")
    scene.alloc(driver, 2 << 40, 20, "later")
    scene.failure(driver, 1 << 40, "hungry")
    scene.free(driver, 2 << 40)
    pad(scene, 2 * LOOKAHEAD)
    scene.alloc(pool, 1 << 30, 5, "use")
    pad(scene, 2 * LOOKAHEAD)
    process = only(report(folded_file(scene, 10**6 if folds_the_use else 8000))["processes"])
    memory, whole = only(process["memories"]), scene.memory()
    assert peaks(memory) == peaks(whole) == (27, (1 << 30) + 27)
    assert (counts(memory), finals(memory)) == (counts(whole), finals(whole))
    for key in ("at_peak", "outstanding", "failures"):
        assert memory[key] == whole[key]
    assert memory["peak_allocated_bytes"]["kind"] == "estimated"
    assert any("carved" in warning for warning in process["warnings"])


COMMANDS = [
    ["report"],
    ["replay"],
    ["calls"],
    ["top", "--once"],
    ["report", "--html", "page.html"],
    *(
        ["export", "--format", name, "-o", name]
        for name in ("perfetto", "sqlite", "pprof", "folded", "torch-snapshot")
    ),
]


def test_every_command_reads_a_folded_trace(tmp_path):
    scene = Program(tmp_path, 7).play(9000)
    folded, whole = folded_file(scene, 8000), scene.process()["memories"][0]
    for command in COMMANDS:
        result = vramscope(*command, folded, cwd=tmp_path)
        assert result.returncode == 0, (command, result.stderr)
        if "--html" not in command:
            assert "folded away" in result.stdout + result.stderr, command
    stored = sqlite3.connect(tmp_path / "sqlite").execute("SELECT * FROM memories").fetchall()
    assert value(whole["peak_allocated_bytes"]) in stored[0]
    checks = [vramscope("check", "--baseline", scene.path, path) for path in (scene.path, folded)]
    assert checks[0].stdout == checks[1].stdout != ""
    assert vramscope("diff", scene.path, folded).returncode == 0


def spike_and_copies(scene):
    """A spike, and then 100 allocations and copies a second for 10 s. Half of it gets folded."""
    heap = scene.heap(flags=DRIVER)
    scene.alloc(heap, 1, 900 * MIB, "spike")
    scene.free(heap, 1)
    for step in range(1000):
        scene.time = (step + 1) * 10**7
        scene.alloc(heap, 2, MIB, "steady")
        copy = {"work": COPY, "direction": 1, "start": scene.time, "end": scene.time}
        scene.event("activity", device=scene.gpu, bytes=MIB, **copy)
        scene.free(heap, 2)
    return folded_file(scene, length(scene) // 2)


def test_top_rates_the_later_events_and_shows_the_folded_peak(scene):
    view = vramscope("top", "--once", spike_and_copies(scene)).stdout
    assert "Mean: 100 allocs/s" in view
    assert re.search(r"900 MiB .* spike", view)


def test_a_replay_does_not_speak_for_the_whole_run(scene):
    lines = vramscope("replay", "--capacity", "100M", spike_and_copies(scene)).stdout.splitlines()
    assert lines[0].startswith("The run's last part probably fits")
    assert lines[1].endswith("The whole run's peak was 900 MiB allocated.")


def test_copies_that_were_folded_are_no_saving(scene, tmp_path):
    folded, stored = spike_and_copies(scene), tmp_path / "folded.json"
    stored.write_text(json.dumps(report(folded)))
    for pair in ((scene.path, folded), (scene.path, stored), (folded, folded)):
        text = vramscope("diff", *pair).stdout
        assert "only the latest copies" in text and "%" not in text


def test_the_database_has_the_times_of_the_fold_and_of_a_peak_before_it(scene, tmp_path):
    folded = spike_and_copies(scene)
    assert vramscope("export", "-o", tmp_path / "out.sqlite", folded).returncode == 0
    sql = "SELECT folded_until_ns, peak_ns, peak_step FROM processes, memories"
    assert sqlite3.connect(tmp_path / "out.sqlite").execute(sql).fetchall() == [
        (only(report(folded)["processes"])["folded_until_ns"], scene.lanes[1][0]["time"], None)
    ]


def test_rows_and_words_of_a_later_release_are_skipped(tmp_path):
    scene, lists = Program(tmp_path, 3).play(6000), (9, 14, 16, 18, 20)

    def extend(payload):
        records = []
        for record in decode(payload):
            records.append(record)
            if record["kind"] == "summary":
                words = list(record.get("rest", ()))
                records.append(record | {"row": 99, "rest": [1] * 40})
                if record["row"] not in lists:
                    record["rest"] = words + [0] * (28 - len(words)) + [7] * 12
        return encode(records)

    folded = folded_file(scene, 10**6, change=extend)
    assert_same(scene.process(), only(report(folded)["processes"]))


@pytest.mark.parametrize("seed", range(4))
def test_rows_that_make_no_sense_do_no_harm(tmp_path, seed):
    scene, chance = Program(tmp_path, 3).play(4500), random.Random(seed)

    def garble(payload):
        records = [record for record in decode(payload) if chance.random() > 0.002]
        for record in records:
            if record["kind"] == "summary" and record.get("rest") and chance.random() < 0.3:
                rest = record["rest"] = list(record["rest"])
                rest[chance.randrange(len(rest))] = chance.choice([0, 1, 2, 3, 999, 2**64 - 1])
        return encode(records)

    path = folded_file(scene, 10**6, change=garble)
    for command in COMMANDS:
        result = vramscope(*command, path, cwd=tmp_path)
        assert result.returncode in (0, 1, 2) and "Sanitizer" not in result.stderr, command
    assert fold(path, tmp_path / "again", "9000r")["memories"]
