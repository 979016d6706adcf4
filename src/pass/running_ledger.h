/*
 * A ledger that keeps up with a trace as it is written.
 *
 * That a block is a segment shows only later (see ledger.h), so a scout goes over each new stretch
 * first, and the ledger follows with its hindsight. Both start again from the beginning when a heap
 * or a device is defined, or the scout learns something about a stretch that the ledger has passed.
 */
#pragma once

#include "analysis/ledger.h"
#include "trace/follower.h"

/* Hears of each event after a ledger has, the scout's too. `block` and `segment` are what
 * vrs_ledger_alloc gave, or NULL. False stops the reading, as a lack of memory does. */
struct vrs_witness {
    bool (*saw)(struct vrs_witness *witness, struct vrs_ledger *ledger, const vrs_event *event,
                const struct vrs_block *block, const struct vrs_block *segment);
};

struct vrs_ledger_reader {
    struct vrs_witness *witness;
    struct vrs_ledger ledger;
    struct vrs_bookmark bookmark;
    bool has_lost_events; /* which may have concerned memory */
};

/* A zeroed one follows no trace yet. It must not move. */
struct vrs_running_ledger {
    struct vrs_follower follower;
    struct vrs_hindsight hindsight;
    struct vrs_ledger_reader scout, main;
    size_t known_devices;
    struct vrs_witness *witness; /* may be NULL */
};

void vrs_running_ledger_deinit(struct vrs_running_ledger *running);

/* Readies the stretch up to `now_ns`, and says whether the ledger is back at the trace's beginning.
 * Then advance to `now_ns`, in any steps, and close the follower. After an error, deinit. */
vrs_status vrs_running_ledger_open(struct vrs_running_ledger *running, const char *path,
                                   uint64_t now_ns, bool *has_restarted);
vrs_status vrs_running_ledger_advance(struct vrs_running_ledger *running, uint64_t until_ns);

/* Whether events are missing from what has been read. */
bool vrs_running_ledger_has_gaps(const struct vrs_running_ledger *running);
