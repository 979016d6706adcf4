#include "base/array.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/units.h"
#include "plan/pack/solve.h"

#include <inttypes.h>

struct vrs_packer {
    VRS_ARRAY(struct vrs_pack_item) items; /* the buffers that take room */
    VRS_ARRAY(uint64_t) offsets;           /* of all buffers */
    size_t count;
    uint64_t total_bytes;
    vrs_packing packing;
};

vrs_status vrs_packer_create(vrs_packer **out)
{
    return (*out = calloc(1, sizeof **out)) ? VRS_OK : vrs_out_of_memory();
}

void vrs_packer_destroy(vrs_packer *packer)
{
    if (!packer)
        return;
    vrs_array_deinit(&packer->items);
    vrs_array_deinit(&packer->offsets);
    free(packer);
}

vrs_status vrs_packer_add(vrs_packer *packer, uint64_t lower, uint64_t upper, uint64_t size_bytes,
                          uint64_t alignment_bytes)
{
    uint64_t total_bytes =
        vrs_saturating_add(packer->total_bytes, vrs_saturating_add(size_bytes, alignment_bytes));
    if (upper < lower)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "the lifetime ends at %" PRIu64 ", before it begins at %" PRIu64
                        ". Are lower and upper swapped?",
                        upper, lower);
    if (total_bytes > VRS_PACK_MAX_BYTES)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "the sizes and alignments add up to more than the limit of %s. "
                        "Are they in bytes?",
                        BYTES(VRS_PACK_MAX_BYTES));
    if (packer->count == VRS_PACK_MAX_BUFFERS)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "there are more buffers than the limit of %s. Pack them in parts",
                        COUNT(VRS_PACK_MAX_BUFFERS));
    struct vrs_pack_item item = {lower, upper, size_bytes, alignment_bytes ?: 1,
                                 .index = (uint32_t)packer->count};
    if (size_bytes && lower < upper && !vrs_array_push(&packer->items, item))
        return vrs_out_of_memory();
    packer->count++;
    packer->total_bytes = total_bytes;
    return VRS_OK;
}

vrs_status vrs_packer_pack(vrs_packer *packer, const vrs_pack_options *options,
                           const vrs_packing **out)
{
    *out = NULL;
    vrs_pack_options chosen = {0};
    if (vrs_take_options(__func__, &chosen, sizeof chosen, options) != VRS_OK)
        return VRS_ERROR_INVALID_ARGUMENT;
    if (chosen.effort != VRS_PACK_THOROUGH && chosen.effort != VRS_PACK_QUICK)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "the effort must be VRS_PACK_THOROUGH or VRS_PACK_QUICK");
    if (!vrs_array_extend(&packer->offsets, packer->count))
        return vrs_out_of_memory();
    packer->packing =
        (vrs_packing){.buffer_count = packer->count, .offsets = packer->offsets.items};
    vrs_status status = packer->items.count
                            ? vrs_pack_solve(packer->items.items, packer->items.count, &chosen,
                                             packer->offsets.items, &packer->packing)
                            : VRS_OK;
    if (status == VRS_OK)
        *out = &packer->packing;
    return status;
}
