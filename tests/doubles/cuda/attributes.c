/* The devices have none of the optional features. */
#include "driver.h"

ENTRY(cuDeviceGetAttribute, pi, attrib, dev)
{
    *pi = attrib == CU_DEVICE_ATTRIBUTE_INTEGRATED && double_setting("DOUBLE_CUDA_INTEGRATED", 0);
    return gpu_of(dev) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuLogsRegisterCallback(CUlogsCallback callbackFunc, void *userData,
                                CUlogsCallbackHandle *callback_out)
{
    (void)callbackFunc, (void)userData, (void)callback_out;
    return CUDA_ERROR_NOT_SUPPORTED;
}
