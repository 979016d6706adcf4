/* The segments are the outermost blocks, so they add up to what was reserved. */
#include "page/segment_map.h"

enum {
    PIECES_PER_SEGMENT = 4
};

struct drawing {
    struct vrs_segment_map *map;
    const struct vrs_findings *findings;
    const struct vrs_seen_blocks *blocks;
    size_t addressed;       /* how many segments, from the first, have addresses */
    struct vrs_map indices; /* of the segments, plus one, by serial */
};

static void drawing_deinit(struct drawing *drawing)
{
    vrs_map_deinit(&drawing->indices);
}

void vrs_segment_map_deinit(struct vrs_segment_map *map)
{
    vrs_array_each(segment, &map->segments)
        vrs_array_deinit(&segment->pieces);
    vrs_array_deinit(&map->segments);
}

static uint64_t end_of(const struct vrs_map_segment *segment)
{
    return vrs_saturating_add(segment->address, segment->bytes);
}

static int by_address(const void *a, const void *b)
{
    const struct vrs_map_segment *left = a, *right = b;
    return vrs_order(right->has_address, left->has_address)
               ?: vrs_order(left->address, right->address) ?: vrs_order(left->serial, right->serial);
}

static int by_size(const void *a, const void *b)
{
    const struct vrs_map_segment *left = a, *right = b;
    return vrs_order(right->bytes, left->bytes) ?: by_address(a, b);
}

static int by_offset(const void *a, const void *b)
{
    return vrs_order(((const struct vrs_map_piece *)a)->offset,
                     ((const struct vrs_map_piece *)b)->offset);
}

static bool add_piece(struct vrs_map_segment *segment, uint64_t offset, uint64_t bytes, size_t site)
{
    vrs_tally_add(&segment->allocated, bytes);
    return vrs_array_push(&segment->pieces,
                          (struct vrs_map_piece){offset, bytes, {bytes, 1}, site, bytes});
}

/* A handle is drawn where it is mapped, and each of its bytes only once. */
static bool add_segments(struct drawing *drawing, const struct vrs_seen_block *block)
{
    const struct vrs_findings *findings = drawing->findings;
    __auto_type segments = &drawing->map->segments;
    enum vrs_role role = block->birth.role;
    struct vrs_map_segment whole = {
        .kind = role == VRS_ROLE_ALLOCATED ? VRS_SEGMENT_BLOCK
                : role == VRS_ROLE_OPAQUE  ? VRS_SEGMENT_OPAQUE
                                           : VRS_SEGMENT_POOL,
        .address = block->birth.has_address ? block->alloc.block : 0,
        .bytes = block->alloc.bytes,
        .stream = block->alloc.stream,
        .serial = block->birth.serial,
        .has_address = block->birth.has_address,
        .has_unplaced = role == VRS_ROLE_OPAQUE,
        .heap = vrs_stack_book_text(findings->stacks,
                                    vrs_trace_heap(findings->trace, block->alloc.heap)->name),
        .stack = vrs_stack_book_get(findings->stacks, block->alloc.stack),
    };
    if (role == VRS_ROLE_ALLOCATED)
        return vrs_array_push(segments, whole) &&
               add_piece(&segments->items[segments->count - 1], 0, whole.bytes, block->site);
    vrs_array_each(mapping, &block->mappings) {
        struct vrs_map_segment part = whole;
        part.address = mapping->address;
        part.bytes = whole.has_address ? 0 : vrs_min(mapping->bytes, whole.bytes);
        part.has_address = part.is_mapped = true;
        whole.bytes -= part.bytes;
        if (part.bytes && !vrs_array_push(segments, part))
            return false;
    }
    return !whole.bytes || vrs_array_push(segments, whole);
}

/* A block may lie across mapped handles, and not across two allocations that happen to touch. */
static bool order_segments(struct drawing *drawing)
{
    __auto_type segments = &drawing->map->segments;
    vrs_array_sort(segments, by_address);
    struct vrs_map_segment *last = NULL;
    size_t count = 0;
    bool has_memory = true;
    vrs_array_each(segment, segments) {
        if (last && last->is_mapped && segment->is_mapped && last->kind == segment->kind &&
            end_of(last) == segment->address)
            last->bytes += segment->bytes;
        else
            *(last = &segments->items[count++]) = *segment;
        drawing->addressed = last->has_address ? count : drawing->addressed;
        has_memory &= vrs_map_put(&drawing->indices, segment->serial, 0, count);
    }
    segments->count = count;
    return has_memory;
}

/* The last that begins at or before an address, or else the first. */
static size_t segment_near(const struct drawing *drawing, uint64_t address)
{
    size_t low = 0, high = drawing->addressed;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(drawing->map->segments.items[middle].address <= address ? &low : &high) = middle;
    }
    return low;
}

static struct vrs_map_segment *segment_around(const struct drawing *drawing,
                                              const struct vrs_seen_block *block)
{
    while (block && !block->birth.is_outermost)
        block = vrs_map_get_pointer(&drawing->blocks->by_serial, block->birth.segment_serial, 0);
    size_t place = block ? vrs_map_get(&drawing->indices, block->birth.serial, 0) : 0;
    return place ? &drawing->map->segments.items[place - 1] : NULL;
}

static bool place(struct drawing *drawing, const struct vrs_seen_block *block)
{
    uint64_t at = block->alloc.block, left_bytes = block->alloc.bytes;
    for (size_t i = segment_near(drawing, at);
         block->birth.has_address && left_bytes && i < drawing->addressed; i++) {
        struct vrs_map_segment *segment = &drawing->map->segments.items[i];
        if (segment->kind != VRS_SEGMENT_POOL || at < segment->address || at >= end_of(segment))
            break;
        uint64_t bytes = vrs_min(left_bytes, end_of(segment) - at);
        if (!add_piece(segment, at - segment->address, bytes, block->site))
            return false;
        at += bytes;
        left_bytes -= bytes;
    }
    struct vrs_map_segment *segment = left_bytes ? segment_around(drawing, block) : NULL;
    if (segment && segment->allocated.bytes + left_bytes <= segment->bytes) {
        vrs_tally_add(&segment->allocated, left_bytes);
        segment->has_unplaced = true;
    } else {
        drawing->map->unplaced_bytes += left_bytes;
    }
    return true;
}

static void measure_holes(struct vrs_map_segment *segment)
{
    if (segment->has_unplaced)
        vrs_array_deinit(&segment->pieces);
    vrs_array_sort(&segment->pieces, by_offset);
    uint64_t covered = 0, largest = 0;
    vrs_array_each(piece, &segment->pieces) {
        largest = vrs_max(largest, vrs_excess(piece->offset, covered));
        covered = vrs_max(covered, piece->offset + piece->span_bytes);
    }
    segment->largest_hole_bytes = vrs_max(largest, segment->bytes - covered);
}

bool vrs_segment_map_draw(struct vrs_segment_map *map, const struct vrs_findings *findings,
                          const struct vrs_seen_blocks *blocks, const struct vrs_cue *cue)
{
    VRS_SCOPED(drawing_deinit) struct drawing drawing = {map, findings, blocks};
    *map = (struct vrs_segment_map){true, cue->event->time_ns, cue->level};
    vrs_map_each(slot, &blocks->by_serial) {
        const struct vrs_seen_block *block = (const void *)(uintptr_t)slot->value;
        if (block->memory == cue->memory && block->birth.is_outermost && block->alloc.bytes &&
            !add_segments(&drawing, block))
            return false;
    }
    if (!order_segments(&drawing))
        return false;
    vrs_map_each(slot, &blocks->by_serial) {
        const struct vrs_seen_block *block = (const void *)(uintptr_t)slot->value;
        if (block->memory == cue->memory && !block->birth.is_outermost &&
            block->birth.role == VRS_ROLE_ALLOCATED && !place(&drawing, block))
            return false;
    }
    map->hidden_bytes = cue->level.reserved_bytes;
    vrs_array_each(segment, &map->segments) {
        /* Blocks that are in no known segment may be in any, so none is known to be empty. */
        segment->has_unplaced |=
            map->unplaced_bytes && segment->kind == VRS_SEGMENT_POOL && !segment->allocated.blocks;
        measure_holes(segment);
        map->hidden_bytes = vrs_excess(map->hidden_bytes, segment->bytes);
    }
    return true;
}

size_t vrs_segment_map_size(const struct vrs_segment_map *map)
{
    size_t size = 0;
    vrs_array_each(segment, &map->segments)
        size += PIECES_PER_SEGMENT + segment->pieces.count;
    return size;
}

static void keep_largest(struct vrs_segment_map *map, size_t count)
{
    if (map->segments.count <= count)
        return;
    vrs_array_sort(&map->segments, by_size);
    while (map->segments.count > count) {
        struct vrs_map_segment *segment = &map->segments.items[--map->segments.count];
        vrs_tally_add(&map->omitted, segment->bytes);
        map->omitted_allocated_bytes += segment->allocated.bytes;
        vrs_array_deinit(&segment->pieces);
    }
    vrs_array_sort(&map->segments, by_address);
}

static void merge_pieces(struct vrs_map_segment *segment, uint64_t grain_bytes)
{
    struct vrs_map_piece *last = NULL;
    size_t count = 0;
    vrs_array_each(piece, &segment->pieces) {
        uint64_t span_bytes = last ? piece->offset + piece->span_bytes - last->offset : 0;
        if (!last || span_bytes > grain_bytes) {
            *(last = &segment->pieces.items[count++]) = *piece;
            continue;
        }
        last->span_bytes = vrs_max(last->span_bytes, span_bytes);
        last->tally.bytes += piece->tally.bytes;
        last->tally.blocks += piece->tally.blocks;
        last->site = piece->largest_bytes > last->largest_bytes ? piece->site : last->site;
        last->largest_bytes = vrs_max(last->largest_bytes, piece->largest_bytes);
    }
    segment->pieces.count = count;
}

void vrs_segment_map_thin(struct vrs_segment_map *map, size_t size_limit)
{
    if (vrs_segment_map_size(map) <= size_limit)
        return;
    keep_largest(map, size_limit / (2 * (size_t)PIECES_PER_SEGMENT));
    while (vrs_segment_map_size(map) > size_limit) {
        map->grain_bytes = vrs_saturating_add(map->grain_bytes, map->grain_bytes ?: 512);
        vrs_array_each(segment, &map->segments)
            merge_pieces(segment, map->grain_bytes);
    }
}
