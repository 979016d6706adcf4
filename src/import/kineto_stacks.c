/* Kineto records no stacks. But the scopes that are open on a thread at some time are one. */
#include "import/kineto_profile.h"

enum {
    MAX_DEPTH = 256
};

/* A scope with all that encloses it. The first is the empty path. */
struct path {
    uint32_t outer, label;
    uint32_t stack;
    bool has_stack;
    bool is_in_operator; /* this scope or an outer one is an operator that the program called */
};

struct open_scope {
    uint64_t end_ns;
    uint32_t path;
};

struct sweep {
    struct vrs_kineto_profile *profile;
    VRS_ARRAY(struct path) paths;
    struct vrs_map path_ids;
    VRS_ARRAY(VRS_ARRAY(struct open_scope)) threads;
    size_t next_scope, main_thread;
};

static void sweep_deinit(struct sweep *sweep)
{
    vrs_array_each(thread, &sweep->threads)
        vrs_array_deinit(thread);
    vrs_array_deinit(&sweep->threads);
    vrs_array_deinit(&sweep->paths);
    vrs_map_deinit(&sweep->path_ids);
}

static uint32_t path_at(struct sweep *sweep, size_t thread, uint64_t time_ns)
{
    __auto_type open = &sweep->threads.items[thread];
    while (open->count && open->items[open->count - 1].end_ns < time_ns)
        open->count--;
    return open->count ? open->items[open->count - 1].path : 0;
}

/* "aten::linear", as opposed to a node of the backward pass or a compiled region. */
static bool is_called_operator(const struct vrs_kineto_label *label)
{
    return !label->is_python && strstr(label->name, "::") && !strstr(label->name, "autograd::");
}

static void open_scope(struct sweep *sweep, const struct vrs_kineto_scope *scope)
{
    struct vrs_kineto_profile *profile = sweep->profile;
    const struct vrs_kineto_label *label = &profile->labels.items[scope->label];
    uint64_t time_ns = scope->place.time_ns;
    uint32_t outer = path_at(sweep, scope->place.thread, vrs_min(time_ns + 1, scope->end_ns));
    /* A GPU's backward pass has a thread of its own, while the main one waits in backward(). */
    if (!outer && sweep->main_thread < sweep->threads.count &&
        vrs_starts_with(label->name, VRS_BACKWARD_OPERATOR) &&
        scope->place.thread != sweep->main_thread) {
        outer = path_at(sweep, sweep->main_thread, time_ns);
        if (outer && !profile->labels.items[sweep->paths.items[outer].label].is_python)
            outer = 0;
    }
    uint64_t id = vrs_map_get(&sweep->path_ids, outer, scope->label);
    if (!id) {
        struct path path = {outer, scope->label,
                            .is_in_operator = sweep->paths.items[outer].is_in_operator ||
                                              is_called_operator(label)};
        id = sweep->paths.count;
        profile->out_of_memory |= !vrs_array_push(&sweep->paths, path) ||
                                  !vrs_map_put(&sweep->path_ids, outer, scope->label, id);
    }
    profile->out_of_memory =
        profile->out_of_memory || !vrs_array_push(&sweep->threads.items[scope->place.thread],
                                                  (struct open_scope){scope->end_ns, (uint32_t)id});
}

static vrs_id build_stack(struct sweep *sweep, uint32_t id)
{
    vrs_id frames[MAX_DEPTH];
    size_t depth = 0, caller = 0;
    const struct vrs_kineto_label *called = NULL;
    for (size_t steps = 0; id && steps < MAX_DEPTH; steps++) {
        const struct path *path = &sweep->paths.items[id];
        struct vrs_kineto_label *label = &sweep->profile->labels.items[path->label];
        vrs_kineto_make_frames(sweep->profile, label);
        id = path->outer;
        frames[depth] = sweep->paths.items[id].is_in_operator ? label->inner_frame : label->frame;
        depth += frames[depth] != 0;
        if (!called && label->caller_count)
            called = label;
    }
    while (called && caller < called->caller_count && depth < MAX_DEPTH)
        frames[depth++] = called->callers[caller++];
    bool is_cut = id || (called && caller < called->caller_count);
    return vrs_build_stack(sweep->profile->builder, frames, depth,
                           is_cut ? VRS_STACK_TOO_DEEP : VRS_STACK_WHOLE);
}

/* Places must be asked for in time order. */
static uint32_t stack_at(struct sweep *sweep, struct vrs_kineto_place place)
{
    const __auto_type scopes = &sweep->profile->scopes;
    while (sweep->next_scope < scopes->count &&
           scopes->items[sweep->next_scope].place.time_ns <= place.time_ns)
        open_scope(sweep, &scopes->items[sweep->next_scope++]);
    uint32_t id = path_at(sweep, place.thread, place.time_ns);
    struct path *path = &sweep->paths.items[id];
    if (!path->has_stack)
        path->stack = (uint32_t)build_stack(sweep, id);
    path->has_stack = true;
    return path->stack;
}

static int outermost_first(const void *a, const void *b)
{
    const struct vrs_kineto_scope *left = a, *right = b;
    return vrs_order(left->place.time_ns, right->place.time_ns)
               ?: vrs_order(right->end_ns, left->end_ns) ?: vrs_kineto_by_place(a, b);
}

void vrs_kineto_find_stacks(struct vrs_kineto_profile *profile)
{
    vrs_array_sort(&profile->scopes, outermost_first);
    vrs_array_sort(&profile->ranges, outermost_first);
    vrs_array_sort(&profile->calls, vrs_kineto_by_place);
    vrs_array_sort(&profile->changes, vrs_kineto_by_place);

    uint64_t pid = (uint64_t)profile->builder->trace->process.pid;
    VRS_SCOPED(sweep_deinit)
    struct sweep sweep = {profile, .main_thread = vrs_map_get(&profile->thread_ids, pid, pid) - 1};
    if (!vrs_array_extend(&sweep.paths, 1) ||
        !vrs_array_extend(&sweep.threads, profile->threads.count)) {
        profile->out_of_memory = true;
        return;
    }
    for (size_t calls = 0, changes = 0;;) {
        struct vrs_kineto_call *call =
            calls < profile->calls.count ? &profile->calls.items[calls] : NULL;
        struct vrs_kineto_change *change =
            changes < profile->changes.count ? &profile->changes.items[changes] : NULL;
        if (change && (!call || vrs_kineto_by_place(change, call) < 0)) {
            change->stack = change->bytes > 0 ? stack_at(&sweep, change->place) : 0;
            changes++;
        } else if (call) {
            call->stack = stack_at(&sweep, call->place);
            calls++;
        } else {
            break;
        }
    }
    vrs_array_deinit(&profile->scopes);
}
