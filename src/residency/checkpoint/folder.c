#include "residency/checkpoint/folder.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/units.h"
#include "residency/checkpoint/files.h"
#include "residency/checkpoint/index.h"
#include "residency/checkpoint/model_file.h"

#include <fnmatch.h>
#include <strings.h>

enum {
    MAX_CANDIDATES = 2 * VRS_MAX_SHARDS,
    MAX_LISTED = 40,
};

/* The lowest wins. */
enum rank {
    USUAL_FILE, /* before the index, as in transformers */
    USUAL_INDEX,
    WEIGHTS,
    ADD_ON,
    BARE_INDEX,
    BARE_CONFIG,
    PART_BELOW, /* other weights in a sub-folder, which are seldom the whole model */
    UNREAD,     /* weights in another format */
    NO_MODEL,
};

static const struct {
    const char *pattern;
    enum rank rank;
} ranks[] = {
    {"model.safetensors", USUAL_FILE},
    {"diffusion_pytorch_model.safetensors", USUAL_FILE},
    {"model.safetensors.index.json", USUAL_INDEX},
    {"diffusion_pytorch_model.safetensors.index.json", USUAL_INDEX},
    {"adapter*.safetensors", ADD_ON},
    {"*mmproj*.gguf", ADD_ON},
    {"imatrix*.gguf", ADD_ON},
    {"*.safetensors.index*.json", WEIGHTS},
    {"*.safetensors", WEIGHTS},
    {"*.gguf", WEIGHTS},
    {"pytorch_model.bin.index.json", BARE_INDEX},
    {"config.json", BARE_CONFIG},
    {"*model*.bin", UNREAD},
    {"*.pth", UNREAD},
    {"*.h5", UNREAD},
    {"*.msgpack", UNREAD},
};

struct candidate {
    const char *name; /* within the folder */
    enum rank rank;
    int closeness; /* to the user's choice; 0 if it does not match */
};

struct folder {
    vrs_checkpoint *checkpoint;
    const char *path; /* ends with a slash */
    VRS_ARRAY(struct candidate) candidates;
};

static void folder_deinit(struct folder *folder)
{
    vrs_array_deinit(&folder->candidates);
}

static const char *path_of(const struct folder *folder, const char *name)
{
    return vrs_checkpoint_text(folder->checkpoint, "%s%s", folder->path, name);
}

static enum rank rank_of(const char *name, bool is_below)
{
    enum rank rank = NO_MODEL;
    for (size_t i = 0; i < VRS_COUNT(ranks) && rank == NO_MODEL; i++)
        if (fnmatch(ranks[i].pattern, name, FNM_CASEFOLD) == 0)
            rank = ranks[i].rank;
    if (!is_below)
        return rank;
    /* Large quantisations get a sub-folder each, and rank with the small ones. */
    return rank > WEIGHTS ? NO_MODEL : vrs_ends_with(name, ".gguf") ? WEIGHTS : PART_BELOW;
}

static bool has_weights(const struct candidate *candidate)
{
    return candidate->rank <= ADD_ON || candidate->rank == PART_BELOW;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes one folder down */
static vrs_status list(struct folder *folder, const char *below)
{
    const char *path = path_of(folder, below);
    VRS_SCOPED(vrs_closedir_at) DIR *entries = opendir(path);
    if (!entries)
        return *below ? VRS_OK : vrs_io_error("read", path);
    vrs_status status = VRS_OK;
    for (const struct dirent *entry; status == VRS_OK && (entry = readdir(entries));) {
        enum rank rank = rank_of(entry->d_name, *below);
        bool may_hold_more = !*below && entry->d_type != DT_REG;
        if (entry->d_name[0] == '.' || (rank == NO_MODEL && !may_hold_more))
            continue;
        const char *name = vrs_checkpoint_text(folder->checkpoint, "%s%s", below, entry->d_name);
        if (may_hold_more && vrs_is_folder(path_of(folder, name)))
            status = list(folder, vrs_checkpoint_text(folder->checkpoint, "%s/", name));
        else if (folder->candidates.count == MAX_CANDIDATES)
            status = vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s has more than %s. Name one of them",
                              folder->path, THINGS(MAX_CANDIDATES, "file"));
        else if (!vrs_array_push(&folder->candidates, (struct candidate){name, rank}))
            status = vrs_out_of_memory();
    }
    return status;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct candidate *)a)->name, ((const struct candidate *)b)->name);
}

/* A damaged index keeps its rank, so that its error is given if it is picked. */
static void absorb_shards(struct folder *folder, struct candidate *owner)
{
    VRS_SCOPED(vrs_shard_index_deinit) struct vrs_shard_index index;
    if (vrs_shard_index_init(&index, folder->checkpoint, path_of(folder, owner->name)) != VRS_OK)
        return;
    if (index.shards.count && !vrs_shard_index_has_weights(&index)) {
        bool is_the_one = owner->rank == USUAL_INDEX ||
                          (owner->rank != PART_BELOW &&
                           !vrs_path_exists(path_of(folder, "model.safetensors.index.json")));
        owner->rank = is_the_one ? BARE_INDEX : NO_MODEL;
        return;
    }
    size_t prefix = (size_t)(vrs_file_name(owner->name) - owner->name);
    vrs_array_each(other, &folder->candidates)
        if (other != owner && strncmp(other->name, owner->name, prefix) == 0 &&
            vrs_shard_index_lists(&index, other->name + prefix))
            other->rank = NO_MODEL;
}

/* Leaves one candidate for each model. */
static void group(struct folder *folder)
{
    vrs_array_sort(&folder->candidates, by_name);
    vrs_array_each(candidate, &folder->candidates)
        if (candidate->rank < UNREAD && fnmatch("*.index*.json", candidate->name, 0) == 0)
            absorb_shards(folder, candidate);
    const char *last = NULL;
    struct vrs_numbered_name name, last_name = {0};
    vrs_array_each(candidate, &folder->candidates) {
        if (!has_weights(candidate) || !vrs_parse_numbered_name(candidate->name, &name))
            continue;
        if (last && name.stem_length == last_name.stem_length &&
            strncmp(candidate->name, last, (size_t)name.stem_length) == 0 &&
            strcmp(name.tail, last_name.tail) == 0)
            candidate->rank = NO_MODEL;
        last = candidate->name;
        last_name = name;
    }
}

/* The whole name beats a whole word, which beats any part: F16 must not mean BF16. */
static int closeness(const char *name, const char *choice)
{
    int best = 0;
    for (const char *at = name; *at && (at = strcasestr(at, choice)); at++) {
        bool is_word = (at == name || strchr("-./_", at[-1])) && strchr("-./", at[strlen(choice)]);
        best = is_word ? 2 : best ?: 1;
    }
    return strcmp(name, choice) == 0 ? 3 : best;
}

/* Negative if `a` is the better. */
static int preference(const struct candidate *a, const struct candidate *b)
{
    return b->closeness - a->closeness ?: (int)a->rank - (int)b->rank;
}

/* The models other than `skipped`, or only those that are as good as `like`. */
static const char *names(const struct folder *folder, const struct candidate *like,
                         const struct candidate *skipped)
{
    const char *text = "";
    size_t count = 0;
    vrs_array_each(each, &folder->candidates)
        if (each != skipped && (like ? preference(each, like) == 0 : has_weights(each)) &&
            count++ < MAX_LISTED)
            text = vrs_checkpoint_text(folder->checkpoint, "%s%s%s", text, *text ? ", " : "",
                                       each->name);
    return count > MAX_LISTED ? vrs_checkpoint_text(folder->checkpoint, "%s and %zu more", text,
                                                    count - MAX_LISTED)
                              : text;
}

static const struct candidate *first_of_rank(const struct folder *folder, enum rank rank)
{
    vrs_array_each(candidate, &folder->candidates)
        if (candidate->rank == rank)
            return candidate;
    return NULL;
}

static vrs_status pick(struct folder *folder, const char *choice, const struct candidate **out)
{
    const struct candidate *best = NULL;
    size_t equals = 0;
    vrs_array_each(candidate, &folder->candidates) {
        candidate->closeness = choice ? closeness(candidate->name, choice) : 1;
        int order = best ? preference(candidate, best) : -1;
        if (candidate->rank >= UNREAD || !candidate->closeness || order > 0)
            continue;
        equals = order < 0 ? 1 : equals + 1;
        best = order < 0 ? candidate : best;
    }
    *out = best;
    if (equals > 1)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%s has %zu models: %s. Pick one: add a colon and part of its name, as in "
                        "\":%s\"",
                        folder->path, equals, names(folder, best, NULL), best->name);
    if (best && has_weights(best))
        return VRS_OK;

    VRS_AUTO_FREE char *partial = vrs_find_partial_download(folder->path);
    const struct candidate *unread = first_of_rank(folder, UNREAD);
    if (partial && !(best && choice))
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "the weights in %s are missing. Finish the incomplete download, %s, or "
                        "name the config.json for an estimate",
                        folder->path, partial);
    const char *all = names(folder, NULL, NULL);
    if (!best && choice)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "no model in %s matches \"%s\". It has %s",
                        folder->path, choice, *all ? all : "no weights");
    if (!best && unread)
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "%s has %s, which vramscope does not read. Add the model's config.json, or "
                        "convert it to safetensors",
                        folder->path, unread->name);
    if (!best)
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "%s has no safetensors, GGUF or config.json. Is it a model's folder?",
                        folder->path);
    if (unread)
        vrs_checkpoint_note(folder->checkpoint,
                            "%s was not read, since it is neither safetensors nor GGUF.",
                            unread->name);
    return VRS_OK;
}

vrs_status vrs_read_model_folder(vrs_checkpoint *checkpoint, const char *path, const char *choice)
{
    VRS_SCOPED(folder_deinit)
    struct folder folder = {checkpoint, vrs_checkpoint_text(checkpoint, "%s%s", path,
                                                            vrs_ends_with(path, "/") ? "" : "/")};
    vrs_status status = list(&folder, "");
    if (status != VRS_OK)
        return status;
    group(&folder);
    const struct candidate *best;
    status = pick(&folder, choice, &best);
    if (status != VRS_OK)
        return status;
    const char *others = names(&folder, NULL, best);
    if (*others)
        vrs_checkpoint_note(checkpoint, "Read %s. Also in the folder, and not counted: %s.",
                            best->name, others);
    else if (best->rank == PART_BELOW)
        vrs_checkpoint_note(checkpoint,
                            "Read %s, from a sub-folder: it may be only part of the model.",
                            best->name);
    return vrs_read_model_file(checkpoint, path_of(&folder, best->name));
}
