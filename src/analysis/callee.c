#include "analysis/callee.h"

#include "trace/model.h"

#include <fnmatch.h>

/* Private helpers and decorators' wrappers, which only lead to the function that was meant. */
static const char *const go_betweens[] = {
    "_[!_]*", "<*", "__call__", "*wrap*", "inner*", "decorate_*", "apply", "apply_boxed",
};

static bool is_telling(const vrs_frame *frame)
{
    if (!(frame->flags & VRS_FRAME_SCRIPT) || !frame->function ||
        vrs_starts_with(frame->file ?: "", "<frozen importlib") ||
        vrs_ends_with(frame->file ?: "", "/torch/utils/_contextlib.py"))
        return false;
    const char *dot = strrchr(frame->function, '.'), *name = dot ? dot + 1 : frame->function;
    for (size_t i = 0; i < VRS_COUNT(go_betweens); i++)
        if (fnmatch(go_betweens[i], name, 0) == 0)
            return false;
    return true;
}

/* "at::_ops::addmm::call(...)" is "aten::addmm". */
static const char *operator_of(const vrs_frame *frame, struct vrs_arena *arena)
{
    const char *function = frame->function ?: "", *name = vrs_after(function, "at::_ops::");
    return name != function ? vrs_arena_format(arena, "aten::%.*s", (int)strcspn(name, ":"), name)
                            : NULL;
}

const char *vrs_callee(const vrs_stack *stack, size_t index, struct vrs_arena *arena)
{
    for (size_t i = 0; i < index; i++)
        if (stack->frames[i]->flags == VRS_FRAME_OPERATOR)
            return stack->frames[i]->function;
    const char *callee = NULL;
    while (!callee && index-- > 0) {
        const vrs_frame *frame = stack->frames[index];
        callee = is_telling(frame) ? frame->function : operator_of(frame, arena);
    }
    return callee;
}

/* "torch::autograd::generated::MmBackward0::apply(...)". PyNode only leads to Python's frames. */
static const char *node_of(const vrs_frame *frame, struct vrs_arena *arena)
{
    const char *name =
        vrs_after(vrs_after(frame->function ?: "", "torch::autograd::"), "generated::");
    const char *end = strstr(name, "::apply(std::vector<at::Tensor");
    return end && !vrs_starts_with(name, "PyNode::")
               ? vrs_arena_substring(arena, name, (size_t)(end - name))
               : NULL;
}

const char *vrs_autograd_node(const vrs_stack *stack, struct vrs_arena *arena)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (vrs_starts_with(stack->frames[i]->function ?: "", VRS_BACKWARD_OPERATOR))
            return vrs_after(stack->frames[i]->function, VRS_BACKWARD_OPERATOR);
    size_t index = 0;
    while (index < stack->depth && !vrs_starts_with(stack->frames[index]->function ?: "",
                                                    "torch::autograd::Engine::evaluate_function("))
        index++;
    if (index == stack->depth)
        return NULL;
    const char *node = NULL;
    while (!node && index-- > 0) {
        const vrs_frame *frame = stack->frames[index];
        node = is_telling(frame) ? frame->function : node_of(frame, arena);
    }
    return node ?: "Engine"; /* between nodes, it sums their gradients */
}
