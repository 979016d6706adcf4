#include "analysis/libraries.h"

#include "base/scope.h"
#include "base/symbol.h"

#include <fnmatch.h>

#define MARKS(...) ((const struct vrs_library_mark[]){__VA_ARGS__, {0}})
#define PLAIN(name, ...)                  \
    {                                     \
        name, .marks = MARKS(__VA_ARGS__) \
    }

/* A pool's marks name the pool's own code, so that they vanish once the remedy is applied. For each
 * frame, the first library that matches is taken. */
static const struct vrs_library libraries[] = {
    {"TensorFlow", true, .remedy = "run with TF_GPU_ALLOCATOR=cuda_malloc_async",
     MARKS({"*/libtensorflow*", "*BFCAllocator::*"}, {"*/_pywrap_tensorflow*", "*BFCAllocator::*"},
           {"*/libtensorflow*", NULL})},
    {"JAX", true, .remedy = "run with XLA_PYTHON_CLIENT_ALLOCATOR=platform, which is slower",
     MARKS({"*/xla_*_plugin.so", "*BFCAllocator::*"}, {"*/jaxlib/*", "*BFCAllocator::*"},
           {"*/xla_*_plugin.so", NULL}, {"*/jaxlib/xla_extension.so", NULL})},
    {"XLA", true, .remedy = "have the program choose XLA's platform or cuda_async allocator",
     MARKS({"*", "tsl::BFCAllocator::*"})},
    {"CuPy", true, .remedy = "call cupy.cuda.set_pinned_memory_allocator(None) first",
     MARKS({"*", "__pyx_*cupy*PinnedMemoryPool_*malloc"})},
    {"CuPy", true, .remedy = "call cupy.cuda.set_allocator(None) first",
     MARKS({"*", "__pyx_*cupy*SingleDeviceMemoryPool_*alloc"},
           {"*/cupy_backends/cuda/api/runtime.*", NULL})},
    {"RMM", true,
     .remedy = "use cuda_async_memory_resource (CudaAsyncMemoryResource) instead of the pool",
     MARKS({"*", "rmm::*::pool_memory_resource*::*"}, {"*", "rmm::*::arena_memory_resource*::*"},
           {"*", "rmm::*::global_arena::*"}, {"*", "rmm::*::fixed_size_memory_resource*::*"})},
    {"PyTorch",
     .marks = MARKS({"*", "c10::*CachingAllocator::*MallocAsync::*"},
                    {"*", "c10::*CachingAllocator::*uncached_allocate"}),
     .holds_tensors = true},
    {"PyTorch", true, .remedy = "add torch to --backends",
     MARKS({"*", "c10::*CachingAllocator::Native::*"}, {"*/libc10_cuda*", "*[Ff]abric*"},
           {"*/libc10_cuda*", NULL}, {"*/libc10_hip*", NULL}),
     .holds_tensors = true, .attempts = 2},
    {"PyTorch", true, .remedy = "call torch.cuda.host_memory_stats() in the program",
     MARKS({"*", "at::*CachingHostAllocator*::*"})},

    /* Those that may be linked statically are known by their functions too. */
    PLAIN("RCCL", {"*/librccl*", "*"}),
    PLAIN("NCCL", {"*/libnccl*", "*"}, {"*", "nccl[A-Z]*"}),
    PLAIN("cuBLASLt", {"*/libcublasLt*", "*"}),
    PLAIN("cuBLAS", {"*/libcublas*", "*"}, {"*/libnvblas*", "*"}, {"*", "cublas[A-Z]*"}),
    PLAIN("cuDNN", {"*/libcudnn*", "*"}, {"*", "cudnn[A-Z]*"}),
    PLAIN("cuFFT", {"*/libcufft*", "*"}, {"*", "cufft[A-Z]*"}),
    PLAIN("cuSOLVER", {"*/libcusolver*", "*"}, {"*", "cusolver[A-Z]*"}),
    PLAIN("cuSPARSELt", {"*/libcusparseLt*", "*"}),
    PLAIN("cuSPARSE", {"*/libcusparse*", "*"}, {"*", "cusparse[A-Z]*"}),
    PLAIN("cuRAND", {"*/libcurand*", "*"}),
    PLAIN("cuTENSOR", {"*/libcutensor*", "*"}),
    PLAIN("cuFile", {"*/libcufile*", "*"}),
    PLAIN("NVSHMEM", {"*/libnvshmem*", "*"}, {"*/nvshmem_*.so*", "*"}, {"*", "nvshmemi_*"}),
    PLAIN("TensorRT", {"*/libnvinfer*", "*"}),
    PLAIN("Triton", {"*/libtriton*", "*"}, {"*triton/*/cuda_utils*.so", "*"},
          {"*triton/*/hip_utils*.so", "*"}, {"*/__triton_launcher*", "*"}),
    PLAIN("UCX", {"*/libuc[pt][._-]*", "*"}),
    PLAIN("MPI", {"*/libmpi[._]*", "*"}, {"*/libmpich*", "*"}, {"*/libopen-pal*", "*"},
          {"*/openmpi/mca_*", "*"}),
    PLAIN("rocBLAS", {"*/librocblas*", "*"}),
    PLAIN("hipBLASLt", {"*/libhipblaslt*", "*"}),
    PLAIN("MIOpen", {"*/libMIOpen*", "*"}),
    PLAIN("rocFFT", {"*/librocfft*", "*"}),
    PLAIN("rocSOLVER", {"*/librocsolver*", "*"}),
    PLAIN("rocSPARSE", {"*/librocsparse*", "*"}),
    PLAIN("CLBlast", {"*/libclblast*", "*"}),
    PLAIN("the residency manager's prefetcher", {"*/libvramscope*", "vrs_residency_prefetcher"}),
};

void vrs_library_finder_deinit(struct vrs_library_finder *finder)
{
    vrs_map_deinit(&finder->by_frame);
}

/* VRS_COUNT(libraries) if it is in none. */
static size_t library_of_frame(const vrs_frame *frame, bool calls_runtime)
{
    struct vrs_bare_name name = vrs_bare_name(frame->function ?: "");
    for (size_t i = 0; i < VRS_COUNT(libraries); i++)
        for (const struct vrs_library_mark *mark = libraries[i].marks; mark->module; mark++)
            if ((mark->function ? fnmatch(mark->function, name.text, 0) == 0
                                : calls_runtime && !frame->function) &&
                fnmatch(mark->module, frame->module ?: "", 0) == 0)
                return i;
    return VRS_COUNT(libraries);
}

static bool is_allocator(const struct vrs_library *library)
{
    return library && (library->is_pool || library->holds_tensors);
}

bool vrs_library_find(struct vrs_library_finder *finder, vrs_trace *trace, vrs_id stack,
                      const struct vrs_library **out)
{
    const vrs_stack *whole;
    *out = NULL;
    if (vrs_trace_stack(trace, stack, &whole) != VRS_OK)
        return false;
    bool calls_runtime = true;
    for (size_t i = 0; i < whole->depth && !is_allocator(*out); i++) {
        const vrs_frame *frame = whole->frames[i];
        if (frame->flags & (VRS_FRAME_RUNTIME | VRS_FRAME_SCRIPT))
            continue;
        size_t number = vrs_map_get(&finder->by_frame, (uintptr_t)frame, calls_runtime)
                            ?: library_of_frame(frame, calls_runtime) + 1;
        if (!vrs_map_put(&finder->by_frame, (uintptr_t)frame, calls_runtime, number))
            return false;
        const struct vrs_library *library =
            number <= VRS_COUNT(libraries) ? &libraries[number - 1] : NULL;
        if (is_allocator(library) || !*out)
            *out = library;
        calls_runtime = false;
    }
    return true;
}

const struct vrs_library *vrs_library_named(const char *name, uint64_t namesakes)
{
    for (size_t i = 0; i < VRS_COUNT(libraries); i++)
        if (strcmp(libraries[i].name, name) == 0 && !namesakes--)
            return &libraries[i];
    return NULL;
}

uint64_t vrs_library_namesakes(const struct vrs_library *library)
{
    uint64_t count = 0;
    for (const struct vrs_library *other = libraries; other < library; other++)
        count += strcmp(other->name, library->name) == 0;
    return count;
}

bool vrs_is_collective_kernel(const char *name)
{
    VRS_AUTO_FREE char *demangled = vrs_demangle(name);
    struct vrs_bare_name bare = vrs_bare_name(demangled ?: name ?: "");
    return vrs_starts_with(bare.text, "nccl") || vrs_starts_with(bare.text, "rccl") ||
           vrs_starts_with(bare.text, "msccl");
}
