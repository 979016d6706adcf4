/* The report for people. It leads with the answer: failures, then who held the peak. */
#include "analysis/names.h"
#include "base/text.h"
#include "base/units.h"
#include "render/account.h"
#include "render/activity.h"
#include "render/chart.h"
#include "render/efficiency.h"
#include "render/growth.h"
#include "render/job.h"
#include "render/overview.h"
#include "render/page.h"
#include "render/transfers.h"

#include <inttypes.h>

enum {
    OVERVIEW_MEMORIES = 6,
    UNOBTRUSIVE_WARNINGS = 2, /* more than these push the answer down the first screen */
    FAILURE_INDENT = 6,
};

static bool are_alike(const struct vrs_failure_report *a, const struct vrs_failure_report *b)
{
    return a->stack == b->stack && a->verdict == b->verdict &&
           a->requested_bytes == b->requested_bytes;
}

static void render_citation(const struct vrs_replay_citation *replay, FILE *out)
{
    if (replay->has_tried_expandable)
        vrs_print(out, "      Replayed with expandable segments, the recorded requests %s.\n",
                  replay->expandable_fits ? "all fit" : "still do not all fit");
    if (replay->command)
        vrs_print(out, "      To compare allocators: %s\n", replay->command);
}

static void render_failure(struct vrs_page *page, const struct vrs_memory_report *memory,
                           const struct vrs_failure_report *failure, size_t times)
{
    FILE *out = page->out;
    vrs_print(out, "    %s from %s",
              failure->requested_bytes ? BYTES(failure->requested_bytes) : "An unknown size",
              failure->heap);
    if (times > 1)
        vrs_print(out, ", %s times%s", COUNT(times), vrs_page_has_times(page) ? ", the last" : "");
    if (vrs_page_has_times(page))
        vrs_print(out, " at %s", DURATION(failure->time_ns));
    if (failure->range)
        vrs_print(out, ", during \"%s\"", failure->range);
    if (failure->error)
        vrs_print(out, " (%s)", failure->error);
    vrs_print(out, "\n");
    vrs_print(out, "      Verdict: %s. %s\n", vrs_verdict_name(failure->verdict),
              failure->explanation);
    if (failure->largest_piece_bytes.value)
        vrs_print(out, "      The pool's largest free piece was %s.\n",
                  vrs_figure_phrase(failure->largest_piece_bytes).text);
    vrs_print(out, "      %s\n", failure->remedy);
    if (failure->verdict == VRS_VERDICT_FRAGMENTATION)
        render_citation(&memory->replay, out);
    vrs_print(out, "      in ");
    vrs_render_stack(page, failure->stack, 0, FAILURE_INDENT + 3);
}

/* Latest first, since the last one is what ended the program; repeats in a row are shown once. */
static void render_failures(struct vrs_page *page, const struct vrs_memory_report *memory,
                            bool recovered)
{
    const struct vrs_failure_report *failures = memory->failures.items;
    size_t shown = 0;
    uint64_t left_out = recovered ? memory->recoveries_omitted
                                  : memory->failures_omitted - memory->recoveries_omitted;
    for (size_t end = memory->failures.count, start; end > 0; end = start) {
        const struct vrs_failure_report *last = &failures[end - 1];
        for (start = end - 1; start > 0 && are_alike(&failures[start - 1], last);)
            start--;
        if ((last->verdict == VRS_VERDICT_RECOVERED) != recovered)
            continue;
        if (shown == page->options->top) {
            left_out += end - start;
            continue;
        }
        if (!shown++)
            fprintf(page->out, "\n  %s\n",
                    recovered ? "Recovered from failed allocations" : "Failed allocations");
        render_failure(page, memory, last, end - start);
    }
    if (left_out)
        vrs_print(page->out, "    and %s\n", THINGS(left_out, "earlier failure"));
    page->has_left_out |= left_out > 0;
}

static void render_peak(const struct vrs_page *page, const struct vrs_memory_report *memory)
{
    FILE *out = page->out;
    vrs_print(out, "  Peak %s", vrs_peak_phrase(memory).text);
    if (vrs_page_has_times(page) && memory->at_peak.count)
        vrs_print(out, " at %s", DURATION(memory->peak_time_ns));
    if (memory->peak_range)
        vrs_print(out, ", during \"%s\"", memory->peak_range);
    if (memory->peak_reserved.status != VRS_AVAILABLE)
        vrs_print(out, "; what pools reserved is unknown");
    else if (memory->peak_reserved.value != memory->peak_allocated.value)
        vrs_print(out, "; reserved up to %s", vrs_figure_phrase(memory->peak_reserved).text);
    if (memory->unexplained.status == VRS_AVAILABLE)
        vrs_print(out, "; the driver counts %s %s", vrs_figure_phrase(memory->unexplained).text,
                  memory->unexplained.value < 0 ? "less" : "more");
    vrs_print(out, ".\n");
}

static void render_figures(const struct vrs_page *page, const struct vrs_memory_report *memory)
{
    FILE *out = page->out;
    const struct vrs_tally *leftover = &memory->outstanding.total;
    render_peak(page, memory);
    vrs_render_opaque_pools(memory, SIZE_MAX, 2, out);
    if (memory->has_history)
        vrs_print(out, "  %s, %s. ", THINGS(memory->allocations, "allocation"),
                  THINGS(memory->frees, "free"));
    else
        vrs_print(out, "  The trace is of one moment, with no history. ");
    if (leftover->blocks)
        vrs_print(out, "%s in %s %s", BYTES(leftover->bytes), THINGS(leftover->blocks, "block"),
                  vrs_leftover_words(page->process));
    else
        vrs_print(out, "%s",
                  memory->at_peak.count        ? "No block was left over"
                  : memory->opaque_pools.count ? "No blocks were recorded outside pools"
                                               : "No blocks were recorded");
    if (memory->reclaimed.blocks)
        vrs_print(out, " (a teardown reclaimed %s)", BYTES(memory->reclaimed.bytes));
    vrs_print(out, ".\n");

    if (vrs_final_cached_bytes(memory))
        vrs_print(out, "  Pools still cached %s at the end.\n",
                  BYTES(vrs_final_cached_bytes(memory)));
    if (memory->double_frees.count)
        vrs_print(out, "  Misuse: %s.\n", THINGS(memory->double_frees.total.blocks, "double free"));
    if (memory->unknown_frees)
        vrs_print(out, "  Misuse: %s of an address that held no block.\n",
                  THINGS(memory->unknown_frees, "free"));
    if (memory->untracked_frees)
        vrs_print(out, "  Not counted: %s of blocks whose allocation is not in this trace.\n",
                  THINGS(memory->untracked_frees, "free"));
    if (memory->borrowed.blocks)
        vrs_print(out,
                  "  Not counted: %s in %s over shared, mapped or the program's own memory; at "
                  "most %s at once.\n",
                  BYTES(memory->borrowed.bytes), THINGS(memory->borrowed.blocks, "block"),
                  BYTES(memory->borrowed_peak_bytes));
}

static void render_ranges(struct vrs_page *page, const struct vrs_memory_report *memory)
{
    size_t count = 0;
    while (count < memory->ranges.count && memory->ranges.items[count].peak_allocated_bytes)
        count++;
    if (!count)
        return;
    fputs("\n  By range\n        peak   left behind\n", page->out);
    size_t shown = vrs_min(count, page->options->top);
    for (size_t i = 0; i < shown; i++) {
        const struct vrs_range_report *range = &memory->ranges.items[i];
        struct vrs_label net = vrs_bytes_label((uint64_t)imaxabs(range->net_bytes));
        vrs_print(page->out, "%12s%*s%s  %s\n", BYTES(range->peak_allocated_bytes),
                  14 - (int)strlen(net.text),
                  range->net_bytes < 0 ? "-"
                  : range->net_bytes   ? "+"
                                       : "",
                  net.text, vrs_range_phrase(range->name, range->entries).text);
    }
    vrs_render_other_ranges(count - shown, page->process->omitted_range_entries, 28, page->out);
    page->has_left_out |= shown < count;
}

static void render_heading(const struct vrs_page *page, const char *what,
                           const vrs_device_info *device)
{
    vrs_print(page->out, "\n");
    vrs_print(page->out, "%s%s%s", what, device->name ? ": " : "", device->name ?: "");
    if (device->capacity_bytes)
        vrs_print(page->out, ", %s", BYTES(device->capacity_bytes));
    vrs_print(page->out, "\n");
}

/* `some` may be only the largest. */
static bool have_same_sites(const struct vrs_sites *some, const struct vrs_sites *all)
{
    return some->count && some->count <= all->count && some->total.bytes == all->total.bytes &&
           memcmp(some->items, all->items, some->count * sizeof *some->items) == 0;
}

static void render_memory(struct vrs_page *page, const struct vrs_ranked_memory *entry)
{
    const struct vrs_memory_report *memory = entry->memory;
    const struct vrs_failure_report *failure = entry->failure;
    bool is_at_peak = failure && have_same_sites(&failure->held, &memory->at_peak);
    render_heading(page, vrs_memory_phrase(memory).text, &memory->device);
    render_figures(page, memory);
    render_failures(page, memory, false);
    page->has_left_out |= vrs_render_accounts(memory, failure, page->options->top, page->out);
    if (failure && !is_at_peak)
        vrs_render_some_sites(page, "held at the last failure", &failure->held,
                              failure->held_sites_omitted);
    if (memory->has_history)
        vrs_render_chart(memory, page->process, page->options->has_unicode, page->out);
    vrs_render_growth(page, memory);
    if (vrs_sites_have_stacks(&memory->at_peak)) /* else the lines above have said it all */
        vrs_render_sites(
            page, is_at_peak ? "held at the peak, and at the last failure" : "held at the peak",
            &memory->at_peak);
    render_ranges(page, memory);
    if (memory->has_history && vrs_sites_have_stacks(&memory->outstanding))
        vrs_render_sites(page, vrs_leftover_words(page->process), &memory->outstanding);
    vrs_render_sites(page, "segments that pools still held at the end",
                     &memory->outstanding_segments);
    vrs_render_sites(page, "churn: freed within 10 ms, so worth reusing", &memory->churn);
    vrs_render_sites(page, "freed twice, by where they were allocated", &memory->double_frees);
    render_failures(page, memory, true);
}

/* A large job gets its full detail only for the processes that hold the `top` memories. */
static bool deserves_detail(const struct vrs_page *page, const struct vrs_ranking *ranking)
{
    for (size_t i = 0; i < vrs_min(ranking->count, page->options->top); i++)
        if (ranking->items[i].process == page->process)
            return true;
    return !page->process->memories.count;
}

static void render_process(struct vrs_page *page, const struct vrs_ranking *ranking,
                           bool is_one_of_many, bool is_featured)
{
    const struct vrs_process_report *process = page->process;
    const char *host = process->info.host, *rule = is_one_of_many ? "==== " : "";
    fputs(is_one_of_many ? "\n" : "", page->out);
    vrs_print(page->out, "%s%s%s%s, %s\n", rule, vrs_process_phrase(process).text,
              host ? " on " : "", host ?: "", THINGS(process->events, "event"));
    vrs_array_each(warning, &process->warnings)
        vrs_print(page->out, "  Warning: %s\n", *warning);
    if (!process->memories.count)
        vrs_print(page->out, "  The trace holds no allocation.\n");
    bool shows_detail = is_featured || deserves_detail(page, ranking);
    vrs_array_each(entry, ranking) {
        if (entry->process == process && shows_detail)
            render_memory(page, entry);
        else if (entry->process == process)
            vrs_render_in_brief(entry, false, page->out);
    }
    vrs_array_each(activity, &process->activity)
        if (shows_detail)
            vrs_render_activity(page, activity);
    if (shows_detail)
        vrs_render_transfers(page);
    page->has_left_out |= !shows_detail;
}

/* With more ranks than `top`, only the typical one and those that differ are shown. */
static void render_processes(struct vrs_page *page, const struct vrs_report *report,
                             const struct vrs_ranking *ranking)
{
    const struct vrs_job_report *job = report->job;
    size_t top = page->options->top, hidden = 0, hidden_warnings = 0;
    bool is_large = job && job->ranks.count > top;
    vrs_array_each(process, &report->processes) {
        page->process = process;
        bool is_featured = job && vrs_job_features(job, process, top);
        if (is_featured || !is_large || (process->info.rank < 0 && process->memories.count)) {
            render_process(page, ranking, report->processes.count > 1, is_featured);
        } else {
            hidden++;
            hidden_warnings += process->warnings.count > 0;
        }
    }
    if (!hidden)
        return;
    fprintf(page->out, "\nNot shown: %s", THINGS(hidden, "more process"));
    if (hidden_warnings)
        fprintf(page->out, ", %s with warnings", COUNT(hidden_warnings));
    fputs(". To see a rank, add --rank N.\n", page->out);
    page->has_left_out = true;
}

/* One memory's own section answers at once, unless failures or warnings stand in the way. */
static bool needs_overview(const struct vrs_report *report, const struct vrs_ranking *ranking)
{
    const struct vrs_ranked_memory *first = ranking->items;
    return ranking->count &&
           (ranking->count > 1 || report->processes.count > 1 || first->failure ||
            report->warnings.count + first->process->warnings.count > UNOBTRUSIVE_WARNINGS);
}

vrs_status vrs_render_text(const struct vrs_report *report, const struct vrs_text_options *options,
                           FILE *out)
{
    VRS_SCOPED(vrs_array_free_at) struct vrs_ranking ranking = {0};
    vrs_status status = vrs_rank_memories(report, &ranking);
    if (status != VRS_OK)
        return status;

    bool has_many = report->processes.count > 1;
    if (report->job) {
        vrs_render_job(report->job, options->top, out);
        fputc('\n', out);
    }
    if (needs_overview(report, &ranking)) {
        vrs_print(out, "Where the memory went\n");
        vrs_render_overview(report, &ranking, OVERVIEW_MEMORIES, out);
        fputs(has_many ? "" : "\n", out);
    }
    vrs_array_each(warning, &report->warnings)
        vrs_print(out, "Warning: %s\n", *warning);
    struct vrs_page page = {out, options, NULL, false};
    render_processes(&page, report, &ranking);
    page.has_left_out |= vrs_render_efficiency(report, options, out);
    if (page.has_left_out)
        fputs("\nFor more, add --top N or --depth N (0 for all), or --json.\n", out);
    return VRS_OK;
}
