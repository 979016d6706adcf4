/* An admission as part of a larger JSON document. */
#pragma once

#include "output/json.h"

#include <vramscope/model.h>

/* `admission` is of this version's size, and of a known kind. */
void vrs_json_admission(struct vrs_json *json, const char *key, const vrs_admission *admission);
