/* A graph's nodes. Each makes one slot, and comes after its operands. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "plan/graph/layout.h"

#include <stdatomic.h>

enum {
    VRS_MAX_NESTING = 64,
    VRS_MAX_NODES = 1 << 26, /* with those of a nested plan counted for each call */
};

enum vrs_node_kind {
    VRS_NODE_INPUT,
    VRS_NODE_VIEW,
    VRS_NODE_CACHE,
    VRS_NODE_STEP,
    VRS_NODE_CALL,
    VRS_NODE_RESULT, /* a further result of the step or call before it */
};

struct vrs_node {
    vrs_tensor tensor;
    enum vrs_node_kind kind;
    vrs_step_kind step_kind;
    size_t operand_count, result_count;
    const vrs_slot *operands;
    vrs_operation operation;
    uint64_t workspace_bytes;
    union {
        size_t number;  /* of an input among the inputs, or a cache among the caches */
        int64_t offset; /* of a view in its operand, in elements */
        vrs_plan *plan; /* of a call */
    };
};

struct vrs_graph {
    atomic_size_t references;
    VRS_ARRAY(struct vrs_node *) nodes; /* by slot; the first is NULL */
    VRS_ARRAY(vrs_slot) inputs, outputs;
    VRS_ARRAY(vrs_plan *) nested; /* a reference for each call */
    size_t cache_count, nesting, nested_node_count;
    bool is_planned;
    vrs_status status;
    const char *error;
    struct vrs_arena arena;
};

/* These two keep the graph's first error, and give VRS_NO_SLOT. */
VRS_PRINTF(2) vrs_slot vrs_graph_refuse(vrs_graph *graph, const char *format, ...);
vrs_slot vrs_graph_out_of_memory(vrs_graph *graph);

/* False, with the graph's error set, unless it can take a node with these operands. `what` names
 * that node in messages, here and below. */
bool vrs_graph_accepts(vrs_graph *graph, const char *what, size_t count, const vrs_slot *operands);
bool vrs_graph_accepts_layout(vrs_graph *graph, const char *what, const vrs_layout *layout);

/* Copies `node`, its operands and `layout`. */
vrs_slot vrs_graph_add(vrs_graph *graph, const char *what, const struct vrs_node *node,
                       const vrs_layout *layout);

/* A view of `x` under the same name, or `x` itself, with a shape that `as` broadcasts to. `as` is
 * the layout of `x`, but may have further axes of length 1. */
vrs_slot vrs_graph_stretch(vrs_graph *graph, vrs_slot x, const vrs_layout *as, size_t rank,
                           const uint64_t *shape);

static inline const vrs_tensor *vrs_tensor_of(const vrs_graph *graph, vrs_slot slot)
{
    return &graph->nodes.items[slot]->tensor;
}
