/*
 * Which stream may use which free memory. A lane holds what one stream has freed, and an event that
 * lies behind all the work on it. The event is recorded with every free, since the stream may be
 * gone by the time that another wants the memory. No stream is touched outside its caller's call.
 */
#pragma once

#include "resource/pieces.h"

#include <vramscope/resource.h>

/* The stream of a call. Where a function takes a pointer to one, NULL stands for the host: for
 * memory that no work uses. */
struct vrs_caller {
    vrs_stream stream;
    uint64_t id;
};

struct vrs_stream_lane {
    struct vrs_stream_lane *next; /* less recently used */
    uint64_t id;
    void *event;
    bool is_unmarked; /* recording failed, so only its own stream may use it */
    bool is_closed;   /* its stream has left it, and its event stays as it is */
    unsigned waiters; /* threads that wait for the event without the lock */
    struct vrs_free_pieces pieces;
};

struct vrs_lanes {
    /* These two are read without the lock, so they keep clear of what is written under it. */
    _Alignas(VRS_CACHE_LINE) const vrs_stream_ops *ops; /* NULL if all memory is always idle */
    void *state;
    _Alignas(VRS_CACHE_LINE) struct vrs_stream_lane *first;
    size_t count;
    struct vrs_stream_lane idle; /* what any stream may use at once */
};

VRS_MUST_CHECK bool vrs_lanes_init(struct vrs_lanes *lanes, const vrs_resource *upstream,
                                   enum vrs_fit fit);

/* Waits for the work on all free memory. */
void vrs_lanes_deinit(struct vrs_lanes *lanes);

/* The caller's lane, which then is the first; NULL if it has none. */
struct vrs_stream_lane *vrs_lanes_search(struct vrs_lanes *lanes, const struct vrs_caller *caller);

/* A lane for a caller that has none. NULL when out of memory. */
struct vrs_stream_lane *vrs_lanes_open(struct vrs_lanes *lanes, const struct vrs_caller *caller);

/* For a lane that is empty and has no waiters. */
void vrs_lanes_drop(struct vrs_lanes *lanes, struct vrs_stream_lane *lane);

/* Makes the caller's stream wait for the lane, if it has to. False if that cannot be done. */
VRS_MUST_CHECK bool vrs_lanes_wait(const struct vrs_lanes *lanes,
                                   const struct vrs_stream_lane *lane,
                                   const struct vrs_caller *caller);

static inline struct vrs_caller vrs_lanes_caller(const struct vrs_lanes *lanes, vrs_stream stream)
{
    const vrs_stream_ops *ops = lanes->ops;
    return (struct vrs_caller){stream, ops && ops->identify ? ops->identify(lanes->state, stream)
                                                            : (uintptr_t)stream};
}

static inline bool vrs_lane_belongs_to(const struct vrs_stream_lane *lane,
                                       const struct vrs_caller *caller)
{
    return lane->id == caller->id && !lane->is_closed;
}

static inline bool vrs_lane_is_empty(const struct vrs_stream_lane *lane)
{
    return !lane->pieces.used_words;
}

static inline struct vrs_stream_lane *vrs_lanes_find(struct vrs_lanes *lanes,
                                                     const struct vrs_caller *caller)
{
    if (!lanes->ops || !caller)
        return &lanes->idle;
    return likely(lanes->first && vrs_lane_belongs_to(lanes->first, caller))
               ? lanes->first
               : vrs_lanes_search(lanes, caller);
}

/* Moves the event of the caller's lane behind all that its stream has been given so far. A failure
 * keeps the lane from other streams until this one is used again, so it is worth a second try. */
static inline void vrs_lanes_mark(const struct vrs_lanes *lanes, struct vrs_stream_lane *lane,
                                  const struct vrs_caller *caller)
{
    if (lane == &lanes->idle)
        return;
    for (int tries = 2; tries--;) {
        lane->is_unmarked = lanes->ops->record(lanes->state, caller->stream, &lane->event);
        if (likely(!lane->is_unmarked))
            break;
    }
}
