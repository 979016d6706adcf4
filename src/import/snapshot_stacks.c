/* A snapshot mixes Python's frames with native ones, and only their texts tell which is which. */
#include "base/scope.h"
#include "import/snapshot.h"

#include <ctype.h>

/* The allocator, the dispatcher and the code that took the stack: never what the user looks for. */
static const char *const plumbing[] = {
    "c10::",
    "at::",
    "torch::unwind::",
    "torch::CapturedTraceback::",
    "torch::cuda::",
    "torch::xpu::",
    "torch::autograd::VariableType::",
    "torch::ADInplaceOrView::",
};

static const char *const native_suffixes[] = {
    ".c",  ".cc",  ".cpp", ".cxx", ".cu",  ".cuh", ".h",
    ".hh", ".hpp", ".hip", ".inl", ".tcc", ".S",   ".rs",
};

/* A template's name comes after its return type. */
static bool is_plumbing(const char *function)
{
    const char *end = function + strcspn(function, "(");
    for (const char *word = function; word < end; word += strcspn(word, " ") + 1)
        for (size_t i = 0; i < VRS_COUNT(plumbing); i++)
            if (vrs_starts_with(word, plumbing[i]))
                return true;
    return false;
}

/* Where PyTorch has no source file, it may give the binary, with an offset for a line. */
static bool is_binary(const char *file)
{
    const char *name = vrs_file_name(file);
    return vrs_ends_with(name, ".so") || strstr(name, ".so.") ||
           (vrs_starts_with(name, "python") &&
            !name[strlen("python") + strspn(name + strlen("python"), "0123456789.")]);
}

/* A script need not end in .py: there are notebook cells, and commands such as bin/torchrun. */
static bool is_python(const vrs_frame *frame)
{
    if (!frame->file)
        return false;
    if (vrs_ends_with(frame->file, ".py"))
        return true;
    for (size_t i = 0; i < VRS_COUNT(native_suffixes); i++)
        if (vrs_ends_with(frame->file, native_suffixes[i]))
            return false;
    return frame->line && !strpbrk(frame->function ?: "", ":(") && !is_binary(frame->file);
}

static const char *known(const char *text)
{
    return *text && strcmp(text, "??") != 0 ? text : NULL;
}

/* Windows takes either slash, and the rest of vramscope knows one. */
static void straighten(char *path)
{
    if ((isalpha((unsigned char)path[0]) && path[1] == ':') || vrs_starts_with(path, "\\\\") ||
        vrs_starts_with(path, ".\\"))
        while ((path = strchr(path, '\\')))
            *path = '/';
}

static vrs_id define_frame(struct vrs_torch_snapshot *snapshot, vrs_value name, vrs_value file,
                           uint64_t line)
{
    struct vrs_pickle_text function = vrs_pickle_text(&snapshot->pickle, name),
                           written = vrs_pickle_text(&snapshot->pickle, file);
    if (!vrs_snapshot_spend(snapshot, (function.length + written.length) / sizeof(uint64_t)))
        return 0;
    VRS_AUTO_FREE char *path = strdup(written.text);
    if (!path)
        return 0;
    straighten(path);
    vrs_frame frame = {known(function.text), known(path),
                       .line = line <= INT32_MAX ? (uint32_t)line : 0};
    if (is_python(&frame))
        frame.flags = VRS_FRAME_SCRIPT;
    else if (is_binary(path))
        frame = (vrs_frame){frame.function, .module = path, .offset = line};
    if (!frame.flags && is_plumbing(function.text))
        frame.flags = VRS_FRAME_RUNTIME;
    return vrs_build_frame(snapshot->builder, &frame);
}

/* Files from 2023 share no frames, but they do share the texts. */
static vrs_id read_frame(struct vrs_torch_snapshot *snapshot, vrs_value value)
{
    struct vrs_values dict = vrs_snapshot_dict(snapshot, value);
    vrs_value name = vrs_dict_get(dict, snapshot->words.name);
    vrs_value file = vrs_dict_get(dict, snapshot->words.filename);
    uint64_t line = vrs_pickle_integer(&snapshot->pickle, vrs_dict_get(dict, snapshot->words.line));
    uint64_t texts = (uint64_t)name << 32 | file;
    vrs_id id = vrs_map_get(&snapshot->frames_by_content, texts, line);
    if (!id) {
        id = define_frame(snapshot, name, file, line);
        vrs_snapshot_fits(snapshot,
                          id && vrs_map_put(&snapshot->frames_by_content, texts, line, id));
    }
    return id;
}

static vrs_id frame_of(struct vrs_torch_snapshot *snapshot, vrs_value value)
{
    vrs_id id = vrs_map_get(&snapshot->frames_by_value, value, 0);
    if (!id && (id = read_frame(snapshot, value)))
        vrs_snapshot_fits(snapshot, vrs_map_put(&snapshot->frames_by_value, value, 0, id));
    return id;
}

vrs_id vrs_snapshot_stack(struct vrs_torch_snapshot *snapshot, vrs_value frames)
{
    struct vrs_values list = vrs_pickle_items(&snapshot->pickle, frames, VRS_OBJECT_LIST);
    vrs_id id = list.count ? vrs_map_get(&snapshot->stacks, (uintptr_t)list.items, list.count) : 0;
    if (id || !list.count)
        return id;
    VRS_AUTO_ARRAY(vrs_id) ids = {0};
    if (!vrs_snapshot_spend(snapshot, list.count) ||
        !vrs_snapshot_fits(snapshot, vrs_array_extend(&ids, list.count)))
        return 0;
    for (size_t i = 0; i < list.count; i++)
        ids.items[i] = frame_of(snapshot, list.items[i]);
    if (snapshot->status != VRS_OK)
        return 0;
    id = vrs_build_stack(snapshot->builder, ids.items, ids.count, VRS_STACK_WHOLE);
    vrs_snapshot_fits(snapshot,
                      id && vrs_map_put(&snapshot->stacks, (uintptr_t)list.items, list.count, id));
    return id;
}
