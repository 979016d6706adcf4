#include "residency/checkpoint/index.h"

#include "base/error.h"
#include "base/units.h"
#include "input/json_scanner.h"
#include "residency/checkpoint/model_file.h"

#include <inttypes.h>
#include <limits.h>

/* One pass through the file. `visit` gets each entry of the weight map, whose tokens are held. */
struct pass {
    struct vrs_shard_index *index;
    vrs_checkpoint *checkpoint;
    vrs_status (*visit)(struct pass *pass, struct vrs_token tensor, struct vrs_token shard);
    struct vrs_scanner *scanner;
    const char *last_name; /* of the newest shard, which most entries repeat */
    size_t next_tensor;    /* the one after the last that was found */
    struct vrs_map homes;  /* where names repeat: from each to its listed shard's number */
};

static void scan_metadata(struct vrs_scanner *scanner, struct vrs_shard_index *index)
{
    if (!vrs_scan_enter(scanner, '{'))
        return;
    for (struct vrs_token key; vrs_scan_hold(scanner), vrs_scan_member(scanner, &key);) {
        struct vrs_token value = vrs_scan_value(scanner);
        int64_t bytes;
        if (vrs_token_is(scanner, key, "total_size") &&
            vrs_token_number(scanner, value, 0, &bytes) && bytes > 0)
            index->total_bytes = (uint64_t)bytes;
    }
}

static vrs_status scan_weight_map(struct pass *pass)
{
    struct vrs_scanner *scanner = pass->scanner;
    vrs_status status = VRS_OK;
    size_t count = 0;
    if (!vrs_scan_enter(scanner, '{'))
        return VRS_OK;
    pass->index->has_weight_map = true;
    for (struct vrs_token key;
         status == VRS_OK && (vrs_scan_hold(scanner), vrs_scan_member(scanner, &key));) {
        struct vrs_token value = vrs_scan_value(scanner);
        if (++count > VRS_MAX_TENSORS)
            return vrs_fail(VRS_ERROR_FORMAT,
                            "%s lists more than the limit of %s. Is the index damaged?",
                            pass->index->path, THINGS(VRS_MAX_TENSORS, "tensor"));
        status = vrs_scan_status(scanner) ?: pass->visit(pass, key, value);
    }
    return status;
}

static vrs_status scan_file(struct pass *pass)
{
    VRS_SCOPED(vrs_infile_deinit) struct vrs_infile file;
    vrs_status status = vrs_infile_init(&file, pass->index->path);
    VRS_SCOPED(vrs_scanner_deinit) struct vrs_scanner scanner = {.file = &file, .at = file.at};
    if (status != VRS_OK)
        return status;
    if (vrs_scan_peek(&scanner) != '{')
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is not safetensors, GGUF, an index of shards or a config.json. Name "
                        "one of those, or the model's folder",
                        file.path);
    pass->scanner = &scanner;
    vrs_scan_enter(&scanner, '{');
    for (struct vrs_token key;
         status == VRS_OK && (vrs_scan_hold(&scanner), vrs_scan_member(&scanner, &key));)
        if (vrs_token_is(&scanner, key, "weight_map"))
            status = scan_weight_map(pass);
        else if (vrs_token_is(&scanner, key, "metadata"))
            scan_metadata(&scanner, pass->index);
        else
            vrs_scan_value(&scanner);
    pass->scanner = NULL;
    return status ?: vrs_scan_status(&scanner);
}

static const char *without_dots(const char *name)
{
    while (vrs_starts_with(name, "./") && name[2] != '/')
        name += strlen("./");
    return name;
}

static uint64_t shard_number(const struct vrs_shard_index *index, const char *name)
{
    struct vrs_digest key = vrs_name_digest(without_dots(name));
    return vrs_map_get(&index->shard_by_name, key.low, key.high);
}

static vrs_status list_shard(struct pass *pass, struct vrs_token tensor, struct vrs_token shard)
{
    struct vrs_shard_index *index = pass->index;
    if (pass->last_name && shard.kind == VRS_TOKEN_STRING &&
        vrs_token_is(pass->scanner, shard, pass->last_name))
        return VRS_OK;
    const char *name = without_dots(vrs_token_text(pass->scanner, shard));
    if (shard.kind < VRS_TOKEN_STRING || !*name || shard.length > NAME_MAX)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s: the tensor at byte %" PRIu64 " has no valid file name. Is the index "
                        "damaged?",
                        index->path, tensor.offset);
    if (shard_number(index, name))
        return VRS_OK;
    if (vrs_may_leave_folder(name))
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s points outside its folder, to \"%s\" (byte %" PRIu64 "). Shards must "
                        "lie beside their index or below it",
                        index->path, name, shard.offset);
    if (index->shards.count == VRS_MAX_SHARDS)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s lists more than the limit of %s. Is the index damaged?", index->path,
                        THINGS(VRS_MAX_SHARDS, "shard"));
    struct vrs_digest key = vrs_name_digest(name);
    const char *path = vrs_checkpoint_beside(pass->checkpoint, index->path, name);
    pass->last_name = *path ? path + strlen(path) - strlen(name) : NULL;
    return vrs_array_push(&index->shards, path) &&
                   vrs_map_put(&index->shard_by_name, key.low, key.high, index->shards.count)
               ? VRS_OK
               : vrs_out_of_memory();
}

static int by_path(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static vrs_status sort_shards(struct vrs_shard_index *index)
{
    size_t folder_length = (size_t)(vrs_file_name(index->path) - index->path);
    vrs_array_sort(&index->shards, by_path);
    for (size_t i = 0; i < index->shards.count; i++) {
        struct vrs_digest key = vrs_name_digest(index->shards.items[i] + folder_length);
        if (!vrs_map_put(&index->shard_by_name, key.low, key.high, i + 1))
            return vrs_out_of_memory();
    }
    return VRS_OK;
}

vrs_status vrs_shard_index_init(struct vrs_shard_index *index, vrs_checkpoint *checkpoint,
                                const char *path)
{
    *index = (struct vrs_shard_index){.path = path};
    VRS_SCOPED(vrs_model_file_deinit) struct vrs_model_file file;
    vrs_status status = vrs_model_file_init(&file, path)
                            ?: scan_file(&(struct pass){index, checkpoint, list_shard});
    return checkpoint->arena.exhausted ? vrs_out_of_memory() : status ?: sort_shards(index);
}

void vrs_shard_index_deinit(struct vrs_shard_index *index)
{
    vrs_array_deinit(&index->shards);
    vrs_map_deinit(&index->shard_by_name);
}

bool vrs_shard_index_lists(const struct vrs_shard_index *index, const char *name)
{
    return shard_number(index, name) != 0;
}

bool vrs_shard_index_has_weights(const struct vrs_shard_index *index)
{
    static const char *const unread[] = {".bin", ".pt", ".pth", ".h5", ".msgpack"};
    vrs_array_each(path, &index->shards) {
        bool is_readable = true;
        for (size_t i = 0; i < VRS_COUNT(unread); i++)
            is_readable &= !vrs_ends_with(*path, unread[i]);
        if (is_readable && vrs_path_exists(*path))
            return true;
    }
    return false;
}

/* An index lists runs of tensors in the order of their shard, which spares most look-ups. */
static bool has_tensor(struct pass *pass, const char *name)
{
    const vrs_checkpoint *checkpoint = pass->checkpoint;
    const vrs_checkpoint_tensor *tensor = vrs_checkpoint_tensor_at(checkpoint, pass->next_tensor);
    if (!tensor || strcmp(tensor->name, name) != 0)
        tensor = vrs_checkpoint_find_tensor(checkpoint, name);
    if (tensor)
        pass->next_tensor = (size_t)(tensor - checkpoint->tensors.items) + 1;
    return tensor;
}

static vrs_status find_tensor(struct pass *pass, struct vrs_token key, struct vrs_token value)
{
    const char *name = vrs_token_text(pass->scanner, key);
    if (!has_tensor(pass, name))
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s puts tensor \"%s\" in %.*s, but no shard has it. Are the files from "
                        "different revisions?",
                        pass->index->path, name, (int)value.length,
                        vrs_token_bytes(pass->scanner, value));
    if (vrs_checkpoint_names_differ(pass->checkpoint))
        return VRS_OK;
    struct vrs_digest digest = vrs_name_digest(name);
    uint64_t home = shard_number(pass->index, vrs_token_text(pass->scanner, value));
    return !home || vrs_map_put(&pass->homes, digest.low, digest.high, home) ? VRS_OK
                                                                             : vrs_out_of_memory();
}

/* Drops the copies that a tensor has outside its home, if it is at home too. */
static vrs_status drop_stale_copies(vrs_checkpoint *checkpoint, const struct vrs_map *homes)
{
    VRS_SCOPED(vrs_map_deinit) struct vrs_map at_home = {0};
    vrs_array_each(tensor, &checkpoint->tensors) {
        struct vrs_digest key = vrs_name_digest(tensor->name);
        if (vrs_map_get(homes, key.low, key.high) == tensor->shard + 1 &&
            !vrs_map_put(&at_home, key.low, key.high, tensor->shard + 1))
            return vrs_out_of_memory();
    }
    size_t kept = 0;
    vrs_array_each(tensor, &checkpoint->tensors) {
        struct vrs_digest key = vrs_name_digest(tensor->name);
        uint64_t home = vrs_map_get(&at_home, key.low, key.high);
        if (!home || home == tensor->shard + 1)
            checkpoint->tensors.items[kept++] = *tensor;
    }
    vrs_checkpoint_note(checkpoint, "Left out: %s of tensors that the index puts in other shards.",
                        THINGS(checkpoint->tensors.count - kept, "second copy"));
    checkpoint->tensors.count = kept;
    vrs_map_deinit(&checkpoint->tensor_by_name);
    return VRS_OK;
}

static void end_pass(struct pass *pass)
{
    vrs_map_deinit(&pass->homes);
}

vrs_status vrs_shard_index_check(struct vrs_shard_index *index, vrs_checkpoint *checkpoint)
{
    VRS_SCOPED(end_pass) struct pass pass = {index, checkpoint, find_tensor};
    vrs_status status = vrs_checkpoint_map_names(checkpoint) ?: scan_file(&pass);
    return status == VRS_OK && pass.homes.count ? drop_stale_copies(checkpoint, &pass.homes)
                                                : status;
}
