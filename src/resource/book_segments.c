/* What looks at a book's segments as wholes: giving them up, and measuring them. */
#include "resource/book.h"

/* What a lent piece is marked as while it is measured, if its borrower has no block in it. */
#define VACANT (VRS_LENT - 1)

static size_t cached_bytes(const struct vrs_book *book)
{
    return book->held_bytes - book->active_bytes;
}

static bool is_wholly_free(const struct vrs_segment *segment)
{
    const struct vrs_piece *piece = segment->first;
    while (piece && piece->lane)
        piece = piece->after;
    return !piece;
}

static bool can_leave(const struct vrs_segment *segment)
{
    const struct vrs_piece *piece = segment->first;
    while (piece && piece->lane && !piece->lane->is_unmarked)
        piece = piece->after;
    return !piece;
}

/* A lane that keeps one of the segments from going; NULL if there is none. */
static struct vrs_stream_lane *lane_in_the_way(const struct vrs_book *book, size_t keep_bytes)
{
    size_t left_bytes = cached_bytes(book);
    for (const struct vrs_segment *it = book->segments; it && left_bytes > keep_bytes;
         it = it->next) {
        if (!can_leave(it))
            continue;
        for (const struct vrs_piece *piece = it->first; piece; piece = piece->after)
            if (piece->lane != &book->lanes.idle)
                return piece->lane;
        left_bytes -= it->span.held_bytes;
    }
    return NULL;
}

/* The wait may be long, so it is made without the lock. Closing the lane keeps its event from being
 * recorded again meanwhile. */
static vrs_status settle_lane(struct vrs_book *book, struct vrs_stream_lane *lane)
{
    struct vrs_lanes *lanes = &book->lanes;
    void *event = lane->event;
    lane->is_closed = true;
    lane->waiters++;
    vrs_spin_unlock(&book->lock);
    vrs_status status = lanes->ops->synchronize(lanes->state, event);
    vrs_spin_lock(&book->lock);
    lane->waiters--;
    if (status == VRS_OK)
        vrs_book_move(book, lane, &lanes->idle);
    if (!lane->waiters && vrs_lane_is_empty(lane))
        vrs_lanes_drop(lanes, lane);
    return status;
}

vrs_status vrs_book_settle(struct vrs_book *book, size_t keep_bytes)
{
    VRS_HOLD_SPINLOCK(&book->lock);
    vrs_status status = VRS_OK;
    /* Counted, since other threads may open lanes as fast as these are settled. */
    for (size_t rounds = book->lanes.count; rounds && status == VRS_OK; rounds--) {
        struct vrs_stream_lane *lane = lane_in_the_way(book, keep_bytes);
        if (!lane)
            break;
        status = settle_lane(book, lane);
    }
    return status;
}

static bool wait_for(const struct vrs_book *book, const struct vrs_segment *segment,
                     const struct vrs_caller *caller)
{
    const struct vrs_piece *piece = segment->first;
    while (piece && vrs_lanes_wait(&book->lanes, piece->lane, caller))
        piece = piece->after;
    return !piece;
}

struct vrs_segment *vrs_book_remove(struct vrs_book *book, size_t keep_bytes,
                                    const struct vrs_caller *caller)
{
    VRS_HOLD_SPINLOCK(&book->lock);
    struct vrs_segment *removed = NULL;
    for (struct vrs_segment **link = &book->segments; *link && cached_bytes(book) > keep_bytes;) {
        struct vrs_segment *segment = *link;
        if (!is_wholly_free(segment) || !wait_for(book, segment, caller)) {
            link = &segment->next;
            continue;
        }
        for (struct vrs_piece *piece = segment->first; piece; piece = piece->after) {
            vrs_free_pieces_remove(&piece->lane->pieces, piece);
            vrs_book_retire(book, piece);
        }
        book->held_bytes -= segment->span.held_bytes;
        *link = segment->next;
        segment->next = removed;
        removed = segment;
    }
    return removed;
}

static bool is_available(const struct vrs_piece *piece)
{
    return piece && (piece->lane || piece->asked_bytes == VACANT);
}

/* Of the run of free pieces that begins here, whatever their lanes; 0 inside a run. */
static size_t run_bytes(const struct vrs_piece *piece)
{
    size_t bytes = 0;
    if (!is_available(piece->before))
        for (; is_available(piece); piece = piece->after)
            bytes += piece->bytes;
    return bytes;
}

static size_t longest_run(const struct vrs_book *book)
{
    size_t bytes = vrs_free_pieces_max(&book->lanes.idle.pieces, run_bytes);
    for (const struct vrs_stream_lane *lane = book->lanes.first; lane; lane = lane->next)
        bytes = vrs_max(bytes, vrs_free_pieces_max(&lane->pieces, run_bytes));
    return bytes;
}

static struct vrs_piece *lent_piece(const struct vrs_book *book, const struct vrs_segment *segment)
{
    return *vrs_live_pieces_find(&book->live, segment->span.address);
}

vrs_resource_usage vrs_book_usage(struct vrs_book *book, struct vrs_book *const *borrowers,
                                  size_t borrower_count)
{
    for (size_t i = 0; i < borrower_count; i++)
        vrs_spin_lock(&borrowers[i]->lock);
    VRS_HOLD_SPINLOCK(&book->lock);
    for (size_t i = 0; i < borrower_count; i++)
        for (const struct vrs_segment *it = borrowers[i]->segments; it; it = it->next)
            if (is_wholly_free(it))
                lent_piece(book, it)->asked_bytes = VACANT;

    size_t active_bytes = book->active_bytes, largest_bytes = longest_run(book);
    for (size_t i = 0; i < borrower_count; i++) {
        active_bytes += borrowers[i]->active_bytes;
        largest_bytes = vrs_max(largest_bytes, longest_run(borrowers[i]));
        for (const struct vrs_segment *it = borrowers[i]->segments; it; it = it->next)
            largest_bytes = vrs_max(largest_bytes, run_bytes(lent_piece(book, it)));
    }

    for (size_t i = 0; i < borrower_count; i++) {
        for (const struct vrs_segment *it = borrowers[i]->segments; it; it = it->next)
            lent_piece(book, it)->asked_bytes = VRS_LENT;
        vrs_spin_unlock(&borrowers[i]->lock);
    }
    return (vrs_resource_usage){sizeof(vrs_resource_usage), active_bytes,
                                book->held_bytes - active_bytes, largest_bytes};
}
