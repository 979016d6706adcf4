"""The trace outlives the program, and the program outlives the trace."""

import contextlib
import json
import mmap
import os
import random
import select
import signal
import struct
import subprocess
import time

import pytest
from harness import VRAMSCOPE, built, only, report, run, value, vramscope
from hosting import HOST, both_modes, counts, held, record_directly, recording_into
from traces import record_raw

BLOCKS = 50000


class Watched:
    """A scenario that runs until it is killed, and shows its progress in a shared file."""

    LAYOUT = struct.Struct("9Q")

    def __init__(self, folder, scenario, threads, env, under_run):
        self.folder, self.threads = folder, threads
        board = folder.with_suffix(".board")
        board.write_bytes(bytes(self.LAYOUT.size))
        with board.open("r+b") as file:
            self.board = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
        command = [HOST, scenario, board, str(threads)]
        if under_run:
            command = [VRAMSCOPE, "run", "-o", folder, "--", *command]
        else:
            env = env | recording_into(folder)
        self.started = subprocess.Popen(
            command,
            env=os.environ | {name: str(text) for name, text in env.items()},
            stderr=subprocess.DEVNULL,
        )
        self.wait_until(lambda: self.board[0])
        self.program = os.pidfd_open(self.board[0])

    @property
    def returned(self):
        """For each thread, how many of its notes have returned."""
        return list(self.board[1 : 1 + self.threads])

    def wait_until(self, condition):
        while not condition():
            assert self.started.poll() is None
            time.sleep(0.0001)

    def wait_for_notes(self, count):
        self.wait_until(lambda: sum(self.returned) >= count)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.program, signal.SIGKILL)
        select.select([self.program], [], [])
        self.started.wait()

    def assert_nothing_is_missing(self):
        process = only(report(self.folder)["processes"])
        assert (process["ending"], process["complete"]) == ("killed", False)
        assert process["lost_events"] == 0
        assert "killed" in only(process["warnings"])
        memories = {memory["device"]: memory for memory in process["memories"]}
        for thread, returned in enumerate(self.returned):
            sites = memories[thread]["outstanding"] if thread in memories else []
            assert returned <= sum(site["blocks"] for site in sites) <= returned + 1
            assert all(site["stack"][0]["function"] == "allocate_by_path" for site in sites)


@pytest.fixture
def watch(tmp_path):
    started = []

    def watch(scenario, threads, env, under_run=False):
        folder = tmp_path / f"trace{len(started)}"
        started.append(Watched(folder, scenario, threads, env, under_run))
        return started[-1]

    yield watch
    for watched in started:
        watched.kill()
        os.close(watched.program)


@both_modes
@pytest.mark.parametrize("threads", [1, pytest.param(4, marks=pytest.mark.threads)])
def test_sigkill_loses_no_allocation_that_had_returned(watch, mode, threads):
    moments = random.Random(threads)
    for attempt in range(6):
        watched = watch("until_killed", threads, mode, under_run=attempt % 2)
        watched.wait_for_notes(int(30000 ** moments.random()))
        watched.kill()
        assert watched.started.returncode == -signal.SIGKILL
        watched.assert_nothing_is_missing()


@both_modes
def test_a_trace_whose_run_was_killed_too_opens_and_is_sealed_later(watch, mode):
    watched = watch("until_killed", 2, mode, under_run=True)
    watched.wait_for_notes(5000)
    watched.started.kill()
    watched.kill()
    watched.assert_nothing_is_missing()
    unsealed = report(watched.folder)
    assert "sealed 1 trace;" in vramscope("seal", watched.folder).stderr
    assert report(watched.folder) == unsealed


@pytest.mark.threads
@both_modes
def test_a_growing_trace_is_consistent_and_is_not_sealed(watch, mode):
    watched = watch("growing", 4, mode)
    for _ in range(8):
        watched.wait_for_notes(sum(watched.returned) + 100)
        before = sum(watched.returned)
        process = only(report(watched.folder)["processes"])
        allocations, frees = counts(process)
        assert before <= allocations <= sum(watched.returned) + watched.threads
        assert allocations - frees == held(process) <= 1
        assert value(only(process["memories"])["peak_allocated_bytes"]) == 1
        assert process["ending"] == "running"
        assert "still running" in only(process["warnings"])

    trace = only(list(watched.folder.iterdir()))
    inode = trace.stat().st_ino
    sealing = vramscope("seal", watched.folder)
    assert sealing.returncode == 0
    assert "1 still being written" in sealing.stderr
    assert trace.stat().st_ino == inode


def assert_it_stopped_early(process, reason):
    assert not process["complete"]
    assert any(reason in warning for warning in process["warnings"])
    assert 0 < held(process) < BLOCKS
    assert held(process) + process["lost_events"] == BLOCKS


@both_modes
def test_a_file_size_limit_stops_only_the_recording(record, mode):
    recording = record(HOST, "size_limit", BLOCKS, 100_000, env=mode)
    assert recording.result.stdout == "done\n"
    assert "File too large" in recording.result.stderr
    assert_it_stopped_early(recording.process, "File too large")


@both_modes
@pytest.mark.parametrize("limit", [0, 4096, 8192])
def test_a_file_size_limit_with_no_room_for_an_event(record, mode, limit):
    result = record(HOST, "size_limit", BLOCKS, limit, env=mode).result
    assert result.stdout == "done\n"
    assert "File too large" in result.stderr


def on_own_mount(folder, options, script, *arguments, **run_options):
    """Runs a shell script with a new tmpfs on `folder`, which no other process sees."""
    folder.mkdir()
    shell = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f'mount -t tmpfs -o {options} tmpfs "$0"'
    trial = run(*shell, mount, folder)
    if trial.returncode != 0:
        pytest.skip(f"cannot mount a tmpfs in a new namespace: {trial.stderr.strip()}")
    return run(*shell, f"{mount}; {script}", folder, *arguments, **run_options)


@both_modes
def test_a_disk_that_fills_stops_only_the_recording(tmp_path, mode):
    script = '"$1" run -o "$0/trace" -- "$2" many_blocks "$3"; cp -r "$0/trace" "$4"'
    copy = tmp_path / "copy"
    result = on_own_mount(
        tmp_path / "disk", "size=128k", script, VRAMSCOPE, HOST, BLOCKS, copy, env=mode
    )
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "No space left on device" in result.stderr
    assert_it_stopped_early(only(report(copy)["processes"]), "No space left on device")


@both_modes
@pytest.mark.parametrize("free_pages", [0, 1, 2])
def test_a_disk_that_is_full_from_the_start(tmp_path, mode, free_pages):
    script = 'head -c 4096 /dev/zero >"$0/filler"; "$1" run -o "$0/trace" -- "$2" many_blocks "$3"'
    size = f"size={4 * (1 + free_pages)}k"
    result = on_own_mount(tmp_path / "disk", size, script, VRAMSCOPE, HOST, BLOCKS, env=mode)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "No space left on device" in result.stderr


@pytest.mark.parametrize(
    "script",
    ['"$1" run -o "$0" -- "$2" many_blocks 10', 'VRAMSCOPE_OUTPUT="$0" "$2" many_blocks 10'],
    ids=["run", "variable"],
)
def test_a_read_only_folder(tmp_path, script):
    result = on_own_mount(tmp_path / "disk", "ro", script, VRAMSCOPE, HOST)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert result.stderr.count("Read-only file system") == 1


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    folder = tmp_path / "file" / "trace"
    for result in (
        vramscope("run", "-o", folder, "--", HOST, "many_blocks", 10),
        record_directly(folder, HOST, "many_blocks", 10).result,
    ):
        assert (result.returncode, result.stdout) == (0, "done\n")
        assert str(folder) in result.stderr
        assert result.stderr.count("Not a directory") == 1


def test_complaining_to_a_closed_pipe_raises_no_sigpipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as stderr:
        pipes = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": stderr}
        result = run(HOST, "many_blocks", 10, env=recording_into("/dev/null/trace"), **pipes)
    assert (result.returncode, result.stdout) == (0, "done\n")


@pytest.mark.unsanitized
@pytest.mark.parametrize("env", [{}, {"VRAMSCOPE_RING": 512 << 10}], ids=["plain", "ring"])
def test_a_word_that_is_read_while_it_is_stored_is_not_damage(tmp_path, env):
    trace = record_raw(tmp_path / "trace", built("every_event"), **env)
    torn = vramscope(
        "report", "--json", trace, env={"LD_PRELOAD": built("libdouble-torn-reads.so")}
    )
    assert json.loads(torn.stdout) == report(trace)
