/* Keeps up with one process's trace, through its growth, its end and its replacement. */
#pragma once

#include "analysis/failures.h"
#include "live/pace.h"
#include "live/snapshot.h"
#include "pass/running_ledger.h"

/* What a tail shares with other threads while it reads. */
struct vrs_tail_control {
    _Atomic bool should_stop;
    _Atomic unsigned percent; /* of a long stretch; 0 when there is none */
};

struct vrs_tail {
    struct vrs_witness witness;
    struct vrs_tail_control *control;
    char *path;
    struct stat file; /* as it was last read */
    int pin;          /* keeps a growing file's inode from being used again; or -1 */
    bool was_read, writer_lives;
    uint64_t from_ns, last_ns; /* the stretch that was read last */
    uint64_t now_ns;           /* later than the last event, while the process idles */
    uint64_t events;

    struct vrs_running_ledger running;
    struct vrs_failures failures;
    struct vrs_pace flows[VRS_FLOW_COUNT];
    struct vrs_map site_paces; /* by charge */
    struct vrs_stack_book stacks;
    struct vrs_arena arena;
};

/* NULL when out of memory. */
struct vrs_tail *vrs_tail_create(const char *path, struct vrs_tail_control *control);
void vrs_tail_destroy(struct vrs_tail *tail);

/* Reads what is new, and says whether a snapshot could differ from the last. */
vrs_status vrs_tail_update(struct vrs_tail *tail, bool *has_changed);
