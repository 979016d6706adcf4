#include "analysis/report.h"

#include "analysis/efficiency.h"
#include "analysis/process.h"
#include "base/error.h"
#include "job/job.h"

const char *vrs_space_name(vrs_space space)
{
    return (const char *[]){"device", "managed", "pinned", "host"}[space];
}

bool vrs_space_named(const char *name, vrs_space *out)
{
    for (vrs_space space = VRS_SPACE_DEVICE; space <= VRS_SPACE_HOST; space++)
        if (vrs_same_text(name, vrs_space_name(space))) {
            *out = space;
            return true;
        }
    return false;
}

const char *vrs_direction_name(vrs_direction direction)
{
    static const char *const names[VRS_DIRECTIONS] = {
        NULL, "host_to_device", "device_to_host", "within_device", "between_devices", "within_host",
    };
    return direction < VRS_DIRECTIONS ? names[direction] : NULL;
}

const char *vrs_endpoint_name(vrs_endpoint kind)
{
    return (const char *[]){NULL, "pageable", "pinned", "device", "managed"}[kind];
}

const char *vrs_verdict_name(enum vrs_verdict verdict)
{
    return (const char *[]){"recovered",     "limit",    "fragmentation",
                            "other_process", "capacity", "unknown"}[verdict];
}

static vrs_status add_process(struct vrs_report *report, vrs_trace *trace,
                              const struct vrs_report_options *options, struct vrs_usage *usage)
{
    struct vrs_process_report process = {0};
    vrs_status status = vrs_analyse_process(trace, options, usage, &report->arena, &process);
    if (status == VRS_OK && !vrs_array_push(&report->processes, process))
        return vrs_out_of_memory();
    return status;
}

int vrs_compare_processes(const struct vrs_process_report *left,
                          const struct vrs_process_report *right)
{
    return vrs_order((uint64_t)left->info.rank, (uint64_t)right->info.rank)
               ?: vrs_order(left->info.start_unix_ns, right->info.start_unix_ns)
               ?: strverscmp(left->path, right->path)
               ?: vrs_order((uint64_t)left->info.pid, (uint64_t)right->info.pid);
}

static int by_rank_then_start(const void *a, const void *b)
{
    return vrs_compare_processes(a, b);
}

vrs_status vrs_report_build(struct vrs_report *report, vrs_traces *traces,
                            const struct vrs_report_options *options)
{
    VRS_SCOPED(vrs_usage_deinit) struct vrs_usage usage = {0};
    for (;;) {
        VRS_SCOPED(vrs_trace_close_at) vrs_trace *trace = NULL;
        vrs_status status = vrs_traces_next(traces, &trace);
        if (trace && (!options->has_one_rank || trace->process.rank == options->rank))
            status = add_process(report, trace, options, options->rates_efficiency ? &usage : NULL);
        if (status != VRS_OK)
            return status;
        if (!trace)
            break;
    }
    if (options->has_one_rank && !report->processes.count)
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "there is no trace of rank %lld. Leave out --rank to see which are missing",
                        (long long)options->rank);
    for (const char *warning; (warning = vrs_traces_warning(traces, report->warnings.count));) {
        usage.doubt = "the processes that could be read";
        if (!vrs_array_push(&report->warnings, vrs_arena_string(&report->arena, warning)))
            return vrs_out_of_memory();
    }
    vrs_array_sort(&report->processes, by_rank_then_start);
    return vrs_rate_efficiency(&usage, report) && vrs_compare_ranks(report) ? VRS_OK
                                                                            : vrs_out_of_memory();
}

void vrs_report_deinit(struct vrs_report *report)
{
    vrs_array_deinit(&report->processes);
    vrs_array_deinit(&report->warnings);
    vrs_arena_deinit(&report->arena);
}
