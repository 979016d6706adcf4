/* The live blocks. A free names only an address, so the back end has to remember its heap. */
#pragma once

#include "call.h"
#include "devices.h"

/* Which functions free it. */
enum block_kind {
    POINTER,
    REGISTERED,
    OPENED,
    ARRAY,
    MAPPING,
};

struct block {
    const void *address; /* an array's handle */
    uint64_t bytes;
    enum block_kind kind;
    struct heap *heap;
    uint64_t flags;
    vrs_id stack;
    uint64_t element_bytes; /* of an array */
    uint64_t reopenings;    /* of another process's memory */
    void *owner;            /* of a mapping: the memory that is mapped */
};

/* These three need the handles' lock. find_block gives the one that holds any of the bytes. */
struct block *find_block(const void *address, uint64_t bytes);
bool remember_block(struct block block);
void forget_block(struct block *block);

/* A copy, which is zeroed if there is none. */
struct block block_around(const void *address);

/* Records the block that a call stored at `call->out`, or its failure. */
void after_allocation(const struct call *call, struct block block);

/* Samples the devices and records the failure, if the call failed for lack of memory. */
void check_failure(const struct call *call, const struct heap *heap, vrs_failure_event failure);

/* The free of `call->subject` is recorded as the call begins, because another thread may get the
 * address before it returns. So after_free must follow, to mend the book if it was refused. In
 * between, `call->state` is the block or NULL. */
void begin_free(struct call *call, enum block_kind kind);
void after_free(struct call *call);

/* A `before` hook that sets `call->device`. */
void note_device(struct call *call);
