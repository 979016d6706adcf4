/* ONNX's element types, and the numbers and shapes that inference works with. */
#pragma once

#include "base/common.h"

#include <vramscope/plan.h>

/* The codes of TensorProto.DataType that the rules name. */
enum {
    ONNX_FLOAT = 1,
    ONNX_UINT8 = 2,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_STRING = 8,
    ONNX_BOOL = 9,
    ONNX_FLOAT16 = 10,
    ONNX_DOUBLE = 11,
    ONNX_BFLOAT16 = 16,
};

enum {
    ONNX_MAX_RANK = 12
};

/* For the product of a shape's extents, zeros aside. No sum or part of it can then overflow. */
#define ONNX_MAX_ELEMENTS ((int64_t)1 << 56)

/* Holds every int64, uint64 and double exactly. */
typedef long double onnx_number;

struct onnx_list {
    const onnx_number *items;
    size_t count;
};

struct onnx_shape {
    int rank;
    int64_t dims[ONNX_MAX_RANK];
};

struct onnx_type {
    const char *name;
    vrs_dtype dtype;
    unsigned bits;
    enum {
        ONNX_UNFOLDED, /* no shape is ever computed in it */
        ONNX_SIGNED,
        ONNX_UNSIGNED,
        ONNX_REAL
    } kind;
    int precision_bits; /* of a real */
};

/* NULL for a code that is unknown, or whose elements have no fixed size. */
const struct onnx_type *onnx_type_of(int64_t code);

/* The element that is stored as these bits. */
onnx_number onnx_decode(int64_t type, uint64_t bits);

/* Rounds as a cast to the type would. False if the type cannot hold the result. */
bool onnx_round_to(int64_t type, onnx_number *number);

/* Truncates and saturates. */
int64_t onnx_integer(onnx_number number);

/* The product of the extents from `first` up to `end`; -1 if one is negative or it is too large. */
int64_t onnx_product(const struct onnx_shape *shape, int first, int end);

static inline int64_t onnx_elements(const struct onnx_shape *shape)
{
    return onnx_product(shape, 0, shape->rank);
}

struct onnx_shape_text {
    char text[ONNX_MAX_RANK * 22 + 3];
};

struct onnx_shape_text onnx_shape_text(const struct onnx_shape *shape);
