#include "plan/replay/replay.h"

#include "base/error.h"

static uint64_t bytes_or_no_limit(struct vrs_observed figure)
{
    return figure.status == VRS_AVAILABLE ? vrs_min((uint64_t)figure.value, VRS_NO_LIMIT)
                                          : VRS_NO_LIMIT;
}

static struct vrs_observed recorded_capacity(const struct vrs_device_room *device)
{
    if (device->room.status == VRS_AVAILABLE)
        return vrs_observed_bytes((uint64_t)device->room.value, VRS_OBSERVATIONAL,
                                  "what was reserved or free on the device");
    if (device->capacity.status == VRS_AVAILABLE && device->driver.status == VRS_AVAILABLE &&
        device->driver.value > 0)
        return vrs_observed_bytes(
            vrs_excess((uint64_t)device->capacity.value, (uint64_t)device->driver.value),
            VRS_OBSERVATIONAL, "the device's capacity, less the driver's own");
    return device->capacity;
}

static struct vrs_model_device recorded_device(const struct vrs_device_room *device)
{
    uint64_t limit_bytes = bytes_or_no_limit(recorded_capacity(device));
    bool knows_size = device->capacity.status == VRS_AVAILABLE;
    return (struct vrs_model_device){knows_size ? bytes_or_no_limit(device->capacity) : limit_bytes,
                                     limit_bytes};
}

/* No trace says which PyTorch made it, and some do not say whether its segments were expandable.
 * So each candidate is tried, and the one that keeps closest to the recording stands for it. */
static vrs_status check_model(const struct vrs_survey *survey, struct vrs_observed recorded_peak,
                              struct vrs_model_check *out)
{
    static const struct vrs_trial candidates[] = {
        {&vrs_torch_allocator, VRS_LOWEST_SEGMENT_FIRST, .inherits = true, .is_check = true},
        {&vrs_torch_allocator, VRS_OLDEST_SEGMENT_FIRST, .inherits = true, .is_check = true},
        {&vrs_expandable_allocator, VRS_OLDEST_SEGMENT_FIRST, .inherits = true, .is_check = true},
    };
    if (!survey->has_tensor_pool || recorded_peak.status != VRS_AVAILABLE)
        return VRS_OK;
    struct vrs_trials trials = {0};
    for (size_t i = 0; i < VRS_COUNT(candidates); i++) {
        if (survey->recorded && survey->recorded != candidates[i].allocator)
            continue;
        trials.items[trials.count] = candidates[i];
        trials.items[trials.count++].device = recorded_device(&survey->device);
    }
    vrs_status status = vrs_trials_run(survey, &trials);
    const struct vrs_trial *best = trials.items;
    for (size_t i = 1; i < trials.count; i++)
        best = trials.items[i].agreements > best->agreements ? &trials.items[i] : best;
    *out = (struct vrs_model_check){best->allocator,
                                    best->order,
                                    best->device.peak_bytes,
                                    (int64_t)best->device.peak_bytes - recorded_peak.value,
                                    trials.requests - trials.failed_requests,
                                    best->agreements};
    return status;
}

static void list_doubts(const struct vrs_survey *survey, struct vrs_replay *replay)
{
    const struct vrs_process_report *process = survey->findings->report;
    const struct vrs_memory_report *memory = replay->memory;
    bool knows_sharers = replay->was_capacity_given || replay->capacity.kind != VRS_EXACT ||
                         replay->capacity.status != VRS_AVAILABLE;
    const char *doubts[VRS_MAX_DOUBTS] = {
        !memory->has_history        ? "the trace holds one moment, and no history"
        : process->folded.is_folded ? "a ring has kept only the latest requests"
        : survey->starts_late       ? "the history starts late"
                                    : NULL,
        memory->is_rounded ? "the recorded sizes are rounded" : NULL,
        survey->ends_in_failure  ? "a failure ended the run, so its later requests are unknown"
        : survey->failures.count ? "a request failed, which may have changed the run's course"
                                 : NULL,
        process->is_complete ? NULL : "the trace stops before the program's end",
        process->lost_memory_events ? "events were lost" : NULL,
        memory->opaque_pools.count ? "a library's own pool hides its requests" : NULL,
        replay->check.error_bytes ? "the model misses the recorded peak" : NULL,
        knows_sharers ? NULL : "what else was on the device is unknown",
    };
    for (size_t i = 0; i < VRS_MAX_DOUBTS; i++)
        if (doubts[i])
            replay->doubts.items[replay->doubts.count++] = doubts[i];
}

static struct vrs_allocator_outcome conclude(const struct vrs_findings *findings,
                                             const struct vrs_trial *unlimited,
                                             const struct vrs_trial *limited)
{
    uint64_t unlimited_bytes = unlimited->has_failed ? UINT64_MAX : unlimited->device.peak_bytes;
    return (struct vrs_allocator_outcome){
        limited->allocator, limited->has_failed ? unlimited_bytes : limited->device.peak_bytes,
        unlimited_bytes,    !limited->has_failed,
        limited->misfit,    vrs_stack_book_get(findings->stacks, limited->misfit.stack),
    };
}

static vrs_status try_allocators(const struct vrs_survey *survey,
                                 const struct vrs_replay_options *options,
                                 struct vrs_replay *replay)
{
    uint64_t limit_bytes = bytes_or_no_limit(replay->capacity);
    struct vrs_model_device devices[] = {
        {VRS_NO_LIMIT, VRS_NO_LIMIT},
        replay->was_capacity_given ? (struct vrs_model_device){limit_bytes, limit_bytes}
                                   : recorded_device(&survey->device),
    };
    size_t each = limit_bytes < VRS_NO_LIMIT ? 2 : 1;
    struct vrs_trials trials = {0};
    for (size_t i = 0; i < options->allocator_count; i++) {
        const struct vrs_allocator *allocator = options->allocators[i];
        for (size_t j = 0; j < each; j++)
            trials.items[trials.count++] =
                (struct vrs_trial){allocator, replay->check.order,
                                   allocator == replay->check.allocator, .device = devices[j]};
    }
    vrs_status status = vrs_trials_run(survey, &trials);
    for (size_t i = 0; i < trials.count; i += each)
        replay->outcomes.items[replay->outcomes.count++] =
            conclude(survey->findings, &trials.items[i], &trials.items[i + each - 1]);
    replay->requests = trials.requests;
    replay->failed_requests = trials.failed_requests;
    replay->beside_peak_bytes = trials.beside_peak_bytes;
    return status;
}

vrs_status vrs_replay_memory(const struct vrs_findings *findings, size_t memory,
                             const struct vrs_replay_options *options, struct vrs_replay *out)
{
    VRS_SCOPED(vrs_survey_deinit) struct vrs_survey survey = {0};
    vrs_status status = vrs_survey_take(findings, memory, &survey);
    if (status != VRS_OK)
        return status;
    *out = (struct vrs_replay){
        &findings->report->memories.items[memory],
        .inherited_bytes = survey.inherited_bytes,
        .inherited_segment_bytes = survey.inheritance.reserved_bytes,
        .knows_inherited = survey.inherited_bytes || !survey.was_joined_late,
        .knows_inherited_segments = survey.inheritance.reserved_bytes || !survey.starts_late,
        .device = survey.device,
        .capacity = options->has_capacity
                        ? vrs_observed_bytes(options->capacity_bytes, VRS_EXACT, "--capacity")
                        : recorded_capacity(&survey.device),
        .was_capacity_given = options->has_capacity,
    };
    status = check_model(&survey, out->memory->peak_reserved, &out->check)
                 ?: try_allocators(&survey, options, out);
    list_doubts(&survey, out);
    return status;
}

bool vrs_replay_counts(const struct vrs_replay *replay, const struct vrs_allocator_outcome *outcome)
{
    return outcome->allocator != &vrs_lower_bound_allocator || replay->outcomes.count == 1;
}

bool vrs_replay_has_fit(const struct vrs_replay *replay)
{
    for (size_t i = 0; i < replay->outcomes.count; i++)
        if (replay->outcomes.items[i].fits && vrs_replay_counts(replay, &replay->outcomes.items[i]))
            return true;
    return false;
}
