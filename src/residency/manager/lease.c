/* What an engine asks of a running manager. */
#include "residency/manager/manager.h"

static bool is_memory(vrs_tier tier)
{
    return tier == VRS_TIER_DEVICE || tier == VRS_TIER_HOST;
}

/* The lease is counted from the start, so that nobody evicts the unit before this thread wakes. */
static vrs_status wait_until_ready(vrs_residency *manager, struct vrs_lease *copy)
{
    if (copy->state == VRS_COPY_READY) {
        manager->counters.hits++;
        return VRS_OK;
    }
    ++*(copy->state == VRS_COPY_LOADING ? &manager->counters.stalls : &manager->counters.misses);
    vrs_status status = VRS_OK;
    manager->demands++;
    while (status == VRS_OK && copy->state != VRS_COPY_READY)
        status = vrs_ledger_advance(copy, false);
    manager->demands--;
    copy->is_due &= status == VRS_ERROR_BUSY; /* any other failure has just been told */
    vrs_residency_announce(manager);
    return status;
}

vrs_status vrs_residency_acquire(vrs_residency *manager, size_t unit, vrs_tier tier,
                                 vrs_lease **out)
{
    if (out)
        *out = NULL;
    if (!manager || !out || unit >= manager->slot_count || !is_memory(tier))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%s needs a manager, one of its units, the device or host tier, and `out`",
                        __func__);
    struct vrs_unit_slot *slot = &manager->slots[unit];
    struct vrs_lease *copy = &slot->copies[tier];
    VRS_HOLD(&manager->lock);
    copy->leases++;
    if (tier == VRS_TIER_DEVICE && slot->unit->policy == VRS_UNIT_WINDOWED)
        vrs_window_move(manager, slot->position);
    vrs_status status = wait_until_ready(manager, copy);
    if (status == VRS_OK)
        *out = copy;
    else
        copy->leases--;
    return status;
}

void vrs_lease_release(vrs_lease *lease)
{
    if (!lease)
        return;
    vrs_residency *manager = lease->manager;
    VRS_HOLD(&manager->lock);
    lease->leases = vrs_excess(lease->leases, 1);
    lease->last_use = ++manager->clock;
    if (!lease->leases && manager->prefetcher.lacks_room)
        vrs_residency_announce(manager);
}

void *vrs_lease_data(const vrs_lease *lease)
{
    return lease ? lease->data : NULL;
}

vrs_status vrs_lease_tensor(const vrs_lease *lease, const char *name, void **out,
                            uint64_t *out_bytes)
{
    if (out)
        *out = NULL;
    if (!lease || !name || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a lease, a name and `out`", __func__);
    const struct vrs_tensor_extent *extent = vrs_find_extent(&lease->slot->layout, name);
    if (!extent)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "unit \"%s\" has no tensor \"%s\"",
                        lease->slot->unit->id, name);
    *out = (char *)lease->data + extent->block_offset;
    if (out_bytes)
        *out_bytes = extent->bytes;
    return VRS_OK;
}

vrs_status vrs_residency_trim(vrs_residency *manager, vrs_tier tier)
{
    if (!manager || !is_memory(tier))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%s needs a manager, and the device or host tier", __func__);
    VRS_HOLD(&manager->lock);
    vrs_ledger_trim(manager, tier);
    return VRS_OK;
}
