#include "import/finder.h"

#include "base/error.h"
#include "import/formats.h"
#include "import/kin.h"

#include <sys/stat.h>

enum {
    FOLDER_DEPTH = 2 /* rocprofv3 and TensorBoard put their files in folders of their own */
};

void vrs_finder_deinit(struct vrs_finder *finder)
{
    vrs_array_each(file, &finder->files)
        vrs_infile_deinit(&file->open_file);
    vrs_array_deinit(&finder->files);
    vrs_array_deinit(&finder->passed_over);
    vrs_array_deinit(&finder->warnings);
    vrs_inputs_deinit(&finder->inputs);
}

vrs_status vrs_finder_leave_out(struct vrs_finder *finder)
{
    const char *warning =
        vrs_arena_format(&finder->inputs.arena, "A file is left out: %s", vrs_last_error());
    return warning && vrs_array_push(&finder->warnings, warning) ? VRS_OK : vrs_out_of_memory();
}

static bool is_regular(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

static vrs_status keep(struct vrs_finder *finder, struct vrs_found found, struct vrs_infile *file)
{
    if (!vrs_array_push(&finder->files, found))
        return vrs_out_of_memory();
    if (file->copy_path || !is_regular(found.path)) {
        finder->files.items[finder->files.count - 1].open_file = *file;
        *file = (struct vrs_infile){0};
    }
    return VRS_OK;
}

/* For a file that is meant to be a trace, so that the likeliest importer gets it. */
static vrs_status add_expected(struct vrs_finder *finder, const char *path, bool was_named)
{
    VRS_SCOPED(vrs_infile_deinit) struct vrs_infile file;
    struct vrs_found found = {path, was_named};
    vrs_status status = vrs_infile_init(&file, path);
    if (status == VRS_OK)
        status = vrs_recognise(&file, true, &found.importer);
    return status == VRS_OK ? keep(finder, found, &file) : status;
}

/* A folder holds all sorts of files. `excuse` gets why the first that is a profile is no use. */
static vrs_status add_if_known(struct vrs_finder *finder, const char *path, bool takes_our_own,
                               const char **excuse)
{
    VRS_SCOPED(vrs_infile_deinit) struct vrs_infile file;
    struct vrs_found found = {path, false};
    vrs_status status = vrs_infile_init(&file, path);
    if (status != VRS_OK) {
        *excuse = *excuse ?: vrs_arena_string(&finder->inputs.arena, vrs_last_error());
        return status == VRS_ERROR_OUT_OF_MEMORY ? status : vrs_finder_leave_out(finder);
    }
    status = vrs_recognise(&file, false, &found.importer);
    if (status == VRS_OK && (found.importer || takes_our_own))
        return keep(finder, found, &file);
    if (status == VRS_OK)
        vrs_set_error(status, "%s is in a folder of its own. Name that one", path);
    if (status == VRS_OK || status == VRS_ERROR_UNSUPPORTED)
        *excuse = *excuse ?: vrs_arena_string(&finder->inputs.arena, vrs_last_error());
    if (status == VRS_OK || status == VRS_ERROR_OUT_OF_MEMORY)
        return status;
    struct vrs_passed_over passed = {path, status == VRS_ERROR_UNSUPPORTED};
    return vrs_array_push(&finder->passed_over, passed) ? VRS_OK : vrs_out_of_memory();
}

/*
 * A folder from `run` stands for its traces alone, whatever else has been put there. Any other
 * stands for the files that we know in it, or if there are none, in its folders.
 */
static vrs_status add_folder(struct vrs_finder *finder, const char *folder)
{
    struct vrs_inputs *inputs = &finder->inputs;
    size_t next = inputs->files.count, found_before = finder->files.count,
           repeats = inputs->repeats;
    vrs_status status = vrs_inputs_add(inputs, folder);
    for (; status == VRS_OK && next < inputs->files.count; next++)
        if (!vrs_array_push(&finder->files, (struct vrs_found){inputs->files.items[next]}))
            status = vrs_out_of_memory();

    const char *excuse = NULL;
    for (unsigned depth = 0; status == VRS_OK; depth++) {
        if (finder->files.count > found_before || inputs->repeats > repeats)
            return VRS_OK;
        if (depth > FOLDER_DEPTH)
            return vrs_fail(VRS_ERROR_NOT_FOUND, "%s holds no traces%s %s", folder,
                            excuse ? " that can be read:" : ".",
                            excuse ?: "Name the folder that `vramscope run` printed");
        status = vrs_inputs_add_any(inputs, folder, depth);
        for (; status == VRS_OK && next < inputs->files.count; next++)
            status = add_if_known(finder, inputs->files.items[next], depth == 0, &excuse);
    }
    return status;
}

static vrs_status add(struct vrs_finder *finder, const char *path)
{
    size_t known = finder->inputs.files.count;
    vrs_status status = vrs_inputs_add(&finder->inputs, path);
    return status == VRS_OK && finder->inputs.files.count > known ? add_expected(finder, path, true)
                                                                  : status;
}

/* `gunzip -k` and `zstd` leave both forms in a folder, and the run must not count twice. */
static vrs_status drop_packed_copies(struct vrs_finder *finder, const struct vrs_kin *kin)
{
    vrs_status status = VRS_OK;
    size_t count = 0;
    vrs_array_each(file, &finder->files) {
        if (file->was_named || !vrs_kin_has_unpacked(kin, file->path)) {
            finder->files.items[count++] = *file;
            continue;
        }
        vrs_infile_deinit(&file->open_file);
        vrs_set_error(VRS_OK, "%s lies beside its unpacked form. Name it to read both", file->path);
        status = status ?: vrs_finder_leave_out(finder);
    }
    finder->files.count = count;
    return status;
}

/* The rank that crashed, and left an empty or ruined file, is the one that must not go missing. */
static vrs_status add_missing_siblings(struct vrs_finder *finder, const struct vrs_kin *kin)
{
    vrs_array_each(file, &finder->passed_over) {
        if (!vrs_kin_has_sibling(kin, file->path) &&
            !(file->is_a_profile && vrs_kin_lacks_export(kin, file->path)))
            continue;
        vrs_status status = add_expected(finder, file->path, false);
        if (status != VRS_OK && status != VRS_ERROR_OUT_OF_MEMORY)
            status = vrs_finder_leave_out(finder);
        if (status != VRS_OK)
            return status;
    }
    return VRS_OK;
}

static vrs_status compare_names(struct vrs_finder *finder)
{
    VRS_SCOPED(vrs_kin_deinit) struct vrs_kin kin = {0};
    vrs_array_each(file, &finder->files)
        if (!vrs_kin_add(&kin, file->path))
            return vrs_out_of_memory();
    return drop_packed_copies(finder, &kin) ?: add_missing_siblings(finder, &kin);
}

static int by_run(const void *a, const void *b)
{
    const struct vrs_found *left = a, *right = b;
    return vrs_order(left->run, right->run) ?: strverscmp(left->path, right->path);
}

static vrs_status group(struct vrs_finder *finder)
{
    VRS_SCOPED(vrs_map_deinit) struct vrs_map firsts = {0};
    for (size_t i = 0; i < finder->files.count; i++) {
        struct vrs_found *file = &finder->files.items[i];
        file->run = i;
        if (file->importer && file->importer->run_prefix) {
            struct vrs_digest key =
                vrs_digest_bytes((struct vrs_digest){(uintptr_t)file->importer}, file->path,
                                 file->importer->run_prefix(file->path));
            file->run = (vrs_map_get(&firsts, key.low, key.high) ?: i + 1) - 1;
            if (!vrs_map_put(&firsts, key.low, key.high, file->run + 1))
                return vrs_out_of_memory();
        }
        finder->run_count += file->run == i;
    }
    vrs_array_sort(&finder->files, by_run);
    return VRS_OK;
}

/* Files come before folders, so that a file that is also in one of them counts as named. */
vrs_status vrs_finder_find(struct vrs_finder *finder, const char *const *paths, size_t count)
{
    vrs_status status = VRS_OK;
    for (size_t i = 0; status == VRS_OK && i < 2 * count; i++) {
        struct stat file;
        const char *path =
            vrs_arena_string(&finder->inputs.arena, paths[i < count ? i : i - count]);
        bool is_folder = path && stat(path, &file) == 0 && S_ISDIR(file.st_mode);
        if (!path)
            status = vrs_out_of_memory();
        else if (is_folder == (i >= count))
            status = is_folder ? add_folder(finder, path) : add(finder, path);
    }
    return status ?: compare_names(finder) ?: group(finder);
}
