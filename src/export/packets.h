/* Writes the packets of a Perfetto trace: tracks, and the events on them. */
#pragma once

#include "base/map.h"
#include "output/bytes.h"

/* A zeroed one with `out` set is ready. */
struct vrs_packets {
    struct vrs_bytes *out;
    struct vrs_bytes interned; /* the texts that the open event is the first to use */
    struct vrs_map text_ids;
    size_t packet, event; /* where the open ones start */
    uint64_t last_id;     /* of a track or a text */
    bool has_begun;
};

void vrs_packets_deinit(struct vrs_packets *packets);

/* Each of these returns a new track. Perfetto draws siblings of one name as one. */
uint64_t vrs_process_track(struct vrs_packets *packets, uint64_t pid, const char *name,
                           const char *label);
uint64_t vrs_thread_track(struct vrs_packets *packets, uint64_t pid, uint64_t tid,
                          const char *name);
uint64_t vrs_child_track(struct vrs_packets *packets, uint64_t parent, const char *name);
/* Counters of one `scale` share their y axis. */
uint64_t vrs_bytes_track(struct vrs_packets *packets, uint64_t parent, const char *name,
                         const char *scale);

/* These open an event. Give it what follows, and then close it. */
void vrs_open_slice(struct vrs_packets *packets, uint64_t track, uint64_t time_ns,
                    const char *category, const char *name);
void vrs_open_instant(struct vrs_packets *packets, uint64_t track, uint64_t time_ns,
                      const char *category, const char *name);

void vrs_annotate_unsigned(struct vrs_packets *packets, const char *key, uint64_t value);
void vrs_annotate_signed(struct vrs_packets *packets, const char *key, int64_t value);
void vrs_annotate_address(struct vrs_packets *packets, const char *key, uint64_t value);
/* Takes a NULL `text`, and adds nothing. */
void vrs_annotate_text(struct vrs_packets *packets, const char *key, const char *text);

/* For a text that is costly to make: `*id` starts as 0, and `lines` is read only while it is. */
void vrs_annotate_lines(struct vrs_packets *packets, const char *key, const struct vrs_bytes *lines,
                        uint64_t *id);

void vrs_begin_flow(struct vrs_packets *packets, uint64_t flow);
void vrs_end_flow(struct vrs_packets *packets, uint64_t flow);
void vrs_close_event(struct vrs_packets *packets);

/* These are whole events. */
void vrs_end_slice(struct vrs_packets *packets, uint64_t track, uint64_t time_ns);
void vrs_set_counter(struct vrs_packets *packets, uint64_t track, uint64_t time_ns, uint64_t value);
