#include "engine.h"

#include "unit.h"

#include <math.h>

double narrow(vrs_dtype dtype, double value)
{
    value = fmod(value, 1009);
    if (dtype == VRS_U4)
        return (double)((int64_t)value & 15);
    return dtype == VRS_F32 ? (float)value : value;
}

double apply(uint64_t op, double a, double b, double c)
{
    switch (op) {
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case MULTIPLY:
        return a * b;
    case NEGATE:
        return -a;
    case SELECT:
        return a > 3 ? b : c;
    default:
        return a;
    }
}

static int64_t offset_of(const vrs_tensor *tensor, uint64_t index)
{
    int64_t offset = 0;
    for (size_t axis = tensor->layout.rank; axis-- > 0; index /= tensor->layout.shape[axis])
        offset += (int64_t)(index % tensor->layout.shape[axis]) * tensor->layout.strides[axis];
    return offset;
}

double load(const vrs_tensor *tensor, uint64_t index)
{
    int64_t offset = offset_of(tensor, index), bit = offset * 4 + tensor->bit_offset;
    if (tensor->layout.dtype == VRS_U4)
        return ((const uint8_t *)tensor->data)[bit >> 3] >> (bit & 7) & 15;
    return tensor->layout.dtype == VRS_F32 ? ((const float *)tensor->data)[offset]
                                           : ((const double *)tensor->data)[offset];
}

void store(const vrs_tensor *tensor, uint64_t index, double value)
{
    int64_t offset = offset_of(tensor, index), bit = offset * 4 + tensor->bit_offset;
    value = narrow(tensor->layout.dtype, value);
    if (tensor->layout.dtype == VRS_U4) {
        uint8_t *byte = (uint8_t *)tensor->data + (bit >> 3);
        *byte = (uint8_t)((*byte & ~(15 << (bit & 7))) | (int)value << (bit & 7));
    } else if (tensor->layout.dtype == VRS_F32) {
        ((float *)tensor->data)[offset] = (float)value;
    } else {
        ((double *)tensor->data)[offset] = value;
    }
}

static double chain(const vrs_step *step, uint64_t index)
{
    double value = load(step->inputs[0], index);
    for (size_t i = 0; i < step->operation_count; i++) {
        const vrs_operation *operation = step->operations[i];
        double b = step->input_count > 1 ? load(step->inputs[1], index) : operation->scalar;
        double c = step->input_count > 2 ? load(step->inputs[2], index) : 0;
        value = narrow(operation->dtype, apply(operation->op, value, b, c));
    }
    return value;
}

static double dot(const vrs_step *step, uint64_t index)
{
    const vrs_layout *a = &step->inputs[0]->layout, *b = &step->inputs[1]->layout;
    uint64_t m = a->shape[a->rank - 2], k = a->shape[a->rank - 1], n = b->shape[b->rank - 1];
    double sum = 0;
    for (uint64_t i = 0; i < k; i++)
        sum += load(step->inputs[0], index / n * k + i) *
               load(step->inputs[1], (index / n / m * k + i) * n + index % n);
    return sum;
}

static double reduce(const vrs_step *step, uint64_t index)
{
    const vrs_layout *from = &step->inputs[0]->layout;
    double sum = 0;
    for (uint64_t i = 0; i < step->inputs[0]->element_count; i++) {
        uint64_t target = 0, scale = 1, rest = i;
        for (size_t axis = from->rank; axis-- > 0; rest /= from->shape[axis]) {
            if (!(step->operations[0]->axes >> axis & 1)) {
                target += rest % from->shape[axis] * scale;
                scale *= from->shape[axis];
            }
        }
        sum += target == index ? load(step->inputs[0], i) : 0;
    }
    return sum;
}

static double reverse(const vrs_step *step, uint64_t index)
{
    if (step->workspace_bytes) /* which spoils any tensor that shares it */
        memset(step->workspace, 0x5a, step->workspace_bytes);
    double value = load(step->inputs[0], step->inputs[0]->element_count - 1 - index);
    for (size_t input = 1; input < step->input_count; input++)
        for (uint64_t i = 0; i < step->inputs[input]->element_count; i++)
            value += load(step->inputs[input], i);
    return value;
}

vrs_status compute(void *context __attribute__((unused)), const vrs_step *step)
{
    static double (*const elements[])(const vrs_step *, uint64_t) = {
        [VRS_STEP_ELEMENTWISE] = chain, [VRS_STEP_COPY] = chain,     [VRS_STEP_MATMUL] = dot,
        [VRS_STEP_REDUCE] = reduce,     [VRS_STEP_OPAQUE] = reverse,
    };
    for (size_t output = 0; output < step->output_count; output++) {
        assert_true(step->outputs[output]->is_contiguous);
        for (uint64_t i = 0; i < step->outputs[output]->element_count; i++)
            store(step->outputs[output], i, elements[step->kind](step, i) + (double)output);
    }
    return VRS_OK;
}
