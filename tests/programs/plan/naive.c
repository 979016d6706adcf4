#include "naive.h"

#include "unit.h"

#include <stdlib.h>

struct position {
    uint64_t along[MAX_AXES];
};

uint64_t element_count(const struct dense *dense)
{
    uint64_t count = 1;
    for (size_t axis = 0; axis < dense->rank; axis++)
        count *= dense->shape[axis];
    return count;
}

static struct position position_of(const struct dense *dense, uint64_t index)
{
    struct position at = {0};
    for (size_t axis = dense->rank; axis-- > 0; index /= dense->shape[axis])
        at.along[axis] = index % dense->shape[axis];
    return at;
}

/* `at` has `rank` axes, to which `dense` is broadcast. */
static uint64_t index_of(const struct dense *dense, size_t rank, struct position at)
{
    uint64_t index = 0;
    for (size_t axis = 0; axis < dense->rank; axis++)
        index = index * dense->shape[axis] +
                (dense->shape[axis] == 1 ? 0 : at.along[rank - dense->rank + axis]);
    return index;
}

static double element(const struct dense *dense, size_t rank, struct position at)
{
    return dense->values[index_of(dense, rank, at)];
}

static void widen(struct dense *result, const struct dense *other, size_t spared_axes)
{
    while (result->rank < other->rank) {
        memmove(result->shape + 1, result->shape, result->rank++ * sizeof *result->shape);
        result->shape[0] = 1;
    }
    for (size_t back = spared_axes + 1; back <= other->rank; back++)
        if (result->shape[result->rank - back] == 1)
            result->shape[result->rank - back] = other->shape[other->rank - back];
}

static void multiply(struct dense a, struct dense b, struct dense *out)
{
    bool a_is_vector = a.rank == 1, b_is_vector = b.rank == 1;
    widen(&a, &(struct dense){.rank = 2}, 2);
    if (b_is_vector)
        b.shape[b.rank++] = 1;
    *out = a;
    widen(out, &b, 2);
    size_t rank = out->rank;
    out->shape[rank - 1] = b.shape[b.rank - 1];
    for (uint64_t i = 0; i < element_count(out); i++) {
        struct position left = position_of(out, i), right = left;
        out->values[i] = 0;
        for (uint64_t k = 0; k < a.shape[a.rank - 1]; k++) {
            left.along[rank - 1] = right.along[rank - 2] = k;
            out->values[i] += element(&a, rank, left) * element(&b, rank, right);
        }
    }
    if (a_is_vector)
        out->shape[rank - 2] = out->shape[rank - 1];
    out->rank -= (size_t)a_is_vector + b_is_vector;
}

static void reduce(const struct line *line, const struct dense *x, struct dense *out)
{
    for (size_t axis = 0; axis < x->rank; axis++)
        out->shape[axis] = line->axes >> axis & 1 ? 1 : x->shape[axis];
    memset(out->values, 0, sizeof out->values);
    for (uint64_t i = 0; i < element_count(x); i++)
        out->values[index_of(out, x->rank, position_of(x, i))] += x->values[i];
    out->rank = 0;
    for (size_t axis = 0; axis < x->rank; axis++)
        if (line->keeps_axes || !(line->axes >> axis & 1))
            out->shape[out->rank++] = out->shape[axis];
}

static void reshape(const struct line *line, const struct dense *const *in, struct dense *out)
{
    if (line->kind == RESHAPE || line->kind == BROADCAST) {
        out->rank = line->kept.rank;
        memcpy(out->shape, line->kept.shape, sizeof out->shape);
    }
    if (line->kind == SLICE)
        out->shape[line->axis] = line->count;
    for (size_t axis = 0; line->kind == TRANSPOSE && axis < out->rank; axis++)
        out->shape[axis] = in[0]->shape[line->order[axis]];
    for (size_t i = 1; line->kind == ELEMENTWISE && i < line->operand_count && i < INPUTS; i++)
        widen(out, in[i], 0);
    out->dtype = line->kept.dtype ?: out->dtype;
}

static double value_at(const struct line *line, const struct dense *const *in,
                       const struct dense *out, uint64_t index)
{
    struct position at = position_of(out, index), from = at;
    double x[INPUTS] = {0, line->scalar};
    switch (line->kind) {
    case SCALAR:
    case ELEMENTWISE:
        for (size_t i = 0; i < line->operand_count && i < INPUTS; i++)
            x[i] = element(in[i], out->rank, at);
        return apply(line->op, x[0], x[1], x[2]);
    case SLICE:
        from.along[line->axis] = line->start + at.along[line->axis] * (uint64_t)line->step;
        return element(in[0], out->rank, from);
    case TRANSPOSE:
        for (size_t axis = 0; axis < out->rank; axis++)
            from.along[line->order[axis]] = at.along[axis];
        return element(in[0], out->rank, from);
    case BROADCAST:
        return element(in[0], out->rank, at);
    case OPAQUE:
        x[0] = in[0]->values[element_count(out) - 1 - index];
        for (uint64_t i = 0; i < element_count(in[1]); i++)
            x[0] += in[1]->values[i];
        return x[0];
    default:
        return out->values[index];
    }
}

static void evaluate_line(const struct line *line, const struct dense *const *in, struct dense *out)
{
    *out = *in[0];
    if (line->kind == MATMUL)
        multiply(*in[0], *in[1], out);
    if (line->kind == REDUCE)
        reduce(line, in[0], out);
    reshape(line, in, out);
    for (size_t result = line->result_count; result-- > 0;) {
        out[result] = *out;
        for (uint64_t i = 0; i < element_count(out); i++)
            out[result].values[i] = narrow(out->dtype, value_at(line, in, out, i) + (double)result);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void evaluate(struct recipe *recipe, const struct dense *inputs, struct dense *outputs)
{
    bool is_needed[MAX_LINES] = {0};
    for (size_t i = 0; i < OUTPUTS; i++)
        is_needed[recipe->outputs[i]] = true;
    for (size_t n = recipe->count; n-- > INPUTS;) {
        const struct line *line = &recipe->lines[n];
        is_needed[n - 1] |= is_needed[n] && line->kind == FURTHER_RESULT;
        for (size_t i = 0;
             is_needed[n] && !line->is_cached && i < line->operand_count && i < INPUTS; i++)
            is_needed[line->operands[i]] = true;
    }

    struct dense *values = calloc(MAX_LINES, sizeof *values);
    assert_non_null(values);
    memcpy(values, inputs, INPUTS * sizeof *values);
    for (size_t n = INPUTS; n < recipe->count; n++) {
        struct line *line = &recipe->lines[n];
        const struct dense *in[INPUTS];
        for (size_t i = 0; i < INPUTS; i++)
            in[i] = &values[line->operands[i]];
        if (!is_needed[n] || line->kind == FURTHER_RESULT)
            continue;
        if (line->kind == CALL) {
            evaluate(recipe->callee, (struct dense[]){*in[0], *in[1], *in[2]}, &values[n]);
        } else if (line->kind == CACHE) {
            values[n] = line->kept = line->is_cached ? line->kept : *in[0];
            line->is_cached = true;
        } else {
            evaluate_line(line, in, &values[n]);
        }
    }
    for (size_t i = 0; i < OUTPUTS; i++)
        outputs[i] = values[recipe->outputs[i]];
    free(values);
}
