/* Memory that is freed all at once. A zeroed arena is empty. Everything returns NULL when out of
 * memory, and `exhausted` remembers that, so a long run of copies needs only one check. */
#pragma once

#include "base/common.h"

#include <stdarg.h>

struct vrs_arena {
    struct vrs_arena_slab *slabs;
    uint8_t *next;
    size_t left_bytes;
    bool exhausted;
};

void vrs_arena_deinit(struct vrs_arena *arena);

/* Takes over all that `other` holds, and leaves it empty. */
void vrs_arena_adopt(struct vrs_arena *arena, struct vrs_arena *other);

/* Zeroed, and aligned for any type; to a cache line if `bytes` is a whole number of them. */
void *vrs_arena_alloc(struct vrs_arena *arena, size_t bytes);
void *vrs_arena_copy(struct vrs_arena *arena, const void *data, size_t bytes);

/* A terminated copy of `length` bytes. */
char *vrs_arena_substring(struct vrs_arena *arena, const char *text, size_t length);

/* NULL stays NULL. */
char *vrs_arena_string(struct vrs_arena *arena, const char *text);

VRS_PRINTF(2) char *vrs_arena_format(struct vrs_arena *arena, const char *format, ...);
char *vrs_arena_vformat(struct vrs_arena *arena, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));

#define vrs_arena_new(arena, type, count) ((type *)vrs_arena_alloc(arena, sizeof(type) * (count)))
