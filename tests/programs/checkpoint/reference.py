"""What the safetensors and gguf packages make of files, as JSON.

reference.py read FILE...    each tensor's shape, bytes and digest
reference.py write FOLDER    GGUF files with every type: whole, big-endian and split
"""

import hashlib
import json
import sys

import gguf
import numpy as np
import safetensors


def facts(shape, data):
    return [[int(length) for length in shape], len(data), hashlib.sha256(data).hexdigest()]


def read(path):
    if path.endswith(".gguf"):
        tensors = gguf.GGUFReader(path).tensors
        return {each.name: facts(each.shape[::-1], each.data.tobytes()) for each in tensors}
    with safetensors.safe_open(path, "numpy") as file:
        arrays = ((name, file.get_tensor(name)) for name in file.keys())  # noqa: SIM118
        return {name: facts(array.shape, array.tobytes()) for name, array in arrays}


def write(path, **options):
    random = np.random.default_rng(1)
    writer = gguf.GGUFWriter(path, "llama", **options)
    for kind, (_, block_bytes) in gguf.GGML_QUANT_SIZES.items():
        data = random.integers(0, 256, (3, 5 * block_bytes), np.uint8)
        writer.add_tensor(kind.name.lower(), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if sys.argv[1] == "write":
    write(f"{sys.argv[2]}/whole.gguf")
    write(f"{sys.argv[2]}/big.gguf", endianess=gguf.GGUFEndian.BIG)
    write(f"{sys.argv[2]}/split.gguf", split_max_tensors=12, small_first_shard=True)
else:
    print(json.dumps({name: each for path in sys.argv[2:] for name, each in read(path).items()}))
