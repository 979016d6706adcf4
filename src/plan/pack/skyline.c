/*
 * The top of what has been placed is a row of level ledges. The lowest takes the best buffer whose
 * lifetime lies within it, or else rises to its lower neighbour. Two binary trees, with the
 * children of node i at 2i and 2i + 1, find that ledge and that buffer.
 */
#include "plan/pack/skyline.h"

#include "base/array.h"
#include "base/error.h"

#define WALL UINT64_MAX

/* Sums up the buffers below it that are still to be placed. */
struct vrs_skyline_node {
    double priority; /* of the best; 0 if there is none */
    uint32_t item, latest_first, earliest_end;
};

/* Kept at its first section. The other sections have the height WALL. */
struct vrs_skyline_ledge {
    uint64_t height;
    uint32_t previous, end;
};

struct point {
    uint32_t first, end, item;
};

/* Z-order, in which a run of points is close together in both coordinates. */
static int compare_points(const void *left, const void *right)
{
    const struct point *a = left, *b = right;
    uint32_t firsts = a->first ^ b->first, ends = a->end ^ b->end;
    bool ends_differ_more = firsts < ends && firsts < (firsts ^ ends);
    int order = ends_differ_more ? vrs_order(a->end, b->end) : vrs_order(a->first, b->first);
    return order ?: vrs_order(a->item, b->item);
}

vrs_status vrs_skyline_init(struct vrs_skyline *skyline, const struct vrs_pack_problem *problem,
                            struct vrs_arena *arena)
{
    size_t count = problem->item_count, sections = problem->section_count;
    *skyline = (struct vrs_skyline){
        .problem = problem,
        .priorities = vrs_arena_new(arena, double, count),
        .offsets = vrs_arena_new(arena, uint64_t, count),
        .leaves = vrs_arena_new(arena, uint32_t, count),
        .waiting = vrs_arena_new(arena, struct vrs_skyline_node, 2 * count),
        .ledges = vrs_arena_new(arena, struct vrs_skyline_ledge, sections + 1),
        .lowest = vrs_arena_new(arena, uint32_t, 2 * sections),
    };
    struct point *points = vrs_arena_new(arena, struct point, count);
    if (arena->exhausted)
        return vrs_out_of_memory();
    for (uint32_t i = 0; i < count; i++)
        points[i] = (struct point){problem->items[i].first, problem->items[i].end, i};
    vrs_sort(points, count, sizeof *points, compare_points);
    for (size_t i = 0; i < count; i++)
        skyline->leaves[points[i].item] = (uint32_t)(count + i);
    return VRS_OK;
}

static void sum_up(struct vrs_skyline_node *nodes, size_t at)
{
    const struct vrs_skyline_node *a = &nodes[2 * at], *b = a + 1;
    nodes[at] = b->priority > a->priority ? *b : *a;
    nodes[at].latest_first = (uint32_t)vrs_max(a->latest_first, b->latest_first);
    nodes[at].earliest_end = (uint32_t)vrs_min(a->earliest_end, b->earliest_end);
}

static void stop_waiting(struct vrs_skyline *skyline, uint32_t item)
{
    size_t at = skyline->leaves[item];
    skyline->waiting[at] = (struct vrs_skyline_node){.earliest_end = UINT32_MAX};
    for (; at /= 2; skyline->steps++)
        sum_up(skyline->waiting, at);
}

/* The best waiting buffer within these sections; NULL if there is none. */
static const struct vrs_pack_item *best_within(struct vrs_skyline *skyline, uint32_t first,
                                               uint32_t end)
{
    const struct vrs_pack_item *best = NULL;
    double priority = 0;
    size_t stack[64] = {1};
    for (size_t depth = 1; depth; skyline->steps++) {
        size_t at = stack[--depth];
        const struct vrs_skyline_node *node = &skyline->waiting[at];
        if (node->priority <= priority || node->latest_first < first || node->earliest_end > end)
            continue;
        const struct vrs_pack_item *item = &skyline->problem->items[node->item];
        if (item->first >= first && item->end <= end) {
            best = item;
            priority = node->priority;
        } else {
            bool right_is_better = skyline->waiting[2 * at + 1].item == node->item;
            stack[depth++] = 2 * at + !right_is_better;
            stack[depth++] = 2 * at + right_is_better;
        }
    }
    return best;
}

static void set_height(struct vrs_skyline *skyline, uint32_t first, uint64_t height)
{
    struct vrs_skyline_ledge *ledges = skyline->ledges;
    ledges[first].height = height;
    for (size_t at = (size_t)skyline->problem->section_count + first; at /= 2; skyline->steps++) {
        uint32_t a = skyline->lowest[2 * at], b = skyline->lowest[2 * at + 1];
        skyline->lowest[at] = ledges[b].height < ledges[a].height ? b : a;
    }
}

static void link_ledge(struct vrs_skyline_ledge *ledges, uint32_t first, uint32_t end)
{
    ledges[first].end = end;
    ledges[end].previous = first;
}

static void split(struct vrs_skyline *skyline, uint32_t first, uint32_t at)
{
    struct vrs_skyline_ledge *ledges = skyline->ledges;
    if (at == first || at == ledges[first].end)
        return;
    link_ledge(ledges, at, ledges[first].end);
    link_ledge(ledges, first, at);
    set_height(skyline, at, ledges[first].height);
}

static void join_if_level(struct vrs_skyline *skyline, uint32_t first)
{
    struct vrs_skyline_ledge *ledges = skyline->ledges, *ledge = &ledges[first];
    if (ledges[ledge->previous].height == ledge->height) {
        link_ledge(ledges, ledge->previous, ledge->end);
        set_height(skyline, first, WALL);
    }
}

static void raise_ledge(struct vrs_skyline *skyline, uint32_t first, uint64_t height)
{
    set_height(skyline, first, height);
    join_if_level(skyline, skyline->ledges[first].end);
    join_if_level(skyline, first);
}

static void start(struct vrs_skyline *skyline)
{
    const struct vrs_pack_problem *problem = skyline->problem;
    for (uint32_t i = 0; i < problem->item_count; i++)
        skyline->waiting[skyline->leaves[i]] = (struct vrs_skyline_node){
            skyline->priorities[i], i, problem->items[i].first, problem->items[i].end};
    for (size_t at = problem->item_count; --at;)
        sum_up(skyline->waiting, at);

    /* The ledge after the last is the wall at both ends. */
    uint32_t wall = problem->section_count;
    for (uint32_t i = 0; i < wall; i++) {
        skyline->ledges[i + 1].height = WALL;
        skyline->lowest[i] = wall;
        skyline->lowest[wall + i] = i;
    }
    skyline->ledges[0].previous = wall;
    link_ledge(skyline->ledges, 0, wall);
    set_height(skyline, 0, 0);
}

void vrs_skyline_pass(struct vrs_skyline *skyline)
{
    start(skyline);
    const struct vrs_skyline_ledge *ledges = skyline->ledges;
    while (skyline->waiting[1].priority > 0) {
        uint32_t first = skyline->lowest[1];
        struct vrs_skyline_ledge ledge = ledges[first];
        const struct vrs_pack_item *item = best_within(skyline, first, ledge.end);
        if (!item) {
            raise_ledge(skyline, first,
                        vrs_min(ledges[ledge.previous].height, ledges[ledge.end].height));
            continue;
        }
        uint32_t index = (uint32_t)(item - skyline->problem->items);
        skyline->offsets[index] = vrs_pack_align(item, ledge.height);
        stop_waiting(skyline, index);
        split(skyline, first, item->end);
        split(skyline, first, item->first);
        raise_ledge(skyline, item->first, skyline->offsets[index] + item->size_bytes);
    }
}
