#include "plan/pack/heuristic.h"

enum order {
    BY_AREA,
    BY_START, /* the best for a chain, where the others leave gaps that only a third row fills */
    BY_LIFETIME,
    BY_SIZE,
    ORDER_COUNT,
};

enum {
    PASSES_PER_ROUND = 32
};

static double first_priority(const struct vrs_pack_problem *problem, uint32_t index,
                             enum order order)
{
    const struct vrs_pack_item *item = &problem->items[index];
    double size = (double)item->size_bytes;
    const double priorities[ORDER_COUNT] = {
        [BY_AREA] = size * (double)(item->upper - item->lower),
        [BY_START] = problem->item_count - index,
        [BY_LIFETIME] = item->end - item->first,
        [BY_SIZE] = size,
    };
    return priorities[order];
}

void vrs_pack_heuristic_pass(struct vrs_pack_heuristic *heuristic, uint64_t goal_bytes,
                             struct vrs_pack_layout *best)
{
    struct vrs_skyline *skyline = &heuristic->skyline;
    const struct vrs_pack_problem *problem = skyline->problem;

    /* Each order has one pass, and then those that can learn take turns at longer rounds. */
    static const enum order rounds[] = {BY_AREA, BY_LIFETIME, BY_SIZE};
    uint64_t pass = heuristic->passes++, later = vrs_excess(pass, ORDER_COUNT);
    enum order order = pass < ORDER_COUNT ? (enum order)pass
                                          : rounds[later / PASSES_PER_ROUND % VRS_COUNT(rounds)];
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct vrs_pack_item *item = &problem->items[i];
        if (later % PASSES_PER_ROUND == 0)
            skyline->priorities[i] = first_priority(problem, i, order);
        else if (skyline->offsets[i] + item->size_bytes > goal_bytes)
            skyline->priorities[i] *= 1 + 2 * vrs_pack_random(&heuristic->random);
    }
    vrs_skyline_pass(skyline);
    vrs_pack_keep_lower(problem, skyline->offsets, best);
}
