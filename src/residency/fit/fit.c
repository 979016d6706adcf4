#include "residency/fit/fit.h"

#include "base/error.h"
#include "base/units.h"

static bool is_known(vrs_observed figure)
{
    return figure.status == VRS_AVAILABLE;
}

bool vrs_scenario_fits(const struct vrs_scenario *scenario)
{
    VRS_SCOPED(vrs_spread_deinit) struct vrs_spread spread;
    return vrs_spread_init(&spread, scenario) == VRS_OK && spread.strategy != VRS_STRATEGY_NONE;
}

static vrs_status read_model(struct vrs_fit *fit)
{
    const struct vrs_fit_options *options = fit->options;
    const vrs_number_type *type = options->weight_type;
    if (options->trains && !options->training.adapter_parameters)
        type = vrs_number_type_find(options->training.precision->weight_type);
    vrs_status status = vrs_checkpoint_open(fit->name, &fit->checkpoint);
    if (status == VRS_OK)
        status = vrs_model_from_checkpoint(fit->checkpoint, &fit->model);
    return status == VRS_OK
               ? vrs_model_weights_init(&fit->weights, fit->checkpoint, fit->model, type)
               : status;
}

static vrs_status check_options(const struct vrs_fit *fit)
{
    if (fit->options->state.context_tokens == VRS_FIT_MODEL_CONTEXT &&
        !vrs_model_describe(fit->model)->max_context_tokens)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%s states no longest context, so --context needs a number", fit->name);
    uint32_t ranks = fit->options->state.tensor_parallel;
    uint64_t heads = vrs_model_describe(fit->model)->attention_heads;
    if (fit->hardware.devices.count % ranks)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "--tensor-parallel %u needs %u devices or a multiple of that, and there %s "
                        "%zu. Choose them with --devices, or state them with --device-memory",
                        ranks, ranks, fit->hardware.devices.count == 1 ? "is" : "are",
                        fit->hardware.devices.count);
    if (heads % ranks)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "--tensor-parallel %u cannot split this model's %s evenly. Choose a "
                        "divisor, or leave it out to split by layers",
                        ranks, THINGS(heads, "attention head"));
    return VRS_OK;
}

static void set_scene(struct vrs_fit *fit)
{
    const struct vrs_fit_options *options = fit->options;
    fit->scenario = (struct vrs_scenario){fit->model,
                                          &fit->weights,
                                          &fit->hardware,
                                          options->state,
                                          options->trains ? &options->training : NULL,
                                          options->kv_cache,
                                          options->activations,
                                          options->margin,
                                          .may_offload = options->accepts_offload};
    uint64_t limit = vrs_model_describe(fit->model)->max_context_tokens;
    uint64_t *tokens = &fit->scenario.state.context_tokens;
    if (*tokens == VRS_FIT_MODEL_CONTEXT)
        *tokens = limit;
    else if (!*tokens)
        *tokens = vrs_min(limit ?: UINT64_MAX, VRS_FIT_DEFAULT_CONTEXT);
    /* Weights stream from the checkpoint itself, so one that is already there needs no room. */
    bool is_on_disk =
        vrs_checkpoint_describe(fit->checkpoint)->shard_count && !options->weight_type;
    fit->scenario.disk_bytes = is_on_disk && !options->hardware.disk.is_stated
                                   ? UINT64_MAX
                                   : (uint64_t)vrs_usable(&fit->hardware.disk).value;
}

/* The model's own checks: whether its needs are known, and its context. */
static vrs_status check_model(struct vrs_fit *fit)
{
    const struct vrs_scenario *scenario = &fit->scenario;
    fit->admission = (vrs_admission){sizeof fit->admission};
    if (!is_known(fit->weights.bytes) || !is_known(fit->state.total_bytes)) {
        fit->admission.kind = VRS_REJECTED_ESTIMATION_UNSUPPORTED;
        return VRS_OK;
    }
    if (vrs_model_describe(fit->model)->unknown_reason)
        return VRS_OK; /* the user has stated what it needs */
    vrs_admission_request request = {sizeof request, scenario->state.context_tokens,
                                     .state = &scenario->state,
                                     .weight_bytes = &fit->weights.bytes};
    return vrs_model_admit(fit->model, &request, &fit->admission);
}

/* A device's size is its budget, and what is free of it is what is available. */
static vrs_status reject_for_memory(struct vrs_fit *fit)
{
    struct vrs_scenario alone = fit->scenario;
    alone.ignores_others = true;
    VRS_SCOPED(vrs_spread_deinit) struct vrs_spread spread;
    vrs_status status = vrs_spread_init(&spread, &alone);
    bool is_too_small = spread.strategy == VRS_STRATEGY_NONE;
    fit->admission.kind = is_too_small ? VRS_REJECTED_MEMORY_BUDGET_EXCEEDED
                                       : VRS_REJECTED_INSUFFICIENT_AVAILABLE_MEMORY;
    fit->admission.required_bytes = fit->spread.required_bytes;
    fit->admission.limit_bytes = is_too_small ? spread.room_bytes : fit->spread.room_bytes;
    return status;
}

static vrs_status decide(struct vrs_fit *fit)
{
    const struct vrs_spread *spread = &fit->spread;
    bool is_resident = spread->strategy == VRS_STRATEGY_RESIDENT;
    bool is_placed =
        is_resident || (spread->strategy != VRS_STRATEGY_NONE && fit->options->accepts_offload);
    vrs_status status = check_model(fit);
    fit->verdict = VRS_DOES_NOT_FIT;
    if (fit->admission.kind == VRS_REJECTED_ESTIMATION_UNSUPPORTED) {
        /* Its layers may be unknown too, so only the sum can rule it out. */
        if (is_placed || spread->required_bytes <= spread->room_bytes)
            fit->verdict = VRS_FIT_UNKNOWN;
    } else if (status != VRS_OK || fit->admission.kind != VRS_ADMITTED) {
        return status;
    } else if (!is_placed) {
        return reject_for_memory(fit);
    } else if (fit->options->trains && !fit->options->activations.is_stated) {
        fit->verdict = VRS_FIT_UNKNOWN;
        fit->admission.kind = VRS_REJECTED_ESTIMATION_UNSUPPORTED;
    } else {
        fit->verdict = is_resident ? VRS_FITS : VRS_FITS_OFFLOADED;
    }
    return status;
}

/* The placement knows one rank's units, and takes their sizes as exact. */
static void complete_static_memory(struct vrs_fit *fit)
{
    vrs_static_memory *report = &fit->spread.static_memory;
    report->logical_parameter_bytes = fit->weights.bytes;
    report->physical_semantics = fit->hardware.semantics;
    vrs_observed *disk = &report->planned_disk_backed_bytes;
    *disk = vrs_fit_placed(fit);
    if (is_known(*disk))
        *disk = vrs_observed_bytes(fit->spread.disk_bytes,
                                   fit->spread.disk_bytes ? disk->kind : VRS_EXACT, disk->why);
}

vrs_observed vrs_fit_placed(const struct vrs_fit *fit)
{
    vrs_observed detail = fit->weights.detail, need = fit->spread.needs[VRS_NEED_WEIGHTS];
    if (!is_known(need))
        return need;
    if (fit->spread.strategy == VRS_STRATEGY_NONE)
        return vrs_unavailable("no placement fits");
    bool is_exact = is_known(detail) && detail.kind == VRS_EXACT && need.kind == VRS_EXACT &&
                    !fit->options->trains;
    return vrs_observed_bytes(0, is_exact ? VRS_EXACT : VRS_ESTIMATED, "the placement");
}

vrs_observed vrs_fit_margin(const struct vrs_fit *fit, uint64_t bytes)
{
    return vrs_observed_bytes(bytes, VRS_CONSERVATIVE,
                              fit->options->margin.is_stated
                                  ? "--margin"
                                  : "a tenth of each device, up to 1 GiB (--margin)");
}

const char *vrs_fit_scope(const struct vrs_fit *fit)
{
    return fit->spread.rank_count == 1     ? ""
           : fit->spread.stages.count == 1 ? " on each device"
                                           : " over the devices of each rank";
}

static vrs_status group_layers(struct vrs_fit *fit)
{
    vrs_state_options whole = fit->scenario.state;
    whole.tensor_parallel = 1;
    const vrs_layer *layer;
    for (size_t i = 0; (layer = vrs_model_layer(fit->model, i)); i++) {
        vrs_state state = {sizeof state};
        vrs_status status = vrs_model_get_layer_state(fit->model, i, &whole, &state);
        if (status != VRS_OK)
            return status;
        struct vrs_layer_group *group = NULL;
        vrs_array_each(other, &fit->layer_groups)
            if (other->kind == layer->kind && other->window_tokens == layer->window_tokens)
                group = other;
        if (group) {
            group->count++;
            group->state_bytes.value += state.total_bytes.value;
        } else if (!vrs_array_push(&fit->layer_groups,
                                   (struct vrs_layer_group){layer->kind, layer->window_tokens, 1,
                                                            state.total_bytes})) {
            return vrs_out_of_memory();
        }
    }
    return VRS_OK;
}

vrs_status vrs_fit_init(struct vrs_fit *fit, const char *model,
                        const struct vrs_fit_options *options)
{
    *fit = (struct vrs_fit){model, options};
    vrs_status status = read_model(fit);
    if (status == VRS_OK)
        status = vrs_hardware_init(&fit->hardware, &options->hardware,
                                   vrs_checkpoint_describe(fit->checkpoint)->path);
    if (status == VRS_OK)
        status = check_options(fit);
    if (status != VRS_OK)
        return status;
    set_scene(fit);
    struct vrs_scenario offloading = fit->scenario;
    offloading.may_offload = true;
    status = vrs_scenario_state(&fit->scenario, &fit->state);
    if (status == VRS_OK && !options->trains && !options->kv_cache.is_stated)
        status = group_layers(fit);
    if (status == VRS_OK)
        status = vrs_spread_init(&fit->spread, &offloading);
    if (status == VRS_OK)
        status = decide(fit);
    if (status != VRS_OK)
        return status;
    complete_static_memory(fit);
    vrs_fit_find_largest_context(fit);
    vrs_fit_find_remedies(fit);
    vrs_fit_list_caveats(fit);
    return fit->texts.exhausted ? vrs_out_of_memory() : VRS_OK;
}

void vrs_fit_deinit(struct vrs_fit *fit)
{
    vrs_arena_deinit(&fit->texts);
    vrs_array_deinit(&fit->notes);
    vrs_array_deinit(&fit->left_out);
    vrs_array_deinit(&fit->remedies);
    vrs_spread_deinit(&fit->spread);
    vrs_array_deinit(&fit->layer_groups);
    vrs_hardware_deinit(&fit->hardware);
    vrs_model_weights_deinit(&fit->weights);
    vrs_model_destroy(fit->model);
    vrs_checkpoint_close(fit->checkpoint);
}
