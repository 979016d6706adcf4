/*
 * A double of NVIDIA's driver, runtime, CUPTI and NVML, written from their headers. This is what
 * the four libraries share; the driver holds the state.
 *
 * The machine has two devices. Device memory has addresses and no contents. A kernel runs for as
 * many microseconds as its grid is wide, and a copy or a memset for one nanosecond a byte.
 * What NVIDIA forbids, the double answers with abort().
 *
 *     DOUBLE_CUDA_CAPACITY_MIB   each device's size, as CUDA gives it (4096)
 *     DOUBLE_CUDA_CONTEXT_MIB    what a context takes (100)
 *     DOUBLE_CUDA_OTHERS_MIB     what another process holds on each device (0)
 *     DOUBLE_CUDA_CONTENTS       1: cuMemsetD8Async and cuMemcpyDtoHAsync move real bytes
 *     DOUBLE_CUDA_INTEGRATED     1: the devices say that their memory is the host's
 *     DOUBLE_CUDA_NO_PREFETCH    1: the devices cannot prefetch managed memory, as under WSL
 *     DOUBLE_CUDA_NESTED_IDS     1: a driver call inside a runtime call has its own correlation id
 *     DOUBLE_NVML_PID_OFFSET     added to our pid, as NVML does from inside a container
 *     DOUBLE_NVML_PADDING        bytes after each listed process, as in some drivers of release 535
 *     DOUBLE_CUPTI_VERSION       the API version to claim
 *     DOUBLE_CUPTI_FAIL          the name of a function that fails
 *     DOUBLE_CUPTI_REVERSE       1: buffers, and the records in them, come last first
 *     DOUBLE_CUPTI_LOG           1: says on stderr which activity kinds get enabled
 *     CUDA_VISIBLE_DEVICES       indices, as in "1,0"
 */
#pragma once

#include <cupti.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

enum {
    GPU_COUNT = 2
};

/* A physical device. NVML reads it with no lock. */
struct double_gpu {
    CUuuid uuid;
    size_t capacity_bytes, others_bytes;
    atomic_size_t used_bytes;
    atomic_int contexts;
};

extern struct double_gpu double_gpus[GPU_COUNT];

struct CUctx_st {
    atomic_bool is_live;
    CUdevice device;
    uint32_t id;
    int retains; /* of a primary context */
};

struct CUfunc_st {
    const char *name;
};

/* What the driver tells CUPTI of work that is queued, or of memory. Times are CLOCK_MONOTONIC. */
struct double_activity {
    CUpti_ActivityKind kind;
    uint64_t start_ns, end_ns, bytes, address;
    uint32_t device, context, stream, correlation, graph;
    const char *name;
    int operation; /* the kind's own enum: of copies, of memory or of pool operations */
    CUpti_ActivityMemoryKind source_kind, memory_kind;
    uint32_t source_device, destination_device;
    struct {
        uint64_t address, bytes, used_bytes, threshold_bytes;
    } pool;
};

/* How CUPTI attaches to the driver. `callback` says whether anybody listened. */
struct double_tools {
    bool (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
    void (*activity)(const struct double_activity *activity);
};

extern const struct double_tools *_Atomic double_tools;

/* While set, no record counts as finished. Programs set it to make records late. */
extern atomic_bool double_holds_records;

/* Whether this process was forked from one that had initialised CUDA. */
extern bool double_is_forked;

extern _Thread_local int double_callback_depth;
extern _Thread_local CUcontext double_current;

/* An API call in progress. */
struct double_call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    CUpti_CallbackData data;
    bool is_per_thread; /* a _ptsz or _ptds twin */
    bool is_reported;
    uint64_t correlation_data;
    struct double_call *outer;
};

void double_enter(struct double_call *call);
void double_leave(struct double_call *call, void *result);

size_t double_setting(const char *name, size_t otherwise);
uint64_t double_now_ns(void);
__attribute__((noreturn)) void double_forbid(const char *what, const char *why);
