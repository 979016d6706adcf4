"""The report across a job's ranks."""

import dataclasses
import importlib
import json

import pytest
import vrsfile as vrs
from harness import BUILD, ROOT, built, only, report, run, value, vramscope
from page_harness import HOSTILE, PHONE
from traces import Scene

EPOCH = 1_800_000_000 * 10**9
SECOND = 10**9
MIB = 1 << 20


def member(folder, rank, held=100 * MIB, uuid=None, **process):
    defaults = {"pid": 100 + rank, "rank": rank, "host": f"node{rank // 2}", "unix_ns": EPOCH}
    scene = Scene(folder, **defaults | process)
    scene.gpu = scene.device(1, uuid=uuid or f"GPU-{rank}")
    scene.pool = scene.heap()
    if held:
        scene.alloc(scene.pool, 1, held, "weights")
    return scene


def text(*arguments):
    result = vramscope("report", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def failures(job):
    return [(failure["rank"], failure["cause"]) for failure in job["failures"]]


def test_one_process_is_no_job(tmp_path):
    assert "job" not in report(member(tmp_path, 3).save())


def test_a_large_job_shows_the_typical_rank_and_the_odd_ones(tmp_path):
    for rank in set(range(40)) - {5, 20, 21}:
        scene = member(tmp_path, rank, (100 + rank % 3) * MIB, rank_count=42)
        if rank == 7:
            scene.alloc(scene.pool, 2, 50 * MIB, "cache")
        scene.save(ending=vrs.KILLED if rank == 12 else vrs.EXITED)
    job = report(tmp_path)["job"]
    assert (job["ranks"], job["hosts"], failures(job)) == (37, 19, [(12, "killed")])
    assert [(gap["first"], gap["last"]) for gap in job["missing_ranks"]] == [
        *((5, 5), (20, 21), (40, 41))
    ]
    outlier = only(job["peak"]["outliers"])
    site = only(outlier["sites"])
    assert (outlier["rank"], outlier["bytes"]) == (7, 151 * MIB)
    assert (site["stack"][0]["function"], site["bytes"]) == ("cache", 50 * MIB)
    page = text(tmp_path)
    assert page.startswith("Across 37 ranks on 19 hosts\n  Failed first: rank 12 on node6 was")
    assert "No trace of ranks 5, 20-21, 40-41." in page
    assert (page.count("\n==== "), text("--top", 0, tmp_path).count("\n==== ")) == (3, 37)
    assert text("--rank", 30, tmp_path).startswith("app rank 30 ")
    assert "no process has rank 5" in vramscope("report", "--rank", 5, tmp_path).stderr


def test_running_out_of_memory_goes_before_the_ranks_that_waited(tmp_path):
    member(tmp_path, 0).save(ending=vrs.KILLED)
    culprit, survivor = member(tmp_path, 1), member(tmp_path, 2)
    culprit.failure(culprit.pool, MIB, "forward", time=5 * SECOND)
    survivor.failure(survivor.pool, MIB, "probe")
    survivor.free(survivor.pool, 1, time=100 * SECOND)
    culprit.save()
    survivor.save()
    job = report(tmp_path)["job"]
    assert failures(job) == [(1, "out_of_memory"), (0, "killed")]
    assert (job["failures"][0]["unix_ns"], job["failure_order_doubt"]) == (EPOCH + 5 * SECOND, None)


@pytest.mark.parametrize(("lead_ns", "is_doubted"), [(SECOND // 2, True), (5 * SECOND, False)])
def test_hosts_are_put_on_one_clock(tmp_path, lead_ns, is_doubted):
    for rank, start, time in [(0, EPOCH + 9 * SECOND, SECOND), (2, EPOCH, 10 * SECOND - lead_ns)]:
        scene = member(tmp_path, rank, unix_ns=start)
        scene.failure(scene.pool, MIB, time=time)
        scene.save()
    job = report(tmp_path)["job"]
    assert [rank for rank, _ in failures(job)] == [2, 0]
    assert bool(job["failure_order_doubt"]) == is_doubted


def test_helpers_are_neither_failures_nor_the_median(tmp_path):
    for rank in range(2):
        member(tmp_path, rank).save()
        for worker in range(3):
            helper = member(tmp_path, rank, 0, pid=200 + 10 * rank + worker, flags=vrs.FORKED)
            helper.save(ending=vrs.KILLED)
    job = report(tmp_path)["job"]
    assert (job["ranks"], job["failures"], job["peak"]["min_bytes"]) == (2, [], 100 * MIB)


def test_a_rank_that_leaks(tmp_path):
    for rank in range(2):
        scene = member(tmp_path, rank)
        for step in range(200):
            scene.alloc(scene.pool, 2 + step, MIB, "history", time=(1 + step) * SECOND)
            if rank == 0:
                scene.free(scene.pool, 2 + step)
        scene.save()
    outlier = only(report(tmp_path)["job"]["growth"]["outliers"])
    assert (outlier["rank"], only(outlier["sites"])["stack"][0]["function"]) == (1, "history")


def test_a_device_is_shared_only_by_processes_that_overlap(tmp_path):
    for rank, start in enumerate([EPOCH, EPOCH + 500, EPOCH + SECOND]):
        member(tmp_path, rank, uuid="GPU-a", unix_ns=start).save()
    member(tmp_path, 3).save()
    device = only(report(tmp_path)["job"]["shared_devices"])
    assert (device["device_uuid"], [user["rank"] for user in device["processes"]]) == (
        "GPU-a",
        [0, 1],
    )
    assert "2 processes share cuda device 1 on node0" in text(tmp_path)


def test_ranks_that_lost_memory_events_are_named(tmp_path):
    losses = {1: {"count": 3}, 2: {"count": 0}, 4: {"count": 3, "type": vrs.LAYOUTS["call"][0]}}
    for rank in range(8):
        scene = member(tmp_path, rank)
        if rank in losses:
            scene.event("lost", **losses[rank])
        path = scene.save()
    path.write_bytes(path.read_bytes()[:-1])
    lossy = report(tmp_path)["job"]["lossy_ranks"]
    assert lossy == [{"first": 1, "last": 2}, {"first": 7, "last": 7}]
    assert "Events were lost in ranks 1-2, 7, whose figures may be wrong." in text(tmp_path)


def save_folded(scene, events):
    """Its first events become a summary, as in a ring."""
    folded = scene.path.with_suffix(".events")
    result = run(built("fold_trace"), scene.save(), folded, events)
    assert result.returncode == 0, result.stderr
    chunks = [vrs.chunk(0, vrs.encode(scene.definitions)), vrs.chunk(1, folded.read_bytes())]
    scene.path.write_bytes(vrs.assemble(chunks))
    folded.unlink()


def test_a_rank_is_not_idle_in_the_time_that_it_folded_away(tmp_path):
    for rank in range(2):
        scene = member(tmp_path, rank, 0)
        for start in range(1, 101):
            work = {"device": scene.gpu, "start": start * SECOND, "end": (start + 1) * SECOND}
            scene.event("activity", work["end"], work=vrs.KERNEL, site="kernel", **work)
        save_folded(scene, 20 + 50 * rank)
    whole = report(tmp_path)
    efficiency, horizon_ns = whole["efficiency"], whole["processes"][1]["folded_until_ns"]
    assert (value(efficiency["load_balance"]), value(efficiency["parallel"])) == (1, 1)
    assert efficiency["elapsed_ns"] == 101 * SECOND - horizon_ns < 40 * SECOND


def test_folding_changes_nothing_that_ranks_are_compared_by(tmp_path):
    whole = report(*busy_job(tmp_path, folded_ranks=[]))["job"]
    folded = report(*busy_job(tmp_path, folded_ranks=[1, 4, 5]))
    assert [p["rank"] for p in folded["processes"] if p["folded_events"]] == [1, 4, 5]
    assert folded["job"] == whole
    assert failures(whole) == [(4, "out_of_memory")]


def test_the_python_package_has_the_job(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python")
    (saved := tmp_path / "report.json").write_text(text("--json", *busy_job(tmp_path)))
    job = importlib.import_module("vramscope").load_report(saved).job
    assert {field.name for field in dataclasses.fields(job)} - {"raw"} == job.raw.keys()
    assert (job.ranks, only(job.failures).rank, only(job.lossy_ranks).first) == (6, 4, 3)
    assert job.peak.max_bytes == 126 * MIB
    assert [user.rank for user in job.shared_devices[0].processes] == [0, 1]


@pytest.mark.browser
def test_the_page_leads_with_the_job(tmp_path, open_page):
    for rank in range(3):
        scene = member(tmp_path, rank, host=HOSTILE)
        if rank == 1:
            scene.alloc(scene.pool, 2, 50 * MIB, "cache")
        scene.save(ending=vrs.KILLED if rank == 2 else vrs.EXITED)
    title, *lines = text(tmp_path).split("\n\n")[0].splitlines()
    page = open_page(tmp_path, **PHONE)
    card = page.locator("main > section").first
    assert card.locator("h2").text_content() == title == "Across 3 ranks"
    assert card.locator("pre").text_content().splitlines() == [line[2:] for line in lines]
    assert f"Failed first: rank 2 on {HOSTILE}" in lines[0]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def busy_job(tmp_path, folded_ranks=(2,)):
    folders = [tmp_path / f"node{node}" for node in range(3)]
    for rank in range(6):
        folders[rank // 2].mkdir(exist_ok=True)
        scene = member(folders[rank // 2], rank, (1 + rank**2) * MIB, f"GPU-{rank // 2}")
        function = scene.define("function", name="launch")
        for step in range(100):
            start = 10_000 * (step + 1)
            scene.event("range_begin", start, text=f"phase{rank % 2}", range=step + 1)
            scene.event("call", start + 500, function=function, start=start)
            work = {"device": scene.gpu, "start": start, "end": start + 900 * (rank + 1)}
            scene.event("activity", work=vrs.KERNEL, site="kernel", **work)
            copy = {"bytes": 64, "direction": 1, "destination": 1}
            scene.event("activity", work=vrs.COPY, site="upload", **work | copy)
            scene.alloc(scene.pool, (step + 1) << 32, MIB, "history")
            scene.event("range_end", range=step + 1)
        if rank == 4:
            scene.failure(scene.pool, MIB, "forward")
        if rank == 3:
            scene.event("lost", count=2)
        if rank in folded_ranks:
            save_folded(scene, 200)
        else:
            scene.save()
    return folders


@pytest.mark.threads
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_threads_change_no_byte(tmp_path, flags):
    folders = busy_job(tmp_path)
    assert text("--jobs", 1, *flags, *folders) == text("--jobs", 5, *flags, *folders)


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_mpi_gives_the_report_of_one_machine(tmp_path, flags):
    program = BUILD / "bin" / "vramscope-mpi"
    if not program.exists():
        pytest.skip("MPI was not found")
    folders = busy_job(tmp_path)
    assert report(*folders)["efficiency"]["parallel"]["value"] > 0
    words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1"]
    words += ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    for count, folder in zip([1, 2, 1, 1], [*folders, tmp_path / "absent"], strict=True):
        words += ["-n", count, program, *flags, folder, ":"]
    result = run(*words[:-1])
    assert result.returncode == 0, result.stderr
    read = json.loads if flags else str  # mpirun gives it a terminal, so the JSON is indented
    assert read(result.stdout) == read(text(*flags, *folders))
