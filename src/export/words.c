#include "export/words.h"

#include "analysis/report.h"

#include "base/common.h"

#include <stdio.h>

static const char *folded_work(const vrs_stack *stack)
{
    return stack->autograd_node ?: stack->callee;
}

size_t vrs_shown_depth(const vrs_stack *stack)
{
    return (folded_work(stack) != NULL) + stack->depth + (stack->end != VRS_STACK_WHOLE);
}

vrs_frame vrs_shown_frame(const vrs_stack *stack, size_t index)
{
    if (folded_work(stack) && index-- == 0)
        return (vrs_frame){.function = folded_work(stack)};
    return index < stack->depth ? *stack->frames[index] : (vrs_frame){.function = "(stack cut)"};
}

size_t vrs_call_arguments(const vrs_trace *trace, const vrs_call_event *call,
                          struct vrs_argument out[VRS_CALL_MAX_ARGS])
{
    const char *at = vrs_trace_function(trace, call->function)->parameters ?: "";
    size_t count = 0;
    for (; *at && count < VRS_CALL_MAX_ARGS; count++) {
        size_t length = strcspn(at, ","), name_length = strcspn(at, ":,");
        snprintf(out[count].name, sizeof out[count].name, "%.*s",
                 (int)vrs_min(name_length, sizeof out[count].name), at);
        out[count].type = (char)(name_length + 1 < length ? at[name_length + 1] : 'u');
        out[count].value = call->args[count];
        at += length + (at[length] == ',');
    }
    return count;
}

bool vrs_work_has_times(const vrs_activity_event *work)
{
    return work->end_ns && work->start_ns <= work->end_ns;
}

const char *vrs_work_kind_name(const vrs_activity_event *work)
{
    return work->kind == VRS_ACTIVITY_KERNEL ? "kernel"
           : work->kind == VRS_ACTIVITY_COPY ? "copy"
                                             : "memset";
}

const char *vrs_work_direction_name(const vrs_activity_event *work)
{
    return vrs_direction_name((vrs_direction)work->direction);
}
