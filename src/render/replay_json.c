#include "base/error.h"
#include "render/replay.h"
#include "render/report_json.h"

static void write_place(struct vrs_json *json, const struct vrs_process_report *process,
                        const struct vrs_memory_report *memory)
{
    vrs_write_process_names(json, &process->info);
    vrs_write_memory_names(json, memory);
    vrs_json_observed(json, "recorded_peak_reserved_bytes", memory->peak_reserved);
}

static void write_misfit(struct vrs_json *json, const struct vrs_allocator_outcome *outcome,
                         bool has_times)
{
    const struct vrs_misfit *misfit = &outcome->misfit;
    vrs_json_object(json, "failure");
    vrs_json_optional(json, "request", misfit->number, misfit->number);
    vrs_json_optional(json, "requested_bytes", misfit->bytes, misfit->bytes);
    vrs_json_optional(json, "time_ns", has_times && misfit->number, misfit->time_ns);
    vrs_json_optional(json, "allocated_bytes", misfit->bytes, misfit->live_bytes);
    vrs_json_count(json, "reserved_bytes", misfit->reserved_bytes);
    vrs_json_bool(json, "failed_when_recorded", misfit->was_recorded);
    vrs_write_stack(json, outcome->stack ?: &(vrs_stack){0});
    vrs_json_object_end(json);
}

static void write_outcome(struct vrs_json *json, const struct vrs_replay *replay,
                          const struct vrs_allocator_outcome *outcome, const char *reason,
                          bool has_times)
{
    bool has_capacity = replay->capacity.status == VRS_AVAILABLE;
    vrs_json_object(json, NULL);
    vrs_json_text(json, "name", outcome->allocator->name);
    vrs_json_optional(json, "peak_reserved_bytes", outcome->peak_bytes < UINT64_MAX,
                      outcome->peak_bytes);
    vrs_json_optional(json, "unlimited_peak_reserved_bytes",
                      outcome->unlimited_peak_bytes < UINT64_MAX, outcome->unlimited_peak_bytes);
    if (has_capacity)
        vrs_json_bool(json, "fits", outcome->fits);
    else
        vrs_json_text(json, "fits", NULL);
    vrs_json_text(json, "kind", reason ? "estimated" : "exact");
    vrs_json_text(json, "reason", reason);
    if (has_capacity && !outcome->fits)
        write_misfit(json, outcome, has_times);
    else
        vrs_json_text(json, "failure", NULL);
    vrs_json_object_end(json);
}

static void write_check(struct vrs_json *json, const struct vrs_model_check *check)
{
    if (!check->allocator) {
        vrs_json_text(json, "model_check", NULL);
        return;
    }
    vrs_json_object(json, "model_check");
    vrs_json_text(json, "name", check->allocator->name);
    vrs_json_count(json, "peak_reserved_bytes", check->peak_bytes);
    vrs_json_signed(json, "error_bytes", check->error_bytes);
    vrs_json_count(json, "compared_requests", check->requests);
    vrs_json_count(json, "equal_requests", check->agreements);
    vrs_json_object_end(json);
}

static void write_replay(struct vrs_json *json, const struct vrs_process_report *process,
                         const struct vrs_replay *replay, struct vrs_arena *arena)
{
    const char *reason = NULL;
    for (size_t i = 0; i < replay->doubts.count; i++)
        reason =
            vrs_arena_format(arena, "%s%s%s", reason ?: "", i ? "; " : "", replay->doubts.items[i]);
    vrs_json_array(json, "allocators");
    for (size_t i = 0; i < replay->outcomes.count; i++)
        write_outcome(json, replay, &replay->outcomes.items[i], reason,
                      !(process->info.flags & VRS_PROCESS_NO_TIMES));
    vrs_json_array_end(json);
    write_place(json, process, replay->memory);
    write_check(json, &replay->check);
    vrs_json_observed(json, "capacity_bytes", replay->capacity);
    vrs_json_observed(json, "device_capacity_bytes", replay->device.capacity);
    vrs_json_observed(json, "unexplained_bytes", replay->device.driver);
    vrs_json_observed(json, "other_processes_bytes", replay->device.others);
    vrs_json_count(json, "requests", replay->requests);
    vrs_json_count(json, "failed_requests", replay->failed_requests);
    vrs_json_optional(json, "initial_allocated_bytes", replay->knows_inherited,
                      replay->inherited_bytes);
    vrs_json_optional(json, "initial_reserved_bytes", replay->knows_inherited_segments,
                      replay->inherited_segment_bytes);
    vrs_json_count(json, "peak_bypassing_bytes", replay->beside_peak_bytes);
}

vrs_status vrs_render_replay_json(const struct vrs_report *report, const struct vrs_replay *replay,
                                  FILE *out)
{
    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena arena = {0};
    struct vrs_json json;
    vrs_json_init(&json, out);
    vrs_json_object(&json, NULL);
    vrs_json_text(&json, "schema", "vramscope.replay/1");
    write_replay(&json, vrs_replayed_process(report, replay), replay, &arena);
    vrs_json_array(&json, "other_memories");
    vrs_array_each(process, &report->processes) {
        vrs_array_each(memory, &process->memories) {
            if (memory == replay->memory)
                continue;
            vrs_json_object(&json, NULL);
            write_place(&json, process, memory);
            vrs_json_text(&json, "command", vrs_replay_command(process, memory, &arena));
            vrs_json_object_end(&json);
        }
    }
    vrs_json_array_end(&json);
    vrs_json_object_end(&json);
    return vrs_json_deinit(&json) && !arena.exhausted ? VRS_OK : vrs_out_of_memory();
}
