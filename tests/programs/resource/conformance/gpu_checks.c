/* What CUDA's and HIP's own resources must do besides. */
#include "suite.h"

#include <pthread.h>

const struct bottom gpu_bottoms[] = {
    {"device", VRS_MEMORY_DEVICE, VRS_SPACE_DEVICE, VRS_ACCESS_DEVICE},
    {"async", VRS_MEMORY_ASYNC, VRS_SPACE_DEVICE, VRS_ACCESS_DEVICE, .keeps_cache = true},
    {"managed", VRS_MEMORY_MANAGED, VRS_SPACE_MANAGED, BOTH},
    {"pinned", VRS_MEMORY_PINNED, VRS_SPACE_PINNED, BOTH},
    {NULL},
};

static void leaves_the_current_device(void **state)
{
    const struct subject *it = *state;
    int first = rig.get_current();
    for (int device = first; device < rig.count_devices() && device < 2; device++) {
        rig.set_current(device);
        vrs_resource *resource;
        void *block;
        assert_ok(rig_create(it->bottom->kind, it->device, &resource));
        assert_ok(vrs_allocate(resource, MIB, NULL, &block));
        assert_ok(vrs_resource_prefetch(resource, block, MIB, NULL));
        assert_ok(vrs_resource_synchronize(resource, NULL));
        vrs_deallocate(resource, block, MIB, NULL);
        vrs_resource_trim(resource, 0);
        vrs_resource_release(resource);
        assert_int_equal(rig.get_current(), device);
    }
    rig.set_current(first);
}

static uint64_t identity(const vrs_resource *resource, vrs_stream stream)
{
    void *state;
    const vrs_stream_ops *ops = vrs_resource_stream_ops(resource, &state);
    return ops->identify(state, stream);
}

static void *identify_own_stream(void *resource)
{
    return (void *)(uintptr_t)identity(resource, rig.per_thread_stream);
}

static void tells_streams_apart(void **state)
{
    const struct subject *it = *state;
    const vrs_stream streams[] = {NULL, rig.per_thread_stream, it->streams[0], it->streams[1]};
    uint64_t ids[COUNT(streams) + 2];
    for (size_t i = 0; i < COUNT(streams); i++) {
        ids[i] = identity(it->resource, streams[i]);
        assert_int_equal(identity(it->resource, streams[i]), ids[i]);
    }
    for (size_t i = COUNT(streams); i < COUNT(ids); i++) {
        pthread_t thread;
        void *id;
        MUST(pthread_create(&thread, NULL, identify_own_stream, it->resource));
        MUST(pthread_join(thread, &id));
        ids[i] = (uintptr_t)id;
    }
    for (size_t i = 0; i < COUNT(ids); i++)
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(ids[i], ids[j]);
}

static void assert_default(const struct subject *it, const vrs_resource *wanted)
{
    vrs_resource *found;
    assert_ok(vrs_get_default_resource(rig.runtime, it->device, &found));
    assert_ptr_equal(found, wanted);
    vrs_resource_release(found);
}

static void can_be_the_default(void **state)
{
    const struct subject *it = *state;
    vrs_resource *plain, *previous;
    assert_ok(vrs_get_default_resource(rig.runtime, it->device, &plain));
    assert_string_equal(vrs_resource_describe(plain)->runtime, rig.runtime);
    assert_int_equal(vrs_resource_describe(plain)->space, VRS_SPACE_DEVICE);
    assert_int_equal(vrs_resource_describe(plain)->device, it->device);

    assert_ok(vrs_set_default_resource(rig.runtime, it->device, it->resource, &previous));
    assert_null(previous);
    assert_default(it, it->resource);
    assert_ok(vrs_set_default_resource(rig.runtime, it->device, NULL, &previous));
    assert_ptr_equal(previous, it->resource);
    assert_default(it, plain);
    vrs_resource_release(previous);
    vrs_resource_release(plain);
}

const struct check gpu_checks[] = {
    CHECK(leaves_the_current_device),
    CHECK(tells_streams_apart),
    CHECK(can_be_the_default),
    {NULL},
};
