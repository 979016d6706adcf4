/* The sub-allocators' policies, case by case, over a double that keeps a diary of its calls. */
#include "../../unit/unit.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <vramscope/log.h>
#include <vramscope/suballocators.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define OK(call) assert_int_equal(call, VRS_OK)
#define SAYS(text, words) assert_non_null(strstr(text, words))
#define REFUSED(call, status, words) (assert_int_equal(call, status), SAYS(vrs_last_error(), words))
#define MAKE(kind, ...)     \
    OK(vrs_##kind##_create( \
        upstream, &(vrs_##kind##_options){sizeof(vrs_##kind##_options), __VA_ARGS__}, &subject))
#define USAGE(active, cached, largest)               \
    (assert_int_equal(usage().active_bytes, active), \
     assert_int_equal(usage().cached_bytes, cached), \
     assert_int_equal(usage().largest_free_bytes, largest))

/* In the diary, sizes are in KiB: +4 allocates, !4 fails to, and -4 frees. w2:1 makes stream 2 wait
 * for an event of stream 1, and s1 makes the host wait for one. */
#define DIARY(text) (assert_string_equal(device.diary, text), device.diary[0] = 0)

/* Its addresses are made up, and its segments touch. */
static struct {
    uintptr_t next_address;
    size_t held_bytes, capacity_bytes, events, messages;
    bool cannot_record, cannot_wait;
    void (*when_full)(void), (*while_waiting)(void);
    char diary[200], message[200];
} device;

static vrs_resource *upstream, *subject;

static VRS_PRINTF(1) void note(const char *format, ...)
{
    size_t length = strlen(device.diary);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(device.diary + length, sizeof device.diary - length, format, arguments);
    va_end(arguments);
}

static void call_once(void (**hook)(void))
{
    void (*function)(void) = *hook;
    *hook = NULL;
    if (function)
        function();
}

static vrs_status device_allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    (void)state, (void)stream;
    bool fits = bytes <= device.capacity_bytes - device.held_bytes;
    note("%c%zu ", fits ? '+' : '!', bytes / KIB);
    if (!fits) {
        call_once(&device.when_full);
        return vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "the double is full");
    }
    *out = (void *)device.next_address;
    device.next_address += bytes;
    device.held_bytes += bytes;
    return VRS_OK;
}

static void device_deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    (void)state, (void)ptr, (void)stream;
    note("-%zu ", bytes / KIB);
    device.held_bytes -= bytes;
}

/* An event is the number of its stream, plus one. */
static vrs_status record(void *state, vrs_stream stream, void **event)
{
    (void)state;
    if (device.cannot_record)
        return vrs_set_error(VRS_ERROR_RUNTIME, "the double cannot record");
    device.events += !*event;
    *event = (void *)((uintptr_t)stream + 1);
    return VRS_OK;
}

static vrs_status wait_for(void *state, vrs_stream stream, void *event)
{
    (void)state;
    if (device.cannot_wait)
        return vrs_set_error(VRS_ERROR_RUNTIME, "the double cannot wait");
    note("w%zu:%zu ", (size_t)stream, (size_t)event - 1);
    return VRS_OK;
}

static vrs_status synchronize(void *state, void *event)
{
    (void)state;
    if (device.cannot_wait)
        return vrs_set_error(VRS_ERROR_RUNTIME, "the double cannot wait");
    note("s%zu ", (size_t)event - 1);
    call_once(&device.while_waiting);
    return VRS_OK;
}

static void destroy_event(void *state, void *event)
{
    (void)state, (void)event;
    device.events--;
}

static void keep_message(void *context, vrs_log_level level, const char *message)
{
    (void)context, (void)level;
    snprintf(device.message, sizeof device.message, "%s", message);
    device.messages++;
}

static void open_device(size_t alignment)
{
    static const vrs_resource_ops ops = {sizeof ops, device_allocate, device_deallocate};
    static const vrs_stream_ops streams = {sizeof streams, record, wait_for, synchronize,
                                           destroy_event};
    device = (__typeof__(device)){MIB + alignment % VRS_ALIGNMENT, .capacity_bytes = MIB * MIB};
    vrs_resource_release(upstream);
    vrs_resource_options options = {sizeof options, &ops, .alignment = alignment,
                                    .stream_ops = &streams};
    OK(vrs_resource_create(&options, &upstream));
}

static int set_up(void **state)
{
    (void)state;
    vrs_set_log_callback(VRS_LOG_WARNING, keep_message, NULL);
    open_device(VRS_ALIGNMENT);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    vrs_resource_release(subject);
    subject = NULL;
    return device.held_bytes || device.events || device.messages;
}

static void *take(size_t bytes, uintptr_t stream)
{
    void *ptr;
    OK(vrs_allocate(subject, bytes, (vrs_stream)stream, &ptr));
    return ptr;
}

static vrs_status try_to_take(size_t bytes, uintptr_t stream)
{
    void *ptr;
    return vrs_allocate(subject, bytes, (vrs_stream)stream, &ptr);
}

static void give(void *ptr, size_t bytes, uintptr_t stream)
{
    vrs_deallocate(subject, ptr, bytes, (vrs_stream)stream);
}

static vrs_resource_usage usage(void)
{
    vrs_resource_usage result = {sizeof result};
    OK(vrs_resource_get_usage(subject, &result));
    return result;
}

static void on_another_thread(void *(*function)(void *))
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, function, NULL), 0);
    pthread_join(thread, NULL);
}

/* Holes of these sizes, with a live block after each. */
static void make_holes(const size_t *sizes, size_t count, void **holes)
{
    for (size_t i = 0; i < count; i++) {
        holes[i] = take(sizes[i], 0);
        take(1, 0);
    }
    for (size_t i = 0; i < count; i++)
        give(holes[i], sizes[i], 0);
}

/* ---- The pool ------------------------------------------------------------------------------- */

TEST(a_pool_takes_the_exact_best_fit_and_then_the_lowest)
{
    MAKE(pool, .initial_bytes = 64 * MIB);
    const size_t sizes[] = {MIB + 768, MIB + 256, MIB + 512, MIB + 256, 2 * MIB};
    void *holes[VRS_COUNT(sizes)];
    make_holes(sizes, VRS_COUNT(sizes), holes);
    assert_ptr_equal(take(MIB + 257, 0), holes[2]);
    assert_ptr_equal(take(MIB, 0), holes[1]);
    assert_ptr_equal(take(MIB, 0), holes[3]);
    assert_ptr_equal(take(MIB + 769, 0), holes[4]);
}

TEST(a_pool_doubles_and_halves_when_refused)
{
    MAKE(pool);
    take(16 * KIB, 0), take(16 * KIB, 0), take(32 * KIB, 0);
    DIARY("+16 +16 +32 ");
    device.capacity_bytes = 80 * KIB;
    take(KIB, 0);
    DIARY("!64 !32 +16 ");
    REFUSED(try_to_take(30 * KIB, 0), VRS_ERROR_OUT_OF_MEMORY, "the double is full");
    DIARY("!80 !40 !30 ");
    USAGE(65 * KIB, 15 * KIB, 15 * KIB);
}

TEST(a_capped_pool_takes_half_of_what_is_left_and_makes_room)
{
    MAKE(pool, .name = "scratch", .max_bytes = 64 * KIB);
    void *first = take(KIB, 1), *second = take(32 * KIB, 1);
    DIARY("+32 +32 ");
    REFUSED(try_to_take(32 * KIB, 1), VRS_ERROR_OUT_OF_MEMORY, "scratch past its limit of 65536");
    give(first, KIB, 1), give(second, 32 * KIB, 1);
    USAGE(0, 64 * KIB, 32 * KIB); /* although the segments touch */
    take(64 * KIB, 2);
    DIARY("s1 -32 -32 +64 ");
}

TEST(a_cap_counts_the_padding_of_a_misaligned_upstream)
{
    open_device(16);
    MAKE(pool, .initial_bytes = 4 * KIB, .max_bytes = 4 * KIB);
    assert_int_equal((uintptr_t)take(1, 0) % VRS_ALIGNMENT, 0);
    USAGE(256, 4 * KIB - 256 - 16, 4 * KIB - 512);
}

TEST(another_stream_waits_only_for_the_one_whose_memory_it_gets)
{
    MAKE(pool, .initial_bytes = 8 * KIB);
    void *first = take(2 * KIB, 1), *second = take(2 * KIB, 2), *third = take(4 * KIB, 3);
    DIARY("+8 s0 ");
    give(first, 2 * KIB, 1), give(second, 2 * KIB, 2), give(third, 4 * KIB, 3);
    give(take(KIB, 3), KIB, 3);
    DIARY("");
    assert_ptr_equal(take(3 * KIB, 4), third);
    DIARY("w4:3 ");
    USAGE(3 * KIB, 5 * KIB, 4 * KIB);
    assert_ptr_equal(take(4 * KIB, 3), first);
    DIARY("w3:2 w3:1 ");
}

TEST(a_trim_waits_only_for_the_segments_that_go)
{
    MAKE(pool);
    void *first = take(4 * KIB, 1), *second = take(8 * KIB, 2), *third = take(16 * KIB, 3);
    give(first, 4 * KIB, 1), give(second, 8 * KIB, 2), give(third, 16 * KIB, 3);
    DIARY("+4 +8 +16 ");
    OK(vrs_resource_trim(subject, 12 * KIB));
    DIARY("s3 -16 ");
    take(1, 1);
    OK(vrs_resource_trim(subject, 0));
    DIARY("s2 -8 ");
}

static void *held;

static void free_held(void)
{
    give(held, 4 * KIB, 1);
}

TEST(what_is_freed_during_a_trims_wait_is_not_taken_for_idle)
{
    MAKE(pool);
    held = take(4 * KIB, 1);
    give(take(8 * KIB, 1), 8 * KIB, 1);
    device.while_waiting = free_held;
    OK(vrs_resource_trim(subject, 4 * KIB));
    assert_ptr_equal(take(KIB, 2), held);
    DIARY("+4 +8 s1 -8 w2:1 ");
}

TEST(what_the_upstream_frees_while_failing_is_used)
{
    MAKE(pool);
    device.capacity_bytes = 4 * KIB;
    held = take(4 * KIB, 1);
    device.when_full = free_held;
    assert_ptr_equal(take(4 * KIB, 1), held);
}

static void *take_a_little(void *unused)
{
    take(KIB, 2);
    return unused;
}

static void wait_for_a_thread_that_grows(void)
{
    on_another_thread(take_a_little);
}

TEST(an_upstream_may_wait_for_another_thread_that_needs_a_segment)
{
    MAKE(pool);
    device.capacity_bytes = 2 * KIB;
    device.when_full = wait_for_a_thread_that_grows;
    assert_int_equal(try_to_take(4 * KIB, 1), VRS_ERROR_OUT_OF_MEMORY);
    assert_int_equal(usage().active_bytes, KIB);
}

TEST(memory_with_no_event_stays_with_its_stream_until_it_has_one)
{
    MAKE(pool, .max_bytes = 4 * KIB);
    void *ptr = take(4 * KIB, 1);
    device.cannot_record = true;
    give(ptr, 4 * KIB, 1);
    device.cannot_record = false;
    assert_int_equal(try_to_take(KIB, 2), VRS_ERROR_OUT_OF_MEMORY);
    assert_ptr_equal(take(KIB, 1), ptr);
    take(KIB, 2);
    DIARY("+4 w2:1 ");
}

TEST(a_failed_wait_gives_nothing_away)
{
    MAKE(pool);
    void *ptr = take(4 * KIB, 1);
    give(ptr, 4 * KIB, 1);
    device.cannot_wait = true;
    assert_ptr_not_equal(take(4 * KIB, 2), ptr);
    REFUSED(vrs_resource_trim(subject, 0), VRS_ERROR_RUNTIME, "cannot wait");
    device.cannot_wait = false;
    OK(vrs_resource_trim(subject, 0));
    DIARY("+4 +4 s1 -4 ");
}

TEST(short_lived_streams_leave_few_events)
{
    static void *blocks[5000];
    MAKE(pool, .initial_bytes = VRS_COUNT(blocks) * KIB);
    for (size_t i = 0; i < VRS_COUNT(blocks); i++)
        blocks[i] = take(KIB, i + 1);
    for (size_t i = 0; i < VRS_COUNT(blocks); i++)
        give(blocks[i], KIB, i + 1);
    assert_int_equal(device.events, 64);
    assert_ptr_equal(take(VRS_COUNT(blocks) * KIB, 0), blocks[0]);
}

/* ---- The others ----------------------------------------------------------------------------- */

TEST(an_arena_takes_the_first_fit)
{
    MAKE(arena);
    const size_t sizes[] = {KIB, 8 * KIB, 2 * KIB};
    void *holes[VRS_COUNT(sizes)];
    make_holes(sizes, VRS_COUNT(sizes), holes);
    assert_ptr_equal(take(2 * KIB, 0), holes[1]);
    DIARY("+1024 ");
}

TEST(streams_have_superblocks_of_their_own_until_memory_is_short)
{
    MAKE(arena, .initial_bytes = 128 * KIB, .max_bytes = 128 * KIB, .superblock_bytes = 64 * KIB);
    char *first = take(KIB, 1), *second = take(KIB, 2), *third = take(KIB, 3);
    assert_ptr_equal(second, first + 64 * KIB);
    assert_true(third == first + KIB || third == second + KIB);
    USAGE(3 * KIB, 125 * KIB, 63 * KIB);
    give(first, KIB, 1), give(second, KIB, 2), give(third, KIB, 4);
    USAGE(0, 128 * KIB, 128 * KIB);
    assert_ptr_equal(take(128 * KIB, 5), first);
}

static void *keep_a_block(void *unused)
{
    held = take(KIB, 0);
    return unused;
}

TEST(threads_have_superblocks_of_their_own_on_the_default_stream)
{
    MAKE(arena, .initial_bytes = 4 * MIB);
    char *first = take(KIB, 0);
    on_another_thread(keep_a_block);
    assert_ptr_equal(held, first + MIB);
    give(held, KIB, 0);
    USAGE(KIB, 4 * MIB - KIB, 3 * MIB);
}

TEST(short_lived_streams_share_few_arenas)
{
    MAKE(arena, .initial_bytes = 64 * MIB);
    for (uintptr_t stream = 1; stream <= 5000; stream++)
        take(1, stream);
    assert_int_equal(device.held_bytes, 64 * MIB);
}

TEST(fixed_size_gives_whole_blocks_from_whole_segments)
{
    MAKE(fixed_size, .block_bytes = 1000, .blocks_per_segment = 4);
    device.capacity_bytes = 9 * KIB;
    char *first = take(1, 0);
    assert_ptr_equal(take(1000, 0), first + KIB);
    USAGE(2 * KIB, 2 * KIB, 1000);
    REFUSED(try_to_take(1001, 0), VRS_ERROR_INVALID_ARGUMENT, "blocks of 1000");
    for (int i = 0; i < 7; i++)
        take(1, 0);
    DIARY("+4 +4 !4 !2 +1 ");
}

TEST(segments_shrink_to_an_upstreams_largest_size)
{
    MAKE(fixed_size, .block_bytes = 4 * KIB, .blocks_per_segment = 8);
    vrs_resource *fixed = subject;
    OK(vrs_pool_create(fixed, NULL, &subject));
    vrs_resource_release(fixed);
    for (int i = 0; i < 8; i++)
        take(3 * KIB, 0);
    DIARY("+32 ");
    REFUSED(try_to_take(5 * KIB, 0), VRS_ERROR_INVALID_ARGUMENT, "5120 bytes do not fit");
}

TEST(binning_reserves_little_and_passes_large_blocks_on)
{
    MAKE(binning);
    take(1, 0), take(257, 0), take(MIB / 2 + 1, 0), take(MIB, 0), take(MIB, 0);
    DIARY("+64 +64 +1024 +1024 +2048 ");
    USAGE(3 * MIB + 768, MIB + 128 * KIB - 768, MIB);
    give(take(2 * MIB, 1), 2 * MIB, 1);
    DIARY("+2048 -2048 ");
}

TEST(bins_help_each_other_when_memory_is_short)
{
    MAKE(binning, .bin_bytes = (size_t[]){32 * KIB, 1000, 16 * KIB, 1024}, .bin_count = 4);
    device.capacity_bytes = 64 * KIB;
    give(take(16 * KIB, 0), 16 * KIB, 0);
    char *large = take(32 * KIB, 0);
    DIARY("+64 !64 !32 s0 -64 +64 ");
    assert_ptr_equal(take(1, 0), large + 32 * KIB);
    give(large + 32 * KIB, 1, 0);
    USAGE(32 * KIB, 32 * KIB, 32 * KIB);
}

/* ---- Misuse --------------------------------------------------------------------------------- */

static void expect_message(const char *words)
{
    assert_int_equal(device.messages, 1);
    SAYS(device.message, words);
    device.messages = 0;
}

static void misuse(size_t bytes)
{
    char *ptr = take(bytes, 0);
    size_t active_bytes = usage().active_bytes;
    give(ptr + 256, bytes, 0);
    expect_message("has no block at");
    assert_int_equal(usage().active_bytes, active_bytes);
    give(ptr, 7, 0);
    expect_message("was freed as 7 bytes");
    give(ptr, bytes, 0);
    expect_message("freed twice");
    give(ptr, SIZE_MAX, 0);
    expect_message("freed twice");
    OK(vrs_resource_trim(subject, 0));
    USAGE(0, 0, 0);
}

TEST(bad_frees_are_logged_and_harmless)
{
    for (size_t bytes = KIB; bytes <= 4 * MIB; bytes *= 64) {
        MAKE(pool), misuse(bytes), vrs_resource_release(subject);
        MAKE(arena), misuse(bytes), vrs_resource_release(subject);
        MAKE(fixed_size, .block_bytes = bytes), misuse(bytes), vrs_resource_release(subject);
        MAKE(binning), misuse(bytes), vrs_resource_release(subject);
    }
    subject = NULL;
}

TEST(a_null_segment_is_a_lack_of_memory)
{
    MAKE(pool);
    device.next_address = 0;
    REFUSED(try_to_take(KIB, 0), VRS_ERROR_OUT_OF_MEMORY, "gave NULL for 1024 bytes");
    USAGE(0, 0, 0);
    device.held_bytes = 0;
}

TEST(bad_options_are_named)
{
    vrs_pool_options pool = {sizeof pool, .initial_bytes = 2 * MIB, .max_bytes = MIB};
    REFUSED(vrs_pool_create(upstream, &pool, &subject), VRS_ERROR_INVALID_ARGUMENT, "max_bytes");
    vrs_arena_options arena = {sizeof arena, .superblock_bytes = SIZE_MAX};
    REFUSED(vrs_arena_create(upstream, &arena, &subject), VRS_ERROR_INVALID_ARGUMENT, "superblock");
    vrs_fixed_size_options fixed = {sizeof fixed, .blocks_per_segment = SIZE_MAX / MIB};
    REFUSED(vrs_fixed_size_create(upstream, &fixed, &subject), VRS_ERROR_INVALID_ARGUMENT,
            "segment");
    vrs_binning_options bins = {sizeof bins, .bin_bytes = (size_t[]){KIB, 0}, .bin_count = 2};
    REFUSED(vrs_binning_create(upstream, &bins, &subject), VRS_ERROR_INVALID_ARGUMENT,
            "bin_bytes[1]");
    assert_null(subject);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(a_pool_takes_the_exact_best_fit_and_then_the_lowest),
        CASE(a_pool_doubles_and_halves_when_refused),
        CASE(a_capped_pool_takes_half_of_what_is_left_and_makes_room),
        CASE(a_cap_counts_the_padding_of_a_misaligned_upstream),
        CASE(another_stream_waits_only_for_the_one_whose_memory_it_gets),
        CASE(a_trim_waits_only_for_the_segments_that_go),
        CASE(what_is_freed_during_a_trims_wait_is_not_taken_for_idle),
        CASE(what_the_upstream_frees_while_failing_is_used),
        CASE(an_upstream_may_wait_for_another_thread_that_needs_a_segment),
        CASE(memory_with_no_event_stays_with_its_stream_until_it_has_one),
        CASE(a_failed_wait_gives_nothing_away),
        CASE(short_lived_streams_leave_few_events),
        CASE(an_arena_takes_the_first_fit),
        CASE(streams_have_superblocks_of_their_own_until_memory_is_short),
        CASE(threads_have_superblocks_of_their_own_on_the_default_stream),
        CASE(short_lived_streams_share_few_arenas),
        CASE(fixed_size_gives_whole_blocks_from_whole_segments),
        CASE(segments_shrink_to_an_upstreams_largest_size),
        CASE(binning_reserves_little_and_passes_large_blocks_on),
        CASE(bins_help_each_other_when_memory_is_short),
        CASE(bad_frees_are_logged_and_harmless),
        CASE(a_null_segment_is_a_lack_of_memory),
        CASE(bad_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
