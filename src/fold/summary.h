/*
 * Writes what the analyses know as summary rows, and restores it from them.
 *
 * A reader shows every VRS_EVENT_SUMMARY to vrs_restore_ledger, and then to the functions of
 * whichever other analyses it runs. Each takes the rows that concern it, and tells of a lack of
 * memory in the ledger's `out_of_memory`.
 */
#pragma once

#include "analysis/failures.h"
#include "analysis/growth.h"
#include "analysis/ranges.h"
#include "fold/rows.h"

void vrs_restore_ledger(struct vrs_ledger *ledger, const vrs_event *event);
void vrs_restore_failures(struct vrs_failures *failures, struct vrs_ledger *ledger,
                          const vrs_event *event);
void vrs_restore_ranges(struct vrs_ranges *ranges, struct vrs_ledger *ledger,
                        const vrs_event *event);
void vrs_restore_growth(struct vrs_growth *growth, struct vrs_ledger *ledger,
                        const vrs_event *event);

/* Whether a reader that has shown the ledger this row should take it too. */
static inline bool vrs_is_row_to_restore(const struct vrs_ledger *ledger)
{
    return ledger->fold.is_restoring || ledger->fold.has_just_ended;
}

/* The order in which a folded part is written. Ranges open once the blocks are there, and failures
 * follow both, since a block may settle a failure. */
void vrs_scribe_beginning(struct vrs_scribe *scribe);
void vrs_scribe_blocks(struct vrs_scribe *scribe);
void vrs_scribe_ranges(struct vrs_scribe *scribe, const struct vrs_ranges *ranges);
void vrs_scribe_memories(struct vrs_scribe *scribe);
void vrs_scribe_growth(struct vrs_scribe *scribe, struct vrs_growth *growth);
void vrs_scribe_failures(struct vrs_scribe *scribe, struct vrs_failures *failures);
void vrs_scribe_end(struct vrs_scribe *scribe);

/* For the rest of a block's row. */
void vrs_restore_placement(struct vrs_ledger *ledger, struct vrs_row *row);

/* What a ledger that will be written keeps behind each block. */
struct vrs_annex {
    _Alignas(VRS_CACHE_LINE) uint64_t stream;
    uint64_t flags;
    const struct vrs_block *segment; /* while it is being written */
};

static inline struct vrs_annex *vrs_annex_of(const struct vrs_block *block)
{
    return (struct vrs_annex *)(uintptr_t)(block + 1);
}

enum {
    /* Of the open ranges, this many of the oldest and of the youngest are kept. */
    VRS_FOLD_OPEN_RANGES = 4096
};
