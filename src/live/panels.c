#include "live/panels.h"

#include "base/units.h"
#include "render/chart.h"

enum {
    LINE_BYTES = 4096,
    AXIS_COLUMNS = 12,
    NARROW_COLUMNS = 72, /* below it, tables give up figures to keep their names */
    OUTPUT_BYTES = 32 << 10,
};

void vrs_screen_line(struct vrs_screen *screen, enum vrs_style style, const char *format, ...)
{
    if (screen->used_rows >= screen->rows)
        return;
    char text[LINE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    screen->put(screen, style, text);
    screen->used_rows++;
}

static struct vrs_label figure_label(struct vrs_observed figure)
{
    struct vrs_label label = {"unknown"};
    if (figure.status == VRS_AVAILABLE)
        snprintf(label.text, sizeof label.text, "%s%s", figure.kind == VRS_ESTIMATED ? "~" : "",
                 BYTES((uint64_t)figure.value));
    return label;
}

static uint64_t whole(double rate)
{
    return rate < 0x1p63 ? (uint64_t)(rate + 0.5) : INT64_MAX;
}

static struct vrs_label rate_label(double rate)
{
    struct vrs_label label = vrs_count_label(whole(rate));
    if (rate > 0 && rate < 9.95)
        snprintf(label.text, sizeof label.text, "%.1f", rate);
    return label;
}

#define FIGURE(figure) (figure_label(figure).text)
#define RATE(rate) (rate_label(rate).text)

static const char *state_of(const struct vrs_live_snapshot *snapshot)
{
    static const char *const names[] = {[VRS_ENDING_KILLED] = "killed",
                                        [VRS_ENDING_EXITED] = "exited",
                                        [VRS_ENDING_EXEC] = "exec",
                                        [VRS_ENDING_RUNNING] = "running"};
    return snapshot->problem ? "unread" : names[snapshot->info.ending];
}

void vrs_draw_title(const struct vrs_view *view, struct vrs_screen *screen)
{
    const struct vrs_job *job = view->job;
    uint64_t running = 0, failures = 0;
    vrs_array_each(snapshot, &job->snapshots) {
        running += (*snapshot)->info.ending == VRS_ENDING_RUNNING;
        failures += (*snapshot)->failure_count;
    }
    char status[32] = "";
    unsigned percent = job->control.percent;
    if (job->is_paused)
        snprintf(status, sizeof status, "  PAUSED");
    else if (percent || !job->is_current)
        snprintf(status, sizeof status, "  reading %u%%", percent);
    vrs_screen_line(screen, VRS_STYLE_TITLE, "vramscope top%s  %s, %s running, %s  %s", status,
                    THINGS(job->snapshots.count, "process"), COUNT(running),
                    THINGS(failures, "failure"), job->path);
    if (*job->problem)
        vrs_screen_line(screen, VRS_STYLE_ALARM, "%s", job->problem);
}

static void draw_row_cells(struct vrs_screen *screen, enum vrs_style style,
                           const char *const cells[6])
{
    const char *mark = style == VRS_STYLE_CHOSEN ? ">" : " ";
    if (screen->columns < NARROW_COLUMNS)
        vrs_screen_line(screen, style, "%s%10s  %-7s  %s", mark, cells[0], cells[3], cells[5]);
    else
        vrs_screen_line(screen, style, "%s%10s %10s %10s  %-7s  %-15s  %s", mark, cells[0],
                        cells[1], cells[2], cells[3], cells[4], cells[5]);
}

void vrs_draw_row_heading(struct vrs_screen *screen)
{
    draw_row_cells(screen, VRS_STYLE_HEADING,
                   (const char *[]){"ALLOCATED", "RESERVED", "PEAK", "STATE", "MEMORY", "PROCESS"});
}

void vrs_draw_row(const struct vrs_table_row *row, bool is_chosen, struct vrs_screen *screen)
{
    const struct vrs_live_memory *memory = row->memory;
    const char *state = state_of(row->snapshot), *name = row->snapshot->name;
    enum vrs_style style = is_chosen ? VRS_STYLE_CHOSEN : VRS_STYLE_PLAIN;
    if (memory)
        draw_row_cells(screen, style,
                       (const char *[]){FIGURE(memory->allocated), FIGURE(memory->reserved),
                                        FIGURE(memory->peak), state, memory->name, name});
    else
        draw_row_cells(screen, style, (const char *[]){"-", "-", "-", state, "none", name});
}

static bool are_on_one_device(const struct vrs_table_row *row,
                              const struct vrs_live_snapshot *snapshot,
                              const struct vrs_live_memory *memory)
{
    return memory == row->memory || (memory->space == row->memory->space &&
                                     vrs_same_text(snapshot->info.host, row->snapshot->info.host) &&
                                     vrs_are_one_device(&memory->device, &row->memory->device));
}

static void draw_device(const struct vrs_job *job, const struct vrs_table_row *row,
                        struct vrs_screen *screen)
{
    const struct vrs_live_memory *memory = row->memory;
    const vrs_sample_event *sample = &memory->sample;
    uint64_t capacity_bytes = memory->device.capacity_bytes ?: sample->capacity_bytes;
    vrs_screen_line(screen, VRS_STYLE_TITLE, "%s%s%s%s%s", memory->name, capacity_bytes ? ", " : "",
                    capacity_bytes ? BYTES(capacity_bytes) : "", memory->device.name ? ", " : "",
                    memory->device.name ?: "");
    if (sample->known & (VRS_SAMPLE_FREE | VRS_SAMPLE_PROCESS))
        vrs_screen_line(screen, VRS_STYLE_PLAIN, "The driver: this process %s, others %s, free %s",
                        sample->known & VRS_SAMPLE_PROCESS ? BYTES(sample->process_bytes)
                                                           : "unknown",
                        sample->known & VRS_SAMPLE_OTHERS ? BYTES(sample->others_bytes) : "unknown",
                        sample->known & VRS_SAMPLE_FREE ? BYTES(sample->free_bytes) : "unknown");

    uint64_t sharers = 0, bytes = 0;
    vrs_array_each(snapshot, &job->snapshots) {
        vrs_array_each(other, &(*snapshot)->memories) {
            if ((*snapshot)->info.ending == VRS_ENDING_RUNNING &&
                are_on_one_device(row, *snapshot, other)) {
                sharers++;
                bytes += other->timeline.now.allocated_bytes;
            }
        }
    }
    if (sharers > 1)
        vrs_screen_line(screen, VRS_STYLE_PLAIN, "Together, %s running processes have %s allocated",
                        COUNT(sharers), BYTES(bytes));
}

void vrs_draw_details(const struct vrs_view *view, const struct vrs_table_row *row,
                      struct vrs_screen *screen)
{
    const struct vrs_live_snapshot *snapshot = row->snapshot;
    if (snapshot->problem) {
        vrs_screen_line(screen, VRS_STYLE_ALARM, "%s", snapshot->problem);
        return;
    }
    if (row->memory)
        draw_device(view->job, row, screen);
    const double *rates = snapshot->rates;
    uint64_t flags = snapshot->info.flags;
    vrs_screen_line(
        screen, VRS_STYLE_PLAIN, "%s: %s allocs/s (%s/s), %s kernels/s, %s copies/s (%s/s)",
        snapshot->info.ending == VRS_ENDING_RUNNING ? "Now" : "Mean",
        RATE(rates[VRS_FLOW_ALLOCATIONS]), BYTES(whole(rates[VRS_FLOW_ALLOCATED_BYTES])),
        flags & VRS_PROCESS_NO_KERNELS ? "?" : RATE(rates[VRS_FLOW_KERNELS]),
        flags & VRS_PROCESS_NO_COPIES ? "?" : RATE(rates[VRS_FLOW_COPIES]),
        flags & VRS_PROCESS_NO_COPIES ? "?" : BYTES(whole(rates[VRS_FLOW_COPIED_BYTES])));
    if (snapshot->counted_from_ns)
        vrs_screen_line(screen, VRS_STYLE_PLAIN,
                        "Rates and ALLOCS leave out the first %s, which were folded away.",
                        DURATION(snapshot->counted_from_ns));
    if (snapshot->warnings.count)
        vrs_screen_line(screen, VRS_STYLE_ALARM, "%s", snapshot->warnings.items[0]);
}

void vrs_draw_timeline(const struct vrs_view *view, const struct vrs_table_row *row, size_t rows,
                       struct vrs_screen *screen)
{
    const struct vrs_timeline *timeline = &row->memory->timeline;
    size_t columns = vrs_min(vrs_excess(screen->columns, AXIS_COLUMNS + 1), VRS_TIMELINE_BUCKETS);
    struct vrs_level top = vrs_timeline_part(timeline, 0, 1);
    uint64_t top_bytes = vrs_max(top.allocated_bytes, top.reserved_bytes);
    if (!top_bytes || !columns)
        return;
    for (size_t line = rows; line-- > 0;) {
        char cells[VRS_TIMELINE_BUCKETS * sizeof "█"], *end = cells;
        for (size_t i = 0; i < columns; i++)
            end = stpcpy(end, vrs_chart_cell(vrs_timeline_part(timeline, i, columns), top_bytes,
                                             line, rows, view->has_unicode));
        const char *floor = line ? "" : "0";
        vrs_screen_line(screen, VRS_STYLE_CHART, "%10s %s%s",
                        line == rows - 1 ? BYTES(top_bytes) : floor, view->has_unicode ? "│" : "|",
                        cells);
    }
    struct vrs_label start = vrs_time_label(timeline->start_ns);
    vrs_screen_line(screen, VRS_STYLE_PLAIN, "%*s%s %*s", AXIS_COLUMNS, "", start.text,
                    (int)vrs_excess(columns, strlen(start.text) + 1),
                    DURATION(row->snapshot->now_ns));
}

/* The cells are in the order of enum vrs_site_order, and then the name. */
static void draw_site_cells(struct vrs_screen *screen, enum vrs_style style,
                            const char *const cells[6])
{
    const char *mark = style == VRS_STYLE_CHOSEN ? ">" : " ";
    if (screen->columns < NARROW_COLUMNS)
        vrs_screen_line(screen, style, "%s%10s  %s", mark, cells[0], cells[5]);
    else
        vrs_screen_line(screen, style, "%s%10s %7s %10s %9s %9s  %s", mark, cells[0], cells[1],
                        cells[2], cells[3], cells[4], cells[5]);
}

void vrs_draw_site_heading(enum vrs_site_order order, struct vrs_screen *screen)
{
    const char *cells[] = {"LIVE", "BLOCKS", "AT PEAK", "ALLOCS", "ALLOCS/S", NULL};
    char name[32];
    snprintf(name, sizeof name, "SITE, by %s", cells[order]);
    cells[VRS_ORDER_COUNT] = name;
    draw_site_cells(screen, VRS_STYLE_HEADING, cells);
}

void vrs_draw_site(const struct vrs_live_site *site, bool is_chosen, struct vrs_screen *screen)
{
    draw_site_cells(screen, is_chosen ? VRS_STYLE_CHOSEN : VRS_STYLE_PLAIN,
                    (const char *[]){BYTES(site->live.bytes), COUNT(site->live.blocks),
                                     BYTES(site->at_peak_bytes), COUNT(site->allocations),
                                     RATE(site->allocations_per_second), site->place->title});
}

void vrs_draw_failure(const struct vrs_live_snapshot *snapshot,
                      const struct vrs_live_failure *failure, bool is_chosen,
                      struct vrs_screen *screen)
{
    enum vrs_style style = failure->was_recovered ? VRS_STYLE_PLAIN : VRS_STYLE_ALARM;
    vrs_screen_line(screen, is_chosen ? VRS_STYLE_CHOSEN : style,
                    "%s%s at %s: %s for %s, with %s allocated on %s, in %s%s%s",
                    is_chosen ? ">" : " ", failure->was_recovered ? "Recovered" : "FAILED",
                    DURATION(failure->time_ns), failure->bytes ? BYTES(failure->bytes) : "a block",
                    failure->place->title, BYTES(failure->allocated_bytes), failure->memory,
                    snapshot->name, failure->error ? ": " : "", failure->error ?: "");
}

/* Drops control sequences, and what a carriage return has written over, as in a progress bar. */
static void flatten(char *line)
{
    char *to = line;
    for (const char *at = line; *at; at++) {
        if (at[0] == '\033' && at[1] == '[') {
            at += 1 + strspn(at + 2, "0123456789;:?");
            at += at[1] != '\0';
        } else if (*at == '\r') {
            to = at[strspn(at, "\r")] ? line : to;
        } else {
            *to++ = (char)(*at == '\t' ? ' ' : *at);
        }
    }
    *to = '\0';
}

void vrs_draw_output(int file, size_t rows, struct vrs_screen *screen)
{
    char text[OUTPUT_BYTES + 1];
    struct stat status;
    ssize_t size = fstat(file, &status) != 0
                       ? 0
                       : vrs_read_at(file, text, OUTPUT_BYTES,
                                     vrs_excess((uint64_t)status.st_size, OUTPUT_BYTES));
    if (size <= 0 || !rows)
        return;
    char *start = text + size - (text[size - 1] == '\n');
    *start = '\0';
    for (; start > text && (start[-1] != '\n' || --rows); start--)
        start[-1] = (char)(start[-1] ?: ' ');
    for (char *line; (line = strsep(&start, "\n"));) {
        flatten(line);
        vrs_screen_line(screen, VRS_STYLE_PLAIN, "%s", line);
    }
}

void vrs_draw_help(const struct vrs_view *view, struct vrs_screen *screen)
{
    static const char *const keys[][2] = {
        {"Tab, Left, Right", "choose a process's memory"},
        {"Up, Down, j, k", "move; so do PgUp, PgDn, Home and End"},
        {"Enter", "open or close the stack of a site or a failure"},
        {"s", "sort the sites by the next column"},
        {"f", "list the process's failures"},
        {"p, Space", "pause the view; the job goes on"},
        {"Esc", "go back to the sites"},
        {"q", "close the view; the job goes on"},
    };
    vrs_screen_line(screen, VRS_STYLE_HEADING, " KEYS");
    for (size_t i = 0; i < VRS_COUNT(keys); i++)
        vrs_screen_line(screen, VRS_STYLE_PLAIN, " %-18s%s", keys[i][0], keys[i][1]);
    if (view->output >= 0)
        vrs_screen_line(screen, VRS_STYLE_PLAIN, " %-18s%s", "o",
                        "show the command's output. To type to it, close the view");
}
