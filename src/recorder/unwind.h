/* From the calling thread's frame to the id of its stack: by the memo if the thread has been here
 * before, otherwise by cached unwind rules, and failing those by a full backtrace. Python's
 * frames and a caller's stack are then joined to it. */
#pragma once

#include "recorder/joins.h"
#include "recorder/modules.h"
#include "recorder/walk.h"

/* One thread's. */
struct vrs_unwinder {
    struct vrs_memo memo;
    struct vrs_walker walker;
    uint64_t checked_watch; /* the value of vrs_unload_watch for which the caches are right */
    bool has_had_caller;
    struct vrs_joiner joiner;

    uint64_t *fields;  /* scratch, for the stack being walked */
    uintptr_t *starts; /* likewise: the lowest address of each frame */
};

VRS_MUST_CHECK bool vrs_unwinder_init(struct vrs_unwinder *unwinder);
void vrs_unwinder_deinit(struct vrs_unwinder *unwinder);

/* Set in what the memo holds if there may be more to join to that native stack. The bits between it
 * and the id number the stack's interpreter, from 1. As the sign, it costs other stacks no test. */
#define VRS_MAY_JOIN (UINT32_C(1) << 31)

/* Returns the caller before. */
vrs_id vrs_unwinder_set_caller(struct vrs_unwinder *unwinder, vrs_id caller);

/* The rest of vrs_unwind, given what the memo holds, or 0. */
vrs_id vrs_unwind_further(struct vrs_unwinder *unwinder, const uint64_t *frame, uint64_t memoised);

/* Walks the stack only to fill in `starts`, and returns its depth. */
size_t vrs_unwind_frame_starts(struct vrs_unwinder *unwinder, const uint64_t *frame);

/* Empties the caches if a library has been unloaded: its addresses may be another's now. */
void vrs_unwinder_check_unloads(struct vrs_unwinder *unwinder);

/* The stack of whoever called the function that has this frame address, where the caller's frame
 * pointer and the return address are saved. 0 if it could not be stored. */
static VRS_ALWAYS_INLINE vrs_id vrs_unwind(struct vrs_unwinder *unwinder, const uint64_t *frame)
{
    if (unlikely(unwinder->checked_watch != vrs_unload_watch_value()))
        vrs_unwinder_check_unloads(unwinder);
    vrs_id stack = vrs_recall(&unwinder->memo, &unwinder->walker, frame);
    return likely((int32_t)stack > 0) ? stack : vrs_unwind_further(unwinder, frame, stack);
}
