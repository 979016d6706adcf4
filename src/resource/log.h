/* The library's side of <vramscope/log.h>. */
#pragma once

#include "base/common.h"

#include <vramscope/log.h>

bool vrs_log_wants(vrs_log_level level);

/* It preserves errno and the thread's last error. */
VRS_PRINTF(2) void vrs_log(vrs_log_level level, const char *format, ...);
