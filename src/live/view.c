#include "live/view.h"

#include "base/text.h"
#include "base/units.h"
#include "live/panels.h"

enum {
    PRINTED_COLUMNS = 80,
    PRINTED_CHART_ROWS = 4,
    PRINTED_SITES = 10,
    PRINTED_FAILURES = 5,
    MAX_CHART_ROWS = 12,
    OUTPUT_ROWS = 3,
    ROOMY_ROWS = 16, /* a smaller screen has only the tables */
};

struct rows {
    VRS_ARRAY(struct vrs_table_row) list;
    size_t chosen;
};

static uint64_t peak_of(const struct vrs_table_row *row)
{
    return row->memory ? (uint64_t)row->memory->peak.value + 1 : 0;
}

/* Short of memory, the list is short too. */
static struct rows list_rows(const struct vrs_view *view)
{
    struct rows rows = {0};
    for (size_t process = 0; process < view->job->snapshots.count; process++) {
        const struct vrs_live_snapshot *snapshot = view->job->snapshots.items[process];
        for (size_t i = 0; i < (snapshot->memories.count ?: 1); i++) {
            struct vrs_table_row row = {
                process, snapshot, snapshot->memories.count ? &snapshot->memories.items[i] : NULL};
            if (!vrs_array_push(&rows.list, row))
                return rows;
            if (view->has_chosen
                    ? process == view->process && (!i || row.memory->id == view->memory)
                    : peak_of(&row) > peak_of(&rows.list.items[rows.chosen]))
                rows.chosen = rows.list.count - 1;
        }
    }
    return rows;
}

static int by_order(const void *a, const void *b, void *order)
{
    const struct vrs_live_site *left = a, *right = b;
    const int orders[] = {
        [VRS_BY_LIVE] = vrs_order(right->live.bytes, left->live.bytes),
        [VRS_BY_BLOCKS] = vrs_order(right->live.blocks, left->live.blocks),
        [VRS_BY_PEAK] = vrs_order(right->at_peak_bytes, left->at_peak_bytes),
        [VRS_BY_ALLOCATIONS] = vrs_order(right->allocations, left->allocations),
        [VRS_BY_RATE] = (right->allocations_per_second > left->allocations_per_second) -
                        (right->allocations_per_second < left->allocations_per_second),
    };
    return orders[*(enum vrs_site_order *)order] ?: orders[VRS_BY_LIVE] ?: orders[VRS_BY_PEAK]
           ?: strcmp(left->place->title, right->place->title)
           ?: vrs_order((uintptr_t)left->place, (uintptr_t)right->place);
}

static size_t sort_sites(struct vrs_view *view, struct vrs_live_memory *memory)
{
    if (!memory || !memory->sites.count)
        return 0;
    qsort_r(memory->sites.items, memory->sites.count, sizeof *memory->sites.items, by_order,
            &view->order);
    return memory->sites.count;
}

static size_t rows_left(const struct vrs_screen *screen)
{
    return screen->rows - screen->used_rows;
}

static size_t step(size_t at, long steps, size_t count)
{
    at = steps < 0 ? vrs_excess(at, (size_t)-steps) : at + (size_t)steps;
    return vrs_min(at, vrs_excess(count, 1));
}

/* Where a window of `room` lines begins if it is to show the cursor. */
static size_t first_shown(size_t cursor, size_t room, size_t count)
{
    return vrs_min(vrs_excess(cursor, room / 2), vrs_excess(count, room));
}

static void draw_stack(struct vrs_view *view, struct vrs_screen *screen)
{
    const struct vrs_live_place *place = view->place;
    vrs_screen_line(screen, VRS_STYLE_HEADING, " STACK of %s", place->title);
    view->scroll =
        step(view->scroll, view->cursor_steps, vrs_excess(place->depth, rows_left(screen)) + 1);
    for (size_t i = view->scroll; i < place->depth; i++)
        vrs_screen_line(screen, VRS_STYLE_PLAIN, "%4zu  %s", i, place->frames[i]);
}

static void draw_sites(struct vrs_view *view, const struct vrs_table_row *row,
                       struct vrs_screen *screen)
{
    size_t count = sort_sites(view, row->memory);
    for (size_t i = 0; view->follows_place && i < count; i++)
        if (row->memory->sites.items[i].place == view->place)
            view->cursor = i;
    view->cursor = step(view->cursor, view->cursor_steps, count);
    view->follows_place = view->cursor > 0;
    view->place = count ? row->memory->sites.items[view->cursor].place : NULL;
    vrs_draw_site_heading(view->order, screen);
    for (size_t i = first_shown(view->cursor, rows_left(screen), count);
         i < count && rows_left(screen); i++)
        vrs_draw_site(&row->memory->sites.items[i], i == view->cursor, screen);
}

static void draw_failures(struct vrs_view *view, const struct vrs_live_snapshot *snapshot,
                          struct vrs_screen *screen)
{
    size_t count = snapshot->failures.count;
    view->cursor = step(view->cursor, view->cursor_steps, count);
    view->place = count ? snapshot->failures.items[view->cursor].place : NULL;
    vrs_screen_line(screen, VRS_STYLE_HEADING, " FAILURES of %s: %s, latest first", snapshot->name,
                    COUNT(snapshot->failure_count));
    for (size_t i = first_shown(view->cursor, rows_left(screen), count); i < count; i++)
        vrs_draw_failure(snapshot, &snapshot->failures.items[i], i == view->cursor, screen);
}

/* The job's latest, whichever process is chosen. */
static void draw_last_failure(const struct vrs_job *job, struct vrs_screen *screen)
{
    const struct vrs_live_snapshot *latest = NULL;
    uint64_t latest_ns = 0;
    vrs_array_each(entry, &job->snapshots) {
        const struct vrs_live_snapshot *snapshot = *entry;
        if (snapshot->failures.count &&
            snapshot->info.start_unix_ns + snapshot->failures.items->time_ns >= latest_ns) {
            latest = snapshot;
            latest_ns = snapshot->info.start_unix_ns + snapshot->failures.items->time_ns;
        }
    }
    if (latest)
        vrs_draw_failure(latest, latest->failures.items, false, screen);
}

static void choose(struct vrs_view *view, struct rows *rows)
{
    long count = (long)rows->list.count;
    rows->chosen = (size_t)(((long)rows->chosen + view->memory_steps % count + count) % count);
    view->has_chosen |= view->memory_steps || view->cursor_steps || view->shows_stack;
    const struct vrs_table_row *row = &rows->list.items[rows->chosen];
    view->process = row->process;
    view->memory = row->memory ? row->memory->id : 0;
}

static void draw_job(struct vrs_view *view, struct vrs_screen *screen)
{
    VRS_SCOPED(vrs_array_free_at) struct rows rows = list_rows(view);
    if (!rows.list.count) {
        if (view->job->is_current)
            vrs_screen_line(screen, VRS_STYLE_PLAIN, "Waiting for a process to record something.");
        return;
    }
    choose(view, &rows);
    const struct vrs_table_row *row = &rows.list.items[rows.chosen];
    size_t room = vrs_min(screen->rows / 4 ?: 1, rows.list.count);
    size_t first = first_shown(rows.chosen, room, rows.list.count);
    vrs_draw_row_heading(screen);
    for (size_t i = first; i < first + room; i++)
        vrs_draw_row(&rows.list.items[i], i == rows.chosen, screen);
    draw_last_failure(view->job, screen);

    if (screen->rows >= ROOMY_ROWS) {
        vrs_screen_line(screen, VRS_STYLE_PLAIN, "%s", "");
        vrs_draw_details(view, row, screen);
        size_t chart_rows = vrs_min(rows_left(screen) / 3, MAX_CHART_ROWS);
        if (row->memory && chart_rows > 1 && !view->shows_stack)
            vrs_draw_timeline(view, row, chart_rows, screen);
    }
    if (view->shows_stack)
        draw_stack(view, screen);
    else if (view->pane == VRS_PANE_FAILURES)
        draw_failures(view, row->snapshot, screen);
    else
        draw_sites(view, row, screen);
}

/* Fills the rows that are left, and then makes room for `more`. */
static void next_part(struct vrs_screen *screen, size_t more)
{
    while (rows_left(screen))
        vrs_screen_line(screen, VRS_STYLE_PLAIN, "%s", "");
    screen->rows += more;
}

static void draw_output(const struct vrs_view *view, struct vrs_screen *screen)
{
    vrs_screen_line(screen, VRS_STYLE_HEADING, " OUTPUT, printed in full when the view closes");
    vrs_draw_output(view->output, rows_left(screen), screen);
}

void vrs_view_draw(struct vrs_view *view, struct vrs_screen *screen)
{
    bool has_footer = screen->rows > 4;
    bool has_strip = view->output >= 0 && view->pane != VRS_PANE_OUTPUT &&
                     screen->rows > ROOMY_ROWS + OUTPUT_ROWS + 1;
    screen->rows -= has_footer + (has_strip ? OUTPUT_ROWS + 1U : 0);
    vrs_draw_title(view, screen);
    if (view->pane == VRS_PANE_HELP)
        vrs_draw_help(view, screen);
    else if (view->pane == VRS_PANE_OUTPUT)
        draw_output(view, screen);
    else
        draw_job(view, screen);
    view->memory_steps = view->cursor_steps = 0;

    if (has_strip) {
        next_part(screen, OUTPUT_ROWS + 1);
        draw_output(view, screen);
    }
    next_part(screen, has_footer);
    vrs_screen_line(screen, VRS_STYLE_HEADING,
                    " q close  ? help  Tab memory  Enter stack  s sort  f failures  p pause%s",
                    view->output >= 0 ? "  o output" : "");
}

struct printer {
    struct vrs_screen screen;
    FILE *out;
};

static void print_line(struct vrs_screen *screen, enum vrs_style style, const char *text)
{
    (void)style;
    size_t length = strlen(text);
    while (length && text[length - 1] == ' ')
        length--;
    vrs_print(((struct printer *)screen)->out, "%.*s\n", (int)length, text);
}

void vrs_view_print(struct vrs_view *view, FILE *out)
{
    struct printer printer = {{print_line, SIZE_MAX, PRINTED_COLUMNS}, out};
    struct vrs_screen *screen = &printer.screen;
    VRS_SCOPED(vrs_array_free_at) struct rows rows = list_rows(view);
    vrs_draw_title(view, screen);
    vrs_draw_row_heading(screen);
    vrs_array_each(row, &rows.list)
        vrs_draw_row(row, false, screen);
    vrs_array_each(snapshot, &view->job->snapshots)
        for (size_t i = 0; i < vrs_min((*snapshot)->failures.count, PRINTED_FAILURES); i++)
            vrs_draw_failure(*snapshot, &(*snapshot)->failures.items[i], false, screen);

    vrs_array_each(row, &rows.list) {
        fputc('\n', out);
        vrs_print(out, "%s\n", row->snapshot->name);
        vrs_draw_details(view, row, screen);
        size_t count = sort_sites(view, row->memory);
        if (row->memory)
            vrs_draw_timeline(view, row, PRINTED_CHART_ROWS, screen);
        if (count)
            vrs_draw_site_heading(view->order, screen);
        for (size_t i = 0; i < vrs_min(count, PRINTED_SITES); i++)
            vrs_draw_site(&row->memory->sites.items[i], false, screen);
        if (count > PRINTED_SITES)
            vrs_print(out, "  and %s more\n", COUNT(count - PRINTED_SITES));
    }
}
