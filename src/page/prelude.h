/* The time that was folded away, drawn from the report's coarse timeline. It has no sites, except
 * at the peak. */
#pragma once

#include "page/tracer.h"

/* Before each playback of a folded trace. */
void vrs_trace_prelude(struct vrs_tracer *tracer, uint64_t horizon_ns);
