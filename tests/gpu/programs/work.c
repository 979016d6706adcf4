/* Device work through the driver API, and programs that end in the middle of it. */
#include "driver.h"
#include "spinning.h"

#include <nvtx3/nvToolsExt.h>
#include <signal.h>

static CUfunction load_kernel(const char *name)
{
    CUmodule module;
    CUfunction kernel;
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

#define SPIN(kernel, ns, stream) \
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&(uint64_t){ns}}, NULL))

static void work_and_wait(CUstream stream)
{
    CUfunction brief = load_kernel("brief");
    CUdeviceptr block;
    void *host;
    CHECK(cuMemAlloc(&block, 4 * MIB));
    took("device", block, 4 * MIB);
    CHECK(cuMemAllocHost(&host, 2 * MIB));
    took("pinned", (uintptr_t)host, 2 * MIB);
    for (int i = 0; i < 5; i++) {
        CHECK(cuMemsetD8Async(block, 1, 4 * MIB, stream));
        filled(4 * MIB);
        CHECK(cuMemcpyHtoDAsync(block, host, 2 * MIB, stream));
        copied("host_to_device", 2 * MIB);
        SPIN(brief, 100000, stream);
        launched("brief", 1);
        CHECK(cuMemcpyDtoHAsync(host, block, MIB, stream));
        copied("device_to_host", MIB);
        CHECK(cuStreamSynchronize(stream));
    }
}

SCENARIO(work)
{
    open_device();
    work_and_wait(new_stream());
}

/* Some releases of CUPTI lose the times of a kernel that follows a long idle spell. */
SCENARIO(idle)
{
    open_device();
    CUstream stream = new_stream();
    CUfunction brief = load_kernel("brief");
    for (int i = 0; i < 4; i++) {
        pause_ms(700);
        SPIN(brief, MILLISECOND_NS, stream);
        launched("brief", 1);
        CHECK(cuStreamSynchronize(stream));
    }
}

static void leave_work_running(void)
{
    open_device();
    CUstream stream = new_stream();
    CUfunction lasting = load_kernel("lasting");
    work_and_wait(stream);
    pause_ms(500); /* several of the back end's flushes */
    SPIN(lasting, 300 * MILLISECOND_NS, stream);
    left_running("lasting");
}

SCENARIO(exits)
{
    leave_work_running();
}

SCENARIO(killed)
{
    leave_work_running();
    fact("ending", "\"how\": \"killed\"");
    raise(SIGKILL);
}

SCENARIO(ranges)
{
    open_device();
    CUdeviceptr weights, scratch;
    void *host;
    nvtxRangePushA("epoch");
    nvtxRangePushA("load");
    CHECK(cuMemAllocHost(&host, MIB));
    took("pinned", (uintptr_t)host, MIB);
    CHECK(cuMemAlloc(&weights, 2 * MIB));
    took("device", weights, 2 * MIB);
    nvtxRangePop();
    nvtxRangePushA("backward");
    CHECK(cuMemAlloc(&scratch, 4 * MIB));
    took("device", scratch, 4 * MIB);
    nvtxRangePop();
    nvtxRangePop();
    fact("peak_range", "\"space\": \"pinned\", \"names\": [\"epoch\", \"load\"]");
    fact("peak_range", "\"space\": \"device\", \"names\": [\"epoch\", \"backward\"]");
}
