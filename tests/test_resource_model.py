"""Seeded random use of sub-allocators, against the model in programs/resource/model.h.

A failure names its seed. `resource_model SCENARIO SUBJECT FIRST_SEED SEEDS` repeats it, or runs
more seeds than there is time for here.
"""

import pytest
from harness import built, run

PLAIN = ["pool", "arena", "fixed-size", "binning"]
STACKS = [
    "binning-on-pool",
    "pool-on-arena",
    "fixed-size-on-arena",
    "arena-on-pool",
    "adapted-pool",
]
each_subject = pytest.mark.parametrize("subject", [*PLAIN, "capped-pool", "capped-arena", *STACKS])


def check(scenario, subject, seeds):
    result = run(built("resource_model"), scenario, subject, 0, seeds)
    assert (result.returncode, result.stderr) == (0, "")


@each_subject
@pytest.mark.parametrize(
    "scenario", ["roomy", "cramped", "many-streams", "abrupt-end", "huge-sizes"]
)
def test_random_use(scenario, subject):
    check(scenario, subject, seeds=20)


@pytest.mark.parametrize("subject", PLAIN)
def test_options_near_size_max(subject):
    check("huge-options", subject, seeds=4)


@each_subject
@pytest.mark.parametrize("what", ["upstream", "events", "malloc"])
def test_each_call_fails_in_turn(what, subject):
    check(f"failing-{what}", subject, seeds=4)


@pytest.mark.threads
@each_subject
@pytest.mark.parametrize("place", ["device", "host"])
def test_threads_free_each_others_blocks(place, subject):
    check(f"threads-on-{place}", subject, seeds=4)
