#pragma once

#include "output/json.h"

#include <vramscope/residency.h>

/* For a report that is part of other JSON. */
void vrs_json_static_memory(struct vrs_json *json, const char *key,
                            const vrs_static_memory *report);

/* What the plan alone says. */
vrs_static_memory vrs_planned_static_memory(const vrs_placement *placement);
