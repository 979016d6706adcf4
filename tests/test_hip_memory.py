"""The HIP back end's account of memory, on a double of the runtime."""

import pytest
from cuda_harness import KIB, device_memory, events, memories, peak_and_final
from harness import MIB, only, value
from hip_harness import DOUBLES, line_of, play
from opencl_harness import counts, place, sizes

PITCHED = [1024 * 30, 1024 * 31, 512 * 30]
ARRAYS = [4 * 100, 4 * 1000, 16 * 64 * 32, 4 * 16 * 8 * 4, 4 * (64**2 + 32**2 + 16**2)]
EVERY_ALLOCATION = {
    ("device", 0): sorted([1 * MIB, 2 * MIB, *PITCHED, *ARRAYS]),
    ("device", 1): [8 * MIB, 10 * MIB, 16 * MIB],
    ("managed", 0): [3 * MIB],
    ("pinned", None): [16 * KIB, 4 * MIB, 5 * MIB, 6 * MIB, 7 * MIB],
}


@pytest.mark.parametrize("double", DOUBLES)
@pytest.mark.parametrize("flags", [[], ["--memory-only"]], ids=["everything", "memory only"])
def test_every_allocation_has_its_size_memory_and_line(record, double, flags):
    found = memories(play(record, "every_allocation", "leak", double=double, flags=flags).process)
    assert {key: sizes(m["outstanding"]) for key, m in found.items()} == EVERY_ALLOCATION
    sites = [site for memory in found.values() for site in memory["outstanding"]]
    assert {site["stack"][0]["function"] for site in sites} == {"every_allocation"}
    assert len({place(site) for site in sites}) == len(sites)
    assert {memory["runtime"] for memory in found.values()} == {"hip"}


@pytest.mark.parametrize("double", DOUBLES)
def test_every_free_ends_its_block(record, double):
    process = play(record, "every_allocation", "free", double=double).process
    assert {key: (counts(m), peak_and_final(m)) for key, m in memories(process).items()} == {
        key: ((len(blocks), len(blocks)), (sum(blocks), 0))
        for key, blocks in EVERY_ALLOCATION.items()
    }
    assert process["warnings"] == []


def test_the_peak_and_the_leak_have_their_sites(record):
    memory = device_memory(play(record, "peak_and_leak"))
    assert (counts(memory), peak_and_final(memory)) == ((5, 4), (150 * MIB, 7 * MIB))
    assert [(site["bytes"], place(site)) for site in memory["at_peak"] + memory["outstanding"]] == [
        (size * MIB, line_of(f"ALLOCATE({size} * MIB)", "memory.c")) for size in (100, 50, 7)
    ]


def test_two_devices_have_their_own_identities(record):
    found = memories(play(record, "peer_copy").process)
    assert [found["device", ordinal]["device_uuid"] for ordinal in (0, 1)] == [
        "GPU-a0a1a2a3a4a5a6a7",
        "GPU-b0b1b2b3b4b5b6b7",
    ]


@pytest.mark.parametrize("double", DOUBLES)
@pytest.mark.parametrize("name", ["hipMalloc", "hipMallocPitch", "hipMallocAsync", "hipMemCreate"])
def test_a_failure_has_its_verdict_and_stays_the_last_error(record, double, name):
    recording = play(record, "out_of_memory", name, double=double)
    failure = only(device_memory(recording)["failures"])
    assert (failure["requested_bytes"], failure["verdict"]) == (2000 * MIB, "capacity")
    assert value(failure["free_bytes"]) == 1096 * MIB
    assert place(failure) == line_of(f"EXPECT({name}(", "memory.c")


def test_samples_have_the_capacity_and_the_free_memory(record):
    recording = play(record, "out_of_memory", "hipMalloc", DOUBLE_HIP_CAPACITY_MIB=3500)
    sample = events(recording, "sample")[-1]
    assert (sample["capacity"], sample["free"]) == (3500 * MIB, 500 * MIB)


def test_other_errors_are_no_failures_and_a_refused_free_frees_nothing(record):
    memory = only(list(memories(play(record, "other_errors").process).values()))
    assert (memory["failures"], memory["allocations"], memory["unknown_frees"]) == ([], 1, 1)
    assert peak_and_final(memory) == (MIB, MIB)


@pytest.mark.parametrize("steps", ["", "mr", "mu", "mmru", "mkur", "mrku"])
def test_virtual_memory_stays_while_it_is_held_or_mapped(record, steps):
    assert counts(device_memory(play(record, "virtual_steps", steps))) == (1, 0)


@pytest.mark.parametrize("steps", ["r", "mru", "mur", "mmruu", "mkurr", "mrkur"])
def test_virtual_memory_goes_when_it_is_released_and_unmapped(record, steps):
    memory = device_memory(play(record, "virtual_steps", steps))
    assert (counts(memory), peak_and_final(memory)) == ((1, 1), (8 * MIB, 0))


@pytest.mark.parametrize(("kept", "reserved"), [(1000, 88), (0, 16)])
def test_a_pool_reserves_more_than_its_blocks_until_it_is_trimmed(record, kept, reserved):
    memory = device_memory(play(record, "pool_cache", kept))
    assert peak_and_final(memory) == (85 * MIB, 10 * MIB)
    assert peak_and_final(memory, "reserved") == (88 * MIB, reserved * MIB)


def test_a_reset_reclaims_one_devices_blocks(record):
    found = memories(play(record, "reset").process)
    near, far = found["device", 0], found["device", 1]
    assert (peak_and_final(near), near["reclaimed_bytes"]) == ((5 * MIB, 1 * MIB), 5 * MIB)
    assert (peak_and_final(far), far["reclaimed_bytes"]) == ((2 * MIB, 2 * MIB), 0)


def test_a_captured_allocation_takes_no_memory(record):
    assert peak_and_final(device_memory(play(record, "captured_allocation"))) == (MIB, MIB)


def test_a_pool_over_the_hip_resource_nests_in_the_runtimes_block(record):
    memory = device_memory(play(record, "resource_pool"))
    assert (counts(memory), peak_and_final(memory)) == ((2, 2), (8 * MIB, 0))
    assert peak_and_final(memory, "reserved") == (64 * MIB, 0)
