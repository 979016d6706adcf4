#include "analysis/static_runtime.h"

#include "base/symbol.h"

#include <stdio.h>

/* The calls whose stacks are shown, after "cuda". They are named in full because programs have
 * functions of their own such as cudaMallocChecked. */
static const char *const entry_points[] = {
    "ExternalMemoryGetMappedBuffer",
    "ExternalMemoryGetMappedMipmappedArray",
    "GraphLaunch",
    "GraphUpload",
    "HostAlloc",
    "HostRegister",
    "ImportExternalMemory",
    "IpcOpenMemHandle",
    "LaunchCooperativeKernel",
    "LaunchCooperativeKernelMultiDevice",
    "LaunchKernel",
    "LaunchKernelEx",
    "LaunchKernelExC",
    "Malloc",
    "Malloc3D",
    "Malloc3DArray",
    "MallocArray",
    "MallocAsync",
    "MallocFromPoolAsync",
    "MallocHost",
    "MallocManaged",
    "MallocMipmappedArray",
    "MallocPitch",
    "MemPoolImportPointer",
    "Memcpy",
    "Memcpy2D",
    "Memcpy2DArrayToArray",
    "Memcpy2DFromArray",
    "Memcpy2DToArray",
    "Memcpy3D",
    "Memcpy3DBatch",
    "Memcpy3DPeer",
    "Memcpy3DWithAttributes",
    "MemcpyArrayToArray",
    "MemcpyBatch",
    "MemcpyFromArray",
    "MemcpyFromSymbol",
    "MemcpyPeer",
    "MemcpyToArray",
    "MemcpyToSymbol",
    "MemcpyWithAttributes",
    "Memset",
    "Memset2D",
    "Memset3D",
};

static bool is_entry_point(const char *name)
{
    if (!vrs_starts_with(name, "cuda"))
        return false;
    name += strlen("cuda");
    for (size_t i = 0; i < VRS_COUNT(entry_points); i++) {
        if (!vrs_starts_with(name, entry_points[i]))
            continue;
        const char *variant = vrs_after(name + strlen(entry_points[i]), "Async");
        if (!*vrs_after(vrs_after(vrs_after(variant, "_v2"), "_ptsz"), "_ptds"))
            return true;
    }
    return false;
}

static bool is_internal(const char *name)
{
    return vrs_starts_with(name, "libcudart_static_") || vrs_starts_with(name, "cudart::") ||
           vrs_starts_with(name, "__cudart") || vrs_starts_with(name, "__cudaLaunch");
}

static bool is_in_wrapper_header(const vrs_frame *frame)
{
    static const char *const headers[] = {"cuda_runtime.h", "hip_runtime_api.h",
                                          "amd_hip_runtime.h", "hip_ext.h"};
    for (size_t i = 0; frame->file && i < VRS_COUNT(headers); i++)
        if (strcmp(vrs_file_name(frame->file), headers[i]) == 0)
            return true;
    return false;
}

/* The host function that stands for a kernel has the kernel's name, which its stub spells out:
 * "__device_stub__ZN2ns5scaleIfEEvPT_", or "ns::__wrapper__device_stub_scale". It must be told by
 * that name, since it is often inlined or ends in a jump, and the next frame is then the user's. */
static bool is_named_in_stub(const char *name, const char *stub)
{
    char word[sizeof(struct vrs_bare_name) + 32];
    bool is_mangled_in = true;
    for (;; name += strspn(name, ":")) {
        int length = (int)strcspn(name, ":");
        snprintf(word, sizeof word, "%d%.*s", length, length, name);
        is_mangled_in &= strstr(stub, word) != NULL;
        if (!name[length])
            break;
        name += length;
    }
    snprintf(word, sizeof word, "__wrapper__device_stub_%s", name);
    return is_mangled_in || vrs_ends_with(stub, word);
}

size_t vrs_static_runtime_depth(const vrs_stack *stack)
{
    struct vrs_bare_name stub = {""};
    size_t depth = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        const vrs_frame *frame = stack->frames[i];
        if (frame->flags & VRS_FRAME_RUNTIME || !frame->function)
            continue; /* a frame with no name goes only if the runtime called it */
        struct vrs_bare_name name = vrs_bare_name(frame->function);
        if (strstr(name.text, "__device_stub_"))
            stub = name;
        else if (*stub.text)
            return is_named_in_stub(name.text, stub.text) ? i + 1 : depth;
        else if (!is_internal(name.text) && !is_entry_point(name.text) &&
                 !is_in_wrapper_header(frame))
            break;
        depth = i + 1;
    }
    return depth;
}
