/* Operators that move, pick or make elements. */
#include "plan/onnx/rules.h"

#include <math.h>

/* The runtime needs no copy for an operator that turns out to leave every element in its place. */
static void set_perhaps_unchanged(struct onnx_call *call, struct onnx_shape shape)
{
    if (onnx_elements(&shape) == onnx_elements(&onnx_input(call, 0)->shape))
        call->layout = ONNX_VIEW;
    onnx_set(call, 0, shape);
}

unsigned onnx_axis_set(struct onnx_call *call, struct onnx_list axes, int rank)
{
    unsigned set = 0;
    for (size_t i = 0; i < axes.count; i++)
        set |= 1U << onnx_axis(call, onnx_int_item(call, axes, i), rank);
    return set;
}

int onnx_nth_axis(struct onnx_call *call, struct onnx_list axes, size_t index, int rank)
{
    return onnx_axis(call, axes.count ? onnx_int_item(call, axes, index) : (int64_t)index, rank);
}

void onnx_rule_reshape(struct onnx_call *call)
{
    struct onnx_shape in = onnx_input_shape(call, 0), out = {0};
    struct onnx_list wanted = onnx_argument(call, "shape", 1);
    int open_axis = -1;
    for (size_t i = 0; i < wanted.count && !call->trouble; i++) {
        int64_t extent = onnx_int_item(call, wanted, i);
        if (extent == 0 && !onnx_int(call, "allowzero", 0))
            extent = onnx_dim(call, 0, (int64_t)i);
        if (extent == -1 && open_axis < 0) {
            open_axis = out.rank;
            extent = 1;
        }
        onnx_append(call, &out, extent);
    }
    if (open_axis >= 0)
        onnx_resize(call, &out, open_axis,
                    onnx_divide(call, onnx_elements(&in), onnx_elements(&out)));
    onnx_require(call, onnx_elements(&in) == onnx_elements(&out), "%s cannot become %s",
                 onnx_shape_text(&in).text, onnx_shape_text(&out).text);
    onnx_set(call, 0, out);
}

void onnx_rule_flatten(struct onnx_call *call)
{
    struct onnx_shape in = onnx_input_shape(call, 0);
    int64_t given = onnx_int(call, "axis", 1);
    int axis = given == in.rank ? in.rank : onnx_axis(call, given, in.rank);
    onnx_set(call, 0, ONNX_SHAPE(onnx_product(&in, 0, axis), onnx_product(&in, axis, in.rank)));
}

void onnx_rule_squeeze(struct onnx_call *call)
{
    struct onnx_shape in = onnx_input_shape(call, 0), out = {0};
    unsigned axes = onnx_axis_set(call, onnx_argument(call, "axes", 1), in.rank);
    for (int i = 0; i < in.rank; i++) {
        if (axes ? axes >> i & 1 : in.dims[i] == 1)
            onnx_require(call, in.dims[i] == 1, "axis %d is not 1", i);
        else
            onnx_append(call, &out, in.dims[i]);
    }
    onnx_set(call, 0, out);
}

void onnx_rule_unsqueeze(struct onnx_call *call)
{
    struct onnx_shape in = onnx_input_shape(call, 0), out = {0};
    struct onnx_list list = onnx_argument(call, "axes", 1);
    int rank = in.rank + (int)vrs_min(list.count, ONNX_MAX_RANK + 1);
    unsigned axes = onnx_axis_set(call, list, rank);
    onnx_require(call, __builtin_popcount(axes) == rank - in.rank, "it names an axis twice");
    for (int i = 0, next = 0; i < rank && !call->trouble; i++)
        onnx_append(call, &out, axes >> i & 1 ? 1 : in.dims[next++]);
    onnx_set(call, 0, out);
}

int onnx_transposed_axis(struct onnx_call *call, int axis)
{
    struct onnx_list order = onnx_numbers(call, "perm");
    return onnx_axis(call, order.count ? onnx_int_item(call, order, (size_t)axis) : -1 - axis,
                     onnx_input(call, 0)->shape.rank);
}

void onnx_rule_transpose(struct onnx_call *call)
{
    struct onnx_shape in = onnx_input_shape(call, 0), out = in;
    unsigned seen = 0, seen_long = 0;
    call->layout = ONNX_VIEW; /* while only axes of 1 have moved */
    for (int i = 0; i < in.rank; i++) {
        int from = onnx_transposed_axis(call, i);
        onnx_require(call, !(seen >> from & 1), "its perm names axis %d twice", from);
        out.dims[i] = in.dims[from];
        if (in.dims[from] != 1 && seen_long >> from)
            call->layout = ONNX_OPAQUE;
        seen |= 1U << from;
        seen_long |= (unsigned)(in.dims[from] != 1) << from;
    }
    onnx_set(call, 0, out);
}

void onnx_rule_concat(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    int axis = onnx_axis(call, onnx_int(call, "axis", 1), out.rank);
    for (size_t i = 1; i < call->inputs.count; i++) {
        struct onnx_shape next = onnx_input_shape(call, i);
        onnx_require_equal(call, out.rank, next.rank, "the ranks");
        for (int j = 0; j < out.rank; j++)
            if (j != axis)
                onnx_require_equal(call, out.dims[j], next.dims[j], "the other extents");
        onnx_resize(call, &out, axis, out.dims[axis] + next.dims[axis]);
    }
    onnx_set(call, 0, out);
}

void onnx_rule_split(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    struct onnx_list sizes = onnx_argument(call, "split", 1);
    int axis = onnx_axis(call, onnx_int(call, "axis", 0), out.rank);
    int64_t parts = (int64_t)call->outputs.count, left = out.dims[axis];
    int64_t even = (left + parts - 1) / parts;
    for (size_t i = 0; i < call->outputs.count && !call->trouble; i++) {
        onnx_resize(call, &out, axis,
                    sizes.count   ? onnx_int_item(call, sizes, i)
                    : even < left ? even
                                  : left);
        left -= out.dims[axis];
        onnx_require(call, left >= 0, "its parts are longer than the axis");
        onnx_set(call, i, out);
    }
    onnx_require(call, left == 0, "its parts are shorter than the axis");
}

static int64_t clamp_index(int64_t index, int64_t extent, int64_t lowest, int64_t highest)
{
    index += index < 0 ? extent : 0;
    index = index < lowest ? lowest : index;
    return index > highest ? highest : index;
}

struct onnx_slice onnx_slice_of(struct onnx_call *call)
{
    struct onnx_slice slice = {onnx_input_shape(call, 0)};
    struct onnx_list starts = onnx_argument(call, "starts", 1),
                     ends = onnx_argument(call, "ends", 2);
    struct onnx_list axes = onnx_argument(call, "axes", 3), steps = onnx_argument(call, "steps", 4);
    for (int i = 0; i < ONNX_MAX_RANK; i++)
        slice.steps[i] = 1;
    for (size_t i = 0; i < starts.count && !call->trouble; i++) {
        int axis = onnx_nth_axis(call, axes, i, slice.shape.rank);
        int64_t extent = slice.shape.dims[axis],
                step = steps.count ? onnx_int_item(call, steps, i) : 1;
        onnx_require(call, step != 0, "a step is 0");
        int64_t last = step < 0 ? extent - 1 : extent;
        int64_t start = clamp_index(onnx_int_item(call, starts, i), extent, 0, last);
        int64_t end = clamp_index(onnx_int_item(call, ends, i), extent, step < 0 ? -1 : 0, last);
        int64_t distance = step < 0 ? start - end : end - start;
        slice.shape.dims[axis] = step && distance > 0 ? (distance - 1) / llabs(step) + 1 : 0;
        slice.starts[axis] = start;
        slice.steps[axis] = slice.shape.dims[axis] > 1 ? step : 1;
    }
    return slice;
}

void onnx_rule_slice(struct onnx_call *call)
{
    struct onnx_slice slice = onnx_slice_of(call);
    set_perhaps_unchanged(call, slice.shape);
    for (int i = 0; i < slice.shape.rank; i++)
        if (slice.steps[i] < 0)
            call->layout = ONNX_OPAQUE;
}

void onnx_rule_gather(struct onnx_call *call)
{
    struct onnx_shape in = onnx_input_shape(call, 0), indices = onnx_input_shape(call, 1),
                      out = {0};
    int axis = onnx_axis(call, onnx_int(call, "axis", 0), in.rank);
    onnx_append_part(call, &out, &in, 0, axis);
    onnx_append_part(call, &out, &indices, 0, indices.rank);
    onnx_append_part(call, &out, &in, axis + 1, in.rank);
    onnx_set(call, 0, out);
}

void onnx_rule_gather_nd(struct onnx_call *call)
{
    struct onnx_shape in = onnx_input_shape(call, 0), indices = onnx_input_shape(call, 1),
                      out = {0};
    int64_t used =
        onnx_axis(call, onnx_int(call, "batch_dims", 0), in.rank) + onnx_dim(call, 1, -1);
    onnx_require(call, used <= in.rank, "its indices name more axes than the data has");
    onnx_append_part(call, &out, &indices, 0, indices.rank - 1);
    onnx_append_part(call, &out, &in, used < in.rank ? (int)used : in.rank, in.rank);
    onnx_set(call, 0, out);
}

void onnx_rule_expand(struct onnx_call *call)
{
    struct onnx_shape wanted = onnx_shape_from(call, onnx_elements_of(call, 1));
    set_perhaps_unchanged(call, onnx_broadcast(call, onnx_input_shape(call, 0), wanted));
}

void onnx_rule_tile(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    struct onnx_list repeats = onnx_elements_of(call, 1);
    onnx_require_equal(call, out.rank, (int64_t)repeats.count,
                       "the rank and the number of repeats");
    for (int i = 0; i < out.rank; i++)
        onnx_resize(call, &out, i, (__int128)out.dims[i] * onnx_int_item(call, repeats, (size_t)i));
    set_perhaps_unchanged(call, out);
}

void onnx_rule_pad(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    struct onnx_list pads = onnx_argument(call, "pads", 1), axes = onnx_argument(call, "axes", 3);
    size_t count = axes.count ?: (size_t)out.rank;
    onnx_require(call, pads.count == 2 * count, "it has %zu pads for %zu axes", pads.count, count);
    for (size_t i = 0; i < count; i++) {
        int axis = onnx_nth_axis(call, axes, i, out.rank);
        onnx_resize(call, &out, axis,
                    (__int128)out.dims[axis] + onnx_int_item(call, pads, i) +
                        onnx_int_item(call, pads, count + i));
    }
    onnx_set(call, 0, out);
}

void onnx_rule_top_k(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    int axis = onnx_axis(call, onnx_int(call, "axis", -1), out.rank);
    int64_t k = onnx_int_item(call, onnx_argument(call, "k", 1), 0);
    onnx_require(call, k <= out.dims[axis], "k is more than the axis holds");
    onnx_resize(call, &out, axis, k);
    onnx_set(call, 0, out);
    onnx_set(call, 1, out);
}

void onnx_rule_one_hot(struct onnx_call *call)
{
    struct onnx_shape in = onnx_input_shape(call, 0), out = {0};
    int axis = onnx_axis(call, onnx_int(call, "axis", -1), in.rank + 1);
    onnx_append_part(call, &out, &in, 0, axis);
    onnx_append(call, &out, onnx_int_item(call, onnx_elements_of(call, 1), 0));
    onnx_append_part(call, &out, &in, axis, in.rank);
    onnx_set(call, 0, out);
}

void onnx_rule_range(struct onnx_call *call)
{
    onnx_number start = onnx_item(call, onnx_elements_of(call, 0), 0);
    onnx_number distance = onnx_item(call, onnx_elements_of(call, 1), 0) - start;
    onnx_number step = onnx_item(call, onnx_elements_of(call, 2), 0);
    onnx_require(call, step != 0, "its step is 0");
    onnx_number count = step != 0 ? distance / step : 0;
    if (onnx_type_of(onnx_input(call, 0)->type)->kind == ONNX_REAL)
        onnx_round_to(ONNX_DOUBLE, &count);
    struct onnx_shape out = {0};
    onnx_append(call, &out, count > 0 ? onnx_integer(ceill(count)) : 0);
    onnx_set(call, 0, out);
}

void onnx_rule_constant(struct onnx_call *call)
{
    const struct onnx_attribute *value =
        onnx_attribute(call, "value") ?: onnx_attribute(call, "sparse_value");
    if (value && value->tensor) {
        call->outputs.items[0].stored = value->tensor;
        onnx_set_type(call, 0, value->tensor->type);
        onnx_set(call, 0, onnx_shape_from(call, value->tensor->dims));
    } else if (call->attributes.count == 1 &&
               vrs_starts_with(call->attributes.items->name, "value_")) {
        value = call->attributes.items;
        onnx_set_type(call, 0,
                      strstr(value->name, "int")     ? ONNX_INT64
                      : strstr(value->name, "float") ? ONNX_FLOAT
                                                     : ONNX_STRING);
        bool is_list = vrs_ends_with(value->name, "s");
        onnx_set(call, 0, is_list ? ONNX_SHAPE((int64_t)value->numbers.count) : ONNX_SCALAR);
    } else {
        onnx_give_up(call, ONNX_INVALID, "it has no value");
    }
}

void onnx_rule_filled(struct onnx_call *call)
{
    const struct onnx_attribute *value = onnx_attribute(call, "value");
    if (value && value->tensor)
        onnx_set_type(call, 0, value->tensor->type);
    onnx_set(call, 0, onnx_shape_from(call, onnx_argument(call, "shape", 0)));
}

int onnx_shape_bound(struct onnx_call *call, const char *name, int64_t fallback)
{
    int rank = onnx_input(call, 0)->shape.rank;
    return (int)clamp_index(onnx_int(call, name, fallback), rank, 0, rank);
}

void onnx_rule_shape(struct onnx_call *call)
{
    int count = onnx_shape_bound(call, "end", ONNX_MAX_RANK) - onnx_shape_bound(call, "start", 0);
    onnx_set(call, 0, ONNX_SHAPE(count > 0 ? count : 0));
}

void onnx_rule_scalar(struct onnx_call *call)
{
    onnx_set(call, 0, ONNX_SCALAR);
}

void onnx_rule_data_dependent(struct onnx_call *call)
{
    onnx_give_up(call, ONNX_UNKNOWN, "the data that it is run on");
}
