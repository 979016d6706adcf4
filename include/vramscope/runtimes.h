/*
 * The resources at the bottom of a stack. A vendor's runtime is opened when it is first needed, and
 * never linked: if it is missing the error is VRS_ERROR_NOT_FOUND, and says where it was looked
 * for. So it is for a missing device. Any other failure of a runtime names the call and its result.
 *
 * Freeing waits for the stream, except with VRS_MEMORY_ASYNC. A sub-allocator on top avoids that.
 * resource.h says who owns a resource; all here is thread-safe.
 */
#ifndef VRAMSCOPE_RUNTIMES_H
#define VRAMSCOPE_RUNTIMES_H

#include <vramscope/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The C library's heap. Streams mean nothing to it. */
VRS_API vrs_status vrs_host_resource_create(vrs_resource **out);

typedef enum vrs_memory_kind {
    VRS_MEMORY_DEVICE = 0,
    VRS_MEMORY_ASYNC = 1, /* device memory from a stream-ordered pool of the runtime's */
    VRS_MEMORY_MANAGED = 2,
    VRS_MEMORY_PINNED = 3,
} vrs_memory_kind;

typedef struct vrs_runtime_options {
    size_t struct_size;
    vrs_memory_kind kind;
    int device; /* whichever device the calling thread has made current stays so */
} vrs_runtime_options;

/* It uses the device's primary context, as the CUDA runtime does. A stream is a cudaStream_t or
 * CUstream of that context. NULL is the legacy default stream however the caller was compiled: pass
 * cudaStreamPerThread for the thread's own. With a driver older than CUDA 12, synchronise a stream
 * before destroying it. */
VRS_API vrs_status vrs_cuda_resource_create(const vrs_runtime_options *options, vrs_resource **out);

/* A stream is a hipStream_t of the device; NULL and hipStreamPerThread are as in CUDA. Synchronise
 * a stream before destroying it. */
VRS_API vrs_status vrs_hip_resource_create(const vrs_runtime_options *options, vrs_resource **out);

typedef struct vrs_opencl_options {
    size_t struct_size;
    bool is_fine_grained; /* the host may then touch blocks without mapping them */
} vrs_opencl_options;

/* Shared virtual memory in the context of a cl_command_queue, which is retained and is the default
 * stream. Any other stream is a queue of that context. All must be in-order queues. */
VRS_API vrs_status vrs_opencl_resource_create(void *queue, const vrs_opencl_options *options,
                                              vrs_resource **out);

/* `allocate` returns NULL for lack of memory. Neither is called for 0 bytes. */
typedef void *vrs_allocate_fn(void *context, size_t bytes, vrs_stream stream);
typedef void vrs_deallocate_fn(void *context, void *ptr, size_t bytes, vrs_stream stream);

typedef struct vrs_callback_options {
    size_t struct_size;
    /* A resource with the same kind of memory and streams, such as one that the callbacks use. With
     * none, it is host memory. */
    vrs_resource *upstream;
    size_t alignment; /* that the callbacks promise */
} vrs_callback_options;

/* Two thread-safe functions as a resource. vrs_resource_create is the fuller way. */
VRS_API vrs_status vrs_callback_resource_create(vrs_allocate_fn *allocate,
                                                vrs_deallocate_fn *deallocate, void *context,
                                                const vrs_callback_options *options,
                                                vrs_resource **out);

#ifdef __cplusplus
}
#endif

#endif
