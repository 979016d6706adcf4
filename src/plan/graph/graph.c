#include "plan/graph/graph.h"

#include "base/error.h"
#include "base/units.h"

vrs_status vrs_graph_create(vrs_graph **out)
{
    vrs_graph *graph = calloc(1, sizeof *graph);
    *out = NULL;
    if (!graph || !vrs_array_extend(&graph->nodes, 1)) {
        free(graph);
        return vrs_out_of_memory();
    }
    atomic_init(&graph->references, 1);
    *out = graph;
    return VRS_OK;
}

void vrs_graph_destroy(vrs_graph *graph)
{
    if (!graph || atomic_fetch_sub(&graph->references, 1) > 1)
        return;
    vrs_array_each(plan, &graph->nested)
        vrs_plan_destroy(*plan);
    vrs_array_deinit(&graph->nested);
    vrs_array_deinit(&graph->nodes);
    vrs_array_deinit(&graph->inputs);
    vrs_array_deinit(&graph->outputs);
    vrs_arena_deinit(&graph->arena);
    free(graph);
}

vrs_status vrs_graph_status(const vrs_graph *graph)
{
    if (graph->status == VRS_OK)
        return VRS_OK;
    return graph->error ? vrs_fail(graph->status, "%s", graph->error) : vrs_out_of_memory();
}

vrs_slot vrs_graph_refuse(vrs_graph *graph, const char *format, ...)
{
    if (graph->status == VRS_OK) {
        va_list args;
        va_start(args, format);
        graph->error = vrs_arena_vformat(&graph->arena, format, args);
        va_end(args);
        graph->status = VRS_ERROR_INVALID_ARGUMENT;
    }
    vrs_graph_status(graph); /* for vrs_last_error */
    return VRS_NO_SLOT;
}

vrs_slot vrs_graph_out_of_memory(vrs_graph *graph)
{
    graph->status = vrs_out_of_memory();
    return VRS_NO_SLOT;
}

const vrs_tensor *vrs_graph_describe(const vrs_graph *graph, vrs_slot x)
{
    return x && x < graph->nodes.count ? vrs_tensor_of(graph, x) : NULL;
}

bool vrs_graph_accepts(vrs_graph *graph, const char *what, size_t count, const vrs_slot *operands)
{
    if (graph->is_planned)
        vrs_graph_refuse(graph, "%s: the graph has a plan, and cannot change. Build another", what);
    if (count && !operands)
        vrs_graph_refuse(graph, "%s: the array of operands is NULL", what);
    for (size_t i = 0; i < count && graph->status == VRS_OK; i++)
        if (!vrs_graph_describe(graph, operands[i]))
            vrs_graph_refuse(graph, "%s: operand %zu is %u, which is not a slot of this graph",
                             what, i, operands[i]);
    return graph->status == VRS_OK;
}

bool vrs_graph_accepts_layout(vrs_graph *graph, const char *what, const vrs_layout *layout)
{
    uint64_t count;
    if (!layout || (layout->rank && !layout->shape))
        vrs_graph_refuse(graph, "%s: the shape is NULL", what);
    else if (!vrs_dtype_bits(layout->dtype))
        vrs_graph_refuse(graph, "%s: %d is not a vrs_dtype", what, (int)layout->dtype);
    else if (layout->rank > VRS_TENSOR_MAX_RANK)
        vrs_graph_refuse(graph, "%s: the rank is %zu, and the limit is %d", what, layout->rank,
                         VRS_TENSOR_MAX_RANK);
    else if (!vrs_layout_count(layout, &count))
        vrs_graph_refuse(graph, "%s: the size of %s overflows: a tensor may span at most %s", what,
                         LAYOUT(layout), BYTES(VRS_MAX_TENSOR_BITS / 8));
    return graph->status == VRS_OK;
}

static void *copy_words(struct vrs_arena *arena, const void *words, size_t bytes)
{
    return bytes ? vrs_arena_copy(arena, words, bytes) : NULL;
}

static void describe(vrs_tensor *tensor, const vrs_layout *layout, struct vrs_arena *arena)
{
    int64_t packed[VRS_TENSOR_MAX_RANK];
    vrs_contiguous_strides(layout->rank, layout->shape, packed);
    tensor->struct_size = sizeof *tensor;
    tensor->layout =
        (vrs_layout){layout->dtype, layout->rank,
                     copy_words(arena, layout->shape, layout->rank * sizeof *layout->shape),
                     copy_words(arena, layout->strides ?: packed, layout->rank * sizeof *packed)};
    vrs_layout_count(layout, &tensor->element_count);
    tensor->bytes = (tensor->element_count * vrs_dtype_bits(layout->dtype) + 7) / 8;
    tensor->is_contiguous = !layout->strides || vrs_strides_agree(layout, packed);
}

vrs_slot vrs_graph_add(vrs_graph *graph, const char *what, const struct vrs_node *node,
                       const vrs_layout *layout)
{
    if (!vrs_graph_accepts(graph, what, node->operand_count, node->operands) ||
        !vrs_graph_accepts_layout(graph, what, layout))
        return VRS_NO_SLOT;
    if (graph->nodes.count + graph->nested_node_count > VRS_MAX_NODES)
        return vrs_graph_refuse(graph, "%s: a graph may have %s, counting those of each call", what,
                                THINGS(VRS_MAX_NODES, "node"));

    struct vrs_node *added = vrs_arena_copy(&graph->arena, node, sizeof *node);
    if (!added)
        return vrs_graph_out_of_memory(graph);
    added->operands =
        copy_words(&graph->arena, node->operands, node->operand_count * sizeof(vrs_slot));
    added->result_count = vrs_max(node->result_count, 1);
    added->operation.struct_size = sizeof added->operation;
    added->operation.dtype = layout->dtype;
    describe(&added->tensor, layout, &graph->arena);
    if (graph->arena.exhausted || !vrs_array_push(&graph->nodes, added))
        return vrs_graph_out_of_memory(graph);
    return (vrs_slot)(graph->nodes.count - 1);
}

static vrs_slot add_input(vrs_graph *graph, const char *what, const vrs_layout *layout)
{
    struct vrs_node node = {.kind = VRS_NODE_INPUT, .number = graph->inputs.count};
    vrs_slot slot = vrs_graph_add(graph, what, &node, layout);
    return !slot || vrs_array_push(&graph->inputs, slot) ? slot : vrs_graph_out_of_memory(graph);
}

vrs_slot vrs_graph_input(vrs_graph *graph, const vrs_layout *layout)
{
    return add_input(graph, "input", layout);
}

vrs_slot vrs_graph_parameter(vrs_graph *graph, const vrs_layout *layout)
{
    vrs_slot slot = add_input(graph, "parameter", layout);
    if (slot)
        graph->nodes.items[slot]->tensor.is_parameter = true;
    return slot;
}

vrs_slot vrs_graph_output(vrs_graph *graph, vrs_slot x)
{
    if (!vrs_graph_accepts(graph, "output", 1, &x))
        return VRS_NO_SLOT;
    return vrs_array_push(&graph->outputs, x) ? x : vrs_graph_out_of_memory(graph);
}

vrs_slot vrs_graph_name(vrs_graph *graph, vrs_slot x, const char *name)
{
    if (!vrs_graph_accepts(graph, "name", 1, &x))
        return VRS_NO_SLOT;
    struct vrs_node *node = graph->nodes.items[x];
    node->tensor.name = vrs_arena_string(&graph->arena, name);
    if (node->kind == VRS_NODE_VIEW) { /* a reshape's copy has no slot that the caller could name */
        struct vrs_node *base = graph->nodes.items[node->operands[0]];
        if (base->step_kind == VRS_STEP_COPY && !base->tensor.name)
            base->tensor.name = node->tensor.name;
    }
    return graph->arena.exhausted ? vrs_graph_out_of_memory(graph) : x;
}
