"""The planner, through its C programs and `vramscope plan`."""

import json
from itertools import pairwise

import pytest
from harness import BUILD, built, only, run, sample, value, vramscope
from onnx_writer import declared, model, node, weights


@pytest.mark.parametrize("command", [["plan_rules"], ["plan_random", 100]], ids=lambda c: c[0])
def test_library(command):
    result = run(built(command[0]), *command[1:])
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_example_engine_skips_its_cached_step():
    first, second, _ = run(BUILD / "examples" / "plan").stdout.split("\n\n")
    assert "[24, 8]" in first and "makes scaled" in first and first.endswith("y = [13, 1]")
    assert "[8]" in second and "makes scaled" not in second and second.endswith("y = [13, 1]")


@pytest.fixture
def doubling(tmp_path):
    path = tmp_path / "doubling.onnx"
    nodes = [node("Add", "s,s", "t\x1b"), node("Add", "t\x1b,t\x1b", "y")]
    path.write_bytes(model(nodes, [declared("s", ["batch", 64])]))
    return [path, "--dim", "batch=9", "--dim", "batch=2"]


def test_json(doubling):
    planned = json.loads(vramscope("plan", "--json", *doubling).stdout)
    expected = {
        "peak_memory_usage": 1024,
        "total_number_of_allocations": 2,
        "allocated_buffers_size": [512, 512],
        "total_memory_allocated": 1024,
        "output_memory_usage": 512,
        "parameter_bytes": 0,
        "needed_bytes": 1536,
        "arena_bytes": 1024,
        "lower_bound_bytes": 1024,
        "peak_step": 1,
    }
    assert {key: planned[key] for key in expected} == expected
    live = [(tensor["name"], tensor["shape"]) for tensor in planned["live_at_peak"]]
    assert live == [("t\x1b", [2, 64]), ("y", [2, 64])]
    assert [step["live_bytes"] for step in planned["steps"]] == [512, 1024]


def test_text(doubling):
    text = vramscope("plan", "--top", 1, *doubling, env={"LC_ALL": "C"}).stdout
    assert text.startswith("doubling.onnx needs 1.50 KiB with batch=2\n")
    assert "1.00 KiB |" + " " * 32 + "#" * 32 + "\n" in text
    assert "512 B  f32[2,64]  t\\x1b (Add)\n" in text
    assert "512 B  in 1 other tensor" in text
    assert "take 1.00 KiB.\nThe lower bound" in text and "The peak is higher" not in text


def test_a_peak_that_lasts_is_shown_where_most_of_it_is_live(tmp_path):
    # Two wide buffers die, and are held while two narrow steps run.
    steps = ["x,up,a", "a,wide,b", "b,down,c", "c,narrow,d", "d,up,e", "e,wide,f"]
    nodes = [node("MatMul", *step.rsplit(",", 1)) for step in steps]
    shapes = {"up": [1, 256], "wide": [256, 256], "down": [256, 1], "narrow": [1, 1]}
    constants = [weights(name, shape) for name, shape in shapes.items()]
    path = tmp_path / "plateau.onnx"
    path.write_bytes(model(nodes, [declared("x", [1, 1])], constants, outputs=["c", "d", "f"]))
    planned = json.loads(vramscope("plan", "--json", path).stdout)
    assert [step["held_bytes"] for step in planned["steps"]][3:] == [2056] * 3
    assert (planned["peak_step"], planned["held_for_reuse_bytes"]) == (5, 0)
    assert [tensor["name"] for tensor in planned["live_at_peak"]] == ["e", "f", "c", "d"]


def test_the_text_says_why_peak_arena_and_bound_differ(tmp_path):
    widths = {"x": 1, "a": 256, "b": 1, "c": 128, "d": 1, "y": 256}
    nodes = [node("MatMul", f"{old},w{new}", new) for old, new in pairwise(widths)]
    constants = [weights(f"w{new}", [widths[old], widths[new]]) for old, new in pairwise(widths)]
    path = tmp_path / "held.onnx"
    path.write_bytes(model(nodes, [declared("x", [1, 1])], constants))
    text = vramscope("plan", path).stdout
    assert "1.50 KiB  activations at their peak" in text
    assert "live at once, is 1.00 KiB.\nThe peak is higher because it holds dead buffers" in text
    assert "1.00 KiB  dead, and held" in text


def test_against_a_peak_that_may_be_higher_gives_a_bound():
    trace = sample("kineto/v100_resnet50_2021_memory.json.gz")
    text = vramscope("plan", sample("onnx/light_resnet50.onnx"), "--against", trace).stdout
    assert "at least 2.50 GiB more than planned\n" in text
    assert "at most 51.2 MiB less than planned\n" in text


def test_against_a_run(doubling, tmp_path):
    log = tmp_path / "rmm.csv"
    log.write_text(
        "Thread,Time,Action,Pointer,Size,Stream\n1,10:00:00.000001,allocate,0x1000,3072,0\n"
    )
    text = vramscope("plan", *doubling, "--against", log).stdout
    assert "3.00 KiB  allocated at its peak: 1.50 KiB more than planned (2.00 times)" in text
    planned = json.loads(vramscope("plan", "--json", *doubling, "--against", log).stdout)
    assert value(only(planned["against"])["over_plan_bytes"]) == 1536


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dim", "batch"], "such as batch=8"),
        (["--dim", "batch=-1"], "a name and a whole number"),
        (["other.onnx"], "name one model"),
        (["--against", "missing.vrs"], "missing.vrs"),
    ],
)
def test_bad_arguments(doubling, arguments, message):
    result = vramscope("plan", *doubling, *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_text_says_when_alignment_makes_the_arena_larger(tmp_path):
    path = tmp_path / "small.onnx"
    nodes = [node("Softmax", "x", "a"), node("Softmax", "a", "y")]
    path.write_bytes(model(nodes, [declared("x", [24])]))
    assert "take 352 B, with gaps and alignment to 256 B.\n" in vramscope("plan", path).stdout
