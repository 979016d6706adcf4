/* The state of an OpenCL resource. */
#pragma once

#include "base/map.h"
#include "resource/library.h"
#include "resource/opencl_abi.h"
#include "resource/resource.h"

typedef void *cl_platform_id, *cl_device_id, *cl_context, *cl_command_queue, *cl_event;

#define OPENCL_CONSTANT(name, value) CL_##name = (value),
enum {
    OPENCL_CONSTANTS(OPENCL_CONSTANT)
};

struct vrs_opencl {
    bool is_fine_grained;
    pthread_mutex_t mutex;
    struct vrs_map starts;     /* of the blocks that had to be moved up to their alignment */
    atomic_bool needs_padding; /* the driver has given a block with too little, or is likely to */
    cl_command_queue queue;    /* retained, and it keeps the context */
    cl_context context;
    int ordinal;
    bool can_migrate;
    OPENCL_FUNCTIONS(VRS_FUNCTION)
    OPENCL_2_1_FUNCTIONS(VRS_FUNCTION)
};

vrs_status vrs_opencl_check(const char *function, int32_t result);

#define OPENCL_CALL(cl, function, ...) \
    vrs_opencl_check((cl)->function.name, (cl)->function.call(__VA_ARGS__))

/* Opens the loader, checks that the queue will do, and retains it. */
vrs_status vrs_opencl_open(struct vrs_opencl *cl, cl_command_queue queue);
