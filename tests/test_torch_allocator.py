"""PyTorch's real CUDA caching allocator, on the double, as the oracle for the analysis."""

import json
import random
from dataclasses import dataclass

import checks
import pytest
import tensors
from cuda_harness import UUIDS, events, folder, machine
from harness import MIB, Recording, built, functions, only, value
from traces import peaks, shares, terms

pytestmark = pytest.mark.torch

CONTEXT = 100 * MIB
EXPANDABLE = "expandable_segments:True"
both_kinds = pytest.mark.parametrize("config", ["expandable_segments:False", EXPANDABLE])
with_and_without_cupti = pytest.mark.parametrize("backends", ["cuda,torch", "torch"])


@dataclass
class Run:
    recording: Recording
    own: list  # the allocator's figures after each command
    memory: dict

    def failures(self, heap="PyTorch's caching allocator"):
        return [failure for failure in self.memory["failures"] if failure["heap"] == heap]


@pytest.fixture
def play(record):
    """Runs the commands of programs/torch_allocator on a device of 1 GiB."""

    def play(commands, config="", backends="cuda,torch", quiet=False, **settings):
        env = machine(
            DOUBLE_CUDA_CAPACITY_MIB=1024,
            PYTORCH_CUDA_ALLOC_CONF=config,
            VRAMSCOPE_CUPTI=folder() / "cupti" / "libcupti.so.13",  # and not the wheel's
            **settings,
        )
        command = [built("torch_allocator"), UUIDS[0], *(["quiet"] if quiet else [])]
        flags = ["--backends", backends]
        recording = record(*command, flags=flags, env=env, input="\n".join(commands))
        own = [json.loads(line) for line in recording.result.stdout.splitlines()]
        assert len(own) == len(commands)
        return Run(recording, own, recording.memory)

    return play


def alloc(number, mib, stream=0):
    return f"alloc {number} {int(mib * MIB)} {stream}"


def random_calls(seed, count, most_live, largest_mib):
    """Sizes from a byte up, so that both of the allocator's pools split and merge."""
    chance, live = random.Random(seed), []
    for number in range(count):
        if chance.random() < 0.03:
            yield "empty"
        elif live and chance.random() < 0.5 * len(live) / most_live + 0.2:
            yield f"free {live.pop(chance.randrange(len(live)))}"
        else:
            live.append(number)
            size = chance.choice([4096, MIB, 12 * MIB, largest_mib * MIB])
            yield f"alloc {number} {chance.randint(1, size)} {chance.randrange(3)}"


@pytest.mark.parametrize(("seed", "largest_mib"), [(1, 30), (2, 400), (3, 400)])
@with_and_without_cupti
@both_kinds
def test_the_figures_are_the_allocators_own_after_every_call(
    play, config, backends, seed, largest_mib
):
    """A failure has the account of its moment, so one is provoked after each call."""
    has_cupti = backends != "torch"
    calls = list(random_calls(seed, 600, 40, largest_mib))
    probe, heap = (f"malloc {1 << 50}", "cuda driver") if has_cupti else ("probe", "probe")
    run = play([command for call in calls for command in (call, probe)], config, backends)
    owns = run.own[::2]

    allocated, reserved = 0, 0
    for call, own, failure in zip(calls, owns, run.failures(heap), strict=True):
        account = terms(failure["account"])
        # The allocator's hooks say nothing of empty_cache until the next tensor comes or goes.
        if has_cupti or own["allocated"] != allocated or not own["ok"]:
            allocated, reserved = own["allocated"], own["reserved"]
        assert account["tensor"] == allocated, call
        assert account["tensor"] + account["cached"] == reserved, call
        if has_cupti:
            assert value(failure["account"]["driver_bytes"]) == own["nvml"]
            assert (account["library"], account["unexplained"]) == (0, CONTEXT)

    last, refused = owns[-1], sum(not own["ok"] for own in owns)
    verdicts = [failure["verdict"] for failure in run.failures()]
    assert len(verdicts) - verdicts.count("recovered") == refused
    assert run.memory["recovered_failures"] == (last["retries"] - refused if has_cupti else 0)
    assert (refused > 0, last["retries"] > refused) == (largest_mib > 30,) * 2
    assert len(run.memory["failures"]) == len(verdicts) + len(calls)

    allocated_peak, reserved_peak = peaks(run.memory)
    assert allocated_peak == last["peak_allocated"]
    assert terms(run.memory["account_at_peak"])["tensor"] == last["peak_allocated"]
    assert terms(run.memory["account_at_end"])["tensor"] == last["allocated"]
    if has_cupti and config == EXPANDABLE and refused:
        # It filled the device with handles and gave them back, and does not count those itself.
        assert last["peak_reserved"] <= reserved_peak <= 1024 * MIB - CONTEXT
    else:
        assert reserved_peak == last["peak_reserved"]
    assert run.memory["peak_reserved_bytes"]["kind"] == ("exact" if has_cupti else "observational")


@pytest.mark.parametrize("seed", [4, 5])
@both_kinds
def test_the_largest_free_piece_is_that_of_the_snapshot(play, config, seed):
    run = play(list(random_calls(seed, 1500, 60, 400)), config)
    refused = [own for own in run.own if not own["ok"]]
    final = [failure for failure in run.failures() if failure["verdict"] != "recovered"]
    assert len(final) == len(refused) > 20
    for own, failure in zip(refused[-20:], final[-20:], strict=True):
        assert value(failure["largest_free_bytes"]) == own["largest_free"]
        assert sum(site["bytes"] for site in failure["held"]) == own["allocated"]
    assert len({own["largest_free"] for own in refused[-20:]}) > 1


def scattered(count, mib, segment_mib=None):
    """Blocks side by side, of which every other one is freed."""
    one_segment = [alloc(99, segment_mib), "free 99"] if segment_mib else []
    blocks = [alloc(number, mib) for number in range(count)]
    return one_segment + blocks + [f"free {number}" for number in range(0, count, 2)]


@with_and_without_cupti
def test_fragmentation_is_named_and_its_remedy_works(play, backends):
    commands = [*scattered(8, 100, segment_mib=800), alloc(8, 300)]
    failure = only(play(commands, backends=backends).memory["failures"])
    assert (failure["verdict"], failure["requested_bytes"]) == ("fragmentation", 300 * MIB)
    assert value(failure["cached_bytes"]) == 400 * MIB
    piece = failure["largest_free_bytes"]
    assert piece.get("value") == (None if backends == "torch" else 100 * MIB)
    assert f"PYTORCH_CUDA_ALLOC_CONF={EXPANDABLE}" in failure["remedy"]
    assert play(commands, EXPANDABLE, backends).own[-1]["ok"]


def test_fragmentation_of_expandable_segments_gets_another_remedy(play):
    failure = only(play([*scattered(90, 10), alloc(90, 100)], EXPANDABLE).memory["failures"])
    assert failure["verdict"] == "fragmentation" and "on already" in failure["remedy"]
    assert value(failure["largest_free_bytes"]) == 10 * MIB


@with_and_without_cupti
@both_kinds
def test_capacity(play, config, backends):
    run = play([alloc(0, 600), alloc(1, 400)], config, backends)
    failure = only(run.memory["failures"])
    assert (failure["verdict"], failure["requested_bytes"]) == ("capacity", 400 * MIB)
    assert (failure["error"], value(failure["free_bytes"])) == ("torch.OutOfMemoryError", 324 * MIB)
    assert "76.0 MiB too little" in failure["explanation"] and "no_grad" in failure["remedy"]
    assert ("were not measured" in failure["explanation"]) == (backends == "torch")
    assert "main" in functions(failure) and only(failure["held"])["bytes"] == 600 * MIB
    others = {"library": 0, "opaque": 0, "unexplained": CONTEXT} if backends != "torch" else {}
    assert terms(failure["account"]) == {"tensor": 600 * MIB, "cached": 0} | others
    assert "FAILED to allocate 400 MiB (capacity)" in run.recording.result.stderr


@both_kinds
def test_a_retry_that_succeeds_is_no_crash(play, config):
    """With expandable segments, the last tensor begins in a handle from before the failure."""
    run = play([alloc(0, 30), alloc(1, 600, stream=1), "free 1", alloc(2, 500)], config)
    failure = only(run.memory["failures"])
    assert (run.own[-1]["retries"], run.memory["recovered_failures"]) == (1, 1)
    assert (failure["verdict"], failure["requested_bytes"]) == ("recovered", 500 * MIB)
    summary = run.recording.result.stderr
    assert "recovered from 1 failed allocation" in summary and "FAILED" not in summary


@with_and_without_cupti
@both_kinds
def test_the_memory_fraction_is_a_limit(play, config, backends):
    run = play(["fraction 0.25", alloc(0, 200), alloc(1, 100)], config, backends)
    failure = only(run.memory["failures"])
    assert failure["verdict"] == "limit" and "set_per_process_memory_fraction" in failure["remedy"]


@both_kinds
def test_another_process(play, config):
    commands = [alloc(0, 200), alloc(1, 200)]
    failure = only(play(commands, config, DOUBLE_CUDA_OTHERS_MIB=600).memory["failures"])
    assert failure["verdict"] == "other_process"
    assert value(failure["other_processes_bytes"]) == 600 * MIB

    failure = only(play(commands, config, "torch", DOUBLE_CUDA_OTHERS_MIB=600).memory["failures"])
    assert failure["verdict"] == "capacity" and "The most, 700 MiB" in failure["remedy"]


@both_kinds
def test_a_call_past_the_allocator_fails_beside_its_cache(play, config):
    commands = [f"malloc {50 * MIB}", alloc(0, 800), "free 0", f"malloc {200 * MIB}"]
    run = play(commands, config)
    failure = only(run.memory["failures"])
    assert failure["verdict"] == "fragmentation" and "empty_cache" in failure["remedy"]
    assert shares(failure["account"]) == {"the program": 50 * MIB}
    for account in failure["account"], run.memory["account_at_end"]:
        assert terms(account)["cached"] == 800 * MIB
        assert value(account["driver_bytes"]) == run.own[-1]["nvml"]
    assert play([*commands[:-1], "empty", commands[-1]], config).own[-1]["ok"]


def test_handles_that_never_hold_a_tensor_are_not_allocations(play):
    run = play([alloc(0, 1100)], EXPANDABLE)
    sizes = [event["bytes"] for event in events(run.recording, "alloc")]
    assert sizes[0] == 2 * MIB  # the probe for a fabric
    assert sizes[1:] == 2 * 46 * [20 * MIB]
    assert (run.memory["allocations"], peaks(run.memory)) == (0, (0, 920 * MIB))
    assert "The request alone" in only(run.memory["failures"])["remedy"]


@both_kinds
def test_without_the_torch_back_end_it_is_a_pool_that_cannot_be_seen_into(play, config):
    commands = [alloc(0, 600, stream=1), "free 0", alloc(1, 500), alloc(2, 500), alloc(3, 20)]
    run = play(commands, config, "cuda")
    assert [own["ok"] for own in run.own] == [1, 1, 1, 0, 1]
    assert [f["verdict"] for f in run.memory["failures"]] == ["recovered", "unknown"]
    pool = only(run.memory["opaque_pools"])
    assert (pool["library"], pool["remedy"]) == ("PyTorch", "add torch to --backends")
    assert run.memory["peak_allocated_bytes"]["status"] == "unavailable"
    reserved = run.own[-1]["reserved"]
    account = terms(run.memory["account_at_end"])
    assert account == {"library": 0, "opaque": reserved, "unexplained": CONTEXT}


@pytest.mark.parametrize(
    "settings", [{"config": "backend:cudaMallocAsync"}, {"PYTORCH_NO_CUDA_MEMORY_CACHING": 1}]
)
def test_tensors_that_go_straight_to_the_driver_are_in_use(play, settings):
    run = play([alloc(0, 30), alloc(1, 10), "free 0"], quiet=True, **settings)
    assert (run.memory["opaque_pools"], peaks(run.memory)[0]) == ([], 40 * MIB)
    account = terms(run.memory["account_at_end"])
    assert (account["tensor"], account["library"]) == (10 * MIB, 0)


@both_kinds
def test_the_checks_of_the_gpu_tests_hold_here(play, config):
    run = play([alloc(1, 300), alloc(2, 5), "free 1", alloc(3, 40)], config)
    reading = {"pid": 1, "used": 0, "processes": []}
    stated = {
        "torch": {"peak_allocated": 305 * MIB, "reserved": run.own[-1]["reserved"]},
        "start": reading,
        "end": reading | {"used": run.own[-1]["reserved"] + CONTEXT},
    }
    made = checks.Checks()
    tensors.compare_figures(made, stated, run.memory, sees_driver=True)
    assert (len(made.all), made.faults) == (3, [])


@both_kinds
@with_and_without_cupti
def test_free_memory_too_small_for_a_segment_is_no_fragmentation(play, config, backends):
    failure = only(play([alloc(1, 920), alloc(2, 3)], config, backends).failures())
    assert (failure["verdict"], value(failure["free_bytes"])) == ("capacity", 4 * MIB)
    assert "grows by 20.0 MiB" in failure["explanation"]
