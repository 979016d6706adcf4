#include "rig.h"

#include <pthread.h>
#include <sched.h>

enum {
    THREADS = 4,
    STEPS = 600,
};

struct worker {
    struct rig *rig;
    unsigned seed;
    size_t leases, faults; /* cmocka's assertions are for the main thread */
};

static bool is_within_budgets(const struct rig *rig)
{
    vrs_static_memory report = {sizeof report};
    if (vrs_residency_get_static_memory(rig->manager, &report) != VRS_OK)
        return false;
    uint64_t device = (uint64_t)report.current_device_resident_bytes.value;
    uint64_t host = (uint64_t)report.current_host_resident_bytes.value;
    bool is_unified = report.physical_semantics == VRS_PHYSICAL_UNIFIED;
    return device + (is_unified ? host : 0) <= rig->device_bytes[0] &&
           host <= rig->budgets.host_bytes && report.currently_cached_shards.value <= 1;
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct rig *rig = worker->rig;
    for (int step = 0; step < STEPS; step++) {
        size_t unit = (size_t)rand_r(&worker->seed) % UNITS;
        vrs_tier tier = rand_r(&worker->seed) % 4 ? DEVICE : HOST;
        vrs_lease *lease;
        vrs_status status = vrs_residency_acquire(rig->manager, unit, tier, &lease);
        worker->faults += !is_within_budgets(rig);
        if (step % 50 == 0)
            vrs_residency_trim(rig->manager, tier);
        if (step % 70 == 0)
            vrs_residency_wait(rig->manager);
        if (status == VRS_OK)
            worker->faults += !has_right_bytes(rig, unit, tier, lease);
        else
            worker->faults += status != VRS_ERROR_BUSY && !(rig->devices[0].capacity_bytes &&
                                                            status == VRS_ERROR_OUT_OF_MEMORY);
        worker->leases += status == VRS_OK;
        vrs_lease_release(lease);
    }
    return NULL;
}

static void run_workers(struct rig *rig)
{
    pthread_t threads[THREADS];
    struct worker workers[THREADS];
    size_t leases = 0, faults = 0;
    for (unsigned i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){rig, i};
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        leases += workers[i].leases;
        faults += workers[i].faults;
    }
    assert_int_equal(faults, 0);
    assert_true(leases > STEPS / 20);
}

TEST(threads_get_the_right_bytes_within_the_budgets)
{
    for (int variant = 0; variant < 8; variant++) {
        struct rig rig;
        rig_init(&rig, "pwwwcwwcwwcc", 7600, 3000);
        rig.units[2].tier = rig.units[4].tier = variant & 1 ? DISK : HOST;
        rig.budgets.physical_semantics = variant & 1 ? VRS_PHYSICAL_UNIFIED : VRS_PHYSICAL_UNKNOWN;
        rig.is_direct = variant & 2;
        rig.devices[0].capacity_bytes = variant & 4 ? 5000 : 0;
        rig.options.max_open_shards = 1;
        OK(rig_start(&rig));
        run_workers(&rig);
        vrs_residency_wait(rig.manager);
        assert_non_null(strchr("db", whereabouts(&rig)[0]));
        vrs_residency_counters counters = counters_of(&rig);
        assert_int_equal(counters.hits + counters.stalls + counters.misses, THREADS * STEPS);
        rig_deinit(&rig);
    }
}

TEST(it_may_be_destroyed_while_it_prefetches)
{
    for (size_t round = 0; round < 100; round++) {
        struct rig rig;
        rig_init(&rig, "wwwwww", 4000, 0);
        rig.budgets.window_units = 4;
        OK(rig_start(&rig));
        OK(touch(&rig, round % 6, DEVICE));
        rig_deinit(&rig);
    }
}

static void *resume_uploads_after_a_refusal(void *context)
{
    struct rig *rig = context;
    while (!rig->devices[0].refusals)
        sched_yield();
    rig->uploads_stall = false;
    return NULL;
}

TEST(a_refused_lease_gets_the_room_of_a_prefetch_that_the_window_has_left)
{
    struct rig rig;
    vrs_lease *held;
    pthread_t thread;
    rig_init(&rig, "wwwwww", 4000, 0);
    rig.devices[0].capacity_bytes = 2000;
    OK(rig_start(&rig));
    OK(vrs_residency_wait(rig.manager));
    rig.uploads_stall = true;
    OK(vrs_residency_acquire(rig.manager, 1, DEVICE, &held));
    while (!rig.is_stalled)
        sched_yield();
    rig.devices[0].refusals = 0;
    assert_int_equal(pthread_create(&thread, NULL, resume_uploads_after_a_refusal, &rig), 0);
    vrs_status status = touch(&rig, 4, DEVICE);
    pthread_join(thread, NULL);
    OK(status);
    rig_deinit(&rig);
}

int test_threads(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_get_the_right_bytes_within_the_budgets),
        cmocka_unit_test(it_may_be_destroyed_while_it_prefetches),
        cmocka_unit_test(a_refused_lease_gets_the_room_of_a_prefetch_that_the_window_has_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
