/* The ways to show whether a model fits. Neither closes or checks `out`. */
#pragma once

#include "residency/fit/fit.h"

#include <stdio.h>

vrs_status vrs_render_fit_json(const struct vrs_fit *fit, FILE *out);
void vrs_render_fit_text(const struct vrs_fit *fit, FILE *out);

/* The lines that the text begins with. */
void vrs_render_fit_verdict(const struct vrs_fit *fit, FILE *out);
