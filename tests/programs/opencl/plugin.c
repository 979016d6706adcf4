/* A back end on the public header alone, for a runtime that is all imagination. It allocates two
 * blocks as it starts and frees one as it stops, and prints each of those moments. */
#include <stdio.h>
#include <vramscope/backend.h>

#ifndef TABLE_SIZE
#define TABLE_SIZE sizeof(vrs_backend)
#endif
#ifndef ABI
#define ABI VRS_BACKEND_ABI
#endif
#ifndef FAILS
#define FAILS false
#endif
#ifndef REGISTERS_ITSELF
#define REGISTERS_ITSELF false
#endif
#ifndef IS_WANTED
#define IS_WANTED true
#endif

static vrs_id heap;

static vrs_status start(const vrs_backend_config *config)
{
    if (FAILS)
        return vrs_set_error(VRS_ERROR_UNSUPPORTED, "its driver is too old");
    dprintf(1, NAME " started%s\n", config->is_memory_only ? " for memory only" : "");
    vrs_id device = vrs_define_device(
        &(vrs_device_info){sizeof(vrs_device_info), .runtime = NAME, .name = NAME " device"});
    heap = vrs_define_heap(&(vrs_heap_info){sizeof(vrs_heap_info), NAME " heap", NAME,
                                            .device = device, .flags = VRS_HEAP_HANDLES});
    for (uint64_t block = 1; block <= 2; block++) {
        vrs_alloc_event alloc = {heap, block, block * 1000, vrs_capture_stack()};
        vrs_record(VRS_EVENT_ALLOC, &alloc, sizeof alloc);
    }
    return VRS_OK;
}

static void stop(void)
{
    dprintf(1, NAME " stopped\n");
    vrs_record(VRS_EVENT_FREE, &(vrs_free_event){heap, 1}, sizeof(vrs_free_event));
}

static bool is_wanted(void)
{
    return IS_WANTED;
}

static const struct {
    vrs_backend backend;
    const char *field_of_a_later_version;
} table = {
    {TABLE_SIZE, ABI, NAME, "imaginary blocks", VRS_BACKEND_MEMORY,
     .hook_variable = REGISTERS_ITSELF ? "LD_PRELOAD" : NULL, .is_wanted = is_wanted,
     .start = start, .stop = stop},
    "unknown to this one",
};

const vrs_backend *vrs_backend_entry(void)
{
    return &table.backend;
}

__attribute__((constructor)) static void on_load(void)
{
    if (REGISTERS_ITSELF)
        vrs_backend_register(&table.backend);
}
