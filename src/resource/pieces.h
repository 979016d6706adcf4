/* The pieces that a sub-allocator cuts its segments into, and the two ways to find one: a free one
 * by its size, and a live one by its address. */
#pragma once

#include "base/hash.h"

struct vrs_piece {
    uintptr_t address;
    size_t bytes;
    struct vrs_piece *before, *after; /* by address; NULL at the ends of the segment */
    struct vrs_stream_lane *lane;     /* that it is free in; NULL while it is live */
    union {
        struct { /* while free */
            struct vrs_piece *left, *right;
            size_t largest_bytes; /* in its subtree */
        };
        struct { /* while live, or spare */
            struct vrs_piece *next;
            size_t asked_bytes;
        };
    };
};

/* ---- Free pieces ---------------------------------------------------------------------------- */

enum vrs_fit {
    VRS_BEST_FIT,  /* the smallest that is large enough, and of those the lowest */
    VRS_FIRST_FIT, /* the lowest that is large enough */
};

enum {
    VRS_CLASS_BITS = 5, /* each power of two has 32 classes of size, up to a tebibyte */
    VRS_CLASS_WORDS = 14,
    VRS_CLASS_COUNT = VRS_CLASS_WORDS * 64,
};

/* A treap for each class of size, and bitmaps of the classes that have one. Most treaps hold a
 * piece or two; they keep the fit exact, and quick when thousands have one size. A first fit has
 * one class. */
struct vrs_free_pieces {
    enum vrs_fit fit;
    uint64_t used_words, used_classes[VRS_CLASS_WORDS];
    struct vrs_piece **roots;
};

VRS_MUST_CHECK bool vrs_free_pieces_init(struct vrs_free_pieces *pieces, enum vrs_fit fit);
void vrs_free_pieces_deinit(struct vrs_free_pieces *pieces);

/* A piece's address and size must not change between these two. */
void vrs_free_pieces_add(struct vrs_free_pieces *pieces, struct vrs_piece *piece);
void vrs_free_pieces_remove(struct vrs_free_pieces *pieces, struct vrs_piece *piece);

/* NULL if none is large enough. */
struct vrs_piece *vrs_free_pieces_find(const struct vrs_free_pieces *pieces, size_t bytes);

/* The largest result of `measure` over all the pieces. */
size_t vrs_free_pieces_max(const struct vrs_free_pieces *pieces,
                           size_t (*measure)(const struct vrs_piece *));

static inline bool vrs_fits_better(enum vrs_fit fit, const struct vrs_piece *a,
                                   const struct vrs_piece *b)
{
    return fit == VRS_BEST_FIT && a->bytes != b->bytes ? a->bytes < b->bytes
                                                       : a->address < b->address;
}

/* ---- Live pieces ---------------------------------------------------------------------------- */

/* Chained through the pieces, so that adding one cannot fail. */
struct vrs_live_pieces {
    struct vrs_piece **chains;
    unsigned shift; /* 64 less the logarithm of the number of chains */
    size_t room;    /* how many more fit before it grows */
};

VRS_MUST_CHECK bool vrs_live_pieces_init(struct vrs_live_pieces *pieces);
void vrs_live_pieces_deinit(struct vrs_live_pieces *pieces);
void vrs_live_pieces_grow(struct vrs_live_pieces *pieces);

static inline struct vrs_piece **vrs_live_pieces_chain(const struct vrs_live_pieces *pieces,
                                                       uintptr_t address)
{
    return &pieces->chains[vrs_hash_step(0, address) >> pieces->shift];
}

static inline void vrs_live_pieces_add(struct vrs_live_pieces *pieces, struct vrs_piece *piece)
{
    if (unlikely(!pieces->room))
        vrs_live_pieces_grow(pieces);
    pieces->room--;
    struct vrs_piece **chain = vrs_live_pieces_chain(pieces, piece->address);
    piece->next = *chain;
    *chain = piece;
}

/* The link that holds the piece at `address`, or else NULL. */
static inline struct vrs_piece **vrs_live_pieces_find(const struct vrs_live_pieces *pieces,
                                                      uintptr_t address)
{
    struct vrs_piece **link = vrs_live_pieces_chain(pieces, address);
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    return link;
}

static inline void vrs_live_pieces_remove(struct vrs_live_pieces *pieces, struct vrs_piece **link)
{
    *link = (*link)->next;
    pieces->room++;
}
