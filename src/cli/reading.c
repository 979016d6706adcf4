#include "cli/reading.h"

#include "analysis/names.h"
#include "base/text.h"
#include "job/build.h"

vrs_status vrs_read_traces(vrs_traces *traces, struct vrs_report_options options,
                           struct vrs_report *report)
{
    options.progress = vrs_traces_show_progress(traces, "reading");
    vrs_status status = vrs_report_build(report, traces, &options);
    vrs_progress_clear(options.progress);
    return status;
}

vrs_status vrs_read_report(const char *const *paths, size_t count,
                           struct vrs_report_options options, vrs_traces **traces,
                           struct vrs_report *report)
{
    return vrs_traces_open(paths, count, traces) ?: vrs_read_traces(*traces, options, report);
}

void vrs_say_warnings(const struct vrs_report *report)
{
    vrs_array_each(warning, &report->warnings)
        vrs_say("warning: %s", *warning);
    vrs_array_each(process, &report->processes)
        vrs_array_each(warning, &process->warnings)
            vrs_say("warning for %s: %s", vrs_process_phrase(process).text, *warning);
}
