#include "devices.h"

#include "handles.h"

#include <CL/cl_ext.h>
#include <stdio.h>

enum {
    MAX_PLATFORMS = 32,
    MAX_DEVICES = 256,
};

static struct device *_Atomic known_devices;

void visit_devices(device_visitor *visit, void *context)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    int64_t ordinal = 0;
    next.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    for (cl_uint i = 0; i < platform_count && i < MAX_PLATFORMS; i++) {
        cl_device_id devices[MAX_DEVICES];
        cl_uint count = 0;
        next.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count);
        for (cl_uint j = 0; j < count && j < MAX_DEVICES; j++)
            visit(context, devices[j], ordinal++);
    }
}

struct search {
    cl_device_id device;
    int64_t ordinal;
};

static void match_device(void *context, cl_device_id device, int64_t ordinal)
{
    struct search *search = context;
    if (device == search->device)
        search->ordinal = ordinal;
}

static int64_t ordinal_of(cl_device_id device)
{
    struct search search = {device, -1};
    visit_devices(match_device, &search);
    return search.ordinal;
}

/* A sub-device has no memory of its own. */
static cl_device_id root_of(cl_device_id device)
{
    for (cl_device_id parent;
         (parent = QUERY(cl_device_id, clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE));)
        device = parent;
    return device;
}

struct identity {
    char name[256], uuid[40], pci_address[16];
};

static void identify(cl_device_id device, struct identity *out)
{
    next.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof out->name - 1, out->name, NULL);

    cl_uchar uuid[CL_UUID_SIZE_KHR];
    if (next.clGetDeviceInfo(device, CL_DEVICE_UUID_KHR, sizeof uuid, uuid, NULL) == CL_SUCCESS &&
        memcmp(uuid, (cl_uchar[CL_UUID_SIZE_KHR]){0}, sizeof uuid) != 0) {
        char *at = out->uuid;
        for (size_t i = 0; i < sizeof uuid; i++)
            at += snprintf(at, 4, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
    }
    cl_device_pci_bus_info_khr pci;
    if (next.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof pci, &pci, NULL) ==
        CL_SUCCESS)
        snprintf(out->pci_address, sizeof out->pci_address, "%04x:%02x:%02x.%x",
                 pci.pci_domain & 0xffff, pci.pci_bus & 0xff, pci.pci_device & 0xff,
                 pci.pci_function & 0xf);
}

static void name_group(const struct device *group, struct identity *out)
{
    size_t used = 0;
    for (size_t i = 0; i < group->member_count && used < sizeof out->name; i++)
        used += (size_t)snprintf(out->name + used, sizeof out->name - used, "%s%d",
                                 i ? ", " : "a context of devices ",
                                 (int)ordinal_of(group->members[i]));
}

static vrs_id define_heap(const struct device *device, const char *name, vrs_space space)
{
    return vrs_define_heap(&(vrs_heap_info){
        sizeof(vrs_heap_info), .name = name, .runtime = RUNTIME_NAME, .space = space,
        .device = device->id, .ordinal = -1, .flags = VRS_HEAP_DRIVER});
}

static struct device *find(const struct device *wanted)
{
    struct device *device = known_devices;
    while (device && memcmp(device->members, wanted->members, sizeof device->members) != 0)
        device = device->next;
    return device;
}

static struct device *add(struct device *wanted)
{
    struct identity identity = {0};
    vrs_device_info info = {sizeof info,
                            RUNTIME_NAME,
                            identity.name,
                            identity.uuid,
                            identity.pci_address,
                            .ordinal = -1,
                            .flags = VRS_DEVICE_NO_PROCESS_TOTAL};
    if (wanted->member_count == 1) {
        identify(wanted->members[0], &identity);
        info.ordinal = ordinal_of(wanted->members[0]);
    } else {
        name_group(wanted, &identity);
    }
    bool shares_host_memory = true;
    for (size_t i = 0; i < wanted->member_count; i++) {
        cl_device_id member = wanted->members[i];
        cl_ulong largest = QUERY(cl_ulong, clGetDeviceInfo, member, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
        if (largest > wanted->largest_allocation_bytes)
            wanted->largest_allocation_bytes = largest;
        info.capacity_bytes += QUERY(cl_ulong, clGetDeviceInfo, member, CL_DEVICE_GLOBAL_MEM_SIZE);
        shares_host_memory &=
            QUERY(cl_bool, clGetDeviceInfo, member, CL_DEVICE_HOST_UNIFIED_MEMORY);
    }

    /* A device that works in the host's memory has no use for pinning. */
    info.flags |= shares_host_memory ? 0 : VRS_DEVICE_PINNED_TRACED;

    HOLD_HANDLES;
    struct device *device = find(wanted); /* another thread may have been quicker */
    if (device || !(device = malloc(sizeof *device)))
        return device;
    *device = *wanted;
    device->id = vrs_define_device(&info);
    device->buffer_heap = define_heap(device, "OpenCL", VRS_SPACE_DEVICE);
    device->pinned_heap =
        shares_host_memory ? device->buffer_heap : define_heap(device, "OpenCL", VRS_SPACE_PINNED);
    device->svm_heap = define_heap(device, "OpenCL SVM", VRS_SPACE_MANAGED);
    device->clock_offset_ns = INT64_MIN;
    device->next = known_devices;
    known_devices = device;
    return device;
}

/* The members are kept sorted and without repeats, so that equal sets compare equal. */
static struct device *device_of(const cl_device_id *devices, size_t count)
{
    struct device wanted = {0};
    for (size_t i = 0; i < count && wanted.member_count < MAX_MEMBERS; i++) {
        cl_device_id root = root_of(devices[i]), *at = wanted.members;
        while (*at && WORD(*at) < WORD(root))
            at++;
        if (*at == root)
            continue;
        memmove(at + 1, at,
                (size_t)((char *)(wanted.members + wanted.member_count++) - (char *)at));
        *at = root;
    }
    return wanted.member_count ? find(&wanted) ?: add(&wanted) : NULL;
}

struct device *device_of_context(cl_context context)
{
    cl_device_id devices[MAX_DEVICES];
    size_t size = 0;
    if (next.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, &size) !=
        CL_SUCCESS)
        return NULL;
    return device_of(devices, size / sizeof(cl_device_id));
}

struct device *device_of_queue(cl_command_queue queue)
{
    cl_device_id device = QUERY(cl_device_id, clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
    return device ? device_of(&device, 1) : NULL;
}
