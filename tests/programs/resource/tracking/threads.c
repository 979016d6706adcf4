/* A tracking adaptor that several threads use at once. */
#include "rig.h"

#include <pthread.h>
#include <sys/wait.h>

enum {
    THREADS = 3,
    BLOCK_BYTES = 64,
    ROUNDS = 20000,
    FORKS = 20,
};

static vrs_resource *tracking;
static pthread_t threads[THREADS];
static atomic_bool should_stop;
static atomic_size_t started;

static void start(vrs_resource *resource, void *(*run)(void *))
{
    tracking = resource;
    should_stop = false;
    started = 0;
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, run, (void *)i) == 0);
}

static void finish(size_t left_bytes)
{
    should_stop = true;
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    assert_int_equal(vrs_tracking_allocated_bytes(tracking), left_bytes);
    assert_int_equal(vrs_tracking_misuse_count(tracking), 0);
}

/* Each frees what another has left, so addresses come round again at once. */
static _Atomic(void *) boxes[512];

static void *swap_blocks(void *number)
{
    unsigned seed = (unsigned)(uintptr_t)number;
    for (size_t i = 0; i < ROUNDS; i++) {
        void *ptr;
        OK(vrs_allocate(tracking, BLOCK_BYTES, NULL, &ptr));
        ptr = atomic_exchange(&boxes[(size_t)rand_r(&seed) % COUNT(boxes)], ptr);
        vrs_deallocate(tracking, ptr, BLOCK_BYTES, NULL);
    }
    return NULL;
}

TEST(blocks_are_freed_on_other_threads)
{
    vrs_resource *host;
    OK(vrs_host_resource_create(&host));
    start(track(host, true), swap_blocks);
    char *text;
    OK(vrs_tracking_outstanding_text(tracking, &text));
    free(text);
    finish(COUNT(boxes) * BLOCK_BYTES);
    for (size_t i = 0; i < COUNT(boxes); i++)
        vrs_deallocate(tracking, boxes[i], BLOCK_BYTES, NULL);
    assert_int_equal(vrs_tracking_allocated_bytes(tracking), 0);
    vrs_resource_release(tracking);
}

/* At every moment it has one block, or two that are neighbours. */
static void *step_along(void *number)
{
    uintptr_t address = ((uintptr_t)number + 1) << 40;
    allocate_at(tracking, address, 1);
    for (started++; !should_stop; address++) {
        allocate_at(tracking, address + 1, 1);
        free_at(tracking, address, 1);
    }
    return NULL;
}

static void check_moment(void)
{
    vrs_snapshot *snapshot = snapshot_of(tracking);
    size_t runs = 0, bytes = vrs_tracking_allocated_bytes(tracking);
    uintptr_t previous = 0;
    for (size_t i = 0; i < vrs_snapshot_count(snapshot); i++) {
        uintptr_t address = (uintptr_t)vrs_snapshot_block(snapshot, i)->ptr;
        runs += address != previous + 1;
        previous = address;
    }
    CHECK(runs == THREADS && vrs_snapshot_count(snapshot) <= (size_t)2 * THREADS);
    CHECK(bytes >= THREADS && bytes <= (size_t)2 * THREADS);
    vrs_snapshot_destroy(snapshot);
}

static void start_stepping(void)
{
    start(new_tracking(true), step_along);
    while (started < THREADS)
        sched_yield();
}

TEST(a_snapshot_and_the_total_are_of_one_moment)
{
    start_stepping();
    for (size_t i = 0; i < 200; i++)
        check_moment();
    finish(THREADS);
    vrs_resource_release(tracking);
}

TEST(a_forked_child_goes_on_tracking)
{
    start_stepping();
    for (size_t i = 0; i < FORKS; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            check_moment();
            allocate_at(tracking, 0x100, 1);
            _exit(vrs_snapshot_block(snapshot_of(tracking), 0)->depth ? 0 : 1);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    finish(THREADS);
    vrs_resource_release(tracking);
}

static void *fill(void *number)
{
    for (uintptr_t i = 0; i < ROUNDS; i++)
        allocate_at(tracking, ((uintptr_t)number + 1) << 40 | i << 8, 1);
    return NULL;
}

TEST(the_table_grows_under_all_of_them)
{
    start(new_tracking(false), fill);
    finish((size_t)THREADS * ROUNDS);
    vrs_resource_release(tracking);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_freed_on_other_threads),
        cmocka_unit_test(a_snapshot_and_the_total_are_of_one_moment),
        cmocka_unit_test(a_forked_child_goes_on_tracking),
        cmocka_unit_test(the_table_grows_under_all_of_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
