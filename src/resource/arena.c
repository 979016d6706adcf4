/*
 * Threads and streams each carve small blocks from superblocks of their own, under a lock of their
 * own. Superblocks and large blocks come from one common reservoir.
 */
#include "resource/reservoir.h"

#include <vramscope/suballocators.h>

enum {
    USUAL_SUPERBLOCK_BYTES = 1 << 20,
    /* Nobody says when a thread or stream ends, so arenas are never given up: latecomers share. */
    ARENA_COUNT = 64,
    PROBES = 8,
};

struct arenas {
    struct vrs_reservoir common;
    _Alignas(VRS_CACHE_LINE) size_t superblock_bytes;
    _Atomic uint64_t owners[ARENA_COUNT];
    _Atomic(struct vrs_book *) books[ARENA_COUNT];
};

/* Where this thread last found another's block. A consumer keeps freeing for one producer. */
static __thread size_t last_foreign_slot;

/* Streams have their own; on the default stream, or where there are none, threads do. */
static uint64_t owner_of(const struct arenas *arenas, const struct vrs_caller *caller)
{
    bool is_by_stream = caller->stream && arenas->common.book.lanes.ops;
    return vrs_hash_step(0, is_by_stream ? caller->id : (uint64_t)pthread_self()) | 1UL << 63;
}

static size_t slot_of(struct arenas *arenas, const struct vrs_caller *caller)
{
    uint64_t owner = owner_of(arenas, caller);
    for (size_t i = 0; i < PROBES; i++) {
        size_t slot = (owner + i) % ARENA_COUNT;
        uint64_t found = atomic_load_explicit(&arenas->owners[slot], memory_order_relaxed);
        if (!found && atomic_compare_exchange_strong(&arenas->owners[slot], &found, owner))
            return slot;
        if (found == owner)
            return slot;
    }
    return owner % ARENA_COUNT;
}

static void destroy_book(struct vrs_book *book)
{
    for (struct vrs_segment *it = book ? vrs_book_deinit(book) : NULL, *next; it; it = next) {
        next = it->next;
        free(it);
    }
    free(book);
}

/* NULL when out of memory. */
static struct vrs_book *open_book(struct arenas *arenas, size_t slot)
{
    struct vrs_book *found = arenas->books[slot];
    if (found)
        return found;
    struct vrs_book *book = aligned_alloc(_Alignof(struct vrs_book), sizeof *book);
    if (book && vrs_book_init(book, arenas->common.self, VRS_FIRST_FIT) &&
        atomic_compare_exchange_strong(&arenas->books[slot], &found, book))
        return book;
    destroy_book(book);
    return found;
}

static size_t list_books(struct arenas *arenas, struct vrs_book *books[ARENA_COUNT])
{
    size_t count = 0;
    for (size_t slot = 0; slot < ARENA_COUNT; slot++) {
        struct vrs_book *book = arenas->books[slot];
        if (book)
            books[count++] = book;
    }
    return count;
}

/* Moves all wholly free superblocks to the common reservoir, behind waits of the caller's. */
static vrs_status recall(struct arenas *arenas, const struct vrs_caller *caller)
{
    struct vrs_book *books[ARENA_COUNT];
    vrs_status status = VRS_OK;
    for (size_t i = list_books(arenas, books); i--;) {
        if (!caller)
            status = vrs_book_settle(books[i], 0) ?: status;
        VRS_TAKE_TURN(&arenas->common);
        for (struct vrs_segment *it = vrs_book_remove(books[i], 0, caller), *next; it; it = next) {
            next = it->next;
            vrs_book_give_lent(&arenas->common.book, it->span.base, caller);
            free(it);
        }
    }
    return status;
}

static vrs_status take_common(struct arenas *arenas, const struct vrs_request *request, void **out)
{
    *out = vrs_book_take(&arenas->common.book, request);
    if (*out)
        return VRS_OK;
    VRS_TAKE_TURN(&arenas->common);
    recall(arenas, &request->caller);
    return vrs_reservoir_grow(&arenas->common, request, out);
}

/* The request's block, at the start of a new superblock; NULL if there is none to be had. */
static void *take_superblock(struct arenas *arenas, size_t slot, const struct vrs_request *request)
{
    size_t bytes = arenas->superblock_bytes;
    struct vrs_book *book = open_book(arenas, slot);
    void *ptr = NULL;
    if (!book || take_common(arenas, &(struct vrs_request){bytes, VRS_LENT, request->caller},
                             &ptr) != VRS_OK)
        return NULL;
    if (vrs_book_add(book, (struct vrs_span){ptr, bytes, (uintptr_t)ptr, bytes}, request))
        return ptr;
    vrs_book_give_lent(&arenas->common.book, ptr, &request->caller);
    return NULL;
}

static vrs_status take_anywhere(struct arenas *arenas, const struct vrs_request *request,
                                void **out)
{
    vrs_status status = take_common(arenas, request, out);
    if (likely(status == VRS_OK))
        return status;
    /* A failure callback upstream may have emptied superblocks. */
    recall(arenas, &request->caller);
    *out = vrs_book_take(&arenas->common.book, request);
    struct vrs_book *books[ARENA_COUNT];
    for (size_t i = list_books(arenas, books); i-- && !*out;)
        *out = vrs_book_take(books[i], request);
    return *out ? VRS_OK : status;
}

static bool is_small(const struct arenas *arenas, size_t bytes)
{
    return bytes <= arenas->superblock_bytes / 2;
}

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    struct arenas *arenas = state;
    if (unlikely(!bytes || bytes > VRS_MOST_BYTES))
        return bytes ? vrs_too_large(arenas->common.self, bytes) : VRS_OK;
    struct vrs_request request = {vrs_round_up(bytes, VRS_ALIGNMENT), bytes,
                                  vrs_lanes_caller(&arenas->common.book.lanes, stream)};
    if (is_small(arenas, bytes)) {
        size_t slot = slot_of(arenas, &request.caller);
        struct vrs_book *book = arenas->books[slot];
        *out = (book ? vrs_book_take(book, &request) : NULL)
                   ?: take_superblock(arenas, slot, &request);
        if (likely(*out))
            return VRS_OK;
    }
    return take_anywhere(arenas, &request, out);
}

static size_t give_at(struct arenas *arenas, size_t slot, void *ptr,
                      const struct vrs_caller *caller)
{
    struct vrs_book *book = arenas->books[slot];
    return book ? vrs_book_give(book, ptr, caller) : 0;
}

static size_t give_anywhere(struct arenas *arenas, void *ptr, const struct vrs_caller *caller)
{
    for (size_t i = 0; i < ARENA_COUNT; i++) {
        size_t slot = (last_foreign_slot + i) % ARENA_COUNT;
        size_t asked_bytes = give_at(arenas, slot, ptr, caller);
        if (asked_bytes) {
            last_foreign_slot = slot;
            return asked_bytes;
        }
    }
    return vrs_book_give(&arenas->common.book, ptr, caller);
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct arenas *arenas = state;
    struct vrs_caller caller = vrs_lanes_caller(&arenas->common.book.lanes, stream);
    size_t asked_bytes = is_small(arenas, bytes)
                             ? give_at(arenas, slot_of(arenas, &caller), ptr, &caller)
                             : vrs_book_give(&arenas->common.book, ptr, &caller);
    asked_bytes = asked_bytes ?: give_anywhere(arenas, ptr, &caller);
    if (unlikely(asked_bytes != bytes || !asked_bytes))
        vrs_log_bad_free(arenas->common.self, ptr, bytes, asked_bytes);
}

static vrs_status get_usage(void *state, vrs_resource_usage *out)
{
    struct arenas *arenas = state;
    struct vrs_book *books[ARENA_COUNT];
    size_t count = list_books(arenas, books);
    *out = vrs_book_usage(&arenas->common.book, books, count);
    return VRS_OK;
}

static vrs_status trim(void *state, size_t keep_bytes)
{
    struct arenas *arenas = state;
    vrs_resource_usage usage;
    get_usage(arenas, &usage);
    if (usage.cached_bytes <= keep_bytes)
        return VRS_OK;
    vrs_status status = recall(arenas, NULL);
    /* The common book takes all of a superblock for cached, even the blocks in it. */
    size_t lent_active_bytes = 0;
    struct vrs_book *books[ARENA_COUNT];
    for (size_t i = list_books(arenas, books); i--;) {
        VRS_HOLD_SPINLOCK(&books[i]->lock);
        lent_active_bytes += books[i]->active_bytes;
    }
    return vrs_reservoir_trim(&arenas->common, keep_bytes + lent_active_bytes) ?: status;
}

static void destroy(void *state)
{
    struct arenas *arenas = state;
    for (size_t slot = 0; slot < ARENA_COUNT; slot++)
        destroy_book(arenas->books[slot]);
    vrs_reservoir_destroy(arenas);
}

vrs_status vrs_arena_create(vrs_resource *upstream, const vrs_arena_options *options,
                            vrs_resource **out)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate,  deallocate,
                                         destroy,    get_usage, trim};
    vrs_arena_options given = {0};
    vrs_status status = vrs_check_stacking(__func__, upstream, out)
                            ?: vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    if (given.superblock_bytes > VRS_MOST_BYTES)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "a superblock of %zu bytes is more than any memory has",
                        given.superblock_bytes);
    size_t superblock_bytes =
        vrs_round_up(given.superblock_bytes ?: USUAL_SUPERBLOCK_BYTES, VRS_ALIGNMENT);
    struct vrs_growth_rule rule = {VRS_ALIGNMENT, superblock_bytes, VRS_MOST_BYTES,
                                   given.max_bytes};
    struct arenas *arenas = vrs_reservoir_create(sizeof *arenas, upstream, VRS_FIRST_FIT, rule);
    if (arenas)
        arenas->superblock_bytes = superblock_bytes;
    return vrs_reservoir_adopt(
        (vrs_resource_options){
            .ops = &ops, .state = arenas, .name = given.name ?: "arena", .upstream = upstream},
        given.initial_bytes, out);
}
