/* One process at one moment, as plain data. It owns all of it but the places. */
#pragma once

#include "live/places.h"

enum {
    VRS_MAX_SHOWN_FAILURES = 200 /* a process's latest */
};

enum vrs_flow {
    VRS_FLOW_ALLOCATIONS,
    VRS_FLOW_ALLOCATED_BYTES,
    VRS_FLOW_KERNELS,
    VRS_FLOW_COPIES,
    VRS_FLOW_COPIED_BYTES,
    VRS_FLOW_COUNT,
};

struct vrs_live_site {
    const struct vrs_live_place *place;
    struct vrs_tally live;
    uint64_t at_peak_bytes, allocations;
    double allocations_per_second;
};

struct vrs_live_memory {
    size_t id; /* stays the same while the process runs */
    const char *name;
    vrs_space space;
    vrs_device_info device;
    struct vrs_observed allocated, reserved, peak;
    vrs_sample_event sample; /* the driver's latest */
    struct vrs_timeline timeline;
    VRS_LIST(struct vrs_live_site) sites;
};

struct vrs_live_failure {
    const struct vrs_live_place *place;
    const char *memory, *error; /* `error` may be NULL */
    uint64_t time_ns, bytes, allocated_bytes;
    bool was_recovered;
};

struct vrs_live_snapshot {
    const char *name;
    const char *problem; /* why the file cannot be read; else NULL */
    vrs_process_info info;
    uint64_t now_ns;
    uint64_t counted_from_ns;     /* not 0 if earlier events were folded */
    double rates[VRS_FLOW_COUNT]; /* a second */
    VRS_LIST(struct vrs_live_memory) memories;
    VRS_LIST(struct vrs_live_failure) failures; /* latest first */
    uint64_t failure_count;
    VRS_LIST(const char *) warnings;
    struct vrs_arena arena;
};

struct vrs_tail;

/* Of a tail as it stands, which `problem` replaces if it is not NULL. NULL when out of memory. */
struct vrs_live_snapshot *vrs_live_snapshot_create(struct vrs_tail *tail, struct vrs_places *places,
                                                   const char *problem);
void vrs_live_snapshot_destroy(struct vrs_live_snapshot *snapshot);
