/* OpenCL, on a device of the first platform. Kernels write the blocks. */
#include "rig.h"

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <pthread.h>

enum {
    COARSE,
    FINE,
    OUT_OF_ORDER,
};

const struct rig rig = {"opencl", (const struct bottom[]){
                                      {"coarse", COARSE, VRS_SPACE_MANAGED, VRS_ACCESS_DEVICE},
                                      {"fine", FINE, VRS_SPACE_MANAGED, BOTH},
                                      {"out_of_order", OUT_OF_ORDER},
                                      {NULL},
                                  }};

static const char *source =
    "kernel void fill(global volatile uchar *to, ulong bytes, uchar value, uint times)\n"
    "{\n"
    "    while (times--)\n"
    "        for (ulong i = 0; i < bytes; i++)\n"
    "            to[i] = value;\n"
    "}\n";

static cl_device_id tested;
static cl_context context;
static cl_command_queue default_queue;
static cl_kernel kernel;
static pthread_mutex_t kernel_mutex = PTHREAD_MUTEX_INITIALIZER;
static void *scratch;

static cl_command_queue new_queue(cl_command_queue_properties properties)
{
    cl_int result;
    cl_command_queue queue = clCreateCommandQueueWithProperties(
        context, tested, (cl_queue_properties[]){CL_QUEUE_PROPERTIES, properties, 0}, &result);
    MUST(result);
    return queue;
}

vrs_status rig_create(int kind, int device, vrs_resource **out)
{
    if (!context) {
        cl_platform_id platform;
        cl_device_id devices[8];
        MUST(clGetPlatformIDs(1, &platform, NULL));
        MUST(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 8, devices, NULL));
        tested = devices[device];
        context = clCreateContext(NULL, 1, &tested, NULL, NULL, NULL);
        default_queue =
            new_queue(kind == OUT_OF_ORDER ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    }
    vrs_opencl_options options = {sizeof options, .is_fine_grained = kind == FINE};
    return vrs_opencl_resource_create(default_queue, &options, out);
}

unsigned char *rig_open(int device)
{
    static unsigned char results[RESULT_BYTES];
    (void)device;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    MUST(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    kernel = clCreateKernel(program, "fill", NULL);
    scratch = clSVMAlloc(context, CL_MEM_READ_WRITE, KIB, 0);
    return results;
}

vrs_stream rig_new_stream(void)
{
    return new_queue(0);
}

void rig_destroy_stream(vrs_stream stream)
{
    MUST(clReleaseCommandQueue(stream));
}

void rig_finish(vrs_stream stream)
{
    MUST(clFinish(stream ?: default_queue));
}

static void launch(cl_command_queue queue, void *block, cl_ulong bytes, cl_uchar value,
                   cl_uint times)
{
    size_t one = 1;
    pthread_mutex_lock(&kernel_mutex);
    MUST(clSetKernelArgSVMPointer(kernel, 0, block));
    MUST(clSetKernelArg(kernel, 1, sizeof bytes, &bytes));
    MUST(clSetKernelArg(kernel, 2, sizeof value, &value));
    MUST(clSetKernelArg(kernel, 3, sizeof times, &times));
    MUST(
        clEnqueueNDRangeKernel(queue ?: default_queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
    pthread_mutex_unlock(&kernel_mutex);
}

void rig_stall(vrs_stream stream)
{
    launch(stream, scratch, KIB, 0, 10000);
}

void rig_fill(vrs_stream stream, void *block, size_t bytes, unsigned char value)
{
    launch(stream, block, bytes, value, 1);
}

void rig_read(vrs_stream stream, const void *block, size_t bytes, unsigned char *result)
{
    MUST(
        clEnqueueSVMMemcpy(stream ?: default_queue, CL_FALSE, result, block, bytes, 0, NULL, NULL));
}
