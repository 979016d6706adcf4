#include "analysis/series.h"

static bool differ(struct vrs_tally a, struct vrs_tally b)
{
    return (a.bytes ^ b.bytes) | (a.blocks ^ b.blocks);
}

bool vrs_series_set(vrs_series *series, size_t window, struct vrs_tally tally)
{
    if (!differ(series->count ? series->last : (struct vrs_tally){0}, tally))
        return true;
    series->last = tally;
    return vrs_array_push(series, (struct vrs_change){window, tally});
}

/* Where the changes fall cannot be predicted, so this and the next do not branch on it. */
void vrs_series_expand(const vrs_series *series, struct vrs_tally out[static VRS_WINDOWS])
{
    memset(out, 0, VRS_WINDOWS * sizeof *out);
    if (!series->count)
        return;
    struct vrs_tally last = {0}, sum = {0};
    vrs_array_each(change, series) {
        out[change->window] = (struct vrs_tally){change->tally.bytes - last.bytes,
                                                 change->tally.blocks - last.blocks};
        last = change->tally;
    }
    for (size_t window = 0; window < VRS_WINDOWS; window++) {
        sum.bytes += out[window].bytes;
        sum.blocks += out[window].blocks;
        out[window] = sum;
    }
}

/* It needs no more room, since each change that it keeps stands for another one of before. */
void vrs_series_halve(vrs_series *series)
{
    if (!series->count)
        return;
    struct vrs_tally all[VRS_WINDOWS], last = {0};
    vrs_series_expand(series, all);
    size_t count = 0;
    for (size_t window = 0; window < VRS_WINDOWS / 2 && count < series->capacity; window++) {
        const struct vrs_tally *pair = &all[2 * window];
        struct vrs_tally lower = {vrs_min(pair[0].bytes, pair[1].bytes),
                                  vrs_min(pair[0].blocks, pair[1].blocks)};
        series->items[count] = (struct vrs_change){window, lower};
        count += differ(last, lower);
        last = lower;
    }
    series->count = count;
    series->last = last;
}
