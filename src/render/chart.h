/* A memory's use over time, in a few lines of text. */
#pragma once

#include "analysis/report.h"

#include <stdio.h>

enum {
    VRS_CHART_COLUMNS = 64
};

struct vrs_chart {
    struct vrs_level levels[VRS_CHART_COLUMNS];
    const char *start, *end;
    const char *legend; /* follows the mark for what is reserved but not allocated */
};

/* One character of a column of `rows`, which count from the bottom. `top_bytes` is not 0. */
const char *vrs_chart_cell(struct vrs_level level, uint64_t top_bytes, uint64_t row, uint64_t rows,
                           bool has_unicode);

/* Draws nothing if all the levels are 0. */
void vrs_draw_chart(const struct vrs_chart *chart, bool has_unicode, FILE *out);

void vrs_render_chart(const struct vrs_memory_report *memory,
                      const struct vrs_process_report *process, bool has_unicode, FILE *out);
