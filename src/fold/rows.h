/*
 * The rows of a summary; docs/trace-format.md lists their fields. One function says what a kind of
 * row holds, and serves both to write it and to read it, so the two cannot disagree.
 */
#pragma once

#include "analysis/ledger.h"
#include "trace/follower.h"

enum vrs_row_kind {
    VRS_ROW_BEGIN = 1,
    VRS_ROW_END = 2,
    VRS_ROW_POOL = 3,
    VRS_ROW_CHARGE = 4,
    VRS_ROW_HEAP = 5,
    VRS_ROW_BLOCK = 6,
    VRS_ROW_MEMORY = 7,
    VRS_ROW_READINGS = 8,
    VRS_ROW_TIMELINE = 9,
    VRS_ROW_MOMENT = 10,
    VRS_ROW_SHARE = 11,
    VRS_ROW_FAILURE = 12,
    VRS_ROW_FAILURE_FIGURES = 13,
    VRS_ROW_HELD = 14,
    VRS_ROW_RANGE = 15,
    VRS_ROW_RANGE_USE = 16,
    VRS_ROW_GROWTH = 17,
    VRS_ROW_MARKS = 18,
    VRS_ROW_STEP_FAMILY = 19,
    VRS_ROW_SERIES = 20,
};

/* Whose moment a row is about. */
enum vrs_moment_owner {
    VRS_MOMENT_FULLEST,
    VRS_MOMENT_LAST,
    VRS_MOMENT_OF_FAILURE, /* the latest */
};

struct vrs_row {
    vrs_summary_event fields;
    size_t count; /* of the words that were written or read */
    bool is_read;
};

static inline struct vrs_row vrs_row_begin(enum vrs_row_kind kind)
{
    return (struct vrs_row){{kind}};
}

static inline struct vrs_row vrs_row_of(const vrs_event *event)
{
    return (struct vrs_row){event->summary, .is_read = true};
}

static inline bool vrs_row_has_room(const struct vrs_row *row, size_t words)
{
    return row->count + words <= VRS_COUNT(row->fields.words);
}

static inline void vrs_row_put(struct vrs_row *row, uint64_t word)
{
    row->fields.words[row->count++] = word;
}

static inline uint64_t vrs_row_get(struct vrs_row *row)
{
    return row->fields.words[row->count++];
}

/* Returns the row's next word, which is `word` if the row is being written. */
static inline uint64_t vrs_row_exchange(struct vrs_row *row, uint64_t word)
{
    if (!row->is_read)
        row->fields.words[row->count] = word;
    return vrs_row_get(row);
}

#define VRS_EXCHANGE(row, variable) \
    ((variable) = (__typeof__(variable))vrs_row_exchange(row, variable))

void vrs_exchange_tally(struct vrs_row *row, struct vrs_tally *tally);
void vrs_exchange_level(struct vrs_row *row, struct vrs_level *level);
void vrs_exchange_reading(struct vrs_row *row, struct vrs_reading *reading);
void vrs_exchange_totals(struct vrs_row *row, vrs_heap_totals_event *totals);

/* Where a folded part goes. After the first failure, nothing more is written. */
struct vrs_scribe {
    vrs_event_fn *write;
    void *context;
    struct vrs_ledger *ledger;
    uint64_t time_ns; /* of the horizon */
    uint64_t thread, start_unix_ns;
    bool has_begun, has_failed;
};

/* With a thread event before it, if it needs one. */
void vrs_scribe_event(struct vrs_scribe *scribe, const vrs_event *event);

/* At the horizon, on whichever thread came last. */
void vrs_scribe_state(struct vrs_scribe *scribe, vrs_event event);

/* `text` may be NULL. */
void vrs_scribe_row(struct vrs_scribe *scribe, const struct vrs_row *row, const char *text);

/* Its text is the path of `where`, which may be NULL. */
void vrs_scribe_row_in(struct vrs_scribe *scribe, const struct vrs_row *row,
                       const struct vrs_whereabouts *where);

void vrs_scribe_moment(struct vrs_scribe *scribe, const struct vrs_memory *memory,
                       enum vrs_moment_owner owner, struct vrs_moment *moment);

/* For the rest of a moment's row or a share's. */
void vrs_restore_moment(struct vrs_ledger *ledger, struct vrs_row *row, const char *text,
                        struct vrs_moment *moment);

/* Rows name what follows by numbers. A damaged one may name what is not there: that gives NULL. */

vrs_id vrs_heap_id(const struct vrs_ledger *ledger, const struct vrs_heap_state *heap);
struct vrs_heap_state *vrs_row_get_heap(struct vrs_row *row, const struct vrs_ledger *ledger);

void vrs_row_put_memory(struct vrs_row *row, const struct vrs_ledger *ledger,
                        const struct vrs_memory *memory);
struct vrs_memory *vrs_row_get_memory(struct vrs_row *row, const struct vrs_ledger *ledger);

void vrs_row_put_book(struct vrs_row *row, const struct vrs_ledger *ledger,
                      const struct vrs_book *book);
struct vrs_book *vrs_row_get_book(struct vrs_row *row, const struct vrs_ledger *ledger);

void vrs_row_put_charge(struct vrs_row *row, const struct vrs_ledger *ledger,
                        const struct vrs_charge *charge);
struct vrs_charge *vrs_row_get_charge(struct vrs_row *row, struct vrs_ledger *ledger);

void vrs_row_put_pool(struct vrs_row *row, const struct vrs_memory *memory,
                      const struct vrs_opaque_pool *pool);
struct vrs_opaque_pool *vrs_row_get_pool(struct vrs_row *row, const struct vrs_memory *memory);

/* 0 for one that is not defined. */
vrs_id vrs_row_get_stack(struct vrs_row *row, const struct vrs_ledger *ledger);
