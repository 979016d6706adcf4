#include "resource/resource.h"

#include <vramscope/runtimes.h>

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    (void)state, (void)stream;
    void *ptr = NULL;
    if (bytes > PTRDIFF_MAX || (bytes && posix_memalign(&ptr, VRS_ALIGNMENT, bytes) != 0))
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "the host has no memory for %zu bytes", bytes);
    *out = ptr;
    return VRS_OK;
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    (void)state, (void)bytes, (void)stream;
    free(ptr);
}

vrs_status vrs_host_resource_create(vrs_resource **out)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate};
    vrs_resource_options options = {sizeof options, &ops, .name = "host resource",
                                    .alignment = VRS_ALIGNMENT, .space = VRS_SPACE_HOST};
    return vrs_resource_create(&options, out);
}
