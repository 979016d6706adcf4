/* The live blocks of a folded part. Each is an allocation like any other, for whoever reads events,
 * and a row before it tells the ledger what the folded events had shown of it. */
#include "analysis/nesting.h"
#include "fold/summary.h"

enum {
    IS_CHARGED = 1 << 0,
    IS_OUTERMOST = 1 << 1,
    IS_ORPHAN = 1 << 2,
    WAS_PREEXISTING = 1 << 3,
};

static void write_placement(struct vrs_scribe *scribe, const struct vrs_block *block)
{
    const struct vrs_annex *annex = vrs_annex_of(block);
    struct vrs_row row = vrs_row_begin(VRS_ROW_BLOCK);
    vrs_row_put(&row, vrs_heap_id(scribe->ledger, block->book->heap));
    vrs_row_put(&row, block->serial);
    vrs_row_put(&row, scribe->time_ns - block->born_ns);
    vrs_row_put(&row, (block->charge ? IS_CHARGED : 0) | (block->is_outermost ? IS_OUTERMOST : 0) |
                          (block->is_orphan ? IS_ORPHAN : 0) |
                          (annex->flags & VRS_BLOCK_PREEXISTING ? WAS_PREEXISTING : 0));
    vrs_row_put(&row, vrs_heap_id(scribe->ledger, block->carver));
    vrs_row_put_pool(&row, block->book->memory, block->pool);
    vrs_row_put_book(&row, scribe->ledger, annex->segment ? annex->segment->book : NULL);
    vrs_row_put(&row, annex->segment ? annex->segment->id : 0);
    vrs_scribe_row(scribe, &row, NULL);
}

void vrs_restore_placement(struct vrs_ledger *ledger, struct vrs_row *row)
{
    const struct vrs_memory *memory = vrs_row_get_memory(row, ledger);
    if (!memory)
        return;
    vrs_ledger_skip_to(ledger, vrs_excess(vrs_row_get(row), 1));
    struct vrs_folded_placement *next = &ledger->fold.next;
    next->memory = memory;
    next->age_ns = vrs_row_get(row);
    uint64_t flags = vrs_row_get(row);
    next->is_charged = flags & IS_CHARGED;
    next->is_outermost = flags & IS_OUTERMOST;
    next->is_orphan = flags & IS_ORPHAN;
    next->was_preexisting = flags & WAS_PREEXISTING;
    next->carver = vrs_row_get_heap(row, ledger);
    next->pool = vrs_row_get_pool(row, memory);
    next->segment_book = vrs_row_get_book(row, ledger);
    next->segment_id = vrs_row_get(row);
}

/* Its allocation gives a block its own addresses, which it may have lost or added to. */
static void write_extents(struct vrs_scribe *scribe, const struct vrs_block *block,
                          const vrs_alloc_event *alloc)
{
    vrs_map_event map = {alloc->heap, block->id, block->id, block->bytes,
                         alloc->flags & VRS_BLOCK_SEGMENT};
    const struct vrs_extent *extent = block->extents;
    if (vrs_ledger_indexes(block->book, alloc) && !block->is_orphan && block->bytes) {
        if (extent && !extent->next && extent->start == block->id &&
            extent->end - extent->start == block->bytes)
            return;
        vrs_scribe_state(scribe, (vrs_event){VRS_EVENT_UNMAP, .map = map});
    }
    for (; extent; extent = extent->next) {
        map.address = extent->start;
        map.bytes = extent->end - extent->start;
        vrs_scribe_state(scribe, (vrs_event){VRS_EVENT_MAP, .map = map});
    }
}

struct entry {
    uint64_t serial; /* here, so that sorting touches no block */
    const struct vrs_block *block;
};

static int by_serial(const void *a, const void *b)
{
    return vrs_order(((const struct entry *)a)->serial, ((const struct entry *)b)->serial);
}

void vrs_scribe_blocks(struct vrs_scribe *scribe)
{
    VRS_AUTO_ARRAY(struct entry) entries = {0};
    vrs_live_each(block, &scribe->ledger->live) {
        vrs_annex_of(block)->segment = NULL;
        scribe->has_failed |= !vrs_array_push(&entries, (struct entry){block->serial, block});
    }
    vrs_array_sort(&entries, by_serial);
    vrs_array_each(entry, &entries) {
        const struct vrs_block *block = entry->block;
        for (struct vrs_block *child = block->first_child; child; child = child->next_sibling)
            vrs_annex_of(child)->segment = block; /* which is younger, and so still to come */
        const struct vrs_annex *annex = vrs_annex_of(block);
        vrs_alloc_event alloc = {
            .heap = vrs_heap_id(scribe->ledger, block->book->heap),
            .block = block->id,
            .bytes = block->bytes,
            .stack = block->stack,
            .stream = annex->stream,
            .flags = annex->flags | VRS_BLOCK_PREEXISTING,
        };
        write_placement(scribe, block);
        vrs_scribe_state(scribe, (vrs_event){VRS_EVENT_ALLOC, .alloc = alloc});
        write_extents(scribe, block, &alloc);
    }
}
