/* Adds up the copies by site, direction and kind of host memory. A zeroed one is empty. */
#pragma once

#include "pass/ties.h"

struct vrs_transfers {
    VRS_ARRAY(struct vrs_route) routes;
    struct vrs_map numbers; /* of the routes, by a digest of what tells them apart */
    uint64_t late_copies;
};

void vrs_transfers_deinit(struct vrs_transfers *transfers);

/* For each copy of a pass. False when out of memory. */
VRS_MUST_CHECK bool vrs_transfers_note(struct vrs_transfers *transfers,
                                       struct vrs_hindsight *hindsight,
                                       const vrs_activity_event *record);

/* Fills in `process->transfers`. It plays the process back if any copy has an address. */
vrs_status vrs_transfers_summarise(struct vrs_transfers *transfers,
                                   const struct vrs_findings *findings,
                                   struct vrs_process_report *process);

void vrs_traffic_add(struct vrs_traffic *sum, const struct vrs_traffic *more);
