#include "pass/ties.h"

#include "base/error.h"

/* The step orders what has one time. */
struct instant {
    uint64_t time_ns, step;
};

struct change {
    struct instant at;
    vrs_event_type type;          /* an allocation, a free, a mapping or its end */
    struct vrs_block_facts block; /* for a mapping, `id` and `bytes` are its range */
};

struct waiting {
    struct instant at; /* its call's beginning; until that is found, its own */
    uint64_t call;
    bool has_call, has_time;
    bool knows_all_pinned;
    struct vrs_copy copy;
};

/* The calls that may be copies, by id. */
struct calls {
    struct vrs_map numbers;
    VRS_ARRAY(struct instant) starts;
};

struct ties {
    struct vrs_observer observer;
    const struct vrs_findings *findings;
    vrs_status (*take)(void *context, const struct vrs_copy *copy);
    void *context;
    struct calls recent, older;
    VRS_ARRAY(struct change) changes;
    VRS_ARRAY(struct waiting) copies;
    struct vrs_locator locator;
    struct instant applied; /* the last change that the locator has */
    uint64_t activities;
    bool has_all_blocks;
};

static void calls_deinit(struct calls *calls)
{
    vrs_map_deinit(&calls->numbers);
    vrs_array_deinit(&calls->starts);
}

static void ties_deinit(struct ties *ties)
{
    calls_deinit(&ties->recent);
    calls_deinit(&ties->older);
    vrs_array_deinit(&ties->changes);
    vrs_array_deinit(&ties->copies);
    vrs_locator_deinit(&ties->locator);
}

static void check_memory(struct ties *ties, bool has_memory)
{
    if (!has_memory && ties->observer.status == VRS_OK)
        ties->observer.status = vrs_out_of_memory();
}

/* ---- One copy ------------------------------------------------------------------------------- */

static vrs_endpoint known_kind(uint64_t kind)
{
    return kind <= VRS_ENDPOINT_MANAGED ? (vrs_endpoint)kind : VRS_ENDPOINT_UNKNOWN;
}

struct vrs_copy vrs_copy_from(const vrs_activity_event *record)
{
    return (struct vrs_copy){
        .bytes = record->bytes,
        .duration_ns = vrs_excess(record->end_ns, record->start_ns),
        .name = (uint32_t)record->name,
        .stack = (uint32_t)record->stack,
        .direction = record->direction <= VRS_DIRECTION_WITHIN_HOST
                         ? (vrs_direction)record->direction
                         : VRS_DIRECTION_UNKNOWN,
        .kinds = {known_kind(record->source_kind), known_kind(record->destination_kind)},
        .addresses = {record->source, record->destination},
    };
}

vrs_endpoint vrs_host_memory_of(const struct vrs_copy *copy)
{
    vrs_endpoint kind = copy->direction == VRS_DIRECTION_HOST_TO_DEVICE ? copy->kinds[VRS_SOURCE]
                        : copy->direction == VRS_DIRECTION_DEVICE_TO_HOST
                            ? copy->kinds[VRS_DESTINATION]
                            : VRS_ENDPOINT_UNKNOWN;
    return kind == VRS_ENDPOINT_DEVICE ? VRS_ENDPOINT_UNKNOWN : kind;
}

static bool is_said_to_be_on_host(vrs_direction direction, enum vrs_end end)
{
    return direction ==
           (end == VRS_SOURCE ? VRS_DIRECTION_HOST_TO_DEVICE : VRS_DIRECTION_DEVICE_TO_HOST);
}

static vrs_endpoint kind_at(struct vrs_location location, bool is_pageable_otherwise)
{
    vrs_space space = location.block ? location.block->facts.space : VRS_SPACE_HOST;
    return location.is_pinned                               ? VRS_ENDPOINT_PINNED
           : space == VRS_SPACE_DEVICE                      ? VRS_ENDPOINT_DEVICE
           : space == VRS_SPACE_MANAGED                     ? VRS_ENDPOINT_MANAGED
           : is_pageable_otherwise && !location.is_runtimes ? VRS_ENDPOINT_PAGEABLE
                                                            : VRS_ENDPOINT_UNKNOWN;
}

/* A runtime may leave the direction to the addresses, or call a pinned buffer the device's. */
static vrs_direction direction_by_ends(const struct vrs_copy *copy)
{
    vrs_endpoint from = copy->kinds[VRS_SOURCE], to = copy->kinds[VRS_DESTINATION];
    bool is_open =
        copy->direction == VRS_DIRECTION_UNKNOWN || copy->direction == VRS_DIRECTION_WITHIN_DEVICE;
    if (is_open && from == VRS_ENDPOINT_PINNED && to == VRS_ENDPOINT_DEVICE)
        return VRS_DIRECTION_HOST_TO_DEVICE;
    if (is_open && from == VRS_ENDPOINT_DEVICE && to == VRS_ENDPOINT_PINNED)
        return VRS_DIRECTION_DEVICE_TO_HOST;
    return copy->direction;
}

static void note_upload(struct vrs_located *block, struct vrs_copy *copy)
{
    struct vrs_crossing upload = {copy->addresses[VRS_SOURCE], copy->addresses[VRS_DESTINATION],
                                  copy->bytes};
    block->uploaded_bytes = vrs_saturating_add(block->uploaded_bytes, upload.bytes);
    /* A handle hides the offset, so pieces look alike until there are more than fit. */
    bool has_overwritten = upload.device_address != block->facts.id || block->facts.has_address ||
                           block->uploaded_bytes > block->facts.bytes;
    copy->is_round_trip = memcmp(&upload, &block->last_download, sizeof upload) == 0;
    copy->is_repeat = !copy->is_round_trip && has_overwritten &&
                      memcmp(&upload, &block->last_upload, sizeof upload) == 0;
    block->last_upload = upload;
    block->last_download = (struct vrs_crossing){0};
}

static void tie(struct ties *ties, struct waiting *waiting)
{
    struct vrs_copy *copy = &waiting->copy;
    struct vrs_located *blocks[VRS_ENDS];
    for (enum vrs_end end = VRS_SOURCE; end < VRS_ENDS; end++) {
        struct vrs_location location =
            vrs_locate(&ties->locator, copy->addresses[end], !waiting->has_call);
        blocks[end] = location.block;
        copy->blocks[end] = location.block ? &location.block->facts : NULL;
        copy->kinds[end] =
            copy->kinds[end]
                ?: kind_at(location, waiting->knows_all_pinned && copy->addresses[end] &&
                                         !ties->locator.has_left_out_pinned &&
                                         is_said_to_be_on_host(copy->direction, end));
    }
    copy->direction = direction_by_ends(copy);

    /* Managed pages move of their own accord, and a segment stands for many blocks. */
    bool is_upload = copy->direction == VRS_DIRECTION_HOST_TO_DEVICE;
    struct vrs_located *block = blocks[is_upload ? VRS_DESTINATION : VRS_SOURCE];
    if (!block || block->facts.is_segment || !copy->bytes || !copy->addresses[VRS_SOURCE] ||
        copy->addresses[VRS_SOURCE] == copy->addresses[VRS_DESTINATION])
        return;
    copy->is_followed = is_upload;
    if (is_upload)
        note_upload(block, copy);
    else if (copy->direction == VRS_DIRECTION_DEVICE_TO_HOST)
        block->last_download = (struct vrs_crossing){copy->addresses[VRS_DESTINATION],
                                                     copy->addresses[VRS_SOURCE], copy->bytes};
}

/* ---- The window ----------------------------------------------------------------------------- */

static int compare_instants(struct instant a, struct instant b)
{
    return vrs_order(a.time_ns, b.time_ns) ?: vrs_order(a.step, b.step);
}

static int by_call(const void *a, const void *b)
{
    const struct waiting *left = a, *right = b;
    return compare_instants(left->at, right->at)
               ?: vrs_order(left->copy.number, right->copy.number);
}

static void find_call(const struct calls *calls, struct waiting *waiting)
{
    uint64_t number = waiting->has_call ? 0 : vrs_map_get(&calls->numbers, waiting->call, 0);
    if (!number)
        return;
    waiting->at = calls->starts.items[number - 1];
    waiting->has_call = waiting->has_time = true;
}

static void apply(struct ties *ties, const struct change *change)
{
    const struct vrs_block_facts *block = &change->block;
    ties->applied = change->at;
    if (change->type == VRS_EVENT_ALLOC)
        vrs_locator_add(&ties->locator, block);
    else if (change->type == VRS_EVENT_FREE)
        vrs_locator_remove(&ties->locator, block->serial);
    else if (change->type == VRS_EVENT_MAP)
        vrs_locator_map(&ties->locator, block->serial, block->id, block->bytes);
    else
        vrs_locator_unmap(&ties->locator, block->serial, block->id, block->bytes);
}

static void pass_on(struct ties *ties, struct waiting *waiting)
{
    struct vrs_copy *copy = &waiting->copy;
    if (waiting->has_time && (copy->addresses[VRS_SOURCE] || copy->addresses[VRS_DESTINATION])) {
        copy->came_too_late = compare_instants(waiting->at, ties->applied) < 0;
        if (!copy->came_too_late)
            tie(ties, waiting);
    }
    ties->observer.status = ties->observer.status ?: ties->take(ties->context, copy);
}

#define DROP_FIRST(array, dropped)                              \
    do {                                                        \
        (array)->count -= (dropped);                            \
        if ((array)->count)                                     \
            memmove((array)->items, (array)->items + (dropped), \
                    (array)->count * sizeof *(array)->items);   \
    } while (0)

/* Deals with the oldest changes and copies, until no more than `kept` are left. */
static void settle(struct ties *ties, size_t kept)
{
    vrs_array_each(waiting, &ties->copies) { /* a record may overtake a call that waits for it */
        find_call(&ties->recent, waiting);
        find_call(&ties->older, waiting);
    }
    vrs_array_sort(&ties->copies, by_call);
    size_t changes = 0, copies = 0;
    for (size_t left = ties->changes.count + ties->copies.count; left > kept; left--) {
        bool is_change_next =
            copies == ties->copies.count ||
            (changes < ties->changes.count &&
             compare_instants(ties->changes.items[changes].at, ties->copies.items[copies].at) < 0);
        if (is_change_next)
            apply(ties, &ties->changes.items[changes++]);
        else
            pass_on(ties, &ties->copies.items[copies++]);
    }
    DROP_FIRST(&ties->changes, changes);
    DROP_FIRST(&ties->copies, copies);
    check_memory(ties, !ties->locator.out_of_memory);
}

static void make_room(struct ties *ties)
{
    if (ties->changes.count + ties->copies.count >= 2 * (size_t)VRS_TIES_KEPT)
        settle(ties, VRS_TIES_KEPT);
}

static void hold_back(struct vrs_observer *observer, const struct vrs_cue *cue, vrs_event_type type,
                      struct vrs_block_facts block)
{
    struct ties *ties = (struct ties *)observer;
    make_room(ties);
    struct change change = {{cue->event->time_ns, cue->step}, type, block};
    check_memory(ties, vrs_array_push(&ties->changes, change));
}

static void block_began(struct vrs_observer *observer, const struct vrs_cue *cue,
                        const struct vrs_birth *birth)
{
    const struct vrs_findings *findings = ((struct ties *)observer)->findings;
    const vrs_alloc_event *alloc = &cue->event->alloc;
    bool is_cached = vrs_trace_heap(findings->trace, alloc->heap)->flags & VRS_HEAP_CACHING;
    bool is_segment = birth->role == VRS_ROLE_SEGMENT || birth->role == VRS_ROLE_OPAQUE;
    hold_back(observer, cue, VRS_EVENT_ALLOC,
              (struct vrs_block_facts){
                  .serial = birth->serial,
                  .id = alloc->block,
                  .bytes = alloc->bytes,
                  .stack = (uint32_t)alloc->stack,
                  .memory = (uint32_t)cue->memory,
                  .space = findings->report->memories.items[cue->memory].space,
                  .has_address = birth->has_address,
                  .is_segment = is_segment,
                  .is_lasting = birth->role == VRS_ROLE_BORROWED ||
                                (birth->is_outermost && (is_segment || !is_cached)),
              });
}

static void block_ended(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial,
                        enum vrs_fate fate)
{
    (void)fate;
    hold_back(observer, cue, VRS_EVENT_FREE, (struct vrs_block_facts){serial});
}

static void block_mapped(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial)
{
    const vrs_map_event *map = &cue->event->map;
    hold_back(observer, cue, cue->event->type,
              (struct vrs_block_facts){serial, map->address, map->bytes});
}

static void note_call(struct ties *ties, const struct vrs_cue *cue)
{
    const vrs_call_event *call = &cue->event->call;
    if (!call->call || !vrs_map_get(&ties->findings->hindsight->copying_stacks, call->stack, 0))
        return;
    if (ties->recent.starts.count == VRS_TIES_KEPT) {
        vrs_array_each(waiting, &ties->copies)
            find_call(&ties->older, waiting);
        calls_deinit(&ties->older);
        ties->older = ties->recent;
        ties->recent = (struct calls){0};
    }
    struct instant start = {call->start_ns ?: cue->event->time_ns, cue->step};
    check_memory(ties,
                 vrs_array_push(&ties->recent.starts, start) &&
                     vrs_map_put(&ties->recent.numbers, call->call, 0, ties->recent.starts.count));
}

static void note_activity(struct ties *ties, const struct vrs_cue *cue)
{
    const vrs_activity_event *record = &cue->event->activity;
    ties->activities++;
    if (record->kind != VRS_ACTIVITY_COPY)
        return;
    make_room(ties);
    const vrs_device_info *device = vrs_trace_device(ties->findings->trace, record->device);
    bool has_time = record->start_ns < record->end_ns;
    struct waiting waiting = {
        .at = {has_time ? record->start_ns : cue->event->time_ns, cue->step},
        .call = record->call,
        .has_time = has_time,
        .knows_all_pinned =
            ties->has_all_blocks && device && device->flags & VRS_DEVICE_PINNED_TRACED,
        .copy = vrs_copy_from(record),
    };
    waiting.copy.number = ties->activities;
    find_call(&ties->recent, &waiting);
    find_call(&ties->older, &waiting);
    check_memory(ties, vrs_array_push(&ties->copies, waiting));
}

static void other_event(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    if (cue->event->type == VRS_EVENT_CALL)
        note_call((struct ties *)observer, cue);
    else if (cue->event->type == VRS_EVENT_ACTIVITY)
        note_activity((struct ties *)observer, cue);
}

static bool has_all_blocks(const struct vrs_findings *findings)
{
    for (vrs_id id = 1; id < findings->trace->heaps.count; id++) {
        const vrs_heap_info *heap = vrs_trace_heap(findings->trace, id);
        if (heap && heap->space != VRS_SPACE_DEVICE && heap->flags & VRS_HEAP_JOINED_LATE)
            return false;
    }
    const struct vrs_process_report *process = findings->report;
    return !(process->info.flags & (VRS_PROCESS_EXCERPT | VRS_PROCESS_FORKED)) &&
           process->info.is_intact && !process->lost_memory_events;
}

bool vrs_ties_foresee(struct vrs_hindsight *hindsight, const vrs_activity_event *record)
{
    return !(record->source || record->destination) ||
           vrs_map_put(&hindsight->copying_stacks, record->stack, 0, 1);
}

vrs_status vrs_tie_copies(const struct vrs_findings *findings,
                          vrs_status (*take)(void *context, const struct vrs_copy *copy),
                          void *context)
{
    VRS_SCOPED(ties_deinit)
    struct ties ties = {
        .observer = {.block_began = block_began,
                     .block_ended = block_ended,
                     .block_mapped = block_mapped,
                     .other_event = other_event},
        .findings = findings,
        .take = take,
        .context = context,
        .has_all_blocks = has_all_blocks(findings),
    };
    vrs_status status = vrs_play_back(findings, &ties.observer);
    if (status == VRS_OK)
        settle(&ties, 0);
    return status ?: ties.observer.status;
}
