#include "residency/checkpoint/shard.h"

#include "base/error.h"
#include "base/units.h"

#include <inttypes.h>

vrs_checkpoint_format vrs_shard_format(const struct vrs_model_file *file)
{
    if (vrs_starts_with(file->head, "GGUF"))
        return VRS_CHECKPOINT_GGUF;
    /* Text has no two zeros in a row, even in UTF-16. */
    bool has_length = !file->head[6] && !file->head[7];
    if ((has_length && file->head[8] == '{') || vrs_ends_with(file->path, ".safetensors"))
        return VRS_CHECKPOINT_SAFETENSORS;
    return vrs_ends_with(file->path, ".gguf") ? VRS_CHECKPOINT_GGUF : VRS_CHECKPOINT_CONFIG;
}

vrs_status vrs_shard_add_tensor(struct vrs_shard_reader *reader, vrs_checkpoint_tensor *tensor)
{
    vrs_checkpoint *checkpoint = reader->checkpoint;
    if (checkpoint->tensors.count == VRS_MAX_TENSORS)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s: the model has more than the limit of %s. Is the header damaged?",
                        reader->file.path, THINGS(VRS_MAX_TENSORS, "tensor"));
    bool overflows = false;
    tensor->value_count = 1;
    for (uint32_t i = 0; i < tensor->rank; i++)
        overflows |=
            __builtin_mul_overflow(tensor->value_count, tensor->shape[i], &tensor->value_count);
    tensor->bytes = vrs_number_type_bytes(tensor->type, tensor->value_count);
    if (overflows || tensor->bytes > INT64_MAX)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s: the shape of tensor \"%s\" is too large for any file. Is the header "
                        "damaged?",
                        reader->file.path, tensor->name);
    tensor->shard = (uint32_t)checkpoint->shards.count;
    tensor->name = vrs_arena_string(&checkpoint->arena, tensor->name);
    tensor->shape =
        vrs_arena_copy(&checkpoint->arena, tensor->shape, tensor->rank * sizeof *tensor->shape);
    return !checkpoint->arena.exhausted && vrs_array_push(&checkpoint->tensors, *tensor)
               ? VRS_OK
               : vrs_out_of_memory();
}

static int by_place(const void *left, const void *right)
{
    const vrs_checkpoint_tensor *a = left, *b = right;
    return vrs_order(a->offset_bytes, b->offset_bytes)
               ?: vrs_order(a->bytes, b->bytes) ?: strcmp(a->name, b->name);
}

static vrs_status place_tensors(const struct vrs_shard_reader *reader,
                                vrs_checkpoint_tensor *tensors, size_t count)
{
    vrs_sort(tensors, count, sizeof *tensors, by_place);
    const char *last_name = "";
    uint64_t end = 0;
    for (vrs_checkpoint_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        tensor->offset_bytes = vrs_saturating_add(tensor->offset_bytes, reader->data_offset_bytes);
        if (!tensor->bytes) {
            tensor->offset_bytes = vrs_min(tensor->offset_bytes, reader->file.bytes);
            continue;
        }
        if (tensor->offset_bytes < end)
            return vrs_fail(VRS_ERROR_FORMAT,
                            "%s: tensors \"%s\" and \"%s\" overlap at byte %" PRIu64
                            ". The file is damaged: download or convert it again",
                            reader->file.path, last_name, tensor->name, tensor->offset_bytes);
        end = vrs_saturating_add(tensor->offset_bytes, tensor->bytes);
        last_name = tensor->name;
    }
    return end > reader->file.bytes ? vrs_model_file_cut_short(&reader->file, "tensors", end)
                                    : VRS_OK;
}

static vrs_status read_header(struct vrs_shard_reader *reader)
{
    vrs_checkpoint_info *info = &reader->checkpoint->info;
    vrs_checkpoint_format format = vrs_shard_format(&reader->file);
    if (format == VRS_CHECKPOINT_CONFIG)
        return vrs_fail(VRS_ERROR_FORMAT, "%s is neither safetensors nor GGUF. Is it damaged?",
                        reader->file.path);
    if (reader->checkpoint->shards.count && format != info->format)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is not in the format of the other shards. Is it from another model?",
                        reader->file.path);
    info->format = format;
    return format == VRS_CHECKPOINT_GGUF ? vrs_read_gguf_header(reader)
                                         : vrs_read_safetensors_header(reader);
}

static void close_reader(struct vrs_shard_reader *reader)
{
    vrs_model_file_deinit(&reader->file);
}

vrs_status vrs_read_shard(vrs_checkpoint *checkpoint, const char *path, struct vrs_split *out)
{
    VRS_SCOPED(close_reader) struct vrs_shard_reader reader = {checkpoint};
    size_t first = checkpoint->tensors.count;
    vrs_status status = vrs_model_file_init(&reader.file, path) ?: read_header(&reader);
    if (status == VRS_OK && checkpoint->tensors.count > first)
        status = place_tensors(&reader, checkpoint->tensors.items + first,
                               checkpoint->tensors.count - first);
    if (status != VRS_OK)
        return status;
    *out = reader.split;
    vrs_checkpoint_shard shard = {path, reader.file.bytes};
    return vrs_array_push(&checkpoint->shards, shard) ? VRS_OK : vrs_out_of_memory();
}
