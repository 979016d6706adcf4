#include "analysis/activity.h"

#include "analysis/memories.h"
#include "base/scope.h"
#include "base/symbol.h"
#include "base/units.h"

/* The work of one kind, direction and name that one call stack launched. */
struct launched {
    vrs_activity_event first;
    uint64_t count, total_ns, bytes;
    bool is_collective;
};

void vrs_activity_deinit(struct vrs_activity *activity)
{
    vrs_array_each(device, &activity->devices) {
        vrs_union_deinit(&device->useful);
        vrs_union_deinit(&device->busy);
        vrs_union_deinit(&device->collective);
        vrs_map_deinit(&device->work);
    }
    vrs_array_deinit(&activity->devices);
    vrs_arena_deinit(&activity->arena);
}

static uint64_t work_key(const vrs_activity_event *event)
{
    return event->name << 16 | event->kind << 8 | event->direction;
}

static struct launched *launched_like(struct vrs_activity *activity, const vrs_trace *trace,
                                      struct vrs_device_activity *device, vrs_activity_event event)
{
    if (event.direction > VRS_DIRECTION_WITHIN_HOST)
        event.direction = VRS_DIRECTION_UNKNOWN;
    struct launched *work = vrs_map_get_pointer(&device->work, work_key(&event), event.stack);
    if (work)
        return work;
    bool is_collective = event.kind == VRS_ACTIVITY_KERNEL &&
                         vrs_is_collective_kernel(vrs_trace_name(trace, event.name));
    work = vrs_arena_copy(&activity->arena,
                          &(struct launched){event, .is_collective = is_collective}, sizeof *work);
    return work && vrs_map_put(&device->work, work_key(&event), event.stack, (uintptr_t)work)
               ? work
               : NULL;
}

bool vrs_activity_add(struct vrs_activity *activity, const vrs_trace *trace,
                      const vrs_activity_event *event)
{
    activity->records += !event->call || event->call != activity->last_call;
    activity->last_call = event->call;
    if (event->kind < VRS_ACTIVITY_KERNEL || event->kind > VRS_ACTIVITY_MEMSET)
        return true;
    vrs_id id = vrs_canonical_device(trace, event->device);
    if (!vrs_array_extend(&activity->devices, id + 1))
        return false;
    struct vrs_device_activity *device = &activity->devices.items[id];
    struct launched *work = launched_like(activity, trace, device, *event);
    if (!work)
        return false;
    work->count++;
    work->bytes += event->bytes;
    activity->unfinished += !event->end_ns;
    if (event->start_ns >= event->end_ns)
        return true;

    struct vrs_interval interval = {event->start_ns, event->end_ns};
    work->total_ns += interval.end_ns - interval.start_ns;
    device->span.start_ns =
        device->span.end_ns ? vrs_min(device->span.start_ns, interval.start_ns) : interval.start_ns;
    device->span.end_ns = vrs_max(device->span.end_ns, interval.end_ns);
    return vrs_union_add(&device->busy, interval) &&
           (event->kind != VRS_ACTIVITY_KERNEL || vrs_union_add(&device->useful, interval)) &&
           (!work->is_collective || vrs_union_add(&device->collective, interval));
}

static int by_key_then_time(const void *a, const void *b)
{
    const struct launched *left = a, *right = b;
    return vrs_order(work_key(&left->first), work_key(&right->first))
               ?: vrs_order(right->total_ns, left->total_ns)
               ?: vrs_order(left->first.stack, right->first.stack);
}

static int by_time(const void *a, const void *b)
{
    const struct vrs_work_report *left = a, *right = b;
    return vrs_order(right->total_ns, left->total_ns) ?: vrs_order(right->count, left->count)
               ?: strcmp(left->name ?: "", right->name ?: "");
}

static const char *readable_name(struct vrs_stack_book *stacks, vrs_id id)
{
    const char *name = vrs_trace_name(stacks->trace, id);
    VRS_AUTO_FREE char *demangled = vrs_demangle(name);
    return vrs_arena_string(stacks->arena, demangled ?: name);
}

static struct vrs_works list_works(const struct vrs_device_activity *device, vrs_activity_kind kind,
                                   struct vrs_stack_book *stacks)
{
    VRS_AUTO_ARRAY(struct launched) all = {0};
    vrs_map_each(slot, &device->work) {
        const struct launched *work = (const void *)(uintptr_t)slot->value;
        if (work->first.kind == kind && !vrs_array_push(&all, *work))
            stacks->out_of_memory = true;
    }
    vrs_array_sort(&all, by_key_then_time);

    struct vrs_works works = {vrs_arena_new(stacks->arena, struct vrs_work_report, all.count), 0,
                              0};
    for (size_t i = 0; works.items && i < all.count; i++) {
        const vrs_activity_event *event = &all.items[i].first;
        if (i == 0 || work_key(event) != work_key(&all.items[i - 1].first))
            works.items[works.count++] = (struct vrs_work_report){
                .name = readable_name(stacks, event->name),
                .direction = (vrs_direction)event->direction,
                .stack = vrs_stack_book_get(stacks, event->stack),
            };
        struct vrs_work_report *work = &works.items[works.count - 1];
        work->count += all.items[i].count;
        work->total_ns += all.items[i].total_ns;
        work->bytes += all.items[i].bytes;
        works.runs += all.items[i].count;
    }
    vrs_sort(works.items, works.count, sizeof *works.items, by_time);
    return works;
}

static int by_ordinal(const void *a, const void *b)
{
    return vrs_order((uint64_t)((const struct vrs_activity_report *)a)->device.ordinal,
                     (uint64_t)((const struct vrs_activity_report *)b)->device.ordinal);
}

void vrs_activity_summarise(struct vrs_activity *activity, struct vrs_stack_book *stacks,
                            struct vrs_process_report *process)
{
    struct vrs_activity_report *reports =
        vrs_arena_new(stacks->arena, struct vrs_activity_report, activity->devices.count);
    size_t count = 0;
    for (vrs_id id = 1; reports && id < activity->devices.count; id++) {
        struct vrs_device_activity *device = &activity->devices.items[id];
        if (!device->work.count)
            continue;
        uint64_t span_ns = device->span.end_ns - device->span.start_ns;
        uint64_t useful_ns = vrs_union_length(&device->useful);
        uint64_t busy_ns = vrs_max(vrs_union_length(&device->busy), useful_ns);
        reports[count++] = (struct vrs_activity_report){
            .device = vrs_copy_device(stacks->trace, id, stacks->arena),
            .device_id = id,
            .knows_kernels = !(process->info.flags & VRS_PROCESS_NO_KERNELS),
            .knows_copies = !(process->info.flags & VRS_PROCESS_NO_COPIES),
            .kernels = list_works(device, VRS_ACTIVITY_KERNEL, stacks),
            .copies = list_works(device, VRS_ACTIVITY_COPY, stacks),
            .memsets = list_works(device, VRS_ACTIVITY_MEMSET, stacks),
            .span_ns = span_ns,
            .useful_ns = useful_ns,
            .communication_ns = busy_ns - useful_ns,
            .idle_ns = span_ns - busy_ns,
            .collective_ns = vrs_min(vrs_union_length(&device->collective), useful_ns),
        };
        if (device->useful.is_clipped || device->busy.is_clipped)
            vrs_trace_warn_aside(stacks->trace,
                                 "Some device records came too late to be merged with the "
                                 "rest, so idle time may be too high.");
    }
    vrs_sort(reports, count, sizeof *reports, by_ordinal);
    process->activity.items = reports;
    process->activity.count = count;
    uint64_t unfinished = activity->unfinished +
                          vrs_excess(activity->launches, activity->records + activity->dropped);
    if (unfinished)
        vrs_trace_warn_aside(
            stacks->trace,
            "%s had not finished, or not been reported, by the end of the trace. Device "
            "times leave that out.",
            THINGS(unfinished, "device command"));
}
