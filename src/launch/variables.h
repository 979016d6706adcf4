/* `vramscope env`: what `run` would set, as text for whatever starts the job. */
#pragma once

#include "launch/run.h"

#include <stdio.h>

struct vrs_variables_format;

/* NULL if there is none of that name. */
const struct vrs_variables_format *vrs_variables_format(const char *name);

/* NULL past the last. */
const char *vrs_variables_format_name(size_t index);

/* Makes the folder, and changes this process's environment. Prints nothing if it fails. */
vrs_status vrs_print_variables(const struct vrs_launch_options *options,
                               const struct vrs_variables_format *format, FILE *out);
