"""The settings of small models, as config.json and as GGUF metadata."""

from checkpoint_writer import gguf


def config(model_type="llama", **changes):
    """A layer's keys and values are 2 heads x (16 + 16) values: 128 bytes a token in f16."""
    return {
        "model_type": model_type,
        "vocab_size": 100,
        "hidden_size": 128,
        "intermediate_size": 256,
        "num_hidden_layers": 4,
        "num_attention_heads": 8,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "max_position_embeddings": 8192,
        "torch_dtype": "bfloat16",
    } | changes


def metadata(architecture, changes=(), order="<"):
    """The same model, in a GGUF file with no tensors. None takes a key away."""
    keys = {
        "block_count": 4,
        "context_length": 8192,
        "embedding_length": 128,
        "attention.head_count": 8,
        "attention.head_count_kv": 2,
    } | dict(changes)
    typed = {
        f"{architecture}.{key}": [("I", n) for n in item] if isinstance(item, list) else ("I", item)
        for key, item in keys.items()
        if item is not None
    }
    return gguf(metadata={"general.architecture": architecture} | typed, order=order)


SSM = {"ssm.inner_size": 256, "ssm.state_size": 8, "ssm.conv_kernel": 4, "ssm.group_count": 2}
LATENT = {"kv_lora_rank": 56, "qk_rope_head_dim": 8, "qk_nope_head_dim": 16, "v_head_dim": 16}
EXPERTS = {"num_experts": 4, "moe_intermediate_size": 32}
