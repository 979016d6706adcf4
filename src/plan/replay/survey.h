/* A first look at one memory's events, for what a replay must know before it begins. */
#pragma once

#include "pass/playback.h"
#include "plan/replay/allocator.h"

/* What the driver said at the last failure, or else when most was reserved. */
struct vrs_device_room {
    struct vrs_observed capacity; /* the whole device's */
    struct vrs_observed room;     /* what was free or reserved in this memory */
    struct vrs_observed driver;   /* the process's context and code */
    struct vrs_observed others;   /* other processes' */
};

struct vrs_survey {
    const struct vrs_findings *findings;
    size_t memory; /* its place in the report */
    struct vrs_inheritance inheritance;
    uint64_t inherited_bytes; /* of the blocks of any heap that are older than the history */
    struct vrs_device_room device;
    struct vrs_map failures; /* by time and bytes: the final ones' reports */
    bool has_tensor_pool;    /* then only that pool's blocks go through the allocators */
    const struct vrs_allocator *recorded; /* NULL unless the pool's segments tell */
    bool starts_late, ends_in_failure;
    bool was_joined_late; /* it starts late, and may not say what was there */
};

/* Fills a zeroed survey. Call vrs_survey_deinit whatever this returns. */
vrs_status vrs_survey_take(const struct vrs_findings *findings, size_t memory,
                           struct vrs_survey *survey);
void vrs_survey_deinit(struct vrs_survey *survey);

bool vrs_survey_is_tensor_pool(const struct vrs_survey *survey, vrs_id heap);

/* Whether an event is a request to this memory that failed for good, and has a size. */
bool vrs_survey_is_failure(const struct vrs_survey *survey, const vrs_event *event);

static inline struct vrs_request vrs_request_of(const struct vrs_cue *cue,
                                                const struct vrs_birth *birth)
{
    const vrs_alloc_event *alloc = &cue->event->alloc;
    return (struct vrs_request){alloc->bytes, alloc->stream, birth->has_address ? alloc->block : 0,
                                birth->serial};
}
