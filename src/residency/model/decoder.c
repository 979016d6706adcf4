/* The layers and weights of a decoder, by its family's traits. */
#include "residency/model/family.h"

#include <stdio.h>

static void add_norms(struct vrs_model_reader *reader, uint64_t count, uint64_t size)
{
    vrs_tally_norm(&reader->tally, count * size * (1 + vrs_has_trait(reader, VRS_BIASED_NORMS)));
}

static bool has_bias(struct vrs_model_reader *reader, const char *key)
{
    return vrs_setting_flag(reader->text, key) ||
           (!reader->family->mixer && vrs_setting_flag(reader->text, "use_bias|bias"));
}

static uint64_t kv_heads(struct vrs_model_reader *reader, uint64_t heads)
{
    struct vrs_section text = reader->text;
    if (vrs_setting_flag(text, "multi_query") &&
        !vrs_setting_flag(text, "new_decoder_architecture"))
        return 1;
    if (vrs_has_trait(reader, VRS_FALCON))
        return vrs_setting_size(text, "num_kv_heads") ?: heads;
    if (vrs_setting_flag(text, "multi_query_attention"))
        return vrs_needed_size(text, "multi_query_group_num");
    return vrs_setting_size(text, "num_key_value_heads") ?: heads;
}

/* Gemma 4's full layers have heads of their own. Newer configs list them layer by layer. */
static void widen_full_layer(struct vrs_section text, size_t index, vrs_layer *layer)
{
    if (!vrs_setting(text, "per_layer_config")) {
        layer->key_size = vrs_setting_size(text, "global_head_dim") ?: layer->key_size;
        if (vrs_setting_flag(text, "attention_k_eq_v"))
            layer->kv_heads =
                vrs_setting_size(text, "num_global_key_value_heads") ?: layer->kv_heads;
        return;
    }
    for (int digits = 1; digits <= 3; digits++) {
        char name[64];
        snprintf(name, sizeof name, "per_layer_config.%0*zu", digits, index);
        struct vrs_section own = vrs_section_child(text, name);
        layer->key_size = vrs_setting_size(own, "head_dim") ?: layer->key_size;
        layer->kv_heads = vrs_setting_size(own, "num_key_value_heads") ?: layer->kv_heads;
    }
}

static void add_attention(struct vrs_model_reader *reader, size_t index, bool is_shared,
                          vrs_layer *layer)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t hidden = reader->hidden, heads = vrs_needed_size(text, VRS_KEY_HEADS);
    bool keys_are_values = false;
    layer->kv_heads = kv_heads(reader, heads);
    layer->key_size =
        vrs_setting_size(text, "head_dim|attention_head_dim|kv_channels") ?: hidden / heads;
    if (!layer->key_size)
        vrs_setting_reject(text, VRS_KEY_HEADS, "is more than the hidden size");
    if (vrs_has_trait(reader, VRS_GEMMA4) && layer->kind == VRS_LAYER_FULL) {
        widen_full_layer(text, index, layer);
        keys_are_values = vrs_setting_flag(text, "attention_k_eq_v");
    }
    uint64_t size = layer->value_size = layer->key_size;
    uint64_t queries = heads * size, keys = is_shared ? 0 : layer->kv_heads * size;
    bool is_biased = has_bias(reader, "attention_bias") || vrs_setting_flag(text, "qkv_bias");
    vrs_tally_linear(tally, 1 + vrs_has_trait(reader, VRS_GATED_QUERIES), hidden, queries,
                     is_biased);
    vrs_tally_linear(tally, 2 - keys_are_values, hidden, keys, is_biased);
    vrs_tally_linear(tally, 1, queries, hidden,
                     is_biased && !vrs_has_trait(reader, VRS_UNBIASED_OUTPUT));
    vrs_tally_vector(tally, vrs_has_trait(reader, VRS_SINKS) ? heads : 0);

    /* Under the one flag, Cohere norms every head apart, GLM all alike, and Llama 4 has no weights.
     */
    bool asks_for_norms = vrs_setting_flag(text, "use_qk_norm|qk_layernorm") &&
                          reader->family->pattern != VRS_CHUNKED_WITH_ROPE;
    bool is_cohere = reader->family->norms == 1 && !vrs_has_trait(reader, VRS_BIASED_NORMS);
    if (vrs_has_trait(reader, VRS_WHOLE_NORMS) || (asks_for_norms && is_cohere))
        add_norms(reader, 1, queries + keys);
    else if (vrs_has_trait(reader, VRS_HEAD_NORMS) || asks_for_norms)
        add_norms(reader, 2 - is_shared, size);
    if (is_shared)
        *layer = (vrs_layer){.kind = VRS_LAYER_SHARED};
}

static void add_latent_attention(struct vrs_model_reader *reader, vrs_layer *layer)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t hidden = reader->hidden, heads = vrs_needed_size(text, VRS_KEY_HEADS);
    uint64_t plain = vrs_needed_size(text, "qk_nope_head_dim");
    uint64_t rotary = vrs_needed_size(text, "qk_rope_head_dim");
    uint64_t rank = vrs_needed_size(text, "kv_lora_rank");
    uint64_t query_rank = vrs_setting_size(text, "q_lora_rank");
    bool is_biased = has_bias(reader, "attention_bias");
    *layer = (vrs_layer){.kind = VRS_LAYER_LATENT,
                         .kv_heads = heads,
                         .key_size = plain + rotary,
                         .value_size = vrs_needed_size(text, "v_head_dim"),
                         .latent_size = rank + rotary};
    vrs_tally_linear(tally, 1, hidden, query_rank, is_biased);
    vrs_tally_linear(tally, 1, query_rank ?: hidden, heads * layer->key_size, false);
    vrs_tally_linear(tally, 1, hidden, layer->latent_size, is_biased);
    vrs_tally_linear(tally, 1, rank, heads * (plain + layer->value_size), false);
    vrs_tally_linear(tally, 1, heads * layer->value_size, hidden, is_biased);
    add_norms(reader, 1, query_rank + rank);
}

static uint64_t lfm2_mlp_size(struct vrs_section text)
{
    uint64_t size = vrs_needed_size(text, "block_ff_dim|intermediate_size");
    if (!vrs_setting_flag(text, "block_auto_adjust_ff_dim"))
        return size;
    size = 2 * size / 3;
    double multiplier = vrs_setting_real(text, "block_ffn_dim_multiplier");
    uint64_t unit = vrs_needed_size(text, "block_multiple_of");
    return multiplier > 0 ? vrs_divide_up((uint64_t)((double)size * multiplier), unit) * unit
                          : size;
}

static uint64_t mlp_size(struct vrs_model_reader *reader)
{
    const char *key = "intermediate_size_mlp|shared_intermediate_size|" VRS_KEY_INNER;
    if (vrs_has_trait(reader, VRS_LFM2))
        return lfm2_mlp_size(reader->text);
    if (vrs_has_trait(reader, VRS_PLAIN_MLP))
        return vrs_setting_size(reader->text, key) ?: 4 * reader->hidden;
    return vrs_needed_size(reader->text, key);
}

static void add_mlp(struct vrs_model_reader *reader, uint64_t copies, uint64_t width, uint64_t size)
{
    vrs_tally_mlp(&reader->tally, copies, width, size, !vrs_has_trait(reader, VRS_PLAIN_MLP),
                  has_bias(reader, "mlp_bias"));
}

static void add_experts(struct vrs_model_reader *reader)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t hidden = reader->hidden, count = reader->model->info.expert_count;
    uint64_t size = vrs_needed_size(text, "moe_intermediate_size|intermediate_size");
    uint64_t latent = vrs_setting_size(text, "moe_latent_size");
    uint64_t shared_size = vrs_setting_size(text, "shared_expert_intermediate_size|"
                                                  "moe_shared_expert_intermediate_size|"
                                                  "shared_intermediate_size")
                               ?: size * vrs_setting_size(text, "n_shared_experts");
    vrs_tally_table(tally, count, hidden);
    vrs_tally_vector(tally, has_bias(reader, "mlp_bias") ? count : 0);
    add_mlp(reader, 1, hidden, shared_size);
    vrs_tally_mlp(tally, 1, hidden, latent, false, false);
    vrs_tally_vector(tally, vrs_has_trait(reader, VRS_GATED_SHARED_EXPERT) ? hidden : 0);
    if (vrs_has_trait(reader, VRS_GEMMA4)) {
        vrs_tally_vector(tally, hidden + count); /* the router's scales */
        add_norms(reader, 3, hidden);
    }
    tally->part = VRS_PART_EXPERTS;
    add_mlp(reader, count, latent ?: hidden, size);
}

static uint64_t layer_input_size(struct vrs_model_reader *reader)
{
    return vrs_has_trait(reader, VRS_GEMMA4)
               ? vrs_setting_size(reader->text, "hidden_size_per_layer_input")
               : 0;
}

static uint64_t norms_in_layer(struct vrs_model_reader *reader)
{
    struct vrs_section text = reader->text;
    if (!vrs_has_trait(reader, VRS_FALCON) || !vrs_setting_flag(text, "parallel_attn"))
        return reader->family->norms ?: 2;
    return vrs_setting_size(text, "num_ln_in_parallel_attn")
               ?: 1U + vrs_setting_flag(text, "new_decoder_architecture");
}

static void add_layer(struct vrs_model_reader *reader, size_t index, bool is_shared)
{
    struct vrs_weight_tally *tally = &reader->tally;
    struct vrs_layer_plan plan = vrs_plan_layer(reader, index);
    vrs_layer layer = {.kind = plan.attention, .window_tokens = plan.window_tokens};
    tally->layer = (int32_t)index;
    tally->part = VRS_PART_ATTENTION;
    if (plan.attention && vrs_has_trait(reader, VRS_LATENT))
        add_latent_attention(reader, &layer);
    else if (plan.attention)
        add_attention(reader, index, is_shared, &layer);
    if (plan.has_mixer)
        reader->family->mixer(reader, &layer);
    vrs_model_add_layer(reader->model, layer);
    if (vrs_has_trait(reader, VRS_UNCOUNTED))
        return;

    tally->part = VRS_PART_MLP;
    add_norms(reader, norms_in_layer(reader) + (layer_input_size(reader) != 0), reader->hidden);
    vrs_tally_mlp(tally, 1, reader->hidden, layer_input_size(reader), false, false);
    bool is_wide = is_shared && vrs_setting_flag(reader->text, "use_double_wide_mlp");
    if (plan.has_mlp)
        add_mlp(reader, 1, reader->hidden, mlp_size(reader) * (1 + is_wide));
    if (plan.has_experts)
        add_experts(reader);
}

/* Returns the width of a token's embedding. */
static uint64_t add_embeddings(struct vrs_model_reader *reader, size_t layer_count)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t hidden = reader->hidden, input_size = layer_input_size(reader);
    uint64_t width = vrs_setting_size(text, "word_embed_proj_dim") ?: hidden;
    vrs_read_embedding(reader, width);
    vrs_tally_table(tally, width == hidden ? 0 : 2 * width, hidden);
    if (vrs_has_trait(reader, VRS_POSITION_TABLE))
        vrs_tally_table(tally,
                        vrs_needed_count(text, VRS_KEY_CONTEXT) +
                            vrs_setting_size(text, "position_offset"),
                        hidden);
    add_norms(reader, vrs_has_trait(reader, VRS_EMBEDDING_NORM), hidden);
    if (input_size) {
        vrs_tally_table(tally, vrs_needed_count(text, "vocab_size_per_layer_input"),
                        layer_count * input_size);
        vrs_tally_table(tally, layer_count * input_size, hidden);
        add_norms(reader, 1, input_size);
    }
    return width;
}

void vrs_read_decoder(struct vrs_model_reader *reader)
{
    struct vrs_section text = reader->text;
    vrs_model_info *info = &reader->model->info;
    reader->hidden = vrs_needed_size(text, VRS_KEY_HIDDEN);
    info->attention_heads = vrs_setting_size(text, VRS_KEY_HEADS);
    if (vrs_has_trait(reader, VRS_EXPERTS) || vrs_setting_flag(text, "enable_moe_block")) {
        const char *key = "num_local_experts|num_experts|n_routed_experts";
        bool is_optional = reader->family->mixer && !vrs_has_trait(reader, VRS_GATED_SHARED_EXPERT);
        info->expert_count = is_optional ? vrs_setting_size(text, key) : vrs_needed_size(text, key);
        info->experts_per_token = vrs_setting_size(text, "num_experts_per_tok|top_k_experts");
    }
    const struct vrs_setting *exceptions = vrs_setting(text, "per_layer_config");
    if (exceptions && exceptions->member_count && !vrs_has_trait(reader, VRS_GEMMA4))
        vrs_model_set_unknown(reader->model, "per_layer_config is unknown in \"%.80s\"",
                              info->architecture);
    size_t count = vrs_plan_layer_count(reader);
    size_t first_shared = vrs_excess(count, vrs_setting_size(text, "num_kv_shared_layers"));
    uint64_t width = add_embeddings(reader, count);
    for (size_t i = 0; i < count && text.config->status == VRS_OK; i++)
        add_layer(reader, i, i >= first_shared);
    reader->tally.layer = VRS_NO_LAYER;
    reader->tally.part = VRS_PART_HEAD;
    const char *key = "do_layer_norm_before";
    add_norms(reader, !vrs_setting(text, key) || vrs_setting_flag(text, key), reader->hidden);
    vrs_read_head(reader, width);
}
