/* What the page knows of a process beyond its report. */
#pragma once

#include "page/history.h"
#include "page/lanes.h"

/* The parts of a page that can be made smaller, and what each one's limit counts. */
enum vrs_page_part {
    VRS_PART_COLUMNS,   /* of a memory */
    VRS_PART_SNAPSHOTS, /* their changes, for a memory */
    VRS_PART_SITES,     /* of a memory */
    VRS_PART_MAPS,      /* the size of one */
    VRS_PART_LANES,     /* the spans of one */
    VRS_PART_LISTS,     /* the entries of each of the report's */
    VRS_PART_COUNT,
};

struct vrs_page_limits {
    size_t of[VRS_PART_COUNT];
};

/* A zeroed one is empty. */
struct vrs_chronicle {
    struct vrs_process_report report; /* a shallow copy */
    VRS_ARRAY(struct vrs_history) memories;
    struct vrs_lanes lanes;
};

void vrs_chronicle_deinit(struct vrs_chronicle *chronicle);

/* Plays the process back twice. Call vrs_chronicle_deinit whatever this returns. */
vrs_status vrs_chronicle_init(struct vrs_chronicle *chronicle, const struct vrs_findings *findings,
                              const struct vrs_page_limits *limits);

/* False when out of memory. */
VRS_MUST_CHECK bool vrs_chronicle_thin(struct vrs_chronicle *chronicle,
                                       const struct vrs_page_limits *limits);
