#include "fold/digestion.h"

#include "analysis/holders.h"
#include "analysis/moments.h"

enum {
    /* With this many more on their way, a failure will not be among the latest, unless it is one
     * of the last for which the list has room. */
    STORM_FAILURES = 16 * VRS_MAX_EXPLAINED_FAILURES,
    FAILURES_PER_PRUNING = 64,
};

bool vrs_digestion_init(struct vrs_digestion *digestion, vrs_trace *trace,
                        struct vrs_hindsight *hindsight)
{
    memset(digestion, 0, sizeof *digestion);
    if (!vrs_ledger_init(&digestion->ledger, trace, hindsight))
        return false;
    digestion->ledger.fold.annex_bytes = sizeof(struct vrs_annex);
    digestion->ledger.phases.main_thread = (uint64_t)trace->process.pid;
    return true;
}

void vrs_digestion_deinit(struct vrs_digestion *digestion)
{
    vrs_growth_deinit(&digestion->growth); /* whose histories lie in the ledger's arena */
    vrs_ledger_deinit(&digestion->ledger);
    vrs_failures_deinit(&digestion->failures);
    vrs_ranges_deinit(&digestion->ranges);
}

static inline bool add_alloc(struct vrs_digestion *digestion, const vrs_event *event)
{
    struct vrs_ledger *ledger = &digestion->ledger;
    if (unlikely(ledger->last_serial == digestion->growth.due_serial) &&
        !vrs_growth_next_window(&digestion->growth, ledger, event))
        return false;
    uint64_t flags = event->alloc.flags;
    if (unlikely(ledger->fold.next.memory) && !ledger->fold.next.was_preexisting)
        flags &= ~(uint64_t)VRS_BLOCK_PREEXISTING;
    const struct vrs_block *segment, *block = vrs_ledger_alloc(ledger, event, &segment);
    if (unlikely(!block))
        return false;
    vrs_annex_of(block)->stream = event->alloc.stream;
    vrs_annex_of(block)->flags = flags;
    if (unlikely(digestion->failures.open_count))
        vrs_failures_note_alloc(&digestion->failures, ledger->trace, event, block, segment);
    return true;
}

static VRS_NOINLINE void add_stray(struct vrs_ledger *ledger, const struct vrs_book *book,
                                   const struct vrs_recent_free *first_free)
{
    struct vrs_charge *charge =
        first_free ? vrs_holders_charge_of(ledger, book, first_free->stack) : NULL;
    book->memory->is_used = true;
    if (charge)
        vrs_tally_add(&charge->freed_twice, first_free->bytes);
    else
        book->memory->unmatched_frees++;
}

static inline void add_free(struct vrs_digestion *digestion, const vrs_event *event)
{
    struct vrs_ledger *ledger = &digestion->ledger;
    const struct vrs_book *book = vrs_ledger_book(ledger, event->free.heap, event->free.flags);
    uint64_t id = event->free.block;
    const struct vrs_block *block = *vrs_live_link(&ledger->live, book, id);
    struct vrs_recent_free *recent =
        &digestion->recent_frees[vrs_hash_pair(event->free.heap, id) % VRS_DIGEST_RECENT_FREES];
    if (unlikely(!block)) {
        add_stray(ledger, book, recent->book == book && recent->id == id ? recent : NULL);
        return;
    }
    *recent = (struct vrs_recent_free){book, id, block->bytes, block->stack};
    vrs_ledger_free(ledger, event);
}

/* Keeps the evidence of all that may still end up among a memory's latest failures. */
static void prune_evidence(struct vrs_digestion *digestion)
{
    struct vrs_failures *failures = &digestion->failures;
    vrs_array_each(memory, &digestion->ledger.memories.list) {
        size_t settled = 0;
        for (size_t i = failures->list.count; i-- > 0;) {
            struct vrs_failure *failure = &failures->list.items[i];
            if (!failure->evidence.was_gathered || failure->heap->blocks.memory != *memory)
                continue;
            if (failure->event.flags & VRS_FAILURE_RECOVERED ||
                settled >= VRS_MAX_EXPLAINED_FAILURES)
                vrs_evidence_deinit(&failure->evidence);
            else
                settled += i < VRS_MAX_FAILURES && !vrs_failures_is_open(failures, i);
        }
    }
}

static bool add_failure(struct vrs_digestion *digestion, const vrs_event *event,
                        size_t later_failures)
{
    struct vrs_map *chosen = &digestion->ledger.hindsight->failures;
    uint64_t number = digestion->failures.events + 1;
    bool fills_list = VRS_MAX_FAILURES - 1 - digestion->failures.list.count < STORM_FAILURES;
    bool may_stay_latest = later_failures < STORM_FAILURES || fills_list;
    if ((may_stay_latest && !vrs_map_put(chosen, number, 0, 1)) ||
        !vrs_failures_add(&digestion->failures, &digestion->ledger, event))
        return false;
    vrs_map_take(chosen, number, 0);
    if (number % FAILURES_PER_PRUNING == 0)
        prune_evidence(digestion);
    return true;
}

static bool add_range(struct vrs_digestion *digestion, const vrs_event *event)
{
    struct vrs_ledger *ledger = &digestion->ledger;
    bool begins = event->type == VRS_EVENT_RANGE_BEGIN;
    if (begins)
        digestion->open_ranges += !vrs_phases_is_repeat(&ledger->phases, event);
    else
        digestion->open_ranges -= vrs_phases_ended_by(&ledger->phases, event) != NULL;
    const struct vrs_range *crossed;
    return vrs_ranges_apply(&digestion->ranges, ledger, event, &crossed) &&
           (!begins || vrs_growth_note_range(&digestion->growth, ledger, event));
}

static void add_loss(struct vrs_digestion *digestion, const vrs_lost_event *event)
{
    __auto_type lost = &digestion->lost[vrs_min(event->type, VRS_COUNT(digestion->lost) - 1)];
    lost->count += event->count;
    lost->has_uncounted |= !event->count;
}

static VRS_NOINLINE bool add_other(struct vrs_digestion *digestion, const vrs_event *event,
                                   size_t later_failures)
{
    struct vrs_ledger *ledger = &digestion->ledger;
    switch (event->type) {
    case VRS_EVENT_MAP:
        vrs_failures_note_map(&digestion->failures, event, vrs_ledger_map(ledger, event));
        break;
    case VRS_EVENT_FAILURE:
        return add_failure(digestion, event, later_failures);
    case VRS_EVENT_HEAP_END:
        vrs_moments_note_teardown(ledger, event);
        vrs_ledger_end_heap(ledger, event);
        break;
    case VRS_EVENT_SAMPLE:
        vrs_moments_note_sample(ledger, event);
        break;
    case VRS_EVENT_CALL:
        ledger->fold.past.calls++;
        ledger->fold.past.failed_calls += (event->call.flags & VRS_CALL_FAILED) != 0;
        break;
    case VRS_EVENT_ACTIVITY:
        ledger->fold.past.activities++;
        break;
    case VRS_EVENT_RANGE_BEGIN:
    case VRS_EVENT_RANGE_END:
        return add_range(digestion, event);
    case VRS_EVENT_LOST:
        add_loss(digestion, &event->lost);
        break;
    case VRS_EVENT_SUMMARY:
        vrs_restore_ledger(ledger, event);
        vrs_restore_failures(&digestion->failures, ledger, event);
        vrs_restore_ranges(&digestion->ranges, ledger, event);
        vrs_restore_growth(&digestion->growth, ledger, event);
        break;
    case VRS_EVENT_UNMAP:
        vrs_ledger_map(ledger, event);
        break;
    case VRS_EVENT_HEAP_TOTALS:
        vrs_ledger_totals(ledger, event);
        break;
    default:
        break;
    }
    return true;
}

bool vrs_digestion_add(struct vrs_digestion *digestion, const vrs_event *event,
                       size_t later_failures)
{
    bool has_memory = true;
    digestion->time_ns = event->time_ns;
    digestion->ledger.fold.past.events++;
    if (event->type == VRS_EVENT_ALLOC)
        has_memory = add_alloc(digestion, event);
    else if (event->type == VRS_EVENT_FREE)
        add_free(digestion, event);
    else
        has_memory = add_other(digestion, event, later_failures);
    return has_memory && !digestion->ledger.out_of_memory;
}

static void write_losses(const struct vrs_digestion *digestion, struct vrs_scribe *scribe)
{
    for (size_t type = 0; type < VRS_COUNT(digestion->lost); type++) {
        uint64_t count = digestion->lost[type].count;
        if (count)
            vrs_scribe_state(scribe, (vrs_event){VRS_EVENT_LOST, .lost = {count, type}});
        if (digestion->lost[type].has_uncounted)
            vrs_scribe_state(scribe, (vrs_event){VRS_EVENT_LOST, .lost = {0, type}});
    }
}

void vrs_digestion_write(struct vrs_digestion *digestion, struct vrs_scribe *scribe)
{
    struct vrs_ledger *ledger = scribe->ledger = &digestion->ledger;
    scribe->time_ns = digestion->time_ns;
    ledger->fold.past.failure_events = digestion->failures.events;
    ledger->fold.omitted_range_entries = digestion->ranges.omitted_entries;
    prune_evidence(digestion);

    vrs_scribe_beginning(scribe);
    write_losses(digestion, scribe);
    vrs_scribe_blocks(scribe);
    vrs_scribe_ranges(scribe, &digestion->ranges);
    vrs_scribe_memories(scribe);
    vrs_scribe_growth(scribe, &digestion->growth);
    vrs_scribe_failures(scribe, &digestion->failures);
    vrs_scribe_end(scribe);
}
