#include "job/build.h"

#include "analysis/efficiency.h"
#include "base/error.h"
#include "job/gather.h"
#include "job/job.h"

static int by_rank_then_start(const void *a, const void *b)
{
    return vrs_compare_processes(a, b);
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
