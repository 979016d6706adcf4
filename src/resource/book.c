/* Blocks: cutting them from free pieces, and joining them again. */
#include "resource/book.h"

#include "base/scope.h"
#include "resource/log.h"

enum {
    PIECES_PER_SLAB = 63
};

struct vrs_slab {
    _Alignas(VRS_CACHE_LINE) struct vrs_piece pieces[PIECES_PER_SLAB];
    struct vrs_slab *next;
};

bool vrs_book_init(struct vrs_book *book, const vrs_resource *upstream, enum vrs_fit fit)
{
    *book = (struct vrs_book){0};
    return vrs_lanes_init(&book->lanes, upstream, fit) && vrs_live_pieces_init(&book->live);
}

struct vrs_segment *vrs_book_deinit(struct vrs_book *book)
{
    vrs_lanes_deinit(&book->lanes);
    vrs_live_pieces_deinit(&book->live);
    for (struct vrs_slab *slab = book->slabs, *next; slab; slab = next) {
        next = slab->next;
        free(slab);
    }
    return book->segments;
}

static VRS_NOINLINE bool add_slab(struct vrs_book *book)
{
    struct vrs_slab *slab = aligned_alloc(_Alignof(struct vrs_slab), sizeof *slab);
    if (!slab)
        return false;
    slab->next = book->slabs;
    book->slabs = slab;
    for (size_t i = PIECES_PER_SLAB; i--;)
        vrs_book_retire(book, &slab->pieces[i]);
    return true;
}

static struct vrs_piece *take_spare(struct vrs_book *book)
{
    struct vrs_piece *piece = book->spares;
    book->spares = piece->next;
    return piece;
}

/* Makes the start of a piece a block, and leaves the rest in its lane. It needs a spare. */
static inline void *carve(struct vrs_book *book, struct vrs_piece *piece,
                          const struct vrs_request *request)
{
    if (piece->bytes > request->bytes) {
        struct vrs_piece *rest = take_spare(book);
        *rest = (struct vrs_piece){piece->address + request->bytes, piece->bytes - request->bytes,
                                   piece, piece->after, piece->lane};
        if (rest->after)
            rest->after->before = rest;
        piece->after = rest;
        piece->bytes = request->bytes;
        vrs_free_pieces_add(&rest->lane->pieces, rest);
    }
    piece->lane = NULL;
    piece->asked_bytes = request->asked_bytes;
    vrs_live_pieces_add(&book->live, piece);
    book->active_bytes += request->asked_bytes == VRS_LENT ? 0 : request->bytes;
    return (void *)piece->address;
}

/* The earlier piece stays, so a segment's first is always the same. */
static inline void swallow_next(struct vrs_book *book, struct vrs_piece *piece)
{
    struct vrs_piece *next = piece->after;
    piece->bytes += next->bytes;
    piece->after = next->after;
    if (piece->after)
        piece->after->before = piece;
    vrs_book_retire(book, next);
}

static inline bool can_join(const struct vrs_book *book, const struct vrs_piece *piece,
                            const struct vrs_stream_lane *lane)
{
    return piece && (piece->lane == lane || piece->lane == &book->lanes.idle);
}

/* Puts a piece that is in no lane into one, joined with its neighbours there and the idle ones. */
static inline void shelve(struct vrs_book *book, struct vrs_piece *piece,
                          struct vrs_stream_lane *lane)
{
    while (can_join(book, piece->after, lane)) {
        vrs_free_pieces_remove(&piece->after->lane->pieces, piece->after);
        swallow_next(book, piece);
    }
    while (can_join(book, piece->before, lane)) {
        piece = piece->before;
        vrs_free_pieces_remove(&piece->lane->pieces, piece);
        swallow_next(book, piece);
    }
    piece->lane = lane;
    vrs_free_pieces_add(&lane->pieces, piece);
}

void vrs_book_move(struct vrs_book *book, struct vrs_stream_lane *from, struct vrs_stream_lane *to)
{
    for (struct vrs_piece *piece; (piece = vrs_free_pieces_find(&from->pieces, 0));) {
        vrs_free_pieces_remove(&from->pieces, piece);
        shelve(book, piece, to);
    }
}

static struct vrs_piece *better_in(const struct vrs_stream_lane *lane, size_t bytes,
                                   struct vrs_piece *best)
{
    struct vrs_piece *piece =
        vrs_lane_is_empty(lane) ? NULL : vrs_free_pieces_find(&lane->pieces, bytes);
    return piece && (!best || vrs_fits_better(lane->pieces.fit, piece, best)) ? piece : best;
}

/* The best single piece of the other streams. What is left of it stays theirs. */
static struct vrs_piece *borrow(const struct vrs_book *book, const struct vrs_request *request)
{
    struct vrs_piece *best = NULL;
    for (const struct vrs_stream_lane *lane = book->lanes.first; lane; lane = lane->next)
        if (!lane->is_unmarked)
            best = better_in(lane, request->bytes, best);
    return best && vrs_lanes_wait(&book->lanes, best->lane, &request->caller) ? best : NULL;
}

static bool is_scattered(const struct vrs_lanes *lanes)
{
    size_t count = !vrs_lane_is_empty(&lanes->idle);
    for (const struct vrs_stream_lane *lane = lanes->first; lane; lane = lane->next)
        count += !vrs_lane_is_empty(lane);
    return count > 1;
}

/* Neighbours that different streams have freed join only in one lane. So the caller's takes in
 * one lane after another, until a piece is large enough. */
static struct vrs_piece *gather(struct vrs_book *book, struct vrs_stream_lane *own,
                                const struct vrs_request *request)
{
    struct vrs_lanes *lanes = &book->lanes;
    if (book->held_bytes - book->active_bytes < request->bytes || !is_scattered(lanes))
        return NULL;
    own = own ?: vrs_lanes_open(lanes, &request->caller);
    if (!own)
        return NULL;
    struct vrs_piece *piece = NULL;
    for (struct vrs_stream_lane *lane = own->next; lane && !piece; lane = lane->next)
        if (!vrs_lane_is_empty(lane) && vrs_lanes_wait(lanes, lane, &request->caller)) {
            vrs_book_move(book, lane, own);
            piece = vrs_free_pieces_find(&own->pieces, request->bytes);
        }
    if (!piece)
        vrs_book_move(book, &lanes->idle, own);
    vrs_lanes_mark(lanes, own, &request->caller);
    return piece ?: vrs_free_pieces_find(&own->pieces, request->bytes);
}

void *vrs_book_take(struct vrs_book *book, const struct vrs_request *request)
{
    VRS_HOLD_SPINLOCK(&book->lock);
    if (unlikely(!book->spares) && !add_slab(book))
        return NULL;
    struct vrs_lanes *lanes = &book->lanes;
    struct vrs_stream_lane *own = vrs_lanes_find(lanes, &request->caller);
    struct vrs_piece *piece = better_in(&lanes->idle, request->bytes, NULL);
    if (own && own != &lanes->idle) {
        if (unlikely(own->is_unmarked))
            vrs_lanes_mark(lanes, own, &request->caller);
        piece = better_in(own, request->bytes, piece);
    }
    if (unlikely(!piece))
        piece = borrow(book, request) ?: gather(book, own, request);
    if (unlikely(!piece))
        return NULL;
    vrs_free_pieces_remove(&piece->lane->pieces, piece);
    return carve(book, piece, request);
}

/* For a stream that can get no lane, the host waits, and the memory is idle. */
static VRS_NOINLINE struct vrs_stream_lane *open_or_drain(struct vrs_lanes *lanes,
                                                          const struct vrs_caller *caller)
{
    struct vrs_stream_lane *lane = vrs_lanes_open(lanes, caller);
    if (lane)
        return lane;
    struct vrs_stream_lane passing = {0};
    vrs_lanes_mark(lanes, &passing, caller);
    bool has_ended =
        !passing.is_unmarked && lanes->ops->synchronize(lanes->state, passing.event) == VRS_OK;
    if (passing.event)
        lanes->ops->destroy_event(lanes->state, passing.event);
    return has_ended ? &lanes->idle : NULL;
}

/* A lane for memory that the caller's stream may be using. */
static inline struct vrs_stream_lane *marked_lane(struct vrs_lanes *lanes,
                                                  const struct vrs_caller *caller)
{
    struct vrs_stream_lane *lane = vrs_lanes_find(lanes, caller) ?: open_or_drain(lanes, caller);
    if (likely(lane))
        vrs_lanes_mark(lanes, lane, caller);
    return lane;
}

static VRS_ALWAYS_INLINE size_t give(struct vrs_book *book, void *ptr, bool is_lent,
                                     const struct vrs_caller *caller)
{
    VRS_HOLD_SPINLOCK(&book->lock);
    struct vrs_piece **link = vrs_live_pieces_find(&book->live, (uintptr_t)ptr), *piece = *link;
    if (unlikely(!piece || (piece->asked_bytes == VRS_LENT) != is_lent))
        return 0;
    size_t asked_bytes = piece->asked_bytes;
    struct vrs_stream_lane *lane = marked_lane(&book->lanes, caller);
    if (unlikely(!lane)) {
        vrs_log(VRS_LOG_ERROR, "%p is not freed: the host has no memory, and its stream fails",
                ptr);
        return asked_bytes;
    }
    vrs_live_pieces_remove(&book->live, link);
    book->active_bytes -= is_lent ? 0 : piece->bytes;
    shelve(book, piece, lane);
    return asked_bytes;
}

size_t vrs_book_give(struct vrs_book *book, void *ptr, const struct vrs_caller *caller)
{
    return give(book, ptr, false, caller);
}

void vrs_book_give_lent(struct vrs_book *book, void *ptr, const struct vrs_caller *caller)
{
    give(book, ptr, true, caller);
}

bool vrs_book_add(struct vrs_book *book, struct vrs_span span, const struct vrs_request *request)
{
    VRS_AUTO_FREE struct vrs_segment *segment = malloc(sizeof *segment);
    VRS_HOLD_SPINLOCK(&book->lock);
    if (!segment || !((book->spares && book->spares->next) || add_slab(book)))
        return false;
    bool has_rest = request && request->bytes < span.bytes;
    struct vrs_stream_lane *lane = marked_lane(&book->lanes, has_rest ? &request->caller : NULL);
    if (!lane)
        return false;
    struct vrs_piece *piece = take_spare(book);
    *piece = (struct vrs_piece){span.address, span.bytes, .lane = lane};
    *segment = (struct vrs_segment){book->segments, piece, span};
    book->segments = vrs_take(segment);
    book->held_bytes += span.held_bytes;
    if (request)
        carve(book, piece, request);
    else
        vrs_free_pieces_add(&lane->pieces, piece);
    return true;
}
