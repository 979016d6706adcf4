"""The POP metrics, for the run and for each named range."""

import json
import random
from collections import defaultdict

import pytest
import vrsfile as vrs
from harness import only, report, value, vramscope
from opencl_harness import play
from traces import Scene, new_scene

scene = pytest.fixture(new_scene, name="scene")

METRICS = ["device_offload", "parallel", "load_balance", "communication", "orchestration"]
EPOCH = 1_800_000_000 * 10**9


def work(scene, kind, start, end, **values):
    scene.event("activity", work=kind, start=start, end=end, **{"device": scene.gpu} | values)


def call(scene, start, end, **values):
    scene.event("call", end, function=scene.define("function", name="f"), start=start, **values)


def rating(scene, **header):
    return report(scene.save(**header).parent)["efficiency"]


def metrics(found):
    return [found[name].get("value") for name in METRICS]


def by_name(found):
    return {entry["name"]: entry for entry in found["ranges"]}


def test_the_example_of_dlb(scene):
    elapsed, runtime, useful, communication = 6268538474, 1466012373, 413959838, 351761869
    call(scene, 1000, 1000 + runtime)
    work(scene, vrs.COPY, 2000, 2000 + communication + 500)
    work(scene, vrs.KERNEL, 2000 + communication, 2000 + communication + useful)
    scene.alloc(scene.heap(), 1, 1, time=1000 + elapsed)
    found = rating(scene)
    assert [round(figure, 2) for figure in metrics(found)] == [0.77, 0.07, 1, 0.54, 0.12]
    inputs = ["elapsed_ns", "host_ns", "runtime_ns", "useful_ns", "communication_ns", "devices"]
    assert [found[key] for key in inputs] == [
        *(elapsed, 4802526101, runtime, useful, communication, 1)
    ]
    assert {found[name]["kind"] for name in METRICS} == {"exact"}
    page = vramscope("report", scene.path, env={"LC_ALL": "C"}).stdout
    assert [line[:24] for line in page.splitlines()[-6:]] == [
        "Efficiency over 6.27 s o",
        "  Parallel            7%",
        "  |- Load balance   100%",
        "  |- Communication   54%",
        "  `- Orchestration   12%",
        "  Device offload     77%",
    ]


def test_overlaps_count_once_and_a_records_arrival_is_no_event(scene):
    for interval in [(10, 30), (20, 40), (50, 60)]:
        work(scene, vrs.KERNEL, *interval)
    for interval in [(0, 15), (35, 55), (58, 80)]:
        work(scene, vrs.COPY, *interval)
    scene.sample(scene.gpu, free=1)
    found = rating(scene)
    assert (found["useful_ns"], found["communication_ns"]) == (40, 40)
    assert metrics(found) == [None, 0.5, 1, 0.5, 1]


@pytest.mark.parametrize(("second", "balance"), [("works", 1), ("holds", 0.5), ("is unused", 1)])
def test_balance_is_over_the_devices_that_worked_or_held_memory(scene, second, balance):
    other = scene.device(1)
    heap = scene.heap(device=other)
    work(scene, vrs.KERNEL, 0, 100)
    if second == "works":
        work(scene, vrs.KERNEL, 0, 100, device=other)
    if second == "holds":
        scene.alloc(heap, 1, 1)
    scene.alloc(scene.heap(device=scene.device(0, "untraced")), 1, 1)
    assert value(rating(scene)["load_balance"]) == balance


@pytest.mark.parametrize(
    ("identities", "hosts", "devices"),
    [
        ([{"uuid": "a"}, {"uuid": "a"}], "xy", 1),
        ([{"uuid": "a", "pci_address": "p"}, {"uuid": "b", "pci_address": "p"}], "xx", 2),
        ([{"uuid": "a", "pci_address": "p"}, {"pci_address": "p"}], "xx", 1),
        ([{"pci_address": "p"}, {"pci_address": "p"}], "xy", 2),
        ([{}, {}], "xx", 2),
    ],
)
def test_which_devices_are_shared(tmp_path, identities, hosts, devices):
    for pid, (identity, host) in enumerate(zip(identities, hosts, strict=True)):
        scene = Scene(tmp_path, pid=pid, host=host, unix_ns=EPOCH + 50 * pid)
        work(scene, vrs.KERNEL, 0, 100, device=scene.device(1, **identity))
        scene.save()
    found = rating(scene)
    assert (found["devices"], found["useful_ns"]) == (devices, [150, 200][devices - 1])
    assert found["parallel"]["kind"] == ("exact" if hosts == "xx" else "estimated")


class Oracle:
    """Writes a random run, and keeps each of its nanoseconds in a set."""

    def __init__(self, folder, seed):
        self.choose = random.Random(seed)
        self.useful, self.busy, self.ranges = (defaultdict(set) for _ in range(3))
        self.hosts = []
        for pid in range(self.choose.randint(1, 4)):
            self.add_process(folder, pid)
        self.run = set(
            range(min(min(h) for h, _ in self.hosts), max(max(h) for h, _ in self.hosts) + 1)
        )

    def interval(self, longest):
        start = self.choose.randrange(1, 3000)
        return start, start + self.choose.randint(1, longest)

    def add_process(self, folder, pid):
        choose, offset = self.choose, self.choose.randrange(2000)
        scene = Scene(folder, pid=pid, unix_ns=EPOCH + offset)
        function, calls, seen = scene.define("function", name="f"), set(), set()

        def instants(start, end):
            seen.update([start + offset, end + offset])
            return range(start + offset, end + offset)

        for ordinal, uuid in enumerate(choose.sample("abcd", choose.randint(1, 3)), 1):
            device = scene.device(ordinal, uuid=uuid)
            for _ in range(choose.randint(1, 60)):
                kind, (start, end) = choose.randint(1, 3), self.interval(60)
                arrival = end + choose.randrange(5000)
                work(scene, kind, start, end, device=device, time=arrival, lane=9)
                self.busy[uuid].update(instants(start, end))
                self.useful[uuid].update(instants(start, end) if kind == vrs.KERNEL else ())
        for _ in range(40):
            start, end = self.interval(choose.choice([20, 20, 400]))
            scene.event("call", end, choose.randint(1, 3), function=function, start=start)
            calls.update(instants(start, end))
        for number in range(1, 10):
            name, (start, end) = choose.choice("pqr"), self.interval(200)
            scene.event("range_begin", start, choose.randint(1, 3), text=name, range=number)
            scene.event("range_end", end, choose.randint(1, 3), range=number)
            self.ranges[name].update(instants(start, end))
        for lane in (1, 2):
            times = sorted(choose.sample(range(3000), 4))
            for name, depth in [(choose.choice("rs"), 0), (choose.choice("st"), 1)]:
                scene.event("range_begin", times[depth], lane, text=name)
                scene.event("range_end", times[3 - depth], lane)
                self.ranges[name].update(instants(times[depth], times[3 - depth]))
        for events in scene.lanes.values():
            events.sort(key=lambda event: event["time"])
        self.hosts.append((set(range(min(seen), max(seen))), calls))
        scene.save()

    def check(self, found, window):
        useful = [len(instants & window) for instants in self.useful.values()]
        busy = [len(instants & window) for instants in self.busy.values()]
        alive = sum(len(lifetime & window) for lifetime, _ in self.hosts)
        runtime = sum(len(calls & window) for _, calls in self.hosts)
        expected = {
            "elapsed_ns": len(window),
            "host_ns": alive - runtime,
            "runtime_ns": runtime,
            "useful_ns": sum(useful),
            "communication_ns": sum(busy) - sum(useful),
            "max_useful_ns": max(useful),
            "max_busy_ns": max(busy),
        }
        assert {key: found[key] for key in expected} == expected
        ratios = [
            (alive - runtime, alive),
            (sum(useful), len(window) * len(busy)),
            (sum(useful), max(useful) * len(busy)),
            (max(useful), max(busy)),
            (max(busy), len(window)),
        ]
        assert metrics(found) == [pytest.approx(a / b) if b else None for a, b in ratios]


@pytest.mark.parametrize("seed", range(25))
def test_random_runs_match_a_brute_force_oracle(tmp_path, seed):
    oracle = Oracle(tmp_path, seed)
    found = report(tmp_path)["efficiency"]
    oracle.check(found, oracle.run)
    assert by_name(found).keys() == oracle.ranges.keys()
    for name, entry in by_name(found).items():
        oracle.check(entry, oracle.ranges[name])


def write_long_trace(scene, steps):
    """Each step of 100 ns launches a kernel of 30 ns, in a range of 50. One call spans them all."""
    function = scene.define("function", name="f")
    for step in range(steps):
        at = 100 * step
        scene.event("range_begin", at, text="step")
        scene.event("call", at + 5, function=function, start=at, call=step + 1, flags=vrs.LAUNCHED)
        scene.event("range_end", at + 50)
        work(scene, vrs.KERNEL, at + 40, at + 70, call=step + 1, time=at + 99)
    scene.event("call", 100 * steps, 2, function=function, start=0)
    return scene.save()


def test_a_long_trace_goes_through_a_temporary_file(scene, tmp_path):
    path, scratch = write_long_trace(scene, 20_000), tmp_path / "scratch"
    result = vramscope("report", "--json", path, env={"TMPDIR": scratch})
    assert result.returncode == 0
    assert "set TMPDIR" in json.loads(result.stdout)["efficiency"]["parallel"]["reason"]

    scratch.mkdir()
    found = json.loads(vramscope("report", "--json", path, env={"TMPDIR": scratch}).stdout)
    step = only(found["efficiency"]["ranges"])
    assert (metrics(found["efficiency"]), metrics(step)) == (
        [0, 0.3, 1, 1, 0.3],
        [0, 0.2, 1, 1, 0.2],
    )
    assert value(step["overrun"]) == pytest.approx(2 / 3)
    assert list(scratch.iterdir()) == []


def test_work_is_tied_to_the_visit_that_launched_it(scene):
    scene.event("range_begin", 10, text="outer")
    scene.event("range_begin", 20, text="graph")
    call(scene, 20, 25, call=7, flags=vrs.LAUNCHED)
    scene.event("range_end", 50)
    scene.event("range_begin", 60, text="idle")
    scene.event("range_end", 80)
    work(scene, vrs.KERNEL, 40, 60, call=7)
    work(scene, vrs.KERNEL, 60, 80, call=7)
    ranges = by_name(rating(scene))
    overruns = {name: entry["overrun"].get("value") for name, entry in ranges.items()}
    assert overruns == {"outer": 0, "graph": 0.75, "idle": None}
    assert value(ranges["idle"]["parallel"]) == 1
    assert "graph, overrun 75%" in vramscope("report", scene.path).stdout


def reasons(found):
    assert all("value" not in found[name] for name in METRICS if "reason" in found[name])
    return [found[name].get("reason") for name in METRICS]


def test_what_was_not_traced_is_unavailable(scene):
    scene.alloc(scene.heap(), 1, 1)
    found = rating(scene)
    assert reasons(found) == ["the trace holds no runtime calls"] + 4 * [
        "the trace holds no device activity"
    ]
    assert (found["useful_ns"], found["runtime_ns"], found["devices"]) == (None, None, None)
    assert "Efficiency" not in vramscope("report", scene.path).stdout
    work(scene, vrs.KERNEL, 0, 0)
    assert reasons(rating(scene))[1:] == 4 * ["the device records have no times"]
    work(scene, vrs.COPY, 0, 10)
    assert reasons(rating(scene))[1:] == [None, "no kernel ran", None, None]


def test_a_trace_with_no_times_is_not_rated(tmp_path):
    scene = Scene(tmp_path, flags=vrs.NO_TIMES)
    work(scene, vrs.KERNEL, 1, 2)
    assert reasons(rating(scene)) == 5 * ["the trace holds no event that has a time"]


def test_processes_with_no_common_clock_are_not_rated(tmp_path):
    for pid, unix_ns in enumerate([0, EPOCH]):
        scene = Scene(tmp_path, pid=pid, unix_ns=unix_ns)
        work(scene, vrs.KERNEL, 1, 2)
        scene.save()
    assert all("calendar" in reason for reason in reasons(rating(scene)))


@pytest.mark.parametrize(
    ("spoil", "header", "kinds"),
    [
        (lambda s: s.event("lost", count=1, type=10), {}, ("estimated", "estimated")),
        (lambda s: s.event("lost", count=0, type=10), {}, ("estimated", "estimated")),
        (lambda s: s.event("lost", count=1, type=1), {}, ("exact", "exact")),
        (lambda s: None, {"dropped": 1}, ("estimated", "estimated")),
        (lambda s: None, {"ending": vrs.KILLED}, ("exact", "estimated")),
        (lambda s: work(s, vrs.KERNEL, 0, 0), {}, ("exact", "estimated")),
        (lambda s: call(s, 0, 5000, flags=vrs.LAUNCHED), {}, ("exact", "estimated")),
        (lambda s: s.path.with_name("ruined.vrs").touch(), {}, ("estimated", "estimated")),
    ],
)
def test_missing_records_make_estimates(scene, spoil, header, kinds):
    call(scene, 0, 10, flags=vrs.LAUNCHED)
    work(scene, vrs.KERNEL, 10, 20)
    spoil(scene)
    found = rating(scene, **header)
    assert (found["device_offload"]["kind"], found["parallel"]["kind"]) == kinds


def test_names_are_bounded_over_the_whole_run(tmp_path):
    for pid in range(2):
        scene = Scene(tmp_path, pid=pid, unix_ns=EPOCH)
        work(scene, vrs.KERNEL, 0, 10)
        for step in range(1005):
            scene.event("range_begin", text=f"step {step + 500 * pid}")
            scene.event("range_end")
        scene.save()
    found = rating(scene)
    assert len(found["ranges"]) == 1000
    assert sum(entry["entries"] for entry in found["ranges"]) == 1500
    assert found["range_entries_omitted"] == 510
    assert "510 visits to ranges beyond the first 1,000" in vramscope("report", tmp_path).stdout


def test_a_real_opencl_program(record):
    whole = report(play(record, "annotated", "phases").folder)
    found, process = whole["efficiency"], only(whole["processes"])
    ranges, activity = by_name(found), only(process["activity"])
    assert found["useful_ns"] == activity["useful_ns"] >= 4 * 5_000_000
    assert found["communication_ns"] == activity["communication_ns"]
    offload, parallel, balance, communication, orchestration = metrics(found)
    assert 0 < offload < 1 and balance == 1
    assert parallel == pytest.approx(communication * orchestration)
    assert ranges["step"]["entries"] == 3 and ranges["step"]["useful_ns"] > 10_000_000
    assert value(ranges["step"]["overrun"]) < 0.5 < value(ranges["launch only"]["overrun"])
    load = only([entry for entry in only(process["memories"])["ranges"] if entry["net_bytes"]])
    assert (load["name"], load["net_bytes"]) == ("load", 8192)


def test_memory_only_has_no_metrics(record):
    recording = play(record, "annotated", "phases", flags=["--memory-only"])
    found = report(recording.folder)["efficiency"]
    assert metrics(found) == metrics(by_name(found)["step"]) == 5 * [None]
