/*
 * A whole back end: it records the memory that an unmodified program pins with mlock. To stay
 * short, it takes each munlock to undo one mlock of the same address.
 *
 *     cc -shared -fPIC mlock_backend.c $(pkg-config --cflags --libs vramscope) -o mlock.so
 *     vramscope run --backends ./mlock.so -- ./my-program
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vramscope/backend.h>

static vrs_id heap;

int mlock(const void *address, size_t bytes)
{
    int result = (int)syscall(SYS_mlock, address, bytes);
    if (result == 0) {
        vrs_alloc_event event = {heap, (uintptr_t)address, bytes, vrs_capture_stack()};
        vrs_record(VRS_EVENT_ALLOC, &event, sizeof event);
    } else if (errno == ENOMEM) {
        vrs_failure_event event = {heap, bytes, vrs_capture_stack()};
        vrs_record(VRS_EVENT_FAILURE, &event, sizeof event);
    }
    return result;
}

int munlock(const void *address, size_t bytes)
{
    vrs_free_event event = {heap, (uintptr_t)address};
    vrs_record(VRS_EVENT_FREE, &event, sizeof event);
    return (int)syscall(SYS_munlock, address, bytes);
}

static vrs_status start(const vrs_backend_config *config)
{
    (void)config;
    vrs_heap_info info = {sizeof info,        .name = "locked pages",
                          .runtime = "mlock", .space = VRS_SPACE_PINNED,
                          .ordinal = -1,      .flags = VRS_HEAP_DRIVER};
    heap = vrs_define_heap(&info);
    return VRS_OK;
}

const vrs_backend *vrs_backend_entry(void)
{
    static const vrs_backend backend = {
        .struct_size = sizeof backend,
        .abi_version = VRS_BACKEND_ABI,
        .name = "mlock",
        .summary = "pages pinned with mlock",
        .capabilities = VRS_BACKEND_MEMORY,
        .flags = VRS_BACKEND_HOOK_IS_LIST,
        .hook_variable = "LD_PRELOAD",
        .start = start,
    };
    return &backend;
}

/* Another library's constructor may call mlock before the recorder has loaded the back ends. */
__attribute__((constructor)) static void start_early(void)
{
    vrs_backend_register(vrs_backend_entry());
}
