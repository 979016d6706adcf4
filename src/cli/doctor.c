#include "cli/commands.h"
#include "launch/diagnose.h"

int vrs_command_doctor(int argc, char **argv)
{
    static const struct argp parser = {
        .doc = "Shows which back ends are built, which runtimes are found, and the remedy for each "
               "that is not.\vThe exit status is 1 if no back end can record on this machine."};
    vrs_parse_arguments(&parser, argc, argv, 0, NULL);

    VRS_SCOPED(vrs_backends_deinit) struct vrs_backends backends = {0};
    vrs_status status = vrs_backends_find(&backends, false);
    bool can_record = status == VRS_OK && vrs_diagnose_machine(&backends, stdout);
    return vrs_finish(status) ?: can_record ? VRS_EXIT_OK : VRS_EXIT_FINDING;
}
