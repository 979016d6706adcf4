"""The short form of `make stress`, and that its oracle can tell right from wrong."""

import copy
import random
import sys

import pytest
from harness import BUILD, ROOT, run
from oracle import Violation, judge
from trial import Form, Trial

pytestmark = pytest.mark.unsanitized  # the saboteur replaces malloc


def test_each_fault_once():
    result = run(sys.executable, ROOT / "tests/stress/campaign.py", BUILD, "--short", timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    if "skipped" in result.stdout:
        pytest.skip("all passed but the full disk: a tmpfs cannot be mounted in a new namespace")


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
