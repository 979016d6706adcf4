/* Random placements and leases, beside a plain model of the documented rules. */
#include "rig.h"

struct model {
    const struct rig *rig;
    uint64_t used_at[UNITS][2], clock; /* 0 for a copy that is absent */
    size_t leases[UNITS][2];
    bool is_in_window[UNITS];
};

static void move_window(struct model *model, size_t first)
{
    memset(model->is_in_window, 0, sizeof model->is_in_window);
    for (size_t i = 0, left = model->rig->budgets.window_units; i < UNITS && left; i++)
        if (model->rig->units[(first + i) % UNITS].policy == WINDOWED) {
            model->is_in_window[(first + i) % UNITS] = true;
            left--;
        }
}

static uint64_t room_for(const struct rig *rig, size_t unit, vrs_tier tier)
{
    if (tier == HOST)
        return rig->budgets.host_bytes - (rig->is_direct ? 0 : STAGING_BYTES);
    uint64_t bytes = rig->device_bytes[rig->units[unit].device];
    for (size_t i = 0; i < UNITS; i++)
        bytes -= rig->units[i].device == rig->units[unit].device ? rig->units[i].state_bytes : 0;
    return bytes;
}

static vrs_status model_load(struct model *model, size_t unit, vrs_tier tier)
{
    const vrs_unit *units = model->rig->units;
    for (uint64_t room = room_for(model->rig, unit, tier);;) {
        uint64_t need = units[unit].bytes, pinned = 0, kept = 0, loose = 0, best = UINT64_MAX;
        size_t victim = 0;
        for (size_t i = 0; i < UNITS; i++) {
            if (!model->used_at[i][tier] ||
                (tier == DEVICE && units[i].device != units[unit].device))
                continue;
            uint64_t rank = model->used_at[i][tier] + (units[i].policy == WINDOWED ? 0 : 1 << 30);
            bool is_kept = model->leases[i][tier] || (tier == DEVICE && model->is_in_window[i]);
            uint64_t *sum = units[i].policy == PINNED && units[i].tier == tier ? &pinned
                            : is_kept                                          ? &kept
                                                                               : &loose;
            *sum += units[i].bytes;
            if (sum == &loose && rank < best) {
                best = rank;
                victim = i;
            }
        }
        if (need + pinned + kept > room)
            return need + pinned > room ? VRS_ERROR_OUT_OF_MEMORY : VRS_ERROR_BUSY;
        if (need + pinned + kept + loose <= room)
            break;
        model->used_at[victim][tier] = 0;
    }
    model->used_at[unit][tier] = ++model->clock;
    if (model->used_at[unit][HOST])
        model->used_at[unit][HOST] = ++model->clock;
    return VRS_OK;
}

static void model_prefetch(struct model *model, size_t first)
{
    for (size_t i = 0; i < UNITS && !model->rig->options.skips_prefetch; i++) {
        size_t unit = (first + i) % UNITS;
        if (model->is_in_window[unit] && !model->used_at[unit][DEVICE] &&
            model_load(model, unit, DEVICE) != VRS_OK)
            return;
    }
}

/* False if the budgets hold no placement. */
static bool draw_rig(struct rig *rig)
{
    rig_init(rig, "wwwwwwwwwwww", 1000 + random_below(9000), random_below(6000));
    rig->budgets.device_count = 1 + random_below(DEVICES);
    rig->device_bytes[1] = 1000 + random_below(5000);
    rig->budgets.window_units = 1 + random_below(3);
    rig->options.max_open_shards = random_below(3);
    rig->options.skips_prefetch = random_below(3) == 0;
    rig->is_direct = random_below(3) == 0;
    for (size_t i = 0; i < UNITS; i++) {
        rig->units[i].policy =
            (vrs_unit_policy[]){PINNED, CACHEABLE, WINDOWED}[vrs_min(random_below(8), 2)];
        rig->units[i].tier = random_below(4) ? DEVICE : HOST;
        rig->units[i].state_bytes = random_below(40);
    }
    vrs_placement *placement;
    OK(vrs_placement_choose(&rig->budgets, rig->units, UNITS, &placement));
    bool fits = vrs_placement_describe(placement)->strategy != VRS_STRATEGY_NONE;
    for (size_t i = 0; i < UNITS; i++) {
        const vrs_unit *chosen = vrs_placement_unit(placement, i);
        rig->units[i].policy = chosen->policy;
        rig->units[i].tier = chosen->tier;
        rig->units[i].device = chosen->device;
    }
    vrs_placement_destroy(placement);
    if (fits)
        OK(rig_start(rig));
    return fits;
}

static void run_beside_model(struct rig *rig, size_t *outcomes)
{
    struct model model = {rig};
    vrs_lease *leases[UNITS][2] = {0};
    size_t first = 0;
    for (size_t i = 0; i < UNITS; i++)
        if (rig->units[i].tier != DISK)
            model.used_at[i][rig->units[i].tier] = ++model.clock;
    move_window(&model, first);

    for (int step = 0; step < 60; step++) {
        model_prefetch(&model, first);
        char expected[UNITS + 1] = "";
        for (size_t i = 0; i < UNITS; i++)
            expected[i] = ".dhb"[!!model.used_at[i][DEVICE] + 2 * !!model.used_at[i][HOST]];
        assert_string_equal(whereabouts(rig), expected);

        size_t unit = random_below(UNITS);
        vrs_tier tier = random_below(4) ? DEVICE : HOST;
        for (size_t i = 0; step % 2 && i < UNITS && !model.leases[unit][tier]; i++)
            unit = (unit + 1) % UNITS;
        if (step % 2 && model.leases[unit][tier]) {
            vrs_lease_release(leases[unit][tier]);
            model.leases[unit][tier]--;
            model.used_at[unit][tier] = ++model.clock;
            continue;
        }
        if (tier == DEVICE && rig->units[unit].policy == WINDOWED)
            move_window(&model, first = unit);
        vrs_lease *lease;
        vrs_status status = vrs_residency_acquire(rig->manager, unit, tier, &lease);
        assert_int_equal(status,
                         model.used_at[unit][tier] ? VRS_OK : model_load(&model, unit, tier));
        outcomes[status]++;
        if (status == VRS_OK) {
            assert_true(has_right_bytes(rig, unit, tier, lease));
            leases[unit][tier] = lease;
            model.leases[unit][tier]++;
        }
    }
}

TEST(the_manager_follows_the_model)
{
    size_t outcomes[VRS_ERROR_BUSY + 1] = {0};
    for (int round = 0; round < 300; round++) {
        struct rig rig;
        if (draw_rig(&rig))
            run_beside_model(&rig, outcomes);
        rig_deinit(&rig);
    }
    assert_true(outcomes[VRS_OK] > 1000);
    assert_true(outcomes[VRS_ERROR_BUSY] > 100 && outcomes[VRS_ERROR_OUT_OF_MEMORY] > 20);
}

int test_random(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_manager_follows_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
