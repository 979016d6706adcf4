"""The ONNX reader, on small models that the tests write."""

import gzip
import re
import resource
import struct

import onnx_writer as onnx
import pytest
import seeds_onnx
from harness import MIB, ROOT, sample, vramscope
from onnx_harness import plan, tensors, try_plan
from onnx_writer import INT64, declared, external, floats, graph, ints, model, node, weights

X = [declared("x", [2, 3, 4])]
SYMBOLIC = model([node("Relu", "x", "y")], [declared("x", ["batch", "past + 1", None])])


@pytest.fixture
def saved(tmp_path):
    def save(content, name="model.onnx"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def refusal(path, dims=None, **options):
    result = try_plan(path, dims, **options)
    assert result.returncode > 0 and not result.stdout, result.stdout
    assert path.name in result.stderr
    return result.stderr


def capped(mib):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (mib * MIB, mib * MIB))


@pytest.mark.parametrize(
    ("name", "parameter_bytes"),
    [
        ("bvlc_alexnet", 243_860_912),
        ("inception_v1", 27_994_240),
        ("resnet50", 102_440_628),
        ("shufflenet", 5_681_776),
        ("squeezenet", 4_941_984),
        ("vgg19", 574_668_976),
    ],
)
def test_a_sample_has_its_parameters_and_output(name, parameter_bytes):
    planned = plan(sample(f"onnx/light_{name}.onnx"))
    assert planned["parameter_bytes"] == pytest.approx(parameter_bytes, rel=0.001)
    assert planned["output_memory_usage"] == 4000


def test_a_vision_model(saved):
    found = tensors(plan(saved(seeds_onnx.vision())))
    assert [found[name][1] for name in "acdefgi"] == [
        [2, 8, 16, 16],
        [2, 8, 8, 8],
        [2, 8, 16, 16],
        [2, 3, 33, 33],
        [2, 3, 34, 34],
        [2, 12, 17, 17],
        [2, 12],
    ]
    assert found["places"] == ["int64", [2, 5]]


def test_arithmetic_on_shapes_is_folded_and_takes_no_step(saved):
    planned = plan(saved(seeds_onnx.arithmetic()))
    found = tensors(planned)
    assert [found[name][1] for name in "acy"] == [[2, 5, 2, 4], [2, 2, 5, 4], [2, 2, 5, 5]]
    assert [step["name"] for step in planned["steps"]] == ["b", "c", "d"]


def test_functions_branches_and_declared_shapes_in_any_order(saved):
    planned = plan(saved(seeds_onnx.nested()))
    assert tensors(planned)["a"] == ["float", [2, 6]]
    assert tensors(planned)["y"] == ["int64", [2, 7]]
    assert (planned["declared_shapes"], planned["uncounted_subgraphs"]) == (1, 0)


@pytest.mark.parametrize(
    ("only", "constants", "opset", "shape"),
    [
        (node("Slice", "x", "y", starts=[1], ends=[99], axes=[2]), [], 9, [2, 3, 3]),
        (node("Slice", "x,c,e,c,c", "y"), [ints("c", [-1]), ints("e", [-(2**63)])], 13, [2, 3, 4]),
        (node("Unsqueeze", "x", "y", axes=[0, -1]), [], 11, [1, 2, 3, 4, 1]),
        (node("Pad", "x", "y", pads=[0, 0, 1, 0, 0, 2]), [], 7, [2, 3, 7]),
        (node("Upsample", "x", "y", scales=[1.0, 1.0, 2.5]), [], 7, [2, 3, 10]),
        (node("Resize", "x,c", "y"), [floats("c", [1, 1, 0.6])], 10, [2, 3, 2]),
        (node("TopK", "x", "y,i", k=2, axis=1), [], 9, [2, 2, 4]),
        (node("Split", "x", "z,y", axis=2, split=[1, 3]), [], 11, [2, 3, 3]),
        (node("Split", "x", "z,y", axis=1, num_outputs=2), [], 18, [2, 1, 4]),
        (node("ReduceMean", "x", "y", axes=[-1], keepdims=0), [], 13, [2, 3]),
        (node("Reshape", "x,c", "y"), [ints("c", [0, -1])], 13, [2, 12]),
        (node("MatMul", "x,c", "y"), [weights("c", [4])], 13, [2, 3]),
        (node("LSTM", "x,c,c", "y", hidden_size=4), [weights("c", [1, 16, 4])], 14, [2, 1, 3, 4]),
        (node("com.microsoft.MatMulNBits", "x", "y", K=4, N=9), [], 21, [2, 3, 9]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_an_operator_in_its_opset(only, constants, opset, shape, saved):
    path = saved(model([only], X, constants, opset=opset))
    assert tensors(plan(path))["y"] == ["float", shape]


def test_views_take_nothing_and_element_wise_steps_work_in_place(saved):
    nodes = [
        node("Softmax", "x", "a"),
        node("Flatten", "a", "b"),
        node("Dropout", "b", "c,mask"),
        node("Unsqueeze", "c,zero", "d"),
        node("Transpose", "d", "e", perm=[1, 0, 2]),
        node("Add", "e,bias", "f"),
        node("Transpose", "f", "y"),
    ]
    planned = plan(saved(model(nodes, X, [ints("zero", [0]), weights("bias", [12])])))
    assert [step["name"] for step in planned["steps"]] == ["a", "f", "y"]
    assert planned["allocated_buffers_size"] == [96, 96]


def test_what_depends_on_constants_alone_is_a_parameter_and_counts_once(saved):
    nodes = [
        node("ConstantOfShape", "extents", "w"),
        node("Identity", "w", "tied"),
        node("MatMul", "x,w", "a"),
        node("MatMul", "a,tied", "b"),
        node("RandomNormal", "", "noise", shape=[4]),
        node("Add", "b,noise", "y"),
    ]
    planned = plan(saved(model(nodes, X, [ints("extents", [4, 4]), weights("unused", [99])])))
    assert planned["parameter_bytes"] == 64
    assert [step["name"] for step in planned["steps"]] == ["a", "b", "noise", "y"]


def test_the_weights_of_a_step_that_no_output_needs_are_not_counted(saved):
    nodes = [
        node("MatMul", "x,big", "unused"),
        node("MatMul", "x,w", "a"),
        node("Split", "a", "z,y", axis=2, num_outputs=2),
    ]
    planned = plan(saved(model(nodes, X, [weights("big", [4, 1000]), weights("w", [4, 4])])))
    assert (planned["parameter_bytes"], planned["allocated_buffers_size"]) == (64, [96, 48, 48])


def test_the_text_says_that_quantised_weights_count_at_full_width(saved):
    nodes = [
        node("DequantizeLinear", "w,scale", "wide"),
        node("Transpose", "wide", "turned"),
        node("MatMul", "x,turned", "a"),
        node("Add", "a,bias", "y"),
    ]
    constants = [weights("w", [8, 4], kind=3), weights("scale", []), weights("bias", [8])]  # int8
    text = vramscope("plan", saved(model(nodes, X, constants))).stdout
    assert "160 B  parameters" in text and "at their full width, 128 B." in text


def test_types_of_less_than_a_byte_are_packed(saved):
    nodes = [node("QuantizeLinear", "x,scale", "y", output_dtype=onnx.INT4)]
    planned = plan(saved(model(nodes, [declared("x", [5])], [weights("scale", [])])))
    assert tensors(planned)["y"] == ["int4", [5]]
    assert planned["output_memory_usage"] == 3


def test_dimensions_come_from_flags(saved):
    path = saved(SYMBOLIC)
    dims = {"batch": 8, "past + 1": 0, "x:2": 5}
    assert tensors(plan(path, dims))["y"] == ["float", [8, 0, 5]]
    assert "Add --dim 'past + 1'=N --dim x:2=N" in refusal(path, {"batch": 8})
    assert "no dimension called 'bach'. Its inputs have batch, " in refusal(path, {"bach": 8})
    assert "2^56 elements" in refusal(path, dict.fromkeys(dims, 1 << 40))


def test_a_shape_that_cannot_be_found_is_never_guessed(saved):
    custom = [node("acme.Mystery", "x", "y")]
    said = refusal(saved(model(custom, X)))
    assert "acme.Mystery" in said and "value_info" in said
    path = saved(model(custom, X, value_info=[declared("y", ["found", 2])]))
    assert "--dim found=N" in refusal(path)
    assert tensors(plan(path, {"found": 6}))["y"] == ["float", [6, 2]]

    assert "the data that it is run on" in refusal(saved(model([node("NonZero", "x", "y")], X)))
    reshaped = model([node("Reshape", "x,s", "y")], [*X, declared("s", [2], INT64)])
    assert "the contents of the input 's'" in refusal(saved(reshaped))


def test_what_a_subgraph_reads_stays_alive(saved):
    branch = graph([node("Neg", "a", "t")], outputs=["t"])
    nodes = [
        node("Softmax", "x", "a"),
        node("If", "c", "y", then_branch=branch, else_branch=branch),
    ]
    inputs = [*X, declared("c", [], onnx.BOOL)]
    planned = plan(saved(model(nodes, inputs, value_info=[declared("y", [2, 3, 4])])))
    assert planned["peak_memory_usage"] == 192
    assert planned["uncounted_subgraphs"] == 2
    text = vramscope("plan", planned["model_path"]).stdout
    assert text.startswith("model.onnx needs at least 289 B\n") and "inside 2 subgraphs" in text


@pytest.mark.unsanitized
def test_inline_weights_are_stepped_over(tmp_path):
    size = 2000 * MIB
    tensor = weights("w", [4, size // 16]) + onnx.header(9, size)
    body = graph([node("MatMul", "x,w", "y")], X) + onnx.header(5, len(tensor) + size) + tensor
    with open(tmp_path / "big.onnx", "wb") as out:
        out.write(onnx.field(1, 10) + onnx.header(7, len(body) + size) + body)
        out.seek(size, 1)
        out.write(onnx.opsets(21))
    assert plan(tmp_path / "big.onnx", preexec_fn=capped(64))["parameter_bytes"] == size


def reshaped_by(location):
    return model([node("Reshape", "x,s", "y")], X, [external("s", [2], INT64, location, 3)])


def test_an_external_constant_is_read_when_a_shape_needs_it(saved):
    path = saved(reshaped_by("data.bin"))
    assert "'data.bin', which cannot be read" in refusal(path)
    saved(b"abc" + struct.pack("<2q", 6, 4), "data.bin")
    assert tensors(plan(path))["y"] == ["float", [6, 4]]
    saved(b"abc" + struct.pack("<q", 6), "data.bin")
    assert "ends before it" in refusal(path)
    saved(b"version https://git-lfs.github.com/spec/v1\n", "data.bin")
    assert "git lfs pull" in refusal(path)


def test_external_data_stays_in_the_models_folder(saved, tmp_path):
    outside = saved(b"abc" + struct.pack("<2q", 6, 4), "data.bin")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "link").symlink_to(outside)
    for location in ("../data.bin", str(outside), "link"):
        path = saved(reshaped_by(location), "in/model.onnx")
        assert "leaves the model's folder" in refusal(path)

    # As in a model hub's cache, where both files are links into one folder.
    (tmp_path / "in" / "linked.onnx").symlink_to(saved(reshaped_by("link"), "blob"))
    assert tensors(plan(tmp_path / "in" / "linked.onnx"))["y"] == ["float", [6, 4]]


def test_ordinary_variants_give_the_same_plan(saved):
    content = seeds_onnx.vision()
    expected = plan(saved(content))
    for variant in (gzip.compress(content), content + onnx.field(99, "new"), content[2:]):
        assert plan(saved(variant)) == expected
    piped = plan("/dev/stdin", input=content, text=False, errors=None)
    assert piped["tensors"] == expected["tensors"]


def deeply_nested():
    inner = graph([node("Neg", "x", "y")])
    for _ in range(40):
        inner = graph([node("If", "x", "y", then_branch=inner)])
    return onnx.field(1, 10) + onnx.field(7, inner) + onnx.opsets(21)


RECURSIVE = onnx.function("F", "p", "q", [node("local.F", "p", "q")])
BAD = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    ".ort format": b"\x14\0\0\0ORTM" + bytes(40),
    "safetensors": struct.pack("<Q", 8) + b'{"a":{}}',
    "PyTorch checkpoint": b"PK\3\4" + bytes(40),
    "is empty": b"",
    "is not an ONNX model": b"id,lower,upper,size\n",
    "no valid field at byte 2": b"\x08\x0a\x07\x07",
    "cycle: 'y' depends on itself": model([node("Neg", "a", "y"), node("Neg", "y", "a")], X),
    "'y' is made twice": model([node("Neg", "x", "y")] * 2, X),
    "Neg needs 'ghost'": model([node("Neg", "ghost", "y")], X),
    "on [2, 3, 4], [2, 3, 4]: the inner extents differ": model([node("MatMul", "x,x", "y")], X),
    "lacks input 1": model([node("MatMul", "x", "y")], X),
    "calls itself": model([node("local.F", "x", "y")], X, functions=[RECURSIVE]),
    "deeper than the limit of 32": deeply_nested(),
    "limit of 12 axes": model([node("Neg", "x", "y")], [declared("x", [1] * 13)]),
    "holds strings": model([node("Cast", "x", "y", to=onnx.STRING)], X),
    "has no shape": model([], [onnx.field(1, "y") + onnx.field(2, onnx.field(1, b"\x08\x01"))]),
}


@pytest.mark.parametrize("words", BAD)
def test_a_bad_file_is_named(words, saved):
    assert words in refusal(saved(BAD[words]))


def test_a_file_that_is_cut_anywhere_says_so(saved):
    for length in range(1, len(SYMBOLIC) - len(onnx.opsets(21)) + 1):
        assert "cut short" in refusal(saved(SYMBOLIC[:length])), length


@pytest.mark.unsanitized
def test_a_graph_over_the_limit_is_refused_before_it_is_held(saved):
    path = saved(onnx.field(1, 10) + onnx.field(7, b"\x0a\0" * 6_000_000) + onnx.opsets(21))
    assert "limit of 512 MiB" in refusal(path, preexec_fn=capped(64))


def test_the_manual_lists_the_operators_of_the_sorted_tables():
    source = (ROOT / "src/plan/onnx/operators.c").read_text()
    tables = [re.findall(r'\{"(\w+)"', part) for part in source.split("fused[]")]
    assert [sorted(names) for names in tables] == tables
    manual = (ROOT / "docs/onnx.md").read_text()
    assert {name for names in tables for name in names} <= set(re.findall(r"\w+", manual))
