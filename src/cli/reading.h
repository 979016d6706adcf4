/* From a command's inputs to their report. */
#pragma once

#include "analysis/report.h"
#include "import/traces.h"

/* Shows its progress. Close `*traces` and deinit `report` whatever this returns. */
vrs_status vrs_read_report(const char *const *paths, size_t count,
                           struct vrs_report_options options, vrs_traces **traces,
                           struct vrs_report *report);

/* The same, for inputs that are open. */
vrs_status vrs_read_traces(vrs_traces *traces, struct vrs_report_options options,
                           struct vrs_report *report);

void vrs_say_warnings(const struct vrs_report *report);
