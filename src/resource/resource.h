/* The inside of a vrs_resource, and what the library's own resources share. */
#pragma once

#include "base/error.h"
#include "base/locked.h"
#include "base/scope.h"
#include "base/sized.h"

#include <stdatomic.h>
#include <vramscope/resource.h>

struct vrs_resource {
    vrs_resource_ops ops; /* a copy, which saves a load on every call */
    void *state;
    bool is_recorded, shuns_recording;
    vrs_resource *upstream;
    const vrs_resource_ops *kind;
    vrs_resource_info info;
    vrs_stream_ops stream_ops; /* `record` is NULL if there are none */
    vrs_heap *heap;            /* if a recording shows its blocks */
    _Atomic(vrs_heap *) heap_for_failures;
    atomic_size_t references;
};

static inline void vrs_resource_release_at(vrs_resource **resource)
{
    vrs_resource_release(*resource);
}

/* The start of every `create` with an upstream: checks both arguments, and clears `*out`. */
vrs_status vrs_check_stacking(const char *function, const vrs_resource *upstream,
                              vrs_resource **out);

/* vrs_resource_create, which on failure destroys the state too. A NULL state is a lack of memory.
 */
vrs_status vrs_resource_adopt(vrs_resource_options options, vrs_resource **out);

/* vrs_resource_state, which sets the error and logs it if the resource is of another kind. */
void *vrs_state_for(const char *function, const vrs_resource *resource,
                    const vrs_resource_ops *ops);

bool vrs_is_in_allocate(uintptr_t return_address);

static inline bool vrs_is_power_of_two(size_t value)
{
    return value && !(value & (value - 1));
}

static inline void *vrs_duplicate(const void *data, size_t size)
{
    void *copy = malloc(size);
    return copy ? memcpy(copy, data, size) : NULL;
}

/* A struct on the heap with these fields, or NULL. */
#define VRS_NEW(type, ...) ((type *)vrs_duplicate(&(type){__VA_ARGS__}, sizeof(type)))

/* For an adaptor whose state begins with its upstream, and that has nothing to add to a free. */
void vrs_pass_deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream);

static inline vrs_status vrs_adaptor_adopt(const char *name, const vrs_resource_ops *ops,
                                           void *state, vrs_resource *upstream, vrs_resource **out)
{
    return vrs_resource_adopt(
        (vrs_resource_options){.ops = ops, .state = state, .name = name, .upstream = upstream},
        out);
}
