/* Walks the calling thread's stack: by cached unwind rules, and failing those by a full backtrace.
 * It knows nothing of the recording, so tracking adaptors use it too. */
#pragma once

#include "base/map.h"
#include "recorder/memo.h"
#include "recorder/stack_bounds.h"

#include <vramscope/trace.h>

/* One thread's. */
struct vrs_walker {
    struct vrs_stack_bounds bounds;
    struct vrs_map facts; /* a return address and its code's identity -> its rule */
    size_t max_frames;
    vrs_check *checks; /* of the latest walk */
};

enum {
    VRS_OWN_FACT = 0 /* in place of an identity: the owner may keep what it likes under this */
};

VRS_MUST_CHECK bool vrs_walker_init(struct vrs_walker *walker, size_t max_frames);
void vrs_walker_deinit(struct vrs_walker *walker);

/* Takes each frame, innermost first; a walk may start again from index 0. Returns an identity that
 * other code at that address would not have, or 0 for code that can be replaced without notice. */
typedef uint64_t vrs_frame_fn(void *context, size_t index, uintptr_t pc, uintptr_t sp,
                              bool was_interrupted);

struct vrs_walk {
    size_t depth, check_count;
    vrs_stack_end end;
    bool can_memoise;
};

/* The stack of whoever called the function that has this frame address. Hold off fork. */
struct vrs_walk vrs_walk(struct vrs_walker *walker, const uint64_t *frame, vrs_frame_fn *visit,
                         void *context);

/* What the memo holds for that stack, or 0. */
static VRS_ALWAYS_INLINE vrs_id vrs_recall(const struct vrs_memo *memo, struct vrs_walker *walker,
                                           const uint64_t *frame)
{
    uintptr_t top = vrs_stack_top(&walker->bounds, (uintptr_t)(frame + 2));
    return vrs_memo_find(memo, frame, (top - (uintptr_t)frame) / sizeof *frame);
}
