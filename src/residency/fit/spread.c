#include "residency/fit/spread.h"

#include "base/error.h"
#include "base/scope.h"
#include "residency/manager/placement.h"

#define MAX_MARGIN_BYTES (UINT64_C(1) << 30)

static uint64_t room_of(const struct vrs_scenario *scenario, const struct vrs_capacity *capacity)
{
    return (uint64_t)(scenario->ignores_others ? capacity->total : vrs_usable(capacity)).value;
}

static uint64_t default_margin(uint64_t capacity_bytes)
{
    return vrs_min(capacity_bytes / 10, MAX_MARGIN_BYTES);
}

/* A stated size is a budget, to be used whole. The machine's own memory keeps a margin. */
static uint64_t room_on_host(const struct vrs_scenario *scenario)
{
    const struct vrs_capacity *host = &scenario->hardware->host;
    if (scenario->hardware->semantics == VRS_PHYSICAL_UNIFIED)
        return 0;
    bool is_measured = host->free.status == VRS_AVAILABLE;
    return vrs_excess(room_of(scenario, host),
                      is_measured ? default_margin((uint64_t)host->total.value) : 0);
}

static vrs_status make_stages(struct vrs_spread *spread, const struct vrs_scenario *scenario)
{
    size_t device_count = scenario->hardware->devices.count;
    spread->rank_count = scenario->training ? device_count : scenario->state.tensor_parallel;
    if (!vrs_array_extend(&spread->stages, device_count / spread->rank_count))
        return vrs_out_of_memory();
    const struct vrs_capacity *device = scenario->hardware->devices.items;
    vrs_array_each(stage, &spread->stages) {
        uint64_t capacity_bytes = stage->room_bytes = UINT64_MAX;
        for (size_t rank = 0; rank < spread->rank_count; rank++, device++) {
            stage->room_bytes = vrs_min(stage->room_bytes, room_of(scenario, device));
            capacity_bytes = vrs_min(capacity_bytes, (uint64_t)device->total.value);
        }
        stage->margin_bytes =
            scenario->margin.is_stated ? scenario->margin.bytes : default_margin(capacity_bytes);
        spread->margin_bytes = vrs_saturating_add(spread->margin_bytes, stage->margin_bytes);
        spread->room_bytes = vrs_saturating_add(spread->room_bytes, stage->room_bytes);
    }
    return VRS_OK;
}

static vrs_status state_of_rank(const struct vrs_scenario *scenario, uint32_t ranks, vrs_state *out)
{
    vrs_state_options options = scenario->state;
    options.tensor_parallel = ranks;
    *out = (vrs_state){sizeof *out};
    if (scenario->training) {
        out->kv_cache_bytes = vrs_observed_bytes(0, VRS_EXACT, "training keeps no cache");
    } else if (scenario->kv_cache.is_stated) {
        out->kv_cache_bytes = vrs_observed_bytes(vrs_divide_up(scenario->kv_cache.bytes, ranks),
                                                 VRS_ESTIMATED, "--kv-cache");
    } else {
        return vrs_model_get_state(scenario->model, &options, out);
    }
    out->total_bytes = out->recurrent_bytes = out->kv_cache_bytes;
    out->recurrent_bytes.value = 0;
    return VRS_OK;
}

vrs_status vrs_scenario_state(const struct vrs_scenario *scenario, vrs_state *out)
{
    return state_of_rank(scenario, 1, out);
}

/* A figure that is known no better than `basis`. */
static vrs_observed derived(vrs_observed basis, uint64_t bytes, const char *estimate)
{
    return basis.status == VRS_AVAILABLE ? vrs_observed_bytes(bytes, VRS_ESTIMATED, estimate)
                                         : basis;
}

static void count_training(struct vrs_spread *spread, const struct vrs_scenario *scenario)
{
    const struct vrs_model_weights *weights = scenario->weights;
    uint64_t tensor_ranks = scenario->state.tensor_parallel;
    struct vrs_training_bytes bytes = vrs_training_bytes(scenario->training, weights, tensor_ranks,
                                                         spread->rank_count / tensor_ranks);
    vrs_observed *needs = spread->needs;
    if (bytes.weights != (uint64_t)weights->bytes.value)
        needs[VRS_NEED_WEIGHTS] = derived(
            weights->bytes, bytes.weights,
            scenario->training->adapter_parameters ? "with the adapter's" : "one rank's share");
    needs[VRS_NEED_GRADIENTS] = derived(weights->bytes, bytes.gradients, "one for each parameter");
    needs[VRS_NEED_OPTIMIZER] = derived(weights->bytes, bytes.optimizer,
                                        scenario->training->precision->master_bytes
                                            ? "moments, and a 32-bit copy of the weights"
                                            : "moments for each parameter");
    needs[VRS_NEED_GATHERED] =
        derived(weights->bytes, bytes.gathered, "whole layers, while they are computed");
}

static vrs_status count_needs(struct vrs_spread *spread, const struct vrs_scenario *scenario)
{
    vrs_observed *needs = spread->needs;
    uint32_t tensor_ranks = scenario->state.tensor_parallel;
    uint64_t weight_bytes = 0;
    vrs_array_each(slice, &scenario->weights->slices)
        weight_bytes += vrs_slice_of_rank(*slice, tensor_ranks).bytes;
    needs[VRS_NEED_WEIGHTS] =
        tensor_ranks == 1 ? scenario->weights->bytes
                          : derived(scenario->weights->bytes, weight_bytes, "one rank's share");
    needs[VRS_NEED_GRADIENTS] = needs[VRS_NEED_OPTIMIZER] = needs[VRS_NEED_GATHERED] =
        vrs_observed_bytes(0, VRS_EXACT, "only training has them");
    if (scenario->training)
        count_training(spread, scenario);
    needs[VRS_NEED_ACTIVATIONS] =
        scenario->activations.is_stated
            ? vrs_observed_bytes(
                  vrs_saturating_multiply(scenario->activations.bytes, spread->stages.count),
                  VRS_ESTIMATED, "--activations")
            : vrs_unavailable("they depend on the engine; --activations adds them");

    vrs_state state;
    vrs_status status = state_of_rank(scenario, tensor_ranks, &state);
    needs[VRS_NEED_KV_CACHE] = state.kv_cache_bytes;
    needs[VRS_NEED_RECURRENT] = state.recurrent_bytes;
    spread->required_bytes = spread->margin_bytes;
    for (size_t i = 0; i < VRS_NEED_COUNT; i++)
        spread->required_bytes =
            vrs_saturating_add(spread->required_bytes, (uint64_t)needs[i].value);
    if (status == VRS_OK && spread->required_bytes >= INT64_MAX)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "that comes to 8 EiB or more. Check the sizes and counts in the options");
    return status;
}

/* What one unit of the placement stands for. */
struct piece {
    char id[16];
    int32_t layer;
    uint64_t weight_bytes, state_bytes;
};

struct pieces {
    struct piece *items;
    size_t count, capacity;
};

static uint64_t need(const struct vrs_spread *spread, enum vrs_need which)
{
    return (uint64_t)spread->needs[which].value;
}

/* Every rank trains all layers, so there is nothing to choose but where the optimizer runs. */
static vrs_status cut_for_training(struct vrs_spread *spread, const struct vrs_scenario *scenario,
                                   struct pieces *out)
{
    struct piece piece = {"model", VRS_NO_LAYER, need(spread, VRS_NEED_WEIGHTS),
                          need(spread, VRS_NEED_GRADIENTS) + need(spread, VRS_NEED_GATHERED)};
    uint64_t optimizer_bytes = need(spread, VRS_NEED_OPTIMIZER);
    uint64_t all_ranks_bytes = vrs_saturating_multiply(optimizer_bytes, spread->rank_count);
    if (scenario->may_offload && spread->required_bytes > spread->room_bytes &&
        all_ranks_bytes <= room_on_host(scenario))
        spread->host_bytes = all_ranks_bytes;
    else
        piece.state_bytes += optimizer_bytes;
    return vrs_array_push(out, piece) ? VRS_OK : vrs_out_of_memory();
}

static vrs_status layer_state_bytes(const struct vrs_spread *spread,
                                    const struct vrs_scenario *scenario, size_t layer,
                                    uint64_t *out)
{
    vrs_state state = {sizeof state};
    vrs_status status = VRS_OK;
    if (scenario->kv_cache.is_stated)
        state.total_bytes.value =
            (int64_t)(need(spread, VRS_NEED_KV_CACHE) / (scenario->weights->slices.count - 2));
    else if (vrs_model_layer(scenario->model, layer))
        status = vrs_model_get_layer_state(scenario->model, layer, &scenario->state, &state);
    *out = (uint64_t)state.total_bytes.value;
    return status;
}

static vrs_status cut_into_layers(const struct vrs_spread *spread,
                                  const struct vrs_scenario *scenario, struct pieces *out)
{
    size_t count = scenario->weights->slices.count;
    if (!vrs_array_extend(out, count))
        return vrs_out_of_memory();
    uint64_t other_state_bytes = need(spread, VRS_NEED_KV_CACHE) + need(spread, VRS_NEED_RECURRENT);
    vrs_status status = VRS_OK;
    for (size_t i = 0; status == VRS_OK && i < count; i++) {
        struct piece *piece = &out->items[i];
        snprintf(piece->id, sizeof piece->id, "%d", (int)i);
        piece->layer = i == 0 || i == count - 1 ? VRS_NO_LAYER : (int32_t)i - 1;
        piece->weight_bytes =
            vrs_slice_of_rank(scenario->weights->slices.items[i], spread->rank_count).bytes;
        if (piece->layer != VRS_NO_LAYER)
            status = layer_state_bytes(spread, scenario, i - 1, &piece->state_bytes);
        other_state_bytes = vrs_excess(other_state_bytes, piece->state_bytes);
    }
    if (count)
        out->items[0].state_bytes = other_state_bytes;
    return status;
}

/* A unit may not be empty, so a piece with no weights is placed as its state. */
static vrs_unit unit_of(const struct piece *piece)
{
    bool may_stream = piece->layer != VRS_NO_LAYER && piece->weight_bytes;
    return (vrs_unit){sizeof(vrs_unit), piece->id, piece->weight_bytes ?: piece->state_bytes,
                      .policy = may_stream ? VRS_UNIT_WINDOWED : VRS_UNIT_PINNED,
                      .state_bytes = piece->weight_bytes ? piece->state_bytes : 0};
}

static vrs_status choose(const struct vrs_spread *spread, const struct vrs_scenario *scenario,
                         const struct pieces *pieces, vrs_placement **out)
{
    VRS_AUTO_ARRAY(vrs_unit) units = {0};
    vrs_array_each(piece, pieces)
        if (unit_of(piece).bytes && !vrs_array_push(&units, unit_of(piece)))
            return vrs_out_of_memory();
    uint64_t device_bytes[VRS_FIT_MAX_DEVICES];
    for (size_t i = 0; i < spread->stages.count; i++) {
        const struct vrs_stage *stage = &spread->stages.items[i];
        device_bytes[i] =
            vrs_excess(stage->room_bytes, stage->margin_bytes + scenario->activations.bytes);
    }
    vrs_budgets budgets = {sizeof budgets, device_bytes, spread->stages.count};
    if (scenario->may_offload) {
        budgets.disk_bytes = scenario->disk_bytes / spread->rank_count;
        budgets.host_bytes = room_on_host(scenario) / spread->rank_count;
    }
    return vrs_placement_choose(&budgets, units.items, units.count, out);
}

/* A device that is given nothing has no activations, and needs no margin. */
static void release_idle_stages(struct vrs_spread *spread, uint64_t activation_bytes)
{
    vrs_array_each(stage, &spread->stages) {
        if (stage->weight_bytes || stage->state_bytes || stage->window_bytes ||
            spread->idle_stage_count + 1 == spread->stages.count)
            continue;
        spread->idle_stage_count++;
        spread->margin_bytes -= stage->margin_bytes;
        spread->required_bytes -= stage->margin_bytes + activation_bytes;
        spread->needs[VRS_NEED_ACTIVATIONS].value -= (int64_t)activation_bytes;
        stage->margin_bytes = stage->used_bytes = 0;
    }
}

static void sum_up(struct vrs_spread *spread, const struct vrs_scenario *scenario,
                   const struct pieces *pieces, const vrs_placement *placement)
{
    size_t index = 0;
    vrs_array_each(piece, pieces) {
        if (!unit_of(piece).bytes)
            continue;
        const vrs_unit *unit = vrs_placement_unit(placement, index++);
        struct vrs_stage *stage = &spread->stages.items[unit->device];
        if (piece->layer != VRS_NO_LAYER && !stage->layer_count++)
            stage->first_layer = (size_t)piece->layer;
        stage->streamed_layer_count += unit->tier != VRS_TIER_DEVICE;
        stage->weight_bytes += unit->tier == VRS_TIER_DEVICE ? piece->weight_bytes : 0;
        stage->state_bytes += piece->state_bytes;
    }
    for (size_t i = 0; i < spread->stages.count; i++) {
        struct vrs_stage *stage = &spread->stages.items[i];
        stage->window_bytes = vrs_placement_device(placement, i)->window_bytes;
        stage->used_bytes = stage->weight_bytes + stage->state_bytes + stage->window_bytes +
                            scenario->activations.bytes;
    }
    const vrs_placement_info *summary = vrs_placement_describe(placement);
    spread->strategy = summary->strategy == VRS_STRATEGY_RESIDENT && spread->host_bytes
                           ? VRS_STRATEGY_HOST_STREAMING
                           : summary->strategy;
    if (spread->strategy == VRS_STRATEGY_RESIDENT)
        release_idle_stages(spread, scenario->activations.bytes);
    if (spread->strategy == VRS_STRATEGY_RESIDENT && spread->required_bytes > spread->room_bytes)
        spread->strategy = VRS_STRATEGY_NONE; /* the margin and activations alone are too much */
    spread->host_bytes += summary->host_bytes * spread->rank_count;
    spread->disk_bytes = summary->disk_bytes * spread->rank_count;
}

vrs_status vrs_spread_init(struct vrs_spread *spread, const struct vrs_scenario *scenario)
{
    *spread = (struct vrs_spread){.static_memory = {sizeof spread->static_memory}};
    VRS_SCOPED(vrs_array_free_at) struct pieces pieces = {0};
    VRS_SCOPED(vrs_placement_destroy_at) vrs_placement *placement = NULL;
    vrs_status status = make_stages(spread, scenario);
    if (status == VRS_OK)
        status = count_needs(spread, scenario);
    if (status == VRS_OK)
        status = scenario->training ? cut_for_training(spread, scenario, &pieces)
                                    : cut_into_layers(spread, scenario, &pieces);
    if (status == VRS_OK)
        status = choose(spread, scenario, &pieces, &placement);
    if (status != VRS_OK)
        return status;
    sum_up(spread, scenario, &pieces, placement);
    return vrs_placement_get_static_memory(placement, &spread->static_memory);
}

void vrs_spread_deinit(struct vrs_spread *spread)
{
    vrs_array_deinit(&spread->stages);
}
