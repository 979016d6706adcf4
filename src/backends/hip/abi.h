/* What we use of HIP's interface, so that no headers are needed. Every handle is a `void *`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int hip_result;

enum {
    HIP_OK = 0,
    HIP_INVALID_VALUE = 1,
    HIP_OUT_OF_MEMORY = 2,
    HIP_INVALID_POINTER = 17,
    HIP_INVALID_HANDLE = 400,
    HIP_NOT_READY = 600,
    HIP_NOT_REGISTERED = 713,
    HIP_NOT_SUPPORTED = 801,
    HIP_CAPTURE_UNSUPPORTED = 900,
    HIP_CAPTURE_INVALIDATED = 901,
    HIP_CAPTURE_UNJOINED = 904,
    HIP_CAPTURE_WRONG_THREAD = 908,
};

enum {
    HIP_HOST_TO_HOST = 0,
    HIP_HOST_TO_DEVICE = 1,
    HIP_DEVICE_TO_HOST = 2,
    HIP_DEVICE_TO_DEVICE = 3,
    HIP_BY_ADDRESS = 4,
    HIP_CAPTURE_RELAXED = 2,
    HIP_POOL_RESERVED_BYTES = 5,
    HIP_LOCATION_DEVICE = 1,
    HIP_ALLOCATION_PINNED = 1,
    HIP_ARRAY_LAYERED = 1,
    HIP_ARRAY_CUBEMAP = 4,
    HIP_REGISTER_IO_MEMORY = 4,
};

#define HIP_LEGACY_STREAM ((void *)1)
#define HIP_PER_THREAD_STREAM ((void *)2)

/* clang-format off */
struct hip_dim3 { uint32_t x, y, z; };
struct hip_extent { size_t width, height, depth; };
struct hip_position { size_t x, y, z; };
struct hip_pitched { void *ptr; size_t pitch, xsize, ysize; };
struct hip_location { int type, id; };
struct hip_ipc_handle { char reserved[64]; };
struct hip_channels { int x, y, z, w, f; };
struct hip_array_2d { size_t Width, Height; unsigned Format, NumChannels; };
struct hip_array_3d { size_t Width, Height, Depth; unsigned Format, NumChannels, Flags; };
struct hip_external_buffer { uint64_t offset, size; };
/* clang-format on */

struct hip_pool_properties {
    int allocType, handleTypes;
    struct hip_location location;
    void *win32SecurityAttributes;
    size_t maxSize; /* reserved, and so zero, before it had this meaning */
};

/* hipMemAllocationProp, whose members changed places during ROCm 5. */
union hip_physical_properties {
    struct {
        int type, requestedHandleType;
        struct hip_location location;
    } late;
    struct {
        unsigned char compressionType;
        struct hip_location location;
        int requestedHandleType, type; /* `type` lies where `late` has a pointer for Windows */
    } early;
};

/* hipMemcpy3DParms */
struct hip_copy_3d {
    void *srcArray;
    struct hip_position srcPos;
    struct hip_pitched srcPtr;
    void *dstArray;
    struct hip_position dstPos;
    struct hip_pitched dstPtr;
    struct hip_extent extent;
    int kind;
};

/* hipMemcpy3DPeerParms */
struct hip_peer_copy_3d {
    void *srcArray;
    struct hip_position srcPos;
    struct hip_pitched srcPtr;
    int srcDevice;
    void *dstArray;
    struct hip_position dstPos;
    struct hip_pitched dstPtr;
    int dstDevice;
    struct hip_extent extent;
};

/* hip_Memcpy2D */
struct hip_driver_copy_2d {
    struct hip_end_2d {
        size_t x, y;
        int type;
        void *host, *device, *array;
        size_t pitch;
    } src, dst;
    size_t WidthInBytes, Height;
};

/* HIP_MEMCPY3D, whose lengths ROCm 6 widened. */
#define HIP_DRIVER_COPY_3D(length)          \
    {                                       \
        struct {                            \
            length x, y, z, level;          \
            int type;                       \
            void *host, *device, *array;    \
            length pitch, height;           \
        } src, dst;                         \
        length WidthInBytes, Height, Depth; \
    }
struct hip_driver_copy_3d HIP_DRIVER_COPY_3D(size_t);
struct hip5_driver_copy_3d HIP_DRIVER_COPY_3D(unsigned);

/* How hipLaunchConfig_t and HIP_LAUNCH_CONFIG begin. The second has padding after the bytes. */
struct hip_launch_config {
    struct hip_dim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void *stream;
};
