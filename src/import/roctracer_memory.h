/* What one process's HIP calls did to its memory, as far as their arguments tell. */
#pragma once

#include "import/rocm.h"

/* Set `builder` in a zeroed one. */
struct vrs_hip_memory {
    struct vrs_builder *builder;
    struct vrs_map devices;  /* thread -> 1 + its current device */
    struct vrs_map heaps;    /* (family, live block) -> heap */
    struct vrs_map holds;    /* handle -> its references and mappings */
    struct vrs_map mappings; /* (address, 0) -> handle; (address, 1) -> bytes */
    uint64_t allocations, unknown_frees, arrays;
};

void vrs_hip_memory_deinit(struct vrs_hip_memory *memory);

/* When a call takes effect: a free as it begins, anything else as it returns. */
uint64_t vrs_hip_moment(const char *function, uint64_t start_ns, uint64_t end_ns);

/* Calls must come in the order of their moments. */
vrs_status vrs_hip_memory_apply(struct vrs_hip_memory *memory, const vrs_event *call,
                                const char *function, const struct vrs_rocm_arguments *arguments);

int64_t vrs_hip_current_device(const struct vrs_hip_memory *memory, uint64_t thread);
