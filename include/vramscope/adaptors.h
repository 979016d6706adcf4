/*
 * Resources that pass each request on to their upstream, and add one thing. A function that is
 * given a resource of another kind than its name says logs that, and returns 0 or an error.
 * resource.h says who owns a resource; all here is thread-safe.
 */
#ifndef VRAMSCOPE_ADAPTORS_H
#define VRAMSCOPE_ADAPTORS_H

#include <vramscope/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statistics: counts bytes and blocks ---------------------------------------------------- */

/* Closed. A figure that would overflow stays at its type's limit. */
typedef struct vrs_counter {
    int64_t value; /* below 0 if more was freed than allocated since a push */
    int64_t peak;
    int64_t total; /* of all that was allocated */
} vrs_counter;

typedef struct vrs_statistics {
    size_t struct_size;
    vrs_counter bytes, blocks;
} vrs_statistics;

VRS_API vrs_status vrs_statistics_create(vrs_resource *upstream, vrs_resource **out);

/* The counters on top of the stack. Set `out->struct_size` first. */
VRS_API vrs_status vrs_statistics_get(vrs_resource *statistics, vrs_statistics *out);

/* Starts new counters at zero. All threads share the stack. */
VRS_API vrs_status vrs_statistics_push(vrs_resource *statistics);

/* Adds the top counters to those below, and gives them unless `out` is NULL. */
VRS_API vrs_status vrs_statistics_pop(vrs_resource *statistics, vrs_statistics *out);

/* ---- Logging: writes RMM's CSV, which `vramscope report` reads ------------------------------ */

typedef struct vrs_logging_options {
    size_t struct_size;
    bool flushes_each_row; /* slower, but a crash then loses nothing */
} vrs_logging_options;

/* Replaces the file at `path`. If writing fails later, that is logged once and allocation goes on.
 * Only this process writes to it: a forked child's rows are dropped. */
VRS_API vrs_status vrs_logging_create(vrs_resource *upstream, const char *path,
                                      const vrs_logging_options *options, vrs_resource **out);

/* Returns the first error in writing, if there has been one. */
VRS_API vrs_status vrs_logging_flush(vrs_resource *logging);

/* ---- Limiting: refuses what would take its live blocks past a cap --------------------------- */

typedef struct vrs_limiting_options {
    size_t struct_size;
    size_t alignment; /* sizes count rounded up to this power of two; VRS_ALIGNMENT by default */
} vrs_limiting_options;

VRS_API vrs_status vrs_limiting_create(vrs_resource *upstream, size_t limit_bytes,
                                       const vrs_limiting_options *options, vrs_resource **out);

VRS_API size_t vrs_limiting_used_bytes(const vrs_resource *limiting);
VRS_API size_t vrs_limiting_limit_bytes(const vrs_resource *limiting);

/* A limit below what is in use frees nothing, and refuses all until enough is freed. */
VRS_API vrs_status vrs_limiting_set_limit(vrs_resource *limiting, size_t limit_bytes);

/* ---- Aligned: asks for more, to give a larger alignment ------------------------------------- */

typedef struct vrs_aligned_options {
    size_t struct_size;
    size_t threshold_bytes; /* smaller blocks keep the upstream's alignment */
} vrs_aligned_options;

/* `alignment` is a power of two. */
VRS_API vrs_status vrs_aligned_create(vrs_resource *upstream, size_t alignment,
                                      const vrs_aligned_options *options, vrs_resource **out);

/* ---- Failure callback: a chance to make room ------------------------------------------------ */

/* Runs on the thread whose request found no memory, and may free, allocate and trim. True tries
 * again, and false lets the request fail. Under a sub-allocator it is also called for segments that
 * are larger than needed, so one that evicts belongs on top. */
typedef bool vrs_failure_fn(void *context, size_t bytes, vrs_stream stream);

VRS_API vrs_status vrs_failure_callback_create(vrs_resource *upstream, vrs_failure_fn *callback,
                                               void *context, vrs_resource **out);

/* ---- Prefetch: vrs_resource_prefetch for each new block ------------------------------------- */

VRS_API vrs_status vrs_prefetch_create(vrs_resource *upstream, vrs_resource **out);

/* ---- Thread safe: one mutex, around a resource of your own that has none -------------------- */

VRS_API vrs_status vrs_thread_safe_create(vrs_resource *upstream, vrs_resource **out);

#ifdef __cplusplus
}
#endif

#endif
