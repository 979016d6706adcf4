"""A config.json for each way of reading one."""

import json

from model_writer import EXPERTS, LATENT, config


def seeds():
    tower = config("tower", patch_size=4, position_embedding_size=9, num_position_embeddings=9)
    merger = {"temporal_patch_size": 2, "spatial_merge_size": 2, "deepstack_visual_indexes": [1]}
    linear = {f"linear_{key}": 4 for key in ("key_head_dim", "value_head_dim", "conv_kernel_dim")}
    linear |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
    mamba = {"mamba_num_heads": 4, "n_groups": 2, "time_step_limit": [0.0, float("inf")]}
    fp8 = {"quant_method": "fp8", "weight_block_size": [128, 128], "ignore": ["self_attn"]}
    yarn = {"type": "yarn", "factor": 2.5}
    configs = {
        "gemma4": {
            "model_type": "gemma4",
            "text_config": config("gemma4_text", layer_types=["sliding_attention"] * 4),
            "vision_config": tower,
        },
        "qwen": config("qwen3_5_moe", **linear, **EXPERTS, vision_config=tower | merger),
        "latent": config("deepseek_v3", **LATENT, **EXPERTS, quantization_config=fp8),
        "letters": config("nemotron_h", hybrid_override_pattern="M-*E", **mamba, **EXPERTS),
        "jamba": config("jamba", attn_layer_period=2, attn_layer_offset=1, rope_scaling=yarn),
        "awq": config("opt", quantization_config={"quant_method": "awq", "bits": 4}),
        "t5": config("t5", d_kv=8, num_decoder_layers=2),
        "resnet": config("resnet", embedding_size=8, depths=[1, 2], hidden_sizes=[8, 16]),
    }
    return {f"{name}.json": json.dumps(content).encode() for name, content in configs.items()}
