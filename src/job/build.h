/* From a set of traces to their report. */
#pragma once

#include "analysis/report.h"

/* Fills a zeroed report. Call vrs_report_deinit whatever this returns. */
vrs_status vrs_report_build(struct vrs_report *report, vrs_traces *traces,
                            const struct vrs_report_options *options);
