/* A graph as a recipe, and its evaluation without a planner: each value gets an array of its own.
 */
#pragma once

#include "engine.h"

enum {
    MAX_AXES = 4,
    MAX_ELEMENTS = 256,
    MAX_LINES = 64,
    INPUTS = 3,
    OUTPUTS = 3,
};

enum kind {
    INPUT,
    SCALAR,
    ELEMENTWISE,
    MATMUL,
    REDUCE,
    RESHAPE,
    SLICE,
    TRANSPOSE,
    BROADCAST,
    CACHE,
    OPAQUE,
    CALL,
    KINDS,
    FURTHER_RESULT,
};

struct dense {
    vrs_dtype dtype;
    size_t rank;
    uint64_t shape[MAX_AXES];
    double values[MAX_ELEMENTS];
};

struct line {
    enum kind kind;
    vrs_slot slot;
    size_t operand_count, operands[INPUTS], result_count;
    uint64_t op, axes, start, count;
    int64_t step;
    double scalar;
    bool keeps_axes, is_cached;
    size_t axis, order[MAX_AXES];
    struct dense kept; /* a cache's value; for others, any type or shape that they are given */
};

struct recipe {
    struct line lines[MAX_LINES];
    size_t count, outputs[OUTPUTS];
    struct recipe *callee;
    vrs_plan *plan;
};

uint64_t element_count(const struct dense *dense);
void evaluate(struct recipe *recipe, const struct dense *inputs, struct dense *outputs);
