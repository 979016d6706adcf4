/* Best fit, in a small and a large pool for each stream. The tests hold it to the real one. */
#include "plan/replay/torch.h"

typedef struct vrs_segment_piece piece_t;

static uint64_t page_bytes(const piece_t *piece)
{
    return piece->is_small ? VRS_TORCH_SMALL_PAGE_BYTES : VRS_TORCH_LARGE_PAGE_BYTES;
}

static uint64_t whole_pages(const piece_t *piece, uint64_t bytes)
{
    return (bytes + page_bytes(piece) - 1) / page_bytes(piece) * page_bytes(piece);
}

static uint64_t reach_bytes(const piece_t *piece)
{
    bool can_grow = piece->after && piece->after->state == VRS_PIECE_UNMAPPED;
    return piece->bytes + (can_grow ? piece->after->bytes : 0);
}

/* A piece that could grow counts as that large, but only against the next in the list. */
static piece_t *best_fit(const struct vrs_torch_model *torch, const piece_t *wanted)
{
    piece_t *best = vrs_piece_next(&torch->pieces, wanted);
    while (best && reach_bytes(best) > best->bytes) {
        piece_t *rival = vrs_piece_next(&torch->pieces, best);
        if (!rival || reach_bytes(rival) >= reach_bytes(best))
            break;
        best = rival;
    }
    return best;
}

static piece_t *add_segment(struct vrs_torch_model *torch, piece_t like, uint64_t address)
{
    like.bytes = like.bytes < VRS_TORCH_OWN_SEGMENT_BYTES
                     ? page_bytes(&like)
                     : vrs_round_up(like.bytes, VRS_TORCH_SMALL_PAGE_BYTES);
    /* The recorded block's address is the best guess at where the driver would put it. */
    like.rank = torch->order == VRS_LOWEST_SEGMENT_FIRST && address ? address : UINT64_MAX;
    if (!vrs_model_device_take(torch->device, like.bytes))
        return NULL;
    piece_t *piece = vrs_piece_create(&torch->pieces, &like);
    vrs_piece_put(&torch->pieces, piece, VRS_PIECE_CACHED);
    return piece;
}

static uint64_t range_bytes(const struct vrs_torch_model *torch)
{
    return torch->device->size_bytes + torch->device->size_bytes / 8;
}

/* A pool with several ranges fills the lowest first. We take it that the driver hands out the
 * lowest free addresses. */
static uint64_t reserve_addresses(struct vrs_torch_model *torch, uint64_t bytes)
{
    uint64_t base = 0;
    size_t at = 0, count = torch->ranges.count;
    for (; at < count && torch->ranges.items[at].base - base < bytes; at++)
        base = vrs_saturating_add(torch->ranges.items[at].base, torch->ranges.items[at].bytes);
    if (!vrs_array_extend(&torch->ranges, count + 1)) {
        torch->pieces.out_of_memory = true;
        return base;
    }
    struct vrs_address_range *range = &torch->ranges.items[at];
    memmove(range + 1, range, (count - at) * sizeof *range);
    *range = (struct vrs_address_range){base, bytes};
    return base;
}

static void remove_range(struct vrs_torch_model *torch, piece_t *whole)
{
    vrs_array_each(range, &torch->ranges) {
        if (range->base == whole->base) {
            size_t later = --torch->ranges.count - (size_t)(range - torch->ranges.items);
            memmove(range, range + 1, later * sizeof *range);
            break;
        }
    }
    vrs_piece_take(&torch->pieces, whole);
    vrs_piece_destroy(&torch->pieces, whole);
}

piece_t *vrs_torch_add_range(struct vrs_torch_model *torch, piece_t like)
{
    like.bytes = whole_pages(&like, vrs_max(like.bytes, range_bytes(torch)));
    like.base = reserve_addresses(torch, like.bytes);
    piece_t *piece = vrs_piece_create(&torch->pieces, &like);
    vrs_piece_put(&torch->pieces, piece, VRS_PIECE_UNMAPPED);
    return piece;
}

/* What must be mapped for a block that begins with `piece`. False if another block is in the way.
 */
static bool measure_growth(const piece_t *piece, uint64_t bytes, uint64_t *growth_bytes)
{
    *growth_bytes = 0;
    for (; bytes && piece && piece->state != VRS_PIECE_TAKEN; piece = piece->after) {
        if (piece->state == VRS_PIECE_UNMAPPED)
            *growth_bytes += vrs_min(piece->bytes, whole_pages(piece, bytes));
        bytes = vrs_excess(bytes, piece->bytes);
    }
    return !bytes;
}

/* The lowest run of cached and unmapped pieces that is long enough. */
static piece_t *find_room(struct vrs_torch_model *torch, piece_t wanted, uint64_t *growth_bytes)
{
    wanted.state = VRS_PIECE_UNMAPPED;
    for (piece_t *hole = &wanted; (hole = vrs_piece_next(&torch->pieces, hole));) {
        piece_t *first =
            hole->before && hole->before->state == VRS_PIECE_CACHED ? hole->before : hole;
        if (measure_growth(first, wanted.bytes, growth_bytes))
            return first;
    }
    wanted.rank = UINT64_MAX;
    *growth_bytes = whole_pages(&wanted, wanted.bytes);
    bool is_conceivable = wanted.bytes <= vrs_max(torch->device->limit_bytes, range_bytes(torch));
    return is_conceivable ? vrs_torch_add_range(torch, wanted) : NULL;
}

static piece_t *expand(struct vrs_torch_model *torch, const piece_t *wanted)
{
    struct vrs_segment_pieces *pieces = &torch->pieces;
    uint64_t growth_bytes;
    piece_t *piece = find_room(torch, *wanted, &growth_bytes);
    if (!piece || !vrs_model_device_take(torch->device, growth_bytes))
        return NULL;
    while (growth_bytes) {
        if (piece->state == VRS_PIECE_CACHED)
            piece = piece->after;
        vrs_piece_take(pieces, piece);
        vrs_piece_put(pieces, vrs_piece_cut(pieces, piece, growth_bytes), VRS_PIECE_UNMAPPED);
        growth_bytes = vrs_excess(growth_bytes, piece->bytes);
        vrs_piece_put(pieces, piece, VRS_PIECE_CACHED);
    }
    return piece;
}

static piece_t *grow(struct vrs_torch_model *torch, const piece_t *wanted, uint64_t address)
{
    return torch->is_expandable ? expand(torch, wanted) : add_segment(torch, *wanted, address);
}

static void unmap_whole_pages(struct vrs_torch_model *torch, piece_t *piece)
{
    struct vrs_segment_pieces *pieces = &torch->pieces;
    uint64_t start = whole_pages(piece, piece->offset);
    uint64_t end = (piece->offset + piece->bytes) / page_bytes(piece) * page_bytes(piece);
    if (start >= end)
        return;
    vrs_piece_take(pieces, piece);
    piece_t *pages =
        start > piece->offset ? vrs_piece_cut(pieces, piece, start - piece->offset) : piece;
    if (!pages)
        return;
    if (pages != piece)
        vrs_piece_put(pieces, piece, VRS_PIECE_CACHED);
    vrs_piece_put(pieces, vrs_piece_cut(pieces, pages, end - start), VRS_PIECE_CACHED);
    vrs_piece_put(pieces, pages, VRS_PIECE_UNMAPPED);
    torch->device->reserved_bytes -= end - start;
    if (!pages->before && !pages->after)
        remove_range(torch, pages);
}

static void release_cache(void *model)
{
    struct vrs_torch_model *torch = model;
    piece_t key = {.state = VRS_PIECE_CACHED};
    for (piece_t *piece; (piece = vrs_piece_above(&torch->pieces, &key));) {
        key = *piece;
        if (torch->is_expandable) {
            unmap_whole_pages(torch, piece);
        } else if (!piece->before && !piece->after) {
            torch->device->reserved_bytes -= piece->bytes;
            vrs_piece_take(&torch->pieces, piece);
            vrs_piece_destroy(&torch->pieces, piece);
        }
    }
}

static void *allocate(void *model, const struct vrs_request *request)
{
    struct vrs_torch_model *torch = model;
    struct vrs_segment_pieces *pieces = &torch->pieces;
    uint64_t bytes = vrs_round_up(request->bytes, VRS_TORCH_UNIT_BYTES);
    piece_t wanted = {request->stream, bytes <= VRS_TORCH_SMALL_BYTES, VRS_PIECE_CACHED,
                      .bytes = bytes};
    piece_t *piece = best_fit(torch, &wanted) ?: grow(torch, &wanted, request->address);
    if (!piece) {
        release_cache(torch);
        piece = grow(torch, &wanted, request->address);
    }
    if (!piece)
        return NULL;
    vrs_piece_take(pieces, piece);
    if (vrs_torch_splits(torch, piece->is_small, piece->bytes - bytes))
        vrs_piece_put(pieces, vrs_piece_cut(pieces, piece, bytes), VRS_PIECE_CACHED);
    return piece;
}

static void deallocate(void *model, void *place, uint64_t bytes, uint64_t stream)
{
    (void)bytes, (void)stream;
    vrs_piece_put(&((struct vrs_torch_model *)model)->pieces, place, VRS_PIECE_CACHED);
}

static void *create(struct vrs_model_device *device, enum vrs_segment_order order)
{
    struct vrs_torch_model *torch = malloc(sizeof *torch);
    if (torch)
        *torch = (struct vrs_torch_model){device, order};
    return torch;
}

static void *create_expandable(struct vrs_model_device *device, enum vrs_segment_order order)
{
    struct vrs_torch_model *torch = create(device, order);
    if (torch)
        torch->is_expandable = true;
    return torch;
}

static void destroy(void *model)
{
    struct vrs_torch_model *torch = model;
    torch->device->out_of_memory |= torch->pieces.out_of_memory;
    vrs_segment_pieces_deinit(&torch->pieces);
    vrs_array_deinit(&torch->ranges);
    free(torch);
}

#define OPERATIONS destroy, allocate, deallocate, release_cache, vrs_torch_inherit

const struct vrs_allocator vrs_torch_allocator = {"pytorch", "PyTorch's caching allocator", create,
                                                  OPERATIONS};
const struct vrs_allocator vrs_expandable_allocator = {
    "pytorch-expandable", "PyTorch's with expandable_segments:True", create_expandable, OPERATIONS};
