#include "base/error.h"
#include "render/plan.h"
#include "render/report_json.h"

#include <unistd.h>

static void write_metrics(struct vrs_json *json, const vrs_plan_metrics *metrics)
{
    vrs_json_count(json, "peak_memory_usage", metrics->peak_memory_usage);
    vrs_json_count(json, "total_number_of_allocations", metrics->total_number_of_allocations);
    vrs_json_array(json, "allocated_buffers_size");
    for (size_t i = 0; i < metrics->total_number_of_allocations; i++)
        vrs_json_count(json, NULL, metrics->allocated_buffers_size[i]);
    vrs_json_array_end(json);
    vrs_json_count(json, "total_memory_allocated", metrics->total_memory_allocated);
    vrs_json_count(json, "output_memory_usage", metrics->output_memory_usage);
}

static void write_names(struct vrs_json *json, const struct vrs_model_plan *planned,
                        const vrs_tensor *tensor)
{
    vrs_json_text(json, "name", tensor->name);
    vrs_json_text(json, "operator", vrs_model_plan_operator(planned, tensor->name));
}

static void write_peak(struct vrs_json *json, const struct vrs_model_plan *planned)
{
    const struct vrs_schedule *schedule = planned->schedule;
    vrs_json_optional(json, "peak_step", schedule->steps.count, planned->profile.peak_step);
    vrs_json_array(json, "live_at_peak");
    vrs_array_each(live, &planned->profile.at_peak) {
        vrs_layout layout =
            live->is_workspace ? (vrs_layout){VRS_U8, 1, &live->bytes} : live->tensor->layout;
        vrs_json_object(json, NULL);
        write_names(json, planned, live->tensor);
        vrs_json_bool(json, "workspace", live->is_workspace);
        vrs_json_text(json, "type", vrs_dtype_name(layout.dtype));
        vrs_json_array(json, "shape");
        for (size_t axis = 0; axis < layout.rank; axis++)
            vrs_json_count(json, NULL, layout.shape[axis]);
        vrs_json_array_end(json);
        vrs_json_count(json, "bytes", live->bytes);
        vrs_json_count(json, "first_step", live->first_step);
        vrs_json_count(json, "last_step", live->last_step);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
    vrs_json_count(json, "held_for_reuse_bytes", planned->reusable_bytes);
}

static void write_steps(struct vrs_json *json, const struct vrs_model_plan *planned)
{
    vrs_json_array(json, "steps");
    for (size_t i = 0; i < planned->schedule->steps.count; i++) {
        const struct vrs_scheduled_step *step = &planned->schedule->steps.items[i];
        vrs_json_object(json, NULL);
        write_names(json, planned, &step->node->tensor);
        vrs_json_count(json, "live_bytes", planned->profile.live_bytes[i]);
        vrs_json_count(json, "held_bytes", step->held_bytes);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

static void write_tensors(struct vrs_json *json, const struct vrs_onnx_model *model)
{
    static const char *const roles[] = {
        [VRS_ONNX_INPUT] = "input",
        [VRS_ONNX_PARAMETER] = "parameter",
        [VRS_ONNX_SHAPE] = "shape",
        [VRS_ONNX_ACTIVATION] = "activation",
    };
    vrs_json_array(json, "tensors");
    vrs_array_each(tensor, &model->tensors) {
        vrs_json_object(json, NULL);
        vrs_json_text(json, "name", tensor->name);
        vrs_json_text(json, "operator", tensor->op);
        vrs_json_text(json, "role", roles[tensor->role]);
        vrs_json_text(json, "type", tensor->type);
        vrs_json_array(json, "shape");
        for (size_t axis = 0; axis < tensor->rank; axis++)
            vrs_json_signed(json, NULL, tensor->shape[axis]);
        vrs_json_array_end(json);
        vrs_json_count(json, "bytes", tensor->bytes);
        vrs_json_bool(json, "declared", tensor->is_declared);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

static void write_used(struct vrs_json *json, const struct vrs_process_report *process,
                       const struct vrs_memory_report *memory, uint64_t needed_bytes)
{
    struct vrs_observed excess = memory->peak_allocated;
    if (excess.status == VRS_AVAILABLE)
        excess.value -= (int64_t)vrs_min(needed_bytes, INT64_MAX);
    vrs_json_object(json, NULL);
    vrs_write_process_names(json, &process->info);
    vrs_json_text(json, "program", process->info.program);
    vrs_json_text(json, "trace", process->path);
    vrs_write_memory_names(json, memory);
    vrs_json_observed(json, "peak_allocated_bytes", memory->peak_allocated);
    vrs_json_observed(json, "peak_reserved_bytes", memory->peak_reserved);
    vrs_json_bool(json, "peak_may_be_higher", memory->peak_may_be_higher);
    vrs_json_observed(json, "over_plan_bytes", excess);
    vrs_json_object_end(json);
}

vrs_status vrs_render_plan_json(const struct vrs_model_plan *planned, FILE *out)
{
    struct vrs_json json;
    vrs_json_init(&json, out);
    vrs_json_object(&json, NULL);
    vrs_json_text(&json, "schema", "vramscope.plan/1");
    vrs_json_text(&json, "model_path", planned->path);
    vrs_json_array(&json, "dims");
    vrs_array_each(dim, &planned->model.dims) {
        vrs_json_object(&json, NULL);
        vrs_json_text(&json, "name", dim->name);
        vrs_json_signed(&json, "value", dim->value);
        vrs_json_object_end(&json);
    }
    vrs_json_array_end(&json);
    vrs_json_count(&json, "declared_shapes", planned->declared_shapes);
    vrs_json_count(&json, "uncounted_subgraphs", planned->model.uncounted_subgraphs);
    vrs_json_count(&json, "needed_bytes", planned->needed_bytes);
    vrs_json_count(&json, "parameter_bytes", planned->model.parameter_bytes);
    vrs_json_count(&json, "input_bytes", planned->model.input_bytes);
    write_metrics(&json, planned->metrics);
    vrs_json_count(&json, "arena_bytes", planned->arena.arena_bytes);
    vrs_json_count(&json, "lower_bound_bytes", planned->arena.lower_bound_bytes);
    write_peak(&json, planned);
    write_steps(&json, planned);
    write_tensors(&json, &planned->model);
    if (planned->against) {
        vrs_json_array(&json, "against");
        vrs_array_each(process, &planned->against->processes)
            vrs_array_each(memory, &process->memories)
                write_used(&json, process, memory, planned->needed_bytes);
        vrs_json_array_end(&json);
    }
    vrs_json_object_end(&json);
    return vrs_json_deinit(&json) ? VRS_OK : vrs_out_of_memory();
}
