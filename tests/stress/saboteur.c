/*
 * A test double for libc, to preload. SABOTAGE="FAULT NUMBER PROGRAM" strikes at that call, counted
 * from 1, in each process of that name, and then creates the file that SABOTAGE_WITNESS names.
 *
 *   malloc  that allocation fails, whichever library makes it
 *   pages   that mapping fails, of those that vramscope's own code makes
 *   kill    the process is killed just before that change to a file
 *   full    that change to a file, and all later ones, find the disk full
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char fault[16];
static const char *witness;
static unsigned long doomed;
static atomic_ulong calls;

__attribute__((constructor)) static void read_orders(void)
{
    const char *orders = getenv("SABOTAGE") ?: "";
    size_t length = strcspn(orders, " ");
    char *program;
    doomed = strtoul(orders + length, &program, 10);
    witness = getenv("SABOTAGE_WITNESS");
    if (*program && length < sizeof fault && !strcmp(program + 1, program_invocation_short_name))
        memcpy(fault, orders, length);
}

static bool strikes(const char *name, int error)
{
    if (strcmp(fault, name) != 0)
        return false;
    unsigned long number = ++calls;
    if (number == doomed)
        mknod(witness, S_IFREG | 0600, 0);
    if (number != doomed && (number < doomed || error != ENOSPC))
        return false;
    errno = error;
    return true;
}

/* If it is one of elfutils' own, the witness is made executable. */
static bool spares_allocation(void *caller)
{
    if (!strikes("malloc", ENOMEM))
        return true;
    Dl_info file;
    if (dladdr(caller, &file) &&
        (strstr(file.dli_fname, "/libdw") || strstr(file.dli_fname, "/libelf")))
        chmod(witness, 0700);
    errno = ENOMEM;
    return false;
}

static bool spares_change(void)
{
    if (strikes("kill", EINTR))
        (void)raise(SIGKILL);
    return true;
}

static bool spares_growth(void)
{
    return spares_change() && !strikes("full", ENOSPC);
}

static bool spares_pages(void *caller)
{
    Dl_info file;
    if (strcmp(fault, "pages") != 0 || !dladdr(caller, &file))
        return true;
    const char *name = strrchr(file.dli_fname, '/') ?: file.dli_fname;
    return !strstr(name, "vramscope") || !strikes("pages", ENOMEM);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

void *malloc(size_t size)
{
    return spares_allocation(__builtin_return_address(0)) ? __libc_malloc(size) : NULL;
}

void *calloc(size_t count, size_t size)
{
    return spares_allocation(__builtin_return_address(0)) ? __libc_calloc(count, size) : NULL;
}

void *realloc(void *old, size_t size)
{
    return spares_allocation(__builtin_return_address(0)) ? __libc_realloc(old, size) : NULL;
}

void *mmap(void *at, size_t size, int access, int flags, int fd, off_t offset)
{
    if (!spares_pages(__builtin_return_address(0)))
        return MAP_FAILED;
    return (void *)syscall(SYS_mmap, at, size, (long)access, (long)flags, (long)fd, offset);
}

void *mremap(void *old, size_t size, size_t new_size, int flags, ...)
{
    if (!spares_pages(__builtin_return_address(0)))
        return MAP_FAILED;
    return (void *)syscall(SYS_mremap, old, size, new_size, (long)flags, NULL);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    return spares_growth() ? syscall(SYS_pwrite64, fd, data, size, offset) : -1;
}

int fallocate(int fd, int mode, off_t offset, off_t size)
{
    return spares_growth() ? (int)syscall(SYS_fallocate, fd, mode, offset, size) : -1;
}

int ftruncate(int fd, off_t size)
{
    return spares_growth() ? (int)syscall(SYS_ftruncate, fd, size) : -1;
}

int fsync(int fd)
{
    return spares_growth() ? (int)syscall(SYS_fsync, fd) : -1;
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags)
{
    return spares_growth() ? (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags) : -1;
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return spares_growth() ? (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, 0) : -1;
}

int rename(const char *from, const char *to)
{
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlinkat(int folder, const char *name, int flags)
{
    return spares_change() ? (int)syscall(SYS_unlinkat, folder, name, flags) : -1;
}

int flock(int fd, int operation)
{
    return spares_change() ? (int)syscall(SYS_flock, fd, operation) : -1;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
