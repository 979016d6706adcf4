#include "blocks.h"

#include "handles.h"
#include "runtime.h"
#include "service.h"

#include <search.h>

static void *blocks;

static uint64_t last_byte(const struct block *block)
{
    return WORD(block->address) + (block->kind == ARRAY || !block->bytes ? 0 : block->bytes - 1);
}

/* Blocks that overlap are equal. */
static int by_range(const void *a, const void *b)
{
    const struct block *left = a, *right = b;
    return last_byte(left) < WORD(right->address) ? -1 : last_byte(right) < WORD(left->address);
}

struct block *find_block(const void *address, uint64_t bytes)
{
    struct block **node = tfind(&(struct block){address, bytes}, &blocks, by_range);
    return node ? *node : NULL;
}

void forget_block(struct block *block)
{
    tdelete(block, &blocks, by_range);
    free(block);
}

static void record_free(const struct block *block, const void *stream)
{
    RECORD(VRS_EVENT_FREE, vrs_free_event, block->heap->id, WORD(block->address), WORD(stream));
}

/* What lay there before was ended by a reset, or freed where we could not see it. */
bool remember_block(struct block block)
{
    struct block *entry = NEW(struct block), **node = NULL;
    if (entry)
        *entry = block;
    while (entry && (node = tsearch(entry, &blocks, by_range)) && *node != entry) {
        if ((*node)->kind != MAPPING && !has_ended((*node)->heap))
            record_free(*node, NULL);
        forget_block(*node);
    }
    if (!node)
        free(entry);
    return node != NULL;
}

struct block block_around(const void *address)
{
    HOLD_HANDLES;
    const struct block *block = find_block(address, 1);
    return block && !has_ended(block->heap) ? *block : (struct block){0};
}

static void add_block(struct block block, const void *stream)
{
    HOLD_HANDLES;
    remember_block(block);
    RECORD(VRS_EVENT_ALLOC, vrs_alloc_event, block.heap->id, WORD(block.address), block.bytes,
           block.stack, WORD(stream), block.flags);
}

void after_allocation(const struct call *call, struct block block)
{
    check_failure(call, block.heap, (vrs_failure_event){.bytes = block.bytes});
    /* A request for no bytes succeeds, and gives nothing. */
    if (call->result != HIP_OK || !block.heap || !call->out || !*call->out)
        return;
    block.address = *call->out;
    block.stack = call->event.stack;
    add_block(block, call->stream);
}

void check_failure(const struct call *call, const struct heap *heap, vrs_failure_event failure)
{
    if (call->result != HIP_OUT_OF_MEMORY || !heap)
        return;
    await_service(); /* the program may be about to abort */
    failure.heap = heap->id;
    failure.stack = call->event.stack;
    failure.error_name = vrs_define_name("hipErrorOutOfMemory");
    vrs_record(VRS_EVENT_FAILURE, &failure, sizeof failure);
}

void begin_free(struct call *call, enum block_kind kind)
{
    HOLD_HANDLES;
    struct block *block = find_block(call->subject, 1);
    if (!block || block->address != call->subject || block->kind != kind || has_ended(block->heap))
        return;
    if (block->reopenings) {
        block->reopenings--;
        return;
    }
    record_free(block, call->stream);
    tdelete(block, &blocks, by_range);
    call->state = block;
}

/* A program that frees after the runtime has shut down, or on a device that a fault has ruined, did
 * what it could: that block is no leak. */
static bool was_refused(hip_result result)
{
    return result == HIP_INVALID_VALUE || result == HIP_INVALID_POINTER ||
           result == HIP_INVALID_HANDLE || result == HIP_NOT_REGISTERED ||
           result == HIP_NOT_SUPPORTED ||
           (result >= HIP_CAPTURE_UNSUPPORTED && result <= HIP_CAPTURE_WRONG_THREAD);
}

void after_free(struct call *call)
{
    struct block *block = call->state;
    if (block && was_refused(call->result)) {
        block->flags |= VRS_BLOCK_PREEXISTING;
        add_block(*block, NULL);
    }
    free(block);
}

void note_device(struct call *call)
{
    call->device = current_device();
}
