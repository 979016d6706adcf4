#include "residency/checkpoint/checkpoint.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/units.h"
#include "residency/checkpoint/locate.h"
#include "residency/checkpoint/parts.h"

#define MAX_TOTAL (UINT64_C(1) << 60)

const char *vrs_checkpoint_text(vrs_checkpoint *checkpoint, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = vrs_arena_vformat(&checkpoint->arena, format, args);
    va_end(args);
    return text ?: "";
}

void vrs_checkpoint_note(vrs_checkpoint *checkpoint, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *note = vrs_arena_vformat(&checkpoint->arena, format, args);
    va_end(args);
    checkpoint->arena.exhausted |= !vrs_array_push(&checkpoint->notes, note);
}

const char *vrs_checkpoint_beside(vrs_checkpoint *checkpoint, const char *path, const char *name)
{
    return vrs_checkpoint_text(checkpoint, "%.*s%s", (int)(vrs_file_name(path) - path), path, name);
}

static vrs_status fail_twice(const vrs_checkpoint *checkpoint, const vrs_checkpoint_tensor *first,
                             const vrs_checkpoint_tensor *second)
{
    const char *path = checkpoint->shards.items[first->shard].path;
    if (first->shard == second->shard)
        return vrs_fail(VRS_ERROR_FORMAT, "%s has two tensors named \"%s\". Is the file damaged?",
                        path, first->name);
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s and %s both have a tensor \"%s\". Are they from different models?", path,
                    checkpoint->shards.items[second->shard].path, first->name);
}

vrs_status vrs_checkpoint_map_names(vrs_checkpoint *checkpoint)
{
    struct vrs_map *map = &checkpoint->tensor_by_name;
    if (vrs_checkpoint_names_differ(checkpoint))
        return VRS_OK;
    vrs_map_deinit(map);
    while (map->capacity < 2 * checkpoint->tensors.count) /* cheaper while it is empty */
        if (!vrs_map_grow(map))
            return vrs_out_of_memory();
    /* A fresh page that a probe reads before it is written would fault twice. */
    memset(map->slots, 0, map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < checkpoint->tensors.count; i++) {
        struct vrs_digest key = vrs_name_digest(checkpoint->tensors.items[i].name);
        if (!vrs_map_put(map, key.low, key.high, i + 1))
            return vrs_out_of_memory();
    }
    return VRS_OK;
}

static vrs_status add_up(vrs_checkpoint *checkpoint)
{
    vrs_checkpoint_info *info = &checkpoint->info;
    info->tensor_count = checkpoint->tensors.count;
    vrs_array_each(tensor, &checkpoint->tensors) {
        const vrs_checkpoint_tensor *last =
            vrs_checkpoint_names_differ(checkpoint)
                ? tensor
                : vrs_checkpoint_find_tensor(checkpoint, tensor->name);
        if (last != tensor)
            return fail_twice(checkpoint, tensor, last);
        info->weight_bytes = vrs_saturating_add(info->weight_bytes, tensor->bytes);
        info->value_count = vrs_saturating_add(info->value_count, tensor->value_count);
    }
    if (vrs_max(info->weight_bytes, info->value_count) > MAX_TOTAL)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s has more than the limit of %s of weights. Is a header damaged?",
                        info->path, BYTES(MAX_TOTAL));
    return VRS_OK;
}

vrs_status vrs_checkpoint_open(const char *model, vrs_checkpoint **out)
{
    if (!model || !*model || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "name a model's file, its folder, or the model");
    *out = NULL;
    VRS_SCOPED(vrs_checkpoint_close_at) vrs_checkpoint *checkpoint = calloc(1, sizeof *checkpoint);
    if (!checkpoint)
        return vrs_out_of_memory();
    vrs_status status = vrs_read_model(checkpoint, model);
    if (checkpoint->arena.exhausted)
        return vrs_out_of_memory();
    status = status ?: vrs_checkpoint_map_names(checkpoint);
    status = status ?: add_up(checkpoint);
    status = status ?: vrs_assign_parts(checkpoint);
    if (status != VRS_OK)
        return status;
    checkpoint->info.shard_count = checkpoint->shards.count;
    checkpoint->info.note_count = checkpoint->notes.count;
    checkpoint->info.notes = checkpoint->notes.items;
    *out = vrs_take(checkpoint);
    return VRS_OK;
}

void vrs_checkpoint_close(vrs_checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    vrs_array_deinit(&checkpoint->tensors);
    vrs_array_deinit(&checkpoint->shards);
    vrs_array_deinit(&checkpoint->metadata);
    vrs_array_deinit(&checkpoint->notes);
    vrs_map_deinit(&checkpoint->tensor_by_name);
    vrs_arena_deinit(&checkpoint->arena);
    free(checkpoint);
}

const vrs_checkpoint_info *vrs_checkpoint_describe(const vrs_checkpoint *checkpoint)
{
    return &checkpoint->info;
}

const vrs_checkpoint_tensor *vrs_checkpoint_tensor_at(const vrs_checkpoint *checkpoint,
                                                      size_t index)
{
    return index < checkpoint->tensors.count ? &checkpoint->tensors.items[index] : NULL;
}

const vrs_checkpoint_shard *vrs_checkpoint_shard_at(const vrs_checkpoint *checkpoint, size_t index)
{
    return index < checkpoint->shards.count ? &checkpoint->shards.items[index] : NULL;
}

const vrs_checkpoint_tensor *vrs_checkpoint_find_tensor(const vrs_checkpoint *checkpoint,
                                                        const char *name)
{
    struct vrs_digest key = vrs_name_digest(name);
    uint64_t number = name ? vrs_map_get(&checkpoint->tensor_by_name, key.low, key.high) : 0;
    return number ? &checkpoint->tensors.items[number - 1] : NULL;
}

const vrs_metadata *vrs_checkpoint_metadata_at(const vrs_checkpoint *checkpoint, size_t index)
{
    return index < checkpoint->metadata.count ? &checkpoint->metadata.items[index] : NULL;
}

const vrs_metadata *vrs_checkpoint_find_metadata(const vrs_checkpoint *checkpoint, const char *key)
{
    vrs_array_each(entry, &checkpoint->metadata)
        if (vrs_same_text(entry->key, key))
            return entry;
    return NULL;
}
