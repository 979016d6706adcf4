/* Facts about this machine and its processes. Nothing here calls malloc. */
#pragma once

#include "base/common.h"

#include <sys/types.h>
#include <time.h>

enum {
    VRS_BOOT_ID_SIZE = 40
};

#define VRS_NS_PER_SECOND UINT64_C(1000000000)
#define VRS_NS_PER_MS UINT64_C(1000000)

static inline uint64_t vrs_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * VRS_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The start of a small file, terminated and without its last newline; "" if it cannot be read. */
char *vrs_read_small_file(const char *path, char *buffer, size_t size);

/* Differs between machines and between boots; "" when unknown. */
char *vrs_boot_id(char buffer[VRS_BOOT_ID_SIZE]);

/* When a process began, in the kernel's ticks since boot, which tells apart two uses of one pid.
 * 0 if it has ended. */
uint64_t vrs_process_birth(pid_t pid);

/* The cores that this process may use. */
size_t vrs_usable_cores(void);

/* TMPDIR, or else /tmp. */
const char *vrs_temporary_folder(void);

/* Reads all `size` bytes unless the file ends first. Returns the count, or -1 with errno set. */
ssize_t vrs_read_at(int fd, void *buffer, size_t size, uint64_t offset);

enum {
    VRS_MOST_LOOKS = 16
};

/* Reads words that somebody stores to now and then. The kernel may copy a word piecemeal,
 * and give parts of two values, so this reads until a second look agrees. */
ssize_t vrs_read_words_at(int fd, void *buffer, size_t size, uint64_t offset);

/* Writes all `size` bytes. False with errno set if it cannot. */
VRS_MUST_CHECK bool vrs_write_at(int fd, const void *data, size_t size, uint64_t offset);
