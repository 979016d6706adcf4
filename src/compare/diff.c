#include "compare/diff.h"

#include "base/error.h"

struct vrs_comparison vrs_compare_amounts(const struct vrs_amount *old,
                                          const struct vrs_amount *new, struct vrs_arena *arena)
{
    struct vrs_comparison comparison = {old->bytes, new->bytes};
    if (old->bytes.status != VRS_AVAILABLE || new->bytes.status != VRS_AVAILABLE)
        return comparison;
    comparison.is_known = true;
    comparison.change_bytes = new->bytes.value - old->bytes.value;
    comparison.sites = vrs_match_sites(&old->sites, &new->sites, arena);
    uint64_t rest = (uint64_t)comparison.change_bytes;
    vrs_array_each(site, &comparison.sites)
        rest -= (uint64_t)vrs_change_bytes(site);
    comparison.unattributed_bytes = (int64_t)rest;
    return comparison;
}

static bool has_excerpt(const struct vrs_report *report)
{
    vrs_array_each(process, &report->processes)
        if (process->info.flags & VRS_PROCESS_EXCERPT)
            return true;
    return false;
}

static void warn_of_side(struct vrs_diff *diff, const struct vrs_report *report, const char *name,
                         const struct vrs_report *other)
{
    vrs_note_gaps(report, name, &diff->arena, &diff->warnings);
    if (!vrs_has_memories(report))
        vrs_add_note(&diff->warnings, &diff->arena, "%s holds no allocations", name);
    if (has_excerpt(report) && !has_excerpt(other))
        vrs_add_note(&diff->warnings, &diff->arena,
                     "%s may cover only a part of its process's life, and the other covers all",
                     name);
}

vrs_status vrs_diff_build(struct vrs_diff *diff, const struct vrs_report *old,
                          const struct vrs_report *new)
{
    struct vrs_arena *arena = &diff->arena;
    warn_of_side(diff, old, "the old run", new);
    warn_of_side(diff, new, "the new run", old);
    struct vrs_pairs pairs = vrs_pair_memories(old, new, arena);
    diff->memories.items = vrs_arena_new(arena, struct vrs_memory_diff, pairs.count);
    if (arena->exhausted)
        return vrs_out_of_memory();
    vrs_array_each(pair, &pairs) {
        struct vrs_memory_diff *memory = &diff->memories.items[diff->memories.count++];
        memory->pair = *pair;
        vrs_note_mismatch(pair, arena, &diff->warnings);
        for (enum vrs_compared_measure measure = 0; measure < VRS_COMPARED_MEASURES; measure++) {
            struct vrs_amount before = vrs_measure(pair->old, measure, arena);
            struct vrs_amount after = vrs_measure(pair->new, measure, arena);
            memory->measures[measure] = vrs_compare_amounts(&before, &after, arena);
        }
    }
    for (vrs_direction direction = 0; direction < VRS_DIRECTIONS; direction++) {
        struct vrs_amount before = vrs_measure_copies(old, direction, arena);
        struct vrs_amount after = vrs_measure_copies(new, direction, arena);
        if (before.sites.count || after.sites.count)
            diff->copies[direction] = vrs_compare_amounts(&before, &after, arena);
    }
    return arena->exhausted ? vrs_out_of_memory() : VRS_OK;
}

void vrs_diff_deinit(struct vrs_diff *diff)
{
    vrs_array_deinit(&diff->warnings);
    vrs_arena_deinit(&diff->arena);
}
