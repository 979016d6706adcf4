#include "export/weights.h"

struct scale {
    struct vrs_observer observer;
    const struct vrs_export *export;
    const struct vrs_findings *findings;
    struct vrs_weights *weights;
};

void vrs_weights_deinit(struct vrs_weights *weights)
{
    vrs_array_deinit(&weights->sites);
    vrs_map_deinit(&weights->numbers);
}

static void add(struct scale *scale, const struct vrs_memory_report *memory,
                enum vrs_measure measure, struct vrs_site site)
{
    struct vrs_weights *weights = scale->weights;
    if (!vrs_export_takes_memory(scale->export, memory))
        return;
    size_t number = vrs_map_get(&weights->numbers, (uintptr_t)memory, (uintptr_t)site.stack);
    if (!number) {
        number = weights->sites.count + 1;
        if (!vrs_array_push(&weights->sites, (struct vrs_weighed_site){memory, site.stack}) ||
            !vrs_map_put(&weights->numbers, (uintptr_t)memory, (uintptr_t)site.stack, number)) {
            scale->observer.status = vrs_out_of_memory();
            return;
        }
    }
    struct vrs_tally *tally = &weights->sites.items[number - 1].tallies[measure];
    tally->bytes = vrs_min(vrs_saturating_add(tally->bytes, site.tally.bytes), INT64_MAX);
    tally->blocks += site.tally.blocks;
}

static void block_began(struct vrs_observer *observer, const struct vrs_cue *cue,
                        const struct vrs_birth *birth)
{
    struct scale *scale = (struct scale *)observer;
    const vrs_alloc_event *alloc = &cue->event->alloc;
    if (birth->role == VRS_ROLE_ALLOCATED && !(alloc->flags & VRS_BLOCK_PREEXISTING))
        add(scale, &scale->findings->report->memories.items[cue->memory], VRS_MEASURE_TOTAL,
            (struct vrs_site){{alloc->bytes, 1},
                              vrs_stack_book_get(scale->findings->stacks, alloc->stack)});
}

vrs_status vrs_weigh(const struct vrs_export *export, const struct vrs_findings *findings,
                     bool wants_totals, struct vrs_weights *out)
{
    struct scale scale = {{.block_began = block_began}, export, findings, out};
    vrs_array_each(memory, &findings->report->memories) {
        vrs_array_each(site, &memory->at_peak)
            add(&scale, memory, VRS_MEASURE_PEAK, *site);
        vrs_array_each(site, &memory->outstanding)
            add(&scale, memory, VRS_MEASURE_OUTSTANDING, *site);
    }
    if (wants_totals && out->sites.count && findings->report->info.flags & VRS_PROCESS_NO_HISTORY)
        vrs_export_note(export, "%s has no history, so the totals leave it out.",
                        vrs_process_phrase(findings->report).text);
    return wants_totals && findings->report->memories.count
               ? vrs_play_back(findings, &scale.observer)
               : scale.observer.status;
}
