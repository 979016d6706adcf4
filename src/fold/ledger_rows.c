/* The ledger's part of a summary, but for its blocks. */
#include "analysis/holders.h"
#include "fold/fold.h"
#include "fold/late_segments.h"
#include "fold/summary.h"

static void exchange_counts(struct vrs_row *row, struct vrs_folded_past *past,
                            uint64_t *last_serial)
{
    VRS_EXCHANGE(row, *last_serial);
    VRS_EXCHANGE(row, past->events);
    VRS_EXCHANGE(row, past->calls);
    VRS_EXCHANGE(row, past->failed_calls);
    VRS_EXCHANGE(row, past->activities);
    VRS_EXCHANGE(row, past->failure_events);
}

bool vrs_summary_counts_calls(const vrs_event *event, uint64_t *out_calls)
{
    struct vrs_row row = vrs_row_of(event);
    struct vrs_folded_past past = {0};
    if (row.fields.kind != VRS_ROW_END)
        return false;
    exchange_counts(&row, &past, &(uint64_t){0});
    *out_calls = past.calls;
    return true;
}

static void exchange_end(struct vrs_row *row, struct vrs_ledger *ledger, uint64_t *last_serial)
{
    exchange_counts(row, &ledger->fold.past, last_serial);
    VRS_EXCHANGE(row, ledger->fold.omitted_range_entries);
    VRS_EXCHANGE(row, ledger->replaced_blocks);
    VRS_EXCHANGE(row, ledger->absurd_blocks);
}

static void exchange_pool(struct vrs_row *row, struct vrs_opaque_pool *pool)
{
    VRS_EXCHANGE(row, pool->peak_bytes);
    VRS_EXCHANGE(row, pool->at_peak_bytes);
}

static void exchange_charge(struct vrs_row *row, struct vrs_charge *charge)
{
    vrs_exchange_tally(row, &charge->at_peak);
    vrs_exchange_tally(row, &charge->short_lived);
    vrs_exchange_tally(row, &charge->floor);
    VRS_EXCHANGE(row, charge->last_state);
    VRS_EXCHANGE(row, charge->active_serial);
    vrs_exchange_tally(row, &charge->outstanding);
    vrs_exchange_tally(row, &charge->freed_twice);
}

static void exchange_heap(struct vrs_row *row, struct vrs_heap_state *heap)
{
    VRS_EXCHANGE(row, heap->is_used);
    VRS_EXCHANGE(row, heap->has_segments);
    VRS_EXCHANGE(row, heap->has_unplaced_blocks);
    heap->blocks.memory->level.reserved_bytes -= heap->hidden_bytes;
    heap->blocks.memory->level.reserved_bytes += VRS_EXCHANGE(row, heap->hidden_bytes);
    vrs_exchange_totals(row, &heap->totals);
}

static void exchange_memory(struct vrs_row *row, struct vrs_memory *memory)
{
    VRS_EXCHANGE(row, memory->is_used);
    VRS_EXCHANGE(row, memory->allocations);
    VRS_EXCHANGE(row, memory->frees);
    VRS_EXCHANGE(row, memory->unmatched_frees);
    vrs_exchange_level(row, &memory->peak);
    VRS_EXCHANGE(row, memory->peak_time_ns);
    VRS_EXCHANGE(row, memory->reserved_at_peak_bytes);
    VRS_EXCHANGE(row, memory->recent_peak_bytes);
    VRS_EXCHANGE(row, memory->has_risen);
    VRS_EXCHANGE(row, memory->was_torn_down);
    VRS_EXCHANGE(row, memory->changes_at_teardown);
    vrs_exchange_tally(row, &memory->reclaimed);
    vrs_exchange_tally(row, &memory->borrowed);
    VRS_EXCHANGE(row, memory->borrowed_peak_bytes);
    VRS_EXCHANGE(row, memory->late_segments);
    VRS_EXCHANGE(row, memory->has_estimated_peak);
}

static void exchange_readings(struct vrs_row *row, struct vrs_memory *memory)
{
    VRS_EXCHANGE(row, memory->others_time_ns);
    vrs_exchange_reading(row, &memory->latest);
    vrs_exchange_reading(row, &memory->latest_of_process);
    vrs_exchange_reading(row, &memory->nearest_peak);
}

/* Returns the first bucket that there was no room for. */
static size_t exchange_timeline(struct vrs_row *row, struct vrs_timeline *timeline, size_t first)
{
    VRS_EXCHANGE(row, timeline->start_ns);
    timeline->bucket_ns = vrs_row_exchange(row, timeline->bucket_ns) ?: 1;
    timeline->count = vrs_min(vrs_row_exchange(row, timeline->count), VRS_TIMELINE_BUCKETS);
    for (VRS_EXCHANGE(row, first); first < timeline->count && vrs_row_has_room(row, 2); first++)
        vrs_exchange_level(row, &timeline->buckets[first]);
    return first;
}

static struct vrs_row row_about(const struct vrs_scribe *scribe, enum vrs_row_kind kind,
                                const struct vrs_memory *memory)
{
    struct vrs_row row = vrs_row_begin(kind);
    vrs_row_put_memory(&row, scribe->ledger, memory);
    return row;
}

static void write_holders(struct vrs_scribe *scribe, struct vrs_memory *memory)
{
    for (struct vrs_opaque_pool *pool = memory->opaque_pools; pool; pool = pool->next) {
        struct vrs_row row = row_about(scribe, VRS_ROW_POOL, memory);
        vrs_row_put(&row, vrs_library_namesakes(pool->library));
        exchange_pool(&row, pool);
        vrs_scribe_row(scribe, &row, pool->library->name);
    }
    vrs_array_each(charge, &memory->charges) {
        struct vrs_row row = vrs_row_begin(VRS_ROW_CHARGE);
        vrs_row_put_charge(&row, scribe->ledger, *charge);
        vrs_settle_peak(*charge, memory);
        exchange_charge(&row, *charge);
        vrs_scribe_row(scribe, &row, NULL);
    }
}

void vrs_scribe_beginning(struct vrs_scribe *scribe)
{
    const struct vrs_memories *memories = &scribe->ledger->memories;
    struct vrs_row row = vrs_row_begin(VRS_ROW_BEGIN);
    vrs_scribe_row(scribe, &row, NULL);
    vrs_array_each(memory, &memories->list)
        write_holders(scribe, *memory);
    for (vrs_id id = 1; id < memories->heap_count; id++) {
        struct vrs_heap_state *heap = &memories->heaps[id];
        if (!heap->is_used && !heap->has_segments && !heap->totals.as_of_ns)
            continue;
        row = vrs_row_begin(VRS_ROW_HEAP);
        vrs_row_put(&row, id);
        exchange_heap(&row, heap);
        vrs_scribe_row(scribe, &row, NULL);
    }
}

static void write_memory(struct vrs_scribe *scribe, struct vrs_memory *memory)
{
    struct vrs_row row = row_about(scribe, VRS_ROW_MEMORY, memory);
    exchange_memory(&row, memory);
    vrs_scribe_row_in(scribe, &row, memory->peak_whereabouts);
    row = row_about(scribe, VRS_ROW_READINGS, memory);
    exchange_readings(&row, memory);
    vrs_scribe_row(scribe, &row, NULL);
    for (size_t bucket = 0; bucket < memory->timeline.count;) {
        row = row_about(scribe, VRS_ROW_TIMELINE, memory);
        bucket = exchange_timeline(&row, &memory->timeline, bucket);
        vrs_scribe_row(scribe, &row, NULL);
    }
    vrs_scribe_moment(scribe, memory, VRS_MOMENT_FULLEST, &memory->fullest);
    vrs_scribe_moment(scribe, memory, VRS_MOMENT_LAST, &memory->last);
}

void vrs_scribe_memories(struct vrs_scribe *scribe)
{
    vrs_array_each(memory, &scribe->ledger->memories.list)
        write_memory(scribe, *memory);
}

void vrs_scribe_end(struct vrs_scribe *scribe)
{
    struct vrs_row row = vrs_row_begin(VRS_ROW_END);
    exchange_end(&row, scribe->ledger, &scribe->ledger->last_serial);
    vrs_scribe_row(scribe, &row, NULL);
}

static void restore_pool(struct vrs_ledger *ledger, struct vrs_memory *memory, struct vrs_row *row,
                         const char *name)
{
    const struct vrs_library *library = vrs_library_named(name, vrs_row_get(row));
    struct vrs_opaque_pool *pool = library ? vrs_holders_pool_in(ledger, memory, library) : NULL;
    if (pool)
        exchange_pool(row, pool);
}

static void restore_of_memory(struct vrs_ledger *ledger, struct vrs_row *row, const char *text)
{
    struct vrs_memory *memory = vrs_row_get_memory(row, ledger);
    if (!memory)
        return;
    if (row->fields.kind == VRS_ROW_POOL) {
        restore_pool(ledger, memory, row, text);
    } else if (row->fields.kind == VRS_ROW_MEMORY) {
        exchange_memory(row, memory);
        ledger->out_of_memory |= !vrs_whereabouts_from_path(text, &memory->peak_whereabouts);
    } else if (row->fields.kind == VRS_ROW_READINGS) {
        exchange_readings(row, memory);
    } else if (row->fields.kind == VRS_ROW_TIMELINE) {
        exchange_timeline(row, &memory->timeline, 0);
    } else {
        uint64_t owner = vrs_row_get(row);
        if (owner == VRS_MOMENT_FULLEST || owner == VRS_MOMENT_LAST)
            vrs_restore_moment(ledger, row, text, owner ? &memory->last : &memory->fullest);
    }
}

static void restore_end(struct vrs_ledger *ledger, struct vrs_row *row)
{
    uint64_t last_serial = 0;
    exchange_end(row, ledger, &last_serial);
    vrs_ledger_skip_to(ledger, last_serial);
    vrs_array_each(segment, &ledger->fold.late_segments)
        vrs_correct_memory(ledger, segment);
    vrs_array_each(memory, &ledger->memories.list)
        (*memory)->timeline.now = (*memory)->level;
    ledger->fold.is_restoring = false;
    ledger->fold.has_just_ended = true;
}

void vrs_restore_ledger(struct vrs_ledger *ledger, const vrs_event *event)
{
    struct vrs_ledger_fold *fold = &ledger->fold;
    struct vrs_row row = vrs_row_of(event);
    fold->has_just_ended = false;
    if (row.fields.kind == VRS_ROW_BEGIN && !fold->past.is_folded && !ledger->last_serial) {
        fold->past.is_folded = fold->is_restoring = true;
        fold->past.horizon_ns = ledger->first_alloc_ns = event->time_ns;
    }
    switch (fold->is_restoring ? row.fields.kind : 0) {
    case VRS_ROW_END:
        restore_end(ledger, &row);
        break;
    case VRS_ROW_CHARGE: {
        struct vrs_charge *charge = vrs_row_get_charge(&row, ledger);
        if (charge)
            exchange_charge(&row, charge);
        break;
    }
    case VRS_ROW_HEAP: {
        struct vrs_heap_state *heap = vrs_row_get_heap(&row, ledger);
        if (heap)
            exchange_heap(&row, heap);
        break;
    }
    case VRS_ROW_BLOCK:
        vrs_restore_placement(ledger, &row);
        break;
    case VRS_ROW_POOL:
    case VRS_ROW_MEMORY:
    case VRS_ROW_READINGS:
    case VRS_ROW_TIMELINE:
    case VRS_ROW_MOMENT:
    case VRS_ROW_SHARE:
        restore_of_memory(ledger, &row, event->text);
        break;
    default:
        break;
    }
}
