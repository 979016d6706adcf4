/* Whose bytes a charge holds: a framework's tensors, a library's pool, a library or the program. */
#pragma once

#include "analysis/ledger.h"

/* A new charge for the book's blocks from this stack. NULL when out of memory. */
struct vrs_charge *vrs_holders_add_charge(struct vrs_ledger *ledger, const struct vrs_book *book,
                                          vrs_id stack);

/* The library's pool that asks a heap for memory from this stack, or NULL. */
struct vrs_opaque_pool *vrs_holders_pool_of(struct vrs_ledger *ledger,
                                            const struct vrs_heap_state *heap, vrs_id stack);

/* The heap that shows the inside of a library's pool, which is then not opaque after all; or NULL.
 * `pool` may be NULL. */
struct vrs_heap_state *vrs_holders_heap_of(const struct vrs_opaque_pool *pool,
                                           const struct vrs_memory *memory);

/* For a new block whose charge has a pool. Makes it that pool's segment if a driver gave it. */
bool vrs_holders_give_to_pool(struct vrs_ledger *ledger, struct vrs_block *block);

/* For a charge that is not tensors'. The name lives as long as the trace. */
const char *vrs_holders_name(struct vrs_ledger *ledger, struct vrs_charge *charge);

/* NULL when out of memory. */
static inline struct vrs_charge *vrs_holders_charge_of(struct vrs_ledger *ledger,
                                                       const struct vrs_book *book, vrs_id stack)
{
    __auto_type charges = &book->memory->by_stack[book->holds_tensors];
    return likely(stack < charges->count && charges->items[stack])
               ? charges->items[stack]
               : vrs_holders_add_charge(ledger, book, stack);
}

/* The library's pool in a memory, which it adds if need be. NULL when out of memory. */
struct vrs_opaque_pool *vrs_holders_pool_in(struct vrs_ledger *ledger, struct vrs_memory *memory,
                                            const struct vrs_library *library);
