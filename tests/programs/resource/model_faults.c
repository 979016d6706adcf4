/* Injects faults, and stands between the library and the C library's ways to get memory. */
#include "model.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* The loader calls these before a sanitizer is ready. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

/* A sanitizer's own function if there is one, or else glibc's. */
#define DECLARE_REAL(type, name, ...)                             \
    type __interceptor_##name(__VA_ARGS__) __attribute__((weak)); \
    type __libc_##name(__VA_ARGS__)
#define REAL(name) (__interceptor_##name ?: __libc_##name)

DECLARE_REAL(void *, malloc, size_t);
DECLARE_REAL(void *, calloc, size_t, size_t);
DECLARE_REAL(void *, realloc, void *, size_t);
DECLARE_REAL(void *, memalign, size_t, size_t);
DECLARE_REAL(void, free, void *);

_Thread_local struct faults faults;
static atomic_size_t live_blocks;

EARLY bool fault_strikes(enum fault_kind kind)
{
    if (faults.kind != kind || faults.calls_left-- > 0)
        return false;
    faults.calls_left = 0;
    faults.kind = faults.persists ? kind : FAULT_NONE;
    faults.injected++;
    faults.events_failed |= kind == FAULT_EVENT;
    errno = ENOMEM;
    return true;
}

size_t host_blocks(void)
{
    return live_blocks;
}

EARLY static void *counted(void *ptr, int change)
{
    if (ptr && !__interceptor_malloc)
        live_blocks += (size_t)change;
    return ptr;
}

EARLY void *malloc(size_t bytes)
{
    return fault_strikes(FAULT_MALLOC) ? NULL : counted(REAL(malloc)(bytes), 1);
}

EARLY void *calloc(size_t count, size_t bytes)
{
    return fault_strikes(FAULT_MALLOC) ? NULL : counted(REAL(calloc)(count, bytes), 1);
}

EARLY void *realloc(void *old, size_t bytes)
{
    return fault_strikes(FAULT_MALLOC) ? NULL : counted(REAL(realloc)(old, bytes), !old);
}

EARLY void *aligned_alloc(size_t alignment, size_t bytes)
{
    return fault_strikes(FAULT_MALLOC) ? NULL : counted(REAL(memalign)(alignment, bytes), 1);
}

EARLY int posix_memalign(void **out, size_t alignment, size_t bytes)
{
    void *ptr = aligned_alloc(alignment, bytes);
    if (ptr)
        *out = ptr;
    return ptr ? 0 : ENOMEM;
}

EARLY void free(void *ptr)
{
    REAL(free)(counted(ptr, -1));
}

EARLY void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset)
{
    return fault_strikes(FAULT_MALLOC) ? MAP_FAILED
                                       : mmap64(address, bytes, protection, flags, file, offset);
}
