/* What a running manager says of itself. */
#include "base/sized.h"
#include "residency/manager/manager.h"
#include "residency/manager/static_memory.h"

static bool shares_an_earlier_resource(const vrs_residency *manager, size_t device)
{
    for (size_t i = 0; i < device; i++)
        if (manager->devices[i].resource == manager->devices[device].resource)
            return true;
    return false;
}

static void ask_allocators(const vrs_residency *manager, vrs_static_memory *report)
{
    uint64_t active_bytes = 0, cached_bytes = 0;
    vrs_observed unknown = vrs_unavailable("the manager has no device");
    bool is_known = false;
    for (size_t i = 0; i < manager->device_count; i++) {
        vrs_resource *resource = manager->devices[i].resource;
        if (!resource || shares_an_earlier_resource(manager, i))
            continue;
        vrs_resource_usage usage = {sizeof usage};
        vrs_status status = vrs_resource_get_usage(resource, &usage);
        is_known = status == VRS_OK;
        if (!is_known) {
            unknown = status == VRS_ERROR_UNSUPPORTED
                          ? vrs_unsupported("a device's resource keeps no counters, as a pool does")
                          : vrs_unavailable("a device's resource failed to give its counters");
            break;
        }
        active_bytes += usage.active_bytes;
        cached_bytes += usage.cached_bytes;
    }
    const char *source = "the devices' allocators";
    report->backend_active_allocation_bytes =
        is_known ? vrs_observed_bytes(active_bytes, VRS_OBSERVATIONAL, source) : unknown;
    report->backend_allocator_cache_bytes =
        is_known ? vrs_observed_bytes(cached_bytes, VRS_OBSERVATIONAL, source) : unknown;
}

static void read_ledger(vrs_residency *manager, vrs_static_memory *report)
{
    const char *source = "the manager's ledger";
    VRS_HOLD(&manager->lock);
    report->current_host_resident_bytes =
        vrs_observed_bytes(manager->host.held_bytes, VRS_EXACT, source);
    report->current_device_resident_bytes =
        vrs_observed_bytes(manager->device_bytes, VRS_EXACT, source);
}

vrs_status vrs_residency_get_static_memory(vrs_residency *manager, vrs_static_memory *out)
{
    if (!manager)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a manager", __func__);
    vrs_static_memory report = vrs_planned_static_memory(manager->placement);
    read_ledger(manager, &report);
    ask_allocators(manager, &report);
    report.currently_cached_shards = vrs_observed_bytes(
        vrs_shard_cache_counts(&manager->shards).open, VRS_OBSERVATIONAL, "the shard cache");
    return vrs_give_sized(__func__, &report, out);
}

vrs_status vrs_residency_get_unit_state(vrs_residency *manager, size_t unit, vrs_unit_state *out)
{
    if (!manager || unit >= manager->slot_count)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a manager, and one of its units",
                        __func__);
    const struct vrs_lease *device = &manager->slots[unit].copies[VRS_TIER_DEVICE];
    const struct vrs_lease *host = &manager->slots[unit].copies[VRS_TIER_HOST];
    VRS_HOLD(&manager->lock);
    vrs_unit_state state = {sizeof state, device->state == VRS_COPY_READY,
                            host->state == VRS_COPY_READY, device->is_in_window,
                            device->leases + host->leases};
    return vrs_give_sized(__func__, &state, out);
}

vrs_status vrs_residency_get_counters(vrs_residency *manager, vrs_residency_counters *out)
{
    if (!manager)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a manager", __func__);
    struct vrs_shard_counts shards = vrs_shard_cache_counts(&manager->shards);
    VRS_HOLD(&manager->lock);
    vrs_residency_counters counters = manager->counters;
    counters.struct_size = sizeof counters;
    counters.shard_opens = shards.opens;
    counters.disk_read_bytes = shards.read_bytes;
    return vrs_give_sized(__func__, &counters, out);
}
