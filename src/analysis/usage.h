/*
 * When the hosts and devices of a whole run were busy, and when its ranges were open, on one clock.
 * Each process fills one of its own, with its intervals in a spool; vrs_usage_merge adds them up.
 * What a track stands for is filled in only once its process has been read to the end.
 */
#pragma once

#include "analysis/intervals.h"
#include "analysis/ranges.h"
#include "analysis/spool.h"

#define VRS_UNFINISHED_WORK "the device work that had been reported when the trace ended"

enum vrs_track_kind {
    VRS_TRACK_IGNORED,
    VRS_TRACK_LIFETIME, /* this and the next are of a host */
    VRS_TRACK_CALLS,
    VRS_TRACK_KERNELS, /* this and the next are of a device */
    VRS_TRACK_TRANSFERS,
    VRS_TRACK_OPENINGS, /* this and the next are instants, of a range */
    VRS_TRACK_CLOSINGS,
};

struct vrs_track {
    enum vrs_track_kind kind;
    size_t owner; /* the index of its host, device or range */
};

struct vrs_run_device {
    const char *host;
    vrs_device_info info;
};

/* A zeroed one is empty. */
struct vrs_usage {
    struct vrs_spool spool;
    VRS_ARRAY(struct vrs_track) tracks;
    uint64_t next_track;
    size_t processes; /* that have times */
    size_t hosts;     /* those of them that made calls */
    const char *first_host;
    VRS_ARRAY(struct vrs_run_device) devices;
    VRS_ARRAY(struct vrs_range) ranges;
    struct vrs_map range_numbers; /* by name */
    uint64_t omitted_entries;
    struct vrs_interval span;
    uint64_t horizon_ns; /* before it, some process's calls or work were folded away */
    bool has_timed_work, has_untimed_work, lacks_kernels, lacks_copies;
    bool lacks_one_clock, is_on_boot_clock, has_several_hosts;
    /* Why figures are only estimates, or NULL: all of them, the devices', and overruns. */
    const char *doubt, *device_doubt, *overrun_doubt;
    struct vrs_arena arena;
};

void vrs_usage_deinit(struct vrs_usage *usage);

/* One process on its way into the usage. */
struct vrs_usage_feed {
    struct vrs_usage *usage; /* NULL for a feed that takes nothing */
    const vrs_trace *trace;
    uint64_t first_track;
    struct vrs_interval span;
    VRS_ARRAY(bool) has_worked; /* by device */
    bool has_calls, has_uncounted_loss;
    uint64_t timed_work, untimed_work;
    uint64_t lost_unrelated; /* lost events that would not have changed a figure */
};

/* `usage` may be NULL. */
struct vrs_usage_feed vrs_usage_feed_begin(struct vrs_usage *usage, const vrs_trace *trace);
void vrs_usage_feed_deinit(struct vrs_usage_feed *feed);

/* For any event but allocations and frees, which are too many. False when out of memory. */
VRS_MUST_CHECK bool vrs_usage_note(struct vrs_usage_feed *feed, const vrs_event *event);

/* Makes the process's span include an instant. */
void vrs_usage_note_time(struct vrs_usage_feed *feed, uint64_t time_ns);

/* The range opens if it has open visits, and else closes. */
void vrs_usage_note_crossing(struct vrs_usage_feed *feed, const struct vrs_range *range,
                             uint64_t time_ns);

/* After the process's last event. False when out of memory. */
VRS_MUST_CHECK bool vrs_usage_commit(struct vrs_usage_feed *feed,
                                     const struct vrs_memories *memories,
                                     const struct vrs_ranges *ranges);
