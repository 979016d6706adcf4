#include "analysis/holders.h"

#include "analysis/moments.h"
#include "analysis/static_runtime.h"

static const struct vrs_library *library_of(struct vrs_ledger *ledger, vrs_id stack)
{
    const struct vrs_library *library;
    ledger->out_of_memory |= !vrs_library_find(&ledger->libraries, ledger->trace, stack, &library);
    return library;
}

/* A framework that lets the driver do the caching passes each tensor straight to it. */
static bool takes_tensors(const struct vrs_library *library, const struct vrs_heap_state *heap)
{
    return library && library->holds_tensors &&
           (!library->is_pool || heap->info->flags & VRS_HEAP_CACHING);
}

struct vrs_opaque_pool *vrs_holders_pool_in(struct vrs_ledger *ledger, struct vrs_memory *memory,
                                            const struct vrs_library *library)
{
    struct vrs_opaque_pool **link = &memory->opaque_pools;
    while (*link && (*link)->library != library)
        link = &(*link)->next;
    if (!*link)
        *link = vrs_arena_copy(&ledger->arena, &(struct vrs_opaque_pool){library}, sizeof **link);
    ledger->out_of_memory |= !*link;
    return *link;
}

static struct vrs_opaque_pool *pool_for(struct vrs_ledger *ledger,
                                        const struct vrs_heap_state *heap,
                                        const struct vrs_library *library)
{
    return library && library->is_pool && !takes_tensors(library, heap)
               ? vrs_holders_pool_in(ledger, heap->blocks.memory, library)
               : NULL;
}

struct vrs_charge *vrs_holders_add_charge(struct vrs_ledger *ledger, const struct vrs_book *book,
                                          vrs_id stack)
{
    struct vrs_memory *memory = book->memory;
    const struct vrs_library *library =
        memory->has_driver_heap && !book->holds_tensors ? library_of(ledger, stack) : NULL;
    bool is_tensors = book->holds_tensors || takes_tensors(library, book->heap);
    struct vrs_charge *charge = vrs_arena_new(&ledger->arena, struct vrs_charge, 1);
    if (!charge || !vrs_array_extend(&memory->by_stack[book->holds_tensors], stack + 1) ||
        !vrs_array_push(&memory->charges, charge) ||
        (!is_tensors && !vrs_array_push(&memory->other_charges, charge))) {
        ledger->out_of_memory = true;
        return NULL;
    }
    charge->book = book;
    charge->stack = stack;
    charge->pool = pool_for(ledger, book->heap, library);
    return memory->by_stack[book->holds_tensors].items[stack] = charge;
}

struct vrs_opaque_pool *vrs_holders_pool_of(struct vrs_ledger *ledger,
                                            const struct vrs_heap_state *heap, vrs_id stack)
{
    return heap->info->flags & VRS_HEAP_DRIVER ? pool_for(ledger, heap, library_of(ledger, stack))
                                               : NULL;
}

struct vrs_heap_state *vrs_holders_heap_of(const struct vrs_opaque_pool *pool,
                                           const struct vrs_memory *memory)
{
    return pool && pool->library->holds_tensors ? memory->tensor_pool : NULL;
}

bool vrs_holders_give_to_pool(struct vrs_ledger *ledger, struct vrs_block *block)
{
    if (!block->charge || !(block->book->heap->info->flags & VRS_HEAP_DRIVER))
        return false;
    struct vrs_opaque_pool *pool = block->charge->pool;
    block->charge = NULL;
    block->book->has_unusual = true;
    block->carver = vrs_holders_heap_of(pool, block->book->memory);
    if (block->carver) {
        /* If its totals have counted for it so far, it takes a second pass to undo that. */
        block->carver->has_segments |= !block->carver->hidden_bytes;
        return true;
    }
    block->pool = pool;
    pool->bytes += block->bytes;
    pool->peak_bytes = vrs_max(pool->peak_bytes, pool->bytes);
    vrs_moments_note_pool(ledger, block);
    return true;
}

/* The shared library that called the runtime. NULL if the program or a script did. */
static const char *calling_module(struct vrs_ledger *ledger, vrs_id id)
{
    const vrs_stack *stack;
    if (vrs_trace_stack(ledger->trace, id, &stack) != VRS_OK) {
        ledger->out_of_memory = true;
        return NULL;
    }
    for (size_t i = vrs_static_runtime_depth(stack); i < stack->depth; i++) {
        const vrs_frame *frame = stack->frames[i];
        const char *name = vrs_file_name(frame->module ?: "");
        if (!(frame->flags & VRS_FRAME_RUNTIME))
            return !(frame->flags & VRS_FRAME_SCRIPT) && strstr(name, ".so") ? name : NULL;
    }
    return NULL;
}

const char *vrs_holders_name(struct vrs_ledger *ledger, struct vrs_charge *charge)
{
    if (!charge->holder) {
        const struct vrs_library *library = library_of(ledger, charge->stack);
        charge->holder =
            library ? library->name : calling_module(ledger, charge->stack) ?: VRS_THE_PROGRAM;
    }
    return charge->holder;
}
