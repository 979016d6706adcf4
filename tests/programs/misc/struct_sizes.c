/* A program built with older or newer headers, whose structs are shorter or longer than ours. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vramscope/model.h>
#include <vramscope/pack.h>
#include <vramscope/plan.h>
#include <vramscope/residency.h>
#include <vramscope/vramscope.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define assert_ok(call) assert_int_equal(call, VRS_OK)

enum {
    LATER_BYTES = 16,
    LATER_VALUE = 0xa5,
};

static bool is_older;

/* A copy that ends at a page which cannot be touched. */
static void *resized(const void *value, size_t our_bytes, size_t older_bytes)
{
    size_t page = (size_t)getpagesize(), bytes = is_older ? older_bytes : our_bytes + LATER_BYTES;
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    char *copy = memset(pages + page - bytes, LATER_VALUE, bytes);
    memcpy(copy, value, is_older ? older_bytes : our_bytes);
    return memcpy(copy, &bytes, sizeof bytes);
}

/* The older struct ends before `first_lacking`. */
#define THEIRS(type, first_lacking, ...) \
    ((type *)resized(&(type){0, __VA_ARGS__}, sizeof(type), offsetof(type, first_lacking)))

/* Of a struct that the library has filled in: its size and its later fields are as they were. */
#define assert_rest_kept(theirs, first_lacking)                                        \
    do {                                                                               \
        assert_int_equal((theirs)->struct_size,                                        \
                         is_older ? offsetof(__typeof__(*(theirs)), first_lacking)     \
                                  : sizeof *(theirs) + LATER_BYTES);                   \
        for (size_t i = 0; !is_older && i < LATER_BYTES; i++)                          \
            assert_int_equal(((const unsigned char *)((theirs) + 1))[i], LATER_VALUE); \
    } while (0)

TEST(resources)
{
    vrs_resource *host, *pool, *counted;
    void *block;
    assert_ok(vrs_host_resource_create(&host));
    assert_ok(vrs_pool_create(
        host, THEIRS(vrs_pool_options, max_bytes, .initial_bytes = 4096, .max_bytes = 4096),
        &pool));
    assert_ok(vrs_statistics_create(pool, &counted));
    assert_ok(vrs_allocate(counted, 1024, NULL, &block));

    vrs_resource_usage *usage = THEIRS(vrs_resource_usage, largest_free_bytes);
    assert_ok(vrs_resource_get_usage(counted, usage));
    assert_int_equal(usage->cached_bytes, 3072);
    assert_rest_kept(usage, largest_free_bytes);

    vrs_statistics *statistics = THEIRS(vrs_statistics, blocks);
    assert_ok(vrs_statistics_get(counted, statistics));
    assert_int_equal(statistics->bytes.value, 1024);
    assert_rest_kept(statistics, blocks);

    vrs_deallocate(counted, block, 1024, NULL);
    assert_int_equal(vrs_allocate(pool, 8192, NULL, &block),
                     is_older ? VRS_OK : VRS_ERROR_OUT_OF_MEMORY);
    vrs_deallocate(pool, block, 8192, NULL);
    vrs_resource_release(counted);
    vrs_resource_release(pool);
    vrs_resource_release(host);
}

static vrs_status give_state(void *state, size_t bytes, vrs_stream stream, void **out)
{
    (void)bytes, (void)stream;
    *out = state;
    return VRS_OK;
}

static void keep(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    (void)state, (void)ptr, (void)bytes, (void)stream;
}

static void mark(void *state)
{
    *(bool *)state = true;
}

TEST(a_resource_and_a_heap_of_its_own)
{
    bool was_destroyed = false;
    vrs_resource *own;
    const vrs_resource_ops *ops = THEIRS(vrs_resource_ops, destroy, give_state, keep, mark);
    assert_ok(vrs_resource_create(
        THEIRS(vrs_resource_options, alignment, ops, &was_destroyed, .alignment = 64), &own));
    assert_int_equal(vrs_resource_describe(own)->alignment, is_older ? 1 : 64);
    vrs_resource_release(own);
    assert_int_equal(was_destroyed, !is_older);

    vrs_heap *heap;
    assert_int_equal(vrs_heap_create(THEIRS(vrs_heap_options, space, .space = 99), &heap),
                     is_older ? VRS_OK : VRS_ERROR_INVALID_ARGUMENT);
    vrs_heap_destroy(heap);
}

TEST(packing)
{
    vrs_packer *packer;
    const vrs_packing *packed;
    assert_ok(vrs_packer_create(&packer));
    assert_ok(vrs_packer_add(packer, 0, 1, 100, 0));
    assert_ok(vrs_packer_pack(packer, THEIRS(vrs_pack_options, effort, 99), &packed));
    assert_int_equal(packed->outcome, VRS_PACK_IMPOSSIBLE);
    vrs_packer_destroy(packer);
}

TEST(planning)
{
    vrs_graph *graph;
    vrs_plan *plan;
    assert_ok(vrs_graph_create(&graph));
    const vrs_opaque *opaque = THEIRS(vrs_opaque, workspace_bytes, .output_count = 1,
                                      .outputs = VRS_LAYOUT(VRS_U8, 256), .workspace_bytes = 256);
    vrs_graph_output(graph, vrs_graph_opaque(graph, opaque));
    assert_ok(vrs_plan_create(graph, &plan));

    vrs_plan_arena *arena = THEIRS(vrs_plan_arena, lower_bound_bytes);
    assert_ok(vrs_plan_get_arena(plan, 0, arena));
    assert_int_equal(arena->arena_bytes, is_older ? 256 : 512);
    assert_rest_kept(arena, lower_bound_bytes);

    vrs_resource *host;
    vrs_plan_result *result;
    assert_ok(vrs_host_resource_create(&host));
    assert_ok(vrs_plan_run(plan, THEIRS(vrs_run_options, flags, host), &result));
    assert_int_equal(vrs_plan_result_output(result, 0)->bytes, 256);
    vrs_plan_result_destroy(result);
    vrs_resource_release(host);
    vrs_plan_destroy(plan);
    vrs_graph_destroy(graph);

    vrs_plan_metrics *copy;
    assert_ok(vrs_plan_metrics_copy(
        THEIRS(vrs_plan_metrics, output_memory_usage, .output_memory_usage = 8), &copy));
    assert_int_equal(copy->struct_size, sizeof *copy);
    assert_int_equal(copy->output_memory_usage, is_older ? 0 : 8);
    vrs_plan_metrics_destroy(copy);
}

TEST(models)
{
    vrs_model *model;
    assert_ok(vrs_model_create(THEIRS(vrs_layer, window_tokens, VRS_LAYER_FULL, 2, 16, 16), 1, 0,
                               &model));
    const vrs_state_options *options = THEIRS(vrs_state_options, batch, 10, .batch = 3);
    vrs_state *figures = THEIRS(vrs_state, total_bytes);
    assert_ok(vrs_model_get_state(model, options, figures));
    assert_int_equal(figures->kv_cache_bytes.value, is_older ? 1280 : 3840);
    assert_rest_kept(figures, total_bytes);

    vrs_observed weights = {VRS_AVAILABLE, VRS_EXACT, 1000, "the test"};
    vrs_admission *admission = THEIRS(vrs_admission, limit_bytes);
    assert_ok(vrs_model_admit(model,
                              THEIRS(vrs_admission_request, margin_bytes, 10, 0, options, &weights,
                                     &(uint64_t){1}, .margin_bytes = 7),
                              admission));
    assert_int_equal(admission->required_bytes, is_older ? 2280 : 4847);
    assert_rest_kept(admission, limit_bytes);
    assert_true(vrs_admission_equal(admission, admission));
    vrs_model_destroy(model);
}

TEST(placements)
{
    vrs_placement *placement;
    assert_ok(vrs_placement_create(
        THEIRS(vrs_budgets, window_units, &(uint64_t){1000}, 1, .window_units = 5),
        THEIRS(vrs_unit, state_bytes, "head", 100, .state_bytes = 9), 1, &placement));
    assert_int_equal(vrs_placement_describe(placement)->budgets->window_units, is_older ? 2 : 5);
    assert_int_equal(vrs_placement_unit(placement, 0)->state_bytes, is_older ? 0 : 9);

    vrs_static_memory *report = THEIRS(vrs_static_memory, physical_semantics), *copy;
    assert_ok(vrs_placement_get_static_memory(placement, report));
    assert_int_equal(report->logical_parameter_bytes.value, 100);
    assert_rest_kept(report, physical_semantics);
    assert_ok(vrs_static_memory_copy(report, &copy));
    assert_true(vrs_static_memory_equal(report, copy));
    vrs_static_memory_destroy(copy);
    vrs_placement_destroy(placement);
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resources), cmocka_unit_test(a_resource_and_a_heap_of_its_own),
        cmocka_unit_test(packing),   cmocka_unit_test(planning),
        cmocka_unit_test(models),    cmocka_unit_test(placements),
    };
    is_older = count > 1 && strcmp(arguments[1], "older") == 0;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
