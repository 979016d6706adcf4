/* The parts that the live view is made of. Each adds lines to a screen, while it has room. */
#pragma once

#include "live/view.h"

/* A line of the first table. */
struct vrs_table_row {
    size_t process;
    const struct vrs_live_snapshot *snapshot;
    struct vrs_live_memory *memory; /* NULL for a process that has used none */
};

VRS_PRINTF(3)
void vrs_screen_line(struct vrs_screen *screen, enum vrs_style style, const char *format, ...);

void vrs_draw_title(const struct vrs_view *view, struct vrs_screen *screen);
void vrs_draw_row_heading(struct vrs_screen *screen);
void vrs_draw_row(const struct vrs_table_row *row, bool is_chosen, struct vrs_screen *screen);
void vrs_draw_details(const struct vrs_view *view, const struct vrs_table_row *row,
                      struct vrs_screen *screen);
/* It takes one row more, for the time axis. */
void vrs_draw_timeline(const struct vrs_view *view, const struct vrs_table_row *row, size_t rows,
                       struct vrs_screen *screen);
void vrs_draw_site_heading(enum vrs_site_order order, struct vrs_screen *screen);
void vrs_draw_site(const struct vrs_live_site *site, bool is_chosen, struct vrs_screen *screen);
void vrs_draw_failure(const struct vrs_live_snapshot *snapshot,
                      const struct vrs_live_failure *failure, bool is_chosen,
                      struct vrs_screen *screen);
/* The file's last lines, without their escape sequences. */
void vrs_draw_output(int file, size_t rows, struct vrs_screen *screen);
void vrs_draw_help(const struct vrs_view *view, struct vrs_screen *screen);
