/* Opens OpenCL, and learns what a resource must know of its queue. */
#include "resource/opencl.h"

enum {
    MAX_PLATFORMS = 32,
    MAX_DEVICES = 256,
};

vrs_status vrs_opencl_check(const char *function, int32_t result)
{
#define MEMORY_ERROR(name, value) {"CL_" #name, value, VRS_ERROR_OUT_OF_MEMORY},
#define OTHER_ERROR(name, value) {"CL_" #name, value, VRS_ERROR_RUNTIME},
    static const struct {
        const char *name;
        int32_t result;
        vrs_status status;
    } errors[] = {OPENCL_MEMORY_ERRORS(MEMORY_ERROR) OPENCL_OTHER_ERRORS(OTHER_ERROR)};
    if (likely(!result))
        return VRS_OK;
    for (size_t i = 0; i < VRS_COUNT(errors); i++)
        if (errors[i].result == result)
            return vrs_fail(errors[i].status, "%s gave %s (%d)", function, errors[i].name, result);
    return vrs_fail(VRS_ERROR_RUNTIME, "%s gave error %d", function, result);
}

static vrs_status find_functions(struct vrs_opencl *cl)
{
    static const char *const files[] = {"libOpenCL.so.1", "libOpenCL.so", NULL};
    static const struct vrs_library_search search = {"the OpenCL loader", "libOpenCL", files,
                                                     .remedy = "Install one, such as ocl-icd"};
    struct vrs_library library;
    vrs_status status = vrs_library_open(&search, &library);
    if (status != VRS_OK)
        return status;
#define NEEDED(name, ...) VRS_FIND(&library, cl->name, #name, true);
#define OPTIONAL(name, ...) VRS_FIND(&library, cl->name, #name, false);
    OPENCL_FUNCTIONS(NEEDED)
    OPENCL_2_1_FUNCTIONS(OPTIONAL)
    return vrs_library_check(&library);
}

static cl_device_id root_of(const struct vrs_opencl *cl, cl_device_id device)
{
    cl_device_id parent = NULL;
    cl->clGetDeviceInfo.call(device, CL_DEVICE_PARENT_DEVICE, sizeof parent, &parent, NULL);
    return parent ? root_of(cl, parent) : device;
}

/* As the back end counts: through every platform's devices. */
static int ordinal_of(const struct vrs_opencl *cl, cl_device_id root)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    uint32_t platform_count = 0;
    int ordinal = 0;
    cl->clGetPlatformIDs.call(MAX_PLATFORMS, platforms, &platform_count);
    for (size_t i = 0; i < vrs_min(platform_count, MAX_PLATFORMS); i++) {
        cl_device_id devices[MAX_DEVICES];
        uint32_t count = 0;
        cl->clGetDeviceIDs.call(platforms[i], OPENCL_ALL_DEVICES, MAX_DEVICES, devices, &count);
        for (size_t j = 0; j < vrs_min(count, MAX_DEVICES); j++, ordinal++)
            if (devices[j] == root)
                return ordinal;
    }
    return -1;
}

/* The loader calls through a null pointer if a driver is older than the function. */
static bool can_migrate(const struct vrs_opencl *cl, cl_device_id device)
{
    char version[256] = "";
    cl->clGetDeviceInfo.call(device, CL_DEVICE_VERSION, sizeof version - 1, version, NULL);
    return cl->clEnqueueSVMMigrateMem.call && strverscmp(version, "OpenCL 2.1") >= 0;
}

/* A CPU's blocks come from malloc, which aligns no more than it must. Padding costs little there,
 * while a try that is thrown away would show in a recording as a block of the program's. */
static bool is_cpu(const struct vrs_opencl *cl, cl_device_id device)
{
    uint64_t type = 0;
    cl->clGetDeviceInfo.call(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    return type & CL_DEVICE_TYPE_CPU;
}

/* clSVMAlloc gives no reason, so all but a lack of memory is ruled out here. */
static vrs_status check_device(const struct vrs_opencl *cl, cl_device_id device)
{
    uint64_t has = 0;
    cl->clGetDeviceInfo.call(device, CL_DEVICE_SVM_CAPABILITIES, sizeof has, &has, NULL);
    if (!(has & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER))
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "OpenCL device %d has no shared virtual memory. Choose another device",
                        ordinal_of(cl, root_of(cl, device)));
    if (cl->is_fine_grained && !(has & CL_DEVICE_SVM_FINE_GRAIN_BUFFER))
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "OpenCL device %d has only coarse-grained shared virtual memory. Leave "
                        "is_fine_grained off",
                        ordinal_of(cl, root_of(cl, device)));
    return VRS_OK;
}

static vrs_status read_devices(struct vrs_opencl *cl, cl_device_id own)
{
    cl_device_id devices[MAX_DEVICES], root = root_of(cl, own);
    size_t size = 0;
    vrs_status status = OPENCL_CALL(cl, clGetContextInfo, cl->context, CL_CONTEXT_DEVICES,
                                    sizeof devices, devices, &size);
    cl->ordinal = ordinal_of(cl, root);
    cl->can_migrate = can_migrate(cl, own);
    cl->needs_padding = is_cpu(cl, own);
    for (size_t i = 0; status == VRS_OK && i < size / sizeof *devices; i++) {
        status = check_device(cl, devices[i]);
        if (root_of(cl, devices[i]) != root)
            cl->ordinal = -1;
    }
    return status;
}

#define ASK_QUEUE(what, answer) \
    OPENCL_CALL(cl, clGetCommandQueueInfo, queue, what, sizeof(answer), &(answer), NULL)

vrs_status vrs_opencl_open(struct vrs_opencl *cl, cl_command_queue queue)
{
    cl_device_id device = NULL;
    uint64_t properties = 0;
    vrs_status status = find_functions(cl)
                            ?: ASK_QUEUE(CL_QUEUE_CONTEXT, cl->context)
                            ?: ASK_QUEUE(CL_QUEUE_DEVICE, device)
                            ?: ASK_QUEUE(CL_QUEUE_PROPERTIES, properties);
    if (status == VRS_OK && properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "an out-of-order queue cannot be a stream, since a freed block could be "
                        "reused too early. Give an in-order one");
    cl->queue = queue;
    return status ?: read_devices(cl, device) ?: OPENCL_CALL(cl, clRetainCommandQueue, queue);
}
