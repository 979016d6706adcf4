/* Making room within the budgets, and loading into it. */
#include "base/units.h"
#include "residency/manager/manager.h"

#include <stdio.h>

/* A budget that a load would exceed, and what holds it. */
struct survey {
    const struct vrs_tier_store *store; /* NULL for all of unified memory */
    uint64_t budget_bytes, short_bytes;
    uint64_t fixed_bytes;   /* pinned units and staging */
    uint64_t kept_bytes;    /* leased, or in the window */
    uint64_t leaving_bytes; /* being evicted */
    bool awaits_victim;     /* something may be evicted once a load has ended */
    struct vrs_lease *victim;
};

void vrs_ledger_book(vrs_residency *manager, struct vrs_tier_store *store, uint64_t bytes)
{
    vrs_residency_counters *counters = &manager->counters;
    store->held_bytes += bytes;
    manager->device_bytes += store == &manager->host ? 0 : bytes;
    counters->peak_host_bytes = vrs_max(counters->peak_host_bytes, manager->host.held_bytes);
    counters->peak_device_bytes = vrs_max(counters->peak_device_bytes, manager->device_bytes);
}

static void begin_transition(struct vrs_lease *copy, enum vrs_copy_state state)
{
    copy->state = state;
    copy->manager->transitions++;
    pthread_mutex_unlock(&copy->manager->lock);
}

/* `data` is the block that the copy is left with, or NULL. */
static void end_transition(struct vrs_lease *copy, void *data)
{
    vrs_residency *manager = copy->manager;
    pthread_mutex_lock(&manager->lock);
    manager->transitions--;
    copy->data = data;
    copy->state = data ? VRS_COPY_READY : VRS_COPY_ABSENT;
    copy->last_use = ++manager->clock;
    if (!data) {
        copy->store->held_bytes -= copy->bytes;
        manager->device_bytes -= copy->store == &manager->host ? 0 : copy->bytes;
    }
    vrs_residency_announce(manager);
}

/* It shows in a recording as a phase. */
static void push_range(const char *verb, const struct vrs_lease *copy)
{
    char name[128];
    snprintf(name, sizeof name, "%s %s", verb, copy->slot->unit->id);
    vrs_range_push(name);
}

static void evict(struct vrs_lease *copy)
{
    copy->manager->counters.evictions++;
    begin_transition(copy, VRS_COPY_EVICTING);
    push_range("evict", copy);
    vrs_deallocate(copy->store->resource, copy->data, copy->bytes, NULL);
    vrs_range_pop();
    end_transition(copy, NULL);
    copy->store->evictions++;
}

static bool is_kept(const struct vrs_lease *copy)
{
    return copy->leases || copy->is_in_window;
}

static bool may_be_evicted(const struct vrs_lease *copy)
{
    return copy->state == VRS_COPY_READY && !copy->is_pinned && !is_kept(copy) && !copy->readers;
}

static bool goes_before(const struct vrs_lease *a, const struct vrs_lease *b)
{
    bool is_a_windowed = a->slot->unit->policy == VRS_UNIT_WINDOWED;
    bool is_b_windowed = b->slot->unit->policy == VRS_UNIT_WINDOWED;
    return is_a_windowed != is_b_windowed ? is_a_windowed : a->last_use < b->last_use;
}

static void survey_holders(vrs_residency *manager, struct survey *survey)
{
    if (!survey->store || survey->store == &manager->host)
        survey->fixed_bytes = manager->counters.staging_bytes;
    vrs_each_copy(copy, manager) {
        if (copy->state == VRS_COPY_ABSENT || (survey->store && copy->store != survey->store))
            continue;
        if (copy->state == VRS_COPY_EVICTING)
            survey->leaving_bytes += copy->bytes;
        else if (copy->is_pinned)
            survey->fixed_bytes += copy->bytes;
        else if (is_kept(copy))
            survey->kept_bytes += copy->bytes;
        else if (!may_be_evicted(copy))
            survey->awaits_victim = true;
        else if (!survey->victim || goes_before(copy, survey->victim))
            survey->victim = copy;
    }
}

static struct survey find_shortage(const struct vrs_lease *copy)
{
    const vrs_residency *manager = copy->manager;
    const struct vrs_tier_store *store = copy->store;
    struct survey own = {store, store->budget_bytes,
                         vrs_excess(store->held_bytes + copy->bytes, store->budget_bytes)};
    if (!vrs_placement_is_unified(manager->placement) ||
        (store == &manager->host && own.short_bytes))
        return own;
    uint64_t capacity = manager->devices->budget_bytes;
    return (struct survey){
        NULL, capacity,
        vrs_excess(manager->device_bytes + manager->host.held_bytes + copy->bytes, capacity)};
}

/* It evicts nothing unless that can succeed. */
static vrs_status make_room(const struct vrs_lease *copy, struct survey survey)
{
    survey_holders(copy->manager, &survey);
    const char *id = copy->slot->unit->id;
    const char *place = survey.store ? survey.store->name : "unified memory";
    uint64_t room_bytes = vrs_excess(survey.budget_bytes, survey.fixed_bytes);
    if (copy->bytes > room_bytes)
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY,
                        "unit \"%s\" has %s, and the budget of %s leaves %s beside what is pinned "
                        "there. Raise it, or split the unit",
                        id, BYTES(copy->bytes), place, BYTES(room_bytes));
    if (copy->bytes + survey.kept_bytes > room_bytes)
        return vrs_fail(VRS_ERROR_BUSY,
                        "unit \"%s\" has %s, but leases and the window hold %s of the %s that %s "
                        "has for it. Release a lease first",
                        id, BYTES(copy->bytes), BYTES(survey.kept_bytes), BYTES(room_bytes), place);
    if (survey.victim && survey.leaving_bytes < survey.short_bytes)
        evict(survey.victim);
    else
        vrs_residency_await(copy->manager); /* the rest is in a load or an eviction */
    return VRS_OK;
}

/* A resource may refuse what the budget allows, being fragmented or shared with others. */
static vrs_status recover_from_refusal(const struct vrs_lease *copy, vrs_status refusal)
{
    struct survey survey = {copy->store};
    survey_holders(copy->manager, &survey);
    if (survey.victim)
        evict(survey.victim);
    else if (survey.leaving_bytes || survey.awaits_victim)
        vrs_residency_await(copy->manager);
    else
        return refusal;
    return VRS_OK;
}

static vrs_status load(struct vrs_lease *copy, bool is_prefetch)
{
    struct vrs_tier_store *store = copy->store;
    struct vrs_lease *source = &copy->slot->copies[VRS_TIER_HOST];
    const void *source_data = source->state == VRS_COPY_READY ? source->data : NULL;
    uint64_t evictions_before = store->evictions;
    source->readers += !!source_data;
    vrs_ledger_book(copy->manager, store, copy->bytes);

    begin_transition(copy, VRS_COPY_LOADING);
    push_range(is_prefetch ? "prefetch" : "load", copy);
    void *data;
    vrs_status allocation = vrs_allocate(store->resource, copy->bytes, NULL, &data);
    /* Work on the default stream may still be reading what had this memory before. */
    vrs_status status = allocation ?: vrs_resource_synchronize(store->resource, NULL)
                                   ?: vrs_transfer_unit(copy, source_data, data);
    if (status != VRS_OK) {
        vrs_set_error(status, "cannot load unit \"%s\" into %s: %s", copy->slot->unit->id,
                      store->name, vrs_last_error());
        vrs_deallocate(store->resource, data, copy->bytes, NULL);
    }
    vrs_range_pop();
    end_transition(copy, status == VRS_OK ? data : NULL);

    copy->manager->counters.prefetches += is_prefetch && status == VRS_OK;
    if (source_data) {
        source->readers--;
        source->last_use = ++copy->manager->clock;
    }
    if (allocation != VRS_ERROR_OUT_OF_MEMORY)
        return status;
    /* Another thread may have made room since the refusal. */
    return store->evictions != evictions_before ? VRS_OK : recover_from_refusal(copy, status);
}

vrs_status vrs_ledger_advance(struct vrs_lease *copy, bool is_prefetch)
{
    if (copy->state != VRS_COPY_ABSENT) {
        vrs_residency_await(copy->manager);
        return VRS_OK;
    }
    struct survey survey = find_shortage(copy);
    return survey.short_bytes ? make_room(copy, survey) : load(copy, is_prefetch);
}

void vrs_ledger_trim(vrs_residency *manager, vrs_tier tier)
{
    for (size_t i = 0; i < manager->slot_count; i++)
        if (may_be_evicted(&manager->slots[i].copies[tier]))
            evict(&manager->slots[i].copies[tier]);
}
