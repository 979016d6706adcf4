#include "import/roctracer_memory.h"

#include "base/error.h"
#include "import/roctracer_line.h"

#define POINTER "ptr dev_ptr dptr hostPtr handle"
#define SIZE "size sizeBytes"

/* Blocks of different families may have the same number. */
enum family {
    ALLOCATED,
    REGISTERED,
    HANDLE
};

struct call {
    struct vrs_hip_memory *memory;
    const struct rule *rule;
    const struct vrs_rocm_arguments *arguments;
    uint64_t time_ns, thread, stream;
};

struct rule {
    const char *function;
    vrs_status (*apply)(const struct call *call);
    enum family family;
    vrs_space space;
};

void vrs_hip_memory_deinit(struct vrs_hip_memory *memory)
{
    vrs_map_deinit(&memory->devices);
    vrs_map_deinit(&memory->heaps);
    vrs_map_deinit(&memory->holds);
    vrs_map_deinit(&memory->mappings);
}

int64_t vrs_hip_current_device(const struct vrs_hip_memory *memory, uint64_t thread)
{
    return (int64_t)vrs_excess(vrs_map_get(&memory->devices, thread, 0), 1);
}

static uint64_t number(const struct call *call, const char *names)
{
    return vrs_rocm_number(call->arguments, names);
}

/* The value of a member of any argument that is a struct, or NULL. */
static const char *member(const struct call *call, const char *name)
{
    const char *type = call->arguments->parameters;
    for (size_t i = 0; (type = strchr(type, ':')); i++) {
        const char *text = *++type == 's' ? vrs_trace_name(call->memory->builder->trace,
                                                           call->arguments->values[i])
                                          : NULL;
        if (text && (text = vrs_roctracer_member(text, name)))
            return text;
    }
    return NULL;
}

static uint64_t member_number(const struct call *call, const char *name)
{
    return strtoull(member(call, name) ?: "", NULL, 0);
}

static uint64_t product(uint64_t a, uint64_t b)
{
    return __builtin_mul_overflow(a, b, &a) ? UINT64_MAX : a;
}

static vrs_status put(struct vrs_map *map, uint64_t a, uint64_t b, uint64_t value)
{
    return vrs_map_put(map, a, b, value) ? VRS_OK : vrs_out_of_memory();
}

static vrs_status add(const struct call *call, vrs_event event)
{
    event.time_ns = call->time_ns;
    event.thread = call->thread;
    return vrs_build_event(call->memory->builder, &event);
}

static vrs_id current_device(const struct call *call)
{
    return vrs_build_device(call->memory->builder, VRS_ROCM_RUNTIME,
                            vrs_hip_current_device(call->memory, call->thread));
}

static vrs_id heap_of(const struct call *call)
{
    static const char *const names[] = {"HIP", "HIP registered", "HIP virtual memory"};
    vrs_heap_info heap = {sizeof heap,      names[call->rule->family],
                          VRS_ROCM_RUNTIME, call->rule->space,
                          .ordinal = -1,    .flags = VRS_HEAP_DRIVER};
    if (call->rule->family == HANDLE && member(call, "id"))
        heap.device = vrs_build_device(call->memory->builder, VRS_ROCM_RUNTIME,
                                       (int64_t)member_number(call, "id"));
    else if (heap.space != VRS_SPACE_PINNED)
        heap.device = current_device(call);
    return vrs_build_heap(call->memory->builder, &heap);
}

/* The trace has no results, but a failed allocation gives a null pointer. */
static vrs_status add_block(const struct call *call, uint64_t block, uint64_t bytes)
{
    if (!block && !bytes)
        return VRS_OK;
    call->memory->allocations++;
    vrs_id heap = heap_of(call);
    if (!block)
        return add(call, (vrs_event){VRS_EVENT_FAILURE, .failure = {heap, bytes}});
    enum family family = call->rule->family;
    vrs_alloc_event alloc = {heap, block, bytes, .stream = call->stream,
                             .flags = family == HANDLE ? VRS_BLOCK_HANDLE : 0};
    return add(call, (vrs_event){VRS_EVENT_ALLOC, .alloc = alloc})
               ?: put(&call->memory->heaps, family, block, heap);
}

static vrs_status end_block(const struct call *call, uint64_t block)
{
    vrs_id heap = vrs_map_take(&call->memory->heaps, call->rule->family, block);
    call->memory->unknown_frees += block && !heap;
    return heap ? add(call, (vrs_event){VRS_EVENT_FREE, .free = {heap, block, call->stream}})
                : VRS_OK;
}

static vrs_status allocate(const struct call *call)
{
    return vrs_rocm_argument(call->arguments, POINTER)
               ? add_block(call, number(call, POINTER), number(call, SIZE))
               : VRS_OK;
}

static vrs_status allocate_2d(const struct call *call)
{
    uint64_t row_bytes = vrs_max(number(call, "pitch"), number(call, "width widthInBytes"));
    return add_block(call, number(call, POINTER), product(row_bytes, number(call, "height")));
}

static vrs_status allocate_3d(const struct call *call)
{
    uint64_t row_bytes = vrs_max(member_number(call, "pitch"), member_number(call, "width"));
    uint64_t rows = product(member_number(call, "height"), member_number(call, "depth"));
    return member(call, "ptr")
               ? add_block(call, member_number(call, "ptr"), product(row_bytes, rows))
               : VRS_OK;
}

static vrs_status count_array(const struct call *call)
{
    call->memory->arrays++;
    return VRS_OK;
}

static vrs_status release(const struct call *call)
{
    return end_block(call, number(call, POINTER));
}

/* A handle's memory lasts until it is both released and unmapped. */
static vrs_status hold(const struct call *call)
{
    uint64_t handle = number(call, "handle");
    return put(&call->memory->holds, handle, 0, vrs_map_get(&call->memory->holds, handle, 0) + 1);
}

static vrs_status let_go(const struct call *call, uint64_t handle)
{
    uint64_t holds = vrs_map_take(&call->memory->holds, handle, 0);
    return holds > 1 ? put(&call->memory->holds, handle, 0, holds - 1) : end_block(call, handle);
}

static vrs_status create_handle(const struct call *call)
{
    return allocate(call) ?: hold(call);
}

static vrs_status release_handle(const struct call *call)
{
    return let_go(call, number(call, "handle"));
}

static vrs_status map(const struct call *call)
{
    struct vrs_hip_memory *memory = call->memory;
    vrs_map_event mapping = {
        .block = number(call, "handle"), number(call, "ptr"), number(call, SIZE)};
    if (!mapping.bytes || !(mapping.heap = vrs_map_get(&memory->heaps, HANDLE, mapping.block)))
        return VRS_OK;
    return hold(call) ?: put(&memory->mappings, mapping.address, 0, mapping.block)
               ?: put(&memory->mappings, mapping.address, 1, mapping.bytes)
               ?: add(call, (vrs_event){VRS_EVENT_MAP, .map = mapping});
}

static vrs_status unmap(const struct call *call)
{
    struct vrs_hip_memory *memory = call->memory;
    vrs_map_event mapping = {.address = number(call, "ptr")};
    uint64_t end = vrs_saturating_add(mapping.address, number(call, SIZE));
    vrs_status status = VRS_OK;
    for (; !status && mapping.address < end; mapping.address += mapping.bytes) {
        mapping.block = vrs_map_take(&memory->mappings, mapping.address, 0);
        mapping.bytes = vrs_map_take(&memory->mappings, mapping.address, 1);
        if (!(mapping.heap = vrs_map_get(&memory->heaps, HANDLE, mapping.block)))
            break;
        status =
            add(call, (vrs_event){VRS_EVENT_UNMAP, .map = mapping}) ?: let_go(call, mapping.block);
    }
    return status;
}

static vrs_status set_device(const struct call *call)
{
    uint64_t ordinal = number(call, "deviceId device");
    return ordinal <= INT32_MAX ? put(&call->memory->devices, call->thread, 0, ordinal + 1)
                                : VRS_OK;
}

static vrs_status reset_device(const struct call *call)
{
    return add(call, (vrs_event){VRS_EVENT_HEAP_END, .heap_end = {heap_of(call)}});
}

static vrs_status describe_device(const struct call *call)
{
    struct vrs_builder *builder = call->memory->builder;
    const char *text = member(call, "name");
    vrs_device_info device = {.capacity_bytes = member_number(call, "totalGlobalMem")};
    if (text && *text++ == '"' && *text != '"')
        device.name =
            vrs_trace_name(builder->trace, vrs_build_name(builder, text, strcspn(text, "\"")));
    if (device.name || device.capacity_bytes)
        vrs_build_device_details(
            builder,
            vrs_build_device(builder, VRS_ROCM_RUNTIME, (int64_t)number(call, "device deviceId")),
            &device);
    return VRS_OK;
}

static vrs_status sample_device(const struct call *call)
{
    vrs_sample_event sample = {current_device(call), VRS_SAMPLE_CAPACITY | VRS_SAMPLE_FREE,
                               number(call, "total"), number(call, "free")};
    /* Early versions print the pointers. */
    return sample.capacity_bytes && !strstr(call->arguments->parameters, ":p")
               ? add(call, (vrs_event){VRS_EVENT_SAMPLE, .sample = sample})
               : VRS_OK;
}

static const struct rule rules[] = {
    {"hipMalloc", allocate},
    {"hipExtMallocWithFlags", allocate},
    {"hipMallocAsync", allocate},
    {"hipMallocFromPoolAsync", allocate},
    {"hipMallocPitch", allocate_2d},
    {"hipMemAllocPitch", allocate_2d},
    {"hipMalloc3D", allocate_3d},
    {"hipMallocManaged", allocate, .space = VRS_SPACE_MANAGED},
    {"hipHostMalloc", allocate, .space = VRS_SPACE_PINNED},
    {"hipExtHostAlloc", allocate, .space = VRS_SPACE_PINNED},
    {"hipHostAlloc", allocate, .space = VRS_SPACE_PINNED},
    {"hipMallocHost", allocate, .space = VRS_SPACE_PINNED},
    {"hipMemAllocHost", allocate, .space = VRS_SPACE_PINNED},
    {"hipHostRegister", allocate, REGISTERED, VRS_SPACE_PINNED},
    {"hipFree", release},
    {"hipFreeAsync", release},
    {"hipFreeHost", release},
    {"hipHostFree", release},
    {"hipHostUnregister", release, REGISTERED},
    {"hipMemCreate", create_handle, HANDLE},
    {"hipMemRetainAllocationHandle", hold, HANDLE},
    {"hipMemRelease", release_handle, HANDLE},
    {"hipMemMap", map, HANDLE},
    {"hipMemUnmap", unmap, HANDLE},
    {"hipMallocArray", count_array},
    {"hipMalloc3DArray", count_array},
    {"hipMallocMipmappedArray", count_array},
    {"hipArrayCreate", count_array},
    {"hipArray3DCreate", count_array},
    {"hipMipmappedArrayCreate", count_array},
    {"hipSetDevice", set_device},
    {"hipDeviceReset", reset_device},
    {"hipGetDeviceProperties", describe_device},
    {"hipGetDevicePropertiesR0000", describe_device},
    {"hipGetDevicePropertiesR0600", describe_device},
    {"hipMemGetInfo", sample_device},
};

static const struct rule *rule_for(const char *function)
{
    for (const struct rule *rule = rules; rule < rules + VRS_COUNT(rules); rule++)
        if (strcmp(rule->function, function) == 0)
            return rule;
    return NULL;
}

uint64_t vrs_hip_moment(const char *function, uint64_t start_ns, uint64_t end_ns)
{
    const struct rule *rule = rule_for(function);
    return rule && (rule->apply == release || rule->apply == release_handle || rule->apply == unmap)
               ? start_ns
               : end_ns;
}

vrs_status vrs_hip_memory_apply(struct vrs_hip_memory *memory, const vrs_event *call,
                                const char *function, const struct vrs_rocm_arguments *arguments)
{
    const struct rule *rule = rule_for(function);
    return rule ? rule->apply(
                      &(struct call){memory, rule, arguments,
                                     vrs_hip_moment(function, call->call.start_ns, call->time_ns),
                                     call->thread, call->call.stream})
                : VRS_OK;
}
