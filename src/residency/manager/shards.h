/*
 * A checkpoint's files, of which only so many are open at once. It is thread-safe.
 * They are read and never mapped, since a mapped file that shrinks kills the process.
 */
#pragma once

#include "base/arena.h"

#include <pthread.h>
#include <sys/stat.h>
#include <vramscope/checkpoint.h>

struct vrs_shard_file {
    const char *path;
    uint64_t bytes;
    struct timespec modified;
    int fd; /* -1 while it is closed */
    size_t readers;
    uint64_t last_use;
};

struct vrs_shard_counts {
    size_t open;
    uint64_t opens, read_bytes;
};

struct vrs_shard_cache {
    pthread_mutex_t lock;
    pthread_cond_t read_ended;
    struct vrs_shard_file *files;
    size_t count, max_open;
    uint64_t clock;
    struct vrs_shard_counts counts;
};

/* Call vrs_shard_cache_deinit whatever this returns, and before the arena goes. */
vrs_status vrs_shard_cache_init(struct vrs_shard_cache *cache, const vrs_checkpoint *checkpoint,
                                size_t max_open, struct vrs_arena *arena);
void vrs_shard_cache_deinit(struct vrs_shard_cache *cache);

/* It waits if every open file is being read. A file that has changed is an error. */
vrs_status vrs_shard_cache_read(struct vrs_shard_cache *cache, size_t shard, uint64_t offset,
                                size_t bytes, void *out);

struct vrs_shard_counts vrs_shard_cache_counts(struct vrs_shard_cache *cache);
