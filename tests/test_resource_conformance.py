"""The conformance suite in programs/resource/conformance, over every resource."""

import re

import pytest
from cuda_harness import MAIN_VERSION, VERSIONS, machine, memories
from harness import MIB, built, run, value
from opencl_harness import MAY_LEAK

GPU_KINDS = ["device", "async", "managed", "pinned"]
TWO_DEVICES = {"POCL_DEVICES": "pthread pthread"}


def environment(runtime, version=MAIN_VERSION):
    return {
        "host": {},
        "opencl": MAY_LEAK | TWO_DEVICES,
        "cuda": machine(version, DOUBLE_CUDA_CONTENTS=1),
        "hip": {"LD_LIBRARY_PATH": built("hip"), "HIP_VISIBLE_DEVICES": "0,1"},
    }[runtime]


def suite(runtime, *arguments, version=MAIN_VERSION):
    return run(built(f"conformance_{runtime}"), *arguments, env=environment(runtime, version))


def assert_passes(result):
    failed = [line for line in result.stdout.splitlines() if "FAILED" in line]
    assert result.returncode == 0, "\n".join([*failed, result.stderr])
    assert int(re.search(r"PASSED  \] (\d+)", result.stderr)[1]) > 200


@pytest.mark.threads
def test_the_host():
    assert_passes(suite("host", "host"))


@pytest.mark.parametrize(("kind", "device"), [("coarse", 0), ("fine", 1)])
def test_real_opencl(kind, device):
    assert_passes(suite("opencl", kind, device))


@pytest.mark.threads
@pytest.mark.parametrize("kind", GPU_KINDS)
@pytest.mark.parametrize("runtime", ["cuda", "hip"])
def test_the_second_device_of_a_double(runtime, kind):
    assert_passes(suite(runtime, kind, 1))


@pytest.mark.parametrize("kind", ["async", "managed"])
@pytest.mark.parametrize("version", [version for version in VERSIONS if version != MAIN_VERSION])
def test_other_versions_of_cuda(version, kind):
    assert_passes(suite("cuda", kind, version=version))


def test_the_suite_notices_reuse_with_no_event():
    result = suite("hip", "device", 0, "careless", "waits_before*")
    assert result.returncode == 1
    assert "a block was overwritten before its stream had read it" in result.stderr


def test_an_out_of_order_queue_is_refused():
    result = suite("opencl", "out_of_order")
    assert result.returncode == 1
    assert "an out-of-order queue cannot be a stream" in result.stderr


@pytest.mark.parametrize(
    ("runtime", "kind", "place", "rig_bytes", "reserved_bytes"),
    [
        ("opencl", "coarse", ("managed", 1), 1024, MIB + 256),
        ("cuda", "device", ("device", 1), 0, MIB),
        ("cuda", "async", ("device", 1), 0, 32 * MIB),
        ("cuda", "managed", ("managed", 1), 0, MIB),
        ("cuda", "pinned", ("pinned", None), 2 * MIB, MIB),
    ],
)
def test_a_pool_nests_in_the_drivers_heap(record, runtime, kind, place, rig_bytes, reserved_bytes):
    """The check takes 1000 bytes from a pool of 1 MiB. OpenCL pads that on a CPU."""
    command = [built(f"conformance_{runtime}"), kind, 1, "capped_pool", "lets_the_host_in*"]
    process = record(*command, env=environment(runtime)).process
    memory = memories(process)[place]
    assert (memory["runtime"], process["warnings"]) == (runtime, [])
    assert value(memory["final_allocated_bytes"]) == rig_bytes
    assert value(memory["peak_reserved_bytes"]) == rig_bytes + reserved_bytes
    assert value(memory["peak_allocated_bytes"]) == rig_bytes + 1000
