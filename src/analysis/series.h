/* A tally for each window of a run, in bounded memory: when the windows run out, each pair of them
 * becomes one, which keeps the lower tally. Most tallies seldom change, so only changes are kept.
 */
#pragma once

#include "analysis/report.h"

enum {
    VRS_WINDOWS = 128
};

struct vrs_change {
    size_t window;
    struct vrs_tally tally;
};

/* An array. A zeroed one is 0 throughout. */
typedef struct {
    struct vrs_change *items;
    size_t count, capacity;
    struct vrs_tally last; /* a copy of the last item's, which is seldom in the cache */
} vrs_series;

/* Sets the tally from a window on, which must be later than any before. False when out of memory.
 */
VRS_MUST_CHECK bool vrs_series_set(vrs_series *series, size_t window, struct vrs_tally tally);

void vrs_series_expand(const vrs_series *series, struct vrs_tally out[static VRS_WINDOWS]);

void vrs_series_halve(vrs_series *series);
