#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "render/compare.h"

static const struct argp_option options[] = {
    {VRS_OPTION_JSON, "Print JSON, with every site and every frame"},
    {VRS_OPTION_TOP_ENTRIES},
    {VRS_OPTION_DEPTH},
    {VRS_OPTION_RANK},
    {VRS_OPTION_JOBS},
    {VRS_OPTION_SYSROOT},
    {0},
};

static int run(int argc, char **argv)
{
    struct vrs_command_line arguments = {0};
    vrs_parse_arguments(&vrs_command_diff, argc, argv, &arguments);

    VRS_SCOPED(vrs_report_deinit) struct vrs_report old = {0}, new = {0};
    VRS_SCOPED(vrs_diff_deinit) struct vrs_diff diff = {0};
    vrs_status status = vrs_read_to_compare(&arguments, arguments.operands, 1, true, &old)
        ?: vrs_read_to_compare(&arguments, arguments.operands + 1, 1, true, &new)
        ?: vrs_diff_build(&diff, &old, &new);
    if (status != VRS_OK)
        return vrs_finish(status);
    vrs_array_each(warning, &diff.warnings)
        vrs_say("warning: %s", *warning);
    if (arguments.wants_json)
        return vrs_finish(vrs_render_diff_json(&diff, stdout));
    vrs_render_diff_text(&diff, &arguments.text, stdout);
    return vrs_finish(VRS_OK);
}

const struct vrs_command vrs_command_diff = {
    .name = "diff",
    .summary = "say what changed between two runs",
    .usage = "OLD NEW",
    .description = "Says what changed between two runs in the peak, leaks and copies, and at which "
                   "sites. OLD and NEW are each an INPUT. " VRS_STORED_HELP,
    .options = {options},
    .operands = {"INPUT", 2, "name two runs: the old, then the new"},
    .statuses = "The exit status is 0 whether or not the runs differ, or 2 for an error. "
                "`vramscope check --baseline` fails a run that got worse.",
    .examples = {{"Compare two runs", "vramscope diff before after"},
                 {"Compare a run with a stored report", "vramscope diff ci/memory.json trace"}},
    .run = run,
};
