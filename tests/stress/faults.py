"""The faults. Each makes trials with `new`, strikes, and yields the oracle's verdicts.

`count` is the number of strikes. A fault that goes through calls in turn takes them all when
`count` is None, and otherwise that many at random.
"""

import itertools
import json
import os
import shutil
import signal
import subprocess
import time

from oracle import EXIT_STATUS, require
from trial import CLOSES_DESCRIPTORS_EVERY, DESCRIPTORS, FILE_BYTES, GATE, SHALLOW, wait_until

KILLED = -signal.SIGKILL
SKIPPED = "skipped"
# A ring holds some 6,600 rounds of one thread, and its first fold comes before half of them.
FITTING_ROUNDS, WRAPPING_ROUNDS = 4500, 12_000


def shape(trial):
    """Threads and rounds: enough to go round a ring, in the time of a blink."""
    threads = trial.random.randint(1, 4)
    if trial.form.is_ring:
        return threads, WRAPPING_ROUNDS // threads
    return threads, 40_000 if trial.form.is_mapped else 6000 // threads


def few_rounds(trial, name):
    """A mapped ring then stays exact whatever becomes of its folder. The slower kind goes round,
    unless there are hundreds of calls to strike."""
    if not trial.form.is_ring:
        return 300
    return FITTING_ROUNDS if trial.form.is_mapped or name == "malloc" else WRAPPING_ROUNDS


def at_random_moments(strike, count):
    """`strike(seconds)` gives None if it came too late. The span adapts to the machine's speed."""
    span = 0.1
    while count:
        verdict = strike(span)
        span *= 1.04 if verdict else 0.75
        if verdict:
            count -= 1
            yield verdict


def killing(kill):
    """A fault that runs `kill(trial)` at a random moment of a run."""

    def fault(new, count):
        def strike(span):
            trial = new()
            trial.start(*shape(trial), forks=trial.random.choice([0, 0, 2]))
            time.sleep(trial.random.uniform(0, span))
            return kill(trial)

        return at_random_moments(strike, count)

    return fault


@killing
def kill_program(trial):
    wait_until(lambda: trial.pid)
    trial.run.kill(trial.pid)
    if trial.run.wait().status != KILLED:
        return trial.check_unharmed()
    return trial.judge_and_seal(was_killed=True)


@killing
def kill_run(trial):
    trial.run.kill(trial.run.leader.pid)
    if trial.run.wait().status != KILLED:
        return trial.check_unharmed()
    if trial.pid:  # if `run` had reaped it, its status went with `run`
        trial.check_unharmed(trial.run.statuses.get(trial.pid, EXIT_STATUS))
    return trial.judge_and_seal()


@killing
def kill_group(trial):
    trial.run.kill_all()
    if trial.run.wait().status != KILLED:
        return trial.check_unharmed()
    return trial.judge_and_seal(was_killed=True)


def kill_seal(new, count):
    trial = new()
    trial.leave_unsealed(*shape(trial), forks=1)

    def strike(span):
        trial.unseal()
        sealing = trial.vramscope("seal", trial.folder)
        time.sleep(trial.random.uniform(0, span))
        sealing.kill_all()
        return trial.judge_and_seal() if sealing.wait().status == KILLED else None

    return at_random_moments(strike, count)


def in_turn(strike, random, count):
    """`strike(number)` gives None if there were not that many calls."""
    if count is None:
        yield from itertools.takewhile(bool, map(strike, itertools.count(1)))
        return
    most = 512
    while count:
        number = random.randint(1, most)
        if verdict := strike(number):
            count -= 1
            yield verdict
        else:
            require(number > 1, "the saboteur sees no call")
            most = number // 2


def sabotaging_the_program(name):
    def fault(new, count):
        def strike(number):
            trial = new()
            # Where each event is two writes, a few stand for all.
            rounds = 12 if name != "pages" and not trial.form.is_mapped else 6000
            trial.start(2, rounds, env=trial.sabotage(name, number, "stress_workload")).wait()
            if not trial.witness.exists():
                return trial.check_unharmed()
            if name != "kill":
                trial.check_unharmed()
            return trial.judge_and_seal(was_killed=name == "kill")

        return in_turn(strike, new().random, count)

    return fault


def sabotaging_run(name):
    """`run` strikes while it folds, seals or sums up, or before it has started the program."""

    def fault(new, count):
        def strike(number):
            trial = new()
            env = trial.sabotage(name, number, "vramscope")
            trial.start(1, few_rounds(trial, name), env=env, flags=SHALLOW).wait()
            if not trial.witness.exists():
                return trial.check_unharmed()
            if not trial.pid and trial.run.status == 2 and trial.run.stderr:
                return "refused"
            was_killed = name == "kill"
            trial.check_unharmed(
                trial.run.statuses.get(trial.pid, EXIT_STATUS) if was_killed else None
            )
            return trial.judge_and_seal()

        return in_turn(strike, new().random, count)

    return fault


def died_in_elfutils(trial, result):
    """libdw does not survive the failure of some of its own allocations; see docs/limits.md."""
    return result.status not in (0, 2) and os.access(trial.witness, os.X_OK)


def require_clean_error(result, *causes):
    is_clean = result.status == 2 and any(cause in result.stderr.lower() for cause in causes)
    require(is_clean, "it ends with", result.status, result.stderr)


def sabotaging_seal(name):
    def fault(new, count):
        trial = new()
        trial.leave_unsealed(1, few_rounds(trial, name))
        trial.judge_and_seal()
        whole = trial.last_report

        def strike(number):
            trial.unseal()
            env = trial.sabotage(name, number, "vramscope")
            result = trial.vramscope("seal", trial.folder, env=env).wait()
            if not trial.witness.exists():
                return None
            has_died = died_in_elfutils(trial, result)
            if name != "kill" and result.status != 0 and not has_died:
                require_clean_error(result, "memory" if name != "full" else "no space")
            verdict = trial.judge_and_seal()
            require(trial.last_report == whole, f"failure {number} changes the sealed report")
            return "libdw died" if has_died else verdict

        return in_turn(strike, trial.random, count)

    return fault


def sabotaging_report(name):
    def fault(new, count):
        trial = new()
        trial.leave_unsealed(1, few_rounds(trial, name))
        trial.judge()
        whole = trial.last_report

        def strike(number):
            env = trial.sabotage(name, number, "vramscope")
            result = trial.vramscope("report", "--json", trial.folder, env=env).wait()
            if not trial.witness.exists():
                return None
            if died_in_elfutils(trial, result):
                return "libdw died"
            if result.status != 0:
                require_clean_error(result, "memory")
                return "refused"
            require(json.loads(result.stdout) == whole, f"failure {number} changes the report")
            return "exact"

        return in_turn(strike, trial.random, count)

    return fault


def repeated(strike):
    return lambda new, count: (strike(new()) for _ in range(count))


@repeated
def full_disk(trial):
    """A real one: a small tmpfs that no other process sees. What is on it is copied out."""
    trial.folder.mkdir()
    size = f"size={4 * int(600 ** trial.random.random())}k"
    shell = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f'mount -t tmpfs -o {size} tmpfs "$0"'
    if subprocess.run([*shell, mount, trial.folder], capture_output=True).returncode != 0:
        return SKIPPED
    script = f'{mount} && "$@"; status=$?; cp -a "$0" "$0.copy"; exit $status'
    trial.start(*shape(trial), trial.random.choice([0, 2]), prefix=[*shell, script, trial.folder])
    trial.check_unharmed()
    trial.folder = trial.folder.with_suffix(".copy")
    return trial.judge_and_seal()


@repeated
def removed_folder(trial):
    threads, rounds = shape(trial)
    trial.board[GATE] = trial.random.randint(1, rounds - 1)
    trial.board[CLOSES_DESCRIPTORS_EVERY] = trial.random.choice([0, 1000]) if threads == 1 else 0
    trial.start(threads, rounds, forks=trial.random.choice([0, 2]))
    trial.wait_at_gate()
    wait_until(lambda: shutil.rmtree(trial.folder, ignore_errors=True) or not trial.folder.exists())
    ended = trial.rows.keys() - {trial.pid}
    trial.board[GATE] = 0
    trial.check_unharmed()
    trial.deleted_by_user = ended
    return trial.judge_and_seal()


@repeated
def descriptor_limit(trial):
    """On the program alone, or on `run` too, which needs a few to start at all."""
    prefix = []
    if trial.random.random() < 0.5:
        trial.board[DESCRIPTORS] = 1 + trial.random.randint(0, 8)
    else:
        prefix = ["prlimit", f"--nofile={trial.random.randint(4, 16)}"]
    trial.start(*shape(trial), forks=trial.random.choice([0, 2]), prefix=prefix)
    trial.check_unharmed()
    return trial.judge_and_seal()


@repeated
def file_size_limit(trial):
    limit, prefix = int((3 << 20) ** trial.random.uniform(0.4, 1)), []
    if trial.random.random() < 0.5:
        trial.board[FILE_BYTES] = 1 + limit
    else:
        prefix = ["prlimit", f"--fsize={limit}"]
    trial.start(*shape(trial), forks=trial.random.choice([0, 2]), prefix=prefix)
    trial.check_unharmed()
    return trial.judge_and_seal()


@repeated
def fork_storm(trial):
    trial.start(trial.random.randint(2, 6), 2000, forks=trial.random.randint(4, 12))
    trial.check_unharmed()
    return trial.judge_and_seal()


# Name: the fault, its strikes for each form in the whole campaign, and those in the short one.
FAULTS = {
    "kill-program": (kill_program, 63, 1),
    "kill-run": (kill_run, 63, 1),
    "kill-group": (kill_group, 62, 1),
    "kill-seal": (kill_seal, 62, 1),
    "kill-program-at-each-write": (sabotaging_the_program("kill"), None, 1),
    "kill-run-at-each-write": (sabotaging_run("kill"), None, 1),
    "kill-seal-at-each-write": (sabotaging_seal("kill"), None, 1),
    "full-disk": (full_disk, 15, 1),
    "full-at-each-write-of-program": (sabotaging_the_program("full"), None, 1),
    "full-at-each-write-of-run": (sabotaging_run("full"), None, 1),
    "full-at-each-write-of-seal": (sabotaging_seal("full"), None, 1),
    "removed-folder": (removed_folder, 10, 1),
    "descriptor-limit": (descriptor_limit, 15, 1),
    "file-size-limit": (file_size_limit, 15, 1),
    "fork-storm": (fork_storm, 5, 1),
    "pages-in-program": (sabotaging_the_program("pages"), None, 1),
    "pages-in-seal": (sabotaging_seal("pages"), None, 1),
    "pages-in-report": (sabotaging_report("pages"), None, 1),
    "malloc-in-run": (sabotaging_run("malloc"), None, 1),
    "malloc-in-seal": (sabotaging_seal("malloc"), None, 1),
    "malloc-in-report": (sabotaging_report("malloc"), None, 1),
}
