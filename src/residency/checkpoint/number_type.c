#include "residency/checkpoint/number_type.h"

#include "base/common.h"

#include <strings.h>

enum {
    NOT_IN_GGUF = -1
};

static const struct known_type {
    vrs_number_type type;
    int gguf_code;
    bool is_in_safetensors;
    const char *aliases[4];
} known[] = {
    {{"bf16", 1, 2}, 30, true, {"bfloat16"}},
    {{"f16", 1, 2}, 1, true, {"float16", "fp16", "half"}},
    {{"f32", 1, 4}, 0, true, {"float32", "fp32", "float"}},
    {{"f64", 1, 8}, 28, true, {"float64", "fp64", "double"}},
    {{"f8_e4m3", 1, 1}, NOT_IN_GGUF, true, {"float8_e4m3fn", "fp8_e4m3", "fp8", "f8"}},
    {{"f8_e5m2", 1, 1}, NOT_IN_GGUF, true, {"float8_e5m2", "fp8_e5m2"}},
    {{"f8_e8m0", 1, 1}, NOT_IN_GGUF, true, {"float8_e8m0fnu"}},
    {{"f8_e4m3fnuz", 1, 1}, NOT_IN_GGUF, true, {"float8_e4m3fnuz"}},
    {{"f8_e5m2fnuz", 1, 1}, NOT_IN_GGUF, true, {"float8_e5m2fnuz"}},
    {{"f6_e2m3", 4, 3}, NOT_IN_GGUF, true},
    {{"f6_e3m2", 4, 3}, NOT_IN_GGUF, true},
    {{"f4", 2, 1}, NOT_IN_GGUF, true, {"fp4"}},
    {{"c64", 1, 8}, NOT_IN_GGUF, true, {"complex64"}},
    {{"bool", 1, 1}, NOT_IN_GGUF, true},
    {{"i4", 2, 1}, NOT_IN_GGUF, false, {"int4"}},
    {{"i8", 1, 1}, 24, true, {"int8"}},
    {{"i16", 1, 2}, 25, true, {"int16"}},
    {{"i32", 1, 4}, 26, true, {"int32"}},
    {{"i64", 1, 8}, 27, true, {"int64"}},
    {{"u8", 1, 1}, NOT_IN_GGUF, true, {"uint8"}},
    {{"u16", 1, 2}, NOT_IN_GGUF, true, {"uint16"}},
    {{"u32", 1, 4}, NOT_IN_GGUF, true, {"uint32"}},
    {{"u64", 1, 8}, NOT_IN_GGUF, true, {"uint64"}},
    {{"q1_0", 128, 18}, 41},
    {{"q4_0", 32, 18}, 2},
    {{"q4_1", 32, 20}, 3},
    {{"q5_0", 32, 22}, 6},
    {{"q5_1", 32, 24}, 7},
    {{"q8_0", 32, 34}, 8},
    /* As the gguf package writes it. ggml has 36 bytes, and uses the type only in memory. */
    {{"q8_1", 32, 40}, 9},
    {{"q2_k", 256, 84}, 10},
    {{"q3_k", 256, 110}, 11},
    {{"q4_k", 256, 144}, 12},
    {{"q5_k", 256, 176}, 13},
    {{"q6_k", 256, 210}, 14},
    {{"q8_k", 256, 292}, 15},
    {{"iq1_s", 256, 50}, 19},
    {{"iq1_m", 256, 56}, 29},
    {{"iq2_xxs", 256, 66}, 16},
    {{"iq2_xs", 256, 74}, 17},
    {{"iq2_s", 256, 82}, 22},
    {{"iq3_xxs", 256, 98}, 18},
    {{"iq3_s", 256, 110}, 21},
    {{"iq4_nl", 32, 18}, 20},
    {{"iq4_xs", 256, 136}, 23},
    {{"tq1_0", 256, 54}, 34},
    {{"tq2_0", 256, 66}, 35},
    {{"mxfp4", 32, 17}, 39},
    {{"nvfp4", 64, 36}, 40},
};

static bool goes_by(const struct known_type *candidate, const char *name)
{
    for (size_t i = 0; i < VRS_COUNT(candidate->aliases) && candidate->aliases[i]; i++)
        if (strcasecmp(name, candidate->aliases[i]) == 0)
            return true;
    return strcasecmp(name, candidate->type.name) == 0;
}

const vrs_number_type *vrs_number_type_find(const char *name)
{
    if (name && vrs_starts_with(name, "torch."))
        name += strlen("torch.");
    for (size_t i = 0; name && i < VRS_COUNT(known); i++)
        if (goes_by(&known[i], name))
            return &known[i].type;
    return NULL;
}

const vrs_number_type *vrs_number_type_at(size_t index)
{
    return index < VRS_COUNT(known) ? &known[index].type : NULL;
}

uint64_t vrs_number_type_bytes(const vrs_number_type *type, uint64_t value_count)
{
    uint64_t blocks = value_count / type->block_values + (value_count % type->block_values != 0);
    uint64_t bytes;
    return __builtin_mul_overflow(blocks, type->block_bytes, &bytes) ? UINT64_MAX : bytes;
}

const vrs_number_type *vrs_number_type_of_gguf(uint32_t code)
{
    for (size_t i = 0; i < VRS_COUNT(known); i++)
        if (known[i].gguf_code == (int64_t)code)
            return &known[i].type;
    return NULL;
}

const vrs_number_type *vrs_number_type_of_safetensors(const char *name, size_t length)
{
    for (size_t i = 0; i < VRS_COUNT(known); i++)
        if (known[i].is_in_safetensors && strlen(known[i].type.name) == length &&
            strncasecmp(name, known[i].type.name, length) == 0)
            return &known[i].type;
    return NULL;
}
