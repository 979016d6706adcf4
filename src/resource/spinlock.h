/*
 * A lock for work that takes tens of nanoseconds. Its holder pays for one atomic exchange and never
 * wakes anybody. Waiters back off, so that under contention one thread does a run of operations
 * with the data in its own cache. A zeroed one is open.
 */
#pragma once

#include "base/common.h"

#include <stdatomic.h>

struct vrs_spinlock {
    atomic_uint is_held;
};

void vrs_spin_wait(struct vrs_spinlock *lock);

static VRS_ALWAYS_INLINE bool vrs_spin_try_lock(struct vrs_spinlock *lock)
{
    return !atomic_exchange_explicit(&lock->is_held, true, memory_order_acquire);
}

static inline struct vrs_spinlock *vrs_spin_lock(struct vrs_spinlock *lock)
{
    while (unlikely(!vrs_spin_try_lock(lock)))
        vrs_spin_wait(lock);
    return lock;
}

static inline void vrs_spin_unlock(struct vrs_spinlock *lock)
{
    atomic_store_explicit(&lock->is_held, false, memory_order_release);
}

static inline void vrs_spin_unlock_at(struct vrs_spinlock **lock)
{
    vrs_spin_unlock(*lock);
}

/* Holds the lock to the end of the scope. */
#define VRS_HOLD_SPINLOCK(lock)                                                         \
    __attribute__((unused)) VRS_SCOPED(vrs_spin_unlock_at) struct vrs_spinlock *spun_ = \
        vrs_spin_lock(lock)
