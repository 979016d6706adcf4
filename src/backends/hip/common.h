/*
 * The HIP back end. It is preloaded, and stands in for the functions in function_list.h. This is
 * what its files share.
 *
 * HIP keeps a last error for each thread, and before ROCm 7 even a success replaces it. So on the
 * program's threads we call HIP only before the program's own call, or after one that succeeded.
 * Everything else is asked by the back end's own thread, in service.c.
 */
#pragma once

#include "abi.h"
#include "support.h"

#define RUNTIME_NAME "hip"

enum {
    MAX_DEVICES = 128 /* sixteen cards of eight partitions each */
};

static inline bool is_device(int ordinal)
{
    return ordinal >= 0 && ordinal < MAX_DEVICES;
}

static inline uint64_t saturating_product(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

extern bool memory_only, times_work;
extern atomic_bool is_started;

/* Starts the back end if the recorder has not yet: a constructor may call HIP before that. */
bool start_if_recording(void);

static inline bool is_recorded(void)
{
    return is_started || start_if_recording();
}

bool has_rocm_device(void);
void probe_hip(vrs_finding_fn *say);

/* Marks activity as incomplete if code has been loaded that reaches HIP past our functions. */
void look_for_unseen_calls(void);

/* The search holds a lock of the loader's that a fork does not release, so a fork waits for it. */
void lock_search(void);
void unlock_search(void);

void mark_incomplete(const char *culprit);
