#pragma once

#include "base/common.h"

#include <vramscope/annotate.h>

/* A vrs_heap pointer is never followed: it is the heap's id and two flags. So there is nothing to
 * allocate, and a note on a destroyed heap cannot hurt the program. */
enum {
    VRS_HEAP_TAG_IS_VALID = 1 << 0,
    VRS_HEAP_TAG_HAS_HANDLES = 1 << 1,
    VRS_HEAP_TAG_ID_SHIFT = 2,
};

static VRS_ALWAYS_INLINE vrs_id vrs_heap_id(const vrs_heap *heap)
{
    return (uintptr_t)heap >> VRS_HEAP_TAG_ID_SHIFT;
}
