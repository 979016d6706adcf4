#include "plan/onnx/inference.h"

static void inference_deinit(struct onnx_inference *inference)
{
    onnx_file_deinit(&inference->file);
    vrs_map_deinit(&inference->functions);
    vrs_array_deinit(&inference->values);
    vrs_array_deinit(&inference->outputs);
}

vrs_status vrs_onnx_read(const char *path, const struct vrs_onnx_dim *dims, size_t dim_count,
                         struct vrs_onnx_model *out)
{
    VRS_SCOPED(inference_deinit)
    struct onnx_inference inference = {.dims = dims, .dim_count = dim_count};
    struct onnx_file *file = &inference.file;
    file->status = onnx_file_init(file, path, &out->arena);
    if (file->status == VRS_OK)
        onnx_check_dims(&inference, out);
    if (file->status == VRS_OK)
        onnx_infer(&inference);
    if (file->status == VRS_OK)
        file->status = vrs_graph_create(&out->graph);
    if (file->status == VRS_OK)
        onnx_lower(&inference, out);
    out->operator_count = inference.operator_count;
    out->opset = file->opset;
    return file->status;
}

void vrs_onnx_model_deinit(struct vrs_onnx_model *model)
{
    vrs_graph_destroy(model->graph);
    vrs_array_deinit(&model->tensors);
    vrs_array_deinit(&model->dims);
    vrs_arena_deinit(&model->arena);
    *model = (struct vrs_onnx_model){0};
}
