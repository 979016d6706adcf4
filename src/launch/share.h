/* Several runs may record into one folder. Each has a label, which begins the names of its traces,
 * so that it finds its own without opening the others'. */
#pragma once

#include "trace/inputs.h"

/* This run's; "" if it has the folder to itself. NULL when out of memory. */
const char *vrs_share_label(bool is_shared, struct vrs_arena *arena);

/* Whether a folder holds a recording that a run with this label must not be added to. */
bool vrs_share_is_taken(const char *folder, const char *label);

/* Adds the traces of the run with this label. */
vrs_status vrs_share_traces(const char *folder, const char *label, struct vrs_inputs *traces);
