/* Shares the work between the heuristic and the exact search. */
#pragma once

#include "plan/pack/problem.h"

#include <vramscope/pack.h>

/* Sets `offsets` at each item's index, and the outcome and figures of `out`. `count` is not 0. */
vrs_status vrs_pack_solve(struct vrs_pack_item *items, size_t count,
                          const vrs_pack_options *options, uint64_t *offsets, vrs_packing *out);
