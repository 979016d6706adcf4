#include "analysis/packages.h"

#include "analysis/callee.h"

#include <fnmatch.h>

enum origin {
    USERS = 1,
    CALLERS, /* Python code that was compiled from a string, and so belongs to whoever ran it */
    PACKAGES,
    PYTHONS, /* the standard library, a launcher script, or native code that is not the user's */
};

/* By a Python file's or a library's path. The first that matches is taken. */
static const struct place {
    const char *pattern;
    enum origin origin;
} places[] = {
    {"*/site-packages/*", PACKAGES},
    {"*/dist-packages/*", PACKAGES},
    {"*/torchinductor_*", PACKAGES}, /* these two are what torch.compile generates */
    {"*/[a-z2-7][a-z2-7]/c???????????????????????????????????????????????????.py", PACKAGES},
    {"*/vramscope/_*.py", PYTHONS},
    {"*/lib/python3*", PYTHONS},
    {"*/lib64/python3*", PYTHONS},
    {"?:/*/Lib/*", PYTHONS}, /* these three are on Windows, in an imported file */
    {"?:/*conda*/lib/*", PYTHONS},
    {"?:/*/Python3*/lib/*", PYTHONS},
    {"<frozen *", PYTHONS},
    {"<ipython-input-*", USERS},
    {"<python-input-*", USERS},
    {"<stdin*", USERS},
    {"<timed *", USERS}, /* the body of IPython's %%time */
    {"<*", CALLERS},
};

static const char *const system_folders[] = {"/lib/", "/lib64/", "/usr/lib", "/usr/local/"};

void vrs_packages_deinit(struct vrs_packages *packages)
{
    vrs_map_deinit(&packages->origins);
    vrs_array_deinit(&packages->kept);
}

static enum origin origin_of_path(const char *path)
{
    for (size_t i = 0; i < VRS_COUNT(places); i++)
        if (fnmatch(places[i].pattern, path, 0) == 0)
            return places[i].origin;
    return USERS;
}

/* One of the short scripts that pip writes, such as bin/torchrun. */
static bool is_launcher(const vrs_frame *frame)
{
    enum {
        LONGEST_LAUNCHER = 12
    };
    const char *name = strstr(frame->file ?: "", "/bin/");
    return name && !strpbrk(name + strlen("/bin/"), "./") &&
           vrs_same_text(frame->function, "<module>") && frame->line <= LONGEST_LAUNCHER;
}

/* conda keeps its packages' libraries in PREFIX/lib, for an interpreter in PREFIX/bin or there. */
static bool is_beside_interpreter(const vrs_trace *trace, const char *path)
{
    vrs_array_each(entry, &trace->modules) {
        const struct vrs_module *module = *entry;
        if (!module || !(module->flags & VRS_MODULE_INTERPRETER) || !module->path)
            continue;
        const char *folder =
            strstr(module->path, "/bin/python") ?: strstr(module->path, "/lib/libpython");
        size_t length = folder ? (size_t)(folder - module->path) : 0;
        if (folder && strncmp(path, module->path, length) == 0 &&
            (vrs_starts_with(path + length, "/lib/") || vrs_starts_with(path + length, "/bin/")))
            return true;
    }
    return false;
}

/* Native code with no line numbers could not lead the user to a line, whoever wrote it. */
static bool is_users_native(const vrs_trace *trace, const vrs_frame *frame)
{
    if (frame->flags & (VRS_FRAME_INTERPRETER | VRS_FRAME_RUNTIME) || !frame->module ||
        !frame->line)
        return false;
    for (size_t i = 0; i < VRS_COUNT(system_folders); i++)
        if (vrs_starts_with(frame->module, system_folders[i]))
            return false;
    return origin_of_path(frame->module) == USERS && !is_beside_interpreter(trace, frame->module);
}

static enum origin origin_of(struct vrs_packages *packages, vrs_trace *trace,
                             const vrs_frame *frame)
{
    enum origin origin = (enum origin)vrs_map_get(&packages->origins, (uintptr_t)frame, 0);
    if (origin)
        return origin;
    if (frame->flags & VRS_FRAME_SCRIPT)
        origin = is_launcher(frame) ? PYTHONS : origin_of_path(frame->file ?: "");
    else
        origin = is_users_native(trace, frame) ? USERS : PYTHONS;
    trace->arena.exhausted |= !vrs_map_put(&packages->origins, (uintptr_t)frame, 0, origin);
    return origin;
}

/* The start of a path, up to the end of a package's name. */
struct prefix {
    const char *text;
    size_t length;
};

static struct prefix package_of(const char *file)
{
    const char *name = strstr(file, "-packages/");
    name = name ? name + strlen("-packages/") : file;
    size_t length = (size_t)(name - file) + strcspn(name, "/");
    return (struct prefix){file, length + (file[length] == '/')};
}

/* Whose Python frames to keep: the user's if there are any, or else the outermost package's, as in
 * `python -m vllm`. With neither, `origin` is PYTHONS. */
struct owner {
    enum origin origin;
    struct prefix package;
};

/* The outermost code from a string is `python -c`, which is also how multiprocessing starts. */
static enum origin origin_of_command(const vrs_stack *stack, size_t index)
{
    while (index-- > 0)
        if (stack->frames[index]->flags & VRS_FRAME_SCRIPT)
            return vrs_same_text(stack->frames[index]->function, "spawn_main") ? PYTHONS : USERS;
    return USERS;
}

/* Keeps the owner's frames, outermost first. Returns the index of the innermost, or the depth if
 * none of them is Python's; `fallback` is then set to the next best owner. */
static size_t keep(struct vrs_packages *packages, vrs_trace *trace, const vrs_stack *stack,
                   struct owner owner, struct owner *fallback)
{
    size_t innermost = stack->depth;
    bool has_python = false;
    enum origin callers = 0;
    packages->kept.count = 0;
    for (size_t i = stack->depth; i-- > 0;) {
        const vrs_frame *frame = stack->frames[i];
        enum origin origin = origin_of(packages, trace, frame);
        bool is_kept = origin == USERS;
        if (frame->flags & VRS_FRAME_SCRIPT) {
            if (origin == PACKAGES && fallback->origin != PACKAGES)
                *fallback = (struct owner){PACKAGES, package_of(frame->file)};
            origin = callers = origin == CALLERS ? callers ?: origin_of_command(stack, i) : origin;
            is_kept = origin == owner.origin &&
                      strncmp(frame->file ?: "", owner.package.text, owner.package.length) == 0;
            has_python |= is_kept;
        }
        if (is_kept) {
            trace->arena.exhausted |= !vrs_array_push(&packages->kept, frame);
            innermost = i;
        }
    }
    return has_python ? innermost : stack->depth;
}

static bool has_script_frames(const vrs_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i]->flags & VRS_FRAME_SCRIPT)
            return true;
    return false;
}

bool vrs_packages_fold(struct vrs_packages *packages, vrs_trace *trace, vrs_stack *stack)
{
    if (!has_script_frames(stack))
        return true;
    struct owner fallback = {PYTHONS, {""}};
    size_t innermost = keep(packages, trace, stack, (struct owner){USERS, {""}}, &fallback);
    if (innermost == stack->depth)
        innermost = keep(packages, trace, stack, fallback, &fallback);

    /* Older conda builds have no unwind table for _start, where nothing is lost. */
    if (stack->end == VRS_STACK_UNWALKABLE &&
        stack->frames[stack->depth - 1]->flags & VRS_FRAME_INTERPRETER)
        stack->end = VRS_STACK_WHOLE;
    stack->autograd_node = vrs_autograd_node(stack, &trace->arena);
    stack->callee = stack->autograd_node ? NULL : vrs_callee(stack, innermost, &trace->arena);
    const vrs_frame **frames = packages->kept.items;
    stack->frames = frames;
    stack->depth = packages->kept.count;
    for (size_t i = 0; i < stack->depth / 2; i++) {
        const vrs_frame *outer = frames[i];
        frames[i] = frames[stack->depth - 1 - i];
        frames[stack->depth - 1 - i] = outer;
    }
    return !trace->arena.exhausted;
}
