#include "base/error.h"
#include "render/fit.h"
#include "residency/manager/static_memory.h"
#include "residency/model/admission.h"

static void write_model(struct vrs_json *json, const struct vrs_fit *fit)
{
    static const char *const formats[] = {[VRS_CHECKPOINT_CONFIG] = "config",
                                          [VRS_CHECKPOINT_SAFETENSORS] = "safetensors",
                                          [VRS_CHECKPOINT_GGUF] = "gguf"};
    const vrs_checkpoint_info *stored = vrs_checkpoint_describe(fit->checkpoint);
    const vrs_model_info *model = vrs_model_describe(fit->model);
    vrs_json_object(json, "model");
    vrs_json_text(json, "path", stored->path);
    vrs_json_text(json, "format", formats[stored->format]);
    vrs_json_optional(json, "shards", stored->shard_count, stored->shard_count);
    vrs_json_optional(json, "tensors", stored->shard_count, stored->tensor_count);
    vrs_json_text(json, "architecture", *model->architecture ? model->architecture : NULL);
    vrs_json_bool(json, "architecture_known", !model->unknown_reason);
    vrs_json_observed(json, "parameters", fit->weights.parameters);
    vrs_json_optional(json, "max_context_tokens", model->max_context_tokens,
                      model->max_context_tokens);
    vrs_json_array(json, "layer_groups");
    vrs_array_each(group, &fit->layer_groups) {
        vrs_json_object(json, NULL);
        vrs_json_text(json, "kind", vrs_layer_kind_name(group->kind));
        vrs_json_count(json, "count", group->count);
        vrs_json_optional(json, "window_tokens", group->window_tokens, group->window_tokens);
        vrs_json_observed(json, "state_bytes", group->state_bytes);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
    vrs_json_object_end(json);
}

static void write_request(struct vrs_json *json, const struct vrs_fit *fit)
{
    const vrs_state_options *state = &fit->scenario.state;
    const vrs_number_type *weight_type = fit->options->weight_type;
    const struct vrs_training *training = fit->scenario.training;
    vrs_json_object(json, "request");
    vrs_json_count(json, "context_tokens", state->context_tokens);
    vrs_json_count(json, "batch", state->batch);
    vrs_json_text(json, "key_type", state->key_type->name);
    vrs_json_text(json, "value_type", state->value_type->name);
    vrs_json_text(json, "weight_type", weight_type ? weight_type->name : NULL);
    vrs_json_count(json, "tensor_parallel", state->tensor_parallel);
    if (training) {
        vrs_json_object(json, "training");
        vrs_json_text(json, "optimizer", training->optimizer->name);
        vrs_json_text(json, "precision", training->precision->name);
        vrs_json_count(json, "zero_stage", training->sharding);
        vrs_json_count(json, "data_parallel", fit->spread.rank_count / state->tensor_parallel);
        vrs_json_optional(json, "adapter_parameters", training->adapter_parameters,
                          training->adapter_parameters);
        vrs_json_object_end(json);
    }
    vrs_json_object_end(json);
}

static void write_shares(struct vrs_json *json, const char *key,
                         const struct vrs_weight_shares *shares, vrs_observed basis)
{
    vrs_json_object(json, key);
    vrs_array_each(share, shares)
        vrs_json_observed(json, share->name, vrs_observed_like(basis, share->bytes));
    vrs_json_object_end(json);
}

static void write_weights(struct vrs_json *json, const struct vrs_model_weights *weights)
{
    vrs_json_object(json, "weights");
    vrs_json_observed(json, "bytes", weights->bytes);
    write_shares(json, "by_type", &weights->types, weights->detail);
    write_shares(json, "by_part", &weights->parts, weights->detail);
    vrs_json_object_end(json);
}

static void write_needs(struct vrs_json *json, const struct vrs_fit *fit)
{
    static const char *const keys[VRS_NEED_COUNT] = {
        [VRS_NEED_WEIGHTS] = "weight_bytes",
        [VRS_NEED_KV_CACHE] = "kv_cache_bytes",
        [VRS_NEED_RECURRENT] = "recurrent_state_bytes",
        [VRS_NEED_GRADIENTS] = "gradient_bytes",
        [VRS_NEED_OPTIMIZER] = "optimizer_bytes",
        [VRS_NEED_GATHERED] = "gathered_bytes",
        [VRS_NEED_ACTIVATIONS] = "activation_bytes",
    };
    const struct vrs_spread *spread = &fit->spread;
    uint64_t exact_bytes = 0, estimated_bytes = 0;
    vrs_json_object(json, "needs");
    vrs_json_count(json, "ranks", spread->rank_count);
    for (size_t i = 0; i < VRS_NEED_COUNT; i++) {
        vrs_observed need = spread->needs[i];
        vrs_json_observed(json, keys[i], need);
        *(need.kind == VRS_EXACT ? &exact_bytes : &estimated_bytes) += (uint64_t)need.value;
    }
    vrs_json_observed(json, "exact_bytes",
                      vrs_observed_bytes(exact_bytes, VRS_EXACT, "the sum of the exact needs"));
    vrs_json_observed(json, "estimated_bytes",
                      vrs_observed_bytes(estimated_bytes, VRS_ESTIMATED, "the sum of the others"));
    vrs_json_observed(json, "margin_bytes", vrs_fit_margin(fit, spread->margin_bytes));
    vrs_json_object_end(json);
}

static void write_capacity(struct vrs_json *json, const struct vrs_capacity *capacity)
{
    vrs_json_observed(json, "capacity_bytes", capacity->total);
    vrs_json_observed(json, "free_bytes", capacity->free);
}

static void write_device(struct vrs_json *json, const struct vrs_fit *fit, size_t index)
{
    const struct vrs_capacity *device = &fit->hardware.devices.items[index];
    const struct vrs_stage *stage = &fit->spread.stages.items[index / fit->spread.rank_count];
    vrs_observed placed = vrs_fit_placed(fit);
    vrs_observed state =
        fit->spread.needs[fit->options->trains ? VRS_NEED_GRADIENTS : VRS_NEED_KV_CACHE];
    vrs_json_object(json, NULL);
    vrs_json_text(json, "name", *device->name ? device->name : NULL);
    write_capacity(json, device);
    bool has_layers = placed.status == VRS_AVAILABLE && !fit->options->trains;
    vrs_json_optional(json, "first_layer", has_layers && stage->layer_count, stage->first_layer);
    vrs_json_optional(json, "layers", has_layers, stage->layer_count);
    vrs_json_optional(json, "streamed_layers", has_layers, stage->streamed_layer_count);
    vrs_json_observed(json, "weight_bytes", vrs_observed_like(placed, stage->weight_bytes));
    vrs_json_observed(json, "window_bytes", vrs_observed_like(placed, stage->window_bytes));
    vrs_json_observed(
        json, "state_bytes",
        vrs_observed_like(placed.status == VRS_AVAILABLE ? state : placed, stage->state_bytes));
    vrs_json_observed(json, "margin_bytes", vrs_fit_margin(fit, stage->margin_bytes));
    vrs_json_object_end(json);
}

static void write_tier(struct vrs_json *json, const char *key, const struct vrs_capacity *capacity,
                       vrs_observed placed)
{
    vrs_json_object(json, key);
    write_capacity(json, capacity);
    vrs_json_observed(json, "offloaded_bytes", placed);
    vrs_json_object_end(json);
}

static void write_placement(struct vrs_json *json, const struct vrs_fit *fit)
{
    bool is_known = fit->weights.bytes.status == VRS_AVAILABLE;
    vrs_json_object(json, "placement");
    vrs_json_text(json, "strategy", is_known ? vrs_strategy_name(fit->spread.strategy) : NULL);
    vrs_json_bool(json, "cpu", fit->hardware.is_cpu);
    vrs_json_array(json, "devices");
    for (size_t i = 0; i < fit->hardware.devices.count; i++)
        write_device(json, fit, i);
    vrs_json_array_end(json);
    write_tier(json, "host", &fit->hardware.host,
               vrs_observed_like(vrs_fit_placed(fit), fit->spread.host_bytes));
    write_tier(json, "disk", &fit->hardware.disk,
               vrs_observed_like(vrs_fit_placed(fit), fit->spread.disk_bytes));
    vrs_json_object_end(json);
}

static void write_advice(struct vrs_json *json, const struct vrs_fit *fit)
{
    vrs_json_array(json, "remedies");
    vrs_array_each(remedy, &fit->remedies) {
        vrs_json_object(json, NULL);
        vrs_json_text(json, "option", remedy->option);
        vrs_json_text(json, "effect", remedy->effect);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
    vrs_json_array(json, "left_out");
    vrs_array_each(text, &fit->left_out)
        vrs_json_text(json, NULL, *text);
    vrs_json_array_end(json);
    vrs_json_array(json, "notes");
    vrs_array_each(text, &fit->notes)
        vrs_json_text(json, NULL, *text);
    vrs_json_array_end(json);
}

vrs_status vrs_render_fit_json(const struct vrs_fit *fit, FILE *out)
{
    static const char *const verdicts[] = {[VRS_FITS] = "fits",
                                           [VRS_FITS_OFFLOADED] = "fits_offloaded",
                                           [VRS_DOES_NOT_FIT] = "does_not_fit",
                                           [VRS_FIT_UNKNOWN] = "unknown"};
    struct vrs_json json;
    vrs_json_init(&json, out);
    vrs_json_object(&json, NULL);
    vrs_json_text(&json, "schema", "vramscope.fit/1");
    vrs_json_text(&json, "verdict", verdicts[fit->verdict]);
    vrs_json_admission(&json, "admission", &fit->admission);
    write_model(&json, fit);
    write_request(&json, fit);
    vrs_json_static_memory(&json, "static_memory", &fit->spread.static_memory);
    write_weights(&json, &fit->weights);
    vrs_json_observed(&json, "kv_cache_bytes", fit->state.kv_cache_bytes);
    vrs_json_observed(&json, "recurrent_state_bytes", fit->state.recurrent_bytes);
    vrs_json_observed(&json, "largest_context_tokens", fit->largest_context);
    write_needs(&json, fit);
    write_placement(&json, fit);
    write_advice(&json, fit);
    vrs_json_object_end(&json);
    return vrs_json_deinit(&json) ? VRS_OK : vrs_out_of_memory();
}
