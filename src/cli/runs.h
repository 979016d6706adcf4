/* The inputs of `diff` and `check`, and the options for how much they and `report` show. */
#pragma once

#include "render/render.h"

#include <argp.h>

#define VRS_STORED_HELP "A file from `vramscope report --json` will do too."

/* Fills a zeroed report from traces, stored reports or both, and says the processes' warnings. Call
 * vrs_report_deinit whatever this returns. */
vrs_status vrs_read_run(const char *const *paths, size_t count, struct vrs_report_options options,
                        struct vrs_report *report);

struct vrs_listing {
    bool wants_json;
    struct vrs_text_options text;
};

/* One child, for --json, --top and --depth. Its input is a struct vrs_listing. */
extern const struct argp_child vrs_listing_parsers[];
