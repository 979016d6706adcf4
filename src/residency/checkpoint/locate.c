#include "residency/checkpoint/locate.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/system.h"
#include "residency/checkpoint/files.h"
#include "residency/checkpoint/folder.h"
#include "residency/checkpoint/model_file.h"

#include <fnmatch.h>
#include <limits.h>
#include <strings.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

struct matches {
    size_t count;
    const char *last, *all;
};

/* In huggingface_hub's order, with the variable that transformers had before version 5. */
static const char *cache_folder(vrs_checkpoint *checkpoint)
{
    static const char *const places[][2] = {
        {"HF_HUB_CACHE", ""},       {"HUGGINGFACE_HUB_CACHE", ""},          {"HF_HOME", "/hub"},
        {"TRANSFORMERS_CACHE", ""}, {"XDG_CACHE_HOME", "/huggingface/hub"},
    };
    const char *home = getenv("HOME") ?: "";
    for (size_t i = 0; i < VRS_COUNT(places); i++) {
        const char *value = getenv(places[i][0]) ?: "";
        bool is_in_home = value[0] == '~' && (!value[1] || value[1] == '/');
        if (*value)
            return vrs_checkpoint_text(checkpoint, "%s%s%s", is_in_home ? home : "",
                                       value + is_in_home, places[i][1]);
    }
    return vrs_checkpoint_text(checkpoint, "%s/.cache/huggingface/hub", home);
}

/* "models--owner--name" as the user would type it. Any other entry stays as it is. */
static const char *spelling(vrs_checkpoint *checkpoint, const char *entry)
{
    if (!vrs_starts_with(entry, "models--"))
        return entry;
    const char *owner = entry + strlen("models--"), *end = strstr(owner, "--");
    return end ? vrs_checkpoint_text(checkpoint, "%.*s/%s", (int)(end - owner), owner, end + 2)
               : owner;
}

static struct matches find_entries(vrs_checkpoint *checkpoint, const char *folder,
                                   const char *pattern)
{
    enum {
        MAX_LISTED = 20
    };
    struct matches found = {.all = ""};
    VRS_SCOPED(vrs_closedir_at) DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (fnmatch(pattern, entry->d_name, FNM_CASEFOLD | FNM_PERIOD) != 0)
            continue;
        found.last = vrs_checkpoint_text(checkpoint, "%s/%s", folder, entry->d_name);
        if (found.count++ < MAX_LISTED)
            found.all =
                vrs_checkpoint_text(checkpoint, "%s%s%s", found.all, found.count > 1 ? ", " : "",
                                    spelling(checkpoint, entry->d_name));
    }
    return found;
}

/* Words with single slashes between them, none of which begins with a dot. */
static bool is_hub_name(const char *text, size_t max_words)
{
    for (; max_words--; text++) {
        size_t length = *text == '.' ? 0 : strspn(text, NAME_CHARACTERS);
        text += length;
        if (!length || *text != '/')
            return length && !*text;
    }
    return false;
}

static vrs_status read_snapshot(vrs_checkpoint *checkpoint, const char *repository,
                                const char *revision, const char *choice)
{
    const char *snapshots = vrs_checkpoint_text(checkpoint, "%s/snapshots", repository);
    const char *refs = vrs_checkpoint_text(checkpoint, "%s/refs", repository);
    struct matches found = {0};
    char commit[NAME_MAX] = "";
    if (is_hub_name(revision ?: "main", SIZE_MAX)) {
        vrs_read_small_file(vrs_checkpoint_text(checkpoint, "%s/%s", refs, revision ?: "main"),
                            commit, sizeof commit);
        commit[strspn(commit, NAME_CHARACTERS)] = '\0';
        /* Without a ref: the start of a commit's hash, or else the only snapshot. */
        found =
            find_entries(checkpoint, snapshots,
                         *commit ? commit : vrs_checkpoint_text(checkpoint, "%s*", revision ?: ""));
    }
    if (found.count == 1)
        return vrs_read_model_folder(checkpoint, found.last, choice);
    struct matches commits = find_entries(checkpoint, snapshots, "*");
    struct matches branches = find_entries(checkpoint, refs, "*");
    if (!commits.count)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "%s has no snapshot. Did its download fail?",
                        repository);
    return vrs_fail(VRS_ERROR_NOT_FOUND,
                    "%s has no revision \"%s\". Download it, or add @ and one of these: %s%s%s",
                    repository, revision ?: "main", branches.all, branches.count ? ", " : "",
                    commits.all);
}

static vrs_status read_cached(vrs_checkpoint *checkpoint, const char *name, const char *revision,
                              const char *choice)
{
    const char *cache = cache_folder(checkpoint), *slash = strchr(name, '/');
    const char *entry = slash ? vrs_checkpoint_text(checkpoint, "models--%.*s--%s",
                                                    (int)(slash - name), name, slash + 1)
                              : vrs_checkpoint_text(checkpoint, "models--%s", name);
    struct matches found = {1, vrs_checkpoint_text(checkpoint, "%s/%s", cache, entry)};
    if (!vrs_is_folder(found.last))
        found =
            find_entries(checkpoint, cache,
                         slash ? entry : vrs_checkpoint_text(checkpoint, "models--*--%s", name));
    if (found.count > 1)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "several models in %s are called %s: %s. Name one in full", cache, name,
                        found.all);
    if (!found.count)
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "%s is not a file, a folder, or a model in the Hugging Face cache (%s). If "
                        "it is a model, `hf download %s config.json` is enough for an estimate",
                        name, cache, name);
    return read_snapshot(checkpoint, found.last, revision, choice);
}

static vrs_status read_folder(vrs_checkpoint *checkpoint, const char *path, const char *revision,
                              const char *choice)
{
    bool is_repository = vrs_is_folder(vrs_checkpoint_text(checkpoint, "%s/snapshots", path)) &&
                         strstr(path, "models--");
    return is_repository ? read_snapshot(checkpoint, path, revision, choice)
                         : vrs_read_model_folder(checkpoint, path, choice);
}

/* Ends `text` at the last `mark`, and returns what followed, if anything did. */
static const char *cut_at(char *text, char mark)
{
    char *found = strrchr(text, mark);
    if (!found || !found[1])
        return NULL;
    *found = '\0';
    return found + 1;
}

static bool names_a_file(const char *name)
{
    return vrs_ends_with(name, ".json") || vrs_ends_with(name, ".safetensors") ||
           vrs_ends_with(name, ".gguf");
}

vrs_status vrs_read_model(vrs_checkpoint *checkpoint, const char *model)
{
    char *name = vrs_arena_string(&checkpoint->arena, model);
    if (!name)
        return vrs_out_of_memory();
    if (vrs_is_folder(name))
        return read_folder(checkpoint, name, NULL, NULL);
    if (vrs_path_exists(name))
        return vrs_read_model_file(checkpoint, name);
    if (errno == EACCES)
        return vrs_io_error("read", model);

    name += vrs_starts_with(name, "hf://") ? strlen("hf://") : 0;
    const char *choice = cut_at(name, ':');
    if (vrs_is_folder(name))
        return read_folder(checkpoint, name, NULL, choice);
    const char *revision = cut_at(name, '@');
    if (vrs_is_folder(name) && strstr(name, "models--"))
        return read_folder(checkpoint, name, revision, choice);
    if (is_hub_name(name, 2) && !names_a_file(name))
        return read_cached(checkpoint, name, revision, choice);
    if (strstr(model, "://"))
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "%s is an address, and vramscope downloads nothing. Download the model or "
                        "its config.json, and name that",
                        model);
    VRS_AUTO_FREE char *partial = vrs_find_partial_download(model);
    return vrs_fail(VRS_ERROR_NOT_FOUND, "there is no file or folder %s%s%s", model,
                    partial ? ". Finish the incomplete download, " : "", partial ?: "");
}
