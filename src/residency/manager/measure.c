/* What a placement needs of each budget. */
#include "residency/manager/placement.h"

/* The most that any one window puts on the device. */
static uint64_t largest_window_bytes(const vrs_placement *placement, size_t device)
{
    size_t count = placement->sequence_length, length = vrs_placement_window_length(placement);
    uint64_t sum = 0, largest = 0;
    for (size_t end = 0; end < count + length; end++) {
        const vrs_unit *entering = &placement->units[placement->sequence[end % count]];
        sum += entering->device == device ? entering->bytes : 0;
        if (end >= length) {
            const vrs_unit *leaving = &placement->units[placement->sequence[end - length]];
            sum -= leaving->device == device ? leaving->bytes : 0;
        }
        largest = vrs_max(largest, sum);
    }
    return largest;
}

static vrs_device_share measure_device(const vrs_placement *placement, size_t device)
{
    vrs_device_share share = {0};
    uint64_t evictable_bytes = 0, largest_cacheable_bytes = 0;
    for (size_t i = 0; i < placement->summary.unit_count; i++) {
        const vrs_unit *unit = &placement->units[i];
        if (unit->device != device)
            continue;
        share.state_bytes += unit->state_bytes;
        if (unit->tier == VRS_TIER_DEVICE) {
            share.resident_bytes += unit->bytes;
            evictable_bytes += unit->policy == VRS_UNIT_PINNED ? 0 : unit->bytes;
        }
        if (unit->policy == VRS_UNIT_CACHEABLE)
            largest_cacheable_bytes = vrs_max(largest_cacheable_bytes, unit->bytes);
    }
    if (placement->is_chosen || placement->budgets.device_bytes[device])
        share.window_bytes = vrs_excess(
            largest_window_bytes(placement, device) + largest_cacheable_bytes, evictable_bytes);
    return share;
}

static uint64_t host_need(const vrs_placement *placement)
{
    return vrs_saturating_add(placement->summary.host_bytes, placement->budgets.staging_bytes);
}

uint64_t vrs_placement_device_need(const vrs_placement *placement, size_t device)
{
    const vrs_device_share *share = &placement->shares[device];
    return vrs_saturating_add(share->resident_bytes + share->state_bytes + share->window_bytes,
                              vrs_placement_is_unified(placement) ? host_need(placement) : 0);
}

static bool is_within(vrs_placement_info *summary, vrs_tier tier, uint64_t need, uint64_t budget)
{
    if (need <= budget)
        return true;
    summary->strategy = VRS_STRATEGY_NONE;
    summary->short_tier = tier;
    summary->shortfall_bytes = need - budget;
    return false;
}

bool vrs_placement_measure(vrs_placement *placement)
{
    const vrs_budgets *budgets = &placement->budgets;
    vrs_placement_info *summary = &placement->summary;
    *summary = (vrs_placement_info){.unit_count = summary->unit_count, .budgets = budgets};
    uint64_t *tiers[] = {&summary->device_bytes, &summary->host_bytes, &summary->disk_bytes};
    bool streams_from_host = false;
    placement->sequence_length = 0;
    for (size_t i = 0; i < summary->unit_count; i++) {
        const vrs_unit *unit = &placement->units[i];
        summary->total_bytes += unit->bytes;
        *tiers[unit->tier] += unit->bytes;
        streams_from_host |= unit->tier == VRS_TIER_HOST && unit->policy != VRS_UNIT_PINNED;
        if (unit->policy == VRS_UNIT_WINDOWED)
            placement->sequence[placement->sequence_length++] = i;
    }
    summary->strategy = summary->disk_bytes ? VRS_STRATEGY_DISK_STREAMING
                        : streams_from_host ? VRS_STRATEGY_HOST_STREAMING
                                            : VRS_STRATEGY_RESIDENT;
    for (size_t i = 0; i < budgets->device_count; i++)
        placement->shares[i] = measure_device(placement, i);

    for (size_t i = 0; i < budgets->device_count; i++) {
        placement->short_device = i;
        if (!is_within(summary, VRS_TIER_DEVICE, vrs_placement_device_need(placement, i),
                       budgets->device_bytes[i]))
            return false;
    }
    return is_within(summary, VRS_TIER_HOST, host_need(placement), budgets->host_bytes) &&
           is_within(summary, VRS_TIER_DISK, summary->disk_bytes, budgets->disk_bytes);
}
