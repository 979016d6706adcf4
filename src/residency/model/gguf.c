/* Layers from GGUF metadata. What the metadata leaves unsaid is as llama.cpp has it. */
#include "residency/model/model.h"

enum mix {
    ATTENTION,
    WINDOWS, /* all but the last of each period slide */
    CHUNKS,
    LATENT,
    ENCODER,
    ENCODER_DECODER,
    STATE_ONLY,
    STATE_WITHOUT_HEADS,        /* a layer with no KV heads is recurrent */
    STATE_WITHOUT_HEADS_OR_MLP, /* unless it is an MLP alone */
    STATE_BESIDE_ATTENTION,
    LINEAR_BETWEEN_ATTENTION,
};

static const struct architecture {
    const char *names;
    enum mix mix;
    const char *defaults;
} architectures[] = {
    {"llama|mistral3|qwen|qwen2|qwen2moe|qwen2vl|qwen3|qwen3moe|qwen3vl|qwen3vlmoe|smollm3|gemma|"
     "phi2|phi3|phimoe|gpt2|gptj|gptneox|falcon|bloom|mpt|starcoder|starcoder2|refact|baichuan|"
     "stablelm|internlm2|minicpm|command-r|dbrx|olmo|olmoe|openelm|deci|deepseek|chatglm|glm4|"
     "glm4moe|granite|granitemoe|nemotron|exaone|bitnet|bitnet-25|bitnet-b1.58|minimax-m2|seed_oss|"
     "ernie4_5|ernie4_5-moe|hunyuan-dense|hunyuan-moe",
     ATTENTION},
    {"gemma2", WINDOWS, "attention.sliding_window_pattern=2 attention.sliding_window=4096"},
    {"gemma3|gemma4", WINDOWS, "attention.sliding_window_pattern=6"},
    {"gemma3n", WINDOWS, "attention.sliding_window_pattern=5"},
    {"gpt-oss", WINDOWS, "attention.sliding_window_pattern=2"},
    {"cohere2|olmo2", WINDOWS, "attention.sliding_window_pattern=4"},
    {"llama4", CHUNKS, "attention.sliding_window_pattern=4 attention.sliding_window=8192"},
    {"deepseek2", LATENT},
    {"bert|nomic-bert|nomic-bert-moe|jina-bert-v2|jina-bert-v3|modern-bert|neo-bert|t5encoder|"
     "gemma-embedding|clip",
     ENCODER, "block_count=1"},
    {"t5", ENCODER_DECODER},
    {"mamba|mamba2", STATE_ONLY},
    {"rwkv6|rwkv7", STATE_ONLY, "token_shift_count=2"},
    {"jamba|granitehybrid|lfm2|lfm2moe", STATE_WITHOUT_HEADS},
    {"nemotron_h|nemotron_h_moe", STATE_WITHOUT_HEADS_OR_MLP},
    {"falcon-h1", STATE_BESIDE_ATTENTION},
    {"qwen3next|qwen35|qwen35moe", LINEAR_BETWEEN_ATTENTION, "full_attention_interval=4"},
};

static uint64_t kv_heads(struct vrs_section keys, size_t index)
{
    const char *key = "attention.head_count_kv|attention.head_count";
    return vrs_setting(keys, key) ? vrs_setting_size_at(keys, key, index)
                                  : vrs_needed_size(keys, key);
}

static vrs_layer attention(struct vrs_section keys, size_t index)
{
    vrs_layer layer = {.kind = VRS_LAYER_FULL, .kv_heads = kv_heads(keys, index)};
    if (!layer.kv_heads)
        return (vrs_layer){0};
    layer.key_size = vrs_setting_size_at(keys, "attention.key_length", index);
    if (!layer.key_size)
        layer.key_size = vrs_needed_size(keys, "embedding_length") /
                         (vrs_setting_size_at(keys, "attention.head_count", index)
                              ?: vrs_needed_size(keys, "attention.head_count"));
    layer.value_size = vrs_setting_size_at(keys, "attention.value_length", index) ?: layer.key_size;
    return layer;
}

static vrs_layer windowed(struct vrs_section keys, size_t index, vrs_layer_kind kind)
{
    const char *key = "attention.sliding_window_pattern";
    const struct vrs_setting *pattern = vrs_setting(keys, key);
    uint64_t number = vrs_setting_size_at(keys, key, index);
    bool slides = pattern && pattern->is_list ? number != 0 : !vrs_ends_period(index, number);
    uint64_t window = vrs_setting_count(keys, "attention.sliding_window");
    vrs_layer layer = attention(keys, index);
    if (slides && window && layer.kv_heads) {
        layer.kind = kind;
        layer.window_tokens = window;
        layer.key_size = vrs_setting_size(keys, "attention.key_length_swa") ?: layer.key_size;
        layer.value_size = vrs_setting_size(keys, "attention.value_length_swa") ?: layer.value_size;
    }
    return layer;
}

static vrs_layer latent(struct vrs_section keys, size_t index)
{
    vrs_layer layer = attention(keys, index);
    layer.kind = VRS_LAYER_LATENT;
    layer.latent_size = vrs_needed_size(keys, "attention.kv_lora_rank") +
                        vrs_needed_size(keys, "rope.dimension_count");
    /* Newer files describe the latent vector as one wide head, and the real heads apart. */
    if (vrs_setting(keys, "attention.key_length_mla")) {
        layer.kv_heads = vrs_needed_size(keys, "attention.head_count");
        layer.key_size = vrs_needed_size(keys, "attention.key_length_mla");
        layer.value_size = vrs_needed_size(keys, "attention.value_length_mla");
    }
    return layer;
}

/* llama.cpp keeps one column fewer than a convolution's width. */
static vrs_layer with_state(struct vrs_section keys, vrs_layer layer)
{
    uint64_t hidden = vrs_needed_size(keys, "embedding_length");
    if (vrs_setting(keys, "wkv.head_size")) {
        layer.convolution_values = hidden * vrs_setting_size(keys, "token_shift_count");
        layer.recurrent_values = hidden * vrs_needed_size(keys, "wkv.head_size");
    } else if (vrs_setting(keys, "shortconv.l_cache")) {
        layer.convolution_values = hidden * (vrs_needed_size(keys, "shortconv.l_cache") - 1);
    } else {
        uint64_t inner = vrs_needed_size(keys, "ssm.inner_size");
        uint64_t state = vrs_needed_size(keys, "ssm.state_size");
        uint64_t channels = inner + 2 * vrs_setting_size(keys, "ssm.group_count") * state;
        layer.convolution_values = channels * (vrs_needed_size(keys, "ssm.conv_kernel") - 1);
        layer.recurrent_values = inner * state;
    }
    return layer;
}

static vrs_layer read_layer(struct vrs_section keys, enum mix mix, size_t index)
{
    const vrs_layer recurrent = {.kind = VRS_LAYER_RECURRENT};
    switch (mix) {
    case WINDOWS:
        return windowed(keys, index, VRS_LAYER_SLIDING);
    case CHUNKS:
        return windowed(keys, index, VRS_LAYER_CHUNKED);
    case LATENT:
        return latent(keys, index);
    case ENCODER:
    case ENCODER_DECODER:
        return (vrs_layer){0};
    case STATE_ONLY:
        return with_state(keys, recurrent);
    case STATE_BESIDE_ATTENTION:
        return with_state(keys, attention(keys, index));
    case STATE_WITHOUT_HEADS_OR_MLP:
    case STATE_WITHOUT_HEADS:
        if (!kv_heads(keys, index) && (mix == STATE_WITHOUT_HEADS ||
                                       !vrs_setting_size_at(keys, "feed_forward_length", index)))
            return with_state(keys, recurrent);
        break;
    case LINEAR_BETWEEN_ATTENTION:
        if (!vrs_ends_period(index, vrs_setting_size(keys, "full_attention_interval")))
            return with_state(keys, (vrs_layer){.kind = VRS_LAYER_LINEAR});
        break;
    case ATTENTION:
        break;
    }
    return attention(keys, index);
}

static void read_layers(vrs_model *model, struct vrs_section keys, enum mix mix)
{
    size_t count = vrs_needed_layers(keys, "block_count");
    size_t running = vrs_excess(count, vrs_setting_size(keys, "nextn_predict_layers"));
    size_t owning = vrs_excess(running, vrs_setting_size(keys, "attention.shared_kv_layers"));
    for (size_t i = 0; i < count; i++)
        vrs_model_add_layer(model, i < owning    ? read_layer(keys, mix, i)
                                   : i < running ? (vrs_layer){.kind = VRS_LAYER_SHARED}
                                                 : (vrs_layer){0});
    if (mix != ENCODER_DECODER)
        return;
    count = vrs_needed_layers(keys, "decoder_block_count|block_count");
    for (size_t i = 0; i < count; i++) {
        vrs_layer layer = attention(keys, i);
        layer.cross_heads = layer.kv_heads;
        vrs_model_add_layer(model, layer);
    }
}

void vrs_model_read_gguf(vrs_model *model, struct vrs_config *config)
{
    struct vrs_section root = vrs_config_root(config);
    vrs_model_info *info = &model->info;
    const char *name = vrs_setting_text(root, "general.architecture");
    if (!name) {
        vrs_model_set_unknown(model, "the file has no general.architecture");
        return;
    }
    info->architecture = vrs_arena_string(&model->arena, name);
    model->uncounted = "GGUF metadata does not count weights, as its tensors do";
    const struct architecture *known = architectures;
    while (!vrs_is_one_of(name, known->names)) {
        if (++known == architectures + VRS_COUNT(architectures)) {
            vrs_model_set_unknown(model, "the architecture \"%.80s\" is unknown", name);
            return;
        }
    }
    struct vrs_section keys = vrs_section_child(root, name);
    vrs_section_set_defaults(keys, known->defaults);
    info->max_context_tokens = vrs_setting_count(keys, "context_length");
    info->hidden_size = vrs_setting_size(keys, "embedding_length");
    info->attention_heads = vrs_setting_size_at(keys, "attention.head_count", 0);
    info->expert_count = vrs_setting_size(keys, "expert_count");
    info->experts_per_token = vrs_setting_size(keys, "expert_used_count");
    info->vocabulary_size = vrs_setting_count(keys, "vocab_size");
    read_layers(model, keys, known->mix);
}
