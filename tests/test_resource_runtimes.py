"""How the CUDA and HIP resources find their runtime, and what they say when it fails."""

import shutil
from pathlib import Path

import pytest
from cuda_harness import machine
from harness import MIB, built, run

DEVICE, ASYNC, MANAGED, PINNED = range(4)
INVALID_ARGUMENT, OUT_OF_MEMORY, UNSUPPORTED, NOT_FOUND, RUNTIME = 1, 2, 5, 6, 9
HAS_CUDA = "libcuda.so.1" in run("/sbin/ldconfig", "-p").stdout
HIP_DOUBLE = built("hip") / "libamdhip64.so.5"
DOUBLES = machine() | {"HIP_VISIBLE_DEVICES": "0,1"}
DOUBLES["LD_LIBRARY_PATH"] += f":{HIP_DOUBLE.parent}"


def request(runtime, kind=DEVICE, device=0, size=MIB, env=DOUBLES, **settings):
    result = run(built("resource_request"), runtime, kind, device, size, env=env | settings)
    assert (result.returncode, result.stderr) == (0, "")
    status, message = result.stdout.split(" ", 1)
    return int(status), message.strip()


@pytest.mark.parametrize(
    ("runtime", "kind", "cause"),
    [
        ("cuda", DEVICE, "cuMemAlloc_v2 gave CUDA_ERROR_OUT_OF_MEMORY (2) on CUDA"),
        ("cuda", ASYNC, "cuMemAllocFromPoolAsync gave CUDA_ERROR_OUT_OF_MEMORY (2) on CUDA"),
        ("cuda", MANAGED, "cuMemAllocManaged gave CUDA_ERROR_OUT_OF_MEMORY (2) on CUDA"),
        ("cuda", PINNED, "cuMemHostAlloc gave CUDA_ERROR_OUT_OF_MEMORY (2) on CUDA"),
        ("hip", DEVICE, "hipMalloc gave hipErrorOutOfMemory (2) on HIP"),
        ("hip", ASYNC, "hipMallocFromPoolAsync gave hipErrorOutOfMemory (2) on HIP"),
        ("hip", MANAGED, "hipMallocManaged gave hipErrorOutOfMemory (2) on HIP"),
        ("hip", PINNED, "hipHostMalloc gave hipErrorOutOfMemory (2) on HIP"),
    ],
)
def test_lack_of_memory_names_the_call(runtime, kind, cause):
    message = f"cannot allocate {1 << 40} bytes: {cause} device 1"
    assert request(runtime, kind, 1, 1 << 40) == (OUT_OF_MEMORY, message)


@pytest.mark.unsanitized
def test_a_failure_is_not_left_as_hips_last_error():
    status, message = request("hip", size=2 * MIB, LD_PRELOAD=HIP_DOUBLE, DOUBLE_HIP_CAPACITY_MIB=1)
    assert status == OUT_OF_MEMORY
    assert "was left" not in message


def test_another_failure_is_not_lack_of_memory():
    status, message = request("hip", DOUBLE_HIP_BROKEN=1)
    assert status == RUNTIME
    assert "hipMalloc gave hipErrorIllegalAddress (700)" in message


def test_a_device_with_no_room_for_a_context():
    status, message = request("cuda", ASYNC, DOUBLE_CUDA_CAPACITY_MIB=1)
    assert status == OUT_OF_MEMORY
    assert message.startswith("cuDevicePrimaryCtxRetain gave CUDA_ERROR_OUT_OF_MEMORY")


def test_a_device_that_cannot_prefetch_is_no_error():
    assert request("cuda", MANAGED, DOUBLE_CUDA_NO_PREFETCH=1) == (0, "")


@pytest.mark.parametrize("runtime", ["cuda", "hip"])
def test_a_missing_device_and_bad_options(runtime):
    title = runtime.upper()
    message = f"there is no {title} device 2: this process sees 2"
    assert request(runtime, device=2) == (NOT_FOUND, message)
    status, message = request(runtime, **{f"{title}_VISIBLE_DEVICES": ""})
    assert status == NOT_FOUND
    assert message.startswith(f"{title} sees no device")
    assert request(runtime, device=-1)[0] == request(runtime, kind=4)[0] == INVALID_ARGUMENT


@pytest.mark.skipif(HAS_CUDA, reason="this machine has a CUDA driver")
def test_no_cuda_driver():
    status, message = request("cuda", env={"LD_LIBRARY_PATH": ""})
    assert status == NOT_FOUND
    assert message.startswith("the CUDA driver could not be loaded. Install NVIDIA's driver")
    assert "libcuda.so.1: cannot open shared object file" in message


@pytest.mark.unsanitized
@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this machine has an AMD GPU")
@pytest.mark.parametrize("kind", [DEVICE, ASYNC, MANAGED])
def test_the_real_hip_runtime_with_no_device(kind):
    """To get so far, it must have every function that the kind needs."""
    status, message = request("hip", kind, env={"LD_LIBRARY_PATH": ""})
    assert status == NOT_FOUND
    assert message.startswith("HIP sees no device: hipInit gave hipError")


def test_a_library_that_lacks_a_function(tmp_path):
    shutil.copy(built("libhip-interposer.so"), tmp_path / "libamdhip64.so.7")
    status, message = request("hip", LD_LIBRARY_PATH=tmp_path)
    assert status == UNSUPPORTED
    assert message.startswith("the HIP runtime has no hipInit")


def test_a_runtime_that_is_loaded_comes_first(tmp_path):
    """As a Python package's own copy is: under another name, and not in the global scope."""
    own = shutil.copy(HIP_DOUBLE, tmp_path / "libamdhip64-1a2b3c.so")
    shutil.copy(built("libhip-interposer.so"), tmp_path / "libamdhip64.so.7")
    assert request("hip", LOAD_FIRST=own, LD_LIBRARY_PATH=tmp_path) == (0, "")


def test_rocm_path_is_searched(tmp_path):
    """A file that is not a library hides the system's, since the loader stops at it."""
    (tmp_path / "lib").mkdir()
    for suffix in ("", ".5", ".6", ".7"):
        (tmp_path / f"libamdhip64.so{suffix}").write_text("not a library")
    status, message = request("hip", LD_LIBRARY_PATH=tmp_path, ROCM_PATH=tmp_path)
    assert status == NOT_FOUND
    assert "set ROCM_PATH" in message
    assert f"{tmp_path}/lib/libamdhip64.so.6: cannot open" in message
    shutil.copy(HIP_DOUBLE, tmp_path / "lib")
    assert request("hip", LD_LIBRARY_PATH=tmp_path, ROCM_PATH=tmp_path) == (0, "")


@pytest.mark.unsanitized
def test_a_preloaded_tool_sees_the_calls():
    env = DOUBLES | {"LD_PRELOAD": built("libhip-interposer.so")}
    result = run(built("resource_request"), "hip", DEVICE, 0, 1234, env=env)
    assert (result.returncode, result.stderr) == (0, "saw hipMalloc of 1234\n")
