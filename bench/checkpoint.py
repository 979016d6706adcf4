"""`vramscope fit` on a mixture of experts of 400 GB, in sparse shards."""

import json
import math
import statistics
import struct
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from scores import Scores

Tensor = tuple[str, str, list[int]]

ROUNDS = 9
SHARD_BYTES = 5 * 10**9
TYPE_BYTES = {"F8_E4M3": 1, "BF16": 2, "F32": 4}
LAYERS, EXPERTS, HIDDEN, INNER, WORDS = 62, 256, 4096, 2048, 151_936
HEADS, KV_HEADS, HEAD_SIZE = 64, 4, 128
CONFIG = {
    "model_type": "qwen3_moe",
    "num_hidden_layers": LAYERS,
    "num_experts": EXPERTS,
    "num_experts_per_tok": 8,
    "hidden_size": HIDDEN,
    "intermediate_size": 3 * HIDDEN,
    "moe_intermediate_size": INNER,
    "vocab_size": WORDS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "head_dim": HEAD_SIZE,
    "max_position_embeddings": 40_960,
    "torch_dtype": "bfloat16",
}


def scaled(name: str, rows: int, columns: int) -> Iterator[Tensor]:
    yield f"{name}_proj.weight", "F8_E4M3", [rows, columns]
    yield f"{name}_proj.weight_scale_inv", "F32", [rows // 128, columns // 128]


def tensors() -> Iterator[Tensor]:
    yield "model.embed_tokens.weight", "BF16", [WORDS, HIDDEN]
    for layer in (f"model.layers.{number}" for number in range(LAYERS)):
        yield f"{layer}.input_layernorm.weight", "BF16", [HIDDEN]
        for name, heads in {"q": HEADS, "k": KV_HEADS, "v": KV_HEADS, "o": HEADS}.items():
            yield from scaled(f"{layer}.self_attn.{name}", heads * HEAD_SIZE, HIDDEN)
        yield f"{layer}.mlp.gate.weight", "BF16", [EXPERTS, HIDDEN]
        for expert in range(EXPERTS):
            for name in ("gate", "up", "down"):
                yield from scaled(f"{layer}.mlp.experts.{expert}.{name}", INNER, HIDDEN)
    yield "lm_head.weight", "BF16", [WORDS, HIDDEN]


def write(folder: Path) -> tuple[int, int, int]:
    """Returns the counts of bytes, tensors and shards."""
    headers: list[dict[str, object]] = []
    sizes: list[int] = []
    for name, dtype, shape in tensors():
        if not sizes or sizes[-1] > SHARD_BYTES:
            headers.append({})
            sizes.append(0)
        begin = sizes[-1]
        sizes[-1] += math.prod(shape) * TYPE_BYTES[dtype]
        headers[-1][name] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, sizes[-1]]}

    folder.mkdir()
    weight_map: dict[str, str] = {}
    for number, (header, size) in enumerate(zip(headers, sizes, strict=True), 1):
        name = f"model-{number:05}-of-{len(sizes):05}.safetensors"
        text = json.dumps(header, separators=(",", ":"), sort_keys=True).encode()
        with (folder / name).open("wb") as file:
            file.truncate(file.write(struct.pack("<Q", len(text)) + text) + size)
        weight_map |= dict.fromkeys(header, name)
    index = {"metadata": {"total_size": sum(sizes)}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
    (folder / "config.json").write_text(json.dumps(CONFIG))
    return sum(sizes), len(weight_map), len(sizes)


def measure(vramscope: str, folder: Path, total_bytes: int) -> tuple[float, float]:
    """Returns the milliseconds that passed, and the peak MB."""
    command = [vramscope, "fit", "--json", "--device-memory", "640G", str(folder)]
    start = time.perf_counter()
    result = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command], capture_output=True, check=True
    )
    seconds = time.perf_counter() - start
    found = json.loads(result.stdout)["static_memory"]["logical_parameter_bytes"]["value"]
    if found != total_bytes:
        raise SystemExit(f"the checkpoint has {total_bytes} bytes, but fit found {found}")
    return 1000 * seconds, int(result.stderr.split()[-1]) * 1024 / 1e6


def run(vramscope: str, scratch: Path, scores: Scores) -> None:
    folder = scratch / "checkpoint"
    total_bytes, count, shards = write(folder)
    print(f"Fitting {total_bytes / 1e9:.0f} GB: {count:,} tensors in {shards} sparse shards")
    runs = [measure(vramscope, folder, total_bytes) for _ in range(ROUNDS)]
    scores.at_most("milliseconds", statistics.median(ms for ms, _ in runs), 200)
    scores.at_most("peak MB", max(megabytes for _, megabytes in runs), 50)
