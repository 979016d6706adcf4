/* Nodes that show their operand's elements in another way, or keep them. */
#include "plan/graph/graph.h"

#include <inttypes.h>

static vrs_slot add_view(vrs_graph *graph, const char *what, vrs_slot x, const vrs_layout *layout,
                         int64_t offset)
{
    struct vrs_node node = {
        .kind = VRS_NODE_VIEW, .operand_count = 1, .operands = &x, .offset = offset};
    return vrs_graph_add(graph, what, &node, layout);
}

static vrs_slot add_copy(vrs_graph *graph, const char *what, vrs_slot x, struct vrs_node node)
{
    vrs_layout layout = vrs_tensor_of(graph, x)->layout;
    layout.strides = NULL;
    node.step_kind = VRS_STEP_COPY;
    node.operand_count = 1;
    node.operands = &x;
    return vrs_graph_add(graph, what, &node, &layout);
}

vrs_slot vrs_graph_contiguous(vrs_graph *graph, vrs_slot x)
{
    if (!vrs_graph_accepts(graph, "contiguous", 1, &x))
        return VRS_NO_SLOT;
    if (vrs_tensor_of(graph, x)->is_contiguous)
        return x;
    return add_copy(graph, "contiguous", x, (struct vrs_node){.kind = VRS_NODE_STEP});
}

vrs_slot vrs_graph_cache(vrs_graph *graph, vrs_slot x)
{
    if (!vrs_graph_accepts(graph, "cache", 1, &x))
        return VRS_NO_SLOT;
    return add_copy(graph, "cache", x,
                    (struct vrs_node){.kind = VRS_NODE_CACHE, .number = graph->cache_count++});
}

vrs_slot vrs_graph_reshape(vrs_graph *graph, vrs_slot x, size_t rank, const uint64_t *shape)
{
    if (!vrs_graph_accepts(graph, "reshape", 1, &x))
        return VRS_NO_SLOT;
    const vrs_tensor *from = vrs_tensor_of(graph, x);
    vrs_layout to = {from->layout.dtype, rank, shape, NULL};
    if (!vrs_graph_accepts_layout(graph, "reshape", &to))
        return VRS_NO_SLOT;
    uint64_t count;
    vrs_layout_count(&to, &count);
    if (count != from->element_count)
        return vrs_graph_refuse(graph, "reshape: %s has %" PRIu64 " elements, but %s has %" PRIu64,
                                TENSOR(from), from->element_count, LAYOUT(&to), count);

    int64_t strides[VRS_TENSOR_MAX_RANK];
    if (!from->is_contiguous && vrs_reshaped_strides(&from->layout, rank, shape, strides))
        to.strides = strides;
    else
        x = vrs_graph_contiguous(graph, x);
    return add_view(graph, "reshape", x, &to, 0);
}

static bool slice_fits(uint64_t length, uint64_t start, uint64_t count, int64_t step)
{
    if (!count)
        return start <= length;
    if (start >= length || count > length)
        return false;
    __int128 last = (__int128)start + (__int128)(count - 1) * step;
    return last >= 0 && last < length;
}

vrs_slot vrs_graph_slice(vrs_graph *graph, vrs_slot x, size_t axis, uint64_t start, uint64_t count,
                         int64_t step)
{
    if (!vrs_graph_accepts(graph, "slice", 1, &x))
        return VRS_NO_SLOT;
    const vrs_tensor *from = vrs_tensor_of(graph, x);
    size_t rank = from->layout.rank;
    if (axis >= rank)
        return vrs_graph_refuse(graph, "slice: %s has no axis %zu", TENSOR(from), axis);
    if (!step)
        return vrs_graph_refuse(graph, "slice: the step is 0. To repeat an element, broadcast it");
    if (!slice_fits(from->layout.shape[axis], start, count, step))
        return vrs_graph_refuse(graph,
                                "slice: %" PRIu64 " elements from %" PRIu64 " in steps of %" PRId64
                                " do not fit in axis %zu of %s",
                                count, start, step, axis, TENSOR(from));

    uint64_t shape[VRS_TENSOR_MAX_RANK];
    int64_t strides[VRS_TENSOR_MAX_RANK];
    memcpy(shape, from->layout.shape, rank * sizeof *shape);
    memcpy(strides, from->layout.strides, rank * sizeof *strides);
    int64_t offset = count ? (int64_t)start * strides[axis] : 0;
    shape[axis] = count;
    strides[axis] *= count > 1 ? step : 1;
    return add_view(graph, "slice", x, &(vrs_layout){from->layout.dtype, rank, shape, strides},
                    offset);
}

vrs_slot vrs_graph_transpose(vrs_graph *graph, vrs_slot x, size_t rank, const size_t *order)
{
    if (!vrs_graph_accepts(graph, "transpose", 1, &x))
        return VRS_NO_SLOT;
    const vrs_tensor *from = vrs_tensor_of(graph, x);
    if (rank != from->layout.rank)
        return vrs_graph_refuse(graph, "transpose: the order has %zu axes, but %s has %zu", rank,
                                TENSOR(from), from->layout.rank);

    uint64_t shape[VRS_TENSOR_MAX_RANK], taken = 0;
    int64_t strides[VRS_TENSOR_MAX_RANK];
    for (size_t i = 0; i < rank; i++) {
        size_t axis = order ? order[i] : rank - 1 - i;
        if (axis >= rank)
            return vrs_graph_refuse(graph, "transpose: %s has no axis %zu", TENSOR(from), axis);
        if (taken >> axis & 1)
            return vrs_graph_refuse(graph, "transpose: axis %zu of %s is in the order twice", axis,
                                    TENSOR(from));
        taken |= UINT64_C(1) << axis;
        shape[i] = from->layout.shape[axis];
        strides[i] = from->layout.strides[axis];
    }
    return add_view(graph, "transpose", x, &(vrs_layout){from->layout.dtype, rank, shape, strides},
                    0);
}

static bool broadcast_strides(const vrs_layout *from, size_t rank, const uint64_t *shape,
                              int64_t *out)
{
    if (rank < from->rank)
        return false;
    size_t added = rank - from->rank;
    for (size_t axis = 0; axis < rank; axis++) {
        uint64_t length = axis < added ? 1 : from->shape[axis - added];
        if (length != 1 && length != shape[axis])
            return false;
        out[axis] = length == 1 ? 0 : from->strides[axis - added];
    }
    return true;
}

static vrs_slot add_broadcast(vrs_graph *graph, vrs_slot x, const vrs_layout *as, size_t rank,
                              const uint64_t *shape)
{
    int64_t strides[VRS_TENSOR_MAX_RANK];
    vrs_layout to = {as->dtype, rank, shape, NULL};
    if (!vrs_graph_accepts_layout(graph, "broadcast", &to))
        return VRS_NO_SLOT;
    if (!broadcast_strides(as, rank, shape, strides))
        return vrs_graph_refuse(
            graph,
            "broadcast: %s cannot become %s. From the last axis, each must keep "
            "its length or have length 1",
            TENSOR(vrs_tensor_of(graph, x)), LAYOUT(&to));
    to.strides = strides;
    return add_view(graph, "broadcast", x, &to, 0);
}

vrs_slot vrs_graph_broadcast(vrs_graph *graph, vrs_slot x, size_t rank, const uint64_t *shape)
{
    if (!vrs_graph_accepts(graph, "broadcast", 1, &x))
        return VRS_NO_SLOT;
    return add_broadcast(graph, x, &vrs_tensor_of(graph, x)->layout, rank, shape);
}

vrs_slot vrs_graph_stretch(vrs_graph *graph, vrs_slot x, const vrs_layout *as, size_t rank,
                           const uint64_t *shape)
{
    const vrs_tensor *from = vrs_tensor_of(graph, x);
    if (from->layout.rank == rank &&
        (!rank || memcmp(from->layout.shape, shape, rank * sizeof *shape) == 0))
        return x;
    vrs_slot view = add_broadcast(graph, x, as, rank, shape);
    if (view)
        graph->nodes.items[view]->tensor.name = from->name;
    return view;
}
