#include "base/new_file.h"

#include "base/scope.h"
#include "base/system.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

static vrs_status folder_error(const char *path)
{
    int length = (int)(vrs_file_name(path) - path);
    return vrs_fail(VRS_ERROR_IO, "cannot write in %.*s: %s", length ?: 1, length ? path : ".",
                    strerror(errno));
}

vrs_status vrs_new_file_init(struct vrs_new_file *file, const char *path, mode_t mode)
{
    *file = (struct vrs_new_file){.fd = -1, .path = path};
    if (!vrs_place_init(&file->place, path, false))
        return file->place.met_planted_link ? vrs_place_error(&file->place, "write", path)
                                            : folder_error(path);
    int folder = file->place.folder;
    snprintf(file->draft_name, sizeof file->draft_name, ".draft-%d-%" PRIu64, (int)getpid(),
             vrs_clock_ns(CLOCK_REALTIME));

    /* Where the file system allows, the draft has no name, so being killed leaves no litter. */
    if (access("/proc/self/fd", X_OK) == 0)
        file->fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file->fd < 0) {
        file->fd = openat(folder, file->draft_name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
        file->draft_exists = file->fd >= 0;
    }
    if (file->fd < 0)
        return folder_error(path);
    fchmod(file->fd, mode); /* some file systems have no modes */
    return VRS_OK;
}

void vrs_copy_access(int fd, const struct stat *model)
{
    mode_t mode = model->st_mode & 0666;
    if (fchown(fd, model->st_uid, model->st_gid) != 0 && fchown(fd, (uid_t)-1, model->st_gid) != 0)
        mode = (mode & 0606) | (mode & 06) << 3; /* another group gets what anybody has */
    fchmod(fd, mode);
}

vrs_status vrs_new_file_commit(struct vrs_new_file *file)
{
    int folder = file->place.folder;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
    if (fsync(file->fd) != 0 ||
        (!file->draft_exists &&
         linkat(AT_FDCWD, link, folder, file->draft_name, AT_SYMLINK_FOLLOW) != 0))
        return vrs_io_error("write", file->path);
    file->draft_exists = renameat(folder, file->draft_name, folder, file->place.name) != 0;
    return file->draft_exists ? vrs_io_error("replace", file->path) : VRS_OK;
}

void vrs_new_file_deinit(struct vrs_new_file *file)
{
    if (!file->path)
        return;
    vrs_close_at(&file->fd);
    if (file->draft_exists)
        unlinkat(file->place.folder, file->draft_name, 0);
    vrs_place_deinit(&file->place);
}
