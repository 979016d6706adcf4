/* Turns one process's rows into events. */
#pragma once

#include "import/rocprof_rows.h"

/* Reorders `rows`. `run` gives the agents. */
vrs_status vrs_rocprof_build(struct vrs_builder *builder, const struct vrs_rocprof_rows *run,
                             const struct vrs_rocprof_row **rows, size_t count);
