/* The schema vramscope.report/1. Keys may be added to it, and never removed or changed. */
#include "render/report_json.h"

#include "base/error.h"
#include "render/account.h"
#include "render/job.h"
#include "render/render.h"

#include <unistd.h>

void vrs_write_frame_fields(struct vrs_json *json, const vrs_frame *frame)
{
    vrs_json_text(json, "function", frame->function);
    vrs_json_text(json, "file", frame->file);
    vrs_json_optional(json, "line", frame->line, frame->line);
    vrs_json_text(json, "module", frame->module ? vrs_file_name(frame->module) : NULL);
    vrs_json_optional(json, "offset", frame->offset, frame->offset);
    vrs_json_bool(json, "inlined", frame->flags & VRS_FRAME_INLINED);
}

void vrs_write_stack_notes(struct vrs_json *json, const vrs_stack *stack)
{
    vrs_json_text(json, "stack_cut", (const char *[]){NULL, "too_deep", "unwalkable"}[stack->end]);
    vrs_json_text(json, "callee", stack->callee);
    vrs_json_text(json, "autograd_node", stack->autograd_node);
}

void vrs_write_stack(struct vrs_json *json, const vrs_stack *stack)
{
    if (json->refer_to_stack) {
        json->refer_to_stack(json, stack);
        return;
    }
    vrs_json_array(json, "stack");
    for (size_t i = 0; i < stack->depth; i++) {
        vrs_json_object(json, NULL);
        vrs_write_frame_fields(json, stack->frames[i]);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
    vrs_write_stack_notes(json, stack);
}

static void write_sites(struct vrs_json *json, const char *key, const struct vrs_sites *sites)
{
    vrs_json_array(json, key);
    vrs_array_each(site, sites) {
        vrs_json_object(json, NULL);
        vrs_json_count(json, "bytes", site->tally.bytes);
        vrs_json_count(json, "blocks", site->tally.blocks);
        vrs_write_stack(json, site->stack);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

static void write_rate(struct vrs_json *json, const char *key, bool is_known, double rate)
{
    if (is_known)
        vrs_json_real(json, key, rate);
    else
        vrs_json_text(json, key, NULL);
}

static void write_growth(struct vrs_json *json, const struct vrs_memory_report *memory,
                         bool has_times)
{
    vrs_json_text(json, "step_range", memory->step_name);
    vrs_json_array(json, "growth");
    vrs_array_each(entry, &memory->growth) {
        vrs_json_object(json, NULL);
        vrs_json_count(json, "bytes", entry->site.tally.bytes);
        vrs_json_count(json, "blocks", entry->site.tally.blocks);
        vrs_json_optional(json, "since_ns", has_times, entry->since_ns);
        write_rate(json, "bytes_per_second", entry->per_second.is_known, entry->per_second.bytes);
        write_rate(json, "blocks_per_second", entry->per_second.is_known, entry->per_second.blocks);
        write_rate(json, "bytes_per_step", entry->per_step.is_known, entry->per_step.bytes);
        write_rate(json, "blocks_per_step", entry->per_step.is_known, entry->per_step.blocks);
        vrs_write_stack(json, entry->site.stack);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

static void write_citation(struct vrs_json *json, const struct vrs_replay_citation *replay)
{
    vrs_json_object(json, "replay");
    vrs_json_text(json, "command", replay->command);
    if (replay->has_tried_expandable)
        vrs_json_bool(json, "expandable_segments_fit", replay->expandable_fits);
    else
        vrs_json_text(json, "expandable_segments_fit", NULL);
    vrs_json_object_end(json);
}

static void write_failure(struct vrs_json *json, const struct vrs_memory_report *memory,
                          const struct vrs_failure_report *failure, bool has_times)
{
    vrs_json_object(json, NULL);
    vrs_json_optional(json, "requested_bytes", failure->requested_bytes, failure->requested_bytes);
    vrs_json_text(json, "verdict", vrs_verdict_name(failure->verdict));
    vrs_json_text(json, "explanation", failure->explanation);
    vrs_json_text(json, "remedy", failure->remedy);
    if (failure->verdict == VRS_VERDICT_FRAGMENTATION && memory->replay.command)
        write_citation(json, &memory->replay);
    vrs_json_optional(json, "time_ns", has_times, failure->time_ns);
    vrs_json_text(json, "range", failure->range);
    vrs_json_text(json, "heap", failure->heap);
    vrs_json_text(json, "error", failure->error);
    vrs_json_count(json, "allocated_bytes", failure->allocated_bytes);
    vrs_json_observed(json, "cached_bytes", failure->cached_bytes);
    vrs_json_observed(json, "free_bytes", failure->free_bytes);
    vrs_json_observed(json, "largest_free_bytes", failure->largest_piece_bytes);
    vrs_json_observed(json, "other_processes_bytes", failure->other_processes_bytes);
    vrs_write_account(json, "account", &failure->account, has_times);
    if (failure->knows_held)
        write_sites(json, "held", &failure->held);
    else
        vrs_json_text(json, "held", NULL);
    vrs_json_optional(json, "held_sites_omitted", failure->knows_held, failure->held_sites_omitted);
    vrs_write_stack(json, failure->stack);
    vrs_json_object_end(json);
}

static void write_device(struct vrs_json *json, const char *runtime, const vrs_device_info *device)
{
    vrs_json_text(json, "runtime", runtime);
    vrs_json_optional(json, "device", device->ordinal >= 0, (uint64_t)device->ordinal);
    vrs_json_text(json, "device_uuid", device->uuid);
    vrs_json_text(json, "device_name", device->name);
}

void vrs_write_memory_names(struct vrs_json *json, const struct vrs_memory_report *memory)
{
    vrs_json_text(json, "space", vrs_space_name(memory->space));
    write_device(json, memory->runtime, &memory->device);
}

void vrs_write_process_names(struct vrs_json *json, const vrs_process_info *info)
{
    vrs_json_text(json, "host", info->host);
    vrs_json_optional(json, "pid", info->pid >= 0, (uint64_t)info->pid);
    vrs_json_optional(json, "rank", info->rank >= 0, (uint64_t)info->rank);
}

static void write_timeline(struct vrs_json *json, const struct vrs_memory_report *memory,
                           bool has_times)
{
    const struct vrs_timeline *timeline = memory->timeline;
    vrs_json_object(json, "timeline");
    vrs_json_optional(json, "start_ns", has_times, timeline->start_ns);
    vrs_json_optional(json, "bucket_ns", has_times, timeline->bucket_ns);
    vrs_json_array(json, "allocated_bytes");
    for (size_t i = 0; i < timeline->count; i++)
        vrs_json_count(json, NULL, timeline->buckets[i].allocated_bytes);
    vrs_json_array_end(json);
    vrs_json_object_end(json);
}

static void write_ranges(struct vrs_json *json, const struct vrs_memory_report *memory)
{
    vrs_json_array(json, "ranges");
    vrs_array_each(range, &memory->ranges) {
        vrs_json_object(json, NULL);
        vrs_json_text(json, "name", range->name);
        vrs_json_count(json, "entries", range->entries);
        vrs_json_count(json, "peak_allocated_bytes", range->peak_allocated_bytes);
        vrs_json_signed(json, "net_bytes", range->net_bytes);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

static void write_opaque_pools(struct vrs_json *json, const struct vrs_memory_report *memory)
{
    vrs_json_array(json, "opaque_pools");
    vrs_array_each(pool, &memory->opaque_pools) {
        vrs_json_object(json, NULL);
        vrs_json_text(json, "library", pool->library);
        vrs_json_count(json, "peak_bytes", pool->peak_bytes);
        vrs_json_count(json, "final_bytes", pool->final_bytes);
        vrs_json_text(json, "remedy", pool->remedy);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

static void write_memory(struct vrs_json *json, const struct vrs_memory_report *memory,
                         bool has_times)
{
    vrs_json_object(json, NULL);
    vrs_write_memory_names(json, memory);
    vrs_json_optional(json, "capacity_bytes", memory->device.capacity_bytes,
                      memory->device.capacity_bytes);
    vrs_json_optional(json, "allocations", memory->has_history, memory->allocations);
    vrs_json_optional(json, "frees", memory->has_history, memory->frees);
    vrs_json_observed(json, "peak_allocated_bytes", memory->peak_allocated);
    vrs_json_observed(json, "peak_reserved_bytes", memory->peak_reserved);
    vrs_json_observed(json, "final_allocated_bytes", memory->final_allocated);
    vrs_json_observed(json, "final_reserved_bytes", memory->final_reserved);
    vrs_json_observed(json, "unexplained_bytes", memory->unexplained);
    vrs_write_account(json, "account_at_peak", &memory->account_at_peak, has_times);
    vrs_write_account(json, "account_at_end", &memory->account_at_end, has_times);
    vrs_json_bool(json, "sizes_rounded", memory->is_rounded);
    vrs_json_optional(json, "peak_time_ns", has_times && memory->at_peak.count,
                      memory->peak_time_ns);
    vrs_json_text(json, "peak_range", memory->peak_range);
    write_ranges(json, memory);
    write_opaque_pools(json, memory);
    write_sites(json, "at_peak", &memory->at_peak);
    write_sites(json, "outstanding", &memory->outstanding);
    write_sites(json, "outstanding_segments", &memory->outstanding_segments);
    write_growth(json, memory, has_times);
    write_sites(json, "churn", &memory->churn);
    write_sites(json, "freed_twice", &memory->double_frees);
    vrs_json_count(json, "double_frees", memory->double_frees.total.blocks);
    vrs_json_count(json, "unknown_frees", memory->unknown_frees);
    vrs_json_count(json, "untracked_frees", memory->untracked_frees);
    vrs_json_count(json, "reclaimed_bytes", memory->reclaimed.bytes);
    vrs_json_count(json, "borrowed_blocks", memory->borrowed.blocks);
    vrs_json_count(json, "borrowed_bytes", memory->borrowed.bytes);
    vrs_json_count(json, "peak_borrowed_bytes", memory->borrowed_peak_bytes);
    vrs_json_array(json, "failures");
    vrs_array_each(failure, &memory->failures)
        write_failure(json, memory, failure, has_times);
    vrs_json_array_end(json);
    vrs_json_count(json, "failures_omitted", memory->failures_omitted);
    vrs_json_count(json, "recovered_failures", memory->recoveries);
    write_timeline(json, memory, has_times);
    vrs_json_object_end(json);
}

static void write_direction(struct vrs_json *json, vrs_direction direction)
{
    vrs_json_text(json, "direction", vrs_direction_name(direction));
}

static void write_works(struct vrs_json *json, const char *key, const struct vrs_works *works,
                        vrs_activity_kind kind)
{
    vrs_json_array(json, key);
    vrs_array_each(work, works) {
        vrs_json_object(json, NULL);
        vrs_json_text(json, "name", work->name);
        vrs_json_count(json, "count", work->count);
        vrs_json_count(json, "total_ns", work->total_ns);
        if (kind != VRS_ACTIVITY_KERNEL)
            vrs_json_optional(json, "bytes", work->bytes, work->bytes);
        if (kind == VRS_ACTIVITY_COPY)
            write_direction(json, work->direction);
        vrs_write_stack(json, work->stack);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

static void write_activity(struct vrs_json *json, const struct vrs_activity_report *activity)
{
    bool knows_all = activity->knows_kernels && activity->knows_copies;
    vrs_json_object(json, NULL);
    write_device(json, activity->device.runtime, &activity->device);
    vrs_json_optional(json, "kernels", activity->knows_kernels, activity->kernels.runs);
    vrs_json_optional(json, "copies", activity->knows_copies, activity->copies.runs);
    vrs_json_optional(json, "memsets", activity->knows_copies, activity->memsets.runs);
    vrs_json_count(json, "span_ns", activity->span_ns);
    vrs_json_optional(json, "useful_ns", activity->knows_kernels, activity->useful_ns);
    vrs_json_optional(json, "collective_ns", activity->knows_kernels, activity->collective_ns);
    vrs_json_optional(json, "communication_ns", knows_all, activity->communication_ns);
    vrs_json_optional(json, "idle_ns", knows_all, activity->idle_ns);
    write_works(json, "top_kernels", &activity->kernels, VRS_ACTIVITY_KERNEL);
    write_works(json, "top_copies", &activity->copies, VRS_ACTIVITY_COPY);
    write_works(json, "top_memsets", &activity->memsets, VRS_ACTIVITY_MEMSET);
    vrs_json_object_end(json);
}

static void write_traffic(struct vrs_json *json, const struct vrs_traffic *traffic)
{
    vrs_json_count(json, "copies", traffic->copies);
    vrs_json_optional(json, "bytes", traffic->bytes || !traffic->copies, traffic->bytes);
    vrs_json_optional(json, "total_ns", traffic->total_ns || !traffic->copies, traffic->total_ns);
    write_rate(json, "bytes_per_second", traffic->rated_ns,
               traffic->rated_ns ? vrs_bytes_per_second(traffic) : 0);
    vrs_json_count(json, "unsized_copies", traffic->unsized);
    vrs_json_count(json, "untimed_copies", traffic->untimed);
}

static void write_habit(struct vrs_json *json, const char *key, bool is_known,
                        const struct vrs_traffic *traffic)
{
    if (!is_known) {
        vrs_json_text(json, key, NULL);
        return;
    }
    vrs_json_object(json, key);
    write_traffic(json, traffic);
    vrs_json_object_end(json);
}

static void write_ends(struct vrs_json *json, const char *key, const struct vrs_copy_ends *ends)
{
    vrs_json_array(json, key);
    vrs_array_each(blocks, ends) {
        vrs_json_object(json, NULL);
        vrs_write_memory_names(json, blocks->memory);
        write_traffic(json, &blocks->traffic);
        vrs_write_stack(json, blocks->stack);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

static void write_transfer(struct vrs_json *json, const struct vrs_transfer *transfer)
{
    vrs_json_object(json, NULL);
    vrs_json_text(json, "name", transfer->name);
    write_direction(json, transfer->direction);
    vrs_json_text(json, "host_memory", vrs_endpoint_name(transfer->host_memory));
    write_traffic(json, &transfer->all);
    write_habit(json, "repeats", transfer->knows_habits, &transfer->repeats);
    write_habit(json, "round_trips", transfer->knows_habits, &transfer->round_trips);
    write_ends(json, "sources", &transfer->sources);
    write_ends(json, "destinations", &transfer->destinations);
    vrs_write_stack(json, transfer->stack);
    vrs_json_object_end(json);
}

void vrs_write_texts(struct vrs_json *json, const char *key, const char *const *texts, size_t count)
{
    vrs_json_array(json, key);
    for (size_t i = 0; i < count; i++)
        vrs_json_text(json, NULL, texts[i]);
    vrs_json_array_end(json);
}

static void write_process(struct vrs_json *json, const struct vrs_process_report *process)
{
    const vrs_process_info *info = &process->info;
    bool has_times = !(info->flags & VRS_PROCESS_NO_TIMES);
    vrs_json_object(json, NULL);
    vrs_write_process_names(json, info);
    vrs_json_optional(json, "parent_pid", info->parent_pid >= 0, (uint64_t)info->parent_pid);
    vrs_json_text(json, "program", info->program);
    vrs_json_text(json, "trace", process->path);
    vrs_json_text(json, "format", info->format);
    vrs_json_bool(json, "excerpt", info->flags & VRS_PROCESS_EXCERPT);
    vrs_json_bool(json, "complete", process->is_complete);
    vrs_json_text(json, "ending",
                  (const char *[]){"killed", "exited", "exec", "running", "unknown"}[info->ending]);
    vrs_json_optional(json, "signal", info->signal, info->signal);
    vrs_json_count(json, "events", process->events);
    vrs_json_optional(json, "lost_events", !info->has_uncounted_loss, info->lost_events);
    vrs_json_optional(json, "folded_until_ns", process->folded.is_folded,
                      process->folded.horizon_ns);
    vrs_json_count(json, "folded_events", process->folded.events);
    vrs_json_count(json, "range_entries_omitted", process->omitted_range_entries);
    vrs_write_texts(json, "warnings", process->warnings.items, process->warnings.count);
    vrs_json_array(json, "memories");
    vrs_array_each(memory, &process->memories)
        write_memory(json, memory, has_times);
    vrs_json_array_end(json);
    if (process->activity.count) {
        vrs_json_array(json, "activity");
        vrs_array_each(activity, &process->activity)
            write_activity(json, activity);
        vrs_json_array_end(json);
    }
    if (process->transfers.count) {
        vrs_json_array(json, "transfers");
        vrs_array_each(transfer, &process->transfers)
            write_transfer(json, transfer);
        vrs_json_array_end(json);
    }
    vrs_json_object_end(json);
}

static void write_rating(struct vrs_json *json, const struct vrs_rating *rating)
{
    bool has_work = rating->knows_devices;
    vrs_json_observed(json, "device_offload", rating->device_offload);
    vrs_json_observed(json, "parallel", rating->parallel);
    vrs_json_observed(json, "load_balance", rating->load_balance);
    vrs_json_observed(json, "communication", rating->communication);
    vrs_json_observed(json, "orchestration", rating->orchestration);
    vrs_json_optional(json, "elapsed_ns", rating->knows_time, rating->elapsed_ns);
    vrs_json_optional(json, "host_ns", rating->knows_host, rating->host_ns);
    vrs_json_optional(json, "runtime_ns", rating->knows_host, rating->runtime_ns);
    vrs_json_optional(json, "useful_ns", has_work, rating->useful_ns);
    vrs_json_optional(json, "communication_ns", rating->knows_copies, rating->communication_ns);
    vrs_json_optional(json, "max_useful_ns", has_work, rating->max_useful_ns);
    vrs_json_optional(json, "max_busy_ns", rating->knows_copies, rating->max_busy_ns);
}

static void write_efficiency(struct vrs_json *json, const struct vrs_efficiency *efficiency)
{
    vrs_json_object(json, "efficiency");
    write_rating(json, &efficiency->run);
    vrs_json_optional(json, "devices", efficiency->devices, efficiency->devices);
    vrs_json_array(json, "ranges");
    vrs_array_each(range, &efficiency->ranges) {
        vrs_json_object(json, NULL);
        vrs_json_text(json, "name", range->name);
        vrs_json_count(json, "entries", range->entries);
        write_rating(json, &range->rating);
        vrs_json_observed(json, "overrun", range->overrun);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
    vrs_json_count(json, "range_entries_omitted", efficiency->omitted_entries);
    vrs_json_object_end(json);
}

void vrs_write_report(struct vrs_json *json, const char *key, const struct vrs_report *report)
{
    vrs_json_object(json, key);
    vrs_json_text(json, "schema", "vramscope.report/1");
    vrs_write_texts(json, "warnings", report->warnings.items, report->warnings.count);
    vrs_json_array(json, "processes");
    vrs_array_each(process, &report->processes)
        write_process(json, process);
    vrs_json_array_end(json);
    write_efficiency(json, &report->efficiency);
    vrs_write_job(json, report->job);
    vrs_json_object_end(json);
}

vrs_status vrs_render_json(const struct vrs_report *report, FILE *out)
{
    struct vrs_json json;
    vrs_json_init(&json, out);
    vrs_write_report(&json, NULL, report);
    return vrs_json_deinit(&json) ? VRS_OK : vrs_out_of_memory();
}
