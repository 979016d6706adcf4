#include "plan/graph/layout.h"

#include <inttypes.h>

static const struct {
    const char *name;
    unsigned bits;
} dtypes[] = {
    [VRS_F64] = {"f64", 64},   [VRS_F32] = {"f32", 32},    [VRS_F16] = {"f16", 16},
    [VRS_BF16] = {"bf16", 16}, [VRS_F8] = {"f8", 8},       [VRS_F6] = {"f6", 6},
    [VRS_F4] = {"f4", 4},      [VRS_I64] = {"i64", 64},    [VRS_I32] = {"i32", 32},
    [VRS_I16] = {"i16", 16},   [VRS_I8] = {"i8", 8},       [VRS_I4] = {"i4", 4},
    [VRS_I2] = {"i2", 2},      [VRS_U64] = {"u64", 64},    [VRS_U32] = {"u32", 32},
    [VRS_U16] = {"u16", 16},   [VRS_U8] = {"u8", 8},       [VRS_U4] = {"u4", 4},
    [VRS_U2] = {"u2", 2},      [VRS_U1] = {"u1", 1},       [VRS_BOOL] = {"bool", 8},
    [VRS_C64] = {"c64", 64},   [VRS_C128] = {"c128", 128},
};

unsigned vrs_dtype_bits(vrs_dtype dtype)
{
    return (size_t)dtype < VRS_COUNT(dtypes) ? dtypes[dtype].bits : 0;
}

const char *vrs_dtype_name(vrs_dtype dtype)
{
    return (size_t)dtype < VRS_COUNT(dtypes) ? dtypes[dtype].name : NULL;
}

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

bool vrs_layout_count(const vrs_layout *layout, uint64_t *element_count)
{
    uint64_t most = VRS_MAX_TENSOR_BITS / vrs_max(vrs_dtype_bits(layout->dtype), 1);
    uint64_t count = 1, span = 0;
    bool is_empty = false;
    for (size_t axis = 0; axis < layout->rank; axis++) {
        /* An empty axis does not excuse the others: strides are made of them. */
        uint64_t length = vrs_max(layout->shape[axis], 1), reach = 0;
        is_empty |= !layout->shape[axis];
        if (__builtin_mul_overflow(count, length, &count) ||
            (layout->strides &&
             __builtin_mul_overflow(magnitude(layout->strides[axis]), length - 1, &reach)))
            return false;
        span = vrs_saturating_add(span, reach);
    }
    *element_count = is_empty ? 0 : count;
    return count <= most && span <= most;
}

void vrs_contiguous_strides(size_t rank, const uint64_t *shape, int64_t *out)
{
    uint64_t stride = 1;
    for (size_t axis = rank; axis-- > 0;) {
        out[axis] = (int64_t)stride;
        stride *= vrs_max(shape[axis], 1);
    }
}

bool vrs_strides_agree(const vrs_layout *layout, const int64_t *strides)
{
    bool agree = true;
    for (size_t axis = 0; axis < layout->rank; axis++) {
        if (!layout->shape[axis])
            return true;
        agree &= layout->shape[axis] == 1 || layout->strides[axis] == strides[axis];
    }
    return agree;
}

bool vrs_broadcast_together(size_t other_rank, const uint64_t *other, size_t *rank,
                            uint64_t shape[VRS_TENSOR_MAX_RANK])
{
    for (size_t back = 1; back <= other_rank; back++) {
        uint64_t *length = &shape[VRS_TENSOR_MAX_RANK - back], theirs = other[other_rank - back];
        if (back > *rank || *length == 1)
            *length = theirs;
        else if (theirs != 1 && theirs != *length)
            return false;
    }
    *rank = vrs_max(*rank, other_rank);
    return true;
}

bool vrs_reshaped_strides(const vrs_layout *from, size_t rank, const uint64_t *shape, int64_t *out)
{
    /* From the last axis, each new one is cut from a run of evenly spaced elements. An old axis can
     * lengthen the run only if it goes on where the run ends. */
    size_t unused = from->rank;
    uint64_t run_length = 1;
    int64_t stride = 1;
    for (size_t axis = rank; axis-- > 0;) {
        while (run_length % shape[axis]) {
            unused--;
            if (from->shape[unused] == 1)
                continue;
            if (run_length == 1)
                stride = from->strides[unused];
            else if (from->strides[unused] != stride * (int64_t)run_length)
                return false;
            run_length *= from->shape[unused];
        }
        out[axis] = stride;
        stride *= (int64_t)shape[axis];
        run_length /= shape[axis];
    }
    return true;
}

struct vrs_layout_label vrs_layout_label(const vrs_layout *layout)
{
    struct vrs_layout_label label;
    char *end = label.text + sprintf(label.text, "%s[", vrs_dtype_name(layout->dtype) ?: "");
    for (size_t axis = 0; axis < vrs_min(layout->rank, VRS_TENSOR_MAX_RANK); axis++)
        end += sprintf(end, "%s%" PRIu64, axis ? "," : "", layout->shape[axis]);
    memcpy(end, "]", sizeof "]");
    return label;
}

struct vrs_layout_label vrs_tensor_label(const vrs_tensor *tensor)
{
    if (!tensor->name)
        return vrs_layout_label(&tensor->layout);
    struct vrs_layout_label label;
    snprintf(label.text, sizeof label.text, "'%.200s' (%.800s)", tensor->name,
             LAYOUT(&tensor->layout));
    return label;
}
