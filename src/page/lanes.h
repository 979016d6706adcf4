/* A process's ranges and device work over time, in bounded space. */
#pragma once

#include "pass/playback.h"

enum {
    VRS_LANE_OF_RANGES = 0 /* beside the values of vrs_activity_kind */
};

/* One range or piece of work, or several that were merged. */
struct vrs_lane_span {
    uint64_t start_ns, end_ns, busy_ns, count, bytes;
    uint64_t longest_ns;
    size_t name; /* of the longest: an index into the names */
};

struct vrs_lane {
    uint64_t kind;
    uint64_t owner;  /* a thread, or a place in the report's activity */
    uint64_t detail; /* a range's depth, or a copy's direction */
    uint64_t grain_ns;
    VRS_ARRAY(struct vrs_lane_span) spans;
};

struct vrs_open_range {
    uint64_t visit, thread, depth, start_ns;
    char *name;
};

/* A zeroed one with `span_limit` set is empty. */
struct vrs_lanes {
    size_t span_limit; /* for each lane */
    VRS_ARRAY(struct vrs_lane) list;
    VRS_ARRAY(char *) names;
    uint64_t spans_omitted, end_ns;
    size_t range_lanes;
    struct vrs_map places, names_by_id, names_by_text;
    VRS_ARRAY(struct vrs_open_range) open;
};

void vrs_lanes_deinit(struct vrs_lanes *lanes);

/* These are false when out of memory. */
VRS_MUST_CHECK bool vrs_lanes_add_work(struct vrs_lanes *lanes, const struct vrs_findings *findings,
                                       const vrs_activity_event *work);
VRS_MUST_CHECK bool vrs_lanes_cross_range(struct vrs_lanes *lanes, const vrs_event *event,
                                          uint64_t visit);

/* Ends the ranges that are still open, and puts all in order. */
VRS_MUST_CHECK bool vrs_lanes_close(struct vrs_lanes *lanes, uint64_t end_ns);

/* Also forgets the names that no span has any more. */
VRS_MUST_CHECK bool vrs_lanes_thin(struct vrs_lanes *lanes, size_t span_limit);
