#include "watch.h"

#include "engine.h"

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    struct watch *watch = state;
    assert_ptr_equal(stream, watch->stream);
    if (++watch->calls == watch->doomed)
        return vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "doomed");
    watch->sizes[watch->count++ % VRS_COUNT(watch->sizes)] = bytes;
    return vrs_allocate(watch->statistics, bytes, stream, out);
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct watch *watch = state;
    assert_ptr_equal(stream, watch->stream);
    memset(ptr, 0x5a, bytes);
    vrs_deallocate(watch->statistics, ptr, bytes, stream);
}

static vrs_status take_step(void *context, const vrs_step *step)
{
    struct watch *watch = context;
    assert_ptr_equal(step->stream, watch->stream);
    if (++watch->calls == watch->doomed)
        return vrs_set_error(VRS_ERROR_RUNTIME, "doomed");
    watch->steps++;
    watch->tracked_peak_bytes =
        vrs_max(watch->tracked_peak_bytes, vrs_tracking_allocated_bytes(watch->tracking));
    return compute(NULL, step);
}

void watch_init(struct watch *watch)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate};
    vrs_resource *host;
    *watch = (struct watch){.stream = watch};
    assert_ok(vrs_host_resource_create(&host));
    assert_ok(vrs_tracking_create(host, NULL, &watch->tracking));
    assert_ok(vrs_statistics_create(watch->tracking, &watch->statistics));
    vrs_resource_options options = {sizeof options, &ops, watch, "watch",
                                    .upstream = watch->statistics};
    assert_ok(vrs_resource_create(&options, &watch->resource));
    vrs_resource_release(host);
}

void watch_deinit(struct watch *watch)
{
    assert_int_equal(vrs_tracking_allocated_bytes(watch->tracking), 0);
    assert_int_equal(vrs_tracking_misuse_count(watch->tracking), 0);
    vrs_resource_release(watch->resource);
    vrs_resource_release(watch->statistics);
    vrs_resource_release(watch->tracking);
}

vrs_run_options watch_options(struct watch *watch, size_t input_count, const void *const *inputs)
{
    return (vrs_run_options){sizeof(vrs_run_options),
                             watch->resource,
                             watch->stream,
                             take_step,
                             watch,
                             input_count,
                             inputs};
}

vrs_plan_result *watch_run(struct watch *watch, vrs_plan *plan, const vrs_run_options *options)
{
    vrs_plan_metrics *predicted;
    vrs_plan_arena arena = {sizeof arena};
    assert_ok(vrs_plan_get_metrics(plan, &predicted));
    assert_ok(vrs_plan_get_arena(plan, options->alignment, &arena));
    assert_true(arena.lower_bound_bytes <= arena.arena_bytes);
    assert_true(arena.lower_bound_bytes <= predicted->peak_memory_usage);

    size_t before_bytes = vrs_tracking_allocated_bytes(watch->tracking);
    watch->count = watch->steps = watch->doomed = 0;
    watch->tracked_peak_bytes = before_bytes;
    vrs_plan_result *result;
    vrs_statistics counted = {sizeof counted};
    assert_ok(vrs_statistics_push(watch->statistics));
    assert_ok(vrs_plan_run(plan, options, &result));
    assert_ok(vrs_statistics_pop(watch->statistics, &counted));

    vrs_plan_metrics measured = {sizeof measured, (uint64_t)counted.bytes.peak,
                                 (uint64_t)counted.blocks.total, watch->sizes,
                                 (uint64_t)counted.bytes.total};
    for (size_t i = 0; vrs_plan_result_output(result, i); i++)
        measured.output_memory_usage += vrs_plan_result_output(result, i)->bytes;
    assert_int_equal(watch->tracked_peak_bytes - before_bytes, measured.peak_memory_usage);
    if (!(options->flags & VRS_RUN_IN_ARENA))
        assert_true(vrs_plan_metrics_equal(predicted, &measured));
    else if (arena.arena_bytes && !options->arena)
        assert_int_equal(watch->sizes[0], arena.arena_bytes);
    vrs_plan_metrics_destroy(predicted);
    return result;
}
