/* The ways to show a diff and a check. None of them closes or checks `out`. */
#pragma once

#include "compare/check.h"
#include "render/render.h"

vrs_status vrs_render_diff_json(const struct vrs_diff *diff, FILE *out);
void vrs_render_diff_text(const struct vrs_diff *diff, const struct vrs_text_options *options,
                          FILE *out);

vrs_status vrs_render_check_json(const struct vrs_check *check, FILE *out);
void vrs_render_check_text(const struct vrs_check *check, const struct vrs_text_options *options,
                           FILE *out);

/* Whether either run made such copies. */
static inline bool vrs_has_copies(const struct vrs_comparison *copies)
{
    return copies->old.why != NULL; /* a direction with none is left zeroed */
}
