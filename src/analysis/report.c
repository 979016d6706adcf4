#include "analysis/report.h"

#include "analysis/efficiency.h"
#include "base/error.h"
#include "job/gather.h"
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
    vrs_status status = vrs_report_gather(report, &usage, traces, options);
    if (status != VRS_OK)
        return status;
    if (options->has_one_rank && !report->processes.count)
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "there is no trace of rank %lld. Leave out --rank to see which are missing",
                        (long long)options->rank);
    return vrs_report_conclude(report, &usage);
}

vrs_status vrs_report_conclude(struct vrs_report *report, struct vrs_usage *usage)
{
    if (report->warnings.count)
        usage->doubt = "the processes that could be read";
    if (usage->has_several_hosts && !usage->doubt)
        usage->doubt = "several hosts' clocks, which may differ";
    vrs_array_sort(&report->processes, by_rank_then_start);
    return vrs_rate_efficiency(usage, report) && vrs_compare_ranks(report) ? VRS_OK
                                                                           : vrs_out_of_memory();
}

void vrs_report_deinit(struct vrs_report *report)
{
    vrs_array_deinit(&report->processes);
    vrs_array_deinit(&report->warnings);
    vrs_arena_deinit(&report->arena);
}
