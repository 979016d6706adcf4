#include "resource/resource.h"

#include "resource/log.h"
#include "resource/recording.h"

static vrs_status needs_resource(const char *function)
{
    return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a resource", function);
}

vrs_status vrs_check_stacking(const char *function, const vrs_resource *upstream,
                              vrs_resource **out)
{
    if (out)
        *out = NULL;
    return upstream && out
               ? VRS_OK
               : vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs an upstream and `out`", function);
}

static vrs_resource_info describe(const vrs_resource_options *options)
{
    bool is_on_host = options->space >= VRS_SPACE_PINNED;
    uint64_t usual_access = (options->space != VRS_SPACE_DEVICE ? VRS_ACCESS_HOST : 0) |
                            (options->space != VRS_SPACE_HOST ? VRS_ACCESS_DEVICE : 0);
    vrs_resource_info info = {.struct_size = sizeof info,
                              .runtime = options->runtime,
                              .space = options->space,
                              .device = is_on_host && !options->runtime ? -1 : options->device,
                              .access = options->access ?: usual_access,
                              .alignment = 1};
    if (options->upstream)
        info = options->upstream->info;
    info.name = options->name ?: "resource";
    info.alignment = options->alignment ?: info.alignment;
    return info;
}

static vrs_status read_tables(const vrs_resource_options *options, vrs_resource *resource)
{
    const char *function = "vrs_resource_create";
    const vrs_resource_ops *ops = &resource->ops;
    const vrs_stream_ops *streams = &resource->stream_ops;
    const vrs_stream_ops *given_streams = options->upstream ? NULL : options->stream_ops;
    vrs_status status =
        vrs_take_options(function, &resource->ops, sizeof *ops, options->ops)
            ?: vrs_take_options(function, &resource->stream_ops, sizeof *streams, given_streams);
    if (status != VRS_OK)
        return status;
    const char *lack = NULL;
    if (!ops->allocate || !ops->deallocate)
        lack = "ops with allocate and deallocate";
    else if (given_streams &&
             !(streams->record && streams->wait && streams->synchronize && streams->destroy_event))
        lack = "stream_ops with record, wait, synchronize and destroy_event";
    else if ((unsigned)options->space > VRS_SPACE_HOST)
        lack = "a space that is a vrs_space";
    else if (options->alignment && !vrs_is_power_of_two(options->alignment))
        lack = "an alignment that is a power of two";
    else if (options->flags & VRS_RESOURCE_SUBALLOCATES && !options->upstream)
        lack = "an upstream for a sub-allocator";
    return lack ? vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs %s", function, lack) : VRS_OK;
}

vrs_status vrs_resource_create(const vrs_resource_options *options, vrs_resource **out)
{
    if (!out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `out`", __func__);
    *out = NULL;
    vrs_resource_options given = {0};
    vrs_status status = vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;

    vrs_resource_info info = describe(&given);
    VRS_AUTO_FREE vrs_resource *resource =
        calloc(1, sizeof *resource + strlen(info.name) + strlen(info.runtime ?: "") + 2);
    status = resource ? read_tables(&given, resource) : vrs_out_of_memory();
    if (status != VRS_OK)
        return status;
    char *name = (char *)(resource + 1), *runtime = stpcpy(name, info.name) + 1;
    stpcpy(runtime, info.runtime ?: "");
    resource->info = info;
    resource->info.name = name;
    resource->info.runtime = info.runtime ? runtime : NULL;
    resource->kind = given.ops;
    resource->state = given.state;
    resource->upstream = vrs_resource_retain(given.upstream);
    resource->references = 1;
    resource->shuns_recording = given.flags & VRS_RESOURCE_UNRECORDED ||
                                (given.upstream && given.upstream->shuns_recording);
    vrs_recording_begin(resource, given.flags & VRS_RESOURCE_SUBALLOCATES);
    *out = vrs_take(resource);
    return VRS_OK;
}

vrs_status vrs_resource_adopt(vrs_resource_options options, vrs_resource **out)
{
    if (!options.state)
        return vrs_out_of_memory();
    options.struct_size = sizeof options;
    vrs_status status = vrs_resource_create(&options, out);
    if (status != VRS_OK && options.ops->destroy)
        options.ops->destroy(options.state);
    return status;
}

vrs_resource *vrs_resource_retain(vrs_resource *resource)
{
    if (resource)
        atomic_fetch_add_explicit(&resource->references, 1, memory_order_relaxed);
    return resource;
}

void vrs_resource_release(vrs_resource *resource)
{
    while (resource &&
           atomic_fetch_sub_explicit(&resource->references, 1, memory_order_acq_rel) == 1) {
        if (resource->ops.destroy)
            resource->ops.destroy(resource->state);
        vrs_recording_end(resource);
        vrs_resource *upstream = resource->upstream;
        free(resource);
        resource = upstream;
    }
}

/* A tracked block's stack begins beyond the outermost frame of this function. So it has a section
 * to itself, by which its frames are known, and makes no tail call, which would leave none. */
VRS_NOINLINE __attribute__((section("vrs_allocate_code"))) vrs_status
vrs_allocate(vrs_resource *resource, size_t bytes, vrs_stream stream, void **out)
{
    if (unlikely(!out))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `out`", __func__);
    *out = NULL;
    if (unlikely(!resource))
        return needs_resource(__func__);
    vrs_status status = unlikely(resource->is_recorded)
                            ? vrs_recording_allocate(resource, bytes, stream, out)
                            : resource->ops.allocate(resource->state, bytes, stream, out);
    __asm__ volatile("");
    return status;
}

bool vrs_is_in_allocate(uintptr_t return_address)
{
    extern const char start[] __asm__("__start_vrs_allocate_code");
    extern const char end[] __asm__("__stop_vrs_allocate_code");
    return return_address > (uintptr_t)start && return_address <= (uintptr_t)end;
}

void vrs_deallocate(vrs_resource *resource, void *ptr, size_t bytes, vrs_stream stream)
{
    if (unlikely(!ptr))
        return;
    if (unlikely(!resource)) {
        vrs_log(VRS_LOG_ERROR, "%s was given no resource, so %p is not freed", __func__, ptr);
        return;
    }
    if (unlikely(resource->heap))
        vrs_note_free(resource->heap, ptr, stream);
    resource->ops.deallocate(resource->state, ptr, bytes, stream);
}

const vrs_resource_info *vrs_resource_describe(const vrs_resource *resource)
{
    return resource ? &resource->info : NULL;
}

vrs_resource *vrs_resource_upstream(const vrs_resource *resource)
{
    return resource ? resource->upstream : NULL;
}

void *vrs_resource_state(const vrs_resource *resource, const vrs_resource_ops *ops)
{
    return resource && resource->kind == ops ? resource->state : NULL;
}

void *vrs_state_for(const char *function, const vrs_resource *resource, const vrs_resource_ops *ops)
{
    void *state = vrs_resource_state(resource, ops);
    if (state)
        return state;
    if (resource)
        vrs_set_error(VRS_ERROR_INVALID_ARGUMENT, "%s was given another kind of resource: %s",
                      function, resource->info.name);
    else
        needs_resource(function);
    vrs_log(VRS_LOG_ERROR, "%s", vrs_last_error());
    return NULL;
}

static vrs_status keeps_no_cache(const vrs_resource *resource)
{
    return vrs_fail(VRS_ERROR_UNSUPPORTED, "neither the %s nor any resource under it keeps a cache",
                    resource->info.name);
}

vrs_status vrs_resource_get_usage(vrs_resource *resource, vrs_resource_usage *out)
{
    vrs_resource_usage usage = {sizeof usage};
    for (const vrs_resource *it = resource; it; it = it->upstream)
        if (it->ops.get_usage)
            return it->ops.get_usage(it->state, &usage) ?: vrs_give_sized(__func__, &usage, out);
    return resource ? keeps_no_cache(resource) : needs_resource(__func__);
}

vrs_status vrs_resource_trim(vrs_resource *resource, size_t keep_bytes)
{
    for (const vrs_resource *it = resource; it; it = it->upstream)
        if (it->ops.trim)
            return it->ops.trim(it->state, keep_bytes);
    return resource ? keeps_no_cache(resource) : needs_resource(__func__);
}

vrs_status vrs_resource_prefetch(vrs_resource *resource, void *ptr, size_t bytes, vrs_stream stream)
{
    for (const vrs_resource *it = resource; it && ptr && bytes; it = it->upstream)
        if (it->ops.prefetch)
            return it->ops.prefetch(it->state, ptr, bytes, stream);
    return resource ? VRS_OK : needs_resource(__func__);
}

const vrs_stream_ops *vrs_resource_stream_ops(const vrs_resource *resource, void **state)
{
    while (resource && resource->upstream)
        resource = resource->upstream;
    bool has_streams = resource && resource->stream_ops.record;
    if (state)
        *state = has_streams ? resource->state : NULL;
    return has_streams ? &resource->stream_ops : NULL;
}

vrs_status vrs_resource_synchronize(vrs_resource *resource, vrs_stream stream)
{
    void *state, *event = NULL;
    const vrs_stream_ops *ops = vrs_resource_stream_ops(resource, &state);
    if (!ops)
        return resource ? VRS_OK : needs_resource(__func__);
    vrs_status status = ops->record(state, stream, &event) ?: ops->synchronize(state, event);
    if (event)
        ops->destroy_event(state, event);
    return status;
}

void vrs_pass_deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    vrs_deallocate(*(vrs_resource **)state, ptr, bytes, stream);
}
