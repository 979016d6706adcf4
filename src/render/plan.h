/* The ways to show a model's plan. Neither closes or checks `out`. */
#pragma once

#include "plan/model.h"
#include "render/render.h"

vrs_status vrs_render_plan_json(const struct vrs_model_plan *planned, FILE *out);
void vrs_render_plan_text(const struct vrs_model_plan *planned,
                          const struct vrs_text_options *options, FILE *out);
