/* The stacks of tracked blocks. They come from the recorder's walker and memo, but need no
 * recording, and nobody to report dlclose. */
#pragma once

#include "resource/stack_store.h"

/* Before the first capture. */
VRS_MUST_CHECK bool vrs_stacks_init(void);

/* The id of the stored stack that leads to the function with this frame address, from the caller of
 * the outermost vrs_allocate. 0 if it cannot be had. */
uint32_t vrs_stack_capture(const uint64_t *frame);

/* The path of libvramscope itself, or NULL. */
const char *vrs_own_path(void);
