"""`vramscope fit` on stated devices: the verdict, the placement and training."""

import json

import pytest
from fit_harness import (
    CACHE_BYTES,
    CONFIG,
    GIB,
    HIDDEN,
    LAYER_BYTES,
    LAYERS,
    MAX_CONTEXT,
    NORM_PARAMETERS,
    PARAMETERS,
    SHAPES,
    TOKEN_BYTES,
    VOCABULARY,
    WEIGHT_BYTES,
    fit,
    fit_text,
    write_model,
)
from harness import MIB, TORCH_PYTHON, only, run, sample, value, vramscope

NEEDED = WEIGHT_BYTES + CACHE_BYTES
ROOMY = ["--device-memory", "24G"]


def on(size):
    return ["--device-memory", size, "--margin", 0]


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model")


def values(figures):
    return {name: value(figure) for name, figure in figures.items()}


def test_weights_are_summed_by_type_and_part(model):
    answer = fit(*ROOMY, model)
    logical = answer["static_memory"]["logical_parameter_bytes"]
    assert (value(logical), logical["kind"]) == (WEIGHT_BYTES, "exact")
    assert len(answer["static_memory"]) == 8
    assert answer["static_memory"]["current_device_resident_bytes"]["status"] == "unavailable"
    assert values(answer["weights"]["by_type"]) == {"bf16": WEIGHT_BYTES}
    parts = values(answer["weights"]["by_part"])
    assert parts["embedding"] == parts["head"] == 2 * VOCABULARY * HIDDEN
    assert parts["norm"] == 2 * NORM_PARAMETERS and sum(parts.values()) == WEIGHT_BYTES


def test_exact_figures_estimates_and_the_margin_are_apart(model):
    needs = fit(*ROOMY, "--activations", "5M", model)["needs"]
    assert value(needs["exact_bytes"]) == NEEDED
    assert value(needs["estimated_bytes"]) == 5 * MIB
    assert value(needs["margin_bytes"]) == GIB
    assert value(fit("--device-memory", "1000M", model)["needs"]["margin_bytes"]) == 100 * MIB


def test_equality_passes_and_a_byte_less_does_not(model):
    assert fit(*on(NEEDED), model)["verdict"] == "fits"
    admission = fit(*on(NEEDED - 1), model)["admission"]
    assert admission["kind"] == "memory_budget_exceeded"
    assert (admission["required_bytes"], admission["limit_bytes"]) == (NEEDED, NEEDED - 1)
    assert fit(*on(NEEDED), "--activations", 1, model)["verdict"] == "does_not_fit"
    assert "Only the safety margin" in fit_text("--device-memory", NEEDED, model)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--context", "2k", "--batch", 3], 2048 * 3 * TOKEN_BYTES),
        (["--context", "max"], MAX_CONTEXT * TOKEN_BYTES),
        (["--kv-type", "q8_0"], CACHE_BYTES * 34 // 64),
        (["--key-type", "q8_0"], CACHE_BYTES * (34 + 64) // 128),
        (["--value-type", "q4_0", "--kv-type", "f32"], CACHE_BYTES * (128 + 18) // 128),
    ],
)
def test_the_cache_follows_its_options(model, flags, expected):
    assert value(fit(*ROOMY, *flags, model)["kv_cache_bytes"]) == expected


def test_the_text_tells_of_engines_that_need_a_larger_cache(model):
    text = fit_text(*ROOMY, "--weight-type", "f32", model)
    assert "a cache of 16.0 MiB (--kv-type f32)" in text
    write_model(model, CONFIG | {"model_type": "mistral", "sliding_window": 512})
    assert "a cache of 8.00 MiB (--full-cache)" in fit_text(*ROOMY, model)


def test_a_window_that_the_context_outgrows_has_its_extra_tokens_left_out(model):
    write_model(model, CONFIG | {"model_type": "mistral", "sliding_window": 512})
    for flags, expected in [([], True), (["--context", 512], False), (["--full-cache"], False)]:
        assert any("window" in text for text in fit(*ROOMY, *flags, model)["left_out"]) == expected


def test_the_copy_of_a_tied_head_is_told_of_when_layers_span_devices(tmp_path):
    two = on(f"2x{NEEDED * 3 // 4}")
    for is_tied, devices, expected in [
        (True, two, True),
        (False, two, False),
        (True, ROOMY, False),
    ]:
        (tmp_path / "config.json").write_text(json.dumps(CONFIG | {"tie_word_embeddings": is_tied}))
        assert ("up to 500 KiB more there" in fit_text(*devices, tmp_path)) == expected


@pytest.mark.parametrize("name", ["qweight", "weight_packed"])
@pytest.mark.parametrize("keys", [{}, {"quantization_config": {"quant_method": "gptq", "bits": 4}}])
def test_packed_weights_are_counted_and_converted_as_their_parameters(model, name, keys):
    write_model(model, CONFIG | keys, packed_as=name)
    answer = fit(*ROOMY, model)
    matrices = LAYERS * (LAYER_BYTES // 2 - 2 * HIDDEN)
    assert value(answer["weights"]["bytes"]) == WEIGHT_BYTES - matrices * 3 // 2
    assert value(answer["model"]["parameters"]) == PARAMETERS
    assert value(fit(*ROOMY, "--weight-type", "f32", model)["weights"]["bytes"]) == 4 * PARAMETERS


def test_packed_weights_without_a_config_have_no_count_and_get_no_yes_for_training(tmp_path):
    model = write_model(tmp_path, None, packed_as="qweight")
    assert fit(*ROOMY, model)["model"]["parameters"]["status"] == "unsupported"
    assert fit(*ROOMY, "--train", "--activations", "1G", model)["verdict"] == "unknown"


def test_a_model_with_no_cache_is_not_said_to_fit_a_context(model):
    write_model(model, CONFIG | {"model_type": "bert", "architectures": ["BertModel"]})
    assert "context" not in fit_text(*ROOMY, model).split("\n\n")[0]


def test_the_largest_context_is_the_last_that_fits(model):
    device = on(WEIGHT_BYTES + 1234 * 2 * TOKEN_BYTES + 5)
    assert value(fit(*device, "--batch", 2, model)["largest_context_tokens"]) == 1234
    assert value(fit(*ROOMY, model)["largest_context_tokens"]) == MAX_CONTEXT
    assert value(fit(*on("1M"), model)["largest_context_tokens"]) == 0
    beyond = fit(*ROOMY, "--context", MAX_CONTEXT + 1, model)
    assert beyond["admission"]["kind"] == "prompt_exceeds_context"


def test_another_weight_type_converts_matrices_and_is_an_estimate(model):
    weights = fit(*ROOMY, "--weight-type", "q4_k", model)["weights"]
    assert weights["bytes"]["kind"] == "estimated"
    assert values(weights["by_type"]) == {
        "q4_k": (PARAMETERS - NORM_PARAMETERS) // 256 * 144,
        "bf16": 2 * NORM_PARAMETERS,
    }
    assert value(fit(*ROOMY, "--weight-type", "fp32", model)["weights"]["bytes"]) == 4 * PARAMETERS
    assert fit(*ROOMY, "--weight-type", "bf16", model)["weights"]["bytes"]["kind"] == "exact"


def test_an_index_gives_the_total_and_the_config_shares_it_out(model):
    (model / "model.safetensors").unlink()
    assert fit(*ROOMY, model)["weights"]["bytes"]["kind"] == "estimated"
    index = {
        "metadata": {"total_size": WEIGHT_BYTES + 12345},
        "weight_map": {"lm_head.weight": "model-00001-of-00001.safetensors"},
    }
    (model / "model.safetensors.index.json").write_text(json.dumps(index))
    answer = fit(*ROOMY, model)
    parts = answer["weights"]["by_part"]
    assert value(answer["weights"]["bytes"]) == WEIGHT_BYTES + 12345 == sum(values(parts).values())
    assert parts["mlp"]["kind"] == "estimated"
    assert value(only(answer["placement"]["devices"])["weight_bytes"]) == WEIGHT_BYTES + 12345


@pytest.mark.parametrize("sizes", ["4x5M", "3M,13M,3M", "10M,10M"])
def test_layers_are_spread_over_devices_within_each_one(model, sizes):
    answer = fit(*on(sizes), model)
    devices = answer["placement"]["devices"]
    assert answer["verdict"] == "fits"
    assert sum(value(device["weight_bytes"]) for device in devices) == WEIGHT_BYTES
    assert sum(device["layers"] for device in devices) == LAYERS
    for device in devices:
        assert value(device["state_bytes"]) == device["layers"] * CACHE_BYTES // LAYERS
        used = value(device["weight_bytes"]) + value(device["state_bytes"])
        assert used <= value(device["capacity_bytes"])


def test_a_device_that_is_not_needed_asks_for_no_margin(model):
    flags = ["--device-memory", f"1K,{NEEDED + 2 * MIB},1K", "--margin", "1M", model]
    answer = fit("--activations", "1M", *flags)
    assert answer["verdict"] == "fits"
    assert (
        value(answer["needs"]["margin_bytes"]) == MIB == value(answer["needs"]["activation_bytes"])
    )
    assert "2 devices not needed" in fit_text(*flags)


def test_devices_that_sum_to_enough_may_still_be_too_small(model):
    devices = on(f"100x{LAYER_BYTES}")
    assert fit(*devices, model)["verdict"] == "does_not_fit"
    assert "whole layers do not divide" in fit_text(*devices, model)


def test_tensor_parallel_ranks_repeat_norms_and_spare_cache_heads(model):
    answer = fit(*ROOMY, "--tensor-parallel", 4, model)
    share = 2 * NORM_PARAMETERS + 2 * (PARAMETERS - NORM_PARAMETERS) // 4
    assert [value(each["weight_bytes"]) for each in answer["placement"]["devices"]] == [share] * 4
    assert value(answer["needs"]["kv_cache_bytes"]) == CACHE_BYTES // 2  # there are two heads
    assert value(answer["kv_cache_bytes"]) == CACHE_BYTES
    assert value(answer["static_memory"]["logical_parameter_bytes"]) == WEIGHT_BYTES


def test_offloading_is_a_yes_only_when_it_is_asked_for(model):
    kept = 2
    size = NEEDED - (LAYERS - kept - 2) * LAYER_BYTES  # two more make the window
    flags = [*on(size), "--host-memory", 4 * LAYER_BYTES, model]
    assert fit(*flags)["verdict"] == "does_not_fit"
    answer = fit("--offload", *flags)
    placement = answer["placement"]
    assert answer["verdict"] == "fits_offloaded"
    assert placement["devices"] == fit(*flags)["placement"]["devices"]
    assert only(placement["devices"])["streamed_layers"] == LAYERS - kept
    assert value(placement["host"]["offloaded_bytes"]) == 4 * LAYER_BYTES
    assert value(answer["static_memory"]["planned_disk_backed_bytes"]) == 2 * LAYER_BYTES
    assert fit("--offload", "--disk-space", 0, *flags)["placement"]["strategy"] == "none"


def test_experts_on_the_cpu_are_offered(tmp_path):
    config = CONFIG | {"model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert "experts on the CPU needs 24.0 MiB on the host" in fit_text(*on("20M"), tmp_path)
    assert "experts on the CPU" not in fit_text(*ROOMY, tmp_path)


def test_unified_memory_counts_once(model):
    flags = [*on(NEEDED - 1), "--host-memory", NEEDED - 1, "--disk-space", 0, "--offload", model]
    assert fit(*flags)["verdict"] == "fits_offloaded"
    unified = fit("--unified", *flags)
    assert unified["verdict"] == "does_not_fit"
    assert unified["static_memory"]["physical_semantics"] == "unified"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (on(NEEDED - MIB), "--context --kv-type --weight-type --devices --offload"),
        (
            [*on(f"4x{10 * PARAMETERS}"), "--train", "--activations", 0],
            "--zero --tensor-parallel --devices --offload",
        ),
    ],
)
def test_every_remedy_works(model, flags, options):
    flags = [*flags, "--host-memory", "1G"]
    remedies = [remedy["option"].split() for remedy in fit(*flags, model)["remedies"]]
    assert [remedy[0] for remedy in remedies] == options.split()
    for remedy in remedies:
        assert fit(*flags, *remedy, model)["admission"]["status"] == "admitted", remedy


@pytest.mark.parametrize("config", [None, CONFIG | {"model_type": "nonesuch", "architectures": []}])
def test_an_unknown_architecture_gets_no_yes(tmp_path, config):
    model = write_model(tmp_path, config)
    answer = fit(*ROOMY, model)
    assert answer["verdict"] == "unknown" and not answer["model"]["architecture_known"]
    assert answer["admission"]["kind"] == "estimation_unsupported"
    assert answer["kv_cache_bytes"]["status"] == "unsupported"
    assert value(answer["weights"]["bytes"]) == WEIGHT_BYTES
    assert "unknown kind of model" in fit_text(*ROOMY, model)
    assert fit(*on(WEIGHT_BYTES - 1), model)["verdict"] == "does_not_fit"
    assert fit(*on(WEIGHT_BYTES + 1001), "--kv-cache", 1001, model)["verdict"] == "fits"
    assert fit(*on(WEIGHT_BYTES + 1000), "--kv-cache", 1001, model)["verdict"] == "does_not_fit"


def test_a_config_of_an_unknown_architecture_has_no_weights_and_no_placement(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "\\u001b[2Jnonesuch"}')
    answer = fit(*ROOMY, tmp_path)
    assert answer["static_memory"]["logical_parameter_bytes"]["status"] == "unsupported"
    assert answer["verdict"] == "unknown" and answer["placement"]["strategy"] is None
    text = fit_text(*ROOMY, tmp_path)
    assert text.startswith("Cannot tell") and "\x1b" not in text


def training_bytes(model, *flags):
    needs = fit(*ROOMY, "--train", *flags, model)["needs"]
    return [value(needs[f"{name}_bytes"]) for name in ("weight", "gradient", "optimizer")]


@pytest.mark.parametrize(
    ("flags", "per_parameter"),
    [
        ([], [2, 2, 12]),
        (["--devices", 4], [2, 2, 12]),
        (["--devices", 4, "--zero", 1], [2, 2, 3]),
        (["--devices", 4, "--zero", 2], [2, 0.5, 3]),
        (["--devices", 4, "--zero", 3], [0.5, 0.5, 3]),
        (["--precision", "fp32", "--optimizer", "momentum"], [4, 4, 4]),
        (["--precision", "bf16", "--optimizer", "sgd"], [2, 2, 0]),
        (["--optimizer", "adamw-8bit"], [2, 2, 4 + 2 * 260 / 256]),
    ],
)
def test_training_state_and_its_sharding(model, flags, per_parameter):
    assert training_bytes(model, *flags) == [PARAMETERS * each for each in per_parameter]


def test_sharded_weights_are_gathered_and_an_adapter_freezes_them(model):
    needs = fit(*ROOMY, "--train", "--devices", 2, "--zero", 3, model)["needs"]
    assert value(needs["gathered_bytes"]) == 3 * LAYER_BYTES
    assert training_bytes(model, "--adapter", "1.5k") == [WEIGHT_BYTES + 3000, 3000, 18000]


def test_training_gets_no_yes_without_activations(model):
    state = 16 * PARAMETERS
    assert fit(*ROOMY, "--train", model)["verdict"] == "unknown"
    text = fit_text(*on(state + 3 * MIB), "--train", model)
    assert text.startswith("Cannot tell without the activations") and "leaves 3.00 MiB" in text
    assert fit(*on(state - 1), "--train", model)["verdict"] == "does_not_fit"
    assert fit(*on(state + 10), "--train", "--activations", 10, model)["verdict"] == "fits"
    assert fit(*on(state + 10), "--train", "--activations", 11, model)["verdict"] == "does_not_fit"


TRAIN_ONE_STEP = """
import json, sys, torch
shapes = json.loads(sys.argv[1])
optimizers = {"adamw": torch.optim.AdamW, "momentum": lambda p: torch.optim.SGD(p, momentum=0.9)}
for precision, dtype in ("fp32", torch.float32), ("bf16", torch.bfloat16):
    model = torch.nn.ParameterList(torch.zeros(shape, dtype=dtype) for shape in shapes)
    sum(parameter.square().sum() for parameter in model).backward()
    for name, make in optimizers.items():
        optimizer = make(model.parameters())
        optimizer.step()
        state = [t for each in optimizer.state.values() for t in each.values() if t.dim()]
        kinds = list(model.parameters()), [p.grad for p in model.parameters()], state
        print(json.dumps([precision, name, [sum(t.nbytes for t in kind) for kind in kinds]]))
"""


@pytest.mark.torch
@pytest.mark.unsanitized
def test_training_state_is_what_pytorch_allocates(model):
    result = run(TORCH_PYTHON, "-c", TRAIN_ONE_STEP, json.dumps(list(SHAPES.values())))
    assert result.returncode == 0, result.stderr
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(rows) == 4
    for precision, optimizer, real in rows:
        assert training_bytes(model, "--precision", precision, "--optimizer", optimizer) == real


def test_the_text_leads_with_the_answer_and_lists_what_it_left_out(model):
    text = fit_text(*ROOMY, model)
    assert text.startswith("Yes: it fits on 1 device of 24.0 GiB with a context of 4,096 tokens.\n")
    assert "Left out\n  - activations" in text
    assert fit_text(*on("1M"), model).startswith("No: it does not fit")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--kv-type", "q4_k_m"], "q4_0"),
        (["--context", "0"], "--context takes"),
        (["--context", "1.5"], "--context takes"),
        (["--device-memory", "24G,"], "--device-memory takes a size"),
        (["--device-memory", "0x24G"], "NxSIZE"),
        (["--device-memory", "1024x1G"], "at most 1024 devices"),
        (["--device-memory", "8G", "--devices", 3], "lists 2"),
        (["--device-memory", "7E"], "at most 4.00 PiB"),
        (["--tensor-parallel", 3], "8 attention heads"),
        (["--tensor-parallel", 2, "--devices", 3], "multiple"),
        (["--zero", 3], "need --train"),
        (["--train", "--optimizer", "eve"], "adamw"),
        (["--train", "--weight-type", "q4_0"], "--adapter"),
        (["--cpu"], "--host-memory"),
        (["--margin", "7E", "--activations", "7E"], "8 EiB"),
    ],
)
def test_bad_options_are_explained(model, flags, message):
    result = vramscope("fit", *ROOMY, *flags, model)
    assert result.returncode == 2 and message in result.stderr and not result.stdout


@pytest.mark.parametrize("folder", ["hf", "configs", "gguf", "safetensors"])
def test_every_sample_gets_an_answer_that_adds_up(folder):
    for path in sample(folder).iterdir():
        answer = fit("--device-memory", "4x80G", "--host-memory", "2T", "--offload", path)
        placement = answer["placement"]
        placed = sum(value(device["weight_bytes"]) for device in placement["devices"])
        placed += value(placement["host"]["offloaded_bytes"])
        total = value(answer["weights"]["bytes"])
        assert placed == total == sum(values(answer["weights"]["by_type"]).values()), path
