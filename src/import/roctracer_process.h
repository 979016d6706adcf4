/* One process's records. Calls and device work come in batches, so both wait for the last line. */
#pragma once

#include "import/roctracer_line.h"

/* Set `builder` in a zeroed one. */
struct vrs_roctracer_process {
    struct vrs_builder *builder;
    VRS_ARRAY(struct vrs_traced_call) calls;
    VRS_ARRAY(uint64_t) values; /* of the calls' arguments */
    VRS_ARRAY(struct vrs_traced_work) work;
    bool has_hip_work;
};

void vrs_roctracer_process_deinit(struct vrs_roctracer_process *process);
vrs_status vrs_roctracer_add(struct vrs_roctracer_process *process,
                             const struct vrs_roctracer_line *line);

/* `cpu_agents` is how many the preamble lists. */
vrs_status vrs_roctracer_finish(struct vrs_roctracer_process *process, uint64_t cpu_agents);
