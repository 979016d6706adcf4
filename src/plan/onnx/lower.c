/* From tensors with shapes to a graph that can be planned. Every tensor in it is contiguous. */
#include "plan/onnx/inference.h"
#include "plan/onnx/rules.h"

struct lowering {
    struct onnx_file *file;
    struct vrs_onnx_model *model;
    VRS_ARRAY(vrs_slot) operands;
    VRS_ARRAY(vrs_layout) results;
};

static void lowering_deinit(struct lowering *lowering)
{
    vrs_array_deinit(&lowering->operands);
    vrs_array_deinit(&lowering->results);
}

static vrs_layout layout_of(const struct onnx_value *value)
{
    return (vrs_layout){onnx_type_of(value->type)->dtype, (size_t)value->shape.rank,
                        (const uint64_t *)value->shape.dims};
}

static uint64_t bytes_of(const struct onnx_value *value)
{
    return ((uint64_t)onnx_elements(&value->shape) * onnx_type_of(value->type)->bits + 7) / 8;
}

static void add_bytes(struct lowering *lowering, uint64_t *total, const struct onnx_value *value)
{
    if (__builtin_add_overflow(*total, bytes_of(value), total))
        onnx_fail(lowering->file, VRS_ERROR_INVALID_ARGUMENT,
                  "with '%s', its sizes add up to more than 2^64 bytes", value->name);
}

static bool is_view(const struct onnx_value *value)
{
    return value->maker && value->maker->layout == ONNX_VIEW &&
           value == value->maker->outputs.items;
}

static bool is_dequantised(const struct onnx_value *value)
{
    if (!value->maker || value->role != VRS_ONNX_PARAMETER)
        return false;
    const struct onnx_value *source =
        value->maker->inputs.count ? *value->maker->inputs.items : NULL;
    return strcmp(value->maker->known->name, "DequantizeLinear") == 0 ||
           (source && source->is_dequantised);
}

/* What is known before the run enters the graph when something first reads it. */
static vrs_slot slot_of(struct lowering *lowering, struct onnx_value *value)
{
    if (value->slot || value->role == VRS_ONNX_ACTIVATION)
        return value->slot;
    vrs_graph *graph = lowering->model->graph;
    vrs_layout layout = layout_of(value);
    bool is_parameter = value->role == VRS_ONNX_PARAMETER;
    if (is_parameter && !value->storage->is_counted) {
        value->storage->is_counted = true;
        add_bytes(lowering, &lowering->model->parameter_bytes, value);
        if (value->is_dequantised)
            add_bytes(lowering, &lowering->model->dequantised_bytes, value);
    }
    value->slot = (is_parameter ? vrs_graph_parameter : vrs_graph_input)(graph, &layout);
    return vrs_graph_name(graph, value->slot, value->name);
}

/* Such as the mask of a Dropout, which exporters name though nothing reads it. */
static bool only_first_output_matters(const struct onnx_call *call)
{
    for (size_t i = 1; i < call->outputs.count; i++)
        if (call->outputs.items[i].is_read)
            return false;
    return *call->outputs.items[0].name;
}

/* How many of its operands the planner must see, if it can be an element-wise step; else 0. The
 * others, such as a BatchNormalization's, do not broadcast, and need no keeping alive. */
static size_t elementwise_operands(const struct onnx_call *call, size_t count)
{
    if (call->known->rule == onnx_rule_broadcast && !onnx_int(call, "broadcast", 0))
        return count;
    for (size_t i = 1; i < call->inputs.count; i++)
        if (call->inputs.items[i] && call->inputs.items[i]->role == VRS_ONNX_ACTIVATION)
            return 0;
    return 1;
}

static void lower_opaque(struct lowering *lowering, struct onnx_call *call, uint64_t op)
{
    vrs_array_each(attribute, &call->attributes)
        lowering->model->uncounted_subgraphs += attribute->graph != NULL;
    lowering->results.count = 0;
    vrs_array_each(output, &call->outputs)
        if (*output->name)
            onnx_push(lowering->file, &lowering->results, layout_of(output));
    vrs_opaque opaque = {sizeof opaque,
                         op,
                         lowering->operands.count,
                         lowering->operands.items,
                         lowering->results.count,
                         lowering->results.items};
    vrs_slot slot = vrs_graph_opaque(lowering->model->graph, &opaque);
    vrs_array_each(output, &call->outputs)
        if (*output->name && slot)
            output->slot = vrs_graph_name(lowering->model->graph, slot++, output->name);
}

static void lower_call(struct lowering *lowering, struct onnx_call *call, uint64_t op)
{
    vrs_graph *graph = lowering->model->graph;
    lowering->operands.count = 0;
    vrs_array_each(input, &call->inputs) {
        vrs_slot slot = *input ? slot_of(lowering, *input) : VRS_NO_SLOT;
        if (*input)
            onnx_push(lowering->file, &lowering->operands, slot);
    }
    if (lowering->file->status != VRS_OK)
        return;
    enum onnx_layout layout = only_first_output_matters(call) ? call->layout : ONNX_OPAQUE;
    size_t count =
        layout == ONNX_ELEMENTWISE ? elementwise_operands(call, lowering->operands.count) : 0;
    struct onnx_value *output = call->outputs.items;
    if (layout != ONNX_VIEW && !count) {
        lower_opaque(lowering, call, op);
        return;
    }
    vrs_layout result = layout_of(output);
    vrs_slot first = onnx_input(call, 0)->slot;
    output->slot =
        count ? vrs_graph_elementwise(graph, op, result.dtype, count, lowering->operands.items)
              : vrs_graph_reshape(graph, first, result.rank, result.shape);
    if (output->slot != first)
        vrs_graph_name(graph, output->slot, output->name);
}

static struct vrs_onnx_tensor tensor_of(const struct onnx_value *value)
{
    return (struct vrs_onnx_tensor){
        .name = value->name,
        .type = onnx_type_of(value->type)->name,
        .op = value->maker ? value->maker->node->op : NULL,
        .shape = value->shape.dims,
        .rank = (size_t)value->shape.rank,
        .bytes = bytes_of(value),
        .slot = value->slot,
        .role = value->role,
        .is_output = value->is_output,
        .is_declared = value->is_declared,
    };
}

/* The planner would leave the other steps out too, but their weights would have been counted. */
static void mark_needed(const struct onnx_inference *inference)
{
    const struct onnx_call *marked = NULL;
    for (size_t i = inference->values.count; i-- > 0;) {
        struct onnx_value *value = inference->values.items[i];
        value->is_needed |= value->is_output;
        if (!value->is_needed || value->role != VRS_ONNX_ACTIVATION || value->maker == marked)
            continue;
        marked = value->maker;
        vrs_array_each(input, &marked->inputs)
            if (*input)
                (*input)->is_needed = true;
    }
}

void onnx_lower(struct onnx_inference *inference, struct vrs_onnx_model *model)
{
    struct onnx_file *file = &inference->file;
    VRS_SCOPED(lowering_deinit) struct lowering lowering = {file, model};
    mark_needed(inference);
    const struct onnx_call *lowered = NULL;
    for (size_t i = 0; i < inference->values.count; i++) {
        struct onnx_value *value = inference->values.items[i];
        value->storage = is_view(value) ? value->maker->inputs.items[0]->storage : value;
        value->is_dequantised = is_dequantised(value);
        if (value->role == VRS_ONNX_INPUT) {
            slot_of(&lowering, value);
            add_bytes(&lowering, &model->input_bytes, value);
        } else if (value->role == VRS_ONNX_ACTIVATION && value->is_needed &&
                   value->maker != lowered) {
            lowered = value->maker;
            lower_call(&lowering, value->maker, i);
        }
    }
    vrs_array_each(output, &inference->outputs)
        vrs_graph_output(model->graph, slot_of(&lowering, *output));
    vrs_array_each(value, &inference->values)
        onnx_push(file, &model->tensors, tensor_of(*value));
    vrs_status status = file->status ?: vrs_graph_status(model->graph);
    if (status != VRS_OK)
        onnx_fail(file, status, "%s", vrs_last_error());
}
