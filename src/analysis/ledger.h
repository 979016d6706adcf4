/*
 * Replays allocations and frees. It keeps the live blocks and a charge for each stack, and nothing
 * that grows with the length of the trace.
 *
 * Four things show only after the fact: that a block is a segment, which it then was from birth;
 * that a free matched nothing, which makes its address worth watching; totals that come late; and
 * which of many failures were the last. A pass that meets any notes it in the hindsight, and a
 * second pass, given that hindsight, has the right figures.
 */
#pragma once

#include "analysis/late_totals.h"
#include "analysis/live.h"
#include "analysis/strays.h"

#define VRS_LARGEST_BLOCK (UINT64_C(1) << 52) /* a larger one counts for nothing */

/* A zeroed one knows nothing. */
struct vrs_hindsight {
    struct vrs_map segments;            /* by serial: the id of the heap that carves it up */
    struct vrs_map heaps_with_segments; /* whose totals came before their first segment */
    struct vrs_map failures;            /* by number: those to gather evidence for */
    struct vrs_map copying_stacks;      /* of the copies that have an address; see ties.h */
    struct vrs_strays strays;
    struct vrs_late_totals late_totals;
};

void vrs_hindsight_deinit(struct vrs_hindsight *hindsight);

/* Whether another pass would come out differently. */
bool vrs_hindsight_matters(const struct vrs_hindsight *hindsight);

/* What a folded part says of the block whose allocation comes next. */
struct vrs_folded_placement {
    const struct vrs_memory *memory; /* NULL if it says nothing */
    uint64_t age_ns;
    bool is_charged, is_outermost, is_orphan, was_preexisting;
    struct vrs_heap_state *carver;
    struct vrs_opaque_pool *pool;
    const struct vrs_book *segment_book; /* of the block that it lies in, or NULL */
    uint64_t segment_id;
};

/* A block that was folded as allocated, or as an opaque pool's, and that later events carve up. */
struct vrs_late_segment {
    struct vrs_charge *charge;
    struct vrs_opaque_pool *pool;
    uint64_t bytes, born_ns;
    bool was_counted;
};

/* The ledger's dealings with folding; see fold/summary.h. */
struct vrs_ledger_fold {
    struct vrs_folded_past past;
    struct vrs_folded_placement next;
    bool is_restoring, has_just_ended;
    uint64_t omitted_range_entries;
    VRS_ARRAY(struct vrs_late_segment) late_segments;
    /* Room behind each block. A ledger that has any will be written, so it keeps all mappings. */
    size_t annex_bytes;
};

struct vrs_ledger {
    struct vrs_live_blocks live;
    struct vrs_block *spare_blocks;
    uint64_t last_serial, first_alloc_ns;
    struct vrs_hindsight *hindsight;
    struct vrs_memories memories;
    struct vrs_phases phases;
    vrs_trace *trace;
    struct vrs_library_finder libraries;
    uint64_t replaced_blocks; /* allocated again with no free between */
    uint64_t absurd_blocks;   /* larger than any memory */
    struct vrs_arena arena;
    bool out_of_memory;
    struct vrs_ledger_fold fold;
};

/* Call vrs_ledger_deinit whatever this returns. False when out of memory. */
VRS_MUST_CHECK bool vrs_ledger_init(struct vrs_ledger *ledger, vrs_trace *trace,
                                    struct vrs_hindsight *hindsight);
void vrs_ledger_deinit(struct vrs_ledger *ledger);

static inline struct vrs_book *vrs_ledger_book(const struct vrs_ledger *ledger, vrs_id heap,
                                               uint64_t flags)
{
    struct vrs_heap_state *state = &ledger->memories.heaps[heap];
    return flags & VRS_BLOCK_SEGMENT ? &state->segments : &state->blocks;
}

/* Whether a new block's own addresses go into its book's index. */
bool vrs_ledger_indexes(const struct vrs_book *book, const vrs_alloc_event *alloc);

/* Passes over the serials of allocations that were folded away. */
void vrs_ledger_skip_to(struct vrs_ledger *ledger, uint64_t last_serial);

/* Returns the new block, or NULL, and sets `*segment` to the youngest that it lies in, or NULL. */
const struct vrs_block *vrs_ledger_alloc(struct vrs_ledger *ledger, const vrs_event *event,
                                         const struct vrs_block **segment);
void vrs_ledger_free(struct vrs_ledger *ledger, const vrs_event *event);
/* Returns the block, or NULL. */
const struct vrs_block *vrs_ledger_map(struct vrs_ledger *ledger, const vrs_event *event);
void vrs_ledger_totals(struct vrs_ledger *ledger, const vrs_event *event);
void vrs_ledger_end_heap(struct vrs_ledger *ledger, const vrs_event *event);

/* After the last event: brings every charge's `at_peak` and `outstanding` up to date. */
void vrs_ledger_close(struct vrs_ledger *ledger);
