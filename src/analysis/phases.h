/* Which named ranges each thread is inside. A phase is one visit to a range. It is freed as soon as
 * nothing holds it, so a program may give every step a name of its own. */
#pragma once

#include "base/arena.h"
#include "base/map.h"

#include <vramscope/event.h>

struct vrs_phase {
    struct vrs_phase *earlier; /* while open: in its thread's stack, or among the paired ones */
    struct vrs_phase *later;   /* among the paired ones */
    struct vrs_range *range;   /* the caller's; may be NULL */
    uint64_t serial, thread;
    uint64_t end_ns; /* UINT64_MAX while it is open */
    size_t holders;
    char name[];
};

/* The phases that a thread was inside at one moment, innermost first. */
struct vrs_whereabouts {
    size_t holders, count;
    struct vrs_phase *phases[];
};

/* A zeroed one is empty. */
struct vrs_phases {
    struct vrs_map innermost; /* of those that nest, by thread */
    struct vrs_map paired;    /* by id */
    struct vrs_phase *latest_paired;
    uint64_t main_thread, last_serial;
    struct vrs_whereabouts *cached; /* good for `cached_thread` until a phase begins or ends */
    uint64_t cached_thread;
};

void vrs_phases_deinit(struct vrs_phases *phases);

/* Whether a beginning has the id of a phase that is still open. Leave such a one out. */
bool vrs_phases_is_repeat(const struct vrs_phases *phases, const vrs_event *event);

/* False when out of memory. */
VRS_MUST_CHECK bool vrs_phases_begin(struct vrs_phases *phases, const vrs_event *event,
                                     struct vrs_range *range);

/* The phase that an end would end; NULL if there is none. */
const struct vrs_phase *vrs_phases_ended_by(const struct vrs_phases *phases,
                                            const vrs_event *event);

/* Returns the `range` of the phase that ended; NULL if none did. */
struct vrs_range *vrs_phases_end(struct vrs_phases *phases, const vrs_event *event);

/* Makes `*holder` hold the thread's whereabouts, or NULL outside any phase, and lets go of its old
 * ones. A thread is taken to be working for the main one, and failing that for whichever has begun
 * a paired phase. False when out of memory. */
VRS_MUST_CHECK bool vrs_phases_hold(struct vrs_phases *phases, uint64_t thread,
                                    struct vrs_whereabouts **holder);

/* Takes NULL. */
void vrs_whereabouts_release(struct vrs_whereabouts *where);

/* "outer > inner"; NULL for NULL. */
const char *vrs_whereabouts_path(const struct vrs_whereabouts *where, struct vrs_arena *arena);

/* Makes `*holder` hold whereabouts with that path, or NULL for "". False when out of memory. */
VRS_MUST_CHECK bool vrs_whereabouts_from_path(const char *path, struct vrs_whereabouts **holder);
