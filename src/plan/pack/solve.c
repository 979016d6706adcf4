#include "plan/pack/solve.h"

#include "base/error.h"
#include "plan/pack/heuristic.h"

vrs_status vrs_pack_solve(struct vrs_pack_item *items, size_t count,
                          const vrs_pack_options *options, uint64_t *offsets, vrs_packing *out)
{
    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena arena = {0};
    struct vrs_pack_problem problem;
    struct vrs_pack_heuristic heuristic = {0};
    struct vrs_pack_layout best = {vrs_arena_new(&arena, uint64_t, count), UINT64_MAX};
    vrs_status status = vrs_pack_problem_init(&problem, items, count, &arena);
    status = status ?: vrs_skyline_init(&heuristic.skyline, &problem, &arena);
    if (status != VRS_OK)
        return status;
    uint64_t goal_bytes = vrs_max(options->capacity_bytes, problem.lower_bound_bytes);
    uint64_t steps = options->effort == VRS_PACK_QUICK ? 4000000 : 200000000;
    do
        vrs_pack_heuristic_pass(&heuristic, goal_bytes, &best);
    while (best.height_bytes > goal_bytes && heuristic.skyline.steps < steps);
    for (size_t i = 0; i < count; i++)
        offsets[items[i].index] = best.offsets[i];
    if (options->capacity_bytes && best.height_bytes > options->capacity_bytes)
        out->outcome =
            goal_bytes > options->capacity_bytes ? VRS_PACK_IMPOSSIBLE : VRS_PACK_TIMED_OUT;
    out->height_bytes = best.height_bytes;
    out->lower_bound_bytes = problem.lower_bound_bytes;
    return VRS_OK;
}
