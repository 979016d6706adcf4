/* A few words for what was going on in the frames that a report folds away. Each returns NULL if
 * there is nothing to say, and otherwise a frame's own text or one in the arena. */
#pragma once

#include "base/arena.h"

#include <vramscope/trace.h>

/* What the frame at `index` was calling: a package's function, or an operator of PyTorch's. */
const char *vrs_callee(const vrs_stack *stack, size_t index, struct vrs_arena *arena);

/* The innermost node that PyTorch's backward pass was running, such as "MmBackward0". */
const char *vrs_autograd_node(const vrs_stack *stack, struct vrs_arena *arena);
