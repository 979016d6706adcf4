/* Bytes on their way out. A zeroed buffer is empty. It remembers having run out of memory, so a
 * long run of appends needs only one check. */
#pragma once

#include "base/array.h"

struct vrs_bytes {
    uint8_t *items;
    size_t count, capacity;
    bool exhausted;
};

static inline void vrs_bytes_deinit(struct vrs_bytes *bytes)
{
    vrs_array_deinit(bytes);
}

static inline void vrs_bytes_add(struct vrs_bytes *bytes, const void *data, size_t size)
{
    if (unlikely(bytes->count + size > bytes->capacity))
        bytes->exhausted |=
            !vrs_array_grow(&bytes->items, &bytes->capacity, bytes->count + size, 1);
    if (unlikely(bytes->exhausted || !size))
        return;
    memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
}

static inline void vrs_bytes_add_byte(struct vrs_bytes *bytes, uint8_t byte)
{
    vrs_bytes_add(bytes, &byte, 1);
}

/* Adds a name as plain UTF-8. Control characters, invalid bytes and the characters of `reserved`
 * become \xNN, as they do in a report. */
void vrs_bytes_add_name(struct vrs_bytes *bytes, const char *name, const char *reserved);
