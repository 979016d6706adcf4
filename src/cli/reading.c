#include "cli/reading.h"

#include "analysis/names.h"
#include "base/text.h"
#include "job/runs.h"

vrs_status vrs_open_inputs(const struct vrs_command_line *arguments, vrs_traces **traces)
{
    return vrs_traces_open_selected(arguments->operands, arguments->operand_count,
                                    arguments->selection, traces);
}

static void say_process_warnings(const struct vrs_report *report)
{
    vrs_array_each(process, &report->processes)
        vrs_array_each(warning, &process->warnings)
            vrs_say("warning for %s: %s", vrs_process_phrase(process).text, *warning);
}

vrs_status vrs_read_to_compare(const struct vrs_command_line *arguments, const char *const *paths,
                               size_t count, bool lists_transfers, struct vrs_report *report)
{
    struct vrs_report_options options = {.lists_transfers = lists_transfers,
                                         .threads = arguments->jobs};
    vrs_status status = vrs_read_run(paths, count, arguments->selection, options, report);
    if (status == VRS_OK)
        say_process_warnings(report);
    return status;
}

void vrs_say_warnings(const struct vrs_report *report)
{
    vrs_array_each(warning, &report->warnings)
        vrs_say("warning: %s", *warning);
    say_process_warnings(report);
}
