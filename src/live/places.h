/* Stacks as lines of text. Those that read alike are one pointer, which outlives its trace, so a
 * site is still itself after its file has been replaced. */
#pragma once

#include "analysis/sites.h"

struct vrs_live_place {
    const char *title;
    size_t depth;
    const char *frames[]; /* innermost first */
};

/* A zeroed one is empty. */
struct vrs_places {
    struct vrs_map by_content;
    struct vrs_arena arena;
};

void vrs_places_deinit(struct vrs_places *places);

/* NULL when out of memory. */
const struct vrs_live_place *vrs_places_get(struct vrs_places *places, const vrs_stack *stack);
