#include "output/output.h"

#include "base/error.h"
#include "base/scope.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    DRAIN_BYTES = 1 << 16
};

static bool is_stdout(const struct stat *file)
{
    struct stat out;
    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file->st_dev &&
           out.st_ino == file->st_ino;
}

static mode_t default_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

vrs_status vrs_output_init(struct vrs_output *output, const char *path)
{
    bool is_dash = strcmp(path, "-") == 0;
    *output = (struct vrs_output){.name = is_dash ? "the output" : path, .fd = -1};
    struct stat old;
    bool exists = !is_dash && stat(path, &old) == 0;
    if (is_dash || (exists && is_stdout(&old))) {
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (exists && !S_ISREG(old.st_mode)) {
        VRS_SCOPED(vrs_place_deinit) struct vrs_place place;
        output->fd = vrs_place_open(&place, path, O_WRONLY | O_NOCTTY);
        return output->fd < 0 ? vrs_place_error(&place, "write", path) : VRS_OK;
    } else if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) {
        return vrs_io_error("write", path); /* a rename would not ask */
    } else if (!exists && errno == ENOENT && lstat(path, &old) == 0) {
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "%s is a link to a file that does not exist. Give that file's name instead",
                        path);
    } else {
        output->is_file = true;
        vrs_status status =
            vrs_new_file_init(&output->file, path, exists ? old.st_mode & 0777 : default_mode());
        output->fd = output->file.fd;
        return status;
    }
    return output->fd < 0 ? vrs_io_error("write", output->name) : VRS_OK;
}

static vrs_status flush(struct vrs_output *output)
{
    struct vrs_bytes *pending = &output->pending;
    if (pending->exhausted)
        return vrs_out_of_memory();
    for (size_t done = 0; done < pending->count;) {
        ssize_t written = write(output->fd, pending->items + done, pending->count - done);
        if (written < 0 && errno != EINTR)
            return vrs_io_error("write", output->name);
        done += written < 0 ? 0 : (size_t)written;
    }
    pending->count = 0;
    return VRS_OK;
}

vrs_status vrs_output_drain(struct vrs_output *output)
{
    return output->pending.count >= DRAIN_BYTES || output->pending.exhausted ? flush(output)
                                                                             : VRS_OK;
}

vrs_status vrs_output_commit(struct vrs_output *output)
{
    return flush(output) ?: output->is_file ? vrs_new_file_commit(&output->file) : VRS_OK;
}

void vrs_output_deinit(struct vrs_output *output)
{
    if (output->is_file)
        vrs_new_file_deinit(&output->file);
    else
        vrs_close_at(&output->fd);
    vrs_bytes_deinit(&output->pending);
}
