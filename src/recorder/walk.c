#include "recorder/walk.h"

#include "base/pages.h"
#include "recorder/backtrace.h"
#include "recorder/cfi.h"

enum {
    CHECKS_PER_FRAME = 3 /* its return address, frame pointer, and where it was realigned from */
};

struct walk {
    struct vrs_walker *walker;
    const uint64_t *origin;
    vrs_frame_fn *visit;
    void *context;
    uintptr_t first_pc; /* for a backtrace, until it gets there: the frames before it are ours */
    uintptr_t top;      /* of the memory that may be read */
    struct vrs_walk found;
};

/* A frame's registers, as far as unwinding needs them. */
struct registers {
    uintptr_t pc, sp;
    uintptr_t bp_slot; /* most code keeps anything in bp, so it is read only if a rule needs it */
};

static size_t check_bytes(size_t max_frames)
{
    return (max_frames + 1) * sizeof(vrs_check) * CHECKS_PER_FRAME;
}

bool vrs_walker_init(struct vrs_walker *walker, size_t max_frames)
{
    *walker = (struct vrs_walker){.max_frames = max_frames,
                                  .checks = vrs_pages_alloc(check_bytes(max_frames))};
    return walker->checks != NULL;
}

void vrs_walker_deinit(struct vrs_walker *walker)
{
    vrs_map_deinit(&walker->facts);
    vrs_pages_free(walker->checks, check_bytes(walker->max_frames));
}

static uint64_t add_frame(struct walk *walk, uintptr_t pc, uintptr_t sp, bool was_interrupted)
{
    return walk->visit(walk->context, walk->found.depth++, pc, sp, was_interrupted);
}

static struct vrs_rule cached_rule(struct vrs_walker *walker, uintptr_t pc, uint64_t code)
{
    union {
        uint64_t word;
        struct vrs_rule rule;
    } cached = {vrs_map_get(&walker->facts, pc, code)};
    if (!cached.word) {
        cached.rule = vrs_rule_for(pc);
        if (!vrs_map_put(&walker->facts, pc, code, cached.word))
            vrs_map_deinit(&walker->facts);
    }
    return cached.rule;
}

/* Every read of the stack goes through here, so that the memo can repeat it. */
__attribute__((no_sanitize("address", "thread"))) static bool
read_slot(struct walk *walk, uintptr_t address, uintptr_t *value)
{
    uintptr_t end = address + sizeof *value;
    if (address < (uintptr_t)walk->origin || end < address || address % sizeof *value ||
        (end > walk->top && !(walk->top = vrs_stack_extend(walk->top, end))))
        return false;
    *value = *(const uintptr_t *)address;
    walk->found.can_memoise &= vrs_make_check(walk->origin, address, *value,
                                              &walk->walker->checks[walk->found.check_count++]);
    return true;
}

/* Moves to the caller's frame. False if the rule leads out of the stack. */
static bool step_out(struct walk *walk, struct registers *frame, struct vrs_rule rule)
{
    uintptr_t base = frame->sp;
    if (rule.kind != VRS_RULE_SP && (!read_slot(walk, frame->bp_slot, &base) || base < frame->sp))
        return false;
    uintptr_t cfa = base + (uintptr_t)(intptr_t)rule.cfa_offset;
    if (rule.kind == VRS_RULE_REALIGNED) {
        frame->bp_slot = base;
        if (!read_slot(walk, cfa, &cfa))
            return false;
    } else if (rule.bp_offset) {
        frame->bp_slot = cfa + (uintptr_t)(intptr_t)rule.bp_offset;
    }
    bool moves_up = cfa > frame->sp;
    frame->sp = cfa;
    return moves_up && read_slot(walk, cfa - sizeof frame->pc, &frame->pc);
}

/* False if some frame needs more than a rule, or leads off this stack. */
static bool walk_by_rules(struct walk *walk)
{
    uintptr_t origin = (uintptr_t)walk->origin;
    struct registers frame = {.sp = origin + 2 * sizeof origin, .bp_slot = origin};
    walk->top = vrs_stack_top(&walk->walker->bounds, frame.sp);
    walk->found.can_memoise = true;
    for (bool is_sound = read_slot(walk, frame.sp - sizeof frame.pc, &frame.pc); is_sound;) {
        struct vrs_rule rule = {.kind = VRS_RULE_OUTERMOST};
        if (frame.pc) {
            uint64_t code = add_frame(walk, frame.pc, frame.sp, false);
            rule = code ? cached_rule(walk->walker, frame.pc, code) : vrs_rule_for(frame.pc);
            walk->found.can_memoise &= code != 0;
        }
        if (rule.kind == VRS_RULE_OUTERMOST || rule.kind == VRS_RULE_NO_TABLE) {
            walk->found.end =
                rule.kind == VRS_RULE_OUTERMOST ? VRS_STACK_WHOLE : VRS_STACK_UNWALKABLE;
            return true;
        }
        if (rule.kind == VRS_RULE_COMPLEX)
            return false;
        if (walk->found.depth == walk->walker->max_frames) {
            walk->found.end = VRS_STACK_TOO_DEEP;
            return true;
        }
        is_sound = step_out(walk, &frame, rule);
    }
    return false;
}

static bool add_backtrace_frame(void *argument, uintptr_t pc, uintptr_t sp, bool was_interrupted)
{
    struct walk *walk = argument;
    if (walk->first_pc && pc != walk->first_pc)
        return true;
    walk->first_pc = 0;
    if (walk->found.depth == walk->walker->max_frames)
        return false;
    add_frame(walk, pc, sp, was_interrupted);
    return true;
}

struct vrs_walk vrs_walk(struct vrs_walker *walker, const uint64_t *frame, vrs_frame_fn *visit,
                         void *context)
{
    const struct walk fresh = {walker, frame, visit, context, frame[VRS_MEMO_HOME_SLOT]};
    struct walk walk = fresh;
    if (walk_by_rules(&walk)) {
        /* A walk that had to ask the kernel what was readable could not be checked without asking.
         */
        walk.found.can_memoise &=
            walk.top == vrs_stack_top(&walker->bounds, (uintptr_t)(frame + 2));
    } else {
        walk = fresh;
        walk.found.end = vrs_backtrace(add_backtrace_frame, &walk);
    }
    return walk.found;
}
