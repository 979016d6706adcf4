"""The short form of `make stress`, and that its oracle can tell right from wrong."""

import contextlib
import copy
import os
import random
import signal
import sys

import pytest
from faults import FAULTS, SKIPPED
from harness import BUILD, ROOT, run
from oracle import Violation, judge
from trial import GATE, Form, Trial

pytestmark = pytest.mark.unsanitized  # the saboteur replaces malloc


def campaign(*words):
    result = run(sys.executable, ROOT / "tests/stress/campaign.py", BUILD, *words, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_each_fault_on_a_plain_trace_and_on_a_ring():
    faults = sorted(FAULTS.keys() - {"full-disk"})
    assert f" {2 * len(faults)} strikes" in campaign("--short", *faults)


def test_a_full_disk():
    if SKIPPED in campaign("--short", "full-disk"):
        pytest.skip("a tmpfs cannot be mounted in a new namespace")


def test_each_allocation_of_a_report_fails_in_turn():
    assert "refused" in campaign("--form", "plain, mapped", "malloc-in-report")


@pytest.mark.parametrize("is_mapped", [True, False], ids=["mapped", "unmapped"])
def test_a_full_ring_that_is_killed_counts_every_lost_event(tmp_path, is_mapped):
    trial = Trial(BUILD, tmp_path, Form(is_ring=True, is_mapped=is_mapped), random.Random(1))
    with contextlib.closing(trial):
        trial.board[GATE] = 1
        trial.start(threads=3, rounds=6000)
        trial.wait_at_gate()
        os.kill(trial.run.leader.pid, signal.SIGSTOP)
        trial.board[GATE] = 5999
        trial.wait_at_gate()
        trial.run.kill(trial.pid)
        os.kill(trial.run.leader.pid, signal.SIGCONT)
        trial.run.wait()
        assert trial.judge_and_seal(was_killed=True) == "loss reported"


@pytest.mark.parametrize("limit", range(4, 12))
def test_folding_never_keeps_the_command_from_starting(tmp_path, limit):
    trial = Trial(BUILD, tmp_path, Form(is_ring=True, is_mapped=True), random.Random(1))
    trial.start(threads=1, rounds=300, prefix=["prlimit", f"--nofile={limit}"])
    trial.check_unharmed()
    trial.judge_and_seal()


def test_the_oracle_notices_what_is_missing(tmp_path):
    trial = Trial(BUILD, tmp_path, Form(is_ring=False, is_mapped=True), random.Random(1))
    trial.start(threads=1, rounds=300).wait()
    assert trial.judge() == "exact"
    for tamper in (
        lambda processes: processes.clear(),
        lambda processes: processes[0]["memories"][0]["outstanding"].pop(),
        lambda processes: processes[0]["memories"][0]["peak_allocated_bytes"].update(value=1),
        lambda processes: processes[0].update(lost_events=1),
        lambda processes: processes[0].update(lost_events=1, warnings=["An event was lost."]),
    ):
        report = copy.deepcopy(trial.last_report)
        tamper(report["processes"])
        with pytest.raises(Violation):
            judge(report, trial.rows, was_killed=False, complaints=0, deleted_by_user=set())
