/*
 * A run of a plan for one state of its caches, as a flat list of steps with nested plans spelled
 * out. The metrics, the arena and the run itself all read it, so they cannot disagree.
 *
 * A tensor lies in a storage, which its views and whatever overwrites it share. A storage that the
 * planner owns lies in a buffer, which later ones of the same size may reuse.
 */
#pragma once

#include "plan/graph/graph.h"

#define VRS_OUTLIVES_RUN SIZE_MAX /* as a last step */

/* Where a plan keeps one cache's memory: NULL while it is empty. */
typedef struct vrs_plan_block **vrs_cache_cell;

enum vrs_storage_kind {
    VRS_STORAGE_OWNED,
    VRS_STORAGE_INPUT,
    VRS_STORAGE_CACHED, /* by an earlier run */
};

struct vrs_storage {
    enum vrs_storage_kind kind;
    size_t number; /* of its buffer or its input */
    uint64_t bytes;
    size_t first_step, last_step;
    size_t reads_left;
    vrs_cache_cell cache; /* that it comes from or will fill; NULL for any other */
};

/* One allocation, unless it has no bytes. Lists of buffers hold an index + 1, and end with 0. */
struct vrs_buffer {
    uint64_t bytes;
    size_t first_step, last_step;
    size_t next; /* among the dead of its size; in a finished schedule, those freed together */
};

struct vrs_placed_tensor {
    const vrs_tensor *tensor;
    size_t storage;
    int64_t offset; /* in elements */
};

struct vrs_scheduled_step {
    const struct vrs_node *node; /* the last of a fused chain */
    size_t first_operation, operation_count;
    size_t first_tensor; /* its inputs, then its outputs */
    size_t input_count;
    size_t workspace;   /* a storage, if the node has one */
    size_t first_freed; /* a list of buffers */
    uint64_t held_bytes;
};

struct vrs_assumption {
    vrs_cache_cell cache;
    bool is_filled;
};

struct vrs_schedule {
    VRS_ARRAY(struct vrs_scheduled_step) steps;
    VRS_ARRAY(const vrs_operation *) operations;
    VRS_ARRAY(struct vrs_placed_tensor) tensors, outputs;
    VRS_ARRAY(struct vrs_storage) storages;
    VRS_ARRAY(struct vrs_buffer) buffers; /* in the order of their first steps */
    VRS_ARRAY(struct vrs_assumption) assumptions;
    uint64_t total_bytes, peak_bytes, output_bytes;
};

/* Fills a zeroed schedule. Call vrs_schedule_deinit whatever this returns. */
vrs_status vrs_schedule_build(struct vrs_schedule *schedule, vrs_plan *plan);
void vrs_schedule_deinit(struct vrs_schedule *schedule);

/* No cache that it depends on has been filled or cleared. */
bool vrs_schedule_is_current(const struct vrs_schedule *schedule);
