/* A double of pread on a processor whose kernel copies words piecemeal: each first look at a
 * trace's last gauge, or at a chunk's length and CRC, gives a word that was never stored. */
#include "trace/format.h"

#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
    static __thread bool was_header;
    ssize_t found = syscall(SYS_pread64, fd, buffer, size, offset);
    bool is_header = found == sizeof(struct vrs_file_header) && offset == 0;
    bool is_chunk = found >= (ssize_t)sizeof(struct vrs_chunk_header) &&
                    found < (ssize_t)sizeof(struct vrs_chunk_header) + 1024 &&
                    ((struct vrs_chunk_header *)buffer)->magic == VRS_CHUNK_MAGIC;
    if (is_header && !was_header)
        ((uint8_t *)buffer)[found - 1] ^= 1;
    else if (is_chunk)
        ((struct vrs_chunk_header *)buffer)->published ^= 1;
    was_header = is_header;
    return found;
}
