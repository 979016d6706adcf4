/* Operators over the spatial axes of [batch, channels, ...]. */
#include "plan/onnx/rules.h"

#include <math.h>

/* A kernel, along one spatial axis. */
struct window {
    int64_t reach, stride, pad_before, pads;
};

static int64_t setting(struct onnx_call *call, const char *name, int index, int64_t lowest)
{
    struct onnx_list list = onnx_numbers(call, name);
    int64_t value = list.count ? onnx_int_item(call, list, (size_t)index) : lowest;
    onnx_require(call, value >= lowest && value <= INT32_MAX, "its %s are out of range", name);
    return call->trouble ? lowest : value;
}

static bool pads_to_same(const struct onnx_call *call)
{
    return onnx_text_is(call, "auto_pad", "SAME_UPPER") ||
           onnx_text_is(call, "auto_pad", "SAME_LOWER");
}

static struct window window_of(struct onnx_call *call, int index, int count, int64_t kernel)
{
    onnx_require(call, kernel > 0 && kernel <= INT32_MAX, "its kernel is out of range");
    struct window window = {
        .reach = call->trouble ? 1 : (kernel - 1) * setting(call, "dilations", index, 1) + 1,
        .stride = setting(call, "strides", index, 1),
    };
    if (!onnx_text_is(call, "auto_pad", "VALID")) {
        window.pad_before = setting(call, "pads", index, 0);
        window.pads = window.pad_before + setting(call, "pads", count + index, 0);
    }
    return window;
}

static int64_t positions(struct onnx_call *call, struct window window, int64_t extent)
{
    if (pads_to_same(call))
        return (extent + window.stride - 1) / window.stride;
    bool rounds_up = onnx_int(call, "ceil_mode", 0);
    int64_t room = extent + window.pads - window.reach + (rounds_up ? window.stride - 1 : 0);
    onnx_require(call, room >= 0, "its kernel is larger than its input");
    int64_t last = room / window.stride;
    /* A window that would start in the padding after the input is dropped. */
    return rounds_up && last * window.stride >= extent + window.pad_before ? last : last + 1;
}

static struct onnx_shape image_of(struct onnx_call *call)
{
    struct onnx_shape image = onnx_input_shape(call, 0);
    onnx_require(call, image.rank >= 3, "its input has no spatial axis");
    return image;
}

void onnx_rule_conv(struct onnx_call *call)
{
    struct onnx_shape out = image_of(call), weights = onnx_input_shape(call, call->known->operand);
    onnx_require_equal(call, out.rank, weights.rank, "the ranks of input and weights");
    onnx_require_equal(call, onnx_divide(call, out.dims[1], onnx_positive(call, "group", 1)),
                       weights.dims[1], "the channels of input and weights");
    out.dims[1] = weights.dims[0];
    for (int i = 2; i < out.rank; i++)
        onnx_resize(
            call, &out, i,
            positions(call, window_of(call, i - 2, out.rank - 2, weights.dims[i]), out.dims[i]));
    onnx_set(call, 0, out);
}

static struct window pool_window(struct onnx_call *call, int axis, int rank)
{
    int64_t kernel = onnx_int_item(call, onnx_numbers(call, "kernel_shape"), (size_t)axis - 2);
    return window_of(call, axis - 2, rank - 2, kernel);
}

void onnx_rule_pool(struct onnx_call *call)
{
    struct onnx_shape out = image_of(call);
    if (onnx_int(call, "channels_last", 0))
        onnx_give_up(call, ONNX_UNKNOWN, "channels_last, for which there is no rule");
    for (int i = 2; i < out.rank; i++)
        onnx_resize(call, &out, i, positions(call, pool_window(call, i, out.rank), out.dims[i]));
    onnx_set(call, 0, out);
    onnx_set(call, 1, out);
}

static __int128 spread(struct window window, int64_t extent)
{
    return (__int128)window.stride * (extent - 1) + window.reach - window.pads;
}

void onnx_rule_conv_transpose(struct onnx_call *call)
{
    struct onnx_shape out = image_of(call), weights = onnx_input_shape(call, 1);
    struct onnx_list wanted = onnx_numbers(call, "output_shape");
    onnx_require_equal(call, out.rank, weights.rank, "the ranks of input and weights");
    onnx_require_equal(call, out.dims[1], weights.dims[0], "the channels of input and weights");
    onnx_resize(call, &out, 1, (__int128)weights.dims[1] * onnx_positive(call, "group", 1));
    for (int i = 2; i < out.rank; i++) {
        struct window window = window_of(call, i - 2, out.rank - 2, weights.dims[i]);
        __int128 extent = spread(window, out.dims[i]) + setting(call, "output_padding", i - 2, 0);
        __int128 same = (__int128)out.dims[i] * window.stride;
        if (wanted.count)
            extent = onnx_int_item(call, wanted, wanted.count - (size_t)(out.rank - i));
        else if (pads_to_same(call) && same < extent)
            extent = same;
        onnx_resize(call, &out, i, extent);
    }
    onnx_set(call, 0, out);
}

void onnx_rule_unpool(struct onnx_call *call)
{
    struct onnx_shape out = image_of(call);
    for (int i = 2; i < out.rank; i++)
        onnx_resize(call, &out, i, spread(pool_window(call, i, out.rank), out.dims[i]));
    onnx_set(call, 0,
             onnx_has_input(call, 2) ? onnx_shape_from(call, onnx_elements_of(call, 2)) : out);
}

/* Runtimes scale in single precision, and the last bit decides: 10 * 0.7f is 7. */
static float scaled(int64_t extent, onnx_number scale)
{
    return (float)extent * (float)scale;
}

static struct onnx_shape resized_to(struct onnx_call *call, struct onnx_list sizes)
{
    struct onnx_shape in = onnx_input_shape(call, 0), out = in;
    struct onnx_list axes = onnx_numbers(call, "axes");
    bool shrinks = onnx_text_is(call, "keep_aspect_ratio_policy", "not_larger");
    bool grows = onnx_text_is(call, "keep_aspect_ratio_policy", "not_smaller");
    size_t count = axes.count ?: (size_t)in.rank;
    float common = NAN;
    for (size_t i = 0; i < count; i++) {
        int axis = onnx_nth_axis(call, axes, i, in.rank);
        onnx_resize(call, &out, axis, onnx_int_item(call, sizes, i));
        common =
            (shrinks ? fminf : fmaxf)(common, (float)out.dims[axis] / (float)(in.dims[axis] ?: 1));
    }
    for (size_t i = 0; i < count && (shrinks || grows); i++) {
        int axis = onnx_nth_axis(call, axes, i, in.rank);
        onnx_resize(call, &out, axis, onnx_integer(roundf(scaled(in.dims[axis], common))));
    }
    return out;
}

void onnx_rule_resize(struct onnx_call *call)
{
    struct onnx_list sizes = onnx_argument(call, "sizes", 3), axes = onnx_numbers(call, "axes");
    if (sizes.count) {
        onnx_set(call, 0, resized_to(call, sizes));
        return;
    }
    struct onnx_shape out = onnx_input_shape(call, 0);
    struct onnx_list scales = onnx_argument(call, "scales", call->inputs.count > 2 ? 2 : 1);
    for (size_t i = 0; i < (axes.count ?: (size_t)out.rank); i++) {
        int axis = onnx_nth_axis(call, axes, i, out.rank);
        onnx_resize(call, &out, axis,
                    onnx_integer(scaled(out.dims[axis], onnx_item(call, scales, i))));
    }
    onnx_set(call, 0, out);
}

void onnx_rule_crop_or_pad(struct onnx_call *call)
{
    onnx_set(call, 0, resized_to(call, onnx_elements_of(call, 1)));
}

static void move_blocks(struct onnx_call *call, bool to_space)
{
    struct onnx_shape out = image_of(call);
    int64_t block = onnx_positive(call, "blocksize", 0);
    for (int i = 2; i < out.rank; i++) {
        int grows = to_space ? i : 1, shrinks = to_space ? 1 : i;
        onnx_resize(call, &out, grows, (__int128)out.dims[grows] * block);
        onnx_resize(call, &out, shrinks, onnx_divide(call, out.dims[shrinks], block));
    }
    onnx_set(call, 0, out);
}

void onnx_rule_depth_to_space(struct onnx_call *call)
{
    move_blocks(call, true);
}

void onnx_rule_space_to_depth(struct onnx_call *call)
{
    move_blocks(call, false);
}

void onnx_rule_grid_sample(struct onnx_call *call)
{
    struct onnx_shape out = image_of(call);
    for (int i = 2; i < out.rank; i++)
        out.dims[i] = onnx_dim(call, 1, i - 1);
    onnx_set(call, 0, out);
}

void onnx_rule_affine_grid(struct onnx_call *call)
{
    struct onnx_shape image = onnx_shape_from(call, onnx_elements_of(call, 1));
    struct onnx_shape out = ONNX_SHAPE(image.dims[0]);
    onnx_append_part(call, &out, &image, 2, image.rank);
    onnx_append(call, &out, image.rank - 2);
    onnx_set(call, 0, out);
}

void onnx_rule_roi_align(struct onnx_call *call)
{
    onnx_set(call, 0,
             ONNX_SHAPE(onnx_dim(call, 1, 0), onnx_dim(call, 0, 1),
                        onnx_positive(call, "output_height", 1),
                        onnx_positive(call, "output_width", 1)));
}

void onnx_rule_columns_to_image(struct onnx_call *call)
{
    struct onnx_shape image = onnx_shape_from(call, onnx_elements_of(call, 1));
    struct onnx_shape block = onnx_shape_from(call, onnx_elements_of(call, 2));
    struct onnx_shape out = ONNX_SHAPE(
        onnx_dim(call, 0, 0), onnx_divide(call, onnx_dim(call, 0, 1), onnx_elements(&block)));
    onnx_append_part(call, &out, &image, 0, image.rank);
    onnx_set(call, 0, out);
}
