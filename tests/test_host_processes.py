"""Forks, execs and endings."""

import signal

import pytest
from harness import report
from hosting import (
    HOST,
    PLUGIN,
    both_modes,
    counts,
    held,
    record_directly,
    with_and_without_preload,
)

# Each exec, and the environment that the new program should see.
EXECS = dict.fromkeys(["execl", "execlp", "execv", "execvp"], "inherited")
EXECS |= dict.fromkeys(["execle", "execve", "execvpe", "execveat", "fexecve"], "given")


def endings(recording):
    """How each process ended, by the bytes that it held."""
    processes = recording.processes
    found = {held(process): process["ending"] for process in processes}
    assert len(found) == len(processes)
    assert all(process["complete"] == (process["ending"] != "killed") for process in processes)
    return found


@both_modes
@pytest.mark.parametrize(
    ("how", "status", "ending"),
    [
        ("exit", 7, "exited"),
        ("_exit", 7, "exited"),
        ("_Exit", 7, "exited"),
        ("quick_exit", 7, "exited"),
        ("pthread_exit", 0, "exited"),
        ("abort", -signal.SIGABRT, "killed"),
        ("segfault", -signal.SIGSEGV, "killed"),
        ("kill", -signal.SIGKILL, "killed"),
    ],
)
def test_only_a_deliberate_ending_is_complete(record, mode, how, status, ending):
    assert endings(record(HOST, "ending", how, status=status, env=mode)) == {100: ending}


@both_modes
def test_becoming_a_daemon_is_not_being_killed(record, mode):
    assert endings(record(HOST, "daemonised", env=mode)) == {100: "exited", 200: "exited"}


@both_modes
@pytest.mark.parametrize("call", EXECS)
def test_exec_ends_one_trace_and_begins_another(record, mode, call):
    program = HOST.name if "p" in call else HOST
    recording = record(HOST, "exec", call, program, env=mode | {"PATH": HOST.parent})
    assert recording.result.stdout == f"two words, {EXECS[call]}\n"
    assert endings(recording) == {100: "exec", 200: "exited"}


@pytest.mark.parametrize("call", EXECS)
def test_a_failed_exec_is_no_ending(record, call):
    recording = record(HOST, "failed_exec", call, "kill", status=-signal.SIGKILL)
    assert endings(recording) == {300: "killed"}


@both_modes
def test_a_program_can_exit_after_a_failed_exec(record, mode):
    recording = record(HOST, "failed_exec", "execv", "exit", status=7, env=mode)
    assert endings(recording) == {300: "exited"}


@both_modes
def test_a_forked_child_has_its_own_trace_and_its_parents_heaps(record, mode):
    recording = record(HOST, "forked", env=mode)
    assert endings(recording) == {500: "exited", 200: "exited", 300: "exited"}
    grandchild, child, parent = sorted(
        recording.processes, key=lambda p: [300, 200, 500].index(held(p))
    )
    assert (child["parent_pid"], grandchild["parent_pid"]) == (parent["pid"], child["pid"])
    assert [counts(process)[0] for process in (parent, child, grandchild)] == [2, 1, 1]
    assert child["memories"][0]["untracked_frees"] == 1


@both_modes
@pytest.mark.parametrize(
    ("how", "children"),
    [
        ("vfork", {200: "exited"}),
        ("posix_spawn", {200: "exited"}),
        ("vfork_failing", {}),
        ("_Fork", {}),
        ("clone", {}),
    ],
)
def test_a_child_made_without_fork_leaves_its_parents_trace_alone(record, mode, how, children):
    recording = record(HOST, "without_fork_handlers", how, status=-signal.SIGKILL, env=mode)
    assert endings(recording) == {500: "killed"} | children
    assert [counts(process) for process in recording.processes if held(process) == 500] == [(2, 0)]


@pytest.mark.threads
@both_modes
@with_and_without_preload
@pytest.mark.unsanitized
def test_fork_while_other_threads_record_and_load_libraries(tmp_path, mode, preload):
    forks = 100
    recording = record_directly(
        tmp_path, HOST, "fork_among_threads", forks, PLUGIN, env=mode | preload
    )
    in_parent = int(recording.result.stdout)
    parent, *children = sorted(tmp_path.iterdir(), key=lambda trace: trace.stem.split("-")[-1])
    assert len(children) == forks
    found = sorted(counts(process) for process in report(parent, *children[::25])["processes"])
    assert found == [(5, 5)] * 4 + [(in_parent, in_parent)]
