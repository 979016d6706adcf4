/* The inside of the driver's double. One lock guards it all, and is not held in API callbacks. */
#pragma once

#include "entry.h"

#pragma GCC visibility push(hidden)

/* ENTRY(cuName, parameter...) { body } defines an entry point, whose body runs under the lock.
 * STREAM_ENTRY adds its twin for per-thread default streams; LAUNCH_ENTRY also names a kernel. */
#define ENTRY(name, ...) ENTRY_(name, __VA_ARGS__)
#define ENTRY_(name, ...)                 \
    BODY(name, __VA_ARGS__);              \
    EXPORT(name, name, NULL, __VA_ARGS__) \
    BODY(name, __VA_ARGS__)
#define STREAM_ENTRY(name, suffix, ...) LAUNCH_ENTRY(name, suffix, NULL, __VA_ARGS__)
#define LAUNCH_ENTRY(name, suffix, kernel, ...)     \
    BODY(name, __VA_ARGS__);                        \
    EXPORT(name, name, kernel, __VA_ARGS__)         \
    EXPORT(name##suffix, name, kernel, __VA_ARGS__) \
    BODY(name, __VA_ARGS__)

#define BODY(name, ...) static CUresult do_##name(TYPED(name##_params, __VA_ARGS__))
#define EXPORT(name, body, kernel, ...)                                      \
    CUresult name(TYPED(body##_params, __VA_ARGS__))                         \
    {                                                                        \
        name##_params params = {__VA_ARGS__};                                \
        struct double_call call = CALL(DRIVER, name, name, &params, kernel); \
        return end_call(&call, begin_call(&call) ?: do_##body(__VA_ARGS__)); \
    }

CUresult begin_call(struct double_call *call);
CUresult end_call(struct double_call *call, CUresult result);
extern _Thread_local struct double_call *this_call;

/* These two let go of the lock meanwhile. */
void announce(CUpti_CallbackIdResource id, CUcontext context, CUstream stream);
void wait_until(uint64_t time_ns);

/* Hands CUPTI an activity of the current call. */
void trace(struct double_activity activity);

/* NULL if there is no such ordinal. */
struct double_gpu *gpu_of(CUdevice device);

void *new_zeroed(size_t bytes);

static inline size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* ---- Memory --------------------------------------------------------------------------------- */

#define GRANULE_BYTES (2 * MIB)
#define HOST (-1) /* in place of a device */

enum origin {
    PLAIN,
    MANAGED,
    PINNED,
    REGISTERED,
    ARRAY,
    POOLED,
    GRAPH,
    SHARED,
    RESERVATION,
};

struct block {
    CUdeviceptr address;
    size_t bytes, charged_bytes;
    enum origin origin;
    CUdevice device;
    CUcontext context; /* whose end frees it; NULL for none's */
    CUmemoryPool pool;
    bool is_dormant; /* a graph's, while it has its address and no memory */
    int opens;       /* of a SHARED one */
    bool has_contents;
    char *contents; /* of memory that the host cannot touch */
    struct block *next;
};

/* Takes device memory, if that much is free. */
bool charge(CUdevice device, size_t bytes);
void refund(CUdevice device, size_t bytes);
CUdevice device_at(CUmemLocation location);

/* A stretch of addresses that nothing else uses. */
CUdeviceptr new_region(void);

/* With a `region`, gives the block the lowest free address in it; so addresses come back. */
struct block *add_block(struct block block, CUdeviceptr region);
struct block *block_around(CUdeviceptr address);
struct block *block_at(CUdeviceptr address); /* leaves out dormant ones */
void trace_block(const struct block *block, CUpti_ActivityMemoryOperationType operation);
void free_block(struct block *block);
void free_blocks_of(CUcontext context);

/* The bytes that the stream's latest work moves: a copy to `host`, or else a memset. */
CUresult transfer(CUstream handle, CUdeviceptr address, size_t bytes, void *host, int value);
void apply_effects(uint64_t time_ns);
void release_contents(struct block *block, CUstream stream); /* at once, with no stream */

void describe_pool(CUmemoryPool pool, struct double_activity *activity);
void return_to_pool(CUmemoryPool pool, size_t bytes);
void shrink_pools(void);
void return_to_graphs(struct block *block);

/* ---- Work ----------------------------------------------------------------------------------- */

struct CUstream_st {
    CUcontext context;
    uint32_t id;
    uint64_t busy_until_ns;
    CUgraph capture;
    struct CUstream_st *next;
};

/* Resolves the default streams' names. NULL if that takes a context and there is none. */
CUstream stream_of(CUstream handle);
void end_capture(CUgraph graph);
bool has_context(void);

/* Work whose `end_ns` is its length. It goes into the stream, or into the graph being captured. */
CUresult submit(CUstream handle, struct double_activity work);
struct double_activity kernel_work(CUfunction function, unsigned grid_width);

void add_work_node(CUgraph graph, struct double_activity work);
CUdeviceptr add_alloc_node(CUgraph graph, CUdevice device, size_t bytes);
CUresult add_free_node(CUgraph graph, CUdeviceptr address);

#pragma GCC visibility pop
