/*
 * Live blocks by address, for any number of threads.
 *
 * It is one open-addressing table, cut into shards that each have a lock and their own totals, so a
 * change costs one atomic instruction. Slots come in groups, and a word of tags tells which slot of
 * a group to look at, with no branch to mispredict. The tags lie apart from the slots and stay in
 * the caches. The shards grow together, in one mapping, so that a large table can have huge pages.
 */
#pragma once

#include "resource/spinlock.h"

#include <sys/queue.h>

enum {
    VRS_SHARD_BITS = 6,
    VRS_SHARD_COUNT = 1 << VRS_SHARD_BITS,
    VRS_GROUP_SLOTS = 7,
    VRS_CACHED_GROUPS = 64, /* up to so many in a shard, the table fits a core's cache */
};

struct vrs_live_block {
    void *ptr;
    size_t bytes;
    uint32_t stack;
};

/* A block's stack lies apart, since a free does not need it. */
struct vrs_block_slot {
    void *ptr;
    size_t bytes;
};

/* A group's word has a byte for each slot: 0 if it is empty, or else 0x80 and 7 bits of the hash.
 * Its top byte counts the blocks that found the group full and went on to the next, up to 255. */
#define VRS_EACH_TAG UINT64_C(0x01010101010101)
#define VRS_ONE_OVERFLOW (UINT64_C(1) << 56)

struct vrs_shard {
    _Alignas(VRS_CACHE_LINE) struct vrs_spinlock lock;
    uint64_t *groups;
    struct vrs_block_slot *slots;
    uint32_t *stacks; /* by slot; NULL in a table without them */
    size_t mask;      /* of a group's number */
    size_t room;      /* how many more blocks it takes before the table grows */
    size_t bytes;
};

struct vrs_block_table {
    struct vrs_shard shards[VRS_SHARD_COUNT];
    LIST_ENTRY(vrs_block_table) link;
};

VRS_MUST_CHECK bool vrs_block_table_init(struct vrs_block_table *table, bool has_stacks);
void vrs_block_table_deinit(struct vrs_block_table *table);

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
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xd6e8feb86659fd93;
}

static VRS_ALWAYS_INLINE struct vrs_shard *vrs_shard_of(struct vrs_block_table *table,
                                                        uint64_t hash)
{
    return &table->shards[hash >> (64 - VRS_SHARD_BITS)];
}

static VRS_ALWAYS_INLINE size_t vrs_home_group(const struct vrs_shard *shard, uint64_t hash)
{
    return hash >> 26 & shard->mask;
}

static VRS_ALWAYS_INLINE uint64_t vrs_tag(uint64_t hash)
{
    return (uint8_t)(hash >> 19) | 0x80;
}

/* These two give a set of a group's slots, as the top bit of each one's byte. */
static VRS_ALWAYS_INLINE uint64_t vrs_empty_slots(uint64_t word)
{
    return ~word & VRS_EACH_TAG << 7;
}

static VRS_ALWAYS_INLINE uint64_t vrs_tagged_slots(uint64_t word, uint64_t hash)
{
    uint64_t difference = word ^ vrs_tag(hash) * VRS_EACH_TAG, low_bits = 0x7f * VRS_EACH_TAG;
    return vrs_empty_slots(((difference & low_bits) + low_bits) | difference);
}

/* In a large table the tags, the slots and the stacks all miss the cache, and so should do it at
 * once. A free fetches the stacks too, since a caching upstream soon gives its address again. */
static VRS_ALWAYS_INLINE void vrs_prefetch_slots(const struct vrs_shard *shard, size_t group)
{
    if (likely(shard->mask < VRS_CACHED_GROUPS))
        return;
    const char *first = (const char *)&shard->slots[group * VRS_GROUP_SLOTS];
    __builtin_prefetch(first);
    __builtin_prefetch(first + VRS_CACHE_LINE);
    if (shard->stacks)
        __builtin_prefetch(&shard->stacks[group * VRS_GROUP_SLOTS], 1);
}

/* The first of a set. */
static VRS_ALWAYS_INLINE size_t vrs_slot_index(size_t group, uint64_t set)
{
    return group * VRS_GROUP_SLOTS + (unsigned)__builtin_ctzll(set) / 8;
}

static VRS_ALWAYS_INLINE struct vrs_block_slot *vrs_slot(const struct vrs_shard *shard,
                                                         size_t group, uint64_t set)
{
    return &shard->slots[vrs_slot_index(group, set)];
}

static VRS_ALWAYS_INLINE void vrs_shard_fill(struct vrs_shard *shard, size_t group, uint64_t hash,
                                             struct vrs_live_block block, bool has_stacks)
{
    uint64_t empty = vrs_empty_slots(shard->groups[group]);
    shard->groups[group] |= vrs_tag(hash) << (__builtin_ctzll(empty) - 7);
    *vrs_slot(shard, group, empty) = (struct vrs_block_slot){block.ptr, block.bytes};
    if (has_stacks)
        shard->stacks[vrs_slot_index(group, empty)] = block.stack;
    shard->room--;
    shard->bytes += block.bytes;
}

static VRS_ALWAYS_INLINE void vrs_shard_vacate(struct vrs_shard *shard, size_t group, uint64_t set,
                                               size_t bytes)
{
    shard->groups[group] &= ~(UINT64_C(0xff) << (__builtin_ctzll(set) - 7));
    shard->room++;
    shard->bytes -= bytes;
}

/* False, with nothing changed, if it takes vrs_block_table_insert. */
static VRS_ALWAYS_INLINE bool vrs_block_table_try_insert(struct vrs_block_table *table,
                                                         struct vrs_live_block block,
                                                         bool has_stacks)
{
    uint64_t hash = vrs_address_hash(block.ptr);
    struct vrs_shard *shard = vrs_shard_of(table, hash);
    if (unlikely(!vrs_spin_try_lock(&shard->lock)))
        return false;
    size_t group = vrs_home_group(shard, hash);
    vrs_prefetch_slots(shard, group);
    uint64_t word = shard->groups[group];
    bool is_inserted = word < VRS_ONE_OVERFLOW && !vrs_tagged_slots(word, hash) &&
                       vrs_empty_slots(word) && shard->room;
    if (likely(is_inserted))
        vrs_shard_fill(shard, group, hash, block, has_stacks);
    vrs_spin_unlock(&shard->lock);
    return is_inserted;
}

/* False, with nothing changed, if it takes vrs_block_table_erase, or the block has another size. */
static VRS_ALWAYS_INLINE bool vrs_block_table_try_erase(struct vrs_block_table *table,
                                                        const void *ptr, size_t bytes)
{
    uint64_t hash = vrs_address_hash(ptr);
    struct vrs_shard *shard = vrs_shard_of(table, hash);
    if (unlikely(!vrs_spin_try_lock(&shard->lock)))
        return false;
    size_t group = vrs_home_group(shard, hash);
    vrs_prefetch_slots(shard, group);
    uint64_t tagged = vrs_tagged_slots(shard->groups[group], hash);
    bool is_there = tagged && vrs_slot(shard, group, tagged)->ptr == ptr &&
                    vrs_slot(shard, group, tagged)->bytes == bytes;
    if (likely(is_there))
        vrs_shard_vacate(shard, group, tagged, bytes);
    vrs_spin_unlock(&shard->lock);
    return is_there;
}
