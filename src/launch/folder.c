#include "launch/folder.h"

#include "base/error.h"
#include "base/launcher.h"
#include "base/place.h"
#include "base/scope.h"
#include "base/system.h"
#include "launch/share.h"

#include <ctype.h>
#include <limits.h>
#include <sys/stat.h>

static vrs_status make_default(const char *program, struct vrs_arena *arena,
                               struct vrs_run_folder *out)
{
    char stem[33], date[16];
    snprintf(stem, sizeof stem, "%s", vrs_file_name(program));
    for (char *at = stem; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at))
            *at = '_';
    struct tm now;
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));

    out->name = vrs_arena_format(arena, "vramscope-%s-%s", stem, date);
    for (int attempt = 2; out->name && mkdir(out->name, 0777) != 0; attempt++) {
        if (errno != EEXIST)
            return vrs_io_error("create", out->name);
        out->name = vrs_arena_format(arena, "vramscope-%s-%s-%d", stem, date, attempt);
    }
    out->is_new = true;
    return out->name ? VRS_OK : vrs_out_of_memory();
}

/* realpath follows any link, so its answer must be the folder that the careful walk found. */
static vrs_status resolve(const struct vrs_place *place, struct vrs_arena *arena,
                          struct vrs_run_folder *out)
{
    VRS_AUTO_FREE char *path = realpath(out->name, NULL);
    struct stat named, walked;
    if (!path || access(path, W_OK | X_OK) != 0 || stat(path, &named) != 0 ||
        fstat(place->folder, &walked) != 0)
        return vrs_io_error("write in", out->name);
    if (named.st_dev != walked.st_dev || named.st_ino != walked.st_ino)
        return vrs_fail(VRS_ERROR_IO,
                        "%s was replaced while it was being opened. Name another folder with -o",
                        out->name);
    out->absolute_path = vrs_arena_string(arena, path);
    return out->absolute_path ? VRS_OK : vrs_out_of_memory();
}

static vrs_status make_with_parents(struct vrs_arena *arena, struct vrs_run_folder *out)
{
    const char *inside = vrs_arena_format(arena, "%s/", out->name);
    if (!inside)
        return vrs_out_of_memory();
    VRS_SCOPED(vrs_place_deinit) struct vrs_place place;
    if (vrs_place_init(&place, inside, true)) {
        out->is_new |= place.folder_is_new;
        return resolve(&place, arena, out);
    }
    if (errno == ENOTDIR && access(out->name, F_OK) == 0)
        return vrs_fail(VRS_ERROR_EXISTS, "%s is a file. Name a folder with -o", out->name);
    return vrs_place_error(&place, "create", out->name);
}

/* Two runs in one folder would be reported as one. The ranks of a job are one run. */
static vrs_status refuse_if_used(const char *path, const char *label)
{
    if (!vrs_share_is_taken(path, label))
        return VRS_OK;
    return vrs_fail(VRS_ERROR_EXISTS,
                    "%s already holds a recording, so nothing was started. Name another "
                    "folder with -o, or leave -o out for a new one",
                    path);
}

/* The ranks cannot ask each other, so the name has no time in it. NULL when out of memory. */
static const char *name_for_job(const char *label, struct vrs_arena *arena)
{
    uint32_t job = (uint32_t)vrs_launcher_rank().job;
    const char *name = vrs_arena_format(arena, "vramscope-job-%08x", job);
    for (int attempt = 2; name && vrs_share_is_taken(name, label); attempt++)
        name = vrs_arena_format(arena, "vramscope-job-%08x-%d", job, attempt);
    return name;
}

vrs_status vrs_run_folder_make(const char *wanted, const char *program, bool is_shared,
                               struct vrs_arena *arena, struct vrs_run_folder *out)
{
    const char *label = vrs_share_label(is_shared, arena);
    if (label && *label && !wanted)
        wanted = name_for_job(label, arena);
    *out = (struct vrs_run_folder){.name = wanted, .label = label};
    if (!label || (*label && !wanted))
        return vrs_out_of_memory();
    vrs_status status = wanted ? VRS_OK : make_default(program, arena, out);
    if (status == VRS_OK)
        status = make_with_parents(arena, out);
    return status == VRS_OK ? refuse_if_used(out->name, label) : status;
}
