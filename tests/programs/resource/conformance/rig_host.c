/* The host does all work at once, and its streams are only names. */
#include "rig.h"

#include <stdatomic.h>
#include <string.h>

const struct rig rig = {
    NULL, (const struct bottom[]){{"host", 0, VRS_SPACE_HOST, VRS_ACCESS_HOST}, {NULL}}};

vrs_status rig_create(int kind, int device, vrs_resource **out)
{
    (void)kind, (void)device;
    return vrs_host_resource_create(out);
}

unsigned char *rig_open(int device)
{
    static unsigned char results[RESULT_BYTES];
    (void)device;
    return results;
}

vrs_stream rig_new_stream(void)
{
    static atomic_uintptr_t last;
    return (vrs_stream)(16 + atomic_fetch_add(&last, 16));
}

void rig_destroy_stream(vrs_stream stream)
{
    (void)stream;
}

void rig_finish(vrs_stream stream)
{
    (void)stream;
}

void rig_stall(vrs_stream stream)
{
    (void)stream;
}

void rig_fill(vrs_stream stream, void *block, size_t bytes, unsigned char value)
{
    (void)stream;
    memset(block, value, bytes);
}

void rig_read(vrs_stream stream, const void *block, size_t bytes, unsigned char *result)
{
    (void)stream;
    memcpy(result, block, bytes);
}
