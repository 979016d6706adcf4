/* A plan: a graph, the state of its caches, and what has been worked out for that state. */
#pragma once

#include "plan/graph/schedule.h"

/* Memory from a resource, which a cache and any number of results may share. */
struct vrs_plan_block {
    atomic_size_t references;
    vrs_resource *resource;
    vrs_stream stream;
    void *data; /* NULL for 0 bytes */
    size_t bytes;
};

vrs_status vrs_plan_block_create(vrs_resource *resource, size_t bytes, vrs_stream stream,
                                 struct vrs_plan_block **out);
struct vrs_plan_block *vrs_plan_block_retain(struct vrs_plan_block *block);

/* Takes a pointer to NULL, and leaves one. */
void vrs_plan_block_release(struct vrs_plan_block **block);

struct vrs_arena_layout {
    size_t alignment; /* 0 until there is a layout */
    uint64_t bytes, lower_bound_bytes;
    VRS_ARRAY(uint64_t) offsets; /* by storage */
};

struct vrs_plan {
    atomic_size_t references;
    vrs_graph *graph;
    bool has_schedule;
    struct vrs_schedule schedule;
    struct vrs_arena_layout arena;
    struct vrs_plan_block *caches[];
};

/* Bring `schedule`, and the second `arena` too, up to date with the caches. */
vrs_status vrs_plan_update(vrs_plan *plan);
vrs_status vrs_plan_update_arena(vrs_plan *plan, size_t alignment);

static inline bool vrs_belongs_in_arena(const struct vrs_storage *storage)
{
    return storage->kind == VRS_STORAGE_OWNED && !storage->cache;
}

static inline void vrs_plan_destroy_at(vrs_plan **plan)
{
    vrs_plan_destroy(*plan);
}
