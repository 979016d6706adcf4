#include "plan/model.h"

#include "base/error.h"
#include "plan/graph/plan.h"

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct vrs_onnx_tensor *)a)->name,
                  ((const struct vrs_onnx_tensor *)b)->name);
}

vrs_status vrs_model_plan_init(struct vrs_model_plan *planned, const char *path,
                               const struct vrs_onnx_dim *dims, size_t dim_count)
{
    struct vrs_onnx_model *model = &planned->model;
    planned->path = path;
    planned->arena.struct_size = sizeof planned->arena;
    vrs_status status = vrs_onnx_read(path, dims, dim_count, model);
    if (status != VRS_OK)
        return status;
    status = vrs_plan_create(model->graph, &planned->plan);
    if (status == VRS_OK)
        status = vrs_plan_get_metrics(planned->plan, &planned->metrics);
    if (status == VRS_OK)
        status = vrs_plan_get_arena(planned->plan, 0, &planned->arena);
    if (status == VRS_OK)
        status = vrs_plan_profile_init(&planned->profile, &planned->plan->schedule);
    if (status != VRS_OK)
        return vrs_fail(status, "cannot plan %s: %s", path, vrs_last_error());

    const struct vrs_schedule *schedule = planned->schedule = &planned->plan->schedule;
    planned->needed_bytes = vrs_saturating_add(
        vrs_saturating_add(model->parameter_bytes, model->input_bytes), schedule->peak_bytes);
    if (schedule->steps.count)
        planned->reusable_bytes =
            schedule->peak_bytes - planned->profile.live_bytes[planned->profile.peak_step];
    vrs_array_each(tensor, &model->tensors)
        planned->declared_shapes += tensor->is_declared;
    vrs_array_sort(&model->tensors, by_name);
    return VRS_OK;
}

void vrs_model_plan_deinit(struct vrs_model_plan *planned)
{
    vrs_plan_profile_deinit(&planned->profile);
    vrs_plan_metrics_destroy(planned->metrics);
    vrs_plan_destroy(planned->plan);
    vrs_onnx_model_deinit(&planned->model);
}

const char *vrs_model_plan_operator(const struct vrs_model_plan *planned, const char *name)
{
    struct vrs_onnx_tensor key = {.name = name};
    const struct vrs_onnx_tensor *found =
        name ? bsearch(&key, planned->model.tensors.items, planned->model.tensors.count, sizeof key,
                       by_name)
             : NULL;
    return found ? found->op : NULL;
}
