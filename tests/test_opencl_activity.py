"""The OpenCL layer's kernels, copies and fills, and that the program cannot tell it is there."""

import re

import pytest
from harness import only
from opencl_harness import (
    calls_and_work,
    counts,
    over,
    place,
    place_of,
    play,
    play_unrecorded,
    work_counts,
)

# What programs/opencl/enqueue.c asks for.
COPIES = {
    "clEnqueueWriteBuffer": (4096, "host_to_device"),
    "clEnqueueCopyBuffer": (300, "within_device"),
    "clEnqueueReadBuffer": (500, "device_to_host"),
    "clEnqueueWriteBufferRect": (10 * 2, "host_to_device"),
    "clEnqueueCopyBufferRect": (10 * 3, "within_device"),
    "clEnqueueReadBufferRect": (10 * 4, "device_to_host"),
    "clEnqueueWriteImage": (8 * 7 * 4, "host_to_device"),
    "clEnqueueCopyImage": (8 * 6 * 4, "within_device"),
    "clEnqueueCopyImageToBuffer": (8 * 5 * 4, "within_device"),
    "clEnqueueCopyBufferToImage": (8 * 4 * 4, "within_device"),
    "clEnqueueReadImage": (8 * 3 * 4, "device_to_host"),
    "clEnqueueSVMMemcpy": (600, None),
}
FILLS = {"clEnqueueFillBuffer": 8192, "clEnqueueFillImage": 32 * 32 * 4, "clEnqueueSVMMemFill": 700}
KERNELS = ["clEnqueueNDRangeKernel", "clEnqueueTask", "clEnqueueNativeKernel"]
OTHER_CALLS = [
    "clEnqueueMapBuffer",
    "clEnqueueMapImage",
    "clEnqueueSVMMap",
    "clEnqueueMigrateMemObjects",
    "clWaitForEvents",
    "clFinish",
]


def arguments(call):
    names = [parameter.split(":")[0] for parameter in call["parameters"].split(",")]
    return dict(zip(names, call["args"], strict=False))


def test_every_command_has_its_bytes_its_direction_and_its_line(record):
    recording = play(record, "enqueue", "everything")
    assert recording.result.stdout == play_unrecorded("enqueue", "everything").stdout
    process = recording.process
    assert process["warnings"] == []
    assert work_counts(process) == (len(KERNELS), len(COPIES), len(FILLS))

    activity = only(process["activity"])
    assert {c["name"]: (c["bytes"], c["direction"]) for c in activity["top_copies"]} == COPIES
    assert {fill["name"]: fill["bytes"] for fill in activity["top_memsets"]} == FILLS
    for work in activity["top_copies"] + activity["top_memsets"]:
        assert place(work) == place_of(work["name"] + "(", "enqueue.c")

    kernels = {kernel["name"]: kernel for kernel in activity["top_kernels"]}
    assert {name: kernel["count"] for name, kernel in kernels.items()} == {
        "increment": 2,
        "clEnqueueNativeKernel": 1,
    }
    assert place(kernels["increment"]) in [place_of(name, "enqueue.c") for name in KERNELS[:2]]


def test_every_call_has_its_arguments_and_is_tied_to_its_work(record):
    calls, work = calls_and_work(play(record, "enqueue", "everything"))
    calls = [
        call for call in calls if not re.search("Create|Release|SVMAlloc|SVMFree", call["function"])
    ]
    launching = [*KERNELS, *COPIES, *FILLS]
    assert sorted(call["function"] for call in calls) == sorted(launching + OTHER_CALLS)
    assert {call["result"] for call in calls} == {0}
    named = {call["function"]: call for call in calls}
    assert sorted((w["call"], w["stream"]) for w in work) == sorted(
        (named[name]["call"], named["clFinish"]["stream"]) for name in launching
    )
    expected = {
        "clEnqueueNDRangeKernel": {"work_dim": 2, "global_x": 64, "global_y": 1, "local_x": 8},
        "clEnqueueReadBuffer": {"blocking": 1, "offset": 8, "size": 500},
        "clEnqueueCopyBuffer": {"src_offset": 0, "dst_offset": 16, "size": 300},
    }
    for name, values in expected.items():
        assert values.items() <= arguments(named[name]).items()


@pytest.mark.parametrize("env", [{}, over("discrete-gpu")], ids=["host clock", "device clock"])
def test_device_times_are_the_programs_own_on_the_traces_clock(record, env):
    recording = play(record, "commands", "profile", env=env)
    own_ns = [int(line) for line in recording.result.stdout.split()]
    calls, work = calls_and_work(recording)
    work.sort(key=lambda w: w["call"])
    assert [w["end_ns"] - w["start_ns"] for w in work] == own_ns

    assert calls[0]["function"] == "clCreateBuffer"

    # The clocks are matched to within the length of the launching call, and may drift a little.
    for launch, finish, done in zip(calls[1::2], calls[2::2], work, strict=True):
        doubt_ns = launch["end_ns"] - launch["start_ns"] + 1_000_000
        assert launch["start_ns"] <= done["start_ns"]
        assert done["end_ns"] <= finish["end_ns"] + doubt_ns

    activity = only(recording.process["activity"])
    assert activity["useful_ns"] == sum(own_ns[::2])
    assert activity["communication_ns"] == sum(own_ns[1::2])
    assert activity["span_ns"] == work[-1]["end_ns"] - work[0]["start_ns"]
    assert activity["idle_ns"] == activity["span_ns"] - sum(own_ns)


def test_queues_and_events_read_back_as_without_recording(record):
    recording = play(record, "commands", "properties")
    plain = play_unrecorded("commands", "properties").stdout
    assert recording.result.stdout == plain
    assert "profiling 0" in plain
    assert "profiling -7" in plain
    _, work = calls_and_work(recording)
    assert [w["start_ns"] > 0 for w in work] == [True] * 10


def test_no_event_is_leaked(record):
    assert work_counts(play(record, "commands", "events").process) == (0, 0, 200)


def test_threads_lose_nothing(record):
    process = play(record, "commands", "threads", 250).process
    assert counts(only(process["memories"])) == (1000, 1000)
    assert work_counts(process) == (0, 0, 1000)
    assert process["warnings"] == []


@pytest.mark.parametrize("scenario", ["finish_then_exit", "poll_then_exit"])
def test_work_that_the_program_saw_done_is_recorded_though_the_driver_is_late(record, scenario):
    process = play(record, "commands", scenario, env=over("late-callbacks")).process
    assert process["warnings"] == []
    assert work_counts(process) == (0, 0, 1)


def test_work_that_never_finished_is_owned_up_to(record):
    process = play(record, "memory", "exit_in_use", 60_000_000).process
    assert "20 device commands had not finished" in only(process["warnings"])


def test_memory_only_records_the_same_memory_and_no_commands(record):
    whole = play(record, "enqueue", "everything")
    lean = play(record, "enqueue", "everything", flags=["--memory-only"])
    assert lean.result.stdout == whole.result.stdout
    assert calls_and_work(lean) == ([], [])
    assert "activity" not in lean.process
    assert [m["at_peak"] for m in lean.process["memories"]] == [
        m["at_peak"] for m in whole.process["memories"]
    ]
