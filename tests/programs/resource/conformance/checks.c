/* What every resource must do. After each check, all memory must be back, and nothing logged. */
#include "suite.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <vramscope/adaptors.h>

static bool is_all(const unsigned char *bytes, size_t count, unsigned char value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, count - 1) == 0;
}

static void describes_its_memory(void **state)
{
    const struct subject *it = *state;
    const vrs_resource_info *info = vrs_resource_describe(it->resource);
    assert_true(strlen(info->name) > 0);
    assert_string_equal(info->runtime ?: "none", rig.runtime ?: "none");
    assert_int_equal(info->space, it->bottom->space);
    assert_int_equal(info->access, it->bottom->access);
    assert_int_equal(info->device, info->space >= VRS_SPACE_PINNED ? -1 : it->device);
    assert_true(info->alignment >= VRS_ALIGNMENT);
    const vrs_resource *lowest = it->resource;
    while (vrs_resource_upstream(lowest))
        lowest = vrs_resource_upstream(lowest);
    assert_ptr_equal(lowest, it->base);
}

static void gives_null_for_no_bytes(void **state)
{
    const struct subject *it = *state;
    void *block = &block;
    assert_ok(vrs_allocate(it->resource, 0, it->streams[0], &block));
    assert_null(block);
    vrs_deallocate(it->resource, block, 0, it->streams[0]);
}

static void gives_aligned_blocks_that_keep_their_contents(void **state)
{
    static const size_t sizes[] = {1, 255, 256, 257, 1000, 4 * KIB + 1, SMALL_BYTES, MIB + 3};
    const struct subject *it = *state;
    size_t count = COUNT(sizes) - it->has_fixed_size;
    const vrs_stream streams[] = {it->streams[0], it->streams[1], NULL};
    void *blocks[COUNT(sizes)];
    for (size_t i = 0; i < count; i++) {
        blocks[i] = take(it, sizes[i], streams[i % 3]);
        assert_int_equal((uintptr_t)blocks[i] % vrs_resource_describe(it->resource)->alignment, 0);
        assert_ok(vrs_resource_prefetch(it->resource, blocks[i], sizes[i], streams[i % 3]));
        rig_fill(streams[i % 3], blocks[i], sizes[i], (unsigned char)(i + 1));
    }
    for (size_t i = 0; i < COUNT(streams); i++)
        rig_finish(streams[i]);
    for (size_t i = 0; i < count; i++) {
        rig_read(it->streams[0], blocks[i], sizes[i], it->results);
        assert_ok(vrs_resource_synchronize(it->resource, it->streams[0]));
        assert_true(is_all(it->results, sizes[i], (unsigned char)(i + 1)));
        vrs_deallocate(it->resource, blocks[i], sizes[i], it->streams[0]);
    }
}

static void lets_the_host_in_if_it_says_so(void **state)
{
    const struct subject *it = *state;
    unsigned char *block = take(it, 1000, it->streams[0]);
    rig_fill(it->streams[0], block, 1000, 7);
    rig_finish(it->streams[0]);
    bool is_open = vrs_resource_describe(it->resource)->access & VRS_ACCESS_HOST;
    if (is_open) {
        assert_true(is_all(block, 1000, 7));
        memset(block, 8, 1000);
    }
    rig_read(it->streams[0], block, 1000, it->results);
    rig_finish(it->streams[0]);
    assert_true(is_all(it->results, 1000, is_open ? 8 : 7));
    vrs_deallocate(it->resource, block, 1000, it->streams[0]);
}

static void assert_refuses(const struct subject *it, size_t bytes, vrs_status status)
{
    void *block = &block;
    vrs_set_error(VRS_OK, "%s", "");
    assert_int_equal(vrs_allocate(it->resource, bytes, it->streams[0], &block), status);
    assert_null(block);
    assert_true(strlen(vrs_last_error()) > 0);
}

static void refuses_impossible_sizes(void **state)
{
    static const size_t sizes[] = {SIZE_MAX, SIZE_MAX - 255, SIZE_MAX - MIB, SIZE_MAX / 2 + 1};
    const struct subject *it = *state;
    for (size_t i = 0; i < COUNT(sizes); i++)
        assert_refuses(it, sizes[i],
                       it->has_fixed_size ? VRS_ERROR_INVALID_ARGUMENT : VRS_ERROR_OUT_OF_MEMORY);
    vrs_deallocate(it->resource, take(it, 1, NULL), 1, NULL);
}

static void recovers_when_its_upstream_does(void **state)
{
    const struct subject *it = *state;
    void *blocks[256];
    size_t count = 0;
    if (it->witness) {
        assert_ok(vrs_limiting_set_limit(it->witness, 0));
        while (vrs_allocate(it->resource, SMALL_BYTES, it->streams[0], &blocks[count]) == VRS_OK)
            assert_true(++count < COUNT(blocks));
        assert_refuses(it, SMALL_BYTES, VRS_ERROR_OUT_OF_MEMORY);
        assert_ok(vrs_limiting_set_limit(it->witness, SIZE_MAX));
    }
    blocks[count++] = take(it, SMALL_BYTES, it->streams[0]);
    while (count)
        vrs_deallocate(it->resource, blocks[--count], SMALL_BYTES, it->streams[0]);
}

/* A slow stream has yet to read a block when that is freed. Another then writes all it can get. */
static void race(struct subject *it, bool destroys_stream)
{
    vrs_stream slow = it->streams[0], quick = it->streams[1];
    void *blocks[8], *block = take(it, SMALL_BYTES, slow);
    memset(it->results, 0, SMALL_BYTES);
    rig_fill(slow, block, SMALL_BYTES, 1);
    rig_finish(slow);
    rig_stall(slow);
    rig_read(slow, block, SMALL_BYTES, it->results);
    vrs_deallocate(it->resource, block, SMALL_BYTES, slow);

    void *ops_state = NULL, *event = NULL;
    const vrs_stream_ops *ops = vrs_resource_stream_ops(it->resource, &ops_state);
    if (ops)
        assert_ok(ops->record(ops_state, slow, &event));
    if (destroys_stream) {
        rig_destroy_stream(slow);
        quick = it->streams[0] = rig_new_stream(); /* it may get the same handle */
    }
    /* With no more to be had, a sub-allocator must come to the other stream's block. */
    if (it->witness && it->keeps_cache > it->bottom->keeps_cache)
        assert_ok(vrs_limiting_set_limit(it->witness, vrs_limiting_used_bytes(it->witness)));
    size_t count = 0;
    while (count < COUNT(blocks) &&
           vrs_allocate(it->resource, SMALL_BYTES, quick, &blocks[count]) == VRS_OK)
        rig_fill(quick, blocks[count++], SMALL_BYTES, 2);
    assert_true(count > 0);
    rig_finish(quick);
    if (ops) {
        assert_ok(ops->synchronize(ops_state, event));
        ops->destroy_event(ops_state, event);
    }
    if (!is_all(it->results, SMALL_BYTES, 1))
        fail_msg("a block was overwritten before its stream had read it");
    while (count)
        vrs_deallocate(it->resource, blocks[--count], SMALL_BYTES, quick);
}

static void waits_before_another_stream_reuses(void **state)
{
    race(*state, false);
}

static void waits_even_for_a_destroyed_stream(void **state)
{
    race(*state, true);
}

static void accounts_for_its_cache(void **state)
{
    const struct subject *it = *state;
    vrs_resource_usage usage = {sizeof usage};
    if (!it->keeps_cache) {
        assert_int_equal(vrs_resource_get_usage(it->resource, &usage), VRS_ERROR_UNSUPPORTED);
        assert_int_equal(vrs_resource_trim(it->resource, 0), VRS_ERROR_UNSUPPORTED);
        return;
    }
    void *block = take(it, 1000, it->streams[0]);
    assert_ok(vrs_resource_trim(it->resource, 0));
    assert_ok(vrs_resource_get_usage(it->resource, &usage));
    assert_in_range(usage.active_bytes, 1000, SMALL_BYTES);
    assert_true(usage.largest_free_bytes <= usage.cached_bytes);
    size_t held_bytes = usage.active_bytes + usage.cached_bytes;

    vrs_deallocate(it->resource, block, 1000, it->streams[0]);
    rig_finish(it->streams[0]);
    assert_ok(vrs_resource_trim(it->resource, SIZE_MAX));
    assert_ok(vrs_resource_get_usage(it->resource, &usage));
    assert_int_equal(usage.active_bytes, 0);
    assert_int_equal(usage.cached_bytes, held_bytes);

    block = take(it, 1000, it->streams[1]);
    rig_stall(it->streams[1]);
    rig_fill(it->streams[1], block, 1000, 1);
    vrs_deallocate(it->resource, block, 1000, it->streams[1]);
    assert_ok(vrs_resource_trim(it->resource, 0));
    assert_ok(vrs_resource_get_usage(it->resource, &usage));
    assert_int_equal(usage.active_bytes + usage.cached_bytes, 0);
}

enum {
    THREADS = 3,
    ROUNDS = 12,
    ROUND_BYTES = 3000,
};

struct worker {
    const struct subject *subject;
    _Atomic(void *) *mailbox;
    size_t index;
    pthread_t thread;
};

static unsigned char *result_of(const struct worker *worker, size_t round)
{
    return worker->subject->results + (worker->index * ROUNDS + round) * ROUND_BYTES;
}

/* Two rounds in three free a block that is still in use. The third leaves it to another thread. */
static void *work(void *argument)
{
    const struct worker *worker = argument;
    vrs_resource *resource = worker->subject->resource;
    bool has_own_stream = !rig.per_thread_stream || !worker->index;
    vrs_stream stream = has_own_stream ? rig_new_stream() : rig.per_thread_stream;
    for (size_t round = 0; round < ROUNDS; round++) {
        void *block;
        MUST(vrs_allocate(resource, ROUND_BYTES, stream, &block));
        rig_fill(stream, block, ROUND_BYTES, (unsigned char)(worker->index * ROUNDS + round + 1));
        rig_read(stream, block, ROUND_BYTES, result_of(worker, round));
        if (round % 3 == 2) {
            rig_finish(stream);
            block = atomic_exchange(worker->mailbox, block);
        }
        vrs_deallocate(resource, block, ROUND_BYTES, stream);
    }
    rig_finish(stream);
    if (has_own_stream)
        rig_destroy_stream(stream);
    return NULL;
}

static void serves_threads(void **state)
{
    const struct subject *it = *state;
    _Atomic(void *) mailbox = NULL;
    struct worker workers[THREADS];
    memset(it->results, 0, THREADS * ROUNDS * ROUND_BYTES);
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){it, &mailbox, i};
        MUST(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
    }
    for (size_t i = 0; i < THREADS; i++)
        MUST(pthread_join(workers[i].thread, NULL));
    vrs_deallocate(it->resource, mailbox, ROUND_BYTES, NULL);
    for (size_t i = 0; i < THREADS * ROUNDS; i++)
        assert_true(is_all(result_of(&workers[i / ROUNDS], i % ROUNDS), ROUND_BYTES,
                           (unsigned char)(i + 1)));
}

const struct check checks[] = {
    CHECK(describes_its_memory),
    CHECK(gives_null_for_no_bytes),
    CHECK(gives_aligned_blocks_that_keep_their_contents),
    CHECK(lets_the_host_in_if_it_says_so),
    CHECK(refuses_impossible_sizes),
    CHECK(recovers_when_its_upstream_does),
    CHECK(waits_before_another_stream_reuses),
    CHECK(waits_even_for_a_destroyed_stream),
    CHECK(accounts_for_its_cache),
    CHECK(serves_threads),
    {NULL},
};
