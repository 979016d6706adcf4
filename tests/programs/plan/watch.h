/* Host memory under the tracking and statistics adaptors, with a list of what is asked of it. */
#pragma once

#include "unit.h"

#include <vramscope/plan.h>
#include <vramscope/vramscope.h>

#define assert_ok(status) assert_string_equal((status) == VRS_OK ? "" : vrs_last_error(), "")

struct watch {
    vrs_resource *resource, *statistics, *tracking;
    uint64_t sizes[4096];
    size_t count;
    size_t calls, doomed; /* allocations and steps so far, and the one of them that fails */
    size_t tracked_peak_bytes, steps;
    vrs_stream stream;
};

void watch_init(struct watch *watch);
void watch_deinit(struct watch *watch); /* nothing may be left */

vrs_run_options watch_options(struct watch *watch, size_t input_count, const void *const *inputs);

/* A run that must succeed, and must take just what the plan predicts. */
vrs_plan_result *watch_run(struct watch *watch, vrs_plan *plan, const vrs_run_options *options);
