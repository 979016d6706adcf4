/* Copies from each kind of host memory, each with a size of its own. */
#include "rig.h"

static char own[64 * KIB], lent[64 * KIB];

static void write_to(cl_mem buffer, size_t offset, size_t bytes, const void *host)
{
    CHECK(clEnqueueWriteBuffer(rig.queue, buffer, CL_TRUE, offset, bytes, host, NO_EVENTS));
}

static void kinds(void)
{
    cl_mem whole = make_buffer(64 * KIB);
    cl_mem staging = MAKE(clCreateBuffer, rig.context, CL_MEM_ALLOC_HOST_PTR, 64 * KIB, NULL);
    MAKE(clCreateBuffer, rig.context, CL_MEM_USE_HOST_PTR, sizeof lent, lent);
    cl_mem part = MAKE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                       &(cl_buffer_region){32 * KIB, 8 * KIB});
    char *pinned =
        MAKE(clEnqueueMapBuffer, rig.queue, staging, CL_TRUE, CL_MAP_WRITE, 0, 64 * KIB, NO_EVENTS);
    write_to(part, 0, 1000, own);
    write_to(whole, 0, 2000, pinned + 500);
    write_to(whole, 0, 3000, lent + 500);
    CHECK(clEnqueueUnmapMemObject(rig.queue, staging, pinned, NO_EVENTS));
    CHECK(clEnqueueCopyBuffer(rig.queue, staging, whole, 0, 0, 4000, NO_EVENTS));
    CHECK(clFinish(rig.queue));
}

static void habits(void)
{
    cl_mem weights = make_buffer(8 * KIB);
    cl_mem state = make_buffer(4 * KIB);
    cl_mem table = make_buffer(10 * KIB);
    for (size_t step = 0; step < 10; step++) {
        write_to(weights, 0, 8 * KIB, own);
        write_to(table, step * KIB, KIB, own);
        CHECK(clEnqueueReadBuffer(rig.queue, state, CL_TRUE, 0, 4 * KIB, lent, NO_EVENTS));
        write_to(state, 0, 4 * KIB, lent);
    }
}

const struct scenario scenarios[] = {{"kinds", kinds}, {"habits", habits}, {0}};
