/* Kernels, copies and memsets, on streams and in graphs. */
#include "rig.h"

static char host[64 * KIB];

/* It prints its two blocks, its stream and its host buffer. */
SCENARIO(every_command)
{
    char *a = ALLOCATE(MIB), *b = ALLOCATE(MIB);
    hipStream_t stream = create_stream(0);
    const void *scale = kernel("_Z5scaleIfEvPT_i");
    hipFunction_t gemm = module_kernel("gemm");
    hipMemcpy3DParms slice = {.srcPtr = {a, 256},
                              .dstPtr = {b, 512},
                              .extent = {200, 9, 1},
                              .kind = hipMemcpyDeviceToDevice};
    hipEvent_t event;
    OK(hipEventCreate(&event));
    printf("%p %p %p %p\n", (void *)a, (void *)b, (void *)stream, (void *)host);

    OK(hipLaunchKernel(scale, (dim3){20, 2, 3}, (dim3){64, 4, 1}, NULL, 128, stream));
    OK(hipLaunchKernel_spt(scale, LINE(21), LINE(64), NULL, 0, NULL));
    OK(hipLaunchCooperativeKernel(scale, LINE(22), LINE(64), NULL, 0, stream));
    OK(hipModuleLaunchKernel(gemm, 23, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
    OK(ext_module_launch(gemm, 24 * 32, 1, 1, 32, 1, 1, 0, stream, NULL, NULL, NULL, NULL, 0));
    OK(hipMemcpy(a, host, 1000, hipMemcpyHostToDevice));
    OK(hipMemcpy_spt(host, a, 1100, hipMemcpyDeviceToHost));
    OK(hipMemcpyHtoD(a, host, 1200));
    OK(hipMemcpyDtoH(host, b, 1300));
    OK(hipMemcpyAsync(b + 16, a, 1400, hipMemcpyDeviceToDevice, stream));
    OK(hipMemcpyWithStream(a, host, 1500, hipMemcpyDefault, stream));
    OK(hipMemcpyDtoDAsync(b, a, 1600, stream));
    OK(hipMemcpy2DAsync(a, 256, host, 200, 170, 10, hipMemcpyHostToDevice, stream));
    OK(hipMemcpy3DAsync(&slice, stream));
    OK(hipMemset(a, 1, 1900));
    OK(hipMemsetAsync(a, 2, 2000, stream));
    OK(hipMemsetD32Async(b, 0, 525, stream));
    OK(hipEventRecord(event, stream));
    OK(hipStreamWaitEvent(NULL, event, 0));
    OK(hipEventSynchronize(event));
    OK(hipStreamSynchronize(stream));
    OK(hipDeviceSynchronize());
    OK(hipStreamDestroy(stream));
    OK(hipEventDestroy(event));
}

SCENARIO(known_times)
{
    const void *fast = kernel("fast"), *slow = kernel("_Z4slowPf");
    char *block = ALLOCATE(MIB);
    hipStream_t near = create_stream(0), far = create_stream(1);
    stall(near);
    for (int i = 0; i < 3; i++)
        LAUNCH(fast, 100, near);
    OK(hipMemcpyAsync(block + 500000, block, 400000, hipMemcpyDeviceToDevice, near));
    OK(hipMemsetAsync(block, 0, 600000, near));
    OK(hipStreamSynchronize(near));
    stall(far);
    LAUNCH(slow, 2000, far);
    OK(hipStreamSynchronize(far));
}

SCENARIO(idle_between)
{
    const void *stub = kernel("step");
    for (int i = 0; i < 2; i++) {
        LAUNCH(stub, 100, NULL);
        OK(hipDeviceSynchronize());
        usleep(20000);
    }
}

SCENARIO(peer_copy)
{
    void *near = ALLOCATE(MIB);
    OK(hipSetDevice(1));
    OK(hipMemcpyPeerAsync(ALLOCATE(MIB), 1, near, 0, 5000, NULL));
    OK(hipDeviceSynchronize());
}

SCENARIO(refused_work)
{
    char *block = ALLOCATE(MIB);
    printf("%p\n", (void *)block);
    EXPECT(hipLaunchKernel(kernel("wide"), LINE(1), LINE(2048), NULL, 0, NULL),
           hipErrorInvalidConfiguration);
    EXPECT(hipPeekAtLastError(), hipErrorInvalidConfiguration);
    EXPECT(hipMemcpy(block, NULL, 77, hipMemcpyHostToDevice), hipErrorInvalidValue);
    EXPECT(hipGetLastError(), hipErrorInvalidValue);
    EXPECT(hipMemcpy3DAsync(NULL, NULL), hipErrorInvalidValue);
    EXPECT(hipGetLastError(), hipErrorInvalidValue);
}

/* Prints what a program can see of each call, after a success and after an error left unread. */
SCENARIO(last_errors)
{
    const void *stub = kernel("quiet");
    char *block = ALLOCATE(MIB);
    void *other;
    hipStream_t far = create_stream(1);
#define SHOW(call)                                                                     \
    do {                                                                               \
        (void)hipGetLastError();                                                       \
        (void)hipSetDevice(device);                                                    \
        errno = EDOM;                                                                  \
        hipError_t result = call;                                                      \
        int number = errno, current;                                                   \
        printf("%s: %d, errno %d, last %d", #call, result, number, hipGetLastError()); \
        OK(hipGetDevice(&current));                                                    \
        printf(", device %d\n", current);                                              \
    } while (0)
    for (int device = 0; device < 10; device += 9) {
        SHOW(hipMalloc(&other, MIB));
        SHOW(hipFree(other));
        SHOW(hipMalloc(&other, 5000 * MIB));
        SHOW(hipMallocAsync(&other, 5000 * MIB, far));
        SHOW(hipMallocAsync(&other, MIB, far));
        SHOW(double_hip_stall(NULL));
        SHOW(hipLaunchKernel(stub, LINE(5), LINE(1), NULL, 0, NULL));
        SHOW(hipLaunchKernel(stub, LINE(5), LINE(1), NULL, 0, NULL));
        SHOW(hipLaunchKernel(stub, LINE(5), LINE(1), NULL, 0, far));
        SHOW(hipLaunchKernel(stub, LINE(0), LINE(1), NULL, 0, NULL));
        SHOW(hipMemcpyAsync(block, host, 10, hipMemcpyDefault, NULL));
        SHOW(hipMemcpy(host, block, 10, hipMemcpyDefault));
        SHOW(hipDeviceSynchronize());
    }
}

/* The stream is held up, so whoever waits in a launch lets it go and makes the query succeed. */
SCENARIO(never_waits)
{
    const void *stub = kernel("queued");
    hipStream_t stream = create_stream(0);
    stall(stream);
    for (size_t i = number_argument(0); i; i--)
        LAUNCH(stub, 1, stream);
    usleep(20000);
    EXPECT(hipStreamQuery(stream), hipErrorNotReady);
    OK(hipStreamSynchronize(stream));
}

SCENARIO(reloaded_module)
{
    static const char *const names[] = {"old", "new"};
    for (size_t i = 0; i < COUNT(names); i++) {
        hipModule_t module;
        hipFunction_t function;
        char *name = strdup(names[i]);
        OK(hipModuleLoadData(&module, ""));
        OK(hipModuleGetFunction(&function, module, name));
        free(name);
        OK(hipModuleLaunchKernel(function, 5, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
        OK(hipDeviceSynchronize());
        OK(hipModuleUnload(module));
    }
}

/* As Triton launches. */
SCENARIO(fetched_launch)
{
    __typeof__(hipModuleLaunchKernel) *launch;
    OK(hipGetProcAddress("hipModuleLaunchKernel", (void **)&launch, HIP_VERSION, 0, NULL));
    OK(launch(module_kernel("triton_add"), 5, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    OK(hipDeviceSynchronize());
}

static void *work_elsewhere(void *stub)
{
    hipStream_t stream = create_stream(0);
    LAUNCH(stub, 1, stream);
    LAUNCH(stub, 1, stream);
    return NULL;
}

/*
 * Captures two kernels of 300 us in all, one on a stream that joins by an event, and launches the
 * graph as often as its first argument says. The second names the stream. Earlier work is still
 * pending, and other streams go on working, so a tracer has every reason to query events.
 */
SCENARIO(captured)
{
    const void *inside = kernel("inside"), *outside = kernel("outside");
    hipStream_t stream = argument_is(1, "per_thread") ? hipStreamPerThread : create_stream(0);
    hipStream_t side = create_stream(0), free_running = create_stream(0);
    hipEvent_t fork, join;
    hipGraph_t graph;
    hipGraphExec_t executable;
    OK(hipEventCreateWithFlags(&fork, hipEventDisableTiming));
    OK(hipEventCreateWithFlags(&join, hipEventDisableTiming));
    LAUNCH(outside, 1, stream);

    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    LAUNCH(inside, 100, stream);
    OK(hipEventRecord(fork, stream));
    OK(hipStreamWaitEvent(side, fork, 0));
    LAUNCH(inside, 200, side);
    OK(hipEventRecord(join, side));
    OK(hipStreamWaitEvent(stream, join, 0));
    for (int i = 0; i < 200; i++)
        LAUNCH(outside, 1, free_running);
    join_thread(start_thread(work_elsewhere, (void *)outside));
    OK(hipStreamEndCapture(stream, &graph));

    OK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    OK(hipDeviceSynchronize());
    stall(stream);
    for (size_t i = number_argument(0); i; i--)
        OK(hipGraphLaunch(executable, stream));
    OK(hipDeviceSynchronize());
    OK(hipEventDestroy(fork));
    OK(hipEventDestroy(join));
}

SCENARIO(captured_allocation)
{
    hipStream_t stream = create_stream(0);
    hipGraph_t graph;
    void *block;
    ALLOCATE(MIB);
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(hipMallocAsync(&block, 6 * MIB, stream));
    OK(hipMemsetAsync(block, 0, 100, stream));
    OK(hipFreeAsync(block, stream));
    OK(hipStreamEndCapture(stream, &graph));
}

/* The double's own teeth: each of a tracer's possible mistakes has its consequence. */
SCENARIO(careless_capture)
{
    hipStream_t stream = create_stream(0);
    hipEvent_t event;
    hipGraph_t graph;
    OK(hipEventCreate(&event));
    OK(hipEventRecord(event, stream));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    EXPECT(hipEventQuery(event), hipErrorStreamCaptureUnsupported);
    EXPECT(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureInvalidated);
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    OK(hipEventRecord(event, stream));
    OK(hipStreamEndCapture(stream, &graph));
    EXPECT(hipEventQuery(event), hipErrorCapturedEvent);
    OK(hipEventDestroy(event));
}

SCENARIO(ranges)
{
    CHECK(roctxRangePushA("step") == 0);
    void *block = ALLOCATE(2 * MIB);
    CHECK(roctxRangePushA("forward") == 1);
    OK(hipFree(ALLOCATE(3 * MIB)));
    CHECK(roctxRangePop() == 1);
    CHECK(roctxRangePop() == 0);
    CHECK(roctxRangePop() < 0);
    uint64_t range = roctxRangeStartA("loading");
    OK(hipFree(block));
    roctxRangeStop(range);
}

SCENARIO(pageable_copies)
{
    static char registered[8 * KIB];
    void *block = ALLOCATE(MIB), *pinned;
    OK(hipHostMalloc(&pinned, MIB, 0));
    OK(hipHostRegister(registered, sizeof registered, 0));
    for (int i = 0; i < 3; i++)
        OK(hipMemcpy(block, host, 10000, hipMemcpyHostToDevice));
    OK(hipMemcpy(block, (char *)pinned + 64, 20000, hipMemcpyHostToDevice));
    OK(hipMemcpy(block, registered, 4000, hipMemcpyDefault));
    OK(hipMemcpy(pinned, block, 500, hipMemcpyDefault));
}

SCENARIO(legacy_stream)
{
    LAUNCH(kernel("old_style"), 100, LEGACY_STREAM);
    OK(hipDeviceSynchronize());
}

SCENARIO(two_blocks)
{
    char *other = ALLOCATE(MIB), *block = ALLOCATE(MIB);
    printf("%p\n", (void *)block);
    OK(hipMemset(block, 0, 1));
    OK(hipFree(other));
    OK(hipFree(block));
    OK(hipDeviceSynchronize());
}
