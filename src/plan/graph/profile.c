#include "plan/graph/profile.h"

#include "base/error.h"

uint64_t *vrs_live_bytes_by_step(const struct vrs_schedule *schedule, bool counts_caches)
{
    size_t step_count = schedule->steps.count;
    uint64_t *bytes = calloc(step_count + 1, sizeof *bytes); /* the changes, then their sum */
    if (!bytes)
        return NULL;
    vrs_array_each(storage, &schedule->storages) {
        if (storage->kind != VRS_STORAGE_OWNED || (storage->cache && !counts_caches))
            continue;
        bytes[storage->first_step] += storage->bytes;
        if (storage->last_step < step_count - 1)
            bytes[storage->last_step + 1] -= storage->bytes;
    }
    for (size_t step = 1; step < step_count; step++)
        bytes[step] += bytes[step - 1];
    return bytes;
}

static int largest_first(const void *a, const void *b)
{
    const struct vrs_live_tensor *x = a, *y = b;
    return vrs_order(y->bytes, x->bytes) ?: vrs_order(x->first_step, y->first_step);
}

/* The peak may last for many steps. At its first, most of it can be dead buffers, which do not show
 * what it is for. */
static size_t busiest_peak_step(const struct vrs_schedule *schedule, const uint64_t *live_bytes)
{
    size_t busiest = SIZE_MAX;
    for (size_t step = 0; step < schedule->steps.count; step++)
        if (schedule->steps.items[step].held_bytes == schedule->peak_bytes &&
            (busiest == SIZE_MAX || live_bytes[step] > live_bytes[busiest]))
            busiest = step;
    return busiest;
}

static bool list_peak(struct vrs_plan_profile *profile, const struct vrs_schedule *schedule)
{
    profile->peak_step = busiest_peak_step(schedule, profile->live_bytes);
    VRS_AUTO_ARRAY(const vrs_tensor *) written = {0}; /* by storage */
    if (!vrs_array_extend(&written, schedule->storages.count))
        return false;
    for (size_t index = 0; index <= profile->peak_step; index++) {
        const struct vrs_scheduled_step *step = &schedule->steps.items[index];
        const struct vrs_placed_tensor *outputs =
            schedule->tensors.items + step->first_tensor + step->input_count;
        for (size_t i = 0; i < step->node->result_count; i++)
            written.items[outputs[i].storage] = outputs[i].tensor;
    }

    const vrs_tensor *made_at_peak = &schedule->steps.items[profile->peak_step].node->tensor;
    for (size_t i = 0; i < schedule->storages.count; i++) {
        const struct vrs_storage *storage = &schedule->storages.items[i];
        if (!storage->bytes || storage->first_step > profile->peak_step ||
            storage->last_step < profile->peak_step)
            continue;
        struct vrs_live_tensor live = {written.items[i] ?: made_at_peak, !written.items[i],
                                       storage->bytes, storage->first_step,
                                       vrs_min(storage->last_step, schedule->steps.count - 1)};
        if (!vrs_array_push(&profile->at_peak, live))
            return false;
    }
    vrs_array_sort(&profile->at_peak, largest_first);
    return true;
}

vrs_status vrs_plan_profile_init(struct vrs_plan_profile *profile,
                                 const struct vrs_schedule *schedule)
{
    profile->live_bytes = vrs_live_bytes_by_step(schedule, true);
    if (!profile->live_bytes || (schedule->steps.count && !list_peak(profile, schedule)))
        return vrs_out_of_memory();
    return VRS_OK;
}

void vrs_plan_profile_deinit(struct vrs_plan_profile *profile)
{
    free(profile->live_bytes);
    vrs_array_deinit(&profile->at_peak);
}
