/* Follows the blocks that hold one address, to tell which calls concern it. */
#pragma once

#include "calls/call.h"

struct vrs_watched_block {
    vrs_id heap;
    uint64_t id, start, bytes; /* a handle is its own start, and has 1 byte */
};

/* Set `address` in a zeroed one. */
struct vrs_watch {
    uint64_t address;
    VRS_ARRAY(struct vrs_watched_block) live;
    /* The latest allocation or free of such a block. */
    struct vrs_watched_block changed;
    uint64_t changed_ns, changed_thread;
    bool is_change_fresh; /* its thread has finished no call since */
};

/* What the watch knew when a call returned. */
struct vrs_sighting {
    uint64_t start, bytes; /* the smallest block that held the address; no bytes if none did */
    bool was_changed;      /* the call allocated or freed it */
};

/* It can then watch another trace. */
void vrs_watch_deinit(struct vrs_watch *watch);

/* False when out of memory. */
VRS_MUST_CHECK bool vrs_watch_apply(struct vrs_watch *watch, const vrs_trace *trace,
                                    const vrs_event *event);

struct vrs_sighting vrs_watch_sight(struct vrs_watch *watch, const char *function,
                                    const struct vrs_call *call);
