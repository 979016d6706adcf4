#include "pass/playback.h"

#include "base/error.h"
#include "fold/summary.h"

enum {
    EVENTS_PER_PROGRESS_UPDATE = 1 << 16
};

struct playback {
    struct vrs_watcher watcher;
    struct vrs_observer *observer;
    struct vrs_ledger ledger;
    struct vrs_cue cue;
    struct vrs_map places;              /* by memory: its index in the report, plus one */
    VRS_ARRAY(struct vrs_level) levels; /* by that index: the last that the observer heard */
};

static void playback_deinit(struct playback *playback)
{
    vrs_ledger_deinit(&playback->ledger);
    vrs_map_deinit(&playback->places);
    vrs_array_deinit(&playback->levels);
}

/* Turns the cue to a heap's memory. False if the report has none such. */
static bool turn_to(struct playback *playback, vrs_id heap)
{
    const struct vrs_memory *memory = playback->ledger.memories.heaps[heap].blocks.memory;
    size_t place = vrs_map_get(&playback->places, (uintptr_t)memory, 0);
    if (!place)
        return false;
    playback->cue.memory = place - 1;
    playback->cue.level = memory->level;
    return true;
}

static bool is_told_of(struct playback *playback, const struct vrs_block *block)
{
    return block && block->bytes <= VRS_LARGEST_BLOCK &&
           turn_to(playback, (vrs_id)(block->book->heap - playback->ledger.memories.heaps));
}

static void tell_level(struct playback *playback, vrs_id heap)
{
    if (!playback->observer->level_changed || !turn_to(playback, heap))
        return;
    struct vrs_level *told = &playback->levels.items[playback->cue.memory];
    if (memcmp(told, &playback->cue.level, sizeof *told) == 0)
        return;
    *told = playback->cue.level;
    playback->observer->level_changed(playback->observer, &playback->cue);
}

/* Until a pool without segments gives its totals, what it reserves is unknown. So its first ones
 * are told even if they leave the level as it was. */
static void play_totals(struct playback *playback, const vrs_event *event)
{
    const struct vrs_heap_state *heap = &playback->ledger.memories.heaps[event->totals.heap];
    bool is_first = event->totals.known & ~heap->totals.known & VRS_TOTALS_RESERVED;
    vrs_ledger_totals(&playback->ledger, event);
    if (is_first && !heap->has_segments && turn_to(playback, event->totals.heap))
        playback->levels.items[playback->cue.memory].reserved_bytes = UINT64_MAX;
    tell_level(playback, event->totals.heap);
}

static enum vrs_fate fate_of(const struct vrs_block *block, const vrs_event *event)
{
    if (block->is_orphan || event->type == VRS_EVENT_HEAP_END)
        return VRS_FATE_RECLAIMED;
    if (event->type == VRS_EVENT_ALLOC)
        return VRS_FATE_REPLACED;
    return event->free.flags & VRS_BLOCK_RECLAIMED ? VRS_FATE_RECLAIMED : VRS_FATE_FREED;
}

static void block_left(struct vrs_watcher *watcher, const struct vrs_block *block)
{
    struct playback *playback = (struct playback *)watcher;
    if (playback->observer->block_ended && is_told_of(playback, block))
        playback->observer->block_ended(playback->observer, &playback->cue, block->serial,
                                        fate_of(block, playback->cue.event));
}

static enum vrs_role role_of(const struct vrs_block *block)
{
    return block->charge        ? VRS_ROLE_ALLOCATED
           : block->is_borrowed ? VRS_ROLE_BORROWED
           : block->pool        ? VRS_ROLE_OPAQUE
                                : VRS_ROLE_SEGMENT;
}

static void play_alloc(struct playback *playback, const vrs_event *event)
{
    const struct vrs_block *segment, *block = vrs_ledger_alloc(&playback->ledger, event, &segment);
    if (!playback->observer->block_began || !is_told_of(playback, block))
        return;
    bool is_handle =
        event->alloc.flags & VRS_BLOCK_HANDLE || block->book->heap->info->flags & VRS_HEAP_HANDLES;
    struct vrs_birth birth = {block->serial, segment ? segment->serial : 0, role_of(block),
                              block->is_outermost, !is_handle};
    playback->observer->block_began(playback->observer, &playback->cue, &birth);
    if (block->is_orphan) /* since before a folded part's horizon */
        block_left(&playback->watcher, block);
}

static void play_free(struct playback *playback, const vrs_event *event)
{
    const vrs_free_event *freed = &event->free;
    if (playback->observer->freed_late && !(freed->flags & VRS_BLOCK_RECLAIMED)) {
        const struct vrs_heap_state *heap = &playback->ledger.memories.heaps[freed->heap];
        const struct vrs_block *block = *vrs_live_link(
            &playback->ledger.live,
            freed->flags & VRS_BLOCK_SEGMENT ? &heap->segments : &heap->blocks, freed->block);
        if (block && block->is_orphan)
            playback->observer->freed_late(playback->observer, block->serial);
    }
    vrs_ledger_free(&playback->ledger, event);
}

static void play_map(struct playback *playback, const vrs_event *event)
{
    const struct vrs_block *block = vrs_ledger_map(&playback->ledger, event);
    if (playback->observer->block_mapped && is_told_of(playback, block) && !block->is_orphan)
        playback->observer->block_mapped(playback->observer, &playback->cue, block->serial);
}

static void play_range(struct playback *playback, const vrs_event *event)
{
    struct vrs_phases *phases = &playback->ledger.phases;
    uint64_t visit = 0;
    if (event->type == VRS_EVENT_RANGE_END) {
        const struct vrs_phase *phase = vrs_phases_ended_by(phases, event);
        visit = phase ? phase->serial : 0;
        vrs_phases_end(phases, event);
    } else if (!vrs_phases_is_repeat(phases, event)) {
        playback->ledger.out_of_memory |= !vrs_phases_begin(phases, event, NULL);
        visit = phases->last_serial;
    }
    if (visit && playback->observer->range_crossed && !playback->ledger.out_of_memory)
        playback->observer->range_crossed(playback->observer, &playback->cue, visit);
}

static void play_summary(struct playback *playback, const vrs_event *event)
{
    struct vrs_ledger *ledger = &playback->ledger;
    vrs_restore_ledger(ledger, event);
    for (vrs_id id = 1; ledger->fold.has_just_ended && id < ledger->memories.heap_count; id++)
        tell_level(playback, id);
}

static void play(struct playback *playback, const vrs_event *event)
{
    playback->cue.event = event;
    playback->cue.step++;
    switch (event->type) {
    case VRS_EVENT_ALLOC:
        play_alloc(playback, event);
        tell_level(playback, event->alloc.heap);
        break;
    case VRS_EVENT_FREE:
        play_free(playback, event);
        tell_level(playback, event->free.heap);
        break;
    case VRS_EVENT_HEAP_TOTALS:
        play_totals(playback, event);
        break;
    case VRS_EVENT_HEAP_END:
        vrs_ledger_end_heap(&playback->ledger, event);
        tell_level(playback, event->heap_end.heap);
        break;
    case VRS_EVENT_MAP:
    case VRS_EVENT_UNMAP:
        play_map(playback, event);
        break;
    case VRS_EVENT_RANGE_BEGIN:
    case VRS_EVENT_RANGE_END:
        play_range(playback, event);
        break;
    case VRS_EVENT_SUMMARY:
        play_summary(playback, event);
        break;
    default:
        if (playback->observer->other_event)
            playback->observer->other_event(playback->observer, &playback->cue);
    }
}

/* False when out of memory. */
static bool playback_init(struct playback *playback, const struct vrs_findings *findings)
{
    const struct vrs_memories *memories = &playback->ledger.memories;
    if (!vrs_ledger_init(&playback->ledger, findings->trace, findings->hindsight) ||
        !vrs_array_extend(&playback->levels, findings->report->memories.count))
        return false;
    if (findings->report->folded.is_folded) /* which leaves steps for drawing the folded time */
        playback->cue.step = vrs_max(vrs_min(findings->report->folded.events, VRS_GAUGE_MAX),
                                     VRS_TIMELINE_BUCKETS + 1);
    for (size_t i = 0; i < findings->report->memories.count; i++) {
        size_t index = findings->report->memories.items[i].ledger_index;
        if (!vrs_map_put(&playback->places, (uintptr_t)memories->list.items[index], 0, i + 1))
            return false;
    }
    for (vrs_id id = 1; id < memories->heap_count; id++) {
        struct vrs_heap_state *heap = &memories->heaps[id];
        heap->blocks.has_unusual = heap->segments.has_unusual = true;
        heap->blocks.watcher = heap->segments.watcher = &playback->watcher;
    }
    return true;
}

vrs_status vrs_play_back(const struct vrs_findings *findings, struct vrs_observer *observer)
{
    VRS_SCOPED(playback_deinit) struct playback playback = {{block_left}, observer};
    if (!playback_init(&playback, findings))
        return vrs_out_of_memory();
    vrs_trace *trace = findings->trace;
    vrs_trace_rewind(trace);

    struct vrs_retimed_source retimed;
    struct vrs_source *source =
        vrs_retime(trace->source, &findings->hindsight->late_totals, &retimed);
    const vrs_event *event;
    vrs_status status;
    while ((status = source->next(source, &event)) == VRS_OK && event) {
        play(&playback, event);
        if (playback.ledger.out_of_memory)
            return vrs_out_of_memory();
        if (observer->status != VRS_OK || observer->has_seen_enough)
            return observer->status;
        if (playback.cue.step % EVENTS_PER_PROGRESS_UPDATE == 0)
            vrs_progress_update(findings->progress, trace->source->fraction_read(trace->source));
    }
    for (vrs_id id = 1; observer->heap_listed && id < playback.ledger.memories.heap_count; id++)
        if (turn_to(&playback, id))
            observer->heap_listed(observer, id, playback.cue.memory);
    return status ?: observer->status;
}
