/* Puts the model in the state that the recorded allocator was in when the history began. */
#include "plan/replay/torch.h"

typedef struct vrs_segment_piece piece_t;

struct heir {
    struct vrs_torch_model *torch;
    const struct vrs_request *blocks;
    size_t count, next;
    void **places;
};

/* The first block that is left, if it begins in these addresses. */
static const struct vrs_request *block_within(struct heir *heir, uint64_t address, uint64_t bytes)
{
    while (heir->next < heir->count && heir->blocks[heir->next].address < address)
        heir->next++;
    return heir->next < heir->count && heir->blocks[heir->next].address - address < bytes
               ? &heir->blocks[heir->next]
               : NULL;
}

/* Cuts the blocks out of a taken piece that lay at `address`, and caches what is between them. */
static void furnish(struct heir *heir, piece_t *piece, uint64_t address)
{
    struct vrs_segment_pieces *pieces = &heir->torch->pieces;
    for (const struct vrs_request *block;
         piece && (block = block_within(heir, address, piece->bytes));) {
        if (block->address > address) {
            piece_t *gap = piece;
            piece = vrs_piece_cut(pieces, gap, block->address - address);
            vrs_piece_put(pieces, gap, VRS_PIECE_CACHED);
            address = block->address;
            continue;
        }
        heir->places[heir->next++] = piece;
        uint64_t bytes = vrs_round_up(block->bytes, VRS_TORCH_UNIT_BYTES);
        const struct vrs_request *following = block_within(heir, address + 1, piece->bytes - 1);
        uint64_t room_bytes = following ? following->address - address : piece->bytes;
        if (!vrs_torch_splits(heir->torch, piece->is_small, vrs_excess(room_bytes, bytes)))
            bytes = room_bytes;
        piece = vrs_piece_cut(pieces, piece, bytes);
        address += bytes;
    }
    vrs_piece_put(pieces, piece, VRS_PIECE_CACHED);
}

/* Mapped pages, as a taken piece. They go in their pool's last range if that reaches so far. */
static piece_t *add_pages(struct vrs_torch_model *torch, const piece_t *pages)
{
    struct vrs_segment_pieces *pieces = &torch->pieces;
    piece_t key = {pages->stream, pages->is_small, VRS_PIECE_UNMAPPED}, *hole = NULL;
    for (piece_t *next = &key; (next = vrs_piece_next(pieces, next));)
        hole = next;
    uint64_t offset = hole ? pages->rank - hole->rank : 0;
    if (!hole || offset < hole->offset ||
        offset - hole->offset >= vrs_excess(hole->bytes, pages->bytes)) {
        hole = vrs_torch_add_range(torch, *pages);
        offset = 0;
    }
    if (!hole)
        return NULL;
    vrs_piece_take(pieces, hole);
    piece_t *piece = hole;
    if (offset > hole->offset) {
        piece = vrs_piece_cut(pieces, hole, offset - hole->offset);
        vrs_piece_put(pieces, hole, VRS_PIECE_UNMAPPED);
    }
    if (piece)
        vrs_piece_put(pieces, vrs_piece_cut(pieces, piece, pages->bytes), VRS_PIECE_UNMAPPED);
    return piece;
}

static void inherit_segment(struct heir *heir, const struct vrs_request *segment)
{
    struct vrs_torch_model *torch = heir->torch;
    if (!vrs_model_device_take(torch->device, segment->bytes))
        return;
    const struct vrs_request *block = block_within(heir, segment->address, segment->bytes);
    bool is_small = !torch->is_expandable ? segment->bytes <= VRS_TORCH_SMALL_PAGE_BYTES
                    : block               ? block->bytes <= VRS_TORCH_SMALL_BYTES
                                          : segment->bytes % VRS_TORCH_LARGE_PAGE_BYTES != 0;
    piece_t like = {segment->stream, is_small, .rank = segment->address, .bytes = segment->bytes};
    furnish(heir,
            torch->is_expandable ? add_pages(torch, &like)
                                 : vrs_piece_create(&torch->pieces, &like),
            segment->address);
}

/* With only a total to go by, the blocks get segments as usual, and the rest is one cached piece.
 */
static void inherit_total(struct heir *heir, uint64_t reserved_bytes)
{
    struct vrs_torch_model *torch = heir->torch;
    const struct vrs_allocator *model = &vrs_torch_allocator;
    for (size_t i = 0; i < heir->count; i++)
        heir->places[i] = model->allocate(torch, &heir->blocks[i]);
    struct vrs_request cache = {vrs_excess(reserved_bytes, torch->device->reserved_bytes)};
    void *place =
        cache.bytes >= VRS_TORCH_OWN_SEGMENT_BYTES ? model->allocate(torch, &cache) : NULL;
    vrs_piece_put(&torch->pieces, place, VRS_PIECE_CACHED);
}

void vrs_torch_inherit(void *model, const struct vrs_inheritance *inheritance, void **places)
{
    struct heir heir = {model, inheritance->blocks.items, inheritance->blocks.count, 0, places};
    const struct vrs_request *segments = inheritance->segments.items;
    size_t count = inheritance->segments.count;
    if (!count)
        inherit_total(&heir, inheritance->reserved_bytes);
    for (size_t i = 0; i < count;) {
        struct vrs_request run = segments[i++];
        while (heir.torch->is_expandable && i < count && segments[i].stream == run.stream &&
               segments[i].address - run.address == run.bytes && run.bytes < VRS_NO_LIMIT)
            run.bytes += segments[i++].bytes;
        inherit_segment(&heir, &run);
    }
}
