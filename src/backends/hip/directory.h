/* A table by address that is read without a lock, because its entries are reused but never freed.
 * A zeroed one is empty. */
#pragma once

#include "common.h"

enum {
    DIRECTORY_BITS = 13
};

struct listing {
    const void *_Atomic key; /* NULL while the entry is free */
    const void *_Atomic pointer;
    _Atomic uint64_t number;
    struct listing *next;
};

struct directory {
    struct listing *_Atomic buckets[1 << DIRECTORY_BITS];
};

static inline size_t bucket_of(const void *key)
{
    return WORD(key) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - DIRECTORY_BITS);
}

static inline struct listing *directory_find(struct directory *directory, const void *key)
{
    struct listing *entry = key ? directory->buckets[bucket_of(key)] : NULL;
    while (entry && entry->key != key)
        entry = entry->next;
    return entry;
}

/* These two need the handles' lock. */
void directory_put(struct directory *directory, const void *key, const void *pointer,
                   uint64_t number);
void directory_remove(struct directory *directory, const void *key);
