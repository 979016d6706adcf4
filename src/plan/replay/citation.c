/* What a report says of replay, beside a verdict of fragmentation. */
#include "plan/replay/replay.h"

#include "base/error.h"

static const struct vrs_failure_report *last_fragmentation(const struct vrs_memory_report *memory)
{
    const struct vrs_failure_report *last = NULL;
    vrs_array_each(failure, &memory->failures)
        last = failure->verdict == VRS_VERDICT_FRAGMENTATION ? failure : last;
    return last;
}

/* Expandable segments can be credited only where the model without them fails as the run did. */
static vrs_status try_expandable(const struct vrs_findings *findings, size_t memory,
                                 struct vrs_replay_citation *out)
{
    static const struct vrs_allocator *const pair[] = {&vrs_torch_allocator,
                                                       &vrs_expandable_allocator};
    struct vrs_replay replay;
    vrs_status status = vrs_replay_memory(
        findings, memory, &(struct vrs_replay_options){pair, VRS_COUNT(pair)}, &replay);
    if (status != VRS_OK)
        return status;
    const struct vrs_allocator_outcome *plain = &replay.outcomes.items[0], *expandable = plain + 1;
    out->has_tried_expandable = replay.check.allocator == plain->allocator &&
                                replay.capacity.status == VRS_AVAILABLE && !plain->fits &&
                                plain->misfit.was_recorded;
    out->expandable_fits = expandable->fits;
    return VRS_OK;
}

static vrs_status cite(struct vrs_visitor *visitor, const struct vrs_findings *findings)
{
    (void)visitor;
    const struct vrs_process_report *process = findings->report;
    vrs_status status = VRS_OK;
    for (size_t i = 0; i < process->memories.count && status == VRS_OK; i++) {
        struct vrs_memory_report *memory = &process->memories.items[i];
        const struct vrs_failure_report *failure = last_fragmentation(memory);
        if (!failure || failure->number <= process->folded.failure_events)
            continue;
        memory->replay.command = vrs_replay_command(process, memory, findings->stacks->arena);
        if (!memory->replay.command)
            return vrs_out_of_memory();
        if (memory->account_at_peak.tensors.value && failure->free_bytes.status == VRS_AVAILABLE)
            status = try_expandable(findings, i, &memory->replay);
    }
    return status;
}

struct vrs_visitor vrs_replay_citer = {cite};
