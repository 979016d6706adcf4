#include "plan/onnx/types.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const struct onnx_type types[] = {
    [1] = {"float", VRS_F32, 32, ONNX_REAL, 24},
    [2] = {"uint8", VRS_U8, 8, ONNX_UNSIGNED},
    [3] = {"int8", VRS_I8, 8, ONNX_SIGNED},
    [4] = {"uint16", VRS_U16, 16, ONNX_UNSIGNED},
    [5] = {"int16", VRS_I16, 16, ONNX_SIGNED},
    [6] = {"int32", VRS_I32, 32, ONNX_SIGNED},
    [7] = {"int64", VRS_I64, 64, ONNX_SIGNED},
    [9] = {"bool", VRS_BOOL, 8, ONNX_UNSIGNED},
    [10] = {"float16", VRS_F16, 16, ONNX_REAL, 11},
    [11] = {"double", VRS_F64, 64, ONNX_REAL, 53},
    [12] = {"uint32", VRS_U32, 32, ONNX_UNSIGNED},
    [13] = {"uint64", VRS_U64, 64, ONNX_UNSIGNED},
    [14] = {"complex64", VRS_C64, 64},
    [15] = {"complex128", VRS_C128, 128},
    [16] = {"bfloat16", VRS_BF16, 16, ONNX_REAL, 8},
    [17] = {"float8e4m3fn", VRS_F8, 8},
    [18] = {"float8e4m3fnuz", VRS_F8, 8},
    [19] = {"float8e5m2", VRS_F8, 8},
    [20] = {"float8e5m2fnuz", VRS_F8, 8},
    [21] = {"uint4", VRS_U4, 4},
    [22] = {"int4", VRS_I4, 4},
    [23] = {"float4e2m1", VRS_F4, 4},
    [24] = {"float8e8m0", VRS_F8, 8},
    [25] = {"uint2", VRS_U2, 2},
    [26] = {"int2", VRS_I2, 2},
    [27] = {"float6e2m3", VRS_F6, 6},
    [28] = {"float6e3m2", VRS_F6, 6},
};

const struct onnx_type *onnx_type_of(int64_t code)
{
    return (uint64_t)code < VRS_COUNT(types) && types[code].name ? &types[code] : NULL;
}

static int exponent_bias(const struct onnx_type *type)
{
    return (1 << ((int)type->bits - type->precision_bits - 1)) - 1;
}

static onnx_number decode_real(const struct onnx_type *type, uint64_t bits)
{
    int fraction_bits = type->precision_bits - 1, bias = exponent_bias(type);
    uint64_t unit = (uint64_t)1 << fraction_bits, fraction = bits & (unit - 1);
    int exponent = (int)(bits >> fraction_bits & (uint64_t)(2 * bias + 1));
    onnx_number size = fraction ? NAN : INFINITY;
    if (exponent <= 2 * bias)
        size = ldexpl(fraction + (exponent ? unit : 0), (exponent ?: 1) - bias - fraction_bits);
    return bits >> (type->bits - 1) & 1 ? -size : size;
}

onnx_number onnx_decode(int64_t type, uint64_t bits)
{
    unsigned spare = 64 - types[type].bits;
    if (types[type].kind == ONNX_REAL)
        return decode_real(&types[type], bits);
    if (types[type].kind == ONNX_SIGNED)
        return (int64_t)(bits << spare) >> spare;
    return bits << spare >> spare;
}

bool onnx_round_to(int64_t type, onnx_number *number)
{
    const struct onnx_type *to = &types[type];
    if (type == ONNX_BOOL) {
        *number = *number != 0;
        return true;
    }
    if (to->kind == ONNX_REAL) {
        if (!isfinite(*number))
            return true;
        int exponent, bias = exponent_bias(to);
        frexpl(*number, &exponent);
        int step = (exponent > 2 - bias ? exponent : 2 - bias) - to->precision_bits;
        *number = ldexpl(rintl(ldexpl(*number, -step)), step);
        return fabsl(*number) < ldexpl(1, bias + 1);
    }
    onnx_number span = ldexpl(1, (int)to->bits), lowest = to->kind == ONNX_SIGNED ? -span / 2 : 0;
    *number = truncl(*number);
    return *number >= lowest && *number < lowest + span;
}

int64_t onnx_integer(onnx_number number)
{
    if (number >= INT64_MAX)
        return INT64_MAX;
    return number > -INT64_MAX ? (int64_t)number : -INT64_MAX;
}

int64_t onnx_product(const struct onnx_shape *shape, int first, int end)
{
    int64_t product = 1;
    bool is_empty = false;
    for (int i = first; i < end; i++) {
        is_empty |= shape->dims[i] == 0;
        if (shape->dims[i] < 0 || __builtin_mul_overflow(product, shape->dims[i] ?: 1, &product))
            return -1;
    }
    if (product > ONNX_MAX_ELEMENTS)
        return -1;
    return is_empty ? 0 : product;
}

struct onnx_shape_text onnx_shape_text(const struct onnx_shape *shape)
{
    struct onnx_shape_text out = {"["};
    char *at = out.text + 1;
    for (int i = 0; i < shape->rank; i++)
        at += sprintf(at, "%s%" PRId64, i ? ", " : "", shape->dims[i]);
    *at = ']';
    return out;
}
