/* One trace, through every analysis. */
#pragma once

#include "analysis/usage.h"

/* What `out` points to is put in `arena`, and outlives the trace. `usage` may be NULL. */
vrs_status vrs_analyse_process(vrs_trace *trace, const struct vrs_report_options *options,
                               struct vrs_usage *usage, struct vrs_arena *arena,
                               struct vrs_process_report *out);
