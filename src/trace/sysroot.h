/* A folder that holds the files of the container or machine on which a trace was recorded. */
#pragma once

#include "base/common.h"

#include <limits.h>

#define VRS_ENV_SYSROOT "VRAMSCOPE_SYSROOT"

/* NULL if none is set. */
const char *vrs_sysroot(void);

/* Where `path` leads for a process whose root is `root`: absolute links start again from there, and
 * ".." does not leave it. False with errno set if it leads nowhere. */
VRS_MUST_CHECK bool vrs_resolve_in_root(const char *root, const char *path, char out[PATH_MAX]);
