/* What else would fit. Each answer is tried in full, as if the user had asked for it. */
#include "base/units.h"
#include "residency/fit/fit.h"

#include <inttypes.h>

static uint64_t search_context(struct vrs_scenario scenario, uint64_t most_tokens)
{
    uint64_t fitting = 0;
    while (fitting < most_tokens) {
        scenario.state.context_tokens = most_tokens - (most_tokens - fitting) / 2;
        if (vrs_scenario_fits(&scenario))
            fitting = scenario.state.context_tokens;
        else
            most_tokens = scenario.state.context_tokens - 1;
    }
    return fitting;
}

void vrs_fit_find_largest_context(struct vrs_fit *fit)
{
    if (fit->options->trains) {
        fit->largest_context = vrs_unsupported("in training it depends on the activations");
    } else if (fit->options->kv_cache.is_stated) {
        fit->largest_context = vrs_unavailable("the cache's size was stated");
    } else if (fit->state.total_bytes.status != VRS_AVAILABLE) {
        fit->largest_context = fit->state.total_bytes;
    } else if (fit->weights.bytes.status != VRS_AVAILABLE) {
        fit->largest_context = fit->weights.bytes;
    } else {
        uint64_t limit = vrs_model_describe(fit->model)->max_context_tokens ?: VRS_FIT_MAX_CONTEXT;
        uint64_t tokens = search_context(fit->scenario, limit);
        fit->context_is_model_limit = tokens == limit;
        fit->largest_context = vrs_observed_bytes(
            tokens, VRS_ESTIMATED,
            tokens == limit ? "the model's limit, which fits" : "the memory that is left for it");
    }
}

static void add(struct vrs_fit *fit, const char *option, const char *effect)
{
    fit->texts.exhausted |=
        !vrs_array_push(&fit->remedies, (struct vrs_fit_remedy){option, effect});
}

#define TEXT(...) vrs_arena_format(&fit->texts, __VA_ARGS__)

static void try_context(struct vrs_fit *fit)
{
    int64_t tokens = fit->largest_context.value;
    if (tokens)
        add(fit, TEXT("--context %" PRId64, tokens),
            fit->context_is_model_limit ? "the model's limit" : "the largest context that fits");
}

static void try_cache_types(struct vrs_fit *fit)
{
    static const char *const names[] = {"fp8", "q4_0"};
    struct vrs_scenario scenario = fit->scenario;
    for (size_t i = 0; i < VRS_COUNT(names); i++) {
        scenario.state.key_type = scenario.state.value_type = vrs_number_type_find(names[i]);
        vrs_state state;
        if (vrs_scenario_fits(&scenario) && vrs_scenario_state(&scenario, &state) == VRS_OK) {
            add(fit, TEXT("--kv-type %s", names[i]),
                TEXT("a cache of %s", BYTES((uint64_t)state.kv_cache_bytes.value)));
            return;
        }
    }
}

static void try_weight_types(struct vrs_fit *fit)
{
    static const char *const names[] = {"bf16", "q8_0", "q6_k", "q5_k", "q4_k", "q4_0", "q3_k"};
    if (fit->options->trains && !fit->options->training.adapter_parameters)
        return;
    for (size_t i = 0; i < VRS_COUNT(names); i++) {
        VRS_SCOPED(vrs_model_weights_deinit) struct vrs_model_weights weights;
        struct vrs_scenario scenario = fit->scenario;
        scenario.weights = &weights;
        if (vrs_model_weights_init(&weights, fit->checkpoint, fit->model,
                                   vrs_number_type_find(names[i])) == VRS_OK &&
            weights.bytes.status == VRS_AVAILABLE && vrs_scenario_fits(&scenario)) {
            add(fit, TEXT("--weight-type %s", names[i]),
                TEXT("weights of about %s", BYTES((uint64_t)weights.bytes.value)));
            return;
        }
    }
}

static void try_sharding(struct vrs_fit *fit)
{
    static const char *const effects[] = {
        [VRS_SHARD_OPTIMIZER] = "shard the optimizer's state",
        [VRS_SHARD_GRADIENTS] = "shard the optimizer's state and the gradients",
        [VRS_SHARD_WEIGHTS] = "shard the weights too, as FSDP does",
    };
    struct vrs_training training = fit->options->training;
    struct vrs_scenario scenario = fit->scenario;
    scenario.training = &training;
    while (fit->options->trains && ++training.sharding <= VRS_SHARD_WEIGHTS)
        if (vrs_scenario_fits(&scenario)) {
            add(fit, TEXT("--zero %d", (int)training.sharding), effects[training.sharding]);
            return;
        }
}

/* It splits more finely than layers do, and in training it splits what sharding does not. */
static void try_tensor_parallelism(struct vrs_fit *fit)
{
    uint32_t ranks = (uint32_t)fit->hardware.devices.count;
    struct vrs_scenario scenario = fit->scenario;
    scenario.state.tensor_parallel = ranks;
    if (vrs_model_describe(fit->model)->attention_heads % ranks == 0 &&
        vrs_scenario_fits(&scenario))
        add(fit, TEXT("--tensor-parallel %u", ranks), "split every layer over all the devices");
}

/* More training ranks help only if they share something. */
static void try_more_devices(struct vrs_fit *fit)
{
    enum {
        MOST_TRIED = 64
    };
    uint64_t size_bytes = (uint64_t)fit->hardware.devices.items->total.value;
    vrs_array_each(device, &fit->hardware.devices)
        if ((uint64_t)device->total.value != size_bytes || device->is_unified)
            return;
    struct vrs_capacity devices[MOST_TRIED];
    for (size_t i = 0; i < MOST_TRIED; i++)
        devices[i] = (struct vrs_capacity){.total = fit->hardware.devices.items->total};
    struct vrs_hardware hardware = fit->hardware;
    struct vrs_training training = fit->options->training;
    struct vrs_scenario scenario = fit->scenario;
    hardware.devices.items = devices;
    training.sharding = VRS_SHARD_WEIGHTS;
    scenario.hardware = &hardware;
    scenario.training = scenario.training ? &training : NULL;
    bool adds_sharding = scenario.training && fit->options->training.sharding != training.sharding;
    while ((hardware.devices.count += scenario.state.tensor_parallel) <= MOST_TRIED)
        if (vrs_scenario_fits(&scenario)) {
            add(fit,
                TEXT("--devices %zu%s", hardware.devices.count, adds_sharding ? " --zero 3" : ""),
                TEXT("that many of %s", BYTES(size_bytes)));
            return;
        }
}

static void try_offloading(struct vrs_fit *fit)
{
    vrs_strategy strategy = fit->spread.strategy;
    if (strategy != VRS_STRATEGY_NONE)
        add(fit, "--offload",
            fit->options->trains                      ? "run the optimizer on the host"
            : strategy == VRS_STRATEGY_HOST_STREAMING ? "stream layers from the host, slowly"
                                                      : "stream layers from disk, very slowly");
}

void vrs_fit_find_remedies(struct vrs_fit *fit)
{
    vrs_admission_kind kind = fit->admission.kind;
    if (kind == VRS_ADMITTED || kind == VRS_REJECTED_ESTIMATION_UNSUPPORTED)
        return;
    try_context(fit);
    if (kind == VRS_REJECTED_PROMPT_EXCEEDS_CONTEXT)
        return;
    try_cache_types(fit);
    try_weight_types(fit);
    try_sharding(fit);
    try_tensor_parallelism(fit);
    if (kind == VRS_REJECTED_MEMORY_BUDGET_EXCEEDED)
        try_more_devices(fit);
    try_offloading(fit);
}
