/* A run to compare or to check: traces, stored reports, or both. */
#pragma once

#include "analysis/report.h"
#include "import/traces.h"

/* Fills a zeroed report, which is only for comparing. Call vrs_report_deinit whatever this returns.
 */
vrs_status vrs_read_run(const char *const *paths, size_t count, struct vrs_selection selection,
                        struct vrs_report_options options, struct vrs_report *report);
