#include "base/new_file.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/system.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

vrs_status vrs_new_file_init(struct vrs_new_file *file, const char *path, mode_t mode)
{
    *file = (struct vrs_new_file){.fd = -1, .path = path};
    int folder_length = (int)(vrs_file_name(path) - path);
    VRS_AUTO_FREE char *folder = folder_length ? strndup(path, (size_t)folder_length) : strdup(".");
    if (!folder || asprintf(&file->draft_path, "%.*s.draft-%d-%" PRIu64, folder_length, path,
                            (int)getpid(), vrs_clock_ns(CLOCK_REALTIME)) < 0) {
        file->draft_path = NULL;
        return vrs_out_of_memory();
    }

    /* Where the file system allows, the draft has no name, so being killed leaves no litter. */
    if (access("/proc/self/fd", X_OK) == 0)
        file->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file->fd < 0) {
        file->fd = open(file->draft_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
        file->draft_exists = file->fd >= 0;
    }
    if (file->fd < 0)
        return vrs_io_error("write in", folder);
    fchmod(file->fd, mode); /* some file systems have no modes */
    return VRS_OK;
}

vrs_status vrs_new_file_commit(struct vrs_new_file *file)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
    if (fsync(file->fd) != 0 ||
        (!file->draft_exists &&
         linkat(AT_FDCWD, link, AT_FDCWD, file->draft_path, AT_SYMLINK_FOLLOW) != 0))
        return vrs_io_error("write", file->path);
    file->draft_exists = rename(file->draft_path, file->path) != 0;
    return file->draft_exists ? vrs_io_error("replace", file->path) : VRS_OK;
}

void vrs_new_file_deinit(struct vrs_new_file *file)
{
    vrs_close_at(&file->fd);
    if (file->draft_exists)
        unlink(file->draft_path);
    free(file->draft_path);
}
