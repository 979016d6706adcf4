/* An expandable segment is unmapped in other pieces than it was mapped in, and the final state
 * lists yet others. Cut at every one of their edges, the pieces all match. */
#include "import/snapshot.h"

struct cuts {
    uint64_t *items;
    size_t count, capacity;
};

static uint64_t end_of(const struct vrs_snapshot_entry *entry)
{
    return vrs_saturating_add(entry->address, entry->bytes);
}

/* Adds the edges of the mapped entries, and leaves the cuts sorted and distinct. */
static bool add_edges(struct cuts *cuts, const vrs_snapshot_entries *entries)
{
    vrs_array_each(entry, entries)
        if (entry->is_mapped &&
            (!vrs_array_push(cuts, entry->address) || !vrs_array_push(cuts, end_of(entry))))
            return false;
    vrs_array_sort(cuts, vrs_by_value);
    size_t count = 0;
    vrs_array_each(cut, cuts)
        if (!count || *cut != cuts->items[count - 1])
            cuts->items[count++] = *cut;
    cuts->count = count;
    return true;
}

static size_t count_below(const struct cuts *cuts, uint64_t address)
{
    size_t low = 0, high = cuts->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (cuts->items[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void cut_entries(struct vrs_torch_snapshot *snapshot, const struct cuts *cuts,
                        vrs_snapshot_entries *entries)
{
    vrs_snapshot_entries whole = *entries;
    *entries = (vrs_snapshot_entries){0};
    vrs_array_each(entry, &whole) {
        size_t first = count_below(cuts, entry->address), last = count_below(cuts, end_of(entry));
        /* A block pays too, since the analysis visits every piece beneath it. */
        if (!vrs_snapshot_spend(snapshot, last - first))
            break;
        if (!entry->is_mapped)
            vrs_snapshot_fits(snapshot, vrs_array_push(entries, *entry));
        for (size_t i = first; entry->is_mapped && i < last; i++) {
            struct vrs_snapshot_entry piece = *entry;
            piece.address = cuts->items[i];
            piece.bytes = cuts->items[i + 1] - piece.address;
            vrs_snapshot_fits(snapshot, vrs_array_push(entries, piece));
        }
    }
    vrs_array_deinit(&whole);
}

void vrs_snapshot_cut_pieces(struct vrs_torch_snapshot *snapshot, struct vrs_snapshot_book *book)
{
    VRS_SCOPED(vrs_array_free_at) struct cuts cuts = {0};
    if (!vrs_snapshot_fits(snapshot, add_edges(&cuts, &book->history)) || !cuts.count)
        return;
    vrs_array_each(entry, &book->final)
        if (entry->may_be_mapped)
            entry->is_mapped = count_below(&cuts, entry->address) <
                               count_below(&cuts, vrs_saturating_add(end_of(entry), 1));
    if (!vrs_snapshot_fits(snapshot, add_edges(&cuts, &book->final)))
        return;
    cut_entries(snapshot, &cuts, &book->history);
    cut_entries(snapshot, &cuts, &book->final);
}
