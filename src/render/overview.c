#include "render/overview.h"

#include "analysis/names.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "render/growth.h"
#include "render/job.h"
#include "render/render.h"

enum {
    SUMMARY_MEMORIES = 4,
    SUMMARY_RANKS = 2,
    SUMMARY_WARNINGS = 6,
};

static const struct vrs_failure_report *last_fatal_failure(const struct vrs_memory_report *memory)
{
    for (size_t i = memory->failures.count; i-- > 0;)
        if (memory->failures.items[i].verdict != VRS_VERDICT_RECOVERED)
            return &memory->failures.items[i];
    return NULL;
}

static uint64_t weight_bytes(const struct vrs_memory_report *memory)
{
    return (uint64_t)memory->peak_allocated.value +
           (memory->opaque_pools.count ? memory->opaque_pools.items->peak_bytes : 0);
}

static int by_interest(const void *a, const void *b)
{
    const struct vrs_ranked_memory *left = a, *right = b;
    return vrs_order(right->failure != NULL, left->failure != NULL)
               ?: vrs_order(left->memory->space >= VRS_SPACE_PINNED, right->memory->space >= VRS_SPACE_PINNED)
               ?: vrs_order(weight_bytes(right->memory), weight_bytes(left->memory))
               ?: vrs_order((uintptr_t)left->process, (uintptr_t)right->process)
               ?: vrs_order((uintptr_t)left->memory, (uintptr_t)right->memory);
}

vrs_status vrs_rank_memories(const struct vrs_report *report, struct vrs_ranking *out)
{
    vrs_array_each(process, &report->processes)
        vrs_array_each(memory, &process->memories)
            if (!vrs_array_push(
                    out, (struct vrs_ranked_memory){process, memory, last_fatal_failure(memory)}))
                return vrs_out_of_memory();
    vrs_array_sort(out, by_interest);
    return VRS_OK;
}

void vrs_render_opaque_pools(const struct vrs_memory_report *memory, size_t limit, int indent,
                             FILE *out)
{
    for (size_t i = 0; i < vrs_min(memory->opaque_pools.count, limit); i++) {
        const struct vrs_opaque_report *pool = &memory->opaque_pools.items[i];
        vrs_print(out,
                  "%*s%s's pool held up to %s, and how much of that was in use is not known.\n",
                  indent, "", pool->library, BYTES(pool->peak_bytes));
        vrs_print(out, "%*sTo see into it, %s.\n", indent, "", pool->remedy);
    }
}

void vrs_render_in_brief(const struct vrs_ranked_memory *entry, bool names_process, FILE *out)
{
    const struct vrs_memory_report *memory = entry->memory;
    vrs_print(
        out, "  %s%s%s: peak %s", names_process ? vrs_process_phrase(entry->process).text : "",
        names_process ? ", " : "", vrs_memory_phrase(memory).text, vrs_peak_phrase(memory).text);
    if (memory->peak_reserved.status == VRS_AVAILABLE &&
        memory->peak_reserved.value > memory->peak_allocated.value)
        vrs_print(out, " (%s reserved)", vrs_figure_phrase(memory->peak_reserved).text);
    uint64_t cached_bytes = vrs_final_cached_bytes(memory);
    if (memory->outstanding.count)
        vrs_print(out, ", %s %s", BYTES(memory->outstanding.total.bytes),
                  vrs_leftover_words(entry->process));
    if (cached_bytes)
        vrs_print(out, ", %s still cached by pools", BYTES(cached_bytes));
    else if (!memory->outstanding.count && !memory->opaque_pools.count)
        vrs_print(out, ", %s", memory->at_peak.count ? "all freed" : "no blocks recorded");
    vrs_print(out, "\n");

    if (entry->failure)
        vrs_print(out, "    FAILED to allocate%s%s (%s) in %s\n",
                  entry->failure->requested_bytes ? " " : "",
                  entry->failure->requested_bytes ? BYTES(entry->failure->requested_bytes) : "",
                  vrs_verdict_name(entry->failure->verdict),
                  vrs_stack_phrase(entry->failure->stack).text);
    if (memory->recoveries)
        vrs_print(out, "    It recovered from %s by making room\n",
                  THINGS(memory->recoveries, "failed allocation"));
    vrs_render_growth_in_brief(memory, out);
    vrs_render_opaque_pools(memory, 1, 4, out);
    if (!vrs_sites_have_stacks(&memory->at_peak))
        return;
    const vrs_stack *largest = memory->at_peak.items->stack;
    uint64_t bytes = 0;
    vrs_array_each(site, &memory->at_peak)
        if (vrs_frames_read_alike(vrs_headline_frame(site->stack), vrs_headline_frame(largest)))
            bytes += site->tally.bytes;
    vrs_print(out, "    %d%% of the peak came from %s\n",
              vrs_percent(bytes, memory->at_peak.total.bytes),
              vrs_stack_phrase(&(vrs_stack){largest->frames, largest->depth}).text);
}

void vrs_render_overview(const struct vrs_report *report, const struct vrs_ranking *ranking,
                         size_t limit, FILE *out)
{
    for (size_t i = 0; i < vrs_min(ranking->count, limit); i++)
        vrs_render_in_brief(&ranking->items[i], report->processes.count > 1, out);
    if (ranking->count > limit)
        vrs_print(out, "  and %s\n", THINGS(ranking->count - limit, "more memory"));
}

vrs_status vrs_render_summary(const struct vrs_report *report, FILE *out)
{
    VRS_SCOPED(vrs_array_free_at) struct vrs_ranking ranking = {0};
    vrs_status status = vrs_rank_memories(report, &ranking);
    if (status != VRS_OK)
        return status;
    vrs_render_overview(report, &ranking, SUMMARY_MEMORIES, out);
    if (report->job)
        vrs_render_job(report->job, SUMMARY_RANKS, out);

    size_t warnings = 0;
    vrs_array_each(warning, &report->warnings)
        if (warnings++ < SUMMARY_WARNINGS)
            vrs_print(out, "  Warning: %s\n", *warning);
    vrs_array_each(process, &report->processes)
        vrs_array_each(warning, &process->warnings)
            if (warnings++ < SUMMARY_WARNINGS)
                vrs_print(out, "  Warning for %s: %s\n", vrs_process_phrase(process).text,
                          *warning);
    if (warnings > SUMMARY_WARNINGS)
        vrs_print(out, "  and %s\n", THINGS(warnings - SUMMARY_WARNINGS, "more warning"));
    return VRS_OK;
}

bool vrs_report_has_findings(const struct vrs_report *report)
{
    vrs_array_each(process, &report->processes)
        if (process->memories.count || process->activity.count)
            return true;
    return false;
}
