#include "base/system.h"

#include "base/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>

char *vrs_read_small_file(const char *path, char *buffer, size_t size)
{
    VRS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : vrs_read_at(fd, buffer, size - 1, 0);
    if (length > 0 && buffer[length - 1] == '\n')
        length--;
    buffer[length > 0 ? length : 0] = '\0';
    return buffer;
}

char *vrs_boot_id(char buffer[VRS_BOOT_ID_SIZE])
{
    return vrs_read_small_file("/proc/sys/kernel/random/boot_id", buffer, VRS_BOOT_ID_SIZE);
}

uint64_t vrs_process_birth(pid_t pid)
{
    enum {
        STATE_FIELD = 3,
        START_FIELD = 22
    }; /* see proc(5) */
    char path[32], stat[512];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);

    /* The name before the state may hold anything, spaces and brackets included. */
    const char *at = strrchr(vrs_read_small_file(path, stat, sizeof stat), ')');
    if (!at || vrs_starts_with(at, ") Z"))
        return 0;
    for (int field = STATE_FIELD; at && field <= START_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

size_t vrs_usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

const char *vrs_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

ssize_t vrs_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return -1;
        done += count > 0 ? (size_t)count : 0;
    }
    return (ssize_t)done;
}

ssize_t vrs_read_words_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    uint8_t again[512];
    ssize_t found = vrs_read_at(fd, buffer, size, offset);
    for (size_t at = 0; (ssize_t)at < found; at += sizeof again) {
        uint8_t *part = (uint8_t *)buffer + at;
        size_t bytes = vrs_min((size_t)found - at, sizeof again);
        for (int look = 0; look < VRS_MOST_LOOKS; look++) {
            if (vrs_read_at(fd, again, bytes, offset + at) != (ssize_t)bytes ||
                memcmp(part, again, bytes) == 0)
                break;
            memcpy(part, again, bytes);
        }
    }
    return found;
}

bool vrs_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}
