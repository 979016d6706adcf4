#include "page/lanes.h"

#include "analysis/memories.h"
#include "base/scope.h"
#include "base/symbol.h"
#include "export/words.h"

enum {
    MAX_DEPTH = 8,
    MAX_RANGE_LANES = 32,
    MAX_OPEN_RANGES = 1024,
    MAX_NAMES = 1 << 20, /* between two sweeps */
};

static void forget_lookups(struct vrs_lanes *lanes)
{
    vrs_map_deinit(&lanes->names_by_id);
    vrs_map_deinit(&lanes->names_by_text);
    lanes->names_by_id = lanes->names_by_text = (struct vrs_map){0};
}

void vrs_lanes_deinit(struct vrs_lanes *lanes)
{
    vrs_array_each(lane, &lanes->list)
        vrs_array_deinit(&lane->spans);
    vrs_array_deinit(&lanes->list);
    vrs_array_each(name, &lanes->names)
        free(*name);
    vrs_array_deinit(&lanes->names);
    vrs_array_each(range, &lanes->open)
        free(range->name);
    vrs_array_deinit(&lanes->open);
    vrs_map_deinit(&lanes->places);
    forget_lookups(lanes);
}

static int by_start(const void *a, const void *b)
{
    const struct vrs_lane_span *left = a, *right = b;
    return vrs_order(left->start_ns, right->start_ns) ?: vrs_order(left->end_ns, right->end_ns);
}

/* The grain is a power of two, so what was merged once stays together. */
static bool merge(struct vrs_lane_span *into, const struct vrs_lane_span *span, uint64_t grain_ns)
{
    if ((into->start_ns ^ span->start_ns) >= grain_ns || into->longest_ns >= grain_ns ||
        span->longest_ns >= grain_ns)
        return false;
    into->start_ns = vrs_min(into->start_ns, span->start_ns);
    into->end_ns = vrs_max(into->end_ns, span->end_ns);
    into->busy_ns += span->busy_ns;
    into->count += span->count;
    into->bytes += span->bytes;
    into->name = span->longest_ns > into->longest_ns ? span->name : into->name;
    into->longest_ns = vrs_max(into->longest_ns, span->longest_ns);
    return true;
}

static void thin_lane(struct vrs_lane *lane, size_t limit)
{
    vrs_array_sort(&lane->spans, by_start);
    for (uint64_t grain_ns = lane->grain_ns ?: 1; grain_ns && lane->spans.count > limit;
         grain_ns *= 2) {
        lane->grain_ns = grain_ns;
        struct vrs_lane_span *last_short = NULL;
        size_t count = 0;
        vrs_array_each(span, &lane->spans) {
            if (last_short && merge(last_short, span, grain_ns))
                continue;
            last_short = span->longest_ns < grain_ns ? &lane->spans.items[count] : last_short;
            lane->spans.items[count++] = *span;
        }
        lane->spans.count = count;
    }
}

static bool sweep_names(struct vrs_lanes *lanes)
{
    VRS_AUTO_FREE size_t *new_places = calloc(lanes->names.count + 1, sizeof *new_places);
    if (!new_places)
        return false;
    vrs_array_each(lane, &lanes->list)
        vrs_array_each(span, &lane->spans)
            new_places[span->name] = true;
    size_t kept = 0;
    for (size_t i = 0; i < lanes->names.count; i++) {
        if (!new_places[i]) {
            free(lanes->names.items[i]);
            continue;
        }
        new_places[i] = kept;
        lanes->names.items[kept++] = lanes->names.items[i];
    }
    lanes->names.count = kept;
    vrs_array_each(lane, &lanes->list)
        vrs_array_each(span, &lane->spans)
            span->name = new_places[span->name];
    forget_lookups(lanes);
    return true;
}

/* The name's index plus one; 0 when out of memory. */
static size_t place_of_name(struct vrs_lanes *lanes, const char *name)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, name);
    size_t place = vrs_map_get(&lanes->names_by_text, key.low, key.high);
    if (place)
        return place;
    if (lanes->names_by_text.count == MAX_NAMES && !sweep_names(lanes))
        return 0;
    if (!vrs_array_push(&lanes->names, strdup(name)) ||
        !lanes->names.items[lanes->names.count - 1] ||
        !vrs_map_put(&lanes->names_by_text, key.low, key.high, lanes->names.count))
        return 0;
    return lanes->names.count;
}

static bool add(struct vrs_lanes *lanes, struct vrs_lane key, struct vrs_lane_span span)
{
    uint64_t row = key.detail << 8 | key.kind;
    size_t place = vrs_map_get(&lanes->places, key.owner, row);
    if (!place && key.kind == VRS_LANE_OF_RANGES) {
        if (lanes->range_lanes == MAX_RANGE_LANES) {
            lanes->spans_omitted++;
            return true;
        }
        lanes->range_lanes++;
    }
    if (!place && (!vrs_array_push(&lanes->list, key) ||
                   !vrs_map_put(&lanes->places, key.owner, row, place = lanes->list.count)))
        return false;
    struct vrs_lane *lane = &lanes->list.items[place - 1];
    span.count = 1;
    span.busy_ns = span.longest_ns = span.end_ns - span.start_ns;
    lanes->end_ns = vrs_max(lanes->end_ns, span.end_ns);
    if (lane->spans.count &&
        merge(&lane->spans.items[lane->spans.count - 1], &span, lane->grain_ns))
        return true;
    if (lane->spans.count >= 2 * lanes->span_limit)
        thin_lane(lane, lanes->span_limit);
    return vrs_array_push(&lane->spans, span);
}

static size_t place_of_work_name(struct vrs_lanes *lanes, const vrs_trace *trace,
                                 const vrs_activity_event *work)
{
    size_t place = vrs_map_get(&lanes->names_by_id, work->name, work->kind);
    if (place)
        return place;
    const char *name = vrs_trace_name(trace, work->name);
    VRS_AUTO_FREE char *demangled = vrs_demangle(name);
    place = place_of_name(lanes, demangled ?: name ?: vrs_work_kind_name(work));
    return place && vrs_map_put(&lanes->names_by_id, work->name, work->kind, place) ? place : 0;
}

bool vrs_lanes_add_work(struct vrs_lanes *lanes, const struct vrs_findings *findings,
                        const vrs_activity_event *work)
{
    if (work->kind < VRS_ACTIVITY_KERNEL || work->kind > VRS_ACTIVITY_MEMSET)
        return true;
    __auto_type devices = &findings->report->activity;
    vrs_id id = vrs_canonical_device(findings->trace, work->device);
    size_t device = 0;
    while (device < devices->count && devices->items[device].device_id != id)
        device++;
    if (device == devices->count || !vrs_work_has_times(work)) {
        lanes->spans_omitted++;
        return true;
    }
    bool has_direction = work->kind == VRS_ACTIVITY_COPY && vrs_work_direction_name(work);
    size_t name = place_of_work_name(lanes, findings->trace, work);
    return name &&
           add(lanes, (struct vrs_lane){work->kind, device, has_direction ? work->direction : 0},
               (struct vrs_lane_span){work->start_ns, work->end_ns, .bytes = work->bytes,
                                      .name = name - 1});
}

static bool end_range(struct vrs_lanes *lanes, size_t index, uint64_t end_ns)
{
    struct vrs_open_range range = lanes->open.items[index];
    VRS_AUTO_FREE char *text = range.name;
    lanes->open.items[index] = lanes->open.items[--lanes->open.count];
    size_t name = place_of_name(lanes, text);
    return name && add(lanes, (struct vrs_lane){VRS_LANE_OF_RANGES, range.thread, range.depth},
                       (struct vrs_lane_span){range.start_ns, vrs_max(range.start_ns, end_ns),
                                              .name = name - 1});
}

bool vrs_lanes_cross_range(struct vrs_lanes *lanes, const vrs_event *event, uint64_t visit)
{
    if (event->type == VRS_EVENT_RANGE_END) {
        for (size_t i = lanes->open.count; i-- > 0;)
            if (lanes->open.items[i].visit == visit)
                return end_range(lanes, i, event->time_ns);
        return true;
    }
    /* Paired ranges need not nest, so a range takes the first row that is vacant. */
    unsigned taken = 0;
    vrs_array_each(range, &lanes->open)
        taken |= range->thread == event->thread ? 1U << range->depth : 0;
    uint64_t depth = (uint64_t)__builtin_ctz(~taken);
    if (depth == MAX_DEPTH || lanes->open.count == MAX_OPEN_RANGES) {
        lanes->spans_omitted++;
        return true;
    }
    VRS_AUTO_FREE char *name = strdup(event->text ?: "");
    return name &&
           vrs_array_push(&lanes->open, (struct vrs_open_range){visit, event->thread, depth,
                                                                event->time_ns, vrs_take(name)});
}

static int by_row(const void *a, const void *b)
{
    const struct vrs_lane *left = a, *right = b;
    return vrs_order(left->kind != VRS_LANE_OF_RANGES, right->kind != VRS_LANE_OF_RANGES)
               ?: vrs_order(left->owner, right->owner) ?: vrs_order(left->kind, right->kind)
               ?: vrs_order(left->detail, right->detail);
}

bool vrs_lanes_close(struct vrs_lanes *lanes, uint64_t end_ns)
{
    while (lanes->open.count)
        if (!end_range(lanes, lanes->open.count - 1, end_ns))
            return false;
    lanes->end_ns = vrs_max(lanes->end_ns, end_ns);
    vrs_array_sort(&lanes->list, by_row);
    return vrs_lanes_thin(lanes, lanes->span_limit);
}

bool vrs_lanes_thin(struct vrs_lanes *lanes, size_t span_limit)
{
    vrs_array_each(lane, &lanes->list)
        thin_lane(lane, span_limit);
    return sweep_names(lanes);
}
