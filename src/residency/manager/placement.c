#include "residency/manager/placement.h"

#include "base/array.h"
#include "base/scope.h"
#include "base/sized.h"
#include "base/units.h"

#define refuse(...) vrs_fail(VRS_ERROR_INVALID_ARGUMENT, __VA_ARGS__)
#define NAME_OF(value, ...)                                       \
    ({                                                            \
        static const char *const names[] = {__VA_ARGS__};         \
        (size_t)(value) < VRS_COUNT(names) ? names[value] : NULL; \
    })

enum {
    DEFAULT_WINDOW_UNITS = 2
};

const char *vrs_tier_name(vrs_tier tier)
{
    return NAME_OF(tier, "device", "host", "disk");
}

const char *vrs_unit_policy_name(vrs_unit_policy policy)
{
    return NAME_OF(policy, "pinned", "windowed", "cacheable");
}

const char *vrs_physical_semantics_name(vrs_physical_semantics semantics)
{
    return NAME_OF(semantics, "unknown", "unified", "separate_tiers");
}

const char *vrs_strategy_name(vrs_strategy strategy)
{
    return NAME_OF(strategy, "none", "resident", "host_streaming", "disk_streaming");
}

static vrs_status take_budgets(const char *function, vrs_placement *placement,
                               const vrs_budgets *given)
{
    static const uint64_t forbidden = 0;
    vrs_budgets *budgets = &placement->budgets;
    vrs_status status = vrs_take_options(function, budgets, sizeof *budgets, given);
    if (status != VRS_OK)
        return status;
    if (budgets->device_count > VRS_PLACEMENT_MAX_DEVICES ||
        (budgets->device_count && !budgets->device_bytes))
        return refuse("%s needs `device_bytes` for each device, and at most %d devices", function,
                      VRS_PLACEMENT_MAX_DEVICES);
    if (!vrs_physical_semantics_name(budgets->physical_semantics))
        return refuse("%s needs `physical_semantics` to be a vrs_physical_semantics", function);
    if (vrs_placement_is_unified(placement) && budgets->device_count != 1)
        return refuse("unified memory is one capacity: give it as the budget of one device");
    if (budgets->staging_bytes > budgets->host_bytes)
        return refuse("staging of %s exceeds the host's budget of %s. Lower it, or raise that",
                      BYTES(budgets->staging_bytes), BYTES(budgets->host_bytes));

    const uint64_t *device_bytes = budgets->device_count ? budgets->device_bytes : &forbidden;
    budgets->device_count = budgets->device_count ?: 1;
    budgets->device_bytes =
        vrs_arena_copy(&placement->arena, device_bytes, budgets->device_count * sizeof(uint64_t));
    budgets->window_units = budgets->window_units ?: DEFAULT_WINDOW_UNITS;
    return VRS_OK;
}

static vrs_status take_unit(struct vrs_arena *arena, size_t index, vrs_unit *unit)
{
    if (!unit->id || !*unit->id)
        return refuse("unit %zu has an empty id. Give each unit its own", index);
    if (!unit->bytes)
        return refuse("unit \"%s\" has no bytes. Leave it out", unit->id);
    if (!vrs_unit_policy_name(unit->policy))
        return refuse("unit \"%s\" needs a policy that is a vrs_unit_policy", unit->id);
    const char **tensors = vrs_arena_new(arena, const char *, unit->tensor_count + 1);
    for (size_t i = 0; tensors && i < unit->tensor_count; i++) {
        if (!unit->tensors || !unit->tensors[i])
            return refuse("unit \"%s\" lacks the name of its tensor %zu", unit->id, i);
        tensors[i] = vrs_arena_string(arena, unit->tensors[i]);
    }
    unit->tensors = tensors;
    unit->id = vrs_arena_string(arena, unit->id);
    return arena->exhausted ? vrs_out_of_memory() : VRS_OK;
}

static vrs_status take_units(const char *function, vrs_placement *placement, const vrs_unit *given)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < placement->summary.unit_count; i++) {
        vrs_unit *unit = &placement->units[i];
        const vrs_unit *theirs = (const void *)((const char *)given + i * given->struct_size);
        if (!vrs_is_sized(given) || theirs->struct_size != given->struct_size)
            return refuse("%s needs the struct_size of unit %zu to be set", function, i);
        vrs_copy_sized(unit, sizeof *unit, theirs);
        vrs_status status = take_unit(&placement->arena, i, unit);
        if (status != VRS_OK)
            return status;
        sum = vrs_saturating_add(sum, vrs_saturating_add(unit->bytes, unit->state_bytes));
        if (sum > INT64_MAX)
            return refuse("the units' bytes overflow 63 bits at \"%s\". Check its size", unit->id);
        placement->by_id[i] = unit;
    }
    return VRS_OK;
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp((*(const vrs_unit *const *)a)->id, (*(const vrs_unit *const *)b)->id);
}

static vrs_status index_ids(vrs_placement *placement)
{
    const vrs_unit **by_id = placement->by_id;
    vrs_sort(by_id, placement->summary.unit_count, sizeof(const vrs_unit *), compare_ids);
    for (size_t i = 1; i < placement->summary.unit_count; i++)
        if (compare_ids(&by_id[i - 1], &by_id[i]) == 0)
            return refuse("two units have the id \"%s\". Give each unit its own", by_id[i]->id);
    return VRS_OK;
}

vrs_status vrs_placement_begin(const char *function, const vrs_budgets *budgets,
                               const vrs_unit *units, size_t unit_count, vrs_placement **out)
{
    if (!budgets || (unit_count && !units) || unit_count > SIZE_MAX / sizeof *units)
        return refuse("%s needs budgets, and as many units as it is told of", function);
    VRS_SCOPED(vrs_placement_destroy_at) vrs_placement *placement = calloc(1, sizeof *placement);
    vrs_status status =
        placement ? take_budgets(function, placement, budgets) : vrs_out_of_memory();
    if (status != VRS_OK)
        return status;
    struct vrs_arena *arena = &placement->arena;
    placement->summary.unit_count = unit_count;
    placement->units = vrs_arena_new(arena, vrs_unit, unit_count + 1);
    placement->by_id = vrs_arena_new(arena, const vrs_unit *, unit_count + 1);
    placement->sequence = vrs_arena_new(arena, size_t, unit_count + 1);
    placement->shares = vrs_arena_new(arena, vrs_device_share, placement->budgets.device_count);
    if (arena->exhausted)
        return vrs_out_of_memory();
    status = take_units(function, placement, units) ?: index_ids(placement);
    if (status == VRS_OK)
        *out = vrs_take(placement);
    return status;
}

static vrs_status check_places(const vrs_placement *placement)
{
    for (size_t i = 0; i < placement->summary.unit_count; i++) {
        const vrs_unit *unit = &placement->units[i];
        if (!vrs_tier_name(unit->tier))
            return refuse("unit \"%s\" needs a tier that is a vrs_tier", unit->id);
        if (unit->device >= placement->budgets.device_count)
            return refuse("unit \"%s\" is for device %zu, which has no budget", unit->id,
                          unit->device);
        if (unit->policy == VRS_UNIT_PINNED && unit->tier == VRS_TIER_DISK)
            return refuse("unit \"%s\" is pinned on disk. Give it a tier in memory, or make it "
                          "windowed or cacheable",
                          unit->id);
        const uint64_t budgets[] = {placement->budgets.device_bytes[unit->device],
                                    placement->budgets.host_bytes, placement->budgets.disk_bytes};
        if (!budgets[unit->tier])
            return refuse("unit \"%s\" is in the %s tier, which a budget of 0 forbids", unit->id,
                          vrs_tier_name(unit->tier));
    }
    return VRS_OK;
}

static vrs_status explain_shortfall(const vrs_placement *placement)
{
    const vrs_placement_info *summary = &placement->summary;
    const vrs_budgets *budgets = &placement->budgets;
    if (summary->short_tier != VRS_TIER_DEVICE)
        return refuse(
            "the %s tier exceeds its budget of %s by %s. Raise it, or move units elsewhere",
            vrs_tier_name(summary->short_tier),
            BYTES(summary->short_tier == VRS_TIER_HOST ? budgets->host_bytes : budgets->disk_bytes),
            BYTES(summary->shortfall_bytes));
    size_t device = placement->short_device;
    const vrs_device_share *share = &placement->shares[device];
    return refuse(
        "device %zu exceeds its budget of %s by %s, with %s of units, %s of state and %s "
        "for the window%s. Raise it, move units elsewhere or shorten the window",
        device, BYTES(budgets->device_bytes[device]), BYTES(summary->shortfall_bytes),
        BYTES(share->resident_bytes), BYTES(share->state_bytes), BYTES(share->window_bytes),
        vrs_placement_is_unified(placement) ? ", beside the host's in unified memory" : "");
}

vrs_status vrs_placement_create(const vrs_budgets *budgets, const vrs_unit *units,
                                size_t unit_count, vrs_placement **out)
{
    if (!out)
        return refuse("%s needs `out`", __func__);
    *out = NULL;
    VRS_SCOPED(vrs_placement_destroy_at) vrs_placement *placement = NULL;
    vrs_status status = vrs_placement_begin(__func__, budgets, units, unit_count, &placement)
                            ?: check_places(placement);
    if (status != VRS_OK)
        return status;
    if (!vrs_placement_measure(placement))
        return explain_shortfall(placement);
    *out = vrs_take(placement);
    return VRS_OK;
}

void vrs_placement_destroy(vrs_placement *placement)
{
    if (placement)
        vrs_arena_deinit(&placement->arena);
    free(placement);
}

const vrs_placement_info *vrs_placement_describe(const vrs_placement *placement)
{
    return placement ? &placement->summary : NULL;
}

const vrs_unit *vrs_placement_unit(const vrs_placement *placement, size_t index)
{
    return placement && index < placement->summary.unit_count ? &placement->units[index] : NULL;
}

const vrs_device_share *vrs_placement_device(const vrs_placement *placement, size_t index)
{
    return placement && index < placement->budgets.device_count ? &placement->shares[index] : NULL;
}

vrs_status vrs_placement_find(const vrs_placement *placement, const char *id, size_t *out)
{
    if (!placement || !id || !out)
        return refuse("%s needs a placement, an id and `out`", __func__);
    const vrs_unit *key = &(vrs_unit){.id = id};
    const vrs_unit **found = bsearch(&key, placement->by_id, placement->summary.unit_count,
                                     sizeof(const vrs_unit *), compare_ids);
    if (!found)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "the placement has no unit \"%s\"", id);
    *out = (size_t)(*found - placement->units);
    return VRS_OK;
}
