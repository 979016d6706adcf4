/* The report as a page holds it: with only the first entries of each list. */
#pragma once

#include "page/chronicle.h"

/* The copies share what they can with the originals, and keep the rest in `arena`. Check whether
 * that is exhausted before using them. */
struct vrs_process_report vrs_abridge_process(const struct vrs_chronicle *chronicle, size_t limit,
                                              struct vrs_arena *arena);

/* The entries of the three lists of device work, and the ends of transfers. */
size_t vrs_count_works(const struct vrs_process_report *process);
size_t vrs_count_transfer_ends(const struct vrs_process_report *process);

enum {
    VRS_MAX_PAGE_WARNINGS = 100
};
