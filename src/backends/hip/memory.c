/* Device, managed and pinned memory, what other processes lend, and the reset that ends it all. */
#include "blocks.h"
#include "handles.h"
#include "service.h"

/* It has no heap if the call did not get far enough to use the device. */
static struct block block_in(const struct call *call, vrs_space space)
{
    bool has_tried = call->result == HIP_OK || call->result == HIP_OUT_OF_MEMORY;
    return (struct block){.bytes = call->bytes,
                          .heap = has_tried ? heap_of(call->device, space, false) : NULL};
}

static void after_device(struct call *call)
{
    after_allocation(call, block_in(call, VRS_SPACE_DEVICE));
}

static void after_managed(struct call *call)
{
    after_allocation(call, block_in(call, VRS_SPACE_MANAGED));
}

static void after_pinned(struct call *call)
{
    after_allocation(call, block_in(call, VRS_SPACE_PINNED));
}

static void after_pitched(struct call *call)
{
    const size_t *pitch = call->result == HIP_OK ? call->detail : NULL;
    call->bytes = saturating_product(pitch ? *pitch : call->bytes, call->count);
    after_device(call);
}

static void after_register(struct call *call)
{
    struct block block = block_in(call, VRS_SPACE_PINNED);
    block.kind = REGISTERED;
    block.flags = call->flags & HIP_REGISTER_IO_MEMORY ? VRS_BLOCK_BORROWED : 0;
    after_allocation(call, block);
}

static void borrow(const struct call *call, enum block_kind kind)
{
    struct block block = block_in(call, VRS_SPACE_DEVICE);
    block.kind = kind;
    block.flags = VRS_BLOCK_BORROWED;
    after_allocation(call, block);
}

/* A process that opens a handle again may get the same address, and closes it as often. */
static bool reopen(const void *address)
{
    HOLD_HANDLES;
    struct block *block = find_block(address, 1);
    return block && block->kind == OPENED && !has_ended(block->heap) && ++block->reopenings;
}

static void after_open(struct call *call)
{
    if (call->result == HIP_OK && !reopen(*call->out))
        borrow(call, OPENED);
}

static void after_borrow(struct call *call)
{
    borrow(call, POINTER);
}

static void before_free(struct call *call)
{
    begin_free(call, POINTER);
    call->device = -1;
    if (!call->state && call->subject)
        note_device(call);
}

/* The report counts a free of what is not live. */
static void after_free_pointer(struct call *call)
{
    const struct heap *heap =
        call->result == HIP_INVALID_VALUE ? heap_of(call->device, VRS_SPACE_DEVICE, false) : NULL;
    if (heap)
        RECORD(VRS_EVENT_FREE, vrs_free_event, heap->id, WORD(call->subject));
    after_free(call);
}

static void before_unregister(struct call *call)
{
    begin_free(call, REGISTERED);
}

static void before_close(struct call *call)
{
    begin_free(call, OPENED);
}

static void before_reset(struct call *call)
{
    note_device(call);
    await_device_work();
    pause_service();
}

static void after_reset(struct call *call)
{
    if (call->result == HIP_OK && is_device(call->device))
        end_heaps(call->device);
    resume_service();
}

#define ALLOCATES(after)                             \
    {                                                \
        note_device, after, NEEDS_STACK | FOR_MEMORY \
    }
const struct hooks device_memory = ALLOCATES(after_device);
const struct hooks managed_memory = ALLOCATES(after_managed);
const struct hooks pinned_memory = ALLOCATES(after_pinned);
const struct hooks pitched_memory = ALLOCATES(after_pitched);
const struct hooks registering = ALLOCATES(after_register);
const struct hooks borrowing = ALLOCATES(after_open);
const struct hooks borrowing_buffer = ALLOCATES(after_borrow);
const struct hooks freeing = {before_free, after_free_pointer, FOR_MEMORY};
const struct hooks unregistering = {before_unregister, after_free, FOR_MEMORY};
const struct hooks closing = {before_close, after_free, FOR_MEMORY};
const struct hooks resetting = {before_reset, after_reset, FOR_MEMORY};
