#include "resource/block_table.h"

#include "base/pages.h"
#include "resource/resource.h"

enum {
    FIRST_GROUPS = 2,
    BLOCKS_PER_GROUP = 5, /* on average in the fullest shard, before the table grows */
    HUGE_PAGE_BYTES = 2 << 20,
};

#define each_shard(table)                                                                      \
    for (struct vrs_shard *shard = (table)->shards; shard < (table)->shards + VRS_SHARD_COUNT; \
         shard++)

static void lock_all(struct vrs_block_table *table)
{
    each_shard(table) vrs_spin_lock(&shard->lock);
}

static void unlock_all(struct vrs_block_table *table)
{
    each_shard(table) vrs_spin_unlock(&shard->lock);
}

/* All the tables, so that a forked child inherits none in mid-change. */
static LIST_HEAD(, vrs_block_table) tables;
static pthread_mutex_t tables_mutex = PTHREAD_MUTEX_INITIALIZER;

static void before_fork(void)
{
    pthread_mutex_lock(&tables_mutex);
    for (struct vrs_block_table *it = LIST_FIRST(&tables); it; it = LIST_NEXT(it, link))
        lock_all(it);
}

static void after_fork(void)
{
    for (struct vrs_block_table *it = LIST_FIRST(&tables); it; it = LIST_NEXT(it, link))
        unlock_all(it);
    pthread_mutex_unlock(&tables_mutex);
}

/* Handlers that are registered first lock last: after those of libraries that allocate under locks
 * of their own. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork);
}

/* The pages of the stacks, which come last, are never touched in a table without them. */
static size_t mapping_bytes(size_t group_count)
{
    size_t slot_bytes = sizeof(struct vrs_block_slot) + sizeof(uint32_t);
    return group_count * VRS_SHARD_COUNT * (sizeof(uint64_t) + VRS_GROUP_SLOTS * slot_bytes);
}

static struct vrs_live_block block_at(const struct vrs_shard *shard, size_t group, uint64_t set)
{
    size_t i = vrs_slot_index(group, set);
    return (struct vrs_live_block){shard->slots[i].ptr, shard->slots[i].bytes,
                                   shard->stacks ? shard->stacks[i] : 0};
}

static uint64_t full_slots(uint64_t word)
{
    return vrs_empty_slots(~word);
}

/* A count that has reached its top no longer knows when it is 0, so it stays there. */
static void count_overflows(struct vrs_shard *shard, uint64_t hash, size_t end, uint64_t change)
{
    for (size_t group = vrs_home_group(shard, hash); group != end;
         group = (group + 1) & shard->mask)
        if (shard->groups[group] < -VRS_ONE_OVERFLOW)
            shard->groups[group] += change;
}

struct place {
    size_t group;
    uint64_t set; /* begins with the slot; 0 if there is none */
};

static struct place find(const struct vrs_shard *shard, uint64_t hash, const void *ptr)
{
    for (size_t i = 0; i <= shard->mask; i++) {
        size_t group = (vrs_home_group(shard, hash) + i) & shard->mask;
        for (uint64_t set = vrs_tagged_slots(shard->groups[group], hash); set; set &= set - 1)
            if (vrs_slot(shard, group, set)->ptr == ptr)
                return (struct place){group, set};
        if (shard->groups[group] < VRS_ONE_OVERFLOW)
            break;
    }
    return (struct place){0};
}

static void add(struct vrs_shard *shard, uint64_t hash, struct vrs_live_block block)
{
    size_t group = vrs_home_group(shard, hash);
    while (!vrs_empty_slots(shard->groups[group]))
        group = (group + 1) & shard->mask;
    count_overflows(shard, hash, group, VRS_ONE_OVERFLOW);
    vrs_shard_fill(shard, group, hash, block, shard->stacks != NULL);
}

static void move_shard(struct vrs_shard *shard, uint64_t *groups, struct vrs_block_slot *slots,
                       uint32_t *stacks, size_t group_count)
{
    const struct vrs_shard old = {.groups = shard->groups,
                                  .slots = shard->slots,
                                  .stacks = shard->stacks,
                                  .mask = shard->mask};
    shard->groups = groups;
    shard->slots = slots;
    shard->stacks = stacks;
    shard->mask = group_count - 1;
    shard->room = group_count * BLOCKS_PER_GROUP;
    shard->bytes = 0;
    for (size_t group = 0; old.groups && group <= old.mask; group++) {
        for (uint64_t set = full_slots(old.groups[group]); set; set &= set - 1) {
            struct vrs_live_block block = block_at(&old, group, set);
            add(shard, vrs_address_hash(block.ptr), block);
        }
    }
}

static bool resize(struct vrs_block_table *table, size_t group_count, bool has_stacks)
{
    uint64_t *groups = vrs_pages_alloc(mapping_bytes(group_count));
    if (!groups)
        return false;
    if (mapping_bytes(group_count) >= HUGE_PAGE_BYTES)
        madvise(groups, mapping_bytes(group_count), MADV_HUGEPAGE);
    size_t slot_count = group_count * VRS_GROUP_SLOTS;
    struct vrs_block_slot *slots = (void *)(groups + group_count * VRS_SHARD_COUNT);
    uint32_t *stacks = (void *)(slots + slot_count * VRS_SHARD_COUNT);
    uint64_t *old = table->shards->groups;
    size_t old_bytes = mapping_bytes(table->shards->mask + 1);
    for (size_t i = 0; i < VRS_SHARD_COUNT; i++)
        move_shard(&table->shards[i], groups + i * group_count, slots + i * slot_count,
                   has_stacks ? stacks + i * slot_count : NULL, group_count);
    vrs_pages_free(old, old_bytes);
    return true;
}

bool vrs_block_table_init(struct vrs_block_table *table, bool has_stacks)
{
    *table = (struct vrs_block_table){0};
    if (!resize(table, FIRST_GROUPS, has_stacks))
        return false;
    VRS_HOLD(&tables_mutex);
    LIST_INSERT_HEAD(&tables, table, link);
    return true;
}

void vrs_block_table_deinit(struct vrs_block_table *table)
{
    VRS_HOLD(&tables_mutex);
    LIST_REMOVE(table, link);
    vrs_pages_free(table->shards->groups, mapping_bytes(table->shards->mask + 1));
}

static enum vrs_insertion insert(struct vrs_shard *shard, uint64_t hash,
                                 struct vrs_live_block block)
{
    if (find(shard, hash, block.ptr).set)
        return VRS_ALREADY_THERE;
    if (!shard->room)
        return VRS_NO_ROOM;
    add(shard, hash, block);
    return VRS_INSERTED;
}

enum vrs_insertion vrs_block_table_insert(struct vrs_block_table *table,
                                          struct vrs_live_block block)
{
    uint64_t hash = vrs_address_hash(block.ptr);
    struct vrs_shard *shard = vrs_shard_of(table, hash);
    vrs_spin_lock(&shard->lock);
    enum vrs_insertion outcome = insert(shard, hash, block);
    vrs_spin_unlock(&shard->lock);
    if (outcome != VRS_NO_ROOM)
        return outcome;

    lock_all(table);
    if (shard->room || resize(table, 2 * (shard->mask + 1), shard->stacks != NULL))
        outcome = insert(shard, hash, block);
    unlock_all(table);
    return outcome;
}

size_t vrs_block_table_erase(struct vrs_block_table *table, const void *ptr)
{
    uint64_t hash = vrs_address_hash(ptr);
    struct vrs_shard *shard = vrs_shard_of(table, hash);
    vrs_spin_lock(&shard->lock);
    vrs_prefetch_slots(shard, vrs_home_group(shard, hash));
    struct place place = find(shard, hash, ptr);
    size_t bytes = place.set ? vrs_slot(shard, place.group, place.set)->bytes : 0;
    if (place.set) {
        count_overflows(shard, hash, place.group, -VRS_ONE_OVERFLOW);
        vrs_shard_vacate(shard, place.group, place.set, bytes);
    }
    vrs_spin_unlock(&shard->lock);
    return bytes;
}

/* Without the locks, memory that is freed and taken again could be counted in several shards. */
size_t vrs_block_table_bytes(struct vrs_block_table *table)
{
    size_t bytes = 0;
    lock_all(table);
    each_shard(table) bytes += shard->bytes;
    unlock_all(table);
    return bytes;
}

/* The moment is when all the locks are held. Each shard is let go as soon as it is copied. */
bool vrs_block_list_init(struct vrs_block_list *list, struct vrs_block_table *table)
{
    *list = (struct vrs_block_list){0};
    lock_all(table);
    each_shard(table) list->count += (shard->mask + 1) * BLOCKS_PER_GROUP - shard->room;
    list->items = list->count ? vrs_pages_alloc(list->count * sizeof *list->items) : NULL;
    struct vrs_live_block *next = list->items;
    each_shard(table)
    {
        for (size_t group = 0; next && group <= shard->mask; group++)
            for (uint64_t set = full_slots(shard->groups[group]); set; set &= set - 1)
                *next++ = block_at(shard, group, set);
        vrs_spin_unlock(&shard->lock);
    }
    return list->items || !list->count;
}

void vrs_block_list_deinit(struct vrs_block_list *list)
{
    vrs_pages_free(list->items, list->count * sizeof *list->items);
}
