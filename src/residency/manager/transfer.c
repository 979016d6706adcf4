/* Moving a unit's bytes. */
#include "residency/manager/manager.h"

static vrs_status upload(const struct vrs_lease *copy, void *to, const void *from, size_t bytes)
{
    const vrs_residency *manager = copy->manager;
    return manager->upload(manager->upload_context, copy->slot->unit->device, to, from, bytes);
}

static vrs_status read_through_staging(const struct vrs_lease *copy,
                                       const struct vrs_tensor_extent *extent, char *to)
{
    vrs_residency *manager = copy->manager;
    vrs_status status = VRS_OK;
    for (size_t done = 0, bytes; status == VRS_OK && done < extent->bytes; done += bytes) {
        bytes = vrs_min(extent->bytes - done, manager->counters.staging_bytes);
        VRS_HOLD(&manager->staging_lock);
        status = vrs_shard_cache_read(&manager->shards, extent->shard, extent->file_offset + done,
                                      bytes, manager->staging)
                     ?: upload(copy, to + done, manager->staging, bytes);
    }
    return status;
}

/* Joins the extents from `*index` that are neighbours both in the file and in the block. */
static struct vrs_tensor_extent take_run(const struct vrs_unit_layout *layout, size_t *index)
{
    struct vrs_tensor_extent run = layout->extents[*index];
    while (++*index < layout->count) {
        const struct vrs_tensor_extent *next = &layout->extents[*index];
        if (next->shard != run.shard || next->file_offset != run.file_offset + run.bytes ||
            next->block_offset != run.block_offset + run.bytes)
            break;
        run.bytes += next->bytes;
    }
    return run;
}

vrs_status vrs_transfer_unit(const struct vrs_lease *copy, const void *source, void *block)
{
    bool needs_upload = copy->store->needs_upload;
    if (source && needs_upload)
        return upload(copy, block, source, copy->bytes);
    if (source) {
        memcpy(block, source, copy->bytes);
        return VRS_OK;
    }
    vrs_status status = VRS_OK;
    for (size_t index = 0; status == VRS_OK && index < copy->slot->layout.count;) {
        struct vrs_tensor_extent run = take_run(&copy->slot->layout, &index);
        char *to = (char *)block + run.block_offset;
        status = needs_upload ? read_through_staging(copy, &run, to)
                              : vrs_shard_cache_read(&copy->manager->shards, run.shard,
                                                     run.file_offset, run.bytes, to);
    }
    return status;
}
