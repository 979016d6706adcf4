/* The unwinder's slow path: stacks that the thread has not seen before, or cannot cache. */
#include "recorder/unwind.h"

#include "base/pages.h"
#include "recorder/definitions.h"
#include "recorder/lock.h"
#include "recorder/recorder.h"

#include <vramscope/trace.h>

enum {
    OFFSET_BITS = 40
};

/* What a walk finds, besides the frames, which go to the unwinder's scratch space. */
struct notes {
    struct vrs_unwinder *unwinder;
    struct vrs_interpreter *interpreter; /* the innermost that it runs through */
    bool was_interrupted;
};

static size_t field_count(void)
{
    return VRS_STACK_HEAD_FIELDS + 2 * (size_t)vrs_settings.max_frames;
}

static size_t scratch_bytes(void)
{
    return (field_count() + vrs_settings.max_frames) * sizeof(uint64_t);
}

bool vrs_unwinder_init(struct vrs_unwinder *unwinder)
{
    *unwinder = (struct vrs_unwinder){.fields = vrs_pages_alloc(scratch_bytes())};
    if (!unwinder->fields || !vrs_walker_init(&unwinder->walker, vrs_settings.max_frames)) {
        vrs_pages_free(unwinder->fields, scratch_bytes());
        return false;
    }
    unwinder->starts = (uintptr_t *)(unwinder->fields + field_count());
    return true;
}

static void forget_stacks(struct vrs_unwinder *unwinder)
{
    vrs_memo_deinit(&unwinder->memo);
    vrs_map_deinit(&unwinder->walker.facts);
}

void vrs_unwinder_deinit(struct vrs_unwinder *unwinder)
{
    vrs_memo_deinit(&unwinder->memo);
    vrs_walker_deinit(&unwinder->walker);
    vrs_joiner_deinit(&unwinder->joiner);
    vrs_pages_free(unwinder->fields, scratch_bytes());
}

void vrs_unwinder_check_unloads(struct vrs_unwinder *unwinder)
{
    unwinder->checked_watch = vrs_unload_watch_value();
    forget_stacks(unwinder);
}

vrs_id vrs_unwinder_set_caller(struct vrs_unwinder *unwinder, vrs_id caller)
{
    if (caller && !unwinder->has_had_caller) {
        unwinder->has_had_caller = true;
        vrs_memo_deinit(&unwinder->memo); /* whose stacks lack VRS_MAY_JOIN */
    }
    vrs_id previous = unwinder->joiner.caller;
    unwinder->joiner.caller = caller;
    return previous;
}

/* The caches are emptied at each dlclose, so all the code in them can have one identity. */
static uint64_t add_frame(void *context, size_t index, uintptr_t pc, uintptr_t sp,
                          bool was_interrupted)
{
    struct notes *notes = context;
    struct vrs_unwinder *unwinder = notes->unwinder;
    uint64_t packed = vrs_map_get(&unwinder->walker.facts, pc, VRS_OWN_FACT);
    struct vrs_location location = {packed >> OFFSET_BITS,
                                    packed & ((UINT64_C(1) << OFFSET_BITS) - 1), .is_stable = true};
    if (!packed) {
        location = vrs_locate(pc, unwinder->checked_watch);
        if (location.is_stable && !(location.offset >> OFFSET_BITS) &&
            !vrs_map_put(&unwinder->walker.facts, pc, VRS_OWN_FACT,
                         location.module << OFFSET_BITS | location.offset))
            forget_stacks(unwinder);
    }
    if (index == 0)
        *notes = (struct notes){unwinder};
    if (!notes->interpreter)
        notes->interpreter = vrs_interpreter_at(location.module, pc - location.offset);
    notes->was_interrupted |= was_interrupted;
    unwinder->starts[index] = sp;
    uint64_t *pair = unwinder->fields + VRS_STACK_HEAD_FIELDS + 2 * index;
    pair[0] = location.module;
    pair[1] = location.offset | (was_interrupted ? VRS_OFFSET_INTERRUPTED : 0);
    return location.is_stable;
}

size_t vrs_unwind_frame_starts(struct vrs_unwinder *unwinder, const uint64_t *frame)
{
    return vrs_walk(&unwinder->walker, frame, add_frame, &(struct notes){unwinder}).depth;
}

/* The interpreter whose frames can be read from this stack, or NULL. One that the stack runs
 * through cannot be unloaded meanwhile, but a signal may have caught it in mid-change. */
static struct vrs_interpreter *interpreter_of(const struct notes *notes, vrs_stack_end end)
{
    struct vrs_interpreter *interpreter = notes->interpreter;
    uintptr_t unseen = interpreter || end == VRS_STACK_WHOLE ? 0 : vrs_permanent_interpreter();
    if (unseen) {
        struct vrs_location location = vrs_locate(unseen, notes->unwinder->checked_watch);
        interpreter = vrs_interpreter_at(location.module, unseen - location.offset);
    }
    if (interpreter && !interpreter->layout)
        vrs_interpreter_excuse(interpreter);
    return interpreter && interpreter->layout && !notes->was_interrupted ? interpreter : NULL;
}

/* Returns what the memo holds from now on. */
static VRS_NOINLINE uint64_t unwind_slowly(struct vrs_unwinder *unwinder, const uint64_t *frame)
{
    VRS_HOLD_OFF_FORK;
    struct notes notes = {unwinder};
    struct vrs_walk walk = vrs_walk(&unwinder->walker, frame, add_frame, &notes);
    uint64_t stack = vrs_definitions_add_stack(unwinder->fields, walk.depth, walk.end);
    if (!stack)
        return 0;
    const struct vrs_interpreter *interpreter = interpreter_of(&notes, walk.end);
    if (interpreter)
        stack += (uint64_t)(interpreter - vrs_interpreters + 1) * VRS_MAX_ID;
    if (interpreter || unwinder->has_had_caller)
        stack |= VRS_MAY_JOIN;
    if (walk.can_memoise)
        vrs_memo_add(&unwinder->memo, frame, unwinder->walker.checks, walk.check_count, stack);
    return stack;
}

vrs_id vrs_unwind_further(struct vrs_unwinder *unwinder, const uint64_t *frame, uint64_t memoised)
{
    uint64_t stack = memoised ?: unwind_slowly(unwinder, frame);
    uint64_t number = stack % VRS_MAY_JOIN / VRS_MAX_ID;
    return stack ? vrs_join(unwinder, frame, stack % VRS_MAX_ID,
                            number ? &vrs_interpreters[number - 1] : NULL)
                 : 0;
}
