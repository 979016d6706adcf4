/* The memory that layers hold for the sequences in progress, each kind by its own rule. */
#include "base/error.h"
#include "base/sized.h"
#include "residency/model/model.h"

/* Each token's row is stored in whole blocks. Ranks divide the heads, and where there are too few
 * to go round, each holds a copy of one. */
static uint64_t token_bytes(const vrs_layer *layer, uint64_t heads,
                            const vrs_state_options *options)
{
    heads = vrs_divide_up(heads, options->tensor_parallel);
    return vrs_saturating_add(
        vrs_number_type_bytes(options->key_type, vrs_saturating_multiply(heads, layer->key_size)),
        vrs_number_type_bytes(options->value_type,
                              vrs_saturating_multiply(heads, layer->value_size)));
}

static uint64_t self_attention_bytes(const vrs_layer *layer, const vrs_state_options *options)
{
    uint64_t tokens = options->context_tokens;
    switch (layer->kind) {
    case VRS_LAYER_SLIDING:
    case VRS_LAYER_CHUNKED:
        tokens = options->keeps_full_context ? tokens : vrs_min(tokens, layer->window_tokens);
        break;
    case VRS_LAYER_LATENT:
        if (options->expands_latent)
            break;
        return vrs_saturating_multiply(vrs_number_type_bytes(options->key_type, layer->latent_size),
                                       tokens);
    case VRS_LAYER_FULL:
        break;
    default:
        return 0;
    }
    return vrs_saturating_multiply(token_bytes(layer, layer->kv_heads, options), tokens);
}

static uint64_t cache_bytes(const vrs_layer *layer, const vrs_state_options *options)
{
    uint64_t cross_bytes = vrs_saturating_multiply(token_bytes(layer, layer->cross_heads, options),
                                                   options->encoder_tokens);
    return vrs_saturating_add(self_attention_bytes(layer, options), cross_bytes);
}

static uint64_t recurrent_bytes(const vrs_layer *layer, const vrs_state_options *options)
{
    uint64_t values = vrs_saturating_add(layer->convolution_values, layer->recurrent_values);
    return vrs_number_type_bytes(options->recurrent_type,
                                 vrs_divide_up(values, options->tensor_parallel));
}

static void fill_in_defaults(const vrs_model *model, vrs_state_options *options)
{
    options->batch = options->batch ?: 1;
    options->tensor_parallel = options->tensor_parallel ?: 1;
    options->encoder_tokens =
        options->encoder_tokens ?: model->info.encoder_tokens ?: options->context_tokens;
    options->key_type = options->key_type ?: vrs_number_type_find("f16");
    options->value_type = options->value_type ?: options->key_type;
    options->recurrent_type = options->recurrent_type ?: vrs_number_type_find("f32");
}

static vrs_status hand_out(vrs_observed cache, vrs_observed recurrent, vrs_observed total,
                           vrs_state *out)
{
    return vrs_give_sized("a model's state", &(vrs_state){sizeof *out, cache, recurrent, total},
                          out);
}

static vrs_status hand_out_unsupported(const char *reason, vrs_state *out)
{
    vrs_observed none = vrs_unsupported(reason);
    return hand_out(none, none, none, out);
}

static vrs_status sum_layers(const vrs_model *model, size_t first, size_t end,
                             const vrs_state_options *given, vrs_state *out)
{
    if (!vrs_is_sized(given) || !vrs_is_sized(out))
        return vrs_fail(
            VRS_ERROR_INVALID_ARGUMENT,
            "a model's state needs options and a result, each with its struct_size set");
    if (model->info.unknown_reason)
        return hand_out_unsupported(model->info.unknown_reason, out);
    vrs_state_options options = {0};
    vrs_copy_sized(&options, sizeof options, given);
    bool is_type_assumed = !options.recurrent_type;
    fill_in_defaults(model, &options);

    uint64_t cache = 0, recurrent = 0;
    for (size_t i = first; i < end; i++) {
        const vrs_layer *layer = &model->layers.items[i];
        if (layer->kind == VRS_LAYER_LATENT && options.expands_latent &&
            !(layer->kv_heads && layer->key_size))
            return hand_out_unsupported("a latent layer was described without its heads", out);
        cache = vrs_saturating_add(cache, cache_bytes(layer, &options));
        recurrent = vrs_saturating_add(recurrent, recurrent_bytes(layer, &options));
    }
    cache = vrs_saturating_multiply(cache, options.batch);
    recurrent = vrs_saturating_multiply(recurrent, options.batch);
    if (vrs_saturating_add(cache, recurrent) > INT64_MAX)
        return vrs_fail(
            VRS_ERROR_INVALID_ARGUMENT,
            "the runtime state would take 8 EiB or more. Give a smaller context or batch");

    const char *source = "the shapes of the layers";
    enum vrs_certainty kind = recurrent && is_type_assumed ? VRS_CONSERVATIVE : VRS_EXACT;
    return hand_out(vrs_observed_bytes(cache, VRS_EXACT, source),
                    vrs_observed_bytes(recurrent, kind, source),
                    vrs_observed_bytes(cache + recurrent, kind, source), out);
}

vrs_status vrs_model_get_state(const vrs_model *model, const vrs_state_options *options,
                               vrs_state *out)
{
    return sum_layers(model, 0, model->layers.count, options, out);
}

vrs_status vrs_model_get_layer_state(const vrs_model *model, size_t index,
                                     const vrs_state_options *options, vrs_state *out)
{
    if (index >= model->layers.count && !model->info.unknown_reason)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "there is no layer %zu in a model of %zu",
                        index, model->layers.count);
    return sum_layers(model, index, index + 1, options, out);
}
