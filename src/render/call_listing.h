/* `vramscope calls`: the calls of every process that pass a filter, or their summary. */
#pragma once

#include "calls/filter.h"

#include <stdio.h>

struct vrs_listing_options {
    const struct vrs_call_filter *filter;
    bool is_json, is_summary;
};

/* Says on stderr what may hide a call, and why nothing is listed. */
vrs_status vrs_list_calls(vrs_traces *traces, const struct vrs_listing_options *options, FILE *out);
