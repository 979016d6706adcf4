#include "rig.h"

static vrs_status create(const struct rig *rig)
{
    vrs_placement *placement;
    vrs_status status =
        vrs_placement_create(&rig->budgets, rig->units, rig->unit_count, &placement);
    assert_true((status == VRS_OK) == !!placement);
    vrs_placement_destroy(placement);
    return status;
}

#define REFUSED(change, words)                        \
    do {                                              \
        struct rig rig;                               \
        rig_init(&rig, "pwww", 3000, 1000);           \
        OK(create(&rig));                             \
        change;                                       \
        FAILS(create(&rig), INVALID_ARGUMENT, words); \
    } while (0)

TEST(a_bad_placement_is_refused)
{
    REFUSED(rig.units[1].id = "", "unit 1 has an empty id");
    REFUSED(rig.units[1].id = NULL, "unit 1 has an empty id");
    REFUSED(rig.units[3].id = "u1", "two units have the id \"u1\"");
    REFUSED(rig.units[2].bytes = 0, "\"u2\" has no bytes");
    REFUSED(rig.units[0].tier = DISK, "\"u0\" is pinned on disk");
    REFUSED(rig.units[2].bytes = UINT64_MAX - 5, "overflow");
    REFUSED(rig.units[2].state_bytes = INT64_MAX, "overflow");
    REFUSED(rig.units[2].device = 1, "device 1, which has no budget");
    REFUSED(rig.units[2].struct_size = 0, "struct_size of unit 2");
    REFUSED(rig.units[2].tier = 3, "vrs_tier");
    REFUSED(rig.budgets.disk_bytes = 0, "disk tier, which a budget of 0 forbids");
    REFUSED(rig.budgets.disk_bytes = 2999, "the disk tier exceeds its budget of 2.93 KiB by 1 B");
    REFUSED(rig.units[1].tier = rig.units[2].tier = HOST, "the host tier exceeds");
    REFUSED(rig.device_bytes[0]--, "device 0 exceeds its budget of 2.93 KiB by 1 B");
    REFUSED(rig.units[3].state_bytes = 1, "1 B of state");
    REFUSED(rig.budgets.window_units = 3, "2.93 KiB for the window");
    REFUSED(rig.budgets.physical_semantics = VRS_PHYSICAL_UNIFIED, "in unified memory");
    REFUSED(rig.budgets.host_bytes = 0, "staging of 100 B exceeds");
}

/* A letter for each unit, which is its device's number or h or k, and then the outcome. */
static const char *chosen(const struct rig *rig)
{
    static char text[80];
    vrs_placement *placement;
    OK(vrs_placement_choose(&rig->budgets, rig->units, rig->unit_count, &placement));
    char *at = text;
    for (const vrs_unit *unit; (unit = vrs_placement_unit(placement, (size_t)(at - text)));)
        *at++ = (unit->tier == DEVICE ? "01" + unit->device : " hk" + unit->tier)[0];
    const vrs_placement_info *summary = vrs_placement_describe(placement);
    at += sprintf(at, " %s", vrs_strategy_name(summary->strategy));
    if (summary->shortfall_bytes)
        sprintf(at, " %s %zu", vrs_tier_name(summary->short_tier),
                (size_t)summary->shortfall_bytes);
    vrs_placement_destroy(placement);
    return text;
}

TEST(the_device_comes_first_then_the_host_then_disk)
{
    struct rig rig;
    rig_init(&rig, "pwwwwwp", 7000, 5000);
    assert_string_equal(chosen(&rig), "0000000 resident");
    rig.device_bytes[0] = 6999;
    assert_string_equal(chosen(&rig), "000hhh0 host_streaming");
    rig.device_bytes[0] = 4000;
    assert_string_equal(chosen(&rig), "0hhhhh0 host_streaming");
    rig.budgets.host_bytes--;
    assert_string_equal(chosen(&rig), "0hhhhk0 disk_streaming");
    rig.budgets.disk_bytes = 0;
    assert_string_equal(chosen(&rig), "0hhhhh0 none host 1");
    rig.device_bytes[0] = 3990;
    assert_string_equal(chosen(&rig), "0hhhhh0 none device 10");
    rig.budgets.host_bytes = rig.budgets.staging_bytes = 0;
    assert_string_equal(chosen(&rig), "0000000 none device 3010");
}

TEST(devices_take_runs_of_layers_with_their_state)
{
    struct rig rig;
    rig_init(&rig, "pwwwwwp", 3000, 9000);
    rig.budgets.device_count = 2;
    rig.device_bytes[1] = 4000;
    assert_string_equal(chosen(&rig), "0001111 resident");
    for (size_t i = 1; i < 6; i++)
        rig.units[i].state_bytes = 100;
    assert_string_equal(chosen(&rig), "01hhhh0 host_streaming");
    rig.units[0].tier = HOST;
    assert_string_equal(chosen(&rig), "h01hhh0 host_streaming");
}

TEST(unified_memory_counts_once)
{
    struct rig rig;
    rig_init(&rig, "pwwwww", 4100, 1 << 20);
    rig.budgets.physical_semantics = VRS_PHYSICAL_UNIFIED;
    assert_string_equal(chosen(&rig), "00kkkk disk_streaming");
    rig.units[0].tier = HOST;
    assert_string_equal(chosen(&rig), "h0kkkk disk_streaming");
    rig.budgets.disk_bytes = 0;
    assert_string_equal(chosen(&rig), "h00000 none device 2000");
}

TEST(a_checkpoint_gives_its_own_units)
{
    struct rig rig;
    vrs_placement *placement;
    size_t index;
    rig_init(&rig, "", 1 << 20, 0);
    OK(vrs_placement_choose_for_checkpoint(&rig.budgets, checkpoint, 0, &placement));
    assert_int_equal(vrs_placement_describe(placement)->total_bytes,
                     vrs_checkpoint_describe(checkpoint)->weight_bytes);
    OK(vrs_placement_find(placement, "layer 10", &index));
    assert_int_equal(index, 10);
    assert_string_equal(vrs_placement_unit(placement, index)->tensors[2], "layers.10.w2");
    FAILS(vrs_placement_find(placement, "layer 12", &index), NOT_FOUND, "layer 12");
    vrs_placement_destroy(placement);
}

int test_placement(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_placement_is_refused),
        cmocka_unit_test(the_device_comes_first_then_the_host_then_disk),
        cmocka_unit_test(devices_take_runs_of_layers_with_their_state),
        cmocka_unit_test(unified_memory_counts_once),
        cmocka_unit_test(a_checkpoint_gives_its_own_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
