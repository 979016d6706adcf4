/*
 * The live blocks of a tracking adaptor, by address, for any number of threads.
 *
 * It is one open-addressing table, cut into shards that each have a lock and their own totals. A
 * change costs one atomic instruction and touches two cache lines: the shard's and the slot's. The
 * shards grow together, in one mapping, so that a large table can lie in huge pages.
 */
#pragma once

#include "base/common.h"

#include <stdatomic.h>

enum {
    VRS_SHARD_BITS = 6,
    VRS_SHARD_COUNT = 1 << VRS_SHARD_BITS,
};

struct vrs_live_block {
    void *ptr; /* NULL in an empty slot */
    size_t bytes;
    uint32_t stack;
};

struct vrs_shard {
    _Alignas(VRS_CACHE_LINE) atomic_bool is_locked;
    struct vrs_live_block *slots;
    size_t mask;
    size_t room; /* how many more blocks it takes before the table grows */
    size_t bytes;
};

struct vrs_block_table {
    struct vrs_shard shards[VRS_SHARD_COUNT];
};

VRS_MUST_CHECK bool vrs_block_table_init(struct vrs_block_table *table);
void vrs_block_table_deinit(struct vrs_block_table *table);

void vrs_block_table_lock(struct vrs_block_table *table);
void vrs_block_table_unlock(struct vrs_block_table *table);

/* The total at one moment. */
size_t vrs_block_table_bytes(struct vrs_block_table *table);

/* The blocks of one moment, in no order. */
struct vrs_block_list {
    struct vrs_live_block *items;
    size_t count;
};

VRS_MUST_CHECK bool vrs_block_list_init(struct vrs_block_list *list, struct vrs_block_table *table);
void vrs_block_list_deinit(struct vrs_block_list *list);

enum vrs_insertion {
    VRS_INSERTED,
    VRS_ALREADY_THERE,
    VRS_NO_ROOM,
};

/* Waits for the lock, and grows the table, as needed. */
enum vrs_insertion vrs_block_table_insert(struct vrs_block_table *table,
                                          struct vrs_live_block block);

/* Returns the block's size, or 0 if it was not there. */
size_t vrs_block_table_erase(struct vrs_block_table *table, const void *ptr);

/* ---- The usual cases, inline. They call nothing, so their callers save few registers. -------- */

/* One multiplication would crowd blocks of some regular spacings into a single shard. */
static VRS_ALWAYS_INLINE uint64_t vrs_address_hash(const void *ptr)
{
    unsigned __int128 product = (unsigned __int128)(uintptr_t)ptr * 0x9e3779b97f4a7c15;
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xd6e8feb86659fd93 >> 26;
}

static VRS_ALWAYS_INLINE struct vrs_shard *vrs_shard_of(struct vrs_block_table *table,
                                                        uint64_t hash)
{
    return &table->shards[hash >> 32];
}

static VRS_ALWAYS_INLINE bool vrs_shard_try_lock(struct vrs_shard *shard)
{
    return !atomic_exchange_explicit(&shard->is_locked, true, memory_order_acquire);
}

static VRS_ALWAYS_INLINE void vrs_shard_unlock(struct vrs_shard *shard)
{
    atomic_store_explicit(&shard->is_locked, false, memory_order_release);
}

/* The place of the block, or of the empty slot where it would go. */
static VRS_ALWAYS_INLINE size_t vrs_shard_probe(const struct vrs_shard *shard, uint64_t hash,
                                                const void *ptr)
{
    size_t i = hash & shard->mask;
    while (shard->slots[i].ptr != ptr && shard->slots[i].ptr)
        i = (i + 1) & shard->mask;
    return i;
}

static VRS_ALWAYS_INLINE enum vrs_insertion vrs_shard_insert(struct vrs_shard *shard, uint64_t hash,
                                                             struct vrs_live_block block)
{
    struct vrs_live_block *slot = &shard->slots[vrs_shard_probe(shard, hash, block.ptr)];
    if (unlikely(slot->ptr))
        return VRS_ALREADY_THERE;
    if (unlikely(!shard->room))
        return VRS_NO_ROOM;
    *slot = block;
    shard->room--;
    shard->bytes += block.bytes;
    return VRS_INSERTED;
}

/* Later blocks move back into the hole, so there are no tombstones to slow a long run down. */
static VRS_ALWAYS_INLINE void vrs_shard_vacate(struct vrs_shard *shard, size_t hole)
{
    struct vrs_live_block *slots = shard->slots;
    size_t mask = shard->mask;
    shard->room++;
    shard->bytes -= slots[hole].bytes;
    for (size_t i = (hole + 1) & mask; unlikely(slots[i].ptr); i = (i + 1) & mask) {
        if (((i - vrs_address_hash(slots[i].ptr)) & mask) >= ((i - hole) & mask)) {
            slots[hole] = slots[i];
            hole = i;
        }
    }
    slots[hole].ptr = NULL;
}

/* False, with nothing changed, if it takes vrs_block_table_insert. */
static VRS_ALWAYS_INLINE bool vrs_block_table_try_insert(struct vrs_block_table *table,
                                                         struct vrs_live_block block)
{
    uint64_t hash = vrs_address_hash(block.ptr);
    struct vrs_shard *shard = vrs_shard_of(table, hash);
    if (unlikely(!vrs_shard_try_lock(shard)))
        return false;
    bool is_inserted = vrs_shard_insert(shard, hash, block) == VRS_INSERTED;
    vrs_shard_unlock(shard);
    return is_inserted;
}

/* False, with nothing changed, unless the block is there with this size and its shard is free. */
static VRS_ALWAYS_INLINE bool vrs_block_table_try_erase(struct vrs_block_table *table,
                                                        const void *ptr, size_t bytes)
{
    uint64_t hash = vrs_address_hash(ptr);
    struct vrs_shard *shard = vrs_shard_of(table, hash);
    if (unlikely(!vrs_shard_try_lock(shard)))
        return false;
    size_t i = vrs_shard_probe(shard, hash, ptr);
    bool is_there = shard->slots[i].ptr && shard->slots[i].bytes == bytes;
    if (likely(is_there))
        vrs_shard_vacate(shard, i);
    vrs_shard_unlock(shard);
    return is_there;
}
