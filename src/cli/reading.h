/* From a command's arguments to the traces or the report that they name. */
#pragma once

#include "cli/arguments.h"

#define VRS_STORED_HELP "A file from `vramscope report --json` will do for an INPUT too."

/* The operands, narrowed by --rank and --pid. Close `*traces` whatever this returns. */
vrs_status vrs_open_inputs(const struct vrs_command_line *arguments, vrs_traces **traces);

/* Fills a zeroed report from traces, stored reports or both, and says the processes' warnings. Call
 * vrs_report_deinit whatever this returns. */
vrs_status vrs_read_to_compare(const struct vrs_command_line *arguments, const char *const *paths,
                               size_t count, bool lists_transfers, struct vrs_report *report);

void vrs_say_warnings(const struct vrs_report *report);
