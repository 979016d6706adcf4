#include "trace/inputs.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/system.h"
#include "trace/format.h"

#include <sys/stat.h>

void vrs_inputs_deinit(struct vrs_inputs *inputs)
{
    vrs_array_deinit(&inputs->files);
    vrs_map_deinit(&inputs->seen);
    vrs_arena_deinit(&inputs->arena);
}

static vrs_status add_file(struct vrs_inputs *inputs, const char *file, const struct stat *status)
{
    if (vrs_map_get(&inputs->seen, status->st_dev, status->st_ino)) {
        inputs->repeats++;
        return VRS_OK;
    }
    if (!vrs_map_put(&inputs->seen, status->st_dev, status->st_ino, 1) ||
        !vrs_array_push(&inputs->files, file))
        return vrs_out_of_memory();
    return VRS_OK;
}

/* The suffix counts too, so that a trace with a ruined header is complained of, not passed over. */
static bool looks_like_trace(const char *path)
{
    char start[2 * sizeof VRS_FILE_MAGIC];
    return vrs_ends_with(path, VRS_FILE_SUFFIX) ||
           vrs_starts_with(vrs_read_small_file(path, start, sizeof start), VRS_FILE_MAGIC);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Adds the files that lie `depth` folders further down, and that `is_wanted` or it is NULL. */
static vrs_status add_folder(struct vrs_inputs *inputs, const char *folder, unsigned depth,
                             bool (*is_wanted)(const char *path), size_t *found)
{
    VRS_AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return vrs_io_error("read", folder);
    vrs_status status = VRS_OK;
    for (int i = 0; i < count; i++) {
        VRS_AUTO_FREE struct dirent *entry = entries[i];
        const char *path = vrs_arena_format(&inputs->arena, "%s%s%s", folder,
                                            vrs_ends_with(folder, "/") ? "" : "/", entry->d_name);
        struct stat file;
        if (!path)
            status = vrs_out_of_memory();
        if (status != VRS_OK || stat(path, &file) != 0)
            continue;
        if (depth && S_ISDIR(file.st_mode) && access(path, R_OK) == 0) {
            status = add_folder(inputs, path, depth - 1, is_wanted, found);
        } else if (!depth && S_ISREG(file.st_mode) && (!is_wanted || is_wanted(path))) {
            status = add_file(inputs, path, &file);
            ++*found;
        }
    }
    return status;
}

static vrs_status add(struct vrs_inputs *inputs, const char *path, bool may_be_empty)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return vrs_io_error("open", path);
    if (!S_ISDIR(file.st_mode))
        return add_file(inputs, path, &file);
    size_t found = 0;
    vrs_status status = add_folder(inputs, path, 0, looks_like_trace, &found);
    if (status == VRS_OK && !found && !may_be_empty)
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "%s holds no traces. Name the folder that `vramscope run` printed", path);
    return status;
}

vrs_status vrs_inputs_add(struct vrs_inputs *inputs, const char *path)
{
    return add(inputs, path, true);
}

vrs_status vrs_inputs_add_any(struct vrs_inputs *inputs, const char *folder, unsigned depth)
{
    return add_folder(inputs, folder, depth, NULL, &(size_t){0});
}

vrs_status vrs_inputs_add_all(struct vrs_inputs *inputs, const char *const *paths, size_t count)
{
    vrs_status status = VRS_OK;
    for (size_t i = 0; status == VRS_OK && i < count; i++)
        status = add(inputs, paths[i], false);
    return status;
}
