/* The automatic placement. Layers stay in runs, so that a token visits each device once. */
#include "base/array.h"
#include "base/error.h"
#include "base/scope.h"
#include "residency/manager/placement.h"

struct chooser {
    vrs_placement *placement;
    size_t device_count;
    uint64_t *room_bytes;       /* of each device */
    vrs_unit **pinned, **loose; /* by the policy that the caller gave */
    size_t pinned_count, loose_count;
    /* Of the units that the caller pinned on the host. They run on the first device. */
    uint64_t held_host_bytes, held_state_bytes;
};

static uint64_t resident_cost(const vrs_unit *unit)
{
    return unit->bytes + unit->state_bytes;
}

static void put_on_device(struct chooser *chooser, vrs_unit *unit, size_t device)
{
    unit->tier = VRS_TIER_DEVICE;
    unit->device = device;
    chooser->room_bytes[device] = vrs_excess(chooser->room_bytes[device], resident_cost(unit));
}

static void empty_devices(struct chooser *chooser)
{
    const vrs_budgets *budgets = &chooser->placement->budgets;
    memcpy(chooser->room_bytes, budgets->device_bytes, chooser->device_count * sizeof(uint64_t));
    uint64_t *first = &chooser->room_bytes[0];
    *first = vrs_excess(*first, chooser->held_state_bytes);
    if (vrs_placement_is_unified(chooser->placement))
        *first = vrs_excess(vrs_excess(*first, budgets->staging_bytes), chooser->held_host_bytes);
}

static size_t roomiest_device(const struct chooser *chooser)
{
    size_t best = 0;
    for (size_t i = 1; i < chooser->device_count; i++)
        if (chooser->room_bytes[i] >= chooser->room_bytes[best])
            best = i;
    return best;
}

static bool fill_in_order(struct chooser *chooser)
{
    empty_devices(chooser);
    for (size_t i = 0, device = 0; i < chooser->placement->summary.unit_count; i++) {
        vrs_unit *unit = &chooser->placement->units[i];
        if (unit->tier == VRS_TIER_HOST)
            continue;
        while (resident_cost(unit) > chooser->room_bytes[device])
            if (++device == chooser->device_count)
                return false;
        put_on_device(chooser, unit, device);
    }
    return true;
}

static int compare_largest_first(const void *a, const void *b)
{
    const vrs_unit *x = *(vrs_unit *const *)a, *y = *(vrs_unit *const *)b;
    return vrs_order(resident_cost(y), resident_cost(x)) ?: vrs_order((uintptr_t)x, (uintptr_t)y);
}

/* Each goes to the tightest device that has room, which keeps the roomiest for the window. */
static void place_pinned(struct chooser *chooser)
{
    const uint64_t *room = chooser->room_bytes;
    vrs_sort(chooser->pinned, chooser->pinned_count, sizeof(vrs_unit *), compare_largest_first);
    for (size_t i = 0; i < chooser->pinned_count; i++) {
        size_t best = roomiest_device(chooser);
        for (size_t device = chooser->device_count; device--;)
            if (room[device] >= resident_cost(chooser->pinned[i]) && room[device] <= room[best])
                best = device;
        put_on_device(chooser, chooser->pinned[i], best);
    }
}

/* Gives the first loose units to the other devices, and leaves the rest in `loose`. */
static void fill_all_but(struct chooser *chooser, size_t spared)
{
    for (size_t device = 0; device < chooser->device_count; device++)
        while (device != spared && chooser->loose_count &&
               resident_cost(*chooser->loose) <= chooser->room_bytes[device]) {
            put_on_device(chooser, *chooser->loose++, device);
            chooser->loose_count--;
        }
}

/* Keeps the first `count` loose units on the device, and the rest on disk. True if the device fits.
 */
static bool try_keeping(struct chooser *chooser, size_t device, size_t count,
                        const vrs_unit_policy *policies)
{
    vrs_placement *placement = chooser->placement;
    for (size_t i = 0; i < chooser->loose_count; i++) {
        vrs_unit *unit = chooser->loose[i];
        unit->device = device;
        unit->tier = i < count ? VRS_TIER_DEVICE : VRS_TIER_DISK;
        unit->policy = i < count ? VRS_UNIT_PINNED : policies[unit - placement->units];
    }
    vrs_placement_measure(placement);
    return vrs_placement_device_need(placement, device) <= placement->budgets.device_bytes[device];
}

/* Keeping a unit adds its bytes, and takes no more than those off the window. So the need grows
 * with the count, and bisection finds the most that fit. */
static void keep_what_fits(struct chooser *chooser, size_t device, const vrs_unit_policy *policies)
{
    size_t low = 0, high = chooser->loose_count;
    while (low < high) {
        size_t middle = high - (high - low) / 2;
        if (try_keeping(chooser, device, middle, policies))
            low = middle;
        else
            high = middle - 1;
    }
    try_keeping(chooser, device, low, policies);
    chooser->loose += low;
    chooser->loose_count -= low;
}

/* What fits nowhere goes to the lowest tier that is allowed, so that the shortfall is of use. */
static void place_streamed(struct chooser *chooser)
{
    const vrs_budgets *budgets = &chooser->placement->budgets;
    /* In unified memory, a copy on the host would only take room from the device. */
    bool uses_host = budgets->host_bytes && !vrs_placement_is_unified(chooser->placement);
    uint64_t room_bytes = uses_host ? vrs_excess(budgets->host_bytes - budgets->staging_bytes,
                                                 chooser->held_host_bytes)
                                    : 0;
    vrs_tier lowest = budgets->disk_bytes ? VRS_TIER_DISK
                      : uses_host         ? VRS_TIER_HOST
                                          : VRS_TIER_DEVICE;
    for (size_t i = 0; i < chooser->loose_count; i++) {
        vrs_unit *unit = chooser->loose[i];
        bool fits = unit->bytes <= room_bytes;
        unit->tier = fits ? VRS_TIER_HOST : lowest;
        room_bytes -= fits ? unit->bytes : 0;
    }
}

static vrs_status choose(vrs_placement *placement)
{
    size_t count = placement->summary.unit_count, device_count = placement->budgets.device_count;
    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena arena = {0};
    struct chooser chooser = {
        placement, device_count, vrs_arena_new(&arena, uint64_t, device_count),
        vrs_arena_new(&arena, vrs_unit *, count + 1), vrs_arena_new(&arena, vrs_unit *, count + 1)};
    vrs_unit_policy *policies = vrs_arena_new(&arena, vrs_unit_policy, count + 1);
    if (arena.exhausted)
        return vrs_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        vrs_unit *unit = &placement->units[i];
        policies[i] = unit->policy;
        unit->device = 0;
        if (unit->policy == VRS_UNIT_PINNED && unit->tier == VRS_TIER_HOST) {
            chooser.held_host_bytes += unit->bytes;
            chooser.held_state_bytes += unit->state_bytes;
            continue;
        }
        unit->tier = VRS_TIER_DEVICE;
        if (unit->policy == VRS_UNIT_PINNED)
            chooser.pinned[chooser.pinned_count++] = unit;
        else
            chooser.loose[chooser.loose_count++] = unit;
        unit->policy = VRS_UNIT_PINNED;
    }

    placement->is_chosen = true;
    if (!fill_in_order(&chooser)) {
        empty_devices(&chooser);
        place_pinned(&chooser);
        size_t streamer = roomiest_device(&chooser);
        fill_all_but(&chooser, streamer);
        keep_what_fits(&chooser, streamer, policies);
        place_streamed(&chooser);
    }
    vrs_placement_measure(placement);
    return VRS_OK;
}

vrs_status vrs_placement_choose(const vrs_budgets *budgets, const vrs_unit *units,
                                size_t unit_count, vrs_placement **out)
{
    if (!out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `out`", __func__);
    *out = NULL;
    VRS_SCOPED(vrs_placement_destroy_at) vrs_placement *placement = NULL;
    vrs_status status =
        vrs_placement_begin(__func__, budgets, units, unit_count, &placement) ?: choose(placement);
    if (status == VRS_OK)
        *out = vrs_take(placement);
    return status;
}
