/* What libvramscope-preload tells the recorder. Exported, but private to the two libraries. */
#pragma once

#include <sys/types.h>
#include <vramscope/trace.h>

/* The process is about to end this way; VRS_ENDING_KILLED takes that back. Async-signal-safe, and
 * harmless in a child of vfork. */
VRS_API void vrs_hook_ending(vrs_ending ending);

/* A child has been waited for. Async-signal-safe. */
VRS_API void vrs_hook_child_ended(pid_t child, int wait_status);

/* From now on, every dlclose comes between the next two calls. */
VRS_API void vrs_hook_dlclose_is_watched(void);
VRS_API void vrs_hook_dlclose_begin(void);
VRS_API void vrs_hook_dlclose_end(void);
