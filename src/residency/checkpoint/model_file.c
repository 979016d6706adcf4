#include "residency/checkpoint/model_file.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/system.h"
#include "base/units.h"

#include <fcntl.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>

bool vrs_path_exists(const char *path)
{
    struct stat facts;
    return lstat(path, &facts) == 0;
}

bool vrs_is_folder(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

static bool is_partial(const char *name)
{
    static const char *const endings[] = {
        ".incomplete", ".part", ".partial", ".crdownload", ".aria2", ".downloadInProgress",
    };
    for (size_t i = 0; i < VRS_COUNT(endings); i++)
        if (vrs_ends_with(name, endings[i]))
            return true;
    return false;
}

char *vrs_find_partial_download(const char *path)
{
    static const char *const places[] = {"", ".cache/huggingface/download/", "../../blobs/"};
    size_t count = VRS_COUNT(places) - !strstr(path, "snapshots/");
    for (size_t i = 0; i < count; i++) {
        char place[PATH_MAX], *found;
        snprintf(place, sizeof place, "%.*s%s", (int)(vrs_file_name(path) - path), path, places[i]);
        VRS_SCOPED(vrs_closedir_at) DIR *folder = opendir(*place ? place : ".");
        for (const struct dirent *entry; folder && (entry = readdir(folder));)
            if (is_partial(entry->d_name) && asprintf(&found, "%s%s", place, entry->d_name) >= 0)
                return found;
    }
    return NULL;
}

static vrs_status fail_to_open(const char *path)
{
    char target[PATH_MAX] = "";
    if (errno != ENOENT)
        return vrs_io_error("read", path);
    if (readlink(path, target, sizeof target - 1) < 0)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "%s is missing. Download it again", path);
    return vrs_fail(VRS_ERROR_NOT_FOUND,
                    "%s is a link to %s, which is missing. Download it again, or copy the model "
                    "with its links followed (cp -L)",
                    path, target);
}

static vrs_status refuse_stand_in(const struct vrs_model_file *file)
{
    const char *text = file->head + strspn(file->head, " \r\n");
    char control[PATH_MAX];
    snprintf(control, sizeof control, "%s.aria2", file->path);
    if (is_partial(file->path) || vrs_path_exists(control))
        return vrs_fail(VRS_ERROR_FORMAT, "%s is an unfinished download. Finish it first",
                        file->path);
    if (!file->bytes)
        return vrs_fail(VRS_ERROR_FORMAT, "%s is empty. Did its download fail?", file->path);
    if (vrs_starts_with(text, "version https://") && strstr(text, "oid sha256:"))
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is a Git LFS pointer, and not the file itself. Run `git lfs pull`, or "
                        "name the model's config.json for an estimate",
                        file->path);
    if (strncasecmp(text, "<!doctype html", strlen("<!doctype html")) == 0 ||
        strncasecmp(text, "<html", strlen("<html")) == 0)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is a web page. Download the file itself: on Hugging Face, its address "
                        "has /resolve/ in place of /blob/",
                        file->path);
    return VRS_OK;
}

vrs_status vrs_model_file_init(struct vrs_model_file *file, const char *path)
{
    *file = (struct vrs_model_file){.path = path};
    struct stat facts;
    if (stat(path, &facts) != 0)
        return fail_to_open(path);
    if (!S_ISREG(facts.st_mode))
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is not a regular file, as a model's must be. Copy it into one", path);
    file->bytes = (uint64_t)facts.st_size;
    file->stream = fopen(path, "rbe");
    if (!file->stream ||
        vrs_read_at(fileno(file->stream), file->head, sizeof file->head - 1, 0) < 0)
        return vrs_io_error("read", path);
    return refuse_stand_in(file);
}

void vrs_model_file_deinit(struct vrs_model_file *file)
{
    if (file->stream)
        fclose(file->stream);
    file->stream = NULL;
}

vrs_status vrs_model_file_cut_short(const struct vrs_model_file *file, const char *what,
                                    uint64_t needed_bytes)
{
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s is cut short: it has %s, and needs %s (%s more) to hold its %s. Is its "
                    "download incomplete, or its header damaged?",
                    file->path, THINGS(file->bytes, "byte"), COUNT(needed_bytes),
                    BYTES(vrs_excess(needed_bytes, file->bytes)), what);
}
