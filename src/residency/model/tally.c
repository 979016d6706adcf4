#include "residency/model/tally.h"

#include "base/error.h"

#include <inttypes.h>

enum {
    LAYER_PARTS = 1 << VRS_PART_ATTENTION | 1 << VRS_PART_MLP | 1 << VRS_PART_EXPERTS,
    MAX_BITS = 16,
};

static struct vrs_quantization bitsandbytes(struct vrs_section keys)
{
    if (!vrs_setting_flag(keys, "load_in_4bit|_load_in_4bit"))
        return (struct vrs_quantization){.value_bits = 8, .scale_bits = 32, .block_rows = 1};
    /* A scale for each 64 values: a float, or a byte with a float for each 256 of those. */
    if (vrs_setting_flag(keys, "bnb_4bit_use_double_quant"))
        return (struct vrs_quantization){NULL, 4, 8 * 256 + 32, 256, 64};
    return (struct vrs_quantization){NULL, 4, 32, 1, 64};
}

static uint64_t group_size(struct vrs_section keys)
{
    const char *key = "group_size|q_group_size";
    return vrs_same_text(vrs_setting_text(keys, key), "-1") ? 0 : vrs_setting_size(keys, key);
}

static struct vrs_quantization compressed_tensors(struct vrs_section keys)
{
    struct vrs_section weights = vrs_section_child(keys, "config_groups.group_0.weights");
    if (vrs_setting(keys, "config_groups.group_1"))
        return (struct vrs_quantization){0};
    uint64_t bits = vrs_setting_size(weights, "num_bits");
    if (vrs_setting(weights, "block_structure"))
        return (struct vrs_quantization){NULL, bits, 16,
                                         vrs_setting_size_at(weights, "block_structure", 0),
                                         vrs_setting_size_at(weights, "block_structure", 1)};
    bool is_fp4 = bits == 4 && vrs_same_text(vrs_setting_text(weights, "type"), "float");
    return (struct vrs_quantization){NULL, bits, is_fp4 ? 8 : 16, 1, group_size(weights)};
}

/* value_bits is 0 if the method is unknown. */
static struct vrs_quantization scheme_of(const char *method, struct vrs_section keys)
{
    if (vrs_is_one_of(method, "fp8"))
        return (struct vrs_quantization){"fp8", 8, 32,
                                         vrs_setting_size_at(keys, "weight_block_size", 0),
                                         vrs_setting_size_at(keys, "weight_block_size", 1)};
    if (vrs_is_one_of(method, "mxfp4"))
        return (struct vrs_quantization){"mxfp4", 4, 8, 1, 32, .parts = 1 << VRS_PART_EXPERTS};
    if (vrs_is_one_of(method, "bitsandbytes"))
        return bitsandbytes(keys);
    if (vrs_is_one_of(method, "compressed-tensors"))
        return compressed_tensors(keys);
    if (!vrs_is_one_of(method, "gptq|awq"))
        return (struct vrs_quantization){0};
    uint64_t bits = vrs_setting_size(keys, "bits|w_bit");
    return (struct vrs_quantization){NULL,
                                     bits,
                                     16 + bits,
                                     1,
                                     group_size(keys),
                                     vrs_is_one_of(method, "gptq") ? sizeof(int32_t) : 0};
}

static bool spares_attention(struct vrs_section keys)
{
    const struct vrs_setting *spared =
        vrs_setting(keys, "modules_to_not_convert|llm_int8_skip_modules|ignore");
    for (size_t i = 0; spared && i < spared->count; i++)
        if (vrs_ends_with(spared->items[i], "self_attn") ||
            vrs_ends_with(spared->items[i], "self_attn.*"))
            return true;
    return false;
}

static void read_quantization(struct vrs_weight_tally *tally, struct vrs_section keys)
{
    struct vrs_arena *arena = &tally->model->arena;
    const char *method = vrs_setting_text(keys, "quant_method")
                             ?: vrs_setting(keys, "load_in_4bit|load_in_8bit") ? "bitsandbytes"
                                                                               : "unnamed";
    tally->model->info.quantization = vrs_arena_string(arena, method);
    struct vrs_quantization scheme = scheme_of(method, keys);
    if (!scheme.value_bits || scheme.value_bits > MAX_BITS) {
        tally->unknown_method = vrs_arena_format(
            arena, "the size of weights under the quantization \"%.80s\" is unknown", method);
        return;
    }
    scheme.name =
        scheme.name ?: vrs_arena_format(arena, "%s-%" PRIu64 "bit", method, scheme.value_bits);
    scheme.parts = scheme.parts ?: LAYER_PARTS;
    if (spares_attention(keys))
        scheme.parts &= ~(1U << VRS_PART_ATTENTION);
    tally->quantization = scheme;
}

struct vrs_weight_tally vrs_tally_begin(vrs_model *model, struct vrs_section root,
                                        struct vrs_section text)
{
    struct vrs_weight_tally tally = {.model = model, .layer = VRS_NO_LAYER};
    const char *key = "quantization_config";
    if (vrs_setting(root, key) || vrs_setting(text, key))
        read_quantization(&tally, vrs_section_child(vrs_setting(root, key) ? root : text, key));
    else if (vrs_setting(root, "quantization")) /* as MLX writes it */
        read_quantization(&tally, vrs_section_child(root, "quantization"));
    key = "dtype|torch_dtype";
    const char *type = vrs_setting_text(root, key) ?: vrs_setting_text(text, key);
    model->info.weight_type = type ? vrs_number_type_find(type) : NULL;
    tally.type =
        model->info.weight_type ?: vrs_number_type_find(model->info.quantization ? "bf16" : "f32");
    return tally;
}

void vrs_tally_end(struct vrs_weight_tally *tally, struct vrs_section root)
{
    vrs_model *model = tally->model;
    uint64_t parameters = 0, bytes = 0;
    vrs_array_each(group, &model->groups) {
        parameters = vrs_saturating_add(parameters, group->parameters);
        bytes = vrs_saturating_add(bytes, group->bytes);
    }
    if (vrs_max(parameters, bytes) >> 56 && root.config->status == VRS_OK)
        root.config->status = vrs_fail(
            VRS_ERROR_FORMAT, "%s describes more than 64 PiB of weights. Was the file edited?",
            root.config->path);
    const char *source =
        model->info.weight_type
            ? "config.json"
            : vrs_arena_format(&model->arena, "config.json, with %s assumed", tally->type->name);
    model->info.parameters = vrs_observed_bytes(parameters, VRS_ESTIMATED, "config.json");
    model->weight_bytes = tally->unknown_method ? vrs_unsupported(tally->unknown_method)
                                                : vrs_observed_bytes(bytes, VRS_ESTIMATED, source);
}

static void add(struct vrs_weight_tally *tally, vrs_weight_group added)
{
    vrs_model *model = tally->model;
    added.layer = tally->layer;
    if (!added.parameters)
        return;
    for (size_t i = model->groups.count; i-- > 0 && model->groups.items[i].layer == added.layer;) {
        vrs_weight_group *group = &model->groups.items[i];
        if (group->part == added.part && group->row_size == added.row_size &&
            group->is_quantized == added.is_quantized) {
            group->parameters = vrs_saturating_add(group->parameters, added.parameters);
            group->bytes = vrs_saturating_add(group->bytes, added.bytes);
            return;
        }
    }
    if (!vrs_array_push(&model->groups, added))
        model->arena.exhausted = true;
}

static void add_plain(struct vrs_weight_tally *tally, vrs_part part, uint64_t values,
                      uint64_t row_size)
{
    add(tally, (vrs_weight_group){.part = part,
                                  .parameters = values,
                                  .row_size = row_size,
                                  .type = tally->type->name,
                                  .bytes = vrs_number_type_bytes(tally->type, values)});
}

void vrs_tally_table(struct vrs_weight_tally *tally, uint64_t rows, uint64_t columns)
{
    add_plain(tally, tally->part, vrs_saturating_multiply(rows, columns), columns);
}

void vrs_tally_vector(struct vrs_weight_tally *tally, uint64_t values)
{
    add_plain(tally, tally->part, values, 0);
}

void vrs_tally_norm(struct vrs_weight_tally *tally, uint64_t values)
{
    bool is_in_tower = tally->part == VRS_PART_VISION || tally->part == VRS_PART_OTHER;
    add_plain(tally, is_in_tower ? tally->part : VRS_PART_NORM, values, 0);
}

static uint64_t quantized_bytes(const struct vrs_quantization *scheme, uint64_t rows,
                                uint64_t columns)
{
    uint64_t blocks = vrs_saturating_multiply(
        scheme->block_rows ? vrs_divide_up(rows, scheme->block_rows) : 1,
        scheme->block_columns ? vrs_divide_up(columns, scheme->block_columns) : 1);
    uint64_t bits = vrs_saturating_add(
        vrs_saturating_multiply(vrs_saturating_multiply(rows, columns), scheme->value_bits),
        vrs_saturating_multiply(blocks, scheme->scale_bits));
    return vrs_divide_up(bits, 8) + columns * scheme->column_bytes;
}

void vrs_tally_linear(struct vrs_weight_tally *tally, uint64_t copies, uint64_t inputs,
                      uint64_t outputs, bool has_bias)
{
    const struct vrs_quantization *scheme = &tally->quantization;
    uint64_t rows = vrs_saturating_multiply(copies, outputs);
    if (scheme->parts >> tally->part & 1)
        add(tally, (vrs_weight_group){.part = tally->part,
                                      .parameters = vrs_saturating_multiply(rows, inputs),
                                      .row_size = inputs,
                                      .is_quantized = true,
                                      .type = scheme->name,
                                      .bytes = vrs_saturating_multiply(
                                          copies, quantized_bytes(scheme, outputs, inputs))});
    else
        vrs_tally_table(tally, rows, inputs);
    vrs_tally_vector(tally, has_bias ? rows : 0);
}

void vrs_tally_mlp(struct vrs_weight_tally *tally, uint64_t copies, uint64_t hidden, uint64_t inner,
                   bool is_gated, bool has_bias)
{
    if (!inner)
        return;
    vrs_tally_linear(tally, copies * (1 + is_gated), hidden, inner, has_bias);
    vrs_tally_linear(tally, copies, inner, hidden, has_bias);
}
