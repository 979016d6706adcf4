#include "page/history.h"

#include "base/scope.h"

#define DROPPED SIZE_MAX /* as a snapshot's column */

void vrs_history_deinit(struct vrs_history *history)
{
    vrs_array_deinit(&history->sites);
    vrs_array_deinit(&history->columns);
    vrs_array_deinit(&history->snapshots);
    vrs_array_deinit(&history->changes);
    vrs_segment_map_deinit(&history->peak_map);
    vrs_array_each(failure, &history->failures)
        vrs_segment_map_deinit(&failure->map);
    vrs_array_deinit(&history->failures);
}

size_t vrs_column_at(const struct vrs_history *history, uint64_t step)
{
    size_t column = 0;
    while (column < history->columns.count && history->columns.items[column].step < step)
        column++;
    return column;
}

struct vrs_stride vrs_stride_for(uint64_t count, uint64_t span_ns, size_t limit)
{
    if (count <= limit)
        return (struct vrs_stride){1, 0};
    /* Half of the runs may end by their number, and any two others outlast the length. */
    return (struct vrs_stride){(count - 1) / (limit / 2) + 1, span_ns / (limit / 4)};
}

bool vrs_run_takes(const struct vrs_history_column *run, uint64_t count,
                   const struct vrs_history_column *next, uint64_t until_ns,
                   struct vrs_stride stride)
{
    return !run->is_pinned && !next->is_pinned && count < stride.count &&
           until_ns - run->start_ns <= stride.length_ns;
}

bool vrs_run_extend(struct vrs_history_column *run, const struct vrs_history_column *next)
{
    uint64_t start_ns = run->start_ns, low_bytes = vrs_min(run->low_bytes, next->low_bytes),
             high_reserved_bytes = vrs_max(run->high_reserved_bytes, next->high_reserved_bytes);
    bool is_higher = next->level.allocated_bytes > run->level.allocated_bytes;
    if (is_higher)
        *run = *next;
    run->start_ns = start_ns;
    run->low_bytes = low_bytes;
    run->high_reserved_bytes = high_reserved_bytes;
    return is_higher;
}

struct replayed_site {
    struct vrs_tally live, written;
    bool is_touched;
};

/* Rewrites the snapshots without the dropped ones, and with the sites from `rest` on as one. A kept
 * snapshot has no more changes than were read for it, so this works in place. */
static bool rewrite_snapshots(struct vrs_history *history, size_t rest)
{
    size_t site_count = history->sites.count + 1;
    VRS_AUTO_FREE struct vrs_tally *before = calloc(site_count, sizeof *before);
    VRS_AUTO_FREE struct replayed_site *sites = calloc(site_count, sizeof *sites);
    VRS_AUTO_FREE size_t *touched = calloc(site_count, sizeof *touched);
    if (!before || !sites || !touched)
        return false;
    size_t read = 0, written = 0, kept = 0, touched_count = 0;
    vrs_array_each(snapshot, &history->snapshots) {
        for (; read < snapshot->changes_end; read++) {
            struct vrs_site_update change = history->changes.items[read];
            size_t index = vrs_min(change.site, rest);
            vrs_tally_move(&sites[index].live, before[change.site], change.live);
            before[change.site] = change.live;
            if (!sites[index].is_touched)
                touched[touched_count++] = index;
            sites[index].is_touched = true;
        }
        if (snapshot->column == DROPPED)
            continue;
        while (touched_count) {
            size_t index = touched[--touched_count];
            struct replayed_site *site = &sites[index];
            if (!vrs_same_tally(site->live, site->written))
                history->changes.items[written++] = (struct vrs_site_update){index, site->live};
            *site = (struct replayed_site){site->live, site->live};
        }
        history->snapshots.items[kept++] = (struct vrs_column_sites){snapshot->column, written};
    }
    history->snapshots.count = kept;
    history->changes.count = written;
    return true;
}

bool vrs_thin_columns(struct vrs_history *history, size_t limit)
{
    size_t count = history->columns.count, kept = 0;
    if (count <= limit)
        return true;
    struct vrs_history_column *columns = history->columns.items;
    VRS_AUTO_FREE size_t *new_places = calloc(count, sizeof *new_places);
    if (!new_places)
        return false;
    struct vrs_stride stride =
        vrs_stride_for(count, columns[count - 1].start_ns - columns[0].start_ns, limit);
    for (size_t first = 0, next = 0; first < count; first = next) {
        struct vrs_history_column run = columns[first];
        size_t highest = first;
        new_places[first] = DROPPED;
        /* The last column lasts for ever, and so stays alone. */
        for (next = first + 1;
             next + 1 < count &&
             vrs_run_takes(&run, next - first, &columns[next], columns[next + 1].start_ns, stride);
             next++) {
            new_places[next] = DROPPED;
            highest = vrs_run_extend(&run, &columns[next]) ? next : highest;
        }
        new_places[highest] = kept;
        columns[kept++] = run;
    }
    history->columns.count = kept;
    history->snapshot_stride = history->snapshot_stride * kept / count;
    vrs_array_each(snapshot, &history->snapshots)
        snapshot->column = new_places[snapshot->column];
    return rewrite_snapshots(history, history->sites.count);
}

static void drop_all_but_the_highest(struct vrs_history *history)
{
    const struct vrs_history_column *columns = history->columns.items;
    struct vrs_column_sites *best = NULL;
    size_t stride = history->snapshot_stride;
    vrs_array_each(snapshot, &history->snapshots) {
        if (!best || best->column / stride != snapshot->column / stride) {
            best = snapshot;
            continue;
        }
        struct vrs_column_sites *loser = snapshot;
        if (columns[snapshot->column].level.allocated_bytes >
            columns[best->column].level.allocated_bytes) {
            loser = best;
            best = snapshot;
        }
        /* The latest stays, since the next to be added is told as its changes. */
        bool is_latest = loser == &history->snapshots.items[history->snapshots.count - 1];
        if (!columns[loser->column].is_pinned && !is_latest)
            loser->column = DROPPED;
    }
}

bool vrs_thin_snapshots(struct vrs_history *history, size_t change_limit)
{
    for (size_t stride = history->snapshot_stride ?: 2; history->changes.count > change_limit;
         stride *= 2) {
        history->snapshot_stride = stride;
        drop_all_but_the_highest(history);
        if (!rewrite_snapshots(history, history->sites.count))
            return false;
        if (stride >= history->columns.count)
            break;
    }
    return true;
}

bool vrs_thin_sites(struct vrs_history *history, size_t limit)
{
    size_t named = vrs_named_sites(history);
    if (named <= limit)
        return true;
    if (!rewrite_snapshots(history, limit))
        return false;
    struct vrs_site_history rest = {0};
    for (size_t i = limit; i < history->sites.count; i++) {
        const struct vrs_site_history *site = &history->sites.items[i];
        vrs_tally_move(&rest.at_peak, (struct vrs_tally){0}, site->at_peak);
        vrs_tally_move(&rest.at_end, (struct vrs_tally){0}, site->at_end);
        vrs_tally_move(&rest.total, (struct vrs_tally){0}, site->total);
    }
    history->sites.items[limit] = rest;
    history->sites.count = limit + 1;
    history->sites_omitted += named - limit;
    return true;
}

void vrs_thin_failures(struct vrs_history *history, const struct vrs_memory_report *memory,
                       size_t limit)
{
    size_t counts[2] = {0}, kept = 0; /* by whether it was recovered from */
    vrs_array_each(failure, &history->failures)
        counts[memory->failures.items[failure->index].verdict == VRS_VERDICT_RECOVERED]++;
    size_t surplus[2] = {vrs_excess(counts[false], limit),
                         vrs_excess(counts[true], vrs_excess(limit, counts[false]))};
    vrs_array_each(failure, &history->failures) {
        size_t *left =
            &surplus[memory->failures.items[failure->index].verdict == VRS_VERDICT_RECOVERED];
        if (*left) {
            --*left;
            vrs_segment_map_deinit(&failure->map);
        } else {
            history->failures.items[kept++] = *failure;
        }
    }
    history->failures.count = kept;
}
