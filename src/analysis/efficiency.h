/* The POP efficiency metrics, for a whole run and for each named range. See docs/report.md. */
#pragma once

#include "analysis/usage.h"

/* Fills in `report->efficiency`, and uses the usage up. False when out of memory. */
VRS_MUST_CHECK bool vrs_rate_efficiency(struct vrs_usage *usage, struct vrs_report *report);
