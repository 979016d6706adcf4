#include "plan/pack/solve.h"

#include "base/error.h"
#include "base/system.h"
#include "plan/pack/heuristic.h"
#include "plan/pack/search.h"

/* Work is counted in steps of the search. One of the skyline takes about three times as long. */
enum {
    SKYLINE_STEP = 3,
    LEAST_PASSES = 2,
    QUICK_STEPS = 24000000,
    THOROUGH_STEPS = 1500000000,
};

/* Packs one stretch of time that no lifetime leaves. */
struct solver {
    struct vrs_pack_problem problem;
    struct vrs_pack_heuristic heuristic;
    struct vrs_pack_search search;
    struct vrs_pack_layout best;
    uint64_t deadline_ns;
    vrs_status status;
};

static void solver_deinit(struct solver *solver)
{
    vrs_pack_search_deinit(&solver->search);
}

static uint64_t heuristic_steps(const struct solver *solver)
{
    return SKYLINE_STEP * solver->heuristic.skyline.steps;
}

static uint64_t steps_of(const struct solver *solver)
{
    return heuristic_steps(solver) + solver->search.bounds.steps;
}

static bool may_go_on(const struct solver *solver, uint64_t step_limit)
{
    return solver->status == VRS_OK && steps_of(solver) < step_limit &&
           vrs_clock_ns(CLOCK_MONOTONIC) < solver->deadline_ns;
}

/* Whether the search, which visits every section of every buffer at each node, could get to the
 * last buffer within so many steps. */
static bool is_searchable(const struct vrs_pack_problem *problem, uint64_t steps)
{
    uint64_t node_steps = 0;
    for (uint32_t i = 0; i < problem->item_count; i++)
        node_steps += 1 + problem->items[i].end - problem->items[i].first;
    return node_steps < steps / (problem->item_count ?: 1);
}

static void improve(struct solver *solver, uint64_t goal_bytes, uint64_t step_limit)
{
    while (solver->best.height_bytes > goal_bytes &&
           may_go_on(solver, solver->heuristic.passes < LEAST_PASSES ? UINT64_MAX : step_limit))
        vrs_pack_heuristic_pass(&solver->heuristic, goal_bytes, &solver->best);
}

/* The search and the heuristic take turns. The heuristic has the smaller share of a small problem,
 * and the larger of one that the search will hardly finish. */
static vrs_pack_outcome fit(struct solver *solver, uint64_t capacity_bytes, uint64_t step_limit)
{
    bool is_small = is_searchable(&solver->problem, THOROUGH_STEPS);
    struct vrs_pack_search *search = &solver->search;
    while (solver->best.height_bytes > capacity_bytes) {
        if (!may_go_on(solver, step_limit))
            return VRS_PACK_TIMED_OUT;
        uint64_t searched = search->bounds.steps, passed = heuristic_steps(solver);
        if (is_small ? passed < searched / 8 : passed < searched + THOROUGH_STEPS) {
            vrs_pack_heuristic_pass(&solver->heuristic, capacity_bytes, &solver->best);
            continue;
        }
        struct vrs_pack_limits limits = {capacity_bytes, solver->deadline_ns, step_limit - passed};
        vrs_pack_outcome outcome;
        solver->status = vrs_pack_search_run(search, limits, &outcome);
        if (outcome == VRS_PACK_IMPOSSIBLE)
            return outcome;
        if (outcome == VRS_PACK_FOUND)
            vrs_pack_keep_lower(&solver->problem, search->offsets, &solver->best);
    }
    return VRS_PACK_FOUND;
}

/* Tries the goal itself, which is often possible, and then bisects. */
static void minimise(struct solver *solver, uint64_t goal_bytes, uint64_t step_limit)
{
    uint64_t capacity_bytes = goal_bytes, share = step_limit / 2;
    while (solver->best.height_bytes > goal_bytes && may_go_on(solver, step_limit)) {
        if (fit(solver, capacity_bytes, vrs_min(step_limit, steps_of(solver) + share + 1)) !=
            VRS_PACK_FOUND)
            goal_bytes = capacity_bytes + 1;
        capacity_bytes = goal_bytes + vrs_excess(solver->best.height_bytes, goal_bytes) / 2;
        share = step_limit / 10;
    }
}

struct job {
    const vrs_pack_options *options;
    uint64_t deadline_ns, steps_left, *offsets;
    size_t items_left;
    struct vrs_arena arena;
    vrs_packing *packing;
};

static void spend(struct job *job, struct solver *solver, uint64_t goal_bytes)
{
    const vrs_pack_options *options = job->options;
    uint64_t count = solver->problem.item_count;
    uint64_t share = vrs_max(job->steps_left * count / job->items_left, job->steps_left / 8);
    if (options->capacity_bytes && job->packing->outcome == VRS_PACK_FOUND)
        job->packing->outcome = fit(solver, options->capacity_bytes, UINT64_MAX);
    else if (options->capacity_bytes || options->effort == VRS_PACK_QUICK ||
             !is_searchable(&solver->problem, share))
        improve(solver, goal_bytes, share / 2); /* it gains little from the rest */
    else
        minimise(solver, goal_bytes, share);
    job->steps_left = vrs_excess(job->steps_left, steps_of(solver));
    job->items_left -= count;
}

static vrs_status solve_stretch(struct job *job, struct vrs_pack_item *items, size_t count)
{
    struct vrs_arena *arena = &job->arena;
    VRS_SCOPED(solver_deinit)
    struct solver solver = {
        .best = {vrs_arena_new(arena, uint64_t, count), UINT64_MAX},
        .deadline_ns = job->deadline_ns,
    };
    vrs_status status = vrs_pack_problem_init(&solver.problem, items, count, arena);
    status = status ?: vrs_skyline_init(&solver.heuristic.skyline, &solver.problem, arena);
    status = status ?: vrs_pack_search_init(&solver.search, &solver.problem, arena);
    if (status != VRS_OK)
        return status;

    vrs_packing *packing = job->packing;
    uint64_t goal_bytes = vrs_max(packing->lower_bound_bytes, packing->height_bytes);
    vrs_pack_heuristic_pass(&solver.heuristic, goal_bytes, &solver.best);
    spend(job, &solver, goal_bytes);
    for (size_t i = 0; i < count; i++)
        job->offsets[items[i].index] = solver.best.offsets[i];
    packing->height_bytes = vrs_max(packing->height_bytes, solver.best.height_bytes);
    packing->search_nodes += solver.search.nodes;
    return solver.status;
}

static void job_deinit(struct job *job)
{
    vrs_arena_deinit(&job->arena);
}

vrs_status vrs_pack_solve(struct vrs_pack_item *items, size_t count,
                          const vrs_pack_options *options, uint64_t *offsets, vrs_packing *out)
{
    bool is_thorough = options->effort == VRS_PACK_THOROUGH && !options->capacity_bytes;
    VRS_SCOPED(job_deinit)
    struct job job = {
        .options = options,
        .deadline_ns =
            vrs_saturating_add(vrs_clock_ns(CLOCK_MONOTONIC), options->timeout_ns ?: UINT64_MAX),
        .steps_left = is_thorough ? THOROUGH_STEPS : QUICK_STEPS,
        .offsets = offsets,
        .items_left = count,
        .packing = out,
    };
    struct vrs_pack_problem whole;
    vrs_status status = vrs_pack_problem_init(&whole, items, count, &job.arena);
    out->lower_bound_bytes = whole.lower_bound_bytes;
    if (options->capacity_bytes && options->capacity_bytes < whole.lower_bound_bytes)
        out->outcome = VRS_PACK_IMPOSSIBLE;
    for (size_t first = 0, end = 0; first < count && status == VRS_OK; first = end) {
        for (uint64_t reach = items[first].upper; end < count && items[end].lower < reach; end++)
            reach = vrs_max(reach, items[end].upper);
        status = solve_stretch(&job, items + first, end - first);
        vrs_arena_deinit(&job.arena);
    }
    return status;
}
