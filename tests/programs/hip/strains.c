/* Threads, forks and bad endings. */
#include "rig.h"

#include <signal.h>

static const void *stub;

static void *work(void *index)
{
    OK(hipSetDevice((int)((size_t)index % 2)));
    for (int i = 0; i < 100; i++) {
        void *block = ALLOCATE(KIB);
        OK(hipLaunchKernel_spt(stub, LINE(1), LINE(64), NULL, 0, NULL));
        OK(hipMemsetAsync(block, 0, KIB, hipStreamPerThread));
        OK(hipFree(block));
    }
    OK(hipStreamSynchronize_spt(NULL));
    return NULL;
}

SCENARIO(threads)
{
    stub = kernel("shared");
    run_threads(4, work);
}

/* The child leaves through exit(), with the parent's work pending. It may not touch HIP. */
SCENARIO(forks_after_use)
{
    void *block = ALLOCATE(MIB);
    LAUNCH(kernel("pending"), 1000, NULL);
    pid_t child = fork();
    if (child == 0)
        exit(0);
    expect_success(child);
    OK(hipFree(block));
}

SCENARIO(forks_before_use)
{
    stub = kernel("inherited");
    pid_t child = fork();
    ALLOCATE(child ? 1 * MIB : 2 * MIB);
    LAUNCH(stub, 1, NULL);
    OK(hipDeviceSynchronize());
    if (child)
        expect_success(child);
}

SCENARIO(killed)
{
    void *block;
    ALLOCATE(3000 * MIB);
    LAUNCH(kernel("finished"), 10, NULL);
    OK(hipDeviceSynchronize());
    EXPECT(hipMalloc(&block, 2000 * MIB), hipErrorOutOfMemory);
    (void)raise(SIGKILL);
}

SCENARIO(exits_while_busy)
{
    LAUNCH(kernel("abandoned"), 1, NULL);
    OK(double_hip_stall(NULL));
    LAUNCH(kernel("endless"), 1000000000, NULL);
}

SCENARIO(destroys_a_busy_stream)
{
    hipStream_t stream = create_stream(0);
    LAUNCH(kernel("orphan"), 50000, stream);
    OK(hipStreamDestroy(stream));
    OK(hipDeviceSynchronize());
}
