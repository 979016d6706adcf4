/* The parts of the importer of Nsight Systems' SQLite exports. */
#pragma once

#include "import/profile.h"

#define VRS_NSYS_RUNTIME "cuda"

struct vrs_nsys {
    struct vrs_profile profile;
    int64_t session_unix_ns; /* 0 when unknown */
};

/* On the builders' clock. */
uint64_t vrs_nsys_time(const struct vrs_nsys *nsys, int64_t time_ns);

/* Nsight packs a machine, a pid and a thread id into one "global id", 24 bits each from the right.
 * This gives -1 where a row has none. */
static inline int64_t vrs_nsys_pid(int64_t global_id)
{
    return global_id < 0 ? -1 : global_id >> 24 & 0xffffff;
}

static inline uint64_t vrs_nsys_thread(int64_t global_id)
{
    return global_id < 0 ? 0 : global_id & 0xffffff;
}

static inline uint64_t vrs_nsys_process_key(int64_t global_id)
{
    return (uint64_t)global_id >> 24;
}

static inline struct vrs_profiled *vrs_nsys_process(struct vrs_nsys *nsys, int64_t global_id)
{
    return vrs_profile_process(&nsys->profile, vrs_nsys_process_key(global_id),
                               vrs_nsys_pid(global_id));
}

/* Keeps the calls, with their stacks. */
void vrs_nsys_read_calls(struct vrs_nsys *nsys);

/* Adds them and their failures, once their work and memory events have been read. */
void vrs_nsys_add_calls(struct vrs_nsys *nsys);

void vrs_nsys_read_memory(struct vrs_nsys *nsys);

/* Where cudaMalloc and its like take their blocks. */
vrs_id vrs_nsys_driver_heap(struct vrs_profiled *process, vrs_space space, vrs_id device,
                            uint64_t flags);

/* Tells the processes that have events about their devices, host, program and rank. */
void vrs_nsys_read_target(struct vrs_nsys *nsys);
