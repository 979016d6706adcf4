#include "directory.h"

static struct listing *free_entry(struct listing *_Atomic *bucket)
{
    struct listing *entry = *bucket;
    while (entry && entry->key)
        entry = entry->next;
    if (!entry && (entry = NEW(struct listing))) {
        entry->next = *bucket;
        *bucket = entry;
    }
    return entry;
}

void directory_put(struct directory *directory, const void *key, const void *pointer,
                   uint64_t number)
{
    struct listing *entry =
        directory_find(directory, key) ?: free_entry(&directory->buckets[bucket_of(key)]);
    if (!entry)
        return;
    entry->pointer = pointer;
    entry->number = number;
    entry->key = key;
}

void directory_remove(struct directory *directory, const void *key)
{
    struct listing *entry = directory_find(directory, key);
    if (entry)
        entry->key = NULL;
}
