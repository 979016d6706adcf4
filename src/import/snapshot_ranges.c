/* Named phases: PyTorch's labels on entries, and its log of record_function's starts and ends. */
#include "import/snapshot.h"

#include <stdio.h>

enum {
    LONGEST_NAME = 255
};

static void begin(struct vrs_torch_snapshot *snapshot, uint64_t range, const char *name,
                  uint64_t time_ns)
{
    char text[LONGEST_NAME + 1];
    snprintf(text, sizeof text, "%.*s", LONGEST_NAME, name);
    vrs_snapshot_emit(snapshot,
                      &(vrs_event){VRS_EVENT_RANGE_BEGIN, time_ns, .text = text, .range = {range}});
}

uint64_t vrs_snapshot_begin_range(struct vrs_torch_snapshot *snapshot, vrs_value name,
                                  uint64_t time_ns)
{
    const char *text = vrs_pickle_text(&snapshot->pickle, name).text;
    if (!*text || strcmp(text, "N/A") == 0)
        return 0;
    uint64_t range = snapshot->annotations.count + ++snapshot->last_range;
    begin(snapshot, range, text, time_ns);
    return range;
}

void vrs_snapshot_end_range(struct vrs_torch_snapshot *snapshot, uint64_t range, uint64_t time_ns)
{
    if (range)
        vrs_snapshot_emit(snapshot, &(vrs_event){VRS_EVENT_RANGE_END, time_ns, .range = {range}});
}

/* One for each annotation, of which only the starts have a name. */
struct visit {
    vrs_value name;
    uint64_t start_us, end_us;
    size_t outer; /* the open visit of the same name, counted from 1 */
};

/* The log names no thread, so an end belongs to the latest start of its name and device. */
static void pair_up(struct vrs_torch_snapshot *snapshot, struct visit *visits)
{
    const struct vrs_pickle *pickle = &snapshot->pickle;
    const struct vrs_snapshot_words *words = &snapshot->words;
    vrs_value start = vrs_pickle_find_text(pickle, "START"),
              end = vrs_pickle_find_text(pickle, "END");
    VRS_SCOPED(vrs_map_deinit) struct vrs_map open = {0};
    for (size_t i = 0; i < snapshot->annotations.count; i++) {
        struct vrs_values dict = vrs_snapshot_dict(snapshot, snapshot->annotations.items[i]);
        vrs_value name = vrs_dict_get(dict, words->name), stage = vrs_dict_get(dict, words->stage);
        uint64_t device = vrs_pickle_integer(pickle, vrs_dict_get(dict, words->device));
        uint64_t time_us = vrs_pickle_integer(pickle, vrs_dict_get(dict, words->time_us));
        if (!stage || (stage != start && stage != end) || time_us > VRS_SNAPSHOT_MAX_TIME_US)
            continue;
        size_t latest = vrs_map_take(&open, name, device);
        if (stage == start) {
            visits[i] = (struct visit){name, time_us, UINT64_MAX, latest};
            latest = i + 1;
        } else if (latest) {
            visits[latest - 1].end_us = vrs_max(time_us, visits[latest - 1].start_us);
            latest = visits[latest - 1].outer;
        }
        if (latest)
            vrs_snapshot_fits(snapshot, vrs_map_put(&open, name, device, latest));
    }
}

/* The log can reach further back than the history, to times of which no figure is known. */
void vrs_snapshot_annotate(struct vrs_torch_snapshot *snapshot, vrs_event_type type)
{
    VRS_AUTO_ARRAY(struct visit) visits = {0};
    if (!snapshot->first_us ||
        !vrs_snapshot_fits(snapshot, vrs_array_extend(&visits, snapshot->annotations.count)))
        return;
    pair_up(snapshot, visits.items);
    vrs_array_each(visit, &visits) {
        uint64_t range = (uint64_t)(visit - visits.items) + 1;
        const char *name = vrs_pickle_text(&snapshot->pickle, visit->name).text;
        if (!*name || visit->end_us < snapshot->first_us)
            continue;
        if (type == VRS_EVENT_RANGE_BEGIN)
            begin(snapshot, range, name, vrs_max(visit->start_us, snapshot->first_us) * 1000);
        else if (visit->end_us != UINT64_MAX)
            vrs_snapshot_end_range(snapshot, range, visit->end_us * 1000);
    }
}
