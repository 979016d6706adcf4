#include "cli/commands.h"
#include "launch/diagnose.h"

static int run(int argc, char **argv)
{
    vrs_parse_arguments(&vrs_command_doctor, argc, argv, &(struct vrs_command_line){0});

    VRS_SCOPED(vrs_backends_deinit) struct vrs_backends backends = {0};
    vrs_status status = vrs_backends_find(&backends, false);
    bool can_record = status == VRS_OK && vrs_diagnose_machine(&backends, stdout);
    return vrs_finish_with(status, !can_record);
}

const struct vrs_command vrs_command_doctor = {
    .name = "doctor",
    .summary = "show what can be recorded on this machine",
    .description = "Shows which back ends are built, which runtimes are found, and the remedy for "
                   "each that is not.",
    .operands = {.surplus = "this looks at the machine, and takes no arguments"},
    .finding = "no back end can record on this machine",
    .examples = {{"See why nothing was recorded", "vramscope doctor"}},
    .run = run,
};
