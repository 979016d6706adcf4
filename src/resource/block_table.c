#include "resource/block_table.h"

#include "base/pages.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_SHARD_SLOTS = 16,
    SPARSE_SHARD_SLOTS = 256,
    HUGE_PAGE_BYTES = 2 << 20,
    SPINS = 64,
    YIELDS = 8,
    NAP_NS = 50000,
};

#define each_shard(table)                                                                      \
    for (struct vrs_shard *shard = (table)->shards; shard < (table)->shards + VRS_SHARD_COUNT; \
         shard++)

/* Waking a waiter would cost every unlock a second atomic instruction, so waiters poll. In the end
 * they sleep, or one of high priority could keep the holder from running. */
static void wait_a_little(unsigned tries)
{
    if (tries < SPINS) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
    } else if (tries < SPINS + YIELDS) {
        sched_yield();
    } else {
        int saved_errno = errno; /* libc's own function would let the thread be cancelled */
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
        errno = saved_errno;
    }
}

static void lock(struct vrs_shard *shard)
{
    for (unsigned tries = 0; !vrs_shard_try_lock(shard);)
        while (atomic_load_explicit(&shard->is_locked, memory_order_relaxed))
            wait_a_little(tries++);
}

void vrs_block_table_lock(struct vrs_block_table *table)
{
    each_shard(table) lock(shard);
}

void vrs_block_table_unlock(struct vrs_block_table *table)
{
    each_shard(table) vrs_shard_unlock(shard);
}

/* While the table fits in the caches, a collision's mispredicted branch is the main cost. */
static size_t most_blocks(size_t shard_slots)
{
    return shard_slots <= SPARSE_SHARD_SLOTS ? shard_slots / 4 : shard_slots / 8 * 5;
}

static size_t mapping_bytes(size_t shard_slots)
{
    return shard_slots * VRS_SHARD_COUNT * sizeof(struct vrs_live_block);
}

static void move_shard(struct vrs_shard *shard, struct vrs_live_block *slots, size_t slot_count)
{
    const struct vrs_live_block *old = shard->slots;
    size_t old_count = old ? shard->mask + 1 : 0;
    shard->slots = slots;
    shard->mask = slot_count - 1;
    shard->room += most_blocks(slot_count) - most_blocks(old_count);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].ptr)
            slots[vrs_shard_probe(shard, vrs_address_hash(old[i].ptr), old[i].ptr)] = old[i];
}

static bool resize(struct vrs_block_table *table, size_t shard_slots)
{
    struct vrs_live_block *slots = vrs_pages_alloc(mapping_bytes(shard_slots));
    if (!slots)
        return false;
    if (mapping_bytes(shard_slots) >= HUGE_PAGE_BYTES)
        madvise(slots, mapping_bytes(shard_slots), MADV_HUGEPAGE);
    struct vrs_live_block *old = table->shards->slots;
    size_t old_bytes = mapping_bytes(table->shards->mask + 1);
    for (size_t i = 0; i < VRS_SHARD_COUNT; i++)
        move_shard(&table->shards[i], slots + i * shard_slots, shard_slots);
    vrs_pages_free(old, old_bytes);
    return true;
}

bool vrs_block_table_init(struct vrs_block_table *table)
{
    *table = (struct vrs_block_table){0};
    return resize(table, FIRST_SHARD_SLOTS);
}

void vrs_block_table_deinit(struct vrs_block_table *table)
{
    vrs_pages_free(table->shards->slots, mapping_bytes(table->shards->mask + 1));
}

enum vrs_insertion vrs_block_table_insert(struct vrs_block_table *table,
                                          struct vrs_live_block block)
{
    uint64_t hash = vrs_address_hash(block.ptr);
    struct vrs_shard *shard = vrs_shard_of(table, hash);
    lock(shard);
    enum vrs_insertion outcome = vrs_shard_insert(shard, hash, block);
    vrs_shard_unlock(shard);
    if (outcome != VRS_NO_ROOM)
        return outcome;

    vrs_block_table_lock(table);
    if (shard->room || resize(table, 2 * (shard->mask + 1)))
        outcome = vrs_shard_insert(shard, hash, block);
    vrs_block_table_unlock(table);
    return outcome;
}

size_t vrs_block_table_erase(struct vrs_block_table *table, const void *ptr)
{
    uint64_t hash = vrs_address_hash(ptr);
    struct vrs_shard *shard = vrs_shard_of(table, hash);
    lock(shard);
    size_t i = vrs_shard_probe(shard, hash, ptr);
    size_t bytes = shard->slots[i].ptr ? shard->slots[i].bytes : 0;
    if (bytes)
        vrs_shard_vacate(shard, i);
    vrs_shard_unlock(shard);
    return bytes;
}

/* Without the locks, memory that is freed and taken again could be counted in several shards. */
size_t vrs_block_table_bytes(struct vrs_block_table *table)
{
    size_t bytes = 0;
    vrs_block_table_lock(table);
    each_shard(table) bytes += shard->bytes;
    vrs_block_table_unlock(table);
    return bytes;
}

/* The moment is when all the locks are held. Each shard is let go as soon as it is copied. */
bool vrs_block_list_init(struct vrs_block_list *list, struct vrs_block_table *table)
{
    *list = (struct vrs_block_list){0};
    vrs_block_table_lock(table);
    each_shard(table) list->count += most_blocks(shard->mask + 1) - shard->room;
    list->items = list->count ? vrs_pages_alloc(list->count * sizeof *list->items) : NULL;
    struct vrs_live_block *next = list->items;
    each_shard(table)
    {
        for (size_t i = 0; next && i <= shard->mask; i++)
            if (shard->slots[i].ptr)
                *next++ = shard->slots[i];
        vrs_shard_unlock(shard);
    }
    return list->items || !list->count;
}

void vrs_block_list_deinit(struct vrs_block_list *list)
{
    vrs_pages_free(list->items, list->count * sizeof *list->items);
}
