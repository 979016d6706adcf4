#include "page/blocks.h"

void vrs_seen_blocks_deinit(struct vrs_seen_blocks *blocks)
{
    vrs_map_each(slot, &blocks->by_serial)
        free(((struct vrs_seen_block *)(uintptr_t)slot->value)->mappings.items);
    vrs_map_deinit(&blocks->by_serial);
    vrs_arena_deinit(&blocks->arena);
    *blocks = (struct vrs_seen_blocks){0};
}

struct vrs_seen_block *vrs_seen_blocks_add(struct vrs_seen_blocks *blocks,
                                           const struct vrs_cue *cue, const struct vrs_birth *birth)
{
    struct vrs_seen_block *block =
        blocks->spares ?: vrs_arena_new(&blocks->arena, struct vrs_seen_block, 1);
    if (!block || !vrs_map_put(&blocks->by_serial, birth->serial, 0, (uintptr_t)block))
        return NULL;
    blocks->spares = block->next_spare;
    block->birth = *birth;
    block->alloc = cue->event->alloc;
    block->memory = cue->memory;
    return block;
}

const struct vrs_seen_block *vrs_seen_blocks_take(struct vrs_seen_blocks *blocks, uint64_t serial)
{
    struct vrs_seen_block *block = (void *)(uintptr_t)vrs_map_take(&blocks->by_serial, serial, 0);
    if (!block)
        return NULL;
    if (block->mappings.items)
        vrs_array_deinit(&block->mappings);
    block->next_spare = blocks->spares;
    return blocks->spares = block;
}

static bool unmap(struct vrs_seen_block *block, uint64_t start, uint64_t end)
{
    for (size_t i = block->mappings.count; i-- > 0;) {
        struct vrs_mapping old = block->mappings.items[i];
        uint64_t old_end = old.address + old.bytes;
        if (old_end <= start || old.address >= end)
            continue;
        block->mappings.items[i] = block->mappings.items[--block->mappings.count];
        struct vrs_mapping before = {old.address, vrs_excess(start, old.address)},
                           after = {end, vrs_excess(old_end, end)};
        if ((before.bytes && !vrs_array_push(&block->mappings, before)) ||
            (after.bytes && !vrs_array_push(&block->mappings, after)))
            return false;
    }
    return true;
}

bool vrs_seen_blocks_map(struct vrs_seen_blocks *blocks, uint64_t serial, const vrs_event *event)
{
    struct vrs_seen_block *block = vrs_map_get_pointer(&blocks->by_serial, serial, 0);
    uint64_t start = event->map.address, end = vrs_saturating_add(start, event->map.bytes);
    if (!block || start == end)
        return true;
    return unmap(block, start, end) &&
           (event->type == VRS_EVENT_UNMAP ||
            vrs_array_push(&block->mappings, (struct vrs_mapping){start, end - start}));
}
