/* A Perfetto trace, in its own protobuf format. Its reader sorts the events by time. */
#include "base/units.h"
#include "export/exporter.h"
#include "export/tracks.h"
#include "export/words.h"

enum {
    WORK_WINDOW = 1 << 16, /* how much device work is kept back to be put in order */
    NS_PER_UNTIMED_EVENT = 1000,
};

enum clock {
    CLOCK_OF_CALENDAR = 1 << 0,
    CLOCK_OF_BOOT = 1 << 1,
    CLOCK_OF_ITS_OWN = 1 << 2,
};

struct file {
    struct vrs_packets packets;
    struct vrs_map id_owners;
    unsigned clocks;
};

struct process {
    struct vrs_observer observer;
    struct vrs_export *export;
    const struct vrs_findings *findings;
    struct vrs_packets *packets;
    struct vrs_tracks tracks;
    struct vrs_map stack_texts;
    VRS_ARRAY(struct vrs_level) levels; /* by memory: as the counters stand */
    VRS_ARRAY(vrs_activity_event) work;
    uint64_t untimed_work;
};

static void process_deinit(struct process *process)
{
    vrs_tracks_deinit(&process->tracks);
    vrs_map_deinit(&process->stack_texts);
    vrs_array_deinit(&process->levels);
    vrs_array_deinit(&process->work);
}

static uint64_t shared_time(const struct process *process, uint64_t time_ns)
{
    const vrs_process_info *info = &process->findings->report->info;
    if (info->flags & VRS_PROCESS_NO_TIMES)
        time_ns = vrs_min(time_ns, INT64_MAX / NS_PER_UNTIMED_EVENT) * NS_PER_UNTIMED_EVENT;
    return vrs_min(vrs_saturating_add(info->start_unix_ns, time_ns), INT64_MAX);
}

static void drain(struct process *process)
{
    if (process->observer.status == VRS_OK)
        process->observer.status = vrs_output_drain(&process->export->output);
}

static void annotate_stack(struct process *process, const vrs_stack *stack)
{
    if (!vrs_shown_depth(stack))
        return;
    VRS_SCOPED(vrs_bytes_deinit) struct vrs_bytes lines = {0};
    uint64_t id = vrs_map_get(&process->stack_texts, (uintptr_t)stack, 0);
    for (size_t i = 0; !id && i < vrs_shown_depth(stack); i++) {
        vrs_frame frame = vrs_shown_frame(stack, i);
        vrs_bytes_add(&lines, "\n", i > 0);
        vrs_bytes_add_name(
            &lines, vrs_is_made_up(&frame) ? frame.function : vrs_frame_phrase(&frame).text, "");
    }
    vrs_annotate_lines(process->packets, "stack", &lines, &id);
    if (!vrs_map_put(&process->stack_texts, (uintptr_t)stack, 0, id))
        process->observer.status = vrs_out_of_memory();
}

/* A counter that is not known has no track, rather than one at 0. */
static void set_counters(struct process *process, size_t index, uint64_t time_ns,
                         struct vrs_level level, bool is_last)
{
    const struct vrs_memory_report *memory = &process->findings->report->memories.items[index];
    struct vrs_level *shown = &process->levels.items[index];
    if (!vrs_export_takes_memory(process->export, memory))
        return;
    if (memory->peak_allocated.status == VRS_AVAILABLE &&
        (is_last || level.allocated_bytes != shown->allocated_bytes))
        vrs_set_counter(process->packets,
                        vrs_track_of_memory(&process->tracks, index, VRS_TRACK_ALLOCATED),
                        shared_time(process, time_ns), level.allocated_bytes);
    if (memory->peak_reserved.status == VRS_AVAILABLE &&
        (is_last || level.reserved_bytes != shown->reserved_bytes))
        vrs_set_counter(process->packets,
                        vrs_track_of_memory(&process->tracks, index, VRS_TRACK_RESERVED),
                        shared_time(process, time_ns), level.reserved_bytes);
    *shown = level;
    drain(process);
}

static void level_changed(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    set_counters((struct process *)observer, cue->memory, cue->event->time_ns, cue->level, false);
}

static void range_crossed(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t visit)
{
    struct process *process = (struct process *)observer;
    const vrs_event *event = cue->event;
    bool begins = event->type == VRS_EVENT_RANGE_BEGIN;
    uint64_t track = !event->range.range ? vrs_track_of_thread(&process->tracks, event->thread)
                     : begins            ? vrs_hold_lane(&process->tracks, event->thread, visit)
                                         : vrs_release_lane(&process->tracks, visit);
    if (begins) {
        vrs_open_slice(process->packets, track, shared_time(process, event->time_ns), "range",
                       event->text);
        vrs_close_event(process->packets);
    } else {
        vrs_end_slice(process->packets, track, shared_time(process, event->time_ns));
    }
    drain(process);
}

static uint64_t flow_of(const struct process *process, uint64_t call)
{
    return vrs_hash_pair(process->tracks.process_number, call);
}

static void annotate_arguments(const struct process *process, const vrs_call_event *call)
{
    const vrs_trace *trace = process->findings->trace;
    struct vrs_argument arguments[VRS_CALL_MAX_ARGS];
    size_t count = vrs_call_arguments(trace, call, arguments);
    for (const struct vrs_argument *one = arguments; one < arguments + count; one++) {
        if (one->type == 's')
            vrs_annotate_text(process->packets, one->name, vrs_trace_name(trace, one->value));
        else if (one->type == 'i')
            vrs_annotate_signed(process->packets, one->name, (int64_t)one->value);
        else if (one->type == 'p' || one->type == 'x')
            vrs_annotate_address(process->packets, one->name, one->value);
        else
            vrs_annotate_unsigned(process->packets, one->name, one->value);
    }
}

static void add_call(struct process *process, const vrs_event *event)
{
    const vrs_call_event *call = &event->call;
    uint64_t start_ns = vrs_min(call->start_ns, event->time_ns);
    uint64_t lane = vrs_lane_for_call(&process->tracks, event->thread, start_ns, event->time_ns);
    vrs_open_slice(process->packets, lane, shared_time(process, start_ns), "call",
                   vrs_trace_function(process->findings->trace, call->function)->name ?: "call");
    annotate_arguments(process, call);
    if (!(call->flags & VRS_CALL_NO_RESULT))
        vrs_annotate_signed(process->packets, "result", call->result);
    annotate_stack(process, vrs_stack_book_get(process->findings->stacks, call->stack));
    if (call->flags & VRS_CALL_LAUNCHED && call->call)
        vrs_begin_flow(process->packets, flow_of(process, call->call));
    vrs_close_event(process->packets);
    vrs_end_slice(process->packets, lane, shared_time(process, event->time_ns));
}

static void add_work(struct process *process, const vrs_activity_event *work)
{
    const char *kind = vrs_work_kind_name(work);
    uint64_t lane = vrs_lane_for_work(&process->tracks, work);
    vrs_open_slice(process->packets, lane, shared_time(process, work->start_ns), kind,
                   vrs_trace_name(process->findings->trace, work->name) ?: kind);
    if (work->bytes)
        vrs_annotate_unsigned(process->packets, "bytes", work->bytes);
    vrs_annotate_text(process->packets, "direction", vrs_work_direction_name(work));
    if (work->source)
        vrs_annotate_address(process->packets, "source", work->source);
    if (work->destination)
        vrs_annotate_address(process->packets, "destination", work->destination);
    annotate_stack(process, vrs_stack_book_get(process->findings->stacks, work->stack));
    if (work->call)
        vrs_end_flow(process->packets, flow_of(process, work->call));
    vrs_close_event(process->packets);
    vrs_end_slice(process->packets, lane, shared_time(process, work->end_ns));
    drain(process);
}

static int by_latest_start(const void *a, const void *b)
{
    const vrs_activity_event *left = a, *right = b;
    return vrs_order(right->start_ns, left->start_ns) ?: vrs_order(left->end_ns, right->end_ns);
}

/* Work arrives in any order, and work that is out of order takes a lane more than it needs. */
static void add_earliest_work(struct process *process, size_t kept)
{
    vrs_array_sort(&process->work, by_latest_start);
    while (process->work.count > kept)
        add_work(process, &process->work.items[--process->work.count]);
}

static void queue_work(struct process *process, const vrs_activity_event *work)
{
    if (!vrs_work_has_times(work))
        process->untimed_work++;
    else if (!vrs_array_push(&process->work, *work))
        process->observer.status = vrs_out_of_memory();
    if (process->work.count == WORK_WINDOW)
        add_earliest_work(process, WORK_WINDOW / 2);
}

static void add_sample(struct process *process, const vrs_event *event)
{
    struct vrs_memory_report memory = {
        VRS_SPACE_DEVICE,
        .device = *vrs_trace_device(process->findings->trace, event->sample.device)};
    if (event->sample.known & VRS_SAMPLE_PROCESS &&
        vrs_export_takes_memory(process->export, &memory))
        vrs_set_counter(process->packets,
                        vrs_track_of_driver(&process->tracks, event->sample.device),
                        shared_time(process, event->time_ns), event->sample.process_bytes);
}

static void other_event(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct process *process = (struct process *)observer;
    const vrs_event *event = cue->event;
    if (event->type == VRS_EVENT_CALL)
        add_call(process, event);
    else if (event->type == VRS_EVENT_SAMPLE)
        add_sample(process, event);
    else if (event->type == VRS_EVENT_ACTIVITY &&
             vrs_export_takes_work(process->export, process->findings->trace, &event->activity))
        queue_work(process, &event->activity);
    drain(process);
}

static void add_failure(struct process *process, size_t memory,
                        const struct vrs_failure_report *failure)
{
    struct vrs_packets *packets = process->packets;
    char name[48];
    snprintf(name, sizeof name, "allocation failed: %s", vrs_verdict_name(failure->verdict));
    vrs_open_instant(packets, vrs_track_of_memory(&process->tracks, memory, VRS_TRACK_FAILURES),
                     shared_time(process, failure->time_ns), "failure", name);
    if (failure->requested_bytes)
        vrs_annotate_unsigned(packets, "requested_bytes", failure->requested_bytes);
    vrs_annotate_text(packets, "heap", failure->heap);
    vrs_annotate_text(packets, "error", failure->error);
    vrs_annotate_text(packets, "explanation", failure->explanation);
    vrs_annotate_text(packets, "remedy", failure->remedy);
    annotate_stack(process, failure->stack);
    vrs_close_event(packets);
}

static void close_process(struct process *process)
{
    const struct vrs_process_report *report = process->findings->report;
    add_earliest_work(process, 0);
    for (size_t i = 0; i < process->levels.count; i++) {
        const struct vrs_memory_report *memory = &report->memories.items[i];
        vrs_array_each(failure, &memory->failures)
            if (vrs_export_takes_memory(process->export, memory))
                add_failure(process, i, failure);
        set_counters(process, i, report->end_ns, process->levels.items[i], true);
    }
    if (process->untimed_work)
        vrs_export_note(process->export, "Left out of %s, for lack of times: %s of device work.",
                        vrs_process_phrase(report).text, THINGS(process->untimed_work, "record"));
    if (process->tracks.process && report->info.flags & VRS_PROCESS_NO_TIMES)
        vrs_export_note(process->export, "%s has no times, so each event takes a microsecond.",
                        vrs_process_phrase(report).text);
}

static vrs_status add_process(struct vrs_export *export, const struct vrs_findings *findings)
{
    struct file *file = export->state;
    file->packets.out = &export->output.pending;
    VRS_SCOPED(process_deinit)
    struct process process = {
        {.level_changed = level_changed,
         .range_crossed = range_crossed,
         .other_event = other_event},
        export,
        findings,
        &file->packets,
        {&file->packets, findings, &file->id_owners, export->processes},
    };
    if (!vrs_array_extend(&process.levels, findings->report->memories.count))
        return vrs_out_of_memory();
    vrs_status status = vrs_play_back(findings, &process.observer);
    if (status != VRS_OK)
        return status;
    close_process(&process);

    const vrs_process_info *info = &findings->report->info;
    if (process.tracks.process)
        file->clocks |= !info->start_unix_ns                   ? CLOCK_OF_ITS_OWN
                        : info->flags & VRS_PROCESS_BOOT_CLOCK ? CLOCK_OF_BOOT
                                                               : CLOCK_OF_CALENDAR;
    export->has_content = file->clocks != 0;
    return process.observer.status;
}

static vrs_status finish(struct vrs_export *export)
{
    const struct file *file = export->state;
    if (__builtin_popcount(file->clocks) > 1)
        vrs_export_note(export, "The inputs count time from different origins, so they lie far "
                                "apart on the timeline. Export them one at a time.");
    return VRS_OK;
}

static void deinit(struct vrs_export *export)
{
    struct file *file = export->state;
    vrs_packets_deinit(&file->packets);
    vrs_map_deinit(&file->id_owners);
}

const struct vrs_exporter vrs_perfetto_exporter = {
    .name = "perfetto",
    .suffixes = {".pftrace", ".perfetto-trace", ".perfetto"},
    .needs = "memory events, calls, ranges or timed device work",
    .opener = {"At https://ui.perfetto.dev, choose \"Open trace file\" and then", ""},
    .state_bytes = sizeof(struct file),
    .add_process = add_process,
    .finish = finish,
    .deinit = deinit,
};
