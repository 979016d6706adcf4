/*
 * Memory resources: one interface for every way to get memory, which stack on each other.
 *
 * Allocation is ordered by streams. A block may be used at once by work on the stream that it was
 * allocated on, and by anything else once that stream has got there. It may be freed while work on
 * the freeing stream still uses it; any other work must have ended, or be waited for by that
 * stream.
 *
 * Every resource of this library, and every function here, is thread-safe. A block may be freed on
 * another thread. Freeing counts as a use, so another stream may free it only once the first has
 * got to the allocation. A NULL options pointer means the defaults, as does a field of 0.
 *
 * A function that makes a resource gives the caller one reference, for vrs_resource_release. An
 * alignment is in bytes.
 *
 * No function that this library calls back may throw or longjmp: locks would stay held.
 */
#ifndef VRAMSCOPE_RESOURCE_H
#define VRAMSCOPE_RESOURCE_H

#include <vramscope/annotate.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vrs_resource vrs_resource;

enum {
    VRS_ALIGNMENT = 256 /* of the blocks of every runtime's resource and every sub-allocator */
};

enum vrs_access_flags {
    VRS_ACCESS_HOST = 1 << 0,
    VRS_ACCESS_DEVICE = 1 << 1,
};

typedef struct vrs_resource_info {
    size_t struct_size;
    const char *name;
    const char *runtime; /* "cuda", "hip", "opencl", or NULL */
    vrs_space space;
    int device;       /* the runtime's ordinal; -1 when there is none */
    uint64_t access;  /* vrs_access_flags: who can touch the memory */
    size_t alignment; /* that every block has at least */
} vrs_resource_info;

/* ---- Using a resource ----------------------------------------------------------------------- */

/* Lack of memory and a cap are both VRS_ERROR_OUT_OF_MEMORY. After any error `*out` is NULL, as it
 * is for 0 bytes. */
VRS_API vrs_status vrs_allocate(vrs_resource *resource, size_t bytes, vrs_stream stream,
                                void **out);

/* `bytes` is what was asked for. A NULL `ptr` does nothing. Sub-allocators and the host resource
 * log a pointer that is not their own, and ignore it. Any other passes it on, in the end to its
 * runtime. */
VRS_API void vrs_deallocate(vrs_resource *resource, void *ptr, size_t bytes, vrs_stream stream);

/* Whoever makes a resource holds a reference, and so does each resource stacked on it. The last
 * release destroys it; a sub-allocator then frees all its memory. Both take NULL. */
VRS_API vrs_resource *vrs_resource_retain(vrs_resource *resource);
VRS_API void vrs_resource_release(vrs_resource *resource);

/* These two last as long as the resource. The upstream is no new reference, and is NULL at the
 * bottom of a stack. */
VRS_API const vrs_resource_info *vrs_resource_describe(const vrs_resource *resource);
VRS_API vrs_resource *vrs_resource_upstream(const vrs_resource *resource);

typedef struct vrs_resource_usage {
    size_t struct_size;
    size_t active_bytes;       /* of live blocks, as the resource rounds them */
    size_t cached_bytes;       /* what it holds besides */
    size_t largest_free_bytes; /* the largest block that it could give from that; 0 if unknown */
} vrs_resource_usage;

/* These two go to the first resource that keeps a cache, from this one down, and give
 * VRS_ERROR_UNSUPPORTED if none does. Set `out->struct_size` first. */
VRS_API vrs_status vrs_resource_get_usage(vrs_resource *resource, vrs_resource_usage *out);

/* Gives cached memory back to its upstream until at most `keep_bytes` are left, or no more can go.
 * It may wait for the streams that last used that memory. If no event could be recorded for a free,
 * that stream's free memory stays until one can be, in a later call on that stream. */
VRS_API vrs_status vrs_resource_trim(vrs_resource *resource, size_t keep_bytes);

/* Begins moving managed memory to its device. It does nothing for other memory. */
VRS_API vrs_status vrs_resource_prefetch(vrs_resource *resource, void *ptr, size_t bytes,
                                         vrs_stream stream);

/* Waits for a stream of the resource's runtime. It does nothing if there are no streams. */
VRS_API vrs_status vrs_resource_synchronize(vrs_resource *resource, vrs_stream stream);

/* ---- Each device's default ------------------------------------------------------------------ */

/* A new reference to what was set, or else to a plain resource for the device's memory. `runtime`
 * is "cuda", "hip", or "host" with device 0. Any other has no default until one is set. */
VRS_API vrs_status vrs_get_default_resource(const char *runtime, int device, vrs_resource **out);

/* Takes a reference; NULL goes back to the plain resource. If `previous` is not NULL it gets a
 * reference to what was set before, or NULL. Free a block through the resource that it came from.
 */
VRS_API vrs_status vrs_set_default_resource(const char *runtime, int device, vrs_resource *resource,
                                            vrs_resource **previous);

/* ---- Writing a resource --------------------------------------------------------------------- */

/* Only the first two functions are needed. Any thread may call any of them at any time, unless the
 * resource is used only through vrs_thread_safe_create. An error sets a message: vrs_set_error. */
typedef struct vrs_resource_ops {
    size_t struct_size;
    /* `*out` is NULL on entry. It must stay so for 0 bytes and on an error, and only then. */
    vrs_status (*allocate)(void *state, size_t bytes, vrs_stream stream, void **out);
    void (*deallocate)(void *state, void *ptr, size_t bytes, vrs_stream stream);
    void (*destroy)(void *state); /* while the upstream is still there */
    /* Where one of these is NULL, the upstream's is used. */
    vrs_status (*get_usage)(void *state, vrs_resource_usage *out); /* within its struct_size */
    vrs_status (*trim)(void *state, size_t keep_bytes);
    vrs_status (*prefetch)(void *state, void *ptr, size_t bytes, vrs_stream stream);
} vrs_resource_ops;

/* How sub-allocators order work in a runtime. An event is a place in a stream. All these must be
 * thread-safe, and all but `identify` given. */
typedef struct vrs_stream_ops {
    size_t struct_size;
    /* Marks where `stream` is now. `*event` is NULL the first time, and afterwards an earlier one
     * of the same stream, which is replaced. Waits that have been queued are not affected. */
    vrs_status (*record)(void *state, vrs_stream stream, void **event);
    /* Later work on `stream` waits for the event, whose own stream may be gone. The host does not.
     */
    vrs_status (*wait)(void *state, vrs_stream stream, void *event);
    /* The host waits for the event. */
    vrs_status (*synchronize)(void *state, void *event);
    void (*destroy_event)(void *state, void *event);
    /* Equal only for one stream, where a handle may mean several: CUDA's per-thread default. */
    uint64_t (*identify)(void *state, vrs_stream stream);
} vrs_stream_ops;

enum vrs_resource_flags {
    /* It carves its blocks from larger ones, so a recording shows it as a heap of its own. */
    VRS_RESOURCE_SUBALLOCATES = 1 << 0,
    /* A recording leaves out this resource and all that are stacked on it: for simulated memory. */
    VRS_RESOURCE_UNRECORDED = 1 << 1,
};

typedef struct vrs_resource_options {
    size_t struct_size;
    const vrs_resource_ops *ops; /* must outlive the resource */
    void *state;
    const char *name; /* copied */
    uint64_t flags;   /* vrs_resource_flags */
    size_t alignment; /* by default the upstream's, or else 1 */

    /* A resource with an upstream takes the rest from it. */
    vrs_resource *upstream;
    const char *runtime; /* copied. With one, a recording leaves the blocks to its back end */
    vrs_space space;     /* VRS_SPACE_DEVICE by default */
    int device;
    uint64_t access;                  /* by default, what is usual for `space` */
    const vrs_stream_ops *stream_ops; /* NULL if no stream ever runs late; they get `state` too */
} vrs_resource_options;

/* On success the resource owns `state`. On failure `destroy` is not called. */
VRS_API vrs_status vrs_resource_create(const vrs_resource_options *options, vrs_resource **out);

/* The `state` of a resource that was made with `ops`; NULL for any other. */
VRS_API void *vrs_resource_state(const vrs_resource *resource, const vrs_resource_ops *ops);

/* For `allocate` to return when a cap of the resource's own refuses a request: sets the message,
 * and gives VRS_ERROR_OUT_OF_MEMORY. In a recording, the failure gets the verdict `limit`. */
VRS_API vrs_status vrs_resource_refuse(const vrs_resource *resource, size_t bytes,
                                       size_t limit_bytes);

/* For a sub-allocator: the stream functions at the bottom of the stack, and their state. NULL if
 * there are none. */
VRS_API const vrs_stream_ops *vrs_resource_stream_ops(const vrs_resource *resource, void **state);

/* For a sub-allocator: vrs_allocate and vrs_deallocate on its upstream, for memory that it will
 * carve up. A recording counts that as reserved, and not as allocated. */
VRS_API vrs_status vrs_allocate_segment(vrs_resource *resource, size_t bytes, vrs_stream stream,
                                        void **out);
VRS_API void vrs_deallocate_segment(vrs_resource *resource, void *ptr, size_t bytes,
                                    vrs_stream stream);

#ifdef __cplusplus
}
#endif

#endif
