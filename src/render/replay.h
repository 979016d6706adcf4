/* The ways to show a replay. The report is the one that it was made with. */
#pragma once

#include "plan/replay/replay.h"

#include <stdio.h>

vrs_status vrs_render_replay_json(const struct vrs_report *report, const struct vrs_replay *replay,
                                  FILE *out);
vrs_status vrs_render_replay_text(const struct vrs_report *report, const struct vrs_replay *replay,
                                  FILE *out);
