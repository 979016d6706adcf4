#include "page/prelude.h"

static const vrs_frame folded_frame = {"(folded away)", .flags = VRS_FRAME_SCRIPT};
static const vrs_frame *const folded_frames[] = {&folded_frame};
static const vrs_stack folded_stack = {folded_frames, 1};

struct prelude {
    struct vrs_tracer *tracer;
    vrs_event event;
    struct vrs_cue cue;
    struct vrs_tally unknown; /* what no site is known for */
    bool shows_peak;
};

static void show(struct prelude *prelude, uint64_t time_ns, struct vrs_level level, bool is_peak)
{
    struct vrs_tracer *tracer = prelude->tracer;
    const struct vrs_sites *sites = &tracer->report->at_peak;
    struct vrs_tally none = {0}, unknown = {vrs_excess(level.allocated_bytes,
                                                       is_peak ? sites->total.bytes : 0)};
    prelude->event.time_ns = time_ns;
    prelude->cue = (struct vrs_cue){&prelude->event, prelude->cue.step + 1, .level = level};
    for (size_t i = 0; is_peak != prelude->shows_peak && i < sites->count; i++)
        vrs_tracer_move(tracer, &prelude->cue, sites->items[i].stack,
                        is_peak ? none : sites->items[i].tally,
                        is_peak ? sites->items[i].tally : none);
    if (!vrs_same_tally(prelude->unknown, unknown))
        vrs_tracer_move(tracer, &prelude->cue, &folded_stack, prelude->unknown, unknown);
    vrs_tracer_note_level(tracer, &prelude->cue);
    prelude->unknown = unknown;
    prelude->shows_peak = is_peak;
}

void vrs_trace_prelude(struct vrs_tracer *tracer, uint64_t horizon_ns)
{
    const struct vrs_memory_report *memory = tracer->report;
    const struct vrs_timeline *timeline = memory->timeline;
    struct prelude prelude = {tracer};
    for (size_t i = 0; i < timeline->count; i++) {
        uint64_t start_ns = timeline->start_ns + i * timeline->bucket_ns;
        struct vrs_level level = timeline->buckets[i];
        if (start_ns > horizon_ns)
            break;
        bool has_peak = memory->peak_time_ns - start_ns < timeline->bucket_ns;
        if (has_peak && memory->peak_time_ns <= horizon_ns)
            show(&prelude, memory->peak_time_ns, level, true);
        else if (horizon_ns - start_ns >= timeline->bucket_ns) /* else it may hold later levels */
            show(&prelude, start_ns, level, false);
    }
    if (prelude.cue.step)
        show(&prelude, horizon_ns, (struct vrs_level){0}, false);
}
