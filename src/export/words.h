/* How the exports spell what several of them hold. */
#pragma once

#include <vramscope/trace.h>

/*
 * Gives a stack's frames from the innermost, with made-up ones for what has no frame of its own:
 * the autograd node that was running or else the callee, and the place where the stack was cut.
 */
size_t vrs_shown_depth(const vrs_stack *stack);
vrs_frame vrs_shown_frame(const vrs_stack *stack, size_t index);

/* Whether it is one of those, which have a function and nothing else. */
static inline bool vrs_is_made_up(const vrs_frame *frame)
{
    return frame->function && !frame->file && !frame->module;
}

struct vrs_argument {
    char name[64];
    char type; /* as in vrs_function_info */
    uint64_t value;
};

/* Returns how many the call has. */
size_t vrs_call_arguments(const vrs_trace *trace, const vrs_call_event *call,
                          struct vrs_argument out[VRS_CALL_MAX_ARGS]);

/* Work that was shorter than a tick of its source's clock has no length, but it has a place. */
bool vrs_work_has_times(const vrs_activity_event *work);

const char *vrs_work_kind_name(const vrs_activity_event *work);

/* NULL when unknown. */
const char *vrs_work_direction_name(const vrs_activity_event *work);
