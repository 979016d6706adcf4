#include "plan/onnx/call.h"

#include <inttypes.h>
#include <stdio.h>

void onnx_give_up(struct onnx_call *call, enum onnx_trouble trouble, const char *format, ...)
{
    if (call->trouble)
        return;
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    call->trouble = trouble;
    call->why = onnx_format(call->file, "%s", text);
}

bool onnx_has_input(const struct onnx_call *call, size_t index)
{
    return index < call->inputs.count && call->inputs.items[index];
}

const struct onnx_value *onnx_input(struct onnx_call *call, size_t index)
{
    static const struct onnx_value absent = {"", ONNX_FLOAT};
    if (onnx_has_input(call, index))
        return call->inputs.items[index];
    onnx_give_up(call, ONNX_INVALID, "it lacks input %zu", index);
    return &absent;
}

struct onnx_shape onnx_input_shape(struct onnx_call *call, size_t index)
{
    return onnx_input(call, index)->shape;
}

int onnx_axis(struct onnx_call *call, int64_t axis, int rank)
{
    onnx_require(call, rank <= ONNX_MAX_RANK, "its result has more than the limit of %d axes",
                 ONNX_MAX_RANK);
    onnx_require(call, axis >= -rank && axis < rank, "a tensor of rank %d has no axis %" PRId64,
                 rank, axis);
    return call->trouble ? 0 : (int)(axis < 0 ? axis + rank : axis);
}

int64_t onnx_dim(struct onnx_call *call, size_t index, int64_t axis)
{
    const struct onnx_shape *shape = &onnx_input(call, index)->shape;
    return shape->dims[onnx_axis(call, axis, shape->rank)];
}

const struct onnx_attribute *onnx_attribute(const struct onnx_call *call, const char *name)
{
    vrs_array_each(attribute, &call->attributes)
        if (strcmp(attribute->name, name) == 0)
            return attribute;
    return NULL;
}

struct onnx_list onnx_numbers(const struct onnx_call *call, const char *name)
{
    const struct onnx_attribute *attribute = onnx_attribute(call, name);
    return attribute ? attribute->numbers : (struct onnx_list){0};
}

int64_t onnx_int(const struct onnx_call *call, const char *name, int64_t fallback)
{
    struct onnx_list list = onnx_numbers(call, name);
    return list.count ? onnx_integer(list.items[0]) : fallback;
}

int64_t onnx_positive(struct onnx_call *call, const char *name, int64_t fallback)
{
    int64_t value = onnx_int(call, name, fallback);
    onnx_require(call, value > 0 && value <= INT32_MAX, "its %s is missing or out of range", name);
    return call->trouble ? 1 : value;
}

bool onnx_text_is(const struct onnx_call *call, const char *name, const char *text)
{
    const struct onnx_attribute *attribute = onnx_attribute(call, name);
    return attribute && strcmp(attribute->text, text) == 0;
}

/* NULL, or why the elements cannot be known. */
static const char *fold(struct onnx_file *file, struct onnx_value *value, int depth)
{
    struct onnx_call *maker = value->maker;
    size_t count = (size_t)onnx_elements(&value->shape);
    const char *name = value->name;
    if (!count)
        return NULL;
    if (value->role == VRS_ONNX_INPUT)
        return onnx_format(file, "the contents of the input '%s'", name);
    if (!value->stored && (value->is_declared || !maker->known->fold))
        return onnx_format(file, "the contents of '%s', which %s computes in the run", name,
                           maker->node->op);
    if (count > ONNX_MAX_FOLDED_ELEMENTS || depth > ONNX_MAX_FOLD_DEPTH ||
        onnx_type_of(value->type)->kind == ONNX_UNFOLDED)
        return onnx_format(file, "the contents of '%s', which is beyond the limits of folding",
                           name);
    onnx_number *elements = onnx_alloc(file, count, sizeof *elements);
    if (!elements)
        return "";
    value->elements = elements;
    if (value->stored) {
        const char *why = onnx_load(file, value->stored, count, elements);
        return why ? onnx_format(file, "the constant '%s', which %s", name, why) : NULL;
    }
    maker->fold_depth = depth;
    maker->known->fold(maker, value, elements);
    if (maker->trouble)
        return maker->trouble == ONNX_UNKNOWN ? maker->why
                                              : onnx_format(file, "'%s', whose %s fails: %s", name,
                                                            maker->node->op, maker->why);
    for (size_t i = 0; i < count; i++)
        if (!onnx_round_to(value->type, &elements[i]))
            return onnx_format(file, "'%s', which overflows or is divided by zero", name);
    return NULL;
}

struct onnx_list onnx_elements_of(struct onnx_call *call, size_t index)
{
    onnx_input(call, index);
    if (call->trouble)
        return (struct onnx_list){0};
    struct onnx_value *value = call->inputs.items[index];
    if (!value->is_folded)
        value->why_unknown = fold(call->file, value, call->fold_depth + 1);
    value->is_folded = true;
    if (!value->why_unknown)
        return (struct onnx_list){value->elements, (size_t)onnx_elements(&value->shape)};
    call->trouble = ONNX_UNKNOWN;
    call->why = value->why_unknown;
    return (struct onnx_list){0};
}

struct onnx_list onnx_argument(struct onnx_call *call, const char *name, size_t index)
{
    return onnx_has_input(call, index) ? onnx_elements_of(call, index) : onnx_numbers(call, name);
}

onnx_number onnx_item(struct onnx_call *call, struct onnx_list list, size_t index)
{
    if (index < list.count)
        return list.items[index];
    onnx_give_up(call, ONNX_INVALID, "an argument has %zu values, which is too few", list.count);
    return 1;
}

int64_t onnx_int_item(struct onnx_call *call, struct onnx_list list, size_t index)
{
    return onnx_integer(onnx_item(call, list, index));
}

void onnx_resize(struct onnx_call *call, struct onnx_shape *shape, int axis, __int128 extent)
{
    onnx_require(call, extent >= 0, "axis %d of its result would be negative", axis);
    onnx_require(call, extent <= ONNX_MAX_ELEMENTS, "its result has more than 2^56 elements");
    if (!call->trouble)
        shape->dims[axis] = (int64_t)extent;
}

void onnx_append(struct onnx_call *call, struct onnx_shape *shape, __int128 extent)
{
    int axis = onnx_axis(call, shape->rank, shape->rank + 1);
    onnx_resize(call, shape, axis, extent);
    shape->rank += !call->trouble;
}

void onnx_append_part(struct onnx_call *call, struct onnx_shape *shape,
                      const struct onnx_shape *from, int first, int end)
{
    for (int i = first; i < end; i++)
        onnx_append(call, shape, from->dims[i]);
}

struct onnx_shape onnx_shape_from(struct onnx_call *call, struct onnx_list extents)
{
    struct onnx_shape shape = {0};
    for (size_t i = 0; i < extents.count && !call->trouble; i++)
        onnx_append(call, &shape, onnx_integer(extents.items[i]));
    return shape;
}

struct onnx_shape onnx_broadcast(struct onnx_call *call, struct onnx_shape a, struct onnx_shape b)
{
    struct onnx_shape out = a.rank >= b.rank ? a : b;
    const struct onnx_shape *other = a.rank >= b.rank ? &b : &a;
    for (int i = 0; i < other->rank; i++) {
        int64_t *extent = &out.dims[out.rank - other->rank + i];
        if (*extent == 1)
            *extent = other->dims[i];
        onnx_require(call, other->dims[i] == 1 || other->dims[i] == *extent,
                     "%s and %s do not broadcast", onnx_shape_text(&a).text,
                     onnx_shape_text(&b).text);
    }
    return out;
}

int64_t onnx_divide(struct onnx_call *call, int64_t extent, int64_t parts)
{
    if (parts > 0 && extent % parts == 0)
        return extent / parts;
    onnx_give_up(call, ONNX_INVALID, "%" PRId64 " does not divide by %" PRId64, extent, parts);
    return 1;
}

void onnx_require_equal(struct onnx_call *call, int64_t a, int64_t b, const char *what)
{
    onnx_require(call, a == b, "%s differ (%" PRId64 " and %" PRId64 ")", what, a, b);
}

void onnx_set(struct onnx_call *call, size_t index, struct onnx_shape shape)
{
    if (index < call->outputs.count)
        call->outputs.items[index].shape = shape;
}

void onnx_set_type(struct onnx_call *call, size_t index, int64_t type)
{
    if (index < call->outputs.count)
        call->outputs.items[index].type = type;
}
