/* Which part and layer of a model each tensor belongs to, going by its name. */
#pragma once

#include "residency/checkpoint/checkpoint.h"

vrs_status vrs_assign_parts(vrs_checkpoint *checkpoint);
