"""Real PyTorch from PyPI, on the CPU, with real scripts that know nothing of vramscope."""

import json

import checks
import pytest
import tensors
from harness import ROOT, TORCH_PYTHON, functions, only, run, value

pytestmark = pytest.mark.torch
PROGRAMS = ROOT / "tests" / "programs" / "torch"
MODEL = PROGRAMS / "language_model.py"
ONE_THREAD = {"OMP_NUM_THREADS": 1}


def line_of(path, comment):
    lines = path.read_text().splitlines()
    return path.name, only([n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}")])


def place(site):
    return site["stack"][0]["file"].rsplit("/")[-1], site["stack"][0]["line"]


def host(process):
    return only([memory for memory in process["memories"] if memory["space"] == "host"])


def run_model(record, scenario):
    recording = record(TORCH_PYTHON, MODEL, scenario, env=ONE_THREAD)
    process = only([process for process in recording.processes if process["memories"]])
    return host(process), json.loads(recording.result.stdout)


def run_unrecorded(scenario):
    result = run(TORCH_PYTHON, MODEL, scenario, env=ONE_THREAD)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_an_evaluation_without_no_grad_grows_at_the_line_that_calls_the_model(record):
    memory, printed = run_model(record, "evaluate")
    entry = only(memory["growth"])
    assert place(entry) == line_of(MODEL, "calls the model")
    assert entry["bytes"] > value(memory["peak_allocated_bytes"]) / 2
    assert entry["bytes_per_second"] > 0
    assert entry["bytes_per_step"] is None
    assert printed == run_unrecorded("evaluate")


def test_a_kept_loss_leaks_4_bytes_a_step(record):
    memory, printed = run_model(record, "keep_loss")
    entry = only(memory["growth"])
    assert place(entry) == line_of(MODEL, "makes the loss")
    assert (memory["step_range"], entry["bytes_per_step"], entry["blocks_per_step"]) == (
        "step",
        4,
        1,
    )
    assert printed == run_unrecorded("keep_loss")


def test_with_item_there_is_no_growth(record):
    memory, _ = run_model(record, "keep_item")
    assert memory["growth"] == []
    assert memory["allocations"] > 1000


def test_the_peak_is_the_profilers_whose_own_events_are_intact(record):
    memory, printed = run_model(record, "profile")
    assert value(memory["peak_allocated_bytes"]) == printed["peak"] > 300e6
    assert printed["events"] == run_unrecorded("profile")["events"] > 1000


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_threads_generators_and_tasks(record, method):
    script = PROGRAMS / "concurrency.py"
    recording = record(TORCH_PYTHON, script, method)
    processes = [process for process in recording.processes if process["memories"]]
    main = only([p for p in processes if p["pid"] == int(recording.result.stdout)])
    held = {site["bytes"]: site for site in host(main)["at_peak"]}
    for size, caller in [
        (500_005, "main"),
        (4 * 210_002, "in_thread"),
        (300_003, "in_generator"),
        (2 * 400_004, "in_task"),
    ]:
        assert place(held[size]) == line_of(script, "makes a tensor")
        assert functions(held[size])[:2] == ["tensor", caller]

    workers = [process for process in processes if process is not main]
    assert [(worker["complete"], worker["warnings"]) for worker in workers] == [(True, [])] * 2
    for worker in workers:
        site = host(worker)["at_peak"][0]
        assert (place(site), site["bytes"]) == (line_of(script, "in a worker"), 4 * 100_001)
        assert host(worker)["unknown_frees"] == host(worker)["double_frees"] == 0


def test_the_tensors_that_the_manual_says_are_unseen_are_so(record, tmp_path):
    memory = host(record(TORCH_PYTHON, PROGRAMS / "unseen.py", tmp_path / "mapped").process)
    assert (value(memory["peak_allocated_bytes"]), memory["unknown_frees"]) == (12345, 0)
    assert (memory["borrowed_blocks"], memory["borrowed_bytes"] >> 20) == (3, 3)
    assert memory["peak_borrowed_bytes"] >> 20 == 2


def test_a_failure_is_recorded_and_still_raised(record):
    recording = record(TORCH_PYTHON, "-c", "import torch\ntorch.empty(1 << 48)", status=1)
    assert "can't allocate memory" in recording.result.stderr
    failure = only(host(recording.process)["failures"])
    assert (failure["requested_bytes"], place(failure)) == (4 << 48, ("<string>", 2))
    assert (failure["verdict"], "machine's memory" in failure["explanation"]) == ("limit", True)


def test_a_program_that_only_inherits_the_preload_runs_as_it_is(record):
    script = "import torch; print(torch.ones(3).sum().item())"
    recording = record("env", "-u", "VRAMSCOPE_OUTPUT", TORCH_PYTHON, "-c", script)
    assert recording.result.stdout == "3.0\n"
    assert "nothing was recorded" in recording.result.stderr


@pytest.mark.parametrize("scenario", ["train", "profile", "run_out"])
def test_the_script_of_the_gpu_tests_passes_their_checks_of_lines(record, scenario):
    script = ROOT / "tests" / "gpu" / "programs" / "tensors.py"
    recording = record(TORCH_PYTHON, script, scenario, "cpu", env=ONE_THREAD)
    facts = map(json.loads, recording.result.stdout.splitlines())
    made = checks.Checks()
    tensors.compare_lines(made, {fact["fact"]: fact for fact in facts}, host(recording.process))
    assert made.all
    assert made.faults == []


def test_growth_in_short_loops_and_in_one_of_two_phases(record):
    script = PROGRAMS / "phases.py"
    recording = record(TORCH_PYTHON, script, env=ONE_THREAD)
    names = dict(line.split(" ", 1) for line in recording.result.stdout.splitlines())
    found = {names[str(p["pid"])]: host(p) for p in recording.processes if str(p["pid"]) in names}
    assert found["build then train"]["growth"] == []
    for name in ("train then leak", "leak then generate"):
        assert place(found[name]["growth"][0]) == line_of(script, "evaluates")
    for steps in range(7, 14):
        entry = only(found[f"keep {steps}"]["growth"])
        assert place(entry) == line_of(script, "keeps")
        assert entry["blocks"] == pytest.approx(steps, abs=1)
    called = {site["callee"] for site in found["leak then generate"]["at_peak"]}
    assert "GenerationMixin.generate" in called
