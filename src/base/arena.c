#include "base/arena.h"

#include "base/scope.h"

enum {
    SLAB_BYTES = 16 << 10
};

struct vrs_arena_slab {
    struct vrs_arena_slab *previous;
    max_align_t data[];
};

void vrs_arena_deinit(struct vrs_arena *arena)
{
    while (arena->slabs) {
        struct vrs_arena_slab *slab = arena->slabs;
        arena->slabs = slab->previous;
        free(slab);
    }
    *arena = (struct vrs_arena){0};
}

static void *add_slab(struct vrs_arena *arena, size_t bytes)
{
    struct vrs_arena_slab *slab = calloc(1, sizeof *slab + bytes);
    if (!slab) {
        arena->exhausted = true;
        return NULL;
    }
    slab->previous = arena->slabs;
    arena->slabs = slab;
    return slab->data;
}

static size_t padding_for(const void *at, size_t bytes)
{
    return bytes % VRS_CACHE_LINE ? 0 : -(uintptr_t)at % VRS_CACHE_LINE;
}

void *vrs_arena_alloc(struct vrs_arena *arena, size_t bytes)
{
    bytes = vrs_round_up(bytes ?: 1, _Alignof(max_align_t));
    if (bytes > SLAB_BYTES / 4) {
        uint8_t *own = add_slab(arena, bytes + VRS_CACHE_LINE);
        return own ? own + padding_for(own, bytes) : NULL;
    }
    if (bytes + VRS_CACHE_LINE > arena->left_bytes) {
        uint8_t *slab = add_slab(arena, SLAB_BYTES);
        if (!slab)
            return NULL;
        arena->next = slab;
        arena->left_bytes = SLAB_BYTES;
    }
    size_t taken = padding_for(arena->next, bytes) + bytes;
    arena->next += taken;
    arena->left_bytes -= taken;
    return arena->next - bytes;
}

void *vrs_arena_copy(struct vrs_arena *arena, const void *data, size_t bytes)
{
    void *copy = vrs_arena_alloc(arena, bytes);
    return copy && bytes ? memcpy(copy, data, bytes) : copy;
}

char *vrs_arena_substring(struct vrs_arena *arena, const char *text, size_t length)
{
    char *copy = vrs_arena_alloc(arena, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

char *vrs_arena_string(struct vrs_arena *arena, const char *text)
{
    return text ? vrs_arena_substring(arena, text, strlen(text)) : NULL;
}

char *vrs_arena_vformat(struct vrs_arena *arena, const char *format, va_list args)
{
    char *text;
    if (vasprintf(&text, format, args) < 0) {
        arena->exhausted = true;
        return NULL;
    }
    char *copy = vrs_arena_string(arena, text);
    free(text);
    return copy;
}

char *vrs_arena_format(struct vrs_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = vrs_arena_vformat(arena, format, args);
    va_end(args);
    return text;
}

void vrs_arena_adopt(struct vrs_arena *arena, struct vrs_arena *other)
{
    struct vrs_arena_slab **oldest = &other->slabs;
    while (*oldest)
        oldest = &(*oldest)->previous;
    *oldest = arena->slabs;
    arena->slabs = other->slabs;
    arena->exhausted |= other->exhausted;
    *other = (struct vrs_arena){0};
}
