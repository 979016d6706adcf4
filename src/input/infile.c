#include "input/infile.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/system.h"
#include "input/unpacker.h"

#include <fcntl.h>

enum {
    FIRST_CAPACITY = 2 * VRS_INFILE_HEAD_BYTES,
    LEAST_ROOM = 4096, /* that is worth a read */
};

vrs_status vrs_infile_init(struct vrs_infile *file, const char *path)
{
    *file = (struct vrs_infile){.path = path, .capacity = FIRST_CAPACITY};
    file->at = file->end = file->buffer = malloc(FIRST_CAPACITY + VRS_INFILE_PADDING);
    vrs_status status =
        file->buffer ? vrs_unpacker_create(path, &file->unpacker) : vrs_out_of_memory();
    return status == VRS_OK ? vrs_infile_fill(file, VRS_INFILE_HEAD_BYTES) : status;
}

void vrs_infile_deinit(struct vrs_infile *file)
{
    if (file->copy_path)
        unlink(file->copy_path);
    free(file->copy_path);
    free(file->buffer);
    vrs_unpacker_destroy(file->unpacker);
    *file = (struct vrs_infile){0};
}

/* Moves the window to the front of the buffer, which doubles if the window nearly fills it. */
static bool make_room(struct vrs_infile *file)
{
    size_t kept = vrs_infile_left(file);
    file->buffer_offset = vrs_infile_offset(file, file->at);
    if (file->at != file->buffer)
        memmove(file->buffer, file->at, kept + VRS_INFILE_PADDING);
    char *buffer = file->buffer;
    if (file->capacity - kept < LEAST_ROOM) {
        buffer = realloc(buffer, 2 * file->capacity + VRS_INFILE_PADDING);
        file->capacity *= buffer ? 2 : 1;
    }
    file->at = file->buffer = buffer ?: file->buffer;
    file->end = file->at + kept;
    return buffer != NULL;
}

vrs_status vrs_infile_fill(struct vrs_infile *file, size_t bytes)
{
    vrs_status status = VRS_OK;
    while (status == VRS_OK && vrs_infile_left(file) < bytes && !file->has_ended) {
        size_t kept = vrs_infile_left(file), got = 0;
        if (!make_room(file))
            return vrs_out_of_memory();
        status =
            vrs_unpacker_read(file->unpacker, file->buffer + kept, file->capacity - kept, &got);
        memset(file->buffer + kept + got, 0, VRS_INFILE_PADDING);
        file->end += got;
        file->has_ended = status == VRS_OK && !got;
        file->is_cut_short = file->has_ended && vrs_unpacker_is_cut_short(file->unpacker);
        vrs_progress_update(file->progress, vrs_unpacker_fraction_read(file->unpacker));
    }
    return status;
}

bool vrs_infile_mentions(const struct vrs_infile *file, const char *text)
{
    return memmem(file->at, vrs_infile_left(file), text, strlen(text));
}

static vrs_status copy_out(struct vrs_infile *file, char *path)
{
    VRS_AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    vrs_status status = VRS_OK;
    bool can_write = fd >= 0;
    for (uint64_t offset = 0; can_write && status == VRS_OK && vrs_infile_left(file);) {
        can_write = vrs_write_at(fd, file->at, vrs_infile_left(file), offset);
        offset += vrs_infile_left(file);
        file->at = file->end;
        status = can_write ? vrs_infile_fill(file, 1) : VRS_OK;
    }
    if (!can_write)
        status =
            vrs_fail(VRS_ERROR_IO, "cannot unpack %s into %s: %s. Set TMPDIR to another folder",
                     file->path, vrs_temporary_folder(), strerror(errno));
    if (status != VRS_OK && fd >= 0)
        unlink(path);
    return status;
}

vrs_status vrs_infile_seekable_path(struct vrs_infile *file, const char **out)
{
    if (!file->copy_path && !vrs_unpacker_is_plain(file->unpacker)) {
        char *name;
        if (asprintf(&name, "%s/vramscope-XXXXXX", vrs_temporary_folder()) < 0)
            return vrs_out_of_memory();
        VRS_AUTO_FREE char *path = name;
        vrs_status status = copy_out(file, path);
        if (status != VRS_OK)
            return status;
        file->copy_path = vrs_take(path);
    }
    *out = file->copy_path ?: file->path;
    return VRS_OK;
}
