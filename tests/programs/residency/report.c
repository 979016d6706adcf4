#include "rig.h"

static vrs_static_memory planned_report(void)
{
    struct rig rig;
    vrs_placement *placement;
    vrs_static_memory report = {sizeof report};
    rig_init(&rig, "pwww", 3100, 0);
    rig.budgets.physical_semantics = VRS_PHYSICAL_UNIFIED;
    OK(vrs_placement_create(&rig.budgets, rig.units, rig.unit_count, &placement));
    OK(vrs_placement_get_static_memory(placement, &report));
    vrs_placement_destroy(placement);
    return report;
}

TEST(without_a_manager_the_current_figures_are_unavailable)
{
    vrs_static_memory report = planned_report();
    assert_int_equal(report.logical_parameter_bytes.value, 4000);
    assert_int_equal(report.planned_disk_backed_bytes.value, 3000);
    assert_int_equal(report.current_host_resident_bytes.status, VRS_UNAVAILABLE);
    assert_int_equal(report.current_device_resident_bytes.status, VRS_UNAVAILABLE);
    assert_int_equal(report.currently_cached_shards.status, VRS_UNAVAILABLE);
    assert_int_equal(report.physical_semantics, VRS_PHYSICAL_UNIFIED);
}

TEST(a_copy_owns_its_texts_and_survives_json)
{
    char source[] = "a \"quoted\"\n\\ source", *json;
    vrs_static_memory report = planned_report(), *copy, *read;
    report.currently_cached_shards =
        (vrs_observed){VRS_AVAILABLE, VRS_ESTIMATED, INT64_MAX, source};
    OK(vrs_static_memory_copy(&report, &copy));
    assert_true(vrs_static_memory_equal(&report, copy));
    source[0] = 'A';
    assert_false(vrs_static_memory_equal(&report, copy));
    OK(vrs_static_memory_to_json(copy, &json));
    OK(vrs_static_memory_from_json(json, strlen(json), &read));
    assert_true(vrs_static_memory_equal(read, copy));
    vrs_static_memory_destroy(read);
    for (size_t bytes = 0; bytes < strlen(json); bytes++)
        FAILS(vrs_static_memory_from_json(json, bytes, &read), FORMAT, "the static memory report");
    vrs_static_memory_destroy(copy);
    free(json);
}

TEST(every_field_is_compared)
{
    const vrs_static_memory report = planned_report();
    vrs_static_memory other;
    vrs_observed *figures[] = {
        &other.logical_parameter_bytes,         &other.current_host_resident_bytes,
        &other.current_device_resident_bytes,   &other.planned_disk_backed_bytes,
        &other.backend_active_allocation_bytes, &other.backend_allocator_cache_bytes,
        &other.currently_cached_shards};
    for (size_t i = 0; i < VRS_COUNT(figures); i++) {
        other = report;
        figures[i]->status = VRS_AVAILABLE;
        figures[i]->value++;
        assert_false(vrs_static_memory_equal(&report, &other));
    }
    other = report;
    other.physical_semantics = VRS_PHYSICAL_UNKNOWN;
    assert_false(vrs_static_memory_equal(&report, &other));
    other.logical_parameter_bytes.kind = 9;
    FAILS(vrs_static_memory_to_json(&other, &(char *){0}), INVALID_ARGUMENT, "logical_parameter");
}

int test_report(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_manager_the_current_figures_are_unavailable),
        cmocka_unit_test(a_copy_owns_its_texts_and_survives_json),
        cmocka_unit_test(every_field_is_compared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
