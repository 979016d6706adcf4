/* What changed between two runs, as plain data for the renderers. It points into both reports. */
#pragma once

#include "analysis/names.h"
#include "compare/matching.h"
#include "compare/pairing.h"

/* Where it is known, `change_bytes` is the sum of the sites' changes and `unattributed_bytes`. */
struct vrs_comparison {
    struct vrs_observed old, new;
    bool is_known; /* both figures are; if not, there are no sites */
    int64_t change_bytes, unattributed_bytes;
    struct vrs_site_changes sites;
};

struct vrs_memory_diff {
    struct vrs_pair pair;
    struct vrs_comparison measures[VRS_COMPARED_MEASURES];
};

struct vrs_diff {
    VRS_LIST(struct vrs_memory_diff) memories;
    struct vrs_comparison copies[VRS_DIRECTIONS];
    struct vrs_notes warnings;
    struct vrs_arena arena;
};

struct vrs_comparison vrs_compare_amounts(const struct vrs_amount *old,
                                          const struct vrs_amount *new, struct vrs_arena *arena);

/* Fills a zeroed diff. Call vrs_diff_deinit whatever this returns. */
vrs_status vrs_diff_build(struct vrs_diff *diff, const struct vrs_report *old,
                          const struct vrs_report *new);
void vrs_diff_deinit(struct vrs_diff *diff);
