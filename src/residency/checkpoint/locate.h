/* From what the user typed, a path or a name in the Hugging Face cache, to a model's files. */
#pragma once

#include "residency/checkpoint/checkpoint.h"

vrs_status vrs_read_model(vrs_checkpoint *checkpoint, const char *model);
