"""The HIP back end under threads, forks and bad endings, and where it is not wanted."""

import signal
import sys
from pathlib import Path

import pytest
from cuda_harness import KIB, device_memory, kernel_count, kernels, memories, peak_and_final
from harness import MIB, built, only, vramscope
from hip_harness import BACKEND, MACHINE, WITH_HIP, calls, needed, play, program
from opencl_harness import calls_and_work, counts

PER_THREAD_STREAM = 2


@pytest.mark.threads
def test_threads_on_two_devices_lose_nothing(record):
    recording = play(record, "threads")
    process = recording.process
    for device in (0, 1):
        memory = memories(process)["device", device]
        assert counts(memory) == (200, 200)
        assert peak_and_final(memory) in [(KIB, 0), (2 * KIB, 0)]
    assert [(a["kernels"], a["memsets"]) for a in process["activity"]] == [(200, 200)] * 2
    made, work = calls_and_work(recording)
    assert len({call["call"] for call in made}) == len(made)
    assert {w["stream"] for w in work} == {PER_THREAD_STREAM}


@pytest.mark.unsanitized
def test_a_forked_child_leaves_its_parents_runtime_alone(record):
    process = play(record, "forks_after_use").process
    assert (counts(memories(process)["device", 0]), kernel_count(process)) == ((1, 1), 1)


def test_a_child_that_starts_the_runtime_has_its_own_trace(record):
    processes = play(record, "forks_before_use").processes
    peaks = sorted(peak_and_final(memories(process)["device", 0])[0] for process in processes)
    assert peaks == [1 * MIB, 2 * MIB]
    assert [list(kernels(process)) for process in processes] == [["inherited"]] * 2


def test_a_kill_keeps_the_failure_and_the_finished_work(record):
    recording = play(record, "killed", status=-signal.SIGKILL)
    assert only(device_memory(recording)["failures"])["verdict"] == "capacity"
    assert (recording.process["complete"], kernel_count(recording.process)) == (False, 1)


def test_an_exit_does_not_wait_for_the_device(record):
    process = play(record, "exits_while_busy").process
    assert process["complete"]
    assert "had not" in only(process["warnings"])


def test_it_is_loaded_only_with_a_device_or_by_name(record):
    if Path("/dev/kfd").exists():
        pytest.skip("this machine has a ROCm device")
    assert BACKEND.name not in record("cat", "/proc/self/maps").result.stdout
    assert BACKEND.name in record("cat", "/proc/self/maps", flags=WITH_HIP).result.stdout


@pytest.mark.unsanitized
def test_a_child_is_not_left_with_the_loader_locked(record):
    subject = needed(built("hip_slow_search"), "it needs HIP's headers")
    recording = record(subject, "forks_in_a_search", flags=WITH_HIP, env=MACHINE)
    assert [call["function"] for call in calls(recording)] == ["hipMalloc"]


def test_work_is_timed_after_its_stream_is_destroyed(record):
    found = kernels(play(record, "destroys_a_busy_stream").process)
    assert (found["orphan"][0], found["orphan"][1] >= 49_999_000) == (1, True)


@pytest.mark.unsanitized
def test_what_ctypes_does_is_said_to_be_missing_and_is_not_counted(record):
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).hipDeviceSynchronize()"
    library = program().parent / "libamdhip64.so.5"
    recording = record(sys.executable, "-c", script, library, flags=WITH_HIP, env=MACHINE)
    cause, count = recording.process["warnings"]
    assert "takes its functions from dlsym" in cause
    assert count == "An unknown number of events could not be recorded."
    assert recording.process["lost_events"] is None
    said = vramscope("calls", recording.folder).stderr
    assert ("could not be seen" in said, "made none" in said) == (True, False)
