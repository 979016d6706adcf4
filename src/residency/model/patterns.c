/* What each layer of a decoder has: from the config's list if it has one, or by the family's rule.
 */
#include "base/units.h"
#include "residency/model/family.h"

#define KEY_TYPES "layer_types|layers_block_type"
#define KEY_LETTERS "hybrid_override_pattern"

enum type {
    FULL,
    SLIDING,
    CHUNKED,
    MIXER,
    BOTH,
    MLP,
    EXPERTS,
};

static enum type type_named(struct vrs_model_reader *reader, const char *name)
{
    static const char *const names[] = {
        [FULL] = "full_attention|attention|*",
        [SLIDING] = "sliding_attention",
        [CHUNKED] = "chunked_attention",
        [MIXER] = "linear_attention|mamba|conv|M",
        [BOTH] = "hybrid",
        [MLP] = "mlp|-",
        [EXPERTS] = "moe|E",
    };
    for (enum type type = 0; type < VRS_COUNT(names); type++)
        if (vrs_is_one_of(name, names[type]) && (type < MIXER || reader->family->mixer))
            return type;
    vrs_model_set_unknown(reader->model, "a layer of the type \"%.80s\" is unknown in \"%.80s\"",
                          name, reader->model->info.architecture);
    return FULL;
}

static bool has_rope(struct vrs_section text, size_t index)
{
    const struct vrs_setting *listed = vrs_setting(text, "no_rope_layers");
    return listed && listed->count
               ? vrs_setting_size_at(text, "no_rope_layers", index) != 0
               : !vrs_ends_period(index, vrs_setting_size(text, "no_rope_layer_interval"));
}

static enum type type_by_rule(struct vrs_model_reader *reader, size_t index)
{
    struct vrs_section text = reader->text;
    switch (reader->family->pattern) {
    case VRS_SLIDING_BETWEEN_FULL:
        return vrs_ends_period(
                   index, vrs_setting_size(text, "sliding_window_pattern|_sliding_window_pattern"))
                   ? FULL
                   : SLIDING;
    case VRS_SLIDING_LATE:
        return index >= vrs_setting_size(text, "max_window_layers") ? SLIDING : FULL;
    case VRS_SLIDING_EARLY_EVEN:
        return index % 2 == 0 && index < vrs_setting_size(text, "max_window_layers") ? SLIDING
                                                                                     : FULL;
    case VRS_SLIDING_WITHOUT_ROPE:
        return has_rope(text, index) ? FULL : SLIDING;
    case VRS_CHUNKED_WITH_ROPE:
        return has_rope(text, index) ? CHUNKED : FULL;
    case VRS_MIXER_BETWEEN_FULL:
        return vrs_ends_period(index, vrs_setting_size(text, "full_attention_interval")) ? FULL
                                                                                         : MIXER;
    case VRS_MIXER_BUT_AT_OFFSET:
        return index % vrs_needed_size(text, "attn_layer_period") ==
                       vrs_setting_size(text, "attn_layer_offset")
                   ? FULL
                   : MIXER;
    case VRS_MIXER_BUT_LISTED:
        if (vrs_has_trait(reader, VRS_LFM2) && !vrs_setting(text, "full_attn_idxs"))
            return FULL;
        return vrs_setting_lists(text, "attn_layer_indices|full_attn_idxs", index) ? FULL : MIXER;
    case VRS_ALL_MIXER:
        return MIXER;
    case VRS_MIXER_BESIDE_FULL:
        return BOTH;
    case VRS_ONE_THING_A_LAYER:
        return type_named(reader, (char[]){vrs_setting_text(text, KEY_LETTERS)[index], 0});
    case VRS_ALL_FULL:
        break;
    }
    return FULL;
}

size_t vrs_plan_layer_count(struct vrs_model_reader *reader)
{
    struct vrs_section text = reader->text;
    const struct vrs_setting *types = vrs_setting(text, KEY_TYPES);
    if (reader->family->pattern != VRS_ONE_THING_A_LAYER) {
        size_t count = vrs_needed_layers(text, VRS_KEY_LAYERS);
        if (!types || types->count >= count)
            return count;
        vrs_setting_reject(text, KEY_TYPES, "has %s for %s", THINGS(types->count, "item"),
                           THINGS(count, "layer"));
        return 0;
    }
    size_t count = types ? types->count : strlen(vrs_setting_text(text, KEY_LETTERS) ?: "");
    if (count && count <= VRS_MODEL_MAX_LAYERS)
        return count;
    vrs_setting_reject(text, KEY_LETTERS "|" KEY_TYPES, "must name from 1 to %s layers",
                       COUNT(VRS_MODEL_MAX_LAYERS));
    return 0;
}

static bool has_experts(struct vrs_model_reader *reader, size_t index)
{
    struct vrs_section text = reader->text;
    if (!reader->model->info.expert_count)
        return false;
    if (vrs_setting(text, "moe_layers"))
        return vrs_setting_lists(text, "moe_layers", index);
    uint64_t period = vrs_setting_size(text, "expert_layer_period");
    if (period)
        return reader->model->info.expert_count > 1 &&
               index % period == vrs_setting_size(text, "expert_layer_offset");
    period = vrs_setting_size(text, "decoder_sparse_step|interleave_moe_layer_step") ?: 1;
    return vrs_ends_period(index, period) &&
           index >= vrs_setting_size(text, "first_k_dense_replace") &&
           !vrs_setting_lists(text, "mlp_only_layers", index);
}

static uint64_t window_of(struct vrs_section text, enum type type)
{
    if (type == CHUNKED)
        return vrs_setting_count(text, "attention_chunk_size");
    bool is_off =
        vrs_setting(text, "use_sliding_window") && !vrs_setting_flag(text, "use_sliding_window");
    return type == SLIDING && !is_off ? vrs_setting_count(text, "sliding_window") : 0;
}

struct vrs_layer_plan vrs_plan_layer(struct vrs_model_reader *reader, size_t index)
{
    const struct vrs_setting *types = vrs_setting(reader->text, KEY_TYPES);
    enum type type = types ? type_named(reader, types->items[index]) : type_by_rule(reader, index);
    if (vrs_has_trait(reader, VRS_GEMMA4) && index + 1 == vrs_plan_layer_count(reader))
        type = FULL;
    struct vrs_layer_plan plan = {.window_tokens = window_of(reader->text, type),
                                  .has_mixer = type == MIXER || type == BOTH,
                                  .has_mlp = type == MLP,
                                  .has_experts = type == EXPERTS};
    if (plan.window_tokens)
        plan.attention = type == SLIDING ? VRS_LAYER_SLIDING : VRS_LAYER_CHUNKED;
    else if (type < MIXER || type == BOTH)
        plan.attention = VRS_LAYER_FULL;
    enum vrs_pattern pattern = reader->family->pattern;
    if (pattern != VRS_ONE_THING_A_LAYER && pattern != VRS_ALL_MIXER) {
        plan.has_experts = has_experts(reader, index);
        plan.has_mlp = !plan.has_experts || vrs_has_trait(reader, VRS_GEMMA4);
    }
    return plan;
}
