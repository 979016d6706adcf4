"""Writes small ONNX models, with no package's help."""

import struct

FLOAT, UINT8, INT8, INT64, STRING, BOOL, FLOAT16, INT4 = 1, 2, 3, 7, 8, 9, 10, 22


class Tensor(bytes):
    pass


class Graph(bytes):
    pass


class Reference(str):
    """An attribute that stands for one of the enclosing function's."""


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def header(number, length):
    return varint(number << 3 | 2) + varint(length)


def field(number, *values):
    out = b""
    for value in values:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        elif isinstance(value, float):
            out += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += header(number, len(data)) + data
    return out


def weights(name, shape, kind=FLOAT, data=b""):
    return Tensor(field(1, *shape) + field(2, kind) + field(8, name) + data)


def ints(name, values):
    listed = values if isinstance(values, list) else [values]
    raw = field(9, struct.pack(f"<{len(listed)}q", *listed))
    return weights(name, [len(listed)] if listed is values else [], INT64, raw)


def floats(name, values):
    return weights(name, [len(values)], FLOAT, field(4, struct.pack(f"<{len(values)}f", *values)))


def external(name, shape, kind, location, offset=0):
    entries = {"location": location, "offset": str(offset)}
    data = field(13, *(field(1, key) + field(2, value) for key, value in entries.items()))
    return weights(name, shape, kind, data + field(14, 1))


def declared(name, shape=None, kind=FLOAT):
    if shape is None:
        return field(1, name)
    dims = [b"" if dim is None else field(1 if isinstance(dim, int) else 2, dim) for dim in shape]
    return field(1, name) + field(2, field(1, field(1, kind) + field(2, field(1, *dims))))


def attribute(name, value):
    if isinstance(value, list):
        return field(1, name) + field(7 if isinstance(value[0], float) else 8, *value)
    numbers = {float: 2, int: 3, str: 4, Tensor: 5, Graph: 6, Reference: 21}
    return field(1, name) + field(numbers[type(value)], value)


def node(op, inputs, outputs, **attributes):
    """Names are separated by commas, and `op` may begin with a domain."""
    domain, _, op = op.rpartition(".")
    return (
        field(1, *(inputs.split(",") if inputs else []))
        + field(2, *outputs.split(","))
        + field(4, op)
        + field(5, *(attribute(name, value) for name, value in attributes.items()))
        + field(7, domain)
    )


def graph(nodes, inputs=(), constants=(), outputs=("y",), value_info=()):
    return Graph(
        field(1, *nodes)
        + field(5, *constants)
        + field(11, *inputs)
        + field(12, *map(declared, outputs))
        + field(13, *value_info)
    )


def function(name, inputs, outputs, nodes, **defaults):
    return (
        field(1, name)
        + field(4, *inputs.split(","))
        + field(5, *outputs.split(","))
        + field(7, *nodes)
        + field(10, "local")
        + field(11, *(attribute(key, value) for key, value in defaults.items()))
    )


def opsets(version):
    return field(8, field(2, version), field(1, "com.microsoft") + field(2, 1))


def model(*arguments, opset=21, functions=(), **options):
    body = graph(*arguments, **options)
    return field(1, 10) + field(7, body) + opsets(opset) + field(25, *functions)
