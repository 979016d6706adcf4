/*
 * A block may be folded as allocated, and only then turn out to be a pool's segment. The events
 * cannot be gone over again, so its bytes are taken out of each figure that dates from its life.
 */
#pragma once

#include "analysis/failures.h"

void vrs_correct_memory(struct vrs_ledger *ledger, const struct vrs_late_segment *segment);
void vrs_correct_failure(struct vrs_ledger *ledger, const struct vrs_late_segment *segment,
                         struct vrs_failure *failure);
