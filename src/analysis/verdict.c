#include "analysis/verdict.h"

#include "analysis/moments.h"
#include "analysis/remedy.h"
#include "base/units.h"

struct figures {
    uint64_t request, allocated, cached, free, others, capacity, largest_piece;
    uint64_t opaque; /* held by pools that we cannot see into, and not part of `cached` */
    const struct vrs_library *opaque_library; /* the one that held the most */
    bool has_other_opaque;
    bool knows_cached, knows_free, knows_others, knows_largest_piece;
    bool states_piece; /* the heap itself does, so it is one that the heap could have used */
};

static struct figures gather(const vrs_trace *trace, const struct vrs_failure *failure,
                             bool cache_is_known)
{
    const vrs_sample_event *sample = &failure->reading.sample;
    const struct vrs_memory *memory = failure->heap->blocks.memory;
    const vrs_device_info *device =
        memory->space == VRS_SPACE_DEVICE ? vrs_trace_device(trace, memory->device) : NULL;
    uint64_t opaque = vrs_moment_opaque_bytes(&failure->moment);
    uint64_t cached = vrs_excess(failure->moment.level.reserved_bytes,
                                 failure->moment.level.allocated_bytes + opaque);
    /* A piece larger than the whole cache is a figure from some earlier time. */
    bool states_piece = failure->totals.known & VRS_TOTALS_LARGEST_FREE &&
                        (!cache_is_known || failure->totals.largest_free_bytes <= cached);
    return (struct figures){
        .request = failure->event.bytes,
        .allocated = failure->moment.level.allocated_bytes,
        .cached = cached,
        /* What this process has taken or given back since the sample is known exactly. */
        .free = vrs_excess(vrs_saturating_add(sample->free_bytes, failure->reading.reserved_bytes),
                           failure->moment.level.reserved_bytes),
        .others = sample->others_bytes,
        .capacity = sample->known & VRS_SAMPLE_CAPACITY ? sample->capacity_bytes
                    : device                            ? device->capacity_bytes
                                                        : 0,
        .largest_piece = states_piece ? failure->totals.largest_free_bytes
                                      : failure->evidence.gaps.largest_bytes,
        .opaque = opaque,
        .opaque_library = failure->largest_pool ? failure->largest_pool->library : NULL,
        .has_other_opaque = failure->opaque_pools > 1,
        .knows_cached = cache_is_known,
        .knows_free = sample->known & VRS_SAMPLE_FREE,
        .knows_others = sample->known & VRS_SAMPLE_OTHERS,
        .knows_largest_piece = states_piece || failure->evidence.gaps.are_known,
        .states_piece = states_piece,
    };
}

struct finding {
    enum vrs_verdict verdict;
    const char *explanation, *remedy;
};

static const char hold_less[] =
    "Hold less at once: start with the largest sites at the peak, or use a smaller batch.";
static const char raise_limit[] = "Raise the pool's own limit.";

static struct finding judge_limit(const vrs_trace *trace, const vrs_failure_event *event,
                                  struct vrs_arena *arena)
{
    const char *name = vrs_trace_name(trace, event->limit_name) ?: "the heap's limit";
    return (struct finding){
        VRS_VERDICT_LIMIT,
        event->limit_bytes ? vrs_arena_format(arena, "It was refused by %s, which is %s.", name,
                                              BYTES(event->limit_bytes))
                           : vrs_arena_format(arena, "It was refused by %s.", name),
        event->limit_bytes && event->bytes > event->limit_bytes
            ? "Split the request into smaller blocks, or raise the limit if it is a setting."
            : "Raise the limit if it is a setting, or ask for less.",
    };
}

static struct finding judge_fragmentation(const struct figures *has, struct vrs_arena *arena)
{
    /* A pool that passed over a large enough piece could not use it, as for another stream. */
    const char *piece = "";
    if (has->knows_largest_piece && has->largest_piece >= has->request)
        piece = " that the pool may use for this stream";
    return (struct finding){
        VRS_VERDICT_FRAGMENTATION,
        vrs_arena_format(arena, "%s cached%s%s%s%s would cover it, but no single piece%s does.",
                         BYTES(has->cached), has->opaque ? " in the pools that we can see" : "",
                         has->knows_free ? " and " : "", has->knows_free ? BYTES(has->free) : "",
                         has->knows_free ? " free" : "", piece),
        "Allocate long-lived blocks first, keep sizes regular, or have the pool release its cache.",
    };
}

/* For a request that only the opaque pools' cache, which is not known, could have covered. */
static struct finding judge_beside_opaque(const struct figures *has, struct vrs_arena *arena)
{
    const struct vrs_library *library = has->opaque_library;
    uint64_t room = vrs_saturating_add(has->cached, has->free);
    bool is_hopeless = has->knows_free && has->request - room > has->opaque;
    return (struct finding){
        is_hopeless ? VRS_VERDICT_CAPACITY : VRS_VERDICT_UNKNOWN,
        vrs_arena_format(arena, "%s's pool%s held %s, %s%s%s.%s", library->name,
                         has->has_other_opaque ? " and others like it" : "", BYTES(has->opaque),
                         has->knows_free ? BYTES(room) : "free memory was not measured",
                         has->knows_free ? " was free or cached elsewhere, and " : ", and ",
                         is_hopeless ? "even both together are too little"
                                     : "how much of the pool was in use is not known",
                         is_hopeless && !has->knows_others ? " Other processes were not measured."
                                                           : ""),
        is_hopeless ? hold_less
                    : vrs_arena_format(arena, "To see into the pool, %s.", library->remedy),
    };
}

static struct finding judge_shortage(const struct figures *has, uint64_t needed,
                                     struct vrs_arena *arena)
{
    uint64_t room = vrs_saturating_add(has->cached, has->free);
    if (has->knows_others && has->others >= needed - room)
        return (struct finding){
            VRS_VERDICT_OTHER_PROCESS,
            vrs_arena_format(arena, "Only %s was %scached or free, and other processes held %s.",
                             BYTES(room), has->opaque ? "known to be " : "", BYTES(has->others)),
            "Stop the other processes, or move to a device that is not shared.",
        };
    if (has->opaque_library)
        return judge_beside_opaque(has, arena);
    return (struct finding){
        VRS_VERDICT_CAPACITY,
        vrs_arena_format(arena, "%s cached and %s free are %s too little%s%s.%s",
                         BYTES(has->cached), BYTES(has->free), BYTES(needed - room),
                         needed > has->request ? ", since the pool grows by " : "",
                         needed > has->request ? BYTES(needed) : "",
                         has->knows_others ? "" : " Other processes were not measured."),
        hold_less,
    };
}

static struct finding judge_without_figures(const struct figures *has, struct vrs_arena *arena)
{
    if (has->capacity && vrs_saturating_add(has->allocated, has->request) > has->capacity)
        return (struct finding){
            VRS_VERDICT_CAPACITY,
            vrs_arena_format(arena,
                             "With %s already allocated, that is more than the device's %s. Other "
                             "processes were not measured.",
                             BYTES(has->allocated), BYTES(has->capacity)),
            hold_less,
        };
    if (has->opaque_library && has->request && !has->knows_free)
        return judge_beside_opaque(has, arena);
    return (struct finding){
        VRS_VERDICT_UNKNOWN,
        vrs_arena_format(arena, "%s was allocated, but the trace lacks %s.", BYTES(has->allocated),
                         !has->request      ? "the size of the request"
                         : !has->knows_free ? "how much memory was free"
                                            : "how much the pool had cached"),
        "See whether other processes share the device, and what the largest sites at the peak "
        "hold.",
    };
}

/* Free memory is of no use to a pool in less than the amount that it grows by. Where the driver's
 * calls were not traced, PyTorch's amounts are known. */
static uint64_t needed_bytes(const struct vrs_failure *failure, const struct figures *has)
{
    const uint64_t mib = 1 << 20;
    uint64_t step = failure->upstream_bytes;
    if (!step && failure->heap->info->flags & VRS_HEAP_TENSORS &&
        failure->heap->info->flags & VRS_HEAP_CACHING)
        step = has->request <= mib ? 2 * mib : has->request < 10 * mib ? 20 * mib : 0;
    return has->cached < has->request && has->free >= has->request ? vrs_max(has->request, step)
                                                                   : has->request;
}

static struct finding judge(const vrs_trace *trace, const struct vrs_failure *failure,
                            const struct figures *has, struct vrs_arena *arena)
{
    if (failure->event.flags & VRS_FAILURE_RECOVERED)
        return (struct finding){
            VRS_VERDICT_RECOVERED,
            failure->event.flags & VRS_FAILURE_MAY_RETRY
                ? "The program made room, tried again and succeeded."
                : "The pool freed its cache, tried again and succeeded.",
            "Nothing is needed, but retries are slow and memory is nearly full."};
    if (failure->event.flags & VRS_FAILURE_LIMIT)
        return judge_limit(trace, &failure->event, arena);
    if (!has->request)
        return judge_without_figures(has, arena);

    bool is_pool = !(failure->heap->info->flags & VRS_HEAP_DRIVER);
    bool never_asked_driver =
        is_pool && failure->heap->blocks.memory->has_driver_heap && !failure->asked_upstream;
    if (never_asked_driver && has->knows_free && has->free >= has->request)
        return (struct finding){
            VRS_VERDICT_LIMIT,
            vrs_arena_format(arena,
                             "The pool gave up without asking the driver, which had %s free.",
                             BYTES(has->free)),
            raise_limit,
        };
    bool has_ample_room =
        has->knows_free && vrs_excess(has->free, has->request) >= VRS_POOL_ROUNDING_BYTES;
    if (is_pool && !failure->asked_upstream && has_ample_room)
        return (struct finding){
            VRS_VERDICT_LIMIT,
            vrs_arena_format(arena, "The pool gave up though the device had %s free.",
                             BYTES(has->free)),
            raise_limit,
        };
    if (!failure->asked_upstream && has->states_piece && has->largest_piece >= has->request)
        return (struct finding){
            VRS_VERDICT_LIMIT,
            vrs_arena_format(arena, "The heap refused it though it had a free piece of %s.",
                             BYTES(has->largest_piece)),
            "Look for a cap, or a rule of alignment or size, in the heap's own settings.",
        };
    uint64_t needed = needed_bytes(failure, has);
    if (has->knows_cached &&
        vrs_saturating_add(has->cached, has->knows_free ? has->free : 0) >= needed)
        return judge_fragmentation(has, arena);
    return has->knows_cached && has->knows_free ? judge_shortage(has, needed, arena)
                                                : judge_without_figures(has, arena);
}

static struct vrs_observed largest_piece(const struct vrs_failure *failure,
                                         const struct figures *has, struct vrs_observed cache)
{
    if (has->states_piece)
        return vrs_observed_bytes(has->largest_piece, VRS_OBSERVATIONAL, "the pool's own totals");
    if (has->knows_largest_piece)
        return vrs_observed_bytes(has->largest_piece, cache.kind,
                                  "the gaps in the pool's segments");
    if (failure->heap->info->flags & VRS_HEAP_DRIVER)
        return vrs_unsupported("drivers do not tell how their free memory lies");
    return vrs_unavailable(failure->evidence.was_gathered
                               ? "the trace does not show where blocks lie in the pool's segments"
                               : "it is measured only for the latest failures that were final");
}

void vrs_judge_failure(const vrs_trace *trace, const struct vrs_failure *failure,
                       const struct vrs_provenance *known, struct vrs_arena *arena,
                       struct vrs_failure_report *out)
{
    struct vrs_observed cache = known->cached;
    struct figures has = gather(trace, failure, cache.status == VRS_AVAILABLE);
    struct finding finding = judge(trace, failure, &has, arena);
    *out = (struct vrs_failure_report){
        .time_ns = failure->moment.time_ns,
        .requested_bytes = has.request,
        .allocated_bytes = has.allocated,
        .cached_bytes = has.opaque ? vrs_unavailable(VRS_OPAQUE_REASON)
                        : has.knows_cached
                            ? vrs_observed_bytes(has.cached, cache.kind, "reserved less allocated")
                            : cache,
        .free_bytes = has.knows_free ? vrs_observed_bytes(has.free, VRS_OBSERVATIONAL,
                                                          "the driver's last sample")
                                     : vrs_unavailable("the trace holds no sample of free memory"),
        .largest_piece_bytes = largest_piece(failure, &has, cache),
        .other_processes_bytes =
            has.knows_others
                ? vrs_observed_bytes(has.others, VRS_OBSERVATIONAL, "the driver's last sample")
                : vrs_unavailable("other processes were not measured"),
        .account = vrs_balance(&failure->moment, known, arena),
        .heap = vrs_arena_string(arena, failure->heap->info->name),
        .error = vrs_arena_string(arena, vrs_trace_name(trace, failure->event.error_name)),
        .range = vrs_whereabouts_path(failure->whereabouts, arena),
        .verdict = finding.verdict,
        .explanation = finding.explanation,
    };
    out->remedy = vrs_particular_remedy(failure, out, has.capacity, arena) ?: finding.remedy;
}
