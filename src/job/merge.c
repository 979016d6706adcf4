#include "base/scope.h"
#include "job/gather.h"

#include <errno.h>

static bool is_shared(const struct vrs_run_device *a, const struct vrs_run_device *b)
{
    return vrs_are_one_device(&a->info, &b->info) &&
           ((a->info.uuid && b->info.uuid) || vrs_same_text(a->host, b->host));
}

/* This and the next give the index in `whole` plus one; 0 if there is no room. */
static size_t merge_device(struct vrs_usage *whole, struct vrs_run_device device)
{
    for (size_t i = 0; i < whole->devices.count; i++)
        if (is_shared(&whole->devices.items[i], &device))
            return i + 1;
    return vrs_array_push(&whole->devices, device) ? whole->devices.count : 0;
}

static size_t merge_range(struct vrs_usage *whole, const struct vrs_range *range)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, range->name);
    size_t number = vrs_map_get(&whole->range_numbers, key.low, key.high);
    if (!number && whole->ranges.count == VRS_MAX_RANGES) {
        whole->omitted_entries += range->entries;
        return 0;
    }
    if (!number) {
        number = whole->ranges.count + 1;
        if (!vrs_array_push(&whole->ranges, (struct vrs_range){range->name}) ||
            !vrs_map_put(&whole->range_numbers, key.low, key.high, number)) {
            whole->arena.exhausted = true;
            return 0;
        }
    }
    struct vrs_range *sum = &whole->ranges.items[number - 1];
    sum->entries += range->entries;
    sum->launched_ns += range->launched_ns;
    sum->overrun_ns += range->overrun_ns;
    return number;
}

static bool merge_tracks(struct vrs_usage *whole, const struct vrs_usage *part)
{
    VRS_AUTO_FREE size_t *devices =
        calloc(part->devices.count + part->ranges.count + 1, sizeof *devices);
    if (!devices || !vrs_array_extend(&whole->tracks, whole->next_track + part->tracks.count))
        return false;
    size_t *ranges = devices + part->devices.count;
    for (size_t i = 0; i < part->devices.count; i++)
        if (!(devices[i] = merge_device(whole, part->devices.items[i])))
            return false;
    for (size_t i = 0; i < part->ranges.count; i++)
        ranges[i] = merge_range(whole, &part->ranges.items[i]);
    for (size_t i = 0; i < part->tracks.count; i++) {
        struct vrs_track track = part->tracks.items[i];
        size_t number = track.kind >= VRS_TRACK_OPENINGS  ? ranges[track.owner]
                        : track.kind >= VRS_TRACK_KERNELS ? devices[track.owner]
                                                          : whole->hosts + track.owner + 1;
        if (number)
            whole->tracks.items[whole->next_track + i] = (struct vrs_track){track.kind, number - 1};
    }
    return true;
}

/* Clocks that count from a boot are taken for one only if their host is, and their times meet. */
static bool shares_clock(const struct vrs_usage *whole, const struct vrs_usage *part)
{
    return part->is_on_boot_clock == whole->is_on_boot_clock &&
           (!part->is_on_boot_clock || !whole->span.end_ns ||
            (vrs_same_text(whole->first_host, part->first_host) &&
             part->span.start_ns <= whole->span.end_ns &&
             part->span.end_ns >= whole->span.start_ns));
}

static void merge_clocks(struct vrs_usage *whole, const struct vrs_usage *part)
{
    if (!whole->processes) {
        whole->first_host = part->first_host;
        whole->is_on_boot_clock = part->is_on_boot_clock;
    }
    whole->has_several_hosts |=
        part->has_several_hosts || !vrs_same_text(whole->first_host, part->first_host);
    whole->lacks_one_clock |= part->lacks_one_clock || !shares_clock(whole, part);
    if (part->span.end_ns && (!whole->span.end_ns || part->span.start_ns < whole->span.start_ns))
        whole->span.start_ns = part->span.start_ns;
    whole->span.end_ns = vrs_max(whole->span.end_ns, part->span.end_ns);
    whole->horizon_ns = vrs_max(whole->horizon_ns, part->horizon_ns);
}

static void respool(void *context, const struct vrs_spooled *item)
{
    struct vrs_usage *whole = context;
    vrs_spool_add(&whole->spool, (struct vrs_spooled){item->start_ns, item->length_ns,
                                                      whole->next_track + item->track});
}

/* This lists a usage's fields in order, so that a new one does not compile until it has been
 * thought of: merge it below, and then list it here. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wmissing-field-initializers"
__attribute__((unused)) static struct vrs_usage merged_fields(const struct vrs_usage *all)
{
    return (struct vrs_usage){all->spool,
                              all->tracks,
                              all->next_track,
                              all->processes,
                              all->hosts,
                              all->first_host,
                              all->devices,
                              all->ranges,
                              all->range_numbers,
                              all->omitted_entries,
                              all->span,
                              all->horizon_ns,
                              all->has_timed_work,
                              all->has_untimed_work,
                              all->lacks_kernels,
                              all->lacks_copies,
                              all->lacks_one_clock,
                              all->is_on_boot_clock,
                              all->has_several_hosts,
                              all->doubt,
                              all->device_doubt,
                              all->overrun_doubt,
                              all->arena};
}
#pragma GCC diagnostic pop

bool vrs_usage_merge(struct vrs_usage *whole, struct vrs_usage *part)
{
    vrs_arena_adopt(&whole->arena, &part->arena);
    if (!merge_tracks(whole, part))
        return false;
    if (!whole->next_track) {
        whole->spool = part->spool;
        part->spool = (struct vrs_spool){0};
    }
    vrs_spool_drain(&part->spool, respool, whole);
    whole->spool.error = whole->spool.error ?: part->spool.error;
    if (part->processes)
        merge_clocks(whole, part);
    whole->next_track += part->next_track;
    whole->processes += part->processes;
    whole->hosts += part->hosts;
    whole->omitted_entries += part->omitted_entries;
    whole->has_timed_work |= part->has_timed_work;
    whole->has_untimed_work |= part->has_untimed_work;
    whole->lacks_kernels |= part->lacks_kernels;
    whole->lacks_copies |= part->lacks_copies;
    whole->doubt = part->doubt ?: whole->doubt;
    whole->device_doubt = part->device_doubt ?: whole->device_doubt;
    whole->overrun_doubt = part->overrun_doubt ?: whole->overrun_doubt;
    return !whole->arena.exhausted && whole->spool.error != ENOMEM;
}
