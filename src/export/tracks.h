/*
 * The Perfetto tracks of one process, each described when it is first needed.
 *
 * An end on a track closes the latest slice there, so slices that overlap without nesting must not
 * share one. A row, such as a stream's, is therefore several tracks of one name: its lanes.
 */
#pragma once

#include "export/packets.h"
#include "pass/playback.h"

/* A zeroed one with its first four members set is ready. */
struct vrs_tracks {
    struct vrs_packets *packets;
    const struct vrs_findings *findings;
    struct vrs_map *id_owners; /* for the whole file: the process that has each pid or thread id */
    uint64_t process_number;
    uint64_t pid, process;
    struct vrs_map known;   /* tracks and rows, by kind and key */
    struct vrs_map streams; /* rows, by device and stream */
    struct vrs_map held;    /* by visit: the lane of a paired range */
    struct vrs_arena arena;
};

void vrs_tracks_deinit(struct vrs_tracks *tracks);

enum vrs_memory_track {
    VRS_TRACK_ALLOCATED,
    VRS_TRACK_RESERVED,
    VRS_TRACK_FAILURES,
};

uint64_t vrs_track_of_memory(struct vrs_tracks *tracks, size_t memory, enum vrs_memory_track which);
uint64_t vrs_track_of_driver(struct vrs_tracks *tracks, vrs_id device);
uint64_t vrs_track_of_thread(struct vrs_tracks *tracks, uint64_t thread);

/* Each gives a lane that is vacant for the whole of a slice. */
uint64_t vrs_lane_for_call(struct vrs_tracks *tracks, uint64_t thread, uint64_t start_ns,
                           uint64_t end_ns);
uint64_t vrs_lane_for_work(struct vrs_tracks *tracks, const vrs_activity_event *work);

/* For a range whose end is not known yet. */
uint64_t vrs_hold_lane(struct vrs_tracks *tracks, uint64_t thread, uint64_t visit);
uint64_t vrs_release_lane(struct vrs_tracks *tracks, uint64_t visit);
