#include "cli/commands.h"

const struct vrs_command *const vrs_commands[] = {
    &vrs_command_run,  &vrs_command_report, &vrs_command_top,    &vrs_command_calls,
    &vrs_command_diff, &vrs_command_check,  &vrs_command_replay, &vrs_command_export,
    &vrs_command_fit,  &vrs_command_plan,   &vrs_command_pack,   &vrs_command_env,
    &vrs_command_fold, &vrs_command_seal,   &vrs_command_doctor, NULL,
};
