"""Every shape that the ONNX reader gives, against onnxruntime's and the onnx package's."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, VENDOR, run, sample
from onnx_harness import plan, tensors, try_plan

pytestmark = pytest.mark.onnx

SAMPLES = ["bvlc_alexnet", "inception_v1", "resnet50", "shufflenet", "squeezenet", "vgg19"]
MINILM = "Xenova/all-MiniLM-L6-v2"
DIMS = {"batch_size": 3, "sequence_length": 37}


def reference(*arguments):
    if not (VENDOR / "onnx" / "installed").exists():
        pytest.skip("onnx and onnxruntime are not installed; `make test-full` does that")
    program = ROOT / "tests" / "programs" / "onnx" / "reference.py"
    env = {"PYTHONPATH": VENDOR / "onnx", "OPENBLAS_NUM_THREADS": 1}
    result = run(sys.executable, program, *arguments, env=env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def check_every_tensor(path, dims):
    planned = plan(path, dims)
    assert planned["declared_shapes"] == 0
    assert tensors(planned) == reference("run", path, *(f"{k}={v}" for k, v in dims.items()))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_has_the_shapes_of_a_real_run(name):
    check_every_tensor(sample(f"onnx/light_{name}.onnx"), {})


@pytest.mark.parametrize("name", ["model", "model_quantized"])
def test_a_transformer_has_the_shapes_of_a_real_run(name, tmp_path):
    path = reference("download", MINILM, f"onnx/{name}.onnx")
    check_every_tensor(path, DIMS)
    assert reference("fuse", path, tmp_path / "fused.onnx")
    check_every_tensor(tmp_path / "fused.onnx", DIMS)


def test_no_shape_or_folded_value_of_a_node_test_is_wrong(tmp_path):
    wrong, right = {}, []
    cases = reference("cases", tmp_path)
    with ThreadPoolExecutor(4) as pool:  # thousands of short runs, which mostly wait to start
        results = pool.map(try_plan, [case["path"] for case in cases])
    for case, result in zip(cases, results, strict=True):
        if result.returncode == 0:
            found = tensors(json.loads(result.stdout))
            found = {name: found[name] for name in case["expected"]}
            if found == case["expected"]:
                right.append(case["path"])
            else:
                wrong[case["path"]] = found, case["expected"]
        elif not any(why in result.stderr for why in ("cannot find the shape", "holds strings")):
            wrong[case["path"]] = result.stderr
    assert not wrong
    folded = sum(".folded" in path for path in right)
    assert len(right) - folded >= 1950
    assert folded >= 340
