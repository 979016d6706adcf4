/* What multimodal models add to a language model: towers, and the projectors that join them on. */
#include "residency/model/family.h"

struct tower {
    uint64_t width, layers, patch_values;
};

/* Adds blocks of attention, an MLP and two norms. */
static struct tower add_blocks(struct vrs_weight_tally *tally, struct vrs_section vision,
                               bool is_gated, bool has_bias)
{
    uint64_t patch = vrs_needed_size(vision, "patch_size");
    struct tower tower = {
        vrs_needed_size(vision, "embed_dim|hidden_size"), vrs_needed_layers(vision, VRS_KEY_LAYERS),
        patch * patch * (vrs_setting_size(vision, "num_channels|in_channels|in_chans") ?: 3)};
    uint64_t inner = tower.width * vrs_setting_size(vision, "mlp_ratio")
                         ?: vrs_needed_size(vision, "intermediate_size");
    vrs_tally_linear(tally, 4 * tower.layers, tower.width, tower.width, has_bias);
    vrs_tally_mlp(tally, tower.layers, tower.width, inner, is_gated, has_bias);
    vrs_tally_norm(tally, 2 * tower.layers * tower.width * (is_gated ? 1 : 2));
    return tower;
}

static uint64_t square(uint64_t side)
{
    return side * side;
}

static uint64_t patch_count(struct vrs_section vision)
{
    return square(vrs_needed_size(vision, "image_size") / vrs_needed_size(vision, "patch_size"));
}

static void add_gemma3(struct vrs_model_reader *reader, struct vrs_section vision)
{
    struct vrs_weight_tally *tally = &reader->tally;
    struct tower tower = add_blocks(tally, vision, false, true);
    vrs_tally_linear(tally, 1, tower.patch_values, tower.width, true);
    vrs_tally_table(tally, patch_count(vision) + reader->hidden, tower.width);
    vrs_tally_norm(tally, 3 * tower.width);
    if (vrs_setting_flag(vision, "vision_use_head")) {
        vrs_tally_linear(tally, 4, tower.width, tower.width, true);
        vrs_tally_mlp(tally, 1, tower.width, vrs_needed_size(vision, "intermediate_size"), false,
                      true);
        vrs_tally_vector(tally, 3 * tower.width);
    }
}

static void add_gemma4_audio(struct vrs_model_reader *reader, struct vrs_section audio)
{
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t width = vrs_needed_size(audio, "hidden_size");
    uint64_t layers = vrs_needed_layers(audio, VRS_KEY_LAYERS);
    uint64_t outputs = vrs_needed_size(audio, "output_proj_dims");
    uint64_t first = vrs_setting_size_at(audio, "subsampling_conv_channels", 0);
    uint64_t second = vrs_setting_size_at(audio, "subsampling_conv_channels", 1);
    tally->part = VRS_PART_OTHER;
    vrs_tally_vector(tally, 10 * first + (9 * first + 1) * second); /* 3 x 3, each with a norm */
    vrs_tally_linear(tally, 1, first / 4 * second, width, false);
    vrs_tally_mlp(tally, 2 * layers, width, 4 * width, false, false);
    vrs_tally_linear(tally, (5 + 3) * layers, width, width, false); /* attention and convolution */
    vrs_tally_vector(tally, layers * (width * vrs_needed_size(audio, "conv_kernel_size") +
                                      width / vrs_needed_size(audio, VRS_KEY_HEADS)));
    vrs_tally_norm(tally, 9 * layers * width);
    vrs_tally_linear(tally, 1, width, outputs, true);
    vrs_tally_linear(tally, 1, outputs, reader->hidden, false);
}

static void add_gemma4(struct vrs_model_reader *reader, struct vrs_section vision)
{
    struct vrs_weight_tally *tally = &reader->tally;
    struct tower tower = add_blocks(tally, vision, true, false);
    vrs_tally_norm(tally, 2 * tower.layers * (tower.width + vrs_needed_size(vision, "head_dim")));
    vrs_tally_linear(tally, 1, tower.patch_values, tower.width, false);
    vrs_tally_table(tally, 2 * vrs_needed_size(vision, "position_embedding_size") + reader->hidden,
                    tower.width);
    if (vrs_setting(reader->root, "audio_config"))
        add_gemma4_audio(reader, vrs_section_child(reader->root, "audio_config"));
}

static void add_qwen_patches(struct vrs_weight_tally *tally, struct vrs_section vision,
                             struct tower tower, bool has_bias)
{
    uint64_t frames = vrs_needed_size(vision, "temporal_patch_size");
    vrs_tally_linear(tally, 1, vrs_saturating_multiply(tower.patch_values, frames), tower.width,
                     has_bias);
}

/* Returns the width of the merged patches. */
static uint64_t add_qwen_mergers(struct vrs_model_reader *reader, struct vrs_section vision,
                                 struct tower tower, uint64_t count)
{
    uint64_t merged = tower.width * square(vrs_needed_size(vision, "spatial_merge_size"));
    vrs_tally_linear(&reader->tally, count, merged, merged, true);
    vrs_tally_linear(&reader->tally, count, merged,
                     vrs_needed_size(vision, "out_hidden_size|hidden_size"), true);
    return merged;
}

static void add_qwen2(struct vrs_model_reader *reader, struct vrs_section vision)
{
    bool is_gated = !vrs_setting(vision, "mlp_ratio"); /* as it is from Qwen2.5 on */
    struct tower tower = add_blocks(&reader->tally, vision, is_gated, true);
    add_qwen_patches(&reader->tally, vision, tower, false);
    add_qwen_mergers(reader, vision, tower, 1);
    vrs_tally_norm(&reader->tally, tower.width * (is_gated ? 1 : 2));
}

static void add_qwen3(struct vrs_model_reader *reader, struct vrs_section vision)
{
    struct vrs_weight_tally *tally = &reader->tally;
    const struct vrs_setting *deep = vrs_setting(vision, "deepstack_visual_indexes");
    uint64_t deep_count = deep ? deep->count : 0;
    struct tower tower = add_blocks(tally, vision, false, true);
    add_qwen_patches(tally, vision, tower, true);
    vrs_tally_table(tally, vrs_needed_size(vision, "num_position_embeddings"), tower.width);
    uint64_t merged = add_qwen_mergers(reader, vision, tower, 1 + deep_count);
    vrs_tally_norm(tally, 2 * tower.width);
    vrs_tally_norm(tally, vrs_saturating_multiply(2 * deep_count, merged));
}

static void add_mistral3(struct vrs_model_reader *reader, struct vrs_section vision)
{
    struct vrs_weight_tally *tally = &reader->tally;
    struct tower tower = add_blocks(tally, vision, true, false);
    bool has_bias = vrs_setting_flag(reader->root, "multimodal_projector_bias");
    uint64_t merged = square(vrs_setting_size(reader->root, "spatial_merge_size") ?: 2);
    vrs_tally_linear(tally, 1, tower.patch_values, tower.width, false);
    vrs_tally_norm(tally, 2 * tower.width);
    vrs_tally_linear(tally, 1, merged * tower.width, tower.width, false);
    vrs_tally_linear(tally, 1, tower.width, reader->hidden, has_bias);
    vrs_tally_linear(tally, 1, reader->hidden, reader->hidden, has_bias);
}

static void add_llama4(struct vrs_model_reader *reader, struct vrs_section vision)
{
    struct vrs_weight_tally *tally = &reader->tally;
    struct tower tower = add_blocks(tally, vision, false, true);
    vrs_tally_table(tally, tower.patch_values + patch_count(vision) + 2, tower.width);
    vrs_tally_norm(tally, 4 * tower.width);
    vrs_tally_table(tally, vrs_needed_size(vision, "projector_input_dim"),
                    vrs_needed_size(vision, "intermediate_size"));
    uint64_t outputs = vrs_needed_size(vision, "projector_output_dim");
    vrs_tally_table(tally, outputs, outputs);
    vrs_tally_table(tally, reader->hidden, vrs_needed_size(vision, "vision_output_dim"));
}

#define QWEN "patch_size=14 temporal_patch_size=2 spatial_merge_size=2 depth=32 "

static const struct vrs_wrapper wrappers[] = {
    {"gemma3", "gemma3_text", "vision_use_head=1 image_size=224 patch_size=16", add_gemma3},
    {"gemma4", "gemma4_text", NULL, add_gemma4},
    {"qwen2_vl", "qwen2", QWEN "embed_dim=1280 mlp_ratio=4", add_qwen2},
    {"qwen2_5_vl", "qwen2", QWEN "hidden_size=3584 intermediate_size=3420 out_hidden_size=3584",
     add_qwen2},
    {"qwen3_vl", "qwen3", NULL, add_qwen3},
    {"qwen3_vl_moe", "qwen3_moe", NULL, add_qwen3},
    {"qwen3_5", "qwen3_5_text", NULL, add_qwen3},
    {"qwen3_5_moe", "qwen3_5_moe_text", NULL, add_qwen3},
    {"mistral3", "mistral", NULL, add_mistral3},
    {"llama4", "llama4_text", NULL, add_llama4},
};

const struct vrs_wrapper *vrs_wrapper_find(const char *type)
{
    for (size_t i = 0; i < VRS_COUNT(wrappers); i++)
        if (vrs_is_one_of(type, wrappers[i].types))
            return &wrappers[i];
    return NULL;
}
