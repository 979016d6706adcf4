/* What other allocators would have reserved for a recorded run, as plain data for the renderers. */
#pragma once

#include "plan/replay/trials.h"

struct vrs_replay_options {
    const struct vrs_allocator *const *allocators; /* at most VRS_ALLOCATORS */
    size_t allocator_count;
    bool has_capacity;
    uint64_t capacity_bytes;
    /* These choose the memory. Each is -1 or NULL for any. */
    int64_t pid, rank, device;
    const char *space, *runtime;
};

struct vrs_allocator_outcome {
    const struct vrs_allocator *allocator;
    /* Under the capacity if it fits; otherwise what it takes with none. UINT64_MAX if that is more
     * than addresses can hold. */
    uint64_t peak_bytes, unlimited_peak_bytes;
    bool fits; /* this and the next two mean something only with a capacity */
    struct vrs_misfit misfit;
    const vrs_stack *stack; /* of the misfit */
};

/* The model of the recorded allocator, beside the recording. */
struct vrs_model_check {
    const struct vrs_allocator *allocator; /* NULL if we have no model of it */
    enum vrs_segment_order order;
    uint64_t peak_bytes;
    int64_t error_bytes;
    uint64_t requests, agreements;
};

enum {
    VRS_MAX_DOUBTS = 8
};

struct vrs_replay {
    const struct vrs_memory_report *memory;
    uint64_t requests, failed_requests, beside_peak_bytes;
    uint64_t inherited_bytes, inherited_segment_bytes;
    bool knows_inherited, knows_inherited_segments; /* if not, the replay starts from none */
    struct vrs_device_room device;
    struct vrs_observed capacity; /* what the allocators may reserve */
    bool was_capacity_given;
    struct vrs_model_check check;
    struct {
        struct vrs_allocator_outcome items[VRS_ALLOCATORS];
        size_t count;
    } outcomes;
    struct {
        const char *items[VRS_MAX_DOUBTS];
        size_t count;
    } doubts; /* why the outcomes are only estimates */
};

/* Replays one memory of a process that is being visited. */
vrs_status vrs_replay_memory(const struct vrs_findings *findings, size_t memory,
                             const struct vrs_replay_options *options, struct vrs_replay *out);

/* Visits a report's processes, and replays the memory that the options choose: of several, the one
 * that failed, or else the largest, a device's before the host's. */
struct vrs_replayer {
    struct vrs_visitor visitor;
    const struct vrs_replay_options *options;
    struct vrs_replay replay; /* points into the report */
    size_t memories;
};

void vrs_replayer_init(struct vrs_replayer *replayer, const struct vrs_replay_options *options);

/* Once the report is built: fails if nothing was replayed. */
vrs_status vrs_replayer_finish(const struct vrs_replayer *replayer);

const struct vrs_process_report *vrs_replayed_process(const struct vrs_report *report,
                                                      const struct vrs_replay *replay);

/* A view of the report with only that process, or with all if nothing was replayed. */
struct vrs_report vrs_replayed_part(const struct vrs_report *report,
                                    const struct vrs_replay *replay);

/* The lower bound counts as an allocator only if it was asked for alone. */
bool vrs_replay_counts(const struct vrs_replay *replay,
                       const struct vrs_allocator_outcome *outcome);

/* Whether any that counts fits. */
bool vrs_replay_has_fit(const struct vrs_replay *replay);

/* The command that replays this memory. NULL when out of memory. */
const char *vrs_replay_command(const struct vrs_process_report *process,
                               const struct vrs_memory_report *memory, struct vrs_arena *arena);

/* For a report: fills in `replay` for each memory that has a verdict of fragmentation. */
extern struct vrs_visitor vrs_replay_citer;
