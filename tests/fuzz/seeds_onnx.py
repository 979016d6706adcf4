"""Small ONNX models, which between them use each family of rules."""

from onnx_writer import (
    INT64,
    Reference,
    declared,
    external,
    floats,
    function,
    graph,
    ints,
    model,
    node,
    weights,
)


def vision():
    nodes = [
        node("Conv", "x,w", "a", strides=[2, 2], pads=[1, 1, 1, 1]),
        node("Relu", "a", "b"),
        node("MaxPool", "b", "c", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        node("Resize", "c,,scales", "d"),
        node("ConvTranspose", "d,w", "e", strides=[2, 2]),
        node("Pad", "e,pads", "f"),
        node("SpaceToDepth", "f", "g", blocksize=2),
        node("GlobalAveragePool", "g", "h"),
        node("Flatten", "h", "i"),
        node("Gemm", "i,v", "j", transB=1),
        node("TopK", "j,k", "y,places"),
    ]
    constants = [
        weights("w", [8, 3, 3, 3]),
        external("v", [10, 12], 1, "absent.data"),
        floats("scales", [1, 1, 2, 2]),
        ints("pads", [0, 0, 1, 1, 0, 0, 0, 0]),
        ints("k", [5]),
    ]
    return model(nodes, [declared("x", [2, 3, 32, 32])], constants)


def arithmetic():
    nodes = [
        node("Shape", "x", "s"),
        node("Slice", "s,zero,two", "front"),
        node("Gather", "s,last", "width"),
        node("Div", "width,two", "half"),
        node("Concat", "front,two,half", "by_heads", axis=0),
        node("Reshape", "x,by_heads", "a"),
        node("Transpose", "a", "b", perm=[0, 2, 1, 3]),
        node("Attention", "b,b,b", "c"),
        node("Einsum", "c,c", "d", equation="...ik,...jk->...ij"),
        node("Range", "zero,two,one", "r"),
        node("ConstantOfShape", "two", "ones", value=ints("", [1])),
        node("Equal", "r,ones", "is_one"),
        node("Where", "is_one,front,ones", "picked"),
        node("Tile", "picked,two", "tiled"),
        node("Split", "tiled", "p,q"),
        node("ReduceProd", "q", "n"),
        node("Expand", "d,n", "y"),
    ]
    values = {"zero": [0], "one": [1], "two": [2], "last": [-1]}
    return model(nodes, [declared("x", [2, 5, 8])], [ints(*item) for item in values.items()])


def nested():
    body = [node("Concat", "p,p", "q", axis=Reference("along"))]
    nodes = [
        node("If", "yes", "a", then_branch=graph([node("local.Twice", "x", "t")], outputs=["t"])),
        node("Size", "x", "size"),
        node("Cast", "size", "yes", to=9),
        node("NonZero", "a", "y"),
    ]
    return model(
        nodes,
        [declared("x", [2, 3])],
        value_info=[declared("y", [2, 7], INT64)],
        functions=[function("Twice", "p", "q", body, along=1)],
    )


def seeds():
    return {f"{make.__name__}.onnx": make() for make in (vision, arithmetic, nested)}
