/*
 * The books that every sub-allocator keeps: segments, their pieces, and the lanes that the free
 * ones are in. A book never calls an upstream, apart from its stream functions, and never touches
 * the memory. It is thread-safe. Sizes are multiples of VRS_ALIGNMENT, apart from those asked for.
 */
#pragma once

#include "resource/lanes.h"
#include "resource/spinlock.h"

/* In place of `asked_bytes`, for a piece that is a segment of another book and no user's block. */
#define VRS_LENT SIZE_MAX

struct vrs_request {
    size_t bytes, asked_bytes;
    struct vrs_caller caller;
};

/* Memory as the upstream gave it, and the aligned part of it. */
struct vrs_span {
    void *base;
    size_t held_bytes;
    uintptr_t address;
    size_t bytes;
};

struct vrs_segment {
    struct vrs_segment *next;
    struct vrs_piece *first;
    struct vrs_span span;
};

struct vrs_book {
    _Alignas(VRS_CACHE_LINE) struct vrs_spinlock lock;
    size_t active_bytes; /* of users' blocks */
    struct vrs_piece *spares;
    struct vrs_live_pieces live;
    size_t held_bytes;
    struct vrs_segment *segments; /* the newest first */
    struct vrs_slab *slabs;
    struct vrs_lanes lanes;
};

/* After a failure, and for a zeroed book, deinit may still be called. */
VRS_MUST_CHECK bool vrs_book_init(struct vrs_book *book, const vrs_resource *upstream,
                                  enum vrs_fit fit);

/* Waits for the streams, and returns all the segments, of which the caller frees the records. */
VRS_MUST_CHECK struct vrs_segment *vrs_book_deinit(struct vrs_book *book);

/* A block from free memory, which may be other streams'. NULL if there is none. */
void *vrs_book_take(struct vrs_book *book, const struct vrs_request *request);

/* Frees a user's block and returns the size that was asked for; 0 if there is no such block. */
size_t vrs_book_give(struct vrs_book *book, void *ptr, const struct vrs_caller *caller);

/* The same for a piece that was taken as VRS_LENT. */
void vrs_book_give_lent(struct vrs_book *book, void *ptr, const struct vrs_caller *caller);

/* Adds a segment that begins with the request's block. Without a request, no work may be using
 * the memory. False when out of memory. */
VRS_MUST_CHECK bool vrs_book_add(struct vrs_book *book, struct vrs_span span,
                                 const struct vrs_request *request);

/* Makes the host wait for the segments that vrs_book_remove would need for `keep_bytes`. */
vrs_status vrs_book_settle(struct vrs_book *book, size_t keep_bytes);

/* Takes wholly free segments out until at most `keep_bytes` are cached. The caller's stream waits
 * for them; without a caller, only those go that need no wait. The caller frees the records. */
VRS_MUST_CHECK struct vrs_segment *vrs_book_remove(struct vrs_book *book, size_t keep_bytes,
                                                   const struct vrs_caller *caller);

/* The usage of a book together with the books that it has lent to, at one moment. */
vrs_resource_usage vrs_book_usage(struct vrs_book *book, struct vrs_book *const *borrowers,
                                  size_t borrower_count);

/* ---- For book.c and book_segments.c, with the lock held -------------------------------------- */

/* Moves all of a lane's pieces to another. */
void vrs_book_move(struct vrs_book *book, struct vrs_stream_lane *from, struct vrs_stream_lane *to);

static inline void vrs_book_retire(struct vrs_book *book, struct vrs_piece *piece)
{
    piece->next = book->spares;
    book->spares = piece;
}
