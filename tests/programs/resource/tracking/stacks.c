/* A tracked block's stack, against libgcc's. The arguments are two libraries with the same code at
 * the same offsets, though a frame's size may differ. */
#include "rig.h"

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <unwind.h>

enum {
    MAX_DEPTH = 1024
};

static char **libraries;
static vrs_resource *top, *tracking;
static const void *const *volatile latest_stack;
static volatile int repeats = 3; /* the later ones find the stack in the memo */

struct oracle {
    size_t depth;
    uintptr_t addresses[2 * MAX_DEPTH];
};

static _Unwind_Reason_Code add_address(struct _Unwind_Context *context, void *argument)
{
    struct oracle *oracle = argument;
    oracle->addresses[oracle->depth] = _Unwind_GetIP(context);
    oracle->depth += oracle->addresses[oracle->depth] != 0;
    return oracle->depth < COUNT(oracle->addresses) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

OWN_FRAME static void witness(void)
{
    static struct oracle oracle;
    oracle.depth = 0;
    _Unwind_Backtrace(add_address, &oracle);
    void *ptr;
    next_address = (void *)0x100;
    OK(vrs_allocate(top, 1, NULL, &ptr));

    vrs_snapshot *snapshot = snapshot_of(tracking);
    const vrs_tracked_block *block = vrs_snapshot_block(snapshot, 0);
    CHECK(oracle.depth > MAX_DEPTH ? block->depth > MAX_DEPTH - 16 : block->depth == oracle.depth);
    CHECK(_Unwind_FindEnclosingFunction((void *)block->stack[0]) == (void *)witness);
    CHECK(memcmp(block->stack + 1, oracle.addresses + 1, (block->depth - 1) * sizeof ptr) == 0);
    latest_stack = block->stack;
    vrs_snapshot_destroy(snapshot);
    vrs_deallocate(top, ptr, 1, NULL);
}

static void witness_often(void)
{
    const void *const *first = NULL;
    for (int i = 0; i < repeats; i++) {
        witness();
        first = first ?: latest_stack;
        CHECK(latest_stack == first);
    }
}

static int set_up(void **state)
{
    (void)state;
    top = tracking = new_tracking(true);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    vrs_resource_release(top);
    return 0;
}

OWN_FRAME static void descend(size_t depth, size_t frame_bytes)
{
    volatile char *frame = alloca(frame_bytes);
    *frame = 0;
    if (depth)
        descend(depth - 1, frame_bytes);
    else
        witness_often();
}

TEST(stacks_of_any_depth)
{
    for (size_t depth = 0; depth < MAX_DEPTH + 500; depth = 2 * depth + 1)
        descend(depth, 16 + depth % 100);
}

/* A tail call, so that it leaves no frame. */
static vrs_status forward(void *state, size_t bytes, vrs_stream stream, void **out)
{
    return vrs_allocate(state, bytes, stream, out);
}

TEST(they_begin_outside_every_adaptor)
{
    static const vrs_resource_ops ops = {sizeof ops, forward, (void *)vrs_deallocate};
    vrs_resource *limiting, *users;
    OK(vrs_limiting_create(tracking, 1000, NULL, &limiting));
    vrs_resource_options options = {sizeof options, &ops, limiting, .upstream = limiting};
    OK(vrs_resource_create(&options, &users));
    vrs_resource_release(tracking);
    vrs_resource_release(limiting);
    top = track(users, true);
    witness_often();
    tracking = top;
    witness_often();
}

static void on_signal(int number)
{
    (void)number;
    witness_often();
}

TEST(through_a_signal_handler)
{
    latest_stack = NULL;
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
    assert_non_null(latest_stack);
}

static void *run_thread(void *depth)
{
    descend((uintptr_t)depth, 32);
    return NULL;
}

TEST(on_threads_that_come_and_go)
{
    for (uintptr_t i = 0; i < 8; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, run_thread, (void *)(i % 2)) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
    }
}

TEST(through_libraries_that_take_each_others_place)
{
    const void *const *stacks[2] = {0};
    for (int i = 0; i < 2 * repeats; i++) {
        void *library = dlopen(libraries[i % 2], RTLD_NOW);
        assert_non_null(library);
        void (*call_through)(void (*)(void)) = dlsym(library, "call_through");
        call_through(witness_often);
        stacks[i % 2] = latest_stack;
        assert_ptr_not_equal(stacks[0], stacks[1]);
        assert_int_equal(dlclose(library), 0);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    libraries = argv + 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(stacks_of_any_depth, set_up, tear_down),
        cmocka_unit_test_setup_teardown(they_begin_outside_every_adaptor, set_up, tear_down),
        cmocka_unit_test_setup_teardown(through_a_signal_handler, set_up, tear_down),
        cmocka_unit_test_setup_teardown(on_threads_that_come_and_go, set_up, tear_down),
        cmocka_unit_test_setup_teardown(through_libraries_that_take_each_others_place, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
