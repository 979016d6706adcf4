#include "resource/stacks.h"

#include "base/pages.h"
#include "base/settings.h"
#include "recorder/lock.h"
#include "recorder/recorder.h"
#include "recorder/walk.h"
#include "resource/resource.h"

/* Set in what the memo holds if the stack runs through a file that could be unloaded. */
#define IS_UNLOADABLE (UINT32_C(1) << 31)

/* One thread's. When it ends the next new one takes this over, with what it has learnt. */
struct capturer {
    struct vrs_memo memo;
    struct vrs_walker walker;
    struct capturer *next_idle;
    struct vrs_stack_frame frames[VRS_DEFAULT_MAX_FRAMES];
};

static __thread struct capturer *own_capturer __attribute__((tls_model("initial-exec")));
static struct capturer *idle_capturers; /* under the recorder's lock */
static pthread_key_t retirement_key;
static atomic_bool is_ready;

/* The recorder's locks are used under its rule: a signal handler must find the thread busy. */
static bool enter(void)
{
    return is_ready && vrs_enter_always();
}

static void retire(void *capturer)
{
    if (!enter())
        return;
    {
        VRS_HOLD_LOCK;
        own_capturer = NULL;
        ((struct capturer *)capturer)->next_idle = idle_capturers;
        idle_capturers = capturer;
    }
    vrs_leave();
}

static struct capturer *adopt(void)
{
    struct capturer *capturer;
    {
        VRS_HOLD_LOCK;
        capturer = idle_capturers;
        idle_capturers = capturer ? capturer->next_idle : NULL;
    }
    if (!capturer) {
        capturer = vrs_pages_alloc(sizeof *capturer);
        if (!capturer || !vrs_walker_init(&capturer->walker, VRS_COUNT(capturer->frames))) {
            vrs_pages_free(capturer, sizeof *capturer);
            return NULL;
        }
    }
    capturer->walker.bounds = (struct vrs_stack_bounds){0};
    pthread_setspecific(retirement_key, capturer);
    return own_capturer = capturer;
}

/* The recorder's handlers see to the locks. */
static void in_child(void)
{
    if (!vrs_locks_are_sound())
        is_ready = false;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, in_child);
}

static void start(void)
{
    is_ready = pthread_key_create(&retirement_key, retire) == 0;
}

bool vrs_stacks_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return is_ready;
}

/* What is learnt of an address holds for one build of a file at one place, which a module is. */
static uint64_t add_frame(void *context, size_t index, uintptr_t pc, uintptr_t sp,
                          bool was_interrupted)
{
    (void)sp;
    struct capturer *capturer = context;
    struct vrs_map *known = &capturer->walker.facts;
    const struct vrs_stored_module *module = vrs_map_get_pointer(known, pc, VRS_OWN_FACT);
    bool is_known = module && (module->is_permanent || vrs_loaded_has_mark(pc - 1, &module->mark));
    if (!is_known)
        module = vrs_store_module(pc - 1);
    capturer->frames[index] = (struct vrs_stack_frame){pc, module, was_interrupted};
    if (!module || !(module->is_permanent || module->mark.start))
        return 0;
    if (!is_known && !vrs_map_put(known, pc, VRS_OWN_FACT, (uintptr_t)module))
        vrs_map_deinit(known);
    return (uintptr_t)module;
}

static size_t count_inner_frames(const struct vrs_stack_frame *frames, size_t depth)
{
    while (depth && !vrs_is_in_allocate(frames[depth - 1].pc))
        depth--;
    return depth;
}

static VRS_NOINLINE uint32_t capture_slowly(const uint64_t *frame)
{
    VRS_HOLD_OFF_FORK;
    struct capturer *capturer = own_capturer ?: adopt();
    if (!capturer)
        return 0;
    struct vrs_walk walk = vrs_walk(&capturer->walker, frame, add_frame, capturer);
    uint32_t id =
        vrs_store_stack(capturer->frames, count_inner_frames(capturer->frames, walk.depth),
                        walk.depth, walk.end != VRS_STACK_WHOLE);
    if (id && walk.can_memoise)
        vrs_memo_add(&capturer->memo, frame, capturer->walker.checks, walk.check_count,
                     id | (vrs_unloadable_frames(id)->pc ? IS_UNLOADABLE : 0));
    return id;
}

/* The memo found the same return addresses, but other code may have been loaded at them. Going
 * outwards, each file that is the same proves that the next one is running, and so stays mapped. */
static bool has_same_files(uint32_t id)
{
    for (const struct vrs_stack_frame *it = vrs_unloadable_frames(id); it->pc; it++)
        if (!vrs_loaded_has_mark(it->pc - 1, &it->module->mark))
            return false;
    return true;
}

static VRS_NOINLINE uint32_t capture_further(const uint64_t *frame, uint32_t memoised)
{
    uint32_t id = memoised % IS_UNLOADABLE;
    return id && has_same_files(id) ? id : capture_slowly(frame);
}

uint32_t vrs_stack_capture(const uint64_t *frame)
{
    if (unlikely(!enter()))
        return 0;
    struct capturer *capturer = own_capturer;
    uint32_t id =
        likely(capturer) ? (uint32_t)vrs_recall(&capturer->memo, &capturer->walker, frame) : 0;
    if (unlikely((int32_t)id <= 0))
        id = capture_further(frame, id);
    vrs_leave();
    return id;
}

const char *vrs_own_path(void)
{
    if (!enter())
        return NULL;
    const struct vrs_stored_module *module;
    {
        VRS_HOLD_OFF_FORK;
        module = vrs_store_module((uintptr_t)vrs_own_path);
    }
    vrs_leave();
    return module ? module->path : NULL;
}
