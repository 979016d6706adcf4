"""The CUDA back end's calls and device work, when records are many, late or missing."""

import re

import pytest
from cuda_harness import (
    KIB,
    SOURCES,
    device_memory,
    events,
    kernel_count,
    kernels,
    line_of,
    memories,
    paused,
    peak_and_final,
    play,
    wait_for,
)
from harness import MIB, only, report
from opencl_harness import calls_and_work, counts, place, sizes

# CUpti_ActivityKind: MEMCPY, MEMSET, KERNEL, CONCURRENT_KERNEL and MEMCPY2.
WORK_KINDS = {1, 2, 3, 10, 22}

# More kernel records than two buffers of 4 MiB hold.
FLOOD = 50_000


def arguments(call):
    names = [parameter.split(":")[0] for parameter in call["parameters"].split(",")]
    return dict(zip(names, call["args"], strict=False))


def plain_name(function):
    return re.sub(r"_(v\d+|ptsz|ptds)", "", function)


@pytest.mark.parametrize("nested_ids", [0, 1], ids=["one id", "an id each"])
def test_calls_are_recorded_once_and_tied_to_their_work(record, nested_ids):
    recording = play(record, "every_command", DOUBLE_CUDA_NESTED_IDS=nested_ids)
    calls, work = calls_and_work(recording)
    # The scenario's lines, in order, without those that only set things up.
    source = (SOURCES / "tour.c").read_text().split("printf")[1]
    names = re.findall(r"OK\((cu\w+)", source)
    calls = [call for call in calls if call["function"] != "cuModuleLoadData"]
    assert [plain_name(call["function"]) for call in calls[-len(names) :]] == [
        plain_name(name) for name in names
    ]
    assert all(call["result"] == 0 and call["start_ns"] <= call["end_ns"] for call in calls)
    launches = [call for call in calls if re.search("Launch|Memcpy|Memset", call["function"])]
    assert sorted((w["call"], w["stream"]) for w in work) == sorted(
        (call["call"], call["stream"]) for call in launches
    )
    assert recording.process["warnings"] == []


def test_calls_have_their_arguments_and_streams(record):
    recording = play(record, "every_command")
    a, b, stream = map(int, recording.result.stdout.split())
    calls = calls_and_work(recording)[0]
    _, first, twin = [call for call in calls if plain_name(call["function"]) == "cuLaunchKernel"]
    named = {plain_name(call["function"]): call for call in calls} | {"cuLaunchKernel": first}
    expected = {
        "cuLaunchKernel": {20, 2, 3, 64, 4, 128},
        "cuLaunchKernelEx": {40, 32},
        "cudaLaunchKernel": {60, 5, 96, 256},
        "cuMemcpyDtoD": {a, b, 1300},
        "cuMemcpyPeerAsync": {a, 1500},
        "cudaMemcpy": {b, 1600},
        "cuMemsetD32Async": {b, 2, 4 * 600},
        "cudaMemset": {a, 3, 2800},
    }
    for name, values in expected.items():
        assert values <= set(arguments(named[name]).values()), named[name]
    on_stream = ["cuLaunchKernel", "cuLaunchKernelEx", "cudaLaunchKernel", "cuStreamSynchronize"]
    assert {named[name]["stream"] for name in on_stream} == {stream}
    per_thread, legacy = twin["stream"], named["cuMemcpyDtoD"]["stream"]
    assert len({stream, per_thread, legacy}) == 3
    copy = only([e for e in events(recording, "activity") if e["bytes"] == 1300])
    assert (copy["source"], copy["destination"]) == (a, b)


def test_a_refused_launch_has_its_result_and_is_due_no_work(record):
    recording = play(record, "refused_launch")
    calls, work = calls_and_work(recording)
    assert (calls[-1]["function"], calls[-1]["result"]) == ("cuLaunchKernel", 1)
    assert (work, recording.process["warnings"]) == ([], [])


def test_memory_only_enables_no_tracing_of_work(record):
    def enabled(recording):
        return set(map(int, re.findall(r"enabled kind (\d+)", recording.result.stderr)))

    whole = play(record, "every_command", DOUBLE_CUPTI_LOG=1)
    lean = play(record, "every_command", DOUBLE_CUPTI_LOG=1, flags=["--memory-only"])
    assert enabled(whole) & WORK_KINDS == WORK_KINDS - {3}
    assert enabled(lean) & WORK_KINDS == set()
    assert calls_and_work(lean) == ([], [])
    assert device_memory(lean)["at_peak"] == device_memory(whole)["at_peak"]


def test_times_are_on_the_traces_clock_also_when_cupti_keeps_its_own(record):
    recording = play(record, "plain", DOUBLE_CUPTI_VERSION=28)
    (*_, launch, wait), (work,) = calls_and_work(recording)
    assert work["end_ns"] - work["start_ns"] == 1_000_000
    assert launch["start_ns"] - 5_000_000 <= work["start_ns"] <= wait["end_ns"] + 5_000_000


@pytest.mark.threads
def test_64_threads_on_two_devices_lose_nothing(record):
    rounds = 40
    process = play(record, "threads", rounds).process
    assert (process["warnings"], process["lost_events"]) == ([], 0)
    for device in (0, 1):
        memory = memories(process)["device", device]
        assert counts(memory) == (32 * rounds * 2,) * 2
        assert peak_and_final(memory) == (32 * 6 * KIB, 0)
        kernel = only(process["activity"][device]["top_kernels"])
        assert (kernel["count"], kernel["total_ns"]) == (32 * rounds, 32 * rounds * 1000)
        assert place(kernel) == line_of("cudaLaunchKernel", "work.c")


@pytest.mark.parametrize("reverse", [0, 1], ids=["in order", "last first"])
def test_late_records_keep_their_device_their_line_and_their_times(record, reverse):
    process = play(record, "late", DOUBLE_CUPTI_REVERSE=reverse).process
    assert process["warnings"] == []
    found = {
        kernel["name"]: (activity["device"], kernel["total_ns"], place(kernel))
        for activity in process["activity"]
        for kernel in activity["top_kernels"]
    }
    expected = {"early": (1, 100), "later": (1, 200), "elsewhere": (0, 300), "last": (0, 400)}
    assert found == {
        name: (device, microseconds * 1000, line_of(f'"{name}"', "work.c"))
        for name, (device, microseconds) in expected.items()
    }
    assert process["activity"][1]["useful_ns"] == 300_000


@pytest.mark.parametrize("reverse", [0, 1], ids=["thread by thread", "last first"])
def test_unordered_records_give_a_pool_its_right_size(record, reverse):
    memory = device_memory(play(record, "pool_on_two_threads", DOUBLE_CUPTI_REVERSE=reverse))
    assert peak_and_final(memory, "reserved") == (96 * MIB, 32 * MIB)


def test_a_backlog_within_the_cap_loses_nothing(record):
    process = play(record, "flood", FLOOD, "then_exit").process
    assert (kernel_count(process), process["lost_events"], process["warnings"]) == (FLOOD, 0, [])
    kernel = only(only(process["activity"])["top_kernels"])
    assert place(kernel) == line_of("cuLaunchKernel(function", "work.c")


def test_an_exhausted_pool_counts_every_drop(record):
    process = play(record, "flood", FLOOD, "then_exit", VRAMSCOPE_CUDA_BUFFERS=2).process
    assert 0 < process["lost_events"] == FLOOD - kernel_count(process) < FLOOD
    assert any("VRAMSCOPE_CUDA_BUFFERS" in warning for warning in process["warnings"])
    assert not any("had not finished" in warning for warning in process["warnings"])


def test_an_exhausted_pool_recovers(tmp_path):
    with paused(tmp_path, "flood", FLOOD, "then_go_on", VRAMSCOPE_CUDA_BUFFERS=2):
        wait_for(tmp_path, lambda p: kernel_count(p) + p["lost_events"] == FLOOD)
    process = only(report(tmp_path)["processes"])
    assert kernels(process)["afterwards"] == (10, 10_000)
    assert 0 < process["lost_events"] == FLOOD + 10 - kernel_count(process)


def test_a_kill_loses_no_allocation_and_no_work_that_was_flushed(tmp_path):
    with paused(tmp_path, "killed"):
        wait_for(tmp_path, lambda process: kernel_count(process) == 5)
    process = only(report(tmp_path)["processes"])
    assert (process["ending"], kernels(process)) == ("killed", {"before_the_kill": (5, 50_000)})
    assert sizes(memories(process)["device", 0]["outstanding"]) == [2 * MIB]


def test_exit_does_not_wait_and_owns_up_to_the_work_that_has_no_times(record):
    process = play(record, "exit_in_flight").process
    activity = only(process["activity"])
    assert process["complete"]
    assert kernels(process)["done"] == (1, 50_000)
    assert activity["span_ns"] == activity["useful_ns"] == 50_000
    assert any(re.search(r"\b3 ", warning) for warning in process["warnings"])


@pytest.mark.threads
def test_exit_while_threads_go_on_working(record):
    process = play(record, "exit_among_threads").process
    assert process["complete"]
    assert max(sizes(memories(process)["device", 0]["outstanding"])) == 2 * MIB


@pytest.mark.unsanitized
def test_a_forked_child_leaves_cupti_and_its_parents_records_alone(record):
    processes = play(record, "forks").processes
    parent = only([p for p in processes if "activity" in p])
    assert (kernels(parent), parent["warnings"]) == ({"parents": (3, 30_000)}, [])
    assert counts(memories(parent)["device", 0]) == (1, 1)
    children = [process for process in processes if process is not parent]
    assert [(c["complete"], c["warnings"]) for c in children] == [(True, [])] * 3
    for child in children:
        assert sizes(only(list(memories(child).values()))["outstanding"]) == [123]
