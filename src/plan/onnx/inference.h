/* The stages between a parsed file and a graph. Each stops when the file's status is a failure. */
#pragma once

#include "plan/onnx/call.h"

enum {
    ONNX_MAX_OPERATORS = 1000000, /* with functions expanded */
};

struct onnx_inference {
    struct onnx_file file;
    const struct vrs_onnx_dim *dims;
    size_t dim_count;
    struct vrs_map functions;
    VRS_ARRAY(struct onnx_value *) values; /* in the order they come to be */
    VRS_ARRAY(struct onnx_value *) outputs;
    size_t operator_count;
};

/* dims.c: compares the dimensions given with those that the model names, and lists its inputs'. */
void onnx_check_dims(struct onnx_inference *inference, struct vrs_onnx_model *model);

/* Gives a value its declared type and shape. Returns NULL, or the flags that are missing for it. */
const char *onnx_apply_declared(struct onnx_inference *inference,
                                const struct onnx_declared *declared, struct onnx_value *value);

/* infer.c: fills `values` and `outputs`. */
void onnx_infer(struct onnx_inference *inference);

/* lower.c */
void onnx_lower(struct onnx_inference *inference, struct vrs_onnx_model *model);

/* vrs_array_push, which fails the file when out of memory. */
#define onnx_push(file, array, ...)     \
    (vrs_array_push(array, __VA_ARGS__) \
         ? (void)0                      \
         : onnx_fail(file, VRS_ERROR_OUT_OF_MEMORY, "out of memory"))
