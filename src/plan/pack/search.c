#include "plan/pack/search.h"

#include "base/error.h"

#define NO_ITEM UINT32_MAX

enum {
    DEAD_ENDS_PER_UNIT = 50,
    MAX_CACHE_BITS = 20,
};

vrs_status vrs_pack_search_init(struct vrs_pack_search *search,
                                const struct vrs_pack_problem *problem, struct vrs_arena *arena)
{
    *search = (struct vrs_pack_search){
        .priorities = vrs_arena_new(arena, double, problem->item_count),
        .trouble = vrs_arena_new(arena, double, problem->section_count),
        .offsets = vrs_arena_new(arena, uint64_t, problem->item_count),
    };
    return vrs_pack_bounds_init(&search->bounds, problem, arena);
}

void vrs_pack_search_deinit(struct vrs_pack_search *search)
{
    vrs_pack_bounds_deinit(&search->bounds);
    vrs_array_deinit(&search->decisions);
    free(search->failed);
}

/* 1, 1, 2, 1, 1, 2, 4, ...: Luby's lengths of runs, from run 1. */
static uint64_t luby(uint64_t run)
{
    while (run & (run + 1))
        run -= (UINT64_C(1) << (63 - __builtin_clzll(run))) - 1;
    return (run + 1) / 2;
}

/* Runs take turns at four orders, and blur them a little so that no two are the same. */
static void begin_run(struct vrs_pack_search *search)
{
    const struct vrs_pack_problem *problem = search->bounds.problem;
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct vrs_pack_item *item = &problem->items[i];
        double size = (double)item->size_bytes, sections = item->end - item->first;
        double lifetime = (double)(item->upper - item->lower);
        double orders[] = {size * lifetime, lifetime, size * sections, sections};
        search->priorities[i] =
            orders[search->runs % VRS_COUNT(orders)] * (2 + vrs_pack_random(&search->random));
    }
    for (uint32_t i = 0; i < problem->section_count; i++)
        search->trouble[i] *= 0.9;
    search->runs++;
}

/* The smallest part that holds what waits in this section. */
static struct vrs_pack_part part_around(const struct vrs_pack_bounds *bounds,
                                        struct vrs_pack_part scope, uint32_t section)
{
    const struct vrs_pack_item *items = bounds->problem->items;
    struct vrs_pack_part part = {0};
    for (uint32_t i = scope.first, reach = 0; i < scope.end; i++) {
        if (bounds->of[i].is_placed)
            continue;
        if (items[i].first >= reach && reach > section)
            break;
        if (items[i].first >= reach)
            part.first = i;
        part.end = i + 1;
        reach = (uint32_t)vrs_max(reach, items[i].end);
    }
    return part;
}

/* Of the buffers that can rest lowest, one in the most troubled section; NO_ITEM if none waits. */
static uint32_t choose(const struct vrs_pack_search *search, struct vrs_pack_part part)
{
    const struct vrs_pack_bounds *bounds = &search->bounds;
    uint64_t floor = UINT64_MAX;
    for (uint32_t i = part.first; i < part.end; i++)
        if (vrs_pack_can_rest(&bounds->of[i]))
            floor = vrs_min(floor, bounds->of[i].least);

    uint32_t best = NO_ITEM;
    double most = -1;
    for (uint32_t i = part.first; i < part.end; i++) {
        if (!vrs_pack_can_rest(&bounds->of[i]) || bounds->of[i].least != floor)
            continue;
        const struct vrs_pack_item *item = &bounds->problem->items[i];
        double trouble = 0;
        for (uint32_t at = item->first; at < item->end; at++)
            trouble = search->trouble[at] > trouble ? search->trouble[at] : trouble;
        if (best == NO_ITEM || trouble > most ||
            (trouble == most && search->priorities[i] > search->priorities[best])) {
            best = i;
            most = trouble;
        }
    }
    return best;
}

/* All that decides whether a part can be completed. */
static struct vrs_digest state_of(const struct vrs_pack_bounds *bounds, struct vrs_pack_part part)
{
    struct vrs_digest state =
        vrs_digest_word((struct vrs_digest){0}, bounds->limits.capacity_bytes);
    for (uint32_t i = part.first; i < part.end; i++) {
        const struct vrs_pack_bound *bound = &bounds->of[i];
        if (!bound->is_placed)
            state = vrs_digest_word(vrs_digest_word(vrs_digest_word(state, i), bound->support),
                                    bound->least);
    }
    return state;
}

static struct vrs_digest *cache_slot(const struct vrs_pack_search *search, struct vrs_digest state)
{
    return &search->failed[state.low & (search->failed_count - 1)];
}

/* Places a buffer. False if its part has failed in this state before, by another route. */
static bool decide(struct vrs_pack_search *search, struct vrs_pack_part part, uint32_t item)
{
    struct vrs_pack_bounds *bounds = &search->bounds;
    struct vrs_pack_decision decision = {state_of(bounds, part), part, bounds->changes.count, item};
    if (memcmp(cache_slot(search, decision.state), &decision.state, sizeof decision.state) == 0)
        return false;
    bounds->exhausted |= !vrs_array_push(&search->decisions, decision);
    vrs_pack_place(bounds, part, item);
    return true;
}

/* Goes back to the latest decision that bears on a part that failed, and takes its other branch.
 * False if there is none. */
static bool backtrack(struct vrs_pack_search *search, struct vrs_pack_part *part)
{
    for (; search->decisions.count; search->decisions.count--) {
        struct vrs_pack_decision *last = &search->decisions.items[search->decisions.count - 1];
        if (last->part.end <= part->first || part->end <= last->part.first)
            continue;
        *part = last->part;
        if (!last->is_reversed) {
            vrs_pack_undo(&search->bounds, last->change_count);
            vrs_pack_rule_out(&search->bounds, last->part, last->item);
            return last->is_reversed = true;
        }
        *cache_slot(search, last->state) = last->state;
    }
    return false;
}

static vrs_pack_outcome explore(struct vrs_pack_search *search, uint64_t dead_ends)
{
    struct vrs_pack_bounds *bounds = &search->bounds;
    const struct vrs_pack_part whole = {0, bounds->problem->item_count};
    struct vrs_pack_part part = whole;
    for (; dead_ends; search->nodes++) {
        uint32_t section, item;
        bool is_open = vrs_pack_check(bounds, part, &section);
        if (bounds->is_stopped)
            break;
        if (!is_open) {
            search->trouble[section]++;
            dead_ends--;
            part = part_around(bounds, part, section);
            if (!backtrack(search, &part))
                return VRS_PACK_IMPOSSIBLE;
        } else if ((item = choose(search, part)) != NO_ITEM) {
            part = part_around(bounds, part, bounds->problem->items[item].first);
            if (!decide(search, part, item) && !backtrack(search, &part))
                return VRS_PACK_IMPOSSIBLE;
        } else if (part.first == whole.first && part.end == whole.end) {
            return VRS_PACK_FOUND;
        } else {
            part = whole;
        }
    }
    return VRS_PACK_TIMED_OUT;
}

vrs_status vrs_pack_search_run(struct vrs_pack_search *search, struct vrs_pack_limits limits,
                               vrs_pack_outcome *out)
{
    struct vrs_pack_bounds *bounds = &search->bounds;
    search->failed_count = (size_t)1 << vrs_min(bounds->problem->item_count, MAX_CACHE_BITS);
    search->failed = search->failed ?: calloc(search->failed_count, sizeof *search->failed);
    if (!search->failed)
        return vrs_out_of_memory();
    bounds->limits = limits;
    bounds->is_stopped = false;
    begin_run(search);
    *out = explore(search, DEAD_ENDS_PER_UNIT * luby(search->runs));
    for (uint32_t i = 0; i < bounds->problem->item_count; i++)
        search->offsets[i] = bounds->of[i].least;
    search->decisions.count = 0;
    vrs_pack_undo(bounds, 0);
    return bounds->exhausted ? vrs_out_of_memory() : VRS_OK;
}
