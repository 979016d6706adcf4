/* What a tracking adaptor counts, lists and complains of. */
#include "rig.h"

#include <sys/resource.h>

static void expect_text(const vrs_resource *tracking, const char *expected)
{
    char *text;
    OK(vrs_tracking_outstanding_text(tracking, &text));
    assert_string_equal(text, expected);
    free(text);
}

static void expect_one_misuse(const vrs_resource *tracking, const char *words)
{
    assert_int_equal(vrs_tracking_misuse_count(tracking), 1);
    assert_int_equal(seen.messages, 1);
    assert_int_equal(seen.level, VRS_LOG_ERROR);
    assert_non_null(strstr(seen.message, words));
}

TEST(text_is_by_ascending_address_and_is_logged_at_debug_level)
{
    vrs_resource *tracking = new_tracking(false);
    expect_text(tracking, "");
    allocate_at(tracking, 0x10000, 1);
    allocate_at(tracking, 0x9000, SIZE_MAX - 1);
    expect_text(tracking, "0x9000: 18446744073709551614 B\n0x10000: 1 B\n");
    assert_int_equal(vrs_tracking_allocated_bytes(tracking), SIZE_MAX);
    free_at(tracking, 0x9000, SIZE_MAX - 1);
    OK(vrs_tracking_log_outstanding(tracking));
    assert_int_equal(seen.messages, 0);

    keep_log(VRS_LOG_DEBUG);
    OK(vrs_tracking_log_outstanding(tracking));
    assert_int_equal(seen.level, VRS_LOG_DEBUG);
    assert_string_equal(seen.message, "0x10000: 1 B");
    free_at(tracking, 0x10000, 1);
    OK(vrs_tracking_log_outstanding(tracking));
    assert_int_equal(seen.messages, 1);
    vrs_resource_release(tracking);
}

TEST(empty_and_failed_requests_are_passed_on_and_not_tracked)
{
    vrs_resource *tracking = new_tracking(false);
    allocate_at(tracking, 0, 0);
    void *ptr;
    assert_int_equal(vrs_allocate(tracking, 8, NULL, &ptr), VRS_ERROR_OUT_OF_MEMORY);
    assert_string_equal(vrs_last_error(), "the double is full");
    assert_int_equal(seen.allocations, 2);
    free_at(tracking, 0x100, 0);
    assert_int_equal(seen.frees, 1);
    assert_int_equal(seen.messages + vrs_tracking_misuse_count(tracking), 0);
    expect_text(tracking, "");
    vrs_resource_release(tracking);
}

TEST(a_second_free_changes_nothing_and_is_passed_on)
{
    vrs_resource *tracking = new_tracking(false);
    allocate_at(tracking, 0x100, 5);
    allocate_at(tracking, 0x200, 7);
    free_at(tracking, 0x200, 7);
    free_at(tracking, 0x200, 7);
    expect_one_misuse(tracking, "0x200 is freed as 7 bytes, but is not tracked");
    assert_int_equal(seen.frees, 2);
    assert_int_equal(vrs_tracking_allocated_bytes(tracking), 5);
    vrs_resource_release(tracking);
}

TEST(a_wrong_size_gives_way_to_the_recorded_one)
{
    for (size_t wrong_bytes = 0; wrong_bytes < 12; wrong_bytes += 4) {
        vrs_resource *tracking = new_tracking(false);
        allocate_at(tracking, 0x100, 5);
        free_at(tracking, 0x100, wrong_bytes);
        expect_one_misuse(tracking, "allocated as 5");
        assert_int_equal(seen.freed_bytes, 5);
        assert_int_equal(vrs_tracking_allocated_bytes(tracking), 0);
        vrs_resource_release(tracking);
    }
}

TEST(a_block_that_is_given_twice_is_refused)
{
    vrs_resource *tracking = new_tracking(true);
    allocate_at(tracking, 0x100, 5);
    void *ptr;
    assert_int_equal(vrs_allocate(tracking, 9, NULL, &ptr), VRS_ERROR_EXISTS);
    assert_null(ptr);
    expect_one_misuse(tracking, "the double gave 0x100 for 9 bytes");
    assert_string_equal(vrs_last_error(), seen.message);
    assert_int_equal(seen.frees, 0);
    assert_int_equal(vrs_tracking_allocated_bytes(tracking), 5);
    vrs_resource_release(tracking);
}

TEST(adaptors_nest_and_snapshots_outlive_them)
{
    vrs_resource *inner = new_tracking(true), *outer = track(inner, false);
    assert_ptr_equal(vrs_resource_upstream(outer), inner);
    for (uintptr_t i = 1; i <= 15; i++)
        allocate_at(i <= 10 ? outer : inner, i << 8, 100);
    vrs_snapshot *of_inner = snapshot_of(inner), *of_outer = snapshot_of(outer);
    vrs_resource_release(outer);
    assert_int_equal(vrs_snapshot_count(of_inner), 15);
    assert_int_equal(vrs_snapshot_bytes(of_outer), 1000);
    assert_non_null(vrs_snapshot_block(of_inner, 14)->stack[0]);
    assert_int_equal(vrs_snapshot_block(of_outer, 9)->depth, 0);
    assert_null(vrs_snapshot_block(of_outer, 10));
    vrs_snapshot_destroy(of_inner);
    vrs_snapshot_destroy(of_outer);
}

TEST(wrong_arguments_are_named)
{
    vrs_resource *tracking = new_tracking(false), *other = vrs_resource_upstream(tracking), *made;
    vrs_snapshot *snapshot;
    char *text;
    assert_int_equal(vrs_tracking_allocated_bytes(other), 0);
    assert_non_null(strstr(seen.message, "vrs_tracking_allocated_bytes was given another kind"));
    vrs_status statuses[] = {vrs_tracking_create(NULL, NULL, &made),
                             vrs_tracking_create(other, &(vrs_tracking_options){0}, &made),
                             vrs_tracking_snapshot(other, &snapshot),
                             vrs_tracking_snapshot(tracking, NULL),
                             vrs_tracking_outstanding_text(NULL, &text),
                             vrs_tracking_outstanding_text(tracking, NULL),
                             vrs_tracking_log_outstanding(other),
                             vrs_snapshot_text(NULL, &text)};
    for (size_t i = 0; i < COUNT(statuses); i++)
        assert_int_equal(statuses[i], VRS_ERROR_INVALID_ARGUMENT);
    assert_true(!made && !snapshot && !text);
    vrs_resource_release(tracking);
}

TEST(random_requests_agree_with_an_array)
{
    static size_t model[60000];
    vrs_resource *tracking = new_tracking(false);
    unsigned seed = 1;
    for (size_t i = 1; i < 400000; i++) {
        size_t place = (size_t)rand_r(&seed) % COUNT(model);
        if (model[place])
            free_at(tracking, (place + 1) << 21, model[place]);
        else
            allocate_at(tracking, (place + 1) << 21, i);
        model[place] = model[place] ? 0 : i;
    }
    vrs_snapshot *snapshot = snapshot_of(tracking);
    size_t count = 0, bytes = 0;
    for (size_t place = 0; place < COUNT(model); bytes += model[place++]) {
        const vrs_tracked_block *block =
            model[place] ? vrs_snapshot_block(snapshot, count++) : NULL;
        assert_true(!block ||
                    ((uintptr_t)block->ptr == (place + 1) << 21 && block->bytes == model[place]));
    }
    assert_int_equal(vrs_snapshot_count(snapshot), count);
    assert_int_equal(vrs_tracking_allocated_bytes(tracking), bytes);
    assert_int_equal(vrs_tracking_misuse_count(tracking), 0);
    vrs_snapshot_destroy(snapshot);
    vrs_resource_release(tracking);
}

TEST(a_block_that_cannot_be_tracked_goes_back)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* a sanitizer needs mappings of its own */
#endif
    vrs_resource *tracking = new_tracking(false);
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max}) == 0);
    size_t count = 0;
    void *ptr;
    vrs_status status;
    do
        next_address = (void *)(++count << 8);
    while ((status = vrs_allocate(tracking, 1, NULL, &ptr)) == VRS_OK && count < 1000000);
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    assert_int_equal(status, VRS_ERROR_OUT_OF_MEMORY);
    assert_null(ptr);
    assert_int_equal(seen.frees, 1);
    assert_int_equal(vrs_tracking_allocated_bytes(tracking), count - 1);
    allocate_at(tracking, count << 8, 1);
    vrs_resource_release(tracking);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_by_ascending_address_and_is_logged_at_debug_level),
        cmocka_unit_test(empty_and_failed_requests_are_passed_on_and_not_tracked),
        cmocka_unit_test(a_second_free_changes_nothing_and_is_passed_on),
        cmocka_unit_test(a_wrong_size_gives_way_to_the_recorded_one),
        cmocka_unit_test(a_block_that_is_given_twice_is_refused),
        cmocka_unit_test(adaptors_nest_and_snapshots_outlive_them),
        cmocka_unit_test(wrong_arguments_are_named),
        cmocka_unit_test(random_requests_agree_with_an_array),
        cmocka_unit_test(a_block_that_cannot_be_tracked_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
