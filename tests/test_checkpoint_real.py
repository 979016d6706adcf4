"""Real checkpoints, beside the packages that define their formats."""

import hashlib
import json
from collections import Counter

import pytest
from checkpoint_harness import describe, fetch_model, lay_out
from checkpoint_writer import safetensors
from harness import ROOT, TORCH_PYTHON, run, sample

REFERENCE = ROOT / "tests" / "programs" / "checkpoint" / "reference.py"


def reference(*arguments):
    result = run(TORCH_PYTHON, REFERENCE, *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout or "null")


def facts(tensor):
    with open(tensor["path"], "rb") as file:
        file.seek(tensor["offset"])
        digest = hashlib.sha256(file.read(tensor["bytes"])).hexdigest()
    return [tensor["shape"], tensor["bytes"], digest]


def assert_as_the_package_reads(model, *files):
    expected = reference("read", *files)
    assert expected
    assert {name: facts(tensor) for name, tensor in model["tensors"].items()} == expected
    assert model["bytes"] == sum(size for _, size, _ in expected.values())


@pytest.mark.torch
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("distilbert/distilgpt2", 6),
        ("google-t5/t5-small", 12),
        ("sentence-transformers/all-MiniLM-L6-v2", 6),
        ("microsoft/resnet-50", 4),
    ],
)
def test_a_cached_model_equals_the_safetensors_package(name, layers):
    snapshot = fetch_model(name)
    model = describe(name)
    assert_as_the_package_reads(model, snapshot / "model.safetensors")
    assert (model["layers"], model["config"]) == (layers, str(snapshot / "config.json"))


@pytest.mark.torch
def test_every_gguf_type_equals_the_gguf_package(tmp_path):
    reference("write", tmp_path)
    for choice in ("whole", "big", "split"):
        files = sorted(tmp_path.glob(f"{choice}*"))
        model = describe(files[-1])
        assert_as_the_package_reads(model, *files)
        assert len(model["tensors"]) >= 34
        assert all(tensor["type"] == name for name, tensor in model["tensors"].items())
        assert (model["shards"], model["big_endian"]) == (len(files), choice == "big")


@pytest.mark.torch
@pytest.mark.parametrize("name", ["arrays", "jfk-codes", "multi_layer"])
def test_samples_equal_the_safetensors_package(name):
    path = sample(f"safetensors/{name}.safetensors")
    assert_as_the_package_reads(describe(path), path)


@pytest.mark.parametrize(("name", "first"), [("le", b"\0\0\xc8\x42"), ("be", b"\x42\xc8\0\0")])
def test_gguf_samples_of_either_byte_order(name, first):
    path = sample(f"gguf/test-{name}-v3.gguf")
    model = describe(path)
    assert [tensor["bytes"] for tensor in model["tensors"].values()] == [128, 256, 384]
    assert model["metadata"]["llama.block_count"] == 12
    assert path.read_bytes()[model["tensors"]["tensor1"]["offset"] :].startswith(first)  # 100.0


@pytest.mark.parametrize(("name", "words"), [("llama-spm", 32000), ("phi-3", 32064)])
def test_vocabularies_have_metadata_and_no_tensors(name, words):
    model = describe(sample(f"gguf/ggml-vocab-{name}.gguf"))
    assert (model["format"], model["tensors"]) == ("gguf", {})
    assert model["metadata"]["tokenizer.ggml.tokens"] == {"count": words}


@pytest.mark.parametrize(
    ("name", "layers", "extra"),
    [
        ("smollm3-3b", 36, set()),
        ("llama-3.2-3b", 28, set()),
        ("llama-3.1-8b-quantized", 32, {"head"}),
        ("gemma3-27b-medgemma", 62, {"vision"}),
        ("qwen3.5-moe-18b-reap", 40, {"head", "experts"}),
    ],
)
def test_real_indexes_give_their_total_and_every_name_a_part(name, layers, extra, tmp_path):
    folder = sample(f"hf/{name}")
    index = json.loads((folder / "model.safetensors.index.json").read_text())
    bare = describe(folder)
    assert (bare["format"], bare["index_bytes"]) == ("config", index["metadata"]["total_size"])

    lay_out(tmp_path, {"model.safetensors": safetensors(dict.fromkeys(index["weight_map"], 1))})
    model = describe(tmp_path)
    parts = Counter(tensor["part"] for tensor in model["tensors"].values())
    assert set(parts) == {"embedding", "attention", "mlp", "norm"} | extra
    assert (model["layers"], parts["embedding"]) == (layers, 1)
