/* Nodes that compute. */
#include "base/scope.h"
#include "base/sized.h"
#include "base/units.h"
#include "plan/graph/plan.h"

#include <inttypes.h>

static vrs_slot add_elementwise(vrs_graph *graph, vrs_operation operation, size_t count,
                                const vrs_slot *operands)
{
    uint64_t lengths[VRS_TENSOR_MAX_RANK];
    vrs_layout result = {.dtype = operation.dtype, .shape = lengths};
    for (size_t i = 0; i < count; i++) {
        const vrs_tensor *operand = vrs_tensor_of(graph, operands[i]);
        if (!vrs_broadcast_together(operand->layout.rank, operand->layout.shape, &result.rank,
                                    lengths))
            return vrs_graph_refuse(
                graph,
                "element-wise operation: %s does not broadcast with %s%s. From the last axis, "
                "lengths must be equal or 1",
                TENSOR(operand), TENSOR(vrs_tensor_of(graph, operands[0])),
                i > 1 ? " and the operands between" : "");
    }
    result.shape = lengths + VRS_TENSOR_MAX_RANK - result.rank;
    if (!vrs_graph_accepts_layout(graph, "element-wise operation", &result))
        return VRS_NO_SLOT;

    VRS_AUTO_FREE vrs_slot *stretched = calloc(count, sizeof *stretched);
    if (!stretched)
        return vrs_graph_out_of_memory(graph);
    for (size_t i = 0; i < count; i++)
        stretched[i] =
            vrs_graph_stretch(graph, operands[i], &vrs_tensor_of(graph, operands[i])->layout,
                              result.rank, result.shape);
    struct vrs_node node = {.kind = VRS_NODE_STEP,
                            .step_kind = VRS_STEP_ELEMENTWISE,
                            .operand_count = count,
                            .operands = stretched,
                            .operation = operation};
    return vrs_graph_add(graph, "element-wise operation", &node, &result);
}

vrs_slot vrs_graph_elementwise(vrs_graph *graph, uint64_t op, vrs_dtype result, size_t count,
                               const vrs_slot *operands)
{
    if (!vrs_graph_accepts(graph, "element-wise operation", count, operands))
        return VRS_NO_SLOT;
    if (!count)
        return vrs_graph_refuse(graph, "element-wise operation: it has no operands. To make a "
                                       "tensor from nothing, use vrs_graph_opaque");
    return add_elementwise(graph, (vrs_operation){.op = op, .dtype = result}, count, operands);
}

vrs_slot vrs_graph_scalar(vrs_graph *graph, uint64_t op, vrs_slot x, double scalar)
{
    if (!vrs_graph_accepts(graph, "element-wise operation", 1, &x))
        return VRS_NO_SLOT;
    vrs_dtype dtype = vrs_tensor_of(graph, x)->layout.dtype;
    return add_elementwise(graph, (vrs_operation){.op = op, .dtype = dtype, .scalar = scalar}, 1,
                           &x);
}

vrs_slot vrs_graph_unary(vrs_graph *graph, uint64_t op, vrs_slot x)
{
    return vrs_graph_scalar(graph, op, x, 0);
}

vrs_slot vrs_graph_binary(vrs_graph *graph, uint64_t op, vrs_slot a, vrs_slot b)
{
    vrs_slot operands[] = {a, b};
    if (!vrs_graph_accepts(graph, "element-wise operation", 2, operands))
        return VRS_NO_SLOT;
    const vrs_tensor *left = vrs_tensor_of(graph, a), *right = vrs_tensor_of(graph, b);
    if (left->layout.dtype != right->layout.dtype)
        return vrs_graph_refuse(graph,
                                "element-wise operation: %s and %s differ in type. To mix types, "
                                "use vrs_graph_elementwise",
                                TENSOR(left), TENSOR(right));
    return vrs_graph_elementwise(graph, op, left->layout.dtype, 2, operands);
}

/* An operand of a product, with a vector seen as one row or one column. */
struct matrices {
    vrs_layout layout;
    uint64_t rows, columns;
    uint64_t vector_shape[2];
    int64_t vector_strides[2];
};

static void matrices_init(struct matrices *matrices, const vrs_layout *layout, size_t vector_axis)
{
    *matrices = (struct matrices){.layout = *layout, .vector_shape = {1, 1}};
    if (layout->rank == 1) {
        matrices->vector_shape[vector_axis] = layout->shape[0];
        matrices->vector_strides[vector_axis] = layout->strides[0];
        matrices->layout =
            (vrs_layout){layout->dtype, 2, matrices->vector_shape, matrices->vector_strides};
    }
    matrices->rows = matrices->layout.shape[matrices->layout.rank - 2];
    matrices->columns = matrices->layout.shape[matrices->layout.rank - 1];
}

vrs_slot vrs_graph_matmul(vrs_graph *graph, uint64_t op, vrs_slot a, vrs_slot b)
{
    vrs_slot operands[] = {a, b};
    if (!vrs_graph_accepts(graph, "matmul", 2, operands))
        return VRS_NO_SLOT;
    const vrs_tensor *left = vrs_tensor_of(graph, a), *right = vrs_tensor_of(graph, b);
    if (!left->layout.rank || !right->layout.rank)
        return vrs_graph_refuse(graph, "matmul: %s and %s must each have an axis", TENSOR(left),
                                TENSOR(right));
    struct matrices sides[2];
    matrices_init(&sides[0], &left->layout, 1);
    matrices_init(&sides[1], &right->layout, 0);
    if (sides[0].columns != sides[1].rows)
        return vrs_graph_refuse(graph, "matmul: %s has %s, but %s has %s", TENSOR(left),
                                THINGS(sides[0].columns, "column"), TENSOR(right),
                                THINGS(sides[1].rows, "row"));

    uint64_t lengths[VRS_TENSOR_MAX_RANK + 2]; /* the batch ends where the matrix begins */
    size_t rank = 0;
    for (size_t i = 0; i < 2; i++)
        if (!vrs_broadcast_together(sides[i].layout.rank - 2, sides[i].layout.shape, &rank,
                                    lengths))
            return vrs_graph_refuse(graph, "matmul: the batch axes of %s and %s do not broadcast",
                                    TENSOR(left), TENSOR(right));
    uint64_t *shape = lengths + VRS_TENSOR_MAX_RANK - rank;
    for (size_t i = 0; i < 2; i++) {
        shape[rank] = sides[i].rows;
        shape[rank + 1] = sides[i].columns;
        operands[i] = vrs_graph_stretch(graph, operands[i], &sides[i].layout, rank + 2, shape);
    }
    if (left->layout.rank > 1)
        shape[rank++] = sides[0].rows;
    if (right->layout.rank > 1)
        shape[rank++] = sides[1].columns;
    struct vrs_node node = {.kind = VRS_NODE_STEP,
                            .step_kind = VRS_STEP_MATMUL,
                            .operand_count = 2,
                            .operands = operands,
                            .operation.op = op};
    return vrs_graph_add(graph, "matmul", &node,
                         &(vrs_layout){left->layout.dtype, rank, shape, NULL});
}

vrs_slot vrs_graph_reduce(vrs_graph *graph, uint64_t op, vrs_slot x, uint64_t axes, bool keeps_axes)
{
    if (!vrs_graph_accepts(graph, "reduce", 1, &x))
        return VRS_NO_SLOT;
    const vrs_tensor *from = vrs_tensor_of(graph, x);
    if (axes >> from->layout.rank)
        return vrs_graph_refuse(graph, "reduce: %s has no axis %d. `axes` has a bit for each axis",
                                TENSOR(from), 63 - __builtin_clzll(axes));
    uint64_t shape[VRS_TENSOR_MAX_RANK];
    vrs_layout result = {.dtype = from->layout.dtype, .shape = shape};
    for (size_t axis = 0; axis < from->layout.rank; axis++) {
        if (!(axes >> axis & 1))
            shape[result.rank++] = from->layout.shape[axis];
        else if (keeps_axes)
            shape[result.rank++] = 1;
    }
    struct vrs_node node = {.kind = VRS_NODE_STEP,
                            .step_kind = VRS_STEP_REDUCE,
                            .operand_count = 1,
                            .operands = &x,
                            .operation = {.op = op, .axes = axes}};
    return vrs_graph_add(graph, "reduce", &node, &result);
}

static const struct vrs_node further_result = {.kind = VRS_NODE_RESULT};

vrs_slot vrs_graph_opaque(vrs_graph *graph, const vrs_opaque *opaque)
{
    static const char what[] = "opaque operation";
    if (!vrs_is_sized(opaque))
        return vrs_graph_refuse(graph, "%s: it is NULL, or its struct_size is not set", what);
    vrs_opaque ours = {0};
    vrs_copy_sized(&ours, sizeof ours, opaque);
    if (!ours.output_count || !ours.outputs)
        return vrs_graph_refuse(graph, "%s: it needs an output", what);

    struct vrs_node node = {.kind = VRS_NODE_STEP,
                            .step_kind = VRS_STEP_OPAQUE,
                            .operand_count = ours.input_count,
                            .operands = ours.inputs,
                            .result_count = ours.output_count,
                            .operation.op = ours.op,
                            .workspace_bytes = ours.workspace_bytes};
    vrs_slot first = (vrs_slot)graph->nodes.count;
    for (size_t i = 0; i < ours.output_count; i++) {
        vrs_slot slot = vrs_graph_add(graph, what, i ? &further_result : &node, &ours.outputs[i]);
        if (!slot)
            return VRS_NO_SLOT;
        if (!vrs_tensor_of(graph, slot)->is_contiguous)
            return vrs_graph_refuse(graph, "%s: output %zu has strides. Take a view of it instead",
                                    what, i);
    }
    return first;
}

/* The argument, laid out as the plan's steps expect it. */
static vrs_slot pass(vrs_graph *graph, size_t index, vrs_slot argument, const vrs_tensor *expected)
{
    const vrs_tensor *given = vrs_tensor_of(graph, argument);
    if (strcmp(LAYOUT(&given->layout), LAYOUT(&expected->layout)) != 0)
        return vrs_graph_refuse(graph, "call: argument %zu is %s, but the plan takes %s", index,
                                TENSOR(given), TENSOR(expected));
    if (vrs_strides_agree(&given->layout, expected->layout.strides))
        return argument;
    if (expected->is_contiguous)
        return vrs_graph_contiguous(graph, argument);
    return vrs_graph_refuse(graph, "call: argument %zu, %s, lacks the strides of the plan's input",
                            index, TENSOR(given));
}

vrs_slot vrs_graph_call(vrs_graph *graph, vrs_plan *plan, size_t count, const vrs_slot *arguments)
{
    if (!vrs_graph_accepts(graph, "call", count, arguments))
        return VRS_NO_SLOT;
    if (!plan)
        return vrs_graph_refuse(graph, "call: the plan is NULL");
    const vrs_graph *inner = plan->graph;
    if (count != inner->inputs.count)
        return vrs_graph_refuse(graph, "call: the plan takes %s, and got %zu",
                                THINGS(inner->inputs.count, "argument"), count);
    if (inner->nesting == VRS_MAX_NESTING)
        return vrs_graph_refuse(graph, "call: plans nest at most %d deep", VRS_MAX_NESTING);

    VRS_AUTO_ARRAY(vrs_slot) passed = {0};
    if (!vrs_array_extend(&passed, count) || !vrs_array_push(&graph->nested, plan))
        return vrs_graph_out_of_memory(graph);
    atomic_fetch_add(&plan->references, 1);
    graph->nesting = vrs_max(graph->nesting, inner->nesting + 1);
    graph->nested_node_count += inner->nodes.count + inner->nested_node_count;
    for (size_t i = 0; i < count; i++)
        passed.items[i] =
            pass(graph, i, arguments[i], vrs_tensor_of(inner, inner->inputs.items[i]));

    struct vrs_node node = {.kind = VRS_NODE_CALL,
                            .operand_count = count,
                            .operands = passed.items,
                            .result_count = inner->outputs.count,
                            .plan = plan};
    vrs_slot first = (vrs_slot)graph->nodes.count;
    for (size_t i = 0; i < inner->outputs.count; i++)
        if (!vrs_graph_add(graph, "call", i ? &further_result : &node,
                           &vrs_tensor_of(inner, inner->outputs.items[i])->layout))
            return VRS_NO_SLOT;
    return first;
}
