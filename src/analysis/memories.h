/* The places where bytes live, and which of them each heap draws on. */
#pragma once

#include "analysis/libraries.h"
#include "analysis/phases.h"
#include "analysis/report.h"
#include "trace/model.h"

/* What one library's pool, which we cannot see into, holds in one memory. */
struct vrs_opaque_pool {
    const struct vrs_library *library;
    uint64_t bytes, peak_bytes;
    uint64_t at_peak_bytes; /* when the memory's allocated bytes peaked */
    struct vrs_opaque_pool *next;
};

/* What one call stack holds in one memory. */
struct vrs_charge {
    _Alignas(VRS_CACHE_LINE) struct vrs_tally live;
    /* `at_peak` is brought up to date only when `live` is about to change, so a new peak costs one
     * increment however many stacks there are. It is current while the two epochs agree. */
    struct vrs_tally at_peak;
    uint64_t peak_epoch;
    struct vrs_tally short_lived;
    /* `live` at its fewest bytes in growth's open window. Its bytes end the first cache line, which
     * is all that most events touch. */
    struct vrs_tally floor;
    struct vrs_opaque_pool *pool; /* set if what the stack takes from a driver is such a pool's */
    uint64_t last_state, active_serial; /* where the last window began in which it changed */
    struct vrs_charge_history *history; /* growth's */
    struct vrs_tally outstanding, outstanding_segments, freed_twice;
    const struct vrs_book *book; /* the first that it was charged in */
    vrs_id stack;
    const char *holder; /* NULL until somebody has asked */
};

/* A sample, and what our own books said at its time. */
struct vrs_reading {
    vrs_sample_event sample; /* `known` is 0 if there is none */
    uint64_t time_ns, reserved_bytes;
};

/* A memory at one time. */
struct vrs_moment {
    uint64_t time_ns;
    struct vrs_level level;
    struct vrs_reading reading; /* the nearest that has the process's total */
    uint64_t tensor_bytes;
    VRS_ARRAY(struct vrs_share) shares;
};

static inline void vrs_moment_deinit(struct vrs_moment *moment)
{
    vrs_array_deinit(&moment->shares);
}

/* Allocated bytes while one named range was open. */
struct vrs_range_use {
    uint64_t peak_bytes;
    uint64_t net_bytes; /* wraps around below 0 */
};

struct vrs_memory {
    struct vrs_level level, peak;
    /* The highest allocated since a range last opened or closed. It is never above the peak, so one
     * comparison for each allocation serves both. */
    uint64_t recent_peak_bytes;
    uint64_t peak_epoch, peak_time_ns, reserved_at_peak_bytes;
    uint64_t allocations, frees;
    /* Heaps of tensors have charges of their own, since a stack may say nothing. */
    VRS_ARRAY(struct vrs_charge *) by_stack[2];
    VRS_ARRAY(struct vrs_charge *) charges, other_charges; /* all; those not of tensors */

    vrs_space space;
    vrs_id device;   /* 0 if the trace does not define it */
    int64_t ordinal; /* -1 when unknown */
    const char *runtime;
    bool is_used, has_driver_heap;
    size_t loose_pools;                 /* heaps that may lie inside any other of this memory */
    struct vrs_book *containers;        /* the books that hold blocks which others may lie inside */
    struct vrs_heap_state *tensor_pool; /* a framework's caching allocator, or NULL */

    bool has_risen; /* `recent_peak_bytes` has, since then */
    VRS_ARRAY(struct vrs_range_use) by_range;
    struct vrs_whereabouts *peak_whereabouts;
    struct vrs_opaque_pool *opaque_pools;
    struct vrs_reading latest, latest_of_process, nearest_peak;
    uint64_t others_time_ns; /* of the last sample that knew of other processes */
    /* The peak of allocated bytes and opaque pools together; and the end, or the teardown that
     * nothing came after. */
    struct vrs_moment fullest, last;
    bool was_torn_down;
    uint64_t changes_at_teardown;
    struct vrs_tally reclaimed, borrowed;
    uint64_t borrowed_now_bytes, borrowed_peak_bytes;
    uint64_t unmatched_frees;
    uint64_t late_segments; /* see fold/late_segments.h */
    bool has_estimated_peak;
    struct vrs_timeline timeline;
};

static inline void vrs_settle_peak(struct vrs_charge *charge, const struct vrs_memory *memory)
{
    if (charge->peak_epoch != memory->peak_epoch) {
        charge->at_peak = charge->live;
        charge->peak_epoch = memory->peak_epoch;
    }
}

struct vrs_block;

/* Hears of each block that stops counting, after those inside it. Only a book that `has_unusual`
 * tells its watcher, so that simple blocks pay nothing for this. */
struct vrs_watcher {
    void (*block_left)(struct vrs_watcher *watcher, const struct vrs_block *block);
};

/* A heap keeps its stated segments and its other blocks in two books, since their ids may clash. */
struct vrs_book {
    struct vrs_heap_state *heap;
    struct vrs_memory *memory;
    struct vrs_block *first; /* of its live blocks */
    bool holds_tensors;
    bool has_unusual;  /* it has had a block that is not simple: charged, outermost and no more */
    bool is_container; /* other blocks may lie inside its own, so it indexes their addresses */
    void *extents;     /* that index: a tree of <search.h> */
    struct vrs_book *next_container, **container_link;
    struct vrs_watcher *watcher; /* may be NULL */
};

struct vrs_heap_state {
    struct vrs_book blocks, segments;
    const vrs_heap_info *info;
    struct vrs_heap_state *parent;
    bool is_used;
    bool has_segments;        /* the trace shows what it reserves, stated or found by address */
    bool has_unplaced_blocks; /* they may lie in others' blocks, which still count as allocated */
    vrs_heap_totals_event totals; /* the latest of each */
    uint64_t outermost_bytes;
    uint64_t hidden_bytes; /* reserved according to its totals, beyond the blocks that we see */
};

struct vrs_memories {
    const vrs_trace *trace;
    VRS_ARRAY(struct vrs_memory *) list;
    struct vrs_heap_state *heaps; /* by id; `info` is NULL for one that is not defined */
    size_t heap_count;
};

/* Call vrs_memories_deinit whatever this returns. False when out of memory. */
VRS_MUST_CHECK bool vrs_memories_init(struct vrs_memories *memories, const vrs_trace *trace);
void vrs_memories_deinit(struct vrs_memories *memories);

/* The device's own memory; NULL if no heap draws on it. */
struct vrs_memory *vrs_memories_of_device(const struct vrs_memories *memories, vrs_id device);

/* By UUID, or else by PCI address, which says nothing of devices on different hosts. */
bool vrs_are_one_device(const vrs_device_info *a, const vrs_device_info *b);

/* A device may be defined by two runtimes, or again once more is known of it. This gives the first
 * definition's id. */
vrs_id vrs_canonical_device(const vrs_trace *trace, vrs_id device);

/* A copy for the report, with what all its definitions know; for id 0, a device of which nothing is
 * known. */
vrs_device_info vrs_copy_device(const vrs_trace *trace, vrs_id device, struct vrs_arena *arena);
