/*
 * Both sides make the same walk. Structs travel as they are, so the receiver sees the sender's
 * pointers, and replaces each with a copy of what it led to. Every pointer must be followed here.
 */
#include "mpi/wire.h"

#define END_OF_SPOOL UINT64_MAX

/* A new pointer changes the size of one of these, which are all that travel. */
#define WALKED(type, bytes)                 \
    _Static_assert(sizeof(type) == (bytes), \
                   "follow any new pointer in " #type ", then set its size")
WALKED(struct vrs_site, 24);
WALKED(struct vrs_share, 24);
WALKED(struct vrs_failure_report, 560);
WALKED(struct vrs_growing_site, 88);
WALKED(struct vrs_range_report, 32);
WALKED(struct vrs_opaque_report, 32);
WALKED(struct vrs_memory_report, 1208);
WALKED(struct vrs_timeline, 8240);
WALKED(struct vrs_work_report, 48);
WALKED(struct vrs_activity_report, 192);
WALKED(struct vrs_copied_blocks, 88);
WALKED(struct vrs_transfer, 232);
WALKED(struct vrs_process_report, 304);
WALKED(struct vrs_report, 392);
WALKED(struct vrs_usage, 296);
WALKED(struct vrs_range, 56);
WALKED(struct vrs_run_device, 72);
WALKED(struct vrs_track, 16);
WALKED(struct vrs_spooled, 24);
WALKED(vrs_frame, 40);
WALKED(vrs_stack, 40);

struct wire {
    FILE *stream;
    struct vrs_arena *arena; /* NULL when sending */
    struct vrs_map seen;     /* (the sender's address, size) -> ours */
    bool has_failed;
};

static void wire_deinit(struct wire *wire)
{
    vrs_map_deinit(&wire->seen);
}

static bool carry(struct wire *wire, void *data, size_t bytes)
{
    if (!wire->has_failed && bytes)
        wire->has_failed = !(wire->arena ? fread(data, bytes, 1, wire->stream)
                                         : fwrite(data, bytes, 1, wire->stream));
    return !wire->has_failed;
}

/* True the first time, when the pointers in what it leads to are still to be followed. */
static bool follow(struct wire *wire, void *pointer, size_t bytes)
{
    uint64_t theirs = vrs_load64(pointer);
    void *ours = vrs_map_get_pointer(&wire->seen, theirs, bytes);
    bool is_new = theirs && bytes && !ours && !wire->has_failed;
    if (is_new) {
        ours = wire->arena ? vrs_arena_alloc(wire->arena, bytes) : (void *)(uintptr_t)theirs;
        wire->has_failed = !ours || !vrs_map_put(&wire->seen, theirs, bytes, (uintptr_t)ours);
        if (!carry(wire, ours, bytes))
            ours = NULL;
    }
    if (wire->arena)
        memcpy(pointer, &ours, sizeof ours);
    return is_new && ours;
}

#define follow_one(wire, pointer) follow(wire, pointer, sizeof **(pointer))

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared */
#define follow_each(wire, item, list)                                        \
    if (follow(wire, &(list)->items, (list)->count * sizeof *(list)->items)) \
        vrs_array_each(item, list)
/* NOLINTEND(bugprone-macro-parentheses) */

static void walk_text(struct wire *wire, const char **text)
{
    size_t bytes = *text && !wire->arena ? strlen(*text) + 1 : 0;
    carry(wire, &bytes, sizeof bytes);
    follow(wire, text, bytes);
}

#define walk_texts(wire, ...)                                                \
    for (const char ***at = (const char **[]){__VA_ARGS__, NULL}; *at; at++) \
    walk_text(wire, *at)

static void walk_frame(struct wire *wire, const vrs_frame **pointer)
{
    if (!follow_one(wire, pointer))
        return;
    vrs_frame *frame = (vrs_frame *)*pointer;
    walk_texts(wire, &frame->function, &frame->file, &frame->module);
}

static void walk_stack(struct wire *wire, const vrs_stack **pointer)
{
    if (!follow_one(wire, pointer))
        return;
    vrs_stack *stack = (vrs_stack *)*pointer;
    walk_texts(wire, &stack->callee, &stack->autograd_node);
    if (follow(wire, &stack->frames, stack->depth * sizeof(void *)))
        for (size_t i = 0; i < stack->depth; i++)
            walk_frame(wire, (const vrs_frame **)&stack->frames[i]);
}

static void walk_sites(struct wire *wire, struct vrs_sites *sites)
{
    follow_each(wire, site, sites) walk_stack(wire, &site->stack);
}

static void walk_device(struct wire *wire, vrs_device_info *device)
{
    walk_texts(wire, &device->runtime, &device->name, &device->uuid, &device->pci_address);
}

static void walk_account(struct wire *wire, struct vrs_account *account)
{
    walk_texts(wire, &account->tensors.why, &account->cached.why, &account->others.why,
               &account->opaque.why, &account->unexplained.why, &account->total.why);
    follow_each(wire, share, &account->shares) walk_text(wire, &share->name);
}

static void walk_failure(struct wire *wire, struct vrs_failure_report *failure)
{
    walk_texts(wire, &failure->cached_bytes.why, &failure->free_bytes.why,
               &failure->largest_piece_bytes.why, &failure->other_processes_bytes.why,
               &failure->heap, &failure->error, &failure->range, &failure->explanation,
               &failure->remedy);
    walk_account(wire, &failure->account);
    walk_sites(wire, &failure->held);
    walk_stack(wire, &failure->stack);
}

static void walk_memory(struct wire *wire, struct vrs_memory_report *memory)
{
    walk_texts(wire, &memory->runtime, &memory->peak_allocated.why, &memory->peak_reserved.why,
               &memory->final_allocated.why, &memory->final_reserved.why, &memory->unexplained.why,
               &memory->peak_range, &memory->replay.command, &memory->step_name);
    walk_device(wire, &memory->device);
    walk_account(wire, &memory->account_at_peak);
    walk_account(wire, &memory->account_at_end);
    walk_sites(wire, &memory->at_peak);
    walk_sites(wire, &memory->outstanding);
    walk_sites(wire, &memory->churn);
    walk_sites(wire, &memory->outstanding_segments);
    walk_sites(wire, &memory->double_frees);
    follow_one(wire, &memory->timeline);
    follow_each(wire, failure, &memory->failures) walk_failure(wire, failure);
    follow_each(wire, range, &memory->ranges) walk_text(wire, &range->name);
    follow_each(wire, pool, &memory->opaque_pools) walk_texts(wire, &pool->library, &pool->remedy);
    follow_each(wire, growing, &memory->growth)
    {
        walk_stack(wire, &growing->site.stack);
        walk_frame(wire, &growing->line);
    }
}

static void walk_works(struct wire *wire, struct vrs_works *works)
{
    follow_each(wire, work, works)
    {
        walk_text(wire, &work->name);
        walk_stack(wire, &work->stack);
    }
}

static void walk_ends(struct wire *wire, struct vrs_copy_ends *ends)
{
    follow_each(wire, end, ends)
    {
        follow_one(wire, &end->memory); /* which the process has listed */
        walk_stack(wire, &end->stack);
    }
}

static void walk_process(struct wire *wire, struct vrs_process_report *process)
{
    walk_texts(wire, &process->path, &process->info.host, &process->info.program,
               &process->info.format);
    follow_each(wire, warning, &process->warnings) walk_text(wire, warning);
    uint64_t theirs = (uintptr_t)process->memories.items;
    follow_each(wire, memory, &process->memories)
    {
        wire->has_failed |= !vrs_map_put(&wire->seen, theirs, sizeof *memory, (uintptr_t)memory);
        theirs += sizeof *memory;
        walk_memory(wire, memory);
    }
    follow_each(wire, activity, &process->activity)
    {
        walk_device(wire, &activity->device);
        walk_works(wire, &activity->kernels);
        walk_works(wire, &activity->copies);
        walk_works(wire, &activity->memsets);
    }
    follow_each(wire, transfer, &process->transfers)
    {
        walk_text(wire, &transfer->name);
        walk_stack(wire, &transfer->stack);
        walk_ends(wire, &transfer->sources);
        walk_ends(wire, &transfer->destinations);
    }
}

static bool walk(struct wire *wire, struct vrs_report *report, struct vrs_usage *usage)
{
    if (!carry(wire, report, sizeof *report) || !carry(wire, usage, sizeof *usage))
        return false;
    follow_each(wire, process, &report->processes) walk_process(wire, process);
    follow_each(wire, warning, &report->warnings) walk_text(wire, warning);
    walk_texts(wire, &usage->first_host, &usage->doubt, &usage->device_doubt,
               &usage->overrun_doubt);
    follow(wire, &usage->tracks.items, usage->tracks.count * sizeof *usage->tracks.items);
    follow_each(wire, range, &usage->ranges) walk_text(wire, &range->name);
    follow_each(wire, device, &usage->devices)
    {
        walk_text(wire, &device->host);
        walk_device(wire, &device->info);
    }
    return !wire->has_failed;
}

static void send_item(void *wire, const struct vrs_spooled *item)
{
    carry(wire, (void *)item, sizeof *item);
}

bool vrs_send_findings(FILE *out, struct vrs_report *report, struct vrs_usage *usage)
{
    VRS_SCOPED(wire_deinit) struct wire wire = {out};
    walk(&wire, report, usage);
    vrs_spool_drain(&usage->spool, send_item, &wire);
    send_item(&wire, &(struct vrs_spooled){.track = END_OF_SPOOL});
    return carry(&wire, &usage->spool.error, sizeof usage->spool.error);
}

bool vrs_receive_findings(FILE *in, struct vrs_report *report, struct vrs_usage *usage)
{
    VRS_SCOPED(wire_deinit) struct wire wire = {in, &report->arena};
    struct vrs_report more = {0};
    struct vrs_usage part = {0};
    if (!walk(&wire, &more, &part))
        return false;
    vrs_array_each(process, &more.processes)
        wire.has_failed |= !vrs_array_push(&report->processes, *process);
    vrs_array_each(warning, &more.warnings)
        wire.has_failed |= !vrs_array_push(&report->warnings, *warning);

    part.arena = (struct vrs_arena){0};
    part.spool = (struct vrs_spool){0};
    struct vrs_spooled item = {0};
    while (carry(&wire, &item, sizeof item) && item.track != END_OF_SPOOL)
        vrs_spool_add(&part.spool, item);
    int error = 0;
    carry(&wire, &error, sizeof error);
    part.spool.error = part.spool.error ?: error;
    bool is_whole = !wire.has_failed && vrs_usage_merge(usage, &part);
    vrs_spool_deinit(&part.spool);
    return is_whole;
}
