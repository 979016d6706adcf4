"""Small GGUF files of both byte orders."""

from checkpoint_writer import F16, F32, Q4_K, Q8_0, gguf


def seeds():
    tensors = [
        ("token_embd.weight", [2, 32], Q8_0),
        ("enc.blk.1.attn_q.weight", [256], Q4_K),
        ("dec.blk.0.ffn_up_exps.weight", [2, 2, 3], F16),
        ("output_norm.weight", [], F32),
    ]
    metadata = {
        "general.architecture": "llama",
        "general.alignment": ("I", 8),
        "split.count": ("H", 1),
        "heads": [("i", -2), ("i", 4)],
        "words": ["a", "bc"],
        "nested": [[("d", 0.5)], [["x"]]],
    }
    return {"little.gguf": gguf(tensors, metadata), "big.gguf": gguf(tensors, metadata, ">")}
