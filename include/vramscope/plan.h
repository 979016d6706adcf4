/*
 * Planning memory: describe a computation as a graph over slots, which have a shape and a type but
 * no data; learn what it needs; then run it, with your own kernels.
 * Link with -lvramscope-analysis -lvramscope.
 *
 * Chains of scalar and unary operations fuse into one step. Each result then takes the first rule
 * that applies: it is a view; it overwrites an operand; it reuses a dead buffer of its size; it is
 * allocated. docs/planning.md has the details.
 *
 * A graph, or a plan together with those nested in it, is for one thread at a time. Several plans
 * of one graph may be used at once. Arrays and names are copied.
 */
#ifndef VRAMSCOPE_PLAN_H
#define VRAMSCOPE_PLAN_H

#include <stdbool.h>
#include <stdio.h>
#include <vramscope/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vrs_graph vrs_graph;
typedef struct vrs_plan vrs_plan;
typedef struct vrs_plan_result vrs_plan_result;

/* A value in one graph. */
typedef uint32_t vrs_slot;

enum {
    VRS_NO_SLOT = 0,
    VRS_TENSOR_MAX_RANK = 32,
};

/* Types of less than a byte are packed, and a tensor's size is rounded up to a whole byte. */
typedef enum vrs_dtype {
    VRS_F64 = 1,
    VRS_F32 = 2,
    VRS_F16 = 3,
    VRS_BF16 = 4,
    VRS_F8 = 5, /* any of the 8-bit formats */
    VRS_F6 = 6,
    VRS_F4 = 7,
    VRS_I64 = 8,
    VRS_I32 = 9,
    VRS_I16 = 10,
    VRS_I8 = 11,
    VRS_I4 = 12,
    VRS_I2 = 13,
    VRS_U64 = 14,
    VRS_U32 = 15,
    VRS_U16 = 16,
    VRS_U8 = 17,
    VRS_U4 = 18,
    VRS_U2 = 19,
    VRS_U1 = 20,
    VRS_BOOL = 21, /* a byte */
    VRS_C64 = 22,
    VRS_C128 = 23,
} vrs_dtype;

/* 0 and NULL for what is not a type. A name is such as "f32". */
VRS_API unsigned vrs_dtype_bits(vrs_dtype dtype);
VRS_API const char *vrs_dtype_name(vrs_dtype dtype);

/* An argument that describes a tensor. Closed. */
typedef struct vrs_layout {
    vrs_dtype dtype;
    size_t rank;
    const uint64_t *shape;
    const int64_t *strides; /* in elements. NULL: contiguous, the last axis changing fastest */
} vrs_layout;

/* For C: VRS_LAYOUT(VRS_F32, 8, 1024). It lasts as long as the enclosing block. */
#define VRS_LAYOUT(dtype, ...)                                                        \
    (&(const vrs_layout){dtype, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), \
                         (const uint64_t[]){__VA_ARGS__}, NULL})

/* A slot, as the library describes it. */
typedef struct vrs_tensor {
    size_t struct_size;
    const char *name;  /* NULL if it has none */
    vrs_layout layout; /* with strides */
    uint64_t element_count;
    uint64_t bytes; /* of its elements, were they contiguous */
    bool is_contiguous, is_parameter;
    /* During and after a run: the byte that holds the element whose indices are all 0, and how many
     * of its bits come before that element. NULL if there are no elements. */
    void *data;
    unsigned bit_offset;
} vrs_tensor;

/* ---- Building a graph -------------------------------------------------------------------------
 *
 * These nest like an expression. One that fails gives VRS_NO_SLOT, as do all after it. The graph
 * keeps the first error, and vrs_graph_status and vrs_plan_create report it.
 *
 * `op` is a code of your own. The planner only hands it back in the step. Steps run in the order
 * in which they were added, and what no output needs is left out. */

VRS_API vrs_status vrs_graph_create(vrs_graph **out);
VRS_API void vrs_graph_destroy(vrs_graph *graph); /* takes NULL; its plans stay usable */
VRS_API vrs_status vrs_graph_status(const vrs_graph *graph);

/* The caller's memory, which is never written or counted. A parameter is an input that holds
 * weights. Both are numbered together, from 0, in the order of these calls. */
VRS_API vrs_slot vrs_graph_input(vrs_graph *graph, const vrs_layout *layout);
VRS_API vrs_slot vrs_graph_parameter(vrs_graph *graph, const vrs_layout *layout);

/* Element-wise operations, whose result has the operands' type. Operands broadcast as in NumPy. */
VRS_API vrs_slot vrs_graph_scalar(vrs_graph *graph, uint64_t op, vrs_slot x, double scalar);
VRS_API vrs_slot vrs_graph_unary(vrs_graph *graph, uint64_t op, vrs_slot x);
VRS_API vrs_slot vrs_graph_binary(vrs_graph *graph, uint64_t op, vrs_slot a, vrs_slot b);

/* Any other: a cast, a comparison, a selection. The operands may have any types. */
VRS_API vrs_slot vrs_graph_elementwise(vrs_graph *graph, uint64_t op, vrs_dtype result,
                                       size_t count, const vrs_slot *operands);

/* As NumPy's matmul. The result has the type of `a`; that of `b` may differ. */
VRS_API vrs_slot vrs_graph_matmul(vrs_graph *graph, uint64_t op, vrs_slot a, vrs_slot b);

/* Bit i of `axes` reduces axis i, which `keeps_axes` leaves with length 1. */
VRS_API vrs_slot vrs_graph_reduce(vrs_graph *graph, uint64_t op, vrs_slot x, uint64_t axes,
                                  bool keeps_axes);

/* Views, which take no memory and keep their base alive. A reshape that no strides can express is
 * made of a copy. A slice takes `count` elements, `step` apart; a negative step goes backwards.
 * Axis i of a transpose is axis order[i] of `x`, and a NULL order reverses them. */
VRS_API vrs_slot vrs_graph_reshape(vrs_graph *graph, vrs_slot x, size_t rank,
                                   const uint64_t *shape);
VRS_API vrs_slot vrs_graph_slice(vrs_graph *graph, vrs_slot x, size_t axis, uint64_t start,
                                 uint64_t count, int64_t step);
VRS_API vrs_slot vrs_graph_transpose(vrs_graph *graph, vrs_slot x, size_t rank,
                                     const size_t *order);
VRS_API vrs_slot vrs_graph_broadcast(vrs_graph *graph, vrs_slot x, size_t rank,
                                     const uint64_t *shape);

/* `x` if it is contiguous, or else a copy that is. */
VRS_API vrs_slot vrs_graph_contiguous(vrs_graph *graph, vrs_slot x);

/* The value that `x` had in the first run. Later runs skip the work behind it, until the cache is
 * cleared. It takes over the buffer of `x` where it could overwrite that, and is a copy if not. */
VRS_API vrs_slot vrs_graph_cache(vrs_graph *graph, vrs_slot x);

typedef struct vrs_opaque {
    size_t struct_size;
    uint64_t op;
    size_t input_count;
    const vrs_slot *inputs;
    size_t output_count;       /* at least 1 */
    const vrs_layout *outputs; /* without strides */
    uint64_t workspace_bytes;  /* a buffer for this step alone, counted like any other */
} vrs_opaque;

/* These two give their first result; result i is that slot + i. */
VRS_API vrs_slot vrs_graph_opaque(vrs_graph *graph, const vrs_opaque *opaque);

/* Runs `plan`, with one argument for each of its inputs and parameters. Its results are its
 * outputs. The graph keeps the plan, and shares its caches with its other users. */
VRS_API vrs_slot vrs_graph_call(vrs_graph *graph, vrs_plan *plan, size_t count,
                                const vrs_slot *arguments);

/* Both give `x`. Outputs are numbered from 0, in the order of the calls. Names are for messages
 * and steps. */
VRS_API vrs_slot vrs_graph_output(vrs_graph *graph, vrs_slot x);
VRS_API vrs_slot vrs_graph_name(vrs_graph *graph, vrs_slot x, const char *name);

/* It lasts as long as the graph. NULL if `x` is not one of its slots. */
VRS_API const vrs_tensor *vrs_graph_describe(const vrs_graph *graph, vrs_slot x);

/* ---- Plans and their metrics ---------------------------------------------------------------- */

/* The graph cannot be changed afterwards. Each plan has caches of its own, empty at first. */
VRS_API vrs_status vrs_plan_create(vrs_graph *graph, vrs_plan **out);
VRS_API void vrs_plan_destroy(vrs_plan *plan); /* takes NULL */

/* What the next run asks of its resource, in bytes. Inputs, parameters, filled caches and alignment
 * are not counted. It does not depend on its plan, and never changes. */
typedef struct vrs_plan_metrics {
    size_t struct_size;
    uint64_t peak_memory_usage; /* taken after a step's allocations and before its frees */
    uint64_t total_number_of_allocations;
    const uint64_t *allocated_buffers_size; /* of each allocation, in order */
    uint64_t total_memory_allocated;
    uint64_t output_memory_usage; /* of the outputs' elements, views included */
} vrs_plan_metrics;

/* The first two make metrics that the caller destroys. Any thread may read them. */
VRS_API vrs_status vrs_plan_get_metrics(vrs_plan *plan, vrs_plan_metrics **out);
VRS_API vrs_status vrs_plan_metrics_copy(const vrs_plan_metrics *metrics, vrs_plan_metrics **out);
VRS_API bool vrs_plan_metrics_equal(const vrs_plan_metrics *a, const vrs_plan_metrics *b);
VRS_API void vrs_plan_metrics_print(const vrs_plan_metrics *metrics, FILE *out); /* a line each */
VRS_API void vrs_plan_metrics_destroy(vrs_plan_metrics *metrics);                /* takes NULL */

typedef struct vrs_plan_arena {
    size_t struct_size;
    uint64_t arena_bytes;
    uint64_t lower_bound_bytes; /* the most that is in use at once; no arena can be smaller */
} vrs_plan_arena;

/* The one block that holds all of the next run but its caches. Offsets in it are multiples of
 * `alignment`, a power of two; 0 means VRS_ALIGNMENT. Set `out->struct_size` first. */
VRS_API vrs_status vrs_plan_get_arena(vrs_plan *plan, size_t alignment, vrs_plan_arena *out);

/* A cache is freed through the resource and on the stream that it was filled with, so that stream
 * must outlive it. The second clears those of nested plans too. */
VRS_API bool vrs_plan_is_cached(const vrs_plan *plan, vrs_slot cache);
VRS_API vrs_status vrs_plan_clear_cache(vrs_plan *plan, vrs_slot cache);
VRS_API void vrs_plan_clear_caches(vrs_plan *plan);

/* ---- Running a plan ------------------------------------------------------------------------- */

typedef enum vrs_step_kind {
    /* The inputs are broadcast to the output's shape. The output may be where one of them is. */
    VRS_STEP_ELEMENTWISE = 1,
    /* The inputs are [batch..., m, k] and [batch..., k, n], with the same batch. */
    VRS_STEP_MATMUL = 2,
    VRS_STEP_REDUCE = 3,
    VRS_STEP_COPY = 4, /* the planner's own, so it has no operation. The shapes are equal */
    VRS_STEP_OPAQUE = 5,
} vrs_step_kind;

typedef struct vrs_operation {
    size_t struct_size;
    uint64_t op;
    vrs_dtype dtype; /* of its result */
    double scalar;   /* from vrs_graph_scalar */
    uint64_t axes;   /* from vrs_graph_reduce */
} vrs_operation;

/* It lasts for the call. Outputs are contiguous. */
typedef struct vrs_step {
    size_t struct_size;
    size_t index; /* from 0, in this run */
    vrs_step_kind kind;
    size_t operation_count; /* above 1 for a fused chain: each takes the result of the one before */
    const vrs_operation *const *operations;
    size_t input_count, output_count;
    const vrs_tensor *const *inputs, *const *outputs;
    void *workspace;
    uint64_t workspace_bytes;
    vrs_stream stream;
} vrs_step;

/* Queues or does the step's work. Anything but VRS_OK ends the run; set a message with
 * vrs_set_error. It must not use the plan, throw or longjmp. */
typedef vrs_status vrs_step_fn(void *context, const vrs_step *step);

enum vrs_run_flags {
    VRS_RUN_IN_ARENA = 1 << 0, /* one block, laid out as by vrs_plan_get_arena */
};

typedef struct vrs_run_options {
    size_t struct_size;
    vrs_resource *resource; /* may be NULL if the run allocates nothing */
    vrs_stream stream;
    vrs_step_fn *step; /* NULL only allocates and frees, and fills no cache */
    void *context;
    size_t input_count;
    const void *const *inputs; /* the first element of each input and parameter */
    uint64_t flags;            /* vrs_run_flags */
    /* For VRS_RUN_IN_ARENA. Without `arena`, the block comes from the resource. */
    size_t alignment;
    void *arena;
    size_t arena_bytes;
} vrs_run_options;

/* Runs the steps and fills the empty caches. After an error, all that the run took has been freed
 * and the caches are as they were. The caller destroys the result. */
VRS_API vrs_status vrs_plan_run(vrs_plan *plan, const vrs_run_options *options,
                                vrs_plan_result **out);

/* NULL past the last output. Its memory lasts as long as the result, even if a cache is cleared or
 * the plan destroyed, unless it is the caller's own: an input or `arena`. */
VRS_API const vrs_tensor *vrs_plan_result_output(const vrs_plan_result *result, size_t index);
VRS_API void vrs_plan_result_destroy(vrs_plan_result *result); /* on the run's stream; takes NULL */

#ifdef __cplusplus
}
#endif
#endif
