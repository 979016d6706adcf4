/* What the live view shows, as lines of text. It knows nothing of terminals but their size. Hold
 * the job's lock around every call. */
#pragma once

#include "live/job.h"

#include <stdio.h>

enum vrs_style {
    VRS_STYLE_PLAIN,
    VRS_STYLE_TITLE,
    VRS_STYLE_HEADING,
    VRS_STYLE_CHOSEN,
    VRS_STYLE_CHART,
    VRS_STYLE_ALARM,
    VRS_STYLE_COUNT,
};

enum vrs_pane {
    VRS_PANE_SITES,
    VRS_PANE_FAILURES,
    VRS_PANE_OUTPUT,
    VRS_PANE_HELP,
};

enum vrs_site_order {
    VRS_BY_LIVE,
    VRS_BY_BLOCKS,
    VRS_BY_PEAK,
    VRS_BY_ALLOCATIONS,
    VRS_BY_RATE,
    VRS_ORDER_COUNT,
};

struct vrs_view {
    struct vrs_job *job;
    bool has_unicode;
    int output; /* a file with what the command has printed; -1 outside `run --live` */
    enum vrs_pane pane;
    enum vrs_site_order order;

    bool has_chosen;        /* if not, the view follows the memory with the highest peak */
    size_t process, memory; /* the chosen one */
    size_t cursor, scroll;  /* in the pane's list, and in the open stack */
    const struct vrs_live_place *place; /* under the cursor */
    bool follows_place;                 /* the cursor stays on it as the order changes */
    bool shows_stack;
    long memory_steps, cursor_steps; /* asked for, and taken at the next drawing */
};

/* Takes the lines, whose text may hold any bytes. */
struct vrs_screen {
    void (*put)(struct vrs_screen *screen, enum vrs_style style, const char *text);
    size_t rows, columns;
    size_t used_rows;
};

void vrs_view_draw(struct vrs_view *view, struct vrs_screen *screen);

/* Every memory in turn, for a file or a pipe. */
void vrs_view_print(struct vrs_view *view, FILE *out);
