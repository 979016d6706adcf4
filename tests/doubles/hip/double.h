/*
 * A double of the HIP runtime, compiled against its real headers.
 *
 * The machine has two devices. Memory has real contents, though the host faults on device memory.
 * Work runs as late as it may: only when something waits for it. So a missing wait gives a wrong
 * result every time. What HIP forbids, the double answers with abort().
 *
 * Work still has the times that it would have had. A kernel takes a microsecond for each block
 * along x of its grid, and a copy or a memset a nanosecond for every ten bytes.
 *
 * Before ROCm 7, every call's result replaces the thread's last error, even a success. The double
 * does as the version of its headers does.
 *
 *     DOUBLE_HIP_CAPACITY_MIB   each device's size (4096)
 *     DOUBLE_HIP_BROKEN         1: every allocation gives hipErrorIllegalAddress
 *     DOUBLE_HIP_HOLLOW         1: allocations, frees, work and events do nothing
 *     HIP_VISIBLE_DEVICES       its digits are counted: "0" leaves one device, and "" none
 */
#pragma once

#include "extras.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(hidden)

#define MIB ((size_t)1 << 20)
#define HOST (-1) /* in place of a device */

enum {
    MAX_DEVICES = 2
};

/* A call's value: evaluates `body` under the one lock, and sets the thread's last error. */
#define CALL(body) end_call(begin_call() ?: (body))
hipError_t begin_call(void);
hipError_t end_call(hipError_t result);

/* The call returns no sooner than this. It waits outside the lock. */
void return_after(uint64_t time_ns);
uint64_t now_ns(void);

extern bool is_hollow;

#define SAME_AS(function) __attribute__((alias(#function)))

size_t setting(const char *name, size_t otherwise);
void *new_zeroed(size_t bytes);
__attribute__((noreturn)) void forbid(const char *what);

/* ---- Devices -------------------------------------------------------------------------------- */

extern _Thread_local int current_device;

bool is_device(int device);

/* Takes device memory, if that much is free. */
bool charge(int device, size_t bytes);
void refund(int device, size_t bytes);

/* ---- Memory --------------------------------------------------------------------------------- */

enum origin {
    PLAIN,
    MANAGED,
    PINNED,
    POOLED,
    REGISTERED,
    MAPPED,
    IN_GRAPH,
};

struct block {
    char *address, *contents;
    size_t bytes;
    enum origin origin;
    int device;
    hipMemPool_t pool;
    hipMemGenericAllocationHandle_t handle;
    bool is_leaving; /* its free is in a stream */
    struct block *next;
};

/* Whether an allocation of this size can be tried at all. */
hipError_t check_allocation(size_t bytes);
char *map_pages(size_t bytes, int protection);
hipError_t allocate_block(enum origin origin, size_t bytes, void **out);
hipError_t add_block(struct block block, void **out);
struct block *block_around(const void *address, size_t bytes);
struct block *block_at(const void *address);
void free_block(struct block *block);

void return_to_pool(const struct block *block);
void shrink_pools(void);

/* ---- Work ----------------------------------------------------------------------------------- */

/* The place in a stream after this much work. */
struct mark {
    hipStream_t stream;
    size_t count;
};

struct work {
    void (*run)(const struct work *work); /* NULL if it only waits */
    struct mark after;
    void *to;
    const void *from;
    size_t bytes;
    int value;
    uint64_t duration_ns, submitted_ns;
    bool is_stall; /* it lasts until something waits for it */
    struct work *next;
};

struct ihipStream_t {
    int device;
    bool is_blocking; /* it takes turns with the null stream */
    bool is_destroyed;
    size_t submitted, finished;
    struct work *first, *last;
    uint64_t *ends_ns; /* of each piece of finished work */
    hipGraph_t capture;
    struct ihipStream_t *next;
};

extern hipStream_t streams;

/* NULL if it was destroyed. */
hipStream_t stream_of(hipStream_t handle);

void destroy_streams(int device);
void destroy_events(int device);

/* What the functions that end in _spt make of a handle. */
#define PER_THREAD(handle) ((handle) ?: hipStreamPerThread)

hipError_t submit(hipStream_t handle, struct work work);
hipError_t mark_stream(hipStream_t handle, struct mark *out);

/* These run the work that they wait for. */
hipError_t reach(struct mark mark);
hipError_t synchronize(struct mark mark);
hipError_t finish_stream(hipStream_t handle);
hipError_t finish_device(int device);

/* Runs the work whose time has passed, and gives hipErrorNotReady if that does not get there. */
hipError_t poll_mark(struct mark mark);
uint64_t time_of(struct mark reached);

/* ---- Capture -------------------------------------------------------------------------------- */

hipError_t capture_work(hipGraph_t graph, struct work work);
bool is_capturing(hipGraph_t graph);

/* Invalidates a capture, and returns `error`. */
hipError_t spoil(hipGraph_t graph, hipError_t error);

/* For calls that a capture's mode may prohibit. */
hipError_t check_unsafe_call(void);

#pragma GCC visibility pop
