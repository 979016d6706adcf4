/* The recorder's two locks. While either is held, errno is saved and the thread cannot be
 * cancelled. Take them only between vrs_enter and vrs_leave. The mutex lies behind the gate. */
#pragma once

#include "base/common.h"

struct vrs_guard {
    int saved_errno;
    int cancel_state;
};

struct vrs_guard vrs_lock(void);
void vrs_unlock(struct vrs_guard *guard);
struct vrs_guard vrs_gate_enter(void);
void vrs_gate_leave(struct vrs_guard *guard);

/* To the end of the scope, holds the mutex over the file and all shared tables. */
#define VRS_HOLD_LOCK \
    __attribute__((unused)) VRS_SCOPED(vrs_unlock) struct vrs_guard lock_guard_ = vrs_lock()

/* To the end of the scope, makes fork wait. It goes around calls that take the dynamic loader's
 * or libgcc's locks, which a child would inherit locked. Holders do not block each other. */
#define VRS_HOLD_OFF_FORK                                                             \
    __attribute__((unused)) VRS_SCOPED(vrs_gate_leave) struct vrs_guard gate_guard_ = \
        vrs_gate_enter()

void vrs_locks_before_fork(void);
void vrs_locks_in_parent(void);

/* False if another thread may have been changing the shared tables, which are then of no use. */
VRS_MUST_CHECK bool vrs_locks_in_child(void);

/* In a child's fork handler: what vrs_locks_in_child has returned, or will. */
bool vrs_locks_are_sound(void);
