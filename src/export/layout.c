#include "export/layout.h"

#include "base/error.h"

#include <search.h>

/* No device has addresses here, and the first petabytes fit a JavaScript number. */
#define CACHE_ADDRESS (UINT64_C(1) << 51)
#define FIRST_MADE_UP (UINT64_C(1) << 52)
#define LAST_MADE_UP (UINT64_C(1) << 62)

enum {
    MADE_UP_ALIGNMENT = 512
};

struct shelf {
    void *by_address; /* a tree of <search.h> */
    struct vrs_map by_serial;
    uint64_t bytes;
};

struct run {
    struct vrs_observer observer; /* `has_seen_enough` once a block does not fit */
    const struct vrs_findings *findings;
    struct vrs_layout_listener *listener; /* NULL while planning */
    size_t memory;
    bool is_regrouped, is_expandable, has_made_up_blocks;
    struct shelf segments, blocks;
    uint64_t cache_bytes, made_up_bytes;
};

static void run_deinit(struct run *run)
{
    tdestroy(run->segments.by_address, free);
    tdestroy(run->blocks.by_address, free);
    vrs_map_deinit(&run->segments.by_serial);
    vrs_map_deinit(&run->blocks.by_serial);
}

void vrs_segment_layout_deinit(struct vrs_segment_layout *layout)
{
    vrs_array_deinit(&layout->segments);
    vrs_array_deinit(&layout->blocks);
}

static uint64_t end_of(const struct vrs_piece *piece)
{
    return piece->address + piece->bytes;
}

/* Pieces that overlap compare as equal. */
static int by_address(const void *a, const void *b)
{
    const struct vrs_piece *left = a, *right = b;
    return end_of(left) <= right->address ? -1 : left->address >= end_of(right);
}

static const struct vrs_piece *overlap(const struct shelf *shelf, const struct vrs_piece *piece)
{
    struct vrs_piece **node = tfind(piece, &shelf->by_address, by_address);
    return node ? *node : NULL;
}

static bool is_vacant(const struct shelf *shelf, const struct vrs_piece *piece)
{
    return end_of(piece) > piece->address &&
           (end_of(piece) < CACHE_ADDRESS || piece->address > LAST_MADE_UP) &&
           !overlap(shelf, piece);
}

static bool lies_in_segments(struct run *run, const struct vrs_piece *block)
{
    for (uint64_t at = block->address; at < end_of(block);) {
        const struct vrs_piece *segment = overlap(&run->segments, &(struct vrs_piece){at, 1});
        if (!segment)
            return false;
        run->is_expandable |= at != block->address;
        at = end_of(segment);
    }
    return true;
}

static uint64_t make_up_address(struct run *run, uint64_t bytes)
{
    uint64_t address = FIRST_MADE_UP + run->made_up_bytes;
    run->made_up_bytes += vrs_round_up(bytes + 1, MADE_UP_ALIGNMENT); /* so that none touch */
    if (FIRST_MADE_UP + run->made_up_bytes > LAST_MADE_UP)
        run->observer.status = vrs_fail(
            VRS_ERROR_UNSUPPORTED, "%s allocates more than a snapshot has addresses for: 4 EiB",
            run->findings->report->path);
    return address;
}

static void tell(struct run *run, const struct vrs_cue *cue, enum vrs_move move,
                 struct vrs_piece piece)
{
    if (!run->listener || run->observer.status != VRS_OK)
        return;
    if (run->is_expandable && (move == VRS_MOVE_SEGMENT_ALLOC || move == VRS_MOVE_SEGMENT_FREE)) {
        move = move == VRS_MOVE_SEGMENT_ALLOC ? VRS_MOVE_SEGMENT_MAP : VRS_MOVE_SEGMENT_UNMAP;
        piece.stream = 0; /* the viewer merges only those of one stream */
    }
    run->observer.status = run->listener->moved(run->listener, move, &piece, cue->event->time_ns);
}

static void put(struct run *run, const struct vrs_cue *cue, struct shelf *shelf, uint64_t serial,
                struct vrs_piece piece)
{
    struct vrs_piece *copy = malloc(sizeof *copy);
    if (copy)
        *copy = piece;
    if (!copy || !tsearch(copy, &shelf->by_address, by_address)) {
        free(copy);
        copy = NULL;
    }
    if (!copy || !vrs_map_put(&shelf->by_serial, serial, 0, (uintptr_t)copy))
        run->observer.status = vrs_out_of_memory();
    shelf->bytes += piece.bytes;
    tell(run, cue, shelf == &run->blocks ? VRS_MOVE_ALLOC : VRS_MOVE_SEGMENT_ALLOC, piece);
}

static void take(struct run *run, const struct vrs_cue *cue, struct shelf *shelf, uint64_t serial)
{
    struct vrs_piece *piece = (void *)(uintptr_t)vrs_map_take(&shelf->by_serial, serial, 0);
    if (!piece)
        return;
    tdelete(piece, &shelf->by_address, by_address);
    shelf->bytes -= piece->bytes;
    run->observer.has_seen_enough |= overlap(&run->blocks, piece) != NULL;
    tell(run, cue, shelf == &run->blocks ? VRS_MOVE_FREE : VRS_MOVE_SEGMENT_FREE, *piece);
    free(piece);
}

static void resize_cache(struct run *run, const struct vrs_cue *cue, uint64_t segment_bytes)
{
    uint64_t old = run->cache_bytes;
    uint64_t new = vrs_min(vrs_excess(cue->level.reserved_bytes, segment_bytes),
                           FIRST_MADE_UP - CACHE_ADDRESS - 1);
    if (new > old)
        tell(run, cue, VRS_MOVE_SEGMENT_MAP, (struct vrs_piece){CACHE_ADDRESS + old, new - old});
    if (new < old)
        tell(run, cue, VRS_MOVE_SEGMENT_UNMAP, (struct vrs_piece){CACHE_ADDRESS + new, old - new});
    run->cache_bytes = new;
}

static void block_began(struct vrs_observer *observer, const struct vrs_cue *cue,
                        const struct vrs_birth *birth)
{
    struct run *run = (struct run *)observer;
    const vrs_alloc_event *alloc = &cue->event->alloc;
    bool is_allocated = birth->role == VRS_ROLE_ALLOCATED;
    bool is_segment = run->is_regrouped ? is_allocated : birth->is_outermost;
    if (cue->memory != run->memory || !alloc->bytes || !(is_allocated || is_segment))
        return;
    struct vrs_piece piece = {alloc->block, alloc->bytes, alloc->stream,
                              vrs_stack_book_get(run->findings->stacks, alloc->stack)};
    if (is_segment) {
        if (!birth->has_address || !is_vacant(&run->segments, &piece))
            piece.address = make_up_address(run, piece.bytes);
        resize_cache(run, cue, run->segments.bytes + piece.bytes); /* first, or it would peak */
        put(run, cue, &run->segments, birth->serial, piece);
        run->has_made_up_blocks |= is_allocated && piece.address != alloc->block;
    } else if (!birth->has_address || !is_vacant(&run->blocks, &piece) ||
               !lies_in_segments(run, &piece)) {
        observer->has_seen_enough = true;
    }
    if (is_allocated && !observer->has_seen_enough)
        put(run, cue, &run->blocks, birth->serial, piece);
}

static void block_ended(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial,
                        enum vrs_fate fate)
{
    (void)fate;
    struct run *run = (struct run *)observer;
    take(run, cue, &run->blocks, serial);
    take(run, cue, &run->segments, serial);
}

/* An empty segment moves to where it is mapped, since that is where its blocks will be. */
static void block_mapped(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial)
{
    struct run *run = (struct run *)observer;
    const vrs_map_event *map = &cue->event->map;
    const struct vrs_piece *old = vrs_map_get_pointer(&run->segments.by_serial, serial, 0);
    if (!old || old->bytes != map->bytes || overlap(&run->blocks, old))
        return;
    struct vrs_piece moved = {map->address, old->bytes, old->stream, old->stack};
    if (cue->event->type == VRS_EVENT_UNMAP && old->address == map->address)
        moved.address = make_up_address(run, moved.bytes);
    else if (cue->event->type == VRS_EVENT_UNMAP || !is_vacant(&run->segments, &moved))
        return;
    take(run, cue, &run->segments, serial);
    put(run, cue, &run->segments, serial, moved);
}

static void level_changed(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct run *run = (struct run *)observer;
    if (cue->memory == run->memory)
        resize_cache(run, cue, run->segments.bytes);
}

static void other_event(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct run *run = (struct run *)observer;
    if (run->listener && cue->event->type == VRS_EVENT_FAILURE)
        observer->status = run->listener->failed(run->listener, cue->event->time_ns);
}

static struct run run_begin(const struct vrs_segment_layout *layout,
                            const struct vrs_findings *findings,
                            struct vrs_layout_listener *listener)
{
    struct vrs_observer observer = {.block_began = block_began,
                                    .block_ended = block_ended,
                                    .block_mapped = block_mapped,
                                    .level_changed = level_changed,
                                    .other_event = other_event};
    return (struct run){
        observer, findings, listener, layout->memory, layout->is_regrouped, layout->is_expandable};
}

static void merge_segments(struct vrs_segment_layout *layout)
{
    struct vrs_piece *last = NULL;
    size_t count = 0;
    vrs_array_each(segment, &layout->segments) {
        if (last && end_of(last) == segment->address) {
            last->bytes += segment->bytes;
            continue;
        }
        last = &layout->segments.items[count++];
        *last = (struct vrs_piece){segment->address, segment->bytes, 0, segment->stack};
    }
    layout->segments.count = count;
}

/* False when out of memory. */
static bool keep_end(struct vrs_segment_layout *layout, const struct run *run)
{
    bool has_memory =
        !run->cache_bytes ||
        vrs_array_push(&layout->segments, (struct vrs_piece){CACHE_ADDRESS, run->cache_bytes});
    vrs_map_each(slot, &run->segments.by_serial)
        has_memory &=
            vrs_array_push(&layout->segments, *(struct vrs_piece *)(uintptr_t)slot->value);
    vrs_map_each(slot, &run->blocks.by_serial)
        has_memory &= vrs_array_push(&layout->blocks, *(struct vrs_piece *)(uintptr_t)slot->value);
    vrs_array_sort(&layout->segments, by_address);
    vrs_array_sort(&layout->blocks, by_address);
    layout->has_made_up_blocks = run->has_made_up_blocks;
    layout->is_expandable = run->is_expandable;
    if (layout->is_expandable)
        merge_segments(layout);
    return has_memory;
}

vrs_status vrs_segment_layout_plan(struct vrs_segment_layout *layout,
                                   const struct vrs_findings *findings)
{
    for (;; layout->is_regrouped = true) { /* and then every block fits */
        VRS_SCOPED(run_deinit) struct run run = run_begin(layout, findings, NULL);
        vrs_status status = vrs_play_back(findings, &run.observer);
        if (status != VRS_OK)
            return status;
        if (!run.observer.has_seen_enough)
            return keep_end(layout, &run) ? VRS_OK : vrs_out_of_memory();
    }
}

vrs_status vrs_segment_layout_play(const struct vrs_segment_layout *layout,
                                   const struct vrs_findings *findings,
                                   struct vrs_layout_listener *listener)
{
    VRS_SCOPED(run_deinit) struct run run = run_begin(layout, findings, listener);
    return vrs_play_back(findings, &run.observer);
}
