/* Chooses calls. One must meet every condition, and any one pattern of a list. */
#pragma once

#include "calls/walk.h"

/* Each is a shell's wildcard pattern. */
typedef VRS_ARRAY(const char *) vrs_patterns;

struct vrs_call_filter {
    vrs_patterns functions; /* for the whole name */
    vrs_patterns kernels;   /* for any part of it */
    uint64_t from_ns, to_ns;
    bool has_stream, has_address, has_thread, only_failed;
    uint64_t stream, address, thread;
};

void vrs_call_filter_deinit(struct vrs_call_filter *filter);

bool vrs_call_filter_passes(const struct vrs_call_filter *filter, struct vrs_explainer *explainer,
                            const struct vrs_walked_call *walked);
