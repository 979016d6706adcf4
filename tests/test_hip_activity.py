"""The HIP back end's device work, captures and ranges, on a double of the runtime."""

import pytest
from cuda_harness import events, kernel_count, kernels
from harness import MIB, only, run
from hip_harness import DOUBLES, MACHINE, line_of, play, program
from opencl_harness import calls_and_work, place, work_counts

TO_DEVICE, TO_HOST, WITHIN_DEVICE, BETWEEN_DEVICES = 1, 2, 3, 4


def about(time_ns):
    """HIP gives times as milliseconds in a float."""
    return pytest.approx(time_ns, abs=200)


@pytest.mark.parametrize("double", DOUBLES)
def test_every_command_has_its_work(record, double):
    recording = play(record, "every_command", double=double)
    process = recording.process
    assert (work_counts(process), process["warnings"]) == ((5, 9, 3), [])
    counted = {name: count for name, (count, _) in kernels(process).items()}
    assert counted == {"void scale<float>(float*, int)": 3, "gemm": 2}
    a, b, _, host = (int(word, 16) for word in recording.result.stdout.split())
    moves = {e["bytes"]: e for e in events(recording, "activity") if e["bytes"]}
    assert {size: (e["direction"], e["source"], e["destination"]) for size, e in moves.items()} == {
        1000: (TO_DEVICE, host, a),
        1100: (TO_HOST, a, host),
        1200: (TO_DEVICE, host, a),
        1300: (TO_HOST, b, host),
        1400: (WITHIN_DEVICE, a, b + 16),
        1500: (TO_DEVICE, host, a),
        1600: (WITHIN_DEVICE, a, b),
        1700: (TO_DEVICE, host, a),
        1800: (WITHIN_DEVICE, a, b),
        1900: (0, 0, a),
        2000: (0, 0, a),
        2100: (0, 0, b),
    }


def test_work_is_tied_to_its_call_and_stream(record):
    calls, work = calls_and_work(play(record, "every_command"))
    by_id = {call["call"]: call for call in calls}
    assert len({w["call"] for w in work}) == len(work) == 17
    for w in work:
        assert w["stream"] == by_id[w["call"]]["stream"]
        assert w["start_ns"] < w["end_ns"]
    # The program's own, the legacy one and the thread's.
    assert len({w["stream"] for w in work}) == 3


@pytest.mark.parametrize("double", DOUBLES)
def test_work_has_the_devices_times_and_its_streams_device(record, double):
    process = play(record, "known_times", double=double).process
    near, far = process["activity"]
    assert (near["device"], near["kernels"], far["device"], far["kernels"]) == (0, 4, 1, 2)
    assert kernels(process)["fast"] == (3, about(300_000))
    assert kernels(process)["slow(float*)"] == (1, about(2_000_000))
    assert only(near["top_copies"])["total_ns"] == about(40_000)
    assert only(near["top_memsets"])["total_ns"] == about(60_000)
    assert place(far["top_kernels"][0]) == line_of("LAUNCH(slow", "work.c")


def test_a_pause_between_kernels_is_idle_time(record):
    assert only(play(record, "idle_between").process["activity"])["idle_ns"] > 19_000_000


def test_a_peer_copy_goes_between_devices(record):
    copy = only(events(play(record, "peer_copy"), "activity"))
    assert (copy["bytes"], copy["direction"]) == (5000, BETWEEN_DEVICES)


def test_refused_work_is_no_activity(record):
    recording = play(record, "refused_work")
    assert (events(recording, "activity"), recording.process["warnings"]) == ([], [])


@pytest.mark.parametrize("double", DOUBLES)
@pytest.mark.parametrize("flags", [[], ["--memory-only"]], ids=["everything", "memory only"])
def test_results_errno_the_last_error_and_the_device_are_untouched(record, double, flags):
    bare = run(program(double), "last_errors", env=MACHINE)
    assert (bare.returncode, len(bare.stdout.splitlines())) == (0, 26)
    assert play(record, "last_errors", double=double, flags=flags).result.stdout == bare.stdout


@pytest.mark.parametrize("count", [10, 20_000])
def test_a_launch_never_waits_for_the_device(record, count):
    process = play(record, "never_waits", count).process
    assert kernels(process)["queued"][0] + process["lost_events"] == count


def test_a_reused_function_handle_takes_the_new_name(record):
    assert set(kernels(play(record, "reloaded_module").process)) == {"old", "new"}


def test_a_launch_through_get_proc_address_is_seen(record):
    assert set(kernels(play(record, "fetched_launch").process)) == {"triton_add"}


def test_a_device_is_timed_again_after_a_reset(record):
    assert kernel_count(play(record, "reset").process) == 2


def test_the_double_punishes_a_query_or_a_record_in_a_capture():
    result = run(program(), "careless_capture", env=MACHINE)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("double", DOUBLES)
@pytest.mark.parametrize("stream", ["created", "per_thread"])
@pytest.mark.parametrize("launches", [0, 3])
def test_a_capture_is_unharmed_and_its_graph_works_when_launched(record, double, stream, launches):
    process = play(record, "captured", launches, stream, double=double).process
    found = kernels(process)
    assert (found.pop("outside")[0], found.pop("warm_up")[0]) == (203, 1)
    assert list(found.values()) == ([(3, about(900_000))] if launches else [])


def test_roctx_ranges_hold_their_blocks(record):
    ranges = play(record, "ranges").memory["ranges"]
    assert {r["name"]: (r["peak_allocated_bytes"], r["net_bytes"]) for r in ranges} == {
        "step": (5 * MIB, 2 * MIB),
        "forward": (5 * MIB, 0),
        "loading": (2 * MIB, -2 * MIB),
    }


def test_memory_only_records_no_calls_and_no_work(record):
    assert calls_and_work(play(record, "every_command", flags=["--memory-only"])) == ([], [])


def test_work_on_the_legacy_stream_is_timed(record):
    count, total_ns = kernels(play(record, "legacy_stream").process)["old_style"]
    assert (count, total_ns >= 99_000) == (1, True)


def test_without_device_times_the_calls_are_still_there(record):
    timed = play(record, "every_command")
    untimed = play(record, "every_command", VRAMSCOPE_HIP_TIMES=0)
    assert len(events(untimed, "call")) == len(events(timed, "call")) > 17
    assert ("activity" in untimed.process, untimed.process["warnings"]) == (False, [])
