"""GGUF metadata of each kind of layer."""

from model_writer import SSM, metadata


def seeds():
    windows = {"attention.sliding_window": 8, "attention.sliding_window_pattern": [1, 0, 1, 1]}
    latent = {"attention.kv_lora_rank": 56, "rope.dimension_count": 8}
    return {
        "windows.gguf": metadata("gemma4", windows | {"attention.shared_kv_layers": 1}),
        "latent.gguf": metadata("deepseek2", latent),
        "hybrid.gguf": metadata("jamba", SSM | {"attention.head_count_kv": [0, 2, 0, 0]}),
        "t5.gguf": metadata("t5", {"decoder_block_count": 2}),
    }
