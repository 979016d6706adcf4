/* Each site of a process with all that it may weigh, for the formats that are profiles. */
#pragma once

#include "export/exporter.h"

#define VRS_NO_STACK "(no stack)"

struct vrs_weighed_site {
    const struct vrs_memory_report *memory;
    const vrs_stack *stack;
    struct vrs_tally tallies[VRS_MEASURE_COUNT];
};

/* A zeroed one is empty. */
struct vrs_weights {
    VRS_ARRAY(struct vrs_weighed_site) sites; /* of the memories that the export takes */
    struct vrs_map numbers;                   /* by memory and stack: the index, plus one */
};

void vrs_weights_deinit(struct vrs_weights *weights);

/* Totals take a playback, and are left at 0 unless they are wanted. */
vrs_status vrs_weigh(const struct vrs_export *export, const struct vrs_findings *findings,
                     bool wants_totals, struct vrs_weights *out);
