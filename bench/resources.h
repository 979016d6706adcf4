/* What the workload of resources.c asks of each library, and the upstream that it gives both. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum kind {
    KIND_BARE, /* the upstream alone */
    KIND_TRACKING,
    KIND_STACKS,
    KIND_POOL,
    KIND_LOGGING, /* to SIDE.csv */
    KIND_COUNT,
};

enum {
    STACKS_CHECKED = 1000
};

struct tracked_block {
    void *ptr;
    size_t bytes;
    size_t stack_hash; /* 0 without a stack, and past STACKS_CHECKED blocks */
};

struct side {
    const char *name;
    void *(*create)(enum kind kind);
    void *(*allocate)(void *resource, size_t bytes, void *stream); /* NULL on failure */
    void (*deallocate)(void *resource, void *ptr, size_t bytes, void *stream);
    size_t (*tracked_bytes)(void *resource);
    /* Gives at most `room` blocks, by ascending address, and returns how many there are. */
    size_t (*list_tracked)(void *resource, size_t room, struct tracked_block *out);
};

extern const struct side vramscope_side, rmm_side;

void *upstream_allocate(size_t bytes); /* NULL for more than any device has */
void upstream_deallocate(void *ptr, size_t bytes);

/* Stands for every call about events. It does nothing, but is a real call for both sides. */
int event_call(void);

#ifdef __cplusplus
}
#endif
