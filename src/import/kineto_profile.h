/*
 * What a Kineto file says, gathered before any of it becomes an event: the file is in no order,
 * and what encloses or explains an event may come long after it.
 *
 * Times count from 1970 or, since 2024, from a base. The latter kind have 1 ns added, because a
 * builder keeps 0 for what came before the trace.
 */
#pragma once

#include "import/builder.h"
#include "import/kineto_event.h"

#define VRS_KINETO_YEAR_2001_NS INT64_C(1000000000000000000)

/* A distinct operator, Python function or annotation. */
struct vrs_kineto_label {
    const char *name;
    const char *call_stack; /* until 2022, operators carried their Python stacks; else NULL */
    bool is_python;
    bool has_frames; /* those below are made on first use */
    vrs_id frame, inner_frame;
    vrs_id *callers;
    size_t caller_count;
};

/* Where and when something began on the host. */
struct vrs_kineto_place {
    uint64_t time_ns;
    uint32_t thread; /* an index into the profile's */
    uint32_t serial; /* keeps the file's order among equals */
};

struct vrs_kineto_scope {
    struct vrs_kineto_place place;
    uint64_t end_ns;
    uint32_t label;
};

struct vrs_kineto_call {
    struct vrs_kineto_place place;
    uint64_t end_ns, correlation;
    uint32_t function, stack;
    uint32_t arguments; /* an index into the profile's plus 1, or 0 */
};

struct vrs_kineto_arguments {
    uint64_t bytes, source, destination;
    uint64_t listed[4]; /* as the function's parameters name them */
};

struct vrs_kineto_work {
    uint64_t start_ns, end_ns, correlation, bytes, stream;
    uint32_t name;
    int16_t device;
    uint8_t kind, direction, source_kind, destination_kind;
};

/* [memory] or [OutOfMemory]. */
struct vrs_kineto_change {
    struct vrs_kineto_place place;
    int64_t bytes; /* negative for a free */
    uint64_t address;
    uint64_t allocated_bytes, reserved_bytes; /* afterwards */
    uint32_t stack;
    int8_t device_type, device_id;
    bool has_totals, is_failure;
};

/* How often something was so, and where first. */
struct vrs_kineto_finding {
    uint64_t count, offset;
};

struct vrs_kineto_profile {
    struct vrs_builder *builder;
    VRS_ARRAY(struct vrs_kineto_label) labels;
    VRS_ARRAY(struct vrs_kineto_scope) scopes, ranges;
    VRS_ARRAY(struct vrs_kineto_call) calls;
    VRS_ARRAY(struct vrs_kineto_arguments) arguments;
    VRS_ARRAY(struct vrs_kineto_work) works;
    VRS_ARRAY(struct vrs_kineto_change) changes;
    VRS_ARRAY(uint64_t) threads;
    VRS_ARRAY(vrs_device_info) devices;
    struct vrs_map label_ids, thread_ids, programs;
    struct vrs_arena arena;

    const char *runtime; /* of the GPUs */
    uint64_t base_ns, latest_ns;
    uint64_t events, addresses; /* how many we used */
    struct vrs_kineto_finding unreadable, rounded_times, rounded_addresses;
    bool has_python, has_other_processes, out_of_memory;
};

/* For structs that begin with a place. */
static inline int vrs_kineto_by_place(const void *a, const void *b)
{
    const struct vrs_kineto_place *left = a, *right = b;
    return vrs_order(left->time_ns, right->time_ns) ?: vrs_order(left->serial, right->serial);
}

void vrs_kineto_profile_deinit(struct vrs_kineto_profile *profile);

void vrs_kineto_gather(struct vrs_kineto_profile *profile, struct vrs_scanner *scanner,
                       const struct vrs_kineto_event *event);

/* Makes the label's frames, if it has none yet. */
void vrs_kineto_make_frames(struct vrs_kineto_profile *profile, struct vrs_kineto_label *label);

/* Puts the host's records in time order, and gives calls and allocations their stacks. */
void vrs_kineto_find_stacks(struct vrs_kineto_profile *profile);

/* The device with its properties, if the file lists them. */
vrs_id vrs_kineto_device(struct vrs_kineto_profile *profile, const char *runtime, int64_t ordinal);

/* Each hands its records to the builder. */
vrs_status vrs_kineto_build_memory(struct vrs_kineto_profile *profile);
vrs_status vrs_kineto_build_work(struct vrs_kineto_profile *profile);

/* c10::DeviceType */
enum {
    VRS_KINETO_CPU = 0,
    VRS_KINETO_CUDA = 1, /* which a ROCm build claims too */
    VRS_KINETO_MKLDNN = 2,
    VRS_KINETO_IDEEP = 5,
    VRS_KINETO_HIP = 6,
};
