"""`vramscope run` and `vramscope seal`: the command runs as if nothing stood in between."""

import os
import pty
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from harness import BUILD, VRAMSCOPE, Recording, built, only, report, run, value, vramscope
from opencl_harness import MAY_LEAK, SUBJECT, counts, play


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def endings(folder):
    return [process["ending"] for process in report(folder)["processes"]]


def next_command(result):
    return only(re.findall(r"^Next: (.*)$", result.stderr, re.MULTILINE))


@contextmanager
def started(folder, *command, before=(), **options):
    """A run in the background, in a process group of its own that ends with the test."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    words = [*before, VRAMSCOPE, "run", "-o", folder, "--", *command]
    with subprocess.Popen(words, text=True, start_new_session=True, **pipes | options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def signals_seen_after(process):
    """Ends `run_subject signals`, and gives what it had still to say."""
    process.send_signal(signal.SIGUSR2)
    rest = process.stdout.read()
    assert process.wait() == 0
    return rest.split()


# What the command is given


def test_stdin_arguments_and_stdout_are_the_commands_own(record):
    result = record(SUBJECT, "cat", "--help", "-o", "", "a b", input="one\ntwo\n").result
    assert result.stdout == "one\ntwo\n--help\n-o\n\na b\n"


def test_the_dashes_may_be_left_out(tmp_path):
    result = vramscope("run", SUBJECT, "--memory-only", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "--memory-only\n")


def test_no_descriptor_of_ours_is_inherited(record):
    command = ["ls", "/proc/self/fd"]
    assert record(*command).result.stdout == run(*command).stdout


def test_children_are_followed_wherever_they_go(tmp_path):
    script = '"$0" pid; cd /; "$0" pid & wait; exec "$0" pid'
    result = vramscope("run", "-o", "out", "--", "sh", "-c", script, SUBJECT, cwd=tmp_path)
    processes = report(tmp_path / "out")["processes"]
    assert sorted(p["pid"] for p in processes) == sorted(map(int, result.stdout.split()))
    assert [counts(only(p["memories"])) for p in processes] == [(1, 0)] * 3
    assert "recorded 3 processes in out" in result.stderr


def test_the_users_preload_keeps_working(record):
    env = {"LD_PRELOAD": built("libuser-preload.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    recording = record("sh", "-c", '"$0" host; true', SUBJECT, env=env)
    assert recording.result.stdout == "preloaded\n"
    assert counts(recording.memory) == (1, 0)


def test_the_users_layer_keeps_working_in_a_child_started_after_opencl(record):
    recording = play(record, "memory", "spawn", env={"OPENCL_LAYERS": built("libuser-layer.so")})
    assert recording.result.stdout == "the user's layer saw 1024 bytes\n" * 2
    assert sorted(counts(only(p["memories"])) for p in recording.processes) == [(1, 1), (6, 6)]


@pytest.mark.unsanitized
def test_a_program_built_with_address_sanitizer_is_recorded(record):
    assert counts(record(built("run_subject_asan")).memory) == (1, 0)


def test_max_frames_cuts_stacks_and_says_so(record):
    site = only(record(SUBJECT, flags=["--max-frames", "1"]).memory["outstanding"])
    assert (len(site["stack"]), site["stack_cut"]) == (1, "too_deep")


# How it ends


@pytest.mark.parametrize("status", [0, 1, 2, 127, 255])
def test_the_exit_status_is_the_commands(record, status):
    assert record(SUBJECT, f"exit={status}", status=status).process["complete"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL, signal.SIGPIPE])
def test_it_dies_by_the_commands_signal_after_sealing(record, number):
    recording = record(SUBJECT, f"raise={number:d}", status=-number)
    assert not recording.process["complete"]
    assert value(recording.memory["final_allocated_bytes"]) == 4096
    assert "1 sealed already" in vramscope("seal", recording.folder).stderr


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [("absent", 127, "No such file"), ("plain", 126, "Permission denied")],
)
def test_a_command_that_cannot_start_ends_as_in_a_shell(record, tmp_path, name, status, reason):
    (tmp_path / "plain").touch()
    recording = record(tmp_path / name, status=status)
    assert f"cannot run {tmp_path / name}: {reason}" in recording.result.stderr
    assert not recording.folder.exists()


def test_a_closed_stderr_does_not_change_the_status(tmp_path):
    with started(tmp_path, SUBJECT, "cat", "exit=3") as process:
        process.stderr.close()
        process.stdin.close()
        assert process.wait() == 3


# Signals


def test_signals_are_passed_on(tmp_path):
    with started(tmp_path, SUBJECT, "signals") as process:
        assert process.stdout.readline() == "ready\n"
        for name in ["HUP", "INT", "QUIT", "TERM", "USR1", "ALRM", "WINCH", "XCPU", "RTMIN"]:
            number = signal.Signals["SIG" + name]
            process.send_signal(number)
            assert process.stdout.readline() == f"{number:d}\n"
        assert signals_seen_after(process) == []


def test_ctrl_c_on_a_terminal_arrives_once(tmp_path):
    keyboard, terminal = pty.openpty()
    # A group leader that has no controlling terminal gets the first one that it opens.
    attach = ["sh", "-c", 'exec "$@" <"$0"', os.ttyname(terminal)]
    with started(tmp_path, SUBJECT, "signals", before=attach) as process:
        assert process.stdout.readline() == "ready\n"
        # While `run` is stopped, a copy from it cannot merge with the terminal's own.
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        os.write(keyboard, b"\x03")
        assert process.stdout.readline() == f"{signal.SIGINT:d}\n"
        process.send_signal(signal.SIGCONT)
        assert process.stdout.readline() == f"{signal.SIGCONT:d}\n"
        assert signals_seen_after(process) == []
    os.close(keyboard)
    os.close(terminal)


def test_ignored_and_blocked_signals_stay_so(tmp_path):
    def state(*middle):
        options = ["--ignore-signal=HUP,INT,CHLD,PIPE", "--block-signal=USR1"]
        result = run("env", *options, *middle, "grep", "^Sig[IB]", "/proc/self/status")
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert state(VRAMSCOPE, "run", "-o", tmp_path, "--") == state()


# The folder


def test_an_earlier_recording_is_never_overwritten(record):
    folder = record(SUBJECT).folder
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = vramscope("run", "-o", folder, "--", SUBJECT, "ran")
    assert (result.returncode, result.stdout) == (2, "")
    assert "already holds a recording" in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_ranks_of_a_job_share_a_folder(tmp_path):
    for rank in range(2):
        assert vramscope("run", "-o", tmp_path, "--", SUBJECT, env={"RANK": rank}).returncode == 0
    assert [process["rank"] for process in report(tmp_path)["processes"]] == [0, 1]
    again = vramscope("run", "-o", tmp_path, "--", SUBJECT, env={"RANK": 1})
    assert (again.returncode, len(list(tmp_path.iterdir()))) == (2, 2)


def test_every_known_back_end_can_be_named_in_any_build(record):
    recording = record(SUBJECT, flags=["--backends", "opencl,cuda,hip,torch"])
    assert "no back end called 'hip'" not in recording.result.stderr
    assert recording.process["complete"]


def test_each_run_gets_a_new_folder_by_default(tmp_path):
    for _ in range(3):
        assert vramscope("run", "--", SUBJECT, cwd=tmp_path).returncode == 0
    folders = list(tmp_path.iterdir())
    assert [endings(folder) for folder in folders] == [["exited"]] * 3
    assert all(re.fullmatch(r"vramscope-run_subject-\d{8}-\d{6}(-\d)?", f.name) for f in folders)


@pytest.mark.parametrize(
    "name",
    ["a b", 'it\'s "so" $HOME `x` *', "r\u00e9sum\u00e9", "-x", "a:b", "deep/er/", "\x1b\n'"],
)
def test_the_next_command_works_in_a_shell(tmp_path, name):
    recorded = vramscope("run", f"--output={name}", "--", SUBJECT, cwd=tmp_path)
    sealed = vramscope("seal", "--", name, cwd=tmp_path)
    assert next_command(sealed) == next_command(recorded)
    result = run("bash", "-c", next_command(recorded), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "4.00 KiB in 1 block never freed" in result.stdout


def test_the_next_command_is_short_when_vramscope_is_on_the_path(tmp_path):
    env = {"PATH": f"{VRAMSCOPE.parent}:{os.environ['PATH']}"}
    result = run("vramscope", "run", "-o", "out", SUBJECT, cwd=tmp_path, env=env)
    assert next_command(result) == "vramscope report out"


def test_a_file_is_refused_as_the_folder(tmp_path):
    (tmp_path / "file").touch()
    result = vramscope("run", "-o", tmp_path / "file", "--", SUBJECT, "ran")
    assert (result.returncode, result.stdout) == (2, "")
    assert "is a file" in result.stderr


def test_the_command_runs_though_the_folder_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    result = vramscope("run", "-o", tmp_path / "file" / "out", "--", SUBJECT, "ran", "exit=3")
    assert (result.returncode, result.stdout) == (3, "ran\n")
    assert "runs without being recorded" in result.stderr


# An installation


@pytest.fixture
def installed(tmp_path):
    """The prefix of an installation that has since been moved."""
    result = run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    assert result.returncode == 0, result.stderr
    return (tmp_path / "first").rename(tmp_path / "my tools")


def test_a_moved_installation_records_with_its_own_libraries(installed, tmp_path):
    script = '"$0" every_kind && grep libvramscope /proc/self/maps'
    command = ["sh", "-c", script, built("opencl_memory")]
    result = run(installed / "bin/vramscope", "run", "-o", tmp_path, *command, env=MAY_LEAK)
    assert result.returncode == 0, result.stderr
    assert counts(Recording(tmp_path, result).memory) == (6, 6)
    assert "libvramscope-preload.so" in result.stdout
    assert all(str(installed) in line for line in result.stdout.splitlines())
    assert "6 allocations" in run("sh", "-c", next_command(result)).stdout


def test_installed_plug_ins_are_found_and_a_broken_one_stops_nothing(installed, tmp_path):
    for name in ["alpha", "alien", "unwanted"]:
        shutil.copy(
            built(f"libplugin-{name}.so"), installed / f"lib/vramscope/libvramscope-{name}.so"
        )
    result = run(installed / "bin/vramscope", "run", "-o", tmp_path, SUBJECT)
    assert (result.returncode, result.stdout) == (0, "alpha started\nalpha stopped\n")
    assert "the alien back end was built for interface 99" in result.stderr

    said = run(installed / "bin/vramscope", "doctor", env=MAY_LEAK).stdout
    assert "unwanted: built; records imaginary blocks" in said
    assert "problem: the alien back end was built for interface 99" in said


# When there is nothing, or more to come


def test_when_nothing_was_recorded_it_says_why_and_leaves_no_folder(record):
    recording = record("true", env=MAY_LEAK)
    for words in ["nothing was recorded", "allocated nothing", "clean environment", "doctor"]:
        assert words in recording.result.stderr
    assert not recording.folder.exists()


def test_a_missing_driver_is_given_as_a_reason(record, tmp_path):
    recording = play(record, "memory", "every_kind", env={"OCL_ICD_VENDORS": tmp_path}, status=1)
    assert "the loader finds no OpenCL device" in recording.result.stderr


def test_a_child_that_outlives_the_command_is_sealed_later(tmp_path):
    script = 'exec 3<&0; "$0" ready cat <&3 2>&- & read go </dev/fd/$1'
    wait, go = os.pipe()
    with started(tmp_path, "sh", "-c", script, SUBJECT, str(wait), pass_fds=[wait]) as process:
        assert process.stdout.readline() == "ready\n"
        os.write(go, b"\n")
        assert process.wait() == 0
        advice = only(re.findall(r"Afterwards, run: (.*)", process.stderr.read()))
        assert endings(tmp_path) == ["running"]
        assert "1 still being written" in run("sh", "-c", advice).stderr

        process.stdin.close()
        wait_until(lambda: "sealed 1 trace" in run("sh", "-c", advice).stderr)
        assert endings(tmp_path) == ["exited"]
    os.close(wait)
    os.close(go)


def test_a_child_that_only_begins_after_the_command_ends_is_recorded(tmp_path):
    script = 'exec 3<&0; (read go <&3; exec "$0") 2>&- &'
    with started(tmp_path / "out", "sh", "-c", script, SUBJECT) as process:
        assert process.wait() == 0
        assert "still running" in process.stderr.read()
        process.stdin.close()
        process.stdout.read()
        assert endings(tmp_path / "out") == ["exited"]


def test_seal_finishes_the_job_of_a_run_that_was_killed(tmp_path):
    program, folder = tmp_path / "program", tmp_path / "out"
    shutil.copy(SUBJECT, program)
    with started(folder, "env", f"LD_LIBRARY_PATH={BUILD}/lib", program, "ready", "cat") as process:
        assert process.stdout.readline() == "ready\n"
    wait_until(lambda: endings(folder) == ["killed"])
    before = report(folder)

    result = vramscope("seal", folder)
    assert (result.returncode, result.stdout) == (0, "")
    assert "sealed 1 trace" in result.stderr
    program.unlink()
    assert report(folder) == before
    assert "1 sealed already" in vramscope("seal", folder).stderr


def test_seal_names_what_it_cannot_seal_and_leaves_it(tmp_path):
    (tmp_path / "bad.vrs").write_text("not a trace")
    result = vramscope("seal", tmp_path)
    assert result.returncode == 2
    assert "bad.vrs" in result.stderr
    assert (tmp_path / "bad.vrs").read_text() == "not a trace"


# Usage


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage: vramscope COMMAND"),
        (["rum"], "'rum' is not a command"),
        (["./app", "-v"], "vramscope run -- ./app -v"),
        (["run"], "name the command"),
        (["run", "--"], "name the command"),
        (["run", "--bogus", "true"], "unrecognized option"),
        (["run", "-o", "", "true"], "needs the name of a folder"),
        (["run", "--max-frames", "0", "true"], "from 1 to 4096"),
        (["run", "--max-frames", "-1", "true"], "from 1 to 4096"),
        (["seal"], "name the folder"),
        (["seal", "absent"], "cannot open absent"),
        (["seal", "."], "holds no traces"),
        (["doctor", "extra"], "takes no arguments"),
    ],
)
def test_a_usage_error_exits_2_and_leaves_nothing(tmp_path, arguments, message):
    result = vramscope(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == []
