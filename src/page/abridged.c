#include "page/abridged.h"

#define CUT(list, limit) ((list)->count = vrs_min((list)->count, limit))

/* Gives a list a copy of its items, which may then be changed. */
#define OWN(list, arena)                                                                      \
    ((list)->items = (list)->count                                                            \
                         ? vrs_arena_copy(arena, (list)->items,                               \
                                          (list)->count * sizeof(__typeof__(*(list)->items))) \
                         : NULL)

static void abridge_failures(struct vrs_memory_report *memory, const struct vrs_history *history,
                             size_t limit, struct vrs_arena *arena)
{
    const struct vrs_failure_report *all = memory->failures.items;
    memory->failures.count = history->failures.count;
    OWN(&memory->failures, arena);
    vrs_array_each(failure, &memory->failures) {
        *failure = all[history->failures.items[failure - memory->failures.items].index];
        failure->held_sites_omitted += vrs_excess(failure->held.count, limit);
        CUT(&failure->held, limit);
    }
}

static void abridge_memory(struct vrs_memory_report *memory, size_t limit)
{
    static const struct vrs_timeline none;
    memory->timeline = &none;
    CUT(&memory->at_peak, limit);
    CUT(&memory->outstanding, limit);
    CUT(&memory->outstanding_segments, limit);
    CUT(&memory->growth, limit);
    CUT(&memory->churn, limit);
    CUT(&memory->double_frees, limit);
    CUT(&memory->ranges, limit);
}

struct vrs_process_report vrs_abridge_process(const struct vrs_chronicle *chronicle, size_t limit,
                                              struct vrs_arena *arena)
{
    struct vrs_process_report process = chronicle->report;
    CUT(&process.warnings, VRS_MAX_PAGE_WARNINGS);
    OWN(&process.memories, arena);
    vrs_array_each(memory, &process.memories) {
        abridge_memory(memory, limit);
        abridge_failures(memory, &chronicle->memories.items[memory - process.memories.items], limit,
                         arena);
    }
    OWN(&process.activity, arena);
    vrs_array_each(activity, &process.activity) {
        CUT(&activity->kernels, limit);
        CUT(&activity->copies, limit);
        CUT(&activity->memsets, limit);
    }
    CUT(&process.transfers, limit);
    OWN(&process.transfers, arena);
    vrs_array_each(transfer, &process.transfers) {
        CUT(&transfer->sources, limit);
        CUT(&transfer->destinations, limit);
    }
    return process;
}

size_t vrs_count_works(const struct vrs_process_report *process)
{
    size_t count = 0;
    vrs_array_each(activity, &process->activity)
        count += activity->kernels.count + activity->copies.count + activity->memsets.count;
    return count;
}

size_t vrs_count_transfer_ends(const struct vrs_process_report *process)
{
    size_t count = 0;
    vrs_array_each(transfer, &process->transfers)
        count += transfer->sources.count + transfer->destinations.count;
    return count;
}
