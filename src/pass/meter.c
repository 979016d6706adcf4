#include <vramscope/meter.h>

#include "analysis/account.h"
#include "base/error.h"
#include "pass/running_ledger.h"

#include <pthread.h>
#include <vramscope/backend.h>

/* One memory at a meter's start, and its highest since. */
struct mark {
    struct vrs_level initial, peak;
    uint64_t allocations, frees, unmatched_frees;
};

struct vrs_meter {
    uint64_t start_ns;
    vrs_meter *later;
    bool is_folded;  /* a ring folded part of its time before the ledger had read that */
    bool is_reached; /* the ledger has passed its start */
    VRS_ARRAY(struct mark) marks; /* in the order of the ledger's memories */
    VRS_ARRAY(vrs_measurement) measurements;
    struct vrs_arena names;
};

/* All of a process's meters share one ledger. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct vrs_running_ledger running;
static vrs_meter *earliest;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void on_load(void)
{
    vrs_is_recording(); /* so that a fork takes the recorder's locks after ours, as a reading does
                         */
    pthread_atfork(lock, unlock, unlock);
}

/* The link that points to a meter, or for NULL the last one. */
static vrs_meter **link_to(const vrs_meter *meter)
{
    vrs_meter **link = &earliest;
    while (*link != meter)
        link = &(*link)->later;
    return link;
}

vrs_status vrs_meter_create(vrs_meter **out)
{
    if (!out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "vrs_meter_create needs `out`");
    *out = NULL;
    if (!vrs_is_recording())
        return vrs_fail(VRS_ERROR_NOT_FOUND, "this process is not being recorded. Start it with "
                                             "`vramscope run -- PROGRAM`");
    *out = calloc(1, sizeof **out);
    if (!*out)
        return vrs_out_of_memory();
    lock();
    (*out)->start_ns = vrs_now_ns();
    *link_to(NULL) = *out;
    unlock();
    return VRS_OK;
}

void vrs_meter_destroy(vrs_meter *meter)
{
    if (!meter)
        return;
    lock();
    *link_to(meter) = meter->later;
    unlock();
    vrs_array_deinit(&meter->marks);
    vrs_array_deinit(&meter->measurements);
    vrs_arena_deinit(&meter->names);
    free(meter);
}

/* Credits the meters with each memory's peak on the way, and has the ledger look for a new one. */
static vrs_status advance(uint64_t until_ns)
{
    vrs_status status = vrs_running_ledger_advance(&running, until_ns);
    const struct vrs_memories *memories = &running.main.ledger.memories;
    for (size_t i = 0; i < memories->list.count; i++) {
        struct vrs_memory *memory = memories->list.items[i];
        for (vrs_meter *meter = earliest; meter && meter->is_reached; meter = meter->later)
            meter->marks.items[i].peak = vrs_higher_level(meter->marks.items[i].peak, memory->peak);
        memory->peak = memory->level;
        memory->recent_peak_bytes = memory->level.allocated_bytes;
    }
    return status;
}

static vrs_status reach(vrs_meter *meter)
{
    vrs_status status = advance(meter->start_ns);
    if (status != VRS_OK)
        return status;
    meter->marks.count = 0;
    vrs_array_each(entry, &running.main.ledger.memories.list) {
        const struct vrs_memory *memory = *entry;
        struct mark mark = {memory->level, memory->level, memory->allocations, memory->frees,
                            memory->unmatched_frees};
        if (!vrs_array_push(&meter->marks, mark))
            return vrs_out_of_memory();
    }
    meter->is_reached = true;
    return VRS_OK;
}

static vrs_status catch_up(void)
{
    uint64_t now_ns = vrs_now_ns();
    const char *path = vrs_recording_path();
    if (!path)
        return vrs_fail(VRS_ERROR_IO, "the recording has stopped, as it does when its folder is "
                                      "full or cannot be written");
    bool has_restarted = false;
    vrs_status status = vrs_running_ledger_open(&running, path, now_ns, &has_restarted);
    for (vrs_meter *meter = earliest; meter && has_restarted; meter = meter->later) {
        meter->is_reached = false;
        meter->is_folded = meter->start_ns < running.follower.container.ring.horizon_ns;
    }
    for (vrs_meter *meter = earliest; meter && status == VRS_OK; meter = meter->later)
        status = meter->is_reached ? VRS_OK : reach(meter);
    return status ?: advance(now_ns);
}

/* A difference between two levels, which is known as well as the highest level is. */
static vrs_observed change(vrs_observed peak, uint64_t bytes, uint64_t initial_bytes)
{
    if (peak.status == VRS_AVAILABLE)
        peak.value = (int64_t)(bytes - initial_bytes);
    return peak;
}

static vrs_measurement measure(const struct vrs_memory *memory, const struct mark *mark,
                               struct vrs_arena *names)
{
    struct vrs_ledger *ledger = &running.main.ledger;
    bool has_gaps = vrs_running_ledger_has_gaps(&running);
    struct vrs_observed_level initial =
                                  vrs_account_observe(ledger, memory, has_gaps, mark->initial),
                              peak = vrs_account_observe(ledger, memory, has_gaps, mark->peak),
                              final = vrs_account_observe(ledger, memory, has_gaps, memory->level);
    vrs_observed known = peak.allocated;
    if (known.status == VRS_AVAILABLE && known.kind == VRS_EXACT &&
        ledger->trace->process.flags & VRS_PROCESS_FORKED &&
        memory->unmatched_frees != mark->unmatched_frees)
        known = vrs_observed_bytes(0, VRS_CONSERVATIVE,
                                   "allocation events, which leave out frees of a parent's blocks");

    vrs_device_info device = vrs_copy_device(ledger->trace, memory->device, names);
    uint64_t initial_bytes = mark->initial.allocated_bytes;
    return (vrs_measurement){
        .space = memory->space,
        .device = memory->ordinal,
        .runtime = vrs_arena_string(names, memory->runtime),
        .device_name = device.name,
        .device_uuid = device.uuid,
        .allocations = (int64_t)(memory->allocations - mark->allocations),
        .frees = (int64_t)(memory->frees - mark->frees),
        .peak_bytes = change(known, mark->peak.allocated_bytes, initial_bytes),
        .leftover_bytes = change(known, memory->level.allocated_bytes, initial_bytes),
        .initial_allocated_bytes = initial.allocated,
        .peak_allocated_bytes = peak.allocated,
        .final_allocated_bytes = final.allocated,
        .initial_reserved_bytes = initial.reserved,
        .peak_reserved_bytes = peak.reserved,
        .final_reserved_bytes = final.reserved,
    };
}

static int by_interest(const void *a, const void *b)
{
    const vrs_measurement *left = a, *right = b;
    return vrs_order(left->space, right->space)
               ?: vrs_order((uint64_t)right->peak_bytes.value, (uint64_t)left->peak_bytes.value)
               ?: vrs_order((uint64_t)right->frees, (uint64_t)left->frees)
               ?: vrs_order((uint64_t)left->device, (uint64_t)right->device);
}

/* The level now is all that can be told. */
static void forget_past(vrs_measurement *measurement)
{
    measurement->allocations = measurement->frees = -1;
    measurement->peak_bytes = measurement->leftover_bytes = measurement->initial_allocated_bytes =
        measurement->peak_allocated_bytes = measurement->initial_reserved_bytes =
            measurement->peak_reserved_bytes =
                vrs_unavailable("the ring has folded the meter's start; give --ring a larger size");
}

static vrs_status take_reading(vrs_meter *meter)
{
    const struct vrs_memories *memories = &running.main.ledger.memories;
    for (size_t i = 0; i < memories->list.count; i++) {
        if (!memories->list.items[i]->is_used)
            continue;
        vrs_measurement measurement =
            measure(memories->list.items[i], &meter->marks.items[i], &meter->names);
        if (meter->is_folded)
            forget_past(&measurement);
        if (meter->names.exhausted || !vrs_array_push(&meter->measurements, measurement))
            return vrs_out_of_memory();
    }
    vrs_array_sort(&meter->measurements, by_interest);
    return VRS_OK;
}

vrs_status vrs_meter_read(vrs_meter *meter)
{
    if (!meter)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "vrs_meter_read needs a meter");
    meter->measurements.count = 0;
    vrs_arena_deinit(&meter->names);

    lock();
    vrs_status status = catch_up() ?: take_reading(meter);
    vrs_follower_close(&running.follower);
    if (status != VRS_OK) {
        vrs_running_ledger_deinit(&running);
        meter->measurements.count = 0;
    }
    unlock();
    return status;
}

const vrs_measurement *vrs_meter_measurement(const vrs_meter *meter, size_t index)
{
    return meter && index < meter->measurements.count ? &meter->measurements.items[index] : NULL;
}
