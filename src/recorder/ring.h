/* The recorder's side of a ring: a bounded set of slots for the lanes' chunks. It never waits for
 * the folder. See trace/ring_format.h. */
#pragma once

#include "recorder/lane.h"

void vrs_ring_in_child(void);

/* Without the lock: whether vrs_ring_advance is known to find no slot. */
bool vrs_ring_is_full(const struct vrs_lane *lane);

/* Under the lock: moves the lane on to a free slot. If there is none, the lane stays as it is. */
VRS_MUST_CHECK bool vrs_ring_advance(struct vrs_lane *lane);

/* Without the lock: counts an event for which there was no slot as lost. */
void vrs_ring_note_drop(void);

/* Under the lock: writes a failure to the reserve, where it may replace much older ones. */
VRS_MUST_CHECK bool vrs_ring_keep_failure(const void *fields, size_t size);
