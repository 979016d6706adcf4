/* What stands in for attention, with a state of a fixed size. As in transformers, a convolution's
 * state is as wide as its kernel. */
#include "residency/model/family.h"

#define KEY_STATE "ssm_state_size|mamba_d_state|state_size"
#define KEY_KERNEL "mamba_d_conv|conv_kernel"
#define KEY_EXPAND "mamba_expand|expand"
#define KEY_BIAS "mamba_proj_bias|use_bias"
#define KEY_CONVOLUTION_BIAS "mamba_conv_bias|use_conv_bias"

static void add_convolution(struct vrs_model_reader *reader, uint64_t channels, uint64_t kernel,
                            bool has_bias, vrs_layer *layer)
{
    vrs_tally_vector(&reader->tally, vrs_saturating_multiply(channels, kernel + has_bias));
    layer->convolution_values = vrs_saturating_multiply(channels, kernel);
    layer->kind = layer->kind ?: VRS_LAYER_RECURRENT;
}

static uint64_t step_rank(struct vrs_model_reader *reader)
{
    const char *key = "mamba_dt_rank|time_step_rank";
    return vrs_is_one_of(vrs_setting_text(reader->text, key) ?: "auto", "auto")
               ? vrs_divide_up(reader->hidden, 16)
               : vrs_needed_size(reader->text, key);
}

void vrs_mix_mamba(struct vrs_model_reader *reader, vrs_layer *layer)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t inner = reader->hidden * vrs_needed_size(text, KEY_EXPAND);
    if (reader->family->pattern == VRS_ALL_MIXER) /* Falcon Mamba's disagrees with its `expand` */
        inner = vrs_setting_size(text, "intermediate_size") ?: inner;
    uint64_t state = vrs_needed_size(text, KEY_STATE), rank = step_rank(reader);
    add_convolution(reader, inner, vrs_needed_size(text, KEY_KERNEL),
                    vrs_setting_flag(text, KEY_CONVOLUTION_BIAS), layer);
    vrs_tally_mlp(tally, 1, reader->hidden, inner, true, vrs_setting_flag(text, KEY_BIAS));
    vrs_tally_linear(tally, 1, inner, rank + 2 * state, false);
    vrs_tally_linear(tally, 1, rank, inner, true);
    vrs_tally_vector(tally, inner * (state + 1)); /* A and D */
    layer->recurrent_values = inner * state;
}

void vrs_mix_normed_mamba(struct vrs_model_reader *reader, vrs_layer *layer)
{
    vrs_mix_mamba(reader, layer);
    vrs_tally_norm(&reader->tally,
                   step_rank(reader) + 2 * vrs_needed_size(reader->text, KEY_STATE));
}

void vrs_mix_mamba2(struct vrs_model_reader *reader, vrs_layer *layer)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t heads = vrs_needed_size(text, "mamba_n_heads|mamba_num_heads|num_heads");
    uint64_t inner = vrs_setting_size(text, "mamba_d_ssm")
                         ?: heads * vrs_setting_size(text, "mamba_head_dim")
                         ?: reader->hidden * vrs_needed_size(text, KEY_EXPAND);
    uint64_t state = vrs_needed_size(text, KEY_STATE);
    uint64_t channels = inner + 2 * vrs_needed_size(text, "mamba_n_groups|n_groups") * state;
    bool has_bias = vrs_setting_flag(text, KEY_BIAS);
    add_convolution(reader, channels, vrs_needed_size(text, KEY_KERNEL),
                    vrs_setting_flag(text, KEY_CONVOLUTION_BIAS), layer);
    vrs_tally_linear(tally, 1, reader->hidden, inner + channels + heads, has_bias);
    vrs_tally_linear(tally, 1, inner, reader->hidden, has_bias);
    vrs_tally_vector(tally, 3 * heads); /* A, D and the step's bias */
    if (!vrs_setting(text, "mamba_rms_norm") || vrs_setting_flag(text, "mamba_rms_norm"))
        vrs_tally_norm(tally, inner);
    layer->recurrent_values = inner * state;
}

void vrs_mix_delta_net(struct vrs_model_reader *reader, vrs_layer *layer)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t key_size = vrs_needed_size(text, "linear_key_head_dim");
    uint64_t value_size = vrs_needed_size(text, "linear_value_head_dim");
    uint64_t heads = vrs_needed_size(text, "linear_num_value_heads"), values = heads * value_size;
    uint64_t channels = 2 * vrs_needed_size(text, "linear_num_key_heads") * key_size + values;
    layer->kind = layer->kind ?: VRS_LAYER_LINEAR;
    add_convolution(reader, channels, vrs_needed_size(text, "linear_conv_kernel_dim"), false,
                    layer);
    vrs_tally_linear(tally, 1, reader->hidden, channels + values, false);
    vrs_tally_table(tally, 2 * heads, reader->hidden); /* the gates */
    vrs_tally_linear(tally, 1, values, reader->hidden, false);
    vrs_tally_vector(tally, 2 * heads);
    vrs_tally_norm(tally, value_size);
    layer->recurrent_values = values * key_size;
}

void vrs_mix_convolution(struct vrs_model_reader *reader, vrs_layer *layer)
{
    bool has_bias = vrs_setting_flag(reader->text, "conv_bias");
    add_convolution(reader, reader->hidden, vrs_needed_size(reader->text, "conv_L_cache"), has_bias,
                    layer);
    vrs_tally_linear(&reader->tally, 4, reader->hidden, reader->hidden, has_bias);
}
