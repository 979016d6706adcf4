/* Segments cut into pieces, with the free ones in the orders in which PyTorch searches them. */
#pragma once

#include "base/arena.h"

enum vrs_piece_state {
    VRS_PIECE_CACHED,
    VRS_PIECE_UNMAPPED, /* addresses of an expandable segment that have no memory */
    VRS_PIECE_TAKEN,    /* a block, or a piece that is being worked on: it is in no list */
};

struct vrs_segment_piece {
    uint64_t stream;
    bool is_small; /* with the stream, this names its pool */
    enum vrs_piece_state state;
    uint64_t rank, segment; /* its segment's place in the order, and then its number */
    uint64_t offset, bytes;
    uint64_t base; /* the address of its segment, if that is expandable */
    struct vrs_segment_piece *before, *after; /* in its segment */
};

/* A zeroed one is empty. */
struct vrs_segment_pieces {
    void *lists[VRS_PIECE_TAKEN]; /* by state: trees of <search.h> */
    struct vrs_segment_piece *spare;
    uint64_t segments;
    struct vrs_arena arena;
    bool out_of_memory;
};

void vrs_segment_pieces_deinit(struct vrs_segment_pieces *pieces);

/* A new segment of one taken piece, with the pool, rank, bytes and base of `like`. NULL when out of
 * memory. */
struct vrs_segment_piece *vrs_piece_create(struct vrs_segment_pieces *pieces,
                                           const struct vrs_segment_piece *like);

/* For a taken piece that is a whole segment. */
void vrs_piece_destroy(struct vrs_segment_pieces *pieces, struct vrs_segment_piece *piece);

/* Leaves a taken piece its first `bytes`, and returns the rest, also taken. NULL if there is no
 * rest, or no memory. */
struct vrs_segment_piece *vrs_piece_cut(struct vrs_segment_pieces *pieces,
                                        struct vrs_segment_piece *piece, uint64_t bytes);

/* Lists a taken piece, which swallows its neighbours of the same state. Takes NULL. */
void vrs_piece_put(struct vrs_segment_pieces *pieces, struct vrs_segment_piece *piece,
                   enum vrs_piece_state state);
void vrs_piece_take(struct vrs_segment_pieces *pieces, struct vrs_segment_piece *piece);

/* The first piece after `key` in the list of its state, or NULL. Lists go by pool; then by size
 * if cached, or by base if unmapped; then by rank, segment and offset. Segments count from 1. */
struct vrs_segment_piece *vrs_piece_above(const struct vrs_segment_pieces *pieces,
                                          const struct vrs_segment_piece *key);

/* The same, within the key's pool. */
struct vrs_segment_piece *vrs_piece_next(const struct vrs_segment_pieces *pieces,
                                         const struct vrs_segment_piece *key);
