/* The interface, the log and the simple adaptors, over an upstream that remembers its calls. */
#include "../../unit/unit.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <vramscope/vramscope.h>

#define MIB ((size_t)1 << 20)
#define OK(call) assert_int_equal(call, VRS_OK)
#define REFUSED(call, status, words) \
    (assert_int_equal(call, status), assert_non_null(strstr(vrs_last_error(), words)))

/* Not thread-safe. Its addresses are made up, and 16 past a multiple of 4096. */
static struct witness {
    uintptr_t last_address;
    size_t live_bytes, failures_due, allocations, asked_bytes, prefetched_bytes, destructions;
    void *freed;
    vrs_stream stream;
    vrs_status prefetch_status;
} witness;

static vrs_status witness_allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    assert_ptr_equal(state, &witness);
    witness.asked_bytes = bytes;
    witness.stream = stream;
    witness.allocations++;
    if (witness.failures_due && witness.failures_due--)
        return vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "the witness is full");
    witness.live_bytes += bytes;
    witness.last_address += UINT64_C(1) << 32;
    *out = bytes ? (void *)(witness.last_address + 16) : NULL;
    return VRS_OK;
}

static void witness_deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    (void)state;
    witness.freed = ptr;
    witness.stream = stream;
    witness.live_bytes -= bytes;
}

static void witness_destroy(void *state)
{
    ((struct witness *)state)->destructions++;
}

static vrs_status witness_prefetch(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    (void)state, (void)ptr, (void)stream;
    witness.prefetched_bytes += bytes;
    return witness.prefetch_status;
}

static const vrs_resource_ops witness_ops = {sizeof witness_ops, witness_allocate,
                                             witness_deallocate, witness_destroy,
                                             .prefetch = witness_prefetch};
static vrs_resource *upstream, *adaptor;
static char logged[1024];

static void keep_message(void *context, vrs_log_level level, const char *message)
{
    snprintf(context, sizeof logged, "%d %s", level, message);
}

static int set_up(void **state)
{
    (void)state;
    witness = (struct witness){0};
    adaptor = NULL;
    *logged = '\0';
    vrs_set_log_callback(VRS_LOG_WARNING, keep_message, logged);
    vrs_resource_options options = {
        sizeof options,  &witness_ops,      &witness,    .name = "witness",
        .alignment = 16, .runtime = "acme", .device = 3, .space = VRS_SPACE_MANAGED};
    return (int)vrs_resource_create(&options, &upstream);
}

static int tear_down(void **state)
{
    (void)state;
    vrs_resource_release(upstream);
    vrs_resource_release(adaptor);
    return witness.destructions != 1;
}

static void *take(size_t bytes)
{
    void *ptr;
    OK(vrs_allocate(adaptor, bytes, NULL, &ptr));
    return ptr;
}

TEST(an_adaptor_keeps_its_upstream_and_takes_after_it)
{
    OK(vrs_prefetch_create(upstream, &adaptor));
    assert_ptr_equal(vrs_resource_upstream(adaptor), upstream);
    assert_ptr_equal(vrs_resource_state(upstream, &witness_ops), &witness);
    assert_null(vrs_resource_state(adaptor, &witness_ops));
    vrs_resource_release(upstream);
    upstream = NULL;
    assert_int_equal(witness.destructions, 0);

    const vrs_resource_info *info = vrs_resource_describe(adaptor);
    assert_string_equal(info->runtime, "acme");
    assert_int_equal(info->device, 3);
    assert_int_equal(info->alignment, 16);
    assert_int_equal(info->access, VRS_ACCESS_HOST | VRS_ACCESS_DEVICE);
}

TEST(bad_arguments_are_named)
{
    void *ptr = &ptr;
    REFUSED(vrs_allocate(NULL, 1, NULL, &ptr), VRS_ERROR_INVALID_ARGUMENT, "needs a resource");
    assert_null(ptr);
    REFUSED(vrs_statistics_create(NULL, &adaptor), VRS_ERROR_INVALID_ARGUMENT, "an upstream");
    REFUSED(vrs_limiting_create(upstream, 1, &(vrs_limiting_options){0}, &adaptor),
            VRS_ERROR_INVALID_ARGUMENT, "struct_size");
    REFUSED(vrs_aligned_create(upstream, 48, NULL, &adaptor), VRS_ERROR_INVALID_ARGUMENT, "48");
    REFUSED(vrs_resource_create(NULL, &adaptor), VRS_ERROR_INVALID_ARGUMENT, "allocate and");
    REFUSED(vrs_logging_create(upstream, "/no/such/log", NULL, &adaptor), VRS_ERROR_IO, "/no/such");
    REFUSED(vrs_resource_trim(upstream, 0), VRS_ERROR_UNSUPPORTED, "keeps a cache");
    assert_int_equal(vrs_limiting_used_bytes(upstream), 0);
    assert_string_equal(logged,
                        "3 vrs_limiting_used_bytes was given another kind of resource: witness");
}

TEST(structs_may_be_older_or_newer_than_ours)
{
    vrs_resource_ops old_ops = witness_ops;
    old_ops.struct_size = offsetof(vrs_resource_ops, destroy);
    struct {
        vrs_resource_options known;
        char unknown[64];
    } options = {{sizeof options, &old_ops, &witness}, "from a later version"};
    OK(vrs_resource_create(&options.known, &adaptor));
    OK(vrs_resource_prefetch(adaptor, take(8), 8, NULL));
    assert_int_equal(witness.prefetched_bytes, 0);
    vrs_resource_release(adaptor);

    OK(vrs_statistics_create(upstream, &adaptor));
    take(8);
    vrs_statistics counters = {offsetof(vrs_statistics, blocks), .blocks.value = -7};
    OK(vrs_statistics_get(adaptor, &counters));
    assert_int_equal(counters.bytes.value, 8);
    assert_int_equal(counters.blocks.value, -7);
}

static void assert_counter(vrs_counter counter, int64_t value, int64_t peak, int64_t total)
{
    assert_memory_equal(&counter, (&(vrs_counter){value, peak, total}), sizeof counter);
}

static void assert_blocks_of_10_mib(int64_t value, int64_t peak, int64_t total)
{
    const int64_t size = 10 * MIB;
    vrs_statistics now = {sizeof now};
    OK(vrs_statistics_get(adaptor, &now));
    assert_counter(now.blocks, value, peak, total);
    assert_counter(now.bytes, value * size, peak * size, total * size);
}

static void change_by(int blocks)
{
    for (int i = 0; i < abs(blocks); i++)
        if (blocks > 0)
            take(10 * MIB);
        else
            vrs_deallocate(adaptor, &witness, 10 * MIB, NULL);
}

TEST(statistics_count_and_nest)
{
    OK(vrs_statistics_create(upstream, &adaptor));
    change_by(10), change_by(-5);
    assert_blocks_of_10_mib(5, 10, 10);

    OK(vrs_statistics_push(adaptor));
    assert_blocks_of_10_mib(0, 0, 0);
    change_by(10), change_by(-15);
    witness.failures_due = 1;
    assert_int_equal(vrs_allocate(adaptor, MIB, NULL, &(void *){0}), VRS_ERROR_OUT_OF_MEMORY);
    assert_null(take(0));
    vrs_statistics child = {sizeof child};
    OK(vrs_statistics_pop(adaptor, &child));
    assert_counter(child.blocks, -5, 10, 10);
    assert_blocks_of_10_mib(0, 15, 20);

    REFUSED(vrs_statistics_pop(adaptor, NULL), VRS_ERROR_INVALID_ARGUMENT, "no push");
    OK(vrs_statistics_push(adaptor)); /* which the release must not leak */
}

TEST(statistics_count_any_size_and_never_wrap)
{
    const int64_t size = INT64_C(1) << 62;
    vrs_statistics now = {sizeof now};
    OK(vrs_statistics_create(upstream, &adaptor));
    void *ptr = take(size);
    OK(vrs_statistics_get(adaptor, &now));
    assert_counter(now.bytes, size, size, size);
    take(size);
    for (int i = 0; i < 3; i++)
        vrs_deallocate(adaptor, ptr, SIZE_MAX, NULL);
    OK(vrs_statistics_get(adaptor, &now));
    assert_counter(now.bytes, INT64_MIN, INT64_MAX, INT64_MAX);
}

TEST(a_limit_counts_rounded_sizes_and_is_inclusive)
{
    void *ptr;
    OK(vrs_limiting_create(upstream, 1024, NULL, &adaptor));
    void *first = take(700);
    assert_int_equal(vrs_limiting_used_bytes(adaptor), 768);
    REFUSED(vrs_allocate(adaptor, 257, NULL, &ptr), VRS_ERROR_OUT_OF_MEMORY, "limit of 1024");
    REFUSED(vrs_allocate(adaptor, SIZE_MAX - 3, NULL, &ptr), VRS_ERROR_OUT_OF_MEMORY, "limit");
    assert_int_equal(witness.allocations, 1);
    witness.failures_due = 1;
    REFUSED(vrs_allocate(adaptor, 256, NULL, &ptr), VRS_ERROR_OUT_OF_MEMORY, "witness is full");
    take(256);

    OK(vrs_limiting_set_limit(adaptor, 256));
    assert_int_equal(vrs_limiting_limit_bytes(adaptor), 256);
    vrs_deallocate(adaptor, first, 700, NULL);
    assert_int_equal(vrs_allocate(adaptor, 1, NULL, &ptr), VRS_ERROR_OUT_OF_MEMORY);
    vrs_deallocate(adaptor, first, MIB, NULL); /* the wrong size */
    assert_int_equal(vrs_limiting_used_bytes(adaptor), 0);
}

TEST(alignment_begins_at_its_threshold)
{
    vrs_aligned_options options = {sizeof options, .threshold_bytes = 1000};
    OK(vrs_aligned_create(upstream, 4096, &options, &adaptor));
    assert_int_equal(vrs_resource_describe(adaptor)->alignment, 16);
    void *small = take(999);
    assert_int_equal(witness.asked_bytes, 999);
    void *large = take(1000);
    assert_int_equal((uintptr_t)large, witness.last_address + 4096);
    assert_int_equal(witness.asked_bytes, 1000 + 4096 - 16);

    vrs_deallocate(adaptor, large, 1000, NULL);
    assert_int_equal((uintptr_t)witness.freed, witness.last_address + 16);
    vrs_deallocate(adaptor, small, 999, NULL);
    assert_int_equal(witness.live_bytes, 0);
    REFUSED(vrs_allocate(adaptor, SIZE_MAX - 9, NULL, &large), VRS_ERROR_OUT_OF_MEMORY, "align");

    vrs_deallocate(adaptor, take(1000), 7, NULL); /* a wrong size, below the threshold */
    assert_int_equal((uintptr_t)witness.freed, witness.last_address + 16);
}

static bool retry_while_patient(void *context, size_t bytes, vrs_stream stream)
{
    assert_int_equal(bytes, 64);
    assert_ptr_equal(stream, &witness);
    vrs_set_error(VRS_ERROR_IO, "a trouble of the callback's own");
    return (*(int *)context)-- > 0;
}

TEST(a_failure_callback_retries_until_it_gives_up)
{
    void *ptr;
    int patience = 3;
    OK(vrs_failure_callback_create(upstream, retry_while_patient, &patience, &adaptor));
    witness.failures_due = 2;
    OK(vrs_allocate(adaptor, 64, &witness, &ptr));
    assert_int_equal(witness.allocations, 3);
    witness.failures_due = 5;
    REFUSED(vrs_allocate(adaptor, 64, &witness, &ptr), VRS_ERROR_OUT_OF_MEMORY, "witness is full");
    assert_int_equal(witness.allocations, 5);
}

TEST(a_prefetch_that_fails_costs_no_block)
{
    OK(vrs_prefetch_create(upstream, &adaptor));
    take(100);
    witness.prefetch_status = VRS_ERROR_RUNTIME;
    assert_non_null(take(20));
    assert_int_equal(witness.prefetched_bytes, 120);
    assert_string_equal(logged, "");
    vrs_set_log_callback(VRS_LOG_INFO, keep_message, logged);
    take(1);
    assert_non_null(strstr(logged, "was not prefetched"));
}

TEST(a_full_disk_ends_the_log_and_not_the_program)
{
    OK(vrs_logging_create(upstream, "/dev/full", NULL, &adaptor));
    assert_non_null(strstr(logged, "cannot write /dev/full: No space left"));
    errno = EDOM;
    assert_non_null(take(1));
    assert_int_equal(errno, EDOM);
    REFUSED(vrs_logging_flush(adaptor), VRS_ERROR_IO, "No space left");
}

TEST(a_double_free_of_host_memory_is_harmless)
{
    vrs_resource *host;
    OK(vrs_host_resource_create(&host));
    OK(vrs_tracking_create(host, NULL, &adaptor));
    vrs_resource_release(host);
    void *ptr = take(100);
    vrs_deallocate(adaptor, ptr, 100, NULL);
    assert_string_equal(logged, "");
    vrs_deallocate(adaptor, ptr, 100, NULL);
    assert_int_equal(vrs_tracking_misuse_count(adaptor), 1);
    assert_non_null(strstr(logged, "no live block of the host resource"));
}

static void *from_malloc(void *context, size_t bytes, vrs_stream stream)
{
    (void)stream;
    return bytes <= *(size_t *)context ? malloc(bytes) : NULL;
}

static void to_free(void *context, void *ptr, size_t bytes, vrs_stream stream)
{
    (void)stream;
    *(size_t *)context += bytes;
    free(ptr);
}

TEST(callbacks_make_a_resource)
{
    size_t room = 10;
    void *ptr;
    OK(vrs_callback_resource_create(from_malloc, to_free, &room, NULL, &adaptor));
    assert_int_equal(vrs_resource_describe(adaptor)->access, VRS_ACCESS_HOST);
    vrs_deallocate(adaptor, take(10), 10, NULL);
    assert_int_equal(room, 20);
    REFUSED(vrs_allocate(adaptor, 21, NULL, &ptr), VRS_ERROR_OUT_OF_MEMORY, "21 bytes");
}

enum {
    THREADS = 4,
    ROUNDS = 5000,
    ROOM_IN_BLOCKS = 2,
};

static atomic_size_t refusals, overruns;

static void *churn(void *unused)
{
    static atomic_int holders;
    for (int i = 0; i < ROUNDS; i++) {
        void *ptr;
        if (vrs_allocate(adaptor, 256, NULL, &ptr) != VRS_OK) {
            refusals++;
            continue;
        }
        overruns += ++holders > ROOM_IN_BLOCKS;
        sched_yield();
        holders--;
        vrs_deallocate(adaptor, ptr, 256, NULL);
    }
    return unused;
}

TEST(threads_share_a_stack_of_adaptors)
{
    vrs_resource *guarded, *aligned, *limited;
    OK(vrs_thread_safe_create(upstream, &guarded));
    OK(vrs_aligned_create(guarded, 4096, NULL, &aligned));
    OK(vrs_limiting_create(aligned, (size_t)ROOM_IN_BLOCKS * 256, NULL, &limited));
    OK(vrs_statistics_create(limited, &adaptor));
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, NULL), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    vrs_statistics counters = {sizeof counters};
    OK(vrs_statistics_get(adaptor, &counters));
    assert_int_equal(counters.blocks.total, (size_t)THREADS * ROUNDS - refusals);
    assert_int_equal(counters.blocks.total, witness.allocations);
    assert_int_equal(overruns + witness.live_bytes + vrs_limiting_used_bytes(limited), 0);
    vrs_resource_release(guarded);
    vrs_resource_release(aligned);
    vrs_resource_release(limited);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(an_adaptor_keeps_its_upstream_and_takes_after_it),
        CASE(bad_arguments_are_named),
        CASE(structs_may_be_older_or_newer_than_ours),
        CASE(statistics_count_and_nest),
        CASE(statistics_count_any_size_and_never_wrap),
        CASE(a_limit_counts_rounded_sizes_and_is_inclusive),
        CASE(alignment_begins_at_its_threshold),
        CASE(a_failure_callback_retries_until_it_gives_up),
        CASE(a_prefetch_that_fails_costs_no_block),
        CASE(a_full_disk_ends_the_log_and_not_the_program),
        CASE(a_double_free_of_host_memory_is_harmless),
        CASE(callbacks_make_a_resource),
        CASE(threads_share_a_stack_of_adaptors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
