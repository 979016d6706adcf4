/* Findings as a stream of bytes, between copies of one build on machines of one kind. */
#pragma once

#include "job/gather.h"

/* It empties the usage's spool. Both are false when out of memory, or if the stream fails. */
VRS_MUST_CHECK bool vrs_send_findings(FILE *out, struct vrs_report *report,
                                      struct vrs_usage *usage);

/* Adds them after those that `report` and `usage` have. */
VRS_MUST_CHECK bool vrs_receive_findings(FILE *in, struct vrs_report *report,
                                         struct vrs_usage *usage);
