"""Rehearses `make test-gpu` as far as a machine without a GPU allows, mostly on the CUDA double."""

import ast
import copy
import json
import re
import shutil
import sys
import tarfile
import time
from pathlib import Path

import cases
import checks
import pytest
import rig
import slowdown
from cuda_harness import MAIN_VERSION, machine
from harness import BUILD, MIB, ROOT, built, only, report, run
from test_captures import replay

pytestmark = pytest.mark.unsanitized

ON_DOUBLE = machine(
    VRAMSCOPE_CUPTI=built(f"cuda-{MAIN_VERSION}") / "cupti" / "libcupti.so.13",
    DOUBLE_CUDA_CONTENTS=1,
)
# The double's processes do not share its devices, so this case must fail there.
CANNOT_PASS = "other_process.driver"


@pytest.fixture(scope="session")
def kit(once):
    """It has moved since it was packed."""

    def pack(folder):
        result = run(sys.executable, ROOT / "scripts" / "pack_gpu_kit.py", BUILD, folder)
        assert result.returncode == 0, result.stderr

    return once("kit", pack)


def run_kit(kit, *arguments, env):
    """-S leaves Python nothing but its standard library."""
    return run(sys.executable, "-S", kit / "run.py", *arguments, env=env, cwd="/")


@pytest.fixture(scope="session")
def rehearsal(once, kit):
    """The output of every case that needs only the driver API, with the archives unpacked."""
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")

    def rehearse(folder):
        brief = ["--rounds", "2", "--step-seconds", "0.02"]
        names = ["*.driver", "slowdown.allocation_bound", "pools.*"]
        result = run_kit(kit, "-o", folder, *brief, *names, env=ON_DOUBLE)
        assert result.returncode == 1, result.stdout + result.stderr
        written = {path.name for path in folder.iterdir()}
        assert written == {"results.json", "log.txt", "captures.tar", "traces.tar.gz"}
        (folder / "stdout").write_text(result.stdout)
        for name in ("captures.tar", "traces.tar.gz"):
            with tarfile.open(folder / name) as archive:
                archive.extractall(folder)

    return once("rehearsal", rehearse)


def results(rehearsal):
    everything = json.loads((rehearsal / "results.json").read_text())
    return {case["name"]: case for case in everything["cases"]}


def test_the_kit_is_small_and_links_to_nothing_outside(kit):
    assert sum(path.stat().st_size for path in kit.rglob("*")) < 50_000_000
    assert all(path.resolve().is_relative_to(kit) for path in kit.rglob("*"))
    for script in kit.rglob("*.py"):
        ast.parse(script.read_text(), feature_version=(3, 8))


@pytest.mark.parametrize("program", ["vramscope", "list_calls"])
def test_the_kit_takes_only_glibc_from_the_system(kit, program):
    result = run(kit / "bin" / program, "--version", env={"LD_DEBUG": "libs"})
    loaded = {Path(path) for path in re.findall(r"calling init: (.+)", result.stderr)}
    assert kit / "bundled" / "libdw.so.1" in loaded
    outside = {path.name for path in loaded if not path.is_relative_to(kit)}
    assert all(re.match(r"ld-linux|lib[cm]\.so", name) for name in outside), outside


def test_a_recorded_program_sees_no_bundled_library(kit, tmp_path):
    under = [kit / "bin" / "vramscope", "run", "-o", tmp_path / "trace", "--"]
    seen = run(*under, "cat", "/proc/self/maps", "/proc/self/environ").stdout
    assert f"{kit}/lib/libvramscope.so" in seen
    assert f"{kit}/bundled" not in seen
    assert f"{BUILD}/lib" not in seen


def test_without_a_gpu_every_case_is_counted_as_skipped(kit, tmp_path):
    hidden = {"CUDA_VISIBLE_DEVICES": "-1"}
    make = ["make", "-C", ROOT, "test-gpu", f"BUILD={tmp_path}/build"]
    for result in (run_kit(kit, env=hidden), run(*make, env=hidden)):
        assert result.returncode == 0, result.stderr
        assert "The GPU tests were skipped" in result.stdout
        assert f"0 passed, 0 failed, {len(cases.CASES) + 1} skipped" in result.stdout
    assert not any(tmp_path.iterdir())


def test_an_unknown_case_is_an_error(kit):
    result = run_kit(kit, "plain.driver", "plian.*", env={})
    assert result.returncode == 2
    assert "no case is called 'plian.*'" in result.stderr


def test_a_spent_budget_fails_the_cases_that_are_left(kit, tmp_path):
    result = run_kit(kit, "-o", tmp_path, "--budget", "0", "plain.driver", env=ON_DOUBLE)
    assert result.returncode == 1
    assert "the budget was spent" in result.stdout
    assert "0 passed, 2 failed, 0 skipped" in result.stdout


def test_a_program_that_hangs_is_described_and_killed(tmp_path):
    hurried = rig.Rig({}, tmp_path, tmp_path / "case", time.monotonic() + 0.2, None)
    with pytest.raises(rig.Failed, match="ran out of time, in: sleep"):
        hurried.execute("sleep", "600")


def test_every_scenario_in_the_table_exists():
    sources = {"driver": "*.c", "static": "*.cu", "shared": "*.cu"}
    for case in cases.CASES:
        wanted = getattr(case.run, "keywords", {})
        if "program" in wanted:
            paths = (rig.KIT / "programs").glob(sources[wanted["program"]])
            assert any(f"SCENARIO({wanted['scenario']})" in path.read_text() for path in paths)


def test_every_source_compiles_and_links(rehearsal):
    sources = [path for path in (rig.KIT / "programs").iterdir() if path.suffix in (".c", ".cu")]
    outputs = [*(f"{path.name}.o" for path in sources), "driver", "static", "shared"]
    done = {check["what"]: check["passed"] for check in results(rehearsal)["compile"]["checks"]}
    assert done == {f"building {output}": True for output in outputs}


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not installed")
def test_the_kernels_that_the_driver_compiles_assemble(tmp_path):
    compiled = only(list(built("gpu").rglob("work.c.o"))).read_bytes()
    (tmp_path / "work.ptx").write_bytes(re.search(rb"\.version [^\0]+", compiled)[0])
    result = run("ptxas", "-arch=sm_90", "work.ptx", cwd=tmp_path)
    assert result.returncode == 0, result.stderr


def test_the_driver_cases_pass_on_the_double_and_go_on_after_a_failure(rehearsal):
    found, stdout = results(rehearsal), (rehearsal / "stdout").read_text()
    outcomes = [case["outcome"] for case in found.values()]
    assert [name for name in found if found[name]["outcome"] == "failed"] == [CANNOT_PASS], stdout
    assert re.search(r"processes\.c:\d+: cuMemAlloc.* gave 0, not 2", stdout)
    assert "On its own it ends with status 1" in stdout
    skipped = [name for name in found if found[name]["outcome"] == "skipped"]
    assert all(name.startswith(("pools.", "torch.")) for name in skipped)
    assert f"{outcomes.count('passed')} passed, 1 failed, {len(skipped)} skipped" in stdout
    assert len(found["slowdown.allocation_bound"]["figures"]["mean_step_ns"]) == 2
    assert re.search(r"memory_only: \S+% .* the goal of 1% is (met|missed)", stdout)


@pytest.mark.parametrize("memory_only", [False, True])
@pytest.mark.parametrize("scenario", ["virtual_memory", "teardown", "threads", "work", "pool"])
def test_a_capture_of_the_double_replays(rehearsal, record, tmp_path, scenario, memory_only):
    capture = only(list(rehearsal.glob(f"{scenario}-driver-*.capture")))
    assert capture.stat().st_size < 100_000
    compared = replay(record, capture, tmp_path, memory_only)
    assert compared.faults == []
    assert "device 0: peak" in [check["what"] for check in compared.all]


def evidence(rehearsal, scenario):
    facts = results(rehearsal)[f"{scenario}.driver"]["figures"]["facts"]
    return facts, report(rehearsal / f"{scenario}.driver" / "trace1")


def faults(facts, found):
    compared = checks.Checks()
    checks.compare(compared, facts, found)
    return "\n".join(compared.faults)


@pytest.mark.parametrize(
    ("scenario", "kind", "change", "fault"),
    [
        ("plain", "took", {"bytes": 7}, "device 0: peak"),
        ("plain", "took", {"place": "memory.c:1"}, "at the peak"),
        ("plain", "gave", {"fact": "reclaimed"}, "never freed"),
        ("capacity", "refused", {"verdict": "other_process"}, "verdict: got capacity"),
        ("capacity", "refused", {"place": "processes.c:1"}, "failure's line"),
        ("work", "launched", {"count": 2}, "kernels"),
        ("work", "launched", {"place": "work.c:1"}, "line of brief"),
        ("work", "copied", {"bytes": 1}, "copied bytes"),
        ("work", "filled", {"bytes": 1}, "filled bytes"),
        ("ranges", "peak_range", {"names": ["epoch"]}, "ranges at the peak"),
        ("account", "nvml", {"processes": [], "used": 0}, "reserved + unexplained"),
        ("ipc", "borrowed", {"pid": 1}, "processes with no trace"),
        ("killed", "ending", {"how": "exited"}, "ending"),
    ],
)
def test_a_report_that_differs_from_the_truth_fails(rehearsal, scenario, kind, change, fault):
    facts, found = evidence(rehearsal, scenario)
    assert faults(facts, found) == ""
    assert fault in faults([f | change if f["fact"] == kind else f for f in facts], found)


# The double's kernel takes 1 µs, and `work` runs it five times in 4 MiB of device memory.
@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ({"fact": "timed", "kernel": "brief", "ns": 5000}, {"ns": 5500}, "against events"),
        ({"fact": "totals", "kernels": 5, "copies": 10, "memsets": 5}, {"copies": 9}, "copies"),
        ({"fact": "reserved", "peak": 4 * MIB, "final": 4 * MIB}, {"final": 0}, "last reserved"),
    ],
)
def test_facts_that_only_the_real_runtime_states(rehearsal, right, wrong, fault):
    facts, found = evidence(rehearsal, "work")
    assert faults([*facts, facts[0] | right], found) == ""
    assert fault in faults([*facts, facts[0] | right | wrong], found)


def test_a_graphs_block_is_charged_to_its_node(rehearsal):
    (took, *rest), found = evidence(rehearsal, "work")
    node = [took | {"fact": "node"}, took | {"fact": "node_took", "place": "launch.c:1"}]
    assert faults([*node, *rest], found) == ""
    assert "memories" in faults([node[0], *rest], found)


def test_a_frameworks_pool_must_be_named(rehearsal):
    facts, found = evidence(rehearsal, "work")
    stated = [facts[0] | {"fact": "opaque_pool", "name": "CuPy", "bytes": MIB}]
    assert "the pool is named" in faults(stated, found)
    named = copy.deepcopy(found)
    only(named["processes"])["memories"][0]["opaque_pools"] = [{"library": "CuPy", "remedy": "x"}]
    assert faults(stated, named) == ""


@pytest.mark.parametrize(
    ("start_ms", "end_ms", "fault"),
    [(11, 19, None), (9, 19, "from launch to start"), (11, 21, "from end to synchronisation")],
)
def test_work_must_lie_between_its_launch_and_its_synchronisation(start_ms, end_ms, fault):
    def command(call, start_ms, end_ms, **more):
        times = {"start_ns": start_ms * 10**6, "end_ns": end_ms * 10**6}
        return {"type": "call" if more else "work", "call": call, **times, **more}

    compared = checks.Checks()
    calls = [command(1, 10, 11, function="cuLaunchKernel"), command(1, start_ms, end_ms)]
    checks.check_order(compared, [*calls, command(2, 12, 20, function="cuCtxSynchronize")])
    assert [text.split(":")[0] for text in compared.faults] == (
        [f"least nanoseconds {fault}"] if fault else []
    )


def test_the_slowdown_is_judged_against_its_noise():
    rounds = [
        {"nothing": 1000 * n, "again": 1000 * n + 2, "memory_only": 1012 * n, "activity": 1101 * n}
        for n in (1, 2, 3)
    ]
    figures = slowdown.summarise(rounds)
    assert figures["noise_percent"]["max"] == pytest.approx(0.2)
    assert figures["activity"]["percent"]["median"] == pytest.approx(10.04, abs=0.01)
    assert figures["activity"]["goal"] == "missed"
    assert figures["memory_only"]["goal"] == "missed, by less than the noise"
