#include "analysis/ledger.h"

#include "analysis/holders.h"
#include "analysis/nesting.h"

void vrs_hindsight_deinit(struct vrs_hindsight *hindsight)
{
    vrs_map_deinit(&hindsight->segments);
    vrs_map_deinit(&hindsight->heaps_with_segments);
    vrs_map_deinit(&hindsight->failures);
    vrs_map_deinit(&hindsight->copying_stacks);
    vrs_strays_deinit(&hindsight->strays);
    vrs_array_deinit(&hindsight->late_totals.list);
}

bool vrs_hindsight_matters(const struct vrs_hindsight *hindsight)
{
    return hindsight->segments.count || hindsight->heaps_with_segments.count ||
           hindsight->failures.count || hindsight->strays.watched.count ||
           hindsight->late_totals.list.count;
}

bool vrs_ledger_init(struct vrs_ledger *ledger, vrs_trace *trace, struct vrs_hindsight *hindsight)
{
    *ledger = (struct vrs_ledger){.hindsight = hindsight, .trace = trace};
    vrs_strays_begin_pass(&hindsight->strays);
    return vrs_memories_init(&ledger->memories, trace) && vrs_live_grow(&ledger->live);
}

void vrs_ledger_deinit(struct vrs_ledger *ledger)
{
    vrs_live_each(block, &ledger->live)
        vrs_nesting_unmap_all(block);
    vrs_live_deinit(&ledger->live);
    vrs_memories_deinit(&ledger->memories);
    vrs_phases_deinit(&ledger->phases);
    vrs_library_finder_deinit(&ledger->libraries);
    vrs_array_deinit(&ledger->fold.late_segments);
    vrs_arena_deinit(&ledger->arena);
}

/* A pool whose segments the trace does not show still reserves what its totals say. */
static VRS_NOINLINE void update_hidden(struct vrs_heap_state *heap)
{
    uint64_t hidden_bytes =
        heap->has_segments ? 0 : vrs_excess(heap->totals.reserved_bytes, heap->outermost_bytes);
    heap->blocks.memory->level.reserved_bytes += hidden_bytes - heap->hidden_bytes;
    heap->hidden_bytes = hidden_bytes;
}

static VRS_NOINLINE void rise(struct vrs_ledger *ledger, struct vrs_memory *memory,
                              const vrs_event *event)
{
    memory->recent_peak_bytes = memory->level.allocated_bytes;
    memory->has_risen = true;
    if (memory->level.allocated_bytes <= memory->peak.allocated_bytes)
        return;
    memory->peak.allocated_bytes = memory->level.allocated_bytes;
    memory->peak_epoch++;
    memory->peak_time_ns = event->time_ns;
    memory->reserved_at_peak_bytes = memory->level.reserved_bytes;
    for (struct vrs_opaque_pool *pool = memory->opaque_pools; pool; pool = pool->next)
        pool->at_peak_bytes = pool->bytes;
    memory->nearest_peak = memory->latest_of_process;
    ledger->out_of_memory |=
        !vrs_phases_hold(&ledger->phases, event->thread, &memory->peak_whereabouts);
}

static inline void note_change(struct vrs_ledger *ledger, struct vrs_heap_state *heap,
                               const vrs_event *event)
{
    struct vrs_memory *memory = heap->blocks.memory;
    if (unlikely(heap->totals.known))
        update_hidden(heap);
    if (unlikely(memory->level.allocated_bytes > memory->recent_peak_bytes))
        rise(ledger, memory, event);
    memory->peak.reserved_bytes =
        vrs_max(memory->peak.reserved_bytes, memory->level.reserved_bytes);
    vrs_timeline_note(&memory->timeline, event->time_ns, memory->level);
}

static inline void enter_books(struct vrs_block *block)
{
    struct vrs_book *book = block->book;
    struct vrs_memory *memory = book->memory;
    if (block->charge) {
        vrs_settle_peak(block->charge, memory);
        vrs_tally_add(&block->charge->live, block->bytes);
        memory->level.allocated_bytes += block->bytes;
    }
    if (block->is_outermost) {
        memory->level.reserved_bytes += block->bytes;
        book->heap->outermost_bytes += block->bytes;
    }
    block->next_in_book = book->first;
    block->book_link = &book->first;
    if (book->first)
        book->first->book_link = &block->next_in_book;
    else if (book->is_container)
        vrs_nesting_list(book);
    book->first = block;
}

static void leave_nest(struct vrs_block *block);

static VRS_ALWAYS_INLINE void leave_books(struct vrs_block *block, bool is_simple)
{
    struct vrs_book *book = block->book;
    struct vrs_memory *memory = book->memory;
    if (block->charge) {
        vrs_settle_peak(block->charge, memory);
        block->charge->live.bytes -= block->bytes;
        block->charge->live.blocks--;
        if (unlikely(block->charge->live.bytes < block->charge->floor.bytes))
            block->charge->floor = block->charge->live;
        memory->level.allocated_bytes -= block->bytes;
    }
    if (is_simple || block->is_outermost) {
        memory->level.reserved_bytes -= block->bytes;
        book->heap->outermost_bytes -= block->bytes;
    }
    *block->book_link = block->next_in_book;
    if (block->next_in_book)
        block->next_in_book->book_link = block->book_link;
    if (!is_simple)
        leave_nest(block);
}

static void orphan(struct vrs_block *block)
{
    block->is_orphan = true;
    leave_books(block, false);
}

/* Blocks with no address were in one segment or another, and now there is none. */
static void orphan_unplaced(struct vrs_book *book)
{
    for (struct vrs_block *block = book->first; block; block = block->next_in_book)
        if (block->charge && !block->is_outermost && !block->sibling_link && !block->is_orphan)
            orphan(block); /* which leaves its own link onwards intact */
}

static void leave_nest(struct vrs_block *block)
{
    struct vrs_book *book = block->book;
    if (block->pool)
        block->pool->bytes -= block->bytes;
    block->pool = NULL;
    block->carver = NULL;
    book->memory->borrowed_now_bytes -= block->is_borrowed ? block->bytes : 0;
    block->is_borrowed = false;
    bool was_last = book->is_container && !book->first;
    if (was_last)
        vrs_nesting_unlist(book);
    if (block->sibling_link)
        vrs_nesting_unlink(block);
    vrs_nesting_unmap_all(block);
    while (block->first_child)
        orphan(block->first_child);
    if (was_last && book == &book->heap->segments)
        orphan_unplaced(&book->heap->blocks);
    if (unlikely(book->watcher))
        book->watcher->block_left(book->watcher, block);
}

static void count_outstanding(const struct vrs_block *block, bool was_reclaimed)
{
    if (!block->charge || block->is_static)
        return;
    vrs_tally_add(&block->charge->outstanding, block->bytes);
    if (was_reclaimed)
        vrs_tally_add(&block->book->memory->reclaimed, block->bytes);
}

/* For a block that has left the live blocks. */
static VRS_ALWAYS_INLINE void retire(struct vrs_ledger *ledger, struct vrs_block *block)
{
    if (likely(!block->book->has_unusual))
        leave_books(block, true);
    else if (!block->is_orphan)
        leave_books(block, false);
    block->next = ledger->spare_blocks;
    ledger->spare_blocks = block;
}

static void mark_segment(struct vrs_ledger *ledger, const struct vrs_block *block, vrs_id carver)
{
    if ((block->charge || block->pool) &&
        !vrs_map_put(&ledger->hindsight->segments, block->serial, 0, carver))
        ledger->out_of_memory = true;
}

/* A pool may state as its segment a block that has no address, by that block's own handle. */
static struct vrs_block *block_with_id(const struct vrs_ledger *ledger, const struct vrs_book *book,
                                       uint64_t id)
{
    for (const struct vrs_book *other = book->memory->containers; other;
         other = other->next_container) {
        struct vrs_block *block = *vrs_live_link(&ledger->live, other, id);
        if (block && !block->is_orphan && vrs_nesting_may_hold(other, book->heap))
            return block;
    }
    return NULL;
}

static bool takes_from_parent(const struct vrs_heap_state *heap)
{
    return heap->parent && heap->parent->blocks.first;
}

static bool has_other_blocks_around(const struct vrs_heap_state *heap)
{
    const struct vrs_book *other = heap->blocks.memory->containers;
    while (other &&
           !(other->heap->info->flags & VRS_HEAP_DRIVER && vrs_nesting_may_hold(other, heap)))
        other = other->next_container;
    return other != NULL;
}

/* A plain block with no address is taken to be in its heap's segments, or else in its parent. */
static struct vrs_block *nest_without_address(struct vrs_block *block)
{
    struct vrs_heap_state *heap = block->book->heap;
    struct vrs_block *segment = heap->segments.first;
    block->is_outermost = !segment && !takes_from_parent(heap);
    heap->has_unplaced_blocks |=
        !segment && (takes_from_parent(heap) || has_other_blocks_around(heap));
    return segment && !segment->next_in_book ? segment : NULL;
}

static bool is_address(const struct vrs_book *book, const vrs_alloc_event *alloc)
{
    return !(alloc->flags & VRS_BLOCK_HANDLE || book->heap->info->flags & VRS_HEAP_HANDLES);
}

static bool counts_for_nothing(const vrs_alloc_event *alloc)
{
    return alloc->bytes > VRS_LARGEST_BLOCK || alloc->flags & VRS_BLOCK_BORROWED;
}

bool vrs_ledger_indexes(const struct vrs_book *book, const vrs_alloc_event *alloc)
{
    return book->is_container && is_address(book, alloc) && !counts_for_nothing(alloc);
}

/* Decides whether a new block is outermost, and returns the youngest segment that it lies in. */
static struct vrs_block *nest(struct vrs_ledger *ledger, struct vrs_block *block,
                              const vrs_alloc_event *alloc)
{
    struct vrs_book *book = block->book;
    struct vrs_heap_state *heap = book->heap;
    bool is_stated = book == &heap->segments;
    bool has_address = is_address(book, alloc);

    struct vrs_block *segment =
        has_address ? vrs_nesting_find(book, alloc->block, alloc->bytes) : NULL;
    struct vrs_block *youngest = NULL;
    for (uint64_t covered = alloc->block; segment && covered - alloc->block < alloc->bytes;) {
        struct vrs_block *part = vrs_nesting_block_at(segment->book, covered, &covered);
        mark_segment(ledger, part, alloc->heap);
        youngest = youngest && youngest->serial > part->serial ? youngest : part;
        part->carver = heap;
    }
    if (!segment && is_stated && (segment = block_with_id(ledger, book, alloc->block)))
        mark_segment(ledger, segment, alloc->heap);
    block->is_outermost = !segment;
    if (!has_address && !is_stated)
        segment = nest_without_address(block);
    if (segment)
        vrs_nesting_link(block, segment);

    heap->has_segments |= is_stated || !block->is_outermost;
    /* Its totals were taken for hidden memory until now. The next pass knows better. */
    if (unlikely(heap->hidden_bytes) && heap->has_segments &&
        !vrs_map_put(&ledger->hindsight->heaps_with_segments, alloc->heap, 0, 1))
        ledger->out_of_memory = true;
    if (has_address && book->is_container && !vrs_nesting_map(block, alloc->block, alloc->bytes))
        ledger->out_of_memory = true;
    return youngest ?: segment;
}

static VRS_NOINLINE void replace(struct vrs_ledger *ledger, struct vrs_block *old)
{
    if (old->is_orphan)
        count_outstanding(old, true);
    else
        ledger->replaced_blocks++;
    retire(ledger, old);
}

static VRS_NOINLINE bool make_room(struct vrs_ledger *ledger, const vrs_event *event)
{
    if (!ledger->last_serial) /* the first allocation always comes this way */
        ledger->first_alloc_ns = event->time_ns;
    if (!ledger->spare_blocks)
        ledger->spare_blocks =
            vrs_arena_alloc(&ledger->arena, sizeof(struct vrs_block) + ledger->fold.annex_bytes);
    ledger->out_of_memory |= !ledger->spare_blocks || (ledger->live.count == ledger->live.room &&
                                                       !vrs_live_grow(&ledger->live));
    return !ledger->out_of_memory;
}

/* A live block that counts for nothing yet. A spare one has given up all its links. */
static VRS_ALWAYS_INLINE struct vrs_block *add_block(struct vrs_ledger *ledger,
                                                     struct vrs_book *book, const vrs_event *event)
{
    struct vrs_live_blocks *live = &ledger->live;
    if (unlikely(!ledger->spare_blocks || live->count == live->room) && !make_room(ledger, event))
        return NULL;
    struct vrs_block *block = ledger->spare_blocks,
                     **link = vrs_live_link(live, book, event->alloc.block);
    ledger->spare_blocks = block->next;
    if (unlikely(*link))
        replace(ledger, vrs_live_unlink(live, link));
    vrs_live_insert(live, link, block);
    block->id = event->alloc.block;
    block->book = book;
    block->bytes = event->alloc.bytes;
    block->born_ns = event->time_ns;
    block->stack = (uint32_t)event->alloc.stack;
    block->serial = ++ledger->last_serial;
    block->is_orphan = block->is_static = false;
    book->heap->is_used = book->memory->is_used = true;
    return block;
}

static VRS_ALWAYS_INLINE void charge_block(struct vrs_ledger *ledger, struct vrs_block *block,
                                           const vrs_alloc_event *alloc)
{
    block->charge = vrs_holders_charge_of(ledger, block->book, alloc->stack);
    if (likely(!block->book->memory->opaque_pools) || !block->charge || !block->charge->pool ||
        !vrs_holders_give_to_pool(ledger, block))
        block->book->memory->allocations += !(alloc->flags & VRS_BLOCK_PREEXISTING);
}

/* For any block but a plain one that nothing nests in or around. */
static VRS_NOINLINE struct vrs_block *classify(struct vrs_ledger *ledger, struct vrs_block *block,
                                               const vrs_alloc_event *alloc)
{
    block->book->has_unusual = true;
    block->charge = NULL;
    block->is_outermost = false;
    block->is_static = alloc->flags & VRS_BLOCK_STATIC;
    block->is_handle = alloc->flags & VRS_BLOCK_HANDLE;
    if (alloc->bytes > VRS_LARGEST_BLOCK) {
        ledger->absurd_blocks++;
        return NULL;
    }
    if (alloc->flags & VRS_BLOCK_BORROWED) {
        struct vrs_memory *memory = block->book->memory;
        vrs_tally_add(&memory->borrowed, alloc->bytes);
        block->is_borrowed = true;
        memory->borrowed_now_bytes += alloc->bytes;
        memory->borrowed_peak_bytes =
            vrs_max(memory->borrowed_peak_bytes, memory->borrowed_now_bytes);
        return NULL;
    }
    struct vrs_block *segment = nest(ledger, block, alloc);
    vrs_id carver = vrs_map_get(&ledger->hindsight->segments, block->serial, 0);
    if (carver)
        block->carver = &ledger->memories.heaps[carver];
    else if (!(alloc->flags & VRS_BLOCK_SEGMENT))
        charge_block(ledger, block, alloc);
    if (block->charge && alloc->flags & VRS_BLOCK_PREEXISTING) /* of no known age, so never churn */
        block->born_ns -= VRS_CHURN_LIFETIME_NS;
    return segment;
}

void vrs_ledger_skip_to(struct vrs_ledger *ledger, uint64_t last_serial)
{
    ledger->last_serial = vrs_max(ledger->last_serial, vrs_min(last_serial, VRS_GAUGE_MAX));
}

static void restore_role(struct vrs_ledger *ledger, struct vrs_block *block,
                         const struct vrs_folded_placement *placement)
{
    vrs_id carver = vrs_map_get(&ledger->hindsight->segments, block->serial, 0);
    block->charge = NULL;
    block->carver = carver ? &ledger->memories.heaps[carver] : placement->carver;
    if (!placement->is_charged && !placement->pool)
        return;
    struct vrs_charge *charge = vrs_holders_charge_of(ledger, block->book, block->stack);
    if (carver) {
        struct vrs_late_segment late = {charge, placement->pool, block->bytes,
                                        vrs_excess(ledger->fold.past.horizon_ns, placement->age_ns),
                                        !placement->was_preexisting};
        ledger->out_of_memory |= charge && !vrs_array_push(&ledger->fold.late_segments, late);
    } else if (placement->pool) {
        block->pool = placement->pool;
        block->pool->bytes += block->bytes;
    } else {
        block->charge = charge;
    }
}

static struct vrs_block *restore_nesting(struct vrs_ledger *ledger, struct vrs_block *block,
                                         const vrs_alloc_event *alloc,
                                         const struct vrs_folded_placement *placement)
{
    if (vrs_ledger_indexes(block->book, alloc) && !vrs_nesting_map(block, block->id, block->bytes))
        ledger->out_of_memory = true;
    const struct vrs_book *book = placement->segment_book;
    struct vrs_block *segment = book && book->is_container && book != block->book
                                    ? *vrs_live_link(&ledger->live, book, placement->segment_id)
                                    : NULL;
    if (!segment || segment->is_orphan)
        return NULL;
    vrs_nesting_link(block, segment);
    return segment;
}

/* Puts a block of a folded part back as it stood. The summary has its effect on the peaks. */
static VRS_NOINLINE struct vrs_block *restore(struct vrs_ledger *ledger, struct vrs_block *block,
                                              const vrs_alloc_event *alloc)
{
    struct vrs_folded_placement placement = ledger->fold.next;
    struct vrs_block *segment = NULL;
    ledger->fold.next.memory = NULL;
    block->born_ns -= placement.age_ns;
    if (counts_for_nothing(alloc)) {
        classify(ledger, block, alloc);
    } else if (placement.is_orphan) {
        restore_role(ledger, block,
                     &(struct vrs_folded_placement){.is_charged = placement.is_charged});
        block->carver = NULL;
        block->is_orphan = true;
    } else {
        restore_role(ledger, block, &placement);
        segment = restore_nesting(ledger, block, alloc, &placement);
    }
    block->is_outermost = placement.is_outermost && !counts_for_nothing(alloc);
    block->is_static = alloc->flags & VRS_BLOCK_STATIC;
    block->is_handle = alloc->flags & VRS_BLOCK_HANDLE;
    block->book->has_unusual |= !block->charge || !block->is_outermost || block->is_orphan ||
                                block->carver || segment || block->book->is_container;
    if (!block->is_orphan)
        enter_books(block);
    return segment;
}

const struct vrs_block *vrs_ledger_alloc(struct vrs_ledger *ledger, const vrs_event *event,
                                         const struct vrs_block **segment)
{
    const vrs_alloc_event *alloc = &event->alloc;
    struct vrs_book *book = vrs_ledger_book(ledger, alloc->heap, alloc->flags);
    struct vrs_block *block = add_block(ledger, book, event);
    if (unlikely(!block))
        return NULL;
    if (likely(!(alloc->flags & ~(uint64_t)VRS_BLOCK_HANDLE) && alloc->bytes <= VRS_LARGEST_BLOCK &&
               !book->is_container && !book->memory->containers)) {
        *segment = NULL;
        block->is_outermost = true;
        charge_block(ledger, block, alloc);
    } else if (unlikely(ledger->fold.next.memory == book->memory)) {
        *segment = restore(ledger, block, alloc);
        return block;
    } else {
        *segment = classify(ledger, block, alloc);
    }
    enter_books(block);
    note_change(ledger, book->heap, event);
    return block;
}

void vrs_ledger_free(struct vrs_ledger *ledger, const vrs_event *event)
{
    const vrs_free_event *free_event = &event->free;
    struct vrs_strays *strays = &ledger->hindsight->strays;
    struct vrs_book *book = vrs_ledger_book(ledger, free_event->heap, free_event->flags);
    struct vrs_block **link = vrs_live_link(&ledger->live, book, free_event->block);
    if (unlikely(!*link)) {
        ledger->out_of_memory |= !vrs_strays_note_unmatched(strays, free_event, book->memory);
        return;
    }

    struct vrs_block *block = vrs_live_unlink(&ledger->live, link);
    if (unlikely(free_event->flags & VRS_BLOCK_RECLAIMED)) {
        count_outstanding(block, true);
    } else if (likely(block->charge)) {
        bool was_brief = event->time_ns - block->born_ns < VRS_CHURN_LIFETIME_NS;
        block->charge->short_lived.blocks += was_brief;
        block->charge->short_lived.bytes += was_brief ? block->bytes : 0;
        book->memory->frees++;
    }
    if (unlikely(strays->watched.count))
        ledger->out_of_memory |= !vrs_strays_note_matched(
            strays, free_event, vrs_holders_charge_of(ledger, book, block->stack), block->bytes);
    retire(ledger, block);
    if (unlikely(book->heap->totals.known))
        note_change(ledger, book->heap, event);
    else
        vrs_timeline_fall(&book->memory->timeline, event->time_ns,
                          book->memory->level.allocated_bytes, book->memory->level.reserved_bytes);
}

const struct vrs_block *vrs_ledger_map(struct vrs_ledger *ledger, const vrs_event *event)
{
    const vrs_map_event *map = &event->map;
    struct vrs_book *book = vrs_ledger_book(ledger, map->heap, map->flags);
    struct vrs_block *block = *vrs_live_link(&ledger->live, book, map->block);
    if (!block || block->is_orphan || !(book->is_container || ledger->fold.annex_bytes))
        return block;
    book->has_unusual = true;
    ledger->out_of_memory |= event->type == VRS_EVENT_MAP
                                 ? !vrs_nesting_map(block, map->address, map->bytes)
                                 : !vrs_nesting_unmap(block, map->address, map->bytes);
    return block;
}

void vrs_ledger_totals(struct vrs_ledger *ledger, const vrs_event *event)
{
    const vrs_heap_totals_event *totals = &event->totals;
    struct vrs_heap_state *heap = &ledger->memories.heaps[totals->heap];
    heap->has_segments |= takes_from_parent(heap) ||
                          vrs_map_get(&ledger->hindsight->heaps_with_segments, totals->heap, 0);
    /* The next pass may put these before the heap's first segment. */
    if (heap->has_segments && vrs_totals_are_late(event))
        ledger->out_of_memory |=
            !vrs_map_put(&ledger->hindsight->heaps_with_segments, totals->heap, 0, 1);
    uint64_t as_of_ns = vrs_totals_are_late(event) ? totals->as_of_ns : event->time_ns;
    if (as_of_ns < heap->totals.as_of_ns)
        return;
    heap->totals.as_of_ns = as_of_ns;
    heap->totals.known |= totals->known;
    if (totals->known & VRS_TOTALS_ALLOCATED)
        heap->totals.allocated_bytes = totals->allocated_bytes;
    if (totals->known & VRS_TOTALS_RESERVED)
        heap->totals.reserved_bytes = vrs_min(totals->reserved_bytes, VRS_LARGEST_BLOCK);
    if (totals->known & VRS_TOTALS_LARGEST_FREE)
        heap->totals.largest_free_bytes = totals->largest_free_bytes;
    heap->blocks.memory->is_used = heap->is_used = true;
    note_change(ledger, heap, event);
}

void vrs_ledger_end_heap(struct vrs_ledger *ledger, const vrs_event *event)
{
    struct vrs_heap_state *heap = &ledger->memories.heaps[event->heap_end.heap];
    for (struct vrs_block *block; (block = heap->blocks.first ?: heap->segments.first);) {
        vrs_live_remove(&ledger->live, block);
        count_outstanding(block, true);
        retire(ledger, block);
    }
    heap->totals.reserved_bytes = 0;
    heap->totals.as_of_ns = event->time_ns;
    if (heap->is_used)
        note_change(ledger, heap, event);
}

void vrs_ledger_close(struct vrs_ledger *ledger)
{
    vrs_live_each(block, &ledger->live) {
        count_outstanding(block, block->is_orphan);
        bool is_kept_segment = !block->charge && block->is_outermost && !block->is_static;
        struct vrs_charge *charge =
            is_kept_segment ? vrs_holders_charge_of(ledger, block->book, block->stack) : NULL;
        if (charge)
            vrs_tally_add(&charge->outstanding_segments, block->bytes);
    }
    vrs_array_each(memory, &ledger->memories.list)
        vrs_array_each(charge, &(*memory)->charges)
            vrs_settle_peak(*charge, *memory);
}
