#include "pass/locator.h"

#include "base/scope.h"

#include <search.h>

enum {
    MAX_UNINDEXED = 1 << 12
};

struct vrs_stretch {
    uint64_t start, end;
    struct vrs_located *block;
    struct vrs_stretch *next; /* of the same block */
    void **layer;
};

static int unless_overlapping(const void *a, const void *b)
{
    const struct vrs_stretch *left = a, *right = b;
    return left->start >= right->end ? 1 : -(left->end <= right->start);
}

static void add_stretch(struct vrs_locator *locator, struct vrs_located *block, uint64_t start,
                        uint64_t end)
{
    if (start >= end)
        return;
    VRS_AUTO_FREE struct vrs_stretch *stretch = malloc(sizeof *stretch);
    locator->out_of_memory |= !stretch;
    for (size_t i = 0; stretch && i < VRS_LOCATOR_LAYERS; i++) {
        *stretch = (struct vrs_stretch){start, end, block, block->stretches, &locator->layers[i]};
        struct vrs_stretch **node = tsearch(stretch, stretch->layer, unless_overlapping);
        locator->out_of_memory |= !node;
        if (node && *node == stretch)
            block->stretches = vrs_take(stretch);
    }
    locator->has_left_out_pinned |= stretch && block->facts.space == VRS_SPACE_PINNED;
}

static void drop_stretch(struct vrs_stretch **link)
{
    VRS_AUTO_FREE struct vrs_stretch *stretch = *link;
    tdelete(stretch, stretch->layer, unless_overlapping);
    *link = stretch->next;
}

static void destroy_block(struct vrs_located *block)
{
    while (block && block->stretches)
        drop_stretch(&block->stretches);
    free(block);
}

void vrs_locator_deinit(struct vrs_locator *locator)
{
    vrs_map_each(slot, &locator->blocks)
        destroy_block((struct vrs_located *)(uintptr_t)slot->value);
    vrs_map_deinit(&locator->blocks);
    vrs_array_deinit(&locator->unindexed);
}

/* A handle is indexed as one byte, so that only the handle itself finds it. */
static void catch_up(struct vrs_locator *locator)
{
    vrs_array_each(serial, &locator->unindexed) {
        struct vrs_located *block = vrs_map_get_pointer(&locator->blocks, *serial, 0);
        if (block)
            add_stretch(locator, block, block->facts.id,
                        vrs_saturating_add(block->facts.id,
                                           block->facts.has_address ? block->facts.bytes : 1));
    }
    locator->unindexed.count = 0;
}

void vrs_locator_add(struct vrs_locator *locator, const struct vrs_block_facts *facts)
{
    if (locator->unindexed.count == MAX_UNINDEXED)
        catch_up(locator);
    struct vrs_located *block = malloc(sizeof *block);
    if (!block || !vrs_array_push(&locator->unindexed, facts->serial) ||
        !vrs_map_put(&locator->blocks, facts->serial, 0, (uintptr_t)block)) {
        free(block);
        locator->out_of_memory = true;
        return;
    }
    *block = (struct vrs_located){*facts};
}

void vrs_locator_remove(struct vrs_locator *locator, uint64_t serial)
{
    destroy_block((struct vrs_located *)(uintptr_t)vrs_map_take(&locator->blocks, serial, 0));
}

void vrs_locator_map(struct vrs_locator *locator, uint64_t serial, uint64_t address, uint64_t bytes)
{
    struct vrs_located *block = vrs_map_get_pointer(&locator->blocks, serial, 0);
    if (block)
        add_stretch(locator, block, address, vrs_saturating_add(address, bytes));
}

void vrs_locator_unmap(struct vrs_locator *locator, uint64_t serial, uint64_t address,
                       uint64_t bytes)
{
    struct vrs_located *block = vrs_map_get_pointer(&locator->blocks, serial, 0);
    if (!block || !bytes)
        return;
    catch_up(locator);
    struct vrs_stretch gap = {address, vrs_saturating_add(address, bytes)};
    /* Mappings of one block may overlap, and then each is undone by itself. */
    for (struct vrs_stretch **link = &block->stretches; *link; link = &(*link)->next) {
        if ((*link)->start == gap.start && (*link)->end == gap.end) {
            drop_stretch(link);
            return;
        }
    }
    uint64_t first = gap.start, last = gap.end;
    for (struct vrs_stretch **link = &block->stretches; *link;) {
        if (unless_overlapping(*link, &gap) == 0) {
            first = vrs_min(first, (*link)->start);
            last = vrs_max(last, (*link)->end);
            drop_stretch(link);
        } else {
            link = &(*link)->next;
        }
    }
    add_stretch(locator, block, first, gap.start);
    add_stretch(locator, block, gap.end, last);
}

/* An inner block is the younger, but a pool may state a segment after the blocks inside it. */
static bool is_inside(const struct vrs_block_facts *one, const struct vrs_block_facts *other)
{
    return one->is_segment == other->is_segment ? one->serial > other->serial : other->is_segment;
}

struct vrs_location vrs_locate(struct vrs_locator *locator, uint64_t address, bool only_lasting)
{
    catch_up(locator);
    struct vrs_location location = {0};
    struct vrs_stretch byte = {address, address + 1};
    for (size_t i = 0; address && i < VRS_LOCATOR_LAYERS; i++) {
        struct vrs_stretch **node =
            locator->layers[i] ? tfind(&byte, &locator->layers[i], unless_overlapping) : NULL;
        if (!node)
            continue;
        const struct vrs_block_facts *facts = &(*node)->block->facts;
        location.is_runtimes |= facts->space != VRS_SPACE_HOST;
        location.is_pinned |= facts->space == VRS_SPACE_PINNED;
        if ((facts->is_lasting || !only_lasting) &&
            (!location.block || is_inside(facts, &location.block->facts)))
            location.block = (*node)->block;
    }
    return location;
}
