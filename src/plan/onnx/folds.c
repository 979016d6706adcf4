/* The arithmetic that exported models do on shapes. The caller rounds each result to its type. */
#include "plan/onnx/rules.h"

#include <math.h>

/* Where a result's elements lie in an input: `start`, plus a stride for each axis of the result. */
struct walk {
    int64_t start, strides[ONNX_MAX_RANK];
};

static size_t count_of(const struct onnx_value *value)
{
    return (size_t)onnx_elements(&value->shape);
}

static int64_t stride_of(const struct onnx_shape *shape, int axis)
{
    return onnx_product(shape, axis + 1, shape->rank);
}

static size_t locate(const struct walk *walk, const struct onnx_shape *shape, size_t index)
{
    int64_t at = walk->start, rest = (int64_t)index;
    for (int i = shape->rank; i-- > 0; rest /= shape->dims[i])
        at += rest % shape->dims[i] * walk->strides[i];
    return (size_t)at;
}

static void copy_along(struct onnx_call *call, const struct walk *walk,
                       const struct onnx_value *value, onnx_number *out)
{
    struct onnx_list in = onnx_elements_of(call, 0);
    for (size_t i = 0; i < count_of(value) && !call->trouble; i++)
        out[i] = onnx_item(call, in, locate(walk, &value->shape, i));
}

static struct walk broadcasting(const struct onnx_shape *from, const struct onnx_shape *to)
{
    struct walk walk = {0};
    for (int i = from->rank - 1, j = to->rank - 1; i >= 0 && j >= 0; i--, j--)
        walk.strides[j] = from->dims[i] == 1 ? 0 : stride_of(from, i);
    return walk;
}

/* The element of an input that broadcasting brings to this place in the result. */
static onnx_number operand(struct onnx_call *call, size_t input, const struct onnx_value *value,
                           size_t index)
{
    struct onnx_list in = onnx_elements_of(call, input);
    struct walk walk = broadcasting(&onnx_input(call, input)->shape, &value->shape);
    return onnx_item(call, in, locate(&walk, &value->shape, index));
}

static bool is(const char *op, const char *name)
{
    return strcmp(op, name) == 0;
}

/* clang-format off */
static onnx_number combine(const struct onnx_call *call, onnx_number a, onnx_number b)
{
    const char *op = call->known->name;
    if (is(op, "Add") || is(op, "Sum") || is(op, "ReduceSum")) return a + b;
    if (is(op, "Mul") || is(op, "ReduceProd")) return a * b;
    if (is(op, "Max") || is(op, "ReduceMax")) return a > b || isnan(a) ? a : b;
    if (is(op, "Min") || is(op, "ReduceMin")) return a < b || isnan(a) ? a : b;
    if (is(op, "Sub")) return a - b;
    if (is(op, "Div")) return b != 0 ? a / b : a * INFINITY;
    if (is(op, "Pow")) return powl(a, b);
    if (is(op, "Equal")) return a == b;
    if (is(op, "Less")) return a < b;
    if (is(op, "LessOrEqual")) return a <= b;
    if (is(op, "Greater")) return a > b;
    if (is(op, "GreaterOrEqual")) return a >= b;
    if (is(op, "And")) return a != 0 && b != 0;
    if (is(op, "Or")) return a != 0 || b != 0;
    if (is(op, "Xor")) return (a != 0) != (b != 0);
    onnx_number rest = fmodl(a, b); /* Mod */
    return rest != 0 && (rest < 0) != (b < 0) && !onnx_int(call, "fmod", 0) ? rest + b : rest;
}

static onnx_number apply(const char *op, onnx_number a)
{
    if (is(op, "Neg")) return -a;
    if (is(op, "Abs")) return fabsl(a);
    if (is(op, "Floor")) return floorl(a);
    if (is(op, "Ceil")) return ceill(a);
    if (is(op, "Round")) return rintl(a);
    if (is(op, "Sqrt")) return sqrtl(a);
    if (is(op, "Reciprocal")) return a != 0 ? 1 / a : INFINITY;
    if (is(op, "Sign")) return (a > 0) - (a < 0);
    if (is(op, "Relu")) return a < 0 ? 0 : a;
    if (is(op, "Not")) return a == 0;
    return a; /* casts and views */
}
/* clang-format on */

void onnx_fold_unary(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    struct onnx_list in = onnx_elements_of(call, 0);
    for (size_t i = 0; i < count_of(value); i++)
        out[i] = apply(call->known->name, onnx_item(call, in, i));
}

void onnx_fold_binary(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    if (onnx_attribute(call, "axis"))
        onnx_give_up(call, ONNX_UNKNOWN, "'%s', which is broadcast as before opset 7", value->name);
    for (size_t i = 0; i < count_of(value) && !call->trouble; i++) {
        out[i] = operand(call, 0, value, i);
        for (size_t j = 1; j < call->inputs.count; j++)
            out[i] = combine(call, out[i], operand(call, j, value, i));
    }
}

void onnx_fold_where(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    for (size_t i = 0; i < count_of(value) && !call->trouble; i++)
        out[i] = operand(call, operand(call, 0, value, i) != 0 ? 1 : 2, value, i);
}

void onnx_fold_clip(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    struct onnx_list low = onnx_argument(call, "min", 1), high = onnx_argument(call, "max", 2);
    onnx_fold_unary(call, value, out);
    for (size_t i = 0; i < count_of(value); i++) {
        if (low.count && out[i] < low.items[0])
            out[i] = low.items[0];
        if (high.count && out[i] > high.items[0])
            out[i] = high.items[0];
    }
}

void onnx_fold_reduce(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    struct onnx_list in = onnx_elements_of(call, 0);
    struct onnx_shape shape = onnx_input_shape(call, 0), kept = shape;
    unsigned axes = onnx_reduced_axes(call);
    for (int i = 0; i < kept.rank; i++)
        kept.dims[i] = axes >> i & 1 ? 1 : kept.dims[i];
    const char *op = call->known->name;
    onnx_number neutral = is(op, "ReduceMax")   ? -INFINITY
                          : is(op, "ReduceMin") ? INFINITY
                                                : (float)is(op, "ReduceProd");
    if (value->type == ONNX_BOOL)
        neutral = neutral > 0;
    for (size_t i = 0; i < count_of(value); i++)
        out[i] = neutral;
    struct walk walk = broadcasting(&kept, &shape);
    for (size_t i = 0; i < in.count && !call->trouble; i++) {
        size_t at = locate(&walk, &shape, i);
        out[at] = combine(call, out[at], in.items[i]);
    }
}

void onnx_fold_expand(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    struct walk walk = broadcasting(&onnx_input(call, 0)->shape, &value->shape);
    copy_along(call, &walk, value, out);
}

void onnx_fold_tile(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    struct onnx_list in = onnx_elements_of(call, 0);
    struct onnx_shape shape = onnx_input_shape(call, 0);
    for (size_t i = 0; i < count_of(value); i++) {
        int64_t at = 0;
        for (int axis = 0; axis < shape.rank; axis++)
            at += (int64_t)i / stride_of(&value->shape, axis) % shape.dims[axis] *
                  stride_of(&shape, axis);
        out[i] = onnx_item(call, in, (size_t)at);
    }
}

void onnx_fold_transpose(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    struct walk walk = {0};
    for (int i = 0; i < value->shape.rank; i++)
        walk.strides[i] = stride_of(&onnx_input(call, 0)->shape, onnx_transposed_axis(call, i));
    copy_along(call, &walk, value, out);
}

void onnx_fold_slice(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    struct onnx_slice slice = onnx_slice_of(call);
    struct walk walk = {0};
    for (int i = 0; i < value->shape.rank; i++) {
        int64_t stride = stride_of(&onnx_input(call, 0)->shape, i);
        walk.start += slice.starts[i] * stride;
        walk.strides[i] = slice.steps[i] * stride;
    }
    copy_along(call, &walk, value, out);
}

void onnx_fold_split(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    int axis = onnx_axis(call, onnx_int(call, "axis", 0), value->shape.rank);
    struct walk walk = broadcasting(&onnx_input(call, 0)->shape, &value->shape);
    for (const struct onnx_value *part = call->outputs.items; part < value; part++)
        walk.start += part->shape.dims[axis] * walk.strides[axis];
    copy_along(call, &walk, value, out);
}

void onnx_fold_concat(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    int axis = onnx_axis(call, onnx_int(call, "axis", 1), value->shape.rank);
    size_t rows = (size_t)onnx_product(&value->shape, 0, axis);
    for (size_t row = 0; row < rows; row++)
        for (size_t input = 0; input < call->inputs.count; input++) {
            struct onnx_list in = onnx_elements_of(call, input);
            for (size_t i = 0, length = in.count / rows; i < length; i++)
                *out++ = in.items[row * length + i];
        }
}

void onnx_fold_gather(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    struct onnx_list in = onnx_elements_of(call, 0), indices = onnx_elements_of(call, 1);
    struct onnx_shape shape = onnx_input_shape(call, 0);
    int axis = onnx_axis(call, onnx_int(call, "axis", 0), shape.rank);
    size_t extent = (size_t)shape.dims[axis], inner = (size_t)stride_of(&shape, axis);
    for (size_t i = 0; i < count_of(value) && indices.count; i++) {
        int64_t index = onnx_int_item(call, indices, i / inner % indices.count);
        size_t picked = (size_t)index + (index < 0 ? extent : 0);
        onnx_require(call, picked < extent, "an index is out of range");
        out[i] =
            onnx_item(call, in, (i / inner / indices.count * extent + picked) * inner + i % inner);
    }
}

void onnx_fold_range(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    onnx_number start = onnx_item(call, onnx_elements_of(call, 0), 0);
    onnx_number step = onnx_item(call, onnx_elements_of(call, 2), 0);
    for (size_t i = 0; i < count_of(value); i++)
        out[i] = start + step * i;
}

void onnx_fold_constant(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    for (size_t i = 0; i < count_of(value); i++)
        out[i] = onnx_item(call, call->attributes.items->numbers, i);
}

void onnx_fold_filled(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    const struct onnx_attribute *filler = onnx_attribute(call, "value");
    const char *why =
        filler && filler->tensor ? onnx_load(call->file, filler->tensor, 1, out) : NULL;
    if (why)
        onnx_give_up(call, ONNX_UNKNOWN, "'%s', whose value %s", value->name, why);
    for (size_t i = 1; i < count_of(value); i++)
        out[i] = out[0];
}

void onnx_fold_shape(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    const int64_t *dims = onnx_input(call, 0)->shape.dims + onnx_shape_bound(call, "start", 0);
    for (size_t i = 0; i < count_of(value); i++)
        out[i] = dims[i];
}

void onnx_fold_size(struct onnx_call *call, const struct onnx_value *value, onnx_number *out)
{
    (void)value;
    *out = count_of(onnx_input(call, 0));
}
