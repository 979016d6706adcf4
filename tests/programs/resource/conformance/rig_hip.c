/* HIP. The thread's current device stays the first, whichever is under test. */
#include "rig.h"

#include <hip/hip_runtime_api.h>

#define STALL_BYTES (256 * KIB)

static int tested;
static void *scratch;

static int count_devices(void)
{
    int count;
    MUST(hipGetDeviceCount(&count));
    return count;
}

static int get_current(void)
{
    int device;
    MUST(hipGetDevice(&device));
    return device;
}

static void set_current(int device)
{
    MUST(hipSetDevice(device));
}

const struct rig rig = {"hip",         gpu_bottoms, hipStreamPerThread,
                        count_devices, get_current, set_current};

#define ON_DEVICE(call) (set_current(tested), MUST(call), set_current(0))

vrs_status rig_create(int kind, int device, vrs_resource **out)
{
    vrs_runtime_options options = {sizeof options, (vrs_memory_kind)kind, device};
    return vrs_hip_resource_create(&options, out);
}

unsigned char *rig_open(int device)
{
    void *results;
    tested = device;
    ON_DEVICE(hipMalloc(&scratch, STALL_BYTES));
    ON_DEVICE(hipHostMalloc(&results, RESULT_BYTES, 0));
    return results;
}

vrs_stream rig_new_stream(void)
{
    hipStream_t stream;
    ON_DEVICE(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

void rig_destroy_stream(vrs_stream stream)
{
    ON_DEVICE(hipStreamDestroy(stream));
}

void rig_finish(vrs_stream stream)
{
    ON_DEVICE(hipStreamSynchronize(stream));
}

void rig_stall(vrs_stream stream)
{
    rig_fill(stream, scratch, STALL_BYTES, 0);
}

void rig_fill(vrs_stream stream, void *block, size_t bytes, unsigned char value)
{
    ON_DEVICE(hipMemsetAsync(block, value, bytes, stream));
}

void rig_read(vrs_stream stream, const void *block, size_t bytes, unsigned char *result)
{
    ON_DEVICE(hipMemcpyAsync(result, block, bytes, hipMemcpyDeviceToHost, stream));
}
