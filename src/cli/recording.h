/* The options that say what to record, and where: those that `run` and `env` share. */
#pragma once

#include "cli/arguments.h"
#include "launch/run.h"

#define VRS_KEY_AFTER_RECORDING (VRS_KEY_OWN + 16)

#define VRS_TERM_BACKEND \
    "BACKEND", VRS_TERM_CHOICES, "The path of a plug-in will do too", vrs_backend_choice

struct vrs_recording_arguments {
    struct vrs_command_line common;
    struct vrs_launch_options run;
};

extern const struct argp_option vrs_recording_options[];

error_t vrs_parse_recording(int key, char *text, struct argp_state *state);
const char *vrs_backend_choice(size_t index);
