/* Virtual memory. hipMemCreate takes it, and it is gone once it is both released and unmapped. */
#include "blocks.h"
#include "handles.h"

struct physical {
    const void *handle;
    struct heap *heap;
    uint64_t references; /* handles and mappings */
};

static struct handle_table physicals;

/* Under the lock. */
static void drop(struct physical *physical)
{
    if (--physical->references)
        return;
    RECORD(VRS_EVENT_FREE, vrs_free_event, physical->heap->id, WORD(physical->handle));
    if (handle_find(&physicals, physical->handle) == physical)
        handle_take(&physicals, physical->handle);
    free(physical);
}

static bool retain(const void *handle)
{
    HOLD_HANDLES;
    struct physical *physical = handle_find(&physicals, handle);
    return physical && ++physical->references;
}

static void add_physical(const struct call *call, struct heap *heap, uint64_t flags)
{
    struct physical *physical = heap ? NEW(struct physical) : NULL;
    if (!physical)
        return;
    *physical = (struct physical){*call->out, heap, 1};
    HOLD_HANDLES;
    handle_take(&physicals, physical->handle); /* its mappings still own one that was there */
    RECORD(VRS_EVENT_ALLOC, vrs_alloc_event, heap->id, WORD(physical->handle), call->bytes,
           call->event.stack, .flags = VRS_BLOCK_HANDLE | flags);
    if (!handle_add(&physicals, physical))
        free(physical);
}

static void after_create(struct call *call)
{
    if (call->result != HIP_OK && call->result != HIP_OUT_OF_MEMORY)
        return;
    const union hip_physical_properties *wanted = call->detail;
    struct hip_location place = wanted->early.type == HIP_ALLOCATION_PINNED ? wanted->early.location
                                                                            : wanted->late.location;
    struct heap *heap = place.type == HIP_LOCATION_DEVICE
                            ? heap_of(place.id, VRS_SPACE_DEVICE, true)
                            : heap_of(call->device, VRS_SPACE_PINNED, true);
    check_failure(call, heap, (vrs_failure_event){.bytes = call->bytes});
    if (call->result == HIP_OK)
        add_physical(call, heap, 0);
}

/* The call tells neither the size nor the device. */
static void after_import(struct call *call)
{
    if (call->result == HIP_OK && !retain(*call->out))
        add_physical(call, heap_of(call->device, VRS_SPACE_DEVICE, true), VRS_BLOCK_BORROWED);
}

static void after_retain(struct call *call)
{
    if (call->result == HIP_OK)
        retain(*call->out);
}

static void before_release(struct call *call)
{
    HOLD_HANDLES;
    struct physical *physical = handle_find(&physicals, call->subject);
    if (physical)
        drop(physical);
}

static void after_map(struct call *call)
{
    HOLD_HANDLES;
    struct physical *physical = handle_find(&physicals, call->detail);
    if (call->result != HIP_OK || !physical ||
        !remember_block(
            (struct block){call->subject, call->bytes, MAPPING, physical->heap, .owner = physical}))
        return;
    physical->references++;
    RECORD(VRS_EVENT_MAP, vrs_map_event, physical->heap->id, WORD(physical->handle),
           WORD(call->subject), call->bytes);
}

/* Under the lock. Whole mappings that lie side by side are unmapped, or nothing is. */
static bool are_whole_mappings(const char *address, uint64_t bytes)
{
    for (const struct block *block; (block = find_block(address, 1));) {
        if (block->kind != MAPPING || block->address != address || block->bytes >= bytes)
            return block->kind == MAPPING && block->address == address && block->bytes == bytes;
        address += block->bytes;
        bytes -= block->bytes;
    }
    return false;
}

static void before_unmap(struct call *call)
{
    HOLD_HANDLES;
    if (!are_whole_mappings(call->subject, call->bytes))
        return;
    for (struct block *block; (block = find_block(call->subject, call->bytes));) {
        struct physical *physical = block->owner;
        RECORD(VRS_EVENT_UNMAP, vrs_map_event, physical->heap->id, WORD(physical->handle),
               WORD(block->address), block->bytes);
        forget_block(block);
        drop(physical);
    }
}

const struct hooks creating_physical = {note_device, after_create, NEEDS_STACK | FOR_MEMORY};
const struct hooks importing_physical = {note_device, after_import, NEEDS_STACK | FOR_MEMORY};
const struct hooks retaining_physical = {NULL, after_retain, FOR_MEMORY};
const struct hooks releasing_physical = {before_release, NULL, FOR_MEMORY};
const struct hooks mapping = {NULL, after_map, FOR_MEMORY};
const struct hooks unmapping = {before_unmap, NULL, FOR_MEMORY};
