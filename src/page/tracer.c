#include "page/tracer.h"

#include "base/scope.h"

void vrs_tracer_deinit(struct vrs_tracer *tracer)
{
    vrs_map_deinit(&tracer->places);
    vrs_array_deinit(&tracer->sites);
    vrs_array_deinit(&tracer->touched);
}

static void survey_change(struct vrs_tracer *tracer)
{
    struct vrs_history *history = tracer->history;
    struct vrs_level level = tracer->level, peak = tracer->peak;
    if (!history->change_count++)
        tracer->first_ns = tracer->time_ns;
    /* Where no block can be seen, as in an opaque pool, the peak is that of reserved bytes. */
    if (!history->peak_step || level.allocated_bytes > peak.allocated_bytes ||
        (!peak.allocated_bytes && level.reserved_bytes > peak.reserved_bytes)) {
        history->peak_step = tracer->step;
        tracer->peak = level;
    }
    tracer->is_torn_down = tracer->is_teardown || (tracer->is_torn_down && !tracer->moves_blocks);
    if (!tracer->is_torn_down || !history->end_step)
        history->end_step = tracer->step;
}

static struct vrs_tally at_moment(const struct vrs_tracer *tracer, size_t index)
{
    const struct vrs_traced_site *site = &tracer->sites.items[index];
    return site->epoch == tracer->epoch ? site->at_moment : site->live;
}

static bool take_snapshot(struct vrs_tracer *tracer)
{
    struct vrs_history *history = tracer->history;
    size_t still_touched = 0;
    vrs_array_each(index, &tracer->touched) {
        struct vrs_traced_site *site = &tracer->sites.items[*index];
        struct vrs_site_update change = {*index, at_moment(tracer, *index)};
        if (!vrs_same_tally(change.live, site->in_snapshot) &&
            !vrs_array_push(&history->changes, change))
            return false;
        site->in_snapshot = change.live;
        site->is_touched = !vrs_same_tally(site->live, site->in_snapshot);
        if (site->is_touched)
            tracer->touched.items[still_touched++] = *index;
    }
    tracer->touched.count = still_touched;
    return vrs_array_push(&history->snapshots, (struct vrs_column_sites){history->columns.count - 1,
                                                                         history->changes.count}) &&
           (history->changes.count <= 2 * tracer->change_limit ||
            vrs_thin_snapshots(history, tracer->change_limit));
}

static void close_run(struct vrs_tracer *tracer)
{
    struct vrs_history *history = tracer->history;
    struct vrs_history_column *run = &tracer->run;
    for (size_t i = 0; i < history->band_count; i++)
        run->band_bytes[i] = at_moment(tracer, history->bands[i]).bytes;
    for (size_t i = 0; run->step == history->peak_step && i < history->sites.count; i++)
        history->sites.items[i].at_peak = at_moment(tracer, i);
    for (size_t i = 0; run->step == history->end_step && i < history->sites.count; i++)
        history->sites.items[i].at_end = at_moment(tracer, i);
    tracer->out_of_memory |= !vrs_array_push(&history->columns, *run) || !take_snapshot(tracer);
}

static bool is_pinned(const struct vrs_history *history, uint64_t step)
{
    bool is_marked = step == history->peak_step || step == history->end_step;
    vrs_array_each(failure, &history->failures)
        is_marked |= step == failure->step;
    return is_marked;
}

static void file_change(struct vrs_tracer *tracer, uint64_t until_ns)
{
    struct vrs_history_column column = {.start_ns = tracer->time_ns,
                                        .step = tracer->step,
                                        .time_ns = tracer->time_ns,
                                        .level = tracer->level,
                                        .low_bytes = tracer->level.allocated_bytes,
                                        .high_reserved_bytes = tracer->level.reserved_bytes,
                                        .is_pinned = is_pinned(tracer->history, tracer->step)};
    if (tracer->run_count && until_ns != UINT64_MAX &&
        vrs_run_takes(&tracer->run, tracer->run_count, &column, until_ns, tracer->stride)) {
        tracer->epoch += vrs_run_extend(&tracer->run, &column);
        tracer->run_count++;
        return;
    }
    if (tracer->run_count)
        close_run(tracer);
    tracer->run = column;
    tracer->run_count = 1;
    tracer->epoch++;
}

static void settle_change(struct vrs_tracer *tracer, uint64_t until_ns)
{
    if (tracer->step && tracer->is_surveyed)
        file_change(tracer, until_ns);
    else if (tracer->step)
        survey_change(tracer);
}

/* One event may end many blocks, and is still one change. */
static void begin_change(struct vrs_tracer *tracer, const struct vrs_cue *cue)
{
    if (cue->step == tracer->step)
        return;
    uint64_t time_ns = vrs_max(cue->event->time_ns, tracer->time_ns);
    settle_change(tracer, time_ns);
    tracer->step = cue->step;
    tracer->time_ns = time_ns;
    tracer->is_teardown = cue->event->type == VRS_EVENT_HEAP_END;
    tracer->moves_blocks = false;
}

static void accrue(struct vrs_traced_site *site, uint64_t time_ns)
{
    site->byte_ns += (double)site->live.bytes * (double)vrs_excess(time_ns, site->since_ns);
    site->since_ns = time_ns;
}

/* Returns the site's live tally, which is about to change. */
static struct vrs_tally *touch(struct vrs_tracer *tracer, size_t index)
{
    struct vrs_traced_site *site = &tracer->sites.items[index];
    tracer->moves_blocks = true;
    if (!tracer->is_surveyed) {
        accrue(site, tracer->time_ns);
        return &site->live;
    }
    site->at_moment = at_moment(tracer, index);
    site->epoch = tracer->epoch;
    if (!site->is_touched)
        tracer->out_of_memory |= !vrs_array_push(&tracer->touched, index);
    site->is_touched = true;
    return &site->live;
}

size_t vrs_tracer_move(struct vrs_tracer *tracer, const struct vrs_cue *cue, const vrs_stack *stack,
                       struct vrs_tally from, struct vrs_tally to)
{
    struct vrs_history *history = tracer->history;
    begin_change(tracer, cue);
    size_t place = vrs_map_get(&tracer->places, (uintptr_t)stack, 0);
    if (!place && (!vrs_array_push(&history->sites, (struct vrs_site_history){stack}) ||
                   !vrs_array_extend(&tracer->sites, place = history->sites.count) ||
                   !vrs_map_put(&tracer->places, (uintptr_t)stack, 0, place))) {
        tracer->out_of_memory = true;
        return 0;
    }
    struct vrs_tally *live = touch(tracer, place - 1);
    vrs_tally_move(live, from, to);
    if (!tracer->is_surveyed) {
        struct vrs_site_history *site = &history->sites.items[place - 1];
        site->peak_bytes = vrs_max(site->peak_bytes, live->bytes);
    }
    return place - 1;
}

size_t vrs_tracer_add_block(struct vrs_tracer *tracer, const struct vrs_cue *cue,
                            const vrs_stack *stack)
{
    const vrs_alloc_event *alloc = &cue->event->alloc;
    size_t site = vrs_tracer_move(tracer, cue, stack, (struct vrs_tally){0},
                                  (struct vrs_tally){alloc->bytes, 1});
    if (!tracer->is_surveyed && !tracer->out_of_memory && !(alloc->flags & VRS_BLOCK_PREEXISTING))
        vrs_tally_add(&tracer->history->sites.items[site].total, alloc->bytes);
    return site;
}

void vrs_tracer_remove_block(struct vrs_tracer *tracer, const struct vrs_cue *cue, size_t site,
                             uint64_t bytes, enum vrs_fate fate)
{
    begin_change(tracer, cue);
    tracer->is_teardown |= fate == VRS_FATE_RECLAIMED;
    vrs_tally_move(touch(tracer, site), (struct vrs_tally){bytes, 1}, (struct vrs_tally){0});
}

void vrs_tracer_note_level(struct vrs_tracer *tracer, const struct vrs_cue *cue)
{
    begin_change(tracer, cue);
    if (cue->event->type == VRS_EVENT_HEAP_TOTALS && !tracer->has_totals && !tracer->is_surveyed) {
        tracer->has_totals = true;
        tracer->history->totals_step = tracer->history->sites.count ? cue->step : 0;
    }
    tracer->level = cue->level;
}

struct ranked_site {
    struct vrs_site_history site;
    size_t place;
    double weight; /* for a band */
};

static int by_peak(const void *a, const void *b)
{
    const struct ranked_site *left = a, *right = b;
    return vrs_order(right->site.peak_bytes, left->site.peak_bytes)
               ?: vrs_order(left->place, right->place);
}

static int by_weight(const void *a, const void *b)
{
    const struct ranked_site *left = a, *right = b;
    return (right->weight > left->weight) - (right->weight < left->weight) ?: by_peak(a, b);
}

/* A band goes to what holds much for long, or much at the peak. */
static bool rank_sites(struct vrs_tracer *tracer, uint64_t end_ns, size_t limit)
{
    struct vrs_history *history = tracer->history;
    size_t count = history->sites.count;
    VRS_AUTO_FREE struct ranked_site *ranked = calloc(count + 1, sizeof *ranked);
    if (!ranked)
        return false;
    double span_ns = (double)vrs_excess(end_ns, tracer->first_ns) + 1;
    for (size_t i = 0; i < count; i++) {
        accrue(&tracer->sites.items[i], end_ns);
        ranked[i] = (struct ranked_site){history->sites.items[i], i,
                                         tracer->sites.items[i].byte_ns / span_ns};
        tracer->sites.items[i] = (struct vrs_traced_site){0};
    }
    vrs_array_each(site, &tracer->report->at_peak) {
        size_t place = vrs_map_get(&tracer->places, (uintptr_t)site->stack, 0);
        if (place)
            ranked[place - 1].weight += (double)site->tally.bytes / 2;
    }

    vrs_sort(ranked, count, sizeof *ranked, by_peak);
    for (size_t i = 0; i < count; i++) {
        history->sites.items[i] = ranked[i].site;
        ranked[i].place = i;
        if (!vrs_map_put(&tracer->places, (uintptr_t)ranked[i].site.stack, 0,
                         vrs_min(i, limit) + 1))
            return false;
    }
    size_t named = vrs_min(count, limit);
    vrs_sort(ranked, named, sizeof *ranked, by_weight);
    history->band_count = vrs_min(named, VRS_MAX_BANDS);
    for (size_t i = 0; i < history->band_count; i++)
        history->bands[i] = ranked[i].place;
    return vrs_thin_sites(history, limit);
}

void vrs_tracer_end_survey(struct vrs_tracer *tracer, uint64_t end_ns, size_t site_limit,
                           size_t column_limit)
{
    settle_change(tracer, UINT64_MAX);
    tracer->out_of_memory |= !rank_sites(tracer, end_ns, site_limit);
    tracer->stride = vrs_stride_for(tracer->history->change_count,
                                    tracer->time_ns - tracer->first_ns, column_limit);
    tracer->is_surveyed = true;
    tracer->step = tracer->time_ns = 0;
    tracer->level = (struct vrs_level){0};
}

void vrs_tracer_finish(struct vrs_tracer *tracer)
{
    settle_change(tracer, UINT64_MAX);
    if (tracer->run_count)
        close_run(tracer);
}
