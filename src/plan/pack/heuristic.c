#include "plan/pack/heuristic.h"

enum {
    BY_AREA,
    BY_LIFETIME,
    BY_SIZE,
    ORDER_COUNT,
    PASSES_PER_ROUND = 32,
};

static double first_priority(const struct vrs_pack_item *item, uint64_t order)
{
    double size = (double)item->size_bytes, sections = item->end - item->first;
    double lifetime = (double)(item->upper - item->lower);
    return order == BY_AREA ? size * lifetime : order == BY_LIFETIME ? sections : size;
}

void vrs_pack_heuristic_pass(struct vrs_pack_heuristic *heuristic, uint64_t goal_bytes,
                             struct vrs_pack_layout *best)
{
    struct vrs_skyline *skyline = &heuristic->skyline;
    const struct vrs_pack_problem *problem = skyline->problem;

    /* Each order has one pass, and then they take turns at longer rounds. */
    uint64_t pass = heuristic->passes++, later = vrs_excess(pass, ORDER_COUNT);
    uint64_t order = pass < ORDER_COUNT ? pass : later / PASSES_PER_ROUND % ORDER_COUNT;
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct vrs_pack_item *item = &problem->items[i];
        if (later % PASSES_PER_ROUND == 0)
            skyline->priorities[i] = first_priority(item, order);
        else if (skyline->offsets[i] + item->size_bytes > goal_bytes)
            skyline->priorities[i] *= 1 + 2 * vrs_pack_random(&heuristic->random);
    }
    vrs_skyline_pass(skyline);
    vrs_pack_keep_lower(problem, skyline->offsets, best);
}
