#include "job/job.h"

#include "base/map.h"
#include "base/system.h"

#include <signal.h>

/* A process that records for longer than this after a failed allocation has survived it. */
#define AFTERMATH_NS (60 * VRS_NS_PER_SECOND)
#define CLOCK_SKEW_NS VRS_NS_PER_SECOND

static bool outweighs(const struct vrs_process_report *a, const struct vrs_process_report *b)
{
    return (vrs_order(vrs_summed_peak_bytes(a, true), vrs_summed_peak_bytes(b, true))
                ?: vrs_order(b->info.ending == VRS_ENDING_EXEC, a->info.ending == VRS_ENDING_EXEC)
                ?: vrs_order(b->info.flags & VRS_PROCESS_FORKED, a->info.flags & VRS_PROCESS_FORKED)
                ?: vrs_order(vrs_summed_peak_bytes(a, false), vrs_summed_peak_bytes(b, false))
                ?: vrs_order(a->events, b->events)) > 0;
}

static void group_ranks(struct vrs_job_report *job, const struct vrs_report *report)
{
    struct vrs_rank *rank = NULL;
    uint64_t launched = 0;
    vrs_array_each(process, &report->processes) {
        if (process->info.rank < 0)
            continue;
        int64_t previous = rank ? rank->first->info.rank : -1;
        if (process->info.rank - 1 > previous)
            job->missing.items[job->missing.count++] =
                (struct vrs_rank_span){previous + 1, process->info.rank - 1};
        if (!rank || process->info.rank != previous) {
            rank = &job->ranks.items[job->ranks.count++];
            rank->first = rank->main = process;
        }
        rank->process_count++;
        launched = vrs_max(launched, vrs_min((uint64_t)process->info.rank_count, INT64_MAX));
        if (outweighs(process, rank->main))
            rank->main = process;
        job->is_on_devices |= vrs_summed_peak_bytes(process, true) > 0;
    }
    int64_t last_rank = (int64_t)launched - 1;
    if (rank && last_rank > rank->first->info.rank)
        job->missing.items[job->missing.count++] =
            (struct vrs_rank_span){rank->first->info.rank + 1, last_rank};
    if (job->ranks.count < 2)
        job->ranks.count = job->missing.count = 0;
}

static bool count_hosts(struct vrs_job_report *job, const struct vrs_report *report)
{
    VRS_SCOPED(vrs_map_deinit) struct vrs_map hosts = {0};
    vrs_array_each(process, &report->processes) {
        struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, process->info.host);
        if (process->info.host && !vrs_map_put(&hosts, key.low, key.high, 1))
            return false;
    }
    job->hosts = hosts.count;
    return true;
}

static const struct vrs_failure_report *fatal_allocation(const struct vrs_process_report *process)
{
    const struct vrs_failure_report *last = NULL;
    vrs_array_each(memory, &process->memories)
        vrs_array_each(failure, &memory->failures)
            if (failure->verdict != VRS_VERDICT_RECOVERED &&
                (!last || failure->time_ns > last->time_ns))
                last = failure;
    return last && vrs_excess(process->end_ns, last->time_ns) <= AFTERMATH_NS ? last : NULL;
}

static uint64_t calendar_time(const struct vrs_process_report *process, uint64_t time_ns)
{
    const vrs_process_info *info = &process->info;
    return info->start_unix_ns && !(info->flags & (VRS_PROCESS_NO_TIMES | VRS_PROCESS_BOOT_CLOCK))
               ? vrs_saturating_add(info->start_unix_ns, time_ns)
               : 0;
}

/* SIGTERM is how a launcher stops the other ranks. */
static bool has_own_cause(const struct vrs_rank_failure *failure)
{
    uint32_t signal = failure->process->info.signal;
    return failure->allocation || (signal && signal != SIGTERM);
}

/* Ranks fall silent while they wait for the one that is about to fail, and are killed after it. So
 * a known cause goes before the silences that shortly precede it. */
static uint64_t precedence(const struct vrs_rank_failure *failure)
{
    return failure->unix_ns
               ? vrs_excess(failure->unix_ns, has_own_cause(failure) ? AFTERMATH_NS : 0)
               : UINT64_MAX;
}

static int by_precedence(const void *a, const void *b)
{
    const struct vrs_rank_failure *left = a, *right = b;
    return vrs_order(precedence(left), precedence(right))
               ?: vrs_order(!left->allocation, !right->allocation)
               ?: vrs_order(left->unix_ns, right->unix_ns)
               ?: vrs_compare_processes(left->process, right->process);
}

/* Helpers such as data loaders are killed as a matter of course, and a trace that lost its end
 * cannot tell how its process ended. */
static bool was_killed(const struct vrs_rank *rank, const struct vrs_process_report *process)
{
    return process->info.ending == VRS_ENDING_KILLED && !process->info.has_stopped_early &&
           (process == rank->main || vrs_summed_peak_bytes(process, true));
}

static void add_failure(struct vrs_job_report *job, const struct vrs_rank *rank)
{
    struct vrs_rank_failure earliest = {0};
    for (size_t i = 0; i < rank->process_count; i++) {
        const struct vrs_process_report *process = &rank->first[i];
        const struct vrs_failure_report *allocation = fatal_allocation(process);
        struct vrs_rank_failure failure = {
            process, allocation,
            allocation ? calendar_time(process, allocation->time_ns) : process->info.signal_unix_ns ?: calendar_time(process, process->end_ns)};
        if ((allocation || was_killed(rank, process)) &&
            (!earliest.process || by_precedence(&failure, &earliest) < 0))
            earliest = failure;
    }
    if (earliest.process)
        job->failures.items[job->failures.count++] = earliest;
}

static void add_loss(struct vrs_rank_spans *lossy, const struct vrs_process_report *process)
{
    const vrs_process_info *info = &process->info;
    if (info->is_intact && !info->has_stopped_early && !process->lost_memory_events)
        return;
    if (lossy->count && lossy->items[lossy->count - 1].last == info->rank - 1)
        lossy->items[lossy->count - 1].last = info->rank;
    else
        lossy->items[lossy->count++] = (struct vrs_rank_span){info->rank, info->rank};
}

static const char *doubt_order(const struct vrs_job_report *job)
{
    const struct vrs_rank_failure *first = job->failures.items;
    if (job->failures.count < 2)
        return NULL;
    if (!first[job->failures.count - 1].unix_ns)
        return "some traces have no calendar time";
    vrs_array_each(other, &job->failures)
        if (!vrs_same_text(other->process->info.host, first->process->info.host) &&
            precedence(other) - precedence(first) < CLOCK_SKEW_NS)
            return "another host's rank failed within a second, and hosts' clocks may differ";
    if (has_own_cause(first))
        return NULL;
    return first->process->info.signal
               ? "SIGTERM stops all ranks, as at a time limit or after one exits with an error"
               : "a killed rank is dated by its last event, and may have been waiting";
}

bool vrs_compare_ranks(struct vrs_report *report)
{
    struct vrs_arena *arena = &report->arena;
    size_t count = report->processes.count;
    struct vrs_job_report job = {
        .ranks = {vrs_arena_new(arena, struct vrs_rank, count)},
        .missing = {vrs_arena_new(arena, struct vrs_rank_span, count + 1)},
        .lossy = {vrs_arena_new(arena, struct vrs_rank_span, count)},
        .failures = {vrs_arena_new(arena, struct vrs_rank_failure, count)},
    };
    if (arena->exhausted || !count_hosts(&job, report) || !vrs_find_shared_devices(&job, report))
        return false;
    group_ranks(&job, report);
    vrs_array_each(rank, &job.ranks) {
        add_failure(&job, rank);
        add_loss(&job.lossy, rank->main);
    }
    vrs_array_sort(&job.failures, by_precedence);
    vrs_array_each(failure, &job.failures)
        failure->was_stopped = has_own_cause(job.failures.items) && !has_own_cause(failure) &&
                               failure->process->info.signal;
    job.order_doubt = doubt_order(&job);
    for (enum vrs_rank_measure measure = 0; measure < VRS_RANK_MEASURES; measure++)
        if (!vrs_find_outliers(&job, measure, arena))
            return false;
    if (job.ranks.count || job.shared_devices.count)
        report->job = vrs_arena_copy(arena, &job, sizeof job);
    return !arena->exhausted;
}
