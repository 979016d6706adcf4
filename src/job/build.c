#include "job/build.h"

#include "analysis/efficiency.h"
#include "base/error.h"
#include "import/traces.h"
#include "job/gather.h"
#include "job/job.h"

#include <malloc.h>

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
    return status ?: vrs_report_conclude(report, &usage);
}

vrs_status vrs_report_read(struct vrs_report *report, vrs_traces *traces,
                           struct vrs_report_options options)
{
    options.progress = vrs_traces_show_progress(traces, "reading");
    vrs_status status = vrs_report_build(report, traces, &options);
    vrs_progress_clear(options.progress);
    return status;
}

void vrs_keep_freed_memory(void)
{
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
}
