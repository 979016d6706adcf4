#include "plan/replay/survey.h"

#include "base/error.h"

struct surveyor {
    struct vrs_observer observer;
    struct vrs_survey *survey;
    const struct vrs_memory_report *report;
    struct vrs_map mapped; /* by serial: the segments that are pages of an expandable one */
    uint64_t reserved_bytes;
    struct vrs_reading latest, chosen;
    bool has_begun, has_totals, has_failed;
};

static void surveyor_deinit(struct surveyor *surveyor)
{
    vrs_map_deinit(&surveyor->mapped);
}

void vrs_survey_deinit(struct vrs_survey *survey)
{
    vrs_array_deinit(&survey->inheritance.segments);
    vrs_array_deinit(&survey->inheritance.blocks);
    vrs_map_deinit(&survey->failures);
}

bool vrs_survey_is_tensor_pool(const struct vrs_survey *survey, vrs_id heap)
{
    const vrs_heap_info *info = vrs_trace_heap(survey->findings->trace, heap);
    return info->flags & VRS_HEAP_TENSORS && info->flags & VRS_HEAP_CACHING &&
           info->space == VRS_SPACE_DEVICE;
}

bool vrs_survey_is_failure(const struct vrs_survey *survey, const vrs_event *event)
{
    if (event->type != VRS_EVENT_FAILURE || !event->failure.bytes)
        return false;
    const struct vrs_failure_report *failure =
        vrs_map_get_pointer(&survey->failures, event->time_ns, event->failure.bytes);
    return failure &&
           vrs_same_text(failure->heap,
                         vrs_trace_heap(survey->findings->trace, event->failure.heap)->name);
}

static void check(struct surveyor *surveyor, bool has_memory)
{
    if (!has_memory)
        surveyor->observer.status = vrs_out_of_memory();
}

static void note_kind(struct vrs_survey *survey, bool is_mapped)
{
    if (is_mapped || !survey->recorded)
        survey->recorded = is_mapped ? &vrs_expandable_allocator : &vrs_torch_allocator;
}

static void block_began(struct vrs_observer *observer, const struct vrs_cue *cue,
                        const struct vrs_birth *birth)
{
    struct surveyor *surveyor = (struct surveyor *)observer;
    struct vrs_survey *survey = surveyor->survey;
    const vrs_alloc_event *alloc = &cue->event->alloc;
    if (cue->memory != survey->memory || birth->role == VRS_ROLE_BORROWED)
        return;
    bool is_old = alloc->flags & VRS_BLOCK_PREEXISTING,
         is_segment = birth->role == VRS_ROLE_SEGMENT;
    if (vrs_trace_heap(survey->findings->trace, alloc->heap)->flags & VRS_HEAP_JOINED_LATE)
        survey->was_joined_late = true;
    survey->starts_late |= is_old || survey->was_joined_late;
    survey->ends_in_failure &= is_segment;
    surveyor->has_begun |= !is_old;
    if (is_old && !is_segment && !surveyor->has_begun)
        survey->inherited_bytes += alloc->bytes;
    if (is_segment && !birth->has_address)
        check(surveyor, vrs_map_put(&surveyor->mapped, birth->serial, 0, 1));
    if (!vrs_survey_is_tensor_pool(survey, alloc->heap))
        return;

    survey->has_tensor_pool = true;
    if (is_segment || birth->segment_serial)
        note_kind(survey, vrs_map_get(&surveyor->mapped,
                                      is_segment ? birth->serial : birth->segment_serial, 0));
    struct vrs_request request = vrs_request_of(cue, birth);
    if (surveyor->has_begun || !request.bytes)
        return;
    request.address = is_segment ? alloc->block : request.address; /* pages are named by theirs */
    survey->inheritance.reserved_bytes += is_segment ? request.bytes : 0;
    check(surveyor, is_segment ? vrs_array_push(&survey->inheritance.segments, request)
                               : vrs_array_push(&survey->inheritance.blocks, request));
}

static void block_ended(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial,
                        enum vrs_fate fate)
{
    (void)fate;
    struct surveyor *surveyor = (struct surveyor *)observer;
    surveyor->has_begun |= cue->memory == surveyor->survey->memory;
    vrs_map_take(&surveyor->mapped, serial, 0);
}

static void level_changed(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct surveyor *surveyor = (struct surveyor *)observer;
    struct vrs_survey *survey = surveyor->survey;
    if (cue->memory != survey->memory)
        return;
    surveyor->reserved_bytes = cue->level.reserved_bytes;
    if (cue->event->type == VRS_EVENT_HEAP_TOTALS && !surveyor->has_totals &&
        vrs_survey_is_tensor_pool(survey, cue->event->totals.heap)) {
        surveyor->has_totals = true;
        if (survey->starts_late && !survey->inheritance.segments.count)
            survey->inheritance.reserved_bytes =
                vrs_min(cue->event->totals.reserved_bytes, VRS_LARGEST_BLOCK);
    }
}

static bool is_of_memory(const struct surveyor *surveyor, const vrs_sample_event *sample)
{
    const struct vrs_memory_report *memory = surveyor->report;
    const vrs_device_info *device =
        vrs_trace_device(surveyor->survey->findings->trace, sample->device);
    return memory->space == VRS_SPACE_DEVICE && (vrs_are_one_device(device, &memory->device) ||
                                                 (device->ordinal == memory->device.ordinal &&
                                                  vrs_same_text(device->runtime, memory->runtime)));
}

static void other_event(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct surveyor *surveyor = (struct surveyor *)observer;
    const vrs_event *event = cue->event;
    if (vrs_survey_is_failure(surveyor->survey, event)) {
        surveyor->has_failed = surveyor->survey->ends_in_failure = true;
        surveyor->chosen = surveyor->latest;
    }
    if (event->type != VRS_EVENT_SAMPLE || !is_of_memory(surveyor, &event->sample) ||
        !(event->sample.known & VRS_SAMPLE_FREE))
        return;
    struct vrs_reading reading = {event->sample, event->time_ns, surveyor->reserved_bytes};
    if (!(reading.sample.known & VRS_SAMPLE_OTHERS)) { /* a second back end may know less */
        reading.sample.known |= surveyor->latest.sample.known & VRS_SAMPLE_OTHERS;
        reading.sample.others_bytes = surveyor->latest.sample.others_bytes;
    }
    surveyor->latest = reading;
    if (!surveyor->has_failed && reading.reserved_bytes >= surveyor->chosen.reserved_bytes)
        surveyor->chosen = reading;
}

static struct vrs_observed sampled(bool is_known, uint64_t bytes, const char *lack)
{
    return is_known ? vrs_observed_bytes(bytes, VRS_OBSERVATIONAL, "the driver's sample")
                    : vrs_unavailable(lack);
}

static struct vrs_device_room measure_room(const struct surveyor *surveyor)
{
    const struct vrs_memory_report *memory = surveyor->report;
    const vrs_sample_event *sample = &surveyor->chosen.sample;
    uint64_t capacity_bytes = memory->space != VRS_SPACE_DEVICE     ? 0
                              : sample->known & VRS_SAMPLE_CAPACITY ? sample->capacity_bytes
                                                                    : memory->device.capacity_bytes;
    /* Free bytes tell the room only beside all that was reserved. */
    bool knows_room = sample->known && memory->peak_reserved.status == VRS_AVAILABLE;
    return (struct vrs_device_room){
        capacity_bytes ? vrs_observed_bytes(capacity_bytes, VRS_EXACT, "the device's capacity")
                       : vrs_unavailable("the trace does not hold the device's capacity"),
        sampled(knows_room, vrs_saturating_add(sample->free_bytes, surveyor->chosen.reserved_bytes),
                "the trace holds no sample of free memory"),
        memory->unexplained,
        sampled(sample->known & VRS_SAMPLE_OTHERS, sample->others_bytes,
                "other processes were not measured"),
    };
}

static int by_address(const void *a, const void *b)
{
    const struct vrs_request *left = a, *right = b;
    return vrs_order(left->address, right->address) ?: vrs_order(left->serial, right->serial);
}

vrs_status vrs_survey_take(const struct vrs_findings *findings, size_t memory,
                           struct vrs_survey *survey)
{
    VRS_SCOPED(surveyor_deinit)
    struct surveyor surveyor = {
        {block_began, block_ended, .level_changed = level_changed, .other_event = other_event},
        survey,
        &findings->report->memories.items[memory]};
    survey->findings = findings;
    survey->memory = memory;
    vrs_array_each(failure, &surveyor.report->failures)
        if (failure->verdict != VRS_VERDICT_RECOVERED &&
            !vrs_map_put(&survey->failures, failure->time_ns, failure->requested_bytes,
                         (uintptr_t)failure))
            return vrs_out_of_memory();
    vrs_status status = vrs_play_back(findings, &surveyor.observer);
    vrs_array_sort(&survey->inheritance.segments, by_address);
    vrs_array_sort(&survey->inheritance.blocks, by_address);
    survey->device = measure_room(&surveyor);
    return status;
}
