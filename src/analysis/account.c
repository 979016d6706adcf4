#include "analysis/account.h"

#include "analysis/verdict.h"
#include "base/units.h"

/* How far a memory's heaps show what they reserve. The least of them decides. */
enum reserve_source {
    FROM_BLOCKS,
    FROM_TOTALS,
    FROM_NOTHING,
};

struct context {
    const struct vrs_memory *memory;
    struct vrs_stack_book *stacks;
    enum reserve_source reserve_source;
    bool counts_twice;
    bool was_joined_late; /* a heap may have held unknown blocks all along */
    bool has_gaps;        /* events are missing from the middle of the trace */
};

static struct vrs_sites sites_by(const struct context *context, size_t tally_offset,
                                 uint64_t min_blocks)
{
    VRS_AUTO_ARRAY(struct vrs_site) entries = {0};
    vrs_array_each(charge, &context->memory->charges) {
        const struct vrs_tally *tally = (const void *)((const char *)*charge + tally_offset);
        if (tally->blocks &&
            !vrs_array_push(
                &entries,
                (struct vrs_site){*tally, vrs_stack_book_get(context->stacks, (*charge)->stack)}))
            context->stacks->out_of_memory = true;
    }
    return vrs_sites_merge(context->stacks, entries.items, entries.count, min_blocks);
}

#define SITES_BY(context, tally, min_blocks) \
    sites_by(context, offsetof(struct vrs_charge, tally), min_blocks)

static struct vrs_observed counted_figure(const struct context *context, uint64_t bytes)
{
    if (context->was_joined_late)
        return vrs_observed_bytes(bytes, VRS_ESTIMATED,
                                  "allocation events, which leave out what was live before them");
    return context->has_gaps
               ? vrs_observed_bytes(bytes, VRS_ESTIMATED, "the events that were not lost")
               : vrs_observed_bytes(bytes, VRS_EXACT, "allocation events");
}

static struct vrs_observed seen_figure(const struct context *context, uint64_t bytes)
{
    if (context->reserve_source == FROM_TOTALS && !context->memory->charges.count &&
        context->memory->peak.reserved_bytes)
        return vrs_unavailable("the trace holds a pool's totals, and none of its blocks");
    if (context->counts_twice && !context->has_gaps)
        return vrs_observed_bytes(bytes, VRS_CONSERVATIVE, "allocation events, which may overlap");
    return counted_figure(context, bytes);
}

/* `opaque_bytes` is what pools that we cannot see into held, of which any part may be in use. */
static struct vrs_observed allocated_figure(const struct context *context, uint64_t bytes,
                                            uint64_t opaque_bytes)
{
    if (!opaque_bytes)
        return seen_figure(context, bytes);
    return bytes ? vrs_observed_bytes(bytes, VRS_ESTIMATED,
                                      "allocation events, which leave out a library's own pool")
                 : vrs_unavailable(VRS_OPAQUE_REASON);
}

static struct vrs_observed reserved_figure(const struct context *context, uint64_t bytes)
{
    if (context->reserve_source == FROM_NOTHING)
        return vrs_unavailable("the trace holds no segment events");
    if (context->reserve_source == FROM_TOTALS && !context->has_gaps)
        return vrs_observed_bytes(bytes, VRS_OBSERVATIONAL, "the pool's own totals");
    return counted_figure(context, bytes);
}

static struct vrs_provenance provenance(const struct context *context)
{
    const struct vrs_memory *memory = context->memory;
    const vrs_device_info *device = vrs_trace_device(context->stacks->trace, memory->device);
    struct vrs_provenance known = {
        .allocated = seen_figure(context, 0),
        .reserved = reserved_figure(context, 0),
        .no_sample = vrs_unavailable("the trace holds no sample of the driver's total"),
        .sees_only_tensors = !memory->has_driver_heap && !memory->other_charges.count &&
                             (memory->tensor_pool || memory->charges.count),
    };
    /* Cached bytes are reserved less allocated, and so are known no better than either. */
    known.cached = known.allocated.status == VRS_AVAILABLE ? known.reserved : known.allocated;
    if (memory->space != VRS_SPACE_DEVICE)
        known.no_sample = vrs_unsupported("drivers give a process's total only for device memory");
    else if (device && device->flags & VRS_DEVICE_NO_PROCESS_TOTAL)
        known.no_sample = vrs_unsupported("the runtime has no per-process memory query");
    return known;
}

static void list_failures(const struct context *context, const struct vrs_failures *failures,
                          struct vrs_memory_report *out)
{
    struct vrs_stack_book *stacks = context->stacks;
    struct vrs_provenance known = provenance(context);
    size_t count = 0;
    vrs_array_each(failure, &failures->list)
        count += failure->heap->blocks.memory == context->memory;
    out->failures.items = vrs_arena_new(stacks->arena, struct vrs_failure_report, count);
    vrs_array_each(failure, &failures->list) {
        if (!out->failures.items || failure->heap->blocks.memory != context->memory)
            continue;
        out->failures_omitted += failure->omitted;
        out->recoveries_omitted += failure->omitted_recoveries;
        if (failure->is_folded)
            continue;
        struct vrs_failure_report *report = &out->failures.items[out->failures.count++];
        vrs_judge_failure(stacks->trace, failure, &known, stacks->arena, report);
        report->number = failure->number;
        report->stack = vrs_stack_book_get(stacks, failure->event.stack);
        report->knows_held = failure->evidence.was_gathered;
        report->held = vrs_evidence_sites(&failure->evidence, stacks, &report->held_sites_omitted);
        out->recoveries += report->verdict == VRS_VERDICT_RECOVERED;
    }
    out->recoveries += out->recoveries_omitted;
}

static void survey_heaps(const struct vrs_memories *memories, struct context *context,
                         struct vrs_memory_report *out)
{
    for (size_t id = 0; id < memories->heap_count; id++) {
        const struct vrs_heap_state *heap = &memories->heaps[id];
        if (!heap->is_used || heap->blocks.memory != context->memory)
            continue;
        context->counts_twice |= heap->has_unplaced_blocks;
        if (heap->has_unplaced_blocks)
            vrs_trace_warn(context->stacks->trace,
                           "The blocks of %s have no addresses. If they lie inside other blocks, "
                           "those count as allocated too. Report those as its segments.",
                           heap->info->name);
        context->was_joined_late |= (heap->info->flags & VRS_HEAP_JOINED_LATE) != 0;
        out->is_rounded |= (heap->info->flags & VRS_HEAP_ROUNDED) != 0;
        bool is_caching = heap->info->flags & VRS_HEAP_CACHING || heap->totals.largest_free_bytes;
        enum reserve_source source = heap->has_segments                         ? FROM_BLOCKS
                                     : heap->totals.known & VRS_TOTALS_RESERVED ? FROM_TOTALS
                                     : is_caching                               ? FROM_NOTHING
                                                                                : FROM_BLOCKS;
        context->reserve_source = vrs_max(context->reserve_source, source);
    }
}

static int by_peak(const void *a, const void *b)
{
    return vrs_order(((const struct vrs_opaque_report *)b)->peak_bytes,
                     ((const struct vrs_opaque_report *)a)->peak_bytes);
}

static void list_opaque_pools(const struct vrs_memory *memory, struct vrs_arena *arena,
                              struct vrs_memory_report *out)
{
    size_t count = 0;
    for (const struct vrs_opaque_pool *pool = memory->opaque_pools; pool; pool = pool->next)
        count++;
    struct vrs_opaque_report *reports = vrs_arena_new(arena, struct vrs_opaque_report, count);
    count = 0;
    for (const struct vrs_opaque_pool *pool = memory->opaque_pools; reports && pool;
         pool = pool->next) {
        if (pool->peak_bytes)
            reports[count++] = (struct vrs_opaque_report){
                pool->library->name, pool->library->remedy, pool->peak_bytes, pool->bytes};
        out->final_opaque_bytes += pool->bytes;
    }
    vrs_sort(reports, count, sizeof *reports, by_peak);
    out->opaque_pools.items = reports;
    out->opaque_pools.count = count;
}

static void doubt_peak(struct vrs_observed *peak)
{
    if (peak->status == VRS_AVAILABLE)
        *peak = vrs_observed_bytes((uint64_t)peak->value, VRS_OBSERVATIONAL,
                                   "the one moment that the trace holds; the peak may be higher");
}

static void summarise(const struct context *context, const struct vrs_process_report *process,
                      struct vrs_memory_report *out)
{
    const struct vrs_memory *memory = context->memory;
    struct vrs_arena *arena = context->stacks->arena;
    out->space = memory->space;
    out->runtime = vrs_arena_string(arena, memory->runtime);
    out->device = vrs_copy_device(context->stacks->trace, memory->device, arena);
    out->device.ordinal = memory->ordinal;
    out->has_history = !(process->info.flags & VRS_PROCESS_NO_HISTORY);
    out->allocations = memory->allocations;
    out->frees = memory->frees;
    list_opaque_pools(memory, arena, out);
    out->peak_allocated =
        allocated_figure(context, memory->peak.allocated_bytes,
                         out->opaque_pools.count ? out->opaque_pools.items->peak_bytes : 0);
    out->peak_reserved = reserved_figure(context, memory->peak.reserved_bytes);
    out->peak_may_be_higher =
        out->opaque_pools.count || context->was_joined_late || !out->has_history;
    if (memory->has_estimated_peak && out->peak_allocated.status == VRS_AVAILABLE)
        out->peak_allocated = vrs_observed_bytes(
            memory->peak.allocated_bytes, VRS_ESTIMATED,
            "folded events, less the blocks that turned out to be segments afterwards");
    if (memory->late_segments)
        vrs_trace_warn(context->stacks->trace,
                       "%s had been folded away as allocated when a pool first carved them up. "
                       "Their bytes were taken out again, so the figures of the folded time, such "
                       "as those of ranges, are estimates.",
                       THINGS(memory->late_segments, "block"));
    if (!out->has_history) {
        doubt_peak(&out->peak_allocated);
        doubt_peak(&out->peak_reserved);
    }
    out->final_allocated =
        allocated_figure(context, memory->level.allocated_bytes, out->final_opaque_bytes);
    out->final_reserved = reserved_figure(context, memory->level.reserved_bytes);
    struct vrs_provenance known = provenance(context);
    out->unexplained =
        vrs_unexplained(&memory->nearest_peak, &known, "the driver's sample nearest the peak");
    out->account_at_peak = vrs_balance(&memory->fullest, &known, arena);
    out->account_at_end = vrs_balance(&memory->last, &known, arena);
    out->peak_time_ns = memory->peak_time_ns;
    out->peak_range = vrs_whereabouts_path(memory->peak_whereabouts, arena);
    out->at_peak = SITES_BY(context, at_peak, 1);
    out->outstanding = SITES_BY(context, outstanding, 1);
    out->outstanding_segments = SITES_BY(context, outstanding_segments, 1);
    if (!(process->info.flags & VRS_PROCESS_NO_TIMES))
        out->churn = SITES_BY(context, short_lived, VRS_CHURN_MIN_BLOCKS);
    out->reclaimed = memory->reclaimed;
    out->borrowed = memory->borrowed;
    out->borrowed_peak_bytes = memory->borrowed_peak_bytes;
    out->timeline = vrs_arena_copy(arena, &memory->timeline, sizeof memory->timeline);

    /* A free is the program's mistake only if we would have seen its allocation. */
    struct vrs_sites freed_twice = SITES_BY(context, freed_twice, 1);
    if (context->has_gaps)
        out->untracked_frees = freed_twice.total.blocks;
    else
        out->double_frees = freed_twice;
    if (context->has_gaps || context->was_joined_late ||
        process->info.flags & (VRS_PROCESS_FORKED | VRS_PROCESS_EXCERPT))
        out->untracked_frees += memory->unmatched_frees;
    else
        out->unknown_frees = memory->unmatched_frees;
}

static int by_place(const void *a, const void *b)
{
    const struct vrs_memory_report *left = a, *right = b;
    return vrs_order(left->space, right->space)
               ?: vrs_order((uint64_t)left->device.ordinal, (uint64_t)right->device.ordinal)
               ?: strcmp(left->runtime ?: "", right->runtime ?: "");
}

void vrs_account_summarise(struct vrs_ledger *ledger, const struct vrs_failures *failures,
                           const struct vrs_ranges *ranges, const struct vrs_growth *growth,
                           struct vrs_stack_book *stacks, struct vrs_process_report *process)
{
    struct vrs_memory_report *reports =
        vrs_arena_new(stacks->arena, struct vrs_memory_report, ledger->memories.list.count);
    size_t count = 0;
    vrs_array_each(memory, &ledger->memories.list) {
        if (!reports || !(*memory)->is_used)
            continue;
        struct context context = {*memory, stacks, FROM_BLOCKS,
                                  .has_gaps =
                                      !process->info.is_intact || process->lost_memory_events};
        struct vrs_memory_report *out = &reports[count++];
        out->ledger_index = (size_t)(memory - ledger->memories.list.items);
        vrs_timeline_extend(&(*memory)->timeline, process->end_ns);
        survey_heaps(&ledger->memories, &context, out);
        summarise(&context, process, out);
        list_failures(&context, failures, out);
        vrs_growth_summarise(growth, *memory, process, stacks, out);
        vrs_ranges_summarise(ranges, *memory, stacks->arena, out);
    }
    vrs_sort(reports, count, sizeof *reports, by_place);
    process->memories.items = reports;
    process->memories.count = count;
    process->omitted_range_entries = ranges->omitted_entries;

    if (ledger->hindsight->late_totals.has_overflowed)
        vrs_trace_warn(
            stacks->trace,
            "Pools reported their size late more than %s times. The rest count from when "
            "they arrived, so reserved bytes may lag.",
            COUNT(VRS_MAX_LATE_TOTALS));
    if (ledger->replaced_blocks)
        vrs_trace_warn(stacks->trace,
                       "%s came at the address of a block that was still live. The older block was "
                       "taken to have ended: is a free not being reported?",
                       THINGS(ledger->replaced_blocks, "allocation"));
    if (ledger->absurd_blocks)
        vrs_trace_warn(stacks->trace,
                       "%s claimed more than 4 PiB, which no figure includes. Is a size negative?",
                       THINGS(ledger->absurd_blocks, "allocation"));
}

struct vrs_observed_level vrs_account_observe(struct vrs_ledger *ledger,
                                              const struct vrs_memory *memory, bool has_gaps,
                                              struct vrs_level level)
{
    struct context context = {memory, &(struct vrs_stack_book){.trace = ledger->trace},
                              .has_gaps = has_gaps};
    survey_heaps(&ledger->memories, &context, &(struct vrs_memory_report){0});
    uint64_t opaque_bytes = 0;
    for (const struct vrs_opaque_pool *pool = memory->opaque_pools; pool; pool = pool->next)
        opaque_bytes += pool->peak_bytes;
    return (struct vrs_observed_level){
        allocated_figure(&context, level.allocated_bytes, opaque_bytes),
        reserved_figure(&context, level.reserved_bytes)};
}
