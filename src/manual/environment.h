/* The environment variables that the command, the libraries and the back ends read. */
#pragma once

#include "manual/markup.h"

void vrs_write_environment(const struct vrs_markup *markup, FILE *out);
