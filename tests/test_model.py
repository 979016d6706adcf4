"""A model's layers, runtime state and weights, from its settings."""

import csv
import json
import re

import pytest
from harness import MIB, ROOT, TORCH_PYTHON, built, run, sample
from model_writer import EXPERTS, LATENT, SSM, config, metadata

TOKEN = 128  # bytes, in a layer of the small model


def attempt(path, **options):
    return run(built("model_describe"), path, *(f"{key}={n}" for key, n in options.items()))


def describe(path, **options):
    result = attempt(path, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def kinds(model):
    return " ".join(layer["kind"] for layer in model["layers"])


@pytest.fixture
def read(tmp_path):
    def read(settings, **options):
        is_gguf = isinstance(settings, bytes)
        path = tmp_path / ("model.gguf" if is_gguf else "config.json")
        path.write_bytes(settings if is_gguf else json.dumps(settings).encode())
        return describe(path, **{"context": 100} | options)

    return read


def test_layers_from_c_and_admission():
    result = run(built("model_rules"))
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    "name",
    [
        "smollm3-3b",
        "gemma3-27b-medgemma",
        "qwen3.5-moe-18b-reap",
        "llama-3.2-3b",
        "llama-3.1-8b-quantized",
    ],
)
def test_a_bare_config_gives_the_size_in_the_real_index(name):
    index = json.loads(sample(f"hf/{name}/model.safetensors.index.json").read_text())
    unseen = 224 if "quantized" in name else 0  # bitsandbytes adds a byte to each matrix
    weights = describe(sample(f"hf/{name}/config.json"))["weights"]
    assert weights + unseen == index["metadata"]["total_size"]


def test_every_real_config_is_known():
    paths = list(sample("configs").glob("*.json"))
    assert paths
    for path in paths:
        model = describe(path)
        assert model["kv"] > 0 and model["weights"] == sum(g["bytes"] for g in model["groups"])


def test_every_cache_that_an_engine_logged(read):
    with sample("kv_cache_logs.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) > 40
    columns = {
        "block_count": "n_layer",
        "attention.head_count_kv": "n_head_kv",
        "attention.key_length": "head_dim_k",
        "attention.value_length": "head_dim_v",
        "attention.kv_lora_rank": "kv_lora_rank",
        "attention.sliding_window": "n_swa",
        "rope.dimension_count": "n_rot",
    }
    for row in rows:
        keys = {key: int(row[column]) for key, column in columns.items() if row[column]}
        model = read(
            metadata(row["arch"], keys),
            context=row["n_ctx"],
            key=row["type_k"],
            value=row["type_v"] or row["type_k"],
            full=1,
            expand=int(row["cache_kind"] == "full_kv"),
        )
        assert model["kv"] / MIB == pytest.approx(float(row["logged_mib"]), abs=0.01), row


def test_gemma_3_27b_keeps_its_sliding_layers_at_their_window():
    path = sample("hf/gemma3-27b-medgemma/config.json")
    layers = describe(path, context=32768)["layers"]
    assert [layer["kv"] // MIB for layer in layers] == ([8] * 5 + [256]) * 10 + [8] * 2
    assert describe(path, context=32768, full=1)["kv"] == 15872 * MIB


def test_deepseek_with_and_without_latent_attention():
    path = sample("configs/deepseek-ai--DeepSeek-R1.json")
    assert describe(path, context=32768, ranks=8)["kv"] == 2196 * MIB
    assert describe(path, context=512, expand=1)["kv"] == 2440 * MIB


@pytest.mark.torch
@pytest.mark.unsanitized
def test_each_family_equals_real_transformers(tmp_path):
    result = run(TORCH_PYTHON, ROOT / "tests/programs/model/measure.py", tmp_path, timeout=900)
    assert result.returncode == 0, result.stderr
    measured = json.loads(result.stdout)
    assert len(measured) > 80
    for name, facts in measured.items():
        # As transformers saves it, and as a person would write it, leaving the defaults out.
        for suffix in ("json", "brief.json"):
            model = describe(
                tmp_path / f"{name}.{suffix}", context=12, batch=2, encoder=10, key="f32"
            )
            if suffix == "brief.json" and "give no" in str(model["parameters"]):
                continue
            model["layers"] = [
                sum(group["parameters"] for group in model["groups"] if group["layer"] == index)
                for index in range(len(model["layers"]))
            ]
            assert {key: model[key] for key in facts} == facts, f"{name}.{suffix}"


@pytest.mark.parametrize(
    ("settings", "expected", "tokens"),
    [
        (config(sliding_window=8), "full full full full", 400),
        (config("mistral", sliding_window=8), "sliding sliding sliding sliding", 32),
        (config("mistral", sliding_window=None), "full full full full", 400),
        (config("mistral"), "sliding sliding sliding sliding", 400),
        (config("qwen2", sliding_window=8, max_window_layers=0), "full full full full", 400),
        (
            config("qwen2", sliding_window=8, max_window_layers=3, use_sliding_window=True),
            "full full full sliding",
            308,
        ),
        (
            {"model_type": "gemma3", "text_config": config("gemma2", sliding_window=8)},
            "sliding full sliding full",
            216,
        ),
        (
            config("llama4_text", attention_chunk_size=8, **EXPERTS),
            "chunked chunked chunked full",
            124,
        ),
        (
            config("gemma3n_text", sliding_window=8, num_kv_shared_layers=3),
            "sliding shared shared shared",
            8,
        ),
        (config("deepseek_v3", **LATENT, **EXPERTS), "latent latent latent latent", 400),
        (config("chatglm", multi_query_attention=True, multi_query_group_num=1), "full " * 4, 200),
        (config("t5", d_kv=4, num_hidden_layers=1), "stateless full", 200),
        (config("bert"), "stateless " * 4, 0),
        ({"model_type": "convnext"}, "", 0),
        (metadata("llama"), "full " * 4, 400),
        (metadata("llama", order=">"), "full " * 4, 400),
        (metadata("llama", {"attention.head_count_kv": None}), "full " * 4, 1600),
        (
            metadata("deci", {"attention.head_count_kv": [2, 0, 4, 2]}),
            "full stateless full full",
            400,
        ),
        (metadata("gemma2", {"attention.sliding_window": 8}), "sliding full sliding full", 216),
        (metadata("glm4moe", {"nextn_predict_layers": 1}), "full full full stateless", 300),
        (
            metadata(
                "gemma4",
                {
                    "attention.sliding_window": 8,
                    "attention.sliding_window_pattern": [0, 1, 1, 0],
                    "attention.key_length_swa": 8,
                    "attention.value_length_swa": 8,
                    "attention.shared_kv_layers": 1,
                },
            ),
            "full sliding sliding shared",
            108,
        ),
        (metadata("t5", {"block_count": 1}), "stateless full", 200),
        (metadata("bert"), "stateless " * 4, 0),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_each_layer_by_its_own_rule(read, settings, expected, tokens):
    model = read(settings)
    assert (kinds(model), model["kv"]) == (expected.strip(), tokens * TOKEN)


@pytest.mark.parametrize(
    ("architecture", "keys", "expected"),
    [
        ("mamba2", {}, "recurrent recurrent recurrent recurrent"),
        ("jamba", {"attention.head_count_kv": [0, 2, 0, 0]}, "recurrent full recurrent recurrent"),
        (
            "nemotron_h",
            {"attention.head_count_kv": [0, 2, 0, 0], "feed_forward_length": [0, 0, 9, 0]},
            "recurrent full stateless recurrent",
        ),
        ("qwen3next", {}, "linear linear linear full"),
    ],
)
def test_a_fixed_state_in_gguf(read, architecture, keys, expected):
    model = read(metadata(architecture, SSM | keys), batch=3)
    layers = expected.count("recurrent") + expected.count("linear")
    assert kinds(model) == expected
    assert model["recurrent"] == layers * 3 * 4 * (3 * (256 + 2 * 2 * 8) + 256 * 8)


@pytest.mark.parametrize(
    ("architecture", "full"),
    [("gemma2", 6), ("gemma3", 2), ("gpt-oss", 6), ("cohere2", 3), ("olmo2", 3), ("phi3", 12)],
)
def test_gguf_has_as_many_full_layers_as_llama_cpp_allocates(read, architecture, full):
    model = read(metadata(architecture, {"block_count": 12, "attention.sliding_window": 8}))
    assert model["kv"] == (full * 100 + (12 - full) * 8) * TOKEN


def test_newer_gguf_names_the_latent_heads_apart(read):
    keys = {"head_count_kv": 1, "key_length": 64, "value_length": 56, "kv_lora_rank": 56}
    keys |= {"key_length_mla": 24, "value_length_mla": 16}
    keys = {f"attention.{key}": n for key, n in keys.items()} | {"rope.dimension_count": 8}
    assert read(metadata("deepseek2", keys))["kv"] == 400 * 64 * 2
    assert read(metadata("deepseek2", keys), expand=1)["kv"] == 400 * 8 * 40 * 2


def test_types_and_ranks(read):
    assert read(config(), key="q8_0", value="q4_0")["kv"] == 400 * (34 + 18)
    by_ranks = [read(config(num_key_value_heads=4), ranks=n)["kv"] for n in (1, 2, 3, 4, 8)]
    assert by_ranks == [400 * 64 * heads for heads in (4, 2, 2, 1, 1)]


def test_weights_by_part(read):
    parts = {}
    for group in read(config("mixtral", num_local_experts=4))["groups"]:
        parts[group["part"]] = parts.get(group["part"], 0) + group["parameters"]
    assert parts == {
        "embedding": 100 * 128,
        "attention": 4 * 128 * (128 + 32 + 32 + 128),
        "norm": 9 * 128,
        "mlp": 4 * 4 * 128,
        "experts": 4 * 4 * 3 * 128 * 256,
        "head": 100 * 128,
    }


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, 32768 + 2 * 4),
        ({"quant_method": "awq", "bits": 4, "group_size": 64}, 16384 + 512 * 2 + 256),
        ({"quant_method": "gptq", "bits": 8, "group_size": -1}, 32768 + 128 * 3 + 256 * 4),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, 16384 + 512 * 4),
        (
            {
                "quant_method": "compressed-tensors",
                "config_groups": {"group_0": {"weights": {"num_bits": 4, "group_size": 128}}},
            },
            16384 + 256 * 2,
        ),
    ],
)
def test_a_quantized_matrix_of_128_rows_and_256_columns(read, method, expected):
    groups = read(config(quantization_config=method))["groups"]
    assert [group["bytes"] for group in groups if group["part"] == "mlp"][1] == expected


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (config("novel"), "the architecture 'novel' is unknown"),
        (metadata("novel"), "the architecture 'novel' is unknown"),
        ({"model_type": "gemma3", "text_config": config("novel")}, "'novel' is unknown"),
        (config(intermediate_size=[1, 2, 3, 4]), "give no single value for intermediate_size"),
        (config(per_layer_config={"1": {"head_dim": 8}}), "per_layer_config is unknown"),
        (config(None), "names no model_type"),
        (config("qwen3", num_hidden_layers=None), "give no num_hidden_layers"),
        (config(layer_types=["sparse"] * 4), "the type 'sparse' is unknown"),
        (config("gpt2", add_cross_attention=True), "a decoder of another model"),
        (metadata("mamba"), "give no mamba.ssm.inner_size"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_what_is_unknown_is_not_guessed(read, settings, reason):
    model = read(settings)
    assert reason in model["unknown"]
    assert model["kv"] == model["weights"] == model["unknown"]
    assert model["layers"] == model["groups"] == []


@pytest.mark.parametrize(
    "settings",
    [
        {"model_type": "novel", "text_config": config()},
        config(quantization_config={"quant_method": "novel"}),
        config(quantization={"bits": 4, "group_size": 64}),
        {"model_type": "gemma3", "text_config": config(), "vision_config": {}},
    ],
)
def test_the_cache_is_known_where_the_weights_are_not(read, settings):
    model = read(settings)
    assert model["kv"] == 400 * TOKEN and re.search(
        "'novel'|'unnamed'|no vision_config", model["weights"]
    )


def test_python_s_json_and_yarn(read):
    odd = {"limit": [0.0, float("inf"), -float("inf")], "scale": float("nan"), "head_dim": 16.0}
    yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096}
    model = read(config(**odd, rope_scaling=yarn))
    assert (model["kv"], model["max_context"]) == (400 * TOKEN, 16384)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(config())[:50], "ends in the middle of its JSON (byte 50)"),
        (json.dumps(config()) + "}", "is not valid JSON at byte"),
        ("<html>", "must begin with a JSON object"),
        (json.dumps({"text_config": config(hidden_size=-1)}), 'text_config.hidden_size is "-1"'),
        (json.dumps(config(head_dim=float("nan"))), 'head_dim is "NaN", and must be a whole'),
        (json.dumps(config(mlp_bias="no")), "must be true or false"),
        (json.dumps(config(num_hidden_layers=10**9)), "the limit is 4,096 layers"),
        (json.dumps(config(layer_types=["full_attention"])), "has 1 item for 4 layers"),
        (json.dumps(config(vocab_size=2**40, hidden_size=2**20)), "more than 64 PiB"),
        (json.dumps({"a": [0] * 300_000}), "the limit of 250,000 values"),
        ('{"a":' * 1000, "nested deeper than the limit"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_config_is_refused_with_its_cause(tmp_path, text, message):
    path = tmp_path / "config.json"
    path.write_text(text)
    result = attempt(path)
    assert result.returncode == 2
    assert str(path) in result.stderr and message in result.stderr
