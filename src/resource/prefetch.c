#include "resource/log.h"
#include "resource/resource.h"

#include <vramscope/adaptors.h>

struct prefetcher {
    vrs_resource *upstream;
};

/* A prefetch is only a hint, so the block is good without it. */
static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    vrs_resource *upstream = ((const struct prefetcher *)state)->upstream;
    vrs_status status = vrs_allocate(upstream, bytes, stream, out);
    if (status == VRS_OK && vrs_resource_prefetch(upstream, *out, bytes, stream) != VRS_OK)
        vrs_log(VRS_LOG_INFO, "%p was not prefetched: %s", *out, vrs_last_error());
    return status;
}

vrs_status vrs_prefetch_create(vrs_resource *upstream, vrs_resource **out)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, vrs_pass_deallocate, free};
    return vrs_check_stacking(__func__, upstream, out)
               ?: vrs_adaptor_adopt("prefetch adaptor", &ops, VRS_NEW(struct prefetcher, upstream),
                                    upstream, out);
}
