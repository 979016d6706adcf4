/*
 * Spills to the host on failure. Eight columns live on an OpenCL device that has room for three.
 * When a request fails, a callback moves the oldest column to the host, and the request is tried
 * again. It is the same on CUDA or HIP, with that runtime's resource and copies.
 *
 *     build/examples/spill
 */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <vramscope/vramscope.h>

#define COLUMN_BYTES ((size_t)4 << 20)

enum {
    COLUMNS = 8
};

struct table {
    cl_command_queue queue;
    vrs_resource *device, *host;
    void *columns[COLUMNS];
    size_t count, spilled; /* the first `spilled` are on the host */
};

static void require(bool condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "%s\n", complaint ? complaint : vrs_last_error());
        exit(2);
    }
}

static void check(vrs_status status)
{
    require(status == VRS_OK, NULL);
}

static bool spill_oldest(void *context, size_t bytes, vrs_stream stream)
{
    struct table *table = context;
    void *copy;
    if (table->spilled == table->count ||
        vrs_allocate(table->host, COLUMN_BYTES, NULL, &copy) != VRS_OK)
        return false;
    void **column = &table->columns[table->spilled++];
    require(!clEnqueueSVMMemcpy(table->queue, CL_TRUE, copy, *column, COLUMN_BYTES, 0, NULL, NULL),
            "the copy failed");
    vrs_deallocate(table->device, *column, COLUMN_BYTES, stream);
    *column = copy;
    printf("Spilled column %zu to make room for %zu MiB.\n", table->spilled, bytes >> 20);
    return true;
}

static cl_command_queue open_queue(void)
{
    cl_platform_id platform;
    cl_device_id device;
    require(!clGetPlatformIDs(1, &platform, NULL) &&
                !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL),
            "there is no OpenCL device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    require(queue, "the OpenCL device gave no queue");
    clReleaseContext(context);
    return queue;
}

int main(void)
{
    struct table table = {open_queue()};
    vrs_resource *svm, *spilling;
    check(vrs_host_resource_create(&table.host));
    check(vrs_opencl_resource_create(table.queue, NULL, &svm));
    check(vrs_limiting_create(svm, 3 * COLUMN_BYTES, NULL, &table.device));
    check(vrs_failure_callback_create(table.device, spill_oldest, &table, &spilling));

    while (table.count < COLUMNS) {
        void *column;
        check(vrs_allocate(spilling, COLUMN_BYTES, table.queue, &column));
        table.columns[table.count++] = column;
        int value = (int)table.count;
        require(!clEnqueueSVMMemFill(table.queue, column, &value, sizeof value, COLUMN_BYTES, 0,
                                     NULL, NULL),
                "the fill failed");
    }

    printf("The host's columns hold");
    for (size_t i = 0; i < table.spilled; i++)
        printf(" %d", *(int *)table.columns[i]);
    printf(".\n");

    for (size_t i = 0; i < table.count; i++)
        vrs_deallocate(i < table.spilled ? table.host : spilling, table.columns[i], COLUMN_BYTES,
                       table.queue);
    vrs_resource_release(spilling);
    vrs_resource_release(table.device);
    vrs_resource_release(svm);
    vrs_resource_release(table.host);
    clReleaseCommandQueue(table.queue);
    return 0;
}
