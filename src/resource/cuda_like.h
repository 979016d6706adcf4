/* The resources of CUDA and HIP are one piece of code. cuda.c and hip.c hold what differs. */
#pragma once

#include "resource/cuda_like_abi.h"
#include "resource/library.h"
#include "resource/resource.h"

#include <vramscope/runtimes.h>

typedef int gpu_result, gpu_attribute;
typedef void *gpu_address, *gpu_context, *gpu_stream, *gpu_event, *gpu_pool;
typedef const void *gpu_const_address;
typedef struct gpu_pool_properties gpu_pool_properties;

struct vrs_gpu {
    const struct vrs_gpu_runtime *runtime;
    vrs_memory_kind kind;
    int ordinal;
    int device;          /* the runtime's handle */
    gpu_context context; /* CUDA's */
    gpu_pool pool;
#define GPU_MEMBER(member, need, cuda, hip, ...) VRS_FUNCTION(member, gpu_result, __VA_ARGS__)
    GPU_FUNCTIONS(GPU_MEMBER)
    CUDA_FUNCTIONS(VRS_FUNCTION)
    CUDA_12_FUNCTIONS(VRS_FUNCTION)
    HIP_FUNCTIONS(VRS_FUNCTION)
};

/* A stay on a resource's device, and what the thread had made current before it. */
struct vrs_gpu_visit {
    const struct vrs_gpu *gpu;
    vrs_status status;
    bool has_switched;
    gpu_context context;
    int device;
};

struct vrs_gpu_runtime {
    const char *id;    /* as the back end has it */
    const char *title; /* for people */
    struct vrs_library_search search;
    void (*find_functions)(struct vrs_gpu *gpu, struct vrs_library *library);
    /* Takes note of a failed call, and names its result. NULL if it has no name. */
    const char *(*claim_error)(const struct vrs_gpu *gpu, gpu_result result);
    vrs_status (*enter)(const struct vrs_gpu *gpu, struct vrs_gpu_visit *visit);
    void (*leave)(const struct vrs_gpu *gpu, const struct vrs_gpu_visit *visit);
    /* These two may be NULL. `close` also follows an `open` that failed or never ran. */
    vrs_status (*open)(struct vrs_gpu *gpu);
    void (*close)(const struct vrs_gpu *gpu);
};

#define GPU_NEEDED_BY_ALL(gpu) true
#define GPU_NEEDED_BY_MANAGED(gpu) ((gpu)->kind == VRS_MEMORY_MANAGED)
#define GPU_NEEDED_BY_ASYNC(gpu) ((gpu)->kind == VRS_MEMORY_ASYNC)

vrs_status vrs_gpu_check(const struct vrs_gpu *gpu, const char *function, gpu_result result);

#define GPU_CALL(gpu, function, ...) \
    vrs_gpu_check(gpu, (gpu)->function.name, (gpu)->function.call(__VA_ARGS__))

vrs_status vrs_gpu_create(const char *function, const struct vrs_gpu_runtime *runtime,
                          const vrs_runtime_options *options, vrs_resource **out);

struct vrs_gpu_visit vrs_gpu_enter(const struct vrs_gpu *gpu);
void vrs_gpu_leave(const struct vrs_gpu_visit *visit);

/* Declares `visit`, and makes the device current to the end of the scope if its status is VRS_OK.
 */
#define GPU_VISIT(gpu) VRS_SCOPED(vrs_gpu_leave) struct vrs_gpu_visit visit = vrs_gpu_enter(gpu)

/* Their state is a vrs_gpu. */
extern const vrs_stream_ops vrs_gpu_stream_ops;
