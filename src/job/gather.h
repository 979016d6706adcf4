/* The two halves of vrs_report_build (build.h), between which other machines' findings may be
 * added. */
#pragma once

#include "analysis/report.h"
#include "analysis/usage.h"

/* Adds the traces' processes and warnings. The result is the same on any number of threads. */
vrs_status vrs_report_gather(struct vrs_report *report, struct vrs_usage *usage, vrs_traces *traces,
                             const struct vrs_report_options *options);
vrs_status vrs_report_conclude(struct vrs_report *report, struct vrs_usage *usage);

/* Adds `part` as if its processes had been read after those of `whole`, and empties its spool. Its
 * tracks are numbered on from `whole->next_track`. False when out of memory. */
VRS_MUST_CHECK bool vrs_usage_merge(struct vrs_usage *whole, struct vrs_usage *part);
