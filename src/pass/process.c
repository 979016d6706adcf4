#include "pass/process.h"

#include "analysis/account.h"
#include "analysis/activity.h"
#include "analysis/growth.h"
#include "analysis/launches.h"
#include "analysis/moments.h"
#include "base/error.h"
#include "base/units.h"
#include "fold/summary.h"
#include "pass/playback.h"
#include "pass/transfers.h"

enum {
    EVENTS_PER_PROGRESS_UPDATE = 1 << 18
};

/* The state of one pass over the events. */
struct pass {
    struct vrs_ledger ledger;
    struct vrs_failures failures;
    struct vrs_activity activity;
    struct vrs_ranges ranges;
    struct vrs_growth growth;
    /* These four are for the first pass alone. */
    struct vrs_transfers *transfers;
    struct vrs_launches launches;
    struct vrs_usage_feed feed;
    bool is_first;
    uint64_t events, end_ns;
    uint64_t last_block_ns; /* the time of the last allocation or free; `end_ns` catches up later */
    uint64_t lost_other_events; /* those known not to concern memory */
    bool has_uncounted_memory_loss;
    uint64_t calls, failed_calls;
};

static void pass_deinit(struct pass *pass)
{
    vrs_growth_deinit(&pass->growth); /* whose histories lie in the ledger's arena */
    vrs_ledger_deinit(&pass->ledger);
    vrs_failures_deinit(&pass->failures);
    vrs_activity_deinit(&pass->activity);
    vrs_launches_deinit(&pass->launches);
    vrs_ranges_deinit(&pass->ranges);
    vrs_usage_feed_deinit(&pass->feed);
}

static bool apply_range(struct pass *pass, const vrs_event *event)
{
    const struct vrs_range *crossed;
    if (!vrs_ranges_apply(&pass->ranges, &pass->ledger, event, &crossed))
        return false;
    if (crossed)
        vrs_usage_note_crossing(&pass->feed, crossed, event->time_ns);
    return event->type != VRS_EVENT_RANGE_BEGIN ||
           vrs_growth_note_range(&pass->growth, &pass->ledger, event);
}

static bool apply_call(struct pass *pass, const vrs_event *event)
{
    if (!(event->call.flags & VRS_CALL_LAUNCHED))
        return true;
    pass->activity.launches++;
    return !pass->feed.usage || vrs_launches_add(&pass->launches, &pass->ledger.phases, event);
}

static bool apply_activity(struct pass *pass, const vrs_trace *trace,
                           const vrs_activity_event *work)
{
    vrs_launches_credit(&pass->launches, work);
    return vrs_activity_add(&pass->activity, trace, work) &&
           (work->kind != VRS_ACTIVITY_COPY || !pass->is_first ||
            vrs_transfers_note(pass->transfers, pass->ledger.hindsight, work));
}

static void apply_summary(struct pass *pass, const vrs_event *event)
{
    struct vrs_ledger *ledger = &pass->ledger;
    vrs_restore_ledger(ledger, event);
    vrs_restore_failures(&pass->failures, ledger, event);
    vrs_restore_ranges(&pass->ranges, ledger, event);
    vrs_restore_growth(&pass->growth, ledger, event);
    if (!ledger->fold.has_just_ended)
        return;
    const struct vrs_folded_past *past = &ledger->fold.past;
    pass->events = past->events - 1; /* this row is about to be counted */
    pass->calls = past->calls;
    pass->failed_calls = past->failed_calls;
    ledger->hindsight->late_totals.horizon_ns = past->horizon_ns;
}

static VRS_NOINLINE bool apply_other(struct pass *pass, const vrs_trace *trace,
                                     const vrs_event *event)
{
    struct vrs_ledger *ledger = &pass->ledger;
    pass->end_ns = event->time_ns;
    if (!vrs_usage_note(&pass->feed, event))
        return false;
    switch (event->type) {
    case VRS_EVENT_MAP:
        vrs_failures_note_map(&pass->failures, event, vrs_ledger_map(ledger, event));
        return true;
    case VRS_EVENT_UNMAP:
        vrs_ledger_map(ledger, event);
        return true;
    case VRS_EVENT_FAILURE:
        return vrs_failures_add(&pass->failures, ledger, event);
    case VRS_EVENT_HEAP_TOTALS:
        vrs_ledger_totals(ledger, event);
        return !pass->is_first || !vrs_totals_are_late(event) ||
               vrs_late_totals_add(&ledger->hindsight->late_totals, event);
    case VRS_EVENT_HEAP_END:
        vrs_moments_note_teardown(ledger, event);
        vrs_ledger_end_heap(ledger, event);
        return true;
    case VRS_EVENT_SAMPLE:
        vrs_moments_note_sample(ledger, event);
        return true;
    case VRS_EVENT_CALL:
        pass->calls++;
        pass->failed_calls += (event->call.flags & VRS_CALL_FAILED) != 0;
        return apply_call(pass, event);
    case VRS_EVENT_ACTIVITY:
        return apply_activity(pass, trace, &event->activity);
    case VRS_EVENT_RANGE_BEGIN:
    case VRS_EVENT_RANGE_END:
        return apply_range(pass, event);
    case VRS_EVENT_SUMMARY:
        apply_summary(pass, event);
        return true;
    case VRS_EVENT_LOST:
        if (event->lost.type >= VRS_EVENT_SAMPLE)
            pass->lost_other_events += event->lost.count;
        else if (!event->lost.count)
            pass->has_uncounted_memory_loss = true;
        if (event->lost.type == VRS_EVENT_ACTIVITY)
            pass->activity.dropped += event->lost.count;
        return true;
    default:
        return true;
    }
}

/* False when out of memory. */
static inline bool apply(struct pass *pass, const vrs_trace *trace, const vrs_event *event)
{
    struct vrs_ledger *ledger = &pass->ledger;
    if (event->type == VRS_EVENT_ALLOC) {
        if (unlikely(ledger->last_serial == pass->growth.due_serial) &&
            !vrs_growth_next_window(&pass->growth, ledger, event))
            return false;
        const struct vrs_block *segment, *block = vrs_ledger_alloc(ledger, event, &segment);
        if (unlikely(pass->failures.open_count) && block)
            vrs_failures_note_alloc(&pass->failures, trace, event, block, segment);
    } else if (event->type == VRS_EVENT_FREE) {
        vrs_ledger_free(ledger, event);
    } else {
        return apply_other(pass, trace, event);
    }
    pass->last_block_ns = event->time_ns;
    return true;
}

static vrs_status run_pass(struct pass *pass, vrs_trace *trace, struct vrs_hindsight *hindsight,
                           struct vrs_progress *progress)
{
    if (!vrs_ledger_init(&pass->ledger, trace, hindsight))
        return vrs_out_of_memory();
    pass->ledger.phases.main_thread = (uint64_t)trace->process.pid;
    vrs_trace_rewind(trace);

    struct vrs_retimed_source retimed;
    struct vrs_source *source = vrs_retime(trace->source, &hindsight->late_totals, &retimed);
    const vrs_event *event;
    vrs_status status;
    while ((status = source->next(source, &event)) == VRS_OK && event) {
        if (unlikely(!apply(pass, trace, event) || pass->ledger.out_of_memory))
            return vrs_out_of_memory();
        if (unlikely(++pass->events % EVENTS_PER_PROGRESS_UPDATE == 0))
            vrs_progress_update(progress, trace->source->fraction_read(trace->source));
    }
    pass->end_ns = vrs_max(pass->end_ns, pass->last_block_ns);
    vrs_ledger_close(&pass->ledger);
    vrs_moments_close(&pass->ledger, pass->end_ns);
    vrs_ranges_close(&pass->ranges, &pass->ledger);
    return pass->ledger.out_of_memory || !vrs_evidence_choose(&pass->ledger, &pass->failures)
               ? vrs_out_of_memory()
               : status;
}

static bool commit_usage(struct pass *pass)
{
    struct vrs_usage *usage = pass->feed.usage;
    if (!usage)
        return true;
    if (pass->ledger.last_serial && pass->last_block_ns >= pass->ledger.first_alloc_ns) {
        vrs_usage_note_time(&pass->feed, pass->ledger.first_alloc_ns);
        vrs_usage_note_time(&pass->feed, pass->last_block_ns);
    }
    if (pass->activity.launches > pass->activity.records)
        usage->device_doubt = VRS_UNFINISHED_WORK;
    if (pass->launches.has_forgotten)
        usage->overrun_doubt = "the work that arrived soon enough after its launch";
    return vrs_usage_commit(&pass->feed, &pass->ledger.memories, &pass->ranges);
}

static void describe_process(const struct pass *pass, vrs_trace *trace, struct vrs_arena *arena,
                             struct vrs_process_report *out)
{
    const vrs_process_info *info = &trace->process;
    out->path = vrs_arena_string(arena, trace->path);
    out->info = *info;
    out->info.host = vrs_arena_string(arena, info->host);
    out->info.program = vrs_arena_string(arena, info->program);
    out->events = pass->events;
    out->end_ns = pass->end_ns;
    out->calls = pass->calls;
    out->failed_calls = pass->failed_calls;
    out->folded = pass->ledger.fold.past;
    out->lost_memory_events =
        pass->has_uncounted_memory_loss || info->lost_events > pass->lost_other_events;
    out->is_complete = info->is_intact && !info->has_stopped_early &&
                       info->ending != VRS_ENDING_KILLED && info->ending != VRS_ENDING_RUNNING;

    if (out->folded.is_folded)
        vrs_trace_warn(trace,
                       "The first %s (%s) were folded away. Memory's counts, peaks, live blocks, "
                       "growth and failures cover the whole run. Freed blocks, each site's total, "
                       "calls, device time, transfers, efficiency and replays cover only what "
                       "came after.",
                       DURATION(out->folded.horizon_ns), THINGS(out->folded.events, "event"));
    if (info->ending == VRS_ENDING_KILLED && info->is_intact && !info->has_stopped_early)
        vrs_trace_warn_aside(trace,
                             "The process was killed or crashed. The trace holds every event up to "
                             "then, so what was never freed need not be a leak.");
    if (info->ending == VRS_ENDING_RUNNING)
        vrs_trace_warn(trace, "The process is still running: this is the trace so far.");
    if (info->lost_events)
        vrs_trace_warn(trace, "%s could not be recorded%s.", THINGS(info->lost_events, "event"),
                       info->has_uncounted_loss ? ", nor could an unknown number of others" : "");
    else if (info->has_uncounted_loss)
        vrs_trace_warn(trace, "An unknown number of events could not be recorded.");
}

static void copy_warnings(const vrs_trace *trace, bool omits_asides, struct vrs_arena *arena,
                          struct vrs_process_report *out)
{
    out->warnings.items = vrs_arena_new(arena, const char *, trace->warnings.count);
    for (size_t i = 0; out->warnings.items && i < trace->warnings.count; i++)
        if (!omits_asides || !vrs_is_aside(trace, trace->warnings.items[i]))
            out->warnings.items[out->warnings.count++] =
                vrs_arena_string(arena, trace->warnings.items[i]);
}

vrs_status vrs_analyse_process(vrs_trace *trace, const struct vrs_report_options *options,
                               struct vrs_usage *usage, struct vrs_arena *arena,
                               struct vrs_process_report *out)
{
    VRS_SCOPED(vrs_hindsight_deinit) struct vrs_hindsight hindsight = {0};
    VRS_SCOPED(vrs_transfers_deinit) struct vrs_transfers transfers = {0};
    VRS_SCOPED(pass_deinit)
    struct pass pass = {
        .transfers = &transfers, .feed = vrs_usage_feed_begin(usage, trace), .is_first = true};
    vrs_status status = run_pass(&pass, trace, &hindsight, options->progress);
    if (status == VRS_OK && !commit_usage(&pass))
        return vrs_out_of_memory();
    if (status == VRS_OK && vrs_hindsight_matters(&hindsight)) {
        pass_deinit(&pass);
        pass = (struct pass){0};
        status = run_pass(&pass, trace, &hindsight, options->progress);
    }
    if (status != VRS_OK)
        return status;

    VRS_SCOPED(vrs_stack_book_deinit)
    struct vrs_stack_book stacks = {
        .trace = trace, .arena = arena, .all_frames = options->all_frames};
    describe_process(&pass, trace, arena, out);
    vrs_account_summarise(&pass.ledger, &pass.failures, &pass.ranges, &pass.growth, &stacks, out);
    vrs_activity_summarise(&pass.activity, &stacks, out);
    pass_deinit(&pass); /* a playback keeps a ledger of its own */
    pass = (struct pass){0};
    struct vrs_findings findings = {trace, out, &stacks, &hindsight, options->progress};
    if (options->lists_transfers && !stacks.out_of_memory && !arena->exhausted)
        status = vrs_transfers_summarise(&transfers, &findings, out);
    copy_warnings(trace, options->omits_asides, arena, out);
    if (status == VRS_OK && options->visitor && !stacks.out_of_memory && !arena->exhausted)
        status = options->visitor->visit(options->visitor, &findings);
    bool has_memory = !stacks.out_of_memory && !arena->exhausted && !trace->arena.exhausted;
    return has_memory ? status : vrs_out_of_memory();
}
