"""The model of PyTorch's caching allocator, beside the real one on the CUDA double."""

import json

import pytest
from cuda_harness import UUIDS, machine
from harness import MIB, built, only, run, vramscope
from test_replay import SEEDS, allocators, replay
from test_torch_allocator import (
    CONTEXT,
    EXPANDABLE,
    alloc,
    both_kinds,
    play,  # noqa: F401
    random_calls,
    scattered,
    with_and_without_cupti,
)

pytestmark = pytest.mark.torch


def name_of(config):
    return "pytorch-expandable" if config == EXPANDABLE else "pytorch"


@pytest.mark.parametrize("seed", range(17, 17 + SEEDS))  # these need second address ranges
@pytest.mark.parametrize(
    ("device_mib", "most_live", "largest_mib"),
    [(16384, 200, 3), (16384, 60, 100), (1024, 40, 400), (400, 150, 30)],
)
@both_kinds
def test_the_model_reserves_what_the_real_one_does_after_every_call(
    config, device_mib, most_live, largest_mib, seed
):
    calls = list(random_calls(seed, 3000, most_live, largest_mib))
    if seed % 2:  # the cache then grows old, and only a full device empties it
        calls = [call for call in calls if call != "empty"]
    script = "\n".join(calls)
    env = machine(DOUBLE_CUDA_CAPACITY_MIB=device_mib, PYTORCH_CUDA_ALLOC_CONF=config)
    real = run(built("torch_allocator"), UUIDS[0], env=env, input=script)
    kind = "expandable" if config == EXPANDABLE else "plain"
    device = device_mib * MIB
    model = run(built("torch_model"), kind, device, device - CONTEXT, input=script)
    assert (real.returncode, model.returncode) == (0, 0), real.stderr

    owns = [json.loads(line) for line in real.stdout.splitlines()]
    lines = model.stdout.splitlines()
    for number, (call, own, line) in enumerate(zip(calls, owns, lines, strict=True)):
        assert line == f"{own['ok']} {own['reserved']}", (number, call)
    refused = sum(not own["ok"] for own in owns)
    assert (refused > 0, owns[-1]["retries"] > refused) == (device_mib <= 1024,) * 2


@with_and_without_cupti
@both_kinds
def test_a_recording_is_replayed_to_its_own_peak(play, config, backends):  # noqa: F811
    """On one stream, since PyTorch does not tell a recorder which it was."""
    calls = [
        call.rsplit(" ", 1)[0] + " 0" if call.startswith("alloc") else call
        for call in random_calls(7, 600, 40, 30)
    ]
    played = play(calls, config, backends)
    result = replay(played.recording.folder)
    assert (result["model_check"]["name"], result["model_check"]["error_bytes"]) == (
        name_of(config),
        0,
    )
    outcome = allocators(result)[name_of(config)]
    assert outcome["peak_reserved_bytes"] == played.own[-1]["peak_reserved"]
    assert outcome["kind"] == "estimated" and "rounded" in outcome["reason"]


def test_the_report_foretells_nothing_from_a_model_that_does_not_fail(play):  # noqa: F811
    """The free piece is another stream's, which the recording does not show."""
    commands = [alloc(0, 800, 1), "free 0", alloc(1, 100, 1), alloc(2, 300)]
    failure = only(play(commands).memory["failures"])
    assert failure["verdict"] == "fragmentation"
    assert failure["replay"]["expandable_segments_fit"] is None


@with_and_without_cupti
@pytest.mark.parametrize(("count", "mib", "request_mib"), [(8, 100, 300), (80, 11, 200)])
def test_the_report_foretells_whether_expandable_segments_help(
    play,  # noqa: F811
    backends,
    count,
    mib,
    request_mib,
):
    commands = [*scattered(count, mib, segment_mib=count * mib), alloc(count, request_mib)]
    played = play(commands, backends=backends)
    helps = bool(play(commands, EXPANDABLE, backends).own[-1]["ok"])
    assert helps == (mib == 100)
    assert only(played.memory["failures"])["replay"]["expandable_segments_fit"] == helps
    assert ("requests all fit" in vramscope("report", played.recording.folder).stdout) == helps

    result = replay(played.recording.folder)
    assert result["capacity_bytes"]["value"] == 1024 * MIB - CONTEXT
    failure = allocators(result)["pytorch"]["failure"]
    assert (failure["requested_bytes"], failure["failed_when_recorded"]) == (
        request_mib * MIB,
        True,
    )
