#include "rig.h"

#include <sched.h>

TEST(the_window_is_prefetched_and_wraps_round)
{
    struct rig rig;
    rig_init(&rig, "pwwww", 3000, 1000);
    rig.units[2].tier = HOST;
    OK(rig_start(&rig));
    assert_string_equal(whereabouts(&rig), "ddb..");
    const char *expected[] = {"ddb..", "d.bd.", "d.hdd", "ddh.d"};
    for (size_t i = 0; i < 4; i++) {
        OK(touch(&rig, i + 1, DEVICE));
        assert_string_equal(whereabouts(&rig), expected[i]);
    }
    vrs_residency_counters counters = counters_of(&rig);
    assert_int_equal(counters.hits, 4);
    assert_int_equal(counters.prefetches, 5);
    assert_int_equal(counters.evictions, 3);
    assert_int_equal(counters.disk_read_bytes, 6000); /* one of the five came from the host */
    rig_deinit(&rig);
}

TEST(a_prefetch_waits_for_the_lease_that_holds_its_room)
{
    struct rig rig;
    vrs_lease *first, *second;
    rig_init(&rig, "wwww", 2000, 0);
    OK(rig_start(&rig));
    OK(vrs_residency_acquire(rig.manager, 0, DEVICE, &first));
    OK(vrs_residency_acquire(rig.manager, 1, DEVICE, &second));
    assert_string_equal(whereabouts(&rig), "dd..");
    vrs_lease_release(first);
    assert_string_equal(whereabouts(&rig), ".dd.");
    FAILS(vrs_lease_tensor(second, "layers.0.w0", &(void *){0}, NULL), NOT_FOUND, "has no tensor");
    rig_deinit(&rig);
}

TEST(a_load_under_way_counts_and_blocks_nobody)
{
    struct rig rig;
    rig_init(&rig, "pwww", 3000, 0);
    OK(rig_start(&rig));
    OK(vrs_residency_wait(rig.manager));
    rig.uploads_stall = true;
    OK(touch(&rig, 2, DEVICE));
    while (!rig.is_stalled)
        sched_yield();
    vrs_static_memory report = {sizeof report};
    vrs_unit_state unit = {sizeof unit};
    OK(vrs_residency_get_static_memory(rig.manager, &report));
    OK(vrs_residency_get_unit_state(rig.manager, 3, &unit));
    assert_int_equal(report.current_device_resident_bytes.value, 3000);
    assert_int_equal(report.current_host_resident_bytes.value, STAGING_BYTES);
    assert_int_equal(report.backend_active_allocation_bytes.status, VRS_UNSUPPORTED);
    assert_true(unit.is_in_window && !unit.is_on_device);
    OK(touch(&rig, 0, DEVICE));
    rig.uploads_stall = false;
    OK(touch(&rig, 3, DEVICE));
    rig_deinit(&rig);
}

TEST(the_least_recently_used_shard_is_closed)
{
    struct rig rig;
    rig_init(&rig, "cccccc", 1000, 0);
    OK(rig_start(&rig));
    for (const char *unit = "01230401"; *unit; unit++)
        OK(touch(&rig, (size_t)(*unit - '0'), DEVICE));
    assert_int_equal(counters_of(&rig).shard_opens, 6);
    assert_string_equal(whereabouts(&rig), ".d....");
    rig_deinit(&rig);
}

TEST(unified_memory_is_one_budget)
{
    struct rig rig;
    vrs_lease *leases[2];
    rig_init(&rig, "cccc", 2100, 5000);
    rig.budgets.physical_semantics = VRS_PHYSICAL_UNIFIED;
    OK(rig_start(&rig));
    OK(touch(&rig, 0, DEVICE));
    OK(vrs_residency_acquire(rig.manager, 1, DEVICE, &leases[0]));
    OK(vrs_residency_acquire(rig.manager, 2, HOST, &leases[1]));
    assert_string_equal(whereabouts(&rig), ".dh.");
    FAILS(touch(&rig, 3, HOST), BUSY, "unified memory");
    vrs_lease_release(leases[1]);
    OK(touch(&rig, 3, DEVICE));
    assert_string_equal(whereabouts(&rig), ".d.d");
    rig_deinit(&rig);
}

TEST(what_cannot_work_is_refused_at_the_start)
{
    struct rig rig;
    rig_init(&rig, "pw", 2001, 0);
    rig.units[1].bytes++;
    FAILS(rig_start(&rig), INVALID_ARGUMENT, "have 1,001 bytes, but its tensors have 1,000");
    rig.units[1].tensors = (const char *[]){"layers.1.w0", "nonesuch", "layers.1.w0"};
    FAILS(rig_start(&rig), NOT_FOUND, "nonesuch");
    rig.units[1].tensors = (const char *[]){"layers.1.w0", "layers.1.w1", "layers.1.w0"};
    FAILS(rig_start(&rig), INVALID_ARGUMENT, "twice");
    rig.unit_count = 1;
    rig.budgets.host_bytes = rig.budgets.staging_bytes = 0;
    FAILS(rig_start(&rig), INVALID_ARGUMENT, "Set `staging_bytes`");
    rig.options.upload = NULL;
    FAILS(rig_start(&rig), INVALID_ARGUMENT, "`upload`");
    rig_deinit(&rig);
}

int test_rules(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_is_prefetched_and_wraps_round),
        cmocka_unit_test(a_prefetch_waits_for_the_lease_that_holds_its_room),
        cmocka_unit_test(a_load_under_way_counts_and_blocks_nobody),
        cmocka_unit_test(the_least_recently_used_shard_is_closed),
        cmocka_unit_test(unified_memory_is_one_budget),
        cmocka_unit_test(what_cannot_work_is_refused_at_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
