/* What is known of other people's libraries, and how to tell them by a stack or a kernel's name. */
#pragma once

#include "trace/model.h"

#define VRS_OPAQUE_REASON "the trace cannot see into a library's own pool"

/* Shell patterns for a frame. */
struct vrs_library_mark {
    const char *module; /* its path */
    /* Its bare name. NULL is for a stripped build: the frame has no name, and it is the one that
     * called the GPU runtime, so that the libraries which this one calls are not taken for it. */
    const char *function;
};

struct vrs_library {
    const char *name;
    bool is_pool;       /* it carves up what it takes, and we cannot see how */
    bool holds_tensors; /* and nothing else. If it is a pool, a heap of tensors shows its inside */
    unsigned attempts;  /* how often a pool asks the driver before it gives up; 0 when unknown */
    const char *remedy; /* how to see more */
    const struct vrs_library_mark *marks;
};

/* A zeroed one is empty. It serves one trace. */
struct vrs_library_finder {
    struct vrs_map by_frame;
};

void vrs_library_finder_deinit(struct vrs_library_finder *finder);

/* Sets `*out` to the innermost allocator on a stack, or else to the innermost known library,
 * or NULL. False when out of memory. */
VRS_MUST_CHECK bool vrs_library_find(struct vrs_library_finder *finder, vrs_trace *trace,
                                     vrs_id stack, const struct vrs_library **out);

/* A library's allocators share its name. Stored summaries tell them apart by how many come before,
 * so add new ones last. The first gives NULL if there is none such. */
const struct vrs_library *vrs_library_named(const char *name, uint64_t namesakes);
uint64_t vrs_library_namesakes(const struct vrs_library *library);

/* Whether a kernel is one of NCCL's or RCCL's. The name may be mangled, or NULL. */
bool vrs_is_collective_kernel(const char *name);
