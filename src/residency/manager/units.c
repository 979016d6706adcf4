/* A checkpoint's tensors, grouped into units. */
#include "base/array.h"
#include "base/error.h"
#include "residency/manager/placement.h"

#include <inttypes.h>
#include <vramscope/checkpoint.h>

enum {
    PART_COUNT = VRS_PART_VISION + 1
};

/* Equal for the tensors of one unit, and in the order in which a token meets the units. */
static uint64_t position_of(const vrs_checkpoint_tensor *tensor)
{
    if (tensor->layer != VRS_NO_LAYER)
        return PART_COUNT + (uint64_t)tensor->layer;
    bool comes_last = tensor->part == VRS_PART_NORM || tensor->part == VRS_PART_HEAD;
    return (comes_last ? UINT64_MAX - PART_COUNT : 0) + tensor->part;
}

static int compare_positions(const void *a, const void *b)
{
    const vrs_checkpoint_tensor *const *x = a, *const *y = b;
    return vrs_order(position_of(*x), position_of(*y)) ?: strcmp((*x)->name, (*y)->name);
}

static vrs_unit empty_unit(struct vrs_arena *arena, const vrs_checkpoint_tensor *first,
                           uint64_t flags)
{
    if (first->layer != VRS_NO_LAYER)
        return (vrs_unit){sizeof(vrs_unit), vrs_arena_format(arena, "layer %" PRId32, first->layer),
                          .policy = VRS_UNIT_WINDOWED};
    bool is_on_host = first->part == VRS_PART_EMBEDDING && flags & VRS_PLACEMENT_EMBEDDING_ON_HOST;
    return (vrs_unit){sizeof(vrs_unit), vrs_part_name(first->part),
                      .tier = is_on_host ? VRS_TIER_HOST : VRS_TIER_DEVICE};
}

vrs_status vrs_placement_choose_for_checkpoint(const vrs_budgets *budgets,
                                               const vrs_checkpoint *checkpoint, uint64_t flags,
                                               vrs_placement **out)
{
    if (out)
        *out = NULL;
    if (!checkpoint || flags & ~(uint64_t)VRS_PLACEMENT_EMBEDDING_ON_HOST)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%s needs a checkpoint, and flags that are vrs_placement_flags", __func__);
    const vrs_checkpoint_info *info = vrs_checkpoint_describe(checkpoint);
    size_t count = info->tensor_count, unit_count = 0;
    if (!info->weight_bytes || !count)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%s has no weights to place. Were they downloaded?", info->path);

    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena arena = {0};
    const vrs_checkpoint_tensor **tensors =
        vrs_arena_new(&arena, const vrs_checkpoint_tensor *, count);
    const char **names = vrs_arena_new(&arena, const char *, count);
    vrs_unit *units = vrs_arena_new(&arena, vrs_unit, count);
    if (arena.exhausted)
        return vrs_out_of_memory();
    for (size_t i = 0; i < count; i++)
        tensors[i] = vrs_checkpoint_tensor_at(checkpoint, i);
    vrs_sort(tensors, count, sizeof(const vrs_checkpoint_tensor *), compare_positions);

    for (size_t first = 0, end = 0; first < count; first = end) {
        vrs_unit unit = empty_unit(&arena, tensors[first], flags);
        for (; end < count && position_of(tensors[end]) == position_of(tensors[first]); end++) {
            names[end] = tensors[end]->name;
            unit.bytes += tensors[end]->bytes;
        }
        unit.tensors = names + first;
        unit.tensor_count = end - first;
        if (unit.bytes)
            units[unit_count++] = unit;
    }
    return arena.exhausted ? vrs_out_of_memory()
                           : vrs_placement_choose(budgets, units, unit_count, out);
}
