#include "residency/fit/weights.h"

#include "base/error.h"

/* A tensor, or a config's group of them. */
struct item {
    vrs_part part;
    int32_t layer;
    uint64_t parameters, bytes;
    uint64_t row_size; /* 0 unless it is a matrix */
    const char *type;
};

static bool is_whole_number(const char *type)
{
    static const char *const types[] = {"bool", "i16", "i32", "i64", "u16", "u32", "u64"};
    for (size_t i = 0; i < VRS_COUNT(types); i++)
        if (strcmp(type, types[i]) == 0)
            return true;
    return false;
}

/* Converters leave indices and masks alone. Quantisers leave vectors too, and keep 16 bits for a
 * matrix whose rows are not whole blocks. True if it changed. */
static bool convert(struct item *item, const vrs_number_type *type)
{
    bool is_quantized = type->block_values > 1 || type->block_bytes == 1;
    if (is_whole_number(item->type) || (is_quantized && !item->row_size))
        return false;
    if (item->row_size % type->block_values)
        type = vrs_number_type_find("f16");
    if (strcmp(item->type, type->name) == 0)
        return false;
    item->type = type->name;
    item->bytes = vrs_number_type_bytes(type, item->parameters);
    return true;
}

static struct vrs_weight_slice *slice_of(struct vrs_model_weights *weights, const struct item *item)
{
    size_t last = weights->slices.count - 1;
    if (item->layer >= 0 && (size_t)item->layer + 1 < last)
        return &weights->slices.items[item->layer + 1];
    return &weights->slices.items[item->part == VRS_PART_HEAD ? last : 0];
}

static bool add_share(struct vrs_weight_shares *shares, const char *name, uint64_t bytes)
{
    vrs_array_each(share, shares) {
        if (strcmp(share->name, name) == 0) {
            share->bytes += bytes;
            return true;
        }
    }
    return vrs_array_push(shares, (struct vrs_weight_share){name, bytes});
}

static vrs_status add(struct vrs_model_weights *weights, struct item item,
                      const vrs_number_type *type)
{
    if (type && convert(&item, type))
        weights->bytes = vrs_observed_bytes((uint64_t)weights->bytes.value, VRS_ESTIMATED,
                                            "converted to another type");
    if (__builtin_add_overflow(weights->bytes.value, item.bytes, &weights->bytes.value) ||
        __builtin_add_overflow(weights->parameters.value, item.parameters,
                               &weights->parameters.value))
        return vrs_fail(VRS_ERROR_FORMAT, "the weights come to 8 EiB or more, which no model has");
    struct vrs_weight_slice *slice = slice_of(weights, &item);
    slice->bytes += item.bytes;
    slice->parameters += item.parameters;
    if (!item.row_size || item.part == VRS_PART_VISION) {
        slice->unsplit_bytes += item.bytes;
        slice->unsplit_parameters += item.parameters;
    }
    return add_share(&weights->types, item.type, item.bytes) &&
                   add_share(&weights->parts, vrs_part_name(item.part), item.bytes)
               ? VRS_OK
               : vrs_out_of_memory();
}

/* A quantised safetensors file packs its values, so its shapes do not count parameters. The names
 * show it where the config does not: older GPTQ and AWQ models say so in a file of their own. */
static bool packs_values(const vrs_checkpoint *checkpoint, const vrs_model_info *model)
{
    if (vrs_checkpoint_describe(checkpoint)->format != VRS_CHECKPOINT_SAFETENSORS)
        return false;
    bool is_packed = model->quantization;
    const vrs_checkpoint_tensor *tensor;
    for (size_t i = 0; !is_packed && (tensor = vrs_checkpoint_tensor_at(checkpoint, i)); i++) {
        const char *type = tensor->type->name;
        if (*type != 'i' && *type != 'u')
            continue;
        const char *name = tensor->name;
        is_packed = vrs_ends_with(name, ".qweight") ||                /* GPTQ, AWQ */
                    vrs_ends_with(name, ".q_weight") ||               /* EXL2 */
                    vrs_ends_with(name, ".weight_packed") ||          /* compressed-tensors */
                    vrs_ends_with(name, "_blocks") ||                 /* MXFP4 */
                    (*type == 'u' && vrs_ends_with(name, ".weight")); /* bitsandbytes, MLX */
    }
    return is_packed;
}

static vrs_status add_tensors(struct vrs_model_weights *weights, const vrs_checkpoint *checkpoint,
                              const vrs_number_type *type)
{
    weights->bytes = weights->parameters = vrs_observed_bytes(0, VRS_EXACT, "the files' headers");
    vrs_status status = VRS_OK;
    const vrs_checkpoint_tensor *tensor;
    for (size_t i = 0; status == VRS_OK && (tensor = vrs_checkpoint_tensor_at(checkpoint, i)); i++)
        status = add(weights,
                     (struct item){tensor->part, tensor->layer, tensor->value_count, tensor->bytes,
                                   tensor->rank > 1 ? tensor->shape[tensor->rank - 1] : 0,
                                   tensor->type->name},
                     type);
    return status;
}

static vrs_status add_groups(struct vrs_model_weights *weights, const vrs_model *model,
                             const vrs_number_type *type)
{
    weights->bytes = weights->parameters =
        vrs_observed_bytes(0, VRS_ESTIMATED, "counted from the config");
    vrs_status status = VRS_OK;
    const vrs_weight_group *group;
    for (size_t i = 0; status == VRS_OK && (group = vrs_model_weight_group(model, i)); i++)
        status = add(weights,
                     (struct item){group->part, group->layer, group->parameters, group->bytes,
                                   group->row_size, group->type},
                     type);
    return status;
}

/* Scales a list of figures so that they sum to `new_total` exactly. */
struct scaler {
    uint64_t old_total, new_total;
    uint64_t old_sum, new_sum;
};

static void scale_next(struct scaler *scaler, uint64_t *bytes)
{
    scaler->old_sum += *bytes;
    uint64_t sum =
        (uint64_t)((unsigned __int128)scaler->old_sum * scaler->new_total / scaler->old_total);
    *bytes = sum - scaler->new_sum;
    scaler->new_sum = sum;
}

static void scale_to(struct vrs_model_weights *weights, uint64_t total_bytes)
{
    struct scaler types = {(uint64_t)weights->bytes.value, total_bytes}, parts = types,
                  slices = types;
    vrs_array_each(type, &weights->types)
        scale_next(&types, &type->bytes);
    vrs_array_each(part, &weights->parts)
        scale_next(&parts, &part->bytes);
    vrs_array_each(slice, &weights->slices) {
        scale_next(&slices, &slice->bytes);
        slice->unsplit_bytes = vrs_min(slice->unsplit_bytes, slice->bytes);
    }
}

/* An index states a total and nothing more, so the config shares it out. */
static void take_index_total(struct vrs_model_weights *weights, uint64_t total_bytes)
{
    if (weights->bytes.value) {
        scale_to(weights, total_bytes);
        weights->detail.why = "the index's total, shared out as the config implies";
    } else {
        size_t layer_count = weights->slices.count - 2;
        for (size_t i = 1; i <= layer_count; i++)
            weights->slices.items[i].bytes = total_bytes / layer_count;
        weights->slices.items[0].bytes = layer_count ? total_bytes % layer_count : total_bytes;
    }
    weights->bytes = vrs_observed_bytes(total_bytes, VRS_EXACT, "the index's total_size");
}

static int larger_first(const void *a, const void *b)
{
    const struct vrs_weight_share *first = a, *second = b;
    return vrs_order(second->bytes, first->bytes) ?: strcmp(first->name, second->name);
}

vrs_status vrs_model_weights_init(struct vrs_model_weights *weights,
                                  const vrs_checkpoint *checkpoint, const vrs_model *model,
                                  const vrs_number_type *type)
{
    const vrs_checkpoint_info *stored = vrs_checkpoint_describe(checkpoint);
    const vrs_model_info *info = vrs_model_describe(model);
    size_t layer_count =
        vrs_min(vrs_max(stored->layer_count, info->layer_count), VRS_MODEL_MAX_LAYERS);
    *weights = (struct vrs_model_weights){0};
    if (!vrs_array_extend(&weights->slices, layer_count + 2))
        return vrs_out_of_memory();

    bool has_headers = stored->format != VRS_CHECKPOINT_CONFIG;
    bool is_packed = packs_values(checkpoint, info);
    vrs_status status = VRS_OK;
    if (has_headers && !(type && is_packed)) {
        status = add_tensors(weights, checkpoint, type);
        weights->parameters = is_packed ? info->parameters : weights->parameters;
    } else if (vrs_model_weight_group(model, 0)) {
        status = add_groups(weights, model, type);
    } else {
        weights->bytes = weights->parameters = vrs_unsupported(
            has_headers || stored->index_total_bytes
                ? "another type takes the shapes of an unquantised checkpoint, or a config that is "
                  "known"
                : "this config does not tell it, so name the checkpoint or its index");
    }
    weights->detail = weights->bytes;
    if (!has_headers && !type && stored->index_total_bytes)
        take_index_total(weights, vrs_min(stored->index_total_bytes, INT64_MAX));
    vrs_array_sort(&weights->types, larger_first);
    vrs_array_sort(&weights->parts, larger_first);
    return status;
}

void vrs_model_weights_deinit(struct vrs_model_weights *weights)
{
    vrs_array_deinit(&weights->types);
    vrs_array_deinit(&weights->parts);
    vrs_array_deinit(&weights->slices);
}
