"""What the tests of `vramscope fit` share: a small model whose sizes are easy to work out."""

import json
import math
import struct

from harness import vramscope

GIB = 1 << 30
LAYERS, HIDDEN, HEADS, KV_HEADS, MLP, VOCABULARY, MAX_CONTEXT = 8, 256, 8, 2, 512, 1000, 8192
KV_WIDTH = KV_HEADS * HIDDEN // HEADS

CONFIG = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "torch_dtype": "bfloat16",
    "num_hidden_layers": LAYERS,
    "hidden_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "intermediate_size": MLP,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": MAX_CONTEXT,
    "tie_word_embeddings": False,
}
LAYER = {
    "self_attn.q_proj": [HIDDEN, HIDDEN],
    "self_attn.k_proj": [KV_WIDTH, HIDDEN],
    "self_attn.v_proj": [KV_WIDTH, HIDDEN],
    "self_attn.o_proj": [HIDDEN, HIDDEN],
    "mlp.gate_proj": [MLP, HIDDEN],
    "mlp.up_proj": [MLP, HIDDEN],
    "mlp.down_proj": [HIDDEN, MLP],
    "input_layernorm": [HIDDEN],
    "post_attention_layernorm": [HIDDEN],
}
SHAPES = {
    "model.embed_tokens.weight": [VOCABULARY, HIDDEN],
    **{f"model.layers.{i}.{name}.weight": LAYER[name] for i in range(LAYERS) for name in LAYER},
    "model.norm.weight": [HIDDEN],
    "lm_head.weight": [VOCABULARY, HIDDEN],
}
PARAMETERS = sum(map(math.prod, SHAPES.values()))
NORM_PARAMETERS = (2 * LAYERS + 1) * HIDDEN
WEIGHT_BYTES = 2 * PARAMETERS
LAYER_BYTES = 2 * sum(map(math.prod, LAYER.values()))
TOKEN_BYTES = LAYERS * 2 * KV_WIDTH * 2
CACHE_BYTES = 4096 * TOKEN_BYTES  # at the default context


def write_model(folder, config=CONFIG, packed_as=None):
    """With `packed_as`, layers' matrices end in that name and have eight values in each I32."""
    header, end = {}, 0
    for name, shape in SHAPES.items():
        dtype, size = "BF16", 2
        if packed_as and "_proj" in name:
            name, shape = name.replace("weight", packed_as), [shape[1] // 8, shape[0]]
            dtype, size = "I32", 4
        start, end = end, end + size * math.prod(shape)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    folder.mkdir(exist_ok=True)
    with open(folder / "model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + end)
    if config:
        (folder / "config.json").write_text(json.dumps(config))
    return folder


def fit(*arguments, **options):
    """The JSON answer, with which the exit status must agree."""
    result = vramscope("fit", "--json", *arguments, **options)
    assert result.returncode in (0, 1), result.stderr
    answer = json.loads(result.stdout)
    assert (result.returncode == 0) == (answer["admission"] == {"status": "admitted"})
    assert (result.returncode == 0) == (answer["verdict"] in ("fits", "fits_offloaded"))
    return answer


def fit_text(*arguments, **options):
    result = vramscope("fit", *arguments, **options)
    assert result.returncode in (0, 1) and not result.stderr, result.stderr
    return result.stdout
