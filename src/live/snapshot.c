#include "live/snapshot.h"

#include "analysis/account.h"
#include "analysis/names.h"
#include "live/tail.h"

struct taker {
    struct vrs_tail *tail;
    struct vrs_places *places;
    struct vrs_ledger *ledger;
    struct vrs_live_snapshot *snapshot;
    struct vrs_arena *arena;
};

static const struct vrs_live_place *place_of(const struct taker *taker, vrs_id stack)
{
    const struct vrs_live_place *place =
        vrs_places_get(taker->places, vrs_stack_book_get(&taker->tail->stacks, stack));
    taker->arena->exhausted |= !place;
    return place;
}

static double rate_of(const struct taker *taker, const struct vrs_pace *pace)
{
    const struct vrs_live_snapshot *snapshot = taker->snapshot;
    return vrs_pace_rate(*pace, snapshot->counted_from_ns, snapshot->now_ns,
                         snapshot->info.ending != VRS_ENDING_RUNNING);
}

static const char *name_of(const struct taker *taker, const struct vrs_memory *memory)
{
    struct vrs_memory_report named = {
        memory->space, memory->runtime,
        vrs_copy_device(taker->ledger->trace, memory->device, taker->arena)};
    named.device.ordinal = memory->ordinal;
    return vrs_arena_string(taker->arena, vrs_memory_phrase(&named).text);
}

static void take_sites(const struct taker *taker, const struct vrs_memory *memory,
                       struct vrs_live_memory *out)
{
    /* Folding a stack may change what an earlier one is called, so all are folded first. */
    vrs_array_each(charge, &memory->charges)
        if (!taker->tail->control->should_stop)
            vrs_stack_book_get(&taker->tail->stacks, (*charge)->stack);

    VRS_SCOPED(vrs_map_deinit) struct vrs_map by_place = {0};
    out->sites.items = vrs_arena_new(taker->arena, struct vrs_live_site, memory->charges.count);
    vrs_array_each(entry, &memory->charges) {
        const struct vrs_charge *charge = *entry;
        const struct vrs_pace *pace =
            vrs_map_get_pointer(&taker->tail->site_paces, (uintptr_t)charge, 0);
        uint64_t at_peak_bytes =
            charge->peak_epoch == memory->peak_epoch ? charge->at_peak.bytes : charge->live.bytes;
        if ((!pace && !at_peak_bytes) || taker->arena->exhausted ||
            taker->tail->control->should_stop)
            continue;
        const struct vrs_live_place *place = place_of(taker, charge->stack);
        struct vrs_live_site *site = vrs_map_get_pointer(&by_place, (uintptr_t)place, 0);
        if (!site) {
            site = &out->sites.items[out->sites.count++];
            site->place = place;
            taker->arena->exhausted |=
                !vrs_map_put(&by_place, (uintptr_t)place, 0, (uintptr_t)site);
        }
        site->live.bytes += charge->live.bytes;
        site->live.blocks += charge->live.blocks;
        site->at_peak_bytes += at_peak_bytes;
        if (pace) { /* else all its blocks were folded away */
            site->allocations += pace->total;
            site->allocations_per_second += rate_of(taker, pace);
        }
    }
}

static void take_memories(const struct taker *taker)
{
    struct vrs_ledger *ledger = taker->ledger;
    __auto_type list = &taker->snapshot->memories;
    bool has_gaps = vrs_running_ledger_has_gaps(&taker->tail->running);
    list->items = vrs_arena_new(taker->arena, struct vrs_live_memory, ledger->memories.list.count);
    for (size_t i = 0; list->items && i < ledger->memories.list.count; i++) {
        const struct vrs_memory *memory = ledger->memories.list.items[i];
        if (!memory->is_used)
            continue;
        struct vrs_observed_level now =
            vrs_account_observe(ledger, memory, has_gaps, memory->level);
        struct vrs_live_memory *out = &list->items[list->count++];
        *out = (struct vrs_live_memory){
            .id = i,
            .name = name_of(taker, memory),
            .space = memory->space,
            .device = vrs_copy_device(ledger->trace, memory->device, taker->arena),
            .allocated = now.allocated,
            .reserved = now.reserved,
            .peak = vrs_account_observe(ledger, memory, has_gaps, memory->peak).allocated,
            .sample = memory->latest.sample,
            .timeline = memory->timeline,
        };
        vrs_timeline_extend(&out->timeline, taker->snapshot->now_ns);
        take_sites(taker, memory, out);
    }
}

static void take_failures(const struct taker *taker)
{
    const struct vrs_failures *failures = &taker->tail->failures;
    __auto_type list = &taker->snapshot->failures;
    size_t room = vrs_min(failures->list.count, VRS_MAX_SHOWN_FAILURES);
    list->items = vrs_arena_new(taker->arena, struct vrs_live_failure, room);
    for (size_t i = failures->list.count; list->items && i-- > 0;) {
        const struct vrs_failure *failure = &failures->list.items[i];
        taker->snapshot->failure_count += failure->omitted + !failure->is_folded;
        if (failure->is_folded || list->count == room)
            continue;
        const char *error = vrs_trace_name(taker->ledger->trace, failure->event.error_name);
        list->items[list->count++] = (struct vrs_live_failure){
            .place = place_of(taker, failure->event.stack),
            .memory = name_of(taker, failure->heap->blocks.memory),
            .error = vrs_arena_string(taker->arena, error),
            .time_ns = failure->moment.time_ns,
            .bytes = failure->event.bytes,
            .allocated_bytes = failure->moment.level.allocated_bytes,
            .was_recovered = failure->event.flags & VRS_FAILURE_RECOVERED,
        };
    }
}

static void take_process(const struct taker *taker)
{
    const struct vrs_tail *tail = taker->tail;
    const vrs_trace *trace = taker->ledger->trace;
    struct vrs_live_snapshot *snapshot = taker->snapshot;
    struct vrs_process_report named = {.path = tail->path, .info = trace->process};
    snapshot->name = vrs_arena_string(taker->arena, vrs_process_phrase(&named).text);
    snapshot->info = trace->process;
    snapshot->info.host = vrs_arena_string(taker->arena, trace->process.host);
    snapshot->info.program = NULL;
    snapshot->now_ns = tail->now_ns;
    snapshot->counted_from_ns = taker->ledger->fold.past.horizon_ns;
    for (size_t i = 0; i < VRS_FLOW_COUNT; i++)
        snapshot->rates[i] = rate_of(taker, &tail->flows[i]);
    take_memories(taker);
    take_failures(taker);

    __auto_type warnings = &snapshot->warnings;
    warnings->items = vrs_arena_new(taker->arena, const char *, trace->warnings.count + 1);
    if (warnings->items && tail->running.main.has_lost_events)
        warnings->items[warnings->count++] = "Some events could not be recorded.";
    for (size_t i = 0; warnings->items && i < trace->warnings.count; i++)
        warnings->items[warnings->count++] =
            vrs_arena_string(taker->arena, trace->warnings.items[i]);
}

struct vrs_live_snapshot *vrs_live_snapshot_create(struct vrs_tail *tail, struct vrs_places *places,
                                                   const char *problem)
{
    struct vrs_live_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    struct vrs_arena *arena = &snapshot->arena;
    if (problem) {
        snapshot->name = vrs_arena_string(arena, vrs_file_name(tail->path));
        snapshot->problem = vrs_arena_string(arena, problem);
    } else {
        take_process(&(struct taker){tail, places, &tail->running.main.ledger, snapshot, arena});
    }
    if (!arena->exhausted && !tail->stacks.out_of_memory)
        return snapshot;
    vrs_live_snapshot_destroy(snapshot);
    return NULL;
}

void vrs_live_snapshot_destroy(struct vrs_live_snapshot *snapshot)
{
    if (snapshot)
        vrs_arena_deinit(&snapshot->arena);
    free(snapshot);
}
