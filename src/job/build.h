/* From a set of traces to their report. */
#pragma once

#include "analysis/report.h"

/* Fills a zeroed report. Call vrs_report_deinit whatever this returns. */
vrs_status vrs_report_build(struct vrs_report *report, vrs_traces *traces,
                            const struct vrs_report_options *options);

/* The same, with a progress line on a terminal. */
vrs_status vrs_report_read(struct vrs_report *report, vrs_traces *traces,
                           struct vrs_report_options options);

/* Tunes this process's malloc for a job's many traces. Otherwise each gives its pages back, and the
 * next one faults them in again. */
void vrs_keep_freed_memory(void);
