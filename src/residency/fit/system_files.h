/* The kernel's small text files, under VRAMSCOPE_MACHINE_ROOT. */
#pragma once

#include "base/common.h"

#include <limits.h>

struct vrs_system_path {
    char text[PATH_MAX];
};

VRS_PRINTF(1) struct vrs_system_path vrs_system_path(const char *format, ...);

/* The number after `key` at the start of a line; with a key of "", the file's first. False if the
 * file or the number is missing. */
bool vrs_system_number(const char *path, const char *key, uint64_t *out);
