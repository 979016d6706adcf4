#include "page/chronicle.h"

#include "base/error.h"
#include "page/prelude.h"

struct pass {
    struct vrs_observer observer;
    struct vrs_chronicle *chronicle;
    const struct vrs_findings *findings;
    const struct vrs_page_limits *limits;
    VRS_ARRAY(struct vrs_tracer) tracers; /* by memory */
    struct vrs_seen_blocks blocks;
    uint64_t failure_events;
    bool is_survey;
};

static void pass_deinit(struct pass *pass)
{
    vrs_array_each(tracer, &pass->tracers)
        vrs_tracer_deinit(tracer);
    vrs_array_deinit(&pass->tracers);
    vrs_seen_blocks_deinit(&pass->blocks);
}

void vrs_chronicle_deinit(struct vrs_chronicle *chronicle)
{
    vrs_array_each(history, &chronicle->memories)
        vrs_history_deinit(history);
    vrs_array_deinit(&chronicle->memories);
    vrs_lanes_deinit(&chronicle->lanes);
}

static void require(struct pass *pass, bool has_memory)
{
    if (unlikely(!has_memory))
        pass->observer.status = vrs_out_of_memory();
}

static void block_began(struct vrs_observer *observer, const struct vrs_cue *cue,
                        const struct vrs_birth *birth)
{
    struct pass *pass = (struct pass *)observer;
    struct vrs_tracer *tracer = &pass->tracers.items[cue->memory];
    struct vrs_seen_block *block = vrs_seen_blocks_add(&pass->blocks, cue, birth);
    if (block && birth->role == VRS_ROLE_ALLOCATED)
        block->site = vrs_tracer_add_block(
            tracer, cue, vrs_stack_book_get(pass->findings->stacks, block->alloc.stack));
    require(pass, block && !tracer->out_of_memory);
}

static void block_ended(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial,
                        enum vrs_fate fate)
{
    struct pass *pass = (struct pass *)observer;
    const struct vrs_seen_block *block = vrs_seen_blocks_take(&pass->blocks, serial);
    if (block && block->birth.role == VRS_ROLE_ALLOCATED)
        vrs_tracer_remove_block(&pass->tracers.items[block->memory], cue, block->site,
                                block->alloc.bytes, fate);
}

static void block_mapped(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial)
{
    struct pass *pass = (struct pass *)observer;
    require(pass, vrs_seen_blocks_map(&pass->blocks, serial, cue->event));
}

static void draw_map(struct pass *pass, const struct vrs_cue *cue, struct vrs_segment_map *map)
{
    require(pass, vrs_segment_map_draw(map, pass->findings, &pass->blocks, cue));
    vrs_segment_map_thin(map, pass->limits->of[VRS_PART_MAPS]);
}

static void level_changed(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct pass *pass = (struct pass *)observer;
    struct vrs_tracer *tracer = &pass->tracers.items[cue->memory];
    vrs_tracer_note_level(tracer, cue);
    if (!pass->is_survey && cue->step == tracer->history->peak_step)
        draw_map(pass, cue, &tracer->history->peak_map);
}

static void range_crossed(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t visit)
{
    struct pass *pass = (struct pass *)observer;
    if (pass->is_survey)
        require(pass, vrs_lanes_cross_range(&pass->chronicle->lanes, cue->event, visit));
}

static void note_failure(struct pass *pass, struct vrs_cue cue)
{
    pass->failure_events++;
    for (cue.memory = 0; cue.memory < pass->tracers.count; cue.memory++) {
        const struct vrs_tracer *tracer = &pass->tracers.items[cue.memory];
        cue.level = tracer->level;
        vrs_array_each(failure, &tracer->history->failures) {
            if (tracer->report->failures.items[failure->index].number != pass->failure_events)
                continue;
            failure->step = tracer->step;
            if (!pass->is_survey)
                draw_map(pass, &cue, &failure->map);
        }
    }
}

static void other_event(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct pass *pass = (struct pass *)observer;
    if (cue->event->type == VRS_EVENT_FAILURE)
        note_failure(pass, *cue);
    else if (cue->event->type == VRS_EVENT_ACTIVITY && pass->is_survey)
        require(pass,
                vrs_lanes_add_work(&pass->chronicle->lanes, pass->findings, &cue->event->activity));
}

static bool begin_histories(struct pass *pass)
{
    struct vrs_chronicle *chronicle = pass->chronicle;
    size_t count = chronicle->report.memories.count;
    if (!vrs_array_extend(&chronicle->memories, count) || !vrs_array_extend(&pass->tracers, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct vrs_history *history = &chronicle->memories.items[i];
        const struct vrs_memory_report *memory = &chronicle->report.memories.items[i];
        pass->tracers.items[i] =
            (struct vrs_tracer){history, memory, pass->limits->of[VRS_PART_SNAPSHOTS]};
        for (size_t index = 0; index < memory->failures.count; index++)
            if (!vrs_array_push(&history->failures, (struct vrs_marked_failure){index}))
                return false;
        vrs_thin_failures(history, memory, VRS_MAX_EXPLAINED_FAILURES);
    }
    return true;
}

static vrs_status play(struct pass *pass, bool is_survey)
{
    pass->is_survey = is_survey;
    pass->failure_events = pass->findings->report->folded.failure_events;
    vrs_seen_blocks_deinit(&pass->blocks);
    vrs_array_each(tracer, &pass->tracers)
        if (pass->findings->report->folded.is_folded)
            vrs_trace_prelude(tracer, pass->findings->report->folded.horizon_ns);
    vrs_status status = vrs_play_back(pass->findings, &pass->observer);
    if (status != VRS_OK)
        return status;
    vrs_array_each(tracer, &pass->tracers) {
        if (is_survey)
            vrs_tracer_end_survey(tracer, pass->findings->report->end_ns,
                                  pass->limits->of[VRS_PART_SITES],
                                  pass->limits->of[VRS_PART_COLUMNS]);
        else
            vrs_tracer_finish(tracer);
        require(pass, !tracer->out_of_memory);
    }
    return pass->observer.status;
}

vrs_status vrs_chronicle_init(struct vrs_chronicle *chronicle, const struct vrs_findings *findings,
                              const struct vrs_page_limits *limits)
{
    *chronicle = (struct vrs_chronicle){*findings->report, .lanes = {limits->of[VRS_PART_LANES]}};
    VRS_SCOPED(pass_deinit)
    struct pass pass = {{.block_began = block_began,
                         .block_ended = block_ended,
                         .block_mapped = block_mapped,
                         .level_changed = level_changed,
                         .range_crossed = range_crossed,
                         .other_event = other_event},
                        chronicle,
                        findings,
                        limits};
    if (!begin_histories(&pass))
        return vrs_out_of_memory();
    vrs_status status = play(&pass, true) ?: play(&pass, false);
    if (status != VRS_OK)
        return status;
    return vrs_lanes_close(&chronicle->lanes, findings->report->end_ns) &&
                   vrs_chronicle_thin(chronicle, limits)
               ? VRS_OK
               : vrs_out_of_memory();
}

bool vrs_chronicle_thin(struct vrs_chronicle *chronicle, const struct vrs_page_limits *limits)
{
    for (size_t i = 0; i < chronicle->memories.count; i++) {
        struct vrs_history *history = &chronicle->memories.items[i];
        vrs_thin_failures(history, &chronicle->report.memories.items[i],
                          limits->of[VRS_PART_LISTS]);
        vrs_segment_map_thin(&history->peak_map, limits->of[VRS_PART_MAPS]);
        vrs_array_each(failure, &history->failures)
            vrs_segment_map_thin(&failure->map, limits->of[VRS_PART_MAPS]);
        if (!vrs_thin_sites(history, limits->of[VRS_PART_SITES]) ||
            !vrs_thin_columns(history, limits->of[VRS_PART_COLUMNS]) ||
            !vrs_thin_snapshots(history, limits->of[VRS_PART_SNAPSHOTS]))
            return false;
    }
    return vrs_lanes_thin(&chronicle->lanes, limits->of[VRS_PART_LANES]);
}
