/* A book that gets its segments from an upstream, and what else the sub-allocators share. */
#pragma once

#include "resource/book.h"
#include "resource/resource.h"

/* No upstream has this much, and below it sizes can be rounded and added to without overflow. */
#define VRS_MOST_BYTES ((size_t)PTRDIFF_MAX + 1 - VRS_ALIGNMENT)

/* A new segment is as large as all the others together, within the two steps. Under a cap it is
 * half of the room that is left. */
struct vrs_growth_rule {
    size_t unit_bytes; /* that segments are multiples of */
    size_t least_step_bytes, most_step_bytes;
    size_t max_bytes; /* 0 for no cap */
};

struct vrs_reservoir {
    struct vrs_book book;
    vrs_resource *self;
    struct vrs_growth_rule rule;
    atomic_size_t claimed_bytes;  /* held, or being asked for */
    atomic_size_t returned_count; /* of segments, ever */
    pthread_mutex_t turn;
};

/* A zeroed state of `size` that begins with a reservoir, whose `self` is yet to be set. NULL when
 * out of memory. */
void *vrs_reservoir_create(size_t size, const vrs_resource *upstream, enum vrs_fit fit,
                           struct vrs_growth_rule rule);

/* Ends a `create` whose state begins with a reservoir: makes the resource and reserves
 * `initial_bytes`. The state is destroyed on failure; a NULL one is a lack of memory. */
vrs_status vrs_reservoir_adopt(vrs_resource_options options, size_t initial_bytes,
                               vrs_resource **out);

/* Serves a request from a new segment, or from what is freed meanwhile. If that fails, it gives its
 * free segments back and tries again. */
vrs_status vrs_reservoir_grow(struct vrs_reservoir *reservoir, const struct vrs_request *request,
                              void **out);

/* These three are vrs_resource_ops for a state that begins with a reservoir. */
void vrs_reservoir_deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream);
vrs_status vrs_reservoir_trim(void *state, size_t keep_bytes);
void vrs_reservoir_destroy(void *state);

/* Threads that lack memory together would each double the reservoir, so they take turns. It is no
 * lock: a failure callback upstream may be waiting for this very thread, so the wait ends. */
struct vrs_turn {
    pthread_mutex_t *mutex; /* NULL if the wait was in vain */
};

struct vrs_turn vrs_turn_begin(struct vrs_reservoir *reservoir);
void vrs_turn_end(const struct vrs_turn *turn);

#define VRS_TAKE_TURN(reservoir)                                             \
    __attribute__((unused)) VRS_SCOPED(vrs_turn_end) struct vrs_turn turn_ = \
        vrs_turn_begin(reservoir)

/* A segment with `bytes` aligned bytes in it, however the upstream aligns. */
vrs_status vrs_span_allocate(vrs_resource *self, size_t bytes, vrs_stream stream,
                             struct vrs_span *out);

/* vrs_resource_adopt for a sub-allocator. */
vrs_status vrs_suballocator_adopt(vrs_resource_options options, vrs_resource **out);

/* The error for a request above VRS_MOST_BYTES. */
vrs_status vrs_too_large(const vrs_resource *self, size_t bytes);

/* Logs a free of `bytes` that met a block of `asked_bytes` instead, or none if that is 0. */
void vrs_log_bad_free(const vrs_resource *self, const void *ptr, size_t bytes, size_t asked_bytes);

static inline vrs_status vrs_reservoir_allocate(struct vrs_reservoir *reservoir, size_t bytes,
                                                size_t asked_bytes, vrs_stream stream, void **out)
{
    struct vrs_request request = {bytes, asked_bytes,
                                  vrs_lanes_caller(&reservoir->book.lanes, stream)};
    *out = vrs_book_take(&reservoir->book, &request);
    return likely(*out) ? VRS_OK : vrs_reservoir_grow(reservoir, &request, out);
}
