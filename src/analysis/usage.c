#include "analysis/usage.h"

#include <errno.h>

void vrs_usage_deinit(struct vrs_usage *usage)
{
    vrs_spool_deinit(&usage->spool);
    vrs_array_deinit(&usage->tracks);
    vrs_array_deinit(&usage->devices);
    vrs_array_deinit(&usage->ranges);
    vrs_map_deinit(&usage->range_numbers);
    vrs_arena_deinit(&usage->arena);
}

struct vrs_usage_feed vrs_usage_feed_begin(struct vrs_usage *usage, const vrs_trace *trace)
{
    if (usage && trace->process.flags & VRS_PROCESS_NO_TIMES) {
        usage->doubt = "the processes that have times";
        usage = NULL;
    }
    return (struct vrs_usage_feed){usage, trace, usage ? usage->next_track : 0, {UINT64_MAX, 0}};
}

void vrs_usage_feed_deinit(struct vrs_usage_feed *feed)
{
    vrs_array_deinit(&feed->has_worked);
}

/* A process's tracks come in pairs: the host's, then each device's by id, then each range's. */
static uint64_t track_of(const struct vrs_usage_feed *feed, enum vrs_track_kind kind, size_t local)
{
    size_t pair = kind >= VRS_TRACK_OPENINGS ? 1 + feed->trace->devices.count + local : local;
    return feed->first_track + 2 * pair + (kind - VRS_TRACK_LIFETIME) % 2;
}

static uint64_t calendar_time(const struct vrs_usage_feed *feed, uint64_t time_ns)
{
    return vrs_saturating_add(feed->trace->process.start_unix_ns, time_ns);
}

void vrs_usage_note_time(struct vrs_usage_feed *feed, uint64_t time_ns)
{
    feed->span.start_ns = vrs_min(feed->span.start_ns, time_ns);
    feed->span.end_ns = vrs_max(feed->span.end_ns, time_ns);
}

static void add(struct vrs_usage_feed *feed, enum vrs_track_kind kind, size_t local,
                uint64_t start_ns, uint64_t end_ns)
{
    uint64_t track = track_of(feed, kind, local), start = calendar_time(feed, start_ns);
    vrs_usage_note_time(feed, start_ns);
    vrs_usage_note_time(feed, end_ns);
    feed->usage->next_track = vrs_max(feed->usage->next_track, track + 1);
    vrs_spool_add(&feed->usage->spool,
                  (struct vrs_spooled){start, calendar_time(feed, end_ns) - start, track});
}

static bool note_work(struct vrs_usage_feed *feed, const vrs_activity_event *work)
{
    if (work->kind < VRS_ACTIVITY_KERNEL || work->kind > VRS_ACTIVITY_MEMSET)
        return true;
    if (!vrs_array_extend(&feed->has_worked, work->device + 1))
        return false;
    feed->has_worked.items[work->device] = true;
    feed->timed_work += work->start_ns < work->end_ns;
    feed->untimed_work += work->start_ns >= work->end_ns;
    if (work->start_ns < work->end_ns)
        add(feed, work->kind == VRS_ACTIVITY_KERNEL ? VRS_TRACK_KERNELS : VRS_TRACK_TRANSFERS,
            work->device, work->start_ns, work->end_ns);
    return true;
}

bool vrs_usage_note(struct vrs_usage_feed *feed, const vrs_event *event)
{
    if (!feed->usage)
        return true;
    switch (event->type) {
    case VRS_EVENT_ACTIVITY:
        return note_work(feed, &event->activity);
    case VRS_EVENT_CALL:
        feed->has_calls = true;
        add(feed, VRS_TRACK_CALLS, 0, vrs_min(event->call.start_ns, event->time_ns),
            event->time_ns);
        return true;
    case VRS_EVENT_LOST:
        if (event->lost.type && event->lost.type < VRS_EVENT_CALL)
            feed->lost_unrelated += event->lost.count;
        else if (!event->lost.count)
            feed->has_uncounted_loss = true;
        return true;
    case VRS_EVENT_HEAP_TOTALS: /* like the arrival of work, these are timed by us */
    case VRS_EVENT_SAMPLE:
    case VRS_EVENT_THREAD:
    case VRS_EVENT_SUMMARY:
        return true;
    default:
        vrs_usage_note_time(feed, event->time_ns);
        return true;
    }
}

void vrs_usage_note_crossing(struct vrs_usage_feed *feed, const struct vrs_range *range,
                             uint64_t time_ns)
{
    if (feed->usage)
        add(feed, range->open_visits ? VRS_TRACK_OPENINGS : VRS_TRACK_CLOSINGS, range->index,
            time_ns, time_ns);
}

/* `kind` is the first of a pair. */
static bool assign(struct vrs_usage_feed *feed, enum vrs_track_kind kind, size_t local,
                   size_t owner)
{
    struct vrs_usage *usage = feed->usage;
    uint64_t track = track_of(feed, kind, local);
    if (!vrs_array_extend(&usage->tracks, track + 2))
        return false;
    usage->next_track = vrs_max(usage->next_track, track + 2);
    usage->tracks.items[track] = (struct vrs_track){kind, owner};
    usage->tracks.items[track + 1] = (struct vrs_track){kind + 1, owner};
    return true;
}

/* `id` is canonical. */
static bool commit_device(struct vrs_usage_feed *feed, vrs_id id, const char *host)
{
    struct vrs_usage *usage = feed->usage;
    struct vrs_run_device device = {host, vrs_copy_device(feed->trace, id, &usage->arena)};
    size_t index = usage->devices.count;
    if (!vrs_array_push(&usage->devices, device))
        return false;
    for (vrs_id alias = id; alias < feed->has_worked.count; alias++)
        if (vrs_canonical_device(feed->trace, alias) == id &&
            !assign(feed, VRS_TRACK_KERNELS, alias, index))
            return false;
    return true;
}

/* A device that only holds memory is known to have been idle, and not just untraced, if its runtime
 * reported work on another. A group of devices never works under its own name. */
static bool is_counted(const struct vrs_usage_feed *feed, const struct vrs_memories *memories,
                       vrs_id id)
{
    const struct vrs_memory *memory = vrs_memories_of_device(memories, id);
    bool holds_memory = memory && memory->peak.reserved_bytes && memory->ordinal >= 0;
    for (vrs_id other = 1; other < feed->has_worked.count; other++)
        if (feed->has_worked.items[other] &&
            (vrs_canonical_device(feed->trace, other) == id ||
             (holds_memory &&
              vrs_same_text(vrs_trace_device(feed->trace, other)->runtime, memory->runtime))))
            return true;
    return false;
}

static bool commit_range(struct vrs_usage_feed *feed, const struct vrs_range *range)
{
    struct vrs_usage *usage = feed->usage;
    if (range->entries == range->folded_entries)
        return true;
    struct vrs_range copy = {vrs_arena_string(&usage->arena, range->name),
                             .entries = range->entries - range->folded_entries,
                             .launched_ns = range->launched_ns, .overrun_ns = range->overrun_ns};
    if (!vrs_array_push(&usage->ranges, copy))
        return false;
    if (range->open_visits)
        add(feed, VRS_TRACK_CLOSINGS, range->index, feed->span.end_ns, feed->span.end_ns);
    return assign(feed, VRS_TRACK_OPENINGS, range->index, usage->ranges.count - 1);
}

static void commit_doubts(const struct vrs_usage_feed *feed, const char *host)
{
    struct vrs_usage *usage = feed->usage;
    const vrs_process_info *info = &feed->trace->process;
    usage->processes = 1;
    usage->first_host = host;
    usage->is_on_boot_clock = info->flags & VRS_PROCESS_BOOT_CLOCK;
    usage->lacks_one_clock = !info->start_unix_ns;
    if (!info->is_intact || info->has_stopped_early || feed->has_uncounted_loss ||
        info->lost_events > feed->lost_unrelated)
        usage->doubt = "the events that were not lost";
    if (info->is_folded && (feed->has_calls || feed->timed_work))
        usage->horizon_ns = calendar_time(feed, info->folded_until_ns);
    if (feed->untimed_work)
        usage->device_doubt = "the device records that have times";
    if ((feed->has_calls || feed->timed_work) &&
        (info->ending == VRS_ENDING_KILLED || info->ending == VRS_ENDING_RUNNING))
        usage->device_doubt = VRS_UNFINISHED_WORK;
    usage->has_timed_work |= feed->timed_work > 0;
    usage->has_untimed_work |= feed->untimed_work > 0;
    usage->lacks_kernels |= feed->timed_work && info->flags & VRS_PROCESS_NO_KERNELS;
    usage->lacks_copies |= feed->timed_work && info->flags & VRS_PROCESS_NO_COPIES;
}

bool vrs_usage_commit(struct vrs_usage_feed *feed, const struct vrs_memories *memories,
                      const struct vrs_ranges *ranges)
{
    struct vrs_usage *usage = feed->usage;
    if (!usage || (feed->span.start_ns > feed->span.end_ns && !feed->untimed_work))
        return true;
    const char *host = vrs_arena_string(&usage->arena, feed->trace->process.host);
    commit_doubts(feed, host);
    if (feed->span.start_ns <= feed->span.end_ns)
        usage->span = (struct vrs_interval){calendar_time(feed, feed->span.start_ns),
                                            calendar_time(feed, feed->span.end_ns)};

    bool has_memory = true;
    if (feed->has_calls) {
        add(feed, VRS_TRACK_LIFETIME, 0, feed->span.start_ns, feed->span.end_ns);
        has_memory = assign(feed, VRS_TRACK_LIFETIME, 0, usage->hosts++);
    }
    for (vrs_id id = 1; has_memory && id < feed->trace->devices.count; id++)
        if (vrs_trace_device(feed->trace, id) && vrs_canonical_device(feed->trace, id) == id &&
            is_counted(feed, memories, id))
            has_memory = commit_device(feed, id, host);
    vrs_array_each(range, &ranges->list)
        has_memory = has_memory && commit_range(feed, *range);
    usage->omitted_entries += ranges->omitted_entries;
    return has_memory && !usage->arena.exhausted && usage->spool.error != ENOMEM;
}
