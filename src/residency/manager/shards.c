#include "residency/manager/shards.h"

#include "base/error.h"
#include "base/locked.h"
#include "base/scope.h"
#include "base/system.h"
#include "base/units.h"

#include <fcntl.h>
#include <unistd.h>

static vrs_status check_unchanged(const struct vrs_shard_file *file, const struct stat *now)
{
    if ((uint64_t)now->st_size != file->bytes)
        return vrs_fail(
            VRS_ERROR_FORMAT,
            "%s had %s bytes when the checkpoint was opened, and now has %s. Is it being "
            "written? Open the checkpoint again once it is whole",
            file->path, COUNT(file->bytes), COUNT((uint64_t)now->st_size));
    if (now->st_mtim.tv_sec != file->modified.tv_sec ||
        now->st_mtim.tv_nsec != file->modified.tv_nsec)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s was modified while in use, and may hold other weights. Open the "
                        "checkpoint again",
                        file->path);
    return VRS_OK;
}

vrs_status vrs_shard_cache_init(struct vrs_shard_cache *cache, const vrs_checkpoint *checkpoint,
                                size_t max_open, struct vrs_arena *arena)
{
    *cache = (struct vrs_shard_cache){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                      .max_open = max_open};
    size_t count = vrs_checkpoint_describe(checkpoint)->shard_count;
    cache->files = vrs_arena_new(arena, struct vrs_shard_file, count + 1);
    vrs_status status = VRS_OK;
    while (status == VRS_OK && !arena->exhausted && cache->count < count) {
        const vrs_checkpoint_shard *shard = vrs_checkpoint_shard_at(checkpoint, cache->count);
        struct stat now;
        if (stat(shard->path, &now) != 0)
            return vrs_io_error("open", shard->path);
        /* A server may change its working folder before a shard is opened. */
        VRS_AUTO_FREE char *path = realpath(shard->path, NULL);
        if (!path)
            return vrs_io_error("open", shard->path);
        struct vrs_shard_file *file = &cache->files[cache->count++];
        *file = (struct vrs_shard_file){vrs_arena_string(arena, path), shard->file_bytes,
                                        now.st_mtim, .fd = -1};
        status = file->path ? check_unchanged(file, &now) : VRS_OK;
    }
    return arena->exhausted ? vrs_out_of_memory() : status;
}

static void close_file(struct vrs_shard_cache *cache, struct vrs_shard_file *file)
{
    close(file->fd);
    file->fd = -1;
    cache->counts.open--;
}

void vrs_shard_cache_deinit(struct vrs_shard_cache *cache)
{
    for (size_t i = 0; i < cache->count; i++)
        if (cache->files[i].fd >= 0)
            close_file(cache, &cache->files[i]);
}

static struct vrs_shard_file *longest_idle(const struct vrs_shard_cache *cache)
{
    struct vrs_shard_file *best = NULL;
    for (struct vrs_shard_file *file = cache->files; file < cache->files + cache->count; file++)
        if (file->fd >= 0 && !file->readers && (!best || file->last_use < best->last_use))
            best = file;
    return best;
}

static vrs_status begin_read(struct vrs_shard_cache *cache, struct vrs_shard_file *file)
{
    VRS_HOLD(&cache->lock);
    while (file->fd < 0 && cache->counts.open == cache->max_open) {
        struct vrs_shard_file *idle = longest_idle(cache);
        if (idle)
            close_file(cache, idle);
        else
            pthread_cond_wait(&cache->read_ended, &cache->lock);
    }
    if (file->fd < 0) {
        file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (file->fd < 0)
            return vrs_io_error("open", file->path);
        cache->counts.open++;
        cache->counts.opens++;
    }
    file->readers++;
    file->last_use = ++cache->clock;
    return VRS_OK;
}

/* It is checked afterwards, so that a change during the read is seen too. */
static vrs_status read_checked(const struct vrs_shard_file *file, uint64_t offset, size_t bytes,
                               void *out)
{
    struct stat now;
    ssize_t got = vrs_read_at(file->fd, out, bytes, offset);
    if (got < 0 || fstat(file->fd, &now) != 0)
        return vrs_io_error("read", file->path);
    if ((size_t)got < bytes)
        now.st_size = (off_t)vrs_min((uint64_t)now.st_size, offset + (size_t)got);
    return check_unchanged(file, &now);
}

vrs_status vrs_shard_cache_read(struct vrs_shard_cache *cache, size_t shard, uint64_t offset,
                                size_t bytes, void *out)
{
    struct vrs_shard_file *file = &cache->files[shard];
    vrs_status status = begin_read(cache, file);
    if (status != VRS_OK)
        return status;
    status = read_checked(file, offset, bytes, out);

    VRS_HOLD(&cache->lock);
    cache->counts.read_bytes += status == VRS_OK ? bytes : 0;
    if (--file->readers == 0 && status != VRS_OK)
        close_file(cache, file); /* a stale handle may be cured by opening it again */
    pthread_cond_broadcast(&cache->read_ended);
    return status;
}

struct vrs_shard_counts vrs_shard_cache_counts(struct vrs_shard_cache *cache)
{
    VRS_HOLD(&cache->lock);
    return cache->counts;
}
