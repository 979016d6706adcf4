/* Calls of every sort, some of which fail. */
#include "rig.h"

/* Prints the queue, the buffer, the host's array and a block of shared virtual memory. */
static void tour(void)
{
    static int host[256];
    cl_mem buffer = make_buffer(KIB), other = make_buffer(KIB);
    char *shared = clSVMAlloc(rig.context, CL_MEM_READ_WRITE, 4 * KIB, 0);
    printf("%p %p %p %p\n", (void *)rig.queue, (void *)buffer, (void *)host, (void *)shared);
    cl_kernel kernel = make_kernel(buffer);
    size_t items = 256, misfit = 7;

    CHECK(clEnqueueWriteBuffer(rig.queue, buffer, CL_TRUE, 0, KIB, host, NO_EVENTS));
    CHECK(clEnqueueNDRangeKernel(rig.queue, kernel, 1, NULL, &items, NULL, NO_EVENTS));
    EXPECT(clEnqueueNDRangeKernel(rig.queue, kernel, 1, NULL, &items, &misfit, NO_EVENTS),
           CL_INVALID_WORK_GROUP_SIZE);
    EXPECT(clEnqueueReadBuffer(rig.queue, buffer, CL_TRUE, 8, KIB, host, NO_EVENTS),
           CL_INVALID_VALUE);
    enqueue_fill(rig.queue, other, NULL);
    CHECK(clEnqueueSVMMemFill(rig.queue, shared + KIB, host, 4, 64, NO_EVENTS));
    CHECK(clFinish(rig.queue));
    EXPECT(clCreateBuffer(rig.context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, 0, host, NULL),
           NULL);
    EXPECT(clSVMAlloc(rig.context, CL_MEM_READ_WRITE, 0, 0), NULL);
    clSVMFree(rig.context, shared);
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(other));
    CHECK(clReleaseMemObject(buffer));
}

static void pause_for_input(void)
{
    puts("paused");
    EXPECT(fflush(stdout) == 0 && getchar() != EOF, 1);
}

/* Its first fill cannot run until the first pause is over. */
static void stepwise(void)
{
    cl_mem buffer = make_buffer(KIB);
    cl_event gate = MAKE(clCreateUserEvent, rig.context);
    CHECK(clEnqueueFillBuffer(rig.queue, buffer, &(int){0}, 4, 0, 128, 1, &gate, NULL));
    pause_for_input();
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(rig.queue));
    pause_for_input();
    CHECK(clReleaseMemObject(buffer));
}

const struct scenario scenarios[] = {
    {"tour", tour},
    {"stepwise", stepwise},
    {0},
};
