#include "resource/block_table.h"
#include "resource/log.h"
#include "resource/resource.h"

#include <vramscope/runtimes.h>

/* A driver answers a bad free with an error, but libc with an abort. So this knows its blocks. All
 * host resources share them, as they share the heap. */
static struct vrs_block_table blocks;

static bool prepare_blocks(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static bool is_ready;
    VRS_HOLD(&mutex);
    return is_ready = is_ready || vrs_block_table_init(&blocks, false);
}

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    (void)state, (void)stream;
    VRS_AUTO_FREE void *ptr = NULL;
    if (bytes &&
        (bytes > PTRDIFF_MAX || posix_memalign(&ptr, VRS_ALIGNMENT, bytes) != 0 ||
         vrs_block_table_insert(&blocks, (struct vrs_live_block){ptr, bytes}) == VRS_NO_ROOM))
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "the host has no memory for %zu bytes", bytes);
    *out = vrs_take(ptr);
    return VRS_OK;
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    (void)state, (void)bytes, (void)stream;
    if (vrs_block_table_erase(&blocks, ptr))
        free(ptr);
    else
        vrs_log(VRS_LOG_ERROR, "%p is no live block of the host resource, so it is not freed", ptr);
}

vrs_status vrs_host_resource_create(vrs_resource **out)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate};
    vrs_resource_options options = {sizeof options, &ops, .name = "host resource",
                                    .alignment = VRS_ALIGNMENT, .space = VRS_SPACE_HOST};
    if (prepare_blocks())
        return vrs_resource_create(&options, out);
    if (out)
        *out = NULL;
    return vrs_out_of_memory();
}
