#include "plan/replay/pieces.h"

#include <search.h>

typedef struct vrs_segment_piece piece_t;

static int compare(const void *a, const void *b)
{
    const piece_t *left = a, *right = b;
    return vrs_order(left->stream, right->stream)
               ?: vrs_order(left->is_small, right->is_small)
               ?: (left->state == VRS_PIECE_CACHED ? vrs_order(left->bytes, right->bytes) : vrs_order(left->base, right->base))
               ?: vrs_order(left->rank, right->rank)
               ?: vrs_order(left->segment, right->segment)
               ?: vrs_order(left->offset, right->offset);
}

static void leave_to_arena(void *piece)
{
    (void)piece;
}

void vrs_segment_pieces_deinit(struct vrs_segment_pieces *pieces)
{
    for (size_t i = 0; i < VRS_COUNT(pieces->lists); i++)
        tdestroy(pieces->lists[i], leave_to_arena);
    vrs_arena_deinit(&pieces->arena);
}

static piece_t *copy_of(struct vrs_segment_pieces *pieces, const piece_t *original)
{
    piece_t *piece = pieces->spare ?: vrs_arena_new(&pieces->arena, piece_t, 1);
    if (!piece) {
        pieces->out_of_memory = true;
        return NULL;
    }
    pieces->spare = piece->after;
    *piece = *original;
    return piece;
}

piece_t *vrs_piece_create(struct vrs_segment_pieces *pieces, const piece_t *like)
{
    return copy_of(pieces,
                   &(piece_t){like->stream, like->is_small, VRS_PIECE_TAKEN, like->rank,
                              ++pieces->segments, .bytes = like->bytes, .base = like->base});
}

void vrs_piece_destroy(struct vrs_segment_pieces *pieces, piece_t *piece)
{
    piece->after = pieces->spare;
    pieces->spare = piece;
}

piece_t *vrs_piece_cut(struct vrs_segment_pieces *pieces, piece_t *piece, uint64_t bytes)
{
    piece_t *rest = bytes < piece->bytes ? copy_of(pieces, piece) : NULL;
    if (!rest)
        return NULL;
    rest->offset += bytes;
    rest->bytes -= bytes;
    rest->before = piece;
    if (rest->after)
        rest->after->before = rest;
    piece->bytes = bytes;
    piece->after = rest;
    return rest;
}

void vrs_piece_take(struct vrs_segment_pieces *pieces, piece_t *piece)
{
    tdelete(piece, &pieces->lists[piece->state], compare);
    piece->state = VRS_PIECE_TAKEN;
}

static void swallow(struct vrs_segment_pieces *pieces, piece_t *piece, piece_t *neighbour)
{
    vrs_piece_take(pieces, neighbour);
    piece->offset = vrs_min(piece->offset, neighbour->offset);
    piece->bytes += neighbour->bytes;
    if (neighbour->before)
        neighbour->before->after = neighbour->after;
    if (neighbour->after)
        neighbour->after->before = neighbour->before;
    vrs_piece_destroy(pieces, neighbour);
}

void vrs_piece_put(struct vrs_segment_pieces *pieces, piece_t *piece, enum vrs_piece_state state)
{
    if (!piece)
        return;
    if (piece->before && piece->before->state == state)
        swallow(pieces, piece, piece->before);
    if (piece->after && piece->after->state == state)
        swallow(pieces, piece, piece->after);
    piece->state = state;
    pieces->out_of_memory |= !tsearch(piece, &pieces->lists[state], compare);
}

struct descent {
    const piece_t *key;
    const piece_t **least_above;
};

/* <search.h> finds only equals. But a search that never matches passes the key's successor. */
static int descend(const void *search, const void *piece)
{
    const struct descent *descent = search;
    if (compare(descent->key, piece) >= 0)
        return 1;
    *descent->least_above = piece;
    return -1;
}

piece_t *vrs_piece_above(const struct vrs_segment_pieces *pieces, const piece_t *key)
{
    const piece_t *found = NULL;
    (void)tfind(&(struct descent){key, &found}, &pieces->lists[key->state], descend);
    return (piece_t *)found;
}

piece_t *vrs_piece_next(const struct vrs_segment_pieces *pieces, const piece_t *key)
{
    piece_t *piece = vrs_piece_above(pieces, key);
    return piece && piece->stream == key->stream && piece->is_small == key->is_small ? piece : NULL;
}
