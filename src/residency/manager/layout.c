#include "residency/manager/layout.h"

#include "base/array.h"
#include "base/error.h"
#include "base/units.h"

static uint64_t alignment_of(const struct vrs_tensor_extent *extent)
{
    uint64_t bits = extent->bytes | VRS_ALIGNMENT;
    return bits & -bits;
}

static int compare_places(const void *a, const void *b)
{
    const struct vrs_tensor_extent *x = a, *y = b;
    return vrs_order(x->shard, y->shard) ?: vrs_order(x->file_offset, y->file_offset);
}

static int compare_alignments(const void *a, const void *b)
{
    return vrs_order(alignment_of(b), alignment_of(a)) ?: compare_places(a, b);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct vrs_tensor_extent *)a)->name,
                  ((const struct vrs_tensor_extent *)b)->name);
}

vrs_status vrs_lay_out_unit(const vrs_checkpoint *checkpoint, const vrs_unit *unit,
                            struct vrs_arena *arena, struct vrs_unit_layout *out)
{
    size_t count = unit->tensor_count;
    struct vrs_tensor_extent *extents =
        vrs_arena_new(arena, struct vrs_tensor_extent, 2 * count + 1);
    if (!extents)
        return vrs_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        const vrs_checkpoint_tensor *tensor =
            vrs_checkpoint_find_tensor(checkpoint, unit->tensors[i]);
        if (!tensor)
            return vrs_fail(VRS_ERROR_NOT_FOUND,
                            "unit \"%s\" names the tensor \"%s\", which %s lacks. Is the placement "
                            "another model's?",
                            unit->id, unit->tensors[i], vrs_checkpoint_describe(checkpoint)->path);
        extents[i] = (struct vrs_tensor_extent){unit->tensors[i], tensor->shard,
                                                tensor->offset_bytes, .bytes = tensor->bytes};
    }

    /* With the most aligned first, none needs padding: a unit takes exactly its bytes. */
    vrs_sort(extents, count, sizeof *extents, compare_alignments);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        extents[i].block_offset = bytes;
        bytes = vrs_saturating_add(bytes, extents[i].bytes);
    }
    struct vrs_tensor_extent *by_name = memcpy(extents + count, extents, count * sizeof *extents);
    vrs_sort(extents, count, sizeof *extents, compare_places);
    vrs_sort(by_name, count, sizeof *extents, compare_names);
    *out = (struct vrs_unit_layout){extents, by_name, count};

    for (size_t i = 1; i < count; i++)
        if (compare_names(&by_name[i - 1], &by_name[i]) == 0)
            return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "unit \"%s\" names the tensor \"%s\" twice",
                            unit->id, by_name[i].name);
    if (bytes != unit->bytes)
        return vrs_fail(
            VRS_ERROR_INVALID_ARGUMENT,
            "unit \"%s\" is said to have %s bytes, but its tensors have %s. Name all of "
            "them, and give their sum",
            unit->id, COUNT(unit->bytes), COUNT(bytes));
    return VRS_OK;
}

const struct vrs_tensor_extent *vrs_find_extent(const struct vrs_unit_layout *layout,
                                                const char *name)
{
    struct vrs_tensor_extent key = {name};
    return bsearch(&key, layout->by_name, layout->count, sizeof key, compare_names);
}
