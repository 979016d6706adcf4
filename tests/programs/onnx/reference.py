"""What the onnx package and onnxruntime say, as JSON: reference.py COMMAND ARGUMENT..."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

PROBES = 8


def type_name(code):
    return TensorProto.DataType.Name(code).lower()


def described(array):
    return [type_name(helper.np_dtype_to_tensor_dtype(array.dtype)), list(array.shape)]


def session(model, level, save_to=""):
    options = ort.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = save_to
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def download(repository, name):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, name)


def fuse(path, out):
    """onnxruntime's optimised form, less the shapes that it writes down."""
    session(path, ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED, out)
    model = onnx.load(out)
    del model.graph.value_info[:]
    onnx.save(model, out)
    return sorted({node.op_type for node in model.graph.node if node.domain})


def run(path, *settings):
    """The type and shape of every tensor, in a real run."""
    dims = {name: int(value) for name, value in (text.split("=") for text in settings)}
    model = onnx.load(path)
    graph = model.graph
    found = {t.name: [type_name(t.data_type), list(t.dims)] for t in graph.initializer}
    feed = {}
    for given in graph.input:
        if given.name not in found:
            tensor = given.type.tensor_type
            shape = [dims.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
            feed[given.name] = np.ones(shape, helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    names = [name for node in graph.node for name in node.output if name]
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    plain = session(model.SerializeToString(), ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
    arrays = feed | dict(zip(names, plain.run(names, feed), strict=True))
    return found | {name: described(array) for name, array in arrays.items()}


def as_tensor(value, name):
    if isinstance(value, TensorProto):
        value = numpy_helper.to_array(value)
    if not isinstance(value, np.ndarray | np.generic):
        return None
    return numpy_helper.from_array(np.asarray(value), name)


def add_probes(graph, output):
    """Turns some of an output's elements into shapes, where they can be seen."""
    array = numpy_helper.to_array(output)
    if array.dtype.kind not in "biuf":
        return {}
    scaled = array.astype(np.float64).ravel() * 4
    usable = np.flatnonzero((abs(scaled) < 1000) & (abs(scaled - np.round(scaled)) < 0.49))
    picks = usable[:: max(1, len(usable) // PROBES)][:PROBES]
    if not len(picks):
        return {}
    constants = {"?flat": [-1], "?picks": picks, "?scale": 4.0, "?shift": 1000.0}
    graph.initializer.extend(as_tensor(np.array(v), name) for name, v in constants.items())
    graph.node.extend(
        [
            helper.make_node("Reshape", [output.name, "?flat"], ["?a"]),
            helper.make_node("Gather", ["?a", "?picks"], ["?b"]),
            helper.make_node("Cast", ["?b"], ["?c"], to=TensorProto.DOUBLE),
            helper.make_node("Mul", ["?c", "?scale"], ["?d"]),
            helper.make_node("Round", ["?d"], ["?e"]),
            helper.make_node("Add", ["?e", "?shift"], ["?f"]),
            helper.make_node("Cast", ["?f"], ["?g"], to=TensorProto.INT64),
            helper.make_node("Split", ["?g"], [f"?part{i}" for i in picks]),
            *(helper.make_node("ConstantOfShape", [f"?part{i}"], [f"?{i}"]) for i in picks),
        ]
    )
    return {f"?{i}": ["float", [int(np.round(scaled[i])) + 1000]] for i in picks}


def cases(folder):
    """Writes the package's node tests, with inputs as constants and no shapes declared."""
    from onnx.backend.test.case.node import collect_testcases

    written = []

    def write(name, model, expected):
        path = Path(folder) / f"{name}.onnx"
        path.write_bytes(model.SerializeToString())
        written.append({"path": str(path), "expected": expected})

    for case in collect_testcases(None):
        graph = case.model.graph
        inputs, outputs = case.data_sets[0]
        given = [as_tensor(v, info.name) for v, info in zip(inputs, graph.input, strict=False)]
        results = [as_tensor(v, info.name) for v, info in zip(outputs, graph.output, strict=False)]
        if any(tensor is None for tensor in given + results):
            continue  # sequences and optionals
        graph.initializer.extend(given)
        del graph.value_info[:]
        for output in graph.output:
            output.ClearField("type")
        write(case.name, case.model, {t.name: [type_name(t.data_type), [*t.dims]] for t in results})
        if len(graph.node) == 1 and (probes := add_probes(graph, results[-1])):
            write(case.name + ".folded", case.model, probes)
    return written


warnings.simplefilter("ignore")
commands = {command.__name__: command for command in (download, fuse, run, cases)}
print(json.dumps(commands[sys.argv[1]](*sys.argv[2:])))
