/* The window of layers, and the thread that loads it ahead of the engine. */
#include "residency/manager/manager.h"

#include <signal.h>
#include <stdio.h>

static struct vrs_lease *copy_at(const vrs_residency *manager, size_t position)
{
    const vrs_placement *placement = manager->placement;
    size_t unit = placement->sequence[position % placement->sequence_length];
    return &manager->slots[unit].copies[VRS_TIER_DEVICE];
}

void vrs_window_move(vrs_residency *manager, size_t position)
{
    size_t length = vrs_placement_window_length(manager->placement);
    for (size_t i = 0; i < length; i++)
        copy_at(manager, manager->window_start + i)->is_in_window = false;
    manager->window_start = position;
    for (size_t i = 0; i < length; i++) {
        struct vrs_lease *copy = copy_at(manager, position + i);
        copy->is_in_window = true;
        copy->is_due = copy->store->budget_bytes != 0;
    }
    vrs_residency_announce(manager);
}

/* What to prefetch now; NULL if there is nothing, or no room. */
static struct vrs_lease *next_due(const vrs_residency *manager)
{
    if (!manager->prefetcher.is_running || manager->prefetcher.lacks_room)
        return NULL;
    for (size_t i = 0; i < vrs_placement_window_length(manager->placement); i++) {
        struct vrs_lease *copy = copy_at(manager, manager->window_start + i);
        if (copy->is_due && copy->state != VRS_COPY_READY)
            return copy;
    }
    return NULL;
}

static void prefetch_unit(vrs_residency *manager, struct vrs_lease *copy)
{
    vrs_status status = vrs_ledger_advance(copy, true);
    if (status == VRS_OK)
        return;
    if (status == VRS_ERROR_BUSY) {
        manager->prefetcher.lacks_room = true;
    } else {
        copy->is_due = false;
        if (manager->prefetcher.failure == VRS_OK) {
            manager->prefetcher.failure = status;
            snprintf(manager->prefetcher.message, sizeof manager->prefetcher.message, "%s",
                     vrs_last_error());
        }
    }
    pthread_cond_broadcast(&manager->changed);
}

void *vrs_residency_prefetcher(void *context)
{
    vrs_residency *manager = context;
    pthread_setname_np(pthread_self(), "vrs-prefetch");
    VRS_HOLD(&manager->lock);
    while (!manager->prefetcher.must_stop) {
        struct vrs_lease *copy = manager->demands ? NULL : next_due(manager);
        if (copy)
            prefetch_unit(manager, copy);
        else
            vrs_residency_await(manager);
    }
    return NULL;
}

vrs_status vrs_prefetcher_start(vrs_residency *manager)
{
    VRS_HOLD(&manager->lock);
    /* The program's signals are for its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error =
        pthread_create(&manager->prefetcher.thread, NULL, vrs_residency_prefetcher, manager);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    manager->prefetcher.is_running = !error;
    return error
               ? vrs_fail(VRS_ERROR_OUT_OF_MEMORY,
                          "cannot start the thread that prefetches: %s. Set `skips_prefetch` to do "
                          "without it",
                          strerror(error))
               : VRS_OK;
}

void vrs_prefetcher_stop(vrs_residency *manager)
{
    if (!manager->prefetcher.is_running)
        return;
    pthread_mutex_lock(&manager->lock);
    manager->prefetcher.must_stop = true;
    vrs_residency_announce(manager);
    pthread_mutex_unlock(&manager->lock);
    pthread_join(manager->prefetcher.thread, NULL);
}

vrs_status vrs_residency_wait(vrs_residency *manager)
{
    if (!manager)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a manager", __func__);
    VRS_HOLD(&manager->lock);
    while (manager->transitions || next_due(manager))
        vrs_residency_await(manager);
    vrs_status failure = manager->prefetcher.failure;
    manager->prefetcher.failure = VRS_OK;
    return failure ? vrs_fail(failure, "%s", manager->prefetcher.message) : VRS_OK;
}
