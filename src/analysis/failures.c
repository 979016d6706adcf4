#include "analysis/failures.h"

#include "analysis/holders.h"
#include "analysis/moments.h"
#include "analysis/nesting.h"

/* A pool asks for more than it was asked: it rounds up, or grows by a multiple and backs off. */
enum {
    POOL_GROWTH = 4,
    POOL_FRAMES = 4,
};

static void failure_deinit(struct vrs_failure *failure)
{
    vrs_whereabouts_release(failure->whereabouts);
    vrs_moment_deinit(&failure->moment);
    vrs_evidence_deinit(&failure->evidence);
}

void vrs_failures_deinit(struct vrs_failures *failures)
{
    vrs_array_each(failure, &failures->list)
        failure_deinit(failure);
    vrs_array_deinit(&failures->list);
}

static void close_at(struct vrs_failures *failures, size_t position)
{
    size_t *open = failures->open + position;
    memmove(open, open + 1, (--failures->open_count - position) * sizeof *open);
}

static void open_last(struct vrs_failures *failures)
{
    if (failures->open_count == VRS_MAX_OPEN_FAILURES)
        close_at(failures, 0);
    failures->open[failures->open_count++] = failures->list.count - 1;
}

bool vrs_failures_is_open(const struct vrs_failures *failures, size_t index)
{
    for (size_t i = 0; i < failures->open_count; i++)
        if (failures->open[i] == index)
            return true;
    return false;
}

/* Removes a failure that is not open. Its `heir` keeps count of those that it stood for. */
static void drop(struct vrs_failures *failures, size_t index, struct vrs_failure *heir)
{
    struct vrs_failure *failure = &failures->list.items[index];
    heir->omitted += failure->omitted;
    heir->omitted_recoveries += failure->omitted_recoveries;
    failure_deinit(failure);
    memmove(failure, failure + 1, (--failures->list.count - index) * sizeof *failure);
    for (size_t i = 0; i < failures->open_count; i++)
        failures->open[i] -= failures->open[i] > index;
}

/* A request to a pool, as far as its own event shows it. */
struct request {
    const struct vrs_heap_state *pool;
    vrs_id stack;
    uint64_t upstream_bytes; /* what it is known to have wanted from beneath, at the least */
};

/* Whether both were taken in one call to a pool: they differ only in the pool's own few frames. */
static bool are_from_one_call(const vrs_trace *trace, vrs_id pool_stack, vrs_id beneath_stack)
{
    const struct vrs_raw_stack *pool = vrs_table_get(&trace->stacks, pool_stack);
    const struct vrs_raw_stack *beneath = vrs_table_get(&trace->stacks, beneath_stack);
    for (; pool && beneath && pool->join && beneath->join;
         pool = vrs_table_get(&trace->stacks, pool->join->inner),
         beneath = vrs_table_get(&trace->stacks, beneath->join->inner))
        if (pool->join->outer != beneath->join->outer)
            return false;
    if (!pool || !beneath || pool->end != VRS_STACK_WHOLE || beneath->end != VRS_STACK_WHOLE)
        return true;
    size_t shared = 0;
    while (shared < vrs_min(pool->depth, beneath->depth) &&
           !memcmp(&pool->addresses[pool->depth - 1 - shared],
                   &beneath->addresses[beneath->depth - 1 - shared], sizeof *pool->addresses))
        shared++;
    return pool->depth - shared <= POOL_FRAMES;
}

/* Nothing marks where a pool's request begins. Wrongly claiming a failure would hide it, and
 * wrongly leaving one only lists it too, so the heap, the stack and the size must all fit. */
static bool is_beneath(const vrs_trace *trace, const struct vrs_failure *failure,
                       const struct request *request)
{
    const struct vrs_heap_state *pool = request->pool;
    return failure->heap->blocks.memory == pool->blocks.memory &&
           vrs_nesting_may_hold(&failure->heap->blocks, pool) &&
           (pool->parent || failure->heap->info->flags & VRS_HEAP_DRIVER) &&
           vrs_excess(failure->event.bytes, VRS_POOL_ROUNDING_BYTES) / POOL_GROWTH <=
               request->upstream_bytes &&
           are_from_one_call(trace, request->stack, failure->event.stack);
}

/* A pool that is known by its stacks needs no such guess. */
static bool was_asked_by(const struct vrs_failure *failure, const struct vrs_heap_state *pool)
{
    return vrs_holders_heap_of(failure->asking_pool, failure->heap->blocks.memory) == pool;
}

/* Whether `next` is a further attempt at the request that `open` was for. */
static bool is_retry(const struct vrs_failure *open, const struct vrs_failure *next)
{
    if (open->event.flags & VRS_FAILURE_MAY_RETRY)
        return open->heap == next->heap && open->event.bytes == next->event.bytes;
    return next->asking_pool && next->asking_pool == open->asking_pool &&
           !vrs_holders_heap_of(next->asking_pool, next->heap->blocks.memory) &&
           open->event.bytes == next->event.bytes &&
           open->attempts < next->asking_pool->library->attempts;
}

static bool is_last_attempt(const struct vrs_failure *failure)
{
    return failure->asking_pool && failure->attempts == failure->asking_pool->library->attempts;
}

static void fold_into(struct vrs_failure *request, const struct vrs_failure *beneath)
{
    request->asked_upstream = true;
    request->upstream_bytes = vrs_min(request->upstream_bytes ?: UINT64_MAX, beneath->event.bytes);
    request->event.error_name = request->event.error_name ?: beneath->event.error_name;
    if (beneath->event.flags & ~request->event.flags & VRS_FAILURE_LIMIT) {
        request->event.flags |= VRS_FAILURE_LIMIT;
        request->event.limit_bytes = beneath->event.limit_bytes;
        request->event.limit_name = beneath->event.limit_name;
    }
}

/* Once the list is full, a memory's latest failures give way to its next. */
static void make_room(struct vrs_failures *failures, struct vrs_failure *next)
{
    for (size_t i = failures->list.count; i-- > VRS_MAX_FAILURES;) {
        const struct vrs_failure *old = &failures->list.items[i];
        if (old->heap->blocks.memory == next->heap->blocks.memory &&
            !vrs_failures_is_open(failures, i)) {
            next->omitted += !old->is_folded;
            next->omitted_recoveries += !old->is_folded && old->event.flags & VRS_FAILURE_RECOVERED;
            drop(failures, i, next);
        }
    }
}

static void note_opaque_pools(struct vrs_failure *failure, const struct vrs_memory *memory)
{
    for (const struct vrs_opaque_pool *pool = memory->opaque_pools; pool; pool = pool->next) {
        failure->opaque_pools += pool->bytes > 0;
        if (pool->bytes > (failure->largest_pool ? failure->largest_pool->bytes : 0))
            failure->largest_pool = pool;
    }
}

bool vrs_failures_add(struct vrs_failures *failures, struct vrs_ledger *ledger,
                      const vrs_event *event)
{
    const vrs_trace *trace = ledger->trace;
    struct vrs_heap_state *heap = &ledger->memories.heaps[event->failure.heap];
    struct vrs_memory *memory = heap->blocks.memory;
    struct vrs_failure failure = {.event = event->failure,
                                  .number = ++failures->events,
                                  .thread = event->thread,
                                  .last_serial = ledger->last_serial,
                                  .heap = heap,
                                  .attempts = 1,
                                  .reading = memory->latest,
                                  .totals = heap->totals};
    failure.asking_pool = vrs_holders_pool_of(ledger, heap, event->failure.stack);
    note_opaque_pools(&failure, memory);
    memory->is_used = true;
    /* With no driver's heap to show it, even a pool that has given nothing may hold a cache. */
    heap->is_used |= !memory->has_driver_heap;
    struct request request = {heap, event->failure.stack, event->failure.bytes};
    for (size_t i = failures->open_count; i-- > 0;) {
        size_t index = failures->open[i];
        const struct vrs_failure *open = &failures->list.items[index];
        if (open->thread != event->thread)
            continue;
        if (is_retry(open, &failure)) {
            failure.attempts += open->attempts;
        } else if (was_asked_by(open, heap) || is_beneath(trace, open, &request)) {
            request.upstream_bytes = vrs_max(request.upstream_bytes, open->event.bytes);
            fold_into(&failure, open);
        } else {
            continue;
        }
        close_at(failures, i);
        drop(failures, index, &failure);
    }

    make_room(failures, &failure);
    if (!vrs_array_push(&failures->list, failure))
        return false;
    if (!is_last_attempt(&failure))
        open_last(failures);
    struct vrs_failure *added = &failures->list.items[failures->list.count - 1];
    vrs_moments_take(ledger, memory, event->time_ns, &added->moment);
    return vrs_evidence_gather(ledger, added) &&
           vrs_phases_hold(&ledger->phases, event->thread, &added->whereabouts);
}

/* An opaque pool recovered if the next thing that it got is the very size that it was refused. */
static void note_opaque_alloc(struct vrs_failures *failures, const vrs_event *event,
                              const struct vrs_block *block)
{
    bool has_recovered = false;
    for (size_t i = failures->open_count; i-- > 0;) {
        struct vrs_failure *open = &failures->list.items[failures->open[i]];
        if (open->thread != event->thread || open->asking_pool != block->pool)
            continue;
        if (open->event.bytes == block->bytes) {
            open->is_folded = has_recovered;
            open->event.flags |= VRS_FAILURE_RECOVERED;
            has_recovered = true;
        }
        close_at(failures, i);
    }
}

/* A pool that gathers handles for one request has not got them until it maps them. */
void vrs_failures_note_map(struct vrs_failures *failures, const vrs_event *event,
                           const struct vrs_block *block)
{
    if (block && block->pool)
        note_opaque_alloc(failures, event, block);
}

/* A pool recovered if its next block lies, at least in part, in a segment that it got after the
 * failure; or if it is known to have been the one that asked, and has not given up. */
void vrs_failures_note_alloc(struct vrs_failures *failures, const vrs_trace *trace,
                             const vrs_event *event, const struct vrs_block *block,
                             const struct vrs_block *segment)
{
    if (block->pool && !(event->alloc.flags & VRS_BLOCK_HANDLE))
        note_opaque_alloc(failures, event, block);
    if (!block->charge)
        return;
    struct request request = {block->book->heap, block->stack, segment ? segment->bytes : 0};
    bool has_recovered = false;
    for (size_t i = failures->open_count; i-- > 0;) {
        struct vrs_failure *open = &failures->list.items[failures->open[i]];
        if (open->thread != event->thread)
            continue;
        if (open->event.flags & VRS_FAILURE_MAY_RETRY) {
            if (open->heap->blocks.memory != block->book->memory ||
                block->bytes < open->event.bytes)
                continue;
            open->event.flags |= VRS_FAILURE_RECOVERED;
        } else if (was_asked_by(open, request.pool) ||
                   (segment && segment->serial > open->last_serial &&
                    is_beneath(trace, open, &request))) {
            request.upstream_bytes = vrs_max(request.upstream_bytes, open->event.bytes);
            open->is_folded = has_recovered;
            open->event.flags |= VRS_FAILURE_RECOVERED;
            open->event.bytes = block->bytes;
            open->heap = block->book->heap;
            has_recovered = true;
        }
        close_at(failures, i);
    }
}
