#include "trace/witness.h"

#include "base/pages.h"
#include "base/place.h"
#include "base/scope.h"
#include "base/system.h"
#include "trace/format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    SIGNAL_SHIFT = 2,
    TIME_SHIFT = 9,
};

/* The gauge has room for the low bits of the time, which wrap after 17 years. */
#define TIME_MASK_MS ((UINT64_C(1) << (48 - TIME_SHIFT)) - 1)

void vrs_read_death(uint64_t gauge, vrs_process_info *process)
{
    process->signal = (uint32_t)(gauge % (1 << TIME_SHIFT) >> SIGNAL_SHIFT);
    uint64_t start_ms = process->start_unix_ns / VRS_NS_PER_MS;
    uint64_t age_ms = ((gauge >> TIME_SHIFT) - start_ms) & TIME_MASK_MS;
    /* An age that has wrapped means that the clock was set back. */
    if (process->signal && age_ms < TIME_MASK_MS / 2)
        process->signal_unix_ns = (start_ms + age_ms) * VRS_NS_PER_MS;
}

/* A name ends in -PID-TIME.vrs. */
static bool names_process(const char *name, pid_t pid)
{
    const char *last = strrchr(name, '-');
    const char *before = last ? memrchr(name, '-', (size_t)(last - name)) : NULL;
    return before && strtol(before + 1, NULL, 10) == pid && vrs_ends_with(last, VRS_FILE_SUFFIX);
}

/* A process on another host may have the same pid, and so may a live one in another container. */
static bool has_just_died_here(int fd)
{
    struct vrs_file_header header;
    char start[512], boot_id[VRS_BOOT_ID_SIZE];
    if (vrs_read_words_at(fd, &header, sizeof header, 0) != sizeof header ||
        header.checksum != vrs_file_header_checksum(&header) || header.flags & VRS_FILE_SEALED ||
        header.gauges[VRS_GAUGE_ENDING] != vrs_gauge_encode(VRS_ENDING_KILLED) ||
        (flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK))
        return false;
    ssize_t size = vrs_read_at(fd, start, sizeof start, header.first_chunk);
    return size > 0 && *vrs_boot_id(boot_id) &&
           memmem(start, (size_t)size, boot_id, strlen(boot_id));
}

static bool write_gauge(int folder, const char *name, uint64_t word)
{
    size_t offset = offsetof(struct vrs_file_header, gauges[VRS_GAUGE_ENDING]);
    VRS_AUTO_CLOSE int fd = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && has_just_died_here(fd) && vrs_write_at(fd, &word, sizeof word, offset);
}

/* The place is too large for the stack of a signal handler. */
static int open_folder(const char *path)
{
    struct vrs_place *place = vrs_pages_alloc(sizeof *place);
    if (!place)
        return -1;
    int fd = vrs_place_open(place, path, O_RDONLY | O_DIRECTORY);
    vrs_place_deinit(place);
    vrs_pages_free(place, sizeof *place);
    return fd;
}

void vrs_witness_death(const char *folder, pid_t child, int wait_status)
{
    struct rlimit limit; /* a write beyond it raises SIGXFSZ */
    if (!WIFSIGNALED(wait_status) || getrlimit(RLIMIT_FSIZE, &limit) != 0 ||
        limit.rlim_cur < sizeof(struct vrs_file_header))
        return;
    uint64_t now_ms = vrs_clock_ns(CLOCK_REALTIME) / VRS_NS_PER_MS;
    uint64_t word = vrs_gauge_encode((now_ms & TIME_MASK_MS) << TIME_SHIFT |
                                     (uint64_t)WTERMSIG(wait_status) << SIGNAL_SHIFT);

    /* readdir would call malloc. */
    VRS_AUTO_CLOSE int fd = open_folder(folder);
    _Alignas(struct dirent64) char entries[1024 + sizeof(struct dirent64)];
    for (long size; fd >= 0 && (size = syscall(SYS_getdents64, fd, entries, 1024)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (names_process(entry->d_name, child) && write_gauge(fd, entry->d_name, word))
                return;
            at += entry->d_reclen;
        }
    }
}
