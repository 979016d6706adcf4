/* `vramscope fold`: a keeper in the foreground. */
#pragma once

#include <stdbool.h>
#include <vramscope/status.h>

/* Returns on SIGINT or SIGTERM, which it leaves blocked; or with `ends_with_job`, once the rings
 * have ended. */
vrs_status vrs_attend_rings(const char *directory, bool ends_with_job);
