"""measure.py FOLDER: a small model of each family in real transformers. Writes its config, and
prints its parameters and the cache that it allocates."""

import json
import re
import sys
from pathlib import Path

import torch
import transformers
from transformers import CONFIG_MAPPING, AutoConfig, StaticCache

BATCH, TOKENS, ENCODER_TOKENS = 2, 12, 10


def settings(text: str) -> dict:
    return {key: json.loads(value) for key, value in (word.split("=") for word in text.split())}


# Sizes differ from each other, so that a formula cannot be right by luck. A family takes those
# that it has.
SMALL = settings("""
    vocab_size=101 hidden_size=48 num_hidden_layers=6 num_attention_heads=6 num_key_value_heads=2
    intermediate_size=56 head_dim=16 max_position_embeddings=64 sliding_window=5 pad_token_id=0
    num_local_experts=4 num_experts=4 n_routed_experts=4 num_experts_per_tok=2 n_group=1
    topk_group=1 moe_intermediate_size=24 shared_expert_intermediate_size=40 n_shared_experts=1
    kv_lora_rank=20 q_lora_rank=28 qk_rope_head_dim=4 qk_nope_head_dim=10 v_head_dim=12
    linear_key_head_dim=8 linear_value_head_dim=10 linear_num_key_heads=2 linear_num_value_heads=4
    linear_conv_kernel_dim=3 mamba_n_heads=8 mamba_d_head=12 mamba_d_state=7 mamba_n_groups=2
    mamba_chunk_size=4 chunk_size=4 state_size=7 attention_chunk_size=7 intermediate_size_mlp=72
    encoder_layers=2 decoder_layers=3 encoder_attention_heads=6 decoder_attention_heads=4
    encoder_ffn_dim=56 decoder_ffn_dim=40 vocab_size_per_layer_input=101
""")
TOWER = settings("""
    hidden_size=32 intermediate_size=44 num_hidden_layers=2 num_attention_heads=4 head_dim=8
    num_key_value_heads=4 patch_size=4 image_size=16 out_hidden_size=48 embed_dim=32
""")
WINDOW = "use_sliding_window=true max_window_layers=3"
DECODERS = """
    llama granite mistral ministral ministral3 mixtral llama4_text smollm3 granitemoe olmo2 olmo3
    olmoe cohere cohere2 qwen2 qwen2_moe qwen3 qwen3_moe qwen3_5_text qwen3_next qwen3_5_moe_text
    gemma gemma2 gemma3_text gemma4_text phi phi3 glm glm4 glm4_moe minimax_m2 gpt_oss gpt2
    gpt_bigcode gpt_neox bloom starcoder2 mamba falcon_mamba jamba
"""
VARIED = [
    ("llama", "attention_bias=true mlp_bias=true tie_word_embeddings=true"),
    ("mistral", "sliding_window=null"),
    ("llama4_text", "interleave_moe_layer_step=2"),
    ("smollm3", "use_sliding_window=true"),
    ("granitemoeshared", "shared_intermediate_size=40"),
    ("cohere", "use_qk_norm=true"),
    ("qwen2", WINDOW),
    ("qwen2_moe", WINDOW + " decoder_sparse_step=2 mlp_only_layers=[3]"),
    ("qwen3_moe", "use_sliding_window=true"),
    ("gemma4_text", "attention_k_eq_v=true num_global_key_value_heads=1 global_head_dim=24 "
     "enable_moe_block=true top_k_experts=2 hidden_size_per_layer_input=0"),
    ("gemma4_text", "num_hidden_layers=12 num_kv_shared_layers=4 use_double_wide_mlp=true"),
    ("phi", "qk_layernorm=true"),
    ("glm4_moe", "use_qk_norm=true attention_bias=true"),
    ("deepseek_v2", "num_key_value_heads=6 q_lora_rank=null first_k_dense_replace=1"),
    ("deepseek_v3", "num_key_value_heads=6 head_dim=4"),
    ("gptj", "rotary_dim=4"),
    ("opt", "ffn_dim=56 word_embed_proj_dim=48"),
    ("opt", "ffn_dim=56 word_embed_proj_dim=20 do_layer_norm_before=false"),
    ("falcon", ""),
    ("falcon", "multi_query=false parallel_attn=false bias=true"),
    ("falcon", "new_decoder_architecture=true num_kv_heads=6"),
    ("mamba2", "num_heads=6 n_groups=2"),
    ("bamba", "attn_layer_indices=[1,4]"),
    ("granitemoehybrid",
     'num_hidden_layers=2 layer_types=["mamba","attention"] shared_intermediate_size=40'),
    ("falcon_h1", "mamba_d_ssm=96"),
    ("nemotron_h", 'hybrid_override_pattern="M-*EM-" mamba_num_heads=8 mamba_head_dim=10 '
     "ssm_state_size=7 n_groups=2 moe_shared_expert_intermediate_size=40"),
    ("lfm2", "full_attn_idxs=[2,5] block_multiple_of=16"),
]  # fmt: skip
OTHERS = [
    ("t5", "T5ForConditionalGeneration", "head_dim=10 d_kv=10 d_ff=56 num_decoder_layers=3"),
    ("t5", "T5EncoderModel", 'head_dim=10 d_kv=10 d_ff=56 feed_forward_proj="gated-gelu"'),
    ("bart", "BartForConditionalGeneration", "num_hidden_layers=2"),
    ("whisper", "WhisperForConditionalGeneration", "num_hidden_layers=2 num_key_value_heads=6 "
     "max_source_positions=10 max_target_positions=20 num_mel_bins=9"),
    ("bert", "BertModel", ""),
    ("bert", "BertForMaskedLM", ""),
    ("roberta", "RobertaForMaskedLM", ""),
    ("xlm-roberta", "XLMRobertaModel", ""),
    ("camembert", "CamembertModel", ""),
    ("distilbert", "DistilBertForMaskedLM", "hidden_dim=56"),
    ("vit", "ViTForImageClassification", "num_labels=7"),
    ("resnet", "ResNetForImageClassification", "num_labels=7"),
    ("resnet", "ResNetModel", 'layer_type="basic" hidden_sizes=[64,128,256,512]'),
    ("qwen3", "Qwen3Model", ""),
]  # fmt: skip
WRAPPERS = (
    "gemma3 gemma4 qwen2_vl qwen2_5_vl qwen3_vl qwen3_vl_moe qwen3_5 qwen3_5_moe mistral3 llama4"
)


def taken_by(default: transformers.PretrainedConfig, sizes: dict) -> dict:
    names = default.to_dict().keys() | default.attribute_map.keys()
    return {key: value for key, value in sizes.items() if key in names}


def nbytes(*values: object) -> int:
    flat = [t for v in values for t in (v.values() if isinstance(v, dict) else [v])]
    return sum(t.nbytes for t in flat if isinstance(t, torch.Tensor))


def held_by(layer: object, *names: str) -> int:
    return nbytes(*(getattr(layer, name, None) for name in names))


def cache_of(model: transformers.PreTrainedModel) -> dict:
    """A static cache, since a growing one drops a window's oldest token between steps."""
    tokens = torch.ones(BATCH, TOKENS, dtype=torch.long)
    if model.config.is_encoder_decoder:
        is_audio = model.main_input_name == "input_features"
        source = (
            torch.ones(BATCH, 9, 2 * ENCODER_TOKENS) if is_audio else tokens[:, :ENCODER_TOKENS]
        )
        cache = model(source, decoder_input_ids=tokens, use_cache=True).past_key_values
        layers = cache.self_attention_cache.layers + cache.cross_attention_cache.layers
    else:
        cache = StaticCache(config=model.config, max_cache_len=TOKENS)
        model(tokens, use_cache=True, cache=cache)
        layers = cache.layers
    return {
        "kv": sum(held_by(layer, "keys", "values") for layer in layers),
        "recurrent": sum(held_by(layer, "conv_states", "recurrent_states") for layer in layers),
    }


def measure(name: str, family: str, given: dict, model_class: str) -> dict:
    config = AutoConfig.for_model(family, **json.loads(json.dumps(given)))
    build = getattr(transformers, model_class)
    build = getattr(build, "from_config", build)
    with torch.device("meta"):
        model = build(config)
    config.architectures = [type(model).__name__]
    folder = Path(sys.argv[1])
    config.to_json_file(folder / f"{name}.json")
    brief = {"model_type": family, "architectures": config.architectures} | given
    (folder / f"{name}.brief.json").write_text(json.dumps(brief))
    facts: dict = {"parameters": model.num_parameters()}
    if model_class == "AutoModelForCausalLM":
        facts["layers"] = [0] * config.num_hidden_layers
        for path, tensor in model.named_parameters():
            if found := re.search(r"\.(?:layers|h)\.(\d+)\.", path):
                facts["layers"][int(found[1])] += tensor.numel()
    if model.can_generate() and "text_config" not in given:
        with torch.no_grad():
            facts |= cache_of(build(config).eval())
    return facts


def cases() -> list[tuple[str, dict, str]]:
    decoders = [(family, "") for family in DECODERS.split()] + VARIED
    plain = [(family, "AutoModelForCausalLM", text) for family, text in decoders] + OTHERS
    found = [
        (family, taken_by(CONFIG_MAPPING[family](), SMALL) | settings(text), model_class)
        for family, model_class, text in plain
    ]
    for family in WRAPPERS.split():
        default = CONFIG_MAPPING[family](vision_config={})
        given = {
            "tie_word_embeddings": default.tie_word_embeddings,
            "text_config": taken_by(default.text_config, SMALL),
            "vision_config": taken_by(default.vision_config, TOWER),
        } | ({"audio_config": {"num_hidden_layers": 2}} if family == "gemma4" else {})
        found.append((family, given, "AutoModelForImageTextToText"))
    return found


transformers.logging.set_verbosity_error()
torch.set_num_threads(1)
results = {}
for number, (family, given, model_class) in enumerate(cases()):
    results[f"{family}-{number}"] = measure(f"{family}-{number}", family, given, model_class)
print(json.dumps(results))
