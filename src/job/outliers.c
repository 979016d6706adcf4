/* Ranks that hold far more than the median one, and the lines that account for the difference. */
#include "analysis/names.h"
#include "base/map.h"
#include "job/job.h"

enum {
    MIN_EXCESS_BYTES = 64 << 10,
    MIN_EXCESS_PERCENT = 10,
    MIN_EXCESS_DEVIATIONS = 5, /* median absolute ones */
    MAX_SITES = 10,
};

static bool is_counted(const struct vrs_memory_report *memory, bool devices_only)
{
    return !devices_only || memory->space < VRS_SPACE_PINNED;
}

uint64_t vrs_summed_peak_bytes(const struct vrs_process_report *process, bool devices_only)
{
    uint64_t bytes = 0;
    vrs_array_each(memory, &process->memories)
        if (is_counted(memory, devices_only))
            bytes = vrs_saturating_add(bytes, (uint64_t)memory->peak_allocated.value);
    return bytes;
}

/* NULL after the last. */
static const struct vrs_site *site_at(const struct vrs_memory_report *memory,
                                      enum vrs_rank_measure measure, size_t index)
{
    if (measure == VRS_RANK_GROWTH)
        return index < memory->growth.count ? &memory->growth.items[index].site : NULL;
    const struct vrs_sites *sites =
        measure == VRS_RANK_PEAK ? &memory->at_peak : &memory->outstanding;
    return index < sites->count ? &sites->items[index] : NULL;
}

static uint64_t measure_bytes(const struct vrs_job_report *job,
                              const struct vrs_process_report *process,
                              enum vrs_rank_measure measure)
{
    if (measure == VRS_RANK_PEAK)
        return vrs_summed_peak_bytes(process, job->is_on_devices);
    uint64_t bytes = 0;
    const struct vrs_site *site;
    vrs_array_each(memory, &process->memories)
        if (is_counted(memory, job->is_on_devices))
            for (size_t i = 0; (site = site_at(memory, measure, i)); i++)
                bytes = vrs_saturating_add(bytes, site->tally.bytes);
    return bytes;
}

struct lines {
    VRS_ARRAY(struct vrs_site_excess) list;
    struct vrs_map numbers; /* by how the line reads */
};

static void lines_deinit(struct lines *lines)
{
    vrs_array_deinit(&lines->list);
    vrs_map_deinit(&lines->numbers);
}

static bool add_site(struct lines *lines, const struct vrs_site *site, bool is_typical)
{
    struct vrs_digest key =
        vrs_digest_text((struct vrs_digest){0}, vrs_stack_phrase(site->stack).text);
    size_t number = vrs_map_get(&lines->numbers, key.low, key.high);
    if (!number) {
        number = lines->list.count + 1;
        if (!vrs_array_push(&lines->list, (struct vrs_site_excess){site->stack}) ||
            !vrs_map_put(&lines->numbers, key.low, key.high, number))
            return false;
    }
    struct vrs_site_excess *line = &lines->list.items[number - 1];
    *(is_typical ? &line->typical_bytes : &line->bytes) += site->tally.bytes;
    return true;
}

static int by_excess(const void *a, const void *b)
{
    const struct vrs_site_excess *left = a, *right = b;
    return vrs_order(vrs_excess(right->bytes, right->typical_bytes),
                     vrs_excess(left->bytes, left->typical_bytes))
               ?: strcmp(vrs_stack_phrase(left->stack).text, vrs_stack_phrase(right->stack).text);
}

static bool explain(const struct vrs_job_report *job, enum vrs_rank_measure measure,
                    struct vrs_outlier *outlier, struct vrs_arena *arena)
{
    VRS_SCOPED(lines_deinit) struct lines lines = {0};
    const struct vrs_process_report *both[] = {outlier->process, job->spreads[measure].median};
    const struct vrs_site *site;
    for (size_t side = 0; side < VRS_COUNT(both); side++)
        vrs_array_each(memory, &both[side]->memories)
            for (size_t i = 0; (site = site_at(memory, measure, i)); i++)
                if (is_counted(memory, job->is_on_devices) && !add_site(&lines, site, side))
                    return false;
    vrs_array_sort(&lines.list, by_excess);
    outlier->sites.items = vrs_arena_new(arena, struct vrs_site_excess, MAX_SITES);
    if (!outlier->sites.items)
        return false;
    vrs_array_each(line, &lines.list)
        if (line->bytes > line->typical_bytes && outlier->sites.count < MAX_SITES)
            outlier->sites.items[outlier->sites.count++] = *line;
    return true;
}

static int by_bytes(const void *a, const void *b)
{
    const struct vrs_outlier *left = a, *right = b;
    return vrs_order(right->bytes, left->bytes)
               ?: vrs_compare_processes(left->process, right->process);
}

/* Sorts them. Of two middles it takes the lower, so that one of two ranks can stand out. */
static struct vrs_outlier median_of(struct vrs_outlier *ranks, size_t count)
{
    vrs_sort(ranks, count, sizeof *ranks, by_bytes);
    size_t middle = count / 2;
    while (middle && ranks[middle - 1].bytes == ranks[middle].bytes)
        middle--;
    return ranks[middle];
}

bool vrs_find_outliers(struct vrs_job_report *job, enum vrs_rank_measure measure,
                       struct vrs_arena *arena)
{
    struct vrs_outlier *ranks = vrs_arena_new(arena, struct vrs_outlier, 2 * job->ranks.count);
    if (!ranks)
        return false;
    size_t count = 0;
    vrs_array_each(rank, &job->ranks)
        if (measure != VRS_RANK_LEFTOVER || rank->main->info.ending == VRS_ENDING_EXITED)
            ranks[count++] =
                (struct vrs_outlier){rank->main, measure_bytes(job, rank->main, measure)};
    if (!count)
        return true;

    struct vrs_outlier median = median_of(ranks, count), *deviations = ranks + count;
    for (size_t i = 0; i < count; i++)
        deviations[i] =
            (struct vrs_outlier){ranks[i].process, vrs_max(ranks[i].bytes, median.bytes) -
                                                       vrs_min(ranks[i].bytes, median.bytes)};
    uint64_t least_excess =
        vrs_max(vrs_max(MIN_EXCESS_BYTES, median.bytes / 100 * MIN_EXCESS_PERCENT),
                MIN_EXCESS_DEVIATIONS * median_of(deviations, count).bytes);

    struct vrs_rank_spread *spread = &job->spreads[measure];
    *spread = (struct vrs_rank_spread){
        median.process, ranks[count - 1].bytes, median.bytes, ranks[0].bytes, {ranks}};
    while (vrs_excess(ranks[spread->outliers.count].bytes, median.bytes) >= least_excess)
        if (!explain(job, measure, &ranks[spread->outliers.count++], arena))
            return false;
    return true;
}
