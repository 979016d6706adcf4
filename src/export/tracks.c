#include "export/tracks.h"

#include "analysis/names.h"

#include <inttypes.h>

enum {
    MAX_LANES = 256, /* that a row reuses; beyond them each slice has a track to itself */
    FIRST_MADE_UP_ID = 1 << 30, /* above any of Linux's */
};

/* These follow those of enum vrs_memory_track. */
enum kind {
    KIND_DRIVER = VRS_TRACK_FAILURES + 1,
    KIND_DEVICE,
    KIND_THREAD,
    KIND_CALLS,
    KIND_RANGES,
};

struct lane {
    uint64_t track, vacant_from_ns;
    struct lane *next;
    struct row *row;
};

struct row {
    uint64_t parent;
    struct lane *lanes; /* of a row of ranges, only the vacant ones */
    char name[32];
};

void vrs_tracks_deinit(struct vrs_tracks *tracks)
{
    vrs_map_deinit(&tracks->known);
    vrs_map_deinit(&tracks->streams);
    vrs_map_deinit(&tracks->held);
    vrs_arena_deinit(&tracks->arena);
}

static uint64_t remember(const struct vrs_tracks *tracks, struct vrs_map *map, uint64_t a,
                         uint64_t b, uint64_t value)
{
    tracks->packets->out->exhausted |= !value || !vrs_map_put(map, a, b, value);
    return value;
}

/* Perfetto knows one machine, and would merge two hosts' processes that have the same pid. */
static uint64_t claim_id(const struct vrs_tracks *tracks, uint64_t wanted)
{
    bool is_free =
        wanted && wanted < FIRST_MADE_UP_ID && !vrs_map_get(tracks->id_owners, wanted, 0);
    uint64_t id = is_free ? wanted : FIRST_MADE_UP_ID + tracks->id_owners->count;
    remember(tracks, tracks->id_owners, id, 0, tracks->process_number);
    return id;
}

static uint64_t process_track(struct vrs_tracks *tracks)
{
    if (tracks->process)
        return tracks->process;
    struct vrs_process_report process = *tracks->findings->report;
    tracks->pid = claim_id(tracks, (uint64_t)process.info.pid);
    if (tracks->pid == (uint64_t)process.info.pid)
        process.info.pid = -1; /* the viewer shows it anyway */
    tracks->process = vrs_process_track(tracks->packets, tracks->pid,
                                        vrs_process_phrase(&process).text, process.info.host);
    return tracks->process;
}

static uint64_t titled_track(struct vrs_tracks *tracks, const char *subject, const char *title,
                             bool is_counter)
{
    char name[sizeof(struct vrs_phrase) + 32];
    snprintf(name, sizeof name, "%s: %s", subject, title);
    uint64_t parent = process_track(tracks);
    return is_counter ? vrs_bytes_track(tracks->packets, parent, name, subject)
                      : vrs_child_track(tracks->packets, parent, name);
}

uint64_t vrs_track_of_memory(struct vrs_tracks *tracks, size_t memory, enum vrs_memory_track which)
{
    static const char *const titles[] = {"allocated", "reserved", "failures"};
    const struct vrs_memory_report *report = &tracks->findings->report->memories.items[memory];
    return vrs_map_get(&tracks->known, which, memory)
               ?: remember(tracks, &tracks->known, which, memory,
                           titled_track(tracks, vrs_memory_phrase(report).text, titles[which],
                                        which != VRS_TRACK_FAILURES));
}

static uint64_t device_track(struct vrs_tracks *tracks, enum kind kind, vrs_id id)
{
    uint64_t track = vrs_map_get(&tracks->known, kind, id);
    if (track)
        return track;
    const vrs_trace *trace = tracks->findings->trace;
    vrs_id first = vrs_canonical_device(trace, id);
    const vrs_device_info *device = vrs_trace_device(trace, first);
    track =
        vrs_map_get(&tracks->known, kind, first)
            ?: titled_track(tracks, vrs_device_phrase(device->runtime, device).text,
                            kind == KIND_DRIVER ? "driver's total" : "work", kind == KIND_DRIVER);
    remember(tracks, &tracks->known, kind, first, track);
    return remember(tracks, &tracks->known, kind, id, track);
}

uint64_t vrs_track_of_driver(struct vrs_tracks *tracks, vrs_id device)
{
    return device_track(tracks, KIND_DRIVER, device);
}

uint64_t vrs_track_of_thread(struct vrs_tracks *tracks, uint64_t thread)
{
    uint64_t track = vrs_map_get(&tracks->known, KIND_THREAD, thread);
    if (track)
        return track;
    process_track(tracks);
    bool is_main = thread == (uint64_t)tracks->findings->report->info.pid;
    uint64_t id = is_main ? tracks->pid : claim_id(tracks, thread);
    char name[32] = "thread";
    if (thread && id != thread)
        snprintf(name, sizeof name, "thread %" PRIu64, thread);
    return remember(tracks, &tracks->known, KIND_THREAD, thread,
                    vrs_thread_track(tracks->packets, tracks->pid, id, is_main ? "main" : name));
}

/* NULL when out of memory, as with the next two. */
static struct row *add_row(struct vrs_tracks *tracks, struct vrs_map *map, uint64_t a, uint64_t b,
                           uint64_t parent, const char *name)
{
    struct row row = {parent};
    snprintf(row.name, sizeof row.name, "%s", name);
    struct row *copy = vrs_arena_copy(&tracks->arena, &row, sizeof row);
    remember(tracks, map, a, b, (uintptr_t)copy);
    return copy;
}

static struct row *thread_row(struct vrs_tracks *tracks, enum kind kind, uint64_t thread)
{
    return vrs_map_get_pointer(&tracks->known, kind, thread)
               ?: add_row(tracks, &tracks->known, kind, thread, vrs_track_of_thread(tracks, thread),
                          kind == KIND_CALLS ? "API calls" : "ranges");
}

static struct lane *new_lane(struct vrs_tracks *tracks, struct row *row)
{
    struct lane lane = {vrs_child_track(tracks->packets, row->parent, row->name), .row = row};
    struct lane *copy = vrs_arena_copy(&tracks->arena, &lane, sizeof lane);
    tracks->packets->out->exhausted |= !copy;
    return copy;
}

static uint64_t vacant_lane(struct vrs_tracks *tracks, struct row *row, uint64_t start_ns,
                            uint64_t end_ns)
{
    if (!row)
        return 0;
    struct lane **link = &row->lanes;
    size_t passed = 0;
    for (; *link && (*link)->vacant_from_ns > start_ns; passed++)
        link = &(*link)->next;
    if (passed == MAX_LANES)
        return vrs_child_track(tracks->packets, row->parent, row->name);
    *link = *link ?: new_lane(tracks, row);
    if (!*link)
        return 0;
    (*link)->vacant_from_ns = end_ns;
    return (*link)->track;
}

uint64_t vrs_lane_for_call(struct vrs_tracks *tracks, uint64_t thread, uint64_t start_ns,
                           uint64_t end_ns)
{
    return vacant_lane(tracks, thread_row(tracks, KIND_CALLS, thread), start_ns, end_ns);
}

uint64_t vrs_lane_for_work(struct vrs_tracks *tracks, const vrs_activity_event *work)
{
    uint64_t device = device_track(tracks, KIND_DEVICE, work->device);
    struct row *row = vrs_map_get_pointer(&tracks->streams, device, work->stream);
    if (!row) {
        char name[sizeof row->name];
        snprintf(name, sizeof name, work->stream >> 20 ? "stream 0x%" PRIx64 : "stream %" PRIu64,
                 work->stream);
        row = add_row(tracks, &tracks->streams, device, work->stream, device, name);
    }
    return vacant_lane(tracks, row, work->start_ns, work->end_ns);
}

uint64_t vrs_hold_lane(struct vrs_tracks *tracks, uint64_t thread, uint64_t visit)
{
    struct row *row = thread_row(tracks, KIND_RANGES, thread);
    struct lane *lane = row ? row->lanes ?: new_lane(tracks, row) : NULL;
    if (!lane)
        return 0;
    row->lanes = lane->next;
    remember(tracks, &tracks->held, visit, 0, (uintptr_t)lane);
    return lane->track;
}

uint64_t vrs_release_lane(struct vrs_tracks *tracks, uint64_t visit)
{
    struct lane *lane = (struct lane *)(uintptr_t)vrs_map_take(&tracks->held, visit, 0);
    if (!lane)
        return 0;
    lane->next = lane->row->lanes;
    lane->row->lanes = lane;
    return lane->track;
}
