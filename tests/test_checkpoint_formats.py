"""One file of weights: what is read from it, and how damage is reported."""

import resource
import struct

import pytest
from checkpoint_harness import describe, lay_out, refusal
from checkpoint_writer import F16, F32, Q4_K, Q8_0, entry, gguf, safetensors, with_header

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
TIB = 1 << 40
ONE = [("w", [64], F32)]
KEY = b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1) + b"k"


def opened(tmp_path, content):
    return describe(lay_out(tmp_path, {"blob": content}) / "blob")


def test_safetensors_with_scalars_empty_tensors_and_packed_types(tmp_path):
    header = {
        'late "é"': entry(8, 32, [2, 3], "F32"),
        "scalar": entry(0, 2, [], "BF16"),
        "empty": entry(9, 9, [0, 7]),
        "nibbles": entry(2, 5, [2, 3], "F4"),
        "sixes": entry(5, 8, [4], "F6_E2M3"),
    }
    content = with_header(header, 32)
    model = opened(tmp_path, content)
    assert (model["format"], model["bytes"], model["values"]) == ("safetensors", 32, 17)
    assert list(model["tensors"]) == ["scalar", "nibbles", "sixes", 'late "é"', "empty"]
    assert model["tensors"]['late "é"']["offset"] == len(content) - 24


@pytest.mark.parametrize("length", [0x8B1F, 0xFEFF, 0x4B50, 0x280, 0x7B])
def test_a_header_length_that_looks_like_another_format(length, tmp_path):
    text = b'{"w": {"dtype": "I8", "shape": [3], "data_offsets": [0, 3]}}'.ljust(length)
    assert opened(tmp_path, with_header(text, 3))["bytes"] == 3


@pytest.mark.parametrize(("order", "version"), [("<", 3), (">", 3), ("<", 2)])
def test_gguf_tensors_and_metadata(order, version, tmp_path):
    numbers = {"b": -5, "B": 200, "h": -300, "i": -7, "q": -TIB, "Q": TIB, "f": 0.5, "d": 0.1}
    metadata = {letter: (letter, number) for letter, number in numbers.items()} | {
        "general.alignment": ("I", 128),
        "text": "llama",
        "long": "x" * 20000,
        "flags": [("?", True), ("?", False)],
        "many": [("i", 1)] * 5000,
        "nested": [["a"], [("H", 1)], []],
    }
    tensors = [("a", [3, 64], Q8_0), ("b", [2, 5, 256], Q4_K), ("c", [7], F16)]
    content = gguf(tensors, metadata, order, version)
    model = opened(tmp_path, content)
    assert model["metadata"] == numbers | {
        "general.alignment": 128,
        "text": "llama",
        "long": {"count": 1},
        "flags": [1, 0],
        "many": {"count": 5000},
        "nested": {"count": 3},
    }
    found = [(each["type"], each["shape"], each["bytes"]) for each in model["tensors"].values()]
    assert found == [("q8_0", [3, 64], 204), ("q4_k", [2, 5, 256], 1440), ("f16", [7], 14)]
    assert model["tensors"]["c"]["offset"] == len(content) - 14


DAMAGE = [
    ("safetensors", LFS, "Git LFS pointer"),
    ("gguf", LFS, "Git LFS pointer"),
    ("json", LFS, "Git LFS pointer"),
    ("gguf", b"<!DOCTYPE html><html>", "is a web page"),
    ("safetensors", b"", "is empty"),
    ("safetensors", bytes(4096), "does not begin with a safetensors header"),
    ("gguf", bytes(4096), "does not begin with a GGUF header"),
    ("incomplete", safetensors({"w": 9}), "unfinished download"),
    ("bin", b"PK\3\4" + bytes(99), "PyTorch pickle"),
    ("txt", b"hello", "is not safetensors, GGUF"),
    ("safetensors", safetensors({"w": 999})[:-500], "(500 B more) to hold its tensors"),
    ("safetensors", safetensors({"w": 999})[:30], "to hold its header"),
    ("safetensors", with_header({"a": entry(0, 8), "b": entry(7, 9)}, 9), '"a" and "b" overlap'),
    ("safetensors", struct.pack("<Q", 5 * TIB) + b"{}", "claims a header of 5.00 TiB"),
    ("safetensors", with_header({"w": entry(0, 5 * TIB)}), "(5.00 TiB more)"),
    ("safetensors", with_header({"w": entry(0, 4, [TIB, TIB])}, 4), "too large for any file"),
    ("safetensors", with_header({"w": entry(0, 4, [5])}, 4), "5 bytes by its shape, but 4"),
    ("safetensors", with_header({"w": entry(0, 4, [-4])}, 4), '"w" (byte 10) needs'),
    ("safetensors", with_header({"w": entry(0, 4, [3.5])}, 4), "whole numbers"),
    ("safetensors", with_header({"w": entry(4, 0, [4])}, 4), "rising data_offsets"),
    ("safetensors", with_header({"w": entry(0, 4, dtype="Q4_0")}, 4), 'unknown dtype "Q4_0"'),
    ("safetensors", with_header({"w" * 2000: entry(0, 0)}), "limit of 1024 bytes"),
    ("safetensors", with_header(b"{} {}"), "not valid JSON at byte 11"),
    ("gguf", gguf(ONE)[:-1], "(1 B more) to hold its tensors"),
    ("gguf", gguf(ONE)[:40], "to hold its header"),
    ("gguf", gguf([*ONE, ("v", [8], F32, 32)]), '"w" and "v" overlap'),
    ("gguf", gguf([("w", [TIB], F32, 0)]), "(4.00 TiB more)"),
    ("gguf", gguf([("w", [8], F32, 2**64 - 8)]), "cut short"),
    ("gguf", gguf(ONE * 2), 'two tensors named "w"'),
    ("gguf", gguf([("w", [2, 48], Q8_0)]), "not whole blocks of q8_0"),
    ("gguf", gguf([("w", [8], (200, 1, 1))]), "unknown type 200"),
    ("gguf", gguf(version=1), "GGUF version 1"),
    ("gguf", gguf(ONE, {"general.alignment": ("I", 0)}), "not a power of two"),
    ("gguf", b"GGUF" + struct.pack("<IQQ", 3, TIB, 0), "1,099,511,627,776 tensors"),
    ("gguf", b"GGUF" + struct.pack("<IQQ", 3, 0, TIB), "1,099,511,627,776 keys"),
    ("gguf", KEY + struct.pack("<IQ", 8, TIB), "claims a header of 1.00 TiB"),
    ("gguf", KEY + struct.pack("<IIQ", 9, 8, TIB), "claims a header of 8.00 TiB"),
    ("gguf", KEY + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 99, "nested deeper"),
]


@pytest.mark.parametrize(("suffix", "content", "cause"), DAMAGE, ids=[row[2] for row in DAMAGE])
def test_damage_is_named(suffix, content, cause, tmp_path):
    path = tmp_path / f"model.{suffix}"
    path.write_bytes(content)
    message = refusal(path)
    assert str(path) in message
    assert cause in message


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "start", [struct.pack("<Q", TIB // 2) + b"{", KEY + struct.pack("<IIQ", 9, 8, TIB // 16)]
)
def test_a_huge_header_in_a_file_that_large_is_refused_in_little_memory(start, tmp_path):
    with open(tmp_path / "blob", "wb") as file:
        file.write(start)
        file.truncate(TIB)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (32 << 20,) * 2)

    assert "claims a header of 512 GiB" in refusal(tmp_path / "blob", preexec_fn=cap)


PARTS = {
    "shared.weight": ("embedding", -1),
    "encoder.block.2.layer.0.SelfAttention.v.weight": ("attention", 2),
    "encoder.block.0.layer.1.DenseReluDense.wi.weight": ("mlp", 0),
    "decoder.block.0.layer.0.layer_norm.weight": ("norm", 3),
    "decoder.block.1.mlp.experts.17.up_proj.weight": ("experts", 4),
    "decoder.block.1.mlp.shared_experts.up_proj.weight": ("mlp", 4),
    "decoder.block.1.mlp.gate.weight": ("mlp", 4),
    "decoder.block.1.ffn_down_exps.weight": ("experts", 4),
    "decoder.block.1.mixer.in_proj.weight": ("attention", 4),
    "decoder.block.1.attn_output.weight": ("attention", 4),
    "decoder.block.1.fc1.weight": ("mlp", 4),
    "mtp.layers.0.self_attn.q_norm.weight": ("norm", 5),
    "vision_tower.encoder.layers.20.mlp.fc1.weight": ("vision", -1),
    "v.blk.9.attn_k.weight": ("vision", -1),
    "output.weight": ("head", -1),
    "lm_head.weight": ("head", -1),
    "rope_freqs.weight": ("other", -1),
}


def test_names_give_parts_and_layers(tmp_path):
    model = opened(tmp_path, safetensors(dict.fromkeys(PARTS, 1)))
    assert {name: (each["part"], each["layer"]) for name, each in model["tensors"].items()} == PARTS
    assert model["layers"] == 6
