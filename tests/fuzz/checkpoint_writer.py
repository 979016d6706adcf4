"""safetensors and GGUF files, written from the formats' descriptions, and free to break them."""

import json
import math
import struct

SCALARS = dict(zip("BbHhIif?Qqd", (0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), strict=True))
TEXT, ARRAY = 8, 9
F32, F16, Q8_0, Q4_K = (0, 1, 4), (1, 1, 2), (8, 32, 34), (12, 256, 144)  # code, values, bytes


def with_header(header, data_bytes=0):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(data_bytes)


def entry(begin, end, shape=None, dtype="U8"):
    shape = [end - begin] if shape is None else shape
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def safetensors(sizes):
    """From each tensor's name to its bytes."""
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, size in sizes.items():
        header[name] = entry(end, end := end + size)
    return with_header(header, end)


def index(weight_map, total_size=0):
    return json.dumps({"metadata": {"total_size": total_size}, "weight_map": weight_map}).encode()


def _value(item, order):
    """A type's code and its bytes. A number is a pair of a struct letter and a value."""
    if isinstance(item, str):
        return TEXT, struct.pack(order + "Q", len(item.encode())) + item.encode()
    if isinstance(item, list):
        items = [_value(each, order) for each in item]
        head = struct.pack(order + "IQ", items[0][0] if items else 0, len(items))
        return ARRAY, head + b"".join(content for _, content in items)
    return SCALARS[item[0]], struct.pack(order + item[0], item[1])


def gguf(tensors=(), metadata=None, order="<", version=3):
    """A tensor is a name, a shape and a type, and perhaps an offset of its own."""
    metadata = metadata or {}
    alignment = metadata.get("general.alignment", ("I", 32))[1] or 1
    out = b"GGUF" + struct.pack(order + "IQQ", version, len(tensors), len(metadata))
    for key, item in metadata.items():
        code, content = _value(item, order)
        out += _value(key, order)[1] + struct.pack(order + "I", code) + content
    end = 0
    for name, shape, (code, values, size), *offset in tensors:
        end += -end % alignment
        fields = (len(shape), *reversed(shape), code, *(offset or [end]))
        out += _value(name, order)[1] + struct.pack(f"{order}I{len(shape)}QIQ", *fields)
        end += 0 if offset else math.prod(shape) // values * size
    return out + bytes(-len(out) % alignment + end)
