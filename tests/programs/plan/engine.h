/* An engine that does a plan's steps on the host, for f64, f32 and u4. */
#pragma once

#include <vramscope/plan.h>

enum op {
    ADD,
    SUBTRACT,
    MULTIPLY,
    NEGATE,
    CAST,
    SELECT,
    SUM,
    /* Opaque. Output i is the input's elements in reverse, plus i and the sum of other inputs. */
    REVERSE,
};

/* What a type can hold of a value. Floats wrap too, so that a long graph stays finite. */
double narrow(vrs_dtype dtype, double value);
double apply(uint64_t op, double a, double b, double c);

/* `index` counts elements in row-major order. */
double load(const vrs_tensor *tensor, uint64_t index);
void store(const vrs_tensor *tensor, uint64_t index, double value);

vrs_status compute(void *context, const vrs_step *step);
