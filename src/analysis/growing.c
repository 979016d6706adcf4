#include "analysis/growing.h"

#include "analysis/trend.h"

enum {
    LARGE_SHARE = 4,       /* one part in this many of the peak */
    WORKING_STACKS = 4,    /* a line with fewer is loading or filling something */
    STACKLESS_BLOCKS = 32, /* with no stack to show that one line made them, fewer are a set-up */
};

/* The history of one stack, or the sum of several. */
struct course {
    struct vrs_tally floors[VRS_WINDOWS], at_steps[VRS_WINDOWS];
    struct vrs_tally held; /* the most that it is known to have kept, floors aside */
    const struct vrs_charge *largest;
};

struct judging {
    const struct vrs_growth *growth;
    const struct vrs_memory *memory;
    struct vrs_stack_book *stacks;
    bool was_cut_off, has_times;
    VRS_ARRAY(struct vrs_growing_site) found;
};

/* A charge, and its stack as the user knows it. Many charges may share that. */
struct member {
    const struct vrs_charge *charge;
    const vrs_stack *folded;
};

/* What the charges of one folded stack did, taken together. */
struct habits {
    const vrs_frame *line;
    uint64_t active_serial;
    bool does_work; /* as a call to a model does, and not building or loading one */
};

static struct vrs_tally sum_of(struct vrs_tally a, struct vrs_tally b)
{
    return (struct vrs_tally){a.bytes + b.bytes, a.blocks + b.blocks};
}

static struct vrs_tally larger_of(struct vrs_tally a, struct vrs_tally b)
{
    return a.bytes >= b.bytes ? a : b;
}

static struct course course_of(const struct vrs_charge *charge)
{
    struct course course = {.largest = charge, .held = charge->live};
    vrs_series_expand(&charge->history->floors, course.floors);
    vrs_series_expand(&charge->history->at_steps, course.at_steps);
    if (!charge->short_lived.blocks)
        course.held = larger_of(charge->live, charge->at_peak);
    return course;
}

static void add_course(struct course *sum, const struct course *course)
{
    for (size_t i = 0; i < VRS_WINDOWS; i++) {
        sum->floors[i] = sum_of(sum->floors[i], course->floors[i]);
        sum->at_steps[i] = sum_of(sum->at_steps[i], course->at_steps[i]);
    }
    sum->held = sum_of(sum->held, course->held);
    if (!sum->largest || course->largest->at_peak.bytes > sum->largest->at_peak.bytes)
        sum->largest = course->largest;
}

static bool never_climbs_again(const struct course *course)
{
    bool has_fallen = false;
    for (size_t i = 1; i < VRS_WINDOWS; i++) {
        if (has_fallen && course->floors[i].bytes > course->floors[i - 1].bytes)
            return false;
        has_fallen |= course->floors[i].bytes < course->floors[i - 1].bytes;
    }
    return true;
}

static struct vrs_rate rate_between(struct vrs_tally from, struct vrs_tally to, double span)
{
    return (struct vrs_rate){true, ((double)to.bytes - (double)from.bytes) / span,
                             ((double)to.blocks - (double)from.blocks) / span};
}

/* Between the first and the last start of a step within the rise. */
static struct vrs_rate rate_by_steps(const struct vrs_growth *growth,
                                     const struct vrs_tally *levels, struct vrs_rise rise)
{
    const struct vrs_marks *starts = &growth->step_starts;
    size_t first = 0, end = starts->count;
    while (first < end && starts->items[first].serial < growth->windows.items[rise.settled].serial)
        first++;
    while (first < end &&
           starts->items[end - 1].serial > growth->windows.items[rise.top + 1].serial)
        end--;
    if (end - first < 2)
        return (struct vrs_rate){0};
    return rate_between(levels[first], levels[end - 1],
                        (double)((uint64_t)(end - 1 - first) << starts->halvings));
}

/* Windows count allocations, so a phase can be short by them, or over, and yet hold the memory. */
static bool find_rise(const struct judging *judging, const struct course *course,
                      const struct habits *habits, struct vrs_rise *out)
{
    const struct vrs_marks *windows = &judging->growth->windows;
    uint64_t bytes[VRS_WINDOWS], blocks[VRS_WINDOWS], most_bytes = 0;
    size_t count = vrs_excess(windows->count, 1), active_count = 0;
    for (size_t i = 0; i < count; i++) {
        bytes[i] = course->floors[i].bytes;
        blocks[i] = course->floors[i].blocks;
        most_bytes = vrs_max(most_bytes, bytes[i]);
        active_count += windows->items[i].serial <= habits->active_serial;
    }
    bool is_large = most_bytes >= judging->memory->peak.allocated_bytes / LARGE_SHARE;
    if (is_large && habits->does_work) /* its own loop is what counts, and not what came after */
        count = vrs_min(count, active_count + 1);
    bool may_be_short = judging->was_cut_off || is_large;
    return vrs_find_rise(bytes, count, may_be_short, out) ||
           vrs_find_rise(blocks, count, may_be_short, out);
}

static bool judge(struct judging *judging, const struct course *course, const struct habits *habits)
{
    struct vrs_rise rise;
    if (!find_rise(judging, course, habits, &rise))
        return false;
    const struct vrs_mark *windows = judging->growth->windows.items;
    uint64_t span_ns = windows[rise.top].time_ns - windows[rise.settled].time_ns;
    struct vrs_tally top = course->floors[rise.top];
    if (!habits->line && larger_of(course->held, top).blocks < STACKLESS_BLOCKS)
        return false;
    struct vrs_growing_site site = {
        {larger_of(course->held, top), vrs_stack_book_get(judging->stacks, course->largest->stack)},
        habits->line,
        windows[rise.start].time_ns,
        .per_step = rate_by_steps(judging->growth, course->at_steps, rise),
    };
    if (span_ns && judging->has_times)
        site.per_second = rate_between(course->floors[rise.settled], top, (double)span_ns / 1e9);
    judging->stacks->out_of_memory |= !vrs_array_push(&judging->found, site);
    return true;
}

static struct habits habits_of(const struct member *first, const struct member *end)
{
    struct habits habits = {first->folded->depth ? first->folded->frames[0] : NULL};
    uint64_t stacks = 0, temporaries = 0, kept = 0;
    for (const struct member *member = first; member < end; member++) {
        habits.active_serial = vrs_max(habits.active_serial, member->charge->active_serial);
        stacks += member->charge->at_peak.blocks > 1;
        temporaries += member->charge->short_lived.blocks;
        kept += member->charge->at_peak.blocks;
    }
    habits.does_work = stacks >= WORKING_STACKS && temporaries >= kept / 4;
    return habits;
}

/* The native frames beneath one Python line change as the interpreter warms up, which cuts a leak
 * into pieces. So the stacks that only keep are summed. The others would drown a small leak. */
static void judge_site(struct judging *judging, const struct member *first,
                       const struct member *end)
{
    struct habits habits = habits_of(first, end);
    struct course sum = {0};
    for (const struct member *member = first; member < end; member++) {
        if (!member->charge->history)
            continue;
        struct course course = course_of(member->charge);
        if (never_climbs_again(&course))
            add_course(&sum, &course);
        else
            judge(judging, &course, &habits);
    }
    if (!sum.largest || judge(judging, &sum, &habits))
        return;
    for (const struct member *member = first; member < end; member++) {
        if (!member->charge->history)
            continue;
        struct course course = course_of(member->charge);
        if (never_climbs_again(&course))
            judge(judging, &course, &habits);
    }
}

static int by_folded_stack(const void *a, const void *b)
{
    const struct member *left = a, *right = b;
    return vrs_order((uintptr_t)left->folded, (uintptr_t)right->folded)
               ?: vrs_order(left->charge->stack, right->charge->stack);
}

static int compare_texts(const char *a, const char *b)
{
    return strcmp(a ?: "", b ?: "");
}

static int by_line(const struct vrs_growing_site *left, const struct vrs_growing_site *right)
{
    const vrs_frame *a = left->line, *b = right->line;
    if (!a || !b)
        return vrs_order(a != NULL, b != NULL);
    return vrs_order(a->line, b->line) ?: compare_texts(a->file, b->file)
               ?: compare_texts(a->function, b->function) ?: compare_texts(a->module, b->module)
               ?: a->line ? 0 : vrs_order(a->offset, b->offset);
}

static int by_size(const void *a, const void *b)
{
    const struct vrs_growing_site *left = a, *right = b;
    return vrs_order(right->site.tally.bytes, left->site.tally.bytes)
               ?: vrs_order(right->site.tally.blocks, left->site.tally.blocks)
               ?: by_line(left, right);
}

static int by_line_then_size(const void *a, const void *b)
{
    return by_line(a, b) ?: by_size(a, b);
}

static void add_rate(struct vrs_rate *sum, struct vrs_rate rate)
{
    *sum = (struct vrs_rate){sum->is_known || rate.is_known, sum->bytes + rate.bytes,
                             sum->blocks + rate.blocks};
}

/* What one stack says of its callee or its node does not hold for a line that has others. */
static const vrs_stack *shared_stack(const vrs_stack *kept, const vrs_stack *other,
                                     struct vrs_arena *arena)
{
    vrs_stack shared = *kept;
    shared.callee = vrs_same_text(kept->callee, other->callee) ? kept->callee : NULL;
    shared.autograd_node =
        vrs_same_text(kept->autograd_node, other->autograd_node) ? kept->autograd_node : NULL;
    bool is_same = shared.callee == kept->callee && shared.autograd_node == kept->autograd_node;
    return is_same ? kept : vrs_arena_copy(arena, &shared, sizeof shared) ?: kept;
}

/* Each line keeps the stack that grew most. Returns how many lines there are. */
static size_t merge_lines(struct vrs_growing_site *sites, size_t count, struct vrs_arena *arena)
{
    size_t lines = 0;
    vrs_sort(sites, count, sizeof *sites, by_line_then_size);
    for (size_t i = 0; i < count; i++) {
        const struct vrs_growing_site *site = &sites[i];
        if (!lines || by_line(&sites[lines - 1], site) != 0) {
            sites[lines++] = *site;
            continue;
        }
        struct vrs_growing_site *line = &sites[lines - 1];
        line->site.stack = shared_stack(line->site.stack, site->site.stack, arena);
        line->site.tally.bytes += site->site.tally.bytes;
        line->site.tally.blocks += site->site.tally.blocks;
        line->since_ns = vrs_min(line->since_ns, site->since_ns);
        add_rate(&line->per_second, site->per_second);
        add_rate(&line->per_step, site->per_step);
    }
    vrs_sort(sites, lines, sizeof *sites, by_size);
    return lines;
}

static bool has_fatal_failure(const struct vrs_memory_report *memory)
{
    vrs_array_each(failure, &memory->failures)
        if (failure->verdict != VRS_VERDICT_RECOVERED)
            return true;
    return false;
}

void vrs_growth_summarise(const struct vrs_growth *growth, const struct vrs_memory *memory,
                          const struct vrs_process_report *process, struct vrs_stack_book *stacks,
                          struct vrs_memory_report *out)
{
    /* A book of its own, since a stack's callee depends on which others were folded into it. */
    VRS_SCOPED(vrs_stack_book_deinit)
    struct vrs_stack_book folding = {.trace = stacks->trace, .arena = stacks->arena};
    VRS_AUTO_ARRAY(struct member) members = {0};
    vrs_array_each(charge, &memory->charges) {
        const vrs_stack *folded = vrs_stack_book_get(&folding, (*charge)->stack);
        stacks->out_of_memory |=
            !vrs_array_push(&members, (struct member){*charge, folded}) || folding.out_of_memory;
    }
    vrs_array_sort(&members, by_folded_stack);

    struct judging judging = {growth, memory, stacks,
                              !process->is_complete || has_fatal_failure(out),
                              !(process->info.flags & VRS_PROCESS_NO_TIMES)};
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        while (end < members.count && members.items[end].folded == members.items[first].folded)
            end++;
        judge_site(&judging, members.items + first, members.items + end);
    }
    size_t count = merge_lines(judging.found.items, judging.found.count, stacks->arena);
    out->growth.items =
        vrs_arena_copy(stacks->arena, judging.found.items, count * sizeof *judging.found.items);
    out->growth.count = out->growth.items ? count : 0;
    out->step_name =
        growth->steps.chosen ? vrs_arena_string(stacks->arena, growth->steps.chosen->name) : NULL;
    vrs_array_deinit(&judging.found);
}
