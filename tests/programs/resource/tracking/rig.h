/* What the tests of tracking share: a double of an upstream, and a log that is kept. */
#pragma once

#include "check.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>

#include <cmocka.h>
#include <vramscope/vramscope.h>

#define OK(call) CHECK((call) == VRS_OK)
#define TEST(name) static void name(void **state __attribute__((unused)))

/* The double gives the address that the calling thread has put here, or fails for NULL. */
extern __thread void *next_address;

extern __thread struct seen {
    size_t allocations, frees, freed_bytes; /* the last is of the latest free */
    size_t messages;
    vrs_log_level level;
    char message[1024];
} seen;

/* Over a new double. It also clears `seen`, and sends the log there. */
vrs_resource *new_tracking(bool captures_stacks);

/* Takes over the reference to `upstream`. */
vrs_resource *track(vrs_resource *upstream, bool captures_stacks);

void allocate_at(vrs_resource *resource, uintptr_t address, size_t bytes);
void free_at(vrs_resource *resource, uintptr_t address, size_t bytes);
vrs_snapshot *snapshot_of(const vrs_resource *tracking);
void keep_log(vrs_log_level level);
