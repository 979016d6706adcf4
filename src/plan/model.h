/* An ONNX model's plan, as plain data for the renderers. */
#pragma once

#include "analysis/report.h"
#include "plan/graph/profile.h"
#include "plan/onnx/onnx.h"

struct vrs_model_plan {
    const char *path;
    struct vrs_onnx_model model;
    vrs_plan *plan;
    const struct vrs_schedule *schedule;
    vrs_plan_metrics *metrics;
    vrs_plan_arena arena;
    struct vrs_plan_profile profile;
    uint64_t needed_bytes;      /* parameters, inputs and the peak */
    uint64_t reusable_bytes;    /* the part of the peak that is dead, and held for reuse */
    size_t declared_shapes;     /* tensors whose shape is the file's word for it */
    struct vrs_report *against; /* the caller's; NULL unless there is a run to compare with */
};

/* Fills a zeroed plan. Call vrs_model_plan_deinit whatever this returns. */
vrs_status vrs_model_plan_init(struct vrs_model_plan *planned, const char *path,
                               const struct vrs_onnx_dim *dims, size_t dim_count);
void vrs_model_plan_deinit(struct vrs_model_plan *planned);

/* The operator whose result has this name; NULL if there is none. */
const char *vrs_model_plan_operator(const struct vrs_model_plan *planned, const char *name);
