#include "recorder/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    HIGH_NUMBER = 900
};

struct vrs_descriptor vrs_descriptor_of(int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return (struct vrs_descriptor){.fd = -1};
    return (struct vrs_descriptor){fd, status.st_dev, status.st_ino};
}

bool vrs_descriptor_holds(const struct vrs_descriptor *descriptor)
{
    struct vrs_descriptor now = vrs_descriptor_of(descriptor->fd);
    return now.fd >= 0 && now.device == descriptor->device && now.inode == descriptor->inode;
}

struct vrs_descriptor vrs_descriptor_open(int folder, const char *path, int flags)
{
    int fd = openat(folder, path, flags | O_CLOEXEC | O_NOFOLLOW, 0666);
    struct rlimit limit;
    if (fd >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        int high = fcntl(fd, F_DUPFD_CLOEXEC, (int)vrs_min(limit.rlim_cur - 1, HIGH_NUMBER));
        if (high >= 0) {
            close(fd);
            fd = high;
        }
    }
    return vrs_descriptor_of(fd);
}

void vrs_descriptor_print(const struct vrs_descriptor *descriptor, const char *const *texts)
{
    if (!vrs_descriptor_holds(descriptor))
        return;
    struct iovec pieces[8];
    size_t count = 0;
    for (; count < VRS_COUNT(pieces) && texts[count]; count++)
        pieces[count] = (struct iovec){(void *)texts[count], strlen(texts[count])};

    /* A closed pipe or a file at its size limit answers with a signal that would kill. */
    sigset_t fatal, before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    if (writev(descriptor->fd, pieces, (int)count) < 0 && (errno == EPIPE || errno == EFBIG))
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
