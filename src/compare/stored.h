/* Reads back what `report --json` wrote, as far as comparing and checking need it. */
#pragma once

#include "analysis/report.h"
#include "input/infile.h"

/* By its first bytes. */
bool vrs_is_stored_report(const struct vrs_infile *file);

/* Adds the file's processes and warnings to `report`. It has no timelines, accounts, ranges or
 * device times, so the report's own renderers must not be given it. */
vrs_status vrs_read_stored_report(struct vrs_infile *file, struct vrs_report *report);
