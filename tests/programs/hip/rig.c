#include "rig.h"

hipStream_t create_stream(int device)
{
    int current;
    hipStream_t stream;
    OK(hipGetDevice(&current));
    OK(hipSetDevice(device));
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    OK(hipSetDevice(current));
    return stream;
}

hipMemPool_t create_pool(int device)
{
    hipMemPool_t pool;
    hipMemPoolProps properties = {hipMemAllocationTypePinned,
                                  .location = {hipMemLocationTypeDevice, device}};
    OK(hipMemPoolCreate(&pool, &properties));
    return pool;
}

hipFunction_t module_kernel(const char *name)
{
    hipModule_t module;
    hipFunction_t function;
    OK(hipModuleLoadData(&module, ""));
    OK(hipModuleGetFunction(&function, module, name));
    return function;
}

const void *kernel(const char *name)
{
    __hipRegisterFunction(__hipRegisterFatBinary(name), name, (char *)name, name, -1U, NULL, NULL,
                          NULL, NULL, NULL);
    return name;
}

/* A tracer may wait for the stream at its first work, to set its clock. */
void stall(hipStream_t stream)
{
    LAUNCH(kernel("warm_up"), 1, stream);
    OK(hipStreamSynchronize(stream));
    OK(double_hip_stall(stream));
}
