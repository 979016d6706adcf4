#include "render/chart.h"

#include "base/units.h"

enum {
    ROWS = 4,
    STEPS_PER_ROW = 8,
};

/* Rounded up, so that anything at all is visible. */
static uint64_t height_in_steps(uint64_t bytes, uint64_t top_bytes, uint64_t rows)
{
    return (uint64_t)(((unsigned __int128)bytes * rows * STEPS_PER_ROW + top_bytes - 1) /
                      top_bytes);
}

static const char *cache_mark(bool has_unicode)
{
    return has_unicode ? "░" : ".";
}

const char *vrs_chart_cell(struct vrs_level level, uint64_t top_bytes, uint64_t row, uint64_t rows,
                           bool has_unicode)
{
    static const char *const marks[2][STEPS_PER_ROW] = {
        [false] = {"_", "_", "_", "=", "=", "=", "#", "#"},
        [true] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
    };
    uint64_t floor = row * STEPS_PER_ROW;
    uint64_t steps = vrs_excess(height_in_steps(level.allocated_bytes, top_bytes, rows), floor);
    if (steps)
        return marks[has_unicode][vrs_min(steps, STEPS_PER_ROW) - 1];
    if (height_in_steps(level.reserved_bytes, top_bytes, rows) > floor)
        return cache_mark(has_unicode);
    return " ";
}

void vrs_draw_chart(const struct vrs_chart *chart, bool has_unicode, FILE *out)
{
    struct vrs_level top = {0};
    for (size_t column = 0; column < VRS_CHART_COLUMNS; column++)
        top = vrs_higher_level(top, chart->levels[column]);
    uint64_t top_bytes = vrs_max(top.allocated_bytes, top.reserved_bytes);
    if (!top_bytes)
        return;

    fputc('\n', out);
    bool shows_cache = false;
    for (uint64_t row = ROWS; row-- > 0;) {
        fprintf(out, "%12s %s",
                row == ROWS - 1 ? BYTES(top_bytes)
                : row == 0      ? "0"
                                : "",
                has_unicode ? "│" : "|");
        const char *cells[VRS_CHART_COLUMNS];
        size_t used = 0;
        for (size_t column = 0; column < VRS_CHART_COLUMNS; column++) {
            cells[column] =
                vrs_chart_cell(chart->levels[column], top_bytes, row, ROWS, has_unicode);
            used = *cells[column] == ' ' ? used : column + 1;
            shows_cache |= strcmp(cells[column], cache_mark(has_unicode)) == 0;
        }
        for (size_t column = 0; column < used; column++)
            fputs(cells[column], out);
        fputc('\n', out);
    }

    fprintf(out, "%14s%-20s%s%-23s%20s\n", "", chart->start,
            shows_cache ? cache_mark(has_unicode) : " ", shows_cache ? chart->legend : "",
            chart->end);
}

void vrs_render_chart(const struct vrs_memory_report *memory,
                      const struct vrs_process_report *process, bool has_unicode, FILE *out)
{
    bool has_times = !(process->info.flags & VRS_PROCESS_NO_TIMES);
    struct vrs_label start = vrs_time_label(memory->timeline->start_ns);
    struct vrs_label end = vrs_time_label(process->end_ns);
    struct vrs_chart chart = {
        .start = has_times ? start.text : "first event",
        .end = has_times ? end.text : "last event",
        .legend = memory->opaque_pools.count ? " is held by a pool" : " is cached by a pool",
    };
    for (size_t column = 0; column < VRS_CHART_COLUMNS; column++)
        chart.levels[column] = vrs_timeline_part(memory->timeline, column, VRS_CHART_COLUMNS);
    vrs_draw_chart(&chart, has_unicode, out);
}
