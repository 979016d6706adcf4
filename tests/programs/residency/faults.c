#include "rig.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

TEST(a_resource_that_refuses_causes_evictions_and_then_an_error)
{
    struct rig rig;
    rig_init(&rig, "pccc", 4000, 0);
    rig.devices[0].capacity_bytes = 999;
    FAILS(rig_start(&rig), OUT_OF_MEMORY, "cannot load unit \"u0\" into device 0: the double");
    rig.devices[0].capacity_bytes = 2000;
    OK(rig_start(&rig));
    OK(touch(&rig, 1, DEVICE));
    OK(touch(&rig, 2, DEVICE));
    assert_string_equal(whereabouts(&rig), "d.d.");
    rig.devices[0].capacity_bytes = 1000;
    FAILS(touch(&rig, 3, DEVICE), OUT_OF_MEMORY, "the double is full");
    assert_string_equal(whereabouts(&rig), "d...");
    rig.devices[0].capacity_bytes = 0;
    OK(touch(&rig, 3, DEVICE));
    rig_deinit(&rig);
}

TEST(a_failed_prefetch_is_told_once_and_tried_again)
{
    struct rig rig;
    rig_init(&rig, "www", 2000, 0);
    rig.uploads_fail = true;
    OK(rig_start(&rig));
    FAILS(vrs_residency_wait(rig.manager), RUNTIME, "\"u0\" into device 0: the bus of device 0");
    assert_string_equal(whereabouts(&rig), "...");
    rig.uploads_fail = false;
    OK(touch(&rig, 0, DEVICE));
    assert_string_equal(whereabouts(&rig), "dd.");
    rig_deinit(&rig);
}

TEST(a_shard_that_changes_fails_only_its_own_units)
{
    for (int is_direct = 0; is_direct < 2; is_direct++) {
        struct rig rig;
        rig_init(&rig, "ccccc", 1000, 0);
        rig.is_direct = is_direct;
        OK(rig_start(&rig));
        OK(touch(&rig, 0, DEVICE));
        OK(vrs_residency_trim(rig.manager, DEVICE));
        assert_int_equal(truncate(shard_path(0), 700) | truncate(shard_path(1), 0), 0);
        assert_int_equal(unlink(shard_path(2)), 0);
        assert_int_equal(utimensat(AT_FDCWD, shard_path(3), (struct timespec[2]){0}, 0), 0);
        FAILS(touch(&rig, 0, DEVICE), FORMAT, "now has 700");
        FAILS(touch(&rig, 1, DEVICE), FORMAT, "part1.safetensors had");
        FAILS(touch(&rig, 2, DEVICE), IO, "No such file");
        FAILS(touch(&rig, 3, DEVICE), FORMAT, "modified while in use");
        OK(touch(&rig, 4, DEVICE));
        assert_string_equal(whereabouts(&rig), "....d");
        rig_deinit(&rig);
        make_checkpoint();
    }
}

static vrs_status use_everything(struct rig *rig)
{
    vrs_placement *placement = NULL;
    vrs_static_memory report = {sizeof report}, *copy = NULL, *read = NULL;
    char *json = NULL;
    vrs_status status =
        vrs_placement_choose_for_checkpoint(&rig->budgets, checkpoint, 0, &placement);
    status = status ?: rig_start(rig) ?: touch(rig, 3, DEVICE);
    status = status ?: vrs_residency_get_static_memory(rig->manager, &report);
    status = status ?: vrs_static_memory_copy(&report, &copy);
    status = status ?: vrs_static_memory_to_json(copy, &json);
    status = status ?: vrs_static_memory_from_json(json, strlen(json), &read);
    assert_true(status != VRS_OK || vrs_static_memory_equal(read, &report));
    vrs_static_memory_destroy(read);
    vrs_static_memory_destroy(copy);
    vrs_placement_destroy(placement);
    free(json);
    return status;
}

TEST(each_allocation_may_fail)
{
    size_t failures = 0;
    for (bool has_failed = true; has_failed; failures += has_failed) {
        struct rig rig;
        rig_init(&rig, "pwww", 3000, 0);
        allocations_until_failure = failures + 1;
        vrs_status status = use_everything(&rig);
        has_failed = !allocations_until_failure;
        allocations_until_failure = 0;
        assert_int_equal(status, has_failed ? VRS_ERROR_OUT_OF_MEMORY : VRS_OK);
        rig_deinit(&rig);
    }
    assert_true(failures > 10);
}

int test_faults(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resource_that_refuses_causes_evictions_and_then_an_error),
        cmocka_unit_test(a_failed_prefetch_is_told_once_and_tried_again),
        cmocka_unit_test(a_shard_that_changes_fails_only_its_own_units),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
