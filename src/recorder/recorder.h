/*
 * The recorder's process-wide state, and the rules for entering it.
 *
 * The recorder runs on the program's threads, at any moment: inside its allocator, in a signal
 * handler, beside a fork. So it never calls malloc, keeps large buffers off the stack, turns away
 * a thread that is already inside it, and takes its one mutex only on slow paths, calling nothing
 * under it that could take a lock of the program's.
 */
#pragma once

#include "base/common.h"

#include <limits.h>
#include <stdatomic.h>
#include <sys/types.h>

#define VRS_HIDDEN __attribute__((visibility("hidden")))

enum vrs_mode {
    VRS_MODE_OFF = 0,
    VRS_MODE_RECORDING,
    VRS_MODE_STOPPED, /* after a failure; events are only counted */
};

#if defined(__x86_64__)
#define VRS_LARGEST_PAGE_BYTES (4 << 10)
#else
#define VRS_LARGEST_PAGE_BYTES (64 << 10)
#endif

/* It has a page to itself, which the kernel zeroes in every child. A child made without the fork
 * handlers (clone, _Fork) thus records nothing, instead of writing into its parent's file. */
extern VRS_HIDDEN struct vrs_mode_page {
    _Alignas(VRS_LARGEST_PAGE_BYTES) atomic_int mode;
} vrs_mode_page;

extern VRS_HIDDEN struct vrs_settings {
    char folder[PATH_MAX];
    char label[32];
    uint64_t ring_bytes; /* 0 for a trace that grows */
    unsigned max_frames;
    bool memory_only;
    bool no_mapping;
} vrs_settings;

extern VRS_HIDDEN __thread struct vrs_local {
    struct vrs_thread *thread; /* NULL until the thread's first event */
    bool busy;                 /* it is inside the recorder */
} vrs_local __attribute__((tls_model("initial-exec")));

static VRS_ALWAYS_INLINE enum vrs_mode vrs_mode(void)
{
    return (enum vrs_mode)atomic_load_explicit(&vrs_mode_page.mode, memory_order_relaxed);
}

static inline void vrs_set_mode(enum vrs_mode mode)
{
    atomic_store_explicit(&vrs_mode_page.mode, (int)mode, memory_order_relaxed);
}

/* Reads the settings, once. For calls that may come before this library's constructor. */
void vrs_recorder_init(void);

/* Marks the thread as inside the recorder. False if it already is. */
VRS_MUST_CHECK static VRS_ALWAYS_INLINE bool vrs_enter_always(void)
{
    if (unlikely(vrs_local.busy))
        return false;
    vrs_local.busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

/* The same, but false too if nothing is recording. */
VRS_MUST_CHECK static VRS_ALWAYS_INLINE bool vrs_enter(void)
{
    return likely(vrs_mode() == VRS_MODE_RECORDING) && vrs_enter_always();
}

static VRS_ALWAYS_INLINE void vrs_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    vrs_local.busy = false;
}
