"""Small safetensors files."""

from checkpoint_writer import entry, safetensors, with_header


def seeds():
    odd = {
        "encoder.block.2.é": entry(4, 28, [2, 3], "F32"),
        "h.0.mlp.experts.7.w": entry(0, 2, [], "BF16"),
        "empty": entry(2, 2, [0, 9]),
        "packed": entry(2, 4, [4], "F4"),
    }
    return {
        "plain.safetensors": safetensors({"model.layers.0.attn.w": 200, "lm_head.weight": 100}),
        "odd.safetensors": with_header(odd, 200),
    }
