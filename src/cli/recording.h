/* The options that say what to record, and where: those that `run` and `env` share. */
#pragma once

#include <argp.h>

/* Its input is a struct vrs_run_options. */
extern const struct argp_child vrs_recording_options[];
