"""One run of the workload, in a session and a folder of its own."""

import contextlib
import ctypes
import json
import mmap
import os
import re
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import oracle
from oracle import Violation, require

PATIENCE_SECONDS = 120  # after which it is a hang
RING_SIZE = "256K"
# These keep libc out of the stacks: its debug file, where installed, takes thousands of allocations
# and most of a trial's time. The first also makes the stacks few.
SHALLOW = ("--max-frames", 2)
WITHOUT_LIBC = ("--max-frames", 9)
PR_SET_CHILD_SUBREAPER = 36

# The words of the board; see workload.c.
ROW_COUNT, GATE, DESCRIPTORS, FILE_BYTES, CLOSES_DESCRIPTORS_EVERY, PAUSES_EVERY = range(6)
ROW_WORDS, ROWS = 8, 1024


def adopt_orphans():
    """So that a program whose `run` was killed can still be waited for."""
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        require(time.monotonic() < deadline, "it hangs")
        time.sleep(0.001)


@dataclass(frozen=True)
class Form:
    """A way to write a trace."""

    is_ring: bool
    is_mapped: bool

    def __str__(self):
        return f"{'ring' if self.is_ring else 'plain'}, {'' if self.is_mapped else 'un'}mapped"


class Job:
    """A command that leads a session, and all that it starts. Nothing else is ever signalled."""

    def __init__(self, command, env):
        self.leader = subprocess.Popen(
            [str(word) for word in command],
            env=os.environ | {name: str(text) for name, text in env.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        self.statuses = {}

    def has_ended(self):
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self.leader.pid, flags) is not None

    def kill(self, pid):
        """The descriptor pins the process while it is checked to be this job's."""
        with contextlib.suppress(ProcessLookupError):
            handle = os.pidfd_open(pid)
            try:
                if os.getsid(pid) == self.leader.pid:
                    signal.pidfd_send_signal(handle, signal.SIGKILL)
            finally:
                os.close(handle)

    def kill_all(self):
        """The group's number is this job's for as long as one of its members is not reaped."""
        with contextlib.suppress(ChildProcessError):
            os.waitid(os.P_PGID, self.leader.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            os.killpg(self.leader.pid, signal.SIGKILL)

    def reap_orphans(self):
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-self.leader.pid, 0)
                self.statuses[pid] = os.waitstatus_to_exitcode(status)

    def wait(self):
        if self.leader.returncode is not None:
            return self
        try:
            self.stdout, self.stderr = self.leader.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.abandon()
            raise Violation(f"it hangs: {self.leader.args}") from None
        self.status = self.leader.returncode
        self.reap_orphans()
        return self

    def abandon(self):
        if self.leader.returncode is None:
            self.kill_all()
            self.leader.communicate()
            self.reap_orphans()


class Trial:
    def __init__(self, build, scratch, form, random):
        self.build, self.scratch, self.form, self.random = build, Path(scratch), form, random
        self.folder = self.scratch / "trace"
        self.witness = self.scratch / "witness"
        self.jobs = []
        self.deleted_by_user = set()  # processes that had ended when their traces were removed
        with (self.scratch / "board").open("w+b") as file:
            file.truncate(8 * ROW_WORDS * (1 + ROWS))
            self.board = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")

    def close(self):
        for job in self.jobs:
            job.abandon()

    def spawn(self, *command, env=None):
        self.jobs.append(Job(command, env or {}))
        return self.jobs[-1]

    def vramscope(self, *arguments, env=None, prefix=()):
        return self.spawn(*prefix, self.build / "bin/vramscope", *arguments, env=env)

    def sabotage(self, fault, number, program):
        """The environment in which saboteur.c strikes."""
        self.witness.unlink(missing_ok=True)
        return {
            "LD_PRELOAD": self.build / "tests/libstress_saboteur.so",
            "SABOTAGE": f"{fault} {number} {program}",
            "SABOTAGE_WITNESS": self.witness,
        }

    def start(self, threads, rounds, forks=0, env=None, prefix=(), flags=None):
        """Starts the workload under `run`. A ring that overflows is judged by its counts alone, so
        most are paced for their folder to keep up."""
        if self.form.is_ring and self.form.is_mapped and self.random.random() < 0.75:
            self.board[PAUSES_EVERY] = 120 // threads
        flags = flags or (WITHOUT_LIBC if self.random.random() < 0.9 else ())
        self.threads, self.rounds = threads, rounds
        flags = [
            "--backends",
            "none",
            *flags,
            *(["--ring", RING_SIZE] if self.form.is_ring else []),
        ]
        workload = [self.build / "tests/stress_workload", self.scratch / "board"]
        env = (env or {}) | ({} if self.form.is_mapped else {"VRAMSCOPE_NO_MAPPING": 1})
        words = ["run", "-o", self.folder, *flags, "--", *workload, threads, rounds, forks]
        self.run = self.vramscope(*words, env=env, prefix=prefix)
        return self.run

    @property
    def pid(self):
        """The workload's; 0 until it has started."""
        return self.board[ROW_WORDS]

    @property
    def rows(self):
        starts = range(ROW_WORDS, ROW_WORDS * (1 + self.board[ROW_COUNT]), ROW_WORDS)
        rows = [self.board[start : start + 2 + self.threads].tolist() for start in starts]
        return {pid: oracle.Row(parent, returned) for pid, parent, *returned in rows if pid}

    def wait_at_gate(self):
        gate = self.board[GATE]
        wait_until(
            lambda: (
                self.pid in self.rows
                and all(
                    oracle.states()[n].allocations == gate for n in self.rows[self.pid].returned
                )
            )
        )

    def check_unharmed(self, status=None):
        """The program's output and exit status are what they would have been."""
        self.run.wait()
        status = self.run.status if status is None else status
        require(status == oracle.EXIT_STATUS, "the exit status is", status, self.run.stderr)
        expected = oracle.output_of(self.threads, self.rounds)
        require(self.run.stdout == expected, "the output is", repr(self.run.stdout))

    def report(self):
        """Without a trace, `report` must say just that."""
        result = self.vramscope("report", "--json", self.folder).wait()
        if result.status == 2 and not any(self.folder.glob("[!.]*")):
            return {"processes": []}
        require(result.status == 0, "`report` fails:", result.status, result.stderr)
        return json.loads(result.stdout)

    def judge(self, was_killed=False):
        complaints = len(re.findall("goes on unrecorded|go unrecorded", self.run.stderr))
        if "runs without being recorded" in self.run.stderr:
            complaints = ROWS
        self.last_report = self.report()
        return oracle.judge(
            self.last_report, self.rows, was_killed, complaints, self.deleted_by_user
        )

    def judge_and_seal(self, was_killed=False):
        """The folder is right as it lies, and `seal` takes it and keeps it right."""
        verdict = self.judge(was_killed)
        if not any(self.folder.glob("[!.]*")):
            return verdict
        result = self.vramscope("seal", self.folder).wait()
        is_done = result.status == 0 and " 0 still being written, 0 failed" in result.stderr
        require(is_done, "`seal` fails:", result.stderr)
        litter = [path.name for path in self.folder.glob("[!.]*") if path.suffix != ".vrs"]
        require(not litter, "`seal` leaves", litter)
        if "sealed 0 traces" not in result.stderr:
            require(self.judge(was_killed) == verdict, "sealing changed the verdict")
        return verdict

    def leave_unsealed(self, threads, rounds, forks=0):
        """Records, and keeps a copy of the folder as a killed `run` leaves it."""
        self.board[GATE] = rounds - 1
        self.start(threads, rounds, forks, flags=SHALLOW)
        self.wait_at_gate()
        self.run.kill(self.run.leader.pid)
        self.board[GATE] = 0
        self.check_unharmed(self.run.wait().statuses[self.pid])
        shutil.copytree(self.folder, self.scratch / "unsealed")

    def unseal(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self.scratch / "unsealed", self.folder)
