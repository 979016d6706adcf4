// An ordinary HIP program, for the real hipcc. It prints all that it can see of each call.
#include <hip/hip_runtime.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#define SHOW(call)                                                                        \
    do {                                                                                  \
        errno = EDOM;                                                                     \
        hipError_t result = call;                                                         \
        int number = errno;                                                               \
        hipError_t last = hipGetLastError();                                              \
        printf("%.*s %d %d %d\n", (int)strcspn(#call, "("), #call, result, last, number); \
    } while (0)

namespace demo
{
template <typename T, int N> __global__ void scale(T *values, T factor)
{
    values[threadIdx.x] *= factor * N;
}
} // namespace demo

extern "C" __global__ void fill(int *values)
{
    values[threadIdx.x] = 1;
}

int main()
{
    static float host[1024];
    float *block = nullptr, factor = 2;
    void *pinned = nullptr, *arguments[] = {&block, &factor};
    hipStream_t stream = nullptr;
    SHOW(hipMalloc(&block, 4096));
    SHOW(hipHostMalloc(&pinned, 8192, hipHostMallocPortable));
    SHOW(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    fprintf(stderr, "host %p\n", (void *)host);
    SHOW(hipMemcpy(block, host, 1234, hipMemcpyHostToDevice));
    SHOW(hipMemset(block, 7, 99));
    SHOW(hipLaunchKernel((const void *)demo::scale<float, 3>, dim3(20, 2, 3), dim3(64, 4),
                         arguments, 128, stream));
    SHOW(hipLaunchKernel((const void *)fill, dim3(5), dim3(32), arguments, 0, nullptr));
    SHOW(hipMemcpyAsync(host, block, 2345, hipMemcpyDeviceToHost, stream));
    SHOW(hipStreamSynchronize(stream));
    SHOW(hipDeviceSynchronize());
    SHOW(hipFree(block));

    // With no device, this stops before it reaches hipLaunchKernel.
    demo::scale<double, 1><<<7, 32>>>(nullptr, 1.0);
    printf("chevrons %d\n", hipGetLastError());
    return 3;
}
