/* The account that adds up, as a table and as JSON. */
#pragma once

#include "analysis/report.h"
#include "output/json.h"

/* One table for the peak, the end and `failure`, which may be NULL; or nothing, if it would only
 * repeat the memory's figures. Returns whether it left out shares beyond the `top` largest. */
bool vrs_render_accounts(const struct vrs_memory_report *memory,
                         const struct vrs_failure_report *failure, size_t top, FILE *out);

void vrs_write_account(struct vrs_json *json, const char *key, const struct vrs_account *account,
                       bool has_times);
