#include "launch/folder.h"

#include "base/error.h"
#include "base/launcher.h"
#include "base/scope.h"
#include "base/system.h"
#include "trace/inputs.h"
#include "trace/model.h"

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

static vrs_status make_with_parents(const char *path, struct vrs_run_folder *out)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", path);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = '\0';
        mkdir(parent, 0777); /* a real failure shows again below */
        *slash = '/';
    }
    out->name = path;
    out->is_new = mkdir(path, 0777) == 0;
    if (!out->is_new && errno != EEXIST)
        return vrs_io_error("create", path);
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return vrs_fail(VRS_ERROR_EXISTS, "%s is a file. Name a folder with -o", path);
    return VRS_OK;
}

static bool is_this_ranks(const char *path)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    VRS_SCOPED(vrs_trace_close_at) vrs_trace *trace = NULL;
    return vrs_trace_open(path, &trace) == VRS_OK &&
           trace->process.rank == vrs_place_in_job().rank &&
           vrs_same_text(trace->process.host, host);
}

/* Two runs in one folder would be reported as one. The ranks of a job are one run. */
static vrs_status refuse_if_used(const char *path)
{
    VRS_SCOPED(vrs_inputs_deinit) struct vrs_inputs traces = {0};
    bool is_used = false;
    if (vrs_inputs_add(&traces, path) == VRS_OK)
        vrs_array_each(file, &traces.files)
            is_used = is_used || vrs_place_in_job().rank < 0 || is_this_ranks(*file);
    if (!is_used)
        return VRS_OK;
    return vrs_fail(VRS_ERROR_EXISTS,
                    "%s already holds a recording, so the command was not started. Name another "
                    "folder with -o, or leave -o out for a new one",
                    path);
}

vrs_status vrs_run_folder_make(const char *wanted, const char *program, struct vrs_arena *arena,
                               struct vrs_run_folder *out)
{
    *out = (struct vrs_run_folder){0};
    vrs_status status = wanted ? make_with_parents(wanted, out) : make_default(program, arena, out);
    if (status == VRS_OK)
        status = refuse_if_used(out->name);
    if (status != VRS_OK)
        return status;
    VRS_AUTO_FREE char *path = realpath(out->name, NULL);
    if (!path || access(path, W_OK | X_OK) != 0)
        return vrs_io_error("write in", out->name);
    out->absolute_path = vrs_arena_string(arena, path);
    return out->absolute_path ? VRS_OK : vrs_out_of_memory();
}
