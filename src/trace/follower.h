/* Reads a trace while it is being written, a stretch at a time, never going over the same events
 * twice. Several readers can share its definitions, each with a bookmark of its own. */
#pragma once

#include "trace/catalog.h"

/* A zeroed one is at the start. */
struct vrs_bookmark {
    VRS_ARRAY(struct vrs_lane_place) lanes; /* by id */

    /* In a ring, it starts with the folded file of that moment, and goes on where that ends. */
    bool has_begun, was_overtaken;
    uint64_t horizon_ns, folded_end;
};

struct vrs_follower {
    vrs_trace *trace;  /* it has no source of events, and its ending is not filled in */
    const char *path;  /* another way to the file than the trace's path, or NULL */
    bool copies_slots; /* set by the caller, so that a ring cannot overtake it during a reading */
    uint64_t definitions_end;
    struct vrs_writer_identity writer;
    bool is_open; /* then the rest is valid */
    struct vrs_container container;
    vrs_chunk_list chunks;
};

/* Call vrs_follower_deinit whatever this returns. A zeroed follower may be given to that too. */
vrs_status vrs_follower_init(struct vrs_follower *follower, const char *path);
void vrs_follower_deinit(struct vrs_follower *follower);

/* Takes in what has been written by now. Close it whatever this returns: the program that we are
 * in may close a descriptor that is kept. */
vrs_status vrs_follower_open(struct vrs_follower *follower);
void vrs_follower_close(struct vrs_follower *follower);

/* False when out of memory. */
typedef bool vrs_event_fn(void *context, const vrs_event *event);

/* Visits the events from the bookmark up to a time, and moves it past them. For that time to be no
 * later than the opening makes sure that no event comes without its causes. All readers see one
 * order, wherever they pause, if each gets to the same time before the next opening. */
vrs_status vrs_follower_read(struct vrs_follower *follower, struct vrs_bookmark *bookmark,
                             uint64_t until_ns, vrs_event_fn *visit, void *context);

/* Whether a ring has folded events that the bookmark has not come to. Reading on would skip them,
 * so start again with a new one. */
bool vrs_follower_has_overtaken(const struct vrs_follower *follower,
                                const struct vrs_bookmark *bookmark);
