#include "residency/checkpoint/files.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/units.h"
#include "residency/checkpoint/index.h"
#include "residency/checkpoint/shard.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>

bool vrs_parse_numbered_name(const char *path, struct vrs_numbered_name *out)
{
    const char *name = vrs_file_name(path);
    for (const char *tail = name; (tail = strstr(tail, "-of-")); tail++) {
        const char *digits = tail;
        while (digits > name && isdigit((uint8_t)digits[-1]))
            digits--;
        *out = (struct vrs_numbered_name){(int)(digits - path), (int)(tail - digits),
                                          strtoul(digits, NULL, 10),
                                          strtoul(tail + strlen("-of-"), NULL, 10), tail};
        /* Padded, unlike "best-2-of-3". */
        if (out->width >= 3 && out->count && out->number <= out->count &&
            out->count < VRS_MAX_SHARDS)
            return true;
    }
    return false;
}

static vrs_status require_all(const char *owner, const char *const *paths, size_t count)
{
    const char *first = NULL;
    size_t missing = 0;
    for (size_t i = 0; i < count; i++)
        if (!vrs_path_exists(paths[i]) && !missing++)
            first = paths[i];
    if (!first)
        return VRS_OK;
    VRS_AUTO_FREE char *partial = vrs_find_partial_download(owner);
    return vrs_fail(VRS_ERROR_NOT_FOUND, "the shard %s is missing (%zu of %zu %s). %s%s", first,
                    missing, count, missing == 1 ? "is" : "are",
                    partial ? "Finish the incomplete download, " : "Download the model again",
                    partial ?: "");
}

static vrs_status read_shards(vrs_checkpoint *checkpoint, const char *const *paths, size_t count)
{
    vrs_status status = require_all(checkpoint->info.path, paths, count);
    struct vrs_split split = {0};
    for (size_t i = 0; status == VRS_OK && i < count; i++) {
        status = vrs_read_shard(checkpoint, paths[i], &split);
        if (status == VRS_OK && split.count > 1 && (split.count != count || split.number != i + 1))
            return vrs_fail(VRS_ERROR_FORMAT,
                            "%s is file %" PRIu64 " of a split set of %" PRIu64 ". Give the files "
                            "their own names back, which end like -00001-of-%05" PRIu64 ".gguf",
                            paths[i], split.number, split.count, split.count);
    }
    if (status == VRS_OK && split.count > 1 && split.tensor_count &&
        split.tensor_count != checkpoint->tensors.count)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "the split set of %s should have %s, but has %zu. Are its files from "
                        "different models?",
                        paths[0], THINGS(split.tensor_count, "tensor"), checkpoint->tensors.count);
    return status;
}

static const char *member(vrs_checkpoint *checkpoint, const char *path,
                          const struct vrs_numbered_name *name, unsigned long number)
{
    return vrs_checkpoint_text(checkpoint, "%.*s%0*lu%s", name->stem_length, path, name->width,
                               number, name->tail);
}

static vrs_status read_numbered_set(vrs_checkpoint *checkpoint, const char *path,
                                    const struct vrs_numbered_name *name)
{
    /* Some sets count from 0, and still end at the number after "of". */
    unsigned long first = vrs_path_exists(member(checkpoint, path, name, 0)) ? 0 : 1;
    VRS_AUTO_ARRAY(const char *) paths = {0};
    for (unsigned long number = first; number <= name->count; number++)
        if (!vrs_array_push(&paths, member(checkpoint, path, name, number)))
            return vrs_out_of_memory();
    return read_shards(checkpoint, paths.items, paths.count);
}

static vrs_status read_index(vrs_checkpoint *checkpoint, struct vrs_shard_index *index)
{
    vrs_checkpoint_info *info = &checkpoint->info;
    info->path = info->index_path = index->path;
    info->index_total_bytes = index->total_bytes;
    if (!index->shards.count)
        return vrs_fail(VRS_ERROR_FORMAT, "%s lists no tensors. Is it damaged?", index->path);
    if (vrs_shard_index_has_weights(index))
        return read_shards(checkpoint, index->shards.items, index->shards.count)
                   ?: vrs_shard_index_check(index, checkpoint);
    if (!index->total_bytes &&
        !vrs_path_exists(vrs_checkpoint_beside(checkpoint, index->path, "config.json")))
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "%s has no total_size, no config.json and no safetensors shard beside it. "
                        "Download the rest of the model",
                        index->path);
    if (!vrs_path_exists(index->shards.items[0]))
        vrs_checkpoint_note(checkpoint, "%s lists %s, and none is there.",
                            vrs_file_name(index->path), THINGS(index->shards.count, "shard"));
    return VRS_OK;
}

static vrs_status read_weights(vrs_checkpoint *checkpoint, const char *path)
{
    struct vrs_numbered_name name;
    if (!vrs_parse_numbered_name(path, &name))
        return read_shards(checkpoint, &path, 1);
    const char *index_path =
        vrs_checkpoint_beside(checkpoint, path, "model.safetensors.index.json");
    VRS_SCOPED(vrs_shard_index_deinit) struct vrs_shard_index index;
    if (vrs_shard_index_init(&index, checkpoint, index_path) == VRS_OK &&
        vrs_shard_index_lists(&index, vrs_file_name(path)))
        return read_index(checkpoint, &index);
    return read_numbered_set(checkpoint, path, &name);
}

static vrs_status read_json(vrs_checkpoint *checkpoint, const char *path)
{
    VRS_SCOPED(vrs_shard_index_deinit) struct vrs_shard_index index;
    vrs_status status = vrs_shard_index_init(&index, checkpoint, path);
    if (status == VRS_OK && (index.has_weight_map || strstr(vrs_file_name(path), ".index.")))
        return read_index(checkpoint, &index);
    checkpoint->info.config_path = path;
    return status;
}

static vrs_status read_by_content(vrs_checkpoint *checkpoint, const char *path)
{
    VRS_SCOPED(vrs_model_file_deinit) struct vrs_model_file file;
    vrs_status status = vrs_model_file_init(&file, path);
    if (status != VRS_OK)
        return status;
    if (vrs_shard_format(&file) != VRS_CHECKPOINT_CONFIG)
        return read_weights(checkpoint, path);
    if (vrs_starts_with(file.head, "PK\3\4") || vrs_starts_with(file.head, "\x80\2"))
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "%s is a PyTorch pickle or another archive, which vramscope does not "
                        "read. Name the model's config.json, or convert it to safetensors",
                        path);
    return read_json(checkpoint, path);
}

vrs_status vrs_read_model_file(vrs_checkpoint *checkpoint, const char *path)
{
    vrs_checkpoint_info *info = &checkpoint->info;
    info->path = path;
    struct stat facts;
    /* A pipe can be read only once, and only a config can be read from one. */
    if (stat(path, &facts) == 0 && S_ISFIFO(facts.st_mode) && !strstr(path, ".safetensors") &&
        !strstr(path, ".gguf")) {
        info->config_path = path;
        return VRS_OK;
    }
    vrs_status status = read_by_content(checkpoint, path);
    const char *config = vrs_checkpoint_beside(checkpoint, path, "config.json");
    if (!info->config_path && info->format != VRS_CHECKPOINT_GGUF && vrs_path_exists(config))
        info->config_path = config;
    const char *name = vrs_file_name(path);
    if (vrs_starts_with(name, "adapter") || strstr(name, "mmproj"))
        vrs_checkpoint_note(checkpoint, "%s is an add-on: the model that it needs is not counted.",
                            name);
    return status;
}
