"""rocpd databases, from rocprofv3."""

import random

import pytest
from database_harness import Books, events, peaks, pick, process_of, warns
from harness import only, report, sample, value, vramscope
from seeds_rocpd import CPU, GPU0, GPU1, Run

LAUNCHED, NO_RESULT = 2, 4


@pytest.fixture
def run():
    return Run()


@pytest.fixture
def saved(run, tmp_path):
    return lambda: run.save(tmp_path / "28_results.db")


def test_the_real_database():
    path = sample("rocprof/v3_rocpd_mi300x.db")
    process = process_of(path)
    assert pick(only(process["activity"]), "device", "kernels", "copies") == (0, 151, None)
    assert process["memories"] == [] and warns(process, "--memory-allocation-trace")
    calls = events(path, "call")
    assert (len(calls), sum(bool(call["flags"] & LAUNCHED) for call in calls)) == (629, 151)
    first = {call["function"]: call for call in reversed(calls)}
    assert pick(first["hipMemcpy"], ".dst", ".src", ".sizeBytes", ".kind") == (
        0x7EDA00200000,
        0x7F1B841F7010,
        266371072,
        "HostToDevice",
    )
    launch = first["hipLaunchKernel"]
    assert pick(launch, ".numBlocks.x", ".numBlocks.y", ".dimBlocks.x") == (2, 128, 256)
    assert "ck_tile::kentry" in launch[".kernel"]


def test_a_launch_keeps_its_arguments_and_its_kernel(run, saved):
    arguments = [("dim3", "grid", "{z=1, y=2, x=3}"), ("ihipStream_t*", "stream", "0x50")]
    run.call("hipLaunchKernel", 10, 20, 6, *arguments)
    run.kernel("saxpy", 30, 40, 6, GPU1)
    call, work = events(saved(), "call", "work")
    assert call["parameters"] == "grid.x:u,grid.y:u,grid.z:u,stream:p,kernel:s"
    assert pick(call, ".grid.x", "stream", ".kernel", "thread") == (3, 0x50, "saxpy", 29)
    assert call["flags"] == LAUNCHED | NO_RESULT
    assert pick(work, "name", "device", "call", "stream") == ("saxpy", 1, call["call"], 4)


def test_a_launch_is_named_without_its_dispatch(run, saved):
    registered = [("void*", "hostFunction", "0x10"), ("char const*", "deviceName", "saxpy")]
    run.call("__hipRegisterFunction", 2, 3, 1, *registered)
    run.call("hipLaunchKernel", 10, 20, 2, ("void*", "function_address", "0x10"))
    assert pick(events(saved(), "call")[1], ".kernel", "flags") == ("saxpy", NO_RESULT)


def test_copies_belong_to_the_gpu_that_takes_part(run, saved):
    run.call("hipMemcpy", 5, 25, 1)
    run.copy("HOST_TO_DEVICE", 10, 20, CPU, GPU1, 64, call=1)
    run.copy("DEVICE_TO_HOST", 30, 40, GPU0, CPU, 65)
    run.copy("DEVICE_TO_DEVICE", 50, 60, GPU1, GPU1, 66)
    run.copy("DEVICE_TO_DEVICE", 70, 80, GPU0, GPU1, 67)
    run.copy("HOST_TO_HOST", 90, 99, CPU, CPU, 68)
    works = events(saved(), "work")
    assert [pick(work, "device", "direction", "bytes") for work in works] == [
        (1, 1, 64),
        (0, 2, 65),
        (1, 3, 66),
        (0, 4, 67),
    ]
    assert pick(works[0], "name", "source", "destination") == ("hipMemcpy", 0x1000, 0x2000)
    assert {activity["kernels"] for activity in process_of(saved())["activity"]} == {None}


def test_hipmalloc_and_scratch_alone_make_no_figure(run, saved):
    run.call("hipMalloc", 1, 2, 1, ("void**", "ptr", "0x7ffc00"), ("unsigned long", "size", "64"))
    run.call("hipFree", 3, 4, 2, ("void*", "ptr", "0x7ed900"))
    run.alloc(10, 0, 4096, level="SCRATCH", queue_id=1)
    process = process_of(saved())
    assert process["memories"] == [] and warns(process, "--memory-allocation-trace")


def test_memory(run, saved):
    run.alloc(10, 4096, 100, GPU1)
    run.alloc(11, 8192, 200, CPU)
    run.alloc(12, 4096, 400, GPU1, "VIRTUAL")
    run.alloc(13, 0, 800, GPU1, "SCRATCH", queue_id=16)
    run.alloc(14, 0, 1600, GPU1, "SCRATCH", queue_id=16)
    run.alloc(15, 0, 1 << 40, GPU1)
    run.free(20, 4096)
    run.free(21, 1 << 30)
    process = process_of(saved())
    assert peaks(process) == {("device", 1): 2100, ("pinned", None): 200}
    device = process["memories"][0]
    assert only(device["outstanding"])["bytes"] == 400
    assert value(device["final_allocated_bytes"]) == 2000
    assert only(device["failures"])["requested_bytes"] == 1 << 40
    assert warns(process, "1 free")
    assert device["device_uuid"] == "GPU-ac000000000000a2"
    assert pick(process, "pid", "host", "program") == (28, "node0", "./app")


def test_devices_are_numbered_as_hip_sees_them(tmp_path):
    run = Run(visible=(0, 1))
    run.alloc(10, 4096, 100, GPU1)
    text = vramscope("report", run.save(tmp_path / "a.db")).stdout
    assert "hip device 0: MI301X, 1.00 GiB" in text


def test_partitions_of_one_card_stay_apart(tmp_path):
    run = Run(unique_ids=(7, 7))
    run.alloc(10, 4096, 100, GPU0)
    run.alloc(20, 8192, 200, GPU1)
    assert peaks(process_of(run.save(tmp_path / "a.db"))) == {
        ("device", 0): 100,
        ("device", 1): 200,
    }


def test_ranges(run, saved):
    run.range('a "step" é', 10, 40)
    run.range("inside", 20, 30)
    run.record("region", "MARKER_CORE_API", 50, 60, name_id=run.string("named in place"))
    run.record("region", "MARKER_CONTROL_API", 70, 80, name_id=run.string("roctxProfilerPause"))
    names = [event.get("name") for event in events(saved(), "begin", "end", "call")]
    assert names == ['a "step" é', "inside", None, None, "named in place", None]


@pytest.mark.parametrize("seed", range(8))
def test_random_merged_runs_with_one_pid(seed, tmp_path):
    rng = random.Random(seed)
    merged, expected = Run("_unused"), {}
    for host in ("a", "b", "c"):
        run, book = Run("_" + host, host), Books()
        for time in range(10, 1000, 10):
            address = rng.randrange(1, 12) << 20
            if book.live.pop(address, None):
                run.free(time, address)
                continue
            size, agent = rng.randrange(1, 1 << 20), rng.choice((CPU, GPU0, GPU1))
            book.alloc(address, size, ("device", agent - GPU0) if agent else ("pinned", None))
            run.alloc(time, address, size, agent)
        for rows in run.tables.values():
            rng.shuffle(rows)
        merged.tables.update(run.tables)
        expected[host] = book.peaks
    processes = report(merged.save(tmp_path / "merged.db"))["processes"]
    assert {process["host"]: peaks(process) for process in processes} == expected
