#include "compare/measures.h"

#include "analysis/names.h"
#include "base/units.h"

static void add_site(struct vrs_sites *sites, struct vrs_site site)
{
    if (!sites->items)
        return;
    sites->items[sites->count++] = site;
    sites->total.bytes = vrs_saturating_add(sites->total.bytes, site.tally.bytes);
    sites->total.blocks += site.tally.blocks;
}

static struct vrs_amount growth_of(const struct vrs_memory_report *memory, struct vrs_arena *arena)
{
    if (!memory->has_history)
        return (struct vrs_amount){vrs_unavailable("the trace is of one moment")};
    struct vrs_sites sites = {vrs_arena_new(arena, struct vrs_site, memory->growth.count)};
    vrs_array_each(entry, &memory->growth)
        add_site(&sites, entry->site);
    struct vrs_observed bytes = vrs_observed_bytes(sites.total.bytes, VRS_OBSERVATIONAL,
                                                   "the sites whose live bytes keep rising");
    /* PyTorch keeps all pinned memory in such a pool, which would put every data loader in doubt.
     */
    if (memory->opaque_pools.count ? memory->space != VRS_SPACE_PINNED
                                   : memory->final_allocated.status != VRS_AVAILABLE)
        bytes = vrs_observed_bytes(sites.total.bytes, VRS_ESTIMATED,
                                   "the blocks that were seen, without those inside a pool");
    return (struct vrs_amount){bytes, sites};
}

struct vrs_amount vrs_measure(struct vrs_subject subject, enum vrs_compared_measure measure,
                              struct vrs_arena *arena)
{
    const struct vrs_memory_report *memory = subject.memory;
    if (!memory)
        return (struct vrs_amount){vrs_observed_bytes(0, VRS_EXACT, "the run has no such memory")};
    if (measure == VRS_COMPARED_GROWTH)
        return growth_of(memory, arena);
    struct vrs_amount amount = {memory->peak_reserved};
    if (measure == VRS_COMPARED_PEAK)
        amount = (struct vrs_amount){memory->peak_allocated, memory->at_peak};
    if (measure ==
        VRS_COMPARED_OUTSTANDING) { /* which, unlike the final figure, has the reclaimed */
        amount = (struct vrs_amount){memory->final_allocated, memory->outstanding};
        amount.bytes.value = (int64_t)vrs_min(memory->outstanding.total.bytes, INT64_MAX);
    }
    amount.bytes.why = amount.bytes.why ?: "the stored report does not say";
    return amount;
}

struct vrs_amount vrs_measure_copies(const struct vrs_report *report, vrs_direction direction,
                                     struct vrs_arena *arena)
{
    size_t count = 0;
    bool were_traced = false, lacks_sizes = false, is_folded = false;
    vrs_array_each(process, &report->processes) {
        count += process->transfers.count;
        is_folded |= process->folded.is_folded;
        vrs_array_each(activity, &process->activity)
            were_traced |= activity->knows_copies;
    }
    if (!count && !were_traced && !is_folded)
        return (struct vrs_amount){vrs_unavailable("no copies were traced")};
    struct vrs_sites sites = {vrs_arena_new(arena, struct vrs_site, count)};
    vrs_array_each(process, &report->processes)
        vrs_array_each(transfer, &process->transfers)
            if (transfer->direction == direction) {
                const struct vrs_traffic *all = &transfer->all;
                add_site(&sites, (struct vrs_site){{all->bytes, all->copies}, transfer->stack});
                lacks_sizes |= all->unsized != 0;
            }
    if (is_folded)
        return (struct vrs_amount){vrs_unavailable("a ring has kept only the latest copies"),
                                   sites};
    return (struct vrs_amount){
        vrs_observed_bytes(sites.total.bytes, lacks_sizes ? VRS_ESTIMATED : VRS_EXACT,
                           lacks_sizes ? "the copies that have a size" : "the copies' records"),
        sites};
}

static bool has_script_frames(const struct vrs_sites *sites)
{
    vrs_array_each(site, sites)
        for (size_t i = 0; i < site->stack->depth; i++)
            if (site->stack->frames[i]->flags & VRS_FRAME_SCRIPT)
                return true;
    return false;
}

const char *vrs_why_growth_is_judged(const struct vrs_process_report *process)
{
    const char *program = process->info.program;
    bool is_python = program && vrs_starts_with(vrs_file_name(program), "python");
    vrs_array_each(memory, &process->memories)
        is_python = is_python || has_script_frames(&memory->at_peak) ||
                    has_script_frames(&memory->outstanding);
    if (is_python)
        return "Python need not free at exit";
    if (!process->is_complete || process->info.flags & VRS_PROCESS_EXCERPT)
        return "the trace ends before the process";
    return NULL;
}

const char *vrs_subject_name(struct vrs_subject subject, struct vrs_arena *arena)
{
    return vrs_arena_format(arena, "%s, %s", vrs_process_phrase(subject.process).text,
                            vrs_memory_phrase(subject.memory).text)
               ?: "";
}

void vrs_add_note(struct vrs_notes *notes, struct vrs_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *note = vrs_arena_vformat(arena, format, args);
    va_end(args);
    arena->exhausted |= !note || !vrs_array_push(notes, note);
}

void vrs_note_gaps(const struct vrs_report *report, const char *name, struct vrs_arena *arena,
                   struct vrs_notes *out)
{
    vrs_array_each(warning, &report->warnings)
        vrs_add_note(out, arena, "%s is incomplete: %s", name, *warning);
    vrs_array_each(process, &report->processes) {
        struct vrs_phrase who = vrs_process_phrase(process);
        if (!process->is_complete)
            vrs_add_note(out, arena,
                         "%s is incomplete: %s was killed or still runs, or its trace is damaged",
                         name, who.text);
        if (process->info.has_uncounted_loss || process->info.lost_events)
            vrs_add_note(out, arena, "%s is incomplete: %s lost %s", name, who.text,
                         process->info.has_uncounted_loss
                             ? "an unknown number of events"
                             : THINGS(process->info.lost_events, "event"));
    }
}

bool vrs_has_memories(const struct vrs_report *report)
{
    vrs_array_each(process, &report->processes)
        if (process->memories.count)
            return true;
    return false;
}
