/*
 * The inside of the live manager. One lock guards all the books. It is dropped for every call to a
 * resource, a file or the upload function, so those may be slow. Bytes are booked before they are
 * allocated and until they have been freed, which is why no budget is ever exceeded.
 */
#pragma once

#include "base/error.h"
#include "base/locked.h"
#include "residency/manager/layout.h"
#include "residency/manager/placement.h"
#include "residency/manager/shards.h"

/* The host, or a device. */
struct vrs_tier_store {
    vrs_resource *resource;
    const char *name;
    uint64_t budget_bytes, held_bytes;
    uint64_t evictions; /* that have ended */
    bool needs_upload;
};

enum vrs_copy_state {
    VRS_COPY_ABSENT,
    VRS_COPY_LOADING,
    VRS_COPY_READY,
    VRS_COPY_EVICTING,
};

/* A unit's copy in one store. Every lease of it is this same object, so leasing cannot fail. */
struct vrs_lease {
    vrs_residency *manager;
    struct vrs_unit_slot *slot;
    struct vrs_tier_store *store;
    void *data;
    uint64_t bytes, last_use;
    enum vrs_copy_state state;
    size_t leases;  /* with those that are still waiting for it */
    size_t readers; /* loads that copy from it */
    bool is_pinned;
    bool is_in_window, is_due; /* due: the prefetcher has yet to try it */
};

struct vrs_unit_slot {
    const vrs_unit *unit;
    struct vrs_unit_layout layout;
    size_t position;            /* in the placement's sequence, if it is windowed */
    struct vrs_lease copies[2]; /* by vrs_tier */
};

struct vrs_residency {
    struct vrs_arena arena;
    vrs_placement *placement;
    vrs_upload_fn *upload;
    void *upload_context;
    struct vrs_shard_cache shards;

    pthread_mutex_t staging_lock;
    void *staging;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct vrs_tier_store host, *devices;
    struct vrs_unit_slot *slots;
    size_t device_count, slot_count;
    uint64_t device_bytes, clock;
    size_t window_start;
    size_t demands;     /* leases that are waiting, which go before any prefetch */
    size_t transitions; /* loads and evictions under way */
    vrs_residency_counters counters;

    struct {
        pthread_t thread;
        bool is_running, must_stop;
        bool lacks_room; /* until a lease or the window changes */
        vrs_status failure;
        char message[1024];
    } prefetcher;
};

/* Visits both copies of every unit. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `copy` is being declared */
#define vrs_each_copy(copy, manager)                                  \
    for (size_t slot_ = 0; slot_ < (manager)->slot_count; slot_++)    \
        for (struct vrs_lease *copy = (manager)->slots[slot_].copies; \
             (copy) < (manager)->slots[slot_].copies + 2; (copy)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void vrs_residency_await(vrs_residency *manager)
{
    pthread_cond_wait(&manager->changed, &manager->lock);
}

static inline void vrs_residency_announce(vrs_residency *manager)
{
    manager->prefetcher.lacks_room = false;
    pthread_cond_broadcast(&manager->changed);
}

/* ---- ledger.c. Each needs the lock, and the last two may drop it. ---- */

void vrs_ledger_book(vrs_residency *manager, struct vrs_tier_store *store, uint64_t bytes);

/* Takes one step towards having a copy ready: it waits, evicts something or loads it. So call it
 * until the copy is ready. */
vrs_status vrs_ledger_advance(struct vrs_lease *copy, bool is_prefetch);
void vrs_ledger_trim(vrs_residency *manager, vrs_tier tier);

/* ---- transfer.c, without the lock ---- */

/* Fills a copy's block from `source`, or from the shards if that is NULL. */
vrs_status vrs_transfer_unit(const struct vrs_lease *copy, const void *source, void *block);

/* ---- window.c ---- */

/* Needs the lock. */
void vrs_window_move(vrs_residency *manager, size_t position);

/* Private. It is exported so that a report can name it even in a stripped library. */
VRS_API void *vrs_residency_prefetcher(void *context);

vrs_status vrs_prefetcher_start(vrs_residency *manager);
void vrs_prefetcher_stop(vrs_residency *manager);
