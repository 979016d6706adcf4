/* Element-wise operators, products, reductions and normalisations. */
#include "plan/onnx/rules.h"

#include <ctype.h>

void onnx_rule_same(struct onnx_call *call)
{
    for (size_t i = 0; i < call->outputs.count; i++)
        onnx_set(call, i, onnx_input_shape(call, call->known->operand));
}

void onnx_rule_cast(struct onnx_call *call)
{
    onnx_rule_same(call);
    if (call->outputs.items[0].type == onnx_input(call, 0)->type)
        call->layout = ONNX_VIEW;
}

void onnx_rule_dropout(struct onnx_call *call)
{
    onnx_rule_same(call);
    if (call->opset < 10)
        onnx_set_type(call, 1, onnx_input(call, 0)->type);
    if (onnx_has_input(call, 2)) {
        /* Whether it is training decides only the layout, so not knowing is no trouble. */
        struct onnx_call probe = *call;
        if (onnx_item(&probe, onnx_elements_of(&probe, 2), 0) != 0)
            call->layout = ONNX_ELEMENTWISE;
    }
}

void onnx_rule_broadcast(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    /* Before opset 7, an attribute said that the second input is fitted to the first. */
    for (size_t i = 1; i < call->inputs.count && !onnx_int(call, "broadcast", 0); i++)
        out = onnx_broadcast(call, out, onnx_input_shape(call, i));
    onnx_set(call, 0, out);
}

void onnx_rule_quantised_pair(struct onnx_call *call)
{
    onnx_set(call, 0, onnx_broadcast(call, onnx_input_shape(call, 0), onnx_input_shape(call, 3)));
}

void onnx_rule_quantise(struct onnx_call *call)
{
    onnx_set(call, 0, onnx_input_shape(call, 0));
    if (onnx_has_input(call, 2))
        onnx_set_type(call, 0, onnx_input(call, 2)->type);
}

void onnx_rule_dynamic_quantise(struct onnx_call *call)
{
    onnx_set(call, 0, onnx_input_shape(call, 0));
    onnx_set(call, 1, ONNX_SCALAR);
    onnx_set(call, 2, ONNX_SCALAR);
}

static struct onnx_shape factor(struct onnx_call *call, size_t index, const char *transposed)
{
    struct onnx_shape shape = onnx_input_shape(call, index);
    onnx_require(call, shape.rank > 0, "a factor is a scalar");
    if (shape.rank >= 2 && onnx_int(call, transposed, 0)) {
        shape.dims[shape.rank - 1] = onnx_dim(call, index, -2);
        shape.dims[shape.rank - 2] = onnx_dim(call, index, -1);
    }
    return shape;
}

static struct onnx_shape batch_of(struct onnx_shape matrices)
{
    matrices.rank = matrices.rank > 2 ? matrices.rank - 2 : 0;
    return matrices;
}

void onnx_rule_matmul(struct onnx_call *call)
{
    struct onnx_shape a = factor(call, 0, "transA"),
                      b = factor(call, call->known->operand, "transB");
    if (onnx_int(call, "transBatchA", 0) || onnx_int(call, "transBatchB", 0))
        onnx_give_up(call, ONNX_UNKNOWN, "transBatchA or transBatchB, for which there is no rule");
    if (call->trouble)
        return;
    onnx_require_equal(call, a.dims[a.rank - 1], b.dims[b.rank > 1 ? b.rank - 2 : 0],
                       "the inner extents");
    struct onnx_shape out = onnx_broadcast(call, batch_of(a), batch_of(b));
    if (a.rank > 1)
        onnx_append(call, &out, a.dims[a.rank - 2]);
    if (b.rank > 1)
        onnx_append(call, &out, b.dims[b.rank - 1]);
    onnx_set(call, 0, out);
}

void onnx_rule_quantised_gemm(struct onnx_call *call)
{
    onnx_rule_matmul(call);
    if (onnx_has_input(call, 8))
        onnx_set_type(call, 0, onnx_input(call, 8)->type);
}

void onnx_rule_packed_matmul(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    onnx_require_equal(call, onnx_dim(call, 0, -1), onnx_positive(call, "K", 0),
                       "the inner extents");
    onnx_resize(call, &out, onnx_axis(call, -1, out.rank), onnx_positive(call, "N", 0));
    onnx_set(call, 0, out);
}

struct einsum {
    struct onnx_shape ellipsis;
    int64_t extents[128];
    unsigned uses[128];
};

/* Reads one operand's subscripts, and returns what follows them. */
static const char *read_term(struct onnx_call *call, struct einsum *sum, const char *at,
                             size_t index)
{
    struct onnx_shape in = onnx_input_shape(call, index);
    const char *end = at + strcspn(at, ",-");
    int letters = 0, axis = 0;
    for (const char *c = at; c < end; c++)
        letters += isalpha((unsigned char)*c) != 0;
    for (; at < end && !call->trouble; at++) {
        unsigned char letter = (unsigned char)*at & 127;
        if (vrs_starts_with(at, "...") && letters <= in.rank && axis <= letters) {
            struct onnx_shape rest = {0};
            onnx_append_part(call, &rest, &in, axis, axis + in.rank - letters);
            sum->ellipsis = onnx_broadcast(call, sum->ellipsis, rest);
            axis += rest.rank;
            at += 2;
        } else if (letter != ' ') {
            onnx_require(call, isalpha(letter), "its equation does not fit input %zu", index);
            int64_t extent = onnx_dim(call, index, axis++);
            if (!sum->uses[letter]++ || sum->extents[letter] == 1)
                sum->extents[letter] = extent;
            if (extent != 1)
                onnx_require_equal(call, sum->extents[letter], extent, "a subscript's extents");
        }
    }
    onnx_require(call, axis == in.rank, "its equation does not fit input %zu", index);
    return end + (*end == ',');
}

void onnx_rule_einsum(struct onnx_call *call)
{
    const struct onnx_attribute *equation = onnx_attribute(call, "equation");
    onnx_require(call, equation, "it has no equation");
    const char *at = equation ? equation->text : "";
    struct einsum sum = {0};
    for (size_t i = 0; i < call->inputs.count; i++)
        at = read_term(call, &sum, at, i);
    struct onnx_shape out = {0};
    if (!*at) {
        out = sum.ellipsis;
        for (int letter = 'A'; letter <= 'z'; letter++)
            if (sum.uses[letter] == 1)
                onnx_append(call, &out, sum.extents[letter]);
    }
    for (; *at; at++) {
        if (vrs_starts_with(at, "...")) {
            onnx_append_part(call, &out, &sum.ellipsis, 0, sum.ellipsis.rank);
            at += 2;
        } else if (!strchr("-> ", *at)) {
            onnx_require(call, sum.uses[*at & 127], "its result has a subscript that no input has");
            onnx_append(call, &out, sum.extents[*at & 127]);
        }
    }
    onnx_set(call, 0, out);
}

static struct onnx_shape reduced(struct onnx_call *call, unsigned axes, bool keeps_axes)
{
    struct onnx_shape in = onnx_input_shape(call, 0), out = {0};
    for (int i = 0; i < in.rank; i++)
        if (keeps_axes || !(axes >> i & 1))
            onnx_append(call, &out, axes >> i & 1 ? 1 : in.dims[i]);
    return out;
}

unsigned onnx_reduced_axes(struct onnx_call *call)
{
    unsigned axes =
        onnx_axis_set(call, onnx_argument(call, "axes", 1), onnx_input(call, 0)->shape.rank);
    return axes || onnx_int(call, "noop_with_empty_axes", 0) ? axes : ~0U;
}

void onnx_rule_reduce(struct onnx_call *call)
{
    onnx_set(call, 0, reduced(call, onnx_reduced_axes(call), onnx_int(call, "keepdims", 1)));
}

void onnx_rule_arg_reduce(struct onnx_call *call)
{
    int axis = onnx_axis(call, onnx_int(call, "axis", 0), onnx_input(call, 0)->shape.rank);
    onnx_set(call, 0, reduced(call, 1U << axis, onnx_int(call, "keepdims", 1)));
}

void onnx_rule_global_pool(struct onnx_call *call)
{
    if (onnx_int(call, "channels_last", 0))
        onnx_give_up(call, ONNX_UNKNOWN, "channels_last, for which there is no rule");
    onnx_set(call, 0, reduced(call, ~0U << 2, true));
}

void onnx_rule_determinant(struct onnx_call *call)
{
    onnx_set(call, 0, batch_of(onnx_input_shape(call, 0)));
}

void onnx_rule_loss(struct onnx_call *call)
{
    onnx_set(call, 0,
             onnx_text_is(call, "reduction", "none") ? onnx_input_shape(call, 1) : ONNX_SCALAR);
    onnx_set(call, 1, onnx_input_shape(call, 0));
}

void onnx_rule_batch_norm(struct onnx_call *call)
{
    onnx_set(call, 0, onnx_input_shape(call, 0));
    for (size_t i = 1; i < call->outputs.count; i++)
        onnx_set(call, i, onnx_input_shape(call, 3));
}

void onnx_rule_layer_norm(struct onnx_call *call)
{
    struct onnx_shape in = onnx_input_shape(call, 0);
    int axis = onnx_axis(call, onnx_int(call, "axis", -1), in.rank);
    onnx_set(call, 0, in);
    for (size_t i = 1; i <= 2; i++) {
        onnx_set(call, i, reduced(call, ~0U << axis, true));
        onnx_set_type(call, i, onnx_int(call, "stash_type", ONNX_FLOAT));
    }
}

void onnx_rule_skip_layer_norm(struct onnx_call *call)
{
    onnx_rule_layer_norm(call);
    onnx_set(call, 3, onnx_input_shape(call, 0));
}

void onnx_rule_halved(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    int axis = onnx_axis(call, -1, out.rank);
    onnx_resize(call, &out, axis, onnx_divide(call, out.dims[axis], 2));
    onnx_set(call, 0, out);
}
