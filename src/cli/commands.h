/* The commands of `vramscope`. Each parses its arguments, calls the libraries, and returns the exit
 * status. A new one is a file, and its name here and in commands.c. */
#pragma once

#include "cli/arguments.h"
#include "cli/values.h"

#define VRS_SYNOPSIS "vramscope COMMAND [OPTION...] [ARGUMENT...]"

extern const struct vrs_command vrs_command_run, vrs_command_report, vrs_command_top,
    vrs_command_calls, vrs_command_diff, vrs_command_check, vrs_command_replay, vrs_command_export,
    vrs_command_fit, vrs_command_plan, vrs_command_pack, vrs_command_env, vrs_command_fold,
    vrs_command_seal, vrs_command_doctor;

/* Ends with NULL. */
extern const struct vrs_command *const vrs_commands[];
