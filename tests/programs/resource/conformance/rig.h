/*
 * How the suite drives a runtime, past the resource under test. Each program links one rig. Any
 * thread may call these, and a failure of the runtime ends the program.
 */
#pragma once

#include <vramscope/runtimes.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define RESULT_BYTES (2 * MIB)

/* A resource at the bottom of a stack, and what it must say of itself. */
struct bottom {
    const char *name;
    int kind;
    vrs_space space;
    uint64_t access;
    bool keeps_cache;
};

#define BOTH (VRS_ACCESS_HOST | VRS_ACCESS_DEVICE)

extern const struct rig {
    const char *runtime;
    const struct bottom *bottoms; /* they end with one that has no name */
    /* These are for CUDA and HIP. A thread's current device is -1 if it has none. */
    vrs_stream per_thread_stream;
    int (*count_devices)(void);
    int (*get_current)(void);
    void (*set_current)(int device);
} rig;

extern const struct bottom gpu_bottoms[];

vrs_status rig_create(int kind, int device, vrs_resource **out);

/* Follows the first rig_create. Gives RESULT_BYTES that rig_read can write without waiting. */
unsigned char *rig_open(int device);

vrs_stream rig_new_stream(void);
void rig_destroy_stream(vrs_stream stream);
void rig_finish(vrs_stream stream);

/* These three queue work, and do not wait for it. */
void rig_stall(vrs_stream stream);
void rig_fill(vrs_stream stream, void *block, size_t bytes, unsigned char value);
void rig_read(vrs_stream stream, const void *block, size_t bytes, unsigned char *result);

#define MUST(call) must((int)(call), #call)
void must(int result, const char *call);
