/* Sets this process's environment so that the programs it starts are recorded. */
#pragma once

#include "launch/backends.h"

struct vrs_recording {
    const char *folder; /* absolute */
    const char *label;  /* "" for none */
    bool memory_only;
    unsigned max_frames; /* 0 for the default */
    uint64_t ring_bytes; /* 0 for traces that grow */
};

vrs_status vrs_environment_prepare(const struct vrs_recording *recording,
                                   struct vrs_backends *backends);

/* Only the variable through which one back end's runtime loads it. */
vrs_status vrs_environment_hook(const struct vrs_installed_backend *backend);
