/* An ONNX model as a graph that can be planned. Its weights are never read. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

#include <vramscope/plan.h>

/* The value of a symbolic dimension: `--dim batch=8`. */
struct vrs_onnx_dim {
    const char *name;
    int64_t value;
};

enum vrs_onnx_role {
    VRS_ONNX_INPUT,
    VRS_ONNX_PARAMETER,  /* an initialiser, or what depends on initialisers and constants alone */
    VRS_ONNX_SHAPE,      /* a few numbers worked out from shapes, and so known before the run */
    VRS_ONNX_ACTIVATION, /* what a step of the graph makes */
};

struct vrs_onnx_tensor {
    const char *name;
    const char *type; /* as ONNX spells it, in lower case: "float", "int64" */
    const char *op;   /* the operator that makes it; NULL for an input or an initialiser */
    const int64_t *shape;
    size_t rank;
    uint64_t bytes;
    vrs_slot slot; /* VRS_NO_SLOT if it is not in the graph */
    enum vrs_onnx_role role;
    bool is_output;
    bool is_declared; /* its shape was not inferred, but taken from the file's value_info */
};

struct vrs_onnx_model {
    /* With its outputs marked. Each node is named after its tensor. Parameters are inputs of it. */
    vrs_graph *graph;
    VRS_ARRAY(struct vrs_onnx_tensor) tensors; /* all of them, in the order they come to be */
    VRS_ARRAY(struct vrs_onnx_dim) dims;       /* the symbolic dimensions of the inputs */
    uint64_t parameter_bytes;                  /* of the parameters that a run reads */
    uint64_t dequantised_bytes;                /* those of them that come from a DequantizeLinear */
    uint64_t input_bytes;
    size_t operator_count;
    size_t uncounted_subgraphs; /* of a Loop, a Scan or an undecided If that a run needs */
    int64_t opset;              /* of the default domain */
    struct vrs_arena arena;
};

/* `out` starts zeroed; call vrs_onnx_model_deinit whatever this returns. A dimension that is
 * missing from `dims`, or that the model lacks, is VRS_ERROR_INVALID_ARGUMENT. */
vrs_status vrs_onnx_read(const char *path, const struct vrs_onnx_dim *dims, size_t dim_count,
                         struct vrs_onnx_model *out);
void vrs_onnx_model_deinit(struct vrs_onnx_model *model);
