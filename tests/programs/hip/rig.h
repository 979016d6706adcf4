/* What the HIP test programs share. They run on the double in tests/doubles/hip. */
#pragma once

#include "../host/scenario.h"

#include <extras.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define EXPECT(call, result) CHECK((call) == (result))
#define OK(call) EXPECT(call, hipSuccess)

/* Leaves the current device as it was. */
hipStream_t create_stream(int device);
hipMemPool_t create_pool(int device);
hipFunction_t module_kernel(const char *name);

/* Registers a kernel as hipcc's constructors do. The name's address stands for the host's stub. */
const void *kernel(const char *name);

/* Until the next wait, the stream's work will run with no gaps, and so for exactly known times. */
void stall(hipStream_t stream);

#define LINE(x) ((dim3){x, 1, 1})

/* Launches a kernel that runs for this long. Macros, so that the caller's line is the site. */
#define LAUNCH(stub, microseconds, stream) \
    OK(hipLaunchKernel(stub, LINE(microseconds), LINE(64), NULL, 0, stream))

#define ALLOCATE(bytes)                  \
    ({                                   \
        void *address_;                  \
        OK(hipMalloc(&address_, bytes)); \
        address_;                        \
    })

#define ON_DEVICE(device)                                        \
    (&(hipMemAllocationProp){.type = hipMemAllocationTypePinned, \
                             .location = {hipMemLocationTypeDevice, device}})
