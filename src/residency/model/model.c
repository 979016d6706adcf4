#include "residency/model/model.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/sized.h"
#include "base/units.h"

const char *vrs_layer_kind_name(vrs_layer_kind kind)
{
    static const char *const names[] = {"stateless", "full",   "sliding",   "chunked",
                                        "latent",    "shared", "recurrent", "linear"};
    return (size_t)kind < VRS_COUNT(names) ? names[kind] : NULL;
}

void vrs_model_add_layer(vrs_model *model, vrs_layer layer)
{
    layer.struct_size = sizeof layer;
    if (!vrs_array_push(&model->layers, layer))
        model->arena.exhausted = true;
}

void vrs_model_set_unknown(vrs_model *model, const char *format, ...)
{
    if (model->info.unknown_reason)
        return;
    va_list args;
    va_start(args, format);
    model->info.unknown_reason = vrs_arena_vformat(&model->arena, format, args);
    va_end(args);
}

size_t vrs_needed_layers(struct vrs_section section, const char *key)
{
    uint64_t count = vrs_needed_count(section, key);
    if (count <= VRS_MODEL_MAX_LAYERS)
        return count;
    vrs_setting_reject(section, key, "is %s, and the limit is %s layers", COUNT(count),
                       COUNT(VRS_MODEL_MAX_LAYERS));
    return 1;
}

/* Takes back whatever was built on a guess. */
static vrs_status finish(vrs_model *model)
{
    vrs_model_info *info = &model->info;
    info->architecture = info->architecture ?: "";
    if (info->unknown_reason)
        vrs_array_deinit(&model->layers);
    info->layer_count = model->layers.count;
    if (info->unknown_reason || model->uncounted)
        model->weight_bytes = info->parameters =
            vrs_unsupported(info->unknown_reason ?: model->uncounted);
    if (model->weight_bytes.status != VRS_AVAILABLE)
        vrs_array_deinit(&model->groups);
    return model->arena.exhausted ? vrs_out_of_memory() : VRS_OK;
}

static vrs_status build(struct vrs_config *config, void (*read)(vrs_model *, struct vrs_config *),
                        vrs_model **out)
{
    VRS_SCOPED(vrs_model_destroy_at) vrs_model *model = calloc(1, sizeof *model);
    if (!model)
        return vrs_out_of_memory();
    read(model, config);
    if (config->missing)
        vrs_model_set_unknown(model, "the settings of this %s model give no %s",
                              model->info.architecture, config->missing);
    vrs_status status = config->status ?: finish(model);
    if (status == VRS_OK)
        *out = vrs_take(model);
    return status;
}

vrs_status vrs_model_read_config(const char *path, vrs_model **out)
{
    if (!path || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "vrs_model_read_config was given NULL");
    VRS_SCOPED(vrs_config_deinit) struct vrs_config config;
    return vrs_config_init_json(&config, path) ?: build(&config, vrs_model_read_json, out);
}

static void read_nothing(vrs_model *model, struct vrs_config *config)
{
    (void)config;
    vrs_model_set_unknown(model, "there is no config.json beside the weights");
}

vrs_status vrs_model_from_checkpoint(const vrs_checkpoint *checkpoint, vrs_model **out)
{
    if (!checkpoint || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "vrs_model_from_checkpoint was given NULL");
    const vrs_checkpoint_info *info = vrs_checkpoint_describe(checkpoint);
    VRS_SCOPED(vrs_config_deinit) struct vrs_config config = {0};
    if (info->format == VRS_CHECKPOINT_GGUF)
        return vrs_config_init_gguf(&config, checkpoint)
                   ?: build(&config, vrs_model_read_gguf, out);
    return info->config_path ? vrs_model_read_config(info->config_path, out)
                             : build(&config, read_nothing, out);
}

/* NULL if it lacks nothing. */
static const char *lack_of(const vrs_layer *layer)
{
    bool has_window = layer->kind == VRS_LAYER_SLIDING || layer->kind == VRS_LAYER_CHUNKED;
    bool has_state = layer->kind == VRS_LAYER_RECURRENT || layer->kind == VRS_LAYER_LINEAR;
    if (!vrs_layer_kind_name(layer->kind))
        return "a kind that this version knows";
    if ((has_window || layer->kind == VRS_LAYER_FULL) && !(layer->kv_heads && layer->key_size))
        return "kv_heads and key_size";
    if (has_window && !layer->window_tokens)
        return "window_tokens";
    if (layer->kind == VRS_LAYER_LATENT && !layer->latent_size)
        return "latent_size";
    if (has_state && !layer->convolution_values && !layer->recurrent_values)
        return "convolution_values or recurrent_values";
    return layer->cross_heads && !layer->key_size ? "key_size" : NULL;
}

vrs_status vrs_model_create(const vrs_layer *layers, size_t layer_count,
                            uint64_t max_context_tokens, vrs_model **out)
{
    if (!layers || !out || !layer_count || layer_count > VRS_MODEL_MAX_LAYERS)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "a model needs from 1 to %s layers",
                        COUNT(VRS_MODEL_MAX_LAYERS));
    VRS_SCOPED(vrs_model_destroy_at) vrs_model *model = calloc(1, sizeof *model);
    if (!model)
        return vrs_out_of_memory();
    for (size_t i = 0; i < layer_count; i++) {
        const size_t *given = (const void *)((const char *)layers + i * layers->struct_size);
        if (!vrs_is_sized(layers) || *given != layers->struct_size)
            return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                            "layer %zu needs its struct_size set to sizeof(vrs_layer)", i);
        vrs_layer layer = {0};
        vrs_copy_sized(&layer, sizeof layer, given);
        if (lack_of(&layer))
            return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "layer %zu needs %s", i, lack_of(&layer));
        vrs_model_add_layer(model, layer);
    }
    model->info.max_context_tokens = max_context_tokens;
    model->uncounted = "the model was described by its layers alone";
    vrs_status status = finish(model);
    if (status == VRS_OK)
        *out = vrs_take(model);
    return status;
}

void vrs_model_destroy(vrs_model *model)
{
    if (!model)
        return;
    vrs_array_deinit(&model->layers);
    vrs_array_deinit(&model->groups);
    vrs_arena_deinit(&model->arena);
    free(model);
}

const vrs_model_info *vrs_model_describe(const vrs_model *model)
{
    return &model->info;
}

const vrs_layer *vrs_model_layer(const vrs_model *model, size_t index)
{
    return index < model->layers.count ? &model->layers.items[index] : NULL;
}

const vrs_weight_group *vrs_model_weight_group(const vrs_model *model, size_t index)
{
    return index < model->groups.count ? &model->groups.items[index] : NULL;
}

vrs_observed vrs_model_weight_bytes(const vrs_model *model)
{
    return model->weight_bytes;
}
