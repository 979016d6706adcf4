#include "fold/late_segments.h"

#include "analysis/holders.h"

static void reduce(uint64_t *figure, uint64_t amount)
{
    *figure = vrs_excess(*figure, amount);
}

static void take_block(struct vrs_tally *tally, uint64_t bytes)
{
    reduce(&tally->bytes, bytes);
    reduce(&tally->blocks, 1);
}

static void correct_moment(struct vrs_ledger *ledger, const struct vrs_late_segment *segment,
                           struct vrs_moment *moment)
{
    if (moment->time_ns < segment->born_ns)
        return;
    if (!segment->pool)
        reduce(&moment->level.allocated_bytes, segment->bytes);
    const char *holder =
        segment->pool ? segment->pool->library->name : vrs_holders_name(ledger, segment->charge);
    vrs_array_each(share, &moment->shares) {
        if (share->is_pool == (segment->pool != NULL) && vrs_same_text(share->name, holder)) {
            reduce(&share->bytes, segment->bytes);
            if (!share->bytes)
                *share = moment->shares.items[--moment->shares.count];
            return;
        }
    }
    if (!segment->pool)
        reduce(&moment->tensor_bytes, segment->bytes);
}

/* Returns the highest level from before the segment. */
static uint64_t correct_timeline(struct vrs_timeline *timeline,
                                 const struct vrs_late_segment *segment)
{
    uint64_t earlier_bytes = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        uint64_t *bytes = &timeline->buckets[i].allocated_bytes;
        if (i < vrs_excess(segment->born_ns, timeline->start_ns) / timeline->bucket_ns)
            earlier_bytes = vrs_max(earlier_bytes, *bytes);
        else
            reduce(bytes, segment->bytes);
    }
    reduce(&timeline->now.allocated_bytes, segment->bytes);
    return earlier_bytes;
}

void vrs_correct_memory(struct vrs_ledger *ledger, const struct vrs_late_segment *segment)
{
    struct vrs_memory *memory = segment->charge->book->memory;
    bool was_at_peak = memory->peak_time_ns >= segment->born_ns;
    memory->late_segments++;
    correct_moment(ledger, segment, &memory->fullest);
    correct_moment(ledger, segment, &memory->last);
    if (segment->pool) {
        reduce(&segment->pool->peak_bytes, segment->bytes);
        reduce(&segment->pool->at_peak_bytes, was_at_peak ? segment->bytes : 0);
        return;
    }
    reduce(&memory->allocations, segment->was_counted);
    reduce(&memory->changes_at_teardown, segment->was_counted);
    uint64_t earlier_bytes = correct_timeline(&memory->timeline, segment);
    if (was_at_peak) {
        take_block(&segment->charge->at_peak, segment->bytes);
        reduce(&memory->peak.allocated_bytes, segment->bytes);
        memory->peak.allocated_bytes = vrs_max(memory->peak.allocated_bytes, earlier_bytes);
        memory->has_estimated_peak = true;
    }
    if (segment->charge->floor.bytes > segment->charge->live.bytes)
        segment->charge->floor = segment->charge->live;
    memory->recent_peak_bytes = vrs_min(memory->recent_peak_bytes, memory->peak.allocated_bytes);
    vrs_array_each(use, &memory->by_range)
        use->peak_bytes = vrs_min(use->peak_bytes, memory->peak.allocated_bytes);
}

void vrs_correct_failure(struct vrs_ledger *ledger, const struct vrs_late_segment *segment,
                         struct vrs_failure *failure)
{
    if (failure->heap->blocks.memory != segment->charge->book->memory ||
        failure->moment.time_ns < segment->born_ns)
        return;
    correct_moment(ledger, segment, &failure->moment);
    __auto_type all = &failure->evidence.held;
    for (size_t i = 0; !segment->pool && i < all->count; i++) {
        if (all->items[i].stack != segment->charge->stack)
            continue;
        take_block(&all->items[i].tally, segment->bytes);
        if (!all->items[i].tally.blocks)
            all->items[i] = all->items[--all->count];
        break;
    }
}
