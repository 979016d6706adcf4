/* Calls and their summary, as lines of text and as JSON Lines. */
#pragma once

#include "calls/summary.h"
#include "calls/walk.h"
#include "output/json.h"

void vrs_render_call(struct vrs_explainer *explainer, const struct vrs_walked_call *walked,
                     FILE *out);
void vrs_render_call_json(struct vrs_explainer *explainer, const struct vrs_walked_call *walked,
                          struct vrs_json *json);

void vrs_render_call_summary(const struct vrs_call_summary *summary, FILE *out);
void vrs_render_call_summary_json(const struct vrs_call_summary *summary, struct vrs_json *json);
