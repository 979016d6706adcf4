#include "page/views.h"

#include "analysis/names.h"
#include "export/words.h"

#include <inttypes.h>

/* An array with one number for each `item` of a list. */
#define WRITE_EACH(json, key, list, number)     \
    do {                                        \
        vrs_json_array(json, key);              \
        vrs_array_each(item, list)              \
            vrs_json_count(json, NULL, number); \
        vrs_json_array_end(json);               \
    } while (0)

void vrs_write_page_sites(struct vrs_json *json, const struct vrs_history *history)
{
    vrs_json_array(json, "sites");
    vrs_array_each(site, &history->sites) {
        vrs_json_object(json, NULL);
        if (site->stack)
            json->refer_to_stack(json, site->stack);
        else
            vrs_json_text(json, "stack", NULL);
        vrs_json_optional(json, "peak_bytes", site->stack, site->peak_bytes);
        vrs_json_count(json, "at_peak_bytes", site->at_peak.bytes);
        vrs_json_count(json, "at_peak_blocks", site->at_peak.blocks);
        vrs_json_count(json, "end_bytes", site->at_end.bytes);
        vrs_json_count(json, "end_blocks", site->at_end.blocks);
        vrs_json_count(json, "allocations", site->total.blocks);
        vrs_json_count(json, "total_bytes", site->total.bytes);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
    vrs_json_count(json, "sites_omitted", history->sites_omitted);
}

static void write_column_of(struct vrs_json *json, const char *key,
                            const struct vrs_history *history, uint64_t step)
{
    vrs_json_optional(json, key, step, vrs_column_at(history, step));
}

static void write_bands(struct vrs_json *json, const struct vrs_history *history)
{
    vrs_json_array(json, "bands");
    for (size_t band = 0; band < history->band_count; band++) {
        if (history->bands[band] >= vrs_named_sites(history))
            continue;
        vrs_json_object(json, NULL);
        vrs_json_count(json, "site", history->bands[band]);
        WRITE_EACH(json, "bytes", &history->columns, item->band_bytes[band]);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

void vrs_write_page_columns(struct vrs_json *json, const struct vrs_history *history)
{
    vrs_json_count(json, "changes", history->change_count);
    vrs_json_bool(json, "is_exact", history->change_count == history->columns.count);
    vrs_json_object(json, "columns");
    WRITE_EACH(json, "start_ns", &history->columns, item->start_ns);
    WRITE_EACH(json, "time_ns", &history->columns, item->time_ns);
    WRITE_EACH(json, "allocated_bytes", &history->columns, item->level.allocated_bytes);
    WRITE_EACH(json, "reserved_bytes", &history->columns, item->level.reserved_bytes);
    WRITE_EACH(json, "low_bytes", &history->columns, item->low_bytes);
    WRITE_EACH(json, "high_reserved_bytes", &history->columns, item->high_reserved_bytes);
    vrs_json_object_end(json);
    write_bands(json, history);
    vrs_json_count(json, "first_reserved_column", vrs_column_at(history, history->totals_step));
    write_column_of(json, "peak_column", history, history->peak_step);
    write_column_of(json, "end_column", history, history->end_step);
    vrs_json_array(json, "failure_columns");
    vrs_array_each(failure, &history->failures)
        write_column_of(json, NULL, history, failure->step);
    vrs_json_array_end(json);
}

void vrs_write_page_snapshots(struct vrs_json *json, const struct vrs_history *history)
{
    size_t next = 0;
    vrs_json_array(json, "moments");
    vrs_array_each(snapshot, &history->snapshots) {
        vrs_json_object(json, NULL);
        vrs_json_count(json, "column", snapshot->column);
        vrs_json_array(json, "changes");
        for (; next < snapshot->changes_end; next++) {
            const struct vrs_site_update *change = &history->changes.items[next];
            vrs_json_count(json, NULL, change->site);
            vrs_json_count(json, NULL, change->live.bytes);
            vrs_json_count(json, NULL, change->live.blocks);
        }
        vrs_json_array_end(json);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

/* As text, since JavaScript's numbers have only 53 bits. */
static void write_address(struct vrs_json *json, const char *key, bool is_known, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    vrs_json_text(json, key, is_known ? text : NULL);
}

static void write_pieces(struct vrs_json *json, const struct vrs_map_segment *segment,
                         size_t named_sites)
{
    vrs_json_array(json, "pieces");
    vrs_array_each(piece, &segment->pieces) {
        vrs_json_count(json, NULL, piece->offset);
        vrs_json_count(json, NULL, piece->span_bytes);
        vrs_json_count(json, NULL, piece->tally.bytes);
        vrs_json_count(json, NULL, piece->tally.blocks);
        vrs_json_count(json, NULL, vrs_min(piece->site, named_sites));
    }
    vrs_json_array_end(json);
}

static void write_segment(struct vrs_json *json, const struct vrs_map_segment *segment,
                          size_t named_sites)
{
    vrs_json_object(json, NULL);
    vrs_json_text(json, "kind", (const char *[]){"pool", "block", "opaque"}[segment->kind]);
    write_address(json, "address", segment->has_address, segment->address);
    vrs_json_count(json, "bytes", segment->bytes);
    write_address(json, "stream", true, segment->stream);
    vrs_json_text(json, "heap", segment->heap);
    json->refer_to_stack(json, segment->stack);
    vrs_json_count(json, "allocated_bytes", segment->allocated.bytes);
    vrs_json_count(json, "blocks", segment->allocated.blocks);
    vrs_json_optional(json, "largest_hole_bytes", !segment->has_unplaced,
                      segment->largest_hole_bytes);
    if (segment->has_unplaced)
        vrs_json_text(json, "pieces", NULL);
    else
        write_pieces(json, segment, named_sites);
    vrs_json_object_end(json);
}

/* `failure` counts from 1, and is 0 for the peak. */
static void write_map(struct vrs_json *json, const struct vrs_segment_map *map, size_t failure,
                      size_t named_sites)
{
    if (!map->is_drawn)
        return;
    vrs_json_object(json, NULL);
    vrs_json_optional(json, "failure", failure, failure - 1);
    vrs_json_count(json, "time_ns", map->time_ns);
    vrs_json_count(json, "allocated_bytes", map->level.allocated_bytes);
    vrs_json_count(json, "reserved_bytes", map->level.reserved_bytes);
    vrs_json_array(json, "segments");
    vrs_array_each(segment, &map->segments)
        write_segment(json, segment, named_sites);
    vrs_json_array_end(json);
    vrs_json_object(json, "omitted");
    vrs_json_count(json, "segments", map->omitted.blocks);
    vrs_json_count(json, "bytes", map->omitted.bytes);
    vrs_json_count(json, "allocated_bytes", map->omitted_allocated_bytes);
    vrs_json_object_end(json);
    vrs_json_count(json, "unplaced_bytes", map->unplaced_bytes);
    vrs_json_count(json, "hidden_bytes", map->hidden_bytes);
    vrs_json_count(json, "grain_bytes", map->grain_bytes);
    vrs_json_object_end(json);
}

void vrs_write_page_maps(struct vrs_json *json, const struct vrs_history *history)
{
    vrs_json_array(json, "maps");
    write_map(json, &history->peak_map, 0, vrs_named_sites(history));
    for (size_t i = 0; i < history->failures.count; i++)
        write_map(json, &history->failures.items[i].map, i + 1, vrs_named_sites(history));
    vrs_json_array_end(json);
}

static void write_lane(struct vrs_json *json, const struct vrs_lane *lane,
                       const struct vrs_process_report *process)
{
    bool is_work = lane->kind != VRS_LANE_OF_RANGES;
    vrs_activity_event work = {.kind = lane->kind, .direction = is_work ? lane->detail : 0};
    const vrs_device_info *device = is_work ? &process->activity.items[lane->owner].device : NULL;
    vrs_json_object(json, NULL);
    vrs_json_text(json, "kind", is_work ? vrs_work_kind_name(&work) : "range");
    vrs_json_text(json, "label", device ? vrs_device_phrase(device->runtime, device).text : NULL);
    vrs_json_optional(json, "device", is_work, lane->owner);
    vrs_json_text(json, "direction", vrs_work_direction_name(&work));
    vrs_json_optional(json, "thread", !is_work, lane->owner);
    vrs_json_optional(json, "depth", !is_work, lane->detail);
    vrs_json_count(json, "grain_ns", lane->grain_ns);
    WRITE_EACH(json, "start_ns", &lane->spans, item->start_ns);
    WRITE_EACH(json, "length_ns", &lane->spans, item->end_ns - item->start_ns);
    WRITE_EACH(json, "busy_ns", &lane->spans, item->busy_ns);
    WRITE_EACH(json, "count", &lane->spans, item->count);
    WRITE_EACH(json, "bytes", &lane->spans, item->bytes);
    WRITE_EACH(json, "name", &lane->spans, item->name);
    vrs_json_object_end(json);
}

void vrs_write_page_lanes(struct vrs_json *json, const struct vrs_chronicle *chronicle)
{
    vrs_json_array(json, "lanes");
    vrs_array_each(lane, &chronicle->lanes.list)
        write_lane(json, lane, &chronicle->report);
    vrs_json_array_end(json);
    vrs_json_count(json, "spans_omitted", chronicle->lanes.spans_omitted);
    vrs_json_array(json, "names");
    vrs_array_each(name, &chronicle->lanes.names)
        vrs_json_text(json, NULL, *name);
    vrs_json_array_end(json);
}
