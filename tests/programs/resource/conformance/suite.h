/* The conformance suite: every check, on every stack, over one resource. */
#pragma once

#include "rig.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SMALL_BYTES (64 * KIB) /* the most that every stack can give */

struct subject {
    const struct bottom *bottom;
    int device;
    bool keeps_cache, has_fixed_size;
    const char *stack; /* its layers, from the top down */
    vrs_resource *resource;
    vrs_resource *base;    /* at the bottom */
    vrs_resource *witness; /* a limiting adaptor right on that, unless it is tested bare */
    vrs_stream streams[2];
    unsigned char *results;
};

struct check {
    const char *name;
    CMUnitTestFunction run; /* its state is a subject */
};

#define CHECK(function)     \
    {                       \
#function, function \
    }

/* These end with NULL. */
extern const char *const stacks[];
extern const struct check checks[], gpu_checks[];

/* Puts the subject's layers on its resource. */
void build_stack(struct subject *subject);

#define assert_ok(call)                                  \
    do {                                                 \
        if ((call) != VRS_OK)                            \
            fail_msg("%s: %s", #call, vrs_last_error()); \
    } while (0)

static inline void *take(const struct subject *subject, size_t bytes, vrs_stream stream)
{
    void *block = NULL;
    assert_ok(vrs_allocate(subject->resource, bytes, stream, &block));
    assert_non_null(block);
    return block;
}
