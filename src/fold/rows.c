#include "fold/rows.h"

#include "analysis/holders.h"

void vrs_exchange_tally(struct vrs_row *row, struct vrs_tally *tally)
{
    VRS_EXCHANGE(row, tally->bytes);
    VRS_EXCHANGE(row, tally->blocks);
}

void vrs_exchange_level(struct vrs_row *row, struct vrs_level *level)
{
    VRS_EXCHANGE(row, level->allocated_bytes);
    VRS_EXCHANGE(row, level->reserved_bytes);
}

void vrs_exchange_reading(struct vrs_row *row, struct vrs_reading *reading)
{
    VRS_EXCHANGE(row, reading->sample.device);
    VRS_EXCHANGE(row, reading->sample.known);
    VRS_EXCHANGE(row, reading->sample.capacity_bytes);
    VRS_EXCHANGE(row, reading->sample.free_bytes);
    VRS_EXCHANGE(row, reading->sample.process_bytes);
    VRS_EXCHANGE(row, reading->sample.others_bytes);
    VRS_EXCHANGE(row, reading->time_ns);
    VRS_EXCHANGE(row, reading->reserved_bytes);
}

void vrs_exchange_totals(struct vrs_row *row, vrs_heap_totals_event *totals)
{
    VRS_EXCHANGE(row, totals->known);
    VRS_EXCHANGE(row, totals->allocated_bytes);
    VRS_EXCHANGE(row, totals->reserved_bytes);
    VRS_EXCHANGE(row, totals->largest_free_bytes);
    VRS_EXCHANGE(row, totals->as_of_ns);
}

static void exchange_moment(struct vrs_row *row, struct vrs_moment *moment)
{
    VRS_EXCHANGE(row, moment->time_ns);
    vrs_exchange_level(row, &moment->level);
    VRS_EXCHANGE(row, moment->tensor_bytes);
    vrs_exchange_reading(row, &moment->reading);
}

static void exchange_share(struct vrs_row *row, struct vrs_share *share)
{
    VRS_EXCHANGE(row, share->bytes);
    VRS_EXCHANGE(row, share->is_pool);
}

static void emit(struct vrs_scribe *scribe, const vrs_event *event)
{
    scribe->has_failed = scribe->has_failed || !scribe->write(scribe->context, event);
}

void vrs_scribe_event(struct vrs_scribe *scribe, const vrs_event *event)
{
    uint64_t unix_ns = scribe->start_unix_ns ? scribe->start_unix_ns + event->time_ns : 0;
    if (event->type != VRS_EVENT_THREAD && (!scribe->has_begun || event->thread != scribe->thread))
        emit(scribe, &(vrs_event){VRS_EVENT_THREAD, event->time_ns, event->thread,
                                  .thread_info = {event->thread, unix_ns}});
    scribe->has_begun = true;
    scribe->thread = event->thread;
    emit(scribe, event);
}

void vrs_scribe_state(struct vrs_scribe *scribe, vrs_event event)
{
    event.time_ns = scribe->time_ns;
    event.thread = scribe->thread;
    vrs_scribe_event(scribe, &event);
}

void vrs_scribe_row(struct vrs_scribe *scribe, const struct vrs_row *row, const char *text)
{
    vrs_scribe_state(scribe,
                     (vrs_event){VRS_EVENT_SUMMARY, .text = text ?: "", .summary = row->fields});
}

void vrs_scribe_row_in(struct vrs_scribe *scribe, const struct vrs_row *row,
                       const struct vrs_whereabouts *where)
{
    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena arena = {0};
    const char *path = vrs_whereabouts_path(where, &arena);
    vrs_scribe_row(scribe, row,
                   path ? vrs_arena_substring(&arena, path, strnlen(path, VRS_MAX_EVENT_TEXT))
                        : NULL);
    scribe->has_failed |= arena.exhausted;
}

void vrs_scribe_moment(struct vrs_scribe *scribe, const struct vrs_memory *memory,
                       enum vrs_moment_owner owner, struct vrs_moment *moment)
{
    struct vrs_row head = vrs_row_begin(VRS_ROW_MOMENT);
    vrs_row_put_memory(&head, scribe->ledger, memory);
    vrs_row_put(&head, owner);
    struct vrs_row row = head;
    exchange_moment(&row, moment);
    vrs_scribe_row(scribe, &row, NULL);
    head.fields.kind = VRS_ROW_SHARE;
    vrs_array_each(share, &moment->shares) {
        row = head;
        exchange_share(&row, share);
        vrs_scribe_row(scribe, &row, share->name);
    }
}

void vrs_restore_moment(struct vrs_ledger *ledger, struct vrs_row *row, const char *text,
                        struct vrs_moment *moment)
{
    if (row->fields.kind == VRS_ROW_MOMENT) {
        exchange_moment(row, moment);
        moment->shares.count = 0;
        return;
    }
    struct vrs_share share = {vrs_arena_string(&ledger->arena, text)};
    exchange_share(row, &share);
    ledger->out_of_memory |= !share.name || !vrs_array_push(&moment->shares, share);
}

vrs_id vrs_heap_id(const struct vrs_ledger *ledger, const struct vrs_heap_state *heap)
{
    return heap ? (vrs_id)(heap - ledger->memories.heaps) : 0;
}

struct vrs_heap_state *vrs_row_get_heap(struct vrs_row *row, const struct vrs_ledger *ledger)
{
    vrs_id id = vrs_row_get(row);
    const struct vrs_memories *memories = &ledger->memories;
    return id < memories->heap_count && memories->heaps[id].info ? &memories->heaps[id] : NULL;
}

void vrs_row_put_memory(struct vrs_row *row, const struct vrs_ledger *ledger,
                        const struct vrs_memory *memory)
{
    vrs_id first_heap = 1;
    while (ledger->memories.heaps[first_heap].blocks.memory != memory)
        first_heap++;
    vrs_row_put(row, first_heap);
}

struct vrs_memory *vrs_row_get_memory(struct vrs_row *row, const struct vrs_ledger *ledger)
{
    const struct vrs_heap_state *heap = vrs_row_get_heap(row, ledger);
    return heap ? heap->blocks.memory : NULL;
}

void vrs_row_put_book(struct vrs_row *row, const struct vrs_ledger *ledger,
                      const struct vrs_book *book)
{
    vrs_row_put(row, book ? vrs_heap_id(ledger, book->heap) : 0);
    vrs_row_put(row, book && book == &book->heap->segments);
}

struct vrs_book *vrs_row_get_book(struct vrs_row *row, const struct vrs_ledger *ledger)
{
    struct vrs_heap_state *heap = vrs_row_get_heap(row, ledger);
    bool is_of_segments = vrs_row_get(row);
    return !heap ? NULL : is_of_segments ? &heap->segments : &heap->blocks;
}

void vrs_row_put_charge(struct vrs_row *row, const struct vrs_ledger *ledger,
                        const struct vrs_charge *charge)
{
    vrs_row_put_book(row, ledger, charge->book);
    vrs_row_put(row, charge->stack);
}

struct vrs_charge *vrs_row_get_charge(struct vrs_row *row, struct vrs_ledger *ledger)
{
    const struct vrs_book *book = vrs_row_get_book(row, ledger);
    vrs_id stack = vrs_row_get_stack(row, ledger);
    return book ? vrs_holders_charge_of(ledger, book, stack) : NULL;
}

void vrs_row_put_pool(struct vrs_row *row, const struct vrs_memory *memory,
                      const struct vrs_opaque_pool *pool)
{
    uint64_t number = pool != NULL;
    for (const struct vrs_opaque_pool *at = memory->opaque_pools; pool && at != pool; at = at->next)
        number++;
    vrs_row_put(row, number);
}

struct vrs_opaque_pool *vrs_row_get_pool(struct vrs_row *row, const struct vrs_memory *memory)
{
    uint64_t number = vrs_row_get(row);
    struct vrs_opaque_pool *pool = number ? memory->opaque_pools : NULL;
    while (pool && --number)
        pool = pool->next;
    return pool;
}

vrs_id vrs_row_get_stack(struct vrs_row *row, const struct vrs_ledger *ledger)
{
    vrs_id stack = vrs_row_get(row);
    return vrs_table_get(&ledger->trace->stacks, stack) ? stack : 0;
}
