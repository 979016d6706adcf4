"""`run --ring` and `vramscope fold`, against the count that a threaded program keeps itself."""

import contextlib
import itertools
import json
import os
import random
import shutil
import signal
import struct
import subprocess
import time

import pytest
from harness import VRAMSCOPE, built, functions, only, report, run, value, vramscope

CHURN = built("ring_churn")
SPIKE_BYTES = 1 << 36
RING = ("--ring", "512K")
RING_BYTES = 512 << 10
FOREVER = 1 << 40
RELEASED_SLOTS_OFFSET = 112
WAYS = pytest.mark.parametrize("env", [{}, {"VRAMSCOPE_NO_MAPPING": "1"}], ids=["map", "write"])


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return result


def read_tally(path):
    """Allocations, frees, live bytes and the pid."""
    return struct.unpack("<4Q", path.read_bytes())


def counts(process):
    memory = only(process["memories"])
    return memory["allocations"], memory["frees"], value(memory["final_allocated_bytes"])


def assert_is_exact(process, tally):
    assert process["complete"] and not process["lost_events"], process["warnings"]
    assert counts(process) == read_tally(tally)[:3]
    assert_has_spike(process)


def assert_has_spike(process):
    memory = only(process["memories"])
    assert value(memory["peak_allocated_bytes"]) == SPIKE_BYTES
    assert "spike" in functions(only(memory["at_peak"]))


def released_slots(folder):
    for ring in folder.glob("[!.]*.vrs"):
        with ring.open("rb") as file:
            return int.from_bytes(os.pread(file.fileno(), 8, RELEASED_SLOTS_OFFSET), "little")
    return 0


@contextlib.contextmanager
def started(*command, env=None):
    """In a process group of its own, which is killed afterwards."""
    words = [str(word) for word in command]
    options = {"stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(words, env=os.environ | (env or {}), **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def endless_run(tmp_path, env=None, threads=3, words=()):
    flags = ("--backends", "none", "-o", tmp_path / "trace", *RING)
    program = (CHURN, tmp_path / "tally", threads, FOREVER, "paced", *words)
    return started(VRAMSCOPE, "run", *flags, "--", *program, env=env)


def by_environment(folder):
    return {"VRAMSCOPE_OUTPUT": str(folder), "VRAMSCOPE_RING": str(RING_BYTES)}


def ended_process(folder):
    wait_for(lambda: only(report(folder)["processes"])["ending"] != "running")
    return only(report(folder)["processes"])


@pytest.mark.parametrize("words", [(), ("idle",), ("waves",)], ids=str)
def test_figures_are_exact_after_many_turns(record, tmp_path, words):
    recording = record(CHURN, tmp_path / "tally", 4, 100_000, "paced", *words, flags=RING)
    assert_is_exact(recording.process, tmp_path / "tally")
    assert only(list(recording.folder.iterdir())).suffix == ".vrs"


def test_a_file_that_cannot_be_mapped(record, tmp_path):
    program = (CHURN, tmp_path / "tally", 2, 30_000, "paced")
    recording = record(*program, flags=RING, env={"VRAMSCOPE_NO_MAPPING": 1})
    assert_is_exact(recording.process, tmp_path / "tally")


@pytest.mark.unsanitized
def test_a_forked_child_has_a_ring_of_its_own(record, tmp_path):
    recording = record(CHURN, tmp_path / "tally", 2, 50_000, "paced", "fork", flags=RING)
    processes = {process["pid"]: process for process in recording.processes}
    for tally in (tmp_path / "tally", tmp_path / "tally.child"):
        assert counts(processes[read_tally(tally)[3]]) == read_tally(tally)[:3]


def test_a_trace_is_not_folded_under_the_hidden_name_that_it_begins_with(tmp_path):
    folder = tmp_path / "trace"
    folder.mkdir()
    with started(CHURN, tmp_path / "tally", 2, FOREVER, "paced", env=by_environment(folder)):
        ring = only(wait_for(lambda: list(folder.glob("[!.]*.vrs"))))
        os.link(ring, folder / f".{ring.name}")
        with started(VRAMSCOPE, "fold", folder):
            wait_for(lambda: released_slots(folder) > 80)
        assert list(folder.glob("..*")) == []


def test_a_short_run_is_not_folded(record, tmp_path):
    recording = record(CHURN, tmp_path / "tally", 2, 100, flags=("--ring", "64G"))
    assert_is_exact(recording.process, tmp_path / "tally")


def test_a_running_job_reads_whole_and_stays_within_its_size(tmp_path):
    folder = tmp_path / "trace"
    with endless_run(tmp_path):
        for turn in range(1, 9):
            wait_for(lambda turn=turn: released_slots(folder) > 40 * turn)
            process = only(report(folder)["processes"])
            allocations, frees, _ = counts(process)
            assert process["ending"] == "running"
            assert not any("damaged" in text or "full" in text for text in process["warnings"])
            assert 3 * 15 <= allocations - frees <= 3 * 16
            assert_has_spike(process)
        view = vramscope("top", "--once", folder)
        assert view.returncode == 0, view.stderr
        assert "churn" in view.stdout
        assert "damaged" not in view.stdout
        definitions_bytes = 32 << 10
        assert only(list(folder.glob("[!.]*.vrs"))).stat().st_size <= RING_BYTES + definitions_bytes


@WAYS
@pytest.mark.parametrize("victim", ["program", "run", "both"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("VRS_RING_SEEDS", "2"))))
def test_a_kill_at_any_moment_loses_nothing(tmp_path, victim, seed, env):
    folder, chance = tmp_path / "trace", random.Random(f"{victim}{seed}")
    with endless_run(tmp_path, env) as supervisor:
        slots = chance.randrange(1, 80)
        wait_for(lambda: released_slots(folder) >= slots)
        time.sleep(chance.random() / 200)
        program = read_tally(tmp_path / "tally")[3]
        if victim == "program":
            os.kill(program, signal.SIGKILL)
            supervisor.wait()
        elif victim == "run":
            supervisor.kill()
            supervisor.wait()
            slots = released_slots(folder)
            with started(VRAMSCOPE, "fold", folder):
                wait_for(lambda: released_slots(folder) >= slots + 60)
    process = ended_process(folder)
    allocations, frees, _ = counts(process)
    tally = read_tally(tmp_path / "tally")
    assert 0 <= allocations + frees - tally[0] - tally[1] <= 3  # each thread notes, then counts
    assert process["lost_events"] == 0
    assert_has_spike(process)

    assert vramscope("seal", folder).returncode == 0
    assert only(list(folder.iterdir())).suffix == ".vrs"
    assert only(report(folder)["processes"])["memories"] == process["memories"]


@WAYS
def test_with_no_folder_the_loss_is_told_and_the_last_failure_kept(tmp_path, env):
    folder = tmp_path / "trace"
    program = (CHURN, tmp_path / "tally", 2, 20_000, "failures")
    assert run(*program, env=by_environment(folder) | env).returncode == 0
    for _ in ("unsealed", "sealed"):
        process = only(report(folder)["processes"])
        allocations, frees, _ = read_tally(tmp_path / "tally")[:3]
        memory = only(process["memories"])
        failures = memory["failures"]
        kept = memory["allocations"] + memory["frees"] + len(failures) + memory["failures_omitted"]
        assert kept + process["lost_events"] == allocations + frees + 2000
        assert memory["peak_allocated_bytes"]["kind"] != "exact"
        assert "vramscope fold" in only([t for t in process["warnings"] if "ring was full" in t])
        assert max(failure["requested_bytes"] for failure in failures) == 2000
        assert vramscope("seal", folder).returncode == 0


def test_recording_resumes_when_a_folder_comes(tmp_path):
    folder = tmp_path / "trace"
    with started(CHURN, tmp_path / "tally", 1, FOREVER, env=by_environment(folder)):
        wait_for(
            lambda: any(path.stat().st_size >= RING_BYTES for path in folder.glob("[!.]*.vrs"))
        )
        wait_for(lambda: only(report(folder)["processes"])["lost_events"])
        with started(VRAMSCOPE, "fold", folder):
            wait_for(lambda: released_slots(folder) > 200)
    process = ended_process(folder)
    assert counts(process)[0] > RING_BYTES / 16
    assert any("fell behind" in text for text in process["warnings"])


@pytest.mark.threads
def test_several_folders_share_a_directory(tmp_path):
    folder = tmp_path / "trace"
    folder.mkdir()
    with contextlib.ExitStack() as stack:
        folders = [
            stack.enter_context(started(VRAMSCOPE, "fold", "--until-ended", folder))
            for _ in range(3)
        ]
        program = (CHURN, tmp_path / "tally", 3, 100_000, "paced")
        assert run(*program, env=by_environment(folder)).returncode == 0
        assert [process.wait(120) for process in folders] == [0, 0, 0]
    assert_is_exact(only(report(folder)["processes"]), tmp_path / "tally")


@pytest.mark.parametrize("harm", ["missing", "damaged"])
def test_a_ring_without_its_folded_file_says_so(tmp_path, harm):
    with endless_run(tmp_path):
        wait_for(lambda: released_slots(tmp_path / "trace"))
    ended_process(tmp_path / "trace")
    copy = shutil.copytree(tmp_path / "trace", tmp_path / "copy")
    folded = only(list(copy.glob("*.folded")))
    if harm == "missing":
        folded.unlink()
    else:
        folded.write_bytes(folded.read_bytes()[:-1])
    process = only(report(copy)["processes"])
    assert not process["complete"]
    assert any(f"{folded.name}, which is {harm}" in text for text in process["warnings"])
    assert "left as it is" in vramscope("seal", copy).stderr


def test_a_ring_with_any_word_changed_is_read_or_refused(tmp_path):
    with endless_run(tmp_path):
        wait_for(lambda: released_slots(tmp_path / "trace"))
    ended_process(tmp_path / "trace")
    copy = shutil.copytree(tmp_path / "trace", tmp_path / "copy")
    ring, chance = only(list(copy.glob("[!.]*.vrs"))), random.Random(1)
    whole = ring.read_bytes()
    rack = whole.index(struct.pack("<2I", 0xFFFFFFFF, 0)) - 8
    for offset in (*range(64, 120, 8), *range(rack + 32, rack + 80, 8)):
        changed = bytearray(whole)
        changed[offset + chance.randrange(8)] ^= 1 << chance.randrange(8)
        ring.write_bytes(changed)
        for command in (("report",), ("top", "--once")):
            result = vramscope(*command, copy)
            assert result.returncode in (0, 2), (offset, result.stderr)


def test_a_meter_knows_the_level_and_says_when_its_start_is_gone(record, tmp_path):
    program = (CHURN, tmp_path / "tally", 2, 100_000, "paced", "waves", "meter")
    lines = [line.split() for line in record(*program, flags=RING).result.stdout.splitlines()]
    assert [" ".join(line[:4]) for line in lines] == ["brief 1 0 0"] * 5 + ["whole 0 -1 -1"]
    assert all(measured == counted for *_, measured, counted in lines)


def test_the_call_query_counts_what_was_folded_between_refreshes(tmp_path):
    folder = tmp_path / "trace"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def read(asker, earlier):
        """Asks again if folding was so quick that nothing new was left."""
        *calls, last = map(json.loads, itertools.takewhile(str.strip, asker.stdout))
        numbers = [only(call["args"])["value"] for call in calls]
        if numbers == earlier:
            print(file=asker.stdin, flush=True)
            return read(asker, earlier)
        assert numbers == sorted(set(numbers))
        assert len(numbers) + last["folded"] == numbers[-1] + 1
        return numbers

    def let_a_turn_pass():
        slots = released_slots(folder)
        wait_for(lambda: released_slots(folder) > slots + 80)

    with endless_run(tmp_path, threads=1, words=["calls"]) as supervisor:
        let_a_turn_pass()
        with subprocess.Popen([built("query_calls"), "--follow", folder], **pipes) as asker:
            numbers = read(asker, [])
            for is_sealed in (False, True):
                let_a_turn_pass()
                if is_sealed:
                    os.kill(read_tally(tmp_path / "tally")[3], signal.SIGKILL)
                    supervisor.wait()
                print(file=asker.stdin, flush=True)
                earlier, numbers = numbers, read(asker, numbers)
                assert numbers[: len(earlier)] == earlier
                assert numbers[len(earlier)] > earlier[-1] + 1
    assert abs(numbers[-1] - read_tally(tmp_path / "tally")[0] // 64) <= 1


@pytest.mark.parametrize(("size", "message"), [("4K", "at least 256 KiB"), ("big", "--ring")])
def test_a_bad_size_is_refused(size, message):
    result = vramscope("run", "--ring", size, "--", "true")
    assert result.returncode == 2
    assert message in result.stderr
