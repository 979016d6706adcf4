"""The account that adds up, and what a failure is explained with."""

import pytest
import vrsfile as vrs
from harness import MIB, only, value, vramscope
from traces import new_scene, peaks, shares, sites, terms

scene = pytest.fixture(new_scene, name="scene")

BASE = 0x7F0000000000
DRIVER = ("/lib/libcuda.so.1", "cuMemAlloc_v2")
NCCL = ("/env/nvidia/nccl/lib/libnccl.so.2", None)
JAX = ("/env/jax_plugins/xla_cuda12/xla_cuda_plugin.so", "tsl::BFCAllocator::Extend(int)")
C10 = "/env/torch/lib/libc10_cuda.so"
PINNED_CACHE = (
    "at::CachingHostAllocatorImpl<c10::cuda::CUDAStream, at::HostBlock<c10::cuda::CUDAStream> >"
    "::allocate(unsigned long)"
)


@pytest.fixture
def driver(scene):
    return scene.heap("driver", flags=vrs.DRIVER)


@pytest.fixture
def pool(scene):
    return scene.heap("pool", flags=vrs.CACHING | vrs.TENSORS)


def take(scene, heap, block, size, *frames, **values):
    stack = scene.native_stack(DRIVER, *frames, ("/bin/app", "main"))
    scene.alloc(heap, block, size, stack=stack, **values)


def text(scene):
    return vramscope("report", scene.save()).stdout


def table(scene):
    """The account's rows, with single spaces."""
    lines = text(scene).split("The account\n")[1].split("\n\n")[0].splitlines()
    return [" ".join(line.split()) for line in lines]


@pytest.mark.parametrize(
    ("frames", "name"),
    [
        ([NCCL, ("/env/torch/lib/libtorch_cuda.so", None)], "NCCL"),
        ([("/env/torch/lib/libtorch_cuda.so", "ncclCommInitRank")], "NCCL"),
        ([("/opt/rocm/lib/librccl.so.1", "ncclCommInitRank")], "RCCL"),
        ([("/lib/libcublasLt.so.13", None), ("/lib/libcublas.so.13", None)], "cuBLASLt"),
        ([("/lib/libcublas.so.13", None), ("/lib/libcusolver.so.12", None)], "cuBLAS"),
        ([("/lib/libcudnn_graph.so.9", None)], "cuDNN"),
        ([("/lib/libnvshmem_host.so.3", None)], "NVSHMEM"),
        ([("/lib/libucp.so.0", None), ("/lib/libmpi.so.40", None)], "UCX"),
        ([("/opt/rocm/lib/libMIOpen.so.1", None)], "MIOpen"),
        ([("/lib/libhelper.so", "grab"), ("/lib/libnvinfer.so.10", None)], "TensorRT"),
        ([("/lib/libown.so.3", "cudaMalloc"), ("/lib/libuser.so", "grab")], "libuser.so"),
        ([("/bin/app", "grab"), ("/lib/libgomp.so.1", None)], "the program"),
    ],
)
def test_a_block_is_its_librarys_or_its_callers(scene, driver, frames, name):
    take(scene, driver, BASE, MIB, *frames)
    assert shares(scene.memory()["account_at_peak"]) == {name: MIB}


def test_a_pool_that_takes_memory_through_a_library_is_still_the_pool(scene, driver):
    take(scene, driver, BASE, MIB, NCCL, JAX)
    assert shares(scene.memory()["account_at_end"], "opaque_pools") == {"JAX": MIB}


def test_each_moment_has_its_own_account(scene, driver, pool):
    take(scene, driver, BASE, 1000)
    take(scene, driver, 2 * BASE, 200, NCCL)
    take(scene, driver, 3 * BASE, 30, JAX)
    scene.alloc(pool, BASE, 600)
    scene.sample(scene.gpu, process=1234)
    scene.free(pool, BASE)
    scene.alloc(pool, BASE, 100)
    scene.failure(pool, 5000)
    scene.free(driver, 2 * BASE)
    scene.sample(scene.gpu, process=1037)
    memory = scene.memory()
    accounts = [memory["account_at_peak"], memory["account_at_end"]]
    accounts.append(only(memory["failures"])["account"])
    assert [list(terms(account).values()) for account in accounts] == [
        [600, 400, 200, 30, 4],
        [100, 900, 0, 30, 7],
        [100, 900, 200, 30, 4],
    ]
    assert table(scene) == [
        "peak end last failure",
        "600 B 100 B 100 B tensors",
        "400 B 900 B 900 B cached by pools",
        "200 B 0 B 200 B NCCL",
        "30 B 30 B 30 B JAX's pool",
        "4 B 7 B 4 B unexplained",
        "1.21 KiB 1.01 KiB 1.21 KiB in all, by the driver's count",
    ]


def test_a_total_between_samples_is_an_estimate(scene, driver):
    scene.alloc(driver, BASE, 100)
    scene.sample(scene.gpu, process=90)
    scene.alloc(driver, 2 * BASE, 50)
    account = scene.memory()["account_at_peak"]
    assert (value(account["driver_bytes"]), account["driver_bytes"]["kind"]) == (140, "estimated")
    assert terms(account)["unexplained"] == -10
    assert "-10 B -10 B unexplained" in table(scene)


def test_tensors_are_told_by_their_heap_even_with_no_stacks(scene, driver, pool):
    scene.alloc(driver, BASE, 1000)
    scene.alloc(driver, 2 * BASE, 7)
    scene.alloc(pool, BASE, 600)
    account = terms(scene.memory()["account_at_peak"])
    assert account == {"tensor": 600, "cached": 400, "library": 7, "opaque": 0}


def test_with_an_opaque_pool_the_peak_is_when_the_most_was_held(scene, driver):
    take(scene, driver, BASE, 10, NCCL)
    take(scene, driver, 2 * BASE, 1000, JAX)
    scene.sample(scene.gpu, process=1015)
    scene.free(driver, 2 * BASE)
    account = terms(scene.memory()["account_at_peak"])
    assert account == {"library": 10, "opaque": 1000, "unexplained": 5}


@pytest.mark.parametrize("goes_on", [False, True])
def test_the_end_is_before_the_last_teardown(scene, driver, goes_on):
    scene.alloc(driver, BASE, 100)
    scene.event("heap_end", heap=driver)
    if goes_on:
        scene.alloc(scene.heap("again", flags=vrs.DRIVER), BASE, 5)
    assert terms(scene.memory()["account_at_end"])["library"] == (5 if goes_on else 100)


def test_what_cannot_be_known_says_why(scene, pool):
    scene.totals(pool, reserved=1000)
    scene.alloc(pool, BASE, 600)
    account = scene.memory()["account_at_peak"]
    assert terms(account) == {"tensor": 600, "cached": 400}
    assert account["cached_bytes"]["kind"] == "observational"
    assert table(scene)[-2:] == [
        "unknown unknown other libraries: the driver's calls were not traced",
        "unknown unknown unexplained: the trace holds no sample of the driver's total",
    ]


@pytest.mark.parametrize("flags", [vrs.DRIVER, vrs.TENSORS])
def test_one_holder_and_no_sample_need_no_table(scene, flags):
    scene.alloc(scene.heap(flags=flags), BASE, 100, "grab")
    assert "The account" not in text(scene)


def test_the_smallest_libraries_share_a_row(scene, driver):
    for size in range(1, 8):
        take(scene, driver, size * BASE, size, (f"/lib/lib{size}.so", None))
    assert table(scene)[5:7] == ["3 B 3 B lib3.so", "3 B 3 B all other libraries"]


@pytest.mark.parametrize(
    ("frame", "flags", "pools"),
    [
        ((C10, None), 0, ["PyTorch"]),
        (("/env/torch/lib/libc10_hip.so", None), 0, ["PyTorch"]),
        ((C10, None), vrs.CACHING, []),
        (("/env/torch/lib/libtorch_cuda.so", PINNED_CACHE), 0, ["PyTorch"]),
    ],
)
def test_pytorchs_other_pools_and_stripped_builds(scene, frame, flags, pools):
    take(scene, scene.heap(flags=vrs.DRIVER | flags), BASE, MIB, frame)
    memory = scene.memory()
    assert [pool["library"] for pool in memory["opaque_pools"]] == pools
    assert memory["account_at_peak"]["tensor_bytes"].get("value") == (None if pools else MIB)


def test_a_segment_of_a_stripped_pytorch_is_one_before_any_tensor(scene, driver, pool):
    take(scene, driver, BASE, MIB, (C10, None))
    memory = scene.memory()
    assert (memory["opaque_pools"], peaks(memory)) == ([], (0, MIB))


def segment(scene, driver, address, size, is_mapped):
    scene.alloc(driver, address + is_mapped, size, flags=vrs.HANDLE * is_mapped)
    if is_mapped:
        scene.event("map", heap=driver, block=address + 1, address=address, bytes=size)


@pytest.mark.parametrize(("is_mapped", "piece"), [(False, 70), (True, 130)])
def test_only_mapped_segments_join(scene, driver, pool, is_mapped, piece):
    for address in BASE, BASE + 100:
        segment(scene, driver, address, 100, is_mapped)
    scene.alloc(driver, 2 * BASE, 5000, "not the pool's")
    scene.alloc(pool, BASE, 30)
    scene.alloc(pool, BASE + 160, 40)
    scene.failure(pool, 9000)
    assert value(only(scene.memory()["failures"])["largest_free_bytes"]) == piece


def test_a_piece_that_was_passed_over_is_another_streams(scene, driver, pool):
    scene.alloc(driver, BASE, 1000)
    scene.alloc(pool, BASE, 1)
    scene.failure(driver, 2048)
    scene.failure(pool, 500)
    failure = only(scene.memory()["failures"])
    assert failure["verdict"] == "fragmentation" and "for this stream" in failure["explanation"]


def test_a_block_that_reaches_into_a_new_segment_is_a_recovery(scene, driver):
    pool = scene.heap("pool")
    segment(scene, driver, BASE, 100, True)
    scene.failure(driver, 100)
    segment(scene, driver, BASE + 100, 100, True)
    scene.alloc(pool, BASE + 50, 100)
    assert only(scene.memory()["failures"])["verdict"] == "recovered"


@pytest.mark.parametrize(("line", "heaps"), [("step", ["pool"]), ("other", ["driver", "pool"])])
def test_a_pool_claims_only_a_failure_from_its_own_python_line(scene, driver, line, heaps):
    native = scene.define("module", path="/lib/libpool.so")

    def stack(function, *offsets):
        words = [word for offset in [*offsets, *range(100, 110)] for word in (native, offset)]
        parts = {"inner": scene.define("stack", rest=words), "outer": scene.stack(function)}
        scene.last_ids["join"] = scene.last_ids["stack"]  # they share their ids
        scene.last_ids["stack"] += 1
        return scene.define("join", **parts)

    scene.failure(driver, 2048, stack=stack(line, 1, 2, 3))
    scene.failure(scene.heap("pool"), 2000, stack=stack("step", 4))
    assert [failure["heap"] for failure in scene.memory()["failures"]] == heaps


@pytest.mark.parametrize(("age_ns", "verdict"), [(10**9, "other_process"), (10**10, "capacity")])
def test_a_sample_that_knows_less_keeps_what_another_just_said(scene, driver, age_ns, verdict):
    scene.sample(scene.gpu, free=100, others=900)
    scene.time += age_ns
    scene.sample(scene.device(), free=100)
    scene.failure(driver, 500)
    assert only(scene.memory()["failures"])["verdict"] == verdict


def test_the_latest_failures_list_the_largest_sites_of_their_moment(scene, driver):
    for number in range(1, 201):
        scene.alloc(driver, number * BASE, number, f"site{number}")
        scene.failure(driver, 5000)
    scene.alloc(driver, 201 * BASE, 9000, "later")
    failures = scene.memory()["failures"]
    assert [failure["held"] is not None for failure in failures] == 180 * [False] + 20 * [True]
    assert sites(failures[-1]["held"]) == {f"site{n}": (n, 1) for n in range(181, 201)}
    assert failures[-1]["held_sites_omitted"] == 180
    assert terms(failures[0]["account"])["library"] == 1
    held = text(scene).split("Held at the last failure\n")[1].split("\n\n")[0]
    assert "site200" in held and "195 other sites" in held


@pytest.mark.parametrize(
    ("nccl", "process", "words"),
    [(10, 200, "no_grad"), (900, 1100, "NCCL holds the most, 900 B"), (10, 2000, "driver's own")],
)
def test_the_remedy_points_at_the_largest_term(scene, driver, pool, nccl, process, words):
    take(scene, driver, 2 * BASE, nccl, NCCL)
    take(scene, driver, BASE, 100)
    scene.alloc(pool, BASE, 100)
    scene.sample(scene.gpu, free=0, others=0, process=process)
    scene.failure(driver, 50)
    scene.failure(pool, 50)
    assert words in only(scene.memory()["failures"])["remedy"]


@pytest.mark.parametrize("space", [vrs.HOST, vrs.PINNED])
def test_a_failure_on_the_host_says_nothing_of_devices(scene, space):
    scene.failure(scene.heap(space=space, flags=vrs.TENSORS), 1 << 40)
    failure = only(scene.memory()["failures"])
    assert "the machine's free memory" in failure["remedy"]
    assert "device" not in failure["explanation"] + failure["remedy"]


def test_recoveries_beyond_the_cap_are_still_no_crashes(scene, pool):
    for _ in range(10100):
        scene.failure(pool, 100, flags=vrs.RECOVERED)
    assert scene.memory()["recovered_failures"] == 10100
    page = text(scene)
    assert page.index("earlier failure") > page.index("Recovered from") and "FAILED" not in page
