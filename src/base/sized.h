/* Callers' structs that begin with their size. */
#pragma once

#include "base/common.h"
#include "base/error.h"

/* Whether a caller's struct is there, with a size that leaves room for a field. */
static inline bool vrs_is_sized(const void *theirs)
{
    return theirs && *(const size_t *)theirs > sizeof(size_t);
}

/* Reads a caller's options over the defaults in `ours`. `theirs` may be NULL. */
static inline vrs_status vrs_take_options(const char *function, void *ours, size_t our_size,
                                          const void *theirs)
{
    if (theirs && !vrs_is_sized(theirs))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs options whose struct_size is set",
                        function);
    if (theirs)
        vrs_copy_sized(ours, our_size, theirs);
    return VRS_OK;
}

/* Fills in a caller's struct, which begins with its size and may be older or newer than ours. */
static inline vrs_status vrs_give_sized(const char *function, const void *ours, void *theirs)
{
    if (!vrs_is_sized(theirs))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `out`, with its struct_size set",
                        function);
    size_t size = vrs_min(*(const size_t *)ours, *(const size_t *)theirs);
    memcpy((size_t *)theirs + 1, (const size_t *)ours + 1, size - sizeof size);
    return VRS_OK;
}
