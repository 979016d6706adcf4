/* Setting a manager up, and taking it down. */
#include "residency/manager/manager.h"

#include "base/scope.h"
#include "base/sized.h"
#include "base/units.h"

#include <vramscope/runtimes.h>

enum {
    DEFAULT_OPEN_SHARDS = 4,
    LEAST_STAGING_BYTES = 4 << 10,
    MOST_STAGING_BYTES = 4 << 20, /* these two hold when the budgets name no size */
};

static bool is_host_accessible(const vrs_resource *resource)
{
    return vrs_resource_describe(resource)->access & VRS_ACCESS_HOST;
}

static vrs_status take_placement(vrs_residency *manager, const vrs_placement *given)
{
    const vrs_placement_info *summary = &given->summary;
    if (summary->strategy == VRS_STRATEGY_NONE)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "the placement does not fit: the %s tier lacks %s. Raise its budget",
                        vrs_tier_name(summary->short_tier), BYTES(summary->shortfall_bytes));
    return vrs_placement_create(&given->budgets, given->units, summary->unit_count,
                                &manager->placement);
}

static vrs_status set_up_host(vrs_residency *manager, vrs_resource *given)
{
    manager->host = (struct vrs_tier_store){vrs_resource_retain(given), "the host",
                                            manager->placement->budgets.host_bytes};
    if (given && !is_host_accessible(given))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "`host` must be memory that the host can touch, and the %s is not",
                        vrs_resource_describe(given)->name);
    return given ? VRS_OK : vrs_host_resource_create(&manager->host.resource);
}

static vrs_status set_up_devices(vrs_residency *manager, const vrs_residency_options *options)
{
    const vrs_placement *placement = manager->placement;
    size_t count = placement->budgets.device_count;
    manager->devices = vrs_arena_new(&manager->arena, struct vrs_tier_store, count);
    for (size_t i = 0; manager->devices && i < count; i++) {
        uint64_t budget_bytes = placement->budgets.device_bytes[i];
        vrs_resource *resource =
            options->devices && i < options->device_count ? options->devices[i] : NULL;
        bool needs_upload = resource && !is_host_accessible(resource);
        if (budget_bytes && !resource)
            return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                            "device %zu has a budget, so `devices` needs a resource for it", i);
        if (needs_upload && !options->upload)
            return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                            "the host cannot touch the memory of device %zu, so the options need "
                            "`upload`",
                            i);
        manager->devices[manager->device_count++] = (struct vrs_tier_store){
            vrs_resource_retain(resource), vrs_arena_format(&manager->arena, "device %zu", i),
            budget_bytes - placement->shares[i].state_bytes, .needs_upload = needs_upload};
    }
    return manager->arena.exhausted ? vrs_out_of_memory() : VRS_OK;
}

static vrs_status set_up_slots(vrs_residency *manager, const vrs_checkpoint *checkpoint)
{
    const vrs_placement *placement = manager->placement;
    size_t count = placement->summary.unit_count;
    manager->slots = vrs_arena_new(&manager->arena, struct vrs_unit_slot, count + 1);
    if (!manager->slots)
        return vrs_out_of_memory();
    for (size_t i = 0; i < placement->sequence_length; i++)
        manager->slots[placement->sequence[i]].position = i;
    vrs_status status = VRS_OK;
    while (status == VRS_OK && manager->slot_count < count) {
        const vrs_unit *unit = &placement->units[manager->slot_count];
        struct vrs_unit_slot *slot = &manager->slots[manager->slot_count++];
        struct vrs_tier_store *stores[] = {&manager->devices[unit->device], &manager->host};
        slot->unit = unit;
        for (vrs_tier tier = VRS_TIER_DEVICE; tier <= VRS_TIER_HOST; tier++)
            slot->copies[tier] = (struct vrs_lease){
                manager, slot, stores[tier], .bytes = unit->bytes,
                .is_pinned = unit->policy == VRS_UNIT_PINNED && unit->tier == tier};
        status = vrs_lay_out_unit(checkpoint, unit, &manager->arena, &slot->layout);
    }
    return status;
}

static uint64_t spare_host_bytes(const vrs_placement *placement)
{
    const vrs_budgets *budgets = &placement->budgets;
    uint64_t bytes = budgets->host_bytes - placement->summary.host_bytes;
    return vrs_placement_is_unified(placement)
               ? vrs_min(bytes, budgets->device_bytes[0] - vrs_placement_device_need(placement, 0))
               : bytes;
}

static vrs_status set_up_staging(vrs_residency *manager)
{
    uint64_t useful_bytes = 0;
    vrs_each_copy(copy, manager)
        if (copy->store->needs_upload)
            useful_bytes = vrs_max(useful_bytes, copy->bytes);
    if (!useful_bytes)
        return VRS_OK;
    const vrs_placement *placement = manager->placement;
    uint64_t bytes = placement->budgets.staging_bytes;
    if (!bytes) {
        bytes = vrs_min(spare_host_bytes(placement), MOST_STAGING_BYTES);
        if (bytes < vrs_min(useful_bytes, LEAST_STAGING_BYTES))
            return vrs_fail(
                VRS_ERROR_INVALID_ARGUMENT,
                "weights reach a device through the host, whose budget has only %s to "
                "spare. Set `staging_bytes` in the budgets, and `host_bytes` to no less",
                BYTES(bytes));
    }
    bytes = vrs_min(bytes, useful_bytes);
    vrs_range_push("allocate staging");
    vrs_status status = vrs_allocate(manager->host.resource, bytes, NULL, &manager->staging);
    vrs_range_pop();
    if (status != VRS_OK)
        return vrs_fail(status, "cannot allocate %s for staging: %s", BYTES(bytes),
                        vrs_last_error());
    manager->counters.staging_bytes = bytes;
    vrs_ledger_book(manager, &manager->host, bytes);
    return vrs_resource_synchronize(manager->host.resource, NULL);
}

/* Each is leased until all are there. Otherwise a resource that is smaller than its budget would
 * have them evict each other, and go unnoticed. */
static vrs_status load_tiers(vrs_residency *manager)
{
    VRS_HOLD(&manager->lock);
    vrs_status status = VRS_OK;
    for (size_t i = 0; i < manager->slot_count; i++) {
        struct vrs_unit_slot *slot = &manager->slots[i];
        if (slot->unit->tier == VRS_TIER_DISK)
            continue;
        struct vrs_lease *copy = &slot->copies[slot->unit->tier];
        copy->leases = 1;
        while (status == VRS_OK && copy->state != VRS_COPY_READY)
            status = vrs_ledger_advance(copy, false);
    }
    vrs_each_copy(copy, manager)
        copy->leases = 0;
    vrs_window_move(manager, 0);
    return status;
}

static void destroy_at(vrs_residency **manager)
{
    vrs_residency_destroy(*manager);
}

vrs_status vrs_residency_create(const vrs_checkpoint *checkpoint, const vrs_placement *placement,
                                const vrs_residency_options *options, vrs_residency **out)
{
    if (out)
        *out = NULL;
    if (!checkpoint || !placement || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a checkpoint, a placement and `out`",
                        __func__);
    vrs_residency_options given = {0};
    vrs_status status = vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    VRS_SCOPED(destroy_at) vrs_residency *manager = malloc(sizeof *manager);
    if (!manager)
        return vrs_out_of_memory();
    *manager = (vrs_residency){.upload = given.upload,
                               .upload_context = given.upload_context,
                               .staging_lock = PTHREAD_MUTEX_INITIALIZER,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
    size_t max_open = given.max_open_shards ?: DEFAULT_OPEN_SHARDS;
    status = take_placement(manager, placement) ?: set_up_host(manager, given.host);
    status = status ?: set_up_devices(manager, &given) ?: set_up_slots(manager, checkpoint);
    status =
        status ?: vrs_shard_cache_init(&manager->shards, checkpoint, max_open, &manager->arena);
    status = status ?: set_up_staging(manager) ?: load_tiers(manager);
    if (status == VRS_OK && !given.skips_prefetch && manager->placement->sequence_length)
        status = vrs_prefetcher_start(manager);
    if (status == VRS_OK)
        *out = vrs_take(manager);
    return status;
}

void vrs_residency_destroy(vrs_residency *manager)
{
    if (!manager)
        return;
    vrs_prefetcher_stop(manager);
    vrs_each_copy(copy, manager)
        vrs_deallocate(copy->store->resource, copy->data, copy->bytes, NULL);
    vrs_deallocate(manager->host.resource, manager->staging, manager->counters.staging_bytes, NULL);
    vrs_resource_release(manager->host.resource);
    for (size_t i = 0; i < manager->device_count; i++)
        vrs_resource_release(manager->devices[i].resource);
    vrs_shard_cache_deinit(&manager->shards);
    vrs_placement_destroy(manager->placement);
    vrs_arena_deinit(&manager->arena);
    free(manager);
}
