/*
 * A double of the HIP runtime, compiled against its real headers.
 *
 * The machine has two devices. Memory has real contents, though the host faults on device memory.
 * Work runs as late as it may: only when something waits for it. So a missing wait gives a wrong
 * result every time. What HIP forbids, the double answers with abort().
 *
 *     DOUBLE_HIP_CAPACITY_MIB   each device's size (4096)
 *     DOUBLE_HIP_BROKEN         1: every allocation gives hipErrorIllegalAddress
 *     HIP_VISIBLE_DEVICES       its digits are counted: "0" leaves one device, and "" none
 */
#pragma once

#include <hip/hip_runtime_api.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(hidden)

#define MIB ((size_t)1 << 20)
#define HOST (-1) /* in place of a device */

enum {
    MAX_DEVICES = 2
};

/* A call's value: evaluates `body` under the one lock, and keeps an error as the thread's last. */
#define CALL(body) end_call(begin_call() ?: (body))
hipError_t begin_call(void);
hipError_t end_call(hipError_t result);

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
};

struct block {
    char *address, *contents;
    size_t bytes;
    enum origin origin;
    int device;
    hipMemPool_t pool;
    bool is_leaving; /* its free is in a stream */
    struct block *next;
};

/* Whether an allocation of this size can be tried at all. */
hipError_t check_allocation(size_t bytes);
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
    struct work *next;
};

hipError_t submit(hipStream_t handle, struct work work);
hipError_t mark_stream(hipStream_t handle, struct mark *out);

/* These run the work that they wait for. */
hipError_t reach(struct mark mark);
hipError_t finish_device(int device);

#pragma GCC visibility pop
