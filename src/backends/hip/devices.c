#include "devices.h"

#include "handles.h"
#include "runtime.h"
#include "service.h"

#include <ctype.h>
#include <stdio.h>

atomic_uint used_device_count;
atomic_uint device_resets[MAX_DEVICES];

static struct {
    atomic_bool is_used;
    vrs_id id;
    struct heap *current[2][VRS_SPACE_HOST], *all; /* under the lock */
} devices[MAX_DEVICES];

void use_device(int device)
{
    if (devices[device].is_used || atomic_exchange(&devices[device].is_used, true))
        return;
    used_device_count++;
    start_service();
}

void define_heap(struct heap *heap, const char *name, uint64_t flags)
{
    heap->id = vrs_define_heap(
        &(vrs_heap_info){sizeof(vrs_heap_info), name, RUNTIME_NAME, heap->space,
                         .ordinal = heap->space == VRS_SPACE_PINNED ? -1 : heap->device,
                         .flags = VRS_HEAP_DRIVER | flags});
    heap->resets = device_resets[heap->device];
    heap->next = devices[heap->device].all;
    devices[heap->device].all = heap;
}

struct heap *heap_of(int device, vrs_space space, bool is_virtual)
{
    static const char *const names[] = {"hip device memory", "hip managed memory",
                                        "hip pinned memory"};
    if (!is_device(device))
        return NULL;
    use_device(device);
    HOLD_HANDLES;
    struct heap **heap = &devices[device].current[is_virtual][space];
    if ((!*heap || has_ended(*heap)) && (*heap = NEW(struct heap))) {
        **heap = (struct heap){.space = space, .device = device, .outlives_resets = is_virtual};
        define_heap(*heap, is_virtual ? "hip virtual memory" : names[space], 0);
    }
    return *heap;
}

void end_heaps(int device)
{
    HOLD_HANDLES;
    for (const struct heap *heap = devices[device].all; heap; heap = heap->next)
        if (!heap->outlives_resets && !has_ended(heap))
            RECORD(VRS_EVENT_HEAP_END, vrs_heap_end_event, heap->id);
    device_resets[device]++;
}

/* AMD's is sixteen hex digits as text, which rocminfo prints after "GPU-". A device that has none
 * gives zeros or "XX". */
static void spell_uuid(const unsigned char uuid[16], char *out)
{
    const char *text = (const char *)uuid;
    if (strspn(text, "0") == 16 || !*text || starts_with(text, "XX"))
        return;
    bool is_text = strspn(text, "0123456789abcdefABCDEF") == 16;
    out = stpcpy(out, "GPU-");
    for (int i = 0; i < 16; i++)
        out += sprintf(out, is_text ? "%c" : "%02x", uuid[i]);
}

void identify_device(int device, struct identity *out)
{
    unsigned char uuid[17] = {0};
    *out = (struct identity){0};
    ASK(hipDeviceGetName, out->name, sizeof out->name - 1, device);
    ASK(hipDeviceGetPCIBusId, out->pci_address, sizeof out->pci_address - 1, device);
    ASK(hipDeviceTotalMem, &out->capacity_bytes, device);
    if (ASK(hipDeviceGetUuid, uuid, device) == HIP_OK)
        spell_uuid(uuid, out->uuid);
    for (char *letter = out->pci_address; *letter; letter++) /* as Linux spells it */
        *letter = (char)tolower((unsigned char)*letter);
}

static const char *if_known(const char *text)
{
    return *text ? text : NULL;
}

vrs_id device_id(int device)
{
    if (!devices[device].id) {
        struct identity is;
        identify_device(device, &is);
        devices[device].id = vrs_define_device(&(vrs_device_info){
            sizeof(vrs_device_info), RUNTIME_NAME, if_known(is.name), if_known(is.uuid),
            if_known(is.pci_address), device, is.capacity_bytes,
            VRS_DEVICE_NO_PROCESS_TOTAL | VRS_DEVICE_PINNED_TRACED});
    }
    return devices[device].id;
}

void sample_devices(void)
{
    size_t free_bytes, capacity_bytes;
    for (int device = 0; device < MAX_DEVICES; device++)
        if (devices[device].is_used && device_id(device) && ASK(hipSetDevice, device) == HIP_OK &&
            ASK(hipMemGetInfo, &free_bytes, &capacity_bytes) == HIP_OK)
            RECORD(VRS_EVENT_SAMPLE, vrs_sample_event, device_id(device),
                   VRS_SAMPLE_CAPACITY | VRS_SAMPLE_FREE, capacity_bytes, free_bytes);
}
