/* The planner's rules and errors, case by case. */
#include "engine.h"
#include "watch.h"

#include <stdlib.h>

static vrs_graph *g;
static vrs_plan *plan;
static struct watch watch;
static const float four[] = {1, 2, 3, 4};
static const void *const fours[] = {four, four};

static void begin(void)
{
    vrs_graph_destroy(g);
    assert_ok(vrs_graph_create(&g));
}

static int set_up(void **state __attribute__((unused)))
{
    begin();
    watch_init(&watch);
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    vrs_plan_destroy(plan);
    vrs_graph_destroy(g);
    plan = NULL;
    g = NULL;
    watch_deinit(&watch);
    return 0;
}

#define INPUT(...) vrs_graph_input(g, VRS_LAYOUT(__VA_ARGS__))
#define SHAPE(...) VRS_COUNT(((uint64_t[]){__VA_ARGS__})), ((uint64_t[]){__VA_ARGS__})

static vrs_slot add(vrs_slot a, vrs_slot b)
{
    return vrs_graph_binary(g, ADD, a, b);
}

static vrs_slot times(vrs_slot x, double factor)
{
    return vrs_graph_scalar(g, MULTIPLY, x, factor);
}

static vrs_slot sum(vrs_slot x)
{
    return vrs_graph_reduce(g, SUM, x, 1, true);
}

/* Plans the graph, and begins another. */
static void finish(vrs_slot output)
{
    vrs_plan_destroy(plan);
    vrs_graph_output(g, output);
    assert_ok(vrs_plan_create(g, &plan));
    begin();
}

static void expect_now(uint64_t peak_bytes, uint64_t output_bytes, size_t count,
                       const uint64_t *sizes)
{
    vrs_plan_metrics *metrics;
    assert_ok(vrs_plan_get_metrics(plan, &metrics));
    assert_int_equal(metrics->total_number_of_allocations, count);
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < count; total_bytes += sizes[i++])
        assert_int_equal(metrics->allocated_buffers_size[i], sizes[i]);
    assert_int_equal(metrics->total_memory_allocated, total_bytes);
    assert_int_equal(metrics->peak_memory_usage, peak_bytes);
    assert_int_equal(metrics->output_memory_usage, output_bytes);
    vrs_plan_metrics_destroy(metrics);
}

static void expect(vrs_slot output, uint64_t peak_bytes, uint64_t output_bytes, size_t count,
                   const uint64_t *sizes)
{
    finish(output);
    expect_now(peak_bytes, output_bytes, count, sizes);
}

static void expect_message(vrs_status status, const char *text)
{
    assert_int_equal(status, VRS_ERROR_INVALID_ARGUMENT);
    if (!strstr(vrs_last_error(), text))
        fail_msg("\"%s\" lacks \"%s\"", vrs_last_error(), text);
}

static void expect_error(vrs_slot slot, const char *text)
{
    assert_int_equal(slot, VRS_NO_SLOT);
    vrs_graph_output(g, add(slot, INPUT(VRS_F32, 1))); /* the first error stays */
    vrs_plan *none;
    expect_message(vrs_plan_create(g, &none), text);
    assert_null(none);
    begin();
}

/* The first element of the first output, for inputs of {1, 2, 3, 4}. */
static double run(size_t input_count)
{
    vrs_run_options options = watch_options(&watch, input_count, fours);
    vrs_plan_result *result = watch_run(&watch, plan, &options);
    double first = load(vrs_plan_result_output(result, 0), 0);
    vrs_plan_result_destroy(result);
    return first;
}

TEST(the_table_of_the_manual)
{
    expect(vrs_graph_scalar(g, ADD, times(INPUT(VRS_F64, 4), 2), 1), 32, 32, SHAPE(32));

    vrs_slot a = INPUT(VRS_F32, 4), b = INPUT(VRS_F32, 4);
    expect(vrs_graph_binary(g, SUBTRACT, add(a, b), b), 16, 16, SHAPE(16));

    vrs_slot s = INPUT(VRS_F32, 4), t = add(s, s);
    expect(add(t, t), 32, 16, SHAPE(16, 16));

    s = INPUT(VRS_F32, 4);
    expect(vrs_graph_scalar(g, ADD, times(add(s, s), 0.5), 1), 16, 16, SHAPE(16));
    assert_true(run(1) == 2);
    assert_int_equal(watch.steps, 2);

    a = vrs_graph_broadcast(g, INPUT(VRS_F64, 1, 3), SHAPE(2, 3));
    expect(vrs_graph_matmul(g, 0, a, INPUT(VRS_F64, 3, 2)), 32, 32, SHAPE(32));
}

TEST(an_output_that_is_a_view_has_its_size)
{
    expect(vrs_graph_slice(g, times(INPUT(VRS_F32, 4), 2), 0, 1, 2, 1), 16, 8, SHAPE(16));
    expect(vrs_graph_reshape(g, INPUT(VRS_F32, 4), SHAPE(2, 2)), 0, 16, 0, NULL);
}

TEST(a_step_that_allocates_nothing_still_frees)
{
    vrs_slot x = INPUT(VRS_F32, 4), a = times(x, 2), both = add(a, times(x, 3));
    expect(add(both, INPUT(VRS_F32, 2, 4)), 48, 32, SHAPE(16, 16, 32));
}

TEST(some_operands_are_not_overwritten)
{
    vrs_slot t = times(INPUT(VRS_F32, 2, 2), 2);
    expect(add(t, vrs_graph_transpose(g, t, 2, NULL)), 32, 16, SHAPE(16, 16));
    t = times(INPUT(VRS_F32, 2, 2), 2);
    expect(times(vrs_graph_transpose(g, t, 2, NULL), 2), 32, 16, SHAPE(16, 16));
    t = vrs_graph_output(g, times(INPUT(VRS_F32, 4), 2));
    expect(times(t, 2), 32, 32, SHAPE(16, 16));
    t = times(INPUT(VRS_F32, 2, 2), 2);
    expect(vrs_graph_matmul(g, 0, t, INPUT(VRS_F32, 2, 2)), 32, 16, SHAPE(16, 16));
    expect(sum(times(INPUT(VRS_F32, 1), 2)), 8, 4, SHAPE(4, 4));

    t = times(INPUT(VRS_F32, 2, 2), 2);
    expect(times(vrs_graph_reshape(g, t, SHAPE(4)), 2), 16, 16, SHAPE(16));
}

TEST(a_dead_buffer_is_held_for_reuse_but_not_in_an_arena)
{
    vrs_slot x = INPUT(VRS_F32, 4), small = sum(times(x, 2));
    vrs_slot wide = add(small, INPUT(VRS_F32, 100));
    expect(add(x, sum(wide)), 420, 16, SHAPE(16, 4, 400));
    vrs_plan_arena arena = {sizeof arena};
    assert_ok(vrs_plan_get_arena(plan, 4, &arena));
    assert_int_equal(arena.lower_bound_bytes, 404);
    assert_int_equal(arena.arena_bytes, 404);
}

TEST(a_reshape_copies_only_if_strides_cannot_express_it)
{
    vrs_slot t = vrs_graph_transpose(g, INPUT(VRS_F32, 4, 6), 2, NULL);
    expect(vrs_graph_reshape(g, t, SHAPE(2, 3, 1, 2, 2)), 0, 96, 0, NULL);
    t = vrs_graph_transpose(g, INPUT(VRS_F32, 4, 6), 2, NULL);
    expect(vrs_graph_reshape(g, t, SHAPE(24)), 96, 96, SHAPE(96));
}

TEST(small_types_are_packed_and_empty_tensors_take_nothing)
{
    expect(times(INPUT(VRS_I4, 5), 2), 3, 3, SHAPE(3));
    expect(times(INPUT(VRS_F6, 4), 2), 3, 3, SHAPE(3));
    expect(times(INPUT(VRS_F32, 3, 0), 2), 0, 0, 0, NULL);
}

TEST(a_workspace_lasts_one_step)
{
    vrs_slot x = INPUT(VRS_F32, 4);
    vrs_opaque opaque = {sizeof opaque, REVERSE, 1, &x, 1, VRS_LAYOUT(VRS_F32, 4), 100};
    expect(sum(vrs_graph_opaque(g, &opaque)), 116, 4, SHAPE(16, 100, 4));
}

TEST(a_filled_cache_and_the_work_behind_it_count_nothing)
{
    vrs_slot x = INPUT(VRS_F32, 4), cache = vrs_graph_cache(g, sum(times(x, 2)));
    expect(add(x, cache), 20, 16, SHAPE(16, 4));
    vrs_plan_metrics *first, *copy, *second;
    assert_ok(vrs_plan_get_metrics(plan, &first));
    assert_ok(vrs_plan_metrics_copy(first, &copy));
    vrs_plan_metrics_destroy(first);

    assert_true(run(1) == 21 && vrs_plan_is_cached(plan, cache));
    expect_now(16, 16, SHAPE(16));
    assert_true(run(1) == 21 && watch.steps == 1);
    assert_ok(vrs_plan_get_metrics(plan, &second));
    assert_false(vrs_plan_metrics_equal(copy, second));
    vrs_plan_metrics_destroy(second);

    expect_message(vrs_plan_clear_cache(plan, x), "did not come from vrs_graph_cache");
    vrs_plan_clear_caches(plan);
    assert_ok(vrs_plan_get_metrics(plan, &second));
    assert_true(vrs_plan_metrics_equal(copy, second));

    char text[256];
    FILE *out = fmemopen(text, sizeof text, "w");
    vrs_plan_metrics_print(copy, out);
    fclose(out);
    assert_string_equal(text, "peak_memory_usage: 20\ntotal_number_of_allocations: 2\n"
                              "allocated_buffers_size: [16, 4]\ntotal_memory_allocated: 20\n"
                              "output_memory_usage: 16\n");
    vrs_plan_metrics_destroy(copy);
    vrs_plan_metrics_destroy(second);
}

TEST(a_nested_plan_adds_its_list_and_its_peak)
{
    vrs_slot s = INPUT(VRS_F32, 4), t = add(s, s);
    finish(vrs_graph_cache(g, add(t, t)));
    vrs_slot x = times(INPUT(VRS_F32, 4), 3);
    expect(add(vrs_graph_call(g, plan, 1, &x), x), 48, 16, SHAPE(16, 16, 16));
    assert_true(run(1) == 15);
    expect_now(16, 16, SHAPE(16));
    vrs_plan_clear_caches(plan);
    expect_now(48, 16, SHAPE(16, 16, 16));
}

TEST(a_result_outlives_its_cache_and_its_plan)
{
    finish(vrs_graph_cache(g, times(INPUT(VRS_F32, 4), 2)));
    vrs_run_options options = watch_options(&watch, 1, fours);
    vrs_plan_result *result = watch_run(&watch, plan, &options);
    finish(INPUT(VRS_F32, 4));
    assert_true(load(vrs_plan_result_output(result, 0), 3) == 8);
    assert_null(vrs_plan_result_output(result, 1));
    vrs_plan_result_destroy(result);
}

TEST(a_run_in_the_callers_arena_needs_no_resource)
{
    vrs_slot s = INPUT(VRS_F32, 4), t = add(s, s);
    finish(add(t, t));
    float memory[8];
    vrs_run_options options = {sizeof options,
                               .step = compute,
                               .input_count = 1,
                               .inputs = fours,
                               .flags = VRS_RUN_IN_ARENA,
                               .alignment = 4,
                               .arena = memory,
                               .arena_bytes = sizeof memory};
    vrs_plan_result *result;
    assert_ok(vrs_plan_run(plan, &options, &result));
    assert_true(load(vrs_plan_result_output(result, 0), 3) == 16);
    vrs_plan_result_destroy(result);

    options.arena_bytes--;
    expect_message(vrs_plan_run(plan, &options, &result), "has 31 bytes, and the run needs 32");
    options.alignment = 3;
    expect_message(vrs_plan_run(plan, &options, &result), "not a power of two");
    options.input_count = 2;
    expect_message(vrs_plan_run(plan, &options, &result), "takes 1 input");
    expect_message(vrs_plan_run(plan, NULL, &result), "has no resource");
}

TEST(a_run_without_steps_fills_no_cache)
{
    vrs_slot cache = vrs_graph_cache(g, times(INPUT(VRS_F32, 4), 2));
    finish(cache);
    vrs_plan_result *result;
    vrs_run_options options = {sizeof options, watch.resource, watch.stream};
    assert_ok(vrs_plan_run(plan, &options, &result));
    assert_int_equal(vrs_tracking_allocated_bytes(watch.tracking), 16);
    assert_false(vrs_plan_is_cached(plan, cache));
    vrs_plan_result_destroy(result);
}

TEST(long_chains_need_no_stack)
{
    vrs_slot x = INPUT(VRS_F32, 4);
    for (int i = 0; i < 200000; i++)
        x = i < 100000 ? vrs_graph_unary(g, NEGATE, x) : vrs_graph_slice(g, x, 0, 3, 4, -1);
    expect(x, 16, 16, SHAPE(16));
    assert_true(run(1) == 1 && watch.steps == 1);
}

TEST(shapes_that_do_not_agree_are_named)
{
    vrs_slot x = vrs_graph_name(g, INPUT(VRS_F32, 2, 3), "x");
    expect_error(add(x, INPUT(VRS_F32, 4)), "f32[4] does not broadcast with 'x' (f32[2,3])");
    expect_error(add(INPUT(VRS_F32, 4), INPUT(VRS_F64, 4)), "f32[4] and f64[4] differ in type");
    expect_error(vrs_graph_matmul(g, 0, INPUT(VRS_F32, 2, 3), INPUT(VRS_F32, 4, 2)),
                 "f32[2,3] has 3 columns, but f32[4,2] has 4 rows");
    expect_error(vrs_graph_matmul(g, 0, INPUT(VRS_F32, 2, 1, 1), INPUT(VRS_F32, 3, 1, 1)), "batch");
    expect_error(vrs_graph_reshape(g, INPUT(VRS_F32, 4), SHAPE(5)), "4 elements, but f32[5] has 5");
    expect_error(vrs_graph_reduce(g, SUM, INPUT(VRS_F32, 4), 4, true), "has no axis 2");
    expect_error(vrs_graph_slice(g, INPUT(VRS_F32, 4), 0, 1, 3, -1), "do not fit in axis 0");
    expect_error(vrs_graph_slice(g, INPUT(VRS_F32, 4), 0, 1, 3, INT64_MIN), "do not fit");
    expect_error(vrs_graph_transpose(g, INPUT(VRS_F32, 2, 2), 2, (size_t[]){1, 1}), "twice");
    expect_error(vrs_graph_broadcast(g, INPUT(VRS_F32, 2), SHAPE(3)), "cannot become f32[3]");
    expect_error(times(77, 2), "77, which is not a slot");
    expect_error(INPUT(0, 4), "0 is not a vrs_dtype");

    finish(INPUT(VRS_F32, 4));
    x = INPUT(VRS_F32, 5);
    expect_error(vrs_graph_call(g, plan, 1, &x), "is f32[5], but the plan takes f32[4]");
    expect_error(vrs_graph_call(g, plan, 0, NULL), "takes 1 argument, and got 0");
    vrs_plan *other;
    expect_message(vrs_plan_create(g, &other), "has no output");
    x = vrs_graph_output(g, INPUT(VRS_F32, 4));
    assert_ok(vrs_plan_create(g, &other));
    expect_error(vrs_graph_call(g, other, 1, &x), "has a plan, and cannot change");
    vrs_plan_destroy(other);
}

TEST(overflow_is_an_error)
{
    const uint64_t big = UINT64_C(1) << 32;
    expect_error(INPUT(VRS_F32, big, big), "f32[4294967296,4294967296] overflows");
    expect_error(INPUT(VRS_F32, 0, big, big), "overflows");
    expect_error(add(INPUT(VRS_F32, big, 1), INPUT(VRS_F32, big)), "overflows");
    expect_error(vrs_graph_matmul(g, 0, INPUT(VRS_F32, big, 1), INPUT(VRS_F32, 1, big)),
                 "overflows");
    expect_error(vrs_graph_input(g, &(vrs_layout){VRS_F32, SHAPE(3), (int64_t[]){INT64_MIN}}),
                 "overflows");

    vrs_slot x = INPUT(VRS_U8, UINT64_C(1) << 58);
    for (int i = 0; i < 64; i++)
        vrs_graph_output(g, times(x, i));
    expect_message(vrs_plan_create(g, &plan), "its buffers add up to 8 EiB or more");
}

TEST(nesting_is_bounded)
{
    for (int calls = 1; calls <= 2; calls++) {
        for (vrs_slot x = times(INPUT(VRS_F32, 4), 2); x;) {
            finish(x);
            x = INPUT(VRS_F32, 4);
            if (calls == 2) /* never needed, so that planning stays quick */
                vrs_graph_call(g, plan, 1, &x);
            x = vrs_graph_call(g, plan, 1, &x);
        }
        expect_error(VRS_NO_SLOT, calls == 1 ? "at most 64 deep" : "67,108,864 nodes");
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_table_of_the_manual),
        CASE(an_output_that_is_a_view_has_its_size),
        CASE(a_step_that_allocates_nothing_still_frees),
        CASE(some_operands_are_not_overwritten),
        CASE(a_dead_buffer_is_held_for_reuse_but_not_in_an_arena),
        CASE(a_reshape_copies_only_if_strides_cannot_express_it),
        CASE(small_types_are_packed_and_empty_tensors_take_nothing),
        CASE(a_workspace_lasts_one_step),
        CASE(a_filled_cache_and_the_work_behind_it_count_nothing),
        CASE(a_nested_plan_adds_its_list_and_its_peak),
        CASE(a_result_outlives_its_cache_and_its_plan),
        CASE(a_run_in_the_callers_arena_needs_no_resource),
        CASE(a_run_without_steps_fills_no_cache),
        CASE(long_chains_need_no_stack),
        CASE(shapes_that_do_not_agree_are_named),
        CASE(overflow_is_an_error),
        CASE(nesting_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
