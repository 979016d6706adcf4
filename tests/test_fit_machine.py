"""The capacities that `vramscope fit` finds by itself: on doubles, and in made-up /sys trees."""

import os

import cuda_harness
import hip_harness
import pytest
from fit_harness import GIB, fit, fit_text, write_model
from harness import MIB, built, only, value, vramscope
from opencl_harness import over

VISIBILITY = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


class Machine:
    """Has 64 GiB, of which 48 are free, and no GPU until a test gives it one."""

    def __init__(self, folder):
        self.root = folder / "root"
        self.model = write_model(folder / "model")
        self.write("proc/meminfo", f"MemTotal: {64 << 20} kB\nMemAvailable:  {48 << 20} kB")
        self.write("dev/dri/card0", "")
        for library in ("libcuda.so.1", "libamdhip64.so", *(f"libamdhip64.so.{n}" for n in "567")):
            self.write(f"lib/{library}", "hides the real one")
        self.env = {
            "VRAMSCOPE_MACHINE_ROOT": self.root,
            "LD_LIBRARY_PATH": self.root / "lib",
            "ROCM_PATH": self.root,
            "OCL_ICD_VENDORS": self.root / "proc",
        }

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")

    def fit(self, *flags, **env):
        return fit(*flags, self.model, env=self.env | env)

    def text(self, *flags, **env):
        return fit_text(*flags, self.model, env=self.env | env)

    def devices(self, *flags, **env):
        return self.fit(*flags, **env)["placement"]["devices"]

    def add_amd_gpu(self, node, gib, is_passed_in=True):
        minor = 127 + node
        properties = f"simd_count 304\nunique_id {0xABC0 + node}\ndrm_render_minor {minor}"
        self.write(f"sys/class/kfd/kfd/topology/nodes/{node}/properties", properties)
        self.write(f"sys/class/drm/renderD{minor}/device/mem_info_vram_total", gib * GIB)
        self.write(f"sys/class/drm/renderD{minor}/device/mem_info_vram_used", GIB)
        if is_passed_in:
            self.write(f"dev/dri/renderD{minor}", "")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for name in VISIBILITY:
        monkeypatch.delenv(name, raising=False)
    return Machine(tmp_path)


def sizes(memory):
    return value(memory["capacity_bytes"]), value(memory["free_bytes"])


def test_with_no_gpu_the_answer_is_for_the_cpu_and_says_so(machine):
    answer = machine.fit()
    assert answer["verdict"] == "fits" and answer["placement"]["cpu"]
    assert sizes(only(answer["placement"]["devices"])) == (64 * GIB, 48 * GIB)
    assert "no GPU was found" in machine.text()
    counted_once = machine.fit("--host-memory", "10M", "--offload", "--disk-space", 0)
    assert counted_once["verdict"] == "does_not_fit"


def test_this_very_machine(machine):
    placement = fit("--cpu", machine.model)["placement"]
    total, free = sizes(placement["host"])
    assert 0 < free <= total <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert 0 < value(placement["disk"]["free_bytes"]) <= value(placement["disk"]["capacity_bytes"])


def test_a_machine_that_cannot_be_read_is_an_error(machine):
    (machine.root / "proc/meminfo").unlink()
    result = vramscope("fit", machine.model, env=machine.env)
    assert result.returncode == 2 and "--device-memory" in result.stderr


def test_cgroup_2_takes_the_tightest_ancestor_and_not_the_page_cache(machine):
    machine.write("proc/self/cgroup", "0::/job/step")
    machine.write("proc/self/mountinfo", "30 25 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw")
    machine.write("cg/job/step/memory.max", "max")
    machine.write("cg/job/memory.max", 8 * GIB)
    machine.write("cg/job/memory.current", 7 * GIB)
    machine.write("cg/job/memory.stat", f"file 9\ninactive_file {4 * GIB}\nactive_file {GIB}")
    assert sizes(only(machine.devices())) == (8 * GIB, 6 * GIB)


@pytest.mark.parametrize(
    ("limit", "expected"), [(4 * GIB, (4, 2)), (100 * GIB, (64, 48)), (2**63 - 4096, (64, 48))]
)
def test_cgroup_1_in_a_container(machine, limit, expected):
    machine.write("proc/self/cgroup", "5:cpu:/other\n4:blkio,memory:/docker/abc\n0::/")
    mount = "40 36 0:36 /docker/abc /cg/memory ro - cgroup cgroup rw,blkio,memory"
    machine.write("proc/self/mountinfo", mount)
    machine.write("cg/memory/memory.limit_in_bytes", limit)
    machine.write("cg/memory/memory.usage_in_bytes", 3 * GIB)
    machine.write("cg/memory/memory.stat", f"inactive_file 7\ntotal_inactive_file {GIB}")
    assert sizes(machine.fit()["placement"]["host"]) == tuple(gib * GIB for gib in expected)


def test_cgroup_1_tells_of_a_limit_above_the_mount(machine):
    machine.write("proc/self/cgroup", "4:memory:/")
    machine.write("proc/self/mountinfo", "40 36 0:36 / /cg ro - cgroup cgroup rw,memory")
    machine.write("cg/memory.limit_in_bytes", 2**63 - 4096)
    machine.write("cg/memory.stat", f"cache 0\nhierarchical_memory_limit {2 * GIB}")
    assert sizes(machine.fit()["placement"]["host"]) == (2 * GIB, 2 * GIB)


def test_offloading_leaves_the_host_a_margin(machine):
    machine.write("proc/meminfo", f"MemTotal: {64 << 20} kB\nMemAvailable: {1 << 20} kB")
    assert machine.fit("--device-memory", "15M")["placement"]["strategy"] == "disk_streaming"


def test_cuda_devices_are_those_that_are_visible(machine):
    env = cuda_harness.machine(DOUBLE_CUDA_OTHERS_MIB=96, CUDA_VISIBLE_DEVICES="1,0")
    answer = machine.fit(**env)
    devices = answer["placement"]["devices"]
    assert [device["name"] for device in devices] == ["Double GPU B", "Double GPU A"]
    assert sizes(devices[0]) == (4096 * MIB, 4000 * MIB)
    assert answer["static_memory"]["physical_semantics"] == "separate_tiers"
    assert only(machine.devices("--devices", 1, **env))["name"] == "Double GPU B"
    assert machine.fit("--cpu", **env)["placement"]["cpu"]
    result = vramscope("fit", "--devices", 3, machine.model, env=machine.env | env)
    assert result.returncode == 2 and "2 GPUs can be seen" in result.stderr


def test_memory_that_others_hold_is_told_apart_from_a_small_device(machine):
    env = cuda_harness.machine(DOUBLE_CUDA_OTHERS_MIB=4090)
    assert machine.fit(**env)["admission"]["kind"] == "insufficient_available_memory"
    assert "if other programs gave up" in machine.text(**env)
    blind = machine.fit(**cuda_harness.machine(without=["nvml"], DOUBLE_CUDA_OTHERS_MIB=4090))
    assert blind["placement"]["devices"][0]["free_bytes"]["status"] == "unavailable"
    assert any("other programs" in text for text in blind["left_out"])


def test_an_integrated_gpu_has_the_hosts_memory_and_no_more(machine):
    env = cuda_harness.machine(
        CUDA_VISIBLE_DEVICES=0, DOUBLE_CUDA_INTEGRATED=1, DOUBLE_CUDA_CAPACITY_MIB=128 << 10
    )
    answer = machine.fit(**env)
    assert answer["static_memory"]["physical_semantics"] == "unified"
    assert sizes(only(answer["placement"]["devices"])) == (64 * GIB, 48 * GIB)


def test_hip_devices(machine):
    folder = hip_harness.needed(built("hip/libamdhip64.so.5"), "it needs HIP's headers").parent
    env = {"LD_LIBRARY_PATH": f"{folder}:{machine.root}/lib", "DOUBLE_HIP_CAPACITY_MIB": 512}
    assert [sizes(device) for device in machine.devices(**env)] == [(512 * MIB, 512 * MIB)] * 2


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, [16, 24, 48]),
        ({"HIP_VISIBLE_DEVICES": "2,0"}, [48, 16]),
        ({"CUDA_VISIBLE_DEVICES": "1,-1,0"}, [24]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-abc4,1", "HIP_VISIBLE_DEVICES": "0"}, [48]),
        ({"HIP_VISIBLE_DEVICES": "-1"}, [64]),
    ],
)
def test_amd_devices_from_sysfs(machine, env, expected):
    machine.write("sys/class/kfd/kfd/topology/nodes/0/properties", "drm_render_minor 0")
    for node, gib in enumerate([16, 24, 32, 48], 1):
        machine.add_amd_gpu(node, gib, is_passed_in=node != 3)
    assert [sizes(device)[0] // GIB for device in machine.devices(**env)] == expected
    assert sizes(machine.devices()[0]) == (16 * GIB, 15 * GIB)


def test_an_opencl_gpu_counts_and_an_opencl_cpu_is_the_host(machine):
    del machine.env["OCL_ICD_VENDORS"]
    assert machine.fit()["placement"]["cpu"]
    device = only(machine.devices(**over("discrete-gpu")))
    assert value(device["capacity_bytes"]) == 64 * MIB
    assert device["free_bytes"]["status"] == "unsupported"


def test_a_driver_that_crashes_is_reported(machine):
    env = machine.env | {"OCL_ICD_VENDORS": built("libdouble-crashing-driver.so")}
    result = vramscope("fit", machine.model, env=env)
    assert result.returncode == 0 and "a driver crashed" in result.stdout
    (machine.root / "dev/dri").rename(machine.root / "dev/other")
    assert "no GPU was found" in fit_text(machine.model, env=env)
